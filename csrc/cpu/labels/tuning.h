// The table sizes of the CPU kernel that resizes labels.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// The target number of taps in the table of a chunk of columns, which then fits in the L2.
constexpr int64_t kLabelChunkTaps = 1 << 13;

// The number of consecutive indices of an outer axis whose taps are tabulated at once.
constexpr int32_t kLabelRowBlock = 32;

// The base-2 logarithm of the initial slot count of a LabelTotals.
constexpr int kLabelSlotBits = 8;

// A LabelTotals grows when it has fewer slots than this for each label, to keep collisions rare.
constexpr int kMinSlotsPerLabel = 4;

}  // namespace torch_resize::cpu
