// The fallback resample. It supports any problem with one filter, uses 64-bit indices, and computes
// each weight where it is used.
#include "cuda/resample/kernels.cuh"

namespace torch_resize::cuda {
namespace {

// The maximum number of elements that a thread owns. They all have the same weights.
constexpr int kBatch = 8;

struct DirectAxis {
  int64_t size = 1;
  int64_t dst_stride = 0;  // Both strides are in elements.
  int64_t src_stride = 0;
};

struct DirectParams {
  char* dst;
  const char* src;
  const char* addend;
  double fill;
  bool transposed;
  bool is_pass;
  int64_t item_count;
  int rank;
  DirectAxis axes[kMaxAxes + 1];  // Innermost first, and the samples last.
  // A thread's elements differ only on this axis. Its entry in `axes` has size ceil(batch_size /
  // kBatch), which is also the index step between those elements.
  int batch_axis;
  int64_t batch_size;
  int filter_axis;
  Filter filter;
  const RowSum* sums;
  // 2^lane_bits threads, 2^stride_bits apart, divide the taps of an element among them.
  int lane_bits;
  int stride_bits;
  Store store;
};

// A thread owns up to kBatch elements of dst that differ only on an axis without a filter. If
// lane_bits > 0, 2^lane_bits threads of a block own the same elements, and each adds a subset of
// their taps.
template <class T>
__global__ void __launch_bounds__(kThreads)
    resample_direct_kernel(const __grid_constant__ DirectParams params) {
  const int lane = (threadIdx.x >> params.stride_bits) % (1 << params.lane_bits);
  const int in_block = params.stride_bits == 0 ? threadIdx.x >> params.lane_bits
                                               : threadIdx.x % (1 << params.stride_bits);
  const int64_t item = int64_t{blockIdx.x} * (blockDim.x >> params.lane_bits) + in_block;
  int64_t remaining_index = std::min(item, params.item_count - 1);
  Offsets base_offsets{0, 0};
  int32_t index = 0;
  int64_t remaining_count = 0;  // batch_size minus the index of this thread's first element.
  int64_t position = 0;
#pragma unroll 1
  for (int a = 0; a < params.rank; ++a) {
    const DirectAxis& axis = params.axes[a];
    position = pop_coordinate(remaining_index, axis.size);
    base_offsets = {base_offsets.dst + position * axis.dst_stride,
                    base_offsets.src + (a == params.filter_axis ? 0 : position * axis.src_stride)};
    if (a == params.batch_axis) remaining_count = params.batch_size - position;
    if (a == params.filter_axis) index = static_cast<int32_t>(position);
  }
  const int64_t sample = position;
  const DirectAxis& batch = params.axes[params.batch_axis];
  int count = 0;
#pragma unroll
  for (int b = 0; b < kBatch; ++b) count += b * batch.size < remaining_count;

  const Band band{Weights(params.filter, sample), params.transposed};
  const RowSum* const row_sums =
      params.sums ? params.sums + sample * params.filter.out_size() : nullptr;
  const RowSum output_row_sum =
      band.transposed ? RowSum{} : band.weights.compute_row_sum(index, row_sums);
  const IndexRange taps = band.get_src_range(index, index);
  AlignedVector<double, kBatch> sums{};
  // Sums in float64 preserve the constants of every narrower type without CommonValues.
  constexpr bool kKeepsConstants = std::is_same_v<T, double>;
  CommonValues<double, kBatch, kKeepsConstants> common[1];
#pragma unroll 1
  for (uint32_t k = lane; k < taps.count; k += 1 << params.lane_bits) {
    const int32_t tap = taps.first + k;
    const double weight = band.transposed ? band.compute_entry(index, tap, row_sums)
                                          : band.weights.compute_weight(index, tap, output_row_sum);
    if (weight == 0) continue;
    const int64_t offset = base_offsets.src + tap * params.axes[params.filter_axis].src_stride;
    T terms[kBatch] = {};
#pragma unroll
    for (int b = 0; b < kBatch; ++b) {
      if (b < count)
        terms[b] =
            load_global<T>(params.src + (offset + b * batch.size * batch.src_stride) * sizeof(T));
    }
#pragma unroll
    for (int b = 0; b < kBatch; ++b)
      sums.values[b] = fma(weight, double{upcast_to_acc(terms[b])}, sums.values[b]);
    if constexpr (kKeepsConstants) common[0].add_taps(bit_cast<decltype(sums)>(terms));
  }
  sum_across_lanes(sums.values, lane, 1 << params.lane_bits, 1 << params.stride_bits);
  if (kKeepsConstants && !params.transposed) {
    __syncthreads();  // The two reductions use the same shared memory.
    sum_across_lanes(common, lane, 1 << params.lane_bits, 1 << params.stride_bits);
    common[0].replace_sums(sums);
  }
  if (lane > 0 || item >= params.item_count) return;
  const bool is_filled = band.is_filled(index);
#pragma unroll
  for (int b = 0; b < kBatch; ++b) {
    if (b >= count) break;
    const int64_t target = base_offsets.dst + b * batch.size * batch.dst_stride;
    const auto sum = static_cast<Acc<T>>(is_filled ? params.fill : sums.values[b]);
    if (sizeof(T) < sizeof(double) && params.store.is_enabled()) {
      const StoreIndex element(target);
      visit_store(params.store,
                  [&](const auto& write) { write(element.pixel_offset, element.channel, sum); });
      continue;
    }
    if (params.is_pass) {
      reinterpret_cast<Acc<T>*>(params.dst)[target] = sum;
      continue;
    }
    T value = downcast_from_acc<T>(sum);
    if (params.addend)
      value = downcast_from_acc<T>(
          upcast_to_acc(load_global<T>(params.addend + target * sizeof(T))) + upcast_to_acc(value));
    reinterpret_cast<T*>(params.dst)[target] = value;
  }
}

// The caller must set `sums`, `lane_bits` and `stride_bits` in the result.
DirectParams make_direct_params(const ResampleProblem& problem) {
  const Plan& plan = problem.plan;
  DirectParams params{plan.dst,        plan.src, problem.addend, problem.fill, problem.transposed,
                      problem.is_pass, 1};
  params.store = problem.store;
  const auto append_axis = [&](int64_t size, int64_t dst_stride, int64_t src_stride) {
    params.axes[params.rank] = {size, dst_stride / plan.inner_bytes, src_stride / plan.inner_bytes};
    return params.rank++;
  };
  for (int a = plan.rank - 1; a >= 0; --a) {
    const Axis& axis = plan.axes[a];
    const int added = append_axis(axis.size, axis.dst_stride, axis.src_stride);
    if (axis.filter) {
      params.filter_axis = added;
      params.filter = *axis.filter;
    } else if (axis.size > params.batch_size) {
      params.batch_size = axis.size;
      params.batch_axis = added;
    }
  }
  if (params.batch_size == 0) {
    params.batch_axis = append_axis(1, 0, 0);
    params.batch_size = 1;
  }
  params.axes[params.batch_axis].size = ceil_div<int64_t>(params.batch_size, kBatch);
  append_axis(plan.samples.count, plan.samples.dst_stride, plan.samples.src_stride);
  for (int a = 0; a < params.rank; ++a) params.item_count *= params.axes[a].size;
  return params;
}

}  // namespace

void resample_direct(const ResampleProblem& problem, const LaunchContext& context) {
  DirectParams params = make_direct_params(problem);
  params.sums = sum_wide_rows(params.filter, problem.plan.samples.count, context);
  const int64_t taps =
      Band{Weights(params.filter), problem.transposed}.get_max_range_length_with_ends(1);
  const bool has_contiguous_taps = params.filter_axis == 0;
  const int64_t saturating_lane_count = std::max<int64_t>(
      kSaturatingBlockCount * kThreads / params.item_count, has_contiguous_taps ? kWarpSize : 1);
  params.lane_bits =
      floor_log2_of_min(std::min<int64_t>(taps / 4, kThreads), saturating_lane_count);
  params.stride_bits =
      has_contiguous_taps ? 0 : floor_log2_of_min(kThreads >> params.lane_bits, kThreads);
  const int64_t block_count = ceil_div<int64_t>(params.item_count, kThreads >> params.lane_bits);
  const int64_t shared =
      params.lane_bits > 0 ? kThreads * sizeof(CommonValues<double, kBatch, true>) : 0;
  visit_resample_dtype(problem.dtype, [&](auto zero) {
    launch_kernel(resample_direct_kernel<decltype(zero)>, block_count, kThreads, shared,
                  context.stream, params);
  });
}

}  // namespace torch_resize::cuda
