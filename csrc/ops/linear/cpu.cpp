// Registers the CPU kernels of the linear ops.
#include <ATen/ops/add_cpu_dispatch.h>
#include <ATen/ops/from_blob.h>

#include "cpu/fixed_point/api.h"
#include "cpu/gather/api.h"
#include "cpu/gather_backward/api.h"
#include "cpu/resample/api.h"
#include "index/direct_map.h"
#include "ops/common/cpu.h"
#include "ops/linear/impl.h"

namespace torch_resize {
namespace {

struct LinearCpu : CpuDevice {
  static constexpr bool kSupportsBatching = false;

  static bool can_add(const Tensor& /*out*/, const Tensor& /*addend*/) { return true; }

  static void gather(const AxisMaps& maps, const Tensor& out, const Tensor& input, const Fill& fill,
                     const Tensor& addend) {
    const Plan plan = maps.make_plan(Direction::kForward, out, input);
    if (!addend.defined()) return cpu::gather(plan, fill);
    // ATen adds the addend to each finished chunk while that is in the cache, which saves a second
    // pass over memory.
    char* const addend_data = static_cast<char*>(const_cast<void*>(addend.const_data_ptr()));
    cpu::gather(plan, fill, [&](char* begin, int64_t bytes) {
      const int64_t count = bytes / out.element_size();
      Tensor chunk = at::from_blob(begin, count, out.options());
      at::cpu::add_out(chunk, at::from_blob(addend_data + (begin - plan.dst), count, out.options()),
                       chunk);
    });
  }

  static void gather_backward(const AxisMaps& maps, const Tensor& out, const Tensor& grad_output,
                              DType dtype, Algorithm /*algorithm*/) {
    cpu::gather_backward(maps.make_plan(Direction::kBackward, out, grad_output), dtype);
  }

  static bool resample(const ResampleProblem& problem, const Tensor& /*out*/) {
    return cpu::resample(problem);
  }

  static void resample_fixed_point(const std::vector<FixedPointProblem>& problems,
                                   const Tensor& /*out*/) {
    cpu::resample_fixed_point(problems);
  }

  static void write_source_table(const IndexMap& map, int64_t samples, const Tensor& table) {
    for (int64_t s = 0; s < samples; ++s) {
      torch_resize::write_source_table(map.select_sample(s),
                                       table.mutable_data_ptr<int32_t>() + s * map.out_size);
    }
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, CPU, library) {
  register_all_ops<Impl<LinearCpu>>(library);
}

}  // namespace torch_resize
