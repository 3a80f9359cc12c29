// The parameters of a CPU or CUDA kernel that resizes labels, and the rule for ties.
//
// An output's *window* is the Cartesian product of its taps on all resized axes. A label's *total*
// is the sum of the weights of the taps in the window that hold it. The output gets the label with
// the maximum total, and the smallest such label at a tie.
#pragma once

#include "plan/plan.h"

namespace torch_resize {

// A label as an unsigned integer that has the same order.
using LabelKey = uint64_t;

struct LabelProblem {
  // The plan's inner block is one label. At least one axis has a filter.
  Plan plan;
  // The sign bit of a label, or 0 for an unsigned type. A key is the label's bits XOR `sign_bit`.
  LabelKey sign_bit;
  LabelKey fill;  // The key of outputs for which Weights::is_outside() is true on any axis.
};

// Calls visit(T{}), where T is the unsigned integer type of `bytes` bytes.
template <class Visit>
void visit_label_type(int64_t bytes, const Visit& visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  if (bytes == 4) return visit(uint32_t{});
  visit(uint64_t{});
}

// Returns the maximum difference between two totals that count as a tie. Totals that are equal in
// exact arithmetic, such as 1/3 + 1/6 and 1/2, may differ by the rounding errors of their weights
// and of one addition per tap. The tolerance exceeds those errors.
TR_INLINE double get_tie_tolerance(int64_t tap_count) {
  return 0x1p-40 + 0x1p-52 * static_cast<double>(tap_count);
}

// Multiplicative hashing. It is a bijection, and the high bits of the result are the most uniform.
TR_INLINE uint64_t hash_key(LabelKey key) {
  return key * 0x9E3779B97F4A7C15;
}

}  // namespace torch_resize
