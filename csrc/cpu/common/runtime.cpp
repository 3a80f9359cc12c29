#include <ATen/Version.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "cpu/common/vec.h"

namespace torch_resize::cpu {

namespace {

#ifdef __x86_64__
TR_AVX2
#endif
void tabulate_with_avx2(const HostMap& map, int32_t first, int32_t count, int32_t* table) {
  map->write_source_table(first, count, table);
}

void visit_with_tables(Plan plan, const std::function<void(const Plan&)>& visit) {
  constexpr int32_t kMaxTable = 1 << 16;
  std::vector<std::vector<int32_t>> tables;
  for (int a = 0; a < plan.rank; ++a) {
    IndexMap& map = plan.axes[a].map;
    if (map.kind == IndexMap::Kind::kFloat && map.out_size <= kMaxTable) {
      int32_t* table = tables.emplace_back(map.out_size).data();
      tabulate_range(HostMap(map), 0, map.out_size, table);
      map = make_table_map(map, table);
    }
    constexpr const char* kNames[] = {nullptr, "map:affine", "map:periodic", "map:float",
                                      "map:table"};
    if (!map.is_identity()) log_path(kNames[static_cast<int>(map.kind)]);
  }
  visit(plan);
}

}  // namespace

void tabulate_range(const HostMap& map, int64_t first, int64_t count, int32_t* table) {
  const auto begin = static_cast<int32_t>(first);
  const auto outputs = static_cast<int32_t>(count);
  uses_avx2() ? tabulate_with_avx2(map, begin, outputs, table)
              : map->write_source_table(begin, outputs, table);
}

void for_each_sample(const Plan& whole, const std::function<void(const Plan&)>& visit) {
  const int64_t count = whole.samples.count;
  if (count == 1) return visit_with_tables(whole, visit);
  const int64_t bytes = whole.dst_bytes() + whole.src_extent;
  const int64_t threads = at::get_num_threads();
  const bool splits_each_sample = count < 4 * threads && bytes > threads * kBytesPerTask;
  const auto process_range = [&](int64_t begin, int64_t end) {
    for (int64_t s = begin; s < end; ++s) visit_with_tables(whole.slice_samples(s, s + 1), visit);
  };
  splits_each_sample ? process_range(0, count)
                     : at::parallel_for(0, count, ceil_div(kBytesPerTask, bytes), process_range);
}

bool uses_avx2() {
  static const bool supported = at::get_cpu_capability().rfind("AVX", 0) == 0;
  return supported;
}

bool uses_avx512() {
  static const bool supported = at::get_cpu_capability() == "AVX512";
  return supported;
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kHugePage = 2 << 20;
  static const bool enabled = [] {
    const char* setting = std::getenv("TORCH_RESIZE_HUGE_PAGES");
    return !setting || std::string_view(setting) != "0";
  }();
  if (!enabled || bytes < 2 * kHugePage) return;
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data) % kHugePage);
  // The result is ignored: if madvise() fails, only performance is affected.
  madvise(static_cast<char*>(data) + skipped, (bytes - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

int count_threads() {
  std::atomic<int> threads{0};
  for_each_chunk(at::get_num_threads(), 1, 1, kBytesPerTask,
                 [&](int64_t, int64_t, int64_t, int64_t) { ++threads; });
  return threads;
}

}  // namespace torch_resize::cpu
