// The overlap sums of resized logits. Under softmax, the kernels of the cross-entropy first
// validate the targets and write each pixel's Softmax. The summation order is deterministic.
#include "cuda/common/block_reduce.cuh"
#include "cuda/fused/overlap.cuh"
#include "cuda/fused/tuning.h"

namespace torch_resize::cuda {
namespace {

template <class Formulas>
struct SumsParams {
  OverlapProblem problem;
  Formulas formulas;
  // The block index decomposes into these two coordinates, fastest-varying first, followed by the
  // sample.
  int64_t class_tile_count;
  int64_t blocks_per_plane;
  // The number of groups of kOverlapClasses classes in a class tile, which is a power of two.
  // Adjacent threads own adjacent groups.
  int32_t groups_per_block;
  typename Formulas::S* block_sums;  // [samples, classes, kOverlapSumCount, blocks_per_plane]
};

// A thread's sums for one ClassGroup. The threads of a block that share the group are its *lanes*.
template <class Formulas>
struct ThreadSums {
  using S = typename Formulas::S;
  using Reader = ElementReader<Formulas>;

  const SumsParams<Formulas>& params;
  ClassGroup classes;  // Its count is 0 or negative if the thread has no class.
  int64_t block;       // The index of the block in its plane.
  int lane;
  int lane_count;
  S sums[kOverlapClasses * kOverlapSumCount] = {};

  __device__ explicit ThreadSums(const SumsParams<Formulas>& params)
      : params(params),
        lane(threadIdx.x / params.groups_per_block),
        lane_count(kThreads / params.groups_per_block) {
    int64_t sample = blockIdx.x;
    const int64_t first_class =
        (pop_coordinate(sample, params.class_tile_count) * params.groups_per_block +
         threadIdx.x % params.groups_per_block) *
        kOverlapClasses;
    block = pop_coordinate(sample, params.blocks_per_plane);
    classes = {sample, static_cast<int32_t>(first_class),
               static_cast<int>(std::min(params.problem.base.logits.class_count - first_class,
                                         int64_t{kOverlapClasses}))};
  }

  __device__ static typename Reader::Pixel read_pixel(const Reader& reader, int64_t index) {
    return reader.read_pixel(index, [](const auto& element) { return -log(element.scale); });
  }

  __device__ void add_pixel(const Reader& reader, typename Reader::Pixel pixel,
                            const RowPair<S> (&pairs)[kOverlapClasses], const Lerp<S>& row) {
#pragma unroll
    for (int k = 0; k < kOverlapClasses; ++k) {
      if (k >= classes.count) break;
      OverlapElement<S>& element = pixel.elements[k];
      element.logit = pairs[k].interpolate_row(row);
      add_overlap_terms<ScalarMath<S>>(
          sums + k * kOverlapSumCount, element,
          params.formulas.compute_values(element, reader.coefficients[k],
                                         Formulas::compute_exp(element)));
    }
  }

  // Writes one entry of `block_sums` for each sum of each class. The whole block must call it.
  __device__ void store_block_sums() {
    sum_across_lanes(sums, lane, lane_count, params.groups_per_block);
    if (lane != 0) return;
    const int64_t first_sum =
        (classes.sample * params.problem.base.logits.class_count + classes.first) *
        kOverlapSumCount;
#pragma unroll
    for (int k = 0; k < kOverlapClasses * kOverlapSumCount; ++k) {
      if (k < classes.count * kOverlapSumCount)
        params.block_sums[(first_sum + k) * params.blocks_per_plane + block] = sums[k];
    }
  }
};

// A thread owns kOverlapRowsPerThread rows of one column of the resized logits, in kOverlapClasses
// classes. A block's threads have the same sample and classes.
template <class T, class Formulas>
__global__ void __launch_bounds__(kThreads)
    overlap_sums_kernel(const __grid_constant__ SumsParams<Formulas> params,
                        const __grid_constant__ LerpGeometry<Acc<T>> geometry,
                        int64_t row_tile_count) {
  using S = Acc<T>;
  ThreadSums<Formulas> sums(params);
  const ClassGroup classes = sums.classes;
  int64_t z = sums.block * kThreads + threadIdx.x;
  const auto x = static_cast<int32_t>(pop_coordinate(z, geometry.columns.out_size));
  const int64_t first_row = pop_coordinate(z, row_tile_count) * kOverlapRowsPerThread;
  const auto end_row = static_cast<int32_t>(
      std::min<int64_t>(first_row + kOverlapRowsPerThread, geometry.rows.out_size));
  if (z < geometry.depth.out_size) {
    const ElementReader<Formulas> reader(params.problem, classes);
    const Lerp<S> depth = geometry.depth[z];
    const Lerp<S> column = geometry.columns[x];
    RowPair<S> pairs[kOverlapClasses];
    int32_t interval = -1;
#pragma unroll 1
    for (auto y = static_cast<int32_t>(first_row); y < end_row; ++y) {
      const auto pixel = sums.read_pixel(reader, geometry.get_pixel_index(classes.sample, z, y, x));
      const Lerp<S> row = geometry.rows[y];
      if (row.low != interval) {
        interval = row.low;
        PairReader<T>(geometry, classes.sample, depth, interval, column)
            .read_pairs(pairs, classes.first, classes.count);
      }
      sums.add_pixel(reader, pixel, pairs, row);
    }
  }
  sums.store_block_sums();
}

// A block owns consecutive pixels of one sample in a class tile. A thread owns
// kOverlapPixelsPerThread of them, `lane_count` apart, in kOverlapClasses classes.
template <class T, class Formulas>
__global__ void __launch_bounds__(kThreads)
    overlap_sums_identity_kernel(const __grid_constant__ SumsParams<Formulas> params,
                                 const __grid_constant__ IdentityGrid<T> grid) {
  ThreadSums<Formulas> sums(params);
  const ClassGroup classes = sums.classes;
  if (classes.count > 0) {
    const ElementReader<Formulas> reader(params.problem, classes);
    const int64_t block_pixel_count = sums.lane_count * kOverlapPixelsPerThread;
    const int64_t first = classes.sample * grid.plane_size + sums.block * block_pixel_count;
    const int64_t end = std::min(first + block_pixel_count, (classes.sample + 1) * grid.plane_size);
#pragma unroll 1
    for (int64_t pixel = first + sums.lane; pixel < end; pixel += sums.lane_count) {
      RowPair<Acc<T>> pairs[kOverlapClasses];
      grid.read_pairs(pairs, classes.sample, pixel, classes.first, classes.count);
      sums.add_pixel(reader, sums.read_pixel(reader, pixel), pairs, {0, 1, 0});
    }
  }
  sums.store_block_sums();
}

// A block of one warp owns one entry of `sums`, and a thread owns every kWarpSize-th of its terms.
template <class S>
__global__ void __launch_bounds__(kWarpSize)
    overlap_reduce_kernel(const S* block_sums, int64_t blocks_per_plane, S* sums) {
  double sum[1] = {};
#pragma unroll 4
  for (int64_t k = threadIdx.x; k < blocks_per_plane; k += kWarpSize)
    sum[0] += block_sums[blockIdx.x * blocks_per_plane + k];
  sum_across_lanes(sum, threadIdx.x, kWarpSize, 1);
  if (threadIdx.x == 0) sums[blockIdx.x] = static_cast<S>(sum[0]);
}

// Writes problem.softmax, and discards the loss.
void write_softmax(CrossEntropyProblem problem, const LaunchContext& context) {
  auto* const scalars = static_cast<double*>(context.allocate_workspace(2 * sizeof(double)));
  problem.total_weight = scalars;
  compute_cross_entropy(problem, scalars + 1, context);
}

}  // namespace

void compute_overlap_sums(const OverlapProblem& problem, void* sums, const LaunchContext& context) {
  const LerpProblem& logits = problem.base.logits;
  if (!problem.is_sigmoid) write_softmax(problem.base, context);
  const int64_t group_count = ceil_div<int64_t>(logits.class_count, kOverlapClasses);
  // In channels_last, a warp reads up to kOverlapMaxGroupsPerBlock adjacent groups of each pixel.
  int32_t groups_per_block = 1;
  while (logits.is_channels_last &&
         groups_per_block < std::min(group_count, kOverlapMaxGroupsPerBlock))
    groups_per_block *= 2;
  const int64_t class_tile_count = ceil_div<int64_t>(group_count, groups_per_block);
  const int64_t row_tile_count = ceil_div<int64_t>(logits.rows.out_size(), kOverlapRowsPerThread);
  const int64_t lanes_per_plane =
      logits.is_identity ? ceil_div<int64_t>(problem.pixels_per_sample, kOverlapPixelsPerThread)
                         : logits.depth.out_size() * row_tile_count * logits.columns.out_size();
  const int64_t blocks_per_plane = ceil_div<int64_t>(lanes_per_plane, kThreads / groups_per_block);
  const int64_t block_count = logits.sample_count * blocks_per_plane * class_tile_count;
  const int64_t sum_count = logits.sample_count * logits.class_count * kOverlapSumCount;
  visit_formulas(problem, [&](auto zero, auto formulas) {
    using T = decltype(zero);
    using S = Acc<T>;
    using Formulas = decltype(formulas);
    auto* const block_sums =
        static_cast<S*>(context.allocate_workspace(sum_count * blocks_per_plane * sizeof(S)));
    const SumsParams<Formulas> params{problem,          formulas,         class_tile_count,
                                      blocks_per_plane, groups_per_block, block_sums};
    constexpr int64_t kSharedBytes = kThreads * kOverlapClasses * kOverlapSumCount * sizeof(S);
    if (logits.is_identity) {
      launch_kernel(overlap_sums_identity_kernel<T, Formulas>, block_count, kThreads, kSharedBytes,
                    context.stream, params, IdentityGrid<T>(logits));
    } else {
      launch_kernel(overlap_sums_kernel<T, Formulas>, block_count, kThreads, kSharedBytes,
                    context.stream, params, write_lerp_tables<S>(logits, context), row_tile_count);
    }
    launch_kernel(overlap_reduce_kernel<S>, sum_count, kWarpSize, kWarpSize * sizeof(double),
                  context.stream, block_sums, blocks_per_plane, static_cast<S*>(sums));
  });
}

}  // namespace torch_resize::cuda
