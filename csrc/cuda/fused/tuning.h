// Host-side thresholds that select the CUDA kernels of the fused ops and size their tiles.
#pragma once

#include <cstdint>

namespace torch_resize::cuda {

// ---- resample_argmax_kernel ----

// The target number of planes (samples * classes) per thread, which amortizes the thread's setup.
constexpr int64_t kArgmaxPlanesPerThread = 16;
// A thread owns several samples only if the block count remains at least this multiple of
// kSaturatingBlockCount.
constexpr int kArgmaxSaturationFactor = 2;

// ---- resample_greater_kernel ----

// The planes are split to give about this multiple of kSaturatingBlockCount blocks.
constexpr int kGreaterSaturationFactor = 4;

// ---- overlap_sums_kernel ----

// The maximum number of rows of the resized logits that a thread owns.
constexpr int kOverlapRowsPerThread = 32;

// ---- overlap_sums_identity_kernel ----

// The maximum number of pixels that a thread owns. Untuned.
constexpr int kOverlapPixelsPerThread = 16;
// The maximum number of class groups in a block, in channels_last. It is a power of two. Untuned.
constexpr int64_t kOverlapMaxGroupsPerBlock = 8;

// The backward kernels of the losses. The block sizes and the rows per block were tuned for the
// cross-entropy on an H200, with the `loss` benchmark.

// The target and the maximum number of threads per block.
constexpr int kLossBackwardTargetThreads = 128;
constexpr int kLossBackwardMaxThreads = 320;
// When downsampling, a chunk has at most about this multiple of kLossBackwardTargetThreads gradient
// columns.
constexpr int kLossBackwardMaxColumnsPerThread = 4;
// The bounds on the target number of gradient rows per block.
constexpr int kLossBackwardMinRowsPerBlock = 4;
constexpr int kLossBackwardMaxRowsPerBlock = 64;
// The rows are split to give about this multiple of kSaturatingBlockCount * kThreads threads.
constexpr int kLossBackwardSaturationFactor = 2;
// The maximum class count at which a block owns 4 classes. Above it, a block with float32 sums owns
// 8 classes.
constexpr int kLossBackwardMaxClassesForSmallGroup = 4;

}  // namespace torch_resize::cuda
