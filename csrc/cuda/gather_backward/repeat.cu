// The gather backward of integer repeats of aligned rows. Every segment has the same shape, so it
// needs no search, no table and no shared memory.

#include "cuda/gather_backward/kernels.cuh"
#include "cuda/gather_backward/tuning.h"
#include "index/analysis.h"

namespace torch_resize::cuda {
namespace {

constexpr int kMaxRank = 5;
constexpr int kMaxRepeats = 3;

// The arrays are ordered innermost first. The innermost axis indexes the per-thread ranges of dst.
struct RepeatParams {
  char* dst;
  const char* src;
  int result_count;
  int rank;
  IntDivider sizes[kMaxRank];
  int64_t dst_strides[kMaxRank];
  int64_t src_strides[kMaxRank];
  int factors[kMaxRepeats] = {1, 1, 1};
  // The byte stride between the terms of a segment, for each repeated axis.
  int64_t steps[kMaxRepeats];
};

// A thread owns 16 / kAdjacent bytes of dst, and a block owns kThreads consecutive such ranges. The
// thread adds one 16-byte vector from each index of its preimage. If the innermost axis is
// repeated, it then reduces each group of kAdjacent consecutive elements of that total.
template <class T, int kAdjacent>
__global__ void __launch_bounds__(kThreads)
    gather_backward_repeat_kernel(const __grid_constant__ RepeatParams params) {
  constexpr int kCount = kMaxWordBytes / sizeof(T);
  using Terms = AlignedVector<T, kCount>;
  uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= static_cast<uint32_t>(params.result_count)) return;
  char* dst = params.dst;
  const char* src = params.src;
#pragma unroll
  for (int a = 0; a < kMaxRank; ++a) {
    if (a >= params.rank) break;
    const uint32_t j = params.sizes[a].get_remainder(index);
    index = params.sizes[a].get_quotient(index);
    dst += j * params.dst_strides[a];
    src += j * params.src_strides[a];
  }

  Accumulator<T, kCount> totals;
#pragma unroll 1
  for (int d = 0; d < params.factors[2]; ++d) {
#pragma unroll 1
    for (int h = 0; h < params.factors[1]; ++h) {
      const char* term_address = src + d * params.steps[2] + h * params.steps[1];
      int remaining_count = params.factors[0];
#pragma unroll 2
      for (; remaining_count >= 2; remaining_count -= 2, term_address += 2 * params.steps[0]) {
        const Terms first = load_global<Terms>(term_address);
        const Terms second = load_global<Terms>(term_address + params.steps[0]);
        totals.add_vector(first, 1);
        totals.add_vector(second, 1);
      }
      if (remaining_count > 0) totals.add_vector(load_global<Terms>(term_address), 1);
    }
  }
  store_global(dst, totals.template reduce_adjacent<kAdjacent>().round_sums());
}

// Initializes `params` for vectors in which `adjacent` consecutive elements belong to one sum.
// Returns false if `plan` is unsupported.
bool try_fill_params(const Plan& plan, int adjacent, RepeatParams& params) {
  if (plan.rank > kMaxRank || plan.count_mapped_axes(0, plan.rank) > kMaxRepeats) return false;
  const int unit = kMaxWordBytes / adjacent;
  uint64_t dst_offsets = reinterpret_cast<uintptr_t>(plan.dst);
  uint64_t src_offsets = reinterpret_cast<uintptr_t>(plan.src);
  int64_t result_count = 1;
  int repeats = 0;
  for (int a = plan.rank - 1; a >= 0; --a, ++params.rank) {
    Axis axis = plan.axes[a];
    int factor = axis.is_mapped() ? get_repeat_factor(axis.map) : 1;
    if (factor == 0) return false;
    if (params.rank == 0 && adjacent > 1) {
      const int64_t elements_per_thread = unit / plan.inner_bytes;
      if (axis.size % elements_per_thread != 0) return false;
      axis = {axis.size / elements_per_thread, unit, kMaxWordBytes, {}};
      factor /= adjacent;
      if (factor > kMaxRepeatVectorStride) return false;
    }
    if (factor > 1) {
      params.factors[repeats] = factor;
      params.steps[repeats++] = axis.src_stride;
    }
    result_count *= axis.size;
    if (result_count > INT32_MAX) return false;
    params.sizes[params.rank] = IntDivider(axis.size);
    params.dst_strides[params.rank] = axis.dst_stride;
    params.src_strides[params.rank] = axis.src_stride * factor;
    dst_offsets |= axis.size > 1 ? axis.dst_stride : 0;
    src_offsets |= axis.src_stride;
  }
  params.result_count = static_cast<int>(result_count);
  const int64_t term_count = int64_t{params.factors[0]} * params.factors[1] * params.factors[2];
  const bool has_enough_parallelism =
      term_count <= kMaxSerialTerms || result_count >= kSaturatingBlockCount * kThreads / 2;
  return has_enough_parallelism && dst_offsets % unit == 0 && src_offsets % kMaxWordBytes == 0;
}

template <class T, int kAdjacent = kMaxWordBytes / sizeof(T)>
bool try_launch_kernel(const Plan& plan, int adjacent, Stream stream) {
  if constexpr (kAdjacent > 1) {
    if (adjacent < kAdjacent) return try_launch_kernel<T, kAdjacent / 2>(plan, adjacent, stream);
  }
  RepeatParams params{plan.dst, plan.src};
  if (!try_fill_params(plan, kAdjacent, params)) return false;
  launch_kernel(gather_backward_repeat_kernel<T, kAdjacent>,
                ceil_div<int64_t>(params.result_count, kThreads), kThreads, 0, stream, params);
  return true;
}

}  // namespace

bool try_gather_backward_repeat(const Plan& plan, DType dtype, const LaunchContext& context) {
  const Stream stream = context.stream;
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kCount = kMaxWordBytes / sizeof(T);
    if (plan.word_bytes == kMaxWordBytes)
      return try_launch_kernel<T>(plan.split_inner_bytes(kMaxWordBytes), 1, stream);
    if (plan.rank == 0 || plan.inner_bytes != sizeof(T)) return false;
    const Axis& axis = plan.axes[plan.rank - 1];
    const int factor = axis.is_mapped() ? get_repeat_factor(axis.map) : 0;
    const bool dense = axis.src_stride == plan.inner_bytes &&
                       (axis.size == 1 || axis.dst_stride == plan.inner_bytes);
    const bool fits = factor > 1 && (factor % kCount == 0 || kCount % factor == 0);
    return dense && fits && try_launch_kernel<T>(plan, std::min(factor, kCount), stream);
  });
}

}  // namespace torch_resize::cuda
