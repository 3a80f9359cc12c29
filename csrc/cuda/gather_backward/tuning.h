// The host-side thresholds that select the CUDA gather_backward kernels and size their tiles.
#pragma once

#include <cstdint>

namespace torch_resize::cuda {

// ---- Kernel selection ----

// The minimum size of dst, in bytes, for which a one-to-one backward runs as a gather.
constexpr int64_t kMinOneToOneBytes = 1 << 20;

// The maximum number of dependent additions per thread whose latency does not affect the kernel's
// run time.
constexpr int64_t kMaxSerialTerms = 32;

// The maximum number of vectors between the loads of adjacent threads in
// gather_backward_repeat_kernel.
constexpr int kMaxRepeatVectorStride = 4;

// ---- gather_backward_tiled_kernel ----

// The maximum segment length on the row axes. Above it, a mapped axis becomes a column axis.
constexpr int64_t kMaxRowSegmentLength = 8;

// The maximum number of entries per block (12 KB) in the shared memory lists of row offsets. Shared
// memory and L1 share their capacity.
constexpr int kMaxRowListEntries = 3 << 10;

// The lower bound of the limit that kMaxRowListEntries imposes on the list depth, the number of src
// rows listed for each dst row.
constexpr int kMinRowListDepth = 4;

// With more than kTiledSerialTermFactor * kMaxSerialTerms dependent additions per thread,
// gather_backward_split_kernel is faster than the tiled kernel.
constexpr int kTiledSerialTermFactor = 8;

// The target bytes read and written per thread. A lower value avoids evicting prefetched data from
// L2, and a higher one amortizes writing the row lists. Tuned on an H100 with the gradients of the
// `resize` and `sweep` benchmarks.
constexpr int kBackwardBytesPerThread = 164;

// ---- gather_backward_split_kernel ----

// The log2 of the maximum number of blocks that share a segment.
constexpr int kMaxSegmentSplitBits = 8;

// The target term count of a thread with scalar loads. Tuned on an H100 with the gradient of a
// broadcast and the large scale factors of the `sweep` benchmark.
constexpr int kScalarTermsPerThread = 64;

// The target term count of a thread with vector loads, tuned on the same cases.
constexpr int kVectorTermsPerThread = 32;

// ---- Merge path kernels ----

// The depth and row axes are swapped if the out_size of the depth axis exceeds this multiple of the
// row axis's. A row axis adjacent to the column axis reads memory sequentially, but the depth axis
// is not partitioned.
constexpr int64_t kMinDepthToRowRatio = 4;

// The target thread count of a tile row that contains several planes. Fewer warps per block reduce
// the stall time at barriers.
constexpr int kMergePathTargetThreads = 128;

// The minimum row count that amortizes a table of the columns. With fewer rows, that table is about
// as large as the data.
constexpr int64_t kMinRowsForColumnTable = 8;

// Channels are divided among tiles in multiples of one cache line of channels, or of this count if
// that is smaller.
constexpr int kMaxChannelGranularity = 64;

// The maximum number of elements in a tile row that is loaded as vectors of channels.
constexpr int kMaxVectorTileRowElements = 2048;

// The maximum number of elements in a tile row without vectors of channels.
constexpr int kMaxScalarTileRowElements = 1024;

// The target tile height for elements of more than 2 bytes. Tuned on an H100 with the
// `nearest_scale_offset` benchmark.
constexpr int kWideElementTileHeight = 26;

// The target tile height for elements of 1 or 2 bytes.
constexpr int kNarrowElementTileHeight = 36;

// The target tile height if src is staged.
// This and the next two constants have not been tuned on a GPU.
constexpr int kStagedTileHeight = 64;

// The number of pipeline stages that load src into shared memory.
constexpr int kMergePathLoadStages = 3;

// The size of a stage, in bytes per thread.
constexpr double kMergePathStageBytesPerThread = 48;

// The minimum tile height. More rows per tile amortize a block's setup, and fewer shorten the last
// wave of blocks.
constexpr int64_t kMinMergePathTileHeight = 8;

}  // namespace torch_resize::cuda
