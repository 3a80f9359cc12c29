#pragma once

#include <vector>

#include "plan/plan.h"

namespace torch_resize::cpu {

// Gathers a contiguous row of inner blocks, each under 16 bytes, with AVX2 byte shuffles, for any
// element type. Each 16 output bytes are selected from at most kMaxWindows 16-byte windows of the
// source. Inner blocks without a source get the fill value.
class Shuffle {
 public:
  Shuffle() = default;
  // The result converts to false without AVX2, or if copying inner blocks individually is faster.
  Shuffle(const std::vector<Offsets>& blocks, int64_t inner_bytes, const Fill& fill);

  explicit operator bool() const { return window_count_ > 0; }
  void gather_row(char* dst, const char* src) const;

  // One window for each half of a 32-byte store.
  struct WindowSelector {
    int8_t mask[2][16];
    int32_t start[2];
  };

 private:
  std::vector<WindowSelector> selectors_;  // window_count_ entries for each store.
  std::vector<char> fill_row_;  // The fill bytes of blocks without a source. Empty if all are zero.
  int window_count_ = 0;
  int32_t extent_ = 0;  // The length of the source byte range that starts at `origin_`.
  int64_t bytes_ = 0;
  int64_t origin_ = 0;
};

}  // namespace torch_resize::cpu
