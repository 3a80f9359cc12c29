// The weighted sums from which loops.inc.h builds its loops, and their conversions.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

template <class S, int kCount>
using Vecs = std::array<Vec<S>, kCount>;

template <class T>
C10_ALWAYS_INLINE Vec<Accumulator<T>> load_widened(const T* src) {
  if constexpr (std::is_class_v<T>) {
    Vec<float> wide;
    at::vec::load_to_float(src, wide);
    return wide;
  } else if constexpr (std::is_integral_v<T>) {
#ifdef TR_BYTE_VECTORS
    return convert_to_floats(load_as_int32(src));
#else
    float wide[Vec<float>::size()];
    std::copy_n(src, std::size(wide), wide);
    return Vec<float>::loadu(wide);
#endif
  } else {
    return Vec<T>::loadu(src);
  }
}

// Rounds to nearest even. Integers saturate.
template <class T, class S>
C10_ALWAYS_INLINE T round_sum(S sum) {
  if constexpr (std::is_integral_v<T>) {
    return round_and_saturate<T>(sum);
  } else {
    return static_cast<T>(sum);
  }
}

// Stores round_sum() of each lane, plus the element of `addend` unless that is null.
template <class T, class S, size_t kCount>
C10_ALWAYS_INLINE void store_rounded(T* dst, const std::array<Vec<S>, kCount>& sums,
                                     const T* addend = nullptr) {
  constexpr int kLanes = Vec<S>::size();
  constexpr int kPacked = sizeof(S) / sizeof(T);  // The vectors of sums in one vector of T.
  constexpr int kLength = std::min<int>(kCount, kPacked) * kLanes;
  // Force unrolling: GCC would compile a plain loop to a memcpy() through the stack.
  c10::ForcedUnroll<(kCount + kPacked - 1) / kPacked>{}([&](int index) C10_ALWAYS_INLINE_ATTRIBUTE {
    const size_t v = index * kPacked;
    const auto get_sum = [&](size_t k) { return sums[std::min(v + k, kCount - 1)]; };
    if constexpr (std::is_integral_v<T>) {
#ifdef TR_BYTE_VECTORS
      const auto round = [&](int k) {
        return round_to_int32(at::vec::clamp_max(get_sum(k), Vec<float>(UINT16_MAX)));
      };
      const auto pack = [&](int k) {
        return std::is_same_v<T, uint16_t> ? pack_to_uint16(round(k), round(k + 1))
                                           : pack_to_int16(round(k), round(k + 1));
      };
      const Vector packed = sizeof(T) == 1 ? reorder_packed_bytes(pack_to_uint8(pack(0), pack(2)))
                                           : reorder_packed_shorts(pack(0));
      std::memcpy(dst + v * kLanes, &packed, kLength * sizeof(T));
#else
      float lanes[kLength];
      for (int k = 0; k < kLength / kLanes; ++k) get_sum(k).store(lanes + k * kLanes);
      std::transform(lanes, lanes + kLength, dst + v * kLanes,
                     [](float sum) { return round_sum<T>(sum); });
#endif
    } else {
      Vec<T> values;
      if constexpr (std::is_class_v<T>) {
        values = at::vec::convert_from_float<T>(get_sum(0), get_sum(1));
      } else {
        values = get_sum(0);
      }
      if (addend) values = Vec<T>::loadu(addend + v * kLanes, kLength) + values;
      values.store(dst + v * kLanes, kLength);
    }
  });
}

// A weighted sum in each lane. With kPreservesConstants, a lane whose terms are all equal returns
// exactly that value.
template <class S, bool kPreservesConstants>
class WeightedSum {
 public:
  // Adds weight * term. `index` is the zero-based index of the term.
  C10_ALWAYS_INLINE void add_term(int64_t index, Vec<S> weight, Vec<S> term) {
    total_ = index == 0 ? weight * term : at::vec::fmadd(weight, term, total_);
    if constexpr (kPreservesConstants) {
      if (index == 0) first_term_ = term;
      differing_bits_ = index <= 1 ? first_term_ ^ term : differing_bits_ | (first_term_ ^ term);
    }
  }

  C10_ALWAYS_INLINE Vec<S> get_result() const {
    if constexpr (!kPreservesConstants) return total_;
    using Bits = at::vec::int_same_size_t<S>;
    const Vec<Bits> is_constant = at::vec::cast<Bits>(differing_bits_) == Vec<Bits>(0);
    return Vec<S>::blendv(total_, first_term_, at::vec::cast<S>(is_constant));
  }

 private:
  Vec<S> total_{0};
  Vec<S> first_term_{0};
  Vec<S> differing_bits_{0};
};

// The value of kTaps for a tap count that is known only at run time.
constexpr int kAnyTapCount = 0;

// Sums of more than this many taps use pairwise summation, which limits the rounding error.
constexpr int64_t kMaxSequentialTaps = 256;

// Returns the value of src at all taps if they are equal, and otherwise `sum`.
template <class T, class S>
S preserve_constant(S sum, const T* src, TapRange<S> taps) {
  const auto is_equal = [&](const Tap<S>& tap) { return src[tap.offset] == src[taps[0].offset]; };
  const bool is_constant = taps.count > 0 && std::all_of(taps.begin(), taps.end(), is_equal);
  return is_constant ? static_cast<S>(src[taps[0].offset]) : sum;
}

template <class T, class S>
S sum_taps_pairwise(const T* src, TapRange<S> taps);

// Returns the weighted sum of one element.
template <class T, class S>
C10_ALWAYS_INLINE S sum_scalar_taps(const T* src, TapRange<S> taps) {
  if (C10_UNLIKELY(taps.count > kMaxSequentialTaps)) return sum_taps_pairwise(src, taps);
  S sum = 0;
  for (const Tap<S>& tap : taps) {
#if defined(__FMA__) || defined(TR_NEON)  // Rounds like the vector loops.
    sum = std::fma(tap.weight, static_cast<S>(src[tap.offset]), sum);
#else
    sum += tap.weight * static_cast<S>(src[tap.offset]);
#endif
  }
  return sum;
}

template <class T, class S>
C10_NOINLINE S sum_taps_pairwise(const T* src, TapRange<S> taps) {
  const int64_t half = taps.count / 2;
  return sum_scalar_taps(src, TapRange<S>{taps.first, half}) +
         sum_scalar_taps(src, TapRange<S>{taps.first + half, taps.count - half});
}

// Returns the weighted sum of one element, rounded to Result.
template <bool kPreservesConstants, class Result, class T, class S>
C10_ALWAYS_INLINE Result compute_element(const T* src, TapRange<S> taps) {
  const S sum = sum_scalar_taps(src, taps);
  return round_sum<Result>(kPreservesConstants ? preserve_constant(sum, src, taps) : sum);
}

// Returns kCount vectors of weighted sums, added sequentially. If kPrefetches, prefetches
// `prefetch_distance` bytes past each read.
template <int kCount, int kTaps, bool kPreservesConstants, bool kPrefetches = false, class T,
          class S>
C10_ALWAYS_INLINE Vecs<S, kCount> sum_vectors(const T* src, TapRange<S> taps,
                                              int64_t prefetch_distance = 0) {
  constexpr int kLanes = Vec<S>::size();
  WeightedSum<S, kPreservesConstants> sums[kCount];
  const auto add_tap = [&](const Tap<S>& tap, int64_t index) C10_ALWAYS_INLINE_ATTRIBUTE {
    const T* const terms = src + tap.offset;
    for (size_t at = 0; kPrefetches && at < kCount * kLanes * sizeof(T); at += kCacheLineBytes)
      prefetch(terms, prefetch_distance + at);
    TR_UNROLL
    for (int v = 0; v < kCount; ++v)
      sums[v].add_term(index, Vec<S>(tap.weight), load_widened(terms + v * kLanes));
  };
  if constexpr (kTaps == kAnyTapCount) {
    if (taps.count > 0) add_tap(taps[0], 0);
    for (int64_t k = 1; k < taps.count; ++k) add_tap(taps[k], 2);
  } else {
    TR_UNROLL
    for (int k = 0; k < kTaps; ++k) add_tap(taps[k], k);
  }
  Vecs<S, kCount> results;
  TR_UNROLL
  for (int v = 0; v < kCount; ++v) results[v] = sums[v].get_result();
  return results;
}

template <int kCount, class T, class S>
C10_NOINLINE Vecs<S, kCount> sum_vectors_pairwise(const T* src, TapRange<S> taps) {
  if (taps.count <= kMaxSequentialTaps) return sum_vectors<kCount, kAnyTapCount, false>(src, taps);
  const int64_t half = taps.count / 2;
  auto sums = sum_vectors_pairwise<kCount>(src, TapRange<S>{taps.first, half});
  const auto second =
      sum_vectors_pairwise<kCount>(src, TapRange<S>{taps.first + half, taps.count - half});
  for (int v = 0; v < kCount; ++v) sums[v] += second[v];
  return sums;
}

template <int kCount, bool kPreservesConstants, class Result, class T, class S>
C10_NOINLINE void write_long_sums(Result* dst, const T* src, TapRange<S> taps) {
  store_rounded(dst, sum_vectors_pairwise<kCount>(src, taps));
  for (int k = 0; kPreservesConstants && k < kCount * Vec<S>::size(); ++k)
    dst[k] = round_sum<Result>(preserve_constant(static_cast<S>(dst[k]), src + k, taps));
}

// Writes sum_vectors(), rounded to Result, for any number of taps.
template <int kCount, int kTaps, bool kPreservesConstants, bool kPrefetches = false, class Result,
          class T, class S>
C10_ALWAYS_INLINE void write_sums(Result* dst, const T* src, TapRange<S> taps,
                                  int64_t prefetch_distance = 0) {
  if constexpr (kTaps == kAnyTapCount) {
    if (C10_UNLIKELY(taps.count > kMaxSequentialTaps))
      return write_long_sums<kCount, kPreservesConstants>(dst, src, taps);
  }
  store_rounded(dst, sum_vectors<kCount, kTaps, kPreservesConstants, kPrefetches>(
                         src, taps, prefetch_distance));
}

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
