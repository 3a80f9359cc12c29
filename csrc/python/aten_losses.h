// The ATen ops that F.cross_entropy and F.nll_loss call for inputs with spatial axes, for the table
// in aten_ops.cpp.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/nll_loss2d_forward.h>

#include "common/test_hooks.h"
#include "ops/common/checks.h"
#include "ops/fused/ops.h"
#include "python/aten_ops.h"

namespace torch_resize {

// Returns whether the op CrossEntropy supports `operand` beside `logits`. It has no gradient for a
// target or a weight, and no forward-mode derivative.
inline bool is_supported_operand(const Tensor& operand, const Tensor& logits) {
  const auto is_subclass = [](const Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::Python);
  };
  return has_kernels(operand) && operand.device() == logits.device() && !operand.requires_grad() &&
         !operand._fw_grad(/*level=*/0).defined() && (is_subclass(logits) || !is_subclass(operand));
}

// Returns whether `target` has the shape of `logits` without the class axis, and the kernels
// support those lengths.
inline bool has_supported_shape(const Tensor& logits, const Tensor& target) {
  // A thread iterates over all classes of a pixel, so it needs few classes and many pixels. These
  // bounds exclude the vocabulary of a language model, and a classifier with 1 x 1 logits.
  constexpr int64_t kMaxClassCount = 256;
  constexpr int64_t kMinPixelsPerSample = 32;
  if (logits.dim() > 5 || target.dim() != logits.dim() - 1) return false;
  c10::SymInt pixels_per_sample = 1;
  for (int64_t d = 0; d < target.dim(); ++d) {
    const c10::SymInt length = target.sym_size(d);
    if (!TORCH_GUARD_OR_FALSE(length.sym_eq(logits.sym_size(d > 0 ? d + 1 : 0))) ||
        length.maybe_as_int().value_or(1) > kMaxLength) {
      return false;
    }
    if (d > 0) pixels_per_sample *= length;
  }
  // A guard on a symbolic length would narrow its dynamic range.
  return logits.sym_size(1).maybe_as_int().value_or(0) <= kMaxClassCount &&
         pixels_per_sample.maybe_as_int().value_or(kMinPixelsPerSample) >= kMinPixelsPerSample;
}

// `arguments` is (logits, target, weight, reduction, ignore_index, label_smoothing). A call that
// falls back reaches run_nll_loss(), so it is deterministic too.
inline Tensor run_cross_entropy(const AtenOp& /*op*/, c10::ArrayRef<c10::IValue> arguments,
                                FindSpecs find_specs) {
  const Tensor& logits = arguments[0].toTensor();
  const Tensor& target = arguments[1].toTensor();
  OptionalTensor weight = arguments[2].toOptional<Tensor>();
  const int64_t reduction = arguments[3].toInt();
  const std::optional<int64_t> ignore_index = arguments[4].toSymInt().maybe_as_int();
  const bool is_under_functorch =
      c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
  if (!is_floating_or_complex(logits) || logits.is_complex() || is_under_functorch ||
      logits._fw_grad(/*level=*/0).defined() || target.scalar_type() != at::kLong ||
      !is_supported_operand(target, logits) || !has_supported_shape(logits, target) ||
      !ignore_index || !arguments[5].isDouble()) {
    return {};
  }
  // On the CPU, PyTorch's kernels are deterministic, and in float64 they are as fast.
  if (logits.is_cpu() && logits.scalar_type() == at::kDouble) return {};
  // Under autocast, PyTorch casts the log-probabilities and the weight to at least float32.
  const bool is_autocast = at::autocast::is_autocast_enabled(logits.device().type());
  const auto get_loss_dtype = [&](const Tensor& tensor) {
    return is_autocast ? at::toOpMathType(tensor.scalar_type()) : tensor.scalar_type();
  };
  if (weight && weight->defined()) {
    if (!is_supported_operand(*weight, logits) ||
        get_loss_dtype(*weight) != get_loss_dtype(logits) || weight->dim() != 1 ||
        !TORCH_GUARD_OR_FALSE(weight->sym_size(0).sym_eq(logits.sym_size(1)))) {
      return {};
    }
    weight = weight->to(at::toOpMathType(logits.scalar_type()));
  } else {
    weight.reset();
  }
  const double smoothing = arguments[5].toDouble();
  if (!(smoothing >= 0 && smoothing <= 1) || reduction < 0 || reduction >= at::Reduction::END)
    return {};
  const int64_t axis_count = logits.dim() - 2;
  constexpr std::array<int64_t, 3> kSpatialDims{2, 3, 4};
  constexpr std::array kModes{"linear", "bilinear", "trilinear"};
  const std::vector<c10::SymInt> specs = find_specs({kModes[axis_count - 1], axis_count});
  const OpArgs args{
      0, at::IntArrayRef(kSpatialDims.data(), axis_count), logits.sym_sizes().slice(2), specs, {},
      {}};
  // The op saves its operands for the gradient. PyTorch saves the contiguous log-softmax instead,
  // so a program may modify the logits before the backward pass, and may expect a contiguous
  // gradient.
  const bool needs_gradient = logits.requires_grad() && at::GradMode::is_enabled();
  const Tensor saved_logits = needs_gradient ? logits.clone(at::MemoryFormat::Contiguous) : logits;
  try {
    const Tensor loss = std::get<0>(CrossEntropy::call_op(
        args, saved_logits, target.contiguous(), weight, reduction, *ignore_index, smoothing));
    return loss.to(get_loss_dtype(logits));
  } catch (const c10::IndexError&) {
    return {};  // A target is out of range, for which PyTorch raises its own error.
  }
}

// `arguments` is (log_probabilities, target, weight, reduction, ignore_index). Returns the loss and
// the total weight.
//
// PyTorch's CUDA kernel reduces the pixels with atomics. The override calls that kernel with
// Reduction::None instead, and sums the per-pixel losses deterministically. It runs below autograd,
// so PyTorch's own derivatives, batching rule and autocast policy still apply.
inline std::optional<std::pair<Tensor, Tensor>> run_nll_loss(c10::ArrayRef<c10::IValue> arguments) {
  const Tensor& input = arguments[0].toTensor();
  const Tensor& target = arguments[1].toTensor();
  const OptionalTensor weight = arguments[2].toOptional<Tensor>();
  const c10::SymInt ignore_index = arguments[4].toSymInt();
  // PyTorch's CPU kernel is deterministic and faster. Tests disable it to cover this function.
  if (!is_floating_or_complex(input) || (input.is_cpu() && !is_path_disabled("aten_nll_loss")))
    return std::nullopt;
  // This call also validates the arguments, with PyTorch's error messages.
  const Tensor losses = std::get<0>(
      at::nll_loss2d_forward_symint(input, target, weight, at::Reduction::None, ignore_index));
  const at::ScalarType sum_dtype = at::toOpMathType(input.scalar_type());
  const Tensor classes = target.to(at::kLong);
  const Tensor is_counted = classes.ne(ignore_index);
  const Tensor pixel_weights = weight && weight->defined()
                                   ? weight->take(classes.mul(is_counted)).where(is_counted, 0)
                                   : is_counted;
  const Tensor total_weight = pixel_weights.sum(sum_dtype);
  const Tensor loss = losses.sum(sum_dtype);
  const Tensor saved_weight = total_weight.to(input.scalar_type());
  if (arguments[3].toInt() == at::Reduction::Mean) {
    loss.div_(total_weight);
    // ATen's gradient divides by `saved_weight`, and is 0 if that overflows. The loss is then NaN,
    // as in ATen.
    if (input.scalar_type() == at::kHalf) loss.masked_fill_(saved_weight.isinf(), NAN);
  }
  return std::pair(loss.to(input.scalar_type()), saved_weight);
}

}  // namespace torch_resize
