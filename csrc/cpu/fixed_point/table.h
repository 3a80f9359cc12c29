// The fixed-point weights of one axis, for the CPU.
#pragma once

#include <vector>

#include "filter/fixed_point.h"

namespace torch_resize::cpu {

struct FixedTable {
  FixedTable(const FixedPointFilter& filter, int64_t sample) : in_size(filter.in_size) {
    const FixedPointWeights exact(filter, sample);
    taps.resize(filter.out_size);
    for (int32_t i = 0; i < filter.out_size; ++i) {
      taps[i] = exact.get_taps(i);
      max_tap_count = std::max<int64_t>(max_tap_count, taps[i].count);
    }
    std::vector<double> real_weights(taps.size() * max_tap_count);
    std::vector<double> scratch(filter.get_max_tap_count());
    double max_value = exact.find_max_omitted_weight(0, 1, scratch.data());
    for (int32_t i = 0; i < filter.out_size; ++i)
      max_value =
          std::max(max_value, exact.compute_weights(i, taps[i], &real_weights[i * max_tap_count]));
    bits = filter.get_weight_bits(max_value);
    weights.resize(real_weights.size());
    std::transform(
        real_weights.begin(), real_weights.end(), weights.begin(),
        [bits = bits](double real) { return FixedPointWeights::quantize_weight(real, bits); });
  }

  int32_t out_size() const { return static_cast<int32_t>(taps.size()); }
  const int32_t* get_weights(int64_t i) const { return &weights[i * max_tap_count]; }

  // Returns the smallest source range that contains the taps of outputs a and b.
  IndexRange get_source_range(int32_t a, int32_t b) const {
    const int32_t first = std::min(taps[a].first, taps[b].first);
    return {first, std::max(taps[a].end(), taps[b].end()) - first};
  }

  int32_t in_size;
  int bits;
  int64_t max_tap_count = 0;
  std::vector<IndexRange> taps;
  std::vector<int32_t> weights;  // `max_tap_count` weights per output, padded with zeros.
};

}  // namespace torch_resize::cpu
