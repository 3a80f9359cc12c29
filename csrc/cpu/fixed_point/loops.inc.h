// The implementation of loops.h. One source file for each instruction set includes it, inside that
// set's namespace and after its header in cpu/simd.
//
// The width is filtered like the height, after a transposition that assigns one lane to each row.
// All lanes are thus used for any channel count.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

constexpr int kRows = sizeof(Vector);

C10_ALWAYS_INLINE Vector add_bytes(Vector a, Vector b) {
  return view_vector(view_lanes<uint8_t>(a) + view_lanes<uint8_t>(b));
}

// Returns the high byte of each 16-bit lane.
C10_ALWAYS_INLINE Vector extract_high_bytes(Vector vector) {
  return view_vector(view_lanes<uint16_t>(vector) >> 8);
}

// The two taps of a pair for each of kRows lanes, interleaved and zero-extended to 16 bits.
struct Pair {
  C10_ALWAYS_INLINE Pair(Vector a, Vector b) {
    const Vector low = interleave_low<1>(a, b);
    const Vector high = interleave_high<1>(a, b);
    quarters[0] = interleave_low<1>(low, Vector{});
    quarters[1] = interleave_high<1>(low, Vector{});
    quarters[2] = interleave_low<1>(high, Vector{});
    quarters[3] = interleave_high<1>(high, Vector{});
  }

  Vector quarters[4];
};

// A weighted sum in each of kRows lanes.
template <int kDigits>
class Sums {
 public:
  C10_ALWAYS_INLINE explicit Sums(Vector start) {
    for (int q = 0; q < 4; ++q) {
      sums_[kDigits - 1][q] = Lanes<uint32_t>{};
      sums_[0][q] = view_lanes<uint32_t>(start);
    }
  }

  C10_ALWAYS_INLINE void add(const Pair& pair, const int16_t* weights) {
    for (int d = 0; d < kDigits; ++d) {
      const Vector two = broadcast<int32_t>(load_unaligned<int32_t>(weights + 2 * d));
      for (int q = 0; q < 4; ++q)
        sums_[d][q] += view_lanes<uint32_t>(multiply_add_pairs(pair.quarters[q], two));
    }
  }

  C10_ALWAYS_INLINE Vector pack_saturated(Vector shift) const {
    return pack_to_uint8(pack_to_int16(get_total(0, shift), get_total(1, shift)),
                         pack_to_int16(get_total(2, shift), get_total(3, shift)));
  }

  // For sums that fit 16 bits: writes their low bytes to bytes[0], and their high bytes to
  // bytes[1].
  C10_ALWAYS_INLINE void split_bytes(Vector shift, Vector* bytes) const {
    const Vector a = pack_to_uint16(get_total(0, shift), get_total(1, shift));
    const Vector b = pack_to_uint16(get_total(2, shift), get_total(3, shift));
    const Vector mask = broadcast<uint16_t>(0xFF);
    bytes[0] = pack_to_uint8(a & mask, b & mask);
    bytes[1] = pack_to_uint8(extract_high_bytes(a), extract_high_bytes(b));
  }

 private:
  C10_ALWAYS_INLINE Vector get_total(int q, Vector shift) const {
    Lanes<uint32_t> sum = sums_[0][q];
    if constexpr (kDigits == 2) sum += sums_[1][q] << kLowDigitBits;
    return view_vector(reinterpret_cast<Lanes<int32_t>>(sum) >> view_lanes<int32_t>(shift));
  }

  // With the element type Vector instead of Lanes<uint32_t>, GCC would copy each sum to another
  // register after every addition.
  Lanes<uint32_t> sums_[kDigits][4];
};

// The counterpart of Sums for float32 weights. It rounds each product before adding it, as OpenCV
// does.
class FloatSums {
 public:
  C10_ALWAYS_INLINE explicit FloatSums(Vector /*start*/) {}

  C10_ALWAYS_INLINE void add(const Pair& pair, const int16_t* weights) {
    for (int tap = 0; tap < 2; ++tap) {
      const auto weight = load_unaligned<float>(weights + 2 * tap);
      for (int q = 0; q < 4; ++q) {
        const Lanes<int32_t> taps = view_lanes<int32_t>(pair.quarters[q]);
        sums_[q] +=
            weight * __builtin_convertvector(tap == 0 ? taps & 0xFFFF : taps >> 16, Lanes<float>);
      }
    }
  }

  // Writes byte k of each sum to bytes[k].
  C10_ALWAYS_INLINE void split_bytes(Vector /*shift*/, Vector* bytes) const {
    for (int k = 0; k < 4; ++k) {
      const auto get_bytes = [&](int q) {
        return view_vector(reinterpret_cast<Lanes<uint32_t>>(sums_[q]) >> 8 * k & 0xFF);
      };
      bytes[k] = pack_to_uint8(pack_to_int16(get_bytes(0), get_bytes(1)),
                               pack_to_int16(get_bytes(2), get_bytes(3)));
    }
  }

 private:
  Lanes<float> sums_[4] = {};
};

// Transposes `results` and writes 16 bytes at offset `at` of each of `rows`. results[k] holds byte
// k of every row.
C10_NOINLINE void store_subvector(uint8_t* const* rows, int64_t at, const Vector* results) {
  Vector groups_of_2[2][8];
  for (int k = 0; k < 8; ++k) {
    groups_of_2[0][k] = interleave_low<1>(results[2 * k], results[2 * k + 1]);
    groups_of_2[1][k] = interleave_high<1>(results[2 * k], results[2 * k + 1]);
  }
  const auto store = [&](int r, Vector subvectors) {
    for_each_subvector(subvectors, [&](int k, Subvector subvector) {
      std::memcpy(rows[r + k * kSubvectorBytes] + at, &subvector, kSubvectorBytes);
    });
  };
#pragma GCC unroll 2
  for (int half = 0; half < 2; ++half) {
    Vector groups_of_4[8];
    Vector groups_of_8[8];
    for (int k = 0; k < 4; ++k) {
      groups_of_4[k] = interleave_low<2>(groups_of_2[half][2 * k], groups_of_2[half][2 * k + 1]);
      groups_of_4[k + 4] =
          interleave_high<2>(groups_of_2[half][2 * k], groups_of_2[half][2 * k + 1]);
    }
    for (int k = 0; k < 4; ++k) {
      const int low = k / 2 * 4 + k % 2;
      groups_of_8[low] = interleave_low<4>(groups_of_4[2 * k], groups_of_4[2 * k + 1]);
      groups_of_8[low + 2] = interleave_high<4>(groups_of_4[2 * k], groups_of_4[2 * k + 1]);
    }
    for (int k = 0; k < 4; ++k) {
      store(8 * half + 2 * k, interleave_low<8>(groups_of_8[2 * k], groups_of_8[2 * k + 1]));
      store(8 * half + 2 * k + 1, interleave_high<8>(groups_of_8[2 * k], groups_of_8[2 * k + 1]));
    }
  }
}

// Writes one of the four `quarters` of up to eight consecutive Pairs. In each of its subvectors, a
// quarter holds four rows. get_subvector(r, k) loads 16 bytes of the r-th row of subvector k, and
// `shuffle_mask` selects the taps from those bytes.
template <class GetSubvector>
C10_ALWAYS_INLINE void transpose_quarter(Vector* quarters, int64_t count, Vector shuffle_mask,
                                         const GetSubvector& get_subvector) {
  Vector rows[4];
  for (int r = 0; r < 4; ++r)
    rows[r] =
        shuffle_bytes(concat_subvectors([&](int k) { return get_subvector(r, k); }), shuffle_mask);
  const auto store = [&](int k, Vector two_pairs) {
    quarters[4 * k] = two_pairs & broadcast<uint16_t>(0xFF);
    quarters[4 * k + 4] = extract_high_bytes(two_pairs);
  };
  const Vector low[] = {interleave_low<4>(rows[0], rows[1]), interleave_low<4>(rows[2], rows[3])};
  const Vector high[] = {interleave_high<4>(rows[0], rows[1]),
                         interleave_high<4>(rows[2], rows[3])};
  store(0, interleave_low<8>(low[0], low[1]));
  store(2, interleave_high<8>(low[0], low[1]));
  store(4, interleave_low<8>(high[0], high[1]));
  if (count > 6) store(6, interleave_high<8>(high[0], high[1]));
}

// Writes a Pair for each channel of pairs [first, first + count), and may write up to eight Pairs
// past those. Taps beyond the end of a row get arbitrary values.
C10_NOINLINE void load_pairs(Pair* pairs, const uint8_t* const* src, const ColumnPlan& plan,
                             int64_t first, int64_t count) {
  const int64_t channels = plan.channels;
  const int64_t pair_bytes = plan.table.step * channels;
  const int64_t per_load = plan.pairs_per_load;
  const int64_t bytes_per_load = per_load * plan.table.step;
  const int64_t length = plan.src_bytes;
  const int64_t end = (first + count) * pair_bytes;
  const Vector shuffle_mask =
      concat_subvectors([&](int /*k*/) { return load_unaligned<Subvector>(plan.shuffle_mask); });
  for (int q = 0; q < 4; ++q) {
    const uint8_t* rows[kRows / kSubvectorBytes][4];
    for (int k = 0; k < kRows / kSubvectorBytes; ++k)
      std::copy_n(src + k * kSubvectorBytes + 4 * q, 4, rows[k]);
    Vector* quarters = pairs->quarters + q;
    int64_t at = first * pair_bytes;
    if (per_load > 0) {
      const auto read = [&](int64_t from, Vector adjusted_mask) {
        transpose_quarter(quarters, per_load, adjusted_mask, [&](int r, int k) {
          return load_unaligned<Subvector>(rows[k][r] + from);
        });
        quarters += 4 * per_load;
        at += bytes_per_load;
      };
      const int64_t last = length - kSubvectorBytes;
      while (at < std::min(end, last)) read(at, shuffle_mask);
      while (at < std::min(end, length))
        read(last, add_bytes(shuffle_mask, broadcast(static_cast<uint8_t>(at - last))));
      continue;
    }
    // With more than 8 channels a pair spans more than kSubvectorBytes, so each tap has a separate
    // 8-byte load.
    for (; at < std::min(end, length); at += pair_bytes) {
      for (int64_t c = 0; c < channels; c += 8) {
        const int64_t a = std::min(at + c, length - 8);
        const int64_t b = std::min(at + c + channels, length - 8);
        const auto mask_offset = static_cast<uint8_t>(at + c - a) * 0x101U +
                                 static_cast<uint8_t>(at + c + channels - b) * 0x1010000U;
        const Vector adjusted_mask =
            add_bytes(shuffle_mask, broadcast<int32_t>(static_cast<int>(mask_offset)));
        transpose_quarter(quarters + 4 * c, 8, adjusted_mask, [&](int r, int k) {
          return Subvector{load_unaligned<int64_t>(rows[k][r] + a),
                           load_unaligned<int64_t>(rows[k][r] + b)};
        });
      }
      quarters += 4 * channels;
    }
  }
}

// Prefetches the next kRows rows, `cache_lines_per_step_` cache lines at a time, so that their
// loads overlap with filtering the current rows.
class Prefetcher {
 public:
  // `steps` calls of prefetch_next() cover bytes [begin, end) of each row.
  Prefetcher(const uint8_t* const* rows, int64_t begin, int64_t end, int64_t steps)
      : rows_(rows),
        begin_(begin),
        end_(end),
        at_(begin),
        cache_lines_per_step_(
            rows ? ceil_div(kRows * ceil_div<int64_t>(end - begin, kCacheLineBytes), steps) : 0) {}

  C10_ALWAYS_INLINE void prefetch_next() {
    for (int64_t k = 0; k < cache_lines_per_step_ && row_ < kRows; ++k) {
      prefetch<2>(rows_[row_], at_);
      at_ += kCacheLineBytes;
      if (at_ >= end_) at_ = begin_, ++row_;
    }
  }

 private:
  const uint8_t* const* rows_;
  int64_t begin_;
  int64_t end_;
  int64_t at_;
  int64_t cache_lines_per_step_;
  int row_ = 0;
};

// Calls visit(digits, pairs) with table.digits and table.pairs as compile-time constants. `pairs`
// is 0 if table.pairs > 3.
template <class Visit>
void visit_shape(const PairTable& table, const Visit& visit) {
  const auto dispatch_digits = [&](auto pairs) {
    table.digits == 1 ? visit(std::integral_constant<int, 1>(), pairs)
                      : visit(std::integral_constant<int, 2>(), pairs);
  };
  if (table.pairs == 1) return dispatch_digits(std::integral_constant<int, 1>());
  if (table.pairs == 2) return dispatch_digits(std::integral_constant<int, 2>());
  if (table.pairs == 3) return dispatch_digits(std::integral_constant<int, 3>());
  dispatch_digits(std::integral_constant<int, 0>());
}

template <int kDigits, int kPairs>
void filter_height_impl(uint8_t* __restrict dst, const uint8_t* const* rows, int64_t length,
                        int64_t pairs, const int16_t* weights, int bits) {
  const Vector half = broadcast<int32_t>(1 << (bits - 1));
  const Vector shift = broadcast<int32_t>(bits);
  for (int64_t k = 0; k < length; k += kRows) {
    const int64_t at = std::min(k, length - kRows);  // The last vector may overlap.
    Sums<kDigits> sums(half);
    for (int64_t p = 0; p < (kPairs > 0 ? kPairs : pairs); ++p) {
      const Pair pair(load_unaligned<Vector>(rows[2 * p] + at),
                      load_unaligned<Vector>(rows[2 * p + 1] + at));
      sums.add(pair, weights + p * kDigits * 2);
    }
    const Vector result = sums.pack_saturated(shift);
    std::memcpy(dst + at, &result, kRows);
  }
}

template <int kDigits, int kPairs, int kResultBytes>
void filter_width_impl(uint8_t* const* dst, const uint8_t* const* src, ColumnPlan& plan,
                       const uint8_t* const* next) {
  const PairTable& table = plan.table;
  const int64_t channels = plan.channels;
  const int64_t count = kPairs > 0 ? kPairs : table.pairs;
  const int64_t stride = table.stride() * channels;
  auto* const pairs = reinterpret_cast<Pair*>(plan.scratch.data());
  const Vector start = broadcast<int32_t>(kResultBytes == 1 ? 1 << (plan.shift - 1) : 0);
  const Vector shift = broadcast<int32_t>(plan.shift);
  const int32_t* const first_pairs = table.first_pairs.data();
  const auto outputs = static_cast<int64_t>(table.first_pairs.size());
  const int16_t* weights = table.weights.data();

  const auto [min_value, max_value] = std::minmax(first_pairs[0], first_pairs[outputs - 1]);
  const int64_t pair_bytes = table.step * channels;
  Prefetcher prefetcher(next, min_value * pair_bytes, (max_value + table.support()) * pair_bytes,
                        outputs);

  Vector results[kSubvectorBytes] = {};
  int filled = 0;
  int64_t stored = 0;
  for (int64_t begin = 0; begin < outputs; begin += plan.chunk) {
    const int64_t end = std::min(begin + plan.chunk, outputs);
    const int64_t first = std::min(first_pairs[begin], first_pairs[end - 1]);
    const int64_t spanned =
        std::max(first_pairs[begin], first_pairs[end - 1]) + table.support() - first;
    load_pairs(pairs, src, plan, first, spanned);
    for (int64_t i = begin; i < end; ++i, weights += count * kDigits * 2) {
      prefetcher.prefetch_next();
      const Pair* current = pairs + (first_pairs[i] - first) * channels;
      for (int64_t c = 0; c < channels; ++c, ++current) {
        std::conditional_t<kResultBytes == sizeof(float), FloatSums, Sums<kDigits>> sums(start);
#pragma GCC unroll 3
        for (int64_t p = 0; p < count; ++p)
          sums.add(current[p * stride], weights + p * kDigits * 2);
        if constexpr (kResultBytes == 1) {
          results[filled] = sums.pack_saturated(shift);
        } else {
          sums.split_bytes(shift, results + filled);
        }
        filled += kResultBytes;
        if (filled < kSubvectorBytes) continue;
        store_subvector(dst, stored, results);
        stored += std::exchange(filled, 0);
      }
    }
  }
  if (filled == 0) return;
  uint8_t subvector[kRows][kSubvectorBytes];
  uint8_t* rows[kRows];
  std::copy_n(subvector, kRows, rows);
  store_subvector(rows, 0, results);
  for (int r = 0; r < kRows; ++r) std::memcpy(dst[r] + stored, subvector[r], filled);
}

void filter_height(uint8_t* dst, const uint8_t* const* rows, int64_t length, const PairTable& table,
                   int32_t i, int bits) {
  visit_shape(table, [&](auto digits, auto pairs) {
    filter_height_impl<digits(), pairs()>(dst, rows, length, table.pairs, table.get_weights(i),
                                          bits);
  });
}

void filter_width(uint8_t* const* dst, const uint8_t* const* src, ColumnPlan& plan,
                  const uint8_t* const* next) {
  if (plan.result_bytes == sizeof(float))
    return filter_width_impl<2, 0, sizeof(float)>(dst, src, plan, next);
  visit_shape(plan.table, [&](auto digits, auto pairs) {
    plan.result_bytes == 1 ? filter_width_impl<digits(), pairs(), 1>(dst, src, plan, next)
                           : filter_width_impl<digits(), pairs(), 2>(dst, src, plan, next);
  });
}

void blend(uint8_t* dst, const uint8_t* const* rows, int64_t length, const int32_t* weights,
           FixedPointMode fixed_point_mode) {
  blend_rows(dst, rows, length, weights, fixed_point_mode);
}

}  // namespace

const PairLoops kPairLoops{kRows, filter_height, filter_width, blend};
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
