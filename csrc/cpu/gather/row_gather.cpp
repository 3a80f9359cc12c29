#include "cpu/gather/row_gather.h"
#include "cpu/gather/tuning.h"

#include <algorithm>
#include <cstring>

namespace torch_resize::cpu {
namespace {

// Copies the inner blocks at `blocks`. If inner_bytes == kBytes, each needs one copy. If kBytes <
// inner_bytes <= 2 * kBytes, each needs two overlapping copies.
template <int kBytes>
void copy_blocks(char* dst, const char* src, const std::vector<Offsets>& blocks,
                 int64_t inner_bytes) {
  const int64_t extra_bytes = inner_bytes - kBytes;
  if (extra_bytes == 0) {
#pragma GCC unroll 4
    for (const Offsets offsets : blocks) std::memcpy(dst + offsets.dst, src + offsets.src, kBytes);
    return;
  }
  for (const Offsets offsets : blocks) {
    std::memcpy(dst + offsets.dst, src + offsets.src, kBytes);
    std::memcpy(dst + offsets.dst + extra_bytes, src + offsets.src + extra_bytes, kBytes);
  }
}

}  // namespace

RowGather::RowGather(std::vector<Offsets> blocks, int64_t inner_bytes, const Fill& fill,
                     int64_t row_count)
    : in_bounds_(std::move(blocks)),
      inner_bytes_(inner_bytes),
      start_(in_bounds_.front().dst),
      bytes_(static_cast<int64_t>(in_bounds_.size()) * inner_bytes),
      fill_(fill) {
  int64_t next = start_;
  for (const Offsets offsets : in_bounds_) {
    dense_ = dense_ && offsets.dst == next;
    next += inner_bytes;
    if (offsets.src < 0) fill_offsets_.push_back(offsets.dst);
  }
  const bool prefers_shuffle = row_count >= kMinRowsToPreferShuffle && inner_bytes < kMaxWordBytes;
  extract_contiguous_ranges(prefers_shuffle ? kMinRangeBytesOverShuffle : kCacheLineBytes,
                            prefers_shuffle ? 0 : in_bounds_.size() / kRemainingBlocksDivisor);
  if (ranges_.empty() && dense_ &&
      row_count >= kMinRowsPerByteForShuffle * std::min(inner_bytes, kMaxAmortizedBytes))
    shuffle_ = Shuffle(in_bounds_, inner_bytes, fill);
  if (shuffle_) {
    fill_offsets_.clear();
  } else {
    in_bounds_.erase(
        std::remove_if(in_bounds_.begin(), in_bounds_.end(), [](Offsets p) { return p.src < 0; }),
        in_bounds_.end());
  }
}

// Moves contiguous ranges of at least `min_bytes` from in_bounds_ to ranges_, unless more than
// `max_remaining` inner blocks would remain.
void RowGather::extract_contiguous_ranges(int64_t min_bytes, size_t max_remaining) {
  const auto is_range_end = [&](Offsets a, Offsets b) {
    return a.src < 0 || b.src != a.src + inner_bytes_ || b.dst != a.dst + inner_bytes_;
  };
  std::vector<Offsets> remaining;
  for (auto first = in_bounds_.begin(); first != in_bounds_.end();) {
    const auto last =
        std::min(std::adjacent_find(first, in_bounds_.end(), is_range_end), in_bounds_.end() - 1);
    const int64_t bytes = (last + 1 - first) * inner_bytes_;
    if (bytes >= std::max(min_bytes, kMinBlocksPerRange * inner_bytes_)) {
      ranges_.push_back({*first, bytes});
    } else if (first->src >= 0) {
      remaining.insert(remaining.end(), first, last + 1);
      if (remaining.size() > max_remaining) return ranges_.clear();
    }
    first = last + 1;
  }
  if (!ranges_.empty()) in_bounds_ = std::move(remaining);
}

void RowGather::gather_row(char* dst, const char* src) const {
  for (const ContiguousRange& range : ranges_)
    copy_bytes(dst + range.start.dst, src + range.start.src, range.bytes);
  if (shuffle_) {
    shuffle_.gather_row(dst + start_, src);
  } else if (inner_bytes_ < 2) {
    copy_blocks<1>(dst, src, in_bounds_, inner_bytes_);
  } else if (inner_bytes_ < 4) {
    copy_blocks<2>(dst, src, in_bounds_, inner_bytes_);
  } else if (inner_bytes_ < 8) {
    copy_blocks<4>(dst, src, in_bounds_, inner_bytes_);
  } else if (inner_bytes_ < 16) {
    copy_blocks<8>(dst, src, in_bounds_, inner_bytes_);
  } else if (inner_bytes_ < 32) {
    copy_blocks<16>(dst, src, in_bounds_, inner_bytes_);
  } else if (inner_bytes_ < 64) {
    copy_blocks<32>(dst, src, in_bounds_, inner_bytes_);
  } else if (inner_bytes_ <= 128) {
    copy_blocks<64>(dst, src, in_bounds_, inner_bytes_);
  } else {
    for (const Offsets offsets : in_bounds_)
      copy_bytes(dst + offsets.dst, src + offsets.src, inner_bytes_);
  }
  for (const int64_t offset : fill_offsets_) fill_bytes(dst + offset, inner_bytes_, fill_);
}

void RowGather::fill_row(char* dst) const {
  if (dense_) return fill_bytes(dst + start_, bytes_, fill_);
  for (const ContiguousRange& range : ranges_)
    fill_bytes(dst + range.start.dst, range.bytes, fill_);
  for (const Offsets offsets : in_bounds_) fill_bytes(dst + offsets.dst, inner_bytes_, fill_);
  for (const int64_t offset : fill_offsets_) fill_bytes(dst + offset, inner_bytes_, fill_);
}

}  // namespace torch_resize::cpu
