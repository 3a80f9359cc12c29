// Writes the weights of one axis into a TapTable.
#pragma once

#include <numeric>
#include <optional>

#include "cpu/resample/tap_table.h"
#include "filter/band.h"

namespace torch_resize::cpu {

// The band of one axis for one sample.
class AxisBand {
 public:
  AxisBand(const Filter& filter, bool transposed, int64_t sample)
      : band_{Weights(filter, sample), transposed} {}

  const Band* operator->() const { return &band_; }

  // Tabulates the taps of the dst `indices`, omitting those outside the src range `within`. The
  // offsets are indices of src.
  template <class S>
  void tabulate_taps(TapTable<S>& table, IndexRange indices, IndexRange within) {
    if (!band_.transposed) return tabulate_block(table, indices, within);
    // The transposed matrix has the forward weights, sorted by source with a counting sort.
    const IndexRange preimage =
        intersect_ranges(band_.get_src_range(indices.first, indices.end() - 1), within);
    TapTable<S> forward;
    tabulate_block(forward, preimage, indices);
    table.starts.assign(int64_t{indices.count} + 1, 0);
    for (const Tap<S>& tap : forward.taps) ++table.starts[tap.offset - indices.first];
    std::partial_sum(table.starts.begin(), table.starts.end(), table.starts.begin());
    table.taps.resize(forward.taps.size());
    for (int32_t k = preimage.count - 1; k >= 0; --k) {
      for (const Tap<S>& tap : forward[k])
        table.taps[--table.starts[tap.offset - indices.first]] = {preimage.first + k, tap.weight};
    }
  }

  template <class S>
  void tabulate_taps(TapTable<S>& table) {
    tabulate_taps(table, {0, band_.dst_size()}, {0, band_.src_size()});
  }

 private:
  static IndexRange intersect_ranges(IndexRange a, IndexRange b) {
    const int32_t first = std::max(a.first, b.first);
    return {first, std::max(std::min(a.end(), b.end()) - first, 0)};
  }

  // Tabulates the rows `outputs` and the columns `sources` of the forward matrix, omitting zero
  // weights. This function dominates the run time of the resample if the row count is too low to
  // amortize the table.
  template <class S>
  void tabulate_block(TapTable<S>& table, IndexRange outputs, IndexRange sources) {
    table.starts.resize(int64_t{outputs.count} + 1);
    table.starts[0] = 0;
    table.taps.clear();
    const int interior_tap_count = band_.weights.count_interior_taps();
    if (interior_tap_count == 2) return tabulate_batches<2>(table, outputs, sources);
    if (interior_tap_count == 4) return tabulate_batches<4>(table, outputs, sources);
    for (int32_t k = 0; k < outputs.count; ++k)
      table.starts[k + 1] = write_taps(table.taps, table.starts[k], outputs.first + k, sources);
    table.taps.resize(table.starts.back());
  }

  // Computes the weights of a batch of outputs in a vectorized loop, and then stores them.
  template <int kTaps, class S>
  void tabulate_batches(TapTable<S>& table, IndexRange outputs, IndexRange sources) {
    constexpr int32_t kBatchSize = 64;
    const Weights weights = band_.weights;
    const double distance_error = weights.compute_distance_error();
    table.taps.resize(int64_t{kTaps} * outputs.count);
    int64_t tap_count = 0;
    for (int64_t begin = 0; begin < outputs.count; begin += kBatchSize) {
      const auto count = static_cast<int32_t>(std::min<int64_t>(kBatchSize, outputs.count - begin));
      const auto first_output = static_cast<int32_t>(outputs.first + begin);
      int32_t first_taps[kBatchSize];
      S batch[kTaps][kBatchSize];
      for (int32_t k = 0; k < count; ++k) {
        first_taps[k] = weights.compute_interior_taps<kTaps>(
            first_output + k, sources, distance_error,
            [&](int tap, double weight) { batch[tap][k] = static_cast<S>(weight); });
      }
      for (int32_t k = 0; k < count; ++k) {
        if (first_taps[k] < 0) {
          tap_count = write_taps(table.taps, tap_count, first_output + k, sources,
                                 kTaps * (outputs.count - begin - k));
        } else {
          for (int tap = 0; tap < kTaps; ++tap) {
            if (batch[tap][k] != 0) table.taps[tap_count++] = {first_taps[k] + tap, batch[tap][k]};
          }
        }
        table.starts[begin + k + 1] = tap_count;
      }
    }
    table.taps.resize(tap_count);
  }

  // Writes the taps of output i that lie in `sources`, starting at taps[start], and returns the
  // index past the last one. Grows `taps` so that at least `spare_count` entries follow that index.
  template <class S>
  [[gnu::flatten]] int64_t write_taps(std::vector<Tap<S>>& taps, int64_t start, int32_t i,
                                      IndexRange sources, int64_t spare_count = 0) {
    const Weights weights = band_.weights;
    const IndexRange range = intersect_ranges(weights.get_taps(i, i), sources);
    taps.resize(std::max<size_t>(taps.size(), start + range.count + spare_count));
    const auto write_weights = [&](const auto& get_weight) {
      for (int32_t j = range.first; j < range.end(); ++j) {
        const auto weight = static_cast<S>(get_weight(j));
        if (weight != 0) taps[start++] = {j, weight};
      }
      return start;
    };
    // If `range` holds all taps of output i, evaluate the kernel once per tap and use the values
    // for both the normalization sum and the weights.
    if (range.first > sources.first && range.end() < sources.end() && !weights.is_normalized() &&
        !weights.is_outside(i)) {
      kernel_values_.resize(range.count);
      double total = 0;
      for (int32_t k = 0; k < range.count; ++k)
        total += kernel_values_[k] = weights.compute_weight(i, range.first + k, RowSum{1, 0, 0});
      if (total != 0)
        return write_weights([&](int32_t j) { return kernel_values_[j - range.first] / total; });
    }
    const RowSum sum = get_row_sum(i);
    return write_weights([&](int32_t j) { return weights.compute_weight(i, j, sum); });
  }

  // Returns the RowSum of output i. If weights.is_wide(), a row of the matrix is tabulated in
  // multiple blocks, and each block is normalized by the sum of the entire row, so the sums are
  // cached in `sums_`.
  RowSum get_row_sum(int32_t i) {
    const Weights& weights = band_.weights;
    if (!weights.is_wide()) return weights.compute_row_sum(i);
    sums_.resize(weights.filter().out_size());
    std::optional<RowSum>& sum = sums_[i];
    if (!sum) sum = weights.compute_row_sum(i);
    return *sum;
  }

  Band band_;
  std::vector<std::optional<RowSum>> sums_;
  std::vector<double> kernel_values_;
};

}  // namespace torch_resize::cpu
