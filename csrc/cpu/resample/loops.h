// The vector loops of the resample. loops.inc.h defines them once for all instruction sets.
#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <c10/util/Unroll.h>

#include "cpu/resample/tap_table.h"
#include "cpu/resample/window_table.h"

namespace torch_resize::cpu {

// The type in which weighted sums of T accumulate.
template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Contiguous elements of a row.
struct ElementRange {
  int64_t offset;
  int64_t length;
};

constexpr int kMaxHalvedChannels = 4;

// The number of rows that a window loop filters together, with one pass over its table.
constexpr int kWindowRows = 4;

// Writes the weighted sums of `table` for the kWindowRows pointers in `rows`, which need not be
// distinct. The rows of `sums` are `pitch` elements apart, and one subvector past the end of each
// may be overwritten.
template <class Source, class S>
using WindowLoop = void (*)(S* sums, int64_t pitch, const Source* const* rows,
                            const WindowTable& table);

template <class T>
struct ResampleLoops {
  using S = Accumulator<T>;

  int lane_count;  // The number of elements of type S in a vector.

  // For each element of `ranges`, writes its weighted sum over `taps`, whose offsets select rows of
  // src. Prefetches `prefetch_distance` bytes past each read.
  void (*filter_src_rows)(S* sums, const T* src, const std::vector<ElementRange>& ranges,
                          TapRange<S> taps, int64_t prefetch_distance);
  // Writes `length` weighted sums over `taps`, whose offsets select rows of `buffer`.
  void (*filter_buffered_rows)(S* sums, const S* buffer, int64_t length, TapRange<S> taps);
  // Equals filter_buffered_rows() followed by store_sums(), for a contiguous dst and no addend.
  void (*filter_rows_to_dst)(T* dst, const S* buffer, int64_t length, TapRange<S> taps);
  // Rounds the sums to T and stores them in `ranges` of dst. `addend` is null, or laid out like
  // dst.
  void (*store_sums)(T* dst, const T* addend, const std::vector<ElementRange>& ranges,
                     const S* sums);

  // For each index of `table`, both loops write `width` weighted sums. A tap's offset selects
  // `width` consecutive elements of `row`.
  void (*filter_src_columns)(S* sums, const T* row, const TapTable<S>& table, int64_t width);
  void (*filter_buffered_columns)(S* sums, const S* row, const TapTable<S>& table, int64_t width);
  // interleave_rows() sets columns[k * lane_count + r] = rows[r * pitch + k] for lane_count rows,
  // and deinterleave_rows() does the reverse. Both may round `length` up to a multiple of
  // lane_count.
  void (*interleave_rows)(S* columns, const S* rows, int64_t pitch, int64_t length);
  void (*deinterleave_rows)(S* rows, const S* columns, int64_t pitch, int64_t length);

  // Both are null if the processor has no byte shuffle. filter_src_windows is also null if T is a
  // 16-bit type.
  WindowLoop<T, S> filter_src_windows = nullptr;
  WindowLoop<S, S> filter_buffered_windows = nullptr;

  // Writes the means of 2 x 2 blocks, for `channel_count` <= kMaxHalvedChannels. `row_count` and
  // `column_count` are those of dst. Null unless the processor has a byte shuffle and T is uint8 or
  // float32. `rounds_ties_up` requires uint8.
  void (*halve_rows)(T* dst, int64_t dst_pitch, const T* src, int64_t src_pitch, int64_t row_count,
                     int64_t column_count, int64_t channel_count, bool rounds_ties_up) = nullptr;
};

// With `preserves_constants`, a float32 or float64 sum whose taps are all equal returns exactly
// that value, which the sum of rounded products may not. The weights of each sum must then add up
// to 1. A narrower T does not need this check, since its final rounding restores the constant.
namespace portable {
template <class T>
ResampleLoops<T> get_resample_loops(bool preserves_constants);
}

namespace avx2 {
template <class T>
ResampleLoops<T> get_resample_loops(bool preserves_constants);
}

namespace avx512 {
template <class T>
ResampleLoops<T> get_resample_loops(bool preserves_constants);
}

}  // namespace torch_resize::cpu
