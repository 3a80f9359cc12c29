// The vector loops for any processor of the build's architecture, which on aarch64 means NEON.
#include "cpu/simd/portable.h"

#include "cpu/warp/loops.h"

namespace torch_resize::cpu::portable {
#include "cpu/warp/loops.inc.h"
}  // namespace torch_resize::cpu::portable
