// The steps that resample_tiled_kernel and resample_channels_kernel share: filtering the taps of a
// group of rows, and storing a group's results.
#pragma once

#include "cuda/resample/tables.cuh"

namespace torch_resize::cuda {

// A thread's sums: kCount elements in each row of a group.
template <class T, int kCount>
struct GroupSums {
  AlignedVector<Acc<T>, kCount> rows[kGroup] = {};
};

// Accumulates GroupSums. With kKeepsConstants, it also tracks whether all taps of each sum are
// equal.
template <class T, int kCount, bool kKeepsConstants>
struct GroupAccumulator {
  using Common = CommonValues<Acc<T>, kCount, kKeepsConstants>;

  GroupSums<T, kCount> sums;
  Common common[kGroup];

  __device__ GroupSums<T, kCount> get_sums() const {
    GroupSums<T, kCount> result = sums;
#pragma unroll
    for (int r = 0; r < kGroup; ++r) common[r].replace_sums(result.rows[r]);
    return result;
  }
};

// Loads a thread's kCount elements of a row as one aligned vector.
template <class T, int kElements>
struct VectorReader {
  static constexpr int kCount = kElements;
  using Terms = AlignedVector<T, kCount>;

  __device__ Terms read_terms(const T* start, int32_t row) const {
    return load_global<Terms>(reinterpret_cast<const char*>(advance_pointer(start, row)));
  }
  __device__ static AlignedVector<Acc<T>, kCount> upcast_terms(const Terms& terms) {
    return upcast_to_acc(terms);
  }
  __device__ void prefetch_row(const T* start, int32_t row) const {
    prefetch_l2(reinterpret_cast<const char*>(advance_pointer(start, row)));
  }
};

template <class T>
using WideReader = VectorReader<T, kMaxWordBytes / sizeof(T)>;

// Loads a thread's kCount elements of a row one by one, from any offsets.
template <class T>
struct ElementReader {
  static constexpr int kCount = 4;
  struct Terms {
    T values[kCount];
  };

  int32_t offsets[kCount];
  int32_t prefetched;  // The prefetch offset. Together, the threads cover each sector of the row.

  __device__ Terms read_terms(const T* start, int32_t row) const {
    Terms terms;
#pragma unroll
    for (int e = 0; e < kCount; ++e)
      terms.values[e] =
          load_global<T>(reinterpret_cast<const char*>(advance_pointer(start, row + offsets[e])));
    return terms;
  }
  __device__ static AlignedVector<Acc<T>, kCount> upcast_terms(const Terms& terms) {
    AlignedVector<Acc<T>, kCount> wide;
#pragma unroll
    for (int e = 0; e < kCount; ++e) wide.values[e] = upcast_to_acc(terms.values[e]);
    return wide;
  }
  __device__ void prefetch_row(const T* start, int32_t row) const {
    prefetch_l2(reinterpret_cast<const char*>(advance_pointer(start, row + prefetched)));
  }
};

// Computes sums += weight * terms. A zero `weight` is skipped, so it propagates no NaN.
template <class S, int kCount>
__device__ void add_weighted(AlignedVector<S, kCount>& sums, S weight,
                             const AlignedVector<S, kCount>& terms) {
  if (weight == 0) return;
#pragma unroll
  for (int e = 0; e < kCount; ++e) sums.values[e] = fma(weight, terms.values[e], sums.values[e]);
}

// Up to kTaps taps of a second axis, the columns or the depth. A thread sums these taps before it
// applies the weights of the four rows, so each tap costs one multiplication instead of four. With
// kTaps = 0 there is no such axis.
template <class T, int kTaps>
struct InnerTaps {
  const T* start;
  int32_t offsets[kTaps > 0 ? kTaps : 1];
  Acc<T> weights[kTaps > 0 ? kTaps : 1];

  __device__ explicit InnerTaps(const T* start)
      : start(keep_in_register(start)), offsets{0}, weights{1} {}

  // Loads taps [first, first + kTaps) of the tap range, and multiplies their weights by `factor`.
  __device__ InnerTaps(const Geometry& geometry, const T* start, const TapRange& tap_range,
                       int32_t stride, int first, Acc<T> factor)
      : start(keep_in_register(start)) {
    const auto tap_weights = load_wide<kTaps>(static_cast<const Acc<T>*>(geometry.weight_vectors) +
                                              (size_t{4} * tap_range.weight_vector + first));
#pragma unroll
    for (int t = 0; t < kTaps; ++t) {
      offsets[t] = (tap_range.first + std::min(first + t, tap_range.count - 1)) * stride;
      weights[t] = factor * tap_weights.values[t];
    }
  }
};

// Adds the next kRows taps of a group's tap range, with all their loads in flight together.
// `remaining_count` is the number of unprocessed taps, including these kRows.
template <int kRows, bool kSparse, class Accumulator, class T, int kTaps, class Reader>
__device__ void add_row_batch(Accumulator& accumulator, const Geometry& geometry,
                              const Reader& reader, const InnerTaps<T, kTaps>& inner,
                              const Vec4<Acc<T>>* weight_vectors, const int32_t* row_taps,
                              int32_t offset, int32_t stride, int remaining_count) {
  constexpr int kLoads = kTaps > 0 ? kTaps : 1;
  typename Reader::Terms terms[kRows][kLoads];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const int32_t row = kSparse ? row_taps[r] * stride : offset + r * stride;
#pragma unroll
    for (int t = 0; t < kLoads; ++t)
      terms[r][t] = reader.read_terms(inner.start, row + inner.offsets[t]);
  }
  if (!kSparse && remaining_count > kRows) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int32_t row = offset + std::min(kRows + r, remaining_count - 1) * stride;
#pragma unroll
      for (int t = 0; t < kLoads; ++t) reader.prefetch_row(inner.start, row + inner.offsets[t]);
    }
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const Vec4<Acc<T>> weights = load_wide<4>(weight_vectors[r].values);
    AlignedVector<Acc<T>, Reader::kCount> row{};
    typename Accumulator::Common common;
    if constexpr (kTaps == 0) {
      row = Reader::upcast_terms(terms[r][0]);
      common.add_taps(row);
    } else {
#pragma unroll
      for (int t = 0; t < kTaps; ++t) {
        add_weighted(row, inner.weights[t], Reader::upcast_terms(terms[r][t]));
        if (inner.weights[t] != 0) common.add_taps(Reader::upcast_terms(terms[r][t]));
      }
    }
#pragma unroll
    for (int g = 0; g < kGroup; ++g) {
      add_weighted(accumulator.sums.rows[g], weights.values[g], row);
      if (weights.values[g] != 0) accumulator.common[g] += common;
    }
  }
}

// Adds taps [begin, end) of a group's tap range. inner.start must point into row tap_range.first of
// src.
template <class Accumulator, class T, int kTaps, class Reader>
__device__ void add_rows(Accumulator& accumulator, const Geometry& geometry, const Reader& reader,
                         const InnerTaps<T, kTaps>& inner, const TapRange& tap_range, int begin,
                         int end) {
  constexpr int kRows = kTaps == 0 ? 4 : 4 / (kTaps > 0 ? kTaps : 1);
  const int32_t stride = tap_range.step * geometry.rows.src_stride;
  const Vec4<Acc<T>>* weight_vectors =
      static_cast<const Vec4<Acc<T>>*>(geometry.weight_vectors) + (tap_range.weight_vector + begin);
  const int32_t* row_taps = geometry.row_taps + (tap_range.weight_vector + begin);
  int32_t offset = begin * stride;
  int remaining_count = end - begin;
  const auto add_batch = [&](auto rows, auto sparse) {
    add_row_batch<rows.value, sparse.value>(accumulator, geometry, reader, inner, weight_vectors,
                                            row_taps, offset, stride, remaining_count);
    weight_vectors += rows.value;
    row_taps += rows.value;
    offset += rows.value * stride;
    remaining_count -= rows.value;
  };
  using One = std::integral_constant<int, 1>;
  using Batch = std::integral_constant<int, kRows>;
  if (geometry.row_taps) {
#pragma unroll 1
    while (remaining_count >= kRows) add_batch(Batch{}, std::true_type{});
#pragma unroll 1
    while (kRows > 1 && remaining_count > 0) add_batch(One{}, std::true_type{});
    return;
  }
#pragma unroll 1
  while (remaining_count >= kRows) add_batch(Batch{}, std::false_type{});
  if (kRows > 2 && remaining_count >= 2)
    add_batch(std::integral_constant<int, 2>{}, std::false_type{});
  if (kRows > 1 && remaining_count >= 1) add_batch(One{}, std::false_type{});
}

// The location in dst of a group of rows.
struct alignas(16) GroupTarget {
  int64_t offset;
  int32_t rows;     // The row count: kGroup, except possibly in the last group.
  uint32_t filled;  // A bitmask of the rows that are set to the fill value.

  __device__ static GroupTarget make_target(const Geometry& geometry, int64_t plane, int group,
                                            const TapRange& rows, bool all_filled) {
    return {plane + int64_t{group} * kGroup * geometry.rows.dst_stride,
            std::min(geometry.rows.size - group * kGroup, int{kGroup}),
            all_filled ? ~0U : rows.filled};
  }
};

// Sets the sums to the fill value in the target's filled rows, and for each of the kCount elements
// whose bit is set in `filled`.
template <class T, int kCount>
__device__ void apply_fill(GroupSums<T, kCount>& sums, const Geometry& geometry,
                           const GroupTarget& target, uint32_t filled) {
  if (!geometry.fills) return;
  const Acc<T> fill =
      sizeof(T) == sizeof(double) ? static_cast<Acc<T>>(geometry.fill) : geometry.float_fill;
#pragma unroll
  for (int r = 0; r < kGroup; ++r) {
    const uint32_t mask = target.filled >> r & 1 ? ~0U : filled;
#pragma unroll
    for (int e = 0; e < kCount; ++e)
      sums.rows[r].values[e] = mask >> e & 1 ? fill : sums.rows[r].values[e];
  }
}

// Stores an aligned vector in each row of a group, `row_offset` elements from the row's start.
// The launcher must select kSupportsStore if geometry.store is enabled, which requires kCount == 1.
template <bool kSupportsStore, class T, int kCount>
__device__ void store_group(const GroupSums<T, kCount>& sums, const Geometry& geometry,
                            const GroupTarget& target, int32_t row_offset) {
  using Vector = AlignedVector<T, kCount>;
  const int64_t first = target.offset + row_offset;
  const int32_t stride = geometry.rows.dst_stride;
  if constexpr (kSupportsStore && sizeof(T) < sizeof(double)) {
    if (geometry.store.is_enabled()) {
      return visit_store(geometry.store, [&](const auto& write) {
#pragma unroll
        for (int r = 0; r < kGroup; ++r) {
          const StoreIndex index(first + r * stride);
          if (r < target.rows) write(index.pixel_offset, index.channel, sums.rows[r].values[0]);
        }
      });
    }
  }
  if (std::is_class_v<T> && geometry.is_pass) {
#pragma unroll
    for (int r = 0; r < kGroup; ++r) {
      if (r < target.rows)
        store_wide(reinterpret_cast<Acc<T>*>(geometry.dst) + first + r * stride, sums.rows[r]);
    }
    return;
  }
  Vector values[kGroup];
#pragma unroll
  for (int r = 0; r < kGroup; ++r) values[r] = downcast_from_acc<T>(sums.rows[r]);
  if (geometry.addend) {
    const T* const addend = reinterpret_cast<const T*>(geometry.addend) + first;
#pragma unroll
    for (int r = 0; r < kGroup; ++r) {
      values[r] = add_rounded(load_global<Vector>(reinterpret_cast<const char*>(
                                  advance_pointer(addend, std::min(r, target.rows - 1) * stride))),
                              values[r]);
    }
  }
  T* const dst = keep_in_register(reinterpret_cast<T*>(geometry.dst) + first);
#pragma unroll
  for (int r = 0; r < kGroup; ++r) {
    if (r == 0 || r < target.rows)
      store_global(reinterpret_cast<char*>(advance_pointer(dst, r * stride)), values[r]);
  }
}

}  // namespace torch_resize::cuda
