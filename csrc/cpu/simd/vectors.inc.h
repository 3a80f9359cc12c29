// The vector layer on which the CPU loops are written once for all instruction sets. A source file
// includes the header of one set (portable.h, avx2.h or avx512.h), and then its loops in that set's
// namespace.
//
// Floating-point code uses at::vec, as Vec<S>. The integer operations that at::vec lacks require
// TR_BYTE_VECTORS. They operate on a Vector, which has the size of a Vec and consists of 16-byte
// *subvectors*. Each instruction set defines these operations:
//
// - concat_subvectors(get_subvector) returns the Vector whose subvector k is get_subvector(k).
// - for_each_subvector(v, visit) calls visit(k, subvector).
// - load_as_int32(src) loads one uint8, uint16 or int16 for each 32-bit lane, and widens it.
// - round_to_int32(values) rounds to nearest even.
// - multiply_add_pairs(a, b) multiplies int16 lanes, and adds adjacent products into int32.
// - add_byte_pairs(v) adds adjacent uint8 lanes into uint16.
// - reorder_packed_bytes(v) restores the order of bytes packed from four Vectors of int32.
// - reorder_packed_shorts(v) restores the order of 16-bit lanes packed from two Vectors of int32.
//
// These operations apply to each subvector independently:
//
// - shuffle_bytes(v, indices) selects bytes. The index kZeroIndex yields 0.
// - interleave_low<kBytes>(a, b) alternates the lanes of the low halves of a and b, and
//   interleave_high<kBytes>(a, b) those of the high halves.
// - pack_to_int16(a, b) and pack_to_uint16(a, b) saturate the int32 lanes of a and then of b.
//   pack_to_uint8(a, b) saturates int16 lanes.

// Unrolls the next loop in an early compiler pass, so that the arrays that it indexes stay in
// registers.
#define TR_UNROLL _Pragma("GCC unroll 16")

template <class S>
using Vec = at::vec::Vectorized<S>;

template <class T>
C10_ALWAYS_INLINE T load_unaligned(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

#ifdef TR_BYTE_VECTORS
// NOLINTBEGIN(modernize-use-using): an alias declaration would drop the attribute.
typedef long long Subvector __attribute__((vector_size(kSubvectorBytes)));

template <class Lane>
struct LaneVector {
  typedef Lane Type __attribute__((vector_size(sizeof(Vector))));
};
// NOLINTEND(modernize-use-using)

// A Vector reinterpreted as lanes of type `Lane`, with elementwise arithmetic operators.
template <class Lane>
using Lanes = typename LaneVector<Lane>::Type;

constexpr int kSubvectorCount = sizeof(Vector) / kSubvectorBytes;

template <class Lane>
C10_ALWAYS_INLINE Lanes<Lane> view_lanes(Vector vector) {
  return reinterpret_cast<Lanes<Lane>>(vector);
}

template <class AnyLanes>
C10_ALWAYS_INLINE Vector view_vector(AnyLanes lanes) {
  return reinterpret_cast<Vector>(lanes);
}

template <class Lane>
C10_ALWAYS_INLINE Vector broadcast(Lane value) {
  return view_vector(Lanes<Lane>{} + value);
}

template <class S>
C10_ALWAYS_INLINE Vec<S> view_floats(Vector vector) {
  return Vec<S>(view_lanes<S>(vector));
}

C10_ALWAYS_INLINE Vec<float> convert_to_floats(Vector int32_lanes) {
  return {__builtin_convertvector(view_lanes<int32_t>(int32_lanes), Lanes<float>)};
}
#endif
