// Converts uint8 tensors in a library's fixed-point mode to problems for a device's fixed-point
// kernels.
#pragma once

#include "ops/resample/axis_filters.h"
#include "plan/fixed_point_problem.h"

namespace torch_resize {

// The fixed-point resamples of one op call, submitted to the device as one batch. The last resized
// axis is the width.
class ImageBatch {
 public:
  // Runs the problems on the device of `dst`.
  using Run = void (*)(const std::vector<FixedPointProblem>& problems, const Tensor& dst);

  // Whether a resample of `input` with the validated `args` runs in fixed point: uint8 in a
  // library's fixed-point mode, on one or two axes. No library resizes uint8 on more than two axes.
  static bool supports_call(const OpArgs& args, const Tensor& input);

  explicit ImageBatch(const OpArgs& args) : args_(args) {}

  void add_problem(const Tensor& dst, const Tensor& src);
  void run_problems(Run run, AxisFilters::Run run_floating) const;

 private:
  // The tensors of one problem. A tensor that cannot be viewed as planes of contiguous rows is
  // replaced by a temporary. If dst is replaced, `replaced_dst` is the caller's tensor, and the
  // result is copied into it at the end.
  struct Tensors {
    Tensor src;
    Tensor dst;
    Tensor replaced_dst;
  };

  void resample_floating(AxisFilters::Run run, const Tensor& dst, const Tensor& src) const;
  void recompute_opencv_half_scale_edge(AxisFilters::Run run, const Tensors& tensors) const;

  const OpArgs& args_;
  std::vector<FixedPointProblem> problems_;
  std::vector<Tensors> tensors_;
  std::vector<Tensors> floating_tensors_;  // The calls that need no fixed-point kernel.
};

}  // namespace torch_resize
