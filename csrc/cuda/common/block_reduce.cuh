// A deterministic sum over threads of one block.
#pragma once

#include "cuda/common/launch.cuh"

namespace torch_resize::cuda {

// Adds the `values` of `lane_count` threads in a fixed reduction tree, and leaves the totals in
// lane 0. Here *lanes* are threads that share a sum, in one warp or several. `lane_count` is a
// power of two, and the lanes are `stride` threads apart. The whole block must call this function,
// and needs shared memory for the values of all its threads.
template <class S, int kCount>
__device__ void sum_across_lanes(S (&values)[kCount], int lane, int lane_count, int stride) {
  S* const thread_values = get_shared_memory<S>() + threadIdx.x;
#pragma unroll 1
  for (int half = lane_count / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) thread_values[k * blockDim.x] = values[k];
    }
    __syncthreads();
    if (lane < half) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) values[k] += thread_values[k * blockDim.x + half * stride];
    }
  }
}

}  // namespace torch_resize::cuda
