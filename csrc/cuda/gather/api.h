// The entry points of the CUDA gather: the nearest resize and the shape operations.
#pragma once

#include "cuda/common/api.h"

namespace torch_resize::cuda {

// A tensor that a gather adds to its result before the store. It has the result's strides, and the
// result's alignment modulo kMaxWordBytes.
struct Addend {
  const char* data = nullptr;
  DType dtype = DType::kInt8;
};

void gather(const Plan& full_plan, const Fill& fill, Addend addend, const LaunchContext& context);

// Runs gathers of one dtype, each of at most kMaxBatchedGatherWords words, in batched launches with
// a fill value of zero. Returns, for each of `plans`, whether it was handled.
std::vector<bool> gather_batch(const std::vector<Plan>& plans, const LaunchContext& context);

}  // namespace torch_resize::cuda
