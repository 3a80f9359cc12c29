// The fused ops: they resize and then compute a loss, an argmax or a threshold, without storing the
// entire resized tensor. They are not linear, so the vmap and sharding rules in _integration/ do
// not cover them. Under a transform such as vmap, Python uses the unfused implementation.
//
// RELEASED: exported programs store the schemas. Add ops; never change one.
#pragma once

#include "ops/common/op.h"

namespace torch_resize {

// Each entry gives the op's name, and the leading arguments and the results of its schema.

// The specs must be index maps, or linear filters with two taps, and must not fill. `dims` must
// list axes [2, logits.dim()). The results `softmax` and `total_weight` are saved for the gradient.
struct CrossEntropy : Op<CrossEntropy, std::tuple<Tensor, Tensor, Tensor>, const Tensor&,
                         const Tensor&, const OptionalTensor&, int64_t, int64_t, double> {
  static constexpr const char* kName = "cross_entropy";
  static constexpr const char* kLeading =
      "Tensor logits, Tensor target, Tensor? weight, int reduction, int ignore_index, float "
      "label_smoothing";
  static constexpr const char* kResults = "(Tensor loss, Tensor softmax, Tensor total_weight)";
};

struct CrossEntropyBackward
    : Op<CrossEntropyBackward, Tensor, const Tensor&, const Tensor&, const Tensor&, const Tensor&,
         const Tensor&, const OptionalTensor&, int64_t, int64_t, double> {
  static constexpr const char* kName = "cross_entropy_backward";
  static constexpr const char* kLeading =
      "Tensor grad_loss, Tensor softmax, Tensor total_weight, Tensor logits, Tensor target, "
      "Tensor? weight, int reduction, int ignore_index, float label_smoothing";
  static constexpr const char* kResults = "Tensor";
};

// The specs and `dims` are as for CrossEntropy. `sums` is [N, C, kOverlapSumCount], and `softmax`
// is saved for the gradient. plan/overlap_problem.h defines the sums and the options.
struct OverlapSums
    : Op<OverlapSums, std::tuple<Tensor, Tensor>, const Tensor&, const Tensor&,
         const OptionalTensor&, bool, std::optional<int64_t>, bool, double, std::optional<double>> {
  static constexpr const char* kName = "overlap_sums";
  static constexpr const char* kLeading =
      "Tensor logits, Tensor target, Tensor? pos_weight, bool is_sigmoid, int? ignore_index, "
      "bool has_loss, float gamma, float? alpha";
  static constexpr const char* kResults = "(Tensor sums, Tensor softmax)";
};

struct OverlapSumsBackward
    : Op<OverlapSumsBackward, Tensor, const Tensor&, const Tensor&, const Tensor&, const Tensor&,
         const OptionalTensor&, bool, std::optional<int64_t>, bool, double, std::optional<double>> {
  static constexpr const char* kName = "overlap_sums_backward";
  static constexpr const char* kLeading =
      "Tensor grad_sums, Tensor softmax, Tensor logits, Tensor target, Tensor? pos_weight, "
      "bool is_sigmoid, int? ignore_index, bool has_loss, float gamma, float? alpha";
  static constexpr const char* kResults = "Tensor";
};

// ResampleArgmax and ResampleGreater accept any filters, and require a real floating-point input.

struct ResampleArgmax
    : Op<ResampleArgmax, Tensor, const Tensor&, const OptionalScalar&, int64_t, at::ScalarType> {
  static constexpr const char* kName = "resample_argmax";
  static constexpr const char* kLeading = "Tensor input, Scalar? fill, int dim, ScalarType dtype";
  static constexpr const char* kResults = "Tensor";
};

struct ResampleGreater : Op<ResampleGreater, Tensor, const Tensor&, const OptionalScalar&, double> {
  static constexpr const char* kName = "resample_greater";
  static constexpr const char* kLeading = "Tensor input, Scalar? fill, float threshold";
  static constexpr const char* kResults = "Tensor";
};

template <class Visit>
void for_each_fused_op(const Visit& visit) {
  std::apply([&](auto... op) { (visit(op), ...); },
             std::tuple<CrossEntropy, CrossEntropyBackward, OverlapSums, OverlapSumsBackward,
                        ResampleArgmax, ResampleGreater>());
}

template <class Impl>
void register_fused_ops(torch::Library& library) {
  for_each_fused_op([&](auto op) { register_op<Impl>(library, op); });
}

}  // namespace torch_resize
