// The coordinates, padding and weights of a warp along one axis, for both devices and directions.
// S is float or double. Conditions are written as selections, so that CPU loops vectorize.
#pragma once

#include <cmath>

#include "warp/problem.h"

namespace torch_resize {

// Returns the derivative of a pixel coordinate with respect to its grid value, on an axis of length
// `n`.
template <class S>
TR_INLINE S get_coordinate_scale(GridKind coordinates, int32_t n) {
  if (coordinates == GridKind::kNormalized) return static_cast<S>(n) / 2;
  return coordinates == GridKind::kNormalizedCorners ? static_cast<S>(n - 1) / 2 : 1;
}

// Converts the grid `value` of the point with index `output_index` to a pixel coordinate.
template <class S>
TR_INLINE S convert_grid_value(GridKind coordinates, S value, int32_t n, int32_t output_index) {
  if (coordinates == GridKind::kPixel) return value;
  if (coordinates == GridKind::kDisplacement) return value + static_cast<S>(output_index);
  const S offset = coordinates == GridKind::kNormalized ? S{0.5} : S{0};
  return (value + 1) * get_coordinate_scale<S>(coordinates, n) - offset;
}

// One row of an affine matrix. In 2-D, the factor of z is 0.
template <class S>
struct MatrixRow {
  S factors[kMaxWarpAxes];
  S translation;

  TR_INLINE MatrixRow(const WarpProblem& problem, int64_t sample, int axis) {
    const S* row = problem.grid.get_address<S>(sample, axis, 0);
    for (int column = 0; column < kMaxWarpAxes; ++column)
      factors[column] =
          column < problem.axis_count ? row[column * problem.grid.position_stride] : 0;
    translation = row[problem.axis_count * problem.grid.position_stride];
  }

  TR_INLINE S transform_point(int32_t x, int32_t y, int32_t z) const {
    return factors[0] * static_cast<S>(x) +
           (factors[1] * static_cast<S>(y) + (factors[2] * static_cast<S>(z) + translation));
  }
};

// The taps of a point along one axis are [first_tap, first_tap + kTaps), before pad_tap().
template <class S>
struct AxisLocation {
  int32_t first_tap;  // In [1 - kTaps, n), or -kTaps if every tap reads the fill.
  S fraction;         // The argument of compute_tap_weight().
  S slope;            // d(fraction) / d(pixel coordinate): -1, 0 or 1.
};

// Returns x modulo `period`, in [0, period]. It is 0 if `x` is not finite or `period` is 0.
template <class S>
TR_INLINE S wrap_coordinate(S x, S period) {
  const S remainder = x - period * std::floor(x / period);
  return (remainder >= 0) & (remainder <= period) ? remainder : 0;
}

// locate_coordinate() calls the next three functions in order. The CPU kernel runs the last in a
// separate loop, since the compiler does not vectorize all three together.

// Wraps or reflects `x` onto an axis of length `n`. Returns the slope of that map.
template <class S>
TR_INLINE S fold_coordinate(PadMode padding, S& x, int32_t n) {
  const auto length = static_cast<S>(n);
  if (padding == PadMode::periodic) {
    const bool is_finite = std::abs(x) < static_cast<S>(INFINITY);
    x = wrap_coordinate(x, length);
    return is_finite ? 1 : 0;
  }
  if (padding != PadMode::reflect && padding != PadMode::symmetric) return 1;
  const S mirror = padding == PadMode::reflect ? S{0} : S{-0.5};
  const S span = padding == PadMode::reflect ? length - 1 : length;
  const S offset = x - mirror;
  const S phase = wrap_coordinate(std::abs(offset), 2 * span);
  const S reflected = 2 * span - phase;
  x = (reflected < phase ? reflected : phase) + mirror;
  return phase == 0 ? 0 : std::copysign(S{1}, (span - phase) * offset);
}

// Clamps a folded `x` to the range outside which the result is constant, and `slope` is 0.
template <int kTaps, class S>
TR_INLINE void clamp_coordinate(PadMode padding, S& x, S& slope, int32_t n) {
  if (padding == PadMode::periodic) return;
  const S margin = padding == PadMode::constant ? kTaps / 2 + 1 : kTaps == kCubicTaps;
  const S low = 0 - margin;
  // On a long axis the margin is below the rounding error of n, so it gets a relative part.
  const S extent = padding == PadMode::constant ? S{1 + 0x1p-20} : 1;
  const S high = static_cast<S>(n - 1) * extent + margin;
  x = x > low ? x : low;
  x = x < high ? x : high;
  slope = (x == low) | (x == high) ? 0 : slope;
}

// Splits a clamped `x` into its first tap and its fraction.
template <int kTaps, class S>
TR_INLINE AxisLocation<S> split_coordinate(PadMode padding, S x, S slope, int32_t n) {
  const S base = kTaps == 1 ? std::nearbyint(x) : std::floor(x);
  const int32_t first_tap = static_cast<int32_t>(base) - (kTaps == kCubicTaps);
  if (padding == PadMode::constant) {
    const bool is_outside = (first_tap <= -kTaps) | (first_tap >= n);
    return {is_outside ? -kTaps : first_tap, is_outside ? 0 : x - base, is_outside ? 0 : slope};
  }
  const int32_t past_end_tap = padding == PadMode::periodic ? 0 : n - 1;
  return {first_tap < n ? first_tap : past_end_tap, x - base, slope};
}

// Locates the pixel coordinate `x` on an axis of length `n`. Any `x` is valid: NaN reads the fill
// value under constant padding, and is otherwise mapped to the start of the axis.
template <int kTaps, class S>
TR_INLINE AxisLocation<S> locate_coordinate(PadMode padding, S x, int32_t n) {
  S slope = fold_coordinate(padding, x, n);
  clamp_coordinate<kTaps>(padding, x, slope, n);
  return split_coordinate<kTaps>(padding, x, slope, n);
}

// Whether an out-of-bounds tap reads a pixel. If kTaps < kCubicTaps, locate_coordinate() has
// already clamped or reflected all taps that have a nonzero weight.
template <int kTaps>
TR_INLINE bool pads_taps(PadMode padding) {
  return padding == PadMode::periodic || (kTaps == kCubicTaps && padding != PadMode::constant);
}

// Returns the pixel index that tap `index` reads on an axis of length `n`, or -1 for the fill.
// `index` is at most kTaps outside the axis.
template <int kTaps>
TR_INLINE int32_t pad_tap(PadMode padding, int32_t index, int32_t n) {
  if (!pads_taps<kTaps>(padding)) return (index >= 0) & (index < n) ? index : -1;
  const int32_t edge_repeat = padding == PadMode::symmetric;
  // A cubic tap may be more than one period out of bounds, so it needs two passes.
  for (int pass = 0; pass < kTaps / 2; ++pass) {
    if (padding == PadMode::periodic) {
      index += index < 0 ? n : (index >= n ? -n : 0);
    } else if (padding != PadMode::clamp_to_edge) {
      index = index < 0 ? -index - edge_repeat : index;
      index = index >= n ? 2 * n - 2 + edge_repeat - index : index;
    }
  }
  return index < 0 ? 0 : (index < n ? index : n - 1);
}

// Returns whether a tap reads the fill with weight 0. It is skipped, since the fill may be NaN or
// infinite.
template <class S>
TR_INLINE bool is_unweighted_fill(int32_t pixel, S weight) {
  return pixel < 0 && weight == 0;
}

constexpr double kWarpCubicCoefficient = -0.75;  // As in F.grid_sample.

// Returns the weight of tap number `tap`.
template <int kTaps, class S>
TR_INLINE S compute_tap_weight(S fraction, int tap) {
  if (kTaps == 1) return 1;
  if (kTaps == 2) return tap == 0 ? 1 - fraction : fraction;
  const S t = tap < 2 ? fraction : 1 - fraction;  // The distance from the inner tap on this side.
  constexpr auto kA = static_cast<S>(kWarpCubicCoefficient);
  return tap == 1 || tap == 2 ? ((kA + 2) * t - (kA + 3)) * t * t + 1 : kA * t * (1 - t) * (1 - t);
}

// Returns the derivative of compute_tap_weight() with respect to `fraction`, for linear or cubic
// sampling.
template <int kTaps, class S>
TR_INLINE S compute_tap_derivative(S fraction, int tap) {
  const S sign = tap < kTaps / 2 ? 1 : -1;
  if (kTaps == 2) return -sign;
  const S t = tap < kTaps / 2 ? fraction : 1 - fraction;
  constexpr auto kA = static_cast<S>(kWarpCubicCoefficient);
  return sign * (tap == 1 || tap == 2 ? (3 * (kA + 2) * t - 2 * (kA + 3)) * t
                                      : kA * (1 - t) * (1 - 3 * t));
}

// Returns the tap number along `axis` of a point's tap `point_tap`. Axis 0 varies fastest.
template <int kTaps>
TR_INLINE int get_axis_tap(int point_tap, int axis) {
  return point_tap >> (kTaps / 2 * axis) & (kTaps - 1);
}

// Converts `gradient`, taken with respect to the fraction, to a gradient with respect to the grid
// value. Returns 0 if `slope` is 0, even for a NaN `gradient`.
template <class S>
TR_INLINE S apply_slope(S gradient, S slope, S coordinate_scale) {
  return slope == 0 ? 0 : gradient * slope * coordinate_scale;
}

}  // namespace torch_resize
