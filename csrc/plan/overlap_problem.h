// The overlap sums of resized logits, with their formulas for one element. For each sample and
// class they are sums over the elements that are not ignored, with probability p and target t.
#pragma once

#include <limits>

#include "plan/cross_entropy_problem.h"

namespace torch_resize {

// The indices of the sums of p t, p, t, the cross-entropy, and 1. RELEASED: exported programs
// store them.
constexpr int kIntersectionSum = 0;
constexpr int kProbabilitySum = 1;
constexpr int kTargetSum = 2;
constexpr int kLossSum = 3;
constexpr int kElementCount = 4;
constexpr int kOverlapSumCount = 5;

// Kernels store a target as an S. This sentinel marks an ignored target.
template <class S>
constexpr S kIgnoredTarget = std::numeric_limits<S>::lowest();

template <class S>
TR_INLINE S encode_mask_target(S mask, S ignored_mask) {
  return mask == ignored_mask ? kIgnoredTarget<S> : mask;
}

// The coefficients of one sample and class. The grad_* fields are 0 in the forward pass.
template <class S>
struct ClassCoefficients {
  S index;
  S positive_weight;
  S grad_intersection;
  S grad_probability;
  S grad_loss;
};

// S is as in CrossEntropyProblem.
struct OverlapProblem {
  // The logits, the targets, `ignore_index` and `softmax`. Under sigmoid there is a target for each
  // resized logit, and `class_weights` multiply the loss of the positive targets.
  CrossEntropyProblem base;
  bool is_sigmoid;
  bool has_real_targets;  // Whether the targets are of type S, which requires `is_sigmoid`.
  bool has_ignore_index;
  bool has_loss;  // If false, the sum at kLossSum is 0.
  // The focal loss parameters, used if `is_sigmoid`: the exponent, and the weights of the targets 1
  // and 0.
  double gamma;
  double positive_alpha;
  double negative_alpha;
  int64_t pixels_per_sample;
  const void* grad_sums;  // An S for each sum in the backward pass, and otherwise null.

  template <class S>
  TR_INLINE S get_class_target(int64_t pixel) const {
    const int64_t target = base.get_target(pixel);
    return base.is_counted(target) ? static_cast<S>(target) : kIgnoredTarget<S>;
  }

  // Returns the index in `base.targets` of an element under sigmoid.
  TR_INLINE int64_t get_mask_index(int64_t sample, int64_t c, int64_t pixel) const {
    return pixel + (sample * (base.logits.class_count - 1) + c) * pixels_per_sample;
  }

  // Calls visit(targets) with a pointer to the targets in their type, and returns its result.
  template <class S, class Visit>
  TR_INLINE auto visit_masks(const Visit& visit) const {
    if (has_real_targets) return visit(static_cast<const S*>(base.targets));
    if (base.has_byte_targets) return visit(static_cast<const uint8_t*>(base.targets));
    return visit(static_cast<const int64_t*>(base.targets));
  }

  // Returns the value of an ignored mask element. Without an `ignore_index` it is kIgnoredTarget.
  template <class S>
  TR_INLINE S get_ignored_mask() const {
    return has_ignore_index ? static_cast<S>(base.ignore_index) : kIgnoredTarget<S>;
  }

  template <class S>
  TR_INLINE ClassCoefficients<S> get_coefficients(int64_t sample, int64_t c) const {
    if (!grad_sums) return {static_cast<S>(c), base.get_class_weight<S>(c), 0, 0, 0};
    const S* const grads = static_cast<const S*>(grad_sums) +
                           (sample * base.logits.class_count + c) * kOverlapSumCount;
    return {static_cast<S>(c), base.get_class_weight<S>(c), grads[kIntersectionSum],
            grads[kProbabilitySum], has_loss ? grads[kLossSum] : 0};
  }
};

// One resized logit. `max`, `scale` and `offset` apply only to softmax, and are shared by all
// classes of a pixel.
template <class V>
struct OverlapElement {
  V logit;
  V target;  // The class index under softmax, and t under sigmoid.
  V max;
  V scale;
  // In the forward pass, -log(scale). In the backward pass, the result of add_offset_term() for
  // all classes.
  V offset;
};

template <class V>
struct ElementValues {
  V probability;
  V target;
  V loss;
};

// The template parameter `Math` is device-specific. It defines the types Scalar and Value, which is
// a Scalar or a vector of them, and the functions select, select_or_zero, negate_magnitude,
// exp_nonpositive, log1p and pow. The argument of log1p lies in [0, 1].
//
// The formulas of an activation take the `exp` that their compute_exp() returns, so that a kernel
// can compute it in a loop of its own, and reuse it.

template <class Math>
struct SoftmaxFormulas {
  using S = typename Math::Scalar;
  using V = typename Math::Value;
  static constexpr bool kIsSigmoid = false;

  TR_INLINE explicit SoftmaxFormulas(const OverlapProblem& problem) : has_loss(problem.has_loss) {}

  TR_INLINE static V compute_exp(const OverlapElement<V>& element) {
    return Math::exp_nonpositive(element.logit - element.max);
  }

  TR_INLINE ElementValues<V> compute_values(const OverlapElement<V>& element,
                                            const ClassCoefficients<S>& coefficients,
                                            const V& exp) const {
    const auto is_target = element.target == V(coefficients.index);
    const V log_probability = element.logit - element.max;
    return {exp * element.scale, Math::select_or_zero(is_target, V(1)),
            has_loss ? Math::select_or_zero(is_target, element.offset - log_probability) : V(0)};
  }

  // With g = t grad_intersection + grad_probability, the gradient of a logit is
  //   p (g + offset) - t grad_loss,  where offset = sum over the classes of t grad_loss - p g.
  TR_INLINE V compute_gradient(const OverlapElement<V>& element,
                               const ClassCoefficients<S>& coefficients, const V& exp) const {
    const ElementValues<V> values = compute_values(element, coefficients, exp);
    return values.probability * (values.target * V(coefficients.grad_intersection) +
                                 V(coefficients.grad_probability) + element.offset) -
           values.target * V(coefficients.grad_loss);
  }

  // Returns `element.offset` plus the term of this class.
  TR_INLINE V add_offset_term(const OverlapElement<V>& element,
                              const ClassCoefficients<S>& coefficients, const V& exp) const {
    return element.offset -
           compute_gradient({element.logit, element.target, element.max, element.scale, V(0)},
                            coefficients, exp);
  }

  bool has_loss;
};

// The loss is alpha(t) error^gamma (positive_weight t softplus(-logit) + (1 - t) softplus(logit)),
// where error = t (1 - p) + (1 - t) p.
template <class Math>
class SigmoidFormulas {
 public:
  using S = typename Math::Scalar;
  using V = typename Math::Value;
  static constexpr bool kIsSigmoid = true;

  TR_INLINE explicit SigmoidFormulas(const OverlapProblem& problem)
      : has_loss_(problem.has_loss),
        is_focal_(static_cast<S>(problem.gamma) != 0),
        is_square_(problem.gamma == 2),
        gamma_(static_cast<S>(problem.gamma)),
        positive_alpha_(static_cast<S>(problem.positive_alpha)),
        negative_alpha_(static_cast<S>(problem.negative_alpha)) {}

  TR_INLINE static V compute_exp(const OverlapElement<V>& element) {
    return Math::exp_nonpositive(Math::negate_magnitude(element.logit));
  }

  TR_INLINE ElementValues<V> compute_values(const OverlapElement<V>& element,
                                            const ClassCoefficients<S>& coefficients,
                                            const V& exp) const {
    const Terms terms = compute_terms(element, coefficients, exp);
    return {terms.probability, element.target,
            has_loss_ ? compute_focal_factor(terms) * compute_cross_entropy(terms) : V(0)};
  }

  TR_INLINE V compute_gradient(const OverlapElement<V>& element,
                               const ClassCoefficients<S>& coefficients, const V& exp) const {
    const Terms terms = compute_terms(element, coefficients, exp);
    const V slope = terms.probability * terms.complement;
    const V gradient = slope * (terms.positive * V(coefficients.grad_intersection) +
                                V(coefficients.grad_probability));
    if (!has_loss_) return gradient;
    V derivative = terms.negative * terms.probability - terms.weighted_positive * terms.complement;
    if (is_focal_)
      derivative = derivative + Math::select_or_zero(terms.error != V(0), slope / terms.error) *
                                    V(gamma_) * (terms.negative - terms.positive) *
                                    compute_cross_entropy(terms);
    return gradient + V(coefficients.grad_loss) * compute_focal_factor(terms) * derivative;
  }

 private:
  struct Terms {
    V logit;
    V exp;  // exp(-|logit|)
    V probability;
    V complement;  // 1 - probability, without cancellation.
    V positive;    // t
    V negative;    // 1 - t
    V weighted_positive;
    V error;
  };

  TR_INLINE static Terms compute_terms(const OverlapElement<V>& element,
                                       const ClassCoefficients<S>& coefficients, const V& exp) {
    const auto is_negative = element.logit < V(0);
    const V larger = V(1) / (V(1) + exp);
    const V probability = Math::select(is_negative, exp * larger, larger);
    const V complement = Math::select(is_negative, larger, exp * larger);
    const V negative = V(1) - element.target;
    return {element.logit,
            exp,
            probability,
            complement,
            element.target,
            negative,
            element.target * V(coefficients.positive_weight),
            element.target * complement + negative * probability};
  }

  TR_INLINE static V compute_cross_entropy(const Terms& terms) {
    return (terms.weighted_positive + terms.negative) * Math::log1p(terms.exp) +
           terms.logit *
               Math::select(terms.logit < V(0), V(0) - terms.weighted_positive, terms.negative);
  }

  TR_INLINE V compute_focal_factor(const Terms& terms) const {
    const V alpha = V(positive_alpha_) * terms.positive + V(negative_alpha_) * terms.negative;
    if (!is_focal_) return alpha;
    return alpha * (is_square_ ? terms.error * terms.error : Math::pow(terms.error, V(gamma_)));
  }

  bool has_loss_;
  bool is_focal_;
  bool is_square_;
  S gamma_;
  S positive_alpha_;
  S negative_alpha_;
};

// Returns `value`, or 0 if the element is ignored.
template <class Math, class V>
TR_INLINE V mask_ignored(const OverlapElement<V>& element, const V& value) {
  return Math::select_or_zero(element.target != V(kIgnoredTarget<typename Math::Scalar>), value);
}

// Adds an element's terms to `sums`, which has kOverlapSumCount entries.
template <class Math, class V>
TR_INLINE void add_overlap_terms(V* sums, const OverlapElement<V>& element,
                                 const ElementValues<V>& values) {
  const V probability = mask_ignored<Math>(element, values.probability);
  const V target = mask_ignored<Math>(element, values.target);
  sums[kIntersectionSum] = sums[kIntersectionSum] + probability * target;
  sums[kProbabilitySum] = sums[kProbabilitySum] + probability;
  sums[kTargetSum] = sums[kTargetSum] + target;
  sums[kLossSum] = sums[kLossSum] + mask_ignored<Math>(element, values.loss);
  sums[kElementCount] = sums[kElementCount] + mask_ignored<Math>(element, V(1));
}

}  // namespace torch_resize
