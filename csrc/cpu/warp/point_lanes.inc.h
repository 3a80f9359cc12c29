// The loops in which the lanes of a vector are consecutive points. `output` is the tile's part of
// problem.output, and its sample index is 0. loops.inc.h includes this file.
//
// Taps are loaded with scalar instructions, since hardware gathers are slower on many processors.

// Returns the vector whose lane k is get_lane(k).
template <class S, class GetLane, size_t... kLanes>
C10_ALWAYS_INLINE Vec<S> make_vector(const GetLane& get_lane, std::index_sequence<kLanes...>) {
  return Vec<S>(static_cast<S>(get_lane(kLanes))...);
}

template <class S, class GetLane>
C10_ALWAYS_INLINE Vec<S> make_vector(const GetLane& get_lane) {
  return make_vector<S>(get_lane, std::make_index_sequence<kLaneCount<S>>());
}

// Loads the two adjacent elements at src[pixels[k] * kStride] into lane k of `first` and `second`.
template <int64_t kStride, class T, class S>
C10_ALWAYS_INLINE void load_pairs(const T* src, const int32_t* pixels, Vec<S>& first,
                                  Vec<S>& second) {
  const auto get_address = [&](size_t k) { return src + pixels[k] * kStride; };
#ifdef TR_BYTE_VECTORS
  // One load reads both elements.
  if constexpr (std::is_same_v<T, uint8_t>) {
    Lanes<int32_t> pairs{};
    TR_UNROLL
    for (int k = 0; k < kLaneCount<S>; ++k) pairs[k] = load_unaligned<uint16_t>(get_address(k));
    first = convert_to_floats(view_vector(pairs & UINT8_MAX));
    second = convert_to_floats(view_vector(pairs >> 8));
    return;
  } else if constexpr (std::is_same_v<T, float>) {
    const auto load_points = [&](size_t parity) {
      return bit_cast<Vector>(make_vector<double>(
          [&](size_t k) { return load_unaligned<double>(get_address(2 * k + parity)); }));
    };
    const Vector even = load_points(0);
    const Vector odd = load_points(1);
    const Vector low = interleave_low<4>(even, odd);
    const Vector high = interleave_high<4>(even, odd);
    first = view_floats<S>(interleave_low<8>(low, high));
    second = view_floats<S>(interleave_high<8>(low, high));
    return;
  }
#endif
  first = make_vector<S>([&](size_t k) { return get_address(k)[0]; });
  second = make_vector<S>([&](size_t k) { return get_address(k)[1]; });
}

// kCount consecutive channels of one sample of the input.
template <int kCount, class T, class S>
struct ChannelBlock {
  using Values = std::array<Vec<S>, kCount>;

  const T* planes;
  int64_t channel_stride;
  int64_t position_stride;
  const T* fill;

  ChannelBlock(const Planes& input, int64_t sample, int64_t first_channel, const T* all_fill)
      : planes(input.get_address<T>(sample, first_channel, 0)),
        channel_stride(input.channel_stride),
        position_stride(input.position_stride),
        fill(all_fill + first_channel) {}

  // Calls visit(tap, values) for each tap of the vector of points that starts at column `i`.
  template <bool kSkipsUnweightedFill, class Visit>
  C10_ALWAYS_INLINE void for_each_tap(const WarpTile<S>& tile, int64_t i,
                                      const Visit& visit) const {
    const bool is_interior = tile.is_interior[i / kLaneCount<S>];
    if (is_interior && position_stride == 1) {
      for_each_tap_pair<false>(tile, i, visit);
    } else if (is_interior && kCount > 1 && position_stride == kCount && channel_stride == 1) {
      for_each_tap_pair<true>(tile, i, visit);
    } else {
      for (int tap = 0; tap < tile.tap_count; ++tap)
        visit(tap, load_or_fill<kSkipsUnweightedFill>(tile.pixel[tap] + i, tile.weight[tap] + i));
    }
  }

  // for_each_tap() for interior points, whose taps on axis 0 are adjacent pixels.
  template <bool kIsInterleaved, class Visit>
  C10_ALWAYS_INLINE void for_each_tap_pair(const WarpTile<S>& tile, int64_t i,
                                           const Visit& visit) const {
    for (int tap = 0; tap < tile.tap_count; tap += 2) {
      const int32_t* pixels = tile.pixel[tap] + i;
      Values values[2];
      TR_UNROLL
      for (int c = 0; c < kCount; ++c) {
        if constexpr (kIsInterleaved) {
          const auto get_element = [&](int k) -> Vec<S>& { return values[k / kCount][k % kCount]; };
          load_pairs<kCount>(planes + 2 * c, pixels, get_element(2 * c), get_element(2 * c + 1));
        } else {
          load_pairs<1>(planes + c * channel_stride, pixels, values[0][c], values[1][c]);
        }
      }
      visit(tap, values[0]);
      visit(tap + 1, values[1]);
    }
  }

  template <bool kSkipsUnweightedFill>
  C10_ALWAYS_INLINE Values load_or_fill(const int32_t* pixels, const S* weights) const {
    const Vec<S> zero(0);
    const Vec<S> is_fill = load_as_floats<S>(pixels) < zero;
    // is_unweighted_fill(), for the lanes in `is_fill`.
    const Vec<S> is_skipped = kSkipsUnweightedFill ? Vec<S>::loadu(weights) == zero : zero;
    // The lanes in `is_fill` load pixel 0. std::max() would compile to a branch.
    int64_t offsets[kLaneCount<S>];
    TR_UNROLL
    for (int k = 0; k < kLaneCount<S>; ++k)
      offsets[k] = (pixels[k] - (pixels[k] >> 31)) * position_stride;
    Values values;
    TR_UNROLL
    for (int c = 0; c < kCount; ++c) {
      const T* plane = planes + c * channel_stride;
      values[c] = Vec<S>::blendv(make_vector<S>([&](size_t k) { return plane[offsets[k]]; }),
                                 Vec<S>::blendv(Vec<S>(fill[c]), zero, is_skipped), is_fill);
    }
    return values;
  }
};

// Calls visit(first channel, count) for blocks of the channels [begin, end). `count` is a
// std::integral_constant, so that the channels of a block accumulate in registers.
template <class Visit>
void for_each_channel_block(int64_t begin, int64_t end, const Visit& visit) {
  for (int64_t first = begin; first < end; first += kWarpBlockChannels) {
    const auto length = static_cast<int>(std::min<int64_t>(end - first, kWarpBlockChannels));
    visit_constant<1, 2, 3, kWarpBlockChannels>(length, [&](auto count) { visit(first, count); });
  }
}

// Stores values[c] at column `i` of row `c` of `dst`, except for the tile's padding.
template <size_t kCount, class S>
void store_points(const std::array<Vec<S>, kCount>& values, const WarpTile<S>& tile, int64_t i,
                  S* dst, int64_t dst_stride) {
  const auto length = std::min<int64_t>(tile.point_count - i, kLaneCount<S>);
  TR_UNROLL
  for (size_t c = 0; c < kCount; ++c) values[c].store(dst + c * dst_stride + i, length);
}

template <int kCount, class T, class S>
TR_FLATTEN void interpolate_points(const ChannelBlock<kCount, T, S> block, const WarpTile<S> tile,
                                   S* dst, int64_t dst_stride) {
  for (int64_t i = 0; i < tile.point_count; i += kLaneCount<S>) {
    std::array<Vec<S>, kCount> sums;
    TR_UNROLL
    for (int c = 0; c < kCount; ++c) sums[c] = Vec<S>(0);
    block.template for_each_tap<true>(tile, i, [&](int tap, const auto& values) {
      const Vec<S> weight = Vec<S>::loadu(tile.weight[tap] + i);
      TR_UNROLL
      for (int c = 0; c < kCount; ++c) sums[c] = at::vec::fmadd(weight, values[c], sums[c]);
    });
    store_points(sums, tile, i, dst, dst_stride);
  }
}

// Nearest mode. It does no arithmetic on the elements, and so preserves their bits.
template <int kCount, class S>
TR_FLATTEN void copy_points(const ChannelBlock<kCount, S, S> block, const WarpTile<S> tile, S* dst,
                            int64_t dst_stride) {
  for (int64_t i = 0; i < tile.point_count; i += kLaneCount<S>) {
    const auto values = block.template load_or_fill<false>(tile.pixel[0] + i, nullptr);
    store_points(values, tile, i, dst, dst_stride);
  }
}

// Adds the products of `block` and `terms` to tile.product, or overwrites it if `is_first`.
template <int kCount, class S>
TR_FLATTEN void add_point_products(const ChannelBlock<kCount, S, S> block, const WarpTile<S> tile,
                                   const S* terms, int64_t term_stride, bool is_first) {
  for (int64_t i = 0; i < tile.point_count; i += kLaneCount<S>) {
    const auto length = std::min<int64_t>(tile.point_count - i, kLaneCount<S>);
    Vec<S> factors[kCount];
    TR_UNROLL
    for (int c = 0; c < kCount; ++c)
      factors[c] = Vec<S>::loadu(terms + c * term_stride + i, length);
    block.template for_each_tap<false>(tile, i, [&](int tap, const auto& values) {
      Vec<S> sum = is_first ? Vec<S>(0) : Vec<S>::loadu(tile.product[tap] + i);
      TR_UNROLL
      for (int c = 0; c < kCount; ++c) sum = at::vec::fmadd(factors[c], values[c], sum);
      sum.store(tile.product[tap] + i);
    });
  }
}

// Points may share taps, so this loop is scalar. It adds to kCount channels from `first_channel`.
template <int kCount, class S>
TR_FLATTEN void scatter_points(const Planes input, const Planes output, const WarpTile<S> tile,
                               int64_t first_channel) {
  S* const planes = input.get_address<S>(tile.sample, first_channel, 0);
  visit_tap_count(tile, [&](auto tap_count) {
    for (int64_t i = 0; i < tile.point_count; ++i) {
      S terms[kCount];
      TR_UNROLL
      for (int c = 0; c < kCount; ++c) terms[c] = *output.get_address<S>(0, first_channel + c, i);
      for (int tap = 0; tap < tap_count; ++tap) {
        const int32_t pixel = tile.pixel[tap][i];
        if (C10_UNLIKELY(pixel < 0)) continue;
        S* sums = planes + pixel * input.position_stride;
        const S weight = tile.weight[tap][i];
        TR_UNROLL
        for (int c = 0; c < kCount; ++c) sums[c * input.channel_stride] += weight * terms[c];
      }
    }
  });
}
