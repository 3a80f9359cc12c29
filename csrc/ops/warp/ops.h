// The warp and its two gradients.
//
// RELEASED: exported programs store the schemas and the names of the options. Add; never change.
#pragma once

#include "ops/common/op.h"

namespace torch_resize {

// The trailing arguments of every warp schema. ops/warp/arguments.cpp lists the valid strings.
struct WarpArgs {
  c10::SymIntArrayRef size;  // The spatial lengths of the output, or of the input's gradient.
  std::string_view mode;
  std::string_view padding;
  std::string_view coordinates;
  std::string_view algorithm;  // The summation algorithm of the input's gradient.
  bool channels_last;          // The memory format of the output, or of the input's gradient.
};

// The counterpart of Op for the schemas that end in WarpArgs.
template <class Self, class... Leading>
struct WarpOp {
  static constexpr const char* kTrailing =
      "SymInt[] size, str mode, str padding, str coordinates, str algorithm, bool channels_last";

  static Tensor call_op(const WarpArgs& args, const Leading&... leading) {
    static const auto handle =
        c10::Dispatcher::singleton()
            .findSchemaOrThrow(c10::str("torch_resize::", Self::kName).c_str(), "")
            .template typed<decltype(run_kernel<void>)>();
    return handle.call(leading..., args.size, args.mode, args.padding, args.coordinates,
                       args.algorithm, args.channels_last);
  }

  template <class Impl>
  static Tensor run_kernel(const Leading&... leading, c10::SymIntArrayRef size,
                           std::string_view mode, std::string_view padding,
                           std::string_view coordinates, std::string_view algorithm,
                           bool channels_last) {
    const WarpArgs args{size, mode, padding, coordinates, algorithm, channels_last};
    return Impl::run_op(Self{}, args, leading...);
  }
};

// `grid` has shape [N, *size, len(size)], or [N, len(size), len(size) + 1] for "affine"
// coordinates. `fill` has shape [C] and the input's dtype.
struct Warp : WarpOp<Warp, Tensor, Tensor, OptionalTensor> {
  static constexpr const char* kName = "warp";
  static constexpr const char* kLeading = "Tensor input, Tensor grid, Tensor? fill";
};

struct WarpInputBackward : WarpOp<WarpInputBackward, Tensor, Tensor> {
  static constexpr const char* kName = "warp_input_backward";
  static constexpr const char* kLeading = "Tensor grad_output, Tensor grid";
};

// Takes the WarpArgs of the forward pass. The result is contiguous.
struct WarpGridBackward : WarpOp<WarpGridBackward, Tensor, Tensor, Tensor, OptionalTensor> {
  static constexpr const char* kName = "warp_grid_backward";
  static constexpr const char* kLeading =
      "Tensor grad_output, Tensor input, Tensor grid, Tensor? fill";
};

template <class Visit>
void for_each_warp_op(const Visit& visit) {
  std::apply([&](auto... op) { (visit(op), ...); },
             std::tuple<Warp, WarpInputBackward, WarpGridBackward>());
}

template <class Impl>
void register_warp_ops(torch::Library& library) {
  for_each_warp_op([&](auto op) { register_op<Impl>(library, op); });
}

}  // namespace torch_resize
