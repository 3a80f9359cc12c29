// The entry points of the gradient of the CUDA gather.
#pragma once

#include "cuda/common/api.h"

namespace torch_resize::cuda {

// `try_atomic` is null unless the caller requested atomic accumulation. It prepares a buffer, calls
// try_gather_backward_atomic() and returns its result.
void gather_backward(const Plan& full_plan, DType dtype, const LaunchContext& context,
                     const std::function<bool()>& try_atomic);

// Computes the backward pass with atomicAdd. It takes the forward gather's plan, and adds each
// output to its source. The sources must be initialized to zero. For 16-bit types they are float32,
// and the plan's strides are those of a 16-bit tensor. Returns false for an integer `dtype`, or if
// the plan cannot be tiled.
bool try_gather_backward_atomic(const Plan& gather_plan, DType dtype, const LaunchContext& context);

}  // namespace torch_resize::cuda
