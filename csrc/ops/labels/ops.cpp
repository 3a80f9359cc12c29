// Defines the schema of ResampleLabels, and registers its kernels except the one in cuda.cpp.
#include "cpu/labels/api.h"
#include "ops/common/cpu.h"
#include "ops/common/schemas.h"
#include "ops/labels/impl.h"

namespace torch_resize {

namespace {

struct LabelCpu : CpuDevice {
  static void resample_labels(const LabelProblem& problem, const Tensor& /*out*/) {
    cpu::resample_labels(problem);
  }
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_resize, library) {
  define_schema(library, make_schema(ResampleLabels{}, "size", "Tensor"));
}

TORCH_LIBRARY_IMPL(torch_resize, CPU, library) {
  register_op<LabelOpImpl<LabelCpu>>(library, ResampleLabels{});
}

TORCH_LIBRARY_IMPL(torch_resize, Meta, library) {
  register_op<LabelOpImpl<Meta>>(library, ResampleLabels{});
}

TORCH_LIBRARY_IMPL(torch_resize, CompositeExplicitAutograd, library) {
  register_op<Unsupported<LabelOpImpl<Meta>, false>>(library, ResampleLabels{});
}

#ifndef TORCH_RESIZE_CUDA
TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_op<Unsupported<LabelOpImpl<Meta>, true>>(library, ResampleLabels{});
}
#endif

// The result holds integers or bools, which are not differentiable.
TORCH_LIBRARY_IMPL(torch_resize, Autograd, library) {
  library.impl(ResampleLabels::kName, torch::CppFunction::makeFallthrough());
}

}  // namespace torch_resize
