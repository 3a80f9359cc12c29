// The kernel of ResampleLabels, written once for all devices, like those of ops/linear/impl.h.
//
// A Device with kernels also has resample_labels(LabelProblem, out), for a non-empty `out`.
#pragma once

#include "ops/common/checks.h"
#include "ops/common/strides.h"
#include "ops/labels/ops.h"
#include "ops/resample/axis_filters.h"
#include "plan/label_problem.h"

namespace torch_resize {

template <class Device>
class LabelOpImpl {
 public:
  static Tensor run_op(ResampleLabels /*op*/, const OpArgs& args, const Tensor& labels,
                       [[maybe_unused]] const OptionalScalar& fill) {
    const c10::SymDimVector shape =
        infer_result_shape(args, labels, {"labels", "size", kFilterSpecFields});
    TORCH_CHECK_TYPE(at::isIntegralType(labels.scalar_type(), /*includeBool=*/true),
                     "labels must hold integers or bools, got ",
                     c10::getDtypeNames(labels.scalar_type()).first);
    Tensor out = allocate_in_order<Device>(shape, get_memory_order(labels), labels.options());
    if constexpr (Device::kHasKernels) {
      compute_into(args, out, labels, make_fill(fill, labels.scalar_type()));
    } else {
      check_filter_specs(args, labels.sym_sizes(), shape);
    }
    return out;
  }

 private:
  static void compute_into(const OpArgs& args, const Tensor& out, const Tensor& labels,
                           const Fill& fill) {
    const AxisFilters filters(args, Direction::kForward, labels.sizes(), out.sizes());
    if (out.numel() == 0) return;
    if (filters.is_identity()) {
      out.copy_(labels);
      return;
    }
    const int64_t bytes = labels.element_size();
    LabelProblem problem{filters.make_plan(out, labels).split_inner_bytes(bytes),
                         labels.is_signed() ? LabelKey{1} << (8 * bytes - 1) : 0, 0};
    visit_label_type(bytes, [&](auto bits) {
      std::memcpy(&bits, fill.bytes, sizeof(bits));
      problem.fill = bits ^ problem.sign_bit;
    });
    Device::resample_labels(problem, out);
  }
};

}  // namespace torch_resize
