// The checks of the ops' arguments and the shapes of their results, for every device. Sizes may be
// symbolic.
//
// These checks make direct calls through torch.ops memory-safe. Python repeats a check only where
// it has a better argument name for the error message.
#pragma once

#include "common/types.h"
#include "filter/spec.h"
#include "ops/common/op.h"
#include "plan/plan.h"

namespace torch_resize {

// The argument names that error messages use for an op's tensor and size, and the number of
// integers in one spec.
struct Signature {
  const char* tensor;
  const char* size;
  size_t spec_field_count = kSpecFields;
};

template <class OpType>
constexpr Signature get_signature() {
  using Base = typename OpType::Base;
  return {Base::kTransposed ? "grad_output" : "input", Base::kTransposed ? "input_size" : "size",
          Base::kUsesFilters ? kFilterSpecFields : kSpecFields};
}

// Checks a tensor against `args`, and returns the shape of the result.
c10::SymDimVector infer_result_shape(const OpArgs& args, const Tensor& tensor, Signature signature);

// Checks the arguments of source_indices, and returns the shape of the result.
c10::SymDimVector infer_table_shape(const OpArgs& args, const Tensor& like, const c10::SymInt& n);

void check_permutation(const OpArgs& args, const Tensor& input);

void check_dense(const Tensor& tensor, const char* name);
bool is_valid_length(const c10::SymInt& length);
void check_length(const c10::SymInt& length, const char* name, c10::SymIntArrayRef all_values);

// Checks the shape and the device of the dense `out`, and that it does not overlap itself. If its
// storage is copy-on-write, also materializes that storage. `name` is the argument on `device`.
void check_writable(const Tensor& out, c10::SymIntArrayRef shape, at::Device device,
                    const char* name);

// Checks that `out` does not overlap the argument `name`.
void check_disjoint(const Tensor& out, const Tensor& read, const char* name);

// Validates the `out` of a linear op.
void check_out(const OpArgs& args, const Tensor& out, const Tensor& tensor, Signature signature);

void check_addend(const Tensor& other, const Tensor& input, c10::SymIntArrayRef shape);

// Checks the tensors of a concatenation, and returns the shape of the result.
c10::SymDimVector infer_cat_shape(const OpArgs& args, at::TensorList inputs, int64_t dim,
                                  size_t spec_field_count);

// Returns the length of the resized `input` along axis `dim` of the concatenation.
c10::SymInt get_cat_length(const OpArgs& args, const Tensor& input, int64_t dim);

void check_signed(const Tensor& tensor);

// Returns the DType in which kernels accumulate `type`, or nullopt if it is unsupported. A complex
// type maps to its component type, and uint8 to kInt8.
std::optional<DType> to_accumulation_dtype(at::ScalarType type);
DType check_accumulation_dtype(const Tensor& grad_output);
// Returns the DType of a resample of `tensor`, and raises if its dtype is unsupported.
DType check_filter_dtype(const Tensor& tensor, const char* name, Direction direction);

}  // namespace torch_resize
