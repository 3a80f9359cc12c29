#include "plan/plan.h"

#include <stdexcept>
#include <string>

#include "index/analysis.h"

namespace torch_resize {
namespace {

// Whether `outer` is unmapped and has the strides `dst_bytes` and `src_bytes`, so that it can be
// merged with an inner block of those sizes.
bool is_mergeable(const Axis& outer, int64_t dst_bytes, int64_t src_bytes) {
  return !outer.is_mapped() && outer.dst_stride == dst_bytes && outer.src_stride == src_bytes;
}

// Replaces a map by strides where they are equivalent: for a broadcast and for an unchanged axis.
void drop_trivial_map(Direction direction, Axis& axis) {
  const IndexMap& map = axis.map;
  if (map.is_identity()) return;
  if (direction == Direction::kForward && map.in_size == 1 && !map.fills) {
    axis = {axis.size, axis.dst_stride, 0, {}};
  } else if (map.in_size == map.out_size && get_repeat_factor(map) == 1) {
    axis.map = {};
  }
}

// Sorts `axes` by descending dst stride. An axis of size 1 has no meaningful stride in dst, so it
// is ordered by its stride in src.
void sort_axes(std::vector<Axis>& axes) {
  const auto first_singleton =
      std::partition(axes.begin(), axes.end(), [](const Axis& axis) { return axis.size > 1; });
  std::sort(axes.begin(), first_singleton,
            [](const Axis& a, const Axis& b) { return a.dst_stride > b.dst_stride; });
  for (auto singleton = first_singleton; singleton != axes.end(); ++singleton) {
    const auto inner = std::find_if(axes.begin(), singleton, [&](const Axis& other) {
      return other.src_stride < singleton->src_stride;
    });
    std::rotate(inner, singleton, singleton + 1);
  }
}

}  // namespace

int Plan::count_mapped_axes(int first, int last) const {
  return static_cast<int>(
      std::count_if(axes + first, axes + last, [](const Axis& axis) { return axis.is_mapped(); }));
}

int64_t Plan::dst_extent() const {
  int64_t extent = inner_bytes;
  for (int a = 0; a < rank; ++a) extent += (axes[a].size - 1) * axes[a].dst_stride;
  return extent;
}

Plan Plan::split_inner_bytes(int64_t bytes) const {
  Plan plan = *this;
  if (inner_bytes > bytes || rank == 0) {
    plan.axes[plan.rank++] = {inner_bytes / bytes, bytes, bytes, {}};
  }
  plan.inner_bytes = bytes;
  return plan;
}

Plan Plan::slice_outer_axis(int64_t begin, int64_t end) const {
  Plan plan = *this;
  plan.dst += begin * axes[0].dst_stride;
  plan.src += begin * axes[0].src_stride;
  plan.axes[0].size = end - begin;
  plan.src_extent -= (axes[0].size - plan.axes[0].size) * axes[0].src_stride;
  if (end - begin == 1) std::copy(axes + 1, axes + plan.rank--, plan.axes);
  return plan;
}

Plan Plan::slice_samples(int64_t begin, int64_t end) const {
  Plan plan = *this;
  plan.dst += begin * samples.dst_stride;
  plan.src += begin * samples.src_stride;
  plan.samples.count = end - begin;

  for (int a = 0; a < rank; ++a) plan.axes[a].map = axes[a].map.select_sample(begin);
  return plan;
}

Plan Plan::split_axis(int a, const Axis& outer, const Axis& inner) const {
  Plan plan = *this;
  std::copy(axes + a + 1, axes + rank, plan.axes + a + 2);
  plan.axes[a] = outer;
  plan.axes[a + 1] = inner;
  ++plan.rank;
  return plan;
}

Plan make_plan(Direction direction, void* dst, const void* src, int64_t element_bytes,
               std::vector<Axis> axes, Samples samples) {
  Plan plan{};
  plan.samples = samples;
  plan.dst = static_cast<char*>(dst);
  plan.src = static_cast<const char*>(src);
  plan.src_extent = plan.inner_bytes = element_bytes;
  for (Axis& axis : axes) {
    const IndexMap& map = axis.filter ? axis.filter->nearest : axis.map;
    const int64_t mapped = direction == Direction::kForward ? map.in_size : map.out_size;
    plan.src_extent += ((axis.is_mapped() ? mapped : axis.size) - 1) * axis.src_stride;
    drop_trivial_map(direction, axis);
  }
  const auto is_trivial = [](const Axis& axis) { return axis.size == 1 && !axis.is_mapped(); };
  axes.erase(std::remove_if(axes.begin(), axes.end(), is_trivial), axes.end());
  sort_axes(axes);

  while (!axes.empty() && is_mergeable(axes.back(), plan.inner_bytes, plan.inner_bytes)) {
    plan.inner_bytes *= axes.back().size;
    axes.pop_back();
  }
  uint64_t alignment = reinterpret_cast<uintptr_t>(dst) | reinterpret_cast<uintptr_t>(src) |
                       plan.inner_bytes | samples.dst_stride | samples.src_stride | kMaxWordBytes;
  for (Axis axis : axes) {
    const Axis* outer = plan.rank > 0 ? &plan.axes[plan.rank - 1] : nullptr;
    if (outer && !axis.is_mapped() &&
        is_mergeable(*outer, axis.size * axis.dst_stride, axis.size * axis.src_stride)) {
      axis.size *= outer->size;
      --plan.rank;
    }
    // The last entry of plan.axes is reserved for split_inner_bytes().
    if (plan.rank == kMaxAxes - 1) {
      throw std::invalid_argument("input has more than " + std::to_string(kMaxAxes - 1) +
                                  " axes that are resized or cannot be merged");
    }
    plan.axes[plan.rank++] = axis;
    alignment |= (axis.size > 1 ? axis.dst_stride : 0) | axis.src_stride;
  }
  plan.word_bytes = static_cast<int>(alignment & -alignment);
  return plan;
}

std::optional<Plan> invert_to_gather(const Plan& backward) {
  if (backward.has_any_map([](const IndexMap& map) { return !invert_map(map); }))
    return std::nullopt;
  Plan plan = backward;
  for (int a = 0; a < plan.rank; ++a) {
    if (const std::optional<IndexMap> inverse = invert_map(plan.axes[a].map))
      plan.axes[a].map = *inverse;
  }
  return plan;
}

}  // namespace torch_resize
