// Computes the memory order and the strides of an op's result.
#pragma once

#include "ops/common/op.h"

namespace torch_resize {

// A tensor's axes, outermost in memory first.
at::DimVector get_memory_order(const Tensor& tensor);

// The get_memory_order() of a contiguous tensor.
at::DimVector make_contiguous_order(size_t axis_count);

// Returns the common memory order of `tensors`, or the contiguous order if they differ, as in
// torch.cat.
at::DimVector get_common_memory_order(at::TensorList tensors);

// Whether `a` and `b`, which have the same shape, also have the same dtype and memory layout.
bool has_same_layout(const Tensor& a, const Tensor& b);

// Returns the strides of a dense tensor. `order` lists its axes, outermost first.
c10::SymDimVector compute_dense_strides(c10::SymIntArrayRef shape, at::IntArrayRef order);

// Allocates a dense tensor with the axis order `order`. ops/linear/impl.h defines the Device
// interface.
template <class Device>
Tensor allocate_in_order(c10::SymIntArrayRef shape, at::IntArrayRef order,
                         at::TensorOptions options) {
  return Device::allocate_tensor(shape, compute_dense_strides(shape, order), options);
}

}  // namespace torch_resize
