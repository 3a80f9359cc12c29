// The resample for an innermost channel axis, as in channels_last. All channels of a pixel share
// their weights, so a thread loads its taps directly from global memory, as vectors of channels.
#include "cuda/common/indexer.cuh"
#include "cuda/resample/row_filter.cuh"
#include "cuda/resample/tuning.h"

namespace torch_resize::cuda {
namespace {

// The coordinates in a thread's index, fastest first: vector within a chunk of channels, column,
// chunk, row tile, depth, plane, sample.
struct ChannelsParams {
  Geometry geometry;
  IntDivider vectors;  // The number of vectors in a chunk.
  IntDivider chunk_count;
  IntDivider row_tile_count;
  IntDivider positions;  // The number of planes in one sample.
  int32_t rows_per_thread;
  uint32_t item_count;
  // A block owns 2^item_bits work items. Each item has 2^(column_bits + row_bits) threads, its
  // lanes, which divide the column's taps into 2^column_bits parts and the group's taps into
  // 2^row_bits.
  int item_bits;
  int column_bits;
  int row_bits;
};

constexpr int kChannelsThreads = 128;

// A thread owns Reader::kCount channels of one column, in a row tile of `rows_per_thread`
// consecutive row groups. In each row of src that a group reads, it filters the column's taps,
// kTaps at a time, and adds the result to the group's four rows. A block owns 2^item_bits such
// items.
template <class T, class Reader, int kTaps, bool kKeepsConstants>
__global__ void __launch_bounds__(kChannelsThreads,
                                  kKeepsConstants || sizeof(GroupSums<T, Reader::kCount>) > 64 ? 5
                                                                                               : 6)
    resample_channels_kernel(const __grid_constant__ ChannelsParams params) {
  using S = Acc<T>;
  constexpr int kCount = Reader::kCount;
  constexpr bool kVectors = std::is_empty_v<Reader>;
  const Geometry& geometry = params.geometry;
  const int lane = threadIdx.x >> params.item_bits;
  const uint32_t item = (blockIdx.x << params.item_bits) + threadIdx.x % (1 << params.item_bits);
  uint32_t remaining_index = std::min(item, params.item_count - 1);
  const int vector = params.vectors.pop_remainder(remaining_index);
  const int column = geometry.columns.count.pop_remainder(remaining_index);
  const int chunk_start =
      params.chunk_count.pop_remainder(remaining_index) * params.vectors.value * kCount;
  const int first_group =
      params.row_tile_count.pop_remainder(remaining_index) * params.rows_per_thread;
  const int slice = geometry.depth.count.pop_remainder(remaining_index);
  const int position = params.positions.pop_remainder(remaining_index);
  const int sample = remaining_index;
  Offsets plane = geometry.compute_offsets(sample, position);
  plane.dst += slice * geometry.depth.dst_stride + column * geometry.columns.dst_stride;

  // Single elements are interleaved among the threads, so that a warp's loads coalesce.
  const int channel = chunk_start + vector * (kVectors ? kCount : 1);
  Reader reader;
  if constexpr (kVectors) {
    plane.src += channel;
  } else {
    const auto get_offset = [&](int c) {
      return std::min(c, geometry.channels.size - 1) * geometry.channels.src_stride;
    };
#pragma unroll
    for (int e = 0; e < kCount; ++e)
      reader.offsets[e] = get_offset(channel + e * params.vectors.value);
    reader.prefetched = get_offset(chunk_start + vector * kCount);
  }

  wait_for_grid_dependency();
  const TapRange columns = geometry.columns.get_tap_range(sample, column);
  const TapRange depth = geometry.depth.get_tap_range(sample, slice);
  const int lane_count = 1 << (params.column_bits + params.row_bits);
#pragma unroll 1
  for (int group = first_group;
       group < std::min<int>(first_group + params.rows_per_thread, geometry.rows.count.value);
       ++group) {
    const TapRange rows = geometry.rows.get_tap_range<kGroup>(sample, group);
    const int taps_per_row_lane = (rows.count + (1 << params.row_bits) - 1) >> params.row_bits;
    const int begin = (lane >> params.column_bits) * taps_per_row_lane;
    const int end = std::min(begin + taps_per_row_lane, rows.count);
    const T* const start = reinterpret_cast<const T*>(geometry.src) + plane.src +
                           int64_t{rows.first} * geometry.rows.src_stride;
    GroupAccumulator<T, kCount, kKeepsConstants> accumulator;
    if constexpr (kTaps == 0) {
      add_rows(accumulator, geometry, reader, InnerTaps<T, 0>(start), rows, begin, end);
    } else {
#pragma unroll 1
      for (int d = 0; d < depth.count; ++d) {
        const S factor = geometry.depth.tap_ranges
                             ? static_cast<const S*>(
                                   geometry.weight_vectors)[size_t{4} * depth.weight_vector + d]
                             : 1;
        if (factor == 0) continue;
#pragma unroll 1
        for (int k = lane % (1 << params.column_bits) * kTaps; k < columns.count;
             k += kTaps << params.column_bits) {
          const InnerTaps<T, kTaps> inner(geometry,
                                          start + (depth.first + d) * geometry.depth.src_stride,
                                          columns, geometry.columns.src_stride, k, factor);
          add_rows(accumulator, geometry, reader, inner, rows, begin, end);
        }
      }
    }
    if (lane_count > 1) {
      S values[kGroup * kCount];
      memcpy(values, &accumulator.sums, sizeof(values));
      sum_across_lanes(values, lane, lane_count, 1 << params.item_bits);
      memcpy(&accumulator.sums, values, sizeof(values));
      if constexpr (kKeepsConstants) {
        __syncthreads();  // The two reductions use the same shared memory.
        sum_across_lanes(accumulator.common, lane, lane_count, 1 << params.item_bits);
      }
    }
    if (lane > 0 || item >= params.item_count) return;

    GroupSums<T, kCount> sums = accumulator.get_sums();
    const GroupTarget target =
        GroupTarget::make_target(geometry, plane.dst, group, rows, columns.filled | depth.filled);
    apply_fill(sums, geometry, target, 0);
    if constexpr (kVectors) {
      store_group<false>(sums, geometry, target, channel);
    } else {
#pragma unroll
      for (int e = 0; e < kCount; ++e) {
        GroupSums<T, 1> one;
#pragma unroll
        for (int r = 0; r < kGroup; ++r) one.rows[r].values[0] = sums.rows[r].values[e];
        const int c = channel + e * params.vectors.value;
        if (c < geometry.channels.size)
          store_group<true>(one, geometry, target, c * geometry.channels.dst_stride);
      }
    }
  }
}

template <class T, bool kKeepsConstants>
void launch_channels(const ChannelsParams& params, bool vectors, int taps_per_iteration,
                     Stream stream) {
  const auto launch_variant = [&](auto reader, auto taps) {
    using Reader = decltype(reader);
    using Accumulator = GroupAccumulator<T, Reader::kCount, kKeepsConstants>;
    const size_t lane_bytes =
        kKeepsConstants ? sizeof(Accumulator::common) : sizeof(Accumulator::sums);
    const bool has_lanes = params.column_bits + params.row_bits > 0;
    launch_kernel<LaunchOrder::kProgrammatic>(
        resample_channels_kernel<T, Reader, taps.value, kKeepsConstants>,
        ceil_div<int64_t>(params.item_count, 1 << params.item_bits), kChannelsThreads,
        has_lanes ? kChannelsThreads * lane_bytes : 0, stream, params);
  };
  using std::integral_constant;
  if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
    if (vectors) {
      if (taps_per_iteration == 0)
        return launch_variant(WideReader<T>{}, integral_constant<int, 0>{});
      if (taps_per_iteration == 2)
        return launch_variant(WideReader<T>{}, integral_constant<int, 2>{});
      return launch_variant(WideReader<T>{}, integral_constant<int, 4>{});
    }
  }
  launch_variant(ElementReader<T>{}, integral_constant<int, 2>{});
}

}  // namespace

bool try_resample_channels(const ResampleProblem& problem, bool vectors,
                           const LaunchContext& context) {
  const Plan& plan = problem.plan;
  const ResampleRoles roles(plan, /*rows_first=*/true);
  std::optional<Geometry> geometry = make_geometry(problem, roles);
  if (!geometry || (vectors && !geometry->has_channel_vectors(plan.inner_bytes))) return false;
  // The first and last index of a backward pass sum all outputs that are clamped to them, so the
  // term count of a corner pixel is the product of the counts on two axes. With a scale tensor, the
  // host cannot determine that count.
  const bool has_corners = problem.transposed && roles.columns >= 0;
  if (has_corners && plan.axes[roles.columns].filter->reads_tensors()) return false;

  ChannelsParams params{};
  const int count = vectors ? kMaxWordBytes / plan.inner_bytes : ElementReader<float>::kCount;
  const int64_t vector_count = ceil_div<int64_t>(geometry->channels.size, count);
  params.vectors =
      IntDivider(roles.columns >= 0 ? choose_vectors_per_chunk(vector_count) : vector_count);
  params.chunk_count = IntDivider(vector_count / params.vectors.value);
  params.positions = IntDivider(geometry->count_planes());
  const int64_t groups = geometry->rows.count.value;
  const int64_t per_group = vector_count * geometry->columns.size * geometry->depth.size *
                            params.positions.value * plan.samples.count;
  if (per_group > get_max_offset() / groups) return false;

  const int64_t column_taps = get_max_taps(problem, roles.columns);
  const int64_t row_taps = get_max_row_taps(problem, roles.rows);
  const int taps_per_iteration = !vectors ? 2 : roles.columns < 0 ? 0 : column_taps <= 2 ? 2 : 4;
  double loads = static_cast<double>(column_taps) * static_cast<double>(row_taps) *
                 get_max_taps(problem, roles.depth);
  // Each item has 2^bits lanes. Lanes shorten a block's run time, so the taps that it shares with
  // adjacent blocks are still in L2 when those blocks load them. Lanes also raise the occupancy if
  // there are fewer than `resident` items.
  const int64_t resident = kSaturatingBlockCount * kChannelsThreads;
  const auto estimate_tap_count = [&](int a, int group) {
    return a < 0 || !plan.axes[a].filter
               ? 1
               : problem.get_band(plan.axes[a]).get_max_range_length(group);
  };
  int bits = 0;
  for (double taps_per_lane = std::min<double>(estimate_tap_count(roles.columns, 1), column_taps) *
                              std::min<double>(estimate_tap_count(roles.rows, kGroup), row_taps);
       bits < kChannelsMaxLaneBits &&
       taps_per_lane > (per_group * groups << bits < resident ? kChannelsLaneTapsLowOccupancy
                                                              : kChannelsLaneTaps);
       taps_per_lane /= 2) {
    ++bits;
  }
  params.column_bits = std::min(bits, floor_log2_of_min(estimate_tap_count(roles.columns, 1) /
                                                            std::max(taps_per_iteration, 1),
                                                        kChannelsThreads));
  params.row_bits = bits - params.column_bits;
  params.item_bits = floor_log2_of_min(kChannelsThreads >> bits, kChannelsThreads);
  loads /= 1 << bits;
  // With fewer than 2 * `resident` threads and more than kChannelsMaxLoadsLowOccupancy loads per
  // thread, one pass per axis is faster.
  const bool has_low_occupancy = roles.columns >= 0 && loads > kChannelsMaxLoadsLowOccupancy &&
                                 per_group * groups << bits < 2 * resident;
  const int64_t row_terms = count_max_terms(problem, roles.rows);
  const int64_t serial_terms =
      std::min(row_terms, ceil_div<int64_t>(std::max(row_taps, row_terms), 1 << params.row_bits)) *
      ceil_div<int64_t>(column_taps, std::max(taps_per_iteration, 1) << params.column_bits) *
      count_max_terms(problem, roles.depth);
  if (has_low_occupancy || is_latency_bound(problem, loads) || serial_terms > kMaxSerialTaps)
    return false;
  // More row groups per thread amortize the thread's setup.
  const int64_t max_length = bits > 0 ? 1
                                      : std::min<int64_t>(kChannelsTargetLoads / loads,
                                                          per_group * groups / (4 * resident));
  params.row_tile_count =
      IntDivider(ceil_div(groups, std::clamp<int64_t>(max_length, 1, kChannelsMaxRowGroups)));
  params.rows_per_thread =
      static_cast<int32_t>(ceil_div<int64_t>(groups, params.row_tile_count.value));
  params.item_count = static_cast<uint32_t>(per_group * params.row_tile_count.value);
  if (!write_tables(*geometry, problem, roles, context)) return false;
  params.geometry = *geometry;

  visit_resample_dtype(problem.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto launch_for_direction =
        problem.transposed ? launch_channels<T, false> : launch_channels<T, kStoresAccumulator<T>>;
    launch_for_direction(params, vectors, taps_per_iteration, context.stream);
  });
  return true;
}

}  // namespace torch_resize::cuda
