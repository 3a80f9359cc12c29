// The vector loops of gather_backward, in a portable and an AVX2 version. Both add in the same
// order.
#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "cpu/common/runtime.h"

namespace torch_resize::cpu {

// The type in which sums of T accumulate.
template <class T>
using Acc = std::conditional_t<std::is_class_v<T>, float, T>;

namespace portable {

template <class T>
Acc<T> widen(T value) {
  if constexpr (std::is_same_v<T, c10::BFloat16>) {
    return bit_cast<float>(uint32_t{value.x} << 16);
  } else {
    return static_cast<Acc<T>>(value);
  }
}

// sums = (accumulate ? sums : 0) + (a + b), where b may be null.
template <class T>
void add_rows(Acc<T>* __restrict sums, const T* a, const T* b, int64_t count, bool accumulate) {
  if (b && accumulate) {
    for (int64_t i = 0; i < count; ++i) sums[i] += widen(a[i]) + widen(b[i]);
  } else if (b) {
    for (int64_t i = 0; i < count; ++i) sums[i] = widen(a[i]) + widen(b[i]);
  } else if (accumulate) {
    for (int64_t i = 0; i < count; ++i) sums[i] += widen(a[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) sums[i] = widen(a[i]);
  }
}

template <class T>
void store_narrowed(T* __restrict dst, const Acc<T>* sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<T, c10::BFloat16>) {
      // Round to nearest even, without the branch that prevents vectorizing c10's conversion.
      const auto bits = bit_cast<uint32_t>(sums[i]);
      const uint32_t rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
      dst[i].x = static_cast<uint16_t>((bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : rounded);
    } else {
      dst[i] = static_cast<T>(sums[i]);
    }
  }
}

template <int kFactor, class S>
void add_fixed_groups(S* __restrict sums, const S* terms, int64_t count, int64_t channels) {
  const auto sum_group = [](const S* first, int64_t step) {
    S sum = *first;
    for (int k = 1; k < kFactor; ++k) sum += first[k * step];
    return sum;
  };
  if (channels == 1) {
    for (int64_t i = 0; i < count; ++i) sums[i] = sum_group(terms + i * kFactor, 1);
    return;
  }
  for (int64_t i = 0; i < count; i += channels) {
    for (int64_t c = 0; c < channels; ++c)
      sums[i + c] = sum_group(terms + i * kFactor + c, channels);
  }
}

constexpr int kMaxGroup = 4;

// Sums each group of `factor` adjacent inner blocks, for factors from 2 to kMaxGroup.
template <class S>
void add_groups(S* sums, const S* terms, int64_t count, int64_t channels, int factor) {
  if (factor == 2) add_fixed_groups<2>(sums, terms, count, channels);
  if (factor == 3) add_fixed_groups<3>(sums, terms, count, channels);
  if (factor == 4) add_fixed_groups<4>(sums, terms, count, channels);
}

}  // namespace portable

#ifdef __x86_64__
namespace avx2 {

#define TR_AVX2 __attribute__((target("avx2,f16c"), flatten))

constexpr int kLanes = 8;

template <class T>
TR_AVX2 __m256 load(const T* src) {
  if constexpr (std::is_same_v<T, float>) return _mm256_loadu_ps(src);
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(src));
  if constexpr (std::is_same_v<T, c10::Half>) return _mm256_cvtph_ps(bits);
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
}

TR_AVX2 inline __m128i round_to_bfloat16(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i odd = _mm256_srli_epi32(_mm256_slli_epi32(bits, 15), 31);
  const __m256i bias = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF));
  const __m256i rounded = _mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16);
  const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q));
  const __m256i result = _mm256_blendv_epi8(rounded, _mm256_set1_epi32(0x7FC0), is_nan);
  return _mm_packus_epi32(_mm256_castsi256_si128(result), _mm256_extracti128_si256(result, 1));
}

template <class T>
TR_AVX2 void store(T* dst, __m256 values) {
  prefetch(dst, kWritePrefetchBytes);
  if constexpr (std::is_same_v<T, float>) return _mm256_storeu_ps(dst, values);
  _mm_storeu_si128(reinterpret_cast<__m128i*>(dst),
                   std::is_same_v<T, c10::Half> ? _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)
                                                : round_to_bfloat16(values));
}

template <bool kPair, bool kAccumulate, class T>
TR_AVX2 __m256 add_lanes(const float* sums, const T* a, const T* b, int64_t i) {
  __m256 terms = load(a + i);
  if constexpr (kPair) terms += load(b + i);
  if constexpr (kAccumulate) terms += load(sums + i);
  return terms;
}

// add_rows() for `count` >= kLanes. It prefetches past `a` and `b`, so that later rows load while
// the caller sums the columns of the current rows. The last vector may overlap the previous one.
template <bool kPair, bool kAccumulate, class T>
TR_AVX2 void add_floats(float* sums, const T* a, const T* b, int64_t count) {
  const int64_t last = count - kLanes;
  const __m256 tail = add_lanes<kPair, kAccumulate>(sums, a, b, last);
  constexpr int64_t kCacheLineElements = kCacheLineBytes / sizeof(T);
  int64_t i = 0;
  for (; i + kCacheLineElements <= count; i += kCacheLineElements) {
    prefetch_terms(a + i);
    if constexpr (kPair) prefetch_terms(b + i);
    for (int64_t k = 0; k < kCacheLineElements; k += kLanes) {
      _mm256_storeu_ps(sums + i + k, add_lanes<kPair, kAccumulate>(sums, a, b, i + k));
    }
  }
  for (; i < last; i += kLanes)
    _mm256_storeu_ps(sums + i, add_lanes<kPair, kAccumulate>(sums, a, b, i));
  _mm256_storeu_ps(sums + last, tail);
}

template <class T>
TR_AVX2 void add_rows(Acc<T>* sums, const T* a, const T* b, int64_t count, bool accumulate) {
  if constexpr (std::is_same_v<Acc<T>, float>) {
    if (count >= kLanes) {
      if (b && accumulate) return add_floats<true, true>(sums, a, b, count);
      if (b) return add_floats<true, false>(sums, a, b, count);
      if (accumulate) return add_floats<false, true>(sums, a, b, count);
      return add_floats<false, false>(sums, a, b, count);
    }
  }
  portable::add_rows(sums, a, b, count, accumulate);
}

template <class T>
TR_AVX2 void store_narrowed(T* dst, const Acc<T>* sums, int64_t count) {
  if constexpr (std::is_class_v<T>) {
    for (int64_t at = 0; count >= kLanes && at < count; at += kLanes) {
      const int64_t i = std::min(at, count - kLanes);
      store(dst + i, load(sums + i));
    }
    if (count >= kLanes) return;
  }
  portable::store_narrowed(dst, sums, count);
}

template <class S>
TR_AVX2 void add_groups(S* sums, const S* terms, int64_t count, int64_t channels, int factor) {
  portable::add_groups(sums, terms, count, channels, factor);
}

}  // namespace avx2
#else
namespace avx2 {
using namespace portable;
}
#endif

template <class T>
struct VectorLoops {
  bool has_avx2 = uses_avx2();
  decltype(&portable::add_rows<T>) add_rows = has_avx2 ? avx2::add_rows<T> : portable::add_rows<T>;
  decltype(&portable::store_narrowed<T>) store_narrowed =
      has_avx2 ? avx2::store_narrowed<T> : portable::store_narrowed<T>;
  decltype(&portable::add_groups<Acc<T>>) add_groups =
      has_avx2 ? avx2::add_groups<Acc<T>> : portable::add_groups<Acc<T>>;
};

}  // namespace torch_resize::cpu
