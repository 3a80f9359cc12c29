// The base class of every family's CPU Device. ops/linear/impl.h defines the Device interface.
#pragma once

#include <ATen/EmptyTensor.h>

#include "cpu/common/api.h"
#include "ops/common/op.h"

namespace torch_resize {

struct CpuDevice {
  static constexpr bool kHasKernels = true;

  static Tensor allocate_tensor(c10::SymIntArrayRef shape, c10::SymIntArrayRef strides,
                                at::TensorOptions options) {
    Tensor result = at::detail::empty_strided_cpu(C10_AS_INTARRAYREF_SLOW(shape),
                                                  C10_AS_INTARRAYREF_SLOW(strides), options);
    cpu::advise_huge_pages(result.mutable_data_ptr(), static_cast<int64_t>(result.nbytes()));
    return result;
  }
};

}  // namespace torch_resize
