// The entry point of the CUDA kernel that only preprocess() uses.
#pragma once

#include <vector>

#include "cuda/common/api.h"
#include "plan/store.h"

namespace torch_resize::cuda {

void fill_borders(const std::vector<BorderProblem>& problems, Stream stream);

}  // namespace torch_resize::cuda
