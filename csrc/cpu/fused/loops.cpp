// The vector loops for any processor of the build's architecture, which on aarch64 means NEON.
#include "cpu/simd/portable.h"

#include "cpu/fused/loops.h"

namespace torch_resize::cpu::portable {
#include "cpu/fused/loops.inc.h"
}  // namespace torch_resize::cpu::portable
