// Computes the entries of a filter's matrix in float64. Weight tables and kernels on both devices
// use these definitions.
#pragma once

#include <cmath>

#include "filter/filter.h"

namespace torch_resize {

// The normalization sums of a row. A total of 0 marks a row that has only the weights `before` and
// `after`.
struct RowSum {
  double total;
  double before;  // The sum over the taps before source 0, added to that source's weight.
  double after;   // The sum over the taps after the last source, added to that source's weight.
};

// Adjusts the non-negative weights `low` and `high`, by at most 2^-25 in float32, so that their sum
// is exactly 1. Then fma(high, c, low * c) == c for a constant c: the product's rounding error is
// at most half an ulp of c, and reaches that bound only if c's mantissa is even. A weight w for
// which 1 - w rounds to 1 is preserved, so that it still propagates a NaN.
template <class S>
TR_INLINE void round_to_unit_sum(S& low, S& high) {
  const S smaller = std::min(low, high);
  const S larger = 1 - smaller;
  const S complement = larger < 1 ? 1 - larger : smaller;
  const bool is_low_smaller = low < high;
  low = is_low_smaller ? complement : larger;
  high = is_low_smaller ? larger : complement;
}

// The weights of a filter for one sample. Distances are in units of 1 / denominator.
class Weights {
 public:
  // Without `sample`, a filter that reads tensors uses the scale and offset of its spec.
  TR_INLINE explicit Weights(const Filter& filter) : Weights(filter, filter.coordinates, 0) {}
  TR_INLINE Weights(const Filter& filter, int64_t sample)
      : Weights(filter,
                filter.reads_tensors() ? load_coordinates(filter, sample) : filter.coordinates,
                sample) {}

  TR_INLINE const Filter& filter() const { return filter_; }
  // The distance between adjacent outputs, in sources.
  TR_INLINE double get_step() const { return fabs(map_.slope) / map_.denominator; }
  TR_INLINE double get_support() const { return support_ / map_.denominator; }
  TR_INLINE double compute_coordinate(double i) const {
    return (map_.slope * i + map_.intercept) / map_.denominator;
  }
  // Returns the inverse of compute_coordinate() at `x`. Requires get_step() != 0.
  TR_INLINE double compute_output_coordinate(double x) const {
    return (x * map_.denominator - map_.intercept) / map_.slope;
  }
  // Returns the length, in sources, within the support of `group` consecutive outputs. If
  // `transposed`, sources and outputs are swapped. Only the division rounds, so an integer length
  // is exact.
  TR_INLINE double get_support_length(int64_t group, bool transposed) const {
    const double dst_spacing = transposed ? map_.denominator : fabs(map_.slope);
    const double src_spacing = transposed ? fabs(map_.slope) : map_.denominator;
    return (2 * support_ + static_cast<double>(group - 1) * dst_spacing) / src_spacing;
  }
  // Returns the number of taps of each output on an unbounded axis. Requires an integer get_step(),
  // for which all outputs have the same fractional position.
  TR_INLINE double count_taps_at_integer_step() const { return get_end_tap(0) - get_first_tap(0); }
  // Returns whether a source at a distance of exactly +get_support() from an output is one of its
  // taps.
  TR_INLINE bool includes_support_end() const {
    return filter_.kernel == Kernel::box || filter_.kernel == Kernel::opencv_area;
  }
  // Returns whether the support radius exceeds 8 sources, in which case each RowSum should be
  // computed once and cached.
  TR_INLINE bool is_wide() const { return get_support() > 8; }
  // Returns whether the kernel's values sum to 1 without normalization.
  TR_INLINE bool is_normalized() const {
    return filter_.kernel <= Kernel::cubic && width_ == map_.denominator;
  }
  TR_INLINE bool has_negative_lobes() const {
    return filter_.kernel > Kernel::linear && filter_.kernel < Kernel::box;
  }
  TR_INLINE bool is_identity() const {
    return in_size() == filter_.out_size() && !filter_.reads_tensors() && map_.intercept == 0 &&
           (in_size() == 1 || (map_.slope == map_.denominator && width_ == map_.denominator));
  }

  TR_INLINE bool is_outside(int32_t i) const {
    return filter_.fills() && filter_.nearest.is_outside(filter_.nearest.get_source(i, sample_));
  }

  // Returns the taps of outputs [first, last], clamped to [0, in_size() - 1].
  TR_INLINE IndexRange get_taps(int32_t first, int32_t last) const {
    const bool is_decreasing = map_.slope < 0;
    const int32_t begin =
        clamp_index(get_first_tap(is_decreasing ? last : first), 0, in_size() - 1);
    return {begin,
            clamp_index(get_end_tap(is_decreasing ? first : last), begin + 1, in_size()) - begin};
  }

  // Returns the outputs that may have a tap among sources [first_source, last_source].
  TR_INLINE IndexRange get_preimage(int32_t first_source, int32_t last_source) const {
    const int32_t m = filter_.out_size();
    const bool has_start = first_source == 0;
    const bool has_end = last_source == in_size() - 1;
    // The first and last sources are also read by all outputs beyond them, unless those get the
    // fill value. An unfilled output next to the fill boundary may lie beyond the support of a
    // narrow kernel, and then also reads the end source.
    const bool from_start = has_start && !filter_.fills();
    const bool to_end = has_end && !filter_.fills();
    const double margin = is_box_or_area(filter_.kernel) ? 0.5 : 0;
    const double first = has_start ? -margin : first_source;
    const double last = has_end ? last_source + margin : last_source;
    const auto covers_first_source = [&](double i) {
      return from_start || !is_beyond_support(compute_distance(first, i));
    };
    const auto covers_last_source = [&](double i) {
      return to_end || compute_distance(last, i) > -support_;
    };
    if (map_.slope == 0)
      return {covers_first_source(0) ? 0 : m,
              covers_first_source(0) && covers_last_source(0) ? m : 0};
    const double signed_infinity = map_.slope > 0 ? HUGE_VAL : -HUGE_VAL;
    const double low =
        from_start ? -signed_infinity : compute_output_coordinate(first - get_support());
    const double high = to_end ? signed_infinity : compute_output_coordinate(last + get_support());
    const auto is_at_or_after_begin = [&](double i) {
      return signed_infinity > 0 ? covers_first_source(i) : covers_last_source(i);
    };
    const auto is_at_or_after_end = [&](double i) {
      return signed_infinity > 0 ? !covers_last_source(i) : !covers_first_source(i);
    };
    const int32_t begin = clamp_index(
        find_first_integer(signed_infinity > 0 ? low : high, is_at_or_after_begin), 0, m);
    return {begin,
            clamp_index(find_first_integer(signed_infinity > 0 ? high : low, is_at_or_after_end),
                        begin, m) -
                begin};
  }

  // Returns the partial sums of row i for `lane` in [0, lane_count). Pass the total over all lanes
  // to finish_sum().
  TR_INLINE RowSum compute_partial_sum(int32_t i, int lane, int lane_count) const {
    const double begin = get_first_tap(i);
    const double end = get_end_tap(i);
    if (begin >= in_size() - 1 || end <= 1 || is_outside(i)) return {};
    const bool clamps = filter_.edge == Edge::clamp;
    RowSum sum{0, 0, 0};
    TR_NO_UNROLL
    for (int part = clamps ? -1 : 0; part <= (clamps ? 1 : 0); ++part) {
      const double from = part < 0 ? begin : part == 0 ? fmax(begin, 0.0) : in_size();
      const double to = part < 0 ? 0 : part == 0 ? fmin(end, 1.0 * in_size()) : end;
      if (to <= from) continue;
      const double added = sum_kernel_values(i, from, to, lane, lane_count);
      sum = {sum.total + added, part < 0 ? added : sum.before, part > 0 ? added : sum.after};
    }
    return sum;
  }

  TR_INLINE RowSum finish_sum(int32_t i, RowSum sum) const {
    if (sum.total != 0) return sum;
    if (is_outside(i)) return {};
    const bool starts = get_first_tap(i) < in_size() - 1 &&
                        (get_end_tap(i) <= 1 || 2 * compute_coordinate(i) < in_size() - 1);
    return {0, starts ? 1.0 : 0.0, starts ? 0.0 : 1.0};
  }

  // Returns the RowSum of output i. `sums` is null, or caches the RowSum of every output.
  TR_INLINE RowSum compute_row_sum(int32_t i, const RowSum* sums = nullptr) const {
    if (sums) return sums[i];
    const double center = map_.slope * i + map_.intercept;
    const bool interior = center - support_ > -0.5 * map_.denominator &&
                          center + support_ < (in_size() - 0.5) * map_.denominator;
    return interior && is_normalized() ? RowSum{1, 0, 0}
                                       : finish_sum(i, compute_partial_sum(i, 0, 1));
  }

  TR_INLINE double compute_weight(int32_t i, int32_t j, const RowSum& sum) const {
    const double ends = (j == 0 ? sum.before : 0) + (j == in_size() - 1 ? sum.after : 0);
    if (sum.total == 0) return ends;
    const double value = evaluate_kernel(compute_distance(j, i)) + ends;
    return sum.total == 1 ? value : value / sum.total;
  }

  // Returns the tap count with which compute_interior_taps() may be called, or 0. That requires a
  // linear or cubic kernel that is not widened, and products that float64 holds exactly.
  int count_interior_taps() const {
    const bool has_exact_products = fabs(map_.slope) * filter_.out_size() < 0x1p52 &&
                                    map_.denominator * (in_size() + 1.0) < 0x1p52;
    return is_normalized() && has_exact_products ? 2 * static_cast<int>(get_radius(filter_.kernel))
                                                 : 0;
  }

  // Returns an upper bound on the rounding error of a distance, for compute_interior_taps().
  double compute_distance_error() const {
    if (!filter_.reads_tensors() && !filter_.has_inexact_terms) return 0;
    return 0x1p-48 * (fabs(map_.slope) * filter_.out_size() + fabs(map_.intercept) +
                      map_.denominator * (in_size() + 2.0));
  }

  // A branch-free form of get_taps() and compute_weight(), so that a loop over outputs vectorizes.
  // Calls visit(k, weight) for kTaps consecutive sources of output i, and returns the index of the
  // first. Returns -1 instead if those weights are invalid, for example near either end of
  // `sources`, which must be a range within the axis.
  template <int kTaps, class Visit>
  int32_t compute_interior_taps(int32_t i, IndexRange sources, double distance_error,
                                const Visit& visit) const {
    const double low = sources.first + 2.0;
    const double high = sources.end() - 3.0;
    const double product = map_.slope * i;
    const double x = (product + map_.intercept) / map_.denominator;
    const double j = static_cast<int32_t>(std::min(std::max(x, low), high));
    const double before = -(j * map_.denominator - product - map_.intercept);
    const double after = (j + 1) * map_.denominator - product - map_.intercept;
    if constexpr (kTaps == 2) {
      visit(0, 1 - before / width_);
      visit(1, 1 - after / width_);
    } else {
      const double a = filter_.cubic_coefficient;
      visit(0, evaluate_cubic((before + width_) / width_, a));
      visit(1, evaluate_cubic(before / width_, a));
      visit(2, evaluate_cubic(after / width_, a));
      visit(3, evaluate_cubic((after + width_) / width_, a));
    }
    // Within `distance_error` of a source, only get_taps() determines which sources are taps.
    const bool is_valid =
        (x > low) & (x < high) & (before >= distance_error) & (after > distance_error);
    return static_cast<int32_t>(is_valid ? j - (kTaps - 2) / 2.0 : -1.0);
  }

 private:
  TR_INLINE Weights(const Filter& filter, Coordinates map, int64_t sample)
      : filter_(filter), map_(map), sample_(sample) {
    const double step = filter.width > 0 ? filter.width : fabs(map.slope);
    if (is_area(filter.kernel)) {
      width_ = step > 0 ? step : map.denominator;
      support_ =
          filter.kernel == Kernel::opencv_area ? map.denominator : (width_ + map.denominator) / 2;
    } else {
      width_ = filter.antialias ? fmax(step, map.denominator) : map.denominator;
      support_ = get_radius(filter.kernel) * width_;
    }
    if (filter.kernel == Kernel::box) bias_box_ties();
  }

  // If two sources lie exactly on the two borders of Kernel::box, the one with the higher index is
  // the tap. Where distances are rounded, both could fall outside the support, so the intercept is
  // increased by slightly more than the rounding error.
  TR_INLINE void bias_box_ties() {
    if (filter_.reads_tensors() || filter_.has_inexact_terms)
      map_.intercept += 0x1p-48 * (in_size() * map_.denominator + fabs(map_.intercept));
  }

  // Reads the scale and offset of `sample` and clamps them, so that any values give valid
  // coordinates. If either is NaN, every output reads source 0, as in the nearest map.
  TR_INLINE static Coordinates load_coordinates(const Filter& filter, int64_t sample) {
    constexpr double kMinScale = 0x1p-31;
    constexpr double kMaxScale = 0x1p100;
    // Out of bounds for any axis length and scale.
    constexpr double kMaxOffset = 0x1p40 * kMaxScale;
    const FloatMap& map = filter.nearest.floating;
    if (map.scale_offset.is_crop) {
      const Crop crop = map.get_crop(sample);
      if (crop.has_nan()) return {1, -kMaxScale, 1};
      Coordinates bounded = crop.clamp_edges().compute_coordinates(filter.out_size());
      // An area that is narrower than the rounding error of its position would overlap no source.
      if (fabs(bounded.slope) < 0x1p-20) bounded.slope = 0;
      return bounded;
    }
    const double scale = map.get_scale(sample);
    // If the scale is clamped, the offset is reduced by the same factor, since their ratio
    // determines the output coordinates.
    const double offset =
        map.get_offset(sample) * (fabs(scale) > kMaxScale ? kMaxScale / fabs(scale) : 1);
    if (scale != scale || offset != offset) return {1, -kMaxScale, 1};
    const double sign = copysign(1.0, scale);
    return {sign, -sign * fmin(fmax(offset, -kMaxOffset), kMaxOffset),
            fmin(fmax(fabs(scale), kMinScale), kMaxScale)};
  }

  TR_INLINE int32_t in_size() const { return filter_.in_size(); }

  TR_INLINE static int32_t clamp_index(double index, int32_t low, int32_t high) {
    return IndexMap::Range{low, high}.clamp_index(index);
  }

  // Returns j - x, where x is the coordinate of output i. If a product reaches 2^52, fma() avoids
  // rounding it, so only the smaller terms that remain after cancellation are rounded.
  TR_INLINE double compute_distance(double j, double i) const {
    const double product = map_.slope * i;
    if (fabs(product) < 0x1p52 && fabs(j * map_.denominator) < 0x1p52) {
      return j * map_.denominator - product - map_.intercept;
    }
    return fma(j, map_.denominator, -product) - (fma(map_.slope, i, -product) + map_.intercept);
  }

  TR_INLINE bool is_beyond_support(double distance) const {
    return includes_support_end() ? distance > support_ : distance >= support_;
  }

  // Returns the first integer at which predicate() is true. `border` must be within 0.5 of the
  // point where the predicate changes.
  template <class Predicate>
  TR_INLINE static double find_first_integer(double border, const Predicate& predicate) {
    if (!(fabs(border) < 0x1p50)) return border;
    // Truncate with a cast: floor() calls into the math library on baseline x86-64.
    const auto nearest = static_cast<double>(static_cast<int64_t>(border + copysign(0.5, border)));
    return predicate(nearest) ? nearest : nearest + 1;
  }

  // get_first_tap() and get_end_tap() are not clamped, so their results may be out of bounds.
  TR_INLINE double get_first_tap(int32_t i) const {
    return find_first_integer((map_.slope * i + map_.intercept - support_) / map_.denominator,
                              [&](double j) { return compute_distance(j, i) > -support_; });
  }
  TR_INLINE double get_end_tap(int32_t i) const {
    return find_first_integer((map_.slope * i + map_.intercept + support_) / map_.denominator,
                              [&](double j) { return is_beyond_support(compute_distance(j, i)); });
  }

  // Sums the kernel values of output i over sources [from, to), for `lane` of `lane_count`. A
  // kernel can have billions of taps outside the axis, so a range of more than max(8192, 8 *
  // in_size()) sources is approximated by the midpoint rule.
  TR_INLINE double sum_kernel_values(int32_t i, double from, double to, int lane,
                                     int lane_count) const {
    if (filter_.kernel == Kernel::adaptive) return lane == 0 ? to - from : 0;
    const double count = fmin(to - from, fmax(8192.0, 8.0 * in_size()));
    const double stride = count < to - from ? (to - from) / count : 1;
    double sum = 0;
    TR_NO_UNROLL
    for (int64_t k = lane; k < static_cast<int64_t>(count); k += lane_count) {
      sum += evaluate_kernel(
          compute_distance(from + (static_cast<double>(k) + 0.5) * stride - 0.5, i));
    }
    return sum * stride;
  }

  TR_INLINE static double compute_sinc(double t) {
#ifdef __CUDA_ARCH__
    return sinpi(t) / (kPi * t);
#else
    return t == static_cast<int>(t) ? 0 : sin(kPi * t) / (kPi * t);
#endif
  }

  // Evaluates Keys' cubic kernel with the coefficient `a`, for `t` in [0, 2].
  TR_INLINE static double evaluate_cubic(double t, double a) {
    return (t - 1) * (t < 1 ? ((a + 2) * t - 1) * t - 1 : a * (t - 2) * (t - 2));
  }

  TR_INLINE double evaluate_kernel(double distance) const {
    if (distance <= -support_ || is_beyond_support(distance)) return 0;
    const double t = fabs(distance) / width_;
    const double a = filter_.cubic_coefficient;
    switch (filter_.kernel) {
      case Kernel::linear:
        return 1 - t;
      case Kernel::cubic:
        return evaluate_cubic(t, a);
      case Kernel::box:
      case Kernel::adaptive:
        return 1;
      case Kernel::area:
        return fmin(support_ - fabs(distance), fmin(width_, map_.denominator)) / width_;
      case Kernel::opencv_area:
        return distance > 0 ? fmax(1 - t, 0.0) : fmin((distance + map_.denominator) / width_, 1.0);
      case Kernel::hamming:
        return (t < 0x1p-40 ? 1 : compute_sinc(t)) * evaluate_hamming_window(t);
      default:
        // For t < 2^-40 both sinc factors round to 1, and t / radius could underflow to 0.
        return t < 0x1p-40 ? 1 : compute_sinc(t) * compute_sinc(t / get_radius(filter_.kernel));
    }
  }

  const Filter& filter_;
  Coordinates map_;
  int64_t sample_;
  double width_;
  double support_;
};

}  // namespace torch_resize
