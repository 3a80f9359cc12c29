// The tile sizes and thresholds of the CPU warp kernels.
#pragma once

namespace torch_resize::cpu {

// The number of consecutive points whose taps are tabulated at once, if the tables must stay in L1.
constexpr int kWarpTilePoints = 128;

// The number of taps in a tile with many planar channels. A long tile reads each plane in
// long sequences, and loads its cache lines fewer times.
constexpr int kWarpLongTileTaps = 4096;

// The maximum number of planar channels that share each load of a tap's index and weight.
constexpr int kWarpBlockChannels = 4;

// The minimum number of contiguous channels at which a vector's lanes are channels instead of
// points.
constexpr int kMinWarpVectorChannels = 8;

// The minimum number of taps, over all channels, that amortizes waking a thread.
constexpr int kWarpTapsPerTask = 1 << 15;

}  // namespace torch_resize::cpu
