#pragma once

#include <vector>

#include "cpu/common/runtime.h"
#include "cpu/gather/shuffle.h"

namespace torch_resize::cpu {

// Like memcpy, but avoids the string instructions that memcpy uses for sizes in the kilobyte range:
// they are slower than regular stores into uncached memory.
inline void copy_bytes(char* dst, const char* src, int64_t bytes) {
  if (bytes < kCacheLineBytes) return static_cast<void>(std::memcpy(dst, src, bytes));
  for (int64_t byte_offset = 0; byte_offset < bytes; byte_offset += kCacheLineBytes) {
    const int64_t start = std::min(byte_offset, bytes - kCacheLineBytes);
    prefetch(dst + start, kWritePrefetchBytes);
    std::memcpy(dst + start, src + start, kCacheLineBytes);
  }
}

inline void fill_bytes(char* dst, int64_t bytes, const Fill fill) {
  for (; bytes >= kMaxWordBytes; bytes -= kMaxWordBytes, dst += kMaxWordBytes) {
    std::memcpy(dst, &fill, kMaxWordBytes);
  }
  for (int64_t k = 0; k < bytes; ++k) dst[k] = static_cast<char>(fill.bytes[k]);
}

// Gathers the inner blocks of one row. The offsets are preprocessed once and reused for each row.
class RowGather {
 public:
  // `row_count` is the expected number of gather_row() calls, which determines how much
  // preprocessing is amortized.
  RowGather(std::vector<Offsets> blocks, int64_t inner_bytes, const Fill& fill, int64_t row_count);

  void gather_row(char* dst, const char* src) const;
  void fill_row(char* dst) const;

  // Whether the output row is one contiguous range of bytes() bytes at get_start_offset().
  bool is_dense() const { return dense_; }
  int64_t get_start_offset() const { return start_; }
  int64_t bytes() const { return bytes_; }

 private:
  // Inner blocks that are contiguous in both src and dst, as most are in a padding op.
  struct ContiguousRange {
    Offsets start;
    int64_t bytes;
  };

  void extract_contiguous_ranges(int64_t min_bytes, size_t max_remaining);

  std::vector<Offsets> in_bounds_;  // The inner blocks that have a source and are not in ranges_.
  std::vector<int64_t> fill_offsets_;
  std::vector<ContiguousRange> ranges_;
  int64_t inner_bytes_;
  int64_t start_;
  int64_t bytes_;
  bool dense_ = true;
  Fill fill_;
  Shuffle shuffle_;
};

}  // namespace torch_resize::cpu
