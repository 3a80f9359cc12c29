// The main kernel of the merge path backward. params.cuh describes its tiles.
#include "cuda/gather_backward/merge_path/tile_rows.cuh"

namespace torch_resize::cuda {
namespace {

// Reduces the columns of the sums in shared memory, for the rows of dst starting at `first`, and
// stores the results. A thread owns kCount channels of a column in the kBatch rows of one tile row.
// Rows past the end of the tile are also reduced, from stale sums, and then discarded.
template <class T, int kCount>
__device__ void add_columns(const MergePathParams& params, const MergePathTile& tile,
                            const ColumnSum* columns, int item_count, int first, bool has_sums) {
  using Sums = Accumulator<T, kCount>;
  const int step = params.channels.per_tile.value;
  const int rows = tile.rows.key_count - first;
  // Whether all tile rows have kBatch rows, none of which is split.
  const bool full = rows >= kBatch * params.parallel_row_count + tile.rows.is_split_at_end &&
                    (first > 0 || tile.rows.split_start_chunk < 0);
  T* const dst = keep_in_register(tile.get_dst_pointer<T>(params) + first * tile.dst_row_step);
  const auto add_column = [&](Sums(&totals)[kBatch], int index) {
    const Acc<T>* terms = get_sum_address<T, (kCount > 1)>(index, 0);
#pragma unroll
    for (int r = 0; r < kBatch; ++r)
      totals[r].merge_sums(load_wide<kCount>(terms + r * kVector<T>));
  };
#pragma unroll 1
  for (int item = threadIdx.x; (item & -kWarpSize) < item_count; item += blockDim.x) {
    const ColumnSum sum = item < item_count ? columns[item] : ColumnSum{0, ColumnSum::kAbsent, 0};
    const int term_count = has_sums ? sum.term_count % ColumnSum::kAbsent : 0;
    const bool is_long = sum.term_count & ColumnSum::kLong;
    Sums totals[kBatch];
#pragma unroll 1
    for (int index = sum.first, end = index + (is_long ? 0 : term_count * step); index < end;
         index += step) {
      add_column(totals, index);
    }
    if constexpr (kCount == 1) {
      for_each_flagged_lane(is_long && has_sums, [&](int owner) {
        const int start = __shfl_sync(~0U, int{sum.first}, owner);
        const int length = __shfl_sync(~0U, term_count, owner);
        Sums parts[kBatch];
#pragma unroll 1
        for (int k = threadIdx.x % kWarpSize; k < length; k += kWarpSize)
          add_column(parts, start + k * step);
#pragma unroll
        for (int r = 0; r < kBatch; ++r) {
#pragma unroll
          for (int bit = 1; bit < kWarpSize; bit *= 2) parts[r].merge_from_lane(bit);
          if (threadIdx.x % kWarpSize == owner) totals[r] = parts[r];
        }
      });
    }

    const auto store_row = [&](int r) {
      store_global(reinterpret_cast<char*>(dst + (sum.target + r * tile.dst_row_step)),
                   totals[r].round_sums());
    };
    if (sum.term_count & ColumnSum::kAbsent) continue;
    if (full && !(sum.term_count & ColumnSum::kSplit)) {
#pragma unroll
      for (int r = 0; r < kBatch; ++r) store_row(r);
      continue;
    }
    const int top = first + params.dst_per_tile_row.get_quotient(item * kCount) * kBatch;
#pragma unroll
    for (int r = 0; r < kBatch; ++r) {
      const int row = top + r;
      if (row >= tile.rows.key_count) break;
      const bool is_row_split = tile.rows.is_split(row);
      if (!is_row_split && !(sum.term_count & ColumnSum::kSplit)) {
        store_row(r);
        continue;
      }
      const int index = is_row_split ? tile.get_row_partial_index(
                                           params, row > 0 || tile.rows.split_start_chunk < 0,
                                           params.dst_per_tile_row.get_remainder(item * kCount))
                                     : sum.target + row * step;
      store_wide(tile.get_partials<T>(params) + index, totals[r].sums);
    }
  }
}

// A block owns a tile, and processes its rows of dst in batches. First a thread owns kVector
// elements of a tile row, and reduces them over each row's preimage into shared memory. Then the
// block reduces the columns in shared memory.
template <class T, Loads kLoads, int kCount = kLoads == Loads::kChannels ? kVector<T> : 1>
__global__ void __launch_bounds__(kThreads, kLoads == Loads::kStaged ? 3 : 4)
    gather_backward_merge_path_kernel(const __grid_constant__ MergePathParams params) {
  using Reader = TileRowLoader<T, kLoads>;
  const MergePathTile tile(params, blockIdx.x);
  launch_dependent_grids();
  std::conditional_t<kLoads == Loads::kStaged, StagedTileRows<T>, GlobalTileRows> rows(params,
                                                                                       tile);
  const Reader loader(params, tile);
  const int tile_row = params.threads_per_tile_row.get_quotient(threadIdx.x);
  const bool reads = tile.depth > 0 && tile.columns.output_count > 0;
  const bool is_active = tile_row < params.parallel_row_count && reads && loader.is_active_thread();
  if (kLoads != Loads::kStaged && is_active) {
#pragma unroll 1
    for (int row = tile_row;
         row < std::min(kRowsAhead * params.parallel_row_count, tile.rows.output_count);
         row += params.parallel_row_count) {
      loader.prefetch_row(row * params.rows.src_stride);
    }
  }
  tile.append_if_split(params);
  const Tables<T, kCount> tables(params);
  const int item_count =
      tables.fill_tables(params, tile, Reader::get_leading_element_count(params, tile));

  const int batch = kBatch * params.parallel_row_count;
#pragma unroll 1
  for (int first = 0; first < tile.rows.key_count; first += batch) {
    __syncthreads();
    const bool has_sums =
        reads &&
        tables.first_rows[first] < tables.first_rows[std::min(first + batch, tile.rows.key_count)];
    if (has_sums) {
      const int first_batch_row = first + tile_row * kBatch;
      const int count = std::min(tile.rows.key_count - first_batch_row, int{kBatch});
      if constexpr (kLoads == Loads::kStaged) {
        rows.add_rows(params, loader, is_active, tables.first_rows + first,
                      std::min(tile.rows.key_count - first, int{kBatch}));
      } else if (is_active && count > 0) {
        tile.depth == 1 ? add_rows<false>(params, tile, loader, tile_row,
                                          tables.first_rows + first_batch_row, count)
                        : add_rows<true>(params, tile, loader, tile_row,
                                         tables.first_rows + first_batch_row, count);
      }
      __syncthreads();
    }
    add_columns<T, kCount>(params, tile, tables.columns, item_count, first, has_sums);
  }
  rows.wait_for_remaining_loads();
}

}  // namespace

void launch_tiles(const MergePathLayout& layout, DType dtype, int64_t sample_count, Stream stream) {
  const MergePathParams& params = layout.params;
  visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    auto* kernel = gather_backward_merge_path_kernel<T, Loads::kElements>;
    int64_t shared = Tables<T, 1>::get_shared_bytes(params);
    if constexpr (std::is_same_v<Acc<T>, float>) {
      if (layout.loads == Loads::kColumns)
        kernel = gather_backward_merge_path_kernel<T, Loads::kColumns>;
      if (layout.loads == Loads::kStaged)
        kernel = gather_backward_merge_path_kernel<T, Loads::kStaged>;
      if (layout.loads == Loads::kChannels) {
        kernel = gather_backward_merge_path_kernel<T, Loads::kChannels>;
        shared = Tables<T, kVector<T>>::get_shared_bytes(params);
      }
    }
    launch_kernel<LaunchOrder::kProgrammatic>(kernel, {params.tile_count, sample_count},
                                              layout.thread_count, shared + layout.staging_bytes,
                                              stream, params);
  });
}

}  // namespace torch_resize::cuda
