// The thresholds that select the CPU gather_backward kernels and size their chunks.
// Thresholds shared by all families are in cpu/common/runtime.h.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// ---- Kernel selection ----

// Rows of at most this many elements use gather_backward_scatter.
constexpr int64_t kScatterShortRowElements = 32;

// The maximum element count of the axes inside the scatter axis.
constexpr int64_t kScatterMaxInnerElements = 256;

// A mapped row of more than kScatterLongRowElements elements uses gather_backward_scatter if its
// map is periodic, or if a table of its columns is not amortized: if the row count and the channel
// count are both below kMinRowsForColumnTable.
constexpr int64_t kScatterLongRowElements = 2048;
constexpr int64_t kMinRowsForColumnTable = 16;

// If only the last axis is mapped, gather_backward_scatter is also used for rows of more than
// kMinScatterSignalElements elements, if row count * channel count is below
// kMinSignalsForColumnTable.
constexpr int64_t kMinScatterSignalElements = 256;
constexpr int64_t kMinSignalsForColumnTable = 64;

// The minimum number of elements at which an inner block is split into an axis of single elements,
// and so treated as a row.
constexpr int64_t kMinChannelsAsRow = 256;

// ---- Long segments ----

// The number of parts into which a long segment is split.
constexpr int64_t kSegmentSplitCount = 32;

// The minimum term count of a segment that is split.
constexpr int64_t kMinSplitSegmentLength = 8 * kSegmentSplitCount;

// A segment is split only if it reads at least this many times kBytesPerTask.
constexpr int kMinTasksPerSplitSegment = 8;

// ---- gather_backward_rows ----

// The approximate number of src elements per row of a chunk.
constexpr int64_t kRowsChunkElements = 4096;

// The maximum number of elements in a tile of terms.
constexpr int64_t kColumnSumTileElements = 16 << 10;

// ---- gather_backward_scatter ----

// The maximum element count of a chunk, sized so that both the sums of a chunk and a tile of their
// terms stay in L1.
constexpr int64_t kScatterChunkElements = 2048;

// ---- Row iteration ----

// The maximum size of an axis whose preimages are cached.
constexpr int64_t kMaxPreimageTableSize = 4096;

// A problem with nonuniform preimage sizes is scheduled dynamically if its memory traffic exceeds
// this multiple of kBytesPerTask.
constexpr int kMinTasksForDynamicSchedule = 2;

}  // namespace torch_resize::cpu
