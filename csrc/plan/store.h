// How a kernel normalizes its results and writes them to a batch of another dtype and layout.
#pragma once

#include <cmath>

#include "common/portable.h"
#include "common/types.h"
#include "index/map.h"

namespace torch_resize {

constexpr int kMaxStoreChannels = 4;

// A float32 divisor whose reciprocal is also a normal number.
struct Divisor {
  Divisor(float divisor = 1) : value(divisor), reciprocal(1 / divisor) {}

  // Returns x / value. With kHasFma it corrects x * reciprocal by its exact remainder, which is
  // several times as fast as a division and also correctly rounded (Brisebarre, Muller and Raina,
  // 2004), unless the remainder underflows. kIsFinite asserts that the quotient is finite.
  template <bool kHasFma, bool kIsFinite>
  TR_INLINE float divide(float x) const {
    if constexpr (!kHasFma) return x / value;
    const float quotient = x * reciprocal;
    const float corrected = fmaf(fmaf(-quotient, value, x), reciprocal, quotient);
    return kIsFinite || corrected == corrected ? corrected : quotient;
  }

  float value;
  float reciprocal;
};

// Channels are numbered as in src. A *pixel offset* is the offset of a pixel's channel 0 from
// `data`. Offsets and strides count elements of `dtype`.
struct Store {
  char* data = nullptr;  // Null if the kernel writes its own dst instead.
  DType dtype{};         // float16, bfloat16, float32, or the integer dtype of src.
  int64_t image_stride = 0;
  int64_t channel_stride = 0;  // Negative if the channels are reversed.
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  Divisor max_value{};  // The maximum of an integer src that is normalized, or else 1.
  // See restore_constant(). `guard_bits` masks the low bits of a float32 that are zero in every
  // integer of src, and `error_ulps` bounds the rounding error of a weighted sum.
  uint32_t guard_bits = 0;
  uint32_t error_ulps = 0;
  // Each means[c] / deviations[c] is far from overflow.
  float means[kMaxStoreChannels] = {};
  Divisor deviations[kMaxStoreChannels];

  TR_INLINE bool is_enabled() const { return data != nullptr; }

  TR_INLINE int64_t get_pixel_offset(int64_t image, int64_t y, int64_t x) const {
    return image * image_stride + y * row_stride + x * column_stride;
  }

  TR_INLINE bool scales_integers() const { return max_value.value != 1; }

  // Rounded weights do not add up to 1, so the weighted sum of a constant region is off by a few
  // ulps. Rounding it to the integer dtype would restore the constant, but a Store skips that. So
  // this rounds only a `sum` that is within its error of a value with the precision of src.
  TR_INLINE float restore_constant(float sum) const {
    const uint32_t raised = bit_cast<uint32_t>(sum) + error_ulps;
    const bool is_near =
        static_cast<int32_t>(raised & guard_bits) <= static_cast<int32_t>(2 * error_ulps);
    return is_near ? bit_cast<float>(raised & ~guard_bits) : sum;
  }

  // kIsInteger must be true if scales_integers(), and otherwise requires a finite `value`.
  template <bool kHasFma, bool kIsInteger>
  TR_INLINE float normalize(float value, int64_t channel) const {
    if (kIsInteger) value = max_value.divide<kHasFma, true>(value);
    return deviations[channel].divide<kHasFma, kIsInteger>(value - means[channel]);
  }
};

// A resample kernel addresses dst by a single offset. With a Store, that offset is
// pixel offset * kMaxStoreChannels + channel, and this is its decomposition.
struct StoreIndex {
  TR_INLINE explicit StoreIndex(uint64_t offset)
      : pixel_offset(static_cast<int64_t>(offset / kMaxStoreChannels)),
        channel(static_cast<int>(offset % kMaxStoreChannels)) {}

  int64_t pixel_offset;
  int channel;
};

// Stores `fill` in each pixel of `image_count` images whose row or column is outside the source.
struct BorderProblem {
  Store store;
  IndexMap rows;  // Sample k of each map belongs to image k.
  IndexMap columns;
  int64_t image_count;
  int channel_count;
  float fill[kMaxStoreChannels];
};

}  // namespace torch_resize
