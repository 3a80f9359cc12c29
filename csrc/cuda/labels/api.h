// The entry point of the CUDA kernels that resize labels.
#pragma once

#include "cuda/common/api.h"
#include "plan/label_problem.h"

namespace torch_resize::cuda {

void resample_labels(const LabelProblem& problem, const LaunchContext& context);

}  // namespace torch_resize::cuda
