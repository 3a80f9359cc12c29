// The entry point of the CPU resample of uint8 in fixed-point mode, which reproduces another
// library's integer rounding.
#pragma once

#include <vector>

#include "plan/fixed_point_problem.h"

namespace torch_resize::cpu {

void resample_fixed_point(const std::vector<FixedPointProblem>& problems);

}  // namespace torch_resize::cpu
