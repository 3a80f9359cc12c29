// Periodic maps, which are not monotone: wrapping, tiling and reflection.
#pragma once

#include "index/preimage.h"

namespace torch_resize {

// Output i has the phase (i + shift) mod period. With n sources, a phase k < n reads source k. If
// period > n, the other phases make a second pass over the sources. Reflecting a b c d gives the
// period 6: a b c d, then c b.
struct PeriodicMap {
  enum class SecondPass : uint8_t {
    kNone,
    kReflected,  // In reverse order, without the first and the last source.
    kMirrored,   // In reverse order, with all sources.
    kNegated,    // In forward order, with the opposite sign.
  };

  uint32_t period;
  uint32_t shift;
  SecondPass second_pass;

  TR_INLINE bool is_reflecting() const {
    return second_pass == SecondPass::kReflected || second_pass == SecondPass::kMirrored;
  }

  TR_INLINE uint32_t get_phase(uint32_t i) const {
    const uint32_t remainder = i < period ? i : i % period;
    return remainder < period - shift ? remainder + shift : remainder - (period - shift);
  }

  // Returns the map whose output 0 is output `first` of this map. Its output indices are smaller by
  // `first`, so get_phase() needs no division for its first `period` outputs.
  TR_INLINE PeriodicMap rebase_outputs(uint32_t first) const {
    return {period, get_phase(first), second_pass};
  }

  // Maps source k to its phase in the second pass, or second-pass phase k to its source.
  TR_INLINE uint32_t map_to_other_pass(uint32_t k, uint32_t n) const {
    if (second_pass == SecondPass::kNegated) return k < n ? k + n : k - n;
    return period - k - (second_pass == SecondPass::kMirrored);
  }

  TR_INLINE int32_t evaluate_at(uint32_t i, uint32_t n) const {
    const uint32_t k = get_phase(i);
    return static_cast<int32_t>(k < n ? k : map_to_other_pass(k, n));
  }

  TR_INLINE Preimage get_preimage(uint32_t j, uint32_t n, uint32_t m) const {
    Preimage result = get_outputs_with_phase(j, m);
    const uint32_t k = map_to_other_pass(j, n);
    if (k >= n && k < period) {
      const Preimage others = get_outputs_with_phase(k, m);
      result.count += others.count;
      result.second = others.first;
    }
    return result;
  }

  TR_INLINE Preimage get_outputs_with_phase(uint32_t k, uint32_t m) const {
    const uint32_t first = k >= shift ? k - shift : k + (period - shift);
    if (first >= m) return Preimage::make_progression(0, 0);
    return Preimage::make_progression(static_cast<int32_t>(first),
                                      static_cast<int32_t>((m - 1 - first) / period + 1));
  }
};

}  // namespace torch_resize
