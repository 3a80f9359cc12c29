// The table for filtering a row along its columns without a transposition, if the row has fewer
// channels than a vector has lanes.
//
// Each subvector of a vector computes up to four consecutive elements of the row. For each tap, the
// subvector loads a *window* of 16 bytes of the source row, and a byte shuffle moves each lane's
// tap into it:
//
//     window    a  b  c  d        Doubling one channel of float32: the first taps of four outputs
//     shuffled  a  b  b  c
//
// A subvector computes fewer elements than it has lanes if their taps do not fit in one window. Its
// unused lanes are overwritten by the next subvector. With a uint8 source, all taps of a subvector
// share one window.
//
// Downsampling one channel of float32 would leave most lanes unused. In that case a subvector has
// *element windows* instead: each of its four windows holds the taps of one element, and the four
// are transposed.
#pragma once

#include "cpu/common/runtime.h"
#include "cpu/resample/tap_table.h"
#include "cpu/simd/constants.h"

namespace torch_resize::cpu {

// The maximum tap count of a WindowTable. With more taps, transposing the rows is about as fast as
// using windows, or faster.
constexpr int kMaxWindowTaps = 4;

struct WindowTable {
  // The rows to filter.
  struct Source {
    int64_t channel_count;
    int64_t length;  // In elements. No window extends past it.
    bool is_uint8;   // If false, the elements have the accumulator type S.
  };

  // Fills the table from `columns`, whose offsets are those of each column's first channel. Returns
  // false if a column has more than kMaxWindowTaps taps, or if the taps of one element do not fit
  // in a window.
  template <class S>
  bool try_build(const TapTable<S>& columns, const Source& source, int lane_count);

  int64_t vector_count = 0;
  int tap_count = 0;  // The padded tap count of every element: 2 or kMaxWindowTaps.
  bool has_element_windows = false;
  // For each vector: the index of each subvector's first element, and then the offset of each
  // subvector's window for each tap or element. Offsets are in elements of the source row.
  std::vector<int32_t> offsets;
  // For each vector and tap: a vector of shuffle indices, and a vector of weights.
  AlignedBuffer<uint8_t> operands;
};

}  // namespace torch_resize::cpu
