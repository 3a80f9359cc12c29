#include "index/direct_map.h"

#include "index/analysis.h"

namespace torch_resize {

RunningSumRanges::RunningSumRanges(const IndexMap& map) {
  if (map.kind != IndexMap::Kind::kFloat || !map.floating.is_running_sum()) return;
  for_each_linear_range(
      conventions::Lengths{map.in_size, map.out_size, 0}.get_step(), map.out_size - 1,
      [this](const LinearRange& linear_range) { linear_ranges[count++] = linear_range; });
}

DirectMap make_direct_map(const IndexMap& map) {
  const std::optional<FastAffine> fast = make_fast_source(map);
  return {map, fast.has_value(), fast.value_or(FastAffine{}), nullptr, 0};
}

}  // namespace torch_resize
