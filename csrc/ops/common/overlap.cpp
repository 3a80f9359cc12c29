#include "ops/common/overlap.h"

#include <algorithm>

#include "common/portable.h"

namespace torch_resize {
namespace {

using Strides = std::vector<MemoryExtent::Stride>;

Strides sort_by_descending_stride(Strides strides) {
  strides.erase(std::remove_if(strides.begin(), strides.end(),
                               [](auto stride) { return stride.max_index == 0; }),
                strides.end());
  std::sort(strides.begin(), strides.end(), [](auto a, auto b) { return a.bytes > b.bytes; });
  return strides;
}

int64_t compute_extent(const Strides& strides, size_t first) {
  int64_t total = 0;
  for (size_t k = first; k < strides.size(); ++k) total += strides[k].bytes * strides[k].max_index;
  return total;
}

bool search_offset(const Strides& strides, size_t first, int64_t distance,
                   int& remaining_iterations) {
  if (distance == 0 || --remaining_iterations < 0) return true;
  if (distance < 0 || first == strides.size() || strides[first].bytes == 0) return false;
  const auto [bytes, max_index] = strides[first];
  const int64_t min_index =
      ceil_div(std::max<int64_t>(distance - compute_extent(strides, first + 1), 0), bytes);
  for (int64_t index = min_index; index <= std::min(max_index, distance / bytes); ++index) {
    if (search_offset(strides, first + 1, distance - index * bytes, remaining_iterations))
      return true;
  }
  return false;
}

// Whether `distance` is a sum of `bytes * index` over `strides`, with each index in [0, max_index].
bool is_reachable_offset(const Strides& strides, int64_t distance) {
  Strides merged;
  for (const auto stride : sort_by_descending_stride(strides)) {
    if (!merged.empty() && merged.back().bytes == stride.bytes) {
      merged.back().max_index += stride.max_index;
    } else {
      merged.push_back(stride);
    }
  }
  int remaining_iterations = 1 << 22;
  return search_offset(merged, 0, distance, remaining_iterations);
}

}  // namespace

bool has_overlap(const MemoryExtent& a, const MemoryExtent& b) {
  // The views share a byte if an offset forward from the start of `a` and an offset backward from
  // the end of `b` can add up to the distance between those two addresses.
  const int64_t distance = b.address + compute_extent(b.strides, 0) - a.address;
  Strides strides = a.strides;
  strides.insert(strides.end(), b.strides.begin(), b.strides.end());
  return 0 <= distance && distance <= compute_extent(strides, 0) &&
         is_reachable_offset(strides, distance);
}

bool has_internal_overlap(const MemoryExtent& view) {
  const Strides strides = sort_by_descending_stride(view.strides);
  // If two multi-indices have the same address, let k be the largest stride whose index differs
  // between them. The smaller strides must then cancel that difference.
  for (size_t k = 0; k < strides.size(); ++k) {
    const int64_t inner_extent = compute_extent(strides, k + 1);
    if (strides[k].bytes > inner_extent) continue;
    Strides differences{{strides[k].bytes, strides[k].max_index - 1}};
    for (size_t j = k + 1; j < strides.size(); ++j) {
      differences.push_back({strides[j].bytes, 2 * strides[j].max_index});
    }
    if (is_reachable_offset(differences, inner_extent - strides[k].bytes)) return true;
  }
  return false;
}

}  // namespace torch_resize
