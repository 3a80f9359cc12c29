#include "index/affine.h"

#include <numeric>

namespace torch_resize {
namespace {

FixedPoint to_fixed_point(Int128 numerator, Int128 denominator) {
  const Int128 integer_part = floor_div(numerator, denominator);
  const Int128 remainder = (numerator - integer_part * denominator) << 32;
  const Int128 high_bits = remainder / denominator;
  const Int128 low_bits = ceil_div((remainder - high_bits * denominator) << 64, denominator);
  // With abs(integer_part) >= 2^62, every output is already out of bounds on the same side of the
  // input, so clamping does not change the map.
  constexpr Int128 kMaxIntegerPart = Int128{1} << 62;
  return {static_cast<int64_t>(std::clamp(integer_part, -kMaxIntegerPart, kMaxIntegerPart - 1)),
          {static_cast<uint32_t>(low_bits), static_cast<uint32_t>(low_bits >> 32),
           static_cast<uint32_t>(high_bits)}};
}

}  // namespace

Affine make_affine(Int128 slope, Int128 intercept, Int128 denominator) {
  Affine affine{to_fixed_point(slope, denominator), to_fixed_point(intercept, denominator), {}, -1};
  if (is_valid_affine_term(slope) && is_valid_affine_term(intercept) &&
      is_valid_affine_term(denominator)) {
    affine.terms = {static_cast<int64_t>(slope), static_cast<int64_t>(intercept),
                    static_cast<int64_t>(denominator)};
  }
  return affine;
}

std::optional<FastAffine> make_fast_affine(AffineTerms terms, int32_t last) {
  constexpr int64_t kMaxDenominator = int64_t{1} << 30;
  if (terms.denominator > kMaxDenominator) {
    const int64_t common = std::gcd(terms.slope, terms.denominator);
    terms = {terms.slope / common, static_cast<int64_t>(floor_div(terms.intercept, common)),
             terms.denominator / common};
    if (terms.denominator > kMaxDenominator) return std::nullopt;
  }
  const Int128 limit = Int128{terms.denominator} * kMaxLength;
  for (const Int128 end : {Int128{terms.intercept}, Int128{terms.slope} * last + terms.intercept}) {
    if (end < -limit || end > limit) return std::nullopt;
  }
  const auto to_64_fractional_bits = [&](int64_t numerator) {
    const Int128 scaled = numerator * (Int128{1} << 64);
    return scaled < 0 ? scaled / terms.denominator : ceil_div<Int128>(scaled, terms.denominator);
  };
  const Int128 slope = to_64_fractional_bits(terms.slope);
  // One +1 rounds the intercept up, and the other compensates for the truncation of slope[0] * i in
  // evaluate_at().
  const Int128 intercept = (to_64_fractional_bits(terms.intercept) >> 32) + 2;
  return FastAffine{static_cast<uint64_t>(intercept),
                    {static_cast<uint32_t>(slope), static_cast<uint32_t>(slope >> 32),
                     static_cast<uint32_t>(slope >> 64)}};
}

}  // namespace torch_resize
