#include "ops/common/checks.h"

#include <algorithm>
#include <numeric>

#include "index/spec.h"
#include "ops/common/overlap.h"

namespace torch_resize {
namespace {

void check_scale_or_offset(const OptionalTensor& values, const char* name, size_t axis_count,
                           at::Device device) {
  if (!values) return;
  check_dense(*values, name);
  TORCH_CHECK_TYPE(values->scalar_type() == at::kDouble, name, " must be float64, got ",
                   values->dtype());
  TORCH_CHECK_VALUE((values->dim() == 1 || values->dim() == 2) &&
                        values->sym_size(-1) == static_cast<int64_t>(axis_count),
                    name, " must have one entry for each of the ", axis_count,
                    " resized axes, or a row of those for each sample, got shape ",
                    values->sym_sizes());
  TORCH_CHECK_VALUE(values->device() == device, name, " must be on the input's device, ", device,
                    ", got ", values->device());
}

void check_samples(const OptionalTensor& values, const char* name, const OpArgs& args,
                   const Tensor& tensor, Signature signature) {
  if (!values || values->dim() < 2) return;
  TORCH_CHECK_VALUE(tensor.dim() > 0 && std::count(args.dims.begin(), args.dims.end(), 0) == 0,
                    name, " has a row for each sample, so axis 0 cannot be resized, got shape ",
                    values->sym_sizes(), " and dims ", args.dims);
  TORCH_CHECK_VALUE(values->sym_size(0).sym_eq(tensor.sym_size(0)).expect_true(__FILE__, __LINE__),
                    name, " must have one row for each of the ", tensor.sym_size(0), " samples of ",
                    signature.tensor, ", got shape ", values->sym_sizes());
}

MemoryExtent get_memory_extent(const Tensor& tensor) {
  const int64_t bytes = tensor.element_size();
  MemoryExtent result{reinterpret_cast<int64_t>(tensor.const_data_ptr()), {}};
  result.strides.reserve(tensor.dim() + 1);
  result.strides.push_back({1, bytes - 1});
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    result.strides.push_back({tensor.stride(d) * bytes, tensor.size(d) - 1});
  }
  return result;
}

}  // namespace

void check_dense(const Tensor& tensor, const char* name) {
  TORCH_CHECK_TYPE(tensor.layout() == at::kStrided, name, " must be a dense tensor, got layout ",
                   tensor.layout());
  TORCH_CHECK_TYPE(!tensor.is_quantized(), name, " must not be quantized, got dtype ",
                   tensor.dtype());
}

bool is_valid_length(const c10::SymInt& length) {
  // For a symbolic `length`, a guard on kMaxLength would narrow the dynamic range of an exported
  // program. The kernel checks that limit at run time instead.
  const std::optional<int64_t> static_length = length.maybe_as_int();
  return static_length ? 1 <= *static_length && *static_length <= kMaxLength
                       : length.sym_ge(1).expect_true(__FILE__, __LINE__);
}

void check_length(const c10::SymInt& length, const char* name, c10::SymIntArrayRef all_values) {
  TORCH_CHECK_VALUE(is_valid_length(length), name,
                    " must have between 1 and 2^31 - 1 elements on each resized axis", ", got ",
                    length, " in ", all_values);
}

static void check_args(const OpArgs& args, at::Device device, Signature signature) {
  const size_t axis_count = args.dims.size();
  TORCH_CHECK_VALUE(is_member<Algorithm>(args.algorithm),
                    "algorithm must be 0 (segmented) or 1 (atomic), got ", args.algorithm);
  TORCH_CHECK_VALUE(args.size.size() == axis_count, signature.size,
                    " must have one entry for each of the ", axis_count, " resized axes, got ",
                    args.size);
  TORCH_CHECK_VALUE(args.rules.size() == axis_count * signature.spec_field_count,
                    "rules must have ", signature.spec_field_count, " entries for each of the ",
                    axis_count, " resized axes, got ", args.rules);
  for (const c10::SymInt& length : args.size) check_length(length, signature.size, args.size);
  check_scale_or_offset(args.scale, "scale_factor", axis_count, device);
  check_scale_or_offset(args.offset, "offset", axis_count, device);
}

c10::SymDimVector infer_result_shape(const OpArgs& args, const Tensor& tensor,
                                     Signature signature) {
  check_dense(tensor, signature.tensor);
  check_args(args, tensor.device(), signature);
  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  c10::SymDimVector shape(sizes.begin(), sizes.end());
  for (size_t k = 0; k < args.dims.size(); ++k) {
    const int64_t dim = args.dims[k];
    TORCH_CHECK_INDEX(0 <= dim && dim < tensor.dim(), "dims must lie in [0, ", tensor.dim(),
                      "), got ", args.dims);
    TORCH_CHECK_VALUE(std::count(args.dims.begin(), args.dims.end(), dim) == 1,
                      "dims must not repeat an axis, got ", args.dims);
    check_length(sizes[dim], signature.tensor, sizes);
    shape[dim] = args.size[k];
  }
  check_samples(args.scale, "scale_factor", args, tensor, signature);
  check_samples(args.offset, "offset", args, tensor, signature);
  return shape;
}

c10::SymDimVector infer_table_shape(const OpArgs& args, const Tensor& like, const c10::SymInt& n) {
  TORCH_CHECK_VALUE(args.dims == at::IntArrayRef{0}, "dims must be [0], got ", args.dims);
  check_args(args, like.device(), {"n", "m"});
  check_length(n, "n", n);
  c10::SymDimVector shape(args.size.begin(), args.size.end());
  for (const OptionalTensor& values : {args.scale, args.offset}) {
    if (!values || values->dim() < 2) continue;
    if (shape.size() == 1) shape.insert(shape.begin(), values->sym_size(0));
    TORCH_CHECK_VALUE(values->sym_size(0) == shape[0],
                      "offset must have as many rows as scale_factor, ", shape[0], ", got shape ",
                      values->sym_sizes());
  }
  return shape;
}

void check_permutation(const OpArgs& args, const Tensor& input) {
  check_dense(input, "input");
  at::DimVector all_values(input.dim());
  std::iota(all_values.begin(), all_values.end(), 0);
  TORCH_CHECK_VALUE(
      std::is_permutation(all_values.begin(), all_values.end(), args.dims.begin(), args.dims.end()),
      "dims must list each of the ", input.dim(), " axes once, got ", args.dims);
}

void check_writable(const Tensor& out, c10::SymIntArrayRef shape, at::Device device,
                    const char* name) {
  TORCH_CHECK_VALUE(out.device() == device, "out must be on the device of ", name, ", ", device,
                    ", got ", out.device());
  TORCH_CHECK_VALUE(out.sym_sizes().equals(shape), "out must have shape ", shape, ", got ",
                    out.sym_sizes());
  if (out.is_meta() || out.numel() == 0) return;
  out.mutable_data_ptr();  // Materializes copy-on-write storage.
  TORCH_CHECK_VALUE(!has_internal_overlap(get_memory_extent(out)),
                    "out must not overlap itself, got shape ", out.sizes(), " with strides ",
                    out.strides());
}

void check_disjoint(const Tensor& out, const Tensor& read, const char* name) {
  if (out.is_meta() || out.numel() == 0 || read.numel() == 0) return;
  TORCH_CHECK_VALUE(!has_overlap(get_memory_extent(out), get_memory_extent(read)),
                    "out must not overlap ", name, ", got views of one buffer at offsets ",
                    out.storage_offset(), " and ", read.storage_offset());
}

void check_out(const OpArgs& args, const Tensor& out, const Tensor& tensor, Signature signature) {
  const c10::SymDimVector shape = infer_result_shape(args, tensor, signature);
  check_dense(out, "out");
  TORCH_CHECK_TYPE(out.dtype() == tensor.dtype(), "out must have the dtype of ", signature.tensor,
                   ", ", tensor.dtype(), ", got ", out.dtype());
  check_writable(out, shape, tensor.device(), signature.tensor);
  check_disjoint(out, tensor, signature.tensor);
  if (args.scale) check_disjoint(out, *args.scale, "scale_factor");
  if (args.offset) check_disjoint(out, *args.offset, "offset");
}

void check_addend(const Tensor& other, const Tensor& input, c10::SymIntArrayRef shape) {
  check_dense(other, "other");
  TORCH_CHECK_VALUE(other.device() == input.device(), "other must be on the device of input, ",
                    input.device(), ", got ", other.device());
  TORCH_CHECK_VALUE(other.sym_sizes() == shape, "other must have the resized input's shape ", shape,
                    ", got ", other.sym_sizes());
}

c10::SymDimVector infer_cat_shape(const OpArgs& args, at::TensorList inputs, int64_t dim,
                                  size_t spec_field_count) {
  const Signature signature{"tensors", "size", spec_field_count};
  TORCH_CHECK_VALUE(!inputs.empty(), "tensors must hold at least one tensor, got none");
  const Tensor& first = inputs[0];
  c10::SymDimVector cat_shape = infer_result_shape(args, first, signature);
  TORCH_CHECK_INDEX(0 <= dim && dim < first.dim(), "dim must lie in [0, ", first.dim(), "), got ",
                    dim);
  for (const Tensor& input : inputs.slice(1)) {
    TORCH_CHECK_VALUE(input.device() == first.device(), "tensors must be on one device, got ",
                      first.device(), " and ", input.device());
    const c10::SymDimVector shape = infer_result_shape(args, input, signature);
    bool shapes_match = shape.size() == cat_shape.size();
    for (int64_t d = 0; shapes_match && d < first.dim(); ++d)
      shapes_match = d == dim || shape[d] == cat_shape[d];
    TORCH_CHECK_VALUE(shapes_match,
                      "tensors must agree on the axes that are neither resized nor concatenated, ",
                      "got shapes ", first.sym_sizes(), " and ", input.sym_sizes());
    cat_shape[dim] += shape[dim];
  }
  return cat_shape;
}

c10::SymInt get_cat_length(const OpArgs& args, const Tensor& input, int64_t dim) {
  const auto* found = std::find(args.dims.begin(), args.dims.end(), dim);
  return found == args.dims.end() ? input.sym_size(dim) : args.size[found - args.dims.begin()];
}

void check_signed(const Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  const bool has_sign_bit = type == at::kFloat8_e4m3fn || type == at::kFloat8_e5m2;
  TORCH_CHECK_TYPE(has_sign_bit || (to_accumulation_dtype(type) && type != at::kByte),
                   "mode anti_periodic needs a dtype that can be negated, got ",
                   c10::getDtypeNames(type).first);
}

std::optional<DType> to_accumulation_dtype(at::ScalarType type) {
  switch (type) {
    case at::kByte:
    case at::kChar:
      return DType::kInt8;
    case at::kShort:
      return DType::kInt16;
    case at::kInt:
      return DType::kInt32;
    case at::kLong:
      return DType::kInt64;
    case at::kHalf:
      return DType::kHalf;
    case at::kBFloat16:
      return DType::kBFloat16;
    case at::kFloat:
    case at::kComplexFloat:
      return DType::kFloat;
    case at::kDouble:
    case at::kComplexDouble:
      return DType::kDouble;
    default:
      return std::nullopt;
  }
}

DType check_accumulation_dtype(const Tensor& grad_output) {
  const std::optional<DType> dtype = to_accumulation_dtype(grad_output.scalar_type());
  TORCH_CHECK_TYPE(dtype.has_value(),
                   "grad_output must be float16, bfloat16, float32, float64, complex64, "
                   "complex128, uint8, int8, int16, int32 or int64, got ",
                   c10::getDtypeNames(grad_output.scalar_type()).first);
  return *dtype;
}

DType check_filter_dtype(const Tensor& tensor, const char* name, Direction direction) {
  const bool supports_integers = direction == Direction::kForward;
  const at::ScalarType type = tensor.scalar_type();
  const std::optional<DType> dtype =
      type == at::kUInt16 ? DType::kUint16 : to_accumulation_dtype(type);
  TORCH_CHECK_TYPE(dtype && (dtype >= DType::kHalf ||
                             (supports_integers && dtype <= DType::kUint16 && type != at::kChar)),
                   name, " must be ", supports_integers ? "uint8, uint16, int16, " : "",
                   "float16, bfloat16, float32, float64, complex64 or complex128 in a weighted "
                   "mode, got ",
                   c10::getDtypeNames(type).first, ". Mode 'nearest' takes any dtype.");
  return *dtype;
}

}  // namespace torch_resize
