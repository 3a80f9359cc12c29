// The cross-entropy and the overlap sums of resized logits, and their gradients.
#include <numeric>

#include "cpu/fused/api.h"
#include "cpu/fused/loss_tasks.h"

namespace torch_resize::cpu {
namespace {

// Calls visit(S{}, loops) with the accumulation type of `logits`, and its LossLoops.
template <class Visit>
void visit_loops(const LerpProblem& logits, const Visit& visit) {
  const auto visit_type = [&](auto zero) {
    using S = decltype(zero);
#ifdef __x86_64__
    if (uses_avx2()) return visit(zero, avx2::get_loss_loops<S>());
#endif
    visit(zero, portable::get_loss_loops<S>());
  };
  if (logits.dtype == DType::kDouble) return visit_type(double{});
  visit_type(float{});
}

template <class S, class Tasks>
void write_cross_entropy(const CrossEntropyProblem& problem, const LossLoops<S>& loops,
                         const Tasks& tasks, S* result) {
  const CrossEntropyParams<S> params{problem};
  std::vector<CrossEntropyTotals> task_totals(tasks.size());
  tasks.run_tasks([&](int64_t index, const auto& for_each_row) {
    for_each_row([&](const LogitRow<S>& row) {
      loops.add_cross_entropy(task_totals[index], result, params, row);
    });
  });
  CrossEntropyTotals totals;
  for (const auto& [losses, weights] : task_totals)
    totals = {totals.losses + losses, totals.weights + weights};
  problem.store_reduced_loss<S>(result, totals.losses, totals.weights);
}

template <class S, class Tasks>
void write_overlap_sums(const OverlapProblem& problem, const LossLoops<S>& loops,
                        const Tasks& tasks, S* sums) {
  const LerpProblem& logits = problem.base.logits;
  const int64_t sum_count = logits.class_count * kOverlapSumCount;
  std::vector<double> totals(tasks.size() * sum_count);
  tasks.run_tasks([&](int64_t index, const auto& for_each_row) {
    std::vector<S> partial_sums(sum_count * kTileAlignment);
    const auto add_partial_sums = [&] {
      for (int64_t k = 0; k < sum_count; ++k) {
        const S* const lanes = &partial_sums[k * kTileAlignment];
        totals[index * sum_count + k] += std::reduce(lanes, lanes + kTileAlignment);
      }
    };
    int64_t row_count = 0;
    for_each_row([&](const LogitRow<S>& row) {
      loops.add_overlap_sums(partial_sums.data(), problem, row);
      if (++row_count % kOverlapRowsPerPartialSum != 0) return;
      add_partial_sums();
      std::fill(partial_sums.begin(), partial_sums.end(), 0);
    });
    add_partial_sums();
  });
  const int64_t tasks_per_sample = tasks.size() / logits.sample_count;
  for (int64_t sample = 0; sample < logits.sample_count; ++sample) {
    double* const first = &totals[sample * tasks_per_sample * sum_count];
    for (int64_t task = 1; task < tasks_per_sample; ++task)
      std::transform(first, first + sum_count, first + task * sum_count, first, std::plus<>());
    std::copy_n(first, sum_count, sums + sample * sum_count);
  }
}

}  // namespace

void check_target(const CrossEntropyProblem& problem, int64_t pixel) {
  const int64_t target = problem.get_target(pixel);
  TORCH_CHECK_INDEX(target == problem.ignore_index || problem.is_class(target),
                    "target must lie in [0, ", problem.logits.class_count, ") or be ignore_index, ",
                    problem.ignore_index, ", got ", target);
}

void compute_cross_entropy(const CrossEntropyProblem& problem, void* result) {
  visit_loops(problem.logits, [&](auto zero, const auto& loops) {
    using S = decltype(zero);
    visit_forward_tasks<S>(problem.logits, [&](const auto& tasks) {
      write_cross_entropy(problem, loops, tasks, static_cast<S*>(result));
    });
  });
}

void compute_cross_entropy_backward(const CrossEntropyProblem& problem, const void* grad_loss,
                                    void* dst) {
  visit_loops(problem.logits, [&](auto zero, const auto& loops) {
    using S = decltype(zero);
    const CrossEntropyParams<S> params{problem};
    run_gradient_tasks<S>(problem.logits, dst,
                          [&](const GradientRow<S>& gradient, const LogitRow<S>& row) {
                            loops.write_cross_entropy_gradient(
                                gradient, static_cast<const S*>(grad_loss), params, row);
                          });
  });
}

void compute_overlap_sums(const OverlapProblem& problem, void* sums) {
  visit_loops(problem.base.logits, [&](auto zero, const auto& loops) {
    using S = decltype(zero);
    visit_forward_tasks<S>(problem.base.logits, [&](const auto& tasks) {
      write_overlap_sums(problem, loops, tasks, static_cast<S*>(sums));
    });
  });
}

void compute_overlap_sums_backward(const OverlapProblem& problem, void* dst) {
  visit_loops(problem.base.logits, [&](auto zero, const auto& loops) {
    using S = decltype(zero);
    run_gradient_tasks<S>(problem.base.logits, dst,
                          [&](const GradientRow<S>& gradient, const LogitRow<S>& row) {
                            loops.write_overlap_gradient(gradient, problem, row);
                          });
  });
}

}  // namespace torch_resize::cpu
