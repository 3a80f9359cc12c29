// The vector loops for any processor of the build's architecture, which on aarch64 means NEON.
#define CPU_CAPABILITY DEFAULT

#include <ATen/cpu/vec/functional.h>

#include "cpu/resample/loops.h"

namespace torch_resize::cpu::portable {
#include "cpu/resample/loops.inc.h"
}  // namespace torch_resize::cpu::portable
