// Registers the CUDA kernels of the linear ops.
#include <ATen/Context.h>
#include <ATen/ops/empty_like.h>

#include "cuda/fixed_point/api.h"
#include "cuda/gather/api.h"
#include "cuda/gather_backward/api.h"
#include "cuda/resample/api.h"
#include "ops/common/cuda.h"
#include "ops/linear/impl.h"

namespace torch_resize {
namespace {

bool try_atomics(const AxisMaps& maps, const Tensor& out, const Tensor& grad_output, DType dtype,
                 const cuda::LaunchContext& context) {
  if (maps.has_negation()) return false;  // The atomic kernel cannot negate terms.
  const bool is_16_bit = out.element_size() == 2;
  const Tensor sums = is_16_bit ? at::empty_like(out, at::kFloat) : out;
  const Plan plan = maps.make_plan(Direction::kForward, grad_output, sums);
  sums.zero_();
  if (!cuda::try_gather_backward_atomic(plan, dtype, context)) return false;
  if (is_16_bit) out.copy_(sums);
  return true;
}

struct LinearCuda : CudaDevice {
  static constexpr bool kSupportsBatching = true;

  // Complex additions fall back to ATen. ATen's add() first multiplies a term by alpha = 1 + 0i,
  // which changes infinities and signed zeros, so a plain addition in the torch_resize kernels
  // would not match it.
  static bool can_add(const Tensor& out, const Tensor& addend) {
    const auto get_address = [](const Tensor& t) {
      return reinterpret_cast<uintptr_t>(t.const_data_ptr());
    };
    return to_accumulation_dtype(out.scalar_type()) && !out.is_complex() &&
           (get_address(addend) - get_address(out)) % kMaxWordBytes == 0;
  }

  static void gather(const AxisMaps& maps, const Tensor& out, const Tensor& input, const Fill& fill,
                     const Tensor& addend) {
    CudaCallScope scope(out);
    cuda::Addend kernel_addend;
    if (const std::optional<DType> dtype = to_accumulation_dtype(out.scalar_type());
        dtype && addend.defined()) {
      kernel_addend = {static_cast<const char*>(addend.const_data_ptr()), *dtype};
    }
    cuda::gather(maps.make_plan(Direction::kForward, out, input), fill, kernel_addend,
                 scope.get_launch_context());
  }

  static void gather_backward(const AxisMaps& maps, const Tensor& out, const Tensor& grad_output,
                              DType dtype, Algorithm algorithm) {
    CudaCallScope scope(out);
    const cuda::LaunchContext context = scope.get_launch_context();
    std::function<bool()> try_atomic;
    // Integer sums do not depend on the order of addition, so they do not use the atomic algorithm.
    if (algorithm == Algorithm::atomic && !at::globalContext().deterministicAlgorithms() &&
        (out.is_floating_point() || out.is_complex())) {
      try_atomic = [&] { return try_atomics(maps, out, grad_output, dtype, context); };
    }
    cuda::gather_backward(maps.make_plan(Direction::kBackward, out, grad_output), dtype, context,
                          try_atomic);
  }

  static bool resample(const ResampleProblem& problem, const Tensor& out) {
    CudaCallScope scope(out);
    return cuda::resample(problem, scope.get_launch_context());
  }

  static std::vector<bool> run_batch(const std::vector<Plan>& plans, const Tensor& out) {
    CudaCallScope scope(out);
    return cuda::gather_batch(plans, scope.get_launch_context());
  }

  static std::vector<bool> run_batch(const std::vector<ResampleProblem>& problems,
                                     const Tensor& out) {
    CudaCallScope scope(out);
    return cuda::resample_batch(problems, scope.get_launch_context());
  }

  static void resample_fixed_point(const std::vector<FixedPointProblem>& problems,
                                   const Tensor& out) {
    CudaCallScope scope(out);
    cuda::resample_fixed_point(problems, scope.get_launch_context());
  }

  static void write_source_table(const IndexMap& map, int64_t samples, const Tensor& table) {
    CudaCallScope scope(table);
    cuda::write_source_table(map, samples, table.mutable_data_ptr<int32_t>(),
                             scope.get_launch_context().stream);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_all_ops<Impl<LinearCuda>>(library);
}

}  // namespace torch_resize
