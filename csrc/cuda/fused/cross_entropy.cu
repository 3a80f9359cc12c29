// The cross-entropy of resized logits. for_each_row_group() assigns pixels to threads.
#undef NDEBUG  // A target out of range fails an assertion in every build, as in PyTorch.
#include <cassert>
#include <limits>

#include "cuda/common/block_reduce.cuh"
#include "cuda/fused/identity.cuh"

namespace torch_resize::cuda {
namespace {

// The sum of the losses and the sum of the target weights over a set of pixels. In float32, the
// smoothed losses could overflow if a class is masked.
using Totals = AlignedVector<double, 2>;

// The state of an online softmax: the maximum and the sum of exponentials over the classes added so
// far.
template <class S>
struct RunningSoftmax {
  // The initial maximum is finite, so that a logit of -inf adds 0 instead of NaN.
  S max = std::numeric_limits<S>::lowest();
  S exp_sum = 0;
  // Used with label smoothing. See CrossEntropyFormulas::compute_smoothing_loss().
  S margin_sum = 0;

  // Adds the kCount classes in `pairs`. If `has_smoothing`, `weights` has their scaled class
  // weights, and `previous_weight_sum` is the sum of the scaled weights of all previous classes.
  template <int kCount>
  __device__ void add_classes(const RowPair<S> (&pairs)[kCount], const Lerp<S>& row,
                              bool has_smoothing, const S (&weights)[kCount],
                              S previous_weight_sum) {
    S logits[kCount];
    const S previous_max = max;
#pragma unroll
    for (int k = 0; k < kCount; ++k) max = fmax(max, logits[k] = pairs[k].interpolate_row(row));
    exp_sum *= compute_exp_nonpositive(previous_max - max);
#pragma unroll
    for (const S logit : logits) exp_sum += compute_exp_nonpositive(logit - max);
    if (!has_smoothing) return;
    if (previous_weight_sum != 0)
      margin_sum = fma(previous_weight_sum, max - previous_max, margin_sum);
#pragma unroll
    for (int k = 0; k < kCount; ++k) margin_sum = fma(weights[k], max - logits[k], margin_sum);
  }
};

// A thread owns kRows pixels of a column at a time, and iterates over all their classes. A block
// reduces its threads' totals, and owns one entry of `block_totals`. `ThreadGrid` is a ForwardGrid
// or an IdentityGrid.
template <class T, int kRows, class ThreadGrid = ForwardGrid<Acc<T>>>
__global__ void __launch_bounds__(kThreads, kForwardMinBlocks<T>)
    cross_entropy_forward_kernel(const __grid_constant__ CrossEntropyProblem problem,
                                 const __grid_constant__ ThreadGrid grid, Acc<T>* losses,
                                 Totals* block_totals) {
  using S = Acc<T>;
  const CrossEntropyFormulas<S> formulas(problem);
  Totals totals{};
  for_each_row_group<T, kRows>(grid, [&](const auto& group) {
    int32_t targets[kRows];  // -1 for a pixel that is ignored.
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int64_t target =
          r < group.count ? problem.get_target(group.get_pixel_index(r)) : problem.ignore_index;
      assert((target == problem.ignore_index || problem.is_class(target)) &&
             "target must be a class of logits, or ignore_index");
      targets[r] = problem.is_counted(target) ? static_cast<int32_t>(target) : -1;
    }
    RunningSoftmax<S> softmax[kRows];
    S previous_weight_sum = 0;
    group.template for_each_class<4, 2, 1>(
        0, problem.logits.class_count, [&](const auto& pairs, int64_t c) {
          S weights[sizeof(pairs) / sizeof(pairs[0])] = {};
          S batch_weight = 0;
          if (formulas.has_smoothing()) {
#pragma unroll
            for (S& weight : weights)
              batch_weight += weight =
                  formulas.scale_for_smoothing(problem.get_class_weight<S>(c++));
          }
#pragma unroll
          for (int r = 0; r < kRows; ++r)
            softmax[r].add_classes(pairs, group.rows[r], formulas.has_smoothing(), weights,
                                   previous_weight_sum);
          previous_weight_sum += batch_weight;
        });
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r >= group.count) break;
      const auto [max, exp_sum, margin_sum] = softmax[r];
      static_cast<Softmax<S>*>(problem.softmax)[group.get_pixel_index(r)] = {max, 1 / exp_sum};
      S loss = 0;
      if (targets[r] >= 0) {
        const S weight = problem.get_class_weight<S>(targets[r]);
        const S log_exp_sum = log(exp_sum);
        loss = formulas.compute_target_loss(
            max, log_exp_sum, group.read_class(targets[r]).interpolate_row(group.rows[r]), weight);
        if (formulas.has_smoothing())
          loss += formulas.compute_smoothing_loss(log_exp_sum, margin_sum);
        totals = {totals.values[0] + loss, totals.values[1] + weight};
      }
      if (problem.reduction == Reduction::kNone) losses[group.get_pixel_index(r)] = loss;
    }
  });
  sum_across_lanes(totals.values, threadIdx.x, kThreads, 1);
  if (threadIdx.x == 0) block_totals[blockIdx.x] = totals;
}

constexpr int kTotalThreads = 1024;

// The grid is a single block, which adds all `block_totals` in a fixed order. A thread owns every
// kTotalThreads-th entry.
template <class S>
__global__ void __launch_bounds__(kTotalThreads)
    cross_entropy_reduce_kernel(const __grid_constant__ CrossEntropyProblem problem,
                                const Totals* block_totals, int64_t block_count, S* result) {
  double sums[2] = {};
#pragma unroll 4
  for (int64_t k = threadIdx.x; k < block_count; k += kTotalThreads) {
    const Totals totals = block_totals[k];
    sums[0] += totals.values[0];
    sums[1] += totals.values[1];
  }
  sum_across_lanes(sums, threadIdx.x, kTotalThreads, 1);
  if (threadIdx.x == 0) problem.store_reduced_loss<S>(result, sums[0], sums[1]);
}

}  // namespace

void compute_cross_entropy(const CrossEntropyProblem& problem, void* result,
                           const LaunchContext& context) {
  visit_element_type(problem.logits, [&](auto zero) {
    using T = decltype(zero);
    using S = Acc<T>;
    int64_t block_count = 0;
    Totals* totals = nullptr;
    const auto allocate_totals = [&](const auto& grid) {
      block_count = grid.block_count();
      totals = static_cast<Totals*>(context.allocate_workspace(block_count * sizeof(Totals)));
    };
    constexpr int64_t kReductionBytes = kThreads * sizeof(Totals);
    if (problem.logits.is_identity) {
      const IdentityGrid<T> grid(problem.logits);
      allocate_totals(grid);
      launch_kernel(cross_entropy_forward_kernel<T, 1, IdentityGrid<T>>, block_count, kThreads,
                    std::max(grid.shared_bytes(), kReductionBytes), context.stream, problem, grid,
                    static_cast<S*>(result), totals);
    } else {
      const ForwardGrid grid(write_lerp_tables<S>(problem.logits, context));
      allocate_totals(grid);
      launch_kernel<LaunchOrder::kProgrammatic>(
          grid.rows == 1   ? cross_entropy_forward_kernel<T, 1>
          : grid.rows == 2 ? cross_entropy_forward_kernel<T, 2>
                           : cross_entropy_forward_kernel<T, 4>,
          block_count, kThreads, kReductionBytes, context.stream, problem, grid,
          static_cast<S*>(result), totals);
    }
    launch_kernel(cross_entropy_reduce_kernel<S>, 1, kTotalThreads,
                  kTotalThreads * 2 * sizeof(double), context.stream, problem, totals, block_count,
                  static_cast<S*>(result));
  });
}

}  // namespace torch_resize::cuda
