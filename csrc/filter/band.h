// The ranges and the entries of a filter's banded matrix, in either direction.
#pragma once

#include "filter/weights.h"

namespace torch_resize {

// A filter's matrix or its transpose, in the form that kernels use: each index of dst is a weighted
// sum of a range of src.
struct Band {
  Weights weights;
  bool transposed;

  TR_INLINE int32_t dst_size() const {
    return transposed ? weights.filter().in_size() : weights.filter().out_size();
  }
  TR_INLINE int32_t src_size() const {
    return transposed ? weights.filter().out_size() : weights.filter().in_size();
  }

  // Returns the range of src that indices [first, last] of dst read.
  TR_INLINE IndexRange get_src_range(int32_t first, int32_t last) const {
    return transposed ? weights.get_preimage(first, last) : weights.get_taps(first, last);
  }

  TR_INLINE double compute_entry(int32_t dst, int32_t src, const RowSum* sums) const {
    const int32_t i = transposed ? src : dst;
    return weights.compute_weight(i, transposed ? dst : src, weights.compute_row_sum(i, sums));
  }

  TR_INLINE bool is_filled(int32_t dst) const { return !transposed && weights.is_outside(dst); }

  // Returns the distance in src between adjacent indices of dst.
  TR_INLINE double get_step() const {
    return transposed ? 1 / weights.get_step() : weights.get_step();
  }

  // Whether get_max_range_length() is an upper bound for every value of a scale tensor.
  TR_INLINE bool has_bounded_taps() const {
    const Filter& filter = weights.filter();
    return !filter.reads_tensors() || (!transposed && !filter.antialias && !is_area(filter.kernel));
  }

  // Returns a range of dst outside which an index reads at most the first or the last index of src.
  // The first and last dst indices of a transposed band are exceptions.
  TR_INLINE IndexRange compute_interior_range() const {
    const double margin = weights.get_support() + 1;
    if (!transposed && weights.get_step() == 0) return {0, dst_size()};
    const double a =
        transposed ? weights.compute_coordinate(0) : weights.compute_output_coordinate(-margin);
    const double b = transposed ? weights.compute_coordinate(src_size() - 1)
                                : weights.compute_output_coordinate(src_size() - 1 + margin);
    const IndexMap::Range axis{0, dst_size() - 1};
    const int32_t first = axis.clamp_index(fmin(a, b) - (transposed ? margin : 0));
    return {first, axis.clamp_index(fmax(a, b) + (transposed ? margin : 1)) + 1 - first};
  }

  // Returns the maximum length of get_src_range() for `group` consecutive indices, excluding the
  // ends of a transposed band. With a scale tensor, rounding may add a tap of negligible weight on
  // the kernel's border.
  TR_INLINE int32_t get_max_range_length(int64_t group) const {
    const Filter& filter = weights.filter();
    const auto clamp_tap_count = [&](double count) {
      return static_cast<int32_t>(fmin(fmax(count, 1.0), 1.0 * src_size()));
    };
    const bool is_exact = !filter.reads_tensors() && !filter.has_inexact_terms;
    if (is_exact && !transposed && get_step() == trunc(get_step()))
      return clamp_tap_count(weights.count_taps_at_integer_step() +
                             static_cast<double>(group - 1) * get_step());
    // If the scale comes from a tensor, the support itself is rounded. The factor 1 - 2^-51 keeps
    // that error from increasing ceil(length) where the exact length is an integer.
    const double length = weights.get_support_length(group, transposed) * (1 - 0x1p-51);
    const bool may_include_both_borders =
        filter.has_inexact_terms || (filter.reads_tensors() && is_box_or_area(filter.kernel));
    return clamp_tap_count(fmax(ceil(length), 1.0) + may_include_both_borders);
  }

  // Like get_max_range_length(), but including the ranges at both ends of the axis.
  TR_INLINE int32_t get_max_range_length_with_ends(int32_t group) const {
    const int32_t last = dst_size() - 1;
    if (!transposed) return get_max_range_length(group);
    return std::max(get_max_range_length(group),
                    std::max(get_src_range(0, std::min(group - 1, last)).count,
                             get_src_range(last / group * group, last).count));
  }
};

}  // namespace torch_resize
