// Selects the kernel of a gather backward: gather_backward() runs the first one that supports the
// problem.
#include "cuda/common/indexer.cuh"
#include "cuda/gather/kernels.cuh"
#include "cuda/gather_backward/kernels.cuh"
#include "cuda/gather_backward/merge_path/params.cuh"
#include "cuda/gather_backward/tuning.h"

namespace torch_resize::cuda {

namespace {

// Returns whether `plan` has nonuniform segment lengths, or has fewer than kMinRowsForColumnTable
// rows and at least kMinLongRowWords inner blocks. The other kernels assign the same number of
// threads to each element of dst, and amortize a column's map over the rows.
bool needs_merge_path(const Plan& plan) {
  return plan.has_any_map(has_nonuniform_preimage_sizes) ||
         (has_few_rows(plan) && plan.count_positions(0, plan.rank) >= kMinLongRowWords);
}

// If no source has more than one output in its preimage, as in downsampling, no reduction is
// needed. This runs the gather kernel on the inverse map, and writes zero for a source with an
// empty preimage.
bool try_gather_backward_one_to_one(const Plan& plan, DType /*dtype*/,
                                    const LaunchContext& context) {
  const auto needs_reduction = [](const IndexMap& map) { return !is_one_to_one(map); };
  return plan.dst_bytes() >= kMinOneToOneBytes && !plan.has_any_map(needs_reduction) &&
         try_gather_tiled(plan.split_inner_bytes(plan.word_bytes), MapQuery::kInverse, Fill{},
                          Addend{}, context);
}

}  // namespace

void gather_backward(const Plan& full_plan, DType dtype, const LaunchContext& context,
                     const std::function<bool()>& try_atomic) {
  if (const std::optional<Plan> inverted = invert_to_gather(full_plan)) {
    return gather(*inverted, Fill{}, Addend{}, context);
  }
  if (try_atomic && try_kernel("gather_backward_atomic", try_atomic)) return;
  if (try_kernel("gather_backward_repeat",
                 [&] { return try_gather_backward_repeat(full_plan, dtype, context); })) {
    return;
  }
  for_each_slice(full_plan, [&](const Plan& plan) {
    const auto try_named_kernel = [&](const char* name, auto kernel) {
      return try_kernel(name, [&] { return kernel(plan, dtype, context); });
    };
    const auto try_merge_path = [&] {
      return try_named_kernel("gather_backward_merge_path", try_gather_backward_merge_path);
    };
    const bool one_sample = plan.samples.count == 1;
    if (try_named_kernel("gather_backward_one_to_one", try_gather_backward_one_to_one) ||
        (needs_merge_path(plan) &&
         (try_merge_path() ||
          try_named_kernel("gather_backward_periodic", try_gather_backward_periodic))) ||
        (one_sample && try_named_kernel("gather_backward_tiled", try_gather_backward_tiled)) ||
        (one_sample && try_named_kernel("gather_backward_split", try_gather_backward_split)) ||
        try_merge_path()) {
      return;
    }
    log_path("gather_backward_generic");
    for (int64_t s = 0; s < plan.samples.count; ++s)
      gather_backward_generic(plan.slice_samples(s, s + 1), dtype, context);
  });
}

}  // namespace torch_resize::cuda
