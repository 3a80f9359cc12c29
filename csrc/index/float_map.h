// Maps in floating-point arithmetic. n is the length of the input and m that of the output.
#pragma once

#include "index/conventions.h"

namespace torch_resize {

// Rounds a floating-point coordinate. `x + 0.5` is never formed, since that sum itself rounds.
TR_INLINE double round_coordinate(double x, Rounding rounding) {
  const double below = floor(x);
  const double middle = below + 0.5;
  bool up = x > middle;
  if (rounding == Rounding::round_prefer_ceil) up = x >= middle;
  if (rounding == Rounding::ceil) up = true;
  if (rounding == Rounding::floor) up = false;
  if (rounding >= Rounding::round_to_even && x == middle) {
    up = (2 * floor(below / 2) == below) != (rounding == Rounding::round_to_even);
  }
  return up && x != below ? below + 1 : below;
}

// ONNX's Resize in nearest mode, with the float32 roundings of onnxruntime 1.30.
struct OnnxResize {
  OnnxCoordinates coordinates;
  float scale;
  float start;  // The region of interest of tf_crop_and_resize.
  float end;

  TR_INLINE bool is_crop_and_resize() const {
    return coordinates == OnnxCoordinates::tf_crop_and_resize;
  }

  // Returns the source of output i. tf_crop_and_resize returns -1 or n outside the input; the
  // results of the other modes need clamping.
  TR_INLINE double evaluate_at(int32_t i, int32_t n, int32_t m, Rounding rounding) const {
    if (scale == 1) return i;
    const float x =
        compute_coordinate(static_cast<float>(i), static_cast<float>(n), static_cast<float>(m));
    if (is_crop_and_resize() && x < 0) return -1;
    if (is_crop_and_resize() && x > static_cast<float>(n - 1)) return n;
    const bool near_tie = fabsf(x - floorf(x) - 0.5F) <= 1e-6F;
    return round_coordinate(near_tie ? floorf(x) + 0.5 : x, rounding);
  }

  TR_INLINE float compute_coordinate(float i, float n, float m) const {
    switch (coordinates) {
      case OnnxCoordinates::half_pixel_symmetric:
        return static_cast<float>(n / 2 * (1 - m / (scale * n)) + (i + 0.5) / scale - 0.5);
      case OnnxCoordinates::align_corners:
        return m == 1 ? 0 : i * (n - 1) / (m - 1);
      case OnnxCoordinates::asymmetric:
        return i / scale;
      case OnnxCoordinates::tf_crop_and_resize:
        if (m == 1) return static_cast<float>(0.5 * (start + end) * (n - 1));
        return start * (n - 1) + i * (end - start) * (n - 1) / (m - 1);
      case OnnxCoordinates::tf_half_pixel_for_nn:
        return (i + 0.5F) / scale;
      default:
        return coordinates == OnnxCoordinates::pytorch_half_pixel && m == 1
                   ? 0
                   : (i + 0.5F) / scale - 0.5F;
    }
  }
};

// Pointers to a scale and an offset in the memory of the device that runs the kernel; the host
// cannot read them. They override the spec's scale and offset. Either may be null.
struct DeviceScaleOffset {
  const double* scale;
  const double* offset;
  // Strides between consecutive samples, in elements, or 0 if all samples share one value.
  int64_t scale_stride;
  int64_t offset_stride;
};

// The coordinate of output i is x = (slope * i + intercept) / denominator.
struct Coordinates {
  double slope;
  double intercept;
  double denominator;
};

// The interval of an axis that is divided evenly among the outputs. Source j spans [j, j + 1).
struct Crop {
  double start;
  double end;  // If end < start, the crop is mirrored.

  TR_INLINE bool has_nan() const { return start != start || end != end; }

  // Returns the crop with both edges clamped to [-2^31, 2^31].
  TR_INLINE Crop clamp_edges() const {
    return {fmin(fmax(start, -0x1p31), 0x1p31), fmin(fmax(end, -0x1p31), 0x1p31)};
  }

  // Returns the coordinates of m outputs. No division is performed, so a tie between two sources is
  // preserved whenever float64 represents the terms exactly.
  TR_INLINE Coordinates compute_coordinates(int32_t m) const {
    return {2 * (end - start), (end - start) + m * (2 * start - 1), 2.0 * m};
  }
};

struct FloatMap {
  enum class Family : uint8_t { kConvention, kOnnx, kScaleOffset };

  // The coordinate (i - offset) / scale in float64, or that of a crop.
  struct ScaleOffset {
    DeviceScaleOffset device;
    double offset;
    bool centered;  // The offset is (scale - 1) / 2 unless `device.offset` is set.
    bool is_crop;   // Whether the offset is the start of a Crop, and the scale its end.
  };

  Family family;
  Convention convention;
  Rounding rounding;
  double scale;
  union {
    OnnxResize onnx;
    ScaleOffset scale_offset;
  };

  // Whether the emulated library accumulates its coordinates: x[i] = x[i - 1] + step.
  TR_INLINE bool is_running_sum() const {
    return family == Family::kConvention &&
           (convention == Convention::pillow || convention == Convention::opencv_exact);
  }

  // get_scale() and get_offset() require Family::kScaleOffset.
  TR_INLINE double get_scale(int64_t sample) const {
    const DeviceScaleOffset& device = scale_offset.device;
    return device.scale ? device.scale[sample * device.scale_stride] : scale;
  }

  TR_INLINE double get_offset(int64_t sample) const {
    const DeviceScaleOffset& device = scale_offset.device;
    return device.offset           ? device.offset[sample * device.offset_stride]
           : scale_offset.centered ? (get_scale(sample) - 1) / 2
                                   : scale_offset.offset;
  }

  TR_INLINE Crop get_crop(int64_t sample) const { return {get_offset(sample), get_scale(sample)}; }

  TR_INLINE Coordinates compute_coordinates(int32_t m, int64_t sample) const {
    return scale_offset.is_crop ? get_crop(sample).compute_coordinates(m)
                                : Coordinates{1, -get_offset(sample), get_scale(sample)};
  }

  TR_INLINE bool is_mirrored(int64_t sample) const {
    return scale_offset.is_crop ? get_scale(sample) < get_offset(sample)
                                : bit_cast<int64_t>(get_scale(sample)) < 0;
  }

  // Returns visitor(f), where f(i) is the source of output i before clamping: an integer, an
  // infinity or NaN. A loop inside visitor() thus branches on the family only once.
  template <class Visitor>
  TR_INLINE auto visit_source_function(int32_t n, int32_t m, int64_t sample,
                                       const Visitor& visitor) const {
    if (family == Family::kConvention)
      return conventions::visit_source_function(convention, {n, m, scale}, visitor);
    if (family == Family::kOnnx) {
      return visitor([n, m, resize = onnx, mode = rounding](int32_t i) {
        return resize.evaluate_at(i, n, m, mode);
      });
    }
    return visitor([map = compute_coordinates(m, sample), mode = rounding](int32_t i) {
      return round_coordinate((map.slope * i + map.intercept) / map.denominator, mode);
    });
  }
};

}  // namespace torch_resize
