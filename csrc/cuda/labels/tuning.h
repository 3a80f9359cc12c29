// The thresholds and table sizes of the CUDA kernels that resize labels. They are untuned.
#pragma once

namespace torch_resize::cuda {

// The maximum number of taps in a window that one thread processes. Its work is that number times
// the number of distinct labels in the window.
constexpr int kMaxThreadWindowTaps = 64;

// The range of the base-2 logarithm of the slot count in a block's hash table. A slot has 16 bytes.
constexpr int kMinLabelSlotBits = 7;
constexpr int kMaxLabelSlotBits = 11;

// The number of slots for each thread of a block, up to kThreads threads.
constexpr int kLabelSlotsPerThread = 4;

// The number of occupied slots after which an insertion reports that the table is full.
constexpr int kMaxLabelProbes = 64;

}  // namespace torch_resize::cuda
