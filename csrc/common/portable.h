// Macros and arithmetic helpers that compile for both the host and the device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#ifdef __CUDACC__
#define TR_INLINE __host__ __device__ __forceinline__
#define TR_NOINLINE __host__ __device__ __noinline__ inline
#else
#define TR_INLINE inline
#define TR_NOINLINE inline
#endif

// Prevents nvcc from unrolling the next loop.
#ifdef __CUDA_ARCH__
#define TR_NO_UNROLL _Pragma("unroll 1")
#else
#define TR_NO_UNROLL
#endif

namespace torch_resize {

template <class T>
TR_INLINE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
TR_INLINE T round_up(T a, T b) {
  return ceil_div(a, b) * b;
}

// std::bit_cast, which the C++17 builds of older torch releases lack.
template <class To, class From>
TR_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// In float32, this constant plus an integer of magnitude below 2^22 has that integer in its low
// mantissa bits. Such an addition is faster than a conversion instruction on a GPU.
constexpr float kIntegerBias = 0x1.8p23F;

// Rounds `value` to nearest even, and clamps it to the range of an 8-bit or 16-bit integer.
template <class Integer>
TR_INLINE Integer round_and_saturate(float value) {
  constexpr float kMin = std::numeric_limits<Integer>::min();
  constexpr float kMax = std::numeric_limits<Integer>::max();
  const float above = value > kMin ? value : kMin;
  return static_cast<Integer>(bit_cast<uint32_t>((above < kMax ? above : kMax) + kIntegerBias));
}

}  // namespace torch_resize
