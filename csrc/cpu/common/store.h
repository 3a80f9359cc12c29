// The CPU implementation of a Store.
#pragma once

#include "plan/store.h"

namespace torch_resize::cpu {

// Consecutive pixels of one row, each with `channel_count` interleaved channels from
// `first_channel` on.
struct PixelRun {
  int64_t pixel_offset;
  int64_t pixel_count;
  int64_t first_channel;
  int64_t channel_count;
};

// Normalizes and writes `pixels`, whose values are at `src`. Source is uint8_t or float.
template <class Source>
void store_pixels(const Store& store, const PixelRun& pixels, const Source* src);

}  // namespace torch_resize::cpu
