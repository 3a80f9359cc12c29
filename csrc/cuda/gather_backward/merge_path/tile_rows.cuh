// The shared memory layout of gather_backward_merge_path_kernel, and its first phase, which adds
// the rows of a tile.
#pragma once

#include "cuda/gather_backward/merge_path/tile.cuh"

namespace torch_resize::cuda {

// The number of dst rows whose sums are in shared memory at once, for each of a block's parallel
// tile rows.
constexpr int kBatch = 4;

// The prefetch distance in rows. Without prefetching, a thread's in-flight loads do not hide the
// memory latency. On an H100, distances of 0 and 8 were slower on the `nearest_scale_offset`
// benchmark.
constexpr int kRowsAhead = 4;

// The shared memory stride between vectors: one vector of sums for each of the kBatch rows,
// followed by padding that avoids bank conflicts.
template <class T>
constexpr int kSumsPerVector = kBatch * kVector<T> + kMaxWordBytes / sizeof(Acc<T>);

// Returns the shared memory address of the sum at `index` in row `r` of the batch. kAligned asserts
// that `index` is the start of a vector, since nvcc emits vector accesses only where it can prove
// their alignment.
template <class T, bool kAligned = false>
__device__ Acc<T>* get_sum_address(uint32_t index, int r) {
  const uint32_t vector = index / kVector<T>;
  return get_shared_memory<Acc<T>>() + r * kVector<T> +
         (kAligned ? vector * kSumsPerVector<T>
                   : index + vector * (kSumsPerVector<T> - kVector<T>));
}

// Describes one reduction over columns, which a thread computes for each row of a batch.
struct alignas(8) ColumnSum {
  static constexpr uint16_t kSplit = 1 << 15;  // The column's segment is split.
  static constexpr uint16_t kLong = 1 << 14;   // A full warp reduces the segment.
  static constexpr uint16_t kAbsent = 1 << 13;

  uint16_t first;       // The index of the first term.
  uint16_t term_count;  // The term count, combined with the flags above.
  int32_t target;       // The offset in a row of dst, or with kSplit the index of the partial sum.
};

// The tables that follow the sums in shared memory.
template <class T, int kCount>
struct Tables {
  ColumnSum* columns;
  // The preimage start index of each row of dst, followed by the end of the last row's preimage.
  int32_t* first_rows;

  TR_INLINE static int get_sum_count(const MergePathParams& params) {
    return params.parallel_row_count * params.threads_per_tile_row.value * kSumsPerVector<T>;
  }
  TR_INLINE static int get_item_count(const MergePathParams& params) {
    return params.parallel_row_count * params.dst_per_tile_row.value / kCount;
  }
  TR_INLINE static int get_shared_bytes(const MergePathParams& params) {
    return round_up<int>(get_sum_count(params) * sizeof(Acc<T>) +
                             get_item_count(params) * sizeof(ColumnSum) +
                             (params.max_row_keys + 1) * sizeof(int32_t),
                         kMaxWordBytes);
  }

  __device__ explicit Tables(const MergePathParams& params)
      : columns(reinterpret_cast<ColumnSum*>(get_shared_memory<Acc<T>>() + get_sum_count(params))),
        first_rows(reinterpret_cast<int32_t*>(columns + get_item_count(params))) {}

  // Writes `first_rows` and `columns`, and returns the number of entries in `columns`.
  __device__ int fill_tables(const MergePathParams& params, const MergePathTile& tile,
                             int leading_count) const {
#pragma unroll 1
    for (int k = threadIdx.x; k <= tile.rows.key_count; k += blockDim.x) {
      first_rows[k] = params.partitions[MergePathParams::kRows].get_preimage_begin(tile.rows, k);
    }
    const int step = params.channels.per_tile.value;
    const int count =
        ((params.parallel_row_count - 1) * params.dst_per_tile_row.value +
         (tile.plane_count - 1) * params.dst_per_plane.value + tile.columns.key_count * step) /
        kCount;
#pragma unroll 2
    for (int item = threadIdx.x; item < count; item += blockDim.x) {
      const int tile_row = params.dst_per_tile_row.get_quotient(item * kCount);
      const TileRowCoordinate coordinate_in_row = TileRowCoordinate::make_from_index(
          params, params.dst_per_plane, params.dst_per_tile_row.get_remainder(item * kCount));
      ColumnSum sum{
          0, ColumnSum::kAbsent,
          tile.get_dst_offset(params, coordinate_in_row) + tile_row * kBatch * tile.dst_row_step};
      if (tile.contains_coordinate(coordinate_in_row, tile.columns.key_count)) {
        const PreimageRange range = params.partitions[MergePathParams::kColumns].get_preimage(
            tile.columns, coordinate_in_row.column);
        sum.first =
            tile_row * params.src_per_tile_row + leading_count +
            TileRowCoordinate{coordinate_in_row.plane, range.begin, coordinate_in_row.channel}
                .get_linear_index(params, params.src_per_plane);
        sum.term_count = range.end - range.begin;
        if (kCount == 1 && sum.term_count > kShortSegment && step < kWarpSize / 4)
          sum.term_count |= ColumnSum::kLong;
        if (tile.columns.is_split(coordinate_in_row.column)) {
          sum.term_count |= ColumnSum::kSplit;
          sum.target = tile.get_column_partial_index(
              params, coordinate_in_row.column > 0 || tile.columns.split_start_chunk < 0, 0,
              coordinate_in_row.channel);
        }
      }
      columns[item] = sum;
    }
    return count;
  }
};

// Loads and accumulates the elements that one thread owns in a tile row of src.
template <class T, Loads kLoads>
class TileRowLoader {
 public:
  static constexpr int kCount = kVector<T>;
  // The number of elements per load.
  static constexpr int kWidth = kLoads == Loads::kElements || kLoads == Loads::kStaged ? 1 : kCount;
  using Sums = Accumulator<T, kCount>;

  // Returns the number of elements between the start of the tile row's first vector and the tile's
  // first column.
  __device__ static int get_leading_element_count(const MergePathParams& params,
                                                  const MergePathTile& tile) {
    return kLoads == Loads::kColumns ? tile.columns.first_output * params.channels.size % kCount
                                     : 0;
  }

  __device__ TileRowLoader(const MergePathParams& params, const MergePathTile& tile)
      : src_(keep_in_register(tile.get_src_pointer<T>(params))) {
    // An element outside the tile is loaded from offset 0, and its sum is never read.
    const auto compute_offset = [&](int index, int32_t& offset) {
      TileRowCoordinate coordinate_in_row =
          TileRowCoordinate::make_from_index(params, params.src_per_plane, index);
      int32_t offset_in_plane = coordinate_in_row.column * params.columns.src_stride +
                                coordinate_in_row.channel * params.channels.src_stride;
      if constexpr (kLoads == Loads::kColumns) {
        offset_in_plane -= get_leading_element_count(params, tile);
        coordinate_in_row.column =
            offset_in_plane < tile.columns.output_count * tile.channel_count ? 0 : INT32_MAX;
      }
      const bool exists = tile.contains_coordinate(coordinate_in_row, tile.columns.output_count);
      offset = !exists ? 0
               : kLoads == Loads::kStaged
                   ? coordinate_in_row.plane * params.loader.layout.segment_pitch +
                         offset_in_plane * int{sizeof(T)}
                   : coordinate_in_row.plane * params.planes.src_stride + offset_in_plane;
      return exists;
    };
    is_active_ = compute_offset(params.threads_per_tile_row.get_remainder(threadIdx.x) * kCount,
                                prefetched_) ||
                 kWidth == 1;
    is_active_ &= tile.columns.output_count > 0;
#pragma unroll
    for (int v = 0; v < kCount / kWidth; ++v)
      compute_offset(get_tile_row_index(params, v), offsets_[v]);
  }

  __device__ bool is_active_thread() const { return is_active_; }

  __device__ void prefetch_row(int32_t row_offset) const {
    const int32_t column_offset = kWidth > 1 ? offsets_[0] : prefetched_;
    prefetch_l2(reinterpret_cast<const char*>(src_ + (row_offset + column_offset)));
  }

  __device__ void add_row(Sums& sums, int32_t row_offset) const {
    if constexpr (kWidth > 1) {
      sums.merge_sums(upcast_to_acc(load_global<typename Sums::Terms>(
          reinterpret_cast<const char*>(src_ + (row_offset + offsets_[0])))));
    } else {
      const T* row = keep_in_register(src_ + row_offset);
#pragma unroll
      for (int v = 0; v < kCount; ++v) {
        sums.sums.values[v] +=
            upcast_to_acc(load_global<T>(reinterpret_cast<const char*>(row), offsets_[v]));
      }
    }
  }

  __device__ void add_staged_row(Sums& sums, SharedAddress row) const {
#pragma unroll
    for (int v = 0; v < kCount; ++v)
      sums.sums.values[v] += upcast_to_acc(load_shared<T>(row + offsets_[v]));
  }

  // Stores `sums` to row `r` of the batch in shared memory. `first` is the index of the tile row's
  // first element.
  __device__ void store_sums(const MergePathParams& params, const Sums& sums, int first,
                             int r) const {
    if constexpr (kWidth > 1) {
      store_wide(get_sum_address<T, true>(first + get_tile_row_index(params, 0), r), sums.sums);
    } else {
#pragma unroll
      for (int v = 0; v < kCount; ++v)
        *get_sum_address<T>(first + get_tile_row_index(params, v), r) = sums.sums.values[v];
    }
  }

 private:
  __device__ static int get_tile_row_index(const MergePathParams& params, int v) {
    return (params.threads_per_tile_row.get_remainder(threadIdx.x) +
            v * params.threads_per_tile_row.value) *
           kWidth;
  }

  const T* src_;
  int32_t offsets_[kCount / kWidth];
  int32_t prefetched_;
  bool is_active_;
};

// For each of `count` rows of dst, adds the src rows in its preimage and stores the sums to shared
// memory.
template <bool kDeep, class T, Loads kLoads>
__device__ void add_rows(const MergePathParams& params, const MergePathTile& tile,
                         const TileRowLoader<T, kLoads>& loader, int tile_row,
                         const int32_t* first_rows, int count) {
  const int32_t stride = params.rows.src_stride;
  const int last_prefetch = tile.rows.output_count - kRowsAhead;
  int begin = first_rows[0];
#pragma unroll 1
  for (int r = 0; r < count; ++r) {
    const int end = first_rows[r + 1];
    typename TileRowLoader<T, kLoads>::Sums sums;
#pragma unroll 1
    for (int d = 0; d < (kDeep ? tile.depth : 1); ++d) {
      int32_t offset = d * params.depth.src_stride + begin * stride;
      int row = begin;
#pragma unroll 1
      for (; row + 1 < end; row += 2, offset += 2 * stride) {
        loader.add_row(sums, offset);
        loader.add_row(sums, offset + stride);
        if (row < last_prefetch) loader.prefetch_row(offset + kRowsAhead * stride);
        if (row + 1 < last_prefetch) loader.prefetch_row(offset + (kRowsAhead + 1) * stride);
      }
      if (row < end) {
        loader.add_row(sums, offset);
        if (row < last_prefetch) loader.prefetch_row(offset + kRowsAhead * stride);
      }
    }
    loader.store_sums(params, sums, tile_row * params.src_per_tile_row, r);
    begin = end;
  }
}

// The rows of a tile under Loads::kStaged. All threads of the block must call each function.
template <class T>
class StagedTileRows {
 public:
  __device__ StagedTileRows(const MergePathParams& params, const MergePathTile& tile)
      : leading_bytes_(params.loader.layout.has_contiguous_rows
                           ? tile.columns.first_output * params.channels.size * sizeof(T)
                           : 0),
        loader_(params.loader, get_shared_address() + Tables<T, 1>::get_shared_bytes(params),
                {reinterpret_cast<char*>(const_cast<T*>(tile.get_src_pointer<T>(params))) -
                     leading_bytes_,
                 params.loader.layout.has_contiguous_rows
                     ? params.loader.layout.row_pitch
                     : tile.columns.output_count * params.channels.size * int{sizeof(T)},
                 tile.plane_count},
                {0, tile.columns.output_count > 0 ? tile.rows.output_count : 0}) {}

  // The equivalent of the free function add_rows() for rows staged in shared memory.
  __device__ void add_rows(const MergePathParams& params,
                           const TileRowLoader<T, Loads::kStaged>& reader, bool is_active,
                           const int32_t* first_rows, int count) {
    int row = first_rows[0];
#pragma unroll 1
    for (int r = 0; r < count; ++r) {
      typename TileRowLoader<T, Loads::kStaged>::Sums sums;
#pragma unroll 1
      for (const int end = first_rows[r + 1]; row < end; ++row)
        reader.add_staged_row(sums, loader_.get_row(row) + leading_bytes_);
      if (is_active) reader.store_sums(params, sums, 0, r);
    }
  }

  __device__ void wait_for_remaining_loads() { loader_.wait_for_remaining_loads(); }

 private:
  int32_t leading_bytes_;  // The byte offset of the tile's first column in a staged row.
  RowLoader<> loader_;
};

struct GlobalTileRows {
  __device__ GlobalTileRows(const MergePathParams& /*params*/, const MergePathTile& /*tile*/) {}
  __device__ void wait_for_remaining_loads() {}
};

}  // namespace torch_resize::cuda
