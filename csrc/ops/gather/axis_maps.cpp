#include "ops/gather/axis_maps.h"

#include <algorithm>
#include <array>

namespace torch_resize {

// Decoding a floating-point map takes microseconds, and a model requests the same maps in every
// iteration, so each thread stores decoded maps in a direct-mapped cache.
IndexMap decode_index_map_cached(const IndexMapSpec& spec, int64_t in_size, int64_t out_size) {
  using Key = std::array<int64_t, kSpecFields + 2>;
  struct Entry {
    Key key;  // A zero-initialized key never matches, since sizes are positive.
    IndexMap map;
  };
  thread_local std::array<Entry, 61> cache{};
  const Key key{in_size, out_size, spec.kind, spec.mode, spec.a, spec.b, spec.c, spec.d};
  uint64_t hash = 0;
  for (const int64_t field : key) hash = hash * 31 + field;
  Entry& entry = cache[hash % cache.size()];
  if (entry.key != key) {
    entry = {key, call_with_value_error([&] { return decode_index_map(spec, in_size, out_size); })};
  }
  return entry.map;
}

void check_index_map_specs(const OpArgs& args, c10::SymIntArrayRef in_shape,
                           c10::SymIntArrayRef out_shape) {
  for_each_static_spec<IndexMapSpec>(args, in_shape, out_shape, decode_index_map_cached);
}

AxisMaps::AxisMaps(const OpArgs& args, at::IntArrayRef in_shape, at::IntArrayRef out_shape)
    : dims_(args.dims) {
  for (size_t k = 0; k < dims_.size(); ++k) {
    const IndexMapSpec spec = get_spec<IndexMapSpec>(args, k);
    const int64_t in_size = in_shape[dims_[k]];
    const int64_t out_size = out_shape[dims_[k]];
    const DeviceScaleOffset device = get_device_scale_offset(args, k);
    maps_.push_back(device.scale || device.offset
                        ? call_with_value_error(
                              [&] { return decode_index_map(spec, in_size, out_size, device); })
                        : decode_index_map_cached(spec, in_size, out_size));
    per_sample_ |= maps_.back().reads_tensors() && (device.scale_stride || device.offset_stride);
  }
}

bool AxisMaps::has_negation() const {
  return std::any_of(maps_.begin(), maps_.end(),
                     [](const IndexMap& map) { return map.has_negation(); });
}

void AxisMaps::apply_signs(const Tensor& out) const {
  const auto negate_in_place = [](const Tensor& view) {
    // ATen cannot negate float8.
    c10::isFloat8Type(view.scalar_type()) ? view.view(at::kByte).bitwise_xor_(0x80) : view.neg_();
  };
  for (size_t k = 0; k < maps_.size(); ++k) {
    if (!maps_[k].has_negation()) continue;
    // The negated outputs form intervals of length n that start 2n apart. The ends of the axis may
    // truncate the first and the last interval.
    const int64_t dim = dims_[k];
    const int64_t n = maps_[k].in_size;
    const int64_t m = maps_[k].out_size;
    int64_t start = n - maps_[k].periodic.shift;
    if (start < 0) {
      negate_in_place(out.slice(dim, 0, start + n));
      start += 2 * n;
    }
    if (start + n <= m) {
      const Tensor intervals = out.slice(dim, start).unfold(dim, n, 2 * n);
      negate_in_place(intervals);
      start += intervals.size(dim) * 2 * n;
    }
    if (start < m) negate_in_place(out.slice(dim, start));
  }
}

Plan AxisMaps::make_plan(Direction direction, const Tensor& dst, const Tensor& src) const {
  std::vector<Axis> axes = make_axes(dst, src, dst.element_size());
  for (size_t k = 0; k < dims_.size(); ++k) axes[dims_[k]].map = maps_[k];
  return make_tensor_plan(direction, dst, src, dst.element_size(), std::move(axes), per_sample_);
}

}  // namespace torch_resize
