// The CPU kernel that resizes labels. The result does not depend on the thread count.
#pragma once

#include "plan/label_problem.h"

namespace torch_resize::cpu {

void resample_labels(const LabelProblem& problem);

}  // namespace torch_resize::cpu
