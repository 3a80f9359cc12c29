// The entry point of the CUDA resample of uint8 in another library's fixed-point arithmetic.
#pragma once

#include "cuda/common/api.h"
#include "plan/fixed_point_problem.h"

namespace torch_resize::cuda {

void resample_fixed_point(const std::vector<FixedPointProblem>& problems,
                          const LaunchContext& context);

}  // namespace torch_resize::cuda
