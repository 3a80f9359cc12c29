// The vector loops for AVX-512.
#ifdef __AVX512BW__
#include "cpu/simd/avx512.h"

#include "cpu/resample/loops.h"

namespace torch_resize::cpu::avx512 {
#include "cpu/resample/loops.inc.h"
}  // namespace torch_resize::cpu::avx512
#endif
