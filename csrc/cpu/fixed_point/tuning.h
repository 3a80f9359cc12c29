// The thresholds that select the CPU fixed_point kernels and size their chunks.
// Thresholds shared by all families are in cpu/common/runtime.h.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// ---- Loop selection of the width pass ----

// The maximum ratio of the mean step between outputs, in sources, to the tap count at which rows
// are transposed. A transposition also reads the sources that are not taps.
constexpr double kMaxSourcesPerTap = 16;

// The maximum tap count * channel count for the vector loops. It bounds the size of
// ColumnPlan::scratch.
constexpr int64_t kMaxPairLoopTaps = 1 << 16;

// The minimum row count that amortizes the transposition in the vector loops.
constexpr int kMinRowsForPairLoops = 3;

// If the mean step between outputs, in sources, is below this threshold, PairTable::step is 1
// instead of 2.
constexpr double kUnitPairStepThreshold = 1.1;

// ---- Chunk size of the width pass ----

// The target number of pairs per chunk, over all channels. With 64 lanes they occupy 28 KiB of L1.
constexpr int64_t kCachedPairs = 112;

// The minimum number of sources that a chunk spans, in multiples of the tap count. It amortizes the
// pairs that adjacent chunks both build.
constexpr int kMinPairChunkSupports = 4;

}  // namespace torch_resize::cpu
