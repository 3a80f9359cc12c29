// The roles that tiled kernels assign to the axes of a plan.
#pragma once

#include "plan/plan.h"

namespace torch_resize {

// The index in plan.axes of the axis with each role, or -1 if there is none. The plan must have at
// most three mapped axes.
struct AxisRoles {
  int channels = -1;  // The innermost axis, if it is not mapped.
  int columns = -1;   // The innermost mapped axis.
  int rows = -1;      // The second mapped axis.
  int depth = -1;     // The third mapped axis.

  explicit AxisRoles(const Plan& plan) {
    if (!plan.axes[plan.rank - 1].is_mapped()) channels = plan.rank - 1;
    for (int a = plan.rank - 1; a >= 0; --a) {
      if (plan.axes[a].is_mapped()) (columns < 0 ? columns : rows < 0 ? rows : depth) = a;
    }
  }
};

}  // namespace torch_resize
