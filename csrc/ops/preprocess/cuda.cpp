// Registers the CUDA kernels of the preprocess ops.
#include "ops/common/cuda.h"

#include "cuda/fixed_point/api.h"
#include "cuda/preprocess/api.h"
#include "cuda/resample/api.h"
#include "ops/preprocess/impl.h"

namespace torch_resize {
namespace {

struct PreprocessCuda : CudaDevice {
  static std::vector<bool> resample(const std::vector<ResampleProblem>& problems,
                                    const Tensor& out) {
    CudaCallScope scope(out);
    const cuda::LaunchContext context = scope.get_launch_context();
    std::vector<bool> is_supported = problems.size() >= kMinBatchProblemCount
                                         ? cuda::resample_batch(problems, context)
                                         : std::vector<bool>(problems.size());
    for (size_t k = 0; k < problems.size(); ++k)
      is_supported[k] = is_supported[k] || cuda::resample(problems[k], context);
    return is_supported;
  }

  static void resample_fixed_point(const std::vector<FixedPointProblem>& problems,
                                   const Tensor& out) {
    CudaCallScope scope(out);
    cuda::resample_fixed_point(problems, scope.get_launch_context());
  }

  static void fill_borders(const std::vector<BorderProblem>& problems, const Tensor& out) {
    CudaCallScope scope(out);
    cuda::fill_borders(problems, scope.get_launch_context().stream);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_preprocess_ops<PreprocessImpl<PreprocessCuda>>(library);
}

}  // namespace torch_resize
