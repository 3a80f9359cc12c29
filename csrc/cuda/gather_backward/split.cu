// The gather backward for segments that exceed the limits of the tiled kernel, as a split
// reduction: several threads share a segment and add their sums in a fixed reduction tree, which
// makes the result deterministic. With 64-bit indices it is also the generic fallback.

#include "cuda/common/indexer.cuh"

#include "cuda/gather_backward/kernels.cuh"
#include "cuda/gather_backward/tuning.h"

namespace torch_resize::cuda {
namespace {

// A 64-bit indexer for any plan. The strides of `plan` are in elements.
struct Indexer64 {
  using Offset = int64_t;

  Plan plan;

  template <class Visit>
  __device__ void for_each_coordinate(int64_t index, const Visit& visit) const {
    AxisRange{plan, 0, plan.rank}.for_each_coordinate(index, visit);
  }
};

template <class Axes>
constexpr int kMaxMapped = std::is_same_v<Axes, Indexer64> ? kMaxAxes - 1 : 3;

// The number of loads that a thread has in flight.
template <int kCount>
constexpr int kUnroll = kCount == 1 ? 16 : 4;

// A *result* is kCount consecutive elements of dst, and its *workers* are the threads that share
// its segment. The segment is a set of *term ranges*: the preimage on one mapped axis, for each
// combination of preimage indices on the others. Workers form subgroups. Each subgroup processes
// different ranges, and divides each among its threads. All counts are powers of two:
//
//   2^worker_bits    workers for each result, of which
//   2^block_bits     are in one block, so that `split_count` blocks share the result;
//   2^range_bits     workers in a subgroup;
//   2^adjacent_bits  consecutive results, assigned to consecutive threads for coalesced loads.
//
// threadIdx.x decomposes into these indices, fastest-varying first: the adjacent result, the
// worker, and the group of adjacent results.
template <class Axes>
struct SplitParams {
  using Offset = typename Axes::Offset;

  char* dst;
  const char* src;
  Axes axes;
  int64_t result_count;
  IntDivider split_count;
  int adjacent_bits;
  int block_bits;
  int worker_bits;
  int range_bits;
  // True if term ranges are on the innermost mapped axis, and false if they are on the next outer
  // one.
  bool ranges_are_innermost;
  // Whether all elements of a vector of terms belong to one element of dst.
  bool reduces_vector;
  // The axis of the term ranges first, and then the other mapped axes, innermost first.
  PreimageStride<Offset> strides[kMaxMapped<Axes>];

  template <class T, int kCount>
  __device__ void store_result(Offset dst_offset, const Accumulator<T, kCount>& totals) const {
    char* const target = dst + static_cast<int64_t>(dst_offset) * sizeof(T);
    reduces_vector ? store_global(target, totals.template reduce_adjacent<kCount>().round_sums())
                   : store_global(target, totals.round_sums());
  }
};

// Adds terms begin, begin + 2^stride_bits, ... to `totals`, out of `count` terms that are `step`
// bytes apart.
template <class T, int kCount>
__device__ void add_terms(Accumulator<T, kCount>& totals, const char* src, int64_t step, int count,
                          int begin, int stride_bits, Acc<T> sign) {
  src += begin * step;
  step *= int64_t{1} << stride_bits;
#pragma unroll 1
  for (int remaining_count = ((count - 1 - begin) >> stride_bits) + 1; remaining_count > 0;
       remaining_count -= kUnroll<kCount>) {
    AlignedVector<T, kCount> terms[kUnroll<kCount>] = {};
#pragma unroll
    for (int b = 0; b < kUnroll<kCount>; ++b, src += step) {
      if (b < remaining_count) terms[b] = load_global<AlignedVector<T, kCount>>(src);
    }
#pragma unroll
    for (int b = 0; b < kUnroll<kCount>; ++b) totals.add_vector(terms[b], sign);
  }
}

// Adds the terms of `segment` that are assigned to `worker` to `totals`.
template <class T, int kCount, class Axes, class Segment>
__device__ void add_worker_terms(Accumulator<T, kCount>& totals, const SplitParams<Axes>& params,
                                 Segment& segment, int worker) {
  using Offset = typename Axes::Offset;
  const Preimage inner_preimage =
      params.ranges_are_innermost ? segment.preimage[0] : segment.preimage[1];
  if (!params.ranges_are_innermost)
    segment.preimage[1] = segment.preimage[0];  // Match the order of params.strides.
  // Assign consecutive addresses to consecutive workers.
  const int subgroup_bits = params.worker_bits - params.range_bits;
  const int subgroup =
      params.ranges_are_innermost ? worker >> params.range_bits : worker % (1 << subgroup_bits);
  const int rank =
      params.ranges_are_innermost ? worker % (1 << params.range_bits) : worker >> subgroup_bits;

  Offset range_count = 1;
#pragma unroll
  for (int k = 1; k < kMaxMapped<Axes>; ++k) range_count *= segment.preimage[k].count;
#pragma unroll 1
  for (Offset range_index = subgroup; range_index < range_count;
       range_index += 1 << subgroup_bits) {
    Offset start = segment.src;
    Acc<T> sign = 1;
    Offset remaining_index = range_index;
#pragma unroll
    for (int k = 1; k < kMaxMapped<Axes>; ++k) {
      const Preimage& preimage = segment.preimage[k];
      const bool last =
          k + 1 == kMaxMapped<Axes> || remaining_index < static_cast<Offset>(preimage.count);
      const Offset next = last ? 0 : remaining_index / preimage.count;
      const auto i = static_cast<int>(remaining_index - next * preimage.count);
      remaining_index = next;
      start += params.strides[k].get_offset(preimage, i);
      sign = params.strides[k].apply_sign(preimage, i, sign);
    }
    const PreimageStride<Offset>& stride = params.strides[0];
    // Iterate over the one or two progressions of `inner_preimage`.
#pragma unroll 1
    for (int k = 0; k < inner_preimage.count;
         k = k < inner_preimage.split ? inner_preimage.split : inner_preimage.count) {
      add_terms(totals,
                params.src +
                    static_cast<int64_t>(start + stride.get_offset(inner_preimage, k)) * sizeof(T),
                static_cast<int64_t>(stride.stride) * stride.step * sizeof(T),
                (k < inner_preimage.split ? inner_preimage.split : inner_preimage.count) - k, rank,
                params.range_bits, stride.apply_sign(inner_preimage, k, sign));
    }
  }
}

// A thread is one worker of one result, and a block owns one split of kThreads >> block_bits
// results. The workers perform a tree reduction in shared memory. If split_count > 1, the sums are
// written to `partial`.
template <class T, int kCount, class Axes>
__global__ void __launch_bounds__(kThreads, std::is_same_v<Axes, Indexer64> ? 2 : 4)
    gather_backward_split_kernel(const __grid_constant__ SplitParams<Axes> params,
                                 Accumulator<T, kCount>* partial) {
  __shared__ AlignedVector<Acc<T>, kCount> tree[kThreads];
  const int adjacent = 1 << params.adjacent_bits;
  const int in_block = (threadIdx.x >> params.adjacent_bits) % (1U << params.block_bits);
  const int group = threadIdx.x >> (params.adjacent_bits + params.block_bits);
  const int split = params.split_count.get_remainder(blockIdx.x);
  const int64_t result =
      int64_t{params.split_count.get_quotient(blockIdx.x)} * (kThreads >> params.block_bits) +
      group * adjacent + (threadIdx.x & (adjacent - 1));

  Segment<typename Axes::Offset, kMaxMapped<Axes>> segment(
      params.axes, std::min(result, params.result_count - 1));
  Accumulator<T, kCount> totals;
  const int worker = (split << params.block_bits) + in_block;
  if (result < params.result_count) add_worker_terms(totals, params, segment, worker);

#pragma unroll 1
  for (int half = (1 << params.block_bits) / 2; half > 0; half /= 2) {
    if (half <= in_block && in_block < 2 * half) tree[threadIdx.x] = totals.sums;
    __syncthreads();
    if (in_block < half) totals.merge_sums(tree[threadIdx.x + half * adjacent]);
  }
  if (in_block > 0 || result >= params.result_count) return;
  if (!partial) return params.store_result(segment.dst, totals);
  partial[split * params.result_count + result] = totals;
}

// A thread owns one result, and adds its `split_count` partial sums in order. A block owns
// kWarpSize consecutive results.
template <class T, int kCount, class Axes>
__global__ void gather_backward_add_partials_kernel(
    const __grid_constant__ SplitParams<Axes> params, const Accumulator<T, kCount>* partial) {
  const int64_t result = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (result >= params.result_count) return;
  Accumulator<T, kCount> totals;
#pragma unroll 8
  for (uint32_t split = 0; split < params.split_count.value; ++split) {
    totals.merge_sums(partial[split * params.result_count + result].sums);
  }
  typename Axes::Offset dst = 0;
  params.axes.for_each_coordinate(result,
                                  [&](const auto& axis, auto j) { dst += j * axis.dst_stride; });
  params.store_result(dst, totals);
}

// `inner_bytes` is the value of plan.inner_bytes before the inner blocks were split into vectors.
template <class T, int kCount, class Axes>
void launch_split(const Plan& plan, const Axes& axes, int64_t inner_bytes, bool reduces_vector,
                  const LaunchContext& context) {
  constexpr int kBytes = sizeof(T) * kCount;
  SplitParams<Axes> params{plan.dst, plan.src, axes, plan.count_positions(0, plan.rank)};
  params.reduces_vector = reduces_vector;

  int64_t lengths[kMaxAxes] = {1, 1};
  int64_t term_count = 1;
  for (int a = plan.rank - 1, mapped_count = 0; a >= 0; --a) {
    if (!plan.axes[a].is_mapped()) continue;
    lengths[mapped_count] = estimate_segment_length(plan, a, a + 1);
    term_count *= lengths[mapped_count];
    params.strides[mapped_count++] = PreimageStride<typename Axes::Offset>(plan.axes[a], sizeof(T));
  }

  // A low term count per thread shortens the last wave of blocks, and the requested worker count is
  // raised to give kSaturatingBlockCount blocks. Tuned on an H100 with the gradient of a broadcast
  // and the large scale factors of the `sweep` benchmark.
  constexpr int64_t kTermsPerThread = kCount == 1 ? kScalarTermsPerThread : kVectorTermsPerThread;
  const int64_t requested_workers =
      std::max({estimate_segment_length(plan, 0, plan.rank) / kTermsPerThread,
                kSaturatingBlockCount * kThreads / params.result_count});
  params.adjacent_bits =
      floor_log2_of_min(inner_bytes / kBytes, std::min(kCacheLineBytes / kBytes, kWarpSize));
  const int max_block_bits = floor_log2_of_min(kThreads, kThreads) - params.adjacent_bits;
  // Consecutive workers should together read a full cache line of vectors, or a sector of single
  // elements.
  const int64_t min_count =
      std::min<int64_t>(lengths[0], (kCount == 1 ? kSectorBytes : kCacheLineBytes) /
                                        (kBytes << params.adjacent_bits));
  params.worker_bits = floor_log2_of_min(
      std::max(std::min(requested_workers, term_count / kUnroll<kCount>), min_count),
      1 << (max_block_bits + kMaxSegmentSplitBits));
  params.block_bits = std::min(params.worker_bits, max_block_bits);
  params.split_count = IntDivider(1 << (params.worker_bits - params.block_bits));

  // Prefer term ranges of at least kUnroll terms, so that a worker has kUnroll loads in flight.
  const int worker_count = 1 << params.worker_bits;
  params.ranges_are_innermost = lengths[1] < kUnroll<kCount> && lengths[1] <= lengths[0];
  if (params.ranges_are_innermost) {
    params.range_bits =
        floor_log2_of_min(std::max(lengths[0] / kUnroll<kCount>, min_count), worker_count);
  } else {
    std::swap(params.strides[0], params.strides[1]);
    // Use one subgroup for each term range, rounded up from three quarters of a power of two. A
    // subgroup's second range would share its sectors with the first ranges, and load them from
    // memory again.
    params.range_bits =
        params.worker_bits - floor_log2_of_min(term_count / lengths[1] * 4 / 3, worker_count);
  }

  using Partial = Accumulator<T, kCount>;
  const int64_t split_count = params.split_count.value;
  auto* partial = static_cast<Partial*>(
      split_count > 1
          ? context.allocate_workspace(split_count * params.result_count * sizeof(Partial))
          : nullptr);
  launch_kernel(gather_backward_split_kernel<T, kCount, Axes>,
                ceil_div<int64_t>(params.result_count, kThreads >> params.block_bits) * split_count,
                kThreads, 0, context.stream, params, partial);
  if (!partial) return;
  launch_kernel(gather_backward_add_partials_kernel<T, kCount, Axes>,
                ceil_div<int64_t>(params.result_count, kWarpSize), kWarpSize, 0, context.stream,
                params, partial);
}

template <class T, int kCount>
bool try_launch_32_bit(const Plan& full_plan, bool reduces_vector, const LaunchContext& context) {
  const Plan plan = full_plan.split_inner_bytes(sizeof(T) * kCount);
  double terms = 1;
  for (int a = 0; a < plan.rank; ++a)
    terms *= plan.axes[a].is_mapped() ? plan.axes[a].map.out_size : 1;
  if (plan.count_mapped_axes(0, plan.rank) > kMaxMapped<PlanIndexer> || terms > get_max_offset())
    return false;
  const std::optional<PlanIndexer> axes =
      make_indexer(plan, MapQuery::kPreimage, sizeof(T), context);
  if (axes) launch_split<T, kCount>(plan, *axes, full_plan.inner_bytes, reduces_vector, context);
  return axes.has_value();
}

// If the innermost axis repeats each element over an integer number of aligned 16-byte vectors,
// returns the equivalent plan with those vectors as its terms. Otherwise returns nullopt.
std::optional<Plan> try_vectorize_terms(Plan plan, int64_t element_bytes) {
  if (plan.rank == 0 || plan.inner_bytes != element_bytes) return std::nullopt;
  Axis& axis = plan.axes[plan.rank - 1];
  const int64_t repeat_bytes = axis.is_mapped() ? get_repeat_factor(axis.map) * element_bytes : 0;
  uint64_t offsets = reinterpret_cast<uintptr_t>(plan.src) | repeat_bytes;
  for (int a = 0; a < plan.rank - 1; ++a) offsets |= plan.axes[a].src_stride;
  if (repeat_bytes == 0 || axis.src_stride != element_bytes || offsets % kMaxWordBytes != 0)
    return std::nullopt;
  axis.map = make_repeat_map(axis.size, repeat_bytes / kMaxWordBytes);
  axis.src_stride = plan.inner_bytes = kMaxWordBytes;
  return plan;
}

}  // namespace

bool try_gather_backward_split(const Plan& full_plan, DType dtype, const LaunchContext& context) {
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kCount = kMaxWordBytes / sizeof(T);
    const bool wide = full_plan.word_bytes == kMaxWordBytes;
    const std::optional<Plan> vectors =
        wide ? full_plan : try_vectorize_terms(full_plan, sizeof(T));
    return vectors ? try_launch_32_bit<T, kCount>(*vectors, !wide, context)
                   : try_launch_32_bit<T, 1>(full_plan, false, context);
  });
}

void gather_backward_generic(const Plan& full_plan, DType dtype, const LaunchContext& context) {
  visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    const Plan plan = full_plan.split_inner_bytes(sizeof(T));
    Indexer64 axes{plan};
    for (Axis& axis : axes.plan.axes) axis.dst_stride /= sizeof(T), axis.src_stride /= sizeof(T);
    launch_split<T, 1>(plan, axes, full_plan.inner_bytes, false, context);
  });
}

}  // namespace torch_resize::cuda
