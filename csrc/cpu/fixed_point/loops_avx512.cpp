// The fixed-point loops for AVX-512.
#ifdef __AVX512BW__
#include <immintrin.h>

#include "cpu/common/runtime.h"
#include "cpu/fixed_point/loops.h"

#define TR_SIMD(name) _mm512_##name

namespace torch_resize::cpu::avx512 {
namespace {

using Vector = __m512i;

template <class GetTile>
C10_ALWAYS_INLINE Vector concat_tiles(const GetTile& get_tile) {
  const Vector two = _mm512_inserti32x4(_mm512_castsi128_si512(get_tile(0)), get_tile(1), 1);
  return _mm512_inserti32x4(_mm512_inserti32x4(two, get_tile(2), 2), get_tile(3), 3);
}

template <class Visit>
C10_ALWAYS_INLINE void for_each_tile(Vector tiles, const Visit& visit) {
  visit(0, _mm512_castsi512_si128(tiles));
  visit(1, _mm512_extracti32x4_epi32(tiles, 1));
  visit(2, _mm512_extracti32x4_epi32(tiles, 2));
  visit(3, _mm512_extracti32x4_epi32(tiles, 3));
}

}  // namespace

#include "cpu/fixed_point/loops.inc.h"

}  // namespace torch_resize::cpu::avx512
#endif
