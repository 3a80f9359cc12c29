// The vector loops for AVX2.
#ifdef __AVX2__
#include "cpu/simd/avx2.h"

#include "cpu/fused/loops.h"

namespace torch_resize::cpu::avx2 {
#include "cpu/fused/loops.inc.h"
}  // namespace torch_resize::cpu::avx2
#endif
