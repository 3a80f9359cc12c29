// The parameters of the CPU and CUDA fused ops: a resize that they evaluate without storing its
// result.
//
// In nearest mode, and in linear mode unless antialiasing widens it, an output reads at most two
// neighboring sources on each axis. The outputs whose first source is j form *interval* j.
//
//   output        0     1     2     3     4     5        a linear doubling of three sources
//   interval      0     0     0     1     1     2
//   high_weight   0     0.25  0.75  0.25  0.75  0
#pragma once

#include "common/types.h"
#include "filter/weights.h"

namespace torch_resize {

// An output's value is low_weight * src[low] + high_weight * src[low + 1]. Only high_weight can be
// zero, and src[low + 1] must then be skipped, since it may be an infinity or out of bounds.
template <class S>
struct alignas(16) Lerp {
  int32_t low;
  S low_weight;
  S high_weight;
};

struct LerpAxis {
  Filter filter;  // In nearest mode only `filter.nearest` is set.
  bool is_nearest;

  TR_INLINE int32_t in_size() const { return filter.in_size(); }
  TR_INLINE int32_t out_size() const { return filter.out_size(); }

  // Returns the sources and weights of output i. `low` is nondecreasing in i.
  template <class S>
  TR_INLINE Lerp<S> compute_lerp(int32_t i) const {
    if (is_nearest) return {filter.nearest.get_source(i), 1, 0};
    const Weights weights(filter);
    const IndexRange taps = weights.get_taps(i, i);
    if (taps.count == 1) return {taps.first, 1, 0};
    const RowSum sum = weights.compute_row_sum(i);
    auto low = static_cast<S>(weights.compute_weight(i, taps.first, sum));
    auto high = static_cast<S>(weights.compute_weight(i, taps.first + 1, sum));
    round_to_unit_sum(low, high);
    if (low == 0 || high == 0) return {taps.first + (low == 0), 1, 0};
    return {taps.first, low, high};
  }
};

// `src` is a dense tensor [samples, classes, depth, rows, columns], with length 1 for an axis that
// the input lacks. In the fused ops a *pixel* is a position (sample, z, y, x) of the result, and
// pixels are numbered in that order.
struct LerpProblem {
  const void* src;
  DType dtype;
  int64_t sample_count;
  int64_t class_count;
  LerpAxis depth;
  LerpAxis rows;
  LerpAxis columns;
  // Only the losses read the next two fields.
  bool is_identity = false;  // Whether the result equals `src`, so that no kernel interpolates.
  // Whether the classes are innermost in `src` and its gradient. Otherwise both are contiguous.
  bool is_channels_last = false;

  int64_t src_plane_size() const {
    return int64_t{depth.in_size()} * rows.in_size() * columns.in_size();
  }
};

// Returns whether `value` replaces `best`. As in torch.argmax, the first of equal values is
// selected, and NaN compares greater than any number.
template <class S>
TR_INLINE bool is_new_maximum(S value, S best) {
  return !(value <= best) & (best == best);  // NOLINT(misc-redundant-expression)
}

}  // namespace torch_resize
