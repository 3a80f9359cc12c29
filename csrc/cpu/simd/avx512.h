// The vector layer for AVX-512. vectors.inc.h describes it.
#pragma once

#define CPU_CAPABILITY AVX512
#define CPU_CAPABILITY_AVX512
#define TR_BYTE_VECTORS

#include <ATen/cpu/vec/functional.h>

#include "cpu/simd/constants.h"

namespace torch_resize::cpu::avx512 {

using Vector = __m512i;

#define TR_INTRINSIC(name) _mm512_##name
#include "cpu/simd/vectors.inc.h"
#include "cpu/simd/x86.inc.h"

template <class GetSubvector>
C10_ALWAYS_INLINE Vector concat_subvectors(const GetSubvector& get_subvector) {
  const Vector two =
      _mm512_inserti32x4(_mm512_castsi128_si512(get_subvector(0)), get_subvector(1), 1);
  return _mm512_inserti32x4(_mm512_inserti32x4(two, get_subvector(2), 2), get_subvector(3), 3);
}

template <class Visit>
C10_ALWAYS_INLINE void for_each_subvector(Vector subvectors, const Visit& visit) {
  visit(0, _mm512_castsi512_si128(subvectors));
  visit(1, _mm512_extracti32x4_epi32(subvectors, 1));
  visit(2, _mm512_extracti32x4_epi32(subvectors, 2));
  visit(3, _mm512_extracti32x4_epi32(subvectors, 3));
}

C10_ALWAYS_INLINE Vector load_as_int32(const uint8_t* src) {
  return _mm512_cvtepu8_epi32(load_unaligned<Subvector>(src));
}

C10_ALWAYS_INLINE Vector load_as_int32(const uint16_t* src) {
  return _mm512_cvtepu16_epi32(load_unaligned<__m256i>(src));
}

C10_ALWAYS_INLINE Vector load_as_int32(const int16_t* src) {
  return _mm512_cvtepi16_epi32(load_unaligned<__m256i>(src));
}

C10_ALWAYS_INLINE Vector reorder_packed_shorts(Vector shorts) {
  return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), shorts);
}

C10_ALWAYS_INLINE Vector reorder_packed_bytes(Vector bytes) {
  return _mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes);
}

}  // namespace torch_resize::cpu::avx512
