// A tile of the merge path backward on the device: its offsets in src, dst and the partial sums.
#pragma once

#include "cuda/gather_backward/kernels.cuh"
#include "cuda/gather_backward/merge_path/params.cuh"

namespace torch_resize::cuda {

// A coordinate within a tile row. `column` is an output index in src, and a key index in dst.
struct TileRowCoordinate {
  int plane;
  int column;
  int channel;

  __device__ static TileRowCoordinate make_from_index(const MergePathParams& params,
                                                      const IntDivider& per_plane, int index) {
    const int remaining_index = per_plane.get_remainder(index);
    return {per_plane.get_quotient(index), params.channels.per_tile.get_quotient(remaining_index),
            params.channels.per_tile.get_remainder(remaining_index)};
  }

  __device__ int get_linear_index(const MergePathParams& params,
                                  const IntDivider& per_plane) const {
    return plane * per_plane.value + column * params.channels.per_tile.value + channel;
  }
};

struct MergePathTile {
  uint32_t linear_index;
  int column_chunk;
  int row_chunk;
  Chunk columns;
  Chunk rows;
  int channel_count;
  int plane_count;
  int depth = 1;            // The size of the tile's preimage on the depth axis.
  int32_t src_offset = 0;   // The offset in src of the tile's first output.
  int32_t dst_offset = 0;   // The offset in dst of the tile's first key.
  int32_t dst_column_step;  // The stride in dst between consecutive column keys.
  int32_t dst_row_step;

  // Decodes the linear tile `index`. Waits for the kernel that writes the partitions.
  __device__ MergePathTile(const MergePathParams& params, uint32_t index) : linear_index(index) {
    const auto pop_coordinate = [&](const TiledAxis& axis) {
      return axis.tile_count.pop_remainder(index);
    };
    const auto add_offsets = [&](const TiledAxis& axis, int output, int source) {
      src_offset += output * axis.src_stride;
      dst_offset += source * axis.dst_stride;
    };
    const auto add_block_offsets = [&](const BlockedAxis& axis) {
      const int first = pop_coordinate(axis) * axis.per_tile.value;
      add_offsets(axis, first, first);
      return std::min<int>(axis.per_tile.value, axis.size - first);
    };
    channel_count = add_block_offsets(params.channels);
    column_chunk = pop_coordinate(params.columns);
    row_chunk = pop_coordinate(params.rows);
    const int depth_key = pop_coordinate(params.depth);
    plane_count = add_block_offsets(params.planes);
#pragma unroll 1
    for (int a = 0; a < params.outer_count; ++a) {
      const int position = pop_coordinate(params.outer[a]);
      add_offsets(params.outer[a], position, position);
    }

    wait_for_grid_dependency();
    const auto add_chunk_offsets = [&](const TiledAxis& axis, const Partition& partition,
                                       const Chunk& chunk) {
      add_offsets(axis, chunk.first_output, partition.get_key_source(chunk, chunk.first_key));
      return chunk.is_decreasing ? -axis.dst_stride : axis.dst_stride;
    };
    const Partition* partitions = params.partitions;
    columns = partitions[MergePathParams::kColumns].get_chunk(column_chunk);
    rows = partitions[MergePathParams::kRows].get_chunk(row_chunk);
    dst_column_step =
        add_chunk_offsets(params.columns, partitions[MergePathParams::kColumns], columns);
    dst_row_step = add_chunk_offsets(params.rows, partitions[MergePathParams::kRows], rows);
    if (params.partition_count > MergePathParams::kDepth) {
      const Partition& partition = partitions[MergePathParams::kDepth];
      const Chunk all = partition.get_chunk(0);
      const PreimageRange preimage = partition.get_preimage(all, depth_key);
      add_offsets(params.depth, all.first_output + preimage.begin,
                  partition.get_key_source(all, depth_key));
      depth = preimage.end - preimage.begin;
    }
  }

  __device__ bool contains_coordinate(TileRowCoordinate coordinate_in_row, int column_count) const {
    return coordinate_in_row.plane < plane_count && coordinate_in_row.column < column_count &&
           coordinate_in_row.channel < channel_count;
  }

  template <class T>
  __device__ const T* get_src_pointer(const MergePathParams& params) const {
    return reinterpret_cast<const T*>(params.src + blockIdx.y * params.src_sample_stride) +
           src_offset;
  }

  template <class T>
  __device__ T* get_dst_pointer(const MergePathParams& params) const {
    return reinterpret_cast<T*>(params.dst + blockIdx.y * params.dst_sample_stride) + dst_offset;
  }

  __device__ int32_t get_dst_offset(const MergePathParams& params,
                                    TileRowCoordinate coordinate_in_row) const {
    return coordinate_in_row.plane * params.planes.dst_stride +
           coordinate_in_row.column * dst_column_step +
           coordinate_in_row.channel * params.channels.dst_stride;
  }

  template <class T>
  __device__ Acc<T>* get_partials(const MergePathParams& params) const {
    return reinterpret_cast<Acc<T>*>(params.partials) +
           (int64_t{blockIdx.y} * params.tile_count + linear_index) *
               params.count_partials_per_tile();
  }

  // The next two functions return an index into get_partials(). `starts` is whether the split
  // segment starts in this tile, and `index` is the linear index in a tile row of dst.
  __device__ static int get_row_partial_index(const MergePathParams& params, bool starts,
                                              int index) {
    return starts * params.partials_per_row + index;
  }
  __device__ static int get_column_partial_index(const MergePathParams& params, bool starts,
                                                 int row, int channel) {
    return 2 * params.partials_per_row + starts * params.partials_per_column +
           row * params.channels.per_tile.value + channel;
  }

  __device__ static uint32_t* get_split_tile_list(const MergePathParams& params) {
    return params.split_tiles + blockIdx.y * (int64_t{params.tile_count} + 1);
  }

  // Appends the tile to `split_tiles` if a split segment ends in it. The order of that list is
  // nondeterministic, but no sum depends on it.
  __device__ void append_if_split(const MergePathParams& params) const {
    if (threadIdx.x > 0 || (!rows.ends_split_segment() && !columns.ends_split_segment())) return;
    uint32_t* list = get_split_tile_list(params);
    list[1 + atomicAdd(list, 1U)] = linear_index;
  }
};

// The maximum term count of a column segment that one thread reduces. A full warp reduces a longer
// segment.
constexpr int kShortSegment = 40;

// These functions enqueue the main kernel as a programmatic dependent launch of the kernel that
// writes the partitions.
void launch_tiles(const MergePathLayout& layout, DType dtype, int64_t sample_count, Stream stream);
void launch_long_rows(const MergePathLayout& layout, const DirectMap& map, DType dtype,
                      int64_t sample_count, Stream stream);

// The number of elements of a tile row that one thread loads.
template <class T>
constexpr int kVector = std::is_class_v<T> ? 8
                        : sizeof(T) == 8   ? 2
                                           : 4;

}  // namespace torch_resize::cuda
