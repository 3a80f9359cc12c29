// The warp ops for any device. In addition to the members that ops/linear/impl.h defines, a Device
// with kernels has:
//   kSupports16Bit: if false, 16-bit data is converted to float32
//   warp(problem, output), which writes the output
//   get_grad_output_for_scatter(grad_output), which returns `grad_output` in the memory layout
//     that is fastest for compute_input_gradient()
//   compute_input_gradient(problem, grad_input, args), which writes the input's gradient
//   compute_grid_gradient(problem, grad_grid), which writes the gradient of the grid or matrix
#pragma once

#include "ops/common/strides.h"
#include "ops/warp/arguments.h"

namespace torch_resize {

template <class Device>
struct WarpImpl {
  static Tensor run_op(Warp /*op*/, const WarpArgs& args, const Tensor& input, const Tensor& grid,
                       const OptionalTensor& fill) {
    check_forward(args, input, grid, fill, /*is_gradient=*/false);
    const Tensor data = args.mode == "nearest" ? input : widen(input);
    const Tensor output = allocate_result(args, data);
    if constexpr (Device::kHasKernels) {
      if (output.numel() > 0)
        Device::warp(WarpCall(args, data, output, grid, fill).problem(), output);
    }
    return output.to(input.scalar_type());
  }

  static Tensor run_op(WarpInputBackward /*op*/, const WarpArgs& args, const Tensor& grad_output,
                       const Tensor& grid) {
    check_warp_data(args, grad_output, "grad_output", /*is_gradient=*/true);
    check_warp_input_size(args.size);
    check_warp_grid(args, grid, grad_output, grad_output.sym_sizes().slice(2));
    const Tensor terms = widen(grad_output);
    const Tensor grad_input = allocate_result(args, terms);
    if constexpr (Device::kHasKernels) {
      if (terms.numel() == 0) return grad_input.zero_().to(grad_output.scalar_type());
      const WarpCall call(args, grad_input, Device::get_grad_output_for_scatter(terms), grid, {});
      Device::compute_input_gradient(call.problem(), grad_input, args);
    }
    return grad_input.to(grad_output.scalar_type());
  }

  static Tensor run_op(WarpGridBackward /*op*/, const WarpArgs& args, const Tensor& grad_output,
                       const Tensor& input, const Tensor& grid, const OptionalTensor& fill) {
    check_forward(args, input, grid, fill, /*is_gradient=*/true);
    check_warp_grad_output(args, grad_output, input);
    const Tensor grad_grid =
        allocate_in_order<Device>(grid.sym_sizes(), make_contiguous_order(grid.dim()),
                                  grid.options().dtype(get_coordinate_dtype(input)));
    if constexpr (Device::kHasKernels) {
      if (args.mode == "nearest" || grad_output.numel() == 0) {
        grad_grid.zero_();
      } else {
        const WarpCall call(args, widen(input), widen(grad_output), grid, fill);
        Device::compute_grid_gradient(call.problem(), grad_grid);
      }
    }
    return grad_grid.to(grid.scalar_type());
  }

 private:
  static void check_forward(const WarpArgs& args, const Tensor& input, const Tensor& grid,
                            const OptionalTensor& fill, bool is_gradient) {
    check_warp_data(args, input, "input", is_gradient);
    check_warp_input_size(input.sym_sizes().slice(2));
    check_warp_grid(args, grid, input, args.size);
    check_warp_fill(args, fill, input);
  }

  static Tensor widen(const Tensor& data) {
    if constexpr (Device::kHasKernels) {
      if (!Device::kSupports16Bit && at::isReducedFloatingType(data.scalar_type()))
        return data.to(at::kFloat);
    }
    return data;
  }

  static Tensor allocate_result(const WarpArgs& args, const Tensor& data) {
    at::DimVector order = make_contiguous_order(data.dim());
    if (args.channels_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return allocate_in_order<Device>(infer_warp_shape(args, data), order, data.options());
  }
};

}  // namespace torch_resize
