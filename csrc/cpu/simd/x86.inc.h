// The operations of vectors.inc.h that AVX2 and AVX-512 share. TR_INTRINSIC(name) adds the prefix
// of the instruction set.

template <int kBytes>
C10_ALWAYS_INLINE Vector interleave_low(Vector a, Vector b) {
  if constexpr (kBytes == 1) return TR_INTRINSIC(unpacklo_epi8)(a, b);
  if constexpr (kBytes == 2) return TR_INTRINSIC(unpacklo_epi16)(a, b);
  if constexpr (kBytes == 4) return TR_INTRINSIC(unpacklo_epi32)(a, b);
  return TR_INTRINSIC(unpacklo_epi64)(a, b);
}

template <int kBytes>
C10_ALWAYS_INLINE Vector interleave_high(Vector a, Vector b) {
  if constexpr (kBytes == 1) return TR_INTRINSIC(unpackhi_epi8)(a, b);
  if constexpr (kBytes == 2) return TR_INTRINSIC(unpackhi_epi16)(a, b);
  if constexpr (kBytes == 4) return TR_INTRINSIC(unpackhi_epi32)(a, b);
  return TR_INTRINSIC(unpackhi_epi64)(a, b);
}

C10_ALWAYS_INLINE Vector shuffle_bytes(Vector bytes, Vector indices) {
  return TR_INTRINSIC(shuffle_epi8)(bytes, indices);
}

C10_ALWAYS_INLINE Vector pack_to_int16(Vector a, Vector b) {
  return TR_INTRINSIC(packs_epi32)(a, b);
}

C10_ALWAYS_INLINE Vector pack_to_uint16(Vector a, Vector b) {
  return TR_INTRINSIC(packus_epi32)(a, b);
}

C10_ALWAYS_INLINE Vector pack_to_uint8(Vector a, Vector b) {
  return TR_INTRINSIC(packus_epi16)(a, b);
}

C10_ALWAYS_INLINE Vector multiply_add_pairs(Vector a, Vector b) {
  return TR_INTRINSIC(madd_epi16)(a, b);
}

C10_ALWAYS_INLINE Vector add_byte_pairs(Vector bytes) {
  return TR_INTRINSIC(maddubs_epi16)(bytes, broadcast<int8_t>(1));
}

C10_ALWAYS_INLINE Vector round_to_int32(Vec<float> values) {
  return TR_INTRINSIC(cvtps_epi32)(values);
}
