// Products of byte matrices on the tensor cores. All threads of a warp call each function together.
//
// A *fragment* is the part of a matrix that one thread holds. With g = lane / 4 and t = lane % 4,
// it is:
//
//   left,  16 x 32 bytes   4 words   row g or g + 8, from column 4 t; the same from column 16 + 4 t
//   right, 32 x 8 bytes    2 words   column g, from row 4 t or 16 + 4 t
//   sums,  16 x 8 int32    4 words   row g, columns 2 t and 2 t + 1; the same in row g + 8
#pragma once

#include "cuda/common/launch.cuh"

namespace torch_resize::cuda {

// The minimum architecture with these instructions (Turing), in the format of
// get_compiled_architecture(). A kernel must not call these functions on an older one.
constexpr int kMinInt8MmaArchitecture = 75;
#ifdef __CUDA_ARCH__
constexpr bool kHasInt8Mma = __CUDA_ARCH__ >= 10 * kMinInt8MmaArchitecture;
#else
constexpr bool kHasInt8Mma = true;
#endif

// Each lane passes the address of one row of 16 aligned bytes in shared memory. Word q of the
// result has bytes 4 t to 4 t + 3 of the row that lane 8 q + g passed.
__device__ inline uint4 load_matrices(const uint8_t* row) {
  uint4 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(row)))
               : "memory");
  return words;
}

// Like load_matrices(), but word q has bytes 2 g and 2 g + 1 of rows 8 q + 2 t and 8 q + 2 t + 1.
__device__ inline uint4 load_matrices_transposed(const uint8_t* row) {
  uint4 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(row)))
               : "memory");
  return words;
}

#if __CUDA_ARCH__ >= 800
#define TR_MMA(types)                                                        \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." types                         \
      ".s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])           \
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y))
#else  // Turing multiplies a quarter of the left matrix at a time.
#define TR_MMA(types)                                                                      \
  for (int q = 0; q < 4; ++q)                                                              \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." types ".s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+r"(sums[q % 2 * 2]), "+r"(sums[q % 2 * 2 + 1])                                   \
      : "r"((&left.x)[q]), "r"((&right.x)[q / 2]))
#endif

enum class SignedFactor : uint8_t { kNeither, kLeft, kRight };

// Computes sums += left * right. `factor` selects the operand whose bytes are signed.
__device__ __forceinline__ void multiply_add(uint32_t (&sums)[4], uint4 left, uint2 right,
                                             SignedFactor factor) {
  if (factor == SignedFactor::kLeft) {
    TR_MMA("s8.u8");
  } else if (factor == SignedFactor::kRight) {
    TR_MMA("u8.s8");
  } else {
    TR_MMA("u8.u8");
  }
}

#undef TR_MMA

}  // namespace torch_resize::cuda
