// Registers the CUDA kernels of the warp ops.
#include <ATen/Context.h>

#include "cuda/warp/api.h"
#include "cuda/warp/tuning.h"
#include "ops/common/cuda.h"
#include "ops/linear/ops.h"
#include "ops/warp/impl.h"

namespace torch_resize {

namespace {

struct WarpCuda : CudaDevice {
  static constexpr bool kSupports16Bit = true;

  static void warp(const WarpProblem& problem, const Tensor& output) {
    CudaCallScope scope(output);
    cuda::warp(problem, scope.get_launch_context());
  }

  static Tensor get_grad_output_for_scatter(const Tensor& grad_output) {
    if (grad_output.size(1) < cuda::kMinWarpPermutedChannels || grad_output.stride(1) <= 1)
      return grad_output;
    at::DimVector order = make_contiguous_order(grad_output.dim());
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    const auto algorithm = static_cast<int64_t>(Algorithm::segmented);
    return Permute::call_op({algorithm, order, {}, {}, {}, {}}, grad_output).movedim(-1, 1);
  }

  static void compute_input_gradient(const WarpProblem& problem, const Tensor& grad_input,
                                     const WarpArgs& args) {
    CudaCallScope scope(grad_input);
    if (args.algorithm == "atomic" && !at::globalContext().deterministicAlgorithms() &&
        problem.dtype >= DType::kFloat) {
      grad_input.zero_();
      return cuda::add_warp_input_gradient_atomically(problem, scope.get_launch_context());
    }
    cuda::compute_warp_input_gradient(problem, scope.get_launch_context());
  }

  static void compute_grid_gradient(const WarpProblem& problem, const Tensor& grad_grid) {
    CudaCallScope scope(grad_grid);
    cuda::compute_warp_grid_gradient(problem, grad_grid.mutable_data_ptr(),
                                     scope.get_launch_context());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_warp_ops<WarpImpl<WarpCuda>>(library);
}

}  // namespace torch_resize
