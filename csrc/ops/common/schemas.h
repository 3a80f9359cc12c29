// Helpers that define the schemas of a list of ops, and their kernels for Meta and unsupported
// devices.
#pragma once

#include <ATen/ops/empty_strided.h>

#include "ops/common/op.h"

namespace torch_resize {

inline void define_schema(torch::Library& library, const std::string& schema) {
  // needs_exact_strides: the order of the result's axes follows the input's strides.
  library.def(schema.c_str(), {at::Tag::pt2_compliant_tag, at::Tag::needs_exact_strides});
}

// The schema of an op whose arguments end in those of OpArgs. `size` names OpArgs::size.
template <class OpType>
std::string make_schema(OpType /*op*/, const char* size, const char* results) {
  return c10::str(OpType::kName, "(", OpType::kLeading, ", int algorithm, int[] dims, SymInt[] ",
                  size, ", SymInt[] rules, Tensor? scale, Tensor? offset) -> ", results);
}

struct Meta {
  static constexpr bool kHasKernels = false;

  static Tensor allocate_tensor(c10::SymIntArrayRef shape, c10::SymIntArrayRef strides,
                                at::TensorOptions options) {
    return at::empty_strided_symint(shape, strides, options);
  }
};

// Returns the device of an op's first tensor: a leading argument, or else one of `args.images`.
template <class Args, class... Leading>
at::Device get_first_device(const Args& args, const Leading&... leading) {
  if constexpr (sizeof...(Leading) == 0) {
    return args.images[0].device();
  } else {
    return at::TensorList(std::get<0>(std::tie(leading...)))[0].device();
  }
}

// The kernel for unsupported devices, which always raises. `Checks` runs first, and raises for
// sparse and quantized tensors.
template <class Checks, bool kCuda>
struct Unsupported {
  template <class OpType, class Args, class... Leading>
  [[noreturn]] static auto run_op(OpType op, const Args& args, const Leading&... leading)
      -> decltype(Checks::run_op(op, args, leading...)) {
    Checks::run_op(op, args, leading...);
    const at::Device device = get_first_device(args, leading...);
    TORCH_CHECK(!kCuda, "torch_resize was built without CUDA, but got a tensor on ", device,
                ". `python -m torch_resize` says why. For an NVIDIA GPU, fix that and rebuild "
                "from the source: "
                "TORCH_RESIZE_CUDA=1 pip install --force-reinstall --no-deps --no-cache-dir .");
    C10_THROW_ERROR(NotImplementedError,
                    c10::str("torch_resize runs on the CPU and on CUDA, got a tensor on ", device));
  }
};

}  // namespace torch_resize
