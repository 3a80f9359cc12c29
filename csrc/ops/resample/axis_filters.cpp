#include "ops/resample/axis_filters.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/add.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/empty_permuted.h>
#include <ATen/ops/scalar_tensor.h>

#include <cmath>
#include <numeric>

#include "common/test_hooks.h"
#include "ops/common/checks.h"
#include "ops/common/strides.h"
#include "ops/linear/ops.h"

namespace torch_resize {

AxisFilters::AxisFilters(const OpArgs& args, Direction direction, at::IntArrayRef in_shape,
                         at::IntArrayRef out_shape)
    : args_(args), direction_(direction) {
  c10::SmallVector<Filter, kMaxFilters> decoded_filters;
  for (size_t k = 0; k < args.dims.size(); ++k) {
    decoded_filters.push_back(call_with_value_error([&] {
      return decode_filter(get_spec<FilterSpec>(args, k), in_shape[args.dims[k]],
                           out_shape[args.dims[k]], get_device_scale_offset(args, k));
    }));
  }
  resolve_opencv_area(decoded_filters.data(), static_cast<int>(decoded_filters.size()));
  for (size_t k = 0; k < decoded_filters.size(); ++k) {
    if (Weights(decoded_filters[k]).is_identity()) continue;
    filters_.push_back(decoded_filters[k]);
    positions_.push_back(k);
  }
}

Plan AxisFilters::make_plan(size_t first, size_t last, const Tensor& dst, const Tensor& src) const {
  const int64_t bytes = src.element_size();
  std::vector<Axis> axes = make_axes(dst, src, bytes);
  for (size_t k = first; k < last; ++k) axes[args_.dims[positions_[k]]].filter = &filters_[k];
  const DeviceScaleOffset values = get_device_scale_offset(args_, 0);
  const bool per_sample = values.scale_stride != 0 || values.offset_stride != 0;
  return make_tensor_plan(direction_, dst, src, bytes, std::move(axes), per_sample);
}

ResampleProblem AxisFilters::make_problem(size_t first, size_t last, const Tensor& dst,
                                          const Tensor& src) const {
  const int64_t bytes = src.element_size();
  return {make_plan(first, last, dst, src).split_inner_bytes(src.is_complex() ? bytes / 2 : bytes),
          direction_ == Direction::kBackward, check_filter_dtype(src, "input", direction_)};
}

std::optional<ResampleProblem> AxisFilters::make_single_problem(const Tensor& dst,
                                                                const Tensor& src) const {
  if (filters_.empty() || filters_.size() > kMaxFilters) return std::nullopt;
  return make_problem(0, filters_.size(), dst, src);
}

void AxisFilters::apply_filters(Run run, const Tensor& dst, const Tensor& src,
                                const OptionalScalar& fill, const Tensor& addend) const {
  // This also raises if `fill` is not representable in the dtype of `dst`.
  const at::Scalar value =
      fill ? at::scalar_tensor(*fill, dst.scalar_type()).item() : at::Scalar(0);
  if (dst.numel() == 0) return;
  if (at::isIntegralType(src.scalar_type(), /*includeBool=*/false))
    return apply_to_integers(run, dst, src, value);
  if (std::optional<ResampleProblem> single_problem = make_single_problem(dst, src)) {
    // The kernels support only a real fill value and a real addend.
    if (!dst.is_complex()) {
      single_problem->fill = value.toDouble();
      single_problem->addend =
          addend.defined() ? static_cast<const char*>(addend.const_data_ptr()) : nullptr;
    }
    if (!run(*single_problem, dst)) {
      apply_in_passes(run, dst, src);
    } else if (!dst.is_complex()) {
      return;
    }
  } else {
    apply_in_passes(run, dst, src);
  }
  if (fill) fill_outside(dst, value);
  if (addend.defined()) at::add_outf(addend, dst, 1, const_cast<Tensor&>(dst));
}

void AxisFilters::apply_to_integers(Run run, const Tensor& dst, const Tensor& src,
                                    const at::Scalar& fill) const {
  if (filters_.empty()) {
    dst.copy_(src);
    return;
  }
  if (std::optional<ResampleProblem> single_problem = make_single_problem(dst, src)) {
    single_problem->fill = fill.toDouble();
    if (run(*single_problem, dst)) return;
  }

  const Tensor sums = at::empty_like(dst, at::kFloat);
  apply_filters(run, sums, src.to(at::kFloat), fill);
  const int64_t value_count = int64_t{1} << 8 * dst.element_size();
  const int64_t min_value = dst.is_signed() ? -value_count / 2 : 0;
  dst.copy_(sums.round_().clamp_(min_value, min_value + value_count - 1));
}

// Applies the filters in ascending order of size ratio, so that no intermediate has more elements
// than the larger of `dst` and `src`.
void AxisFilters::apply_in_passes(Run run, const Tensor& dst, Tensor src) const {
  log_path("passes");
  const auto get_dim = [&](size_t k) { return args_.dims[positions_[k]]; };
  const auto get_size_ratio = [&](size_t k) {
    const double ratio =
        static_cast<double>(dst.size(get_dim(k))) / static_cast<double>(src.size(get_dim(k)));
    // The last axis is usually innermost, where a pass is slowest. The exponent 0.9 moves its ratio
    // toward 1, so among similar ratios it gets the pass with the least data.
    return k + 1 == filters_.size() ? std::pow(ratio, 0.9) : ratio;
  };
  std::vector<size_t> order(filters_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return get_size_ratio(a) < get_size_ratio(b); });
  for (const size_t k : order) {
    at::DimVector shape(src.sizes());
    shape[get_dim(k)] = dst.size(get_dim(k));
    Tensor next = at::empty_permuted(shape, get_memory_order(src),
                                     src.options().dtype(at::toOpMathType(src.scalar_type())));
    if (k == order.back() && next.dtype() == dst.dtype() && next.strides() == dst.strides())
      next = dst;
    ResampleProblem pass = make_problem(k, k + 1, next, src);
    pass.is_pass = true;
    TORCH_INTERNAL_ASSERT(run(pass, next));
    src = next;
  }
  if (!src.is_same(dst)) dst.copy_(src);
}

void AxisFilters::fill_outside(const Tensor& dst, const at::Scalar& fill) const {
  for (size_t k = 0; k < filters_.size(); ++k) {
    if (!filters_[k].fills()) continue;
    const auto position = static_cast<int64_t>(positions_[k]);
    const auto select_column = [&](const OptionalTensor& values) {
      return values ? OptionalTensor(values->narrow(-1, position, 1)) : std::nullopt;
    };
    const int64_t axis_dim = 0;
    const OpArgs axis{0,
                      axis_dim,
                      args_.size.slice(position, 1),
                      args_.rules.slice(position * kFilterSpecFields, kSpecFields),
                      select_column(args_.scale),
                      select_column(args_.offset)};
    const Tensor sources = SourceIndices::call_op(axis, dst, filters_[k].in_size());
    at::DimVector shape(dst.dim(), 1);
    shape[0] = sources.dim() > 1 ? sources.size(0) : 1;
    shape[args_.dims[position]] = sources.size(-1);
    dst.masked_fill_(sources.lt(0).logical_or_(sources.ge(filters_[k].in_size())).view(shape),
                     fill);
  }
}

void check_filter_specs(const OpArgs& args, c10::SymIntArrayRef in_shape,
                        c10::SymIntArrayRef out_shape) {
  for_each_static_spec<FilterSpec>(
      args, in_shape, out_shape, [](const FilterSpec& spec, int64_t n, int64_t m) {
        call_with_value_error([&] { return decode_filter(spec, n, m); });
      });
}

}  // namespace torch_resize
