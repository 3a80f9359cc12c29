// The op that resizes integer labels. plan/label_problem.h defines its result.
//
// RELEASED: exported programs store the schema. Add ops; never change one.
#pragma once

#include "ops/common/op.h"

namespace torch_resize {

// It accepts any filters, and ignores their fixed-point mode.
struct ResampleLabels : Op<ResampleLabels, Tensor, const Tensor&, const OptionalScalar&> {
  static constexpr const char* kName = "resample_labels";
  static constexpr const char* kLeading = "Tensor labels, Scalar? fill";
};

}  // namespace torch_resize
