#pragma once

#include "common/portable.h"

namespace torch_resize {

// The preimage of a source is the set of output indices that read it.
//
// These indices form at most two arithmetic progressions with a common step, `count` outputs in
// all. The first `split` of them start at `first` and the others at `second`. A monotone map needs
// only one progression, of step 1. A reflection needs both.
struct alignas(16) Preimage {
  int32_t first;
  int32_t count;
  int32_t split;
  int32_t second;

  static TR_INLINE Preimage make_progression(int32_t first, int32_t count) {
    return {first, count, count, 0};
  }

  TR_INLINE int32_t get_output_index(int32_t k, int32_t step) const {
    return k < split ? first + k * step : second + (k - split) * step;
  }

  // Return the minimum and the maximum output index. Both require count > 0.
  TR_INLINE int32_t get_min_output(int32_t step) const {
    return std::min(get_output_index(0, step), get_output_index(std::min(split, count - 1), step));
  }
  TR_INLINE int32_t get_max_output(int32_t step) const {
    return std::max(get_output_index(count - 1, step),
                    get_output_index(std::max(split - 1, 0), step));
  }
};

}  // namespace torch_resize
