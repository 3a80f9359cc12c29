#include "ops/warp/arguments.h"

#include "ops/common/checks.h"

namespace torch_resize {
namespace {

// The margin below 2^31 lets kernels round a count up to a multiple of the block size without
// overflow.
constexpr int64_t kMaxSamplePositions = 2'000'000'000;

// Returns the index of `value` in `names`.
int lookup_name(std::string_view value, std::initializer_list<std::string_view> names,
                const char* argument) {
  const auto* const found = std::find(names.begin(), names.end(), value);
  TORCH_CHECK_VALUE(found != names.end(), argument, " must be one of ", c10::Join(", ", names),
                    "; got '", value, "'");
  return static_cast<int>(found - names.begin());
}

// Sets the fields of `problem` from the string options in `args`.
void parse_options(const WarpArgs& args, WarpProblem& problem) {
  constexpr PadMode kPadModes[] = {PadMode::constant, PadMode::reflect, PadMode::symmetric,
                                   PadMode::clamp_to_edge, PadMode::periodic};
  problem.tap_count = 1 << lookup_name(args.mode, {"nearest", "linear", "cubic"}, "mode");
  problem.padding = kPadModes[lookup_name(
      args.padding, {"constant", "reflect", "symmetric", "clamp_to_edge", "periodic"}, "padding")];
  problem.coordinates = static_cast<GridKind>(lookup_name(
      args.coordinates, {"normalized", "normalized_corners", "pixel", "displacement", "affine"},
      "coordinates"));
  lookup_name(args.algorithm, {"segmented", "atomic"}, "algorithm");
}

bool has_shape(const Tensor& tensor, c10::SymIntArrayRef shape) {
  const auto is_equal = [](const c10::SymInt& a, const c10::SymInt& b) {
    return a.sym_eq(b).expect_true(__FILE__, __LINE__);
  };
  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  return std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(), is_equal);
}

// Checks that `tensor` is dense, has the shape `shape`, and is on the device of `data`.
void check_operand(const Tensor& tensor, const char* name, c10::SymIntArrayRef shape,
                   const Tensor& data) {
  check_dense(tensor, name);
  TORCH_CHECK_VALUE(has_shape(tensor, shape), name, " must have shape ", shape, ", got ",
                    tensor.sym_sizes());
  TORCH_CHECK_VALUE(tensor.device() == data.device(), name, " must be on the input's device, ",
                    data.device(), ", got ", tensor.device());
}

void check_size(c10::SymIntArrayRef size, const char* name) {
  TORCH_CHECK_VALUE(is_valid_warp_size(size), name,
                    " must have non-negative spatial lengths whose product, with 3 added to each, "
                    "is at most ",
                    kMaxSamplePositions, ", got ", size);
}

bool has_float_dtype(const Tensor& tensor) {
  return !tensor.is_complex() && to_accumulation_dtype(tensor.scalar_type()) >= DType::kHalf;
}

// `tensor` has three axes. Reading its address as const avoids materializing copy-on-write storage.
Planes get_planes(const Tensor& tensor) {
  return {const_cast<void*>(tensor.const_data_ptr()), tensor.stride(0), tensor.stride(1),
          tensor.stride(2)};
}

}  // namespace

bool is_valid_warp_size(c10::SymIntArrayRef size) {
  double cell_count = 1;
  for (const c10::SymInt& length : size) {
    const int64_t static_length = length.maybe_as_int().value_or(0);
    if (static_length < 0) return false;
    cell_count *= static_cast<double>(static_length) + (kCubicTaps - 1);
  }
  return cell_count <= kMaxSamplePositions;
}

void check_warp_data(const WarpArgs& args, const Tensor& tensor, const char* name,
                     bool is_gradient) {
  WarpProblem options{};
  parse_options(args, options);
  check_dense(tensor, name);
  TORCH_CHECK_VALUE(tensor.dim() == 4 || tensor.dim() == 5, name,
                    " must have shape [N, C, H, W] or [N, C, D, H, W], got ", tensor.sym_sizes());
  TORCH_CHECK_VALUE(static_cast<int64_t>(args.size.size()) == tensor.dim() - 2, "size must have ",
                    tensor.dim() - 2, " entries, got ", args.size);
  const bool is_copy_or_uint8 = options.tap_count == 1 || tensor.scalar_type() == at::kByte;
  TORCH_CHECK_TYPE(has_float_dtype(tensor) || (!is_gradient && is_copy_or_uint8), name,
                   " must be float16, bfloat16, float32 or float64",
                   is_gradient ? "" : ", or uint8, unless mode is 'nearest'", "; got ",
                   tensor.scalar_type());
}

void check_warp_grid(const WarpArgs& args, const Tensor& grid, const Tensor& data,
                     c10::SymIntArrayRef output_size) {
  const bool is_matrix = args.coordinates == "affine";
  const char* name = is_matrix ? "matrix" : "grid";
  check_size(output_size, is_matrix ? "size" : "grid");
  const auto axis_count = static_cast<int64_t>(output_size.size());
  c10::SymDimVector shape{data.sym_size(0)};
  if (!is_matrix) shape.append(output_size.begin(), output_size.end());
  shape.emplace_back(axis_count);
  if (is_matrix) shape.emplace_back(axis_count + 1);
  check_operand(grid, name, shape, data);
  TORCH_CHECK_TYPE(has_float_dtype(grid), name,
                   " must be float16, bfloat16, float32 or float64; got ", grid.scalar_type());
}

void check_warp_input_size(c10::SymIntArrayRef input_size) {
  check_size(input_size, "input");
  for (const c10::SymInt& length : input_size) {
    TORCH_CHECK_VALUE(length.sym_ge(1).expect_true(__FILE__, __LINE__),
                      "input must have no empty spatial axis, got the lengths ", input_size);
  }
}

void check_warp_fill(const WarpArgs& args, const OptionalTensor& fill, const Tensor& input) {
  if (!fill) return;
  TORCH_CHECK_VALUE(args.padding == "constant", "fill requires padding 'constant', got '",
                    args.padding, "'");
  check_operand(*fill, "fill", input.sym_sizes().slice(1, 1), input);
  TORCH_CHECK_TYPE(fill->dtype() == input.dtype(), "fill must have the input's dtype, ",
                   input.scalar_type(), ", got ", fill->scalar_type());
}

void check_warp_grad_output(const WarpArgs& args, const Tensor& grad_output, const Tensor& input) {
  check_operand(grad_output, "grad_output", infer_warp_shape(args, input), input);
  TORCH_CHECK_TYPE(grad_output.dtype() == input.dtype(),
                   "grad_output must have the input's dtype, ", input.scalar_type(), ", got ",
                   grad_output.scalar_type());
}

c10::SymDimVector infer_warp_shape(const WarpArgs& args, const Tensor& data) {
  c10::SymDimVector shape{data.sym_size(0), data.sym_size(1)};
  shape.append(args.size.begin(), args.size.end());
  return shape;
}

WarpCall::WarpCall(const WarpArgs& args, const Tensor& input, const Tensor& output,
                   const Tensor& grid, const OptionalTensor& fill)
    : input_(input.flatten(2)),
      output_(output.flatten(2)),
      grid_(grid.to(get_coordinate_dtype(input))) {
  parse_options(args, problem_);
  if (problem_.coordinates != GridKind::kAffine) grid_ = grid_.flatten(1, -2).transpose(1, 2);
  if (fill) fill_ = fill->to(input.scalar_type()).contiguous();
  problem_.axis_count = static_cast<int>(input.dim() - 2);
  problem_.dtype = has_float_dtype(input) ? check_accumulation_dtype(input) : DType::kInt8;
  problem_.element_bytes = static_cast<int>(input.element_size());
  problem_.sample_count = input.size(0);
  problem_.channel_count = input.size(1);
  for (int axis = 0; axis < kMaxWarpAxes; ++axis) {
    const bool is_used = axis < problem_.axis_count;
    problem_.input_size[axis] = is_used ? static_cast<int32_t>(input.size(-1 - axis)) : 1;
    problem_.output_size[axis] = is_used ? static_cast<int32_t>(output.size(-1 - axis)) : 1;
  }
  problem_.input = get_planes(input_);
  problem_.output = get_planes(output_);
  problem_.grid = get_planes(grid_);
  problem_.fill = fill ? fill_.const_data_ptr() : nullptr;
}

}  // namespace torch_resize
