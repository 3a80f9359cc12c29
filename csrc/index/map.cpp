#include "index/map.h"

namespace torch_resize {
namespace {

IndexMap make_base_map(IndexMap::Kind kind, int64_t in_size, int64_t out_size, bool fills) {
  IndexMap map{};
  map.kind = kind;
  map.fills = fills;
  map.in_size = static_cast<int32_t>(in_size);
  map.preimage_end = map.out_size = static_cast<int32_t>(out_size);
  map.scale_hint = static_cast<float>(out_size) / static_cast<float>(in_size);
  return map;
}

}  // namespace

IndexMap make_affine_map(Int128 slope, Int128 intercept, Int128 denominator, int64_t in_size,
                         int64_t out_size, bool fills) {
  IndexMap map = make_base_map(IndexMap::Kind::kAffine, in_size, out_size, fills);
  map.affine = make_affine(slope, intercept, denominator);
  map.order = slope < 0 ? IndexMap::Order::kDecreasing : IndexMap::Order::kIncreasing;
  if (slope != 0) {
    const auto divisor = static_cast<double>(slope);
    map.scale_hint = static_cast<float>(static_cast<double>(denominator) / divisor);
    map.offset_hint = static_cast<float>(-static_cast<double>(intercept) / divisor);
  }
  return map;
}

IndexMap make_periodic_map(int64_t period, PeriodicMap::SecondPass second_pass, int64_t origin,
                           int64_t in_size, int64_t out_size) {
  IndexMap map = make_base_map(IndexMap::Kind::kPeriodic, in_size, out_size, false);
  map.order = IndexMap::Order::kPeriodic;
  const int64_t shift = (-origin % period + period) % period;
  map.periodic = {static_cast<uint32_t>(period), static_cast<uint32_t>(shift), second_pass};
  return map;
}

IndexMap make_float_map(const FloatMap& floating, int64_t in_size, int64_t out_size, bool fills) {
  IndexMap map = make_base_map(IndexMap::Kind::kFloat, in_size, out_size, fills);
  map.floating = floating;
  if (floating.family == FloatMap::Family::kScaleOffset) {
    map.order = IndexMap::Order::kOnDevice;
  } else if (map.get_source(0) > map.get_source(map.out_size - 1)) {
    map.order = IndexMap::Order::kDecreasing;
  }
  return map;
}

IndexMap IndexMap::select_sample(int64_t sample) const {
  IndexMap map = *this;
  if (kind != Kind::kFloat || !reads_tensors()) return map;
  DeviceScaleOffset& device = map.floating.scale_offset.device;
  if (device.scale) device.scale += sample * device.scale_stride;
  if (device.offset) device.offset += sample * device.offset_stride;
  return map;
}

}  // namespace torch_resize
