// The filter of one axis. The forward and backward kernels of every device use this definition.
//
// With n sources and m outputs, a filter is a banded m x n matrix whose rows sum to 1. Output i
// lies at a coordinate x among the sources. Its *taps* are the sources j within the kernel's
// support of x, and each has the weight evaluate_kernel(j - x), divided by the sum over the row.
#pragma once

#include <cmath>

#include "index/map.h"

namespace torch_resize {

constexpr double kPi = 3.141592653589793;

// The index range [first, first + count).
struct IndexRange {
  int32_t first;
  int32_t count;

  TR_INLINE int32_t end() const { return first + count; }
};

struct Filter {
  // The nearest-mode index map at the same coordinates. It holds the lengths and the pointers to
  // any scale or offset tensor, and determines which outputs get the fill value.
  IndexMap nearest;
  // Valid unless `nearest` reads tensors. The denominator is positive, and the terms are integers
  // if the spec's are. Every distance between a source and an output is then exact, and so are the
  // weights that are zero, unless the terms have too many significant bits (`has_inexact_terms`).
  Coordinates coordinates;
  Kernel kernel;
  Edge edge;
  bool antialias;
  bool has_inexact_terms;  // Whether distances from `coordinates` are rounded.
  double cubic_coefficient;
  // If nonzero, antialiasing widens the kernel to width / coordinates.denominator instead of to the
  // step between outputs.
  double width;

  TR_INLINE int32_t in_size() const { return nearest.in_size; }
  TR_INLINE int32_t out_size() const { return nearest.out_size; }
  TR_INLINE bool reads_tensors() const { return nearest.reads_tensors(); }
  TR_INLINE bool fills() const { return nearest.fills; }

  // Returns the filter of the outputs in `range`. Requires !fills(), and the whole axis if
  // reads_tensors().
  Filter slice_outputs(IndexRange range) const {
    Filter sliced = *this;
    sliced.coordinates.intercept += coordinates.slope * range.first;
    sliced.nearest.out_size = range.count;
    return sliced;
  }
};

// Returns whether `kernel` weights a source by its overlap with an output.
TR_INLINE bool is_area(Kernel kernel) {
  return Kernel::area <= kernel && kernel <= Kernel::opencv_area;
}

// Returns whether the support of `kernel` can be narrower than the distance between two sources.
TR_INLINE bool is_box_or_area(Kernel kernel) {
  return kernel == Kernel::box || is_area(kernel);
}

// Returns the window of Kernel::hamming at `t` in [0, 1]. Pillow's coefficients are float32.
TR_INLINE double evaluate_hamming_window(double t) {
  return double{0.54F} + double{0.46F} * cos(t * kPi);
}

// Returns the support radius of `kernel`, in units of its width. It is an upper bound for kernels
// that measure the overlap of an output with a source.
TR_INLINE double get_radius(Kernel kernel) {
  switch (kernel) {
    case Kernel::cubic:
      return 2;
    case Kernel::lanczos3:
      return 3;
    case Kernel::lanczos4:
      return 4;
    case Kernel::lanczos5:
      return 5;
    case Kernel::box:
      return 0.5;
    default:
      return 1;
  }
}

}  // namespace torch_resize
