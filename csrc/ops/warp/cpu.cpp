// Registers the CPU kernels of the warp ops.
#include "ops/common/cpu.h"
#include "cpu/warp/api.h"
#include "ops/warp/impl.h"

namespace torch_resize {

namespace {

struct WarpCpu : CpuDevice {
  static constexpr bool kSupports16Bit = false;

  static void warp(const WarpProblem& problem, const Tensor& /*output*/) { cpu::warp(problem); }

  static Tensor get_grad_output_for_scatter(const Tensor& grad_output) { return grad_output; }

  static void compute_input_gradient(const WarpProblem& problem, const Tensor& /*grad_input*/,
                                     const WarpArgs& /*args*/) {
    cpu::compute_warp_input_gradient(problem);
  }

  static void compute_grid_gradient(const WarpProblem& problem, const Tensor& grad_grid) {
    cpu::compute_warp_grid_gradient(problem, grad_grid.mutable_data_ptr());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CPU, library) {
  register_warp_ops<WarpImpl<WarpCpu>>(library);
}

}  // namespace torch_resize
