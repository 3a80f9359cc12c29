// The gather backward for at most kTiledSerialTermFactor * kMaxSerialTerms terms per thread.

#include "cuda/gather/tiling.cuh"
#include "cuda/gather_backward/kernels.cuh"
#include "cuda/gather_backward/tuning.h"

namespace torch_resize::cuda {
namespace {

constexpr int kBlockThreads = 128;

// The number of iterations that a thread processes together, with their loads in flight at once.
template <class T, int kCount>
constexpr int kUnroll = kCount == 1                     ? 8
                        : sizeof(Acc<T>) * kCount <= 16 ? 4
                                                        : 2;

// An entry of the lists in shared memory is an offset, or kNone. The offset of a negated term is
// stored as flip_entry_sign(offset), which is less than kNone.
constexpr int32_t kNone = -1;

__device__ int32_t flip_entry_sign(int32_t entry) {
  return 2 * kNone - entry;
}

// Shared memory holds depth + 1 lists, each with an entry for every row of the block. List 0 has
// the row's offset in dst, and list k the offset in src of the k-th row of its preimage.
struct ListLayout {
  PreimageStride<uint32_t> rows[2];  // The mapped axes among the rows, innermost first.
  PreimageStride<uint32_t> column;
  int depth;
  // The entries per row of the tile: one for each iteration, plus padding that avoids bank
  // conflicts.
  int pitch;
  int length;  // The number of entries per list.
  // 2^lane_bits consecutive threads share a sum, and divide the preimage of its column.
  int lane_bits;
  uint32_t lane_count;  // Equal to 2^lane_bits.
};

// Iterates over the rows of src in the preimage of one row of dst, on up to two mapped axes.
struct RowPreimageIterator {
  Segment<uint32_t, 2> row;
  int plane_count;
  int d = 0;
  int h = 0;

  __device__ RowPreimageIterator(const Tiling& tiling, uint32_t index, bool exists)
      : row(tiling.row_axes, index),
        plane_count(exists && row.preimage[0].count > 0 ? row.preimage[1].count : 0) {}

  __device__ bool is_done() const { return d == plane_count; }

  template <bool kSigned>
  __device__ int32_t get_next_entry(const ListLayout& layout) {
    const Preimage& row_preimage = row.preimage[0];
    const Preimage& depth_preimage = row.preimage[1];
    const int32_t offset = row.src + layout.rows[0].get_offset(row_preimage, h) +
                           layout.rows[1].get_offset(depth_preimage, d);
    const bool is_negative =
        kSigned && layout.rows[0].apply_sign(row_preimage, h,
                                             layout.rows[1].apply_sign(depth_preimage, d, 1)) < 0;
    if (++h == row_preimage.count) h = 0, ++d;
    return is_negative ? flip_entry_sign(offset) : offset;
  }
};

// The addresses of a thread's column, and the offsets of its preimage.
struct Column {
  char* dst;  // Null if another lane stores the result, or if the thread is inactive.
  const char* src;
  uint32_t count;
  uint32_t split;
  uint32_t step;
  uint32_t first;
  uint32_t second;

  __device__ Column(const Tiling& tiling, const ListLayout& layout, const Tile& tile,
                    uint64_t unit) {
    const Segment<uint32_t, 1> segment(tiling.column_axes, tile.column);
    const Preimage& preimage = segment.preimage[0];
    const uint32_t stride = layout.column.stride;
    const bool stores = tile.is_active && (threadIdx.x & (layout.lane_count - 1)) == 0;
    dst = stores ? keep_in_register(tiling.dst + segment.dst * unit) : nullptr;
    src = keep_in_register(tiling.src + segment.src * unit);
    count = tile.is_active ? preimage.count : 0;
    split = preimage.split;
    step = layout.column.step * stride;
    first = preimage.first * stride;
    second = preimage.second * stride - split * step;
  }

  // Equivalent to PreimageStride::get_offset(), but its last operation is an addition. nvcc would
  // recompute a final multiplication for each load.
  __device__ uint32_t get_offset(uint32_t w) const {
    return w * step + (w < split ? first : second);
  }
};

// Writes the lists to shared memory. Returns whether the preimage of one of this thread's rows has
// more than layout.depth entries.
template <bool kSigned>
__device__ bool fill_row_lists(const Tiling& tiling, const ListLayout& layout, const Tile& tile) {
  bool overflows = false;
  tile.for_each_row(tiling, [&](int iteration, int tile_row, uint32_t index, bool exists) {
    RowPreimageIterator preimage(tiling, index, exists);
    int32_t* entry = get_shared_memory<int32_t>() + tile_row * layout.pitch + iteration;
    *entry = exists ? static_cast<int32_t>(preimage.row.dst) : kNone;
#pragma unroll 1
    for (int k = 0; k < layout.depth; ++k) {
      entry += layout.length;
      *entry = preimage.is_done() ? kNone : preimage.get_next_entry<kSigned>(layout);
    }
    overflows |= !preimage.is_done();
  });
  return overflows;
}

// Adds this thread's terms of the column's preimage to `totals`, in each of the kRows rows. `rows`
// holds list entries.
template <bool kSigned, class T, int kCount, int kRows>
__device__ void add_rows(Accumulator<T, kCount> (&totals)[kRows], const ListLayout& layout,
                         const Column& column, const AlignedVector<int32_t, kRows>& rows) {
  using Terms = AlignedVector<T, kCount>;
  const auto load_terms = [&](Terms(&terms)[kRows], uint32_t w) {
    const uint32_t column_offset = column.get_offset(w);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int32_t row = rows.values[r];
      terms[r] = {};
      if (row != kNone)
        terms[r] = load_global<Terms>(
            column.src, column_offset + (kSigned && row < 0 ? flip_entry_sign(row) : row));
    }
  };
  const auto accumulate_terms = [&](const Terms(&terms)[kRows], uint32_t w) {
    const Acc<T> sign =
        kSigned && layout.column.negates && w >= column.split ? -Acc<T>{1} : Acc<T>{1};
#pragma unroll
    for (int r = 0; r < kRows; ++r)
      totals[r].add_vector(terms[r], kSigned && rows.values[r] < 0 ? -sign : sign);
  };
  // Load two terms per row in each iteration, to hide the L2 latency.
#pragma unroll 1
  for (uint32_t w = threadIdx.x & (layout.lane_count - 1); w < column.count;
       w += 2 * layout.lane_count) {
    const bool both = w + layout.lane_count < column.count;
    Terms left[kRows];
    Terms right[kRows];
    load_terms(left, w);
    if (both) load_terms(right, w + layout.lane_count);
    accumulate_terms(left, w);
    if (both) accumulate_terms(right, w + layout.lane_count);
  }
}

// Reduces `totals` across the lanes, and stores each total whose entry in `rows` is not kNone.
template <class T, int kCount, int kRows>
__device__ void reduce_and_store_rows(Accumulator<T, kCount> (&totals)[kRows],
                                      const ListLayout& layout, const Column& column,
                                      const AlignedVector<int32_t, kRows>& rows) {
#pragma unroll 1
  for (uint32_t bit = 1; bit < layout.lane_count; bit *= 2) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) totals[r].merge_from_lane(bit);
  }
  if (!column.dst) return;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (rows.values[r] != kNone) store_global(column.dst, totals[r].round_sums(), rows.values[r]);
  }
}

// A block owns one tile of several row groups (see cuda/gather/tiling.cuh), and first writes the
// preimage of each of its rows to the lists in shared memory. In each iteration, layout.lane_count
// threads own kCount consecutive elements of dst. They reduce their column's preimage in each of
// the listed rows.
template <class T, int kCount, bool kSigned>
__global__ void __launch_bounds__(kBlockThreads, 8)
    gather_backward_tiled_kernel(const __grid_constant__ Tiling tiling,
                                 const __grid_constant__ ListLayout layout) {
  constexpr int kIterations = kUnroll<T, kCount>;
  const Tile tile(tiling, threadIdx.x >> layout.lane_bits);
  const bool overflows = fill_row_lists<kSigned>(tiling, layout, tile);
  const Column column(tiling, layout, tile, sizeof(T) * kCount);

  // layout.depth is only an estimate. If the lists overflow, each thread computes the preimages of
  // its own rows.
  if (__syncthreads_or(overflows)) {
#pragma unroll 1
    for (int iteration = 0; iteration < tiling.iteration_count; ++iteration) {
      const uint32_t index = tile.get_row_index(tiling, iteration, tile.tile_row);
      const bool exists = index < tiling.row_count;
      RowPreimageIterator preimage(tiling, exists ? index : 0, exists);
      Accumulator<T, kCount> totals[1];
      while (!preimage.is_done())
        add_rows<kSigned>(totals, layout, column, {{preimage.get_next_entry<kSigned>(layout)}});
      reduce_and_store_rows(totals, layout, column,
                            {{exists ? static_cast<int32_t>(preimage.row.dst) : kNone}});
    }
    return;
  }

  const auto* thread_entries = reinterpret_cast<const AlignedVector<int32_t, kIterations>*>(
      get_shared_memory<int32_t>() + tile.tile_row * layout.pitch);
#pragma unroll 1
  for (int iteration = 0; iteration < tiling.iteration_count;
       iteration += kIterations, ++thread_entries) {
    Accumulator<T, kCount> totals[kIterations];
    const auto* entries = reinterpret_cast<const int32_t*>(thread_entries);
#pragma unroll 1
    for (int k = 0; k < layout.depth; ++k) {
      entries += layout.length;
      const auto rows = *reinterpret_cast<const AlignedVector<int32_t, kIterations>*>(entries);
      int32_t all = kNone;
#pragma unroll
      for (int t = 0; t < kIterations; ++t) all &= rows.values[t];
      if (all == kNone) break;
      add_rows<kSigned>(totals, layout, column, rows);
    }
    reduce_and_store_rows(totals, layout, column,
                          AlignedVector<int32_t, kIterations>(*thread_entries));
  }
}

// Returns the index of the first column axis. The columns include at most one mapped axis, and the
// rows at most two. A mapped axis becomes a column axis if the lists would otherwise be deeper than
// kMaxRowSegmentLength.
int choose_backward_split(const Plan& plan) {
  int split = plan.rank;
  while (split > 0 && plan.count_mapped_axes(split - 1, plan.rank) <= 1 &&
         plan.rank - split < kColumnAxes &&
         (has_few_columns(plan, split) || split > kRowAxes ||
          plan.count_mapped_axes(0, split) > 2 ||
          estimate_segment_length(plan, 0, split) > kMaxRowSegmentLength)) {
    --split;
  }
  return split;
}

ListLayout compute_preimage_list_layout(const Plan& plan, int split, const Tiling& tiling,
                                        int unroll, int lane_bits) {
  ListLayout layout{};
  layout.pitch = tiling.iteration_count + std::min<int>(unroll, kMaxWordBytes / sizeof(int32_t));
  layout.length = tiling.max_tile_rows.value * layout.pitch;
  layout.lane_bits = lane_bits;
  layout.lane_count = 1 << lane_bits;
  int64_t depth = 1;
  for (int a = plan.rank - 1, mapped_count = 0; a >= 0; --a) {
    if (!plan.axes[a].is_mapped()) continue;
    PreimageStride<uint32_t>& entry = a < split ? layout.rows[mapped_count++] : layout.column;
    entry = PreimageStride<uint32_t>(plan.axes[a], plan.inner_bytes);
    if (a < split) depth *= estimate_max_preimage_size(plan.axes[a].map);
  }
  layout.depth = static_cast<int>(
      std::min<int64_t>(depth, std::max(kMaxRowListEntries / layout.length, kMinRowListDepth)));
  return layout;
}

template <class T, int kCount, bool kSigned>
bool try_launch_kernel(const Plan& full_plan, const LaunchContext& context) {
  constexpr int kBytes = sizeof(T) * kCount;
  constexpr int kIterations = kUnroll<T, kCount>;
  const Plan plan = full_plan.split_inner_bytes(kBytes);
  const int split = choose_backward_split(plan);
  if (plan.count_mapped_axes(0, split) > 2) return false;

  // Multiple lanes per sum reduce the number of cache lines that a warp's load accesses. Inner
  // blocks of at least kSectorBytes use one lane. On an H100, the NCHW gradients of the `sweep`
  // benchmark were fastest with about 2.5 column terms per lane.
  const int64_t column_term_count = estimate_segment_length(plan, split, plan.rank);
  const int64_t term_count = estimate_segment_length(plan, 0, plan.rank);
  const bool has_narrow_inner_block = full_plan.inner_bytes < kSectorBytes;
  const int lane_bits =
      has_narrow_inner_block
          ? floor_log2_of_min(std::min((column_term_count + 1) * 2 / 5, term_count / 4), kWarpSize)
          : 0;
  const int64_t serial_term_count = term_count >> lane_bits;
  const int64_t thread_count = (plan.count_positions(0, plan.rank) << lane_bits) / kIterations;
  // gather_backward_split_kernel is faster if a segment exceeds these limits.
  if ((has_narrow_inner_block && column_term_count * kBytes >= 2 * kCacheLineBytes) ||
      serial_term_count > kTiledSerialTermFactor * kMaxSerialTerms ||
      (serial_term_count > kMaxSerialTerms &&
       thread_count < kSaturatingBlockCount * kBlockThreads)) {
    return false;
  }

  double terms = 1;
  for (int a = 0; a < plan.rank; ++a) {
    const IndexMap& map = plan.axes[a].map;
    if (!map.is_identity()) terms *= static_cast<double>(map.out_size) / map.in_size;
  }
  const auto iteration_count =
      static_cast<int>((kBackwardBytesPerThread << lane_bits) / ((terms + 1) * kBytes));
  const TileConfig config{split, kBlockThreads, kBlockThreads >> lane_bits, kIterations,
                          iteration_count};
  const std::optional<Tiling> tiling = make_tiling(plan, MapQuery::kPreimage, config, context);
  if (!tiling) return false;

  const ListLayout layout =
      compute_preimage_list_layout(plan, split, *tiling, kIterations, lane_bits);
  launch_kernel(gather_backward_tiled_kernel<T, kCount, kSigned>, tiling->block_count,
                kBlockThreads, (layout.depth + 1) * layout.length * sizeof(int32_t), context.stream,
                *tiling, layout);
  return true;
}

// Launches the kernel with vectors of plan.word_bytes. Maps with negation are rare, so kSigned is
// instantiated only for vectors of kMaxWordBytes and for single elements.
template <class T, bool kSigned, int kCount = kMaxWordBytes / sizeof(T)>
bool try_widest_vectors(const Plan& plan, const LaunchContext& context) {
  if constexpr (kCount > 1) {
    if (plan.word_bytes < kCount * static_cast<int>(sizeof(T))) {
      return try_widest_vectors<T, kSigned, kSigned ? 1 : kCount / 2>(plan, context);
    }
  }
  return try_launch_kernel<T, kCount, kSigned>(plan, context);
}

}  // namespace

bool try_gather_backward_tiled(const Plan& plan, DType dtype, const LaunchContext& context) {
  const bool negates = plan.has_any_map([](const IndexMap& map) { return map.has_negation(); });
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    return negates ? try_widest_vectors<T, true>(plan, context)
                   : try_widest_vectors<T, false>(plan, context);
  });
}

}  // namespace torch_resize::cuda
