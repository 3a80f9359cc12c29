// The cross-entropy of resized logits, with its formulas for one pixel. The formulas match
// F.cross_entropy: with logits v, target t, class weights w, smoothing e and C classes, the loss is
//
//   (1 - e) w[t] (logsumexp(v) - v[t]) + e / C sum over c of w[c] (logsumexp(v) - v[c]).
#pragma once

#include "plan/lerp_problem.h"

namespace torch_resize {

// Has the values of at::Reduction.
enum class Reduction : uint8_t { kNone, kMean, kSum, kCount };

// softmax(v)[c] = exp(v[c] - max) * scale. `max` and `scale` are stored separately because their
// combination, logsumexp(v), would lose `scale` to rounding when abs(max) dominates log(scale).
template <class S>
struct alignas(2 * sizeof(S)) Softmax {
  S max;
  S scale;
};

// A pixel's gradient for class c is exp(v[c] - max) * exp_coefficient, minus (c == t) *
// target_coefficient, minus w[c] * smoothing_coefficient.
template <class S>
struct GradientTerms {
  S exp_coefficient;
  S target_coefficient;
  S smoothing_coefficient;
};

// S is the type of the class weights, the loss and the saved values: float64 for float64 logits,
// and otherwise float32.
struct CrossEntropyProblem {
  LerpProblem logits;
  const void* targets;    // A class index for each pixel.
  bool has_byte_targets;  // Whether the targets are uint8. Otherwise they are int64.
  int64_t ignore_index;
  const void* class_weights;  // An S for each class, or null.
  double smoothing;
  Reduction reduction;
  // The forward pass writes the next two buffers, and the backward pass reads them.
  void* softmax;       // A Softmax<S> for each pixel.
  void* total_weight;  // One S: the sum of w[t] over the pixels that are not ignored.

  TR_INLINE int64_t get_target(int64_t pixel) const {
    return has_byte_targets ? static_cast<const uint8_t*>(targets)[pixel]
                            : static_cast<const int64_t*>(targets)[pixel];
  }
  TR_INLINE bool is_class(int64_t target) const {
    return 0 <= target && target < logits.class_count;
  }
  TR_INLINE bool is_counted(int64_t target) const {
    return target != ignore_index && is_class(target);
  }

  template <class S>
  TR_INLINE S get_class_weight(int64_t c) const {
    return class_weights ? static_cast<const S*>(class_weights)[c] : 1;
  }

  // Returns the sum of the class weights. Only label smoothing needs it, so they are not read if
  // `smoothing` is 0.
  template <class S>
  TR_INLINE S sum_weights() const {
    if (smoothing == 0 || !class_weights) return static_cast<S>(logits.class_count);
    S sum = 0;
    for (int64_t c = 0; c < logits.class_count; ++c) sum += get_class_weight<S>(c);
    return sum;
  }

  // Returns the divisor of the result's gradient: `total_weight` for a mean, and otherwise 1.
  template <class S>
  TR_INLINE S get_divisor() const {
    return reduction == Reduction::kMean ? *static_cast<const S*>(total_weight) : 1;
  }

  // `losses` and `weights` are sums over all pixels. Stores `total_weight`, and writes the loss to
  // `result` unless the reduction is kNone.
  template <class S>
  TR_INLINE void store_reduced_loss(void* result, double losses, double weights) const {
    *static_cast<S*>(total_weight) = static_cast<S>(weights);
    if (reduction != Reduction::kNone)
      *static_cast<S*>(result) =
          static_cast<S>(reduction == Reduction::kMean ? losses / weights : losses);
  }
};

template <class S>
class CrossEntropyFormulas {
 public:
  TR_INLINE explicit CrossEntropyFormulas(const CrossEntropyProblem& problem)
      : target_factor_(static_cast<S>(1 - problem.smoothing)),
        smoothing_factor_(static_cast<S>(problem.smoothing) /
                          static_cast<S>(problem.logits.class_count)),
        weight_sum_(problem.sum_weights<S>()) {}

  TR_INLINE bool has_smoothing() const { return smoothing_factor_ != 0; }

  // Returns e / C * class_weight. Kernels scale each term by it before summation, since a class
  // that is masked by the lowest finite logit would otherwise overflow the sum.
  TR_INLINE S scale_for_smoothing(S class_weight) const { return smoothing_factor_ * class_weight; }

  // Returns the first term of the loss. `log_exp_sum` is the logarithm of the sum of
  // exp(v[c] - max).
  TR_INLINE S compute_target_loss(S max, S log_exp_sum, S target_logit, S target_weight) const {
    return target_factor_ * target_weight * (log_exp_sum - (target_logit - max));
  }

  // Returns the second term of the loss. `margin_sum` is the sum of e / C w[c] (max - v[c]), whose
  // terms all have one sign, so no cancellation occurs at any logit magnitude.
  TR_INLINE S compute_smoothing_loss(S log_exp_sum, S margin_sum) const {
    return smoothing_factor_ * weight_sum_ * log_exp_sum + margin_sum;
  }

  TR_INLINE GradientTerms<S> compute_gradient_terms(S grad_loss, S softmax_scale,
                                                    S target_weight) const {
    const S target_coefficient = grad_loss * target_factor_ * target_weight;
    const S smoothing_coefficient = has_smoothing() ? grad_loss * smoothing_factor_ : 0;
    return {(target_coefficient + smoothing_coefficient * weight_sum_) * softmax_scale,
            target_coefficient, smoothing_coefficient};
  }

 private:
  S target_factor_;
  S smoothing_factor_;
  S weight_sum_;
};

}  // namespace torch_resize
