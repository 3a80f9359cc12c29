// The gradients of the fused losses. Forward-mode AD is unsupported, and so is double backward for
// the overlap sums.
#include <ATen/TensorOperators.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/fused/arguments.h"
#include "ops/linear/ops.h"

namespace torch_resize {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Passes the non-tensor arguments and `args` into forward(), and returns from it the two
// non-differentiable results, `softmax` and `total_weight`.
struct LossCall {
  const OpArgs& args;
  int64_t reduction;
  int64_t ignore_index;
  double smoothing;
  Tensor softmax;
  Tensor total_weight;
};

// Computes the result of CrossEntropyBackward with differentiable ops. `Resize` is the linear op
// that `args` describes.
template <class Resize>
Tensor compute_unfused_gradient(const LossArgs& loss_args, OpArgs args, const Tensor& grad_loss,
                                const Tensor& total_weight) {
  const Tensor& logits = loss_args.logits;
  const at::TensorOptions options = loss_args.get_accumulation_options();
  const c10::SymInt class_count = logits.sym_size(1);
  c10::SymDimVector class_shape(logits.dim() - 1, 1);
  class_shape[0] = class_count;
  const Tensor target = loss_args.target.to(at::kLong).unsqueeze(1);
  const Tensor is_counted = target.ne(loss_args.ignore_index);
  const Tensor is_target =
      target.eq(at::arange(class_count, target.options()).view_symint(class_shape));
  // The loss of a pixel is minus the sum of coefficients * log_softmax over the classes.
  Tensor coefficients = is_target.to(options) * (1 - loss_args.smoothing) +
                        at::ones({}, options) * loss_args.smoothing / class_count;
  if (loss_args.weight) coefficients = coefficients * loss_args.weight->reshape_symint(class_shape);
  const auto reduction = static_cast<Reduction>(loss_args.reduction);
  const Tensor pixel_grads = reduction == Reduction::kNone   ? grad_loss.unsqueeze(1)
                             : reduction == Reduction::kMean ? grad_loss / total_weight
                                                             : grad_loss;
  const Tensor probabilities =
      Resize::call_op(args, logits.to(options), std::nullopt).where(is_counted, 0).softmax(1);
  const Tensor grad = pixel_grads.where(is_counted, 0) *
                      (probabilities * coefficients.sum(1, /*keepdim=*/true) - coefficients);
  args.size = logits.sym_sizes().slice(2);
  return Resize::Adjoint::call_op(args, grad).to(logits.scalar_type());
}

struct ResizeCrossEntropy : torch::autograd::Function<ResizeCrossEntropy> {
  static constexpr bool is_traceable = true;  // NOLINT(readability-identifier-naming)

  static Tensor forward(AutogradContext* context, const Tensor& logits, const Tensor& target,
                        const OptionalTensor& weight, LossCall* call) {
    const at::AutoDispatchBelowADInplaceOrView guard;
    Tensor loss;
    std::tie(loss, call->softmax, call->total_weight) = CrossEntropy::call_op(
        call->args, logits, target, weight, call->reduction, call->ignore_index, call->smoothing);
    context->save_for_backward(
        {call->softmax, call->total_weight, logits, target, weight.value_or(Tensor())});
    context->saved_data["reduction"] = call->reduction;
    context->saved_data["ignore_index"] = call->ignore_index;
    context->saved_data["smoothing"] = call->smoothing;
    context->saved_data["dims"] = call->args.dims;
    context->saved_data["rules"] = call->args.rules;
    return loss;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    variable_list result(4);
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const std::vector<int64_t> dims = data["dims"].toIntVector();
    const std::vector<c10::SymInt> rules = data["rules"].toSymIntVector();
    const OpArgs args{0, dims, saved[3].sym_sizes().slice(1), rules, {}, {}};
    const OptionalTensor weight = saved[4].defined() ? OptionalTensor(saved[4]) : std::nullopt;
    const LossArgs loss_args{saved[2],
                             saved[3],
                             weight,
                             data["reduction"].toInt(),
                             data["ignore_index"].toInt(),
                             data["smoothing"].toDouble()};
    // Grad mode is enabled only if the caller passed create_graph=True.
    if (at::GradMode::is_enabled() || grads[0]._fw_grad(/*level=*/0).defined()) {
      result[0] = has_filters(args)
                      ? compute_unfused_gradient<Resample>(loss_args, args, grads[0], saved[1])
                      : compute_unfused_gradient<Gather>(loss_args, args, grads[0], saved[1]);
      return result;
    }
    result[0] = CrossEntropyBackward::call_op(args, grads[0], saved[0], saved[1], loss_args.logits,
                                              loss_args.target, weight, loss_args.reduction,
                                              loss_args.ignore_index, loss_args.smoothing);
    return result;
  }
};

// Like LossCall, for the overlap sums.
struct OverlapCall {
  const OpArgs& args;
  OverlapOptions options;
  Tensor softmax;
};

struct ResizeOverlapSums : torch::autograd::Function<ResizeOverlapSums> {
  static constexpr bool is_traceable = true;  // NOLINT(readability-identifier-naming)

  static Tensor forward(AutogradContext* context, const Tensor& logits, const Tensor& target,
                        const OptionalTensor& pos_weight, OverlapCall* call) {
    const at::AutoDispatchBelowADInplaceOrView guard;
    const OverlapOptions& options = call->options;
    Tensor sums;
    std::tie(sums, call->softmax) =
        OverlapSums::call_op(call->args, logits, target, pos_weight, options.is_sigmoid,
                             options.ignore_index, options.has_loss, options.gamma, options.alpha);
    context->save_for_backward({call->softmax, logits, target, pos_weight.value_or(Tensor())});
    auto& data = context->saved_data;
    data["is_sigmoid"] = options.is_sigmoid;
    data["ignore_index"] = options.ignore_index;
    data["has_loss"] = options.has_loss;
    data["gamma"] = options.gamma;
    data["alpha"] = options.alpha;
    data["dims"] = call->args.dims;
    data["rules"] = call->args.rules;
    return sums;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    variable_list result(4);
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const std::vector<int64_t> dims = data["dims"].toIntVector();
    const std::vector<c10::SymInt> rules = data["rules"].toSymIntVector();
    const bool is_sigmoid = data["is_sigmoid"].toBool();
    result[0] = OverlapSumsBackward::call_op(
        {0, dims, saved[2].sym_sizes().slice(is_sigmoid ? 2 : 1), rules, {}, {}}, grads[0],
        saved[0], saved[1], saved[2], saved[3].defined() ? OptionalTensor(saved[3]) : std::nullopt,
        is_sigmoid, data["ignore_index"].toOptional<int64_t>(), data["has_loss"].toBool(),
        data["gamma"].toDouble(), data["alpha"].toOptional<double>());
    return result;
  }
};

void check_no_gradient(const OptionalTensor& tensor, const char* name) {
  TORCH_CHECK_VALUE(!(tensor && tensor->requires_grad() && at::GradMode::is_enabled()), name,
                    " gets no gradient, so it must not require one, got ", name,
                    ".requires_grad=True");
}

struct FusedOpAutograd {
  static std::tuple<Tensor, Tensor> run_op(OverlapSums /*op*/, const OpArgs& args,
                                           const Tensor& logits, const Tensor& target,
                                           const OptionalTensor& pos_weight, bool is_sigmoid,
                                           std::optional<int64_t> ignore_index, bool has_loss,
                                           double gamma, std::optional<double> alpha) {
    check_no_gradient(target, "target");
    check_no_gradient(pos_weight, "pos_weight");
    OverlapCall call{args, {is_sigmoid, ignore_index, has_loss, gamma, alpha}, {}};
    const Tensor sums = ResizeOverlapSums::apply(logits, target, pos_weight, &call);
    return {sums, call.softmax};
  }

  static std::tuple<Tensor, Tensor, Tensor> run_op(CrossEntropy /*op*/, const OpArgs& args,
                                                   const Tensor& logits, const Tensor& target,
                                                   const OptionalTensor& weight, int64_t reduction,
                                                   int64_t ignore_index, double smoothing) {
    check_no_gradient(weight, "weight");
    LossCall call{args, reduction, ignore_index, smoothing, {}, {}};
    const Tensor loss = ResizeCrossEntropy::apply(logits, target, weight, &call);
    return {loss, call.softmax, call.total_weight};
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, Autograd, library) {
  register_op<FusedOpAutograd>(library, CrossEntropy{});
  register_op<FusedOpAutograd>(library, OverlapSums{});
  // A backward op has no derivative, so this fallback raises on double backward. The argmax and the
  // threshold return integers and bools, which are not differentiable.
  for (const char* name : {CrossEntropyBackward::kName, OverlapSumsBackward::kName,
                           ResampleArgmax::kName, ResampleGreater::kName})
    library.impl(name, torch::autograd::autogradNotImplementedFallback());
}

}  // namespace torch_resize
