// Work partitioning and prefetching utilities for the CPU kernels.
#pragma once

#include <ATen/Parallel.h>

#include <atomic>
#include <functional>
#include <vector>

#include "common/test_hooks.h"
#include "cpu/common/api.h"
#include "index/direct_map.h"
#include "plan/plan.h"

#if defined(__linux__) && AT_PARALLEL_OPENMP && !defined(_OPENMP)
#error "Compile with -fopenmp: without it at::parallel_for silently runs on one thread."
#endif

namespace torch_resize::cpu {

constexpr int kCacheLineBytes = 64;
// Prefetch distances in bytes, tuned on an AMD EPYC (Zen 3) with the `nearest` benchmark.
constexpr int kReadPrefetchBytes = 4096;
constexpr int kWritePrefetchBytes = 2048;

// A zero-initialized array that is aligned to kCacheLineBytes, so that no vector straddles two
// cache lines.
template <class T>
class AlignedBuffer {
 public:
  void resize(int64_t size) { lines_.resize(ceil_div<int64_t>(size * sizeof(T), kCacheLineBytes)); }
  T* data() { return reinterpret_cast<T*>(lines_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(lines_.data()); }

 private:
  struct alignas(kCacheLineBytes) CacheLine {
    uint8_t bytes[kCacheLineBytes];
  };

  std::vector<CacheLine> lines_;
};

// Returns the pitch, in bytes, of a buffer whose rows each hold `bytes` bytes. It is an odd
// multiple of kCacheLineBytes, which maps the rows to different cache sets.
inline int64_t compute_row_pitch(int64_t bytes) {
  return (ceil_div<int64_t>(bytes, kCacheLineBytes) | 1) * kCacheLineBytes;
}

// Prefetches `address` + `prefetch_distance` bytes into cache level kLevel (1 is L1). That address
// may be out of bounds, since a prefetch does not fault.
template <int kLevel = 1>
void prefetch(const void* address, uintptr_t prefetch_distance) {
  // NOLINTBEGIN(performance-no-int-to-ptr)
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + prefetch_distance), 0,
      4 - kLevel);
  // NOLINTEND(performance-no-int-to-ptr)
}

// Prefetches into L2: backward kernels mostly read, and L2 allows more outstanding misses than L1.
inline void prefetch_terms(const void* address) {
  prefetch<2>(address, kReadPrefetchBytes);
}

// The minimum bytes of memory traffic per task that amortize waking a thread.
constexpr int64_t kBytesPerTask = 96 << 10;

// The maximum size of the chunk of a row for which a gather builds its tables.
constexpr int64_t kGatherChunkBytes = 16 << 10;

// Splits `columns` into equal chunks of at most `max_width`, and calls work(first column, width,
// first row, end row) in parallel. A table over a chunk's columns thus stays in the cache and is
// built once for many rows. The chunks do not depend on the thread count. If `is_imbalanced`, the
// rows of the chunks are scheduled dynamically, in at most about 8 ranges per thread.
template <class Work>
void for_each_chunk(int64_t rows, int64_t columns, int64_t max_width, int64_t bytes_per_column,
                    const Work& work, bool is_imbalanced = false) {
  const int64_t chunk = ceil_div(columns, ceil_div(columns, max_width));
  const int64_t grain = ceil_div(kBytesPerTask, chunk * bytes_per_column);
  const int64_t total = ceil_div(columns, chunk) * rows;
  const auto process_range = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t column = begin / rows * chunk;
      const int64_t row = begin % rows;
      const int64_t count = std::min(rows - row, end - begin);
      work(column, std::min(chunk, columns - column), row, row + count);
      begin += count;
    }
  };
  const int64_t threads = is_imbalanced && !at::in_parallel_region() ? at::get_num_threads() : 1;
  if (threads == 1) return at::parallel_for(0, total, grain, process_range);
  const int64_t range = std::max(grain, total / (8 * threads));
  std::atomic<int64_t> next{0};
  at::parallel_for(0, std::min(threads, ceil_div(total, range)), 1, [&](int64_t, int64_t) {
    for (int64_t begin; (begin = next.fetch_add(range)) < total;)
      process_range(begin, std::min(begin + range, total));
  });
}

// Calls visit() with the plan of each sample of `whole`. In that plan, each floating-point map is
// replaced by a lookup table, unless its out_size exceeds kMaxTable in runtime.cpp. The samples run
// in parallel if there are at least 4 per thread, or if one sample has at most kBytesPerTask bytes
// per thread. Otherwise they run sequentially, and visit() parallelizes each.
void for_each_sample(const Plan& whole, const std::function<void(const Plan&)>& visit);

// Calls visit(offsets) for flat indices [begin, end) over axes [first, last).
template <class Visit>
void for_each_position(const Plan& plan, int first, int last, int64_t begin, int64_t end,
                       const Visit& visit) {
  if (first == last) return visit(Offsets{0, 0});
  const Axis& inner = plan.axes[last - 1];
  while (begin < end) {
    int64_t outer = begin;
    const int64_t start = pop_coordinate(outer, inner.size);
    const int64_t stop = std::min(inner.size, start + end - begin);
    const Offsets base = compute_offsets(AxisRange{plan, first, last - 1}, outer);
    for (int64_t i = start; i < stop; ++i) visit(advance_offsets(base, inner, i));
    begin += stop - start;
  }
}

// Calls DirectMap::write_source_table() for `count` outputs starting at `first`, compiled for AVX2
// if uses_avx2().
void tabulate_range(const HostMap& map, int64_t first, int64_t count, int32_t* table);

}  // namespace torch_resize::cpu
