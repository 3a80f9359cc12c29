// The loops in which the lanes of a vector are contiguous channels. `output` is the tile's part of
// problem.output, and its sample index is 0. loops.inc.h includes this file.

static_assert(kMinWarpVectorChannels >= kLaneCount<float>);

constexpr int kMaxPointTaps = count_point_taps(kMaxWarpAxes, kCubicTaps);

template <class T, class S>
TR_FLATTEN void interpolate_channels(const Planes input, const Planes output,
                                     const WarpTile<S> tile, int64_t channel_count, const T* fill) {
  const T* const zeros = fill + channel_count;
  visit_tap_count(tile, [&](auto tap_count) {
    for (int64_t i = 0; i < tile.point_count; ++i) {
      const T* sources[kMaxPointTaps];
      S weights[kMaxPointTaps];
      for (int tap = 0; tap < tap_count; ++tap) {
        const int32_t pixel = tile.pixel[tap][i];
        weights[tap] = tile.weight[tap][i];
        sources[tap] = pixel < 0 ? fill : input.get_address<T>(tile.sample, 0, pixel);
        if (is_unweighted_fill(pixel, weights[tap])) sources[tap] = zeros;
      }
      S* const dst = output.get_address<S>(0, 0, i);
      for (int64_t first = 0; first < channel_count; first += kLaneCount<S>) {
        // The last vector may overlap the previous one.
        const int64_t channel = std::min(first, channel_count - kLaneCount<S>);
        Vec<S> sum(0);
        for (int tap = 0; tap < tap_count; ++tap)
          sum =
              at::vec::fmadd(Vec<S>(weights[tap]), load_as_floats<S>(sources[tap] + channel), sum);
        sum.store(dst + channel);
      }
    }
  });
}

// at::vec::vec_reduce_all() is slow for the types and instruction sets that it does not specialize.
template <class S>
S sum_lanes(Vec<S> vector) {
#ifdef TR_BYTE_VECTORS
  if constexpr (std::is_same_v<S, float>)
    return at::vec::vec_reduce_all<S>(std::plus<Vec<S>>(), vector);
#endif
  S lanes[kLaneCount<S>];
  vector.store(lanes);
  return std::accumulate(lanes + 1, lanes + kLaneCount<S>, lanes[0]);
}

// Writes tile.product.
template <class S>
TR_FLATTEN void sum_channel_products(const Planes input, const Planes output,
                                     const WarpTile<S> tile, int64_t channel_count, const S* fill) {
  constexpr int kTapGroup = 4;  // Divides the tap count of linear and cubic sampling.
  const int64_t vector_end = channel_count / kLaneCount<S> * kLaneCount<S>;
  for (int64_t i = 0; i < tile.point_count; ++i) {
    const S* terms = output.get_address<S>(0, 0, i);
    for (int first_tap = 0; first_tap < tile.tap_count; first_tap += kTapGroup) {
      const S* sources[kTapGroup];
      Vec<S> sums[kTapGroup];
      TR_UNROLL
      for (int k = 0; k < kTapGroup; ++k) {
        const int32_t pixel = tile.pixel[first_tap + k][i];
        sources[k] = pixel < 0 ? fill : input.get_address<S>(tile.sample, 0, pixel);
        sums[k] = Vec<S>(0);
      }
      for (int64_t channel = 0; channel < vector_end; channel += kLaneCount<S>) {
        const Vec<S> factor = Vec<S>::loadu(terms + channel);
        TR_UNROLL
        for (int k = 0; k < kTapGroup; ++k)
          sums[k] = at::vec::fmadd(factor, Vec<S>::loadu(sources[k] + channel), sums[k]);
      }
      TR_UNROLL
      for (int k = 0; k < kTapGroup; ++k) {
        S sum = sum_lanes(sums[k]);
        for (int64_t lane = 0; lane < channel_count % kLaneCount<S>; ++lane)
          sum += terms[vector_end + lane] * sources[k][vector_end + lane];
        tile.product[first_tap + k][i] = sum;
      }
    }
  }
}

// Adds to the channels [begin, end). Vectors and scalars round identically, so the result does not
// depend on that range.
template <class S>
TR_FLATTEN void scatter_channels(const Planes input, const Planes output, const WarpTile<S> tile,
                                 int64_t begin, int64_t end) {
  const int64_t remainder = (end - begin) % kLaneCount<S>;
  const int64_t vector_end = end - remainder;
  for (int64_t i = 0; i < tile.point_count; ++i) {
    const S* terms = output.get_address<S>(0, 0, i);
    for (int tap = 0; tap < tile.tap_count; ++tap) {
      if (tile.pixel[tap][i] < 0) continue;
      S* sums = input.get_address<S>(tile.sample, 0, tile.pixel[tap][i]);
      const S weight = tile.weight[tap][i];
      for (int64_t channel = begin; channel < vector_end; channel += kLaneCount<S>) {
        (Vec<S>::loadu(sums + channel) + Vec<S>(weight) * Vec<S>::loadu(terms + channel))
            .store(sums + channel);
      }
      for (int64_t lane = 0; lane < remainder; ++lane)
        sums[vector_end + lane] += weight * terms[vector_end + lane];
    }
  }
}
