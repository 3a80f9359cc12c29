// A call reduced to pointers, byte strides and maps: the complete input of a CPU or CUDA kernel.
//
// `dst` is the tensor that the kernel writes and `src` the one that it reads. A gather's dst has
// the maps' outputs, and a backward's dst has their sources.
#pragma once

#include <optional>
#include <vector>

#include "common/types.h"
#include "filter/filter.h"

namespace torch_resize {

constexpr int kMaxAxes = 10;

// The minimum number of problems that are submitted to a GPU as one batch. At or above this count,
// the overhead of one launch per problem exceeds the kernel time.
constexpr size_t kMinBatchProblemCount = 8;

enum class Direction : uint8_t { kForward, kBackward };

// A gather's axes may have maps, and a resample's may have filters.
struct Axis {
  int64_t size;  // The length of the axis in dst.
  int64_t dst_stride;
  int64_t src_stride;
  IndexMap map;
  const Filter* filter = nullptr;  // Points to host memory.

  TR_INLINE bool is_mapped() const { return !map.is_identity() || filter; }
};

// The axis along which the maps differ, if a scale or an offset has an entry for each sample.
struct Samples {
  int64_t count = 1;
  int64_t dst_stride = 0;
  int64_t src_stride = 0;
};

// Every field except `samples` describes one sample.
struct Plan {
  char* dst;
  const char* src;
  int64_t src_extent;  // Bytes from `src` to the end of its last element.
  // The size of the inner block, which is the innermost byte range that is contiguous in both
  // tensors and has no mapped axis: all channels of a channels_last tensor, or one element of an
  // NCHW one.
  int64_t inner_bytes;
  // A word is the widest load that is aligned for every inner block: the largest power of two up to
  // kMaxWordBytes that divides inner_bytes and the address of every inner block.
  int word_bytes;
  Samples samples;
  int rank;
  Axis axes[kMaxAxes];  // The axes that index the inner blocks, outermost in dst first.

  // Returns the product of the sizes of axes [first, last).
  TR_INLINE int64_t count_positions(int first, int last) const {
    int64_t product = 1;
    for (int a = first; a < last; ++a) product *= axes[a].size;
    return product;
  }
  int count_mapped_axes(int first, int last) const;
  int64_t dst_bytes() const { return count_positions(0, rank) * inner_bytes; }
  int64_t dst_extent() const;  // Like dst_bytes(), but includes the gaps between elements.

  template <class Predicate>
  bool has_any_map(const Predicate& predicate) const {
    return std::any_of(axes, axes + rank,
                       [&](const Axis& axis) { return axis.is_mapped() && predicate(axis.map); });
  }

  // Returns a copy in which each inner block is split into blocks of `bytes`, along a new innermost
  // axis.
  Plan split_inner_bytes(int64_t bytes) const;

  // Returns the plan for indices [begin, end) of the outermost axis, which must have no map.
  Plan slice_outer_axis(int64_t begin, int64_t end) const;

  // Returns the plan for samples [begin, end).
  Plan slice_samples(int64_t begin, int64_t end) const;

  // Returns a copy with axis `a` replaced by `outer` and `inner`. Requires rank < kMaxAxes.
  Plan split_axis(int a, const Axis& outer, const Axis& inner) const;
};

// Divides the unmapped axis `a` into blocks of length `block`. Calls visit() with a plan that has
// one axis across the full blocks and one within them, and then with a plan for any remainder.
template <class Visit>
void for_each_blocked_plan(const Plan& plan, int a, int64_t block, const Visit& visit) {
  const Axis& axis = plan.axes[a];
  if (block <= 1 || block >= axis.size || plan.rank == kMaxAxes) return visit(plan);
  const int64_t block_count = axis.size / block;
  visit(plan.split_axis(a, {block_count, axis.dst_stride * block, axis.src_stride * block, {}},
                        {block, axis.dst_stride, axis.src_stride, {}}));
  Plan remaining = plan;
  remaining.dst += block_count * block * axis.dst_stride;
  remaining.src += block_count * block * axis.src_stride;
  remaining.src_extent -= block_count * block * axis.src_stride;
  remaining.axes[a].size -= block_count * block;
  if (remaining.axes[a].size > 0) visit(remaining);
}

// Sorts `axes`, which may be in any order, and merges unmapped ones. Throws std::invalid_argument
// if more than kMaxAxes - 1 axes remain.
Plan make_plan(Direction direction, void* dst, const void* src, int64_t element_bytes,
               std::vector<Axis> axes, Samples samples = {});

// Returns the gather that, with a fill value of zero, equals the plan `backward`, or nullopt if
// invert_map() fails for any of its maps.
std::optional<Plan> invert_to_gather(const Plan& backward);

// The byte offsets of one position in a gather. `src` is negative where the output has no source,
// and remains negative when the offsets of two groups of axes are added.
struct alignas(16) Offsets {
  int64_t dst;
  int64_t src;
};
constexpr int64_t kOutside = INT64_MIN / 4;

// Removes the innermost coordinate from a flat index and returns it.
TR_INLINE int64_t pop_coordinate(int64_t& index, int64_t size) {
  const auto remaining = static_cast<int64_t>(static_cast<uint64_t>(index) / size);
  const int64_t coordinate = index - remaining * size;
  index = remaining;
  return coordinate;
}

// Advances `offsets` to output i along one axis of a gather.
TR_INLINE Offsets advance_offsets(Offsets offsets, const Axis& axis, int64_t i,
                                  int64_t sample = 0) {
  offsets.dst += i * axis.dst_stride;
  if (axis.is_mapped()) {
    i = axis.map.get_source(static_cast<int32_t>(i), sample);
    if (axis.map.is_outside(static_cast<int32_t>(i))) return {offsets.dst, kOutside};
  }
  return {offsets.dst, offsets.src + i * axis.src_stride};
}

// Axes [first, last) of a plan, addressed by one flat index.
struct AxisRange {
  const Plan& plan;
  int first;
  int last;

  // Calls visit(axis, coordinate), innermost first.
  template <class Visit>
  TR_INLINE void for_each_coordinate(int64_t index, const Visit& visit) const {
    TR_NO_UNROLL
    for (int a = last - 1; a >= first; --a) {
      visit(plan.axes[a], a == first ? index : pop_coordinate(index, plan.axes[a].size));
    }
  }
};

TR_INLINE Offsets compute_offsets(const AxisRange& axes, int64_t index, int64_t sample = 0) {
  Offsets offsets{sample * axes.plan.samples.dst_stride, sample * axes.plan.samples.src_stride};
  axes.for_each_coordinate(index, [&](const Axis& axis, int64_t i) {
    offsets = advance_offsets(offsets, axis, i, sample);
  });
  return offsets;
}

}  // namespace torch_resize
