// Registers the CPU kernels of the preprocess ops.
#include "ops/common/cpu.h"

#include "cpu/fixed_point/api.h"
#include "cpu/preprocess/api.h"
#include "cpu/resample/api.h"
#include "ops/preprocess/impl.h"

namespace torch_resize {
namespace {

struct PreprocessCpu : CpuDevice {
  static std::vector<bool> resample(const std::vector<ResampleProblem>& problems,
                                    const Tensor& /*out*/) {
    return cpu::resample_batch(problems);
  }

  static void resample_fixed_point(const std::vector<FixedPointProblem>& problems,
                                   const Tensor& /*out*/) {
    cpu::resample_fixed_point(problems);
  }

  static void fill_borders(const std::vector<BorderProblem>& problems, const Tensor& /*out*/) {
    cpu::fill_borders(problems);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CPU, library) {
  register_preprocess_ops<PreprocessImpl<PreprocessCpu>>(library);
}

}  // namespace torch_resize
