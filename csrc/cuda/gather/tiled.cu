// The default gather kernel. Sources are loaded one word at a time, mostly from L1, and stored in
// aligned vectors.

#include "cuda/gather/epilogue.cuh"
#include "cuda/gather/tiling.cuh"
#include "cuda/gather/tuning.h"

namespace torch_resize::cuda {
namespace {

// The bounds checks that a kernel applies to each word. Each level includes the previous one.
enum class BoundsCheck : uint8_t {
  kNone,
  kRowEnds,  // A vector may extend into the next row.
  kOutside,  // A word may have no source, and is then set to the fill value.
};

template <class Epilogue>
constexpr bool kAdds = std::is_same_v<Epilogue, AddAndStore>;

// The number of iterations whose loads are in flight together.
template <class W, int kCount, class Epilogue>
constexpr int kUnroll = sizeof(W) * kCount < kStoreBytes                       ? 8
                        : sizeof(W) * kCount == kStoreBytes && kAdds<Epilogue> ? 4
                                                                               : 2;

// The maximum number of resident blocks for which the kernel does not spill registers on sm_90.
template <int kCount, class Epilogue>
constexpr int kResidentBlocks =
    clamp_resident_blocks(kThreads, kAdds<Epilogue> ? 5 : (kCount == 8 ? 6 : 8));

// The kCount columns of a thread's vector, and their offsets in src.
template <class W, int kCount, BoundsCheck kCheck>
class Columns {
 public:
  __device__ Columns(const Tiling& tiling, uint32_t first)
      : in_row_(tiling.column_count.value - first) {
    uint32_t remaining_index[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      remaining_index[k] = is_in_next_row(k) ? k - in_row_ : first + k;
    const Indexer32<kColumnAxes>& axes = tiling.column_axes;
    if (axes.count == kColumnAxes) {
      uint32_t coordinates[kCount];
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        coordinates[k] = axes.axes[0].size.get_remainder(remaining_index[k]);
        remaining_index[k] = axes.axes[0].size.get_quotient(remaining_index[k]);
      }
      advance_offsets(axes.axes[0], coordinates);
      advance_offsets(axes.axes[1], remaining_index);
    } else {
      advance_offsets(axes.axes[0], remaining_index);
    }
  }

  __device__ bool crosses_row_end() const { return is_in_next_row(kCount - 1); }
  __device__ char* get_dst_address(const Tiling& tiling, Offsets32 row) const {
    return tiling.dst + uint64_t{row.dst + dst_} * sizeof(W);
  }

  __device__ AlignedVector<W, kCount> load_vector(const Tiling& tiling, const Offsets32* row,
                                                  W fill) const {
    const int32_t rows[] = {row[0].src, row[kCheck != BoundsCheck::kNone && kCount > 1].src};
    AlignedVector<W, kCount> vector;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const int32_t src = is_in_next_row(k) ? rows[1] : rows[0];
      const bool outside = kCheck == BoundsCheck::kOutside && (src | sources_[k]) < 0;
      vector.values[k] = outside ? fill : load_global<W>(tiling.src, src + sources_[k]);
    }
    return vector;
  }

 private:
  __device__ bool is_in_next_row(uint32_t k) const {
    return kCheck != BoundsCheck::kNone && k > 0 && k >= in_row_;
  }

  __device__ void advance_offsets(const Axis32& axis, const uint32_t (&positions)[kCount]) {
    dst_ += positions[0] * axis.dst_stride;
    axis.advance_offsets<kCheck == BoundsCheck::kOutside>(sources_, positions);
  }

  uint32_t in_row_;
  uint32_t dst_ = 0;
  int32_t sources_[kCount] = {};
};

// A block owns one tile of several row groups (see tiling.cuh). In each iteration a thread owns one
// vector: kCount consecutive words of dst. Shared memory holds the offsets of the block's rows.
template <class W, int kCount, BoundsCheck kCheck, class Epilogue>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<kCount, Epilogue>)
    gather_tiled_kernel(const __grid_constant__ Tiling tiling, const W fill,
                        const Epilogue epilogue) {
  using Vector = Word<sizeof(W) * kCount>;
  constexpr int kIterations = kUnroll<W, kCount, Epilogue>;
  const Tile tile(tiling, threadIdx.x * kCount);
  Offsets32* rows = get_shared_memory<Offsets32>();
  tile.for_each_row(tiling, [&](int iteration, int tile_row, uint32_t row, bool /*exists*/) {
    rows[iteration * tiling.max_tile_rows.value + tile_row] =
        tiling.compute_row_offsets<kCheck == BoundsCheck::kOutside>(row);
  });
  const Columns<W, kCount, kCheck> columns(tiling, tile.column);
  __syncthreads();
  if (!tile.is_active) return;

  rows += tile.tile_row;
  // The number of rows of dst after the row in which the vector ends. It is negative if the vector
  // extends past the end of dst.
  int remaining_rows =
      tiling.row_count - 1 - tile.first_row - tile.tile_row - columns.crosses_row_end();
  int iteration = 0;
#pragma unroll 1
  for (; iteration < tiling.iteration_count; iteration += kIterations) {
    char* targets[kIterations];
    Vector vectors[kIterations];
    Vector addends[kIterations];
#pragma unroll
    for (int t = 0; t < kIterations; ++t, rows += tiling.max_tile_rows.value) {
      targets[t] = columns.get_dst_address(tiling, *rows);
      vectors[t] = bit_cast<Vector>(columns.load_vector(tiling, rows, fill));
      if (remaining_rows >= t * tiling.rows_per_group)
        addends[t] = epilogue.template load_operand<Vector>(targets[t]);
    }
#pragma unroll
    for (int t = 0; t < kIterations; ++t, remaining_rows -= tiling.rows_per_group) {
      if (remaining_rows >= 0) epilogue.store_result(targets[t], vectors[t], addends[t]);
    }
  }

  // dst may end inside a vector that starts in its last row. The loop above skipped that vector, at
  // remaining_rows == -1. Rewind to that iteration, if this thread executed it, and store the words
  // individually.
  if (!columns.crosses_row_end() || remaining_rows >= 0) return;
#pragma unroll 1
  for (; iteration > 0 && remaining_rows < -1; --iteration, remaining_rows += tiling.rows_per_group)
    rows -= tiling.max_tile_rows.value;
  if (remaining_rows != -1 || iteration == tiling.iteration_count) return;
  const AlignedVector<W, kCount> vector = columns.load_vector(tiling, rows, fill);
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
    char* const dst = columns.get_dst_address(tiling, *rows) + k * sizeof(W);
    if (tile.column + k < tiling.column_count.value) {
      epilogue.store_result(dst, vector.values[k], epilogue.template load_operand<W>(dst));
    }
  }
}

// Returns whether dst, in index order, consists of aligned vectors of kStoreBytes. The last may be
// partial.
bool has_aligned_stores(const Plan& plan) {
  int64_t contiguous_bytes = plan.inner_bytes;
  int a = plan.rank;
  for (; a > 0 && (plan.axes[a - 1].size == 1 || plan.axes[a - 1].dst_stride == contiguous_bytes);
       --a) {
    contiguous_bytes *= plan.axes[a - 1].size;
  }
  uint64_t offsets = reinterpret_cast<uintptr_t>(plan.dst) | (a > 0 ? contiguous_bytes : 0);
  if (plan.samples.count > 1) offsets |= plan.samples.dst_stride | contiguous_bytes;
  while (a-- > 0) offsets |= plan.axes[a].size > 1 ? plan.axes[a].dst_stride : 0;
  return offsets % kStoreBytes == 0;
}

BoundsCheck choose_bounds_check(const Plan& plan, MapQuery query, int64_t row_bytes) {
  const auto uses_fill_value = [](const IndexMap& map) { return map.fills; };
  if (query == MapQuery::kInverse || plan.has_any_map(uses_fill_value)) {
    return BoundsCheck::kOutside;
  }
  return row_bytes % kStoreBytes == 0 ? BoundsCheck::kNone : BoundsCheck::kRowEnds;
}

template <class W, int kCount, class Epilogue>
bool try_launch_tiled(const Plan& plan, MapQuery query, W fill, const Epilogue& epilogue,
                      const LaunchContext& context) {
  const int split = choose_gather_split(plan);
  const int64_t row_bytes = plan.count_positions(split, plan.rank) * plan.inner_bytes;
  auto* kernel = gather_tiled_kernel<W, kCount, BoundsCheck::kOutside, Epilogue>;
  if constexpr (kCount > 1) {
    const bool aligned = row_bytes >= kStoreBytes && has_aligned_stores(plan);
    // With an addend, dst is newly allocated and dense, so it is aligned unless its rows are
    // shorter than kStoreBytes or its sample stride is unaligned. The latency of the addend's load
    // hides the cost of BoundsCheck::kOutside, so only that variant is instantiated.
    if constexpr (kAdds<Epilogue>) {
      if (!aligned) return false;
    } else {
      if (!aligned) return try_launch_tiled<W, 1>(plan, query, fill, epilogue, context);
      const BoundsCheck check = choose_bounds_check(plan, query, row_bytes);
      if (check == BoundsCheck::kNone)
        kernel = gather_tiled_kernel<W, kCount, BoundsCheck::kNone, Epilogue>;
      if (check == BoundsCheck::kRowEnds)
        kernel = gather_tiled_kernel<W, kCount, BoundsCheck::kRowEnds, Epilogue>;
    }
  }
  // kGatherBytesPerThread improves the memory locality of the resident blocks. On an H100,
  // kLongBlockBytesPerThread is faster where the setup cost is higher: for uint8 images, for
  // additions, and for area factors of at least kMinAreaFactorForLongBlocks.
  const bool long_blocks = sizeof(W) == 1 || (kCount > 1 && kAdds<Epilogue>) ||
                           plan.src_extent * kMinAreaFactorForLongBlocks <= plan.dst_bytes();
  const int iteration_count = (long_blocks ? kLongBlockBytesPerThread : kGatherBytesPerThread) /
                              (kCount * static_cast<int>(sizeof(W)));
  const TileConfig config{split, kThreads, kThreads * kCount, kUnroll<W, kCount, Epilogue>,
                          iteration_count};
  const std::optional<Tiling> tiling = make_tiling(plan, query, config, context);
  if (!tiling) return false;
  // Allocate one extra row of shared memory, which Columns::load_vector() may read but does not
  // use.
  launch_kernel(kernel, {tiling->block_count, plan.samples.count}, kThreads,
                (tiling->iteration_count * tiling->max_tile_rows.value + 1) * sizeof(Offsets32),
                context.stream, *tiling, fill, epilogue);
  return true;
}

}  // namespace

bool try_gather_tiled(const Plan& plan, MapQuery query, const Fill& fill, Addend addend,
                      const LaunchContext& context) {
  return visit_word(plan.word_bytes, [&](auto zero) {
    using W = decltype(zero);
    return visit_epilogue(plan, addend, [&](auto epilogue) {
      return try_launch_tiled<W, kWordsPerStore<W>>(plan, query, get_fill_word<W>(fill), epilogue,
                                                    context);
    });
  });
}

}  // namespace torch_resize::cuda
