// The ATen ops that F.grid_sample calls, implemented with the warp ops, for the table in
// aten_ops.cpp.
//
// They run below autograd, so PyTorch's own nodes, batching rules and autocast policy still apply.
#pragma once

#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/function.h>
#include <torch/version.h>

#include "common/test_hooks.h"
#include "ops/warp/arguments.h"
#include "python/aten_ops.h"

namespace torch_resize {

// Returns whether PyTorch's CPU kernels, which are deterministic, may be faster than the warp ops.
// It is false for 16-bit data, for which they compute the coordinates in 16 bits.
inline bool prefers_aten_cpu_kernel(const Tensor& input, const Tensor& grid,
                                    std::string_view mode) {
  constexpr int64_t kMinTaps = 1 << 15;  // Below this, the call overhead dominates.
  constexpr int64_t kMinLinearChannels = 16;
  constexpr int64_t kMinCubicChannels = 3;
  if (!input.is_cpu() || at::isReducedFloatingType(input.scalar_type()) ||
      is_path_disabled("grid_sample_cpu_fallback")) {
    return false;
  }
  const auto axis_count = static_cast<int>(input.dim() - 2);
  const int tap_count = mode == "nearest" ? 1 : (mode == "linear" ? 2 : kCubicTaps);
  const c10::SymInt channel_count = input.sym_size(1);
  const c10::SymInt total_taps =
      grid.sym_numel() / axis_count * channel_count * count_point_taps(axis_count, tap_count);
  if (total_taps.maybe_as_int().value_or(kMinTaps) < kMinTaps) return true;
  // A guard on a symbolic length would narrow its dynamic range.
  const int64_t channels = channel_count.maybe_as_int().value_or(kMinLinearChannels);
  if (mode == "cubic") return channels < kMinCubicChannels;
  return axis_count == 2 && (mode == "nearest" || channels < kMinLinearChannels);
}

// Returns the arguments of Warp, or nullopt for a call that PyTorch must handle. `options` starts
// with (interpolation_mode, padding_mode, align_corners), or is empty for cuDNN's ops.
inline std::optional<WarpArgs> parse_grid_sampler_call(int64_t axis_count, const Tensor& input,
                                                       const Tensor& grid,
                                                       c10::ArrayRef<c10::IValue> options) {
  const bool is_cudnn = options.empty();
  const auto mode = static_cast<size_t>(is_cudnn ? 0 : options[0].toInt());
  const auto padding = static_cast<size_t>(is_cudnn ? 0 : options[1].toInt());
  const bool align_corners = is_cudnn || options[2].toBool();
  const std::array modes{"linear", "nearest", "cubic"};
  const std::array paddings{"constant", "clamp_to_edge", align_corners ? "reflect" : "symmetric"};
  constexpr bool kHasCubic3d = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 216;
  const size_t mode_count = axis_count == 2 || kHasCubic3d ? modes.size() : modes.size() - 1;
  if (mode >= mode_count || padding >= paddings.size() || (is_cudnn && !input.is_cuda()) ||
      !has_kernels(input) || !has_kernels(grid) || !is_floating_or_complex(input) ||
      input.is_complex() || grid.dtype() != input.dtype() || grid.device() != input.device() ||
      input.dim() != axis_count + 2 || grid.dim() != input.dim() || input.sym_numel() == 0 ||
      grid.sym_size(0) != input.sym_size(0) || grid.sym_size(-1) != axis_count) {
    return std::nullopt;
  }
  if (prefers_aten_cpu_kernel(input, grid, modes[mode])) return std::nullopt;
  const c10::SymIntArrayRef size = grid.sym_sizes().slice(1, axis_count);
  if (!is_valid_warp_size(size) || !is_valid_warp_size(input.sym_sizes().slice(2)))
    return std::nullopt;
  return WarpArgs{size,
                  modes[mode],
                  paddings[padding],
                  align_corners ? "normalized_corners" : "normalized",
                  "segmented",
                  /*channels_last=*/false};
}

// `arguments` is (input, grid, options...).
template <int kAxes>
Tensor run_grid_sampler(const AtenOp& /*op*/, c10::ArrayRef<c10::IValue> arguments,
                        FindSpecs /*find_specs*/) {
  const Tensor& input = arguments[0].toTensor();
  const Tensor& grid = arguments[1].toTensor();
  const auto args = parse_grid_sampler_call(kAxes, input, grid, arguments.slice(2));
  return args ? Warp::call_op(*args, input, grid, std::nullopt) : Tensor();
}

inline std::optional<std::pair<Tensor, Tensor>> compute_grid_sampler_gradients(
    std::optional<WarpArgs> args, const Tensor& grad_output, const Tensor& input,
    const Tensor& grid, bool needs_input_grad, bool needs_grid_grad) {
  if (!args || !has_kernels(grad_output) || grad_output.dtype() != input.dtype() ||
      grad_output.device() != input.device() ||
      grad_output.sym_sizes() != c10::SymIntArrayRef(infer_warp_shape(*args, input))) {
    return std::nullopt;
  }
  // PyTorch's ops always return a tensor for the grid, and their batching rules rely on it.
  Tensor grad_grid = needs_grid_grad
                         ? WarpGridBackward::call_op(*args, grad_output, input, grid, std::nullopt)
                         : at::zeros_like(grid, at::MemoryFormat::Contiguous);
  args->size = input.sym_sizes().slice(2);
  return std::pair(
      needs_input_grad ? WarpInputBackward::call_op(*args, grad_output, grid) : Tensor(),
      std::move(grad_grid));
}

// Returns whether this thread is running PyTorch's autograd node of grid_sampler_2d or _3d.
inline bool is_in_grid_sampler_node(int axis_count) {
  const auto node = torch::autograd::get_current_node();
  return node &&
         node->name() == (axis_count == 2 ? "GridSampler2DBackward0" : "GridSampler3DBackward0");
}

// `arguments` is (grad_output, input, grid, options..., output_mask).
template <int kAxes>
std::optional<std::pair<Tensor, Tensor>> run_grid_sampler_backward(
    c10::ArrayRef<c10::IValue> arguments) {
  const Tensor& input = arguments[1].toTensor();
  const Tensor& grid = arguments[2].toTensor();
  const c10::List<bool> output_mask = arguments.back().toBoolList();
  // PyTorch's kernels ignore output_mask[1], so any caller but its own node may read the result.
  const bool needs_grid_grad = output_mask[1] || !is_in_grid_sampler_node(kAxes);
  return compute_grid_sampler_gradients(
      parse_grid_sampler_call(kAxes, input, grid, arguments.slice(3)), arguments[0].toTensor(),
      input, grid, output_mask[0], needs_grid_grad);
}

// `arguments` is (input, grid, grad_output).
inline std::optional<std::pair<Tensor, Tensor>> run_cudnn_grid_sampler_backward(
    c10::ArrayRef<c10::IValue> arguments) {
  const Tensor& input = arguments[0].toTensor();
  const Tensor& grid = arguments[1].toTensor();
  return compute_grid_sampler_gradients(parse_grid_sampler_call(2, input, grid, {}),
                                        arguments[2].toTensor(), input, grid, true, true);
}

}  // namespace torch_resize
