// The TileLoops: copies between tensors and tiles, and the resize of the columns.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

template <class S>
[[gnu::flatten]] void write_lerps(int32_t* lows, S* low_weights, S* high_weights,
                                  const LerpAxis& axis) {
  const int32_t output_count = axis.out_size();
  std::fill_n(lows, output_count, -1);
  if (!axis.is_nearest && Weights(axis.filter).count_interior_taps() > 0) {
    const Weights weights(axis.filter);
    const double distance_error = weights.compute_distance_error();
    const IndexRange sources{0, axis.in_size()};
#pragma GCC ivdep
    for (int32_t i = 0; i < output_count; ++i) {
      S low = 0;
      S high = 0;
      const int32_t first = weights.compute_interior_taps<2>(
          i, sources, distance_error,
          [&](int k, double weight) { (k == 0 ? low : high) = static_cast<S>(weight); });
      round_to_unit_sum(low, high);
      lows[i] = low != 0 ? first : -1;
      low_weights[i] = low;
      high_weights[i] = high;
    }
  }
  for (int32_t i = 0; i < output_count; ++i) {
    if (lows[i] >= 0) continue;
    const Lerp<S> lerp = axis.compute_lerp<S>(i);
    lows[i] = lerp.low;
    low_weights[i] = lerp.low_weight;
    high_weights[i] = lerp.high_weight;
  }
}

// Calls visit(T{}) with the type of the elements of `problem.src`, which accumulate in S.
template <class S, class Visit>
void visit_element_type(const LerpProblem& problem, const Visit& visit) {
  if constexpr (std::is_same_v<S, float>) {
    if (problem.dtype == DType::kHalf) return visit(c10::Half{});
    if (problem.dtype == DType::kBFloat16) return visit(c10::BFloat16{});
  }
  visit(S{});
}

// Unless `To` is `From`, one of them is float and the other has 16 bits.
template <class To, class From>
void convert_elements(To* dst, const From* src, int64_t count) {
  if constexpr (std::is_same_v<To, From>) {
    std::copy_n(src, count, dst);
  } else {
    constexpr int kLanes = Vec<float>::size();
    constexpr int kStep = 2 * kLanes;
    int64_t i = 0;
    for (; i + kStep <= count; i += kStep) {
      if constexpr (std::is_same_v<To, float>) {
        const auto [low, high] = at::vec::convert_to_float<From>(Vec<From>::loadu(src + i));
        low.store(dst + i);
        high.store(dst + i + kLanes);
      } else {
        at::vec::convert_from_float<To>(Vec<float>::loadu(src + i),
                                        Vec<float>::loadu(src + i + kLanes))
            .store(dst + i);
      }
    }
    std::copy(src + i, src + count, dst + i);
  }
}

// Transposes a square of kTileAlignment rows. The rows of `dst` may overlap, and are written in
// ascending order.
template <class S>
C10_ALWAYS_INLINE void transpose_square(S* dst, int64_t dst_pitch, const S* src,
                                        int64_t src_pitch) {
  S rows[kTileAlignment][kTileAlignment];
  at::vec::transpose_mxn<S, kTileAlignment, kTileAlignment>(src, src_pitch, rows[0],
                                                            kTileAlignment);
  TR_UNROLL
  for (int r = 0; r < kTileAlignment; ++r) {
    for (int k = 0; k < kTileAlignment; k += Vec<S>::size())
      Vec<S>::loadu(rows[r] + k).store(dst + r * dst_pitch + k);
  }
}

// Calls visit(tile_elements, tensor_offset, count) for each contiguous range of the tile in the
// tensor. In channels_last there is one range, and `tile_elements` is `copy.scratch`.
template <class S, class Visit>
void for_each_contiguous_range(const TileCopy<S>& copy, const Visit& visit) {
  const Tile<S> tile = copy.tile;
  const int64_t plane_size = copy.problem.src_plane_size();
  if (copy.problem.is_channels_last) {
    return visit(copy.scratch, (copy.sample * plane_size + copy.position) * tile.class_count,
                 tile.count * tile.class_count);
  }
  for (int64_t c = 0; c < tile.class_count; ++c)
    visit(tile.values + c * tile.pitch(),
          (copy.sample * tile.class_count + c) * plane_size + copy.position, tile.count);
}

// Calls visit(tile_square, scratch_square) for the squares that cover a channels_last tile. The
// square of the last classes extends into the next pixel, so it precedes that of the first classes.
template <class S, class Visit>
C10_ALWAYS_INLINE void for_each_square(const TileCopy<S> copy, const Visit& visit) {
  const Tile<S> tile = copy.tile;
  const int64_t last_class = (tile.class_count - 1) / kTileAlignment * kTileAlignment;
  for (int64_t x = 0; x < tile.count; x += kTileAlignment) {
    for (int64_t c = last_class; c >= 0; c -= kTileAlignment)
      visit(tile.values + c * tile.pitch() + x, copy.scratch + x * tile.class_count + c);
  }
}

template <class S>
[[gnu::flatten]] void load_tile(const TileCopy<S>& copy) {
  visit_element_type<S>(copy.problem, [&](auto zero) {
    const auto* const src = static_cast<const decltype(zero)*>(copy.problem.src);
    for_each_contiguous_range(copy, [&](S* elements, int64_t offset, int64_t count) {
      convert_elements(elements, src + offset, count);
    });
  });
  if (!copy.problem.is_channels_last) return;
  for_each_square(copy, [tile = copy.tile](S* tile_square, const S* scratch_square) {
    transpose_square(tile_square, tile.pitch(), scratch_square, tile.class_count);
  });
}

template <class S>
[[gnu::flatten]] void store_tile(void* dst, const TileCopy<S>& copy) {
  if (copy.problem.is_channels_last) {
    for_each_square(copy, [tile = copy.tile](const S* tile_square, S* scratch_square) {
      transpose_square(scratch_square, tile.class_count, tile_square, tile.pitch());
    });
  }
  visit_element_type<S>(copy.problem, [&](auto zero) {
    for_each_contiguous_range(copy, [&](const S* elements, int64_t offset, int64_t count) {
      convert_elements(static_cast<decltype(zero)*>(dst) + offset, elements, count);
    });
  });
}

#ifdef TR_BYTE_VECTORS
// Requires !resize.lerps.skips_sources. The low taps of a subvector of outputs then lie in one
// subvector of sources, from which a byte shuffle selects them. The high taps are one element
// later.
void interpolate_windows(const ColumnResize<float> resize) {
  constexpr int64_t kSubvectorLanes = kSubvectorBytes / sizeof(float);
  constexpr int32_t kFirstLaneBytes = 0x03020100;
  for (int32_t x = 0; x < resize.outputs.count; x += Vec<float>::size()) {
    const int32_t output = resize.first_output + x;
    const auto lows = load_unaligned<Vector>(resize.lerps.lows + output);
    const Lanes<int32_t> lanes = view_lanes<int32_t>(lows) - view_lanes<int32_t>(shuffle_bytes(
                                                                 lows, broadcast(kFirstLaneBytes)));
    const Vector indices = view_vector(lanes * 0x04040404 + kFirstLaneBytes);
    int32_t windows[kSubvectorCount];
    for (int k = 0; k < kSubvectorCount; ++k)
      windows[k] = resize.lerps.lows[output + k * kSubvectorLanes] - resize.first_source;
    const auto load_taps = [&](const float* sources) {
      const auto load_window = [&](int k) {
        return load_unaligned<Subvector>(sources + windows[k]);
      };
      return view_floats<float>(shuffle_bytes(concat_subvectors(load_window), indices));
    };
    const auto low_weights = Vec<float>::loadu(resize.lerps.low_weights + output);
    const auto high_weights = Vec<float>::loadu(resize.lerps.high_weights + output);
    const Vec<float> has_high = high_weights != Vec<float>(0);
    for (int64_t c = 0; c < resize.outputs.class_count; ++c) {
      const float* const sources = resize.sources.values + c * resize.sources.pitch();
      at::vec::fmadd(high_weights, load_taps(sources + 1) & has_high,
                     low_weights * load_taps(sources))
          .store(resize.outputs.values + c * resize.outputs.pitch() + x);
    }
  }
}
#endif

template <class S>
void interpolate_columns(const ColumnResize<S>& resize) {
  const auto [lerps, sources, first_source, outputs, first_output] = resize;
#ifdef TR_BYTE_VECTORS
  if constexpr (std::is_same_v<S, float>) {
    if (!lerps.skips_sources) return interpolate_windows(resize);
  }
#endif
  for (int64_t c = 0; c < outputs.class_count; ++c) {
    for (int32_t x = 0; x < outputs.count; ++x) {
      const int32_t output = first_output + x;
      const S* const taps =
          sources.values + c * sources.pitch() + (lerps.lows[output] - first_source);
      const S high_weight = lerps.high_weights[output];
      outputs.values[c * outputs.pitch() + x] =
          high_weight != 0 ? lerps.low_weights[output] * taps[0] + high_weight * taps[1] : taps[0];
    }
  }
}

// A lane owns a class, so the outputs are transposed before the sums and the sources after them.
template <class S>
[[gnu::flatten]] void add_columns(const ColumnResize<S>& resize) {
  using Classes = at::vec::VectorizedN<S, kTileAlignment / Vec<S>::size()>;
  const auto [lerps, sources, first_source, outputs, first_output] = resize;
  const int32_t* const intervals = lerps.intervals + first_source;
  for (int64_t c = 0; c < sources.class_count; c += kTileAlignment) {
    S terms[kTileAlignment][kTileAlignment];
    S sums[kTileAlignment][kTileAlignment] = {};
    Classes carry(S{0});
    uint32_t x = 0;
    // Source -1 is not stored, but its interval has terms for source 0.
    for (int32_t source = first_source > 0 ? -1 : 0; source < sources.count; ++source) {
      Classes sum = std::exchange(carry, Classes(S{0}));
      for (const uint32_t end = intervals[source + 1] - first_output; x < end; ++x) {
        if (x % kTileAlignment == 0)
          transpose_square(terms[0], kTileAlignment, outputs.values + c * outputs.pitch() + x,
                           outputs.pitch());
        const Classes term = Classes::loadu(terms[x % kTileAlignment]);
        sum = sum + Classes(lerps.low_weights[first_output + x]) * term;
        if (const S weight = lerps.high_weights[first_output + x]; weight != 0)
          carry = carry + Classes(weight) * term;
      }
      if (source < 0) continue;
      const int32_t lane = source % kTileAlignment;
      sum.store(sums[lane]);
      if (lane == kTileAlignment - 1 || source == sources.count - 1)
        transpose_square(sources.values + c * sources.pitch() + (source - lane), sources.pitch(),
                         sums[0], kTileAlignment);
    }
  }
}

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
