// The `Math` parameter of the formulas in plan/overlap_problem.h for Vec<S>. In float32 its
// functions use their restricted domains to need a fraction of the instructions of ATen's.
// NOLINTBEGIN(misc-anonymous-namespace-in-header)
namespace {

template <class S>
struct VectorMath {
  using Scalar = S;
  using Value = Vec<S>;

  static Value select(const Value& mask, const Value& if_true, const Value& if_false) {
    return Value::blendv(if_false, if_true, mask);
  }
  static Value select_or_zero(const Value& mask, const Value& if_true) { return mask & if_true; }
  static Value negate_magnitude(const Value& x) { return x | Value(-S{0}); }

  // In float32, a result below about 2^-126 is 0.
  static Value exp_nonpositive(const Value& x) {
    if constexpr (std::is_same_v<S, float>) {
      // exp(x) = 2^n exp(r), for the integer n nearest to x / log(2). Adding kRounding leaves the
      // biased exponent of 2^n in the low bits. At the lower bound of x it is 0, and so is `power`.
      constexpr float kRounding = 0x1.8p23F + kExponentBias;
      constexpr float kLog2High = 0x1.63p-1F;  // Its product with n is exact.
      const Value bounded = at::vec::clamp_min(x, Value(-88));
      const Value shifted = at::vec::fmadd(bounded, Value(1 / M_LN2), Value(kRounding));
      const Value n = shifted - Value(kRounding);
      const Value r = at::vec::fmadd(n, Value(kLog2High - M_LN2),
                                     at::vec::fmadd(n, Value(-kLog2High), bounded));
      const Value power = view_value(view_bits(shifted) << Bits(kMantissaBits));
      constexpr float kTaylor[] = {1, 1, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0};
      return power * evaluate_polynomial(kTaylor, r);
    } else {
      return x.exp();
    }
  }

  // In float32, the series of 2 atanh(s) with s = x / (2 + x) <= 1/3.
  static Value log1p(const Value& x) {
    if constexpr (std::is_same_v<S, float>) {
      constexpr float kSeries[] = {2, 2 / 3.0, 2 / 5.0, 2 / 7.0, 2 / 9.0, 2 / 11.0, 2 / 13.0};
      const Value s = x / (Value(2) + x);
      return s * evaluate_polynomial(kSeries, s * s);
    } else {
      return x.log1p();
    }
  }

  // `x` is NaN, or lies in [1, 2^126).
  static Value log(const Value& x) {
    if constexpr (std::is_same_v<S, float>) {
      const Bits exponent = (view_bits(x) >> Bits(kMantissaBits)) - Bits(kExponentBias);
      const Value mantissa =
          x * view_value((Bits(kExponentBias) - exponent) << Bits(kMantissaBits));
      return at::vec::fmadd(at::vec::convert_to_fp_of_same_size<float>(exponent), Value(M_LN2),
                            log1p(mantissa - Value(1)));
    } else {
      return x.log();
    }
  }

  static Value pow(const Value& x, const Value& exponent) { return x.pow(exponent); }

 private:
  using Bits = Vec<int32_t>;
  static constexpr int kMantissaBits = 23;
  static constexpr int kExponentBias = 127;

  static Bits view_bits(const Value& x) { return at::vec::cast<int32_t>(x); }
  static Value view_value(const Bits& bits) { return at::vec::cast<S>(bits); }

  // `coefficients` starts with the constant term. Horner's rule in x^2, on pairs of coefficients,
  // halves the dependency chain.
  template <int kCount>
  static Value evaluate_polynomial(const float (&coefficients)[kCount], const Value& x) {
    static_assert(kCount % 2 == 1);
    Value sum(coefficients[kCount - 1]);
    TR_UNROLL
    for (int k = kCount - 3; k >= 0; k -= 2)
      sum = at::vec::fmadd(sum, x * x,
                           at::vec::fmadd(Value(coefficients[k + 1]), x, Value(coefficients[k])));
    return sum;
  }
};

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header)
