// The loop that halves both axes of an image by averaging 2 x 2 blocks. loops.inc.h includes it.
//
// A subvector of the result holds as many complete columns as fit in it. It is computed from two
// subvectors of each of the two src rows: one for its left half and one for its right half. Like
// the general kernel, this loop averages the columns and then the rows, so their results are
// bitwise equal.

// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

// Returns shuffle indices that move element get_element(k) to position k, in each subvector.
template <class T, class GetElement>
C10_ALWAYS_INLINE Vector make_shuffle_indices(const GetElement& get_element) {
  Lanes<uint8_t> indices{};
  for (size_t at = 0; at < sizeof(Vector); ++at)
    indices[at] = get_element(at % kSubvectorBytes / sizeof(T)) * sizeof(T) + at % sizeof(T);
  return view_vector(indices);
}

template <class T, int kChannels>
struct BlockAverage;

template <int kChannels>
struct BlockAverage<uint8_t, kChannels> {
  static constexpr int kHalfLength = kSubvectorBytes / 2 / kChannels * kChannels;
  static constexpr int kSubvectorLength = 2 * kHalfLength;

  uint16_t rounds_ties_up;  // 1, or 0 to round them to even.
  // Shuffle indices that make the two columns of each block adjacent, for each channel.
  const Vector pairing = make_shuffle_indices<uint8_t>([](int k) {
    return k / (2 * kChannels) * 2 * kChannels + k % 2 * kChannels + k / 2 % kChannels;
  });
  // Shuffle indices that remove the unused bytes between the two halves of a subvector.
  const Vector compaction = make_shuffle_indices<uint8_t>(
      [](int k) { return k < kHalfLength ? k : k - kHalfLength + kSubvectorBytes / 2; });

  C10_ALWAYS_INLINE Vector operator()(const Vector* upper, const Vector* lower) const {
    const auto add_columns = [&](Vector bytes) {
      return view_lanes<uint16_t>(
          add_byte_pairs(kChannels == 1 ? bytes : shuffle_bytes(bytes, pairing)));
    };
    const auto average_half = [&](int half) {
      const Lanes<uint16_t> sums = add_columns(upper[half]) + add_columns(lower[half]);
      return view_vector((sums + 1 + ((sums >> 2 | rounds_ties_up) & 1)) >> 2);
    };
    const Vector bytes = pack_to_uint8(average_half(0), average_half(1));
    return kSubvectorLength == kSubvectorBytes ? bytes : shuffle_bytes(bytes, compaction);
  }
};

template <int kChannels>
struct BlockAverage<float, kChannels> {
  static constexpr int kSubvectorLength = kSubvectorBytes / sizeof(float) / kChannels * kChannels;

  explicit BlockAverage(bool /*rounds_ties_up*/) {}

  // Shuffle indices that move the even columns before the odd ones, for kChannels == 1.
  const Vector sorting = make_shuffle_indices<float>([](int k) { return k % 2 * 2 + k / 2; });

  C10_ALWAYS_INLINE Vector operator()(const Vector* upper, const Vector* lower) const {
    const auto average = [](Vec<float> a, Vec<float> b) {
      WeightedSum<float, true> sum;
      sum.add_term(0, Vec<float>(0.5), a);
      sum.add_term(1, Vec<float>(0.5), b);
      return sum.get_result();
    };
    const auto average_columns = [&](Vector left, Vector right) {
      if (kChannels > 2) return average(view_floats<float>(left), view_floats<float>(right));
      if (kChannels == 1)
        left = shuffle_bytes(left, sorting), right = shuffle_bytes(right, sorting);
      return average(view_floats<float>(interleave_low<8>(left, right)),
                     view_floats<float>(interleave_high<8>(left, right)));
    };
    return view_vector(Lanes<float>(
        average(average_columns(upper[0], upper[1]), average_columns(lower[0], lower[1]))));
  }
};

template <class T, int kChannels>
void halve_rows_with_channels(T* dst, int64_t dst_pitch, const T* src, int64_t src_pitch,
                              int64_t row_count, int64_t column_count, bool rounds_ties_up) {
  const BlockAverage<T, kChannels> average{rounds_ties_up};
  constexpr int64_t kSubvectorLength = BlockAverage<T, kChannels>::kSubvectorLength;
  constexpr int64_t kVectorLength = kSubvectorCount * kSubvectorLength;
  // The number of elements past the end of a vector that its last subvector reads and overwrites.
  constexpr int64_t kExcessLength = kSubvectorBytes / sizeof(T) - kSubvectorLength;
  const int64_t length = column_count * kChannels;
  const int64_t last = length - kVectorLength - round_up<int64_t>(kExcessLength, kChannels);
  const auto write_element = [&](T* result, const T* block) {
    constexpr bool kIsFloat = std::is_same_v<T, float>;
    const Tap<float> taps[] = {{0, 0.5}, {kChannels, 0.5}};
    const TapRange<float> pair{taps, 2};
    float means[kChannels + 1];
    means[0] = compute_element<kIsFloat, float>(block, pair);
    means[kChannels] = compute_element<kIsFloat, float>(block + src_pitch, pair);
    // A mean of bytes is a multiple of 1/4, so an offset of 1/8 changes only how ties round.
    if (rounds_ties_up) means[0] += 0.25F;
    *result = compute_element<kIsFloat, T>(means, pair);
  };
  for (int64_t y = 0; y < row_count; ++y, dst += dst_pitch, src += 2 * src_pitch) {
    const auto write_vector = [&](int64_t at) C10_ALWAYS_INLINE_ATTRIBUTE {
      const auto load_half = [&](const T* row, int half) {
        return concat_subvectors([&](int subvector) {
          return load_unaligned<Subvector>(row + 2 * at +
                                           (2 * subvector + half) * kSubvectorLength);
        });
      };
      prefetch<2>(src + 2 * at, 2 * src_pitch * sizeof(T));
      prefetch<2>(src + 2 * at, 3 * src_pitch * sizeof(T));
      const Vector upper[] = {load_half(src, 0), load_half(src, 1)};
      const Vector lower[] = {load_half(src + src_pitch, 0), load_half(src + src_pitch, 1)};
      const Vector results = average(upper, lower);
      if constexpr (kExcessLength == 0)
        return void(std::memcpy(dst + at, &results, sizeof(Vector)));
      for_each_subvector(results, [&](int subvector, Subvector elements) {
        std::memcpy(dst + at + subvector * kSubvectorLength, &elements, kSubvectorBytes);
      });
    };
    for (int64_t at = 0; at < last; at += kVectorLength) write_vector(at);
    if (last >= 0) write_vector(last);
    for (int64_t at = last >= 0 ? last + kVectorLength : 0; at < length; at += kChannels) {
      for (int c = 0; c < kChannels; ++c) write_element(dst + at + c, src + 2 * at + c);
    }
  }
}

template <class T>
void halve_rows(T* dst, int64_t dst_pitch, const T* src, int64_t src_pitch, int64_t row_count,
                int64_t column_count, int64_t channel_count, bool rounds_ties_up) {
  constexpr std::array kLoops{halve_rows_with_channels<T, 1>, halve_rows_with_channels<T, 2>,
                              halve_rows_with_channels<T, 3>, halve_rows_with_channels<T, 4>};
  static_assert(kLoops.size() == kMaxHalvedChannels);
  kLoops[channel_count - 1](dst, dst_pitch, src, src_pitch, row_count, column_count,
                            rounds_ties_up);
}

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
