// The constants of the vector layer (vectors.inc.h) on which the tables of the vector loops depend.
#pragma once

#include <cstdint>

#if defined(__aarch64__) && !defined(__AARCH64EB__)
#define TR_NEON
#endif

namespace torch_resize::cpu {

// The size of a *subvector*: the part of a vector within which shuffles operate.
constexpr int kSubvectorBytes = 16;

// The index for which shuffle_bytes() returns 0.
constexpr uint8_t kZeroIndex = 0x80;

}  // namespace torch_resize::cpu
