// A map that a kernel evaluates for a range of outputs at a time, for cases in which a table of all
// `out_size` sources would use as much memory as the tensor.
#pragma once

#include "index/map.h"

namespace torch_resize {

struct DirectMap {
  IndexMap map;
  bool is_fast;  // Whether `fast` holds the map.
  FastAffine fast;
  // For a running sum, null or its linear ranges, in the memory of the device that evaluates the
  // map.
  const LinearRange* linear_ranges;
  int linear_range_count;

  // Calls visitor(f), where f(i) is the source of output i, for i in [first, last]. A loop inside
  // visitor() thus branches on the kind of map only once.
  template <class Visitor>
  TR_INLINE void visit_source_function(int32_t first, int32_t last, int64_t sample,
                                       const Visitor& visitor) const {
    const auto visit_clamped = [&,
                                range = map.get_source_range()](const auto get_unclamped_source) {
      visitor([=](int32_t i) { return range.clamp_index(get_unclamped_source(i)); });
    };
    if (is_fast) {
      visit_clamped([affine = fast](int32_t i) { return affine.evaluate_at(i); });
    } else if (map.kind == IndexMap::Kind::kPeriodic) {
      visitor([periodic = map.periodic.rebase_outputs(first), first, n = map.in_size](int32_t i) {
        return periodic.evaluate_at(i - first, n);
      });
    } else if (map.kind != IndexMap::Kind::kFloat) {
      visitor([this](int32_t i) { return map.get_source(i); });
    } else if (!linear_ranges) {
      map.floating.visit_source_function(map.in_size, map.out_size, sample, visit_clamped);
    } else if (const LinearRange* linear_range = find_linear_range(last);
               linear_range->first <= first) {
      visit_clamped([only_range = *linear_range](int32_t i) { return only_range.evaluate_at(i); });
    } else {
      visit_clamped([this](int32_t i) { return find_linear_range(i)->evaluate_at(i); });
    }
  }

  // Sets table[k] to the source of output first + k, for k = start, start + step, ... below count.
  TR_INLINE void write_source_table(int32_t first, int32_t count, int32_t* __restrict table,
                                    int64_t sample = 0, int32_t start = 0, int32_t step = 1) const {
    visit_source_function(first, first + count - 1, sample, [&](const auto get_source) {
      TR_NO_UNROLL
      for (int32_t k = start; k < count; k += step) table[k] = get_source(first + k);
    });
  }

 private:
  // Returns the LinearRange that contains term i of the running sum. The last ranges are the
  // longest, so the search runs from the end.
  TR_INLINE const LinearRange* find_linear_range(int32_t i) const {
    const LinearRange* linear_range = linear_ranges + linear_range_count - 1;
    while (linear_range > linear_ranges && linear_range->first > i) --linear_range;
    return linear_range;
  }
};

struct RunningSumRanges {
  int count = 0;  // 0 unless the map is a running sum.
  LinearRange linear_ranges[kMaxLinearRangeCount];

  explicit RunningSumRanges(const IndexMap& map);
};

// Returns a DirectMap with null `linear_ranges`, which the caller may set.
DirectMap make_direct_map(const IndexMap& map);

// A DirectMap with its linear ranges in host memory.
class HostMap {
 public:
  explicit HostMap(const IndexMap& map) : linear_ranges_(map), direct_(make_direct_map(map)) {
    if (linear_ranges_.count > 0)
      direct_.linear_ranges = linear_ranges_.linear_ranges,
      direct_.linear_range_count = linear_ranges_.count;
  }
  HostMap(const HostMap&) = delete;

  const DirectMap* operator->() const { return &direct_; }

 private:
  RunningSumRanges linear_ranges_;
  DirectMap direct_;
};

// Sets table[i] = map.get_source(i) for every output. `map` must not be the identity.
inline void write_source_table(const IndexMap& map, int32_t* table) {
  HostMap(map)->write_source_table(0, map.out_size, table);
}

}  // namespace torch_resize
