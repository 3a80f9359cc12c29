// Converts an op's validated arguments to the plain structs that kernels take. These helpers are
// shared by index maps and filters.
#pragma once

#include <algorithm>
#include <array>

#include "ops/common/op.h"
#include "plan/plan.h"

namespace torch_resize {

// Calls function(), and converts std::invalid_argument to Python's ValueError. The lower layers
// include no PyTorch header, so they throw std::invalid_argument for an invalid argument.
template <class Function>
auto call_with_value_error(const Function& function) {
  try {
    return function();
  } catch (const std::invalid_argument& error) {
    C10_THROW_ERROR(ValueError, error.what());
  }
}

inline bool is_resized(const OpArgs& args, int64_t dim) {
  return std::count(args.dims.begin(), args.dims.end(), dim) > 0;
}

// The IndexMapSpec or FilterSpec of the k-th mapped axis.
template <class Spec>
Spec get_spec(const OpArgs& args, size_t k) {
  std::array<int64_t, sizeof(Spec) / sizeof(int64_t)> fields{};
  for (size_t f = 0; f < fields.size(); ++f)
    fields[f] = args.rules[k * fields.size() + f].expect_int();
  return bit_cast<Spec>(fields);
}

// Calls visit(spec, n, m) for the axes whose spec and lengths are not symbolic.
template <class Spec, class Visit>
void for_each_static_spec(const OpArgs& args, c10::SymIntArrayRef in_shape,
                          c10::SymIntArrayRef out_shape, const Visit& visit) {
  constexpr size_t kFields = sizeof(Spec) / sizeof(int64_t);
  for (size_t k = 0; k < args.dims.size(); ++k) {
    const std::optional<int64_t> in_size = in_shape[args.dims[k]].maybe_as_int();
    const std::optional<int64_t> out_size = out_shape[args.dims[k]].maybe_as_int();
    const bool known =
        c10::asIntArrayRefSlowOpt(args.rules.slice(k * kFields, kFields)).has_value();
    if (known && in_size && out_size) visit(get_spec<Spec>(args, k), *in_size, *out_size);
  }
}

// Pointers to the k-th mapped axis's entries in the scale and offset tensors of `args`.
DeviceScaleOffset get_device_scale_offset(const OpArgs& args, size_t k);

// Returns the axes of `dst` and `src`, without index maps. The byte strides of both use
// `element_bytes`, regardless of their dtypes.
std::vector<Axis> make_axes(const Tensor& dst, const Tensor& src, int64_t element_bytes);

// With `per_sample`, axis 0 becomes the plan's samples.
Plan make_tensor_plan(Direction direction, const Tensor& dst, const Tensor& src,
                      int64_t element_bytes, std::vector<Axis> axes, bool per_sample);

Fill make_fill(const OptionalScalar& value, at::ScalarType type);

}  // namespace torch_resize
