// Definitions shared by the forward and backward kernels of the overlap sums.
#pragma once

#include "cuda/fused/identity.cuh"

namespace torch_resize::cuda {

// The number of classes that a thread owns.
constexpr int kOverlapClasses = 4;

// The scalar `Math` template argument of the formulas in plan/overlap_problem.h.
template <class S>
struct ScalarMath {
  using Scalar = S;
  using Value = S;

  __device__ static S select(bool condition, S if_true, S if_false) {
    return condition ? if_true : if_false;
  }
  __device__ static S select_or_zero(bool condition, S if_true) { return condition ? if_true : 0; }
  __device__ static S negate_magnitude(S x) { return -fabs(x); }
  __device__ static S exp_nonpositive(S x) { return compute_exp_nonpositive(x); }
  __device__ static S log1p(S x) { return std::log1p(x); }
  // pow() is not inlined, since its code size is large and it is rarely called.
  __device__ __noinline__ static S pow(S x, S exponent) { return std::pow(x, exponent); }
};

// Calls visit(T{}, formulas) with the type of the problem's elements and the formulas of its
// activation.
template <class Visit>
void visit_formulas(const OverlapProblem& problem, const Visit& visit) {
  visit_element_type(problem.base.logits, [&](auto zero) {
    using Math = ScalarMath<Acc<decltype(zero)>>;
    if (problem.is_sigmoid) return visit(zero, SigmoidFormulas<Math>(problem));
    visit(zero, SoftmaxFormulas<Math>(problem));
  });
}

// Returns the element of a pixel under softmax, without its logit and offset.
template <class S>
__device__ OverlapElement<S> read_softmax_element(const OverlapProblem& problem, int64_t pixel) {
  const Softmax<S> softmax = static_cast<const Softmax<S>*>(problem.base.softmax)[pixel];
  return {0, problem.get_class_target<S>(pixel), softmax.max, softmax.scale, 0};
}

// Reads the coefficients and the elements of a ClassGroup. The entries at index >= `classes.count`
// repeat the last class.
template <class Formulas>
struct ElementReader {
  using S = typename Formulas::S;

  // The elements of a pixel, without their logits.
  struct Pixel {
    OverlapElement<S> elements[kOverlapClasses];
  };

  const OverlapProblem& problem;
  ClassGroup classes;
  ClassCoefficients<S> coefficients[kOverlapClasses];

  __device__ ElementReader(const OverlapProblem& problem, const ClassGroup& group)
      : problem(problem) {
    select_classes(group);
  }

  __device__ void select_classes(const ClassGroup& group) {
    classes = group;
#pragma unroll
    for (int k = 0; k < kOverlapClasses; ++k)
      coefficients[k] = problem.get_coefficients<S>(classes.sample, get_class_index(k));
  }

  __device__ int32_t get_class_index(int k) const {
    return classes.first + std::min(k, classes.count - 1);
  }

  // Under softmax, get_offset(element) returns the offset of the pixel's elements.
  template <class GetOffset>
  __device__ Pixel read_pixel(int64_t index, const GetOffset& get_offset) const {
    OverlapElement<S> element{};
    if constexpr (!Formulas::kIsSigmoid) {
      element = read_softmax_element<S>(problem, index);
      element.offset = get_offset(element);
    }
    Pixel pixel;
#pragma unroll
    for (int k = 0; k < kOverlapClasses; ++k) {
      if constexpr (Formulas::kIsSigmoid) {
        const int64_t mask_index =
            problem.get_mask_index(classes.sample, get_class_index(k), index);
        const S mask = problem.visit_masks<S>(
            [&](const auto* masks) { return static_cast<S>(masks[mask_index]); });
        element.target = encode_mask_target(mask, problem.get_ignored_mask<S>());
      }
      pixel.elements[k] = element;
    }
    return pixel;
  }
};

}  // namespace torch_resize::cuda
