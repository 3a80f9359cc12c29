// gather_backward for integer repeat factors up to kMaxGroup along a row and kMaxRows across rows.
// Every preimage has the same pattern, so each sum is computed in registers, in one pass.

#include <array>

#include "cpu/common/vec.h"
#include "cpu/gather_backward/kernels.h"
#include "index/analysis.h"

namespace torch_resize::cpu {

#ifdef __x86_64__
namespace {

using avx2::kLanes;

constexpr int kMaxRows = 4;

// The offsets of the terms of one dst row, in elements.
struct Pattern {
  std::array<int64_t, kMaxRows> rows{};  // Offsets of the src rows, relative to the first.
  int64_t channel_count = 1;
  int factor = 1;  // The number of adjacent inner blocks per sum.
};

// Returns the sum of one vector from each of kRows rows, which are added in pairs.
template <int kRows, class T>
TR_AVX2 __m256 sum_rows(const T* src, const Pattern& pattern) {
  const auto& rows = pattern.rows;
  __m256 sums = avx2::load(src);
  if constexpr (kRows > 1) sums += avx2::load(src + rows[1]);
  if constexpr (kRows == 3) sums += avx2::load(src + rows[2]);
  if constexpr (kRows == 4) sums += avx2::load(src + rows[2]) + avx2::load(src + rows[3]);
  return sums;
}

template <int kRows, class T>
void prefetch_rows(const T* src, const Pattern& pattern) {
  for (int r = 0; r < kRows; ++r) prefetch_terms(src + pattern.rows[r]);
}

// Extract the even or odd lanes of `a` and `b`. Each 128-bit half of the result comes from the same
// half of the inputs.
TR_AVX2 __m256 extract_even_lanes(__m256 a, __m256 b) {
  return _mm256_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0));
}

TR_AVX2 __m256 extract_odd_lanes(__m256 a, __m256 b) {
  return _mm256_shuffle_ps(a, b, _MM_SHUFFLE(3, 1, 3, 1));
}

TR_AVX2 __m256 sum_adjacent_lanes(const __m256 (&terms)[1]) {
  return terms[0];
}

// Sums each pair of adjacent lanes.
TR_AVX2 __m256 sum_adjacent_lanes(const __m256 (&terms)[2]) {
  const __m256 sums =
      extract_even_lanes(terms[0], terms[1]) + extract_odd_lanes(terms[0], terms[1]);
  return _mm256_permutevar8x32_ps(sums, _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7));
}

// Sums each group of four adjacent lanes, from left to right.
TR_AVX2 __m256 sum_adjacent_lanes(const __m256 (&terms)[4]) {
  const __m256 even[2] = {extract_even_lanes(terms[0], terms[1]),
                          extract_even_lanes(terms[2], terms[3])};
  const __m256 odd[2] = {extract_odd_lanes(terms[0], terms[1]),
                         extract_odd_lanes(terms[2], terms[3])};
  const __m256 sums = extract_even_lanes(even[0], even[1]) + extract_even_lanes(odd[0], odd[1]) +
                      extract_odd_lanes(even[0], even[1]) + extract_odd_lanes(odd[0], odd[1]);
  return _mm256_permutevar8x32_ps(sums, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// Sums a row whose inner blocks have one element. Here and in sum_blocks(), the last vector
// overlaps the previous one.
template <class T, int kRows, int kFactor>
TR_AVX2 void sum_elements(T* dst, const T* src, int64_t width, const Pattern& shared) {
  constexpr int kCacheLineElements = kCacheLineBytes / sizeof(T);
  const Pattern pattern = shared;  // A local copy: stores through `dst` may alias `shared`.
  for (int64_t element_offset = 0; element_offset < width; element_offset += kLanes) {
    const int64_t j = std::min(element_offset, width - kLanes);
    __m256 terms[kFactor];
    for (int k = 0; k < kFactor; ++k) {
      const T* const first = src + j * kFactor + int64_t{k} * kLanes;
      if (k * kLanes % kCacheLineElements == 0) prefetch_rows<kRows>(first, pattern);
      terms[k] = sum_rows<kRows>(first, pattern);
    }
    avx2::store(dst + j, sum_adjacent_lanes(terms));
  }
}

// Sums a row whose inner blocks have at least kLanes elements.
template <class T, int kRows, int kFactor>
TR_AVX2 void sum_blocks(T* dst, const T* src, int64_t width, const Pattern& shared) {
  constexpr int kCacheLineElements = kCacheLineBytes / sizeof(T);
  const Pattern pattern = shared;
  const int64_t channel_count = pattern.channel_count;
  for (int64_t j = 0; j < width; ++j, dst += channel_count, src += kFactor * channel_count) {
    for (int64_t element_offset = 0; element_offset < channel_count; element_offset += kLanes) {
      const int64_t c = std::min(element_offset, channel_count - kLanes);
      if (element_offset % kCacheLineElements == 0) {
        for (int k = 0; k < kFactor; ++k)
          prefetch_rows<kRows>(src + c + k * channel_count, pattern);
      }
      __m256 sums = sum_rows<kRows>(src + c, pattern);
      for (int k = 1; k < kFactor; ++k)
        sums += sum_rows<kRows>(src + c + k * channel_count, pattern);
      avx2::store(dst + c, sums);
    }
  }
}

template <class T>
using Loop = void (*)(T* dst, const T* src, int64_t width, const Pattern& pattern);

// Returns null if no loop supports `pattern`.
template <class T, int kRows = kMaxRows>
Loop<T> select_loop(const Pattern& pattern, int row_count) {
  if constexpr (kRows > 1) {
    if (row_count < kRows) return select_loop<T, kRows - 1>(pattern, row_count);
  }
  constexpr Loop<T> kBlockLoops[portable::kMaxGroup] = {
      nullptr, sum_blocks<T, kRows, 2>, sum_blocks<T, kRows, 3>, sum_blocks<T, kRows, 4>};
  constexpr Loop<T> kElementLoops[portable::kMaxGroup] = {
      sum_elements<T, kRows, 1>, sum_elements<T, kRows, 2>, nullptr, sum_elements<T, kRows, 4>};
  if (pattern.channel_count >= kLanes) return kBlockLoops[pattern.factor - 1];
  return pattern.channel_count == 1 ? kElementLoops[pattern.factor - 1] : nullptr;
}

}  // namespace

template <class T>
bool try_gather_backward_repeat(const Plan& plan) {
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  const int last = plan.rank - 1;
  const Axis& row = plan.axes[last];
  if (!uses_avx2() || row.dst_stride != plan.inner_bytes || row.src_stride != plan.inner_bytes)
    return false;

  Plan first_term_plan = plan;  // Maps each dst index to its first term.
  Pattern pattern;
  int row_count = 1;
  for (int a = last; a >= 0; --a) {
    Axis& axis = first_term_plan.axes[a];
    if (!axis.is_mapped()) continue;
    const int factor = get_repeat_factor(axis.map);
    if (factor == 0 || factor > (a == last ? portable::kMaxGroup : kMaxRows / row_count))
      return false;
    if (a == last) {
      pattern.factor = factor;
    } else {
      for (int r = row_count; r < row_count * factor; ++r) {
        pattern.rows[r] = pattern.rows[r - row_count] + axis.src_stride / kBytes;
      }
      row_count *= factor;
    }
    axis.src_stride *= factor;
    axis.map = {};
  }
  // If the last axis has no repeat factor, the row is treated as individual elements.
  if (pattern.factor > 1) pattern.channel_count = plan.inner_bytes / kBytes;
  const int64_t width = row.size * plan.inner_bytes / kBytes / pattern.channel_count;
  // The minimum `width` that the loop supports.
  const int64_t unit = pattern.channel_count == 1 ? kLanes : 1;
  const Loop<T> loop = select_loop<T>(pattern, row_count);
  const int terms = row_count * pattern.factor;
  // The general kernel copies a single term, which preserves a NaN's payload.
  if (!loop || width < unit || terms == 1) return false;

  const int64_t units = width / unit;
  const int64_t unit_bytes = unit * pattern.channel_count * kBytes * (terms + 1);
  const auto process_chunk = [&](int64_t first, int64_t count, int64_t begin, int64_t end) {
    const int64_t chunk = first + count == units ? width - first * unit : count * unit;
    const int64_t skipped = first * unit * pattern.channel_count;
    for_each_position(first_term_plan, 0, last, begin, end, [&](Offsets offsets) {
      loop(reinterpret_cast<T*>(plan.dst + offsets.dst) + skipped,
           reinterpret_cast<const T*>(plan.src + offsets.src) + skipped * pattern.factor, chunk,
           pattern);
    });
  };
  for_each_chunk(plan.count_positions(0, last), units, ceil_div(kBytesPerTask, unit_bytes),
                 unit_bytes, process_chunk);
  return true;
}
#else
template <class T>
bool try_gather_backward_repeat(const Plan& /*plan*/) {
  return false;
}
#endif

template bool try_gather_backward_repeat<float>(const Plan&);
template bool try_gather_backward_repeat<c10::Half>(const Plan&);
template bool try_gather_backward_repeat<c10::BFloat16>(const Plan&);

}  // namespace torch_resize::cpu
