// The work of one thread of resample_sliding_window_kernel within a row: finding the taps of its
// elements, filtering a row of src, and storing a row of dst.
#pragma once

#include "cuda/resample/streaming/sliding_window.cuh"

namespace torch_resize::cuda {

template <int kCount>
using Sums = AlignedVector<float, kCount>;

// Returns the taps of `index`, with their weights multiplied by `scale`.
template <int kTaps, bool kComputes>
__device__ WindowTaps<kTaps> get_window_taps(const WindowAxis& axis, uint32_t sample_start,
                                             int index, float scale) {
  WindowTaps<kTaps> taps{};
  if constexpr (kComputes) {
    taps.first = axis.linear.compute_weights(index, taps.weights);
  } else {
    taps = load_struct(static_cast<const WindowTaps<kTaps>*>(axis.table) + (sample_start + index));
  }
#pragma unroll
  for (int t = 0; t < kTaps; ++t) taps.weights[t] *= scale;
  return taps;
}

template <int kTaps>
__device__ bool has_zero(const float (&weights)[kTaps]) {
  bool found = false;
#pragma unroll
  for (int t = 0; t < kTaps; ++t) found |= weights[t] == 0;
  return found;
}

// Returns the sum of weights[t] * get_term(t). kSkipsZeros skips the terms of weight 0, so that
// they propagate no NaN. With kKeepsConstants, a sum of equal terms is replaced by their value.
template <bool kSkipsZeros, bool kKeepsConstants, int kCount, int kTaps, class Term>
__device__ Sums<kCount> compute_weighted_sum(const float (&weights)[kTaps], const Term& get_term) {
  Sums<kCount> sums{};
  CommonValues<float, kCount, kKeepsConstants && kSkipsZeros> common;
#pragma unroll
  for (int t = 0; t < kTaps; ++t) {
    const Sums<kCount> terms = get_term(t);
    if (kSkipsZeros && weights[t] == 0) continue;
#pragma unroll
    for (int e = 0; e < kCount; ++e)
      sums.values[e] = fma(weights[t], terms.values[e], sums.values[e]);
    common.add_taps(terms);
  }
  common.replace_sums(sums);
  if constexpr (kKeepsConstants && !kSkipsZeros) {
#pragma unroll
    for (int e = 0; e < kCount; ++e) {
      bool is_constant = true;
#pragma unroll
      for (int t = 1; t < kTaps; ++t) is_constant &= get_term(t).values[e] == get_term(0).values[e];
      if (is_constant) sums.values[e] = get_term(0).values[e];
    }
  }
  return sums;
}

// The compile-time form of WindowVariant.
template <class Element, int kTapCount, WindowAccess kAccess, bool kStaged, bool kDepth,
          bool kConstants, int kElements>
struct WindowTraits {
  using T = Element;
  static constexpr int kTaps = kTapCount;
  static constexpr int kCount = kElements;
  static constexpr int kLoadWidth = kAccess == WindowAccess::kChannels ? kWindowChannelVector : 1;
  static constexpr int kStoreWidth = get_store_width(kAccess, sizeof(T));
  static constexpr int kLoads = kCount / kLoadWidth;
  static constexpr int kStores = kCount / kStoreWidth;
  static constexpr bool kIsStaged = kStaged;
  static constexpr bool kHasDepth = kDepth;
  static constexpr bool kKeepsConstants = kConstants;

  // The address of a row. Offsets from it are in bytes if kIsStaged, and otherwise in elements.
  using Row = std::conditional_t<kIsStaged, SharedAddress, T*>;

  template <int kWidth>
  __device__ static AlignedVector<T, kWidth> load_vector(Row row, int32_t offset) {
    if constexpr (kIsStaged) {
      return load_shared<AlignedVector<T, kWidth>>(row + offset);
    } else {
      return load_global<AlignedVector<T, kWidth>>(
          reinterpret_cast<const char*>(advance_pointer(row, offset)));
    }
  }

  __device__ static char* get_pointer(Row row, int32_t offset) {
    if constexpr (kIsStaged) {
      return to_pointer<char>(row + offset);
    } else {
      return reinterpret_cast<char*>(advance_pointer(row, offset));
    }
  }
};

// The elements that a thread owns in each row, and their taps.
template <class Traits>
struct WindowColumns {
  using T = typename Traits::T;
  using Row = typename Traits::Row;
  static constexpr int kTaps = Traits::kTaps;
  static constexpr int kCount = Traits::kCount;
  static constexpr int kLoads = Traits::kLoads;
  static constexpr int kLoadWidth = Traits::kLoadWidth;
  static constexpr int kStoreWidth = Traits::kStoreWidth;

  int32_t sources[kLoads];  // The offset of each first tap in a row of the tile's first plane.
  float weights[kLoads][kTaps];
  int32_t targets[Traits::kStores];
  uint32_t filled = 0;  // A bitmask of the loads whose results are set to the fill value.
  bool has_zero_weight = false;

  // Stores are interleaved among the threads. A store that would be outside the tile is clamped and
  // duplicates another store, which avoids a bounds check.
  template <bool kComputes>
  __device__ void init_taps(const WindowParams& params, const StreamTile& tile,
                            IndexRange src_columns) {
    const StreamTiling& tiling = params.tiling;
    const Geometry& geometry = tiling.geometry;
#pragma unroll
    for (int v = 0; v < kLoads; ++v) {
      const int store = v * kLoadWidth / kStoreWidth;
      uint32_t index = threadIdx.x + store * blockDim.x;
      const int first = std::min(params.stores_per_plane.pop_remainder(index) * kStoreWidth,
                                 tile.elements.count - kStoreWidth);
      const int plane = std::min<int>(index, tile.plane_count - 1);
      uint32_t column = tile.elements.first + first + v * kLoadWidth % kStoreWidth;
      const int channel = geometry.channels.count.pop_remainder(column);
      const auto taps = get_window_taps<kTaps, kComputes>(
          params.columns(), tile.sample * geometry.columns.size, column, kFirstWeightScale<T>);
#pragma unroll
      for (int t = 0; t < kTaps; ++t) weights[v][t] = taps.weights[t];
      filled |= taps.is_filled << v;
      has_zero_weight |= has_zero(taps.weights);
      int32_t target;
      if constexpr (Traits::kIsStaged) {
        // The clamp prevents loads outside the stage if the host's TapBounds are incorrect.
        const int tap = std::clamp(taps.first - src_columns.first, 0, src_columns.count - kTaps);
        sources[v] = plane * params.loader.layout.segment_pitch + tap * params.column_pitch +
                     channel * sizeof(T);
        target = plane * params.dst_stages.segment_pitch + first * sizeof(T);
      } else {
        sources[v] = plane * tiling.src_plane_stride + taps.first * params.column_pitch +
                     channel * geometry.channels.src_stride;
        target = plane * tiling.dst_plane_stride + column * geometry.columns.dst_stride +
                 channel * geometry.channels.dst_stride;
      }
      sources[v] = keep_in_register(sources[v]);
      if (v * kLoadWidth % kStoreWidth == 0) targets[store] = keep_in_register(target);
    }
  }

  // Returns one row of src, filtered to the width of dst.
  __device__ Sums<kCount> filter_row(Row row, int32_t column_pitch) const {
    const auto sum_taps = [&](auto skips_zeros, int32_t pitch) {
      AlignedVector<Sums<kLoadWidth>, kLoads> sums;
#pragma unroll
      for (int v = 0; v < kLoads; ++v) {
        sums.values[v] =
            compute_weighted_sum<skips_zeros.value, Traits::kKeepsConstants, kLoadWidth>(
                weights[v], [&](int t) {
                  return upcast_scaled(
                      Traits::template load_vector<kLoadWidth>(row + t * pitch, sources[v]));
                });
      }
      return bit_cast<Sums<kCount>>(sums);
    };
    // Skipping zeros costs a comparison for each tap. It affects only the test for equal terms, and
    // a NaN sum, which may result from 0 * infinity.
    if (!Traits::kKeepsConstants || !has_zero_weight) {
      // A global load can encode only a compile-time offset as an immediate operand.
      const Sums<kCount> sums = !Traits::kIsStaged && kLoadWidth == 1 && column_pitch == 1
                                    ? sum_taps(std::false_type{}, 1)
                                    : sum_taps(std::false_type{}, column_pitch);
      bool has_nan = false;
#pragma unroll
      for (int e = 0; e < kCount; ++e) has_nan |= sums.values[e] != sums.values[e];
      if (Traits::kKeepsConstants || sizeof(T) == 1 || __builtin_expect(!has_nan, true))
        return sums;
      // The fence makes the compiler load the terms again, instead of holding them in registers.
      __threadfence_block();
    }
    return sum_taps(std::true_type{}, column_pitch);
  }

  // Applies the fill value, and the addend unless dst is staged.
  __device__ void apply_epilogue(Sums<kCount>& sums, const WindowParams& params, Row row,
                                 bool is_row_filled) const {
    using Vector = AlignedVector<T, kCount>;
    const uint32_t mask = is_row_filled ? ~0U : filled;
#pragma unroll
    for (int e = 0; e < kCount; ++e) {
      if (mask >> e / kLoadWidth & 1) sums.values[e] = params.tiling.geometry.float_fill;
    }
    if constexpr (!Traits::kIsStaged && sizeof(T) > 1) {
      if (params.addend_offset == 0) return;
      Vector addends;
#pragma unroll
      for (int e = 0; e < kCount; ++e) {
        addends.values[e] = load_global<T>(
            Traits::get_pointer(row, targets[e / kStoreWidth]) + params.addend_offset,
            e % kStoreWidth);
      }
      sums = upcast_to_acc(add_rounded(addends, downcast_from_acc<T>(sums)));
    }
  }

  __device__ void store_row(Row row, const Sums<kCount>& sums, bool has_aligned_stores) const {
    const auto parts = bit_cast<AlignedVector<Sums<kStoreWidth>, Traits::kStores>>(sums);
    if (kStoreWidth == kLoadWidth || has_aligned_stores) {
#pragma unroll
      for (int s = 0; s < Traits::kStores; ++s)
        store_global(Traits::get_pointer(row, targets[s]), downcast_from_acc<T>(parts.values[s]));
    } else {
#pragma unroll
      for (int e = 0; e < kCount; ++e) {
        store_global(Traits::get_pointer(row, targets[e / kStoreWidth]),
                     downcast_from_acc<T>(sums.values[e]), e % kStoreWidth);
      }
    }
  }
};

}  // namespace torch_resize::cuda
