// The weights and the roundings with which Pillow, PyTorch and OpenCV resize uint8 images.
//
// Each library filters one axis and then the other, with weights that are integer multiples of
// 2^-bits, or float32 in OpenCV's INTER_AREA. The last bit of a float64 can determine how a weight
// rounds, so unlike weights.h this file follows each library's order of operations.
#pragma once

#include <cmath>

#include "filter/filter.h"

namespace torch_resize {

// Returns whether the mode is one of OpenCV's, which preserve at least 16 bits between the two
// passes. The other modes round to 8 bits.
TR_INLINE bool is_opencv(FixedPointMode fixed_point_mode) {
  return fixed_point_mode == FixedPointMode::opencv ||
         fixed_point_mode == FixedPointMode::opencv_exact;
}

// The number of fractional bits that marks weights as the bits of a float32.
constexpr int kFloatWeightBits = 0;

struct FixedPointFilter {
  FixedPointMode fixed_point_mode;
  Kernel kernel;
  bool antialias;
  bool corners;    // PyTorch's align_corners.
  bool is_height;  // OpenCV's boundary handling differs between height and width.
  int32_t in_size;
  int32_t out_size;
  double step;             // The distance between outputs, in sources, without a crop.
  DeviceScaleOffset crop;  // Null, or the end and the start of each sample's Crop.
  double scale;            // The caller's scale. 1 / step can differ in the last bit.
  // The outputs of the library's resize that lie before and after the `out_size` computed ones.
  int32_t outputs_before = 0;
  int32_t outputs_after = 0;

  TR_INLINE int32_t get_resized_size() const { return outputs_before + out_size + outputs_after; }

  TR_INLINE bool is_pillow() const {
    return fixed_point_mode == FixedPointMode::pillow ||
           fixed_point_mode == FixedPointMode::pillow12;
  }
  TR_INLINE bool is_opencv() const { return torch_resize::is_opencv(fixed_point_mode); }
  // Whether this is OpenCV's INTER_AREA or PyTorch's inter-area mode. See resolve_inter_area().
  TR_INLINE bool is_inter_area() const { return is_area(kernel); }
  TR_INLINE bool is_skipped() const {
    return in_size == get_resized_size() && !crop.scale && !is_opencv() &&
           (!is_inter_area() || step == 1);
  }
  // Whether the weights, and the sums of both passes, are float32.
  TR_INLINE bool has_float_sums() const {
    return is_opencv() && (kernel == Kernel::area || kernel == Kernel::adaptive);
  }
  TR_INLINE bool has_two_taps() const { return is_opencv() && !has_float_sums(); }
  // Returns the size of a result of the first pass.
  TR_INLINE int get_intermediate_bytes() const {
    return has_float_sums() ? 4 : is_opencv() ? 2 : 1;
  }

  // Restricts the filter to the outputs in `range`. A skipped axis also loses the other sources, so
  // this returns the index that its first source had.
  int32_t keep_outputs(IndexRange range) {
    if (is_skipped()) {
      in_size = out_size = range.count;
      return range.first;
    }
    outputs_before = range.first;
    outputs_after = out_size - range.end();
    out_size = range.count;
    return 0;
  }

  // Returns the factor by which antialiasing widens the kernel. The factor of a crop is at most
  // that of the whole axis.
  TR_INLINE double get_widening_factor() const { return antialias ? fmax(step, 1.0) : 1; }

  TR_INLINE int32_t get_max_tap_count() const {
    if (has_two_taps() || kernel == Kernel::opencv_area) return 2;
    if (kernel == Kernel::adaptive) return static_cast<int32_t>(fmin(rint(step), in_size));
    if (kernel == Kernel::area) return static_cast<int32_t>(fmin(ceil(step) + 1, in_size));
    return static_cast<int32_t>(
        fmin(ceil(2 * get_radius(kernel) * get_widening_factor()) + antialias, in_size));
  }

  // Returns the number of fractional bits of the weights. `max_weight` is the maximum of
  // FixedPointWeights::compute_weights() over the axis.
  TR_INLINE int get_weight_bits(double max_weight) const {
    constexpr int kMaxBits = 22;
    if (has_float_sums()) return kFloatWeightBits;
    if (is_opencv()) return fixed_point_mode == FixedPointMode::opencv ? 11 : 8;
    int bits = kMaxBits;
    // PyTorch's weights are int16.
    while (!is_pillow() && bits > 1 && 0.5 + max_weight * (1 << bits) >= 0x1p15) --bits;
    return bits;
  }
  // Whether get_weight_bits() depends on its argument.
  TR_INLINE bool has_variable_bits() const { return fixed_point_mode == FixedPointMode::torch; }
};

// Whether the library filters the height before the width.
inline bool filters_height_first(const FixedPointFilter& height, const FixedPointFilter& width) {
  const int64_t height_reduction = int64_t{height.in_size} - height.get_resized_size();
  const int64_t width_reduction = int64_t{width.in_size} - width.get_resized_size();
  if (height_reduction <= 0 || !width.is_pillow()) return false;
  return width.fixed_point_mode == FixedPointMode::pillow
             ? height_reduction > 2 * width_reduction
             : height.in_size > 100 * int64_t{width.in_size};
}

// The weights of a FixedPointFilter for one sample.
class FixedPointWeights {
 public:
  TR_INLINE FixedPointWeights(const FixedPointFilter& filter, int64_t sample)
      : filter_(filter),
        step_(filter.step),
        kernel_scale_(filter.get_widening_factor()),
        radius_(get_radius(filter.kernel)),
        max_tap_count_(filter.get_max_tap_count()) {
    const DeviceScaleOffset& edges = filter.crop;
    if (!edges.scale) return;
    const Crop raw_crop{edges.offset[sample * edges.offset_stride],
                        edges.scale[sample * edges.scale_stride]};
    const Crop crop = raw_crop.has_nan() ? Crop{-1, -1} : raw_crop.clamp_edges();
    // Pillow stores its `box` argument, the crop, as float32.
    const auto start = static_cast<float>(crop.start);
    start_ = start;
    step_ = static_cast<double>(static_cast<float>(crop.end) - start) / filter.out_size;
    kernel_scale_ = fmin(fmax(fabs(step_), 1.0), kernel_scale_);
  }

  // Returns the taps of output i. Both ends of the range are monotone in i, in the direction of the
  // coordinates. Only OpenCV's two taps can be out of bounds, by one index, and are then clamped.
  TR_INLINE IndexRange get_taps(int32_t i) const {
    i += filter_.outputs_before;
    if (filter_.has_two_taps()) return {get_opencv_position(i).source, 2};
    if (filter_.is_inter_area()) {
      const int32_t first = IndexMap::Range{0, in_size() - 1}.clamp_index(i * step_);
      return {first, std::min(max_tap_count_, in_size() - first)};
    }
    const double middle = filter_.antialias ? get_center(i) : get_torch_position(i).source + 0.5;
    if (filter_.antialias && is_outside(middle)) return {middle < 0 ? 0 : in_size() - 1, 1};
    const double support = radius_ * kernel_scale_;
    const int32_t first = IndexMap::Range{0, in_size() - 1}.clamp_index(middle - support + 0.5);
    const int32_t end = IndexMap::Range{first + 1, in_size()}.clamp_index(middle + support + 0.5);
    return {first, std::min(end - first, max_tap_count_)};
  }

  // Writes the weights of get_taps(i). Returns the maximum weight, including the intermediate
  // values that the library compares.
  TR_INLINE double compute_weights(int32_t i, IndexRange taps, double* weights) const {
    i += filter_.outputs_before;
    if (filter_.has_two_taps()) return compute_opencv_weights(i, weights);
    if (filter_.kernel == Kernel::adaptive) {
      for (int32_t k = 0; k < taps.count; ++k) weights[k] = 1;
      return 1;
    }
    if (filter_.kernel == Kernel::area) return compute_overlap_weights(i, taps, weights);
    if (filter_.kernel == Kernel::opencv_area) return compute_enlarging_weights(i, taps, weights);
    return filter_.antialias ? compute_antialiased_weights(i, taps, weights)
                             : compute_clamped_weights(i, taps, weights);
  }

  // Returns the maximum of compute_weights() over every `stride`-th output from `first` on, among
  // those that are not computed, if get_weight_bits() depends on it. `weights` is scratch memory.
  TR_INLINE double find_max_omitted_weight(int64_t first, int64_t stride, double* weights) const {
    const int32_t before = filter_.outputs_before;
    double max_weight = 0;
    for (int64_t k = first; filter_.has_variable_bits() && k < before + filter_.outputs_after;
         k += stride) {
      const auto i = static_cast<int32_t>(k - before + (k < before ? 0 : filter_.out_size));
      max_weight = std::max(max_weight, compute_weights(i, get_taps(i), weights));
    }
    return max_weight;
  }

  // Rounds `weight` to `bits` fractional bits, with ties away from zero.
  TR_INLINE static int32_t quantize_weight(double weight, int bits) {
    if (bits == kFloatWeightBits) return bit_cast<int32_t>(static_cast<float>(weight));
    return static_cast<int32_t>(weight * (1 << bits) + copysign(0.5, weight));
  }

 private:
  struct Position {
    int32_t source;
    double fraction;  // The distance from `source`, in [0, 1].
  };

  TR_INLINE int32_t in_size() const { return filter_.in_size; }

  // Returns the center of output i, where source j spans [j, j + 1).
  TR_INLINE double get_center(int32_t i) const { return start_ + (i + 0.5) * step_; }

  // Returns whether `center` is out of bounds. Such an output reads the first or the last source,
  // whichever is nearer. The libraries have no such outputs, except PyTorch with align_corners.
  TR_INLINE bool is_outside(double center) const {
    return !filter_.corners && (center < 0 || center > in_size());
  }

  TR_INLINE double compute_antialiased_weights(int32_t i, IndexRange taps, double* weights) const {
    const double middle = get_center(i);
    const double inverse_scale = 1 / kernel_scale_;
    double total = 0;
    for (int32_t k = 0; k < taps.count; ++k)
      total += weights[k] = evaluate_kernel((taps.first + k - middle + 0.5) * inverse_scale, -0.5);
    if (total == 0) total = weights[0] = 1;  // A single tap beyond the kernel's support.
    double max_weight = 0;
    for (int32_t k = 0; k < taps.count; ++k) max_weight = std::max(max_weight, weights[k] /= total);
    return max_weight;
  }

  // Each weight is the fraction of output i's interval that its source overlaps. An overlap of at
  // most kMinOverlap is dropped.
  TR_INLINE double compute_overlap_weights(int32_t i, IndexRange taps, double* weights) const {
    constexpr double kMinOverlap = 1e-3;
    const double start = i * step_;
    const double end = start + step_;
    const double output_width = fmax(fmin(step_, in_size() - start), kMinOverlap);
    double max_weight = 0;
    for (int32_t k = 0; k < taps.count; ++k) {
      const double source = taps.first + k;
      const double overlap = fmin(end, source + 1) - fmax(start, source);
      weights[k] = overlap > kMinOverlap ? fmin(overlap, output_width) / output_width : 0;
      max_weight = std::max(max_weight, weights[k]);
    }
    return max_weight;
  }

  // Returns the part of output i's interval that lies beyond `source`, computed in float32.
  TR_INLINE float compute_excess(int32_t i, int32_t source) const {
    const auto excess = static_cast<float>(i + 1.0 - (source + 1.0) * filter_.scale);
    return excess > 0 ? excess - floorf(excess) : 0;
  }

  TR_INLINE double compute_enlarging_weights(int32_t i, IndexRange taps, double* weights) const {
    if (taps.count == 1) return weights[0] = 1;
    weights[1] = compute_excess(i, taps.first);
    weights[0] = 1 - weights[1];
    return std::max(weights[0], weights[1]);
  }

  TR_INLINE Position get_torch_position(int32_t i) const {
    double x = filter_.corners ? step_ * i : step_ * (i + 0.5) - 0.5;
    if (filter_.kernel == Kernel::linear) x = std::max(x, 0.0);
    const int32_t source =
        IndexMap::Range{-1, in_size() - 1}.clamp_index(1.0 * floorf(static_cast<float>(x)));
    return {source, std::min(std::max(x - source, 0.0), 1.0)};
  }

  TR_INLINE double compute_clamped_weights(int32_t i, IndexRange taps, double* weights) const {
    const Position position = get_torch_position(i);
    const auto radius = static_cast<int>(radius_);
    for (int32_t k = 0; k < taps.count; ++k) weights[k] = 0;
    double max_weight = 0;
    for (int k = 1 - radius; k <= radius; ++k) {
      const int32_t tap =
          IndexMap::Range{0, taps.count - 1}.clamp_index(position.source - taps.first + k);
      max_weight =
          std::max(max_weight, weights[tap] += evaluate_kernel(k - position.fraction, -0.75));
    }
    return max_weight;
  }

  TR_INLINE Position get_opencv_position(int32_t i) const {
    const bool is_exact = filter_.fixed_point_mode == FixedPointMode::opencv_exact;
    const bool is_inter_area = filter_.is_inter_area();
    const double exact = is_inter_area ? i * step_ : (i + 0.5) * step_ - 0.5;
    // With step_ == 1 the axis is copied, and its indices may exceed float32's exact integer range.
    const double x = is_exact || is_inter_area || step_ == 1 ? exact : static_cast<float>(exact);
    const int32_t source = IndexMap::Range{-1, in_size() - 1}.clamp_index(floor(x));
    const bool at_end = source < 0 || source == in_size() - 1;
    if (at_end && (is_exact || !filter_.is_height)) return {std::max(source, 0), 0};
    return {source, is_inter_area ? compute_excess(i, source) : x - floor(x)};
  }

  TR_INLINE double compute_opencv_weights(int32_t i, double* weights) const {
    const double fraction = get_opencv_position(i).fraction;
    if (filter_.fixed_point_mode == FixedPointMode::opencv_exact) {
      weights[1] = rint(fraction * 256) / 256;
      weights[0] = 1 - weights[1];
    } else {
      weights[0] = rintf((1 - static_cast<float>(fraction)) * 2048) / 2048;
      weights[1] = rintf(static_cast<float>(fraction) * 2048) / 2048;
    }
    return 1;
  }

  TR_INLINE static double compute_sinc(double t) {
    const double angle = t * kPi;
    return t == 0 ? 1 : sin(angle) / angle;
  }

  // Evaluates the filter kernel at `distance`. `a` is the cubic coefficient.
  TR_INLINE double evaluate_kernel(double distance, double a) const {
    const double t = fabs(distance);
    if (filter_.kernel == Kernel::box) return distance > -0.5 && distance <= 0.5;
    if (t >= radius_) return 0;
    if (filter_.kernel == Kernel::linear) return 1 - t;
    if (filter_.kernel == Kernel::hamming)
      return t == 0 ? 1 : compute_sinc(t) * evaluate_hamming_window(t);
    if (filter_.kernel == Kernel::lanczos3) return compute_sinc(t) * compute_sinc(t / 3);
    return t < 1 ? ((a + 2) * t - (a + 3)) * t * t + 1 : ((a * t - 5 * a) * t + 8 * a) * t - 4 * a;
  }

  const FixedPointFilter& filter_;
  double start_ = 0;
  double step_;
  double kernel_scale_;
  double radius_;
  int32_t max_tap_count_;
};

// Rounds and saturates a `sum` with `bits` fractional bits, as Pillow and PyTorch do after each
// pass. Sums are unsigned, so that overflow is defined.
TR_INLINE uint8_t round_to_byte(uint32_t sum, int bits) {
  const int32_t rounded = static_cast<int32_t>(sum + (1U << (bits - 1))) >> bits;
  return static_cast<uint8_t>(std::min(std::max(rounded, 0), 255));
}

// Returns the number of low bits that OpenCV drops from the sums of the horizontal pass.
TR_INLINE int get_opencv_dropped_bits(FixedPointMode fixed_point_mode) {
  return fixed_point_mode == FixedPointMode::opencv ? 4 : 0;
}

// OpenCV's vertical pass: blends `a` and `b`, two sums of the horizontal pass, by their weights.
TR_INLINE uint8_t blend_opencv_rows(FixedPointMode fixed_point_mode, uint16_t a, uint16_t a_weight,
                                    uint16_t b, uint16_t b_weight) {
  const uint32_t first = uint32_t{a} * a_weight;
  const uint32_t second = uint32_t{b} * b_weight;
  if (fixed_point_mode == FixedPointMode::opencv_exact)
    return static_cast<uint8_t>((first + second + (1U << 15)) >> 16);
  return static_cast<uint8_t>(static_cast<uint16_t>((first >> 16) + (second >> 16) + 2) >> 2);
}

// Returns the number of pixels that OpenCV's INTER_AREA adds without weights, or 0 if it uses
// weights.
inline int64_t get_opencv_block_area(const FixedPointFilter& height,
                                     const FixedPointFilter& width) {
  return width.kernel == Kernel::adaptive ? std::llrint(height.step) * std::llrint(width.step) : 0;
}

// Converts the float32 `sum` of an output of OpenCV's INTER_AREA to a byte. The output has
// `tap_count` taps, which is less than get_opencv_block_area() where an axis ends within its block.
TR_INLINE uint8_t round_opencv_area(float sum, int64_t tap_count, int64_t block_area) {
  if (tap_count < block_area) {
    sum /= static_cast<float>(tap_count);
  } else if (block_area > 0) {
    sum *= 1 / static_cast<float>(block_area);
  }
  return round_and_saturate<uint8_t>(sum);
}

}  // namespace torch_resize
