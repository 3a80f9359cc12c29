// Converts a resample's validated arguments to its filters, and those to problems for a device.
#pragma once

#include <c10/util/SmallVector.h>

#include "ops/common/arguments.h"
#include "plan/resample_problem.h"

namespace torch_resize {

// The filters of one call, excluding identity filters.
class AxisFilters {
 public:
  // Runs `problem` on the device of `dst`. Returns false if no kernel supports it.
  using Run = bool (*)(const ResampleProblem& problem, const Tensor& dst);

  // `in_shape` and `out_shape` are the shapes of the forward resample's input and output,
  // regardless of `direction`.
  AxisFilters(const OpArgs& args, Direction direction, at::IntArrayRef in_shape,
              at::IntArrayRef out_shape);

  // Applies the filters to `src` and writes `dst`. If defined, `addend` must have the dtype and
  // strides of `dst`, and must not hold integers.
  void apply_filters(Run run, const Tensor& dst, const Tensor& src,
                     const OptionalScalar& fill = std::nullopt, const Tensor& addend = {}) const;

  // Returns one problem with all filters and a fill value of zero, or nullopt if the filter count
  // is outside [1, kMaxFilters].
  std::optional<ResampleProblem> make_single_problem(const Tensor& dst, const Tensor& src) const;

  bool is_identity() const { return filters_.empty(); }

  // Returns the plan that applies all filters. It points into this object.
  Plan make_plan(const Tensor& dst, const Tensor& src) const {
    return make_plan(0, filters_.size(), dst, src);
  }

 private:
  Plan make_plan(size_t first, size_t last, const Tensor& dst, const Tensor& src) const;
  // The problem that applies filters [first, last).
  ResampleProblem make_problem(size_t first, size_t last, const Tensor& dst,
                               const Tensor& src) const;
  void apply_to_integers(Run run, const Tensor& dst, const Tensor& src,
                         const at::Scalar& fill) const;
  void apply_in_passes(Run run, const Tensor& dst, Tensor src) const;
  void fill_outside(const Tensor& dst, const at::Scalar& fill) const;

  const OpArgs& args_;
  Direction direction_;
  c10::SmallVector<Filter, kMaxFilters> filters_;
  c10::SmallVector<size_t, kMaxFilters> positions_;  // Each filter's index in `args_.dims`.
};

// Decodes the specs that are not symbolic, so that an invalid spec raises during tracing.
void check_filter_specs(const OpArgs& args, c10::SymIntArrayRef in_shape,
                        c10::SymIntArrayRef out_shape);

}  // namespace torch_resize
