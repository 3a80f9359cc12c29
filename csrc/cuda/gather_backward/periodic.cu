// The gather backward of a periodic map in a plan for which needs_merge_path() is true, as for
// tiling or wide reflection padding.
#include "cuda/common/indexer.cuh"
#include "cuda/gather_backward/kernels.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kPerThread = 8;

struct PeriodicParams {
  Plan plan;               // The plan's last axis is the mapped one.
  IntDivider chunk_count;  // The number of chunks per row.
  int32_t dst_stride;      // Both strides are in elements.
  int32_t src_stride;
};

// A block owns kThreads * kPerThread sources of one row, and a thread owns every kThreads-th of
// those. The preimages of a thread's sources usually have the same stride as the sources, and are
// then derived from the first source's preimage.
template <class T>
__global__ void __launch_bounds__(kThreads)
    gather_backward_periodic_kernel(const __grid_constant__ PeriodicParams params) {
  constexpr int kLastSourceOffset = (kPerThread - 1) * kThreads;
  const Plan& plan = params.plan;
  const IndexMap& map = plan.axes[plan.rank - 1].map;
  const uint32_t n = map.in_size;
  const uint32_t first =
      params.chunk_count.get_remainder(blockIdx.x) * (kThreads * kPerThread) + threadIdx.x;
  Offsets row{0, 0};
  AxisRange{plan, 0, plan.rank - 1}.for_each_coordinate(
      params.chunk_count.get_quotient(blockIdx.x), [&](const Axis& axis, int64_t i) {
        row = {row.dst + i * axis.dst_stride, row.src + i * axis.src_stride};
      });
  const char* const src = keep_in_register(plan.src + row.src);
  char* const dst = keep_in_register(plan.dst + row.dst);
  const auto get_source_preimage = [&](uint32_t j) {
    return map.periodic.get_preimage(j, n, map.out_size);
  };
  const int32_t step = map.get_preimage_step();

  const Preimage preimage = get_source_preimage(std::min(first, n - 1));
  const Preimage last = get_source_preimage(std::min(first + kLastSourceOffset, n - 1));
  const bool regular =
      first > 0 && first + kLastSourceOffset < n - 1 && last.count == preimage.count &&
      last.split == preimage.split &&
      (preimage.split == 0 || last.first - preimage.first == kLastSourceOffset) &&
      (preimage.split == preimage.count || preimage.second - last.second == kLastSourceOffset);
  if (regular) {
    Accumulator<T, kPerThread> sums;
#pragma unroll 2
    for (int k = 0; k < preimage.count; ++k) {
      const int32_t offset = preimage.get_output_index(k, step) * params.src_stride;
      const int32_t term_stride = (k < preimage.split ? kThreads : -kThreads) * params.src_stride;
#pragma unroll
      for (int e = 0; e < kPerThread; ++e)
        sums.sums.values[e] += upcast_to_acc(load_global<T>(src, offset + e * term_stride));
    }
#pragma unroll
    for (int e = 0; e < kPerThread; ++e) {
      store_global(dst, downcast_from_acc<T>(sums.sums.values[e]),
                   (first + e * kThreads) * params.dst_stride);
    }
    return;
  }
#pragma unroll 1
  for (uint32_t j = first; j < n && j <= first + kLastSourceOffset; j += kThreads) {
    const Preimage source_preimage = get_source_preimage(j);
    Acc<T> sum{};
    for (int k = 0; k < source_preimage.count; ++k)
      sum += upcast_to_acc(
          load_global<T>(src, source_preimage.get_output_index(k, step) * params.src_stride));
    store_global(dst, downcast_from_acc<T>(sum), j * params.dst_stride);
  }
}

}  // namespace

bool try_gather_backward_periodic(const Plan& full_plan, DType dtype,
                                  const LaunchContext& context) {
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    PeriodicParams params{full_plan.split_inner_bytes(sizeof(T))};
    Plan& plan = params.plan;
    if (plan.count_mapped_axes(0, plan.rank) != 1 || full_plan.inner_bytes >= kMaxWordBytes)
      return false;
    // Channels are treated as rows. The blocks of all channels but the first read the same data
    // again, at best from L2.
    Axis* const last = plan.axes + plan.rank - 1;
    std::swap(*std::find_if(plan.axes, last, [](const Axis& axis) { return axis.is_mapped(); }),
              *last);
    const IndexMap& map = last->map;
    const int64_t chunk_count = ceil_div<int64_t>(map.in_size, kThreads * kPerThread);
    const int64_t block_count = chunk_count * plan.count_positions(0, plan.rank - 1);
    const bool has_short_segments =
        map.out_size / map.in_size <= kMaxSerialTerms || block_count >= kSaturatingBlockCount;
    if (map.kind != IndexMap::Kind::kPeriodic || map.has_negation() || !has_short_segments ||
        get_max_extent(plan) > get_max_offset() * plan.inner_bytes) {
      return false;
    }
    params.chunk_count = IntDivider(chunk_count);
    params.dst_stride = static_cast<int32_t>(last->dst_stride / plan.inner_bytes);
    params.src_stride = static_cast<int32_t>(last->src_stride / plan.inner_bytes);
    launch_kernel(gather_backward_periodic_kernel<T>, block_count, kThreads, 0, context.stream,
                  params);
    return true;
  });
}

}  // namespace torch_resize::cuda
