// The implementation of loops.h. One source file for each instruction set includes it, inside that
// set's namespace and after its header in cpu/simd.
#include "cpu/resample/sums.inc.h"

#ifdef TR_BYTE_VECTORS
#include "cpu/resample/halve.inc.h"
#endif

// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Covers `length` elements, at least one vector, by calls of visit(index, vector count). The count
// is a compile-time constant: kMaxCount or 1. The last vector may overlap the previous vector.
template <class S, int kMaxCount, class Visit>
C10_ALWAYS_INLINE void for_each_vector(int64_t length, const Visit& visit) {
  constexpr int64_t kLanes = Vec<S>::size();
  int64_t k = 0;
  for (; k + kMaxCount * kLanes <= length; k += kMaxCount * kLanes) visit(k, Constant<kMaxCount>());
  for (; k < length; k += kLanes) visit(std::min(k, length - kLanes), Constant<1>());
}

// Calls visit(taps, count), where the compile-time constant `count` is taps.count if that is 1, 2
// or 4 and TR_BYTE_VECTORS is defined, and otherwise kAnyTapCount.
template <class S, class Visit>
C10_ALWAYS_INLINE void visit_taps(TapRange<S> taps, const Visit& visit) {
#ifdef TR_BYTE_VECTORS  // at::vec's generic vectors compile too slowly for these specializations.
  const auto visit_copy = [&](auto count) C10_ALWAYS_INLINE_ATTRIBUTE {
    // No store can alias a local copy, so the taps stay in registers.
    Tap<S> copy[count()];
    for (int k = 0; k < count(); ++k) copy[k] = {taps[k].offset, taps[k].weight};
    visit(TapRange<S>{copy, count()}, count);
  };
  if (taps.count == 1) return visit_copy(Constant<1>());
  if (taps.count == 2) return visit_copy(Constant<2>());
  if (taps.count == 4) return visit_copy(Constant<4>());
#endif
  visit(taps, Constant<kAnyTapCount>());
}

enum class Prefetch : uint8_t { kNone, kSrc, kDst };

// Writes the weighted sums of `length` consecutive elements, rounded to Result.
template <int kTaps, bool kPreservesConstants, Prefetch kPrefetch, class Result, class T, class S>
C10_ALWAYS_INLINE void filter_elements(Result* dst, const T* src, int64_t length, TapRange<S> taps,
                                       int64_t prefetch_distance = 0) {
  if (length < Vec<S>::size()) {
    for (int64_t k = 0; k < length; ++k)
      dst[k] = compute_element<kPreservesConstants, Result>(src + k, taps);
    return;
  }
  // Compute kMaxCount independent vectors of sums per iteration to hide the addition latency.
  constexpr int kMaxCount = kTaps == kAnyTapCount && !kPreservesConstants ? 8 : 4;
  for_each_vector<S, kMaxCount>(length, [&](int64_t k, auto count) C10_ALWAYS_INLINE_ATTRIBUTE {
    constexpr size_t kBytes = decltype(count)::value * Vec<S>::size() * sizeof(Result);
    for (size_t at = 0; kPrefetch == Prefetch::kDst && at < kBytes; at += kCacheLineBytes)
      prefetch(dst + k, prefetch_distance + at);
    write_sums<count(), kTaps, kPreservesConstants, kPrefetch == Prefetch::kSrc>(
        dst + k, src + k, taps, prefetch_distance);
  });
}

template <bool kPreservesConstants, class T, class S>
void filter_src_rows(S* sums, const T* src, const std::vector<ElementRange>& ranges,
                     TapRange<S> any_taps, int64_t prefetch_distance) {
  visit_taps(any_taps, [&](TapRange<S> taps, auto count) C10_ALWAYS_INLINE_ATTRIBUTE {
    for (const auto [offset, length] : ranges) {
      filter_elements<count(), kPreservesConstants, Prefetch::kSrc>(sums, src + offset, length,
                                                                    taps, prefetch_distance);
      sums += length;
    }
  });
}

template <bool kPreservesConstants, Prefetch kPrefetch, class Result, class S>
void filter_buffered_rows(Result* dst, const S* buffer, int64_t length, TapRange<S> any_taps) {
  visit_taps(any_taps, [&](TapRange<S> taps, auto count) C10_ALWAYS_INLINE_ATTRIBUTE {
    filter_elements<count(), kPreservesConstants, kPrefetch>(dst, buffer, length, taps,
                                                             kWritePrefetchBytes);
  });
}

template <class T, class S>
void store_sums(T* dst, const T* addend, const std::vector<ElementRange>& ranges, const S* sums) {
  for (const ElementRange& range : ranges) {
    T* const results = dst + range.offset;
    const T* const addends = addend ? addend + range.offset : nullptr;
    if (range.length < Vec<S>::size()) {
      for (int64_t k = 0; k < range.length; ++k) {
        const T value = round_sum<T>(sums[k]);
        results[k] = addends ? static_cast<T>(addends[k] + value) : value;
      }
    } else {
      constexpr int kMaxCount = kCacheLineBytes / sizeof(T) / Vec<S>::size();
      for_each_vector<S, kMaxCount>(range.length, [&](int64_t k, auto count) {
        Vecs<S, count()> vectors;
        TR_UNROLL
        for (size_t v = 0; v < std::tuple_size_v<decltype(vectors)>; ++v)
          vectors[v] = Vec<S>::loadu(sums + k + v * Vec<S>::size());
        prefetch(results + k, kWritePrefetchBytes);
        store_rounded(results + k, vectors, addends ? addends + k : nullptr);
      });
    }
    sums += range.length;
  }
}

template <bool kPreservesConstants, class T, class S>
void filter_columns(S* sums, const T* row, const TapTable<S>& table, int64_t width) {
  const Tap<S>* const all_taps = table.taps.data();
  const int64_t* const end = &table.starts.back();
  const auto for_each_column = [&](const auto& filter) C10_ALWAYS_INLINE_ATTRIBUTE {
    for (const int64_t* start = table.starts.data(); start < end; ++start, sums += width)
      filter(TapRange<S>{all_taps + start[0], start[1] - start[0]});
  };
  const auto filter_vectors = [&](auto count) C10_ALWAYS_INLINE_ATTRIBUTE {
    constexpr int kCount = count();
    for_each_column([&](TapRange<S> taps) C10_ALWAYS_INLINE_ATTRIBUTE {
      write_sums<kCount, kAnyTapCount, kPreservesConstants>(sums, row, taps);
    });
  };
  if (width == Vec<S>::size()) return filter_vectors(Constant<1>());
  if (width == 2 * Vec<S>::size()) return filter_vectors(Constant<2>());
  if (width == 3 * Vec<S>::size()) return filter_vectors(Constant<3>());
  if (width == 4 * Vec<S>::size()) return filter_vectors(Constant<4>());
  for_each_column([&](TapRange<S> any_taps) C10_ALWAYS_INLINE_ATTRIBUTE {
    visit_taps(any_taps, [&](TapRange<S> taps, auto count) C10_ALWAYS_INLINE_ATTRIBUTE {
      filter_elements<count(), kPreservesConstants, Prefetch::kNone>(sums, row, width, taps);
    });
  });
}

#ifdef TR_BYTE_VECTORS
// Within each subvector, exchanges lane r of vectors[k] with lane k of vectors[r].
template <class S>
C10_ALWAYS_INLINE void transpose_subvectors(Vector* vectors) {
  constexpr int kCount = kSubvectorBytes / sizeof(S);
  for (int step = 1; step < kCount; step *= 2) {
    Vector old[kCount];
    TR_UNROLL
    for (int k = 0; k < kCount; ++k) old[k] = vectors[k];
    TR_UNROLL
    for (int k = 0; k < kCount / 2; ++k) {
      vectors[2 * k] = interleave_low<sizeof(S)>(old[k], old[k + kCount / 2]);
      vectors[2 * k + 1] = interleave_high<sizeof(S)>(old[k], old[k + kCount / 2]);
    }
  }
}

template <class S>
void interleave_rows(S* columns, const S* rows, int64_t pitch, int64_t length) {
  constexpr int kCount = kSubvectorBytes / sizeof(S);
  for (int64_t k = 0; k < length; k += kCount) {
    Vector vectors[kCount];
    TR_UNROLL
    for (int r = 0; r < kCount; ++r) {
      vectors[r] = concat_subvectors([&](int subvector) {
        return load_unaligned<Subvector>(rows + (subvector * kCount + r) * pitch + k);
      });
    }
    transpose_subvectors<S>(vectors);
    TR_UNROLL
    for (int r = 0; r < kCount; ++r)
      view_floats<S>(vectors[r]).store(columns + (k + r) * Vec<S>::size());
  }
}

template <class S>
void deinterleave_rows(S* rows, const S* columns, int64_t pitch, int64_t length) {
  constexpr int kCount = kSubvectorBytes / sizeof(S);
  for (int64_t k = 0; k < length; k += kCount) {
    Vector vectors[kCount];
    TR_UNROLL
    for (int r = 0; r < kCount; ++r)
      vectors[r] = load_unaligned<Vector>(columns + (k + r) * Vec<S>::size());
    transpose_subvectors<S>(vectors);
    TR_UNROLL
    for (int r = 0; r < kCount; ++r) {
      for_each_subvector(vectors[r], [&](int subvector, Subvector elements) {
        std::memcpy(rows + (subvector * kCount + r) * pitch + k, &elements, kSubvectorBytes);
      });
    }
  }
}

// Returns one vector of sums of `row`. `offsets` and `operands` point to that vector's entries in
// the WindowTable.
template <int kTaps, bool kElementWindows, bool kPreservesConstants, class S, class Source>
C10_ALWAYS_INLINE Vec<S> sum_windows(const Source* row, const int32_t* offsets,
                                     const Vector* operands) {
  constexpr bool kIsUint8 = std::is_same_v<Source, uint8_t>;
  Vector terms[kTaps];
  TR_UNROLL
  for (int k = 0; k < kTaps; ++k) {
    const int32_t* const starts = offsets + (kIsUint8 ? 0 : k * kSubvectorCount);
    const Vector windows = concat_subvectors(
        [&](int subvector) { return load_unaligned<Subvector>(row + starts[subvector]); });
    terms[k] = shuffle_bytes(windows, operands[2 * k]);
  }
  if constexpr (kElementWindows) transpose_subvectors<S>(terms);
  WeightedSum<S, kPreservesConstants> sum;
  TR_UNROLL
  for (int k = 0; k < kTaps; ++k) {
    if constexpr (kIsUint8) {
      sum.add_term(k, view_floats<S>(operands[2 * k + 1]), convert_to_floats(terms[k]));
    } else {
      sum.add_term(k, view_floats<S>(operands[2 * k + 1]), view_floats<S>(terms[k]));
    }
  }
  return sum.get_result();
}

template <int kTaps, bool kElementWindows, bool kPreservesConstants, class Source, class S>
void filter_windows_impl(S* sums, int64_t pitch, const Source* const* source_rows,
                         const WindowTable& table) {
  constexpr int kWindowCount = std::is_same_v<Source, uint8_t> ? 1 : kTaps;
  const Source* rows[kWindowRows];
  std::copy_n(source_rows, kWindowRows, rows);
  const int32_t* offsets = table.offsets.data();
  const auto* operands = reinterpret_cast<const Vector*>(table.operands.data());
  for (const Vector* const end = operands + table.vector_count * 2 * kTaps; operands < end;
       operands += 2 * kTaps, offsets += (1 + kWindowCount) * kSubvectorCount) {
    Vecs<S, kWindowRows> results;
    TR_UNROLL
    for (int r = 0; r < kWindowRows; ++r)
      results[r] = sum_windows<kTaps, kElementWindows, kPreservesConstants, S>(
          rows[r], offsets + kSubvectorCount, operands);
    int64_t subvector_starts[kSubvectorCount];
    for (int subvector = 0; subvector < kSubvectorCount; ++subvector)
      subvector_starts[subvector] = offsets[subvector];
    const bool is_contiguous = subvector_starts[kSubvectorCount - 1] - subvector_starts[0] ==
                               Vec<S>::size() - kSubvectorBytes / sizeof(S);
    if (is_contiguous) {
      TR_UNROLL
      for (int r = 0; r < kWindowRows; ++r)
        results[r].store(sums + r * pitch + subvector_starts[0]);
      continue;
    }
    TR_UNROLL
    for (int r = 0; r < kWindowRows; ++r) {
      for_each_subvector(view_vector(Lanes<S>(results[r])), [&](int subvector, Subvector elements) {
        std::memcpy(sums + r * pitch + subvector_starts[subvector], &elements, kSubvectorBytes);
      });
    }
  }
}

template <bool kPreservesConstants, class Source, class S>
void filter_windows(S* sums, int64_t pitch, const Source* const* rows, const WindowTable& table) {
  if constexpr (std::is_same_v<Source, float>) {
    if (table.has_element_windows)
      return filter_windows_impl<kMaxWindowTaps, true, kPreservesConstants>(sums, pitch, rows,
                                                                            table);
  }
  table.tap_count == 2
      ? filter_windows_impl<2, false, kPreservesConstants>(sums, pitch, rows, table)
      : filter_windows_impl<kMaxWindowTaps, false, kPreservesConstants>(sums, pitch, rows, table);
}
#else
template <class S>
void interleave_rows(S* columns, const S* rows, int64_t pitch, int64_t length) {
  constexpr int kLanes = Vec<S>::size();
  for (int64_t k = 0; k < length; k += kLanes)
    at::vec::transpose_mxn<S, kLanes, kLanes>(rows + k, pitch, columns + k * kLanes, kLanes);
}

template <class S>
void deinterleave_rows(S* rows, const S* columns, int64_t pitch, int64_t length) {
  constexpr int kLanes = Vec<S>::size();
  for (int64_t k = 0; k < length; k += kLanes)
    at::vec::transpose_mxn<S, kLanes, kLanes>(columns + k * kLanes, kLanes, rows + k, pitch);
}
#endif

template <class T, bool kPreservesConstants>
ResampleLoops<T> make_resample_loops() {
  using S = Accumulator<T>;
  ResampleLoops<T> loops{Vec<S>::size(),
                         filter_src_rows<kPreservesConstants>,
                         filter_buffered_rows<kPreservesConstants, Prefetch::kNone>,
                         filter_buffered_rows<kPreservesConstants, Prefetch::kDst>,
                         store_sums,
                         filter_columns<kPreservesConstants>,
                         filter_columns<kPreservesConstants>,
                         interleave_rows,
                         deinterleave_rows};
#ifdef TR_BYTE_VECTORS
  if constexpr (sizeof(T) != 2) loops.filter_src_windows = filter_windows<kPreservesConstants>;
  loops.filter_buffered_windows = filter_windows<kPreservesConstants>;
  if constexpr (std::is_same_v<T, uint8_t> || std::is_same_v<T, float>)
    loops.halve_rows = halve_rows;
#endif
  return loops;
}

}  // namespace

template <class T>
ResampleLoops<T> get_resample_loops(bool preserves_constants) {
  return preserves_constants ? make_resample_loops<T, std::is_floating_point_v<T>>()
                             : make_resample_loops<T, false>();
}

template ResampleLoops<uint8_t> get_resample_loops(bool);
template ResampleLoops<int16_t> get_resample_loops(bool);
template ResampleLoops<uint16_t> get_resample_loops(bool);
template ResampleLoops<c10::Half> get_resample_loops(bool);
template ResampleLoops<c10::BFloat16> get_resample_loops(bool);
template ResampleLoops<float> get_resample_loops(bool);
template ResampleLoops<double> get_resample_loops(bool);
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
