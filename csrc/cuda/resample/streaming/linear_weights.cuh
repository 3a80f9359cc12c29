// The weights of a linear filter without antialiasing, in integer arithmetic. Each thread computes
// its own weights, which avoids a table and the launch that writes it.
#pragma once

#include "cuda/resample/kernels.cuh"
#include "index/affine.h"

namespace torch_resize::cuda {

// Divides slope * i + intercept by a divisor, without a division instruction. The slope, the
// intercept and the divisor are below 2^30 in magnitude.
class AffineDivider {
 public:
  struct Result {
    int32_t quotient;
    int32_t remainder;
  };

  AffineDivider() = default;
  AffineDivider(int64_t slope, int64_t intercept, int64_t divisor)
      : fixed_slope_(slope * kOne / divisor),
        fixed_intercept_(static_cast<int64_t>(floor_div(intercept * kOne, divisor))),
        slope_(static_cast<uint32_t>(slope)),
        intercept_(static_cast<uint32_t>(intercept)),
        divisor_(static_cast<uint32_t>(divisor)) {}

  // The fixed-point estimate underestimates the quotient by at most 1, so its remainder fits in 32
  // bits.
  __device__ Result divide_at(uint32_t i) const {
    const auto estimate = static_cast<int32_t>((fixed_slope_ * i + fixed_intercept_) >> 32);
    const uint32_t remainder = slope_ * i + intercept_ - estimate * divisor_;
    const bool is_low = remainder >= divisor_;
    return {estimate + is_low, static_cast<int32_t>(is_low ? remainder - divisor_ : remainder)};
  }

 private:
  static constexpr int64_t kOne = int64_t{1} << 32;

  int64_t fixed_slope_;
  int64_t fixed_intercept_;
  uint32_t slope_;
  uint32_t intercept_;
  uint32_t divisor_;
};

// A Band of a linear filter that satisfies can_represent(). Distances are in units of 1 /
// denominator, as in Weights.
class LinearBand {
 public:
  // Returns whether LinearBand can represent `band`. The filter must be linear, not widened and
  // without a fill. Its slope must be positive, and its coordinate terms integers below 2^29.
  static bool can_represent(const Band& band) {
    const Filter& filter = band.weights.filter();
    const auto is_in_range = [](double term) { return fabs(term) < 0x1p29; };
    const auto is_integer = [&](double term) { return is_in_range(term) && term == trunc(term); };
    const auto [slope, intercept, denominator] = filter.coordinates;
    return filter.kernel == Kernel::linear && !filter.reads_tensors() && !filter.fills() &&
           band.weights.is_normalized() && slope > 0 && is_integer(slope) &&
           is_integer(intercept) && is_integer(denominator) &&
           is_in_range(band.get_step() * band.dst_size());
  }

  LinearBand() = default;
  explicit LinearBand(const Band& band)
      : transposed_(band.transposed), last_dst_(band.dst_size() - 1), src_size_(band.src_size()) {
    const Coordinates& map = band.weights.filter().coordinates;
    const auto intercept = static_cast<int32_t>(map.intercept);
    slope_ = static_cast<int32_t>(map.slope);
    denominator_ = static_cast<int32_t>(map.denominator);
    float_denominator_ = static_cast<float>(denominator_);
    reciprocal_ = 1 / float_denominator_;
    position_ = transposed_ ? AffineDivider(denominator_, -denominator_ - intercept, slope_)
                            : AffineDivider(slope_, intercept, denominator_);
  }

  // Sets `weights` to the weights of dst index `index` for kTaps consecutive indices of src, and
  // returns the first of these src indices. No index of dst may have more than kTaps taps, and src
  // must have at least kTaps indices.
  template <int kTaps>
  __device__ int32_t compute_weights(int32_t index, float (&weights)[kTaps]) const {
    const auto [quotient, remainder] = position_.divide_at(index);
    if (kTaps == 2 && !transposed_) {
      const int32_t first = std::clamp(quotient, 0, src_size_ - 2);
      const int32_t distance = quotient < first ? 0 : quotient > first ? denominator_ : remainder;
      weights[0] = divide_by_denominator(denominator_ - distance);
      weights[1] = divide_by_denominator(distance);
      round_to_unit_sum(weights[0], weights[1]);
      return first;
    }
    // This is a backward pass, so `index` is a source. `quotient` is the last output whose
    // coordinate is index - 1 or less. An out-of-bounds output coordinate is clamped to source 0 or
    // `last_dst_`.
    const int32_t first = index == 0 ? 0 : std::clamp(quotient + 1, 0, src_size_ - kTaps);
    const int64_t lower_bound = index == 0 ? 0 : -denominator_;
    const int64_t upper_bound = index == last_dst_ ? 0 : denominator_;
#pragma unroll
    for (int t = 0; t < kTaps; ++t) {
      const int64_t distance = int64_t{first + t - quotient} * slope_ - (remainder + denominator_);
      weights[t] = divide_by_denominator(
          denominator_ - abs(static_cast<int32_t>(std::clamp(distance, lower_bound, upper_bound))));
    }
    return first;
  }

 private:
  // Returns numerator / denominator_. One Newton step rounds it as a division would, so 0, 1/2 and
  // 1 are exact.
  __device__ float divide_by_denominator(int32_t numerator) const {
    const auto value = static_cast<float>(numerator);
    const float estimate = value * reciprocal_;
    return fma(fma(-estimate, float_denominator_, value), reciprocal_, estimate);
  }

  AffineDivider position_;
  bool transposed_;
  int32_t last_dst_;
  int32_t src_size_;
  int32_t slope_;
  int32_t denominator_;
  float float_denominator_;
  float reciprocal_;
};

}  // namespace torch_resize::cuda
