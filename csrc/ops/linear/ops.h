// The table of linear ops. Their registration for each dispatch key, their autograd node, their
// Python binding and their rules for vmap and DTensor are all generated from this table.
//
// RELEASED: exported programs store the schemas. Add ops; never change one.
#pragma once

#include "ops/common/op.h"

namespace torch_resize {

// The roles that an op can have. Autograd, vmap and DTensor have a rule for each role, not for each
// op. Every op names the linear op that it is built on as its `Base`.

// y = A x + b, where `Constants` give b. The op's `Adjoint` is the op that applies A^T.
template <class Self, class... Constants>
struct Linear : Op<Self, Tensor, const Tensor&, const Constants&...> {
  static constexpr const char* kRole = "linear";
  using Base = Self;
  static constexpr bool kUsesFilters = false;  // Whether its specs describe filters, not maps.

  static Tensor call_without_constants(const OpArgs& args, const Tensor& input) {
    return Self::call_op(args, input, Constants{}...);
  }
};

// Computes Base(input, constants...), and writes it to `out`.
template <class Self, class BaseOp, class... Constants>
struct Into : Op<Self, void, const Tensor&, const Tensor&, const Constants&...> {
  static constexpr const char* kRole = "into";
  using Base = BaseOp;
};

// Computes other + Base(input).
template <class Self, class BaseOp>
struct Add : Op<Self, Tensor, const Tensor&, const Tensor&> {
  static constexpr const char* kRole = "add";
  using Base = BaseOp;
};

// Computes cat([Base(input) for input in inputs], dim).
template <class Self, class BaseOp>
struct Cat : Op<Self, Tensor, at::TensorList, int64_t> {
  static constexpr const char* kRole = "cat";
  using Base = BaseOp;
};

// The source of each output under Base's map, for an axis of `n` sources, on the device of `like`.
// It has no derivative.
template <class Self, class BaseOp>
struct Table : Op<Self, Tensor, const Tensor&, c10::SymInt> {
  static constexpr const char* kRole = "table";
  using Base = BaseOp;
};

// A contiguous copy of input.permute(dims), or of its inverse if the op is transposed. It is
// linear, and has no maps: `size`, `rules`, `scale` and `offset` are unused.
template <class Self>
struct Permutation : Linear<Self> {
  static constexpr const char* kRole = "permutation";
};

// Each entry gives the op's name, the leading arguments of its schema, and the name of its autograd
// node. A linear op also has kTransposed: whether it runs from a map's outputs to its sources.

struct GatherTranspose;

struct Gather : Linear<Gather, OptionalScalar> {
  static constexpr const char* kName = "gather";
  static constexpr const char* kLeading = "Tensor input, Scalar? fill";
  static constexpr const char* kNode = "TorchResizeGatherBackward";
  static constexpr bool kTransposed = false;
  using Adjoint = GatherTranspose;
};

struct GatherTranspose : Linear<GatherTranspose> {
  static constexpr const char* kName = "gather_transpose";
  static constexpr const char* kLeading = "Tensor grad_output";
  static constexpr const char* kNode = "TorchResizeTransposeBackward";
  static constexpr bool kTransposed = true;
  using Adjoint = Gather;
};

struct GatherInto : Into<GatherInto, Gather> {
  static constexpr const char* kName = "gather_into";
  static constexpr const char* kLeading = "Tensor input, Tensor(a!) out";
};

struct GatherFillInto : Into<GatherFillInto, Gather, OptionalScalar> {
  static constexpr const char* kName = "gather_fill_into";
  static constexpr const char* kLeading = "Tensor input, Tensor(a!) out, Scalar? fill";
};

struct GatherTransposeInto : Into<GatherTransposeInto, GatherTranspose> {
  static constexpr const char* kName = "gather_transpose_into";
  static constexpr const char* kLeading = "Tensor grad_output, Tensor(a!) out";
};

struct GatherAdd : Add<GatherAdd, Gather> {
  static constexpr const char* kName = "gather_add";
  static constexpr const char* kLeading = "Tensor input, Tensor other";
  static constexpr const char* kNode = "TorchResizeAddBackward";
};

struct GatherCat : Cat<GatherCat, Gather> {
  static constexpr const char* kName = "gather_cat";
  static constexpr const char* kLeading = "Tensor[] inputs, int dim";
  static constexpr const char* kNode = "TorchResizeCatBackward";
};

struct SourceIndices : Table<SourceIndices, Gather> {
  static constexpr const char* kName = "source_indices";
  static constexpr const char* kLeading = "Tensor like, SymInt n";
};

struct PermuteTranspose;

struct Permute : Permutation<Permute> {
  static constexpr const char* kName = "permute";
  static constexpr const char* kLeading = "Tensor input";
  static constexpr const char* kNode = "TorchResizePermuteBackward";
  static constexpr bool kTransposed = false;
  using Adjoint = PermuteTranspose;
};

struct PermuteTranspose : Permutation<PermuteTranspose> {
  static constexpr const char* kName = "permute_transpose";
  static constexpr const char* kLeading = "Tensor grad_output";
  static constexpr const char* kNode = "TorchResizePermuteTransposeBackward";
  static constexpr bool kTransposed = true;
  using Adjoint = Permute;
};

struct ResampleTranspose;

struct Resample : Linear<Resample, OptionalScalar> {
  static constexpr const char* kName = "resample";
  static constexpr const char* kLeading = "Tensor input, Scalar? fill";
  static constexpr const char* kNode = "TorchResizeResampleBackward";
  static constexpr bool kTransposed = false;
  static constexpr bool kUsesFilters = true;
  using Adjoint = ResampleTranspose;
};

struct ResampleTranspose : Linear<ResampleTranspose> {
  static constexpr const char* kName = "resample_transpose";
  static constexpr const char* kLeading = "Tensor grad_output";
  static constexpr const char* kNode = "TorchResizeResampleTransposeBackward";
  static constexpr bool kTransposed = true;
  static constexpr bool kUsesFilters = true;
  using Adjoint = Resample;
};

struct ResampleInto : Into<ResampleInto, Resample, OptionalScalar> {
  static constexpr const char* kName = "resample_into";
  static constexpr const char* kLeading = "Tensor input, Tensor(a!) out, Scalar? fill";
};

struct ResampleTransposeInto : Into<ResampleTransposeInto, ResampleTranspose> {
  static constexpr const char* kName = "resample_transpose_into";
  static constexpr const char* kLeading = "Tensor grad_output, Tensor(a!) out";
};

struct ResampleAdd : Add<ResampleAdd, Resample> {
  static constexpr const char* kName = "resample_add";
  static constexpr const char* kLeading = "Tensor input, Tensor other";
  static constexpr const char* kNode = "TorchResizeResampleAddBackward";
};

struct ResampleCat : Cat<ResampleCat, Resample> {
  static constexpr const char* kName = "resample_cat";
  static constexpr const char* kLeading = "Tensor[] inputs, int dim";
  static constexpr const char* kNode = "TorchResizeResampleCatBackward";
};

template <class Visit>
void for_each_op(const Visit& visit) {
  std::apply([&](auto... op) { (visit(op), ...); },
             std::tuple<Gather, GatherTranspose, GatherInto, GatherTransposeInto, GatherAdd,
                        GatherCat, SourceIndices, GatherFillInto, Permute, PermuteTranspose,
                        Resample, ResampleTranspose, ResampleInto, ResampleTransposeInto,
                        ResampleAdd, ResampleCat>());
}

template <class OpType>
constexpr bool has_role(std::string_view role) {
  return role == OpType::kRole;
}

template <class Impl>
void register_all_ops(torch::Library& library) {
  for_each_op([&](auto op) { register_op<Impl>(library, op); });
}

}  // namespace torch_resize
