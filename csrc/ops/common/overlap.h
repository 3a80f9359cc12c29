// Tests whether strided views share memory. Views that only interleave, such as two disjoint slices
// of one tensor, do not. The search has an iteration limit, and views that exceed it are reported
// as overlapping.
#pragma once

#include <cstdint>
#include <vector>

namespace torch_resize {

struct MemoryExtent {
  struct Stride {
    int64_t bytes;
    int64_t max_index;  // The index of this axis is in [0, max_index].
  };

  int64_t address;
  std::vector<Stride> strides;  // One for each axis, and one for the bytes of an element.
};

bool has_overlap(const MemoryExtent& a, const MemoryExtent& b);
bool has_internal_overlap(const MemoryExtent& view);

}  // namespace torch_resize
