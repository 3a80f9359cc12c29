// Selects the kernel of a gather: gather() runs the first one that supports the problem.

#include "cuda/common/indexer.cuh"
#include "cuda/gather/kernels.cuh"
#include "cuda/gather/tuning.h"

namespace torch_resize::cuda {

namespace {

// Returns whether the axes outside the innermost mapped axis have at most kMaxRowsForLongGather
// rows in total.
bool has_few_long_rows(const Plan& plan) {
  int split = plan.rank - 1;
  while (split > 0 && !plan.axes[split].is_mapped()) --split;
  return plan.count_positions(0, split) <= kMaxRowsForLongGather;
}

}  // namespace

void gather(const Plan& full_plan, const Fill& fill, Addend full_addend,
            const LaunchContext& context) {
  for_each_slice(full_plan.split_inner_bytes(full_plan.word_bytes), [&](const Plan& plan) {
    Addend addend = full_addend;
    if (addend.data) addend.data += plan.dst - full_plan.dst;
    const auto try_permute = [&] { return !addend.data && try_gather_permute(plan, context); };
    const auto try_long_axis = [&] { return try_gather_long_axis(plan, fill, addend, context); };
    const auto try_tiled = [&] {
      return try_gather_tiled(plan, MapQuery::kSource, fill, addend, context);
    };
    if (try_kernel("gather_permute", try_permute) ||
        (has_few_long_rows(plan) && try_kernel("gather_long", try_long_axis)) ||
        try_kernel("gather_tiled", try_tiled) || try_kernel("gather_long", try_long_axis)) {
      return;
    }
    log_path("gather_generic");
    gather_generic(plan, fill, addend, context);
  });
}

}  // namespace torch_resize::cuda
