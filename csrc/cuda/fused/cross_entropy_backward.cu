// The gradient of the cross-entropy of resized logits. For a resized logit it is softmax - onehot,
// which is recomputed from each pixel's saved Softmax.
#include "cuda/fused/loss_backward.cuh"

namespace torch_resize::cuda {
namespace {

// The `Loss` template argument of GradientBlock for the cross-entropy. RowSums::shared accumulates
// the label smoothing term.
template <class S, int kClassCount>
class CrossEntropyGradient {
 public:
  static constexpr int kClasses = kClassCount;

  struct Params {
    CrossEntropyProblem problem;
    const S* grad_loss;  // A scalar, or with Reduction::kNone one value for each pixel.
  };

  struct Pixel {
    int64_t target;
    Softmax<S> softmax;
    S grad;
  };

  __device__ CrossEntropyGradient(const Params& params, const ClassGroup& classes)
      : params_(params),
        classes_(classes),
        formulas_(params.problem),
        reduced_grad_(params.problem.reduction == Reduction::kNone
                          ? 0
                          : *params.grad_loss / params.problem.template get_divisor<S>()) {}

  __device__ void select_classes(const ClassGroup& classes) { classes_ = classes; }

  __device__ Pixel read_pixel(int64_t pixel) const {
    const CrossEntropyProblem& problem = params_.problem;
    return {problem.get_target(pixel), static_cast<const Softmax<S>*>(problem.softmax)[pixel],
            problem.reduction == Reduction::kNone ? params_.grad_loss[pixel] : reduced_grad_};
  }

  __device__ bool is_counted(const Pixel& pixel) const {
    return params_.problem.is_counted(pixel.target);
  }

  __device__ void add_terms(const Pixel& pixel, S depth_weight,
                            const PixelSums<S, kClasses>& sums) const {
    const GradientTerms<S> terms = formulas_.compute_gradient_terms(
        pixel.grad * depth_weight, pixel.softmax.scale,
        params_.problem.template get_class_weight<S>(pixel.target));
    const int target = static_cast<int32_t>(pixel.target) - classes_.first;
#pragma unroll
    for (int k = 0; k < kClasses; ++k) {
      S term =
          compute_exp_nonpositive(sums.get_logit(k) - pixel.softmax.max) * terms.exp_coefficient;
      if (k == target) term -= terms.target_coefficient;
      sums.add_class_term(k, term);
    }
    sums.add_shared_term(terms.smoothing_coefficient);
  }

  __device__ void finish_sums(RowSums<S, kClasses>& sums) const {
    if (!formulas_.has_smoothing()) return;
#pragma unroll
    for (int k = 0; k < kClasses; ++k) {
      if (k < classes_.count)
        sums.per_class[k] -=
            sums.shared * params_.problem.template get_class_weight<S>(classes_.first + k);
    }
  }

 private:
  const Params& params_;
  ClassGroup classes_;
  CrossEntropyFormulas<S> formulas_;
  S reduced_grad_;
};

// A block owns one chunk of one row tile in Loss::kClasses classes, and a thread owns one column of
// the resized logits.
template <class T, class Loss>
__global__ void __launch_bounds__(kLossBackwardMaxThreads, 2)
    cross_entropy_backward_kernel(const __grid_constant__ GradientParams<Acc<T>, Loss> params) {
  GradientBlock<T, Loss>(params).compute_gradient();
}

// A block owns kThreads consecutive pixels, and a thread owns all classes of one.
template <class T, class Loss>
__global__ void __launch_bounds__(kThreads, kForwardMinBlocks<T>)
    cross_entropy_identity_backward_kernel(
        const __grid_constant__ IdentityGradientParams<T, Loss> params) {
  compute_pixel_gradient(params);
}

template <class T, int kClasses>
void launch_gradient(const CrossEntropyProblem& problem, const void* grad_loss, void* dst,
                     const LaunchContext& context) {
  using S = Acc<T>;
  using Loss = CrossEntropyGradient<S, kClasses>;
  const typename Loss::Params loss{problem, static_cast<const S*>(grad_loss)};
  if (problem.logits.is_identity)
    return launch_identity_kernel<T, Loss>(cross_entropy_identity_backward_kernel<T, Loss>, loss,
                                           problem.logits, dst, context.stream);
  launch_backward_kernel<S, Loss>(cross_entropy_backward_kernel<T, Loss>,
                                  {loss, write_lerp_tables<S>(problem.logits, context), dst},
                                  context.stream);
}

}  // namespace

void compute_cross_entropy_backward(const CrossEntropyProblem& problem, const void* grad_loss,
                                    void* dst, const LaunchContext& context) {
  visit_element_type(problem.logits, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (std::is_same_v<Acc<T>, float>) {
      if (problem.logits.class_count > kLossBackwardMaxClassesForSmallGroup)
        return launch_gradient<T, 8>(problem, grad_loss, dst, context);
    }
    launch_gradient<T, 4>(problem, grad_loss, dst, context);
  });
}

}  // namespace torch_resize::cuda
