// Registers the CPU kernels of the fused ops.
#include "ops/common/cpu.h"
#include "cpu/fused/api.h"
#include "ops/fused/impl.h"

namespace torch_resize {

namespace {

struct FusedCpu : CpuDevice {
  static constexpr bool kHasArgmaxAndGreater = false;
  static constexpr bool kLossResizesChannelsLast = true;

  static void compute_cross_entropy(const CrossEntropyProblem& problem, const Tensor& loss) {
    cpu::compute_cross_entropy(problem, loss.mutable_data_ptr());
  }

  static void compute_cross_entropy_backward(const CrossEntropyProblem& problem,
                                             const Tensor& grad_loss, const Tensor& out) {
    cpu::compute_cross_entropy_backward(problem, grad_loss.const_data_ptr(),
                                        out.mutable_data_ptr());
  }

  static void compute_overlap_sums(const OverlapProblem& problem, const Tensor& sums) {
    cpu::compute_overlap_sums(problem, sums.mutable_data_ptr());
  }

  static void compute_overlap_sums_backward(const OverlapProblem& problem, const Tensor& out) {
    cpu::compute_overlap_sums_backward(problem, out.mutable_data_ptr());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CPU, library) {
  register_fused_ops<FusedOpImpl<FusedCpu>>(library);
}

}  // namespace torch_resize
