// The entry point of the gradient of the CPU gather.
#pragma once

#include "plan/plan.h"

namespace torch_resize::cpu {

void gather_backward(const Plan& plan, DType dtype);

}  // namespace torch_resize::cpu
