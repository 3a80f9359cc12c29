// In this file n is the length of the input and m that of the output.
#include "index/spec.h"

#include <stdexcept>
#include <string>

#include "index/analysis.h"

namespace torch_resize {
namespace {

void check_spec(bool condition, const char* description, const IndexMapSpec& spec) {
  if (condition) return;
  std::string message = std::string("rules: ") + description + ", got";
  for (const int64_t field : {spec.kind, spec.mode, spec.a, spec.b, spec.c, spec.d}) {
    message.append(" ").append(std::to_string(field));
  }
  throw std::invalid_argument(message);
}

template <class Enum>
Enum parse_enum(int64_t field, const char* error_message, const IndexMapSpec& spec) {
  check_spec(is_member<Enum>(field), error_message, spec);
  return static_cast<Enum>(field);
}

IndexMap make_rounded_affine_map(const CoordinateTransform& transform, Rounding rounding, int64_t n,
                                 int64_t m, bool fills) {
  const auto [p, q, shift, shift_denominator] = transform;
  // Rounding compares 2 * p * x with integers only. So the result depends only on the floor of
  // shift / shift_denominator and on whether that division is exact, which 2 * floor + inexact
  // encodes in the single integer `intercept`.
  const Int128 quotient = floor_div(shift, shift_denominator);
  const Int128 intercept = 2 * quotient + (quotient * shift_denominator != shift);
  const Int128 one = 4 * p;
  const Int128 bias = rounding == Rounding::floor                ? 0
                      : rounding == Rounding::ceil               ? one - 1
                      : rounding == Rounding::round_prefer_floor ? one / 2 - 1
                                                                 : one / 2;
  IndexMap map = make_affine_map(4 * q, intercept + bias, one, n, m, fills);
  if (rounding == Rounding::round_to_even) map.affine.tie_round_down_parity = 1;
  if (rounding == Rounding::round_to_odd) map.affine.tie_round_down_parity = 0;
  return map;
}

IndexMap decode_resize(const IndexMapSpec& spec, int64_t n, int64_t m, DeviceScaleOffset device) {
  const auto rounding = parse_enum<Rounding>(spec.mode, "unknown rounding", spec);
  const CoordinateTransform transform = get_coordinate_transform(spec, n, m);
  if (transform.q == 0) return make_affine_map(0, 0, 1, n, m);
  const bool fills =
      is_kind(spec, SpecKind::offset_filled, SpecKind::centered_filled, SpecKind::crop_filled);
  const bool by_corners = is_kind(spec, SpecKind::corners, SpecKind::centered_corners);
  if ((device.scale || device.offset) && !by_corners) {
    FloatMap floating{};
    floating.family = FloatMap::Family::kScaleOffset;
    floating.rounding = rounding;
    if (is_kind(spec, SpecKind::crop, SpecKind::crop_filled)) {
      floating.scale = static_cast<double>(n);
      floating.scale_offset = {device, 0, /*centered=*/false, /*is_crop=*/true};
    } else {
      const bool centered = is_kind(spec, SpecKind::centered, SpecKind::centered_filled);
      const double offset =
          centered ? 0 : static_cast<double>(spec.c) / static_cast<double>(spec.d);
      floating.scale = static_cast<double>(transform.p) / static_cast<double>(transform.q);
      floating.scale_offset = {device, offset, centered, /*is_crop=*/false};
    }
    return make_float_map(floating, n, m, fills);
  }
  return make_rounded_affine_map(transform, rounding, n, m, fills);
}

IndexMap decode_convention(const IndexMapSpec& spec, int64_t n, int64_t m) {
  FloatMap floating{};
  floating.family = FloatMap::Family::kConvention;
  floating.convention = parse_enum<Convention>(spec.mode, "unknown convention", spec);
  floating.scale = bit_cast<double>(spec.a);
  check_spec(floating.scale >= 0 && std::isfinite(floating.scale), "the scale must be positive",
             spec);
  return simplify_map(make_float_map(floating, n, m));
}

IndexMap decode_onnx(const IndexMapSpec& spec, int64_t n, int64_t m) {
  FloatMap floating{};
  floating.family = FloatMap::Family::kOnnx;
  floating.onnx = make_onnx_resize(spec, n, m);
  floating.rounding = parse_enum<Rounding>(spec.mode, "unknown rounding", spec);
  return simplify_map(make_float_map(floating, n, m, /*fills=*/floating.onnx.is_crop_and_resize()));
}

IndexMap decode_pad(const IndexMapSpec& spec, int64_t n, int64_t m) {
  using SecondPass = PeriodicMap::SecondPass;
  const auto mode = parse_enum<PadMode>(spec.mode, "unknown padding", spec);
  check_spec(is_valid_affine_term(spec.a), "the padding must be narrower than 2^60", spec);
  switch (mode) {
    case PadMode::reflect:
      return make_periodic_map(std::max<int64_t>(2 * n - 2, 1), SecondPass::kReflected, spec.a, n,
                               m);
    case PadMode::symmetric:
      return make_periodic_map(2 * n, SecondPass::kMirrored, spec.a, n, m);
    case PadMode::periodic:
      return make_periodic_map(n, SecondPass::kNone, spec.a, n, m);
    case PadMode::anti_periodic:
      return make_periodic_map(2 * n, SecondPass::kNegated, spec.a, n, m);
    default:
      return make_affine_map(1, -spec.a, 1, n, m, /*fills=*/mode != PadMode::clamp_to_edge);
  }
}

}  // namespace

CoordinateTransform get_coordinate_transform(const IndexMapSpec& spec, int64_t n, int64_t m) {
  const auto kind = static_cast<SpecKind>(spec.kind);
  if (kind == SpecKind::corners)
    return m == 1 ? CoordinateTransform{1, 0} : CoordinateTransform{m - 1, n - 1};
  if (kind == SpecKind::centered_corners) {
    const int64_t p = std::max<int64_t>(m - 1, 1);
    const int64_t q = m > 1 ? n - 1 : spec.a == 1 ? n : 0;
    return {p, q, q - p};
  }
  const bool centered = is_kind(spec, SpecKind::centered, SpecKind::centered_filled, SpecKind::crop,
                                SpecKind::crop_filled);
  check_spec(centered || is_kind(spec, SpecKind::offset, SpecKind::offset_filled),
             "this kind has no coordinates", spec);
  const bool by_size = spec.a == 0 && spec.b == 0;
  const int64_t p = by_size ? m : spec.a;
  const int64_t q = by_size ? n : spec.b;
  check_spec(p > 0 && q > 0 && is_valid_affine_term(p) && is_valid_affine_term(q) &&
                 q <= Int128{p} * kMaxLength,
             "the scale must be at least 1 / (2^31 - 1), with terms below 2^60", spec);
  if (centered) return {p, q, q - p};
  check_spec(spec.d > 0 && is_valid_affine_term(spec.c) && is_valid_affine_term(spec.d),
             "the offset must have a positive denominator and terms below 2^60", spec);
  return {p, q, Int128{-2} * q * spec.c, spec.d};
}

OnnxResize make_onnx_resize(const IndexMapSpec& spec, int64_t n, int64_t m) {
  const auto decode_float = [](int64_t bits) {
    return bit_cast<float>(static_cast<uint32_t>(bits));
  };
  return {parse_enum<OnnxCoordinates>(spec.a, "unknown coordinates", spec),
          spec.b == 0 ? static_cast<float>(m) / static_cast<float>(n) : decode_float(spec.b),
          decode_float(spec.c), decode_float(spec.d)};
}

IndexMap decode_index_map(const IndexMapSpec& spec, int64_t in_size, int64_t out_size,
                          DeviceScaleOffset device) {
  const auto kind =
      parse_enum<SpecKind>(spec.kind, "unknown kind (saved by a newer torch_resize?)", spec);
  switch (kind) {
    case SpecKind::convention:
      return decode_convention(spec, in_size, out_size);
    case SpecKind::onnx:
      return decode_onnx(spec, in_size, out_size);
    case SpecKind::pad:
      return decode_pad(spec, in_size, out_size);
    case SpecKind::reverse:
      check_spec(in_size == out_size, "a reversed axis must keep its length", spec);
      return make_affine_map(-1, in_size - 1, 1, in_size, out_size);
    case SpecKind::slice:
      check_spec(is_valid_affine_term(spec.a) &&
                     is_valid_affine_term(Int128{spec.b} * std::max<int64_t>(out_size - 1, 1)),
                 "a slice's start and its span must be below 2^60", spec);
      return make_affine_map(spec.b, spec.a, 1, in_size, out_size, /*fills=*/true);
    default:
      return decode_resize(spec, in_size, out_size, device);
  }
}

}  // namespace torch_resize
