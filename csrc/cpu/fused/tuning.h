// The thresholds that size the tasks of the CPU losses.
// Thresholds shared by all families are in cpu/common/runtime.h.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// The maximum number of src rows in a task, or of LogitRows if there is no resize.
constexpr int64_t kLossRowsPerTask = 32;

// The grain size of the parallel loop, in resized logits.
constexpr double kLogitsPerThread = 1 << 14;

// The target class count * pixel count of a LogitRow, sized so that its tiles stay in L1.
constexpr int64_t kLossLogitsPerRow = 2048;

// The bounds on the target pixel count of a LogitRow. The minimum amortizes the setup of each
// class, and the maximum keeps the arrays with a value for each pixel in L1.
constexpr int64_t kLossMinPixelsPerRow = 128;
constexpr int64_t kLossMaxPixelsPerRow = 512;

// The number of LogitRows after which the partial overlap sums are added to their float64 totals.
constexpr int kOverlapRowsPerPartialSum = 64;

// The lower bound on the maximum chunk width of the backward pass, in src columns. A chunk computes
// one more interval than it has columns.
constexpr int64_t kBackwardMinChunkColumns = 16;

}  // namespace torch_resize::cpu
