// The index map of one axis. The forward and backward kernels of every device use this definition.
#pragma once

#include "index/affine.h"
#include "index/float_map.h"
#include "index/periodic.h"

namespace torch_resize {

// Maps each of `out_size` outputs to the one of `in_size` sources that it reads.
struct IndexMap {
  enum class Kind : uint8_t { kIdentity, kAffine, kPeriodic, kFloat, kTable };
  // The monotonicity of get_source(i) in i.
  enum class Order : uint8_t {
    kIncreasing,
    kDecreasing,
    kOnDevice,  // Increasing or decreasing, by the sign of a scale that only the device can read.
    kPeriodic,
  };

  // The range [low, high] of the values that get_source() can return.
  struct Range {
    int32_t low;
    int32_t high;

    // Clamps `index` to [low, high]. Returns `low` for NaN.
    template <class T>
    TR_INLINE int32_t clamp_index(T index) const {
      const T above = index > low ? index : low;
      return static_cast<int32_t>(above < high ? above : high);
    }
  };

  Kind kind;
  Order order;
  bool fills;  // Whether an out-of-bounds output gets the fill value instead of being clamped.
  int32_t in_size;
  int32_t out_size;
  // get_preimage() returns only outputs in [preimage_begin, preimage_end). The range is
  // [0, out_size) unless a kernel has restricted it.
  int32_t preimage_begin;
  int32_t preimage_end;
  // The first output that reads source j is approximately j * scale_hint + offset_hint. Searches
  // start there, so an inaccurate hint affects only their run time.
  float scale_hint;
  float offset_hint;
  union {
    Affine affine;
    PeriodicMap periodic;
    FloatMap floating;
    const int32_t* table;  // table[i] is get_source(i).
  };

  TR_INLINE bool is_identity() const { return kind == Kind::kIdentity; }
  TR_INLINE bool reads_tensors() const { return order == Order::kOnDevice; }
  TR_INLINE bool is_outside(int32_t source) const {
    return static_cast<uint32_t>(source) >= static_cast<uint32_t>(in_size);
  }
  // Returns whether the terms of a Preimage's second progression are negated.
  TR_INLINE bool has_negation() const {
    return kind == Kind::kPeriodic && periodic.second_pass == PeriodicMap::SecondPass::kNegated;
  }
  // Returns the step between consecutive outputs in each progression of a Preimage.
  TR_INLINE int32_t get_preimage_step() const {
    if (kind != Kind::kPeriodic) return 1;
    return static_cast<int32_t>(std::min<uint32_t>(periodic.period, out_size));
  }

  // Returns the source that output i reads, which may be -1 or in_size if `fills` is set. Must not
  // be called for Kind::kIdentity, whose axis length can exceed 32 bits.
  TR_INLINE int32_t get_source(int32_t i, int64_t sample = 0) const {
    if (kind == Kind::kAffine) return get_source_range().clamp_index(affine.evaluate_at(i));
    if (kind == Kind::kTable) return table[i];
    return get_periodic_or_float_source(i, sample);
  }

  TR_INLINE Range get_source_range() const {
    return {fills ? -1 : 0, fills ? in_size : in_size - 1};
  }

  TR_INLINE bool is_decreasing(int64_t sample = 0) const {
    return reads_tensors() ? floating.is_mirrored(sample) : order == Order::kDecreasing;
  }

  // Returns a map in which sample 0 has the scale and offset of `sample`.
  IndexMap select_sample(int64_t sample) const;

  // Returns the outputs that read source j. They are found by searching get_source(), so the
  // gradient cannot disagree with the forward map.
  TR_NOINLINE Preimage get_preimage(int32_t j, int64_t sample = 0) const {
    if (kind == Kind::kPeriodic) return periodic.get_preimage(j, in_size, out_size);
    const bool decreasing = is_decreasing(sample);
    const int32_t begin = find_boundary(decreasing ? j + 1 : j, decreasing, sample);
    const int32_t end = find_boundary(decreasing ? j : j + 1, decreasing, sample);
    return Preimage::make_progression(begin, std::max(end - begin, 0));
  }

 private:
  TR_NOINLINE int32_t get_periodic_or_float_source(int32_t i, int64_t sample) const {
    if (kind == Kind::kPeriodic) return periodic.evaluate_at(i, in_size);
    return get_source_range().clamp_index(floating.visit_source_function(
        in_size, out_size, sample,
        [i](auto get_unclamped_source) { return get_unclamped_source(i); }));
  }

  // Returns the first output past the boundary between sources j - 1 and j, or preimage_end. The
  // galloping search starts from scale_hint and offset_hint, and takes two probes if they are
  // accurate.
  TR_INLINE int32_t find_boundary(int32_t j, bool decreasing, int64_t sample) const {
    constexpr float kMaxFloatInInt32 = 2147483520.0F;
    int32_t low = preimage_begin;
    int32_t high = preimage_end;
    const float guess = static_cast<float>(j) * scale_hint + offset_hint;
    int32_t probe = std::max(
        low, std::min(static_cast<int32_t>(std::clamp(guess, 0.0F, kMaxFloatInInt32)), high - 1));
    for (int32_t stride = 1; low < high; stride = std::min(stride, 1 << 29) * 2) {
      if ((get_source(probe, sample) >= j) != decreasing) {
        high = probe;
        probe = high - std::min(stride, (high - low + 1) >> 1);
      } else {
        low = probe + 1;
        probe = low + std::min(stride - 1, (high - low) >> 1);
      }
    }
    return low;
  }
};

// The functions below take sizes in [1, kMaxLength].

// Returns the map i -> floor((slope * i + intercept) / denominator).
IndexMap make_affine_map(Int128 slope, Int128 intercept, Int128 denominator, int64_t in_size,
                         int64_t out_size, bool fills = false);

// Returns the map that repeats each source in `factor` consecutive outputs.
inline IndexMap make_repeat_map(int64_t in_size, int64_t factor) {
  return make_affine_map(1, 0, factor, in_size, in_size * factor);
}

// Returns a periodic map in which output `origin` has phase 0.
IndexMap make_periodic_map(int64_t period, PeriodicMap::SecondPass second_pass, int64_t origin,
                           int64_t in_size, int64_t out_size);

IndexMap make_float_map(const FloatMap& floating, int64_t in_size, int64_t out_size,
                        bool fills = false);

// Returns a copy of `map` that reads get_source(i) from `table`, which is in host memory.
inline IndexMap make_table_map(IndexMap map, const int32_t* table) {
  if (map.reads_tensors()) {
    map.order = map.is_decreasing() ? IndexMap::Order::kDecreasing : IndexMap::Order::kIncreasing;
    const int32_t middle = map.out_size / 2;
    const Coordinates terms = map.floating.compute_coordinates(map.out_size, 0);
    const double scale = terms.denominator / terms.slope;
    if (std::abs(scale) < 1e9) {
      map.scale_hint = static_cast<float>(scale);
      map.offset_hint = static_cast<float>(middle - table[middle] * scale);
    }
  }
  map.kind = IndexMap::Kind::kTable;
  map.table = table;
  return map;
}

}  // namespace torch_resize
