// How the streaming kernels divide a problem among blocks. tables.cuh defines the axis roles.
//
// A block owns a *tile*: a range of rows of dst, by a chunk of a row, in a set of planes. A tile
// spans multiple planes if multiple rows fit in `target_elements`, and a row that exceeds it is
// split into chunks. All threads of a block process the same row concurrently, so the row taps are
// uniform across the block, and the column taps are loop-invariant.
#pragma once

#include "cuda/common/row_staging.cuh"
#include "cuda/resample/tables.cuh"

namespace torch_resize::cuda {

// Bounds the taps of a range of dst without reading a table, so that a block can start its loads
// while the tables are written. Requires a positive scale that is not a tensor.
class TapBounds {
 public:
  TapBounds() = default;
  // `axis` is an index in plan.axes, or -1. If `window` is not 0, the bounds include `window`
  // consecutive indices of src for each index of dst, starting at its first tap, or ending at the
  // last index of src if they would exceed it.
  TapBounds(const ResampleProblem& problem, int axis, int window);

  TR_INLINE IndexRange get_src_range(int32_t first, int32_t last) const {
    const IndexMap::Range begins{0, first == 0 && has_long_ends_ ? 0 : src_size_ - min_count_};
    const int32_t begin = begins.clamp_index(step_ * first + low_);
    const IndexMap::Range ends{last == last_dst_ && has_long_ends_ ? src_size_ : begin + min_count_,
                               src_size_};
    return {begin, ends.clamp_index(step_ * last + high_) - begin};
  }

  // Returns the maximum length of get_src_range() over the tiles of `count` indices of dst.
  int32_t get_max_length(int64_t count) const;
  double get_step() const { return step_; }
  TR_INLINE int32_t src_size() const { return src_size_; }

 private:
  double step_;
  double low_;
  double high_;
  int32_t src_size_;
  int32_t last_dst_;
  int32_t min_count_;
  bool has_long_ends_;  // Whether the taps of the first and last dst index extend to the src ends.
};

struct StreamTiling {
  // outer[0] indexes the sets of planes.
  Geometry geometry;
  // The coordinates in a block's index, fastest first. The depth comes after `row_tile_count`, and
  // the sample last.
  IntDivider chunk_count;
  IntDivider row_tile_count;
  IntDivider plane_set_count;
  int32_t chunk_size;  // In elements of a row of dst.
  int32_t rows_per_tile;
  int32_t planes_per_tile;
  // The axis that is divided into sets of planes. Its strides are in elements.
  int32_t plane_count;
  int32_t dst_plane_stride;
  int32_t src_plane_stride;

  StreamTiling() = default;
  // Creates tiles that span all rows, about `target_elements` of a row of dst, and at most
  // `max_planes` planes. The chunk size is a multiple of `granularity`.
  StreamTiling(const Geometry& geometry, int64_t target_elements, int64_t granularity,
               int64_t max_planes);

  // Divides the rows into tiles, each a multiple of `granularity` and at most `max_rows` long, so
  // that the last wave of blocks is nearly full. A block's setup costs as much as `overhead_rows`.
  void split_rows(int64_t sample_count, int64_t resident_blocks, double overhead_rows,
                  int64_t granularity, int64_t max_rows);

  int64_t count_blocks(int64_t sample_count) const {
    return sample_count * plane_set_count.value * geometry.depth.size * row_tile_count.value *
           chunk_count.value;
  }
};

// The tile of the calling block.
struct StreamTile {
  int sample;
  int slice;
  IndexRange rows;
  IndexRange elements;  // The chunk of a row of dst.
  int plane_count;
  Offsets origin;  // The offsets of the first plane, which include `slice` in dst.

  __device__ explicit StreamTile(const StreamTiling& tiling) {
    const Geometry& geometry = tiling.geometry;
    uint32_t index = blockIdx.x;
    elements.first = tiling.chunk_count.pop_remainder(index) * tiling.chunk_size;
    elements.count = std::min(geometry.columns.size * geometry.channels.size - elements.first,
                              tiling.chunk_size);
    rows.first = tiling.row_tile_count.pop_remainder(index) * tiling.rows_per_tile;
    rows.count = std::min(geometry.rows.size - rows.first, tiling.rows_per_tile);
    slice = geometry.depth.count.pop_remainder(index);
    const int plane_set = tiling.plane_set_count.pop_remainder(index);
    sample = index;
    plane_count = std::min(tiling.plane_count - geometry.outer[0].size.get_remainder(plane_set) *
                                                    tiling.planes_per_tile,
                           tiling.planes_per_tile);
    origin = geometry.compute_offsets(sample, plane_set);
    origin.dst += slice * geometry.depth.dst_stride;
  }

  // Returns the columns of src that the tile stages.
  __device__ IndexRange get_src_columns(const Geometry& geometry, const TapBounds& bounds) const {
    return bounds.get_src_range(geometry.channels.count.get_quotient(elements.first),
                                geometry.channels.count.get_quotient(elements.end() - 1));
  }
};

// Returns `columns` of the rows of a tile whose first plane starts at `src`.
template <class T>
__device__ StreamedRows make_streamed_rows(const T* src, const Geometry& geometry,
                                           IndexRange columns, int plane_count) {
  return {reinterpret_cast<char*>(const_cast<T*>(src + columns.first * geometry.channels.size)),
          columns.count * geometry.channels.size * int32_t{sizeof(T)}, plane_count};
}

// Like make_geometry(), but also returns nullopt unless a thread can address its elements in all
// planes of a tile with 32-bit offsets.
std::optional<Geometry> make_stream_geometry(const ResampleProblem& problem,
                                             const ResampleRoles& roles);

// Returns whether the rows of src can be staged: they are contiguous, and every filter has a
// positive scale that is not a tensor, so its tap indices increase.
bool can_stage_src(const ResampleProblem& problem, const ResampleRoles& roles,
                   const Geometry& geometry);

// Returns the number of blocks that are resident on the whole device at once.
int64_t estimate_resident_blocks(int thread_count, int registers, int64_t shared_bytes);

// Converts elements of src to float32, scaled by 2^-149 in uint8. The bits of a uint8 are those of
// a subnormal float32, so it needs no conversion instruction.
template <class T, int kCount>
__device__ AlignedVector<float, kCount> upcast_scaled(const AlignedVector<T, kCount>& vector) {
  if constexpr (std::is_same_v<T, Byte>) {
    AlignedVector<float, kCount> wide;
#pragma unroll
    for (int e = 0; e < kCount; ++e)
      wide.values[e] = bit_cast<float>(uint32_t{bit_cast<Word<kCount>>(vector)} >> 8 * e & 0xFF);
    return wide;
  } else {
    return upcast_to_acc(vector);
  }
}

// The factors that undo the scale of upcast_scaled(), for the weights of the axis that is filtered
// first and last. Their product exceeds the range of float32.
template <class T>
constexpr float kFirstWeightScale = std::is_same_v<T, Byte> ? 0x1p75F : 1;
template <class T>
constexpr float kLastWeightScale = std::is_same_v<T, Byte> ? 0x1p74F : 1;

}  // namespace torch_resize::cuda
