// The vector loops for AVX2.
#ifdef __AVX2__
#define CPU_CAPABILITY AVX2
#define CPU_CAPABILITY_AVX2

#include <ATen/cpu/vec/functional.h>

#include "cpu/resample/loops.h"

namespace torch_resize::cpu::avx2 {
#include "cpu/resample/loops.inc.h"
}  // namespace torch_resize::cpu::avx2
#endif
