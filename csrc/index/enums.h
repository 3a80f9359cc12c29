// RELEASED: exported programs store the numbers of these enums. Append members; never reorder them.
//
// Each list is the one definition for both languages: python/module.cpp exports the names in order.
#pragma once

#include <cstdint>

namespace torch_resize {

// The kind of a spec, which determines the meaning of its six integers. See spec.h.
#define TR_SPEC_KINDS(X) \
  X(offset)              \
  X(centered)            \
  X(corners)             \
  X(convention)          \
  X(onnx)                \
  X(pad)                 \
  X(reverse) X(offset_filled) X(centered_filled) X(slice) X(centered_corners) X(crop) X(crop_filled)

// The modes for rounding a coordinate to an index, with MPSGraph's enum values.
#define TR_ROUNDINGS(X) \
  X(round_prefer_ceil) X(round_prefer_floor) X(ceil) X(floor) X(round_to_even) X(round_to_odd)

// The padding modes, with MPSGraph's enum values.
#define TR_PAD_MODES(X) \
  X(constant) X(reflect) X(symmetric) X(clamp_to_edge) X(zero) X(periodic) X(anti_periodic)

// ONNX's coordinate_transformation_mode.
#define TR_ONNX_COORDINATES(X) \
  X(half_pixel)                \
  X(half_pixel_symmetric)      \
  X(pytorch_half_pixel)        \
  X(align_corners)             \
  X(asymmetric)                \
  X(tf_crop_and_resize)        \
  X(tf_half_pixel_for_nn)

// The kernels of filters, defined in filter/weights.h. filter/filter.h relies on this order.
#define TR_KERNELS(X) \
  X(linear)           \
  X(cubic) X(lanczos3) X(lanczos4) X(lanczos5) X(box) X(area) X(adaptive) X(opencv_area) X(hamming)

// The modes in which a filter handles out-of-bounds taps.
#define TR_EDGES(X) X(clamp) X(renormalize)

// How a filter computes on uint8 data: in floating point, or in a library's fixed point, which
// filter/fixed_point.h defines.
#define TR_FIXED_POINT_MODES(X) X(floating) X(pillow) X(pillow12) X(torch) X(opencv) X(opencv_exact)

// The summation algorithms of a backward kernel.
#define TR_ALGORITHMS(X) X(segmented) X(atomic)

// Other libraries' maps, defined in conventions.h, as
// X(name, rounding of the scaled output length, whether the map itself uses the scale factor).
#define TR_CONVENTIONS(X)             \
  X(tf, "exact", false)               \
  X(tf_align_corners, "exact", false) \
  X(tf_half_pixel, "exact", false)    \
  X(torch, "truncated", true)         \
  X(torch_exact, "truncated", true)   \
  X(opencv, "rounded", true)          \
  X(opencv_exact, "rounded", false)   \
  X(opencv4_exact, "rounded", false)  \
  X(pillow, "exact", false)           \
  X(pillow_16bit, "exact", false)     \
  X(scipy, "rounded", false)          \
  X(scipy_grid, "rounded", false)

#define TR_MEMBER(name, ...) name,
enum class SpecKind : uint8_t { TR_SPEC_KINDS(TR_MEMBER) kCount };
enum class Rounding : uint8_t { TR_ROUNDINGS(TR_MEMBER) kCount };
enum class PadMode : uint8_t { TR_PAD_MODES(TR_MEMBER) kCount };
enum class OnnxCoordinates : uint8_t { TR_ONNX_COORDINATES(TR_MEMBER) kCount };
enum class Algorithm : uint8_t { TR_ALGORITHMS(TR_MEMBER) kCount };
enum class Convention : uint8_t { TR_CONVENTIONS(TR_MEMBER) kCount };
enum class Kernel : uint8_t { TR_KERNELS(TR_MEMBER) kCount };
enum class Edge : uint8_t { TR_EDGES(TR_MEMBER) kCount };
enum class FixedPointMode : uint8_t { TR_FIXED_POINT_MODES(TR_MEMBER) kCount };
#undef TR_MEMBER

template <class Enum>
bool is_member(int64_t number) {
  return 0 <= number && number < static_cast<int64_t>(Enum::kCount);
}

}  // namespace torch_resize
