#include "cpu/gather/shuffle.h"

#include <algorithm>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "cpu/common/runtime.h"

namespace torch_resize::cpu {
namespace {

constexpr int kWindow = 16;
constexpr int kStore = 2 * kWindow;
constexpr int kMaxWindows = 8;
constexpr int32_t kNoOffset = INT32_MAX;

// Covers the 16 source offsets in `requested` with windows that start at or before `last`, and
// writes them to half `half` of `selectors`. Returns the window count, or `max_windows` + 1 if more
// are needed.
int assign_windows(const int32_t* requested, int32_t last, int half, int max_windows,
                   Shuffle::WindowSelector* selectors) {
  int32_t covered = 0;
  for (int used = 0;; ++used) {
    int32_t start = kNoOffset;
    for (int b = 0; b < kWindow; ++b) {
      start = std::min(start, requested[b] >= covered ? requested[b] : kNoOffset);
    }
    if (start == kNoOffset) return used;
    if (used == max_windows) return used + 1;
    start = std::min(start, last);
    selectors[used].start[half] = start;
    for (int b = 0; b < kWindow; ++b) {
      const auto byte_offset = static_cast<uint32_t>(requested[b] - start);
      selectors[used].mask[half][b] = static_cast<int8_t>(byte_offset < kWindow ? byte_offset : -1);
    }
    covered = start + kWindow;
  }
}

#ifdef __x86_64__
// Gathers `bytes` bytes with kWindows windows per store. The last store overlaps the previous one.
template <int kWindows>
__attribute__((target("avx2"))) void shuffle_row(char* dst, const char* src, int64_t bytes,
                                                 const Shuffle::WindowSelector* selector,
                                                 const char* fill_row) {
  for (int64_t byte_offset = 0; byte_offset < bytes; byte_offset += kStore) {
    prefetch(dst + byte_offset, kWritePrefetchBytes);
    prefetch(src + selector->start[0], kReadPrefetchBytes);
    const int64_t start = std::min(byte_offset, bytes - kStore);
    __m256i result = fill_row
                         ? _mm256_loadu_si256(reinterpret_cast<const __m256i*>(fill_row + start))
                         : _mm256_setzero_si256();
#pragma GCC unroll 8
    for (int w = 0; w < kWindows; ++w, ++selector) {
      const __m256i source =
          _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(src + selector->start[1]),
                              reinterpret_cast<const __m128i*>(src + selector->start[0]));
      const __m256i mask = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(selector->mask));
      result = _mm256_or_si256(result, _mm256_shuffle_epi8(source, mask));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(dst + start), result);
  }
}
#endif

}  // namespace

Shuffle::Shuffle(const std::vector<Offsets>& blocks, int64_t inner_bytes, const Fill& fill)
    : bytes_(static_cast<int64_t>(blocks.size()) * inner_bytes) {
  if (!uses_avx2() || inner_bytes >= kWindow || bytes_ < kStore) return;
  origin_ = INT64_MAX;
  int64_t end = 0;
  for (const Offsets offsets : blocks) {
    if (offsets.src < 0) continue;
    origin_ = std::min(origin_, offsets.src);
    end = std::max(end, offsets.src + inner_bytes);
  }
  // Windows lie between the first and the last requested byte, so no load is out of bounds.
  if (end == 0 || end - origin_ >= kNoOffset) return;
  extent_ = static_cast<int32_t>(end - origin_);
  const int32_t last = std::max(extent_ - kWindow, 0);

  std::vector<int32_t> requested(bytes_);
  int32_t* next = requested.data();
  for (const Offsets offsets : blocks) {
    for (int64_t b = 0; b < inner_bytes; ++b) {
      *next++ = offsets.src < 0 ? -1 : static_cast<int32_t>(offsets.src - origin_ + b);
    }
  }

  // A window costs about as much as copying one inner block, or half of one whose size is not a
  // power of two.
  const int copy_count = (inner_bytes & (inner_bytes - 1)) == 0 ? 1 : 2;
  const int max_windows =
      std::clamp(static_cast<int>(kWindow / inner_bytes) * copy_count / 2, 1, kMaxWindows);
  const int64_t store_count = ceil_div<int64_t>(bytes_, kStore);
  WindowSelector empty_selector{};
  std::fill_n(&empty_selector.mask[0][0], kWindow, -1);
  std::fill_n(&empty_selector.mask[1][0], kWindow, -1);
  // Restarts with a larger `capacity` whenever 16 output bytes need more windows.
  int capacity = 1;
  for (int64_t half = 0; half < 2 * store_count; ++half) {
    if (half == 0) selectors_.assign(store_count * capacity, empty_selector);
    const int64_t byte_offset = std::min(half / 2 * kStore, bytes_ - kStore) + half % 2 * kWindow;
    if (assign_windows(&requested[byte_offset], last, static_cast<int>(half % 2), capacity,
                       &selectors_[half / 2 * capacity]) > capacity) {
      if (++capacity > max_windows) return;
      half = -1;
    }
  }
  window_count_ = capacity;
  for (int64_t b = 0; b < bytes_; ++b) {
    const auto byte = static_cast<char>(fill.bytes[b % kMaxWordBytes]);
    if (requested[b] >= 0 || byte == 0) continue;
    fill_row_.resize(bytes_);
    fill_row_[b] = byte;
  }
}

void Shuffle::gather_row([[maybe_unused]] char* dst, [[maybe_unused]] const char* src) const {
#ifdef __x86_64__
  static constexpr decltype(&shuffle_row<1>) kRows[kMaxWindows] = {
      shuffle_row<1>, shuffle_row<2>, shuffle_row<3>, shuffle_row<4>,
      shuffle_row<5>, shuffle_row<6>, shuffle_row<7>, shuffle_row<8>};
  // If the sources span less than one window, they are read from a padded copy.
  char copy[kWindow] = {};
  if (extent_ < kWindow) std::copy_n(src + origin_, extent_, copy);
  kRows[window_count_ - 1](dst, extent_ < kWindow ? copy : src + origin_, bytes_, selectors_.data(),
                           fill_row_.empty() ? nullptr : fill_row_.data());
#endif
}

}  // namespace torch_resize::cpu
