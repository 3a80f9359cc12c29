// The gather backward with atomicAdd, which scatters along the forward map. Its summation order is
// nondeterministic.
#include "cuda/gather/tiling.cuh"
#include "cuda/gather_backward/api.h"

namespace torch_resize::cuda {
namespace {

constexpr int kUnroll = 8;

// The tiling is that of the gather, so this kernel reads tiling.dst and writes tiling.src. A block
// owns one tile of kUnroll row groups. A thread owns one output in each, and adds it to its source.
// Shared memory holds the offsets of the block's rows.
template <class T>
__global__ void __launch_bounds__(kThreads)
    gather_backward_atomic_kernel(const __grid_constant__ Tiling tiling) {
  const Tile tile(tiling, threadIdx.x);
  Offsets32* rows = get_shared_memory<Offsets32>();
  tile.for_each_row(tiling, [&](int iteration, int tile_row, uint32_t row, bool exists) {
    const Offsets32 offsets = tiling.compute_row_offsets<true>(row);
    rows[tile_row * kUnroll + iteration] = {offsets.dst, exists ? offsets.src : -1};
  });
  const Offsets32 column = tiling.column_axes.compute_offsets<true>(tile.column);
  __syncthreads();
  if (!tile.is_active) return;

  rows += tile.tile_row * kUnroll;
  T terms[kUnroll];
#pragma unroll
  for (int t = 0; t < kUnroll; ++t) terms[t] = load_global<T>(tiling.dst, rows[t].dst + column.dst);
  auto* sums = reinterpret_cast<Acc<T>*>(const_cast<char*>(tiling.src));
#pragma unroll
  for (int t = 0; t < kUnroll; ++t) {
    if ((rows[t].src | column.src) >= 0)
      atomicAdd(sums + rows[t].src + column.src, upcast_to_acc(terms[t]));
  }
}

}  // namespace

bool try_gather_backward_atomic(const Plan& gather_plan, DType dtype,
                                const LaunchContext& context) {
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (!std::is_integral_v<T>) {
      const Plan plan = gather_plan.split_inner_bytes(sizeof(T));
      const TileConfig config{choose_gather_split(plan), kThreads, kThreads, kUnroll, kUnroll};
      if (const std::optional<Tiling> tiling =
              make_tiling(plan, MapQuery::kSource, config, context)) {
        launch_kernel(gather_backward_atomic_kernel<T>, {tiling->block_count, plan.samples.count},
                      kThreads, kUnroll * tiling->max_tile_rows.value * sizeof(Offsets32),
                      context.stream, *tiling);
        return true;
      }
    }
    return false;
  });
}

}  // namespace torch_resize::cuda
