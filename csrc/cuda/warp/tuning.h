// The thresholds of the CUDA warp kernels.
#pragma once

#include <cstdint>

namespace torch_resize::cuda {

// The minimum channel count at which the input gradient first copies a planar grad_output to
// channels_last, so that its loads use full sectors for any point coordinates.
constexpr int kMinWarpPermutedChannels = 16;

// The maximum number of points or cells per sort, unless a single sample exceeds it.
constexpr int64_t kMaxWarpSortedPositions = 1 << 24;

// The workspace size of the input gradient below which it does not slice a batch to save memory.
constexpr int64_t kMinWarpWorkspaceBytes = 32 << 20;

}  // namespace torch_resize::cuda
