// The thresholds that select the CPU gather kernels and size their chunks.
// Thresholds shared by all families are in cpu/common/runtime.h.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// ---- Kernel selection ----

// A row of fewer bytes than this is merged with the next outer axis. If the merged row would exceed
// kGatherChunkBytes, that axis is treated as a long axis instead.
constexpr int64_t kShortRowBytes = 128;

// The target size, in bytes, of the rows into which a long axis without a map is split.
constexpr int64_t kTargetRowBytes = 1024;

// The minimum row count that amortizes the tables of gather_rows on a long axis, for each byte of
// an inner block up to kMaxAmortizedBytes. The tables have an entry for each byte.
constexpr int64_t kMinRowsPerByteForTables = 16;
constexpr int64_t kMaxAmortizedBytes = 4;

// ---- gather_rows ----

// The minimum `inner_bytes` at which a repeated row is gathered from src again, instead of copied
// from the previous row of dst.
constexpr int64_t kWideInnerBytes = 256;

// The epilogue runs after this many bytes are written, while those bytes are still in the cache.
constexpr int64_t kEpilogueBatchBytes = 192 << 10;

// The minimum row count that amortizes building a Shuffle, for each byte of an inner block up to
// kMaxAmortizedBytes.
constexpr int64_t kMinRowsPerByteForShuffle = 8;

// The minimum row count at which a Shuffle is preferred to copying contiguous ranges plus single
// inner blocks. A Shuffle is slow to build, but then about 10% faster than those copies.
constexpr int64_t kMinRowsToPreferShuffle = 256;

// The minimum size, in bytes, of a contiguous range that is copied even if a Shuffle is preferred.
constexpr int kMinRangeBytesOverShuffle = 512;

// Contiguous ranges are used only if at most 1 / kRemainingBlocksDivisor of the inner blocks remain
// outside them.
constexpr int kRemainingBlocksDivisor = 4;

// The minimum number of inner blocks in a contiguous range.
constexpr int kMinBlocksPerRange = 4;

// ---- gather_long_axis ----

// The maximum number of indices in a chunk.
constexpr int64_t kMaxLongAxisChunk = 4096;

}  // namespace torch_resize::cpu
