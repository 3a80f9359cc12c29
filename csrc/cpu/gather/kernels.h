// The kernels among which gather() selects. Each takes the plan of one sample.
#pragma once

#include "cpu/common/runtime.h"
#include "cpu/gather/api.h"

namespace torch_resize::cpu {

// The general kernel. Axes [split, plan.rank) form a row.
void gather_rows(const Plan& plan, int split, const Fill& fill, const Epilogue& epilogue);

// Splits axis `a` into chunks. Requires that axis `a` has a map, and that one of its indices covers
// at most kGatherChunkBytes bytes of dst.
void gather_long_axis(const Plan& plan, int a, const Fill& fill, const Epilogue& epilogue);

}  // namespace torch_resize::cpu
