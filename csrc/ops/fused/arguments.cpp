#include "ops/fused/arguments.h"

#include <ATen/OpMathType.h>
#include <c10/util/Exception.h>

#include "common/test_hooks.h"
#include "index/analysis.h"
#include "ops/common/checks.h"
#include "ops/common/strides.h"
#include "ops/gather/axis_maps.h"
#include "ops/linear/ops.h"
#include "ops/resample/axis_filters.h"

namespace torch_resize {
namespace {

void check_real(const Tensor& tensor, const char* name) {
  TORCH_CHECK_TYPE(
      to_accumulation_dtype(tensor.scalar_type()) >= DType::kHalf && !tensor.is_complex(), name,
      " must be float16, bfloat16, float32 or float64, got ",
      c10::getDtypeNames(tensor.scalar_type()).first);
}

void check_device_and_shape(const Tensor& tensor, const char* name, c10::SymIntArrayRef shape,
                            const Tensor& logits) {
  check_dense(tensor, name);
  TORCH_CHECK_VALUE(tensor.device() == logits.device(), name, " must be on the device of logits, ",
                    logits.device(), ", got ", tensor.device());
  TORCH_CHECK_VALUE(tensor.sym_sizes() == shape, name, " must have shape ", shape,
                    " for logits of shape ", logits.sym_sizes(), ", got ", tensor.sym_sizes());
}

std::optional<LerpAxis> make_lerp_axis(const OpArgs& args, size_t k, int64_t n) {
  const int64_t m = args.size[k].expect_int();
  if (!has_filters(args)) {
    LerpAxis axis{{}, /*is_nearest=*/true};
    const IndexMap& map = axis.filter.nearest =
        decode_index_map_cached(get_spec<IndexMapSpec>(args, k), n, m);
    return map.order == IndexMap::Order::kIncreasing && !map.fills && !map.is_identity()
               ? std::optional(axis)
               : std::nullopt;
  }
  const Filter filter =
      call_with_value_error([&] { return decode_filter(get_spec<FilterSpec>(args, k), n, m); });
  const bool has_two_taps = filter.kernel == Kernel::linear && Weights(filter).is_normalized();
  if (!has_two_taps || filter.fills() || filter.coordinates.slope < 0) return std::nullopt;
  return LerpAxis{filter, false};
}

bool is_identity(const LerpAxis& axis) {
  return axis.in_size() == axis.out_size() &&
         (axis.is_nearest ? get_repeat_factor(axis.filter.nearest) == 1
                          : Weights(axis.filter).is_identity());
}

}  // namespace

bool has_filters(const OpArgs& args) {
  return args.rules.size() != args.dims.size() * kSpecFields;
}

void LossArgs::check_args(const OpArgs& args, bool has_masks) const {
  const size_t fields = has_filters(args) ? kFilterSpecFields : kSpecFields;
  c10::SymDimVector shape = infer_result_shape(args, logits, {"logits", "target", fields});
  check_real(logits, "logits");
  const std::array<int64_t, 3> spatial{2, 3, 4};
  TORCH_CHECK_VALUE(logits.dim() >= 3 && logits.dim() <= 5 &&
                        args.dims == at::IntArrayRef(spatial.data(), logits.dim() - 2),
                    "dims must be the 1 to 3 axes after the classes, got ", args.dims,
                    " for logits of shape ", logits.sym_sizes());
  check_length(shape[1], "logits", logits.sym_sizes());
  if (!has_masks) shape.erase(shape.begin() + 1);
  check_device_and_shape(target, "target", shape, logits);
  TORCH_CHECK_TYPE(target.scalar_type() == at::kLong || target.scalar_type() == at::kByte ||
                       (has_masks && (target.scalar_type() == at::kBool ||
                                      target.dtype() == get_accumulation_options().dtype())),
                   has_masks ? "target must be bool, uint8, int64 or of the dtype of the sums, got "
                             : "target must hold class indices as int64 or uint8, got ",
                   c10::getDtypeNames(target.scalar_type()).first);
  if (weight) {
    check_device_and_shape(*weight, "weight", logits.sym_sizes().slice(1, 1), logits);
    TORCH_CHECK_TYPE(weight->dtype() == get_accumulation_options().dtype(), "weight must be ",
                     get_accumulation_options().dtype(), ", got ", weight->dtype());
  }
  TORCH_CHECK_VALUE(is_member<Reduction>(reduction),
                    "reduction must be 0 (none), 1 (mean) or 2 (sum), got ", reduction);
  TORCH_CHECK_VALUE(smoothing >= 0 && smoothing <= 1, "label_smoothing must lie in [0, 1], got ",
                    smoothing);
}

void LossArgs::check_saved_tensor(const Tensor& tensor, const char* name,
                                  c10::SymIntArrayRef shape) const {
  check_device_and_shape(tensor, name, shape, logits);
  TORCH_CHECK_TYPE(tensor.dtype() == get_accumulation_options().dtype(), name, " must be ",
                   get_accumulation_options().dtype(), ", got ", tensor.dtype());
}

void LossArgs::check_saved(const Tensor& grad_loss, const Tensor& softmax,
                           const Tensor& total_weight) const {
  check_saved_tensor(grad_loss, "grad_loss", get_loss_shape());
  check_saved_tensor(softmax, "softmax", get_softmax_shape());
  check_saved_tensor(total_weight, "total_weight", {});
}

at::TensorOptions LossArgs::get_accumulation_options() const {
  return logits.options().dtype(at::toOpMathType(logits.scalar_type()));
}

at::DimVector LossArgs::get_gradient_order() const {
  at::DimVector order = get_memory_order(logits);
  at::DimVector channels_last = make_contiguous_order(order.size());
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  return order == channels_last ? order : make_contiguous_order(order.size());
}

c10::SymDimVector LossArgs::get_loss_shape() const {
  return static_cast<Reduction>(reduction) == Reduction::kNone
             ? c10::SymDimVector(target.sym_sizes())
             : c10::SymDimVector();
}

c10::SymDimVector LossArgs::get_softmax_shape() const {
  c10::SymDimVector shape(target.sym_sizes());
  shape.emplace_back(2);
  return shape;
}

CrossEntropyProblem LossArgs::make_problem(const OpArgs& args, const Tensor& softmax,
                                           const Tensor& total_weight) const {
  std::optional<LerpProblem> resize = make_lerp_problem(args, logits.sizes());
  if (!resize)
    C10_THROW_ERROR(ValueError, c10::str("rules must be nearest, or linear with two taps, and must "
                                         "not fill or read tensors, got ",
                                         args.rules));
  resize->src = logits.const_data_ptr();
  resize->dtype = check_accumulation_dtype(logits);
  resize->sample_count = logits.size(0);
  resize->class_count = logits.size(1);
  resize->is_identity = is_identity_resize(args, logits.sizes());
  if (resize->is_identity) log_path("loss_identity");
  resize->is_channels_last = !logits.is_contiguous();
  return {*resize,
          target.const_data_ptr(),
          target.element_size() == 1,
          ignore_index,
          weight ? weight->const_data_ptr() : nullptr,
          smoothing,
          static_cast<Reduction>(reduction),
          const_cast<void*>(softmax.const_data_ptr()),
          total_weight.defined() ? const_cast<void*>(total_weight.const_data_ptr()) : nullptr};
}

LossArgs OverlapOptions::make_loss_args(const OpArgs& args, const Tensor& logits,
                                        const Tensor& target,
                                        const OptionalTensor& pos_weight) const {
  const LossArgs loss_args{
      logits, target, pos_weight, static_cast<int64_t>(Reduction::kSum), ignore_index.value_or(0),
      0};
  loss_args.check_args(args, is_sigmoid);
  TORCH_CHECK_VALUE(gamma >= 0 && std::isfinite(gamma), "gamma must be finite and at least 0, got ",
                    gamma);
  if (alpha)
    TORCH_CHECK_VALUE(*alpha >= 0 && *alpha <= 1, "alpha must lie in [0, 1], got ", *alpha);
  if (is_sigmoid) return loss_args;
  TORCH_CHECK_VALUE(ignore_index,
                    "ignore_index must be an integer if is_sigmoid is False, got None");
  TORCH_CHECK_VALUE(!pos_weight && gamma == 0 && !alpha,
                    "is_sigmoid must be True with pos_weight, gamma or alpha, got False");
  // The kernels compare class indices in floating point.
  constexpr int64_t kMaxClassCount = int64_t{1} << std::numeric_limits<float>::digits;
  TORCH_CHECK_VALUE(logits.sym_size(1).maybe_as_int().value_or(0) <= kMaxClassCount,
                    "logits must have at most ", kMaxClassCount, " classes, got shape ",
                    logits.sym_sizes());
  return loss_args;
}

c10::SymDimVector OverlapOptions::get_softmax_shape(const LossArgs& loss_args) const {
  return is_sigmoid ? c10::SymDimVector{0} : loss_args.get_softmax_shape();
}

OverlapProblem OverlapOptions::make_problem(const CrossEntropyProblem& base, const Tensor& target,
                                            const void* grad_sums) const {
  const LerpProblem& logits = base.logits;
  return {base,
          is_sigmoid,
          target.is_floating_point(),
          ignore_index.has_value(),
          has_loss,
          gamma,
          alpha.value_or(1),
          1 - alpha.value_or(0),
          int64_t{logits.depth.out_size()} * logits.rows.out_size() * logits.columns.out_size(),
          grad_sums};
}

c10::SymDimVector check_argmax_or_greater_input(const OpArgs& args, const Tensor& input) {
  c10::SymDimVector shape = infer_result_shape(args, input, get_signature<Resample>());
  check_real(input, "input");
  TORCH_CHECK_VALUE(input.dim() > 0, "input must have an axis, got shape []");
  check_filter_specs(args, input.sym_sizes(), shape);
  return shape;
}

c10::SymDimVector check_argmax(const OpArgs& args, const Tensor& input, int64_t dim,
                               at::ScalarType dtype) {
  c10::SymDimVector shape = check_argmax_or_greater_input(args, input);
  TORCH_CHECK_INDEX(0 <= dim && dim < input.dim(), "dim must lie in [0, ", input.dim(), "), got ",
                    dim);
  check_length(shape[dim], "input", input.sym_sizes());
  TORCH_CHECK_TYPE(c10::isIntegralType(dtype, /*includeBool=*/false),
                   "dtype must be an integer type, got ", c10::getDtypeNames(dtype).first);
  if (const std::optional<int64_t> class_count = shape[dim].maybe_as_int()) {
    const size_t bits = 8 * c10::elementSize(dtype) - c10::isSignedType(dtype);
    TORCH_CHECK_VALUE(bits > 31 || *class_count <= int64_t{1} << bits,
                      "dtype must hold the indices of ", *class_count, " classes, got ",
                      c10::getDtypeNames(dtype).first);
  }
  return shape;
}

std::optional<LerpProblem> make_lerp_problem(const OpArgs& args, at::IntArrayRef shape) {
  if (args.dims.size() > 3 || args.scale || args.offset) return std::nullopt;
  LerpAxis identity_axis{{}, /*is_nearest=*/true};
  identity_axis.filter.nearest = make_repeat_map(1, 1);
  std::array<LerpAxis, 3> axes{identity_axis, identity_axis, identity_axis};
  for (size_t k = 0; k < args.dims.size(); ++k) {
    const std::optional<LerpAxis> axis = make_lerp_axis(args, k, shape[args.dims[k]]);
    if (!axis) return std::nullopt;
    axes[axes.size() - args.dims.size() + k] = *axis;
  }
  return LerpProblem{nullptr, DType::kFloat, 1, 1, axes[0], axes[1], axes[2]};
}

bool is_identity_resize(const OpArgs& args, at::IntArrayRef shape) {
  const std::optional<LerpProblem> problem = make_lerp_problem(args, shape);
  return problem && is_identity(problem->depth) && is_identity(problem->rows) &&
         is_identity(problem->columns) && !is_path_disabled("loss_identity");
}

bool has_long_gradient_sums(const OpArgs& args, at::IntArrayRef shape) {
  constexpr int64_t kMaxTerms = 256;
  const std::optional<LerpProblem> problem = make_lerp_problem(args, shape);
  const auto count_terms = [](const LerpAxis& axis) -> int64_t {
    return axis.is_nearest ? estimate_max_preimage_size(axis.filter.nearest)
                           : Band{Weights(axis.filter), true}.get_max_range_length_with_ends(1);
  };
  // The kernels add the terms of depth and rows in one sum, and those of the columns in another.
  return problem && std::max(count_terms(problem->depth) * count_terms(problem->rows),
                             count_terms(problem->columns)) > kMaxTerms;
}

}  // namespace torch_resize
