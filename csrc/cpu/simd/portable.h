// The vector layer for any processor of the build's architecture, which on aarch64 means NEON.
// Other architectures use only at::vec. vectors.inc.h describes the layer.
#pragma once

#define CPU_CAPABILITY DEFAULT

#include <ATen/cpu/vec/functional.h>

#include "cpu/simd/constants.h"

#ifdef TR_NEON
#include <arm_neon.h>
#define TR_BYTE_VECTORS
#endif

namespace torch_resize::cpu::portable {

#ifdef TR_NEON
using Vector = long long __attribute__((vector_size(kSubvectorBytes)));
#endif

#include "cpu/simd/vectors.inc.h"

#ifdef TR_NEON
template <class GetSubvector>
C10_ALWAYS_INLINE Vector concat_subvectors(const GetSubvector& get_subvector) {
  return get_subvector(0);
}

template <class Visit>
C10_ALWAYS_INLINE void for_each_subvector(Vector subvectors, const Visit& visit) {
  visit(0, subvectors);
}

// Calls the NEON `intrinsic` on the Vectors `a` and `b`, reinterpreted as lanes of type `Lane`.
#define TR_CALL(intrinsic, Lane) view_vector(intrinsic(view_lanes<Lane>(a), view_lanes<Lane>(b)))

template <int kBytes>
C10_ALWAYS_INLINE Vector interleave_low(Vector a, Vector b) {
  if constexpr (kBytes == 1) return TR_CALL(vzip1q_u8, uint8_t);
  if constexpr (kBytes == 2) return TR_CALL(vzip1q_u16, uint16_t);
  if constexpr (kBytes == 4) return TR_CALL(vzip1q_u32, uint32_t);
  return TR_CALL(vzip1q_u64, uint64_t);
}

template <int kBytes>
C10_ALWAYS_INLINE Vector interleave_high(Vector a, Vector b) {
  if constexpr (kBytes == 1) return TR_CALL(vzip2q_u8, uint8_t);
  if constexpr (kBytes == 2) return TR_CALL(vzip2q_u16, uint16_t);
  if constexpr (kBytes == 4) return TR_CALL(vzip2q_u32, uint32_t);
  return TR_CALL(vzip2q_u64, uint64_t);
}

C10_ALWAYS_INLINE Vector shuffle_bytes(Vector a, Vector b) {
  return TR_CALL(vqtbl1q_u8, uint8_t);
}

#undef TR_CALL

C10_ALWAYS_INLINE Vector pack_to_int16(Vector a, Vector b) {
  return view_vector(vqmovn_high_s32(vqmovn_s32(view_lanes<int32_t>(a)), view_lanes<int32_t>(b)));
}

C10_ALWAYS_INLINE Vector pack_to_uint16(Vector a, Vector b) {
  return view_vector(vqmovun_high_s32(vqmovun_s32(view_lanes<int32_t>(a)), view_lanes<int32_t>(b)));
}

C10_ALWAYS_INLINE Vector pack_to_uint8(Vector a, Vector b) {
  return view_vector(vqmovun_high_s16(vqmovun_s16(view_lanes<int16_t>(a)), view_lanes<int16_t>(b)));
}

C10_ALWAYS_INLINE Vector multiply_add_pairs(Vector a, Vector b) {
  const int16x8_t x = view_lanes<int16_t>(a);
  const int16x8_t y = view_lanes<int16_t>(b);
  return view_vector(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

C10_ALWAYS_INLINE Vector add_byte_pairs(Vector bytes) {
  return view_vector(vpaddlq_u8(view_lanes<uint8_t>(bytes)));
}

C10_ALWAYS_INLINE Vector round_to_int32(Vec<float> values) {
  return view_vector(vcvtnq_s32_f32(values));
}

C10_ALWAYS_INLINE Vector load_as_int32(const uint8_t* src) {
  const uint8x8_t bytes = vreinterpret_u8_u32(vdup_n_u32(load_unaligned<uint32_t>(src)));
  return view_vector(vmovl_u16(vget_low_u16(vmovl_u8(bytes))));
}

C10_ALWAYS_INLINE Vector load_as_int32(const uint16_t* src) {
  return view_vector(vmovl_u16(vld1_u16(src)));
}

C10_ALWAYS_INLINE Vector load_as_int32(const int16_t* src) {
  return view_vector(vmovl_s16(vld1_s16(src)));
}

C10_ALWAYS_INLINE Vector reorder_packed_shorts(Vector shorts) {
  return shorts;
}

C10_ALWAYS_INLINE Vector reorder_packed_bytes(Vector bytes) {
  return bytes;
}
#endif

}  // namespace torch_resize::cpu::portable
