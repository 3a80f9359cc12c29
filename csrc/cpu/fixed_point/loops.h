// The vector loops of the fixed-point resample. multiply_add_pairs() multiplies two adjacent taps,
// a *pair*, by 16-bit weights and adds them. Wider weights are split into two *digits*: the low
// kLowDigitBits bits, and the remaining high bits. A pair of float32 weights occupies two digits.
#pragma once

#include "cpu/common/runtime.h"
#include "cpu/fixed_point/table.h"
#include "cpu/simd/constants.h"

namespace torch_resize::cpu {

constexpr int kLowDigitBits = 11;

// A FixedTable whose taps are grouped into pairs. Pair p has the sources p * step and p * step + 1.
struct PairTable {
  PairTable(const FixedTable& table, int pair_step);

  const int16_t* get_weights(int64_t i) const { return &weights[i * pairs * digits * 2]; }

  // Output i reads the pairs first_pairs[i] + k * stride(), which span support() pair indices.
  int stride() const { return 2 / step; }
  int64_t support() const { return (pairs - 1) * stride() + 1; }

  int step;  // 1 or 2.
  int digits;
  int64_t pairs = 0;  // The number of pairs that each output reads.
  std::vector<int32_t> first_pairs;
  std::vector<int16_t> weights;  // Two weights for each output, pair and digit.
};

// The tables and scratch buffer for filtering along the width, one chunk of outputs at a time.
struct ColumnPlan {
  PairTable table;
  int64_t channels;
  int64_t src_bytes;  // The length of a row of src, at least kSubvectorBytes.
  int shift;          // The right shift of each sum, in bits.
  int result_bytes;
  int32_t chunk = 0;
  // The number of pairs in one load of kSubvectorBytes bytes, summed over all channels. It is 0 if
  // `channels` > 8.
  int64_t pairs_per_load = 0;
  // The byte shuffle that extracts those pairs from the load. Each group of four entries selects
  // the first taps of two pairs, and then their second taps.
  uint8_t shuffle_mask[kSubvectorBytes] = {};
  AlignedBuffer<uint8_t> scratch = {};  // Four bytes for each row, pair and channel of a chunk.
};

// Applies blend_opencv_rows() to `length` elements of rows[0] and rows[1]. The compiler vectorizes
// this loop for the instruction set of its caller.
[[gnu::always_inline]] inline void blend_rows(uint8_t* __restrict dst, const uint8_t* const* rows,
                                              int64_t length, const int32_t* weights,
                                              FixedPointMode fixed_point_mode) {
  const auto* const a = reinterpret_cast<const uint16_t*>(rows[0]);
  const auto* const b = reinterpret_cast<const uint16_t*>(rows[1]);
  const auto a_weight = static_cast<uint16_t>(weights[0]);
  const auto b_weight = static_cast<uint16_t>(weights[1]);
  for (int64_t k = 0; k < length; ++k)
    dst[k] = blend_opencv_rows(fixed_point_mode, a[k], a_weight, b[k], b_weight);
}

struct PairLoops {
  int lanes;  // The vector size in bytes, which is also the row count of filter_width().
  // Writes `length` bytes of output row i to `dst`. Requires `length` >= `lanes`. `rows` has one
  // pointer for each tap of that row's pairs.
  void (*filter_height)(uint8_t* dst, const uint8_t* const* rows, int64_t length,
                        const PairTable& table, int32_t i, int bits);
  // Filters `lanes` rows of `src` into `dst`. The row pointers need not be distinct. `next` is
  // null, or points to `lanes` rows to prefetch.
  void (*filter_width)(uint8_t* const* dst, const uint8_t* const* src, ColumnPlan& plan,
                       const uint8_t* const* next);
  decltype(&blend_rows) blend;
};
constexpr int kMaxLanes = 64;

namespace portable {
extern const PairLoops kPairLoops;  // Defined only if TR_NEON is defined.
}

namespace avx2 {
extern const PairLoops kPairLoops;
}

namespace avx512 {
extern const PairLoops kPairLoops;
}

}  // namespace torch_resize::cpu
