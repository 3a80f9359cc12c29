// The kernel launch helpers, and the constants and index arithmetic that all kernels use.
#pragma once

#include <cuda_runtime.h>

#include <cuda/std/type_traits>

#include <stdexcept>
#include <string>

#include "common/test_hooks.h"
#include "cuda/common/api.h"

namespace torch_resize::cuda {

constexpr int kWarpSize = 32;
constexpr int kThreads = 256;
constexpr int kSectorBytes = 32;  // The minimum size that the L2 reads from memory or writes to it.
constexpr int kCacheLineBytes = 128;

// The maximum number of resident threads per multiprocessor. It is used only to set register
// budgets.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int kResidentThreads = 2048;
#elif __CUDA_ARCH__ > 800
constexpr int kResidentThreads = 1536;
#else
constexpr int kResidentThreads = 1024;
#endif

// Returns the second argument of __launch_bounds__: `requested`, limited to the number of blocks of
// `thread_count` threads that fit in a multiprocessor.
constexpr int clamp_resident_blocks(int thread_count, int requested) {
  return std::min(requested, kResidentThreads / thread_count);
}

// Returns the second argument of __launch_bounds__ that leaves each thread `registers` registers.
constexpr int get_min_blocks(int thread_count, int registers) {
  return clamp_resident_blocks(thread_count, (64 << 10) / (thread_count * registers));
}

// The block count that saturates an H100: about 8 for each of its 132 multiprocessors. The
// summation order depends on the tiling, so this is a constant, which gives every GPU the same
// order.
constexpr int64_t kSaturatingBlockCount = 1024;

// Divides integers below 2^31 by a multiplication and a shift, like ATen's IntDivider.
struct IntDivider {
  uint32_t value = 1;
  uint32_t magic = 0;
  uint32_t shift = 0;

  IntDivider() = default;
  explicit IntDivider(int64_t divisor) : value(static_cast<uint32_t>(divisor)) {
    while ((int64_t{1} << shift) < divisor) ++shift;
    magic = static_cast<uint32_t>((((uint64_t{1} << shift) - value) << 32) / value + 1);
  }

  __device__ int get_quotient(uint32_t x) const { return (__umulhi(x, magic) + x) >> shift; }
  __device__ int get_remainder(uint32_t x) const { return x - get_quotient(x) * value; }

  // Removes the innermost coordinate from a flat index and returns it.
  __device__ int pop_remainder(uint32_t& index) const {
    const int remainder = get_remainder(index);
    index = get_quotient(index);
    return remainder;
  }
};

// Returns floor(log2(min(a, b))), or 0 if that minimum is below 1.
inline int floor_log2_of_min(int64_t a, int64_t b) {
  int bits = 0;
  while (int64_t{2} << bits <= std::min(a, b)) ++bits;
  return bits;
}

template <class T>
__device__ T* get_shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared);
}

struct Grid {
  static constexpr int64_t kMaxY = 65535;

  Grid(int64_t block_count, int64_t rows = 1) : x(block_count), y(rows) {}

  int64_t x;
  int64_t y;
};

inline void check_launch(cudaError_t error) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, which PyTorch's next launch would report again.
  std::string message =
      std::string("torch_resize: CUDA launch failed: ") + cudaGetErrorString(error);
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion) {
    message += ". Rebuild with this GPU's compute capability in TORCH_CUDA_ARCH_LIST.";
  }
  throw std::runtime_error(message);
}

// Returns an attribute of the current device.
inline int get_device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check_launch(cudaGetDevice(&device));
  check_launch(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

// The maximum dynamic shared memory, in bytes, that a block can get on the current device.
inline int get_max_shared_bytes() {
  return get_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
}

// Returns the architecture for which the current device's code for `kernel` was compiled, such as
// 90. It may be older than the device's architecture.
template <class Kernel>
int get_compiled_architecture(Kernel* kernel) {
  cudaFuncAttributes compiled;
  check_launch(cudaFuncGetAttributes(&compiled, kernel));
  return compiled.ptxVersion;
}

// The ordering of a kernel relative to the previous kernel in the stream.
enum class LaunchOrder : uint8_t {
  kSerial,
  // Programmatic dependent launch: on Hopper and later, the kernel starts while the previous one
  // still runs, which hides about 2 us of launch latency. A thread must call
  // wait_for_grid_dependency() before it accesses memory that the previous kernel reads or writes,
  // and at least one thread must call it.
  kProgrammatic,
};

// Lets the next kernel start, if it was launched with LaunchOrder::kProgrammatic.
__device__ inline void launch_dependent_grids() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// Waits for the previous kernel. Its output must then be read with plain loads, because the
// compiler may hoist a load through the read-only cache above this call.
__device__ inline void wait_for_grid_dependency() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

template <LaunchOrder kOrder = LaunchOrder::kSerial, class... Parameters>
void launch_kernel(void (*kernel)(Parameters...), Grid grid, int thread_count, int64_t shared_bytes,
                   Stream stream, const ::cuda::std::type_identity_t<Parameters>&... arguments) {
  if (grid.x > INT32_MAX || grid.y > Grid::kMaxY) check_launch(cudaErrorInvalidConfiguration);
  constexpr int kSharedBytesByDefault = 48 << 10;
  if (shared_bytes > kSharedBytesByDefault)
    check_launch(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      get_max_shared_bytes()));
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{dim3(static_cast<uint32_t>(grid.x), static_cast<uint32_t>(grid.y)),
                            dim3(thread_count),
                            static_cast<size_t>(shared_bytes),
                            stream,
                            &attribute,
                            0};
  if constexpr (kOrder == LaunchOrder::kProgrammatic) {
    // Code compiled for an architecture before sm_90 has no griddepcontrol.wait, even when it runs
    // on Hopper.
    config.numAttrs = get_compiled_architecture(kernel) >= 90;
  }
  check_launch(cudaLaunchKernelEx(&config, kernel, arguments...));
}

}  // namespace torch_resize::cuda
