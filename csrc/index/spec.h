// RELEASED: a spec encodes the index map of one axis as 6 integers in the op argument `rules`.
// Exported programs serialize it, so append kinds and never change an existing kind.
// torch_resize/_core/specs.py is the encoder. Kernels receive only the decoded IndexMap.
#pragma once

#include "index/map.h"

namespace torch_resize {

// A spec contains no length, so that one traced graph is valid for all sizes. With n sources and m
// outputs:
//
// kind        mode        a, b, c, d
// offset      Rounding    scale = a / b, or m / n if both are 0. offset = c / d.
// centered    Rounding    scale as above. offset = (scale - 1) / 2.
// corners     Rounding    Unused. scale = (m - 1) / (n - 1), offset = 0.
// crop        Rounding    Unused. The op's `offset` and `scale` hold the start and end of a Crop.
// convention  Convention  a: the bits of a float64 scale factor, or 0.
// onnx        Rounding    a: OnnxCoordinates. b, c, d: the bits of the float32 scale (0 for m / n)
//                         and of the start and the end of the region of interest.
// pad         PadMode     a: the number of outputs before source 0. If negative, -a sources are
//                         cropped.
// reverse     Unused      Unused.
// slice       Unused      Output i reads source a + b * i.
//
// centered_corners has the scale of corners and the offset of centered, as PyTorch's antialiasing
// and TensorFlow's area do under align_corners. For m = 1 the step is 0, or n if a is 1.
//
// offset_filled, centered_filled and crop_filled write the fill value, instead of clamping, for an
// output whose source is out of bounds.
struct IndexMapSpec {
  int64_t kind, mode, a, b, c, d;
};
constexpr int kSpecFields = 6;

template <class... Kinds>
bool is_kind(const IndexMapSpec& spec, Kinds... kinds) {
  return ((spec.kind == static_cast<int64_t>(kinds)) || ...);
}

// Decodes `spec` for in_size and out_size in [1, kMaxLength]. The kinds offset, centered and crop,
// and their _filled variants, use `device`. Throws std::invalid_argument if `spec` is invalid.
IndexMap decode_index_map(const IndexMapSpec& spec, int64_t in_size, int64_t out_size,
                          DeviceScaleOffset device = {});

// Output i has the coordinate x = (i - offset) * q / p, where
// shift / shift_denominator = -2 * q * offset.
struct CoordinateTransform {
  Int128 p;
  Int128 q;
  Int128 shift = 0;
  Int128 shift_denominator = 1;
};

// The next two functions return the unrounded coordinates of `spec` for n sources and m outputs.
// Both index maps and filters use them.
CoordinateTransform get_coordinate_transform(const IndexMapSpec& spec, int64_t n, int64_t m);
OnnxResize make_onnx_resize(const IndexMapSpec& spec, int64_t n, int64_t m);

}  // namespace torch_resize
