// The gradient of the overlap sums of resized logits.
#include "cuda/fused/loss_backward.cuh"
#include "cuda/fused/overlap.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kOffsetRows = 4;

// Writes OverlapElement::offset under softmax, for the pixels that the calling thread owns in
// `grid`.
template <class T, int kRows, class ThreadGrid>
__device__ void write_offsets(const OverlapProblem& problem, const ThreadGrid& grid,
                              Acc<T>* offsets) {
  using S = Acc<T>;
  const SoftmaxFormulas<ScalarMath<S>> formulas(problem);
  for_each_row_group<T, kRows>(grid, [&](const auto& group) {
    OverlapElement<S> elements[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r)
      elements[r] =
          read_softmax_element<S>(problem, group.get_pixel_index(r < group.count ? r : 0));
    group.template for_each_class<4, 1>(
        0, problem.base.logits.class_count, [&](const auto& pairs, int64_t c) {
#pragma unroll
          for (const RowPair<S>& pair : pairs) {
            const ClassCoefficients<S> coefficients =
                problem.get_coefficients<S>(group.sample, c++);
#pragma unroll
            for (int r = 0; r < kRows; ++r) {
              elements[r].logit = pair.interpolate_row(group.rows[r]);
              elements[r].offset = formulas.add_offset_term(elements[r], coefficients,
                                                            formulas.compute_exp(elements[r]));
            }
          }
        });
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r < group.count) offsets[group.get_pixel_index(r)] = elements[r].offset;
    }
  });
}

// A thread owns up to kOffsetRows pixels of a column at a time, and iterates over all their
// classes. Threads do not cooperate.
template <class T>
__global__ void __launch_bounds__(kThreads)
    overlap_offsets_kernel(const __grid_constant__ OverlapProblem problem,
                           const __grid_constant__ ForwardGrid<Acc<T>> grid, Acc<T>* offsets) {
  write_offsets<T, kOffsetRows>(problem, grid, offsets);
}

// The `Loss` template argument of GradientBlock for the overlap sums.
template <class Formulas>
class OverlapGradient {
 public:
  static constexpr int kClasses = kOverlapClasses;
  static constexpr bool kHasOffsets = !Formulas::kIsSigmoid;
  using S = typename Formulas::S;
  using Pixel = typename ElementReader<Formulas>::Pixel;

  struct Params {
    OverlapProblem problem;
    Formulas formulas;
    S* offsets;  // Null under sigmoid.
  };

  __device__ OverlapGradient(const Params& params, const ClassGroup& classes)
      : params_(params), reader_(params.problem, classes) {}

  __device__ void select_classes(const ClassGroup& classes) { reader_.select_classes(classes); }

  __device__ Pixel read_pixel(int64_t pixel) const {
    return reader_.read_pixel(pixel,
                              [&](const auto& /*element*/) { return params_.offsets[pixel]; });
  }

  // Always returns true, since add_terms() masks ignored elements individually.
  __device__ bool is_counted(const Pixel& /*pixel*/) const { return true; }

  __device__ void add_terms(const Pixel& pixel, S depth_weight,
                            const PixelSums<S, kClasses>& sums) const {
#pragma unroll
    for (int k = 0; k < kClasses; ++k) {
      if (k >= reader_.classes.count) break;
      OverlapElement<S> element = pixel.elements[k];
      element.logit = sums.get_logit(k);
      const S gradient = params_.formulas.compute_gradient(element, reader_.coefficients[k],
                                                           Formulas::compute_exp(element));
      sums.add_class_term(k, depth_weight * mask_ignored<ScalarMath<S>>(element, gradient));
    }
  }

  __device__ void finish_sums(RowSums<S, kClasses>& /*sums*/) const {}

 private:
  const Params& params_;
  ElementReader<Formulas> reader_;
};

// A block owns one chunk of one row tile in Loss::kClasses classes, and a thread owns one column of
// the resized logits.
template <class T, class Loss>
__global__ void __launch_bounds__(kLossBackwardMaxThreads)
    overlap_sums_backward_kernel(const __grid_constant__ GradientParams<Acc<T>, Loss> params) {
  GradientBlock<T, Loss>(params).compute_gradient();
}

// A block owns kThreads consecutive pixels, and a thread owns all classes of one. It reads only the
// offset that it has written.
template <class T, class Loss>
__global__ void __launch_bounds__(kThreads, kForwardMinBlocks<T>)
    overlap_sums_identity_backward_kernel(
        const __grid_constant__ IdentityGradientParams<T, Loss> params) {
  if constexpr (Loss::kHasOffsets)
    write_offsets<T, 1>(params.loss.problem, params.grid, params.loss.offsets);
  compute_pixel_gradient(params);
}

}  // namespace

void compute_overlap_sums_backward(const OverlapProblem& problem, void* dst,
                                   const LaunchContext& context) {
  visit_formulas(problem, [&](auto zero, auto formulas) {
    using T = decltype(zero);
    using S = Acc<T>;
    using Loss = OverlapGradient<decltype(formulas)>;
    const LerpProblem& logits = problem.base.logits;
    S* offsets = nullptr;
    if (Loss::kHasOffsets)
      offsets = static_cast<S*>(
          context.allocate_workspace(logits.sample_count * problem.pixels_per_sample * sizeof(S)));
    if (logits.is_identity)
      return launch_identity_kernel<T, Loss>(overlap_sums_identity_backward_kernel<T, Loss>,
                                             {problem, formulas, offsets}, logits, dst,
                                             context.stream);
    const LerpGeometry<S> geometry = write_lerp_tables<S>(logits, context);
    if (Loss::kHasOffsets) {
      const ForwardGrid<S> grid(geometry);
      launch_kernel<LaunchOrder::kProgrammatic>(overlap_offsets_kernel<T>, grid.block_count(),
                                                kThreads, 0, context.stream, problem, grid,
                                                offsets);
    }
    launch_backward_kernel<S, Loss>(overlap_sums_backward_kernel<T, Loss>,
                                    {{problem, formulas, offsets}, geometry, dst}, context.stream);
  });
}

}  // namespace torch_resize::cuda
