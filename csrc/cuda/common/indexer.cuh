// A plan's axes in 32-bit arithmetic, like ATen's OffsetCalculator. The tuned kernels use it
// because their threads copy too few bytes to amortize 64-bit divisions.
#pragma once

#include "cuda/common/device_map.cuh"

namespace torch_resize::cuda {

// The maximum offset or index of the 32-bit kernels. The margin below INT32_MAX lets the threads of
// the last block index past the end without overflow.
inline int64_t get_max_offset() {
  constexpr int64_t kLimit = INT32_MAX - (1 << 20);
  return test_hooks ? std::min(test_hooks->max_offset, kLimit) : kLimit;
}

// Like Offsets, but in units of words or elements. `src` is negative where the output has no
// source.
struct alignas(8) Offsets32 {
  uint32_t dst;
  int32_t src;
};

struct Axis32 {
  IntDivider size;
  uint32_t dst_stride;
  uint32_t src_stride;
  DeviceMap map;

  __device__ bool is_mapped() const { return map.kind != DeviceMap::Kind::kIdentity; }

  // Adds to each gather offset src[k] the offset of the source of output positions[k] on this axis.
  template <bool kFills, int N>
  __device__ void advance_offsets(int32_t (&src)[N], const uint32_t (&positions)[N]) const {
    if (!is_mapped()) {
#pragma unroll
      for (int k = 0; k < N; ++k) src[k] += positions[k] * src_stride;
      return;
    }
    map.visit_source_function([&](const auto& get_source) {
#pragma unroll
      for (int k = 0; k < N; ++k) {
        const int32_t source = get_source(positions[k]);
        src[k] = kFills && map.is_outside(source) ? INT32_MIN : src[k] + source * src_stride;
      }
    });
  }
};

template <int kCapacity>
struct Indexer32 {
  using Offset = uint32_t;

  int count;
  Axis32 axes[kCapacity];  // Ordered innermost first.

  void append_axis(const Axis32& axis) { axes[count++] = axis; }

  // Calls visit(axis, coordinate), innermost first. A loop over more than two axes is not unrolled,
  // since every warp would then load the fields of all axes, even a warp that skips the loop.
  template <class Visit>
  __device__ void for_each_coordinate(uint32_t index, const Visit& visit) const {
#pragma unroll(kCapacity <= 2 ? kCapacity : 1)
    for (int a = 0; a < std::min(count, int{kCapacity}); ++a) {
      visit(axes[a], axes[a].size.get_remainder(index));
      index = axes[a].size.get_quotient(index);
    }
  }

  template <bool kFills>
  __device__ Offsets32 compute_offsets(uint32_t index, Offsets32 start = {}) const {
    uint32_t dst = start.dst;
    int32_t src[] = {start.src};
    for_each_coordinate(index, [&](const Axis32& axis, uint32_t position) {
      dst += position * axis.dst_stride;
      axis.advance_offsets<kFills>(src, {position});
    });
    return {dst, src[0]};
  }
};

using PlanIndexer = Indexer32<kMaxAxes32>;

// Returns the extent in bytes of the larger of dst and src, over all samples.
inline int64_t get_max_extent(const Plan& plan) {
  const Samples& samples = plan.samples;
  return std::max(plan.dst_extent() + (samples.count - 1) * samples.dst_stride,
                  plan.src_extent + (samples.count - 1) * samples.src_stride);
}

// Returns an indexer whose offsets are in units of `unit` bytes, or nullopt if the offsets exceed
// get_max_offset(), the plan has more than kMaxAxes32 axes, or make_device_maps() returns false.
inline std::optional<PlanIndexer> make_indexer(const Plan& plan, MapQuery query, int64_t unit,
                                               const LaunchContext& context) {
  DeviceMap maps[kMaxAxes32];
  if (plan.rank > kMaxAxes32 || plan.samples.count > Grid::kMaxY ||
      get_max_extent(plan) > get_max_offset() * unit ||
      plan.count_positions(0, plan.rank) > get_max_offset() ||
      !make_device_maps(plan, query, maps, context)) {
    return std::nullopt;
  }
  PlanIndexer axes{};
  for (int a = plan.rank - 1; a >= 0; --a) {
    const Axis& axis = plan.axes[a];
    axes.append_axis({IntDivider(axis.size), static_cast<uint32_t>(axis.dst_stride / unit),
                      static_cast<uint32_t>(axis.src_stride / unit), maps[a]});
  }
  return axes;
}

// Calls visit() with slices of `plan`, bisected along the samples and then along the outermost axis
// until they are within the limits of make_indexer(). Bisection stops if that axis has a map, or if
// dst has at most `min_inner_block_count` positions, which would not amortize another launch.
template <class Visit>
void for_each_slice(const Plan& plan, const Visit& visit) {
  const int64_t sample_count = plan.samples.count;
  if (sample_count > Grid::kMaxY ||
      (sample_count > 1 && get_max_extent(plan) > get_max_offset() * plan.word_bytes)) {
    log_path("sliced");
    for_each_slice(plan.slice_samples(0, sample_count / 2), visit);
    return for_each_slice(plan.slice_samples(sample_count / 2, sample_count), visit);
  }
  const int64_t min_inner_block_count = get_max_offset() >> 11;
  if (get_max_extent(plan) <= get_max_offset() * plan.word_bytes ||
      plan.count_positions(0, plan.rank) <= min_inner_block_count || plan.axes[0].is_mapped()) {
    return visit(plan);
  }
  log_path("sliced");
  // Round `half` so that both slices have the same alignment, if `size` exceeds 2 * kMaxWordBytes.
  const int64_t size = plan.axes[0].size;
  const int64_t half = round_up<int64_t>(size / 2, size > 2 * kMaxWordBytes ? kMaxWordBytes : 1);
  for_each_slice(plan.slice_outer_axis(0, half), visit);
  for_each_slice(plan.slice_outer_axis(half, size), visit);
}

}  // namespace torch_resize::cuda
