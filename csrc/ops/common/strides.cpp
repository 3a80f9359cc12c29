#include "ops/common/strides.h"

#include <algorithm>
#include <numeric>

namespace torch_resize {

namespace {

// Whether suggest_memory_format() would return a channels_last format. Calling it would guard on
// data-dependent lengths, so this function treats such a length as 2.
bool suggests_channels_last(const Tensor& tensor) {
  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  const auto depends_on_data = [](const c10::SymInt& size) { return !size.has_hint(); };
  if (std::none_of(sizes.begin(), sizes.end(), depends_on_data)) {
    return tensor.suggest_memory_format() != at::MemoryFormat::Contiguous;
  }
  c10::SymDimVector hinted_sizes(sizes.begin(), sizes.end());
  std::replace_if(hinted_sizes.begin(), hinted_sizes.end(), depends_on_data, 2);
  return c10::is_channels_last_strides_2d<c10::SymInt>(hinted_sizes, tensor.sym_strides()) ||
         c10::is_channels_last_strides_3d<c10::SymInt>(hinted_sizes, tensor.sym_strides());
}

// Returns the strides by which to sort the axes. An axis of length 1 that is first, or that
// unsqueeze() inserted, has an arbitrary stride that could sort it innermost. Its stride is
// therefore raised to the extent of all later axes.
c10::SymDimVector compute_sort_strides(const Tensor& tensor) {
  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  const c10::SymIntArrayRef original_strides = tensor.sym_strides();
  c10::SymDimVector strides(original_strides);
  for (size_t d = 0; d + 1 < sizes.size(); ++d) {
    if (!TORCH_GUARD_OR_FALSE(sizes[d].sym_eq(1)) ||
        (d > 0 && original_strides[d] != sizes[d + 1] * original_strides[d + 1])) {
      continue;
    }
    for (size_t later = d + 1; later < sizes.size(); ++later)
      strides[d] = strides[d].max(sizes[later] * original_strides[later]);
  }
  return strides;
}

}  // namespace

at::DimVector make_contiguous_order(size_t axis_count) {
  at::DimVector order(axis_count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

at::DimVector get_memory_order(const Tensor& tensor) {
  at::DimVector order = make_contiguous_order(tensor.dim());
  // Axes of length 1 make the order ambiguous, so PyTorch's suggested memory format takes
  // precedence.
  const bool suggested = suggests_channels_last(tensor);
  if (!suggested && tensor.is_contiguous_or_false()) return order;
  if (suggested || tensor.is_contiguous_or_false(at::MemoryFormat::ChannelsLast) ||
      tensor.is_contiguous_or_false(at::MemoryFormat::ChannelsLast3d)) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
  }

  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  const c10::SymDimVector strides = compute_sort_strides(tensor);
  const auto is_outer_axis = [&](int64_t a, int64_t b) {
    if (strides[a] != strides[b]) return strides[a] > strides[b];
    return sizes[b] == 1 && sizes[a] != 1;
  };
  // An insertion sort by stride. Expanded axes, whose stride is 0, keep their index in `order`.
  for (size_t next = 1; next < order.size(); ++next) {
    if (strides[order[next]] == 0) continue;
    for (size_t at = next, before = next; before-- > 0;) {
      if (strides[order[before]] == 0) continue;
      if (!is_outer_axis(order[at], order[before])) break;
      std::swap(order[at], order[before]);
      at = before;
    }
  }
  return order;
}

at::DimVector get_common_memory_order(at::TensorList tensors) {
  at::DimVector order = get_memory_order(tensors[0]);
  if (std::any_of(tensors.begin() + 1, tensors.end(),
                  [&](const Tensor& tensor) { return get_memory_order(tensor) != order; })) {
    std::sort(order.begin(), order.end());
  }
  return order;
}

bool has_same_layout(const Tensor& a, const Tensor& b) {
  for (int64_t d = 0; d < a.dim(); ++d) {
    if (a.size(d) > 1 && a.stride(d) != b.stride(d)) return false;
  }
  return a.scalar_type() == b.scalar_type();
}

c10::SymDimVector compute_dense_strides(c10::SymIntArrayRef shape, at::IntArrayRef order) {
  c10::SymDimVector strides(shape.size());
  c10::SymInt stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    const c10::SymInt length = shape[*axis].max(1);
    int64_t product = 0;
    TORCH_CHECK_VALUE(
        stride.is_symbolic() || length.is_symbolic() ||
            !__builtin_mul_overflow(stride.expect_int(), length.expect_int(), &product),
        "size must leave the result fewer than 2^63 elements, got shape ", shape);
    stride *= length;
  }
  return strides;
}

}  // namespace torch_resize
