// The fixed-point loops for AVX2.
#ifdef __AVX2__
#include <immintrin.h>

#include "cpu/common/runtime.h"
#include "cpu/fixed_point/loops.h"

#define TR_SIMD(name) _mm256_##name

namespace torch_resize::cpu::avx2 {
namespace {

using Vector = __m256i;

template <class GetTile>
C10_ALWAYS_INLINE Vector concat_tiles(const GetTile& get_tile) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(get_tile(0)), get_tile(1), 1);
}

template <class Visit>
C10_ALWAYS_INLINE void for_each_tile(Vector tiles, const Visit& visit) {
  visit(0, _mm256_castsi256_si128(tiles));
  visit(1, _mm256_extracti128_si256(tiles, 1));
}

}  // namespace

#include "cpu/fixed_point/loops.inc.h"

}  // namespace torch_resize::cpu::avx2
#endif
