// The vector loops for any processor of the build's architecture, which on aarch64 means NEON.
#include "cpu/simd/portable.h"

#include "cpu/fixed_point/loops.h"

namespace torch_resize::cpu::portable {
#ifdef TR_BYTE_VECTORS
#include "cpu/fixed_point/loops.inc.h"
#endif
}  // namespace torch_resize::cpu::portable
