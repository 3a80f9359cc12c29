// The general gather kernel. A task owns a chunk of columns in a range of rows. It evaluates the
// maps of those columns once, into a RowGather, and applies the RowGather to each row.
#include <cstring>

#include "cpu/gather/kernels.h"
#include "cpu/gather/row_gather.h"
#include "cpu/gather/tuning.h"

namespace torch_resize::cpu {
namespace {

// Coalesces adjacent written byte ranges and passes them to the epilogue while they still fit in
// the cache.
class EpilogueBatcher {
 public:
  explicit EpilogueBatcher(const Epilogue& epilogue) : epilogue_(epilogue) {}

  // Appends [begin, begin + bytes). Returns true if the epilogue has not yet run on that range.
  bool add_range(char* begin, int64_t bytes) {
    if (begin != begin_ + bytes_) {
      flush_range();
      begin_ = begin;
    }
    bytes_ += bytes;
    if (bytes_ >= kEpilogueBatchBytes) flush_range();
    return bytes_ > 0;
  }

  void flush_range() {
    if (bytes_ > 0) epilogue_(begin_, bytes_);
    bytes_ = 0;
  }

 private:
  const Epilogue& epilogue_;
  char* begin_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace

void gather_rows(const Plan& plan, int split, const Fill& fill, const Epilogue& epilogue) {
  log_path("gather_rows");

  const auto process_chunk = [&](int64_t column, int64_t width, int64_t begin, int64_t end) {
    std::vector<Offsets> blocks;
    blocks.reserve(width);
    for_each_position(plan, split, plan.rank, column, column + width,
                      [&](Offsets offsets) { blocks.push_back(offsets); });
    const RowGather row_gather(std::move(blocks), plan.inner_bytes, fill, end - begin);

    // A repeated row is copied from the previous output row. Inner blocks of at least
    // kWideInnerBytes are faster to read from src, which is smaller than dst.
    const bool copies_rows = row_gather.is_dense() && plan.inner_bytes < kWideInnerBytes;
    EpilogueBatcher batcher(epilogue);
    const char* previous = nullptr;
    int64_t previous_src = 0;
    for_each_position(plan, 0, split, begin, end, [&](Offsets row) {
      char* dst = plan.dst + row.dst;
      char* start = dst + row_gather.get_start_offset();
      if (previous && row.src == previous_src) {
        copy_bytes(start, previous, row_gather.bytes());
      } else if (row.src < 0) {
        row_gather.fill_row(dst);
      } else {
        row_gather.gather_row(dst, plan.src + row.src);
      }
      const bool is_unmodified = !epilogue || batcher.add_range(start, row_gather.bytes());
      previous = is_unmodified && copies_rows ? start : nullptr;
      previous_src = row.src;
    });
    batcher.flush_range();
  };
  // If inner_bytes >= kCacheLineBytes, the offset table has at most one entry per cache line, so a
  // chunk can have kBytesPerTask bytes. Longer contiguous ranges improve hardware prefetching.
  const int64_t chunk_bytes =
      plan.inner_bytes < kCacheLineBytes ? kGatherChunkBytes : kBytesPerTask;
  const int64_t max_width = std::max<int64_t>(chunk_bytes / plan.inner_bytes, 1);
  for_each_chunk(plan.count_positions(0, split), plan.count_positions(split, plan.rank), max_width,
                 plan.inner_bytes, process_chunk);
}

}  // namespace torch_resize::cpu
