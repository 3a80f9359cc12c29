// The entry point of the CPU kernel that only preprocess() uses.
#pragma once

#include <vector>

#include "plan/store.h"

namespace torch_resize::cpu {

void fill_borders(const std::vector<BorderProblem>& problems);

}  // namespace torch_resize::cpu
