// Registers the CUDA kernel of ResampleLabels.
#include "ops/common/cuda.h"
#include "cuda/labels/api.h"
#include "ops/labels/impl.h"

namespace torch_resize {

namespace {

struct LabelCuda : CudaDevice {
  static void resample_labels(const LabelProblem& problem, const Tensor& out) {
    CudaCallScope scope(out);
    cuda::resample_labels(problem, scope.get_launch_context());
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_op<LabelOpImpl<LabelCuda>>(library, ResampleLabels{});
}

}  // namespace torch_resize
