// gather_generic_kernel: the fallback for problems that no specialized kernel supports.

#include "cuda/gather/epilogue.cuh"
#include "cuda/gather/kernels.cuh"

namespace torch_resize::cuda {

namespace {

// A thread owns one word of dst, and evaluates all maps for it with 64-bit indices. A block owns
// kThreads consecutive words. blockIdx.y is the sample.
template <class W, class Epilogue>
__global__ void gather_generic_kernel(const __grid_constant__ Plan plan, int64_t word_count,
                                      const W fill, const Epilogue epilogue) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= word_count) return;
  const Offsets offsets = compute_offsets(AxisRange{plan, 0, plan.rank}, index, blockIdx.y);
  char* const dst = plan.dst + offsets.dst;
  epilogue.store_result(dst, offsets.src < 0 ? fill : load_global<W>(plan.src + offsets.src),
                        epilogue.template load_operand<W>(dst));
}

}  // namespace

void gather_generic(const Plan& plan, const Fill& fill, Addend addend,
                    const LaunchContext& context) {
  const int64_t word_count = plan.count_positions(0, plan.rank);
  visit_word(plan.word_bytes, [&](auto zero) {
    using W = decltype(zero);
    visit_epilogue(plan, addend, [&](auto epilogue) {
      launch_kernel(gather_generic_kernel<W, decltype(epilogue)>,
                    {ceil_div<int64_t>(word_count, kThreads), plan.samples.count}, kThreads, 0,
                    context.stream, plan, word_count, get_fill_word<W>(fill), epilogue);
    });
  });
}

}  // namespace torch_resize::cuda
