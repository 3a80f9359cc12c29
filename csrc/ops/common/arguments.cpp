#include "ops/common/arguments.h"

#include <ATen/ops/full.h>

namespace torch_resize {
namespace {

const double* get_entry_pointer(const OptionalTensor& values, size_t k) {
  if (!values) return nullptr;
  return values->const_data_ptr<double>() + static_cast<int64_t>(k) * values->stride(-1);
}

int64_t get_sample_stride(const OptionalTensor& values) {
  return values && values->dim() == 2 ? values->stride(0) : 0;
}

}  // namespace

DeviceScaleOffset get_device_scale_offset(const OpArgs& args, size_t k) {
  return {get_entry_pointer(args.scale, k), get_entry_pointer(args.offset, k),
          get_sample_stride(args.scale), get_sample_stride(args.offset)};
}

std::vector<Axis> make_axes(const Tensor& dst, const Tensor& src, int64_t element_bytes) {
  std::vector<Axis> axes(dst.dim());
  for (int64_t d = 0; d < dst.dim(); ++d) {
    axes[d] = {dst.size(d), dst.stride(d) * element_bytes, src.stride(d) * element_bytes, {}};
  }
  return axes;
}

Plan make_tensor_plan(Direction direction, const Tensor& dst, const Tensor& src,
                      int64_t element_bytes, std::vector<Axis> axes, bool per_sample) {
  Samples samples;
  if (per_sample && axes[0].size > 1) {
    samples = {axes[0].size, axes[0].dst_stride, axes[0].src_stride};
    axes[0].size = 1;
  }
  // Avoid mutable_data_ptr(), which would materialize copy-on-write storage even for the atomic
  // backward kernel, which only reads its `dst`. check_out() has already materialized the storage
  // of an `out` argument.
  void* const data = const_cast<void*>(dst.const_data_ptr());
  return call_with_value_error([&] {
    return make_plan(direction, data, src.const_data_ptr(), element_bytes, std::move(axes),
                     samples);
  });
}

Fill make_fill(const OptionalScalar& value, at::ScalarType type) {
  Fill fill{};
  if (!value) return fill;
  const Tensor repeated = at::full({kMaxWordBytes / static_cast<int64_t>(c10::elementSize(type))},
                                   *value, at::device(at::kCPU).dtype(type));
  std::memcpy(fill.bytes, repeated.const_data_ptr(), kMaxWordBytes);
  return fill;
}

}  // namespace torch_resize
