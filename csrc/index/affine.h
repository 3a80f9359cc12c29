// The affine map floor((slope * i + intercept) / denominator), evaluated without a division.
//
// It has two fixed-point formats: Affine is exact for any terms that a spec can give, and
// FastAffine needs fewer instructions but requires a denominator of at most 2^30 and 32-bit values.
#pragma once

#include <optional>

#include "common/portable.h"

namespace torch_resize {

using Int128 = __int128;

// The maximum length of a mapped axis. Indices on such an axis are 32-bit.
constexpr int64_t kMaxLength = INT32_MAX;

// Returns whether abs(value) < 2^60, which keeps the product of two terms within 128 bits and every
// denominator within 64 bits.
inline bool is_valid_affine_term(Int128 value) {
  constexpr int64_t kLimit = int64_t{1} << 60;
  return -kLimit < value && value < kLimit;
}

inline Int128 floor_div(Int128 a, Int128 b) {
  const Int128 quotient = a / b;
  return quotient - (quotient * b > a);
}

struct AffineTerms {
  int64_t slope;
  int64_t intercept;
  int64_t denominator;
};

// A number rounded up to 96 fractional bits.
struct FixedPoint {
  int64_t integer_part;
  uint32_t fraction[3];  // The fractional words, least significant first.
};

// With i < 2^31, rounding the slope and the intercept up adds less than 2^-65 to the value. With a
// denominator below 2^64 that error neither carries into the integer part nor reaches the top 64
// fractional bits, so both the floor and the test for an integer value are exact.
struct Affine {
  FixedPoint slope;
  FixedPoint intercept;
  AffineTerms terms;  // All zero if any term fails is_valid_affine_term().
  // Rounds ties to even or to odd: an integer value of this parity is decremented. -1 disables the
  // tie rule.
  int32_t tie_round_down_parity;

  TR_INLINE int64_t evaluate_at(uint32_t i) const {
    const uint64_t low = uint64_t{slope.fraction[0]} * i + intercept.fraction[0];
    const uint64_t middle = uint64_t{slope.fraction[1]} * i + intercept.fraction[1] + (low >> 32);
    const uint64_t high = uint64_t{slope.fraction[2]} * i + intercept.fraction[2] + (middle >> 32);
    const int64_t value =
        slope.integer_part * i + intercept.integer_part + static_cast<int64_t>(high >> 32);
    const bool tie = static_cast<uint32_t>(middle | high) == 0;
    return value - (tie && (value & 1) == tie_round_down_parity);
  }
};

Affine make_affine(Int128 slope, Int128 intercept, Int128 denominator);

// `slope` has 64 fractional bits, and `intercept` and the sum in evaluate_at() have 32. For i <
// 2^31 both are rounded up, by less than 2^-30 in total, which with a denominator of at most 2^30
// cannot carry into the integer part.
struct FastAffine {
  uint64_t intercept;
  uint32_t slope[3];  // Least significant word first. slope[2] is the integer part.

  TR_INLINE int32_t evaluate_at(uint32_t i) const {
    const auto low_product = static_cast<uint32_t>(uint64_t{slope[0]} * i >> 32);
    const uint64_t sum = uint64_t{slope[1]} * i + intercept + low_product;
    return static_cast<int32_t>(static_cast<uint32_t>(sum >> 32) + slope[2] * i);
  }
};

// Returns nullopt if the reduced denominator of `terms` exceeds 2^30, or if a value for i in [0,
// last] exceeds 32 bits.
std::optional<FastAffine> make_fast_affine(AffineTerms terms, int32_t last);

}  // namespace torch_resize
