// The base class of every family's CUDA Device. ops/linear/impl.h defines the Device interface.
#pragma once

#include <ATen/cuda/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "cuda/common/api.h"
#include "ops/common/op.h"

namespace torch_resize {

// The device guard, stream and workspace of one op call. The workspace comes from the caching
// allocator and is freed when the call returns, so streams and graph capture need no special
// handling.
class CudaCallScope {
 public:
  explicit CudaCallScope(const Tensor& out) : guard_(out.device()) {}

  cuda::LaunchContext get_launch_context() {
    return {c10::cuda::getCurrentCUDAStream(),
            [this](int64_t bytes) { return allocate_workspace(bytes); }};
  }

 private:
  void* allocate_workspace(int64_t bytes) {
    const auto options = at::device(guard_.current_device()).dtype(at::kByte);
    return workspace_.emplace_back(at::empty({bytes}, options)).mutable_data_ptr();
  }

  c10::cuda::CUDAGuard guard_;
  std::vector<Tensor> workspace_;
};

struct CudaDevice {
  static constexpr bool kHasKernels = true;

  static Tensor allocate_tensor(c10::SymIntArrayRef shape, c10::SymIntArrayRef strides,
                                at::TensorOptions options) {
    return at::detail::empty_strided_cuda(C10_AS_INTARRAYREF_SLOW(shape),
                                          C10_AS_INTARRAYREF_SLOW(strides), options);
  }
};

}  // namespace torch_resize
