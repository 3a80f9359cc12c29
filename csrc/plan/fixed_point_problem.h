// The parameters of a CPU or CUDA fixed-point kernel.
#pragma once

#include "filter/fixed_point.h"
#include "plan/store.h"

namespace torch_resize {

// The rows of one plane. A row is contiguous, and has `channel_count` bytes for each column.
template <class Byte>
struct Rows {
  Byte* data;
  int64_t pitch;  // The stride between rows, in bytes.

  TR_INLINE Byte* operator[](int64_t y) const { return data + y * pitch; }
};

template <class Byte>
struct Planes {
  Byte* data;
  int64_t image_stride;
  int64_t plane_stride;
  int64_t pitch;

  TR_INLINE Rows<Byte> get_rows(int64_t image, int64_t plane) const {
    return {data + image * image_stride + plane * plane_stride, pitch};
  }
};

// A resize of uint8 images of one size. `height` and `width` must not both be skipped.
struct FixedPointProblem {
  Planes<uint8_t> dst;
  Planes<const uint8_t> src;
  int64_t image_count;
  bool per_sample;      // Whether each image is a sample with its own crop.
  int64_t plane_count;  // The number of planes in each image.
  int64_t channel_count;
  FixedPointFilter height;
  FixedPointFilter width;
  // If enabled, it replaces `dst`. The planes or the channels of an image are then its channels.
  Store store;

  TR_INLINE int64_t dst_row_bytes() const { return width.out_size * channel_count; }
  TR_INLINE int64_t src_row_bytes() const { return width.in_size * channel_count; }
  int64_t plane_bytes() const {
    return height.out_size * dst_row_bytes() + height.in_size * src_row_bytes();
  }
  int64_t bytes() const { return image_count * plane_count * plane_bytes(); }
};

}  // namespace torch_resize
