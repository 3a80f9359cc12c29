#include "python/aten_ops.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/_unsafe_view.h>
#include <torch/version.h>

#include <numeric>

#include "index/affine.h"
#include "ops/common/checks.h"
#include "python/aten_grid_sample.h"
#include "python/aten_losses.h"

namespace torch_resize {
namespace {

using Arguments = c10::ArrayRef<c10::IValue>;
using Lengths = std::vector<c10::SymInt>;

constexpr auto kSegmented = static_cast<int64_t>(Algorithm::segmented);

bool is_valid_length(const c10::SymInt& length) {
  return !TORCH_GUARD_OR_FALSE(length.sym_lt(1)) && length.maybe_as_int().value_or(1) <= kMaxLength;
}

// Returns `input` in the dtype to which autocast would cast it for the ATen op `name`.
Tensor apply_autocast(const Tensor& input, const std::string& name) {
  const at::DeviceType device = input.device().type();
  if (!at::isReducedFloatingType(input.scalar_type()) || !at::autocast::is_autocast_enabled(device))
    return input;
  const auto op = c10::Dispatcher::singleton().findOp({name, ""});
  const c10::DispatchKey key = at::autocast::get_autocast_dispatch_key_from_device_type(device);
  return op && op->hasKernelForDispatchKey(key) ? input.to(at::kFloat) : input;
}

// Returns the memory format of PyTorch's result in a weighted mode. From torch 2.16 on, the batch
// stride of a single uint8 image on the CPU is ignored, since unsqueeze() leaves it arbitrary.
at::MemoryFormat get_weighted_format(const Tensor& input) {
  constexpr bool kIgnoresBatchStride = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 216;
  if (kIgnoresBatchStride && input.is_cpu() && input.scalar_type() == at::kByte &&
      TORCH_GUARD_OR_FALSE(input.sym_size(0).sym_eq(1))) {
    c10::SymDimVector strides(input.sym_strides());
    for (int64_t d = 1; d < input.dim(); ++d)
      strides[0] = strides[0].max(strides[d] * input.sym_size(d));
    if (c10::is_channels_last_strides_2d<c10::SymInt>(input.sym_sizes(), strides))
      return at::MemoryFormat::ChannelsLast;
  }
  return input.suggest_memory_format();
}

// Returns the memory format of `input` if `keeps_format`, and otherwise the contiguous format.
at::MemoryFormat get_format(const Tensor& input, bool keeps_format) {
  return keeps_format ? input.suggest_memory_format() : at::MemoryFormat::Contiguous;
}

// Runs OpType to resize the last axes of `input` to `lengths`, with the result in memory format
// `format`. Returns an undefined tensor if `specs` is empty or a length is unsupported.
template <class OpType>
Tensor run_on_last_axes(const Tensor& input, const Lengths& lengths, c10::SymIntArrayRef specs,
                        at::MemoryFormat format) {
  std::vector<int64_t> dims(lengths.size());
  std::iota(dims.begin(), dims.end(), input.dim() - static_cast<int64_t>(lengths.size()));
  const auto has_length = [&](int64_t dim) { return is_valid_length(input.sym_size(dim)); };
  if (specs.empty() || !std::all_of(lengths.begin(), lengths.end(), is_valid_length) ||
      !std::all_of(dims.begin(), dims.end(), has_length)) {
    return {};
  }
  const OpArgs args{kSegmented, dims, lengths, specs, {}, {}};
  if constexpr (OpType::kTransposed) {
    return OpType::call_op(args, input.contiguous(format)).contiguous(format);
  } else {
    return OpType::call_op(args, input.contiguous(format), std::nullopt).contiguous(format);
  }
}

// Returns floor(n * scale), as PyTorch computes it, but without specializing a symbolic `n`.
c10::SymInt compute_scaled_length(const c10::SymInt& n, double scale) {
  if (const std::optional<int64_t> static_length = n.maybe_as_int())
    return static_cast<int64_t>(
        std::min(static_cast<double>(*static_length) * scale, 2.0 * kMaxLength));
  if (scale == std::floor(scale)) return n * static_cast<int64_t>(scale);
  return c10::SymInt((static_cast<c10::SymFloat>(n) * scale).toSymNodeImpl()->floor());
}

// Returns whether `input` is on the CPU with fewer than `min_row_count` rows, and `length`, that of
// a row in the input or the result, is at least kMinLongRowLength. Building the weight table would
// then dominate the run time.
bool has_few_long_rows(const Tensor& input, const c10::SymInt& length, int64_t min_row_count) {
  constexpr int64_t kMinLongRowLength = 256;
  const int64_t row_length = std::max<int64_t>(input.sym_size(-1).maybe_as_int().value_or(1), 1);
  return input.is_cpu() && length.maybe_as_int().value_or(0) >= kMinLongRowLength &&
         input.sym_numel().maybe_as_int().value_or(INT64_MAX) / row_length < min_row_count;
}

// `arguments` is (input, output_size, scale_factors), with align_corners before scale_factors if
// the mode has it.
Tensor run_upsample(const AtenOp& op, Arguments arguments, FindSpecs find_specs) {
  const Tensor& input = arguments[0].toTensor();
  const c10::IValue& size = arguments[1];
  const c10::IValue& scales = arguments.back();
  const bool is_inter_area = std::string_view(op.options.mode) == "inter-area";
  const bool is_weighted = arguments.size() == 4 || is_inter_area;
  Interpolation options = op.options;
  const auto axes = static_cast<size_t>(options.axes);
  if (input.dim() != options.axes + 2 || size.isNone() == scales.isNone() ||
      (size.isNone() ? scales : size).toListRef().size() != axes ||
      (is_weighted && !is_floating_or_complex(input) &&
       !(axes == 2 && input.scalar_type() == at::kByte))) {
    return {};
  }
  options.align_corners = arguments.size() == 4 && arguments[2].toBool();
  if (size.isNone()) options.scales = scales.toDoubleVector();
  std::vector<c10::SymInt> specs = find_specs(options);
  if (specs.empty()) return {};
  Lengths lengths = size.isNone() ? Lengths{} : size.toSymIntVector();
  for (size_t k = 0; k < options.scales.size(); ++k)
    lengths.push_back(
        compute_scaled_length(input.sym_size(2 + static_cast<int64_t>(k)), options.scales[k]));
  // Like OpenCV, PyTorch copies an image whose shape is unchanged, regardless of the scale factors.
  if (is_inter_area && TORCH_GUARD_OR_FALSE(lengths[0].sym_eq(input.sym_size(2))) &&
      TORCH_GUARD_OR_FALSE(lengths[1].sym_eq(input.sym_size(3)))) {
    specs = find_specs(op.options);
  }
  constexpr int64_t kMinLongSignalRows = 16;
  if (is_weighted && axes == 1 &&
      (has_few_long_rows(input, input.sym_size(-1), kMinLongSignalRows) ||
       has_few_long_rows(input, lengths[0], kMinLongSignalRows))) {
    return {};
  }
  if (!is_weighted)
    return run_on_last_axes<Gather>(input, lengths, specs, input.suggest_memory_format());
  return run_on_last_axes<Resample>(apply_autocast(input, op.name.name), lengths, specs,
                                    get_weighted_format(input));
}

// Returns whether `input` has a channel axis, and optionally a batch axis, before its last `axes`
// axes.
bool has_channel_axis(const Tensor& input, int64_t axes) {
  return input.dim() == axes + 1 || input.dim() == axes + 2;
}

// Returns whether PyTorch's CPU kernel pools `input` faster, when the last axis has the output
// length `length`.
bool is_aten_pooling_faster(const Tensor& input, const c10::SymInt& length) {
  constexpr int64_t kMinLongInputRows = 64;
  constexpr int64_t kMinLongOutputRows = 4;
  return has_few_long_rows(input, input.sym_size(-1), kMinLongInputRows) ||
         has_few_long_rows(input, length, kMinLongOutputRows) ||
         (input.is_cpu() && length.maybe_as_int() == 1);
}

// `arguments` is (input, output_size). PyTorch's adaptive_avg_pool1d calls the 2d op, so this
// function handles it too.
Tensor run_adaptive_avg_pool(const AtenOp& op, Arguments arguments, FindSpecs find_specs) {
  const Tensor& input = arguments[0].toTensor();
  const Lengths lengths = arguments[1].toSymIntVector();
  const int64_t axes = op.options.axes;
  // PyTorch computes global pooling as a mean, which is fast and deterministic.
  const bool is_global = std::all_of(lengths.begin(), lengths.end(), [](const c10::SymInt& m) {
    return TORCH_GUARD_OR_FALSE(m.sym_eq(1));
  });
  if (is_global || lengths.size() != static_cast<size_t>(axes) || !has_channel_axis(input, axes) ||
      !is_floating_or_complex(input) || is_aten_pooling_faster(input, lengths.back())) {
    return {};
  }
  const char* inner = axes == 2 ? "aten::_adaptive_avg_pool2d" : "aten::_adaptive_avg_pool3d";
  return run_on_last_axes<Resample>(apply_autocast(input, inner), lengths, find_specs(op.options),
                                    get_format(input, axes == 2));
}

// `arguments` is (grad_output, input). TorchScript's optimizer calls this op instead of the
// recorded autograd node.
Tensor run_adaptive_avg_pool_backward(const AtenOp& op, Arguments arguments, FindSpecs find_specs) {
  const Tensor& grad = arguments[0].toTensor();
  const Tensor& input = arguments[1].toTensor();
  const int64_t axes = op.options.axes;
  if (!has_channel_axis(input, axes) || grad.dim() != input.dim() ||
      !is_floating_or_complex(grad) || grad.dtype() != input.dtype() ||
      grad.device() != input.device() || is_aten_pooling_faster(input, grad.sym_size(-1))) {
    return {};
  }
  const size_t leading = input.dim() - axes;
  if (grad.sym_sizes().slice(0, leading) != input.sym_sizes().slice(0, leading)) return {};
  Tensor result =
      run_on_last_axes<ResampleTranspose>(grad, input.sym_sizes().slice(leading).vec(),
                                          find_specs(op.options), get_format(grad, axes == 2));
  if (!result.defined() || axes != 2) return result;
  return result.contiguous(input.suggest_memory_format());
}

// Whether PyTorch supports padding an axis of length `n` by `width`, with the same result as
// `mode`.
bool is_padding_supported(PadMode mode, const c10::SymInt& n, const c10::SymInt& width) {
  // A length that depends on data falls back to PyTorch, which checks it when the graph runs.
  if (mode == PadMode::clamp_to_edge) return TORCH_GUARD_OR_FALSE(width.sym_gt(-n));
  return TORCH_GUARD_OR_FALSE(width.sym_ge(0)) &&
         TORCH_GUARD_OR_FALSE(mode == PadMode::reflect ? width.sym_lt(n) : width.sym_le(n));
}

// `arguments` is (input, pad, mode, value). `pad` has two widths for each axis, last axis first.
Tensor run_pad(const AtenOp& /*op*/, Arguments arguments, FindSpecs /*find_specs*/) {
  const std::string_view name = arguments[2].toStringView();
  if (name != "reflect" && name != "replicate" && name != "circular") return {};
  const PadMode mode = name == "reflect"     ? PadMode::reflect
                       : name == "replicate" ? PadMode::clamp_to_edge
                                             : PadMode::periodic;
  const Tensor& input = arguments[0].toTensor();
  const Lengths widths = arguments[1].toSymIntVector();
  const auto axes = static_cast<int64_t>(widths.size() / 2);
  if (widths.size() % 2 != 0 || axes < 1 || axes > 3 || !has_channel_axis(input, axes) ||
      !is_floating_or_complex(input) || arguments[3].toOptional<double>().value_or(0) != 0) {
    return {};
  }
  Lengths lengths;
  std::vector<c10::SymInt> specs;
  for (int64_t k = axes - 1; k >= 0; --k) {
    const c10::SymInt n = input.sym_size(-1 - k);
    const c10::SymInt& before = widths[2 * k];
    const c10::SymInt& after = widths[2 * k + 1];
    if (!is_padding_supported(mode, n, before) || !is_padding_supported(mode, n, after)) return {};
    lengths.push_back(before + n + after);
    specs.insert(specs.end(), {static_cast<int64_t>(SpecKind::pad), static_cast<int64_t>(mode),
                               before, 0, 0, 0});
  }
  if (mode == PadMode::periodic)
    return run_on_last_axes<Gather>(input, lengths, specs, at::MemoryFormat::Contiguous);
  const std::string inner = (mode == PadMode::reflect ? "aten::reflection" : "aten::replication") +
                            ("_pad" + std::to_string(axes) + "d");
  return run_on_last_axes<Gather>(apply_autocast(input, inner), lengths, specs,
                                  get_format(input, input.is_cpu()));
}

// `arguments` is (input, factor). The shuffle and the unshuffle run below autograd, and PyTorch
// uses each as the other's gradient.
template <bool kUnshuffle>
Tensor run_pixel_shuffle(const AtenOp& /*op*/, Arguments arguments, FindSpecs /*find_specs*/) {
  // PyTorch's kernels are deterministic, so the choice depends only on speed. They are as fast as
  // torch_resize's for tensors below kMinBytes, where the call overhead dominates, and for
  // channels_last on the CPU.
  constexpr size_t kMinBytes = 1 << 20;
  const Tensor& input = arguments[0].toTensor();
  const int64_t r = arguments[1].toInt();
  if (!is_floating_or_complex(input)) return {};
  if (input.dim() < 3 || r < 1 || r > kMaxLength || input.nbytes() < kMinBytes ||
      (input.is_cpu() && input.suggest_memory_format() != at::MemoryFormat::Contiguous)) {
    return {};
  }
  c10::DimVector shape(input.sizes());
  int64_t& c = shape[shape.size() - 3];
  int64_t& h = shape[shape.size() - 2];
  int64_t& w = shape.back();
  if (kUnshuffle ? h % r != 0 || w % r != 0 : c % (r * r) != 0) return {};
  const Tensor split = kUnshuffle ? input.reshape({-1, c, h / r, r, w / r, r})
                                  : input.reshape({-1, c / (r * r), r, r, h, w});
  const std::array<int64_t, 6> order = kUnshuffle ? std::array<int64_t, 6>{0, 1, 3, 5, 2, 4}
                                                  : std::array<int64_t, 6>{0, 1, 4, 2, 5, 3};
  c = kUnshuffle ? c * r * r : c / (r * r);
  h = kUnshuffle ? h / r : h * r;
  w = kUnshuffle ? w / r : w * r;
  return at::_unsafe_view(Permute::call_op({kSegmented, order, {}, {}, {}, {}}, split), shape);
}

// F.interpolate calls the overloads named `vec`.
AtenOp make_interpolation_op(const char* name, const char* mode, int64_t axes,
                             bool antialias = false) {
  return {"interpolate", {name, "vec"}, run_upsample, true, {mode, axes, antialias}};
}

AtenOp make_pooling_op(const char* name, AtenOp::Run run, int64_t axes) {
  return {"adaptive_avg_pool", {name, ""}, run, run == run_adaptive_avg_pool, {"area", axes}};
}

AtenOp make_grid_sample_op(const char* name, AtenOp::Run run, AtenOp::RunPair run_pair) {
  return {"grid_sample", {name, ""}, run, false, {}, run_pair};
}

}  // namespace

const std::vector<AtenOp>& get_aten_ops() {
  static const std::vector<AtenOp> ops{
      make_interpolation_op("aten::upsample_nearest1d", "nearest", 1),
      make_interpolation_op("aten::upsample_nearest2d", "nearest", 2),
      make_interpolation_op("aten::upsample_nearest3d", "nearest", 3),
      make_interpolation_op("aten::_upsample_nearest_exact1d", "nearest-exact", 1),
      make_interpolation_op("aten::_upsample_nearest_exact2d", "nearest-exact", 2),
      make_interpolation_op("aten::_upsample_nearest_exact3d", "nearest-exact", 3),
      make_interpolation_op("aten::upsample_linear1d", "linear", 1),
      make_interpolation_op("aten::upsample_bilinear2d", "bilinear", 2),
      make_interpolation_op("aten::upsample_trilinear3d", "trilinear", 3),
      make_interpolation_op("aten::upsample_bicubic2d", "bicubic", 2),
      make_interpolation_op("aten::_upsample_bilinear2d_aa", "bilinear", 2, true),
      make_interpolation_op("aten::_upsample_bicubic2d_aa", "bicubic", 2, true),
      make_interpolation_op("aten::_upsample_lanczos2d_aa", "lanczos", 2, true),
      make_interpolation_op("aten::_upsample_inter_area2d", "inter-area", 2),
      make_pooling_op("aten::adaptive_avg_pool2d", run_adaptive_avg_pool, 2),
      make_pooling_op("aten::adaptive_avg_pool3d", run_adaptive_avg_pool, 3),
      make_pooling_op("aten::_adaptive_avg_pool2d_backward", run_adaptive_avg_pool_backward, 2),
      make_pooling_op("aten::_adaptive_avg_pool3d_backward", run_adaptive_avg_pool_backward, 3),
      {"cross_entropy", {"aten::cross_entropy_loss", ""}, run_cross_entropy, true, {}},
      {"cross_entropy", {"aten::nll_loss2d_forward", ""}, nullptr, false, {}, run_nll_loss},
      {"pad", {"aten::pad", ""}, run_pad, true, {}},
      {"pixel_shuffle", {"aten::pixel_shuffle", ""}, run_pixel_shuffle<false>, false, {}},
      {"pixel_shuffle", {"aten::pixel_unshuffle", ""}, run_pixel_shuffle<true>, false, {}},
      make_grid_sample_op("aten::grid_sampler_2d", run_grid_sampler<2>, nullptr),
      make_grid_sample_op("aten::grid_sampler_3d", run_grid_sampler<3>, nullptr),
      make_grid_sample_op("aten::cudnn_grid_sampler", run_grid_sampler<2>, nullptr),
      make_grid_sample_op("aten::grid_sampler_2d_backward", nullptr, run_grid_sampler_backward<2>),
      make_grid_sample_op("aten::grid_sampler_3d_backward", nullptr, run_grid_sampler_backward<3>),
      make_grid_sample_op("aten::cudnn_grid_sampler_backward", nullptr,
                          run_cudnn_grid_sampler_backward),
  };
  return ops;
}

bool is_override_candidate(const AtenOp& op, Arguments arguments) {
  if (op.run == run_cross_entropy)
    return arguments[0].toTensor().dim() > 2 && !arguments[1].toTensor().is_floating_point();
  if (op.run_pair == run_nll_loss) return arguments[3].toInt() != at::Reduction::None;
  return op.run != run_pad || arguments[2].toStringView() != "constant";
}

bool has_kernels(const Tensor& tensor) {
#ifdef TORCH_RESIZE_CUDA
  const bool on_device = tensor.is_cpu() || tensor.is_cuda();
#else
  const bool on_device = tensor.is_cpu();
#endif
  return on_device && tensor.layout() == at::kStrided && !tensor.is_nested() &&
         !tensor.is_quantized();
}

bool is_floating_or_complex(const Tensor& tensor) {
  return to_accumulation_dtype(tensor.scalar_type()) >= DType::kHalf;
}

}  // namespace torch_resize
