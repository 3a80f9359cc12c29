#include "cpu/fixed_point/passes.h"
#include "cpu/fixed_point/tuning.h"

#include "cpu/common/runtime.h"

namespace torch_resize::cpu {
namespace {

// Returns the widest loops that this processor supports with at most `lanes` lanes, or null.
const PairLoops* select_loops([[maybe_unused]] int64_t lanes) {
#ifdef __x86_64__
  if (try_kernel("fixed_point_avx512",
                 [&] { return uses_avx512() && lanes >= avx512::kPairLoops.lanes; }))
    return &avx512::kPairLoops;
  if (try_kernel("fixed_point_avx2",
                 [&] { return uses_avx2() && lanes >= avx2::kPairLoops.lanes; }))
    return &avx2::kPairLoops;
#elif defined(TR_NEON)
  if (try_kernel("fixed_point_neon", [&] { return lanes >= portable::kPairLoops.lanes; }))
    return &portable::kPairLoops;
#endif
  return nullptr;
}

// Returns the mean distance between adjacent outputs, in source indices.
double compute_mean_step(const FixedTable& table) {
  return 1.0 * table.get_source_range(0, table.out_size() - 1).count / table.out_size();
}

// Transposing rows reads every source, including those that are not taps. It is profitable only up
// to kMaxSourcesPerTap sources per tap.
bool is_transpose_profitable(const FixedTable& table) {
  return compute_mean_step(table) <= kMaxSourcesPerTap * static_cast<double>(table.max_tap_count);
}

const PairLoops* select_width_loops(const FixedPointProblem& problem, const FixedTable& table) {
  if (problem.src_row_bytes() < kSubvectorBytes ||
      table.max_tap_count * problem.channel_count > kMaxPairLoopTaps)
    return nullptr;
  const int64_t rows = filters_height_first(problem.height, problem.width) ? problem.height.out_size
                                                                           : problem.height.in_size;
  return select_loops(rows > kMaxLanes / 2 ? kMaxLanes : kMaxLanes / 2);
}

ColumnPlan plan_columns(const FixedPointProblem& problem, const FixedTable& table, int shift,
                        int lanes) {
  const int32_t m = table.out_size();
  const int64_t channels = problem.channel_count;
  const double step = compute_mean_step(table);
  const auto taps = static_cast<double>(table.max_tap_count);
  // A pair step of 1 builds twice as many pairs as a step of 2, but no output starts in the middle
  // of a pair, which saves half a pair per output on average.
  ColumnPlan plan{PairTable(table, step < kUnitPairStepThreshold ? 1 : 2), channels,
                  problem.src_row_bytes(), shift, problem.width.get_intermediate_bytes()};
  const PairTable& pairs = plan.table;

  if (channels <= 8) plan.pairs_per_load = pairs.step == 1 ? 8 : 8 / channels * channels;
  for (int64_t k = 0; k < 8; ++k) {
    const int64_t first_tap = k / channels * pairs.step * channels + k % channels;
    plan.shuffle_mask[k / 2 * 4 + k % 2] = static_cast<uint8_t>(first_tap);
    plan.shuffle_mask[k / 2 * 4 + k % 2 + 2] =
        static_cast<uint8_t>(first_tap + std::min<int64_t>(channels, 8));
  }

  // Pairs shared by adjacent chunks are built twice, so a chunk spans at least
  // kMinPairChunkSupports * `taps` sources.
  const int64_t cached = kCachedPairs * pairs.step / channels - table.max_tap_count;
  plan.chunk = static_cast<int32_t>(std::clamp(
      std::max(static_cast<double>(cached), kMinPairChunkSupports * taps) / step, 1.0, 1.0 * m));
  int64_t max_width = 0;
  for (int64_t i = 0; i < m; i += plan.chunk) {
    const int64_t last = pairs.first_pairs[std::min<int64_t>(i + plan.chunk, m) - 1];
    max_width = std::max(max_width, std::abs(last - pairs.first_pairs[i]) + pairs.support());
  }
  plan.scratch.resize((max_width * channels + 8) * 4 * lanes);
  return plan;
}

}  // namespace

PairTable::PairTable(const FixedTable& table, int pair_step) : step(pair_step) {
  int32_t magnitudes = 0;
  for (const int32_t weight : table.weights) magnitudes |= weight ^ (weight >> 31);
  digits = magnitudes <= INT16_MAX && table.bits != kFloatWeightBits ? 1 : 2;
  // With a step of 2, an output whose first tap is odd starts in the middle of a pair, after a zero
  // weight. `taps.first & odd` is then 1.
  const int32_t odd = step - 1;
  first_pairs.reserve(table.out_size());
  for (const IndexRange taps : table.taps) {
    first_pairs.push_back(taps.first >> odd);
    pairs = std::max(pairs, ceil_div<int64_t>(int64_t{taps.first & odd} + taps.count, 2));
  }
  weights.resize(table.out_size() * pairs * digits * 2);
  for (int32_t i = 0; i < table.out_size(); ++i) {
    const int32_t* const full_weights = table.get_weights(i);
    int16_t* const current = &weights[i * pairs * digits * 2];
    for (int32_t k = 0, at = table.taps[i].first & odd; k < table.taps[i].count; ++k, ++at) {
      if (digits == 1) {
        current[at] = static_cast<int16_t>(full_weights[k]);
      } else if (table.bits == kFloatWeightBits) {
        std::memcpy(current + int64_t{at} * 2, full_weights + k, sizeof(float));
      } else {
        int16_t* const low = current + int64_t{at / 2} * 4 + at % 2;
        low[0] = static_cast<int16_t>(full_weights[k] & ((1 << kLowDigitBits) - 1));
        low[2] = static_cast<int16_t>(full_weights[k] >> kLowDigitBits);
      }
    }
  }
}

HeightPass::HeightPass(const FixedPointProblem& problem, int64_t sample, int64_t length)
    : problem_(problem),
      table_(problem.height, sample),
      loops_(select_loops(length)),
      rows_(round_up<int64_t>(table_.max_tap_count, 2)) {
  if (!problem.height.is_opencv() && loops_) pairs_.emplace(table_, 1);
}

template <class Sum, class Term, class Round>
void HeightPass::sum_rows(uint8_t* dst, std::pair<int64_t, int64_t> range, int32_t i,
                          const Round& round) const {
  constexpr int64_t kBlockLength = 256;
  Sum sums[kBlockLength];
  for (int64_t at = range.first; at < range.second; at += kBlockLength) {
    const int64_t count = std::min(kBlockLength, range.second - at);
    std::fill_n(sums, count, 0);
    for (int32_t tap = 0; tap < table_.taps[i].count; ++tap) {
      const auto weight = bit_cast<Sum>(table_.get_weights(i)[tap]);
      const Term* const row = reinterpret_cast<const Term*>(rows_[tap]) + at;
      for (int64_t k = 0; k < count; ++k) sums[k] += weight * row[k];
    }
    std::transform(sums, sums + count, dst + at, round);
  }
}

void HeightPass::filter_rows(uint8_t* dst, int64_t length, int32_t i) const {
  const int32_t* const weights = table_.get_weights(i);
  const FixedPointMode mode = problem_.height.fixed_point_mode;
  if (problem_.height.has_float_sums()) return filter_float_rows(dst, length, i);
  if (pairs_) return loops_->filter_height(dst, rows_.data(), length, *pairs_, i, table_.bits);
  if (loops_) return loops_->blend(dst, rows_.data(), length, weights, mode);
  if (is_opencv(mode)) return blend_rows(dst, rows_.data(), length, weights, mode);
  sum_rows<uint32_t, uint8_t>(
      dst, {0, length}, i, [bits = table_.bits](uint32_t sum) { return round_to_byte(sum, bits); });
}

void HeightPass::filter_float_rows(uint8_t* dst, int64_t length, int32_t i) const {
  const int64_t block_area = get_opencv_block_area(problem_.height, problem_.width);
  const int64_t channels = problem_.channel_count;
  const FixedPointWeights width(problem_.width, 0);
  for (int64_t begin = 0; begin < length;) {
    // All blocks have the same width, up to the one in which the axis ends.
    const int64_t column_count = width.get_taps(static_cast<int32_t>(begin / channels)).count;
    const int64_t full_columns = block_area > 0
                                     ? problem_.width.in_size / problem_.width.get_max_tap_count() -
                                           problem_.width.outputs_before
                                     : length;
    const int64_t end = std::clamp(full_columns * channels, begin + channels, length);
    sum_rows<float, float>(dst, {begin, end}, i,
                           [=, count = column_count * table_.taps[i].count](float sum) {
                             return round_opencv_area(sum, count, block_area);
                           });
    begin = end;
  }
}

WidthPass::WidthPass(const FixedPointProblem& problem, int64_t sample)
    : table_(problem.width, sample),
      channels_(problem.channel_count),
      result_bytes_(problem.width.get_intermediate_bytes()),
      shift_(problem.width.has_two_taps() ? get_opencv_dropped_bits(problem.width.fixed_point_mode)
                                          : table_.bits),
      transposes_(is_transpose_profitable(table_)),
      loops_(transposes_ ? select_width_loops(problem, table_) : nullptr) {
  if (loops_) plan_ = plan_columns(problem, table_, shift_, loops_->lanes);
}

// `interleaved` holds kLanes rows of src, interleaved byte by byte, starting at byte `first_byte`.
template <int kLanes, class Sum>
void WidthPass::filter_portable(uint8_t* const* dst, const uint8_t* interleaved,
                                int64_t first_byte) const {
  if (!std::is_same_v<Sum, float> && result_bytes_ == sizeof(float))
    return filter_portable<kLanes, float>(dst, interleaved, first_byte);
  const int64_t channels = channels_;
  const int shift = shift_;
  for (int64_t i = 0, at = 0; i < table_.out_size(); ++i) {
    const IndexRange taps = table_.taps[i];
    const int32_t inside = std::min(taps.count, table_.in_size - taps.first);
    const int32_t* const weights = table_.get_weights(i);
    for (int64_t c = 0; c < channels; ++c, ++at) {
      const uint8_t* tap_bytes = interleaved + (taps.first * channels + c - first_byte) * kLanes;
      Sum sums[kLanes] = {};
      for (int32_t k = 0; k < inside; ++k, tap_bytes += channels * kLanes) {
#pragma GCC unroll 1  // Unrolled, this loop would not be vectorized.
        for (int r = 0; r < kLanes; ++r) sums[r] += bit_cast<Sum>(weights[k]) * tap_bytes[r];
      }
      if constexpr (std::is_same_v<Sum, float>) {
        for (int r = 0; r < kLanes; ++r) reinterpret_cast<float*>(dst[r])[at] = sums[r];
      } else if (result_bytes_ == 2) {
        for (int r = 0; r < kLanes; ++r) reinterpret_cast<uint16_t*>(dst[r])[at] = sums[r] >> shift;
      } else {
        for (int r = 0; r < kLanes; ++r) dst[r][at] = round_to_byte(sums[r], shift);
      }
    }
  }
}

void WidthPass::filter_rows(uint8_t* const* dst, const uint8_t* const* src, int64_t count,
                            const uint8_t* const* next) {
  if (plan_ && count >= kMinRowsForPairLoops) return loops_->filter_width(dst, src, *plan_, next);
  if (!transposes_ || count < kPortableLanes / 2) {
    for (int r = 0; r < count; ++r) filter_portable<1>(dst + r, src[r], 0);
    return;
  }
  const IndexRange columns = table_.get_source_range(0, table_.out_size() - 1);
  const int64_t first = columns.first * channels_;
  const int64_t length = std::min(columns.count, table_.in_size - columns.first) * channels_;
  interleaved_.resize(length * kPortableLanes);
  uint8_t* __restrict const interleaved = interleaved_.data();
  for (int64_t at = 0; at < length; ++at) {
    for (int r = 0; r < kPortableLanes; ++r)
      interleaved[at * kPortableLanes + r] = src[r][first + at];
  }
  filter_portable<kPortableLanes>(dst, interleaved, first);
}

}  // namespace torch_resize::cpu
