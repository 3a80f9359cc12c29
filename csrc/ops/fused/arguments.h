// Validates the arguments of the fused ops, and converts them to problems. Sizes may be symbolic in
// the checks.
#pragma once

#include "ops/fused/ops.h"
#include "plan/overlap_problem.h"

namespace torch_resize {

// Whether `args.rules` holds FilterSpecs. Otherwise it holds IndexMapSpecs.
bool has_filters(const OpArgs& args);

struct LossArgs {
  const Tensor& logits;
  const Tensor& target;
  const OptionalTensor& weight;
  int64_t reduction;
  int64_t ignore_index;
  double smoothing;

  // If `has_masks`, the target has a value for each resized logit instead of class indices.
  void check_args(const OpArgs& args, bool has_masks = false) const;
  void check_saved(const Tensor& grad_loss, const Tensor& softmax,
                   const Tensor& total_weight) const;

  void check_saved_tensor(const Tensor& tensor, const char* name, c10::SymIntArrayRef shape) const;

  // The dtype and device of the loss, the class weights, `softmax` and `total_weight`.
  at::TensorOptions get_accumulation_options() const;
  // The memory order of the gradient: channels_last if that is the order of `logits`, and otherwise
  // contiguous.
  at::DimVector get_gradient_order() const;
  c10::SymDimVector get_loss_shape() const;
  c10::SymDimVector get_softmax_shape() const;

  // Requires contiguous, non-empty tensors. `logits` may also be dense in channels_last.
  CrossEntropyProblem make_problem(const OpArgs& args, const Tensor& softmax,
                                   const Tensor& total_weight) const;
};

// The arguments of the overlap sums that are not tensors.
struct OverlapOptions {
  bool is_sigmoid;
  std::optional<int64_t> ignore_index;
  bool has_loss;
  double gamma;
  std::optional<double> alpha;

  // Validates all arguments, and returns a LossArgs that refers to the tensors.
  LossArgs make_loss_args(const OpArgs& args, const Tensor& logits, const Tensor& target,
                          const OptionalTensor& pos_weight) const;
  c10::SymDimVector get_softmax_shape(const LossArgs& loss_args) const;
  OverlapProblem make_problem(const CrossEntropyProblem& base, const Tensor& target,
                              const void* grad_sums) const;
};

// check_argmax_or_greater_input() has the checks that the threshold and the argmax share, and
// check_argmax() adds those of the argmax. Both return the shape of the resized input.
c10::SymDimVector check_argmax_or_greater_input(const OpArgs& args, const Tensor& input);
c10::SymDimVector check_argmax(const OpArgs& args, const Tensor& input, int64_t dim,
                               at::ScalarType dtype);

// Returns the resize of a tensor of shape `shape` as a LerpProblem. The caller sets its src, dtype,
// sample_count and class_count. Returns nullopt for more than three axes, a tensor scale or offset,
// a fill, a reversed axis, or a filter other than linear with two taps.
std::optional<LerpProblem> make_lerp_problem(const OpArgs& args, at::IntArrayRef shape);

// Whether the resize of a tensor of shape `shape` is a LerpProblem whose result equals its input.
bool is_identity_resize(const OpArgs& args, at::IntArrayRef shape);

// Whether the gradient for logits of shape `shape` accumulates more than kMaxTerms terms
// sequentially, in which case float32 would exceed the error bound.
bool has_long_gradient_sums(const OpArgs& args, at::IntArrayRef shape);

}  // namespace torch_resize
