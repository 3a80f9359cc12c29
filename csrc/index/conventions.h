// The index maps of other libraries, including their rounding errors. Each cast below is a rounding
// that the library performs, so the build disables fused multiply-add and must never use fast-math.
#pragma once

#include <cmath>

#include "index/enums.h"
#include "index/running_sum.h"

namespace torch_resize {

// Each function returns the source of output i, before clamping. It must be nondecreasing in i.
namespace conventions {

struct Lengths {
  int32_t n;     // The input length.
  int32_t m;     // The output length.
  double scale;  // The caller's scale factor, or 0 if only sizes were given.

  TR_INLINE double get_step() const { return static_cast<double>(n) / m; }
};

TR_INLINE float divide_float32(int32_t a, int32_t b) {
  return static_cast<float>(a) / static_cast<float>(b);
}

TR_INLINE double floor_coordinate_float32(int32_t i, float shift, Lengths axis) {
  const float step =
      axis.scale > 0 ? static_cast<float>(1 / axis.scale) : divide_float32(axis.n, axis.m);
  return floorf((static_cast<float>(i) + shift) * step);
}

TR_INLINE double compute_tf_source(int32_t i, Lengths axis) {
  return floor_coordinate_float32(i, 0, axis);
}

TR_INLINE double compute_tf_align_corners_source(int32_t i, Lengths axis) {
  return axis.m == 1 ? 0 : roundf(static_cast<float>(i) * divide_float32(axis.n - 1, axis.m - 1));
}

TR_INLINE double compute_tf_half_pixel_source(int32_t i, Lengths axis) {
  return floor_coordinate_float32(i, 0.5F, axis);
}

TR_INLINE double compute_torch_source(int32_t i, Lengths axis) {
  return axis.n == axis.m ? i : compute_tf_source(i, axis);
}

TR_INLINE double compute_torch_exact_source(int32_t i, Lengths axis) {
  return axis.n == axis.m ? i : compute_tf_half_pixel_source(i, axis);
}

TR_INLINE double compute_opencv_source(int32_t i, Lengths axis) {
  return floor(i * (1 / (axis.scale > 0 ? axis.scale : static_cast<double>(axis.m) / axis.n)));
}

TR_INLINE double compute_pillow_source(int32_t i, Lengths axis) {
  return floor(compute_running_sum(axis.get_step(), i));
}

TR_INLINE double compute_opencv_exact_source(int32_t i, Lengths axis) {
  return compute_pillow_source(i, axis);
}

// Uses 16.16 fixed point. OpenCV's 32-bit arithmetic overflows for n >= 32768; this 64-bit version
// does not.
TR_INLINE double compute_opencv4_exact_source(int32_t i, Lengths axis) {
  const int64_t step = ((int64_t{axis.n} << 16) + axis.m / 2) / axis.m;
  return static_cast<double>((i * step + step / 2 - axis.n % 2) >> 16);
}

TR_INLINE double compute_pillow_16bit_source(int32_t i, Lengths axis) {
  return floor((i + 0.5) * axis.get_step());
}

TR_INLINE double compute_scipy_source(int32_t i, Lengths axis) {
  return axis.m == 1 ? 0 : floor(i * (static_cast<double>(axis.n - 1) / (axis.m - 1)) + 0.5);
}

TR_INLINE double compute_scipy_grid_source(int32_t i, Lengths axis) {
  return floor((i + 0.5) * axis.get_step() - 0.5 + 0.5);
}

// Returns visitor(f), where f(i) is the source of output i under `convention`.
template <class Visitor>
TR_INLINE auto visit_source_function(Convention convention, Lengths axis, const Visitor& visitor) {
  switch (convention) {
    default:
#define TR_CASE(name, ...) \
  case Convention::name:   \
    return visitor([axis](int32_t i) { return compute_##name##_source(i, axis); });
      TR_CONVENTIONS(TR_CASE)
#undef TR_CASE
  }
}

}  // namespace conventions
}  // namespace torch_resize
