// The vector layer for AVX2. vectors.inc.h describes it.
#pragma once

#define CPU_CAPABILITY AVX2
#define CPU_CAPABILITY_AVX2
#define TR_BYTE_VECTORS

#include <ATen/cpu/vec/functional.h>

#include "cpu/simd/constants.h"

namespace torch_resize::cpu::avx2 {

using Vector = __m256i;

#define TR_INTRINSIC(name) _mm256_##name
#include "cpu/simd/vectors.inc.h"
#include "cpu/simd/x86.inc.h"

template <class GetSubvector>
C10_ALWAYS_INLINE Vector concat_subvectors(const GetSubvector& get_subvector) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(get_subvector(0)), get_subvector(1), 1);
}

template <class Visit>
C10_ALWAYS_INLINE void for_each_subvector(Vector subvectors, const Visit& visit) {
  visit(0, _mm256_castsi256_si128(subvectors));
  visit(1, _mm256_extracti128_si256(subvectors, 1));
}

C10_ALWAYS_INLINE Vector load_as_int32(const uint8_t* src) {
  return _mm256_cvtepu8_epi32(_mm_loadu_si64(src));
}

C10_ALWAYS_INLINE Vector load_as_int32(const uint16_t* src) {
  return _mm256_cvtepu16_epi32(load_unaligned<__m128i>(src));
}

C10_ALWAYS_INLINE Vector load_as_int32(const int16_t* src) {
  return _mm256_cvtepi16_epi32(load_unaligned<__m128i>(src));
}

C10_ALWAYS_INLINE Vector reorder_packed_shorts(Vector shorts) {
  return _mm256_permute4x64_epi64(shorts, _MM_SHUFFLE(3, 1, 2, 0));
}

C10_ALWAYS_INLINE Vector reorder_packed_bytes(Vector bytes) {
  return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

}  // namespace torch_resize::cpu::avx2
