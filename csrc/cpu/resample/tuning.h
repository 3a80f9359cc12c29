// The thresholds that select the CPU resample's methods and size its chunks, tuned on an AMD EPYC
// (Zen 2). Thresholds shared by all families are in cpu/common/runtime.h.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// ---- Vectorization ----

// The minimum row count that amortizes transposing rows into vector lanes.
constexpr int64_t kMinRowsForTranspose = 3;

// The minimum row counts that amortize building a WindowTable, in the forward and the backward
// pass. The backward table costs more to build, since its columns have unequal tap counts.
constexpr int64_t kMinRowsForWindows = 8;
constexpr int64_t kMinRowsForBackwardWindows = 32;

// A float32 row with one channel uses element windows (see window_table.h) if the mean step between
// outputs, in sources, exceeds these thresholds. The first applies to three or four taps, and the
// second to at most two.
constexpr double kMinElementWindowStep = 1.2;
constexpr double kMinTwoTapElementWindowStep = 2.5;

// The src columns that are not taps are skipped if the gap between the taps of adjacent outputs,
// (step - tap count) * channel count, exceeds this many elements.
constexpr int64_t kMinSkippedGapElements = 32;

// ---- The order of the axes ----

// The height is filtered last if that order requires at most this many intermediate rows per row of
// dst.
constexpr double kMaxRowRatio = 1;

// Replaces kMaxRowRatio if intermediate rows are read in place, which saves a pass over src.
// choose_max_row_ratio() lowers it if the columns are upsampled.
constexpr double kMaxInPlaceRowRatio = 8;

// The maximum number of intermediate rows that a row of dst may span if the height is filtered
// last.
constexpr int64_t kMaxLookbackRows = 12;

// ---- Chunk and tile sizes ----

// The target number of partial sums in one group of rows of a chunk, without a WindowTable. Sized
// so that they stay in L2, and mostly in L1.
constexpr double kResampleChunkElements = 8192;

// The target number of elements in one row of a chunk that uses a WindowTable. Entire rows stream
// from memory faster than partial rows, which outweighs a ring buffer that fits only in L2.
constexpr double kWindowChunkElements = 8192;

// The maximum channel count of a chunk.
constexpr int64_t kMaxChannelsPerChunk = 512;

// The minimum number of src columns that a chunk spans, in multiples of the tap count. It amortizes
// the partial sums that adjacent chunks both compute.
constexpr int kMinChunkSupports = 4;

// Caps the estimated partial sums per dst column at this multiple of max(1, src_size / dst_size).
constexpr int kMaxStepOverSizeRatio = 4;

// The maximum number of partial sums for one group of rows. If a chunk needs more, its taps are
// split into tiles, whose sums are added.
constexpr int64_t kMaxPartialsPerTile = 1 << 20;

// ---- Prefetching ----

// The maximum step along the height, in rows of src per row of dst, from which the prefetch
// distance is computed. A larger step is clamped to it.
constexpr double kMaxPrefetchRowStep = 64.0;

}  // namespace torch_resize::cpu
