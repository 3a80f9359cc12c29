// Preserves constant regions exactly in a forward resample with more than two taps.
//
// The weights of an output sum to 1, but their rounded products with a constant need not sum to
// that constant. So an output whose taps are all equal is set to the common tap value instead of
// the sum. This is unnecessary for a result narrower than its accumulator, whose final rounding
// restores the constant, and for two taps after round_to_unit_sum().
#pragma once

#include "cuda/common/vec.cuh"

namespace torch_resize::cuda {

// Whether a resample of T stores its sums without rounding them to a narrower type.
template <class T>
constexpr bool kStoresAccumulator = std::is_same_v<T, Acc<T>>;

// For each of kCount sums with the same weights: the value of all its taps so far, or NaN if they
// differ. If kEnabled is false, all methods are no-ops.
template <class S, int kCount, bool kEnabled>
struct CommonValues {
  using Vector = AlignedVector<S, kCount>;

  Vector common{};
  bool is_empty = true;

  // Adds one tap of each sum.
  __device__ void add_taps(const Vector& taps) {
    if constexpr (kEnabled) {
#pragma unroll
      for (int e = 0; e < kCount; ++e)
        common.values[e] = is_empty | (taps.values[e] == common.values[e]) ? taps.values[e] : NAN;
      is_empty = false;
    }
  }

  // Merges the taps of `other`, which describes other partial sums of the same outputs.
  __device__ void operator+=(const CommonValues& other) {
    if (!other.is_empty) add_taps(other.common);
  }

  // Merges the taps of the lane with index (lane ^ bits). The whole warp must call it.
  __device__ void merge_from_lane(int bits) {
    if constexpr (kEnabled) {
      CommonValues other{{}, __shfl_xor_sync(~0U, is_empty, bits) != 0};
#pragma unroll
      for (int e = 0; e < kCount; ++e)
        other.common.values[e] = __shfl_xor_sync(~0U, common.values[e], bits);
      *this += other;
    }
  }

  // Replaces each sum whose taps are all equal by their value.
  __device__ void replace_sums(Vector& sums) const {
    if constexpr (kEnabled) {
#pragma unroll
      for (int e = 0; e < kCount; ++e)
        sums.values[e] = is_empty | isnan(common.values[e]) ? sums.values[e] : common.values[e];
    }
  }
};

}  // namespace torch_resize::cuda
