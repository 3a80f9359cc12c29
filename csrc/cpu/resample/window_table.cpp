#include "cpu/resample/window_table.h"

#include <array>

#include "cpu/resample/tuning.h"

namespace torch_resize::cpu {
namespace {

// The contents of one window: one tap of each element of the subvector (kTap), all taps of all its
// elements (kAllUint8Taps), or all taps of one element (kElement).
enum class WindowKind : uint8_t { kTap, kAllUint8Taps, kElement };

// Writes a WindowTable in two steps: it lists the taps of each element of a row, and then packs
// consecutive elements into subvectors.
template <class S, int kTaps, WindowKind kKind>
class WindowPacker {
 public:
  explicit WindowPacker(int64_t element_count)
      : element_count_(element_count),
        pitch_(element_count + kLanes),
        offsets_(kTaps * pitch_),
        weights_(kTaps * pitch_),
        zero_indices_(pitch_) {}

  // Returns false if the taps of an element do not fit in a window.
  bool try_list_taps(const TapTable<S>& columns, int64_t channel_count) {
    for (int64_t i = 0; i < columns.size(); ++i) {
      const int64_t first = i * channel_count;
      TapRange<S> taps = columns[i];
      std::array<Tap<S>, kTaps> padded_taps;
      if (taps.count != kTaps) {
        if (taps.count == 0) std::fill_n(&zero_indices_[first], channel_count, kZeroIndices);
        taps = pad_taps(padded_taps, taps, i > 0 ? offsets_[first - channel_count] : 0);
      }
      if (kKind != WindowKind::kTap && taps[kTaps - 1].offset - taps[0].offset >= kWindowLength)
        return false;
      for (int64_t c = 0; c < channel_count; ++c) {
#pragma GCC unroll 4
        for (int k = 0; k < kTaps; ++k) {
          offsets_[k * pitch_ + first + c] = static_cast<int32_t>(taps[k].offset + c);
          weights_[k * pitch_ + first + c] = taps[k].weight;
        }
      }
    }
    return true;
  }

  void pack_subvectors(WindowTable& table, int64_t source_length,
                       int64_t subvectors_per_vector) const {
    const int64_t offsets_per_vector = (1 + kWindowCount) * subvectors_per_vector;
    const int64_t vector_bytes = subvectors_per_vector * kSubvectorBytes;
    const auto last_start = static_cast<int32_t>(source_length - kWindowLength);
    int64_t capacity = 0;
    table.vector_count = 0;
    for (int64_t first = 0; first < element_count_; ++table.vector_count) {
      if (table.vector_count == capacity) {
        capacity += ceil_div(element_count_, kLanes * subvectors_per_vector);
        table.offsets.resize(capacity * offsets_per_vector);
        table.operands.resize(capacity * 2 * kTaps * vector_bytes);
      }
      int32_t* offsets = &table.offsets[table.vector_count * offsets_per_vector];
      uint8_t* operands = table.operands.data() + table.vector_count * 2 * kTaps * vector_bytes;
      for (int64_t subvector = 0; subvector < subvectors_per_vector;
           ++subvector, ++offsets, operands += kSubvectorBytes) {
        Starts starts;
        const int64_t lane_count = assign_windows(first, starts);
        offsets[0] = static_cast<int32_t>(first);
        for (int w = 0; w < kWindowCount; ++w)
          offsets[(1 + w) * subvectors_per_vector] = starts[w] = std::min(starts[w], last_start);
#pragma GCC unroll 4
        for (int k = 0; k < kTaps; ++k) {
          write_indices(operands + 2 * k * vector_bytes, first, k, starts[kIsUint8 ? 0 : k]);
          std::memcpy(operands + (2 * k + 1) * vector_bytes, &weights_[k * pitch_ + first],
                      kSubvectorBytes);
        }
        first = std::min(first + lane_count, element_count_);
      }
    }
  }

 private:
  static constexpr bool kIsUint8 = kKind == WindowKind::kAllUint8Taps;
  static constexpr int kLanes = kSubvectorBytes / sizeof(S);
  static constexpr int kWindowLength = kIsUint8 ? kSubvectorBytes : kLanes;
  static constexpr int kWindowCount = kIsUint8 ? 1 : kTaps;
  using Starts = std::array<int32_t, kWindowCount>;  // The offset of each window of a subvector.

  // The shuffle indices of the bytes of one lane.
  using Indices = std::conditional_t<sizeof(S) == 4, uint32_t, uint64_t>;
  static constexpr auto kEachByte = static_cast<Indices>(0x0101010101010101);
  static constexpr Indices kZeroIndices = kEachByte * kZeroIndex;

  // Pads `taps` to kTaps entries by splitting the weight of the first tap into fractions, smallest
  // first. Padding with zero weights would turn an infinity into a NaN. If `taps` is empty, all
  // entries have the offset `any_offset`.
  static TapRange<S> pad_taps(std::array<Tap<S>, kTaps>& padded, TapRange<S> taps,
                              int64_t any_offset) {
    padded.fill(taps.count > 0 ? taps[0] : Tap<S>(any_offset, 0));
    std::copy_backward(taps.begin(), taps.end(), padded.end());
    for (int64_t k = kTaps - std::max<int64_t>(taps.count, 1); k > 0; --k)
      padded[k - 1].weight = padded[k].weight /= 2;
    return {padded.data(), kTaps};
  }

  // Returns the number of elements, starting at index `first`, that fit in the windows of one
  // subvector, and sets `starts`.
  int64_t assign_windows(int64_t first, Starts& starts) const {
    const auto get_low = [&](int w, int lane) { return offsets_[w * pitch_ + first + lane]; };
    const auto get_high = [&](int w, int lane) { return get_low(kIsUint8 ? kTaps - 1 : w, lane); };
    if constexpr (kKind == WindowKind::kElement) {
      for (int lane = 0; lane < kLanes; ++lane) starts[lane] = get_low(0, lane);
      return kLanes;
    }
    Starts highs;
    for (int w = 0; w < kWindowCount; ++w) starts[w] = get_low(w, 0), highs[w] = get_high(w, 0);
#pragma GCC unroll 4
    for (int lane = 1; lane < kLanes; ++lane) {
      int32_t span = 0;
      for (int w = 0; w < kWindowCount; ++w) {
        highs[w] = std::max(highs[w], get_high(w, lane));
        span = std::max(span, highs[w] - std::min(starts[w], get_low(w, lane)));
      }
      if (span >= kWindowLength || first + lane >= element_count_) return lane;
      for (int w = 0; w < kWindowCount; ++w) starts[w] = std::min(starts[w], get_low(w, lane));
    }
    return kLanes;
  }

  // Writes the indices that select tap k of the elements starting at index `first`, in the window
  // at `start`. With element windows they select all taps of element first + k. An unused lane
  // selects an arbitrary element.
  void write_indices(uint8_t* subvector, int64_t first, int k, int32_t start) const {
    constexpr Indices kFirst =
        kIsUint8 ? kZeroIndices << 8 : static_cast<Indices>(0x0706050403020100);
    constexpr Indices kStep = kIsUint8 ? 1 : kEachByte * sizeof(S);
    Indices indices[kLanes];
#pragma GCC unroll 1  // Unrolled, this loop would not be vectorized.
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t element = first + (kKind == WindowKind::kElement ? k : lane);
      const int tap = kKind == WindowKind::kElement ? lane : k;
      const Indices index = (offsets_[tap * pitch_ + element] - start) & (kWindowLength - 1);
      indices[lane] = (kFirst + kStep * index) | zero_indices_[element];
    }
    std::memcpy(subvector, indices, kSubvectorBytes);
  }

  const int64_t element_count_;
  const int64_t pitch_;
  // `offsets_` and `weights_` are indexed by tap * pitch_ + element. The offsets of one element
  // ascend with the tap index.
  std::vector<int32_t> offsets_;
  std::vector<S> weights_;
  std::vector<Indices> zero_indices_;  // kZeroIndices for each element without taps, or else 0.
};

template <int kTaps, WindowKind kKind, class S>
bool try_pack_columns(WindowTable& table, const TapTable<S>& columns,
                      const WindowTable::Source& source, int lane_count) {
  WindowPacker<S, kTaps, kKind> packer(columns.size() * source.channel_count);
  if (!packer.try_list_taps(columns, source.channel_count)) return false;
  packer.pack_subvectors(table, source.length, lane_count * sizeof(S) / kSubvectorBytes);
  table.tap_count = kTaps;
  table.has_element_windows = kKind == WindowKind::kElement;
  return true;
}

// Returns the mean distance between the taps of consecutive columns.
template <class S>
double compute_mean_step(const TapTable<S>& columns) {
  if (columns.taps.empty()) return 0;
  const int64_t span = std::abs(columns.taps.back().offset - columns.taps.front().offset);
  return static_cast<double>(span) / static_cast<double>(columns.size());
}

}  // namespace

template <class S>
bool WindowTable::try_build(const TapTable<S>& columns, const Source& source, int lane_count) {
  const int64_t max_tap_count = columns.find_max_tap_count();
  const int64_t source_bytes = source.length * (source.is_uint8 ? 1 : sizeof(S));
  if (max_tap_count > kMaxWindowTaps || source_bytes < kSubvectorBytes || source.length > INT32_MAX)
    return false;
  const bool has_two_taps = max_tap_count <= 2;
  auto try_pack = has_two_taps ? try_pack_columns<2, WindowKind::kTap, S>
                               : try_pack_columns<kMaxWindowTaps, WindowKind::kTap, S>;
  if constexpr (std::is_same_v<S, float>) {
    const double min_step = has_two_taps ? kMinTwoTapElementWindowStep : kMinElementWindowStep;
    if (source.is_uint8) {
      try_pack = has_two_taps ? try_pack_columns<2, WindowKind::kAllUint8Taps, S>
                              : try_pack_columns<kMaxWindowTaps, WindowKind::kAllUint8Taps, S>;
    } else if (source.channel_count == 1 && compute_mean_step(columns) > min_step) {
      log_path("element_windows");
      try_pack = try_pack_columns<kMaxWindowTaps, WindowKind::kElement, S>;
    }
  }
  return try_pack(*this, columns, source, lane_count);
}

template bool WindowTable::try_build(const TapTable<float>&, const Source&, int);
template bool WindowTable::try_build(const TapTable<double>&, const Source&, int);

}  // namespace torch_resize::cpu
