// Asynchronous copies between global and shared memory, in aligned 16-byte words. On Hopper and
// later, one thread starts a bulk copy of a whole range. On older GPUs each thread copies a subset
// of the words.
#pragma once

#include <cuda_pipeline.h>

#include "cuda/common/vec.cuh"

namespace torch_resize::cuda {

#if __CUDA_ARCH__ >= 900
constexpr bool kHasBulkCopies = true;
#else
constexpr bool kHasBulkCopies = false;
#endif

// An address in shared memory. On Hopper, nvcc recomputes a pointer to shared memory from a special
// register at each use, which is slow in an inner loop.
using SharedAddress = uint32_t;

__device__ inline SharedAddress get_shared_address() {
  return keep_in_register(
      static_cast<SharedAddress>(__cvta_generic_to_shared(get_shared_memory<char>())));
}

template <class T>
__device__ T* to_pointer(SharedAddress address) {
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

template <class T>
__device__ T load_shared(SharedAddress address) {
  using W = Word<std::min<int>(alignof(T), kMaxWordBytes)>;
  return bit_cast<T>(load_wide<sizeof(T) / sizeof(W)>(to_pointer<W>(address)));
}

// Copies from global memory into a ring of buffers in shared memory, its *stages*. All threads of
// the block must call each function, except for copy_range() and commit_stage() if kHasBulkCopies:
// then one whole warp calls those.
class AsyncLoads {
 public:
  static constexpr int kMaxStages = 4;
  // The shared memory that this class uses, at the start of the block's allocation: one mbarrier
  // per stage.
  static constexpr int kSharedBytes = kMaxStages * sizeof(uint64_t);

  __device__ explicit AsyncLoads(SharedAddress shared) : shared_(shared) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < kMaxStages) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async.shared::cta;" ::"r"(
                       get_barrier(threadIdx.x)),
                   "n"(kWarpSize)
                   : "memory");
    }
    __syncthreads();
#endif
  }

  // Starts a copy that belongs to `stage`. Without bulk copies, `lane_count` threads share it.
  __device__ void copy_range([[maybe_unused]] int stage, SharedAddress dst, const char* src,
                             int bytes, [[maybe_unused]] int lane,
                             [[maybe_unused]] int lane_count) const {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mbarrier.expect_tx.shared.b64 [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(dst),
        "l"(src), "r"(bytes), "r"(get_barrier(stage))
        : "memory");
#else
    for (int offset = lane * kMaxWordBytes; offset < bytes; offset += lane_count * kMaxWordBytes)
      __pipeline_memcpy_async(to_pointer<char>(dst + offset), src + offset, kMaxWordBytes);
#endif
  }

  // Marks all copies of `stage` as started.
  __device__ void commit_stage([[maybe_unused]] int stage) const {
#if __CUDA_ARCH__ >= 900
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(get_barrier(stage)) : "memory");
#else
    __pipeline_commit();
#endif
  }

  // Synchronizes the block, calls refill(), which must commit the previous stage again, and waits
  // for the data of `stage`. `parity` is the parity of the number of earlier waits for this stage.
  template <class Refill>
  __device__ void wait_for_stage([[maybe_unused]] int stage, [[maybe_unused]] uint32_t parity,
                                 const Refill& refill) const {
#if __CUDA_ARCH__ >= 900
    __syncthreads();
    refill();
    asm volatile(
        "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
        "@!done bra retry; }" ::"r"(get_barrier(stage)),
        "r"(parity)
        : "memory");
#else
    __pipeline_wait_prior(0);
    __syncthreads();
    refill();
#endif
  }

 private:
  __device__ SharedAddress get_barrier(int stage) const {
    return shared_ + stage * sizeof(uint64_t);
  }

  SharedAddress shared_;
};

// Starts a copy from shared to global memory in the calling thread. Requires kHasBulkCopies.
__device__ inline void start_bulk_store([[maybe_unused]] char* dst,
                                        [[maybe_unused]] SharedAddress src,
                                        [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::
          "l"(dst),
      "r"(src), "r"(bytes)
      : "memory");
#endif
}

// Waits until the calling thread's bulk stores have read their sources, and makes its writes to
// shared memory visible to the bulk stores that start after the next __syncthreads().
__device__ inline void fence_bulk_stores() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta; cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
}

}  // namespace torch_resize::cuda
