// Copies between a tile's buffers and tensors of any layout. loops.inc.h includes this file.

// Converts `value` to T. uint8 results are rounded and saturated.
template <class T, class S>
T convert_element(S value) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    return round_and_saturate<T>(value);
  } else {
    return value;
  }
}

template <class Src, class Dst>
void copy_elements(const Src* __restrict src, int64_t src_stride, Dst* __restrict dst,
                   int64_t dst_stride, int64_t count) {
  visit_stride(src_stride, [&](auto src_step) {
    visit_stride(dst_stride, [&](auto dst_step) {
      for (int64_t i = 0; i < count; ++i)
        dst[i * dst_step] = convert_element<Dst>(src[i * src_step]);
    });
  });
}

// Returns whether `planes` has positions of exactly `channel_count` contiguous channels.
inline bool is_packed(const Planes& planes, int64_t channel_count) {
  return planes.channel_stride == 1 && planes.position_stride == channel_count;
}

// Copies kCount rows of `planar` to packed channels if kPacks, and otherwise in reverse. With these
// constant strides, the compiler uses shuffles.
template <bool kPacks, int kCount, class T, class S>
void transpose_points(TileTable<S> planar, T* packed, int64_t point_count) {
#pragma omp simd
  for (int64_t i = 0; i < point_count; ++i) {
    TR_UNROLL
    for (int c = 0; c < kCount; ++c) {
      if constexpr (kPacks) {
        packed[i * kCount + c] = convert_element<T>(planar[c][i]);
      } else {
        planar[c][i] = packed[i * kCount + c];
      }
    }
  }
}

// Copies the channels [begin, end) of tile.staged_output to `output` if kStores, and otherwise in
// reverse. `output` is from get_tile_output(), and has elements of type T.
template <bool kStores, class T, class S>
TR_FLATTEN void copy_staged_output(const WarpTile<S>& tile, const Planes output, int64_t begin,
                                   int64_t end) {
  const Planes staged = tile.staged_output;
  const int64_t point_count = tile.point_count;
  if (staged.position_stride == 1 && end > 1 && end <= kWarpBlockChannels &&
      is_packed(output, end)) {
    return visit_constant<2, 3, kWarpBlockChannels>(static_cast<int>(end), [&](auto count) {
      transpose_points<kStores, decltype(count)::value>(
          TileTable<S>{static_cast<S*>(staged.data), staged.channel_stride},
          static_cast<T*>(output.data), point_count);
    });
  }
  const auto copy_row = [&](int64_t channel, int64_t point, int64_t Planes::* stride,
                            int64_t count) {
    S* const buffer = staged.get_address<S>(0, channel, point);
    T* const tensor = output.get_address<T>(0, channel, point);
    if constexpr (kStores) {
      copy_elements(buffer, staged.*stride, tensor, output.*stride, count);
    } else {
      copy_elements(tensor, output.*stride, buffer, staged.*stride, count);
    }
  };
  if (staged.channel_stride == 1 && output.channel_stride == 1) {
    for (int64_t i = 0; i < point_count; ++i)
      copy_row(begin, i, &Planes::channel_stride, end - begin);
  } else {
    for (int64_t c = begin; c < end; ++c) copy_row(c, 0, &Planes::position_stride, point_count);
  }
}

// Returns the part of problem.output that starts at the tile's sample and first point.
template <class T, class S>
Planes get_tile_output(const WarpProblem& problem, const WarpTile<S>& tile) {
  Planes output = problem.output;
  output.data = output.get_address<T>(tile.sample, 0, tile.first_point);
  return output;
}

// Returns get_tile_output(), or a copy of its channels [begin, end) if the tile stages it.
template <class S>
Planes stage_grad_output(const WarpProblem& problem, const WarpTile<S>& tile, int64_t begin,
                         int64_t end) {
  const Planes output = get_tile_output<S>(problem, tile);
  if (!tile.staged_output.data) return output;
  copy_staged_output<false, S>(tile, output, begin, end);
  return tile.staged_output;
}
