// The entry points of the CUDA resample in floating point, forward and backward.
#pragma once

#include "cuda/common/api.h"
#include "plan/resample_problem.h"

namespace torch_resize::cuda {

// Returns false, and writes nothing, if the caller should run one pass for each axis instead.
bool resample(const ResampleProblem& problem, const LaunchContext& context);

// Runs `problems`, which have one dtype, in batched launches. Returns for each problem whether it
// was handled. A problem above kBatchMaxProblemBytes is never handled.
std::vector<bool> resample_batch(const std::vector<ResampleProblem>& problems,
                                 const LaunchContext& context);

}  // namespace torch_resize::cuda
