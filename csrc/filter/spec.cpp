// In this file n is the length of the input and m that of the output.
#include "filter/spec.h"

#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace torch_resize {
namespace {

void check_spec(bool condition, const char* description, int64_t field) {
  if (!condition)
    throw std::invalid_argument(std::string("rules: ") + description + ", got " +
                                std::to_string(field));
}

Coordinates convert_transform(const CoordinateTransform& transform) {
  Int128 terms[] = {2 * transform.q * transform.shift_denominator, transform.shift,
                    2 * transform.p * transform.shift_denominator};
  // Divide by the greatest common divisor only if a term is not exactly representable in float64.
  if (std::any_of(terms, terms + 3, [](Int128 term) { return term >> 52 != term >> 127; })) {
    Int128 common = 0;
    for (Int128 term : terms) {
      while (term != 0) common = std::exchange(term, common % term);
    }
    for (Int128& term : terms) term /= common < 0 ? -common : common;
  }
  return {static_cast<double>(terms[0]), static_cast<double>(terms[1]),
          static_cast<double>(terms[2])};
}

// Checks that the region of interest, in units of the axis length, lies in [-1024, 1024]. Without a
// bound, the rounding error of a coordinate could exceed the source spacing, and the forward and
// backward passes would disagree on which outputs read a source.
void check_roi(const OnnxResize& onnx) {
  for (const float edge : {onnx.start, onnx.end}) {
    if (std::abs(edge) <= 1024) continue;
    std::ostringstream message;
    message << "roi must lie in [-1024, 1024] in a weighted mode, got " << edge;
    throw std::invalid_argument(message.str());
  }
}

// The formulas of ONNX's specification without the float32 roundings. The scale is p / q.
Coordinates get_onnx_coordinates(const OnnxResize& onnx, double p, double q, double n, double m) {
  switch (onnx.coordinates) {
    case OnnxCoordinates::half_pixel_symmetric:
      return {2 * q, p * (n - 1) - q * (m - 1), 2 * p};
    case OnnxCoordinates::align_corners:
      return m == 1 ? Coordinates{0, 0, 1} : Coordinates{n - 1, 0, m - 1};
    case OnnxCoordinates::asymmetric:
      return {q, 0, p};
    case OnnxCoordinates::tf_crop_and_resize:
      if (m == 1) return {0, (1.0 * onnx.start + onnx.end) * (n - 1), 2};
      return {(1.0 * onnx.end - onnx.start) * (n - 1), onnx.start * (n - 1) * (m - 1), m - 1};
    case OnnxCoordinates::tf_half_pixel_for_nn:
      return {2 * q, q, 2 * p};
    default:
      const bool at_start = onnx.coordinates == OnnxCoordinates::pytorch_half_pixel && m == 1;
      return at_start ? Coordinates{0, 0, 1} : Coordinates{2 * q, q - p, 2 * p};
  }
}

// Returns whether any term of `filter.coordinates` is rounded when it is added to the maximum
// distance between a source and an output, with a margin of two bits.
bool has_inexact_terms(const Filter& filter) {
  const auto [slope, intercept, denominator] = filter.coordinates;
  const double max_distance = 4 * (filter.in_size() * denominator +
                                   filter.out_size() * std::abs(slope) + std::abs(intercept));
  const auto is_inexact_term = [&](double term) {
    return max_distance + term - max_distance != term;
  };
  return is_inexact_term(slope) || is_inexact_term(intercept) || is_inexact_term(denominator);
}

}  // namespace

Filter decode_filter(const FilterSpec& spec, int64_t in_size, int64_t out_size,
                     DeviceScaleOffset device) {
  check_spec(is_member<Kernel>(spec.kernel), "unknown kernel (saved by a newer torch_resize?)",
             spec.kernel);
  check_spec(is_member<Edge>(spec.edge), "unknown edge", spec.edge);
  check_spec(is_member<FixedPointMode>(spec.fixed_point_mode), "unknown fixed-point mode",
             spec.fixed_point_mode);
  check_spec(spec.coordinates.mode == 0, "a filter's rounding must be 0", spec.coordinates.mode);
  for (const int64_t flag : {spec.antialias, spec.copies_equal_length})
    check_spec(flag == 0 || flag == 1, "a boolean field must be 0 or 1", flag);
  Filter filter{decode_index_map(spec.coordinates, in_size, out_size, device),
                {1, 0, 1},
                static_cast<Kernel>(spec.kernel),
                static_cast<Edge>(spec.edge),
                spec.antialias == 1,
                /*has_inexact_terms=*/false,
                static_cast<double>(spec.cubic_coefficient) * 0x1p-56,
                0};
  // resolve_opencv_area() may shift the coordinates, which would then disagree with
  // `filter.nearest` on which outputs get the fill value.
  check_spec(filter.kernel != Kernel::opencv_area || !filter.fills(),
             "the kernel opencv_area does not support a coordinate kind with a fill value",
             spec.coordinates.kind);
  if (spec.copies_equal_length == 1 && in_size == out_size) {
    filter.nearest = make_repeat_map(in_size, 1);
  } else if (is_kind(spec.coordinates, SpecKind::onnx)) {
    const OnnxResize onnx = make_onnx_resize(spec.coordinates, in_size, out_size);
    check_spec(onnx.scale >= 0x1p-31 && onnx.scale <= 0x1p31, "the scale must lie in [2^-31, 2^31]",
               spec.coordinates.b);
    check_roi(onnx);
    const auto n = static_cast<double>(in_size);
    const auto m = static_cast<double>(out_size);
    const bool by_size = spec.coordinates.b == 0;
    const double p = by_size ? m : onnx.scale;
    const double q = by_size ? n : 1;
    filter.coordinates = get_onnx_coordinates(onnx, p, q, n, m);
    filter.width = filter.coordinates.denominator * q / p;
  } else {
    filter.coordinates =
        convert_transform(get_coordinate_transform(spec.coordinates, in_size, out_size));
  }
  filter.has_inexact_terms = !filter.reads_tensors() && has_inexact_terms(filter);
  return filter;
}

FixedPointFilter decode_fixed_point_filter(const FilterSpec& spec, int64_t in_size,
                                           int64_t out_size, DeviceScaleOffset device) {
  const Filter exact = decode_filter(spec, in_size, out_size, device);
  const IndexMapSpec& coordinate_spec = spec.coordinates;
  FixedPointFilter filter{static_cast<FixedPointMode>(spec.fixed_point_mode),
                          exact.kernel,
                          exact.antialias,
                          is_kind(coordinate_spec, SpecKind::corners, SpecKind::centered_corners),
                          /*is_height=*/false,
                          exact.in_size(),
                          exact.out_size(),
                          0,
                          device,
                          0};
  const bool has_kernel = filter.is_opencv() ? exact.kernel == Kernel::linear && !exact.antialias
                          : exact.antialias
                              ? exact.kernel <= Kernel::lanczos3 || exact.kernel == Kernel::box ||
                                    exact.kernel == Kernel::hamming
                              : exact.kernel <= Kernel::cubic;
  const bool is_inter_area = (filter.fixed_point_mode == FixedPointMode::torch ||
                              filter.fixed_point_mode == FixedPointMode::opencv) &&
                             exact.kernel == Kernel::opencv_area && !exact.antialias &&
                             !filter.corners;
  check_spec(has_kernel || is_inter_area, "the fixed-point mode does not support this kernel",
             spec.kernel);
  const bool is_crop = is_kind(coordinate_spec, SpecKind::crop);
  const bool has_kind =
      device.scale || device.offset
          ? is_crop && device.scale && device.offset && filter.is_pillow() && exact.antialias
          : filter.corners || is_kind(coordinate_spec, SpecKind::centered);
  check_spec(has_kind, "the fixed-point mode does not support this coordinate kind",
             coordinate_spec.kind);

  const auto n = static_cast<double>(in_size);
  const auto m = static_cast<double>(out_size);
  const bool by_size = coordinate_spec.a == 0;
  filter.scale =
      by_size ? m / n
              : static_cast<double>(coordinate_spec.a) / static_cast<double>(coordinate_spec.b);
  if (filter.corners) {
    filter.step = m > 1 ? (n - 1) / (m - 1) : 0;
  } else if (filter.is_pillow()) {
    filter.step = static_cast<float>(n) / m;
  } else {
    filter.step = by_size && !filter.is_opencv() && !is_inter_area ? n / m : 1 / filter.scale;
  }
  return filter;
}

void resolve_inter_area(FixedPointFilter& height, FixedPointFilter& width) {
  check_spec(height.fixed_point_mode == width.fixed_point_mode,
             "both axes must have the same fixed-point mode",
             static_cast<int64_t>(height.fixed_point_mode));
  check_spec(!width.is_opencv() || height.kernel == width.kernel,
             "both axes must have the same kernel in OpenCV's fixed-point modes",
             static_cast<int64_t>(height.kernel));
  if (height.step < 1 || width.step < 1) return;
  const auto is_integer = [](double step) { return step == std::rint(step); };
  const bool adds_blocks = width.is_opencv() && is_integer(height.step) && is_integer(width.step);
  const bool halves = height.step == 2 && width.step == 2;
  for (FixedPointFilter* filter : {&height, &width}) {
    if (filter->is_inter_area())
      filter->kernel = !adds_blocks ? Kernel::area : halves ? Kernel::linear : Kernel::adaptive;
  }
}

void resolve_opencv_area(Filter* filters, int count) {
  const auto is_upsampling = [](const Filter& filter) {
    return filter.coordinates.slope < filter.coordinates.denominator;
  };
  const bool any_upsampling = std::any_of(filters, filters + count, is_upsampling);
  for (Filter* filter = filters; filter < filters + count; ++filter) {
    if (filter->kernel != Kernel::opencv_area) continue;
    if (any_upsampling) {
      // Kernel::opencv_area measures from an output's start edge.
      filter->coordinates.intercept = 0;
    } else {
      filter->kernel = Kernel::area;
    }
  }
}

}  // namespace torch_resize
