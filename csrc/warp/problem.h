// The parameters of a CPU or CUDA warp kernel.
//
// A *point* is a position in the output, and a *pixel* is one in the input. Both are flat indices
// within a sample. Spatial axes are numbered like a grid's components: axis 0 is x, the innermost.
#pragma once

#include <type_traits>

#include "common/portable.h"
#include "common/types.h"
#include "index/enums.h"

namespace torch_resize {

constexpr int kMaxWarpAxes = 3;
constexpr int kCubicTaps = 4;  // Taps per axis. Linear sampling has 2, and nearest sampling 1.

// The meaning of the values in WarpProblem::grid.
enum class GridKind : uint8_t {
  kNormalized,         // -1 and 1 are the outer edges of the first and the last pixel.
  kNormalizedCorners,  // -1 and 1 are their centers.
  kPixel,              // Pixel i has its center at i.
  kDisplacement,       // kPixel, relative to the point's own index.
  kAffine,             // The rows of a matrix from (x, y[, z], 1) to kPixel coordinates.
};

// A tensor of shape [samples, channels, positions]. The strides are in elements.
struct Planes {
  void* data;
  int64_t sample_stride;
  int64_t channel_stride;
  int64_t position_stride;

  template <class T>
  TR_INLINE T* get_address(int64_t sample, int64_t channel, int64_t position) const {
    return static_cast<T*>(data) + sample * sample_stride + channel * channel_stride +
           position * position_stride;
  }
};

struct WarpProblem {
  int axis_count;
  int tap_count;  // The number of taps per axis.
  PadMode padding;
  GridKind coordinates;
  // kInt8 is uint8. A nearest forward pass copies `element_bytes` bytes of any type instead. The
  // grid is float64 for kDouble, and otherwise float32.
  DType dtype;
  int element_bytes;
  int64_t sample_count;
  int64_t channel_count;
  int32_t input_size[kMaxWarpAxes];  // The lengths of unused axes are 1.
  int32_t output_size[kMaxWarpAxes];
  Planes input;   // The input or its gradient.
  Planes output;  // The output or its gradient.
  // In `grid`, the channel index selects a spatial axis. The position index selects a point, or for
  // kAffine a column of the matrix.
  Planes grid;
  const void* fill;  // One element for each channel, or null for zeros.

  int coordinate_bytes() const { return dtype == DType::kDouble ? sizeof(double) : sizeof(float); }
  int32_t pixel_count() const { return input_size[0] * input_size[1] * input_size[2]; }
  TR_INLINE int32_t point_count() const { return output_size[0] * output_size[1] * output_size[2]; }
};

// Returns the number of taps of a point, over all axes.
TR_INLINE constexpr int count_point_taps(int axis_count, int tap_count) {
  return tap_count * tap_count * (axis_count == 3 ? tap_count : 1);
}

// Calls visit() with the one of kValues that equals `value`, as a std::integral_constant.
template <auto... kValues, class Value, class Visit>
void visit_constant(Value value, const Visit& visit) {
  ((value == kValues ? visit(std::integral_constant<Value, kValues>{}) : void()), ...);
}

}  // namespace torch_resize
