#include "index/analysis.h"

#include <vector>

#include "index/direct_map.h"

namespace torch_resize {
namespace {

using Kind = IndexMap::Kind;

// Returns the affine terms of `map`, or null if they do not fully describe it.
const AffineTerms* get_affine_terms(const IndexMap& map) {
  if (map.kind != Kind::kAffine || map.affine.tie_round_down_parity >= 0) return nullptr;
  return map.affine.terms.denominator > 0 ? &map.affine.terms : nullptr;
}

// Returns terms with this `slope` and `denominator` that reproduce `sources`, or nullopt. With
// d = `denominator`, source s at output i needs an intercept in
// [d * s - slope * i, d * s - slope * i + d).
std::optional<AffineTerms> fit_intercept(const std::vector<int32_t>& sources, int64_t slope,
                                         int64_t denominator) {
  int64_t min_intercept = INT64_MAX;
  int64_t max_intercept = INT64_MIN;
  for (size_t i = 0; i < sources.size(); ++i) {
    const int64_t intercept = sources[i] * denominator - static_cast<int64_t>(i) * slope;
    min_intercept = std::min(min_intercept, intercept);
    max_intercept = std::max(max_intercept, intercept);
  }
  if (max_intercept - min_intercept >= denominator) return std::nullopt;
  return AffineTerms{slope, max_intercept, denominator};
}

}  // namespace

int32_t get_repeat_factor(const IndexMap& map, int32_t max_scan) {
  const int32_t factor = map.out_size / map.in_size;
  if (map.out_size % map.in_size != 0 || map.reads_tensors() || map.has_negation() ||
      map.preimage_end - map.preimage_begin < map.out_size) {
    return 0;
  }
  // A running sum is slow to scan, but with out_size < 2^24 its accumulated rounding error stays
  // below half an output.
  if (map.kind == Kind::kFloat && map.floating.is_running_sum() && map.out_size < (1 << 24)) {
    return factor;
  }
  const bool is_affine = map.kind == Kind::kAffine;
  if (!is_affine && (map.in_size > max_scan || (map.kind == Kind::kPeriodic && factor > 1))) {
    return 0;
  }
  // If an affine map repeats each of its first and last kEndSourceCount sources `factor` times, it
  // does so for every source. The outermost source may be clamped, and two more are needed to
  // exclude ties that round by parity.
  constexpr int32_t kEndSourceCount = 3;
  for (int32_t j = 0; j < map.in_size; ++j) {
    if (is_affine && j == kEndSourceCount) j = std::max(j, map.in_size - kEndSourceCount);
    if (map.get_source(j * factor) != j || map.get_source(j * factor + factor - 1) != j) return 0;
  }
  return factor;
}

std::optional<AffineTerms> fit_affine(const IndexMap& map) {
  if (map.reads_tensors() || map.has_negation()) return std::nullopt;
  std::vector<int32_t> sources(map.out_size);
  write_source_table(map, sources.data());
  if (map.is_outside(sources.front()) || map.is_outside(sources.back())) return std::nullopt;
  if (const auto terms = fit_intercept(sources, map.in_size, map.out_size)) return terms;
  return fit_intercept(sources, map.in_size - 1, std::max(map.out_size - 1, 1));
}

IndexMap simplify_map(const IndexMap& map) {
  // For out_size > kMaxFit, fit_affine() takes longer on the host than writing a table on an H100.
  constexpr int32_t kMaxFit = 512;
  if (const int32_t factor = get_repeat_factor(map)) return make_repeat_map(map.in_size, factor);
  const std::optional<AffineTerms> terms = map.out_size <= kMaxFit ? fit_affine(map) : std::nullopt;
  if (!terms) return map;
  return make_affine_map(terms->slope, terms->intercept, terms->denominator, map.in_size,
                         map.out_size);
}

bool is_one_to_one(const IndexMap& map) {
  if ((map.out_size > map.in_size && !map.fills) || map.reads_tensors() ||
      map.kind == Kind::kPeriodic)
    return false;
  // An affine map with abs(slope) >= 1 can repeat only source 0 or in_size - 1, by clamping.
  const bool is_steep =
      map.kind == Kind::kAffine && map.affine.tie_round_down_parity < 0 &&
      (map.affine.slope.integer_part >= 1 || map.affine.slope.integer_part < -1 ||
       (get_affine_terms(map) && map.affine.terms.slope == -map.affine.terms.denominator));
  if (!is_steep && map.out_size > kMaxEagerScan) return false;
  for (int32_t i = 1; i < map.out_size; ++i) {
    if (is_steep && i == 2) i = map.out_size - 1;
    if (map.get_source(i) == map.get_source(i - 1) && !map.is_outside(map.get_source(i)))
      return false;
  }
  return true;
}

bool has_nonuniform_preimage_sizes(const IndexMap& map) {
  if (map.reads_tensors()) return true;
  if (map.kind == Kind::kPeriodic) return false;
  const int32_t first = map.get_source(0);
  const int32_t last = map.get_source(map.out_size - 1);
  const int64_t typical = ceil_div<int64_t>(map.out_size, map.in_size);
  const int64_t unread_count = map.in_size - 1 - std::abs(int64_t{last} - first);
  return map.is_outside(first) || map.is_outside(last) ||
         estimate_max_preimage_size(map) > 2 * typical + 2 ||
         (unread_count > map.in_size / 8 && unread_count > 2 * (map.in_size / map.out_size) + 2);
}

std::optional<IndexMap> invert_map(const IndexMap& map) {
  const AffineTerms* terms = get_affine_terms(map);
  if (!terms || terms->denominator != 1) return std::nullopt;
  if (std::abs(terms->slope) != 1) return std::nullopt;
  // A map that clamps has an inverse only if every unclamped source is in [0, in_size).
  const int64_t last = terms->intercept + terms->slope * (map.out_size - 1);
  if (!map.fills &&
      (std::min(terms->intercept, last) < 0 || std::max(terms->intercept, last) >= map.in_size)) {
    return std::nullopt;
  }
  const bool reverses = terms->slope < 0 && map.in_size == map.out_size && last == 0;
  return make_affine_map(terms->slope, -terms->slope * terms->intercept, 1, map.out_size,
                         map.in_size,
                         /*fills=*/!reverses);
}

int64_t estimate_max_preimage_size(const IndexMap& map) {
  const auto typical =
      static_cast<int64_t>(std::min<double>(std::ceil(std::abs(map.scale_hint)), map.out_size));
  if (map.reads_tensors()) return map.out_size;
  return std::max<int64_t>(
      {typical, map.get_preimage(0).count, map.get_preimage(map.in_size - 1).count});
}

std::optional<FastAffine> make_fast_source(const IndexMap& map) {
  const AffineTerms* terms = get_affine_terms(map);
  return terms ? make_fast_affine(*terms, map.out_size - 1) : std::nullopt;
}

std::optional<FastAffine> make_fast_preimage_begin(const IndexMap& map) {
  const AffineTerms* terms = get_affine_terms(map);
  if (!terms || terms->slope <= 0 || map.fills) return std::nullopt;
  // slope * i + intercept >= denominator * j, solved for i.
  return make_fast_affine({terms->denominator, terms->slope - 1 - terms->intercept, terms->slope},
                          map.in_size - 1);
}

}  // namespace torch_resize
