// The host-side thresholds that select the CUDA gather kernels and size their tiles.
#pragma once

#include <cstdint>

namespace torch_resize::cuda {

// ---- Kernel selection ----

// Up to this row count, gather_long_kernel is tried before gather_tiled_kernel.
constexpr int64_t kMaxRowsForLongGather = 4;

// The minimum row length, in words, that fully occupies a block of gather_long_kernel.
constexpr int64_t kMinLongRowWords = 2048;

// The maximum size of dst, in words, of a batched gather. A larger gather amortizes the overhead of
// its own launch.
constexpr int64_t kMaxBatchedGatherWords = 1 << 20;

// ---- Tiling ----

// A jump in src of up to this size counts as sequential, since L2 retains prefetched data across
// that distance.
constexpr int64_t kMaxSequentialJumpBytes = 1 << 20;

// src is prefetched only if at least this fraction of it is read.
constexpr double kMinPrefetchReadFraction = 0.9;

// Prefetching is disabled if a block would prefetch more than this many bytes per thread. At 200
// bytes per thread, the 270,000 resident threads of an H100 fill its 50 MB of L2.
constexpr int64_t kMaxPrefetchBytesPerThread = 200;

// The minimum number of tiles per row group, which makes the idle threads in its last tile
// negligible.
constexpr int64_t kMinTilesPerRowGroup = 16;

// Row groups are extended to entire planes only if the block count along the rows remains at least
// this value, which makes a partially filled last block negligible.
constexpr int64_t kMinBlocksAlongRows = 4;

// An axis is merged into the columns only if at least this many rows remain.
constexpr int64_t kMinRowsAfterAxisMerge = 8;

// The maximum number of row offsets that a block computes, unless `unroll` iterations need more.
constexpr int64_t kMaxRowOffsetsPerBlock = 512;

// ---- gather_tiled_kernel ----

// The default number of bytes of dst per thread. A lower value improves the memory locality of the
// resident blocks.
constexpr int kGatherBytesPerThread = 32;

// Replaces kGatherBytesPerThread where a thread's setup cost is higher: for uint8 images, fused
// additions and area factors of at least kMinAreaFactorForLongBlocks. On an H100 this value is
// faster in those cases.
constexpr int kLongBlockBytesPerThread = 64;

// The minimum ratio of dst bytes to src bytes at which an upscale uses kLongBlockBytesPerThread.
constexpr int kMinAreaFactorForLongBlocks = 8;

// ---- gather_permute_kernel ----

// The target tile size in bytes. Tuned on an H100 with the `permute` benchmark. Smaller tiles need
// fewer rows in TileViewTables.
constexpr int64_t kPermuteTileBytes = 12 << 10;

// The maximum tile size in bytes.
constexpr int64_t kMaxPermuteTileBytes = 28 << 10;

// Contiguous axes are merged into a tile row until the row reaches this size in bytes.
constexpr int64_t kPermuteTargetRowBytes = 128;

}  // namespace torch_resize::cuda
