// Registers the CUDA kernels of the fused ops.
#include "ops/common/cuda.h"
#include "cuda/fused/api.h"
#include "ops/fused/impl.h"

namespace torch_resize {

namespace {

struct FusedCuda : CudaDevice {
  static constexpr bool kHasArgmaxAndGreater = true;
  static constexpr bool kLossResizesChannelsLast = false;

  static void compute_cross_entropy(const CrossEntropyProblem& problem, const Tensor& loss) {
    CudaCallScope scope(loss);
    cuda::compute_cross_entropy(problem, loss.mutable_data_ptr(), scope.get_launch_context());
  }

  static void compute_cross_entropy_backward(const CrossEntropyProblem& problem,
                                             const Tensor& grad_loss, const Tensor& out) {
    CudaCallScope scope(out);
    cuda::compute_cross_entropy_backward(problem, grad_loss.const_data_ptr(),
                                         out.mutable_data_ptr(), scope.get_launch_context());
  }

  static void compute_overlap_sums(const OverlapProblem& problem, const Tensor& sums) {
    CudaCallScope scope(sums);
    cuda::compute_overlap_sums(problem, sums.mutable_data_ptr(), scope.get_launch_context());
  }

  static void compute_overlap_sums_backward(const OverlapProblem& problem, const Tensor& out) {
    CudaCallScope scope(out);
    cuda::compute_overlap_sums_backward(problem, out.mutable_data_ptr(),
                                        scope.get_launch_context());
  }

  static void compute_argmax(const LerpProblem& problem, const Tensor& out) {
    CudaCallScope scope(out);
    cuda::compute_argmax(problem, out.mutable_data_ptr(), static_cast<int>(out.element_size()),
                         scope.get_launch_context());
  }

  static void compute_greater(const LerpProblem& problem, const Tensor& out, double threshold) {
    CudaCallScope scope(out);
    cuda::compute_greater(problem, out.mutable_data_ptr<bool>(), threshold,
                          scope.get_launch_context());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_fused_ops<FusedOpImpl<FusedCuda>>(library);
}

}  // namespace torch_resize
