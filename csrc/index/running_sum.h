// Computes the terms of `sum += step` in float64, from sum = step / 2, without performing each
// addition.
//
// Between two consecutive powers of two, every addition has the same rounding error, once the first
// addition has determined the direction in which ties round. So the terms form at most
// kMaxLinearRangeCount ranges, each of which is exactly linear.
#pragma once

#include <cmath>

#include "common/portable.h"

namespace torch_resize {

struct LinearRange {
  double sum;  // The value of the term at index `first`.
  double step;
  int32_t first;

  TR_INLINE double evaluate_at(int32_t i) const { return sum + (i - first) * step; }
};

// 2^31 terms cross at most 33 powers of two, and each of those starts two linear ranges.
constexpr int kMaxLinearRangeCount = 68;

// Calls visit(linear_range) in order, up to the range that contains term `last`. `step` must be
// positive.
template <class Visit>
TR_INLINE void for_each_linear_range(double step, int32_t last, const Visit& visit) {
  constexpr uint64_t kExponentOne = uint64_t{1} << 52;
  double sum = step / 2;
  double next_power = 0;
  for (int64_t first = 0; first <= last;) {
    LinearRange linear_range{sum, (sum + step) - sum, static_cast<int32_t>(first)};
    double extra_term_count = 0;  // The number of terms in this range after its first.
    if (sum >= next_power) {
      next_power = bit_cast<double>((bit_cast<uint64_t>(sum) & -kExponentOne) + kExponentOne);
    } else {
      // The quotient may have been rounded up to an integer.
      extra_term_count = floor((next_power - sum) / linear_range.step);
      if (sum + extra_term_count * linear_range.step >= next_power) extra_term_count -= 1;
    }
    visit(linear_range);
    sum = (sum + extra_term_count * linear_range.step) + step;
    first += static_cast<int64_t>(extra_term_count) + 1;
  }
}

// Returns term i of the running sum with increment `step`, in logarithmic time.
TR_INLINE double compute_running_sum(double step, int32_t i) {
  double term = 0;
  for_each_linear_range(
      step, i, [&](const LinearRange& linear_range) { term = linear_range.evaluate_at(i); });
  return term;
}

}  // namespace torch_resize
