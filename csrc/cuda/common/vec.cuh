// Loads, stores and conversions of elements and of vectors of elements.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "cuda/common/launch.cuh"

namespace torch_resize::cuda {

// The type of one load or store of kBytes bytes.
template <int kBytes>
using Word = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<
        kBytes == 2, uint16_t,
        std::conditional_t<kBytes == 4, uint32_t, std::conditional_t<kBytes == 8, uint2, uint4>>>>;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < kMaxWordBytes ? sizeof(T) * kCount : kMaxWordBytes)
    AlignedVector {
  T values[kCount];
};

template <class S>
using Vec4 = AlignedVector<S, 4>;

template <class T>
__device__ T load_global(const char* src, uint32_t index = 0) {
  return bit_cast<T>(__ldg(reinterpret_cast<const Word<sizeof(T)>*>(src) + index));
}

// Forces `address` into registers. nvcc would otherwise recompute it for each access.
template <class T>
__device__ T* keep_in_register(T* address) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// Forces `value` into a register.
__device__ inline uint32_t keep_in_register(uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(value));
#endif
  return value;
}

// Returns address + elements, computed in one instruction. nvcc would otherwise keep each offset in
// 64 bits, and use two instructions for each addition.
template <class T>
__device__ T* advance_pointer(T* address, int32_t elements) {
#ifdef __CUDA_ARCH__
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(elements), "n"(sizeof(T)), "l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
#else
  return address + elements;
#endif
}

__device__ inline void prefetch_l2([[maybe_unused]] const char* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// Prefetches [first, first + bytes) into L2. The threads of the block divide the cache lines among
// them.
__device__ inline void prefetch_in_block(const char* first, int bytes) {
#pragma unroll 1
  for (int byte_offset = threadIdx.x * kCacheLineBytes; byte_offset < bytes;
       byte_offset += blockDim.x * kCacheLineBytes) {
    prefetch_l2(first + byte_offset);
  }
}

template <class T>
__device__ void store_global(char* dst, const T& value, uint32_t index = 0) {
  reinterpret_cast<Word<sizeof(T)>*>(dst)[index] = bit_cast<Word<sizeof(T)>>(value);
}

// load_wide() and store_wide() copy a vector in words as wide as its alignment, in shared or in
// global memory. A plain copy may compile to one access for each element.
template <int kCount, class S>
__device__ AlignedVector<S, kCount> load_wide(const S* src) {
  using Vector = AlignedVector<S, kCount>;
  using W = Word<alignof(Vector)>;
  AlignedVector<W, sizeof(Vector) / sizeof(W)> words;
#pragma unroll
  for (int k = 0; k < sizeof(Vector) / sizeof(W); ++k)
    words.values[k] = reinterpret_cast<const W*>(src)[k];
  return bit_cast<Vector>(words);
}

template <class S, int kCount>
__device__ void store_wide(S* dst, const AlignedVector<S, kCount>& vector) {
  using W = Word<alignof(AlignedVector<S, kCount>)>;
  const auto words = bit_cast<AlignedVector<W, sizeof(vector) / sizeof(W)>>(vector);
#pragma unroll
  for (int k = 0; k < sizeof(vector) / sizeof(W); ++k)
    reinterpret_cast<W*>(dst)[k] = words.values[k];
}

// Loads a struct in words as wide as its alignment, instead of one field at a time.
template <class T>
__device__ T load_struct(const T* src) {
  using W = Word<alignof(T)>;
  return bit_cast<T>(load_wide<sizeof(T) / sizeof(W)>(reinterpret_cast<const W*>(src)));
}

template <class W>
TR_INLINE W get_fill_word(const Fill& fill) {
  return bit_cast<AlignedVector<W, kMaxWordBytes / sizeof(W)>>(fill).values[0];
}

// Integers that are filtered in float32, and then rounded to nearest even and saturated.
enum class Byte : uint8_t {};
enum class Short : int16_t {};
enum class UnsignedShort : uint16_t {};

// Packs a, b, c and d into the bytes of a word, with `a` least significant. Each is clamped to
// [0, 255].
__device__ inline uint32_t pack_saturated(int32_t a, int32_t b, int32_t c, int32_t d) {
#if __CUDA_ARCH__ >= 720
  uint32_t word;
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(word) : "r"(d), "r"(c));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(b), "r"(a));
  return word;
#else
  const auto clamp_to_byte = [](int32_t value) -> uint32_t { return std::clamp(value, 0, 255); };
  return clamp_to_byte(a) | clamp_to_byte(b) << 8 | clamp_to_byte(c) << 16 | clamp_to_byte(d) << 24;
#endif
}

// Returns byte `k` of `word` as a float. The byte is inserted into the low mantissa bits of 2^23,
// which is faster than a conversion instruction.
__device__ inline float convert_byte_to_float(uint32_t word, int k) {
  return bit_cast<float>(__byte_perm(word, 0x4B000000, 0x7540 + k)) - 0x1p23F;
}

// The type in which sums of T accumulate, like ATen's opmath_type.
template <class T>
using Acc = std::conditional_t<std::is_class_v<T> || std::is_enum_v<T>, float,
                               std::conditional_t<(sizeof(T) < 4), uint32_t, T>>;

template <class T>
__device__ Acc<T> upcast_to_acc(T value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __bfloat162float(value);
  } else if constexpr (std::is_same_v<T, Byte>) {
    return convert_byte_to_float(static_cast<uint8_t>(value), 0);
  } else if constexpr (std::is_enum_v<T>) {
    return bit_cast<float>(__float_as_int(kIntegerBias) + static_cast<int32_t>(value)) -
           kIntegerBias;
  } else {
    return value;
  }
}

template <class T>
__device__ T downcast_from_acc(Acc<T> value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16(value);
  } else if constexpr (std::is_same_v<T, Byte>) {
    return static_cast<Byte>(pack_saturated(__float2int_rn(value), 0, 0, 0));
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(round_and_saturate<std::underlying_type_t<T>>(value));
  } else {
    return static_cast<T>(value);
  }
}

// Returns total + sign * term, where `sign` is 1 or -1, at the cost of a single addition.
template <class S>
__device__ S add_signed(S total, S sign, S term) {
  if constexpr (std::is_integral_v<S>) {
    return total + sign * term;
  } else {
    return fma(sign, term, total);
  }
}

template <class T, int kCount>
__device__ AlignedVector<Acc<T>, kCount> upcast_to_acc(const AlignedVector<T, kCount>& vector) {
  AlignedVector<Acc<T>, kCount> wide;
#pragma unroll
  for (int e = 0; e < kCount; ++e) {
    if constexpr (std::is_same_v<T, __nv_bfloat16> && kCount > 1) {
      // This takes one instruction for either half of `word`. The intrinsic takes two for the upper
      // half.
      const uint32_t word = bit_cast<AlignedVector<uint32_t, kCount / 2>>(vector).values[e / 2];
      wide.values[e] = bit_cast<float>(e % 2 ? word & 0xFFFF0000U : word << 16);
    } else if constexpr (std::is_same_v<T, Byte> && kCount == 4) {
      wide.values[e] = convert_byte_to_float(bit_cast<uint32_t>(vector), e);
    } else {
      wide.values[e] = upcast_to_acc(vector.values[e]);
    }
  }
  return wide;
}

template <class T, int kCount>
__device__ AlignedVector<T, kCount> downcast_from_acc(const AlignedVector<Acc<T>, kCount>& wide) {
  if constexpr (std::is_same_v<T, Byte> && kCount == 4) {
    const auto round_element = [&](int e) { return __float2int_rn(wide.values[e]); };
    return bit_cast<AlignedVector<T, kCount>>(
        pack_saturated(round_element(0), round_element(1), round_element(2), round_element(3)));
  } else if constexpr (std::is_class_v<T> && kCount > 1) {
    // One instruction converts two 16-bit elements.
    AlignedVector<uint32_t, kCount / 2> pairs;
#pragma unroll
    for (int k = 0; k < kCount / 2; ++k) {
      const float low = wide.values[2 * k];
      const float high = wide.values[2 * k + 1];
      pairs.values[k] = std::is_same_v<T, __half>
                            ? bit_cast<uint32_t>(__floats2half2_rn(low, high))
                            : bit_cast<uint32_t>(__floats2bfloat162_rn(low, high));
    }
    return bit_cast<AlignedVector<T, kCount>>(pairs);
  } else {
    AlignedVector<T, kCount> result;
#pragma unroll
    for (int e = 0; e < kCount; ++e) result.values[e] = downcast_from_acc<T>(wide.values[e]);
    return result;
  }
}

// Returns the sum of the operands, rounded to T as in torch.add.
template <class T, int kCount>
__device__ AlignedVector<T, kCount> add_rounded(const AlignedVector<T, kCount>& a,
                                                const AlignedVector<T, kCount>& b) {
  AlignedVector<Acc<T>, kCount> sums = upcast_to_acc(a);
  const AlignedVector<Acc<T>, kCount> others = upcast_to_acc(b);
#pragma unroll
  for (int e = 0; e < kCount; ++e) sums.values[e] += others.values[e];
  return downcast_from_acc<T>(sums);
}

// Calls visit(Word<bytes>{}).
#pragma nv_exec_check_disable
template <class Visit>
TR_INLINE auto visit_word(int bytes, const Visit& visit) {
  switch (bytes) {
    case 1:
      return visit(Word<1>{});
    case 2:
      return visit(Word<2>{});
    case 4:
      return visit(Word<4>{});
    case 8:
      return visit(Word<8>{});
    default:
      return visit(Word<kMaxWordBytes>{});
  }
}

// Calls visit(T{}) with the type that `dtype` names.
#pragma nv_exec_check_disable
template <class Visit>
TR_INLINE auto visit_dtype(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit(uint8_t{});
    case DType::kInt16:
      return visit(uint16_t{});
    case DType::kInt32:
      return visit(uint32_t{});
    case DType::kInt64:
      return visit(uint64_t{});
    case DType::kHalf:
      return visit(__half{});
    case DType::kBFloat16:
      return visit(__nv_bfloat16{});
    case DType::kFloat:
      return visit(float{});
    default:
      return visit(double{});
  }
}

}  // namespace torch_resize::cuda
