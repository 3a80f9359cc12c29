// RELEASED: a filter spec encodes the filter of one axis as 12 integers in the op argument `rules`.
// Exported programs serialize it, so append enum members and never renumber them.
// torch_resize/_core/filters.py is the encoder.
#pragma once

#include "filter/fixed_point.h"
#include "index/spec.h"

namespace torch_resize {

struct FilterSpec {
  IndexMapSpec coordinates;  // Any kind with a scale and an offset, or onnx.
  int64_t kernel;
  int64_t antialias;  // A boolean: 0 or 1.
  int64_t edge;
  int64_t cubic_coefficient;  // The coefficient multiplied by 2^56.
  // If 1, an axis with in_size == out_size is copied, regardless of its scale.
  int64_t copies_equal_length;
  int64_t fixed_point_mode;  // Applies only to uint8 data.

  bool has_fixed_point_mode() const {
    return fixed_point_mode != static_cast<int64_t>(FixedPointMode::floating);
  }
};
constexpr int kFilterSpecFields = 12;

// Has the same preconditions and exceptions as decode_index_map().
Filter decode_filter(const FilterSpec& spec, int64_t in_size, int64_t out_size,
                     DeviceScaleOffset device = {});

// Decodes a `spec` whose fixed_point_mode names a library. Throws std::invalid_argument as
// decode_filter() does, and also if that library has no such filter.
FixedPointFilter decode_fixed_point_filter(const FilterSpec& spec, int64_t in_size,
                                           int64_t out_size, DeviceScaleOffset device = {});

// Resolves Kernel::opencv_area in the two filters of an image. It remains if an axis is upsampled,
// and otherwise becomes Kernel::area. But at integer steps OpenCV adds blocks without weights,
// which is Kernel::adaptive, and it rounds 2 x 2 blocks like Kernel::linear. Throws
// std::invalid_argument if the filters cannot be combined.
void resolve_inter_area(FixedPointFilter& height, FixedPointFilter& width);

// Resolves Kernel::opencv_area in filters[0, count), the axes of one image. OpenCV's INTER_AREA
// equals Kernel::area, the exact overlap, unless one of the axes is upsampled.
void resolve_opencv_area(Filter* filters, int count);

}  // namespace torch_resize
