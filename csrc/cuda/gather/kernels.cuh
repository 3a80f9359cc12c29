// Declarations shared by the gather kernels.
#pragma once

#include "cuda/common/device_map.cuh"
#include "cuda/gather/api.h"
#include "cuda/gather/tuning.h"

namespace torch_resize::cuda {

// The number of bytes in one store of a gather thread. On an H100, with float16 NCHW tensors,
// narrower stores do not saturate the memory bandwidth, and wider ones spread each warp's load over
// too many cache lines.
constexpr int kStoreBytes = 8;

template <class W>
constexpr int kWordsPerStore = sizeof(W) < kStoreBytes ? kStoreBytes / sizeof(W) : 1;

// These launchers take a plan whose inner block is a word. A `try_` function returns false if it
// does not support the plan.
bool try_gather_tiled(const Plan& plan, MapQuery query, const Fill& fill, Addend addend,
                      const LaunchContext& context);
bool try_gather_long_axis(const Plan& plan, const Fill& fill, Addend addend,
                          const LaunchContext& context);
bool try_gather_permute(const Plan& plan, const LaunchContext& context);
void gather_generic(const Plan& plan, const Fill& fill, Addend addend,
                    const LaunchContext& context);

}  // namespace torch_resize::cuda
