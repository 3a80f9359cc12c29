// Selects the gather_backward kernel, and splits long segments across threads. Neither decision
// depends on the thread count, so the summation order is deterministic.
#include <memory>

#include "cpu/common/vec.h"
#include "cpu/gather/api.h"
#include "cpu/gather_backward/kernels.h"
#include "cpu/gather_backward/tuning.h"
#include "index/analysis.h"

namespace torch_resize::cpu {
namespace {

int64_t get_max_extent(const Axis& axis) {
  return axis.is_mapped() ? std::max(axis.map.in_size, axis.map.out_size) : axis.size;
}

// Returns the axis that gather_backward_scatter should divide into chunks, or -1 to use
// gather_backward_rows.
int select_scatter_axis(const Plan& plan, int64_t channel_count) {
  int a = plan.rank - 1;
  int64_t inner = channel_count;
  if (a > 0 && inner * get_max_extent(plan.axes[a]) <= kScatterShortRowElements) {
    do {
      inner *= get_max_extent(plan.axes[a--]);
    } while (a > 0 && inner * get_max_extent(plan.axes[a]) <= kScatterMaxInnerElements);
    return a;
  }
  const Axis& last = plan.axes[a];
  const bool periodic = last.map.kind == IndexMap::Kind::kPeriodic;
  const int64_t row_count = plan.count_positions(0, a);
  const int64_t length = last.is_mapped() ? channel_count * get_max_extent(last) : 0;
  const bool few_rows =
      row_count < kMinRowsForColumnTable && channel_count < kMinRowsForColumnTable;
  const bool few_signals = plan.count_mapped_axes(0, a) == 0 &&
                           length > kMinScatterSignalElements &&
                           row_count * channel_count < kMinSignalsForColumnTable;
  return few_signals || (length > kScatterLongRowElements && (periodic || few_rows)) ? a : -1;
}

// The gradient of a tiling is the sum of its tiles. Splits the first tiled axis into an outer axis
// with a single source and an inner axis without a map. Returns nullopt if no axis can be split.
std::optional<Plan> split_tiled_axis(const Plan& plan) {
  for (int a = 0; a < plan.rank && plan.rank + 1 < kMaxAxes; ++a) {
    const Axis& axis = plan.axes[a];
    const IndexMap& map = axis.map;
    if (map.kind != IndexMap::Kind::kPeriodic || map.periodic.period != axis.size ||
        map.periodic.shift != 0 || map.out_size % axis.size != 0) {
      continue;
    }
    return plan.split_axis(
        a, {1, 0, axis.src_stride * axis.size, make_repeat_map(1, map.out_size / axis.size)},
        {axis.size, axis.dst_stride, axis.src_stride, {}});
  }
  return std::nullopt;
}

template <class T, class Out>
void dispatch_backward(const Plan& plan);

// Computes source j of axis `a` from the partial sums of kSegmentSplitCount equal parts of its
// segment, which run in parallel.
template <class T, class Out>
void sum_split_segment(const Plan& plan, int a, int32_t j) {
  using S = Acc<T>;
  const Preimage preimage = plan.axes[a].map.get_preimage(j);
  Plan first = plan;
  first.src += preimage.first * plan.axes[a].src_stride;
  first.axes[a].size = kSegmentSplitCount;
  first.axes[a].map =
      make_affine_map(kSegmentSplitCount, 0, preimage.count, kSegmentSplitCount, preimage.count);
  Plan second = plan;
  second.dst += j * plan.axes[a].dst_stride;
  int64_t bytes = second.inner_bytes = plan.inner_bytes / sizeof(T) * sizeof(S);
  for (int b = plan.rank - 1; b >= 0; --b) {
    first.axes[b].dst_stride = second.axes[b].src_stride = bytes;
    second.axes[b].map = {};
    bytes *= first.axes[b].size;
  }
  second.axes[a].size = 1;
  second.axes[a].map = make_repeat_map(1, kSegmentSplitCount);
  const std::unique_ptr<S[]> partial_sums(new S[bytes / sizeof(S)]);
  second.src = first.dst = reinterpret_cast<char*>(partial_sums.get());
  dispatch_backward<T, S>(first);
  dispatch_backward<S, Out>(second);
}

// Splits the long segments of axis `a`. Returns false, without writing, unless the segment of one
// of its sources has at least `min_length` terms.
template <class T, class Out>
bool try_long_segments(const Plan& plan, int a) {
  const IndexMap& map = plan.axes[a].map;
  if (map.is_identity() || map.kind == IndexMap::Kind::kPeriodic ||
      map.preimage_end - map.preimage_begin < kMinSplitSegmentLength)
    return false;
  int64_t bytes_per_output = plan.inner_bytes;
  for (int b = 0; b < plan.rank; ++b) {
    const Axis& axis = plan.axes[b];
    if (b != a)
      bytes_per_output *=
          axis.is_mapped() ? axis.map.preimage_end - axis.map.preimage_begin : axis.size;
  }
  if (bytes_per_output == 0) return false;
  const int64_t min_length =
      std::max({kMinSplitSegmentLength, map.out_size / (kSegmentSplitCount / 2),
                kMinTasksPerSplitSegment * kBytesPerTask / bytes_per_output});
  if (min_length > map.preimage_end - map.preimage_begin) return false;

  // The long segments of a monotone map are at its ends. They occur in the interior only if the map
  // reads at most about kSegmentSplitCount / 2 sources.
  Plan short_segment_plan = plan;
  IndexMap& window = short_segment_plan.axes[a].map;
  std::vector<int32_t> long_sources;
  for (const bool front : {true, false}) {
    for (int attempt = 0;
         attempt < kSegmentSplitCount && window.preimage_begin < window.preimage_end; ++attempt) {
      const int32_t j = map.get_source(front ? window.preimage_begin : window.preimage_end - 1);
      const Preimage preimage = map.get_preimage(j);
      if (!map.is_outside(j) && preimage.count < min_length) break;
      if (!map.is_outside(j)) long_sources.push_back(j);
      (front ? window.preimage_begin : window.preimage_end) =
          preimage.first + (front ? preimage.count : 0);
    }
  }
  if (long_sources.empty()) return false;
  dispatch_backward<T, Out>(short_segment_plan);
  for (const int32_t j : long_sources) sum_split_segment<T, Out>(plan, a, j);
  return true;
}

template <class T, class Out>
void dispatch_backward(const Plan& plan) {
  for (int a = 0; a < plan.rank && plan.count_positions(0, a) < kSegmentSplitCount; ++a) {
    if (try_kernel("long_segments", [&] { return try_long_segments<T, Out>(plan, a); })) return;
  }
  const int a = select_scatter_axis(plan, plan.inner_bytes / static_cast<int64_t>(sizeof(T)));

  if constexpr (std::is_same_v<Acc<T>, float> && std::is_same_v<T, Out>) {
    const bool has_full_rows = a < 0 || a == plan.rank - 1;
    if (has_full_rows &&
        try_kernel("gather_backward_repeat", [&] { return try_gather_backward_repeat<T>(plan); }))
      return;
  }
  if (a >= 0 && try_kernel("gather_backward_scatter",
                           [&] { return gather_backward_scatter<T, Out>(plan, a), true; })) {
    return;
  }
  log_path("gather_backward_rows");
  gather_backward_rows<T, Out>(plan);
}

template <class T>
void run_gather_backward(const Plan& full_plan) {
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  for_each_sample(full_plan, [&](Plan plan) {
    while (const std::optional<Plan> tiles = split_tiled_axis(plan)) plan = *tiles;
    dispatch_backward<T, T>(plan.split_inner_bytes(
        plan.inner_bytes >= kMinChannelsAsRow * kBytes ? kBytes : plan.inner_bytes));
  });
}

}  // namespace

void gather_backward(const Plan& plan, DType dtype) {
  if (const std::optional<Plan> inverted = invert_to_gather(plan)) return gather(*inverted, Fill{});
  switch (dtype) {
    case DType::kInt8:
      return run_gather_backward<uint8_t>(plan);
    case DType::kInt16:
    case DType::kUint16:
      return run_gather_backward<uint16_t>(plan);
    case DType::kInt32:
      return run_gather_backward<uint32_t>(plan);
    case DType::kInt64:
      return run_gather_backward<uint64_t>(plan);
    case DType::kHalf:
      return run_gather_backward<c10::Half>(plan);
    case DType::kBFloat16:
      return run_gather_backward<c10::BFloat16>(plan);
    case DType::kFloat:
      return run_gather_backward<float>(plan);
    case DType::kDouble:
      return run_gather_backward<double>(plan);
  }
}

}  // namespace torch_resize::cpu
