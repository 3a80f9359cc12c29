// The entry point of the CPU resample in floating point, forward and backward.
#pragma once

#include "plan/resample_problem.h"

namespace torch_resize::cpu {

// Returns false, and writes nothing, if the caller should run one pass for each axis instead.
bool resample(const ResampleProblem& problem);

// Calls resample() for each of `problems`, and returns the results.
std::vector<bool> resample_batch(const std::vector<ResampleProblem>& problems);

}  // namespace torch_resize::cpu
