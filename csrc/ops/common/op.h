// The base of every op that takes index maps or filters.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <optional>
#include <string>

namespace torch_resize {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using OptionalScalar = std::optional<at::Scalar>;

// The trailing arguments of every schema. The op-specific arguments before them are called
// `leading`.
struct OpArgs {
  int64_t algorithm;     // The Algorithm of the backward pass, which is this op or its gradient.
  at::IntArrayRef dims;  // The mapped axes.
  c10::SymIntArrayRef size;   // The result's length along each of `dims`.
  c10::SymIntArrayRef rules;  // One IndexMapSpec or FilterSpec per mapped axis, flattened.
  // `scale` and `offset` are float64, of shape [len(dims)] or [samples, len(dims)], and override
  // the corresponding values in the specs.
  OptionalTensor scale;
  OptionalTensor offset;
};

// The CRTP base class of all ops. `Self` is the op's entry in its family's table.
template <class Self, class Result, class... Leading>
struct Op {
  // Calls the op through the dispatcher.
  static Result call_op(const OpArgs& args, Leading... leading) {
    static const auto handle =
        c10::Dispatcher::singleton()
            .findSchemaOrThrow((std::string("torch_resize::") + Self::kName).c_str(), "")
            .template typed<decltype(run_kernel<void>)>();
    return handle.call(leading..., args.algorithm, args.dims, args.size, args.rules, args.scale,
                       args.offset);
  }

  // Impl::run_op(op, args, leading...), with the signature of the schema.
  template <class Impl>
  static Result run_kernel(Leading... leading, int64_t algorithm, at::IntArrayRef dims,
                           c10::SymIntArrayRef size, c10::SymIntArrayRef rules,
                           const OptionalTensor& scale, const OptionalTensor& offset) {
    return Impl::run_op(Self{}, OpArgs{algorithm, dims, size, rules, scale, offset}, leading...);
  }
};

// Registers Impl::run_op(op, args, leading...) as the op's kernel for the library's dispatch key.
template <class Impl, class OpType>
void register_op(torch::Library& library, OpType /*op*/) {
  library.impl(OpType::kName, TORCH_FN(OpType::template run_kernel<Impl>));
}

}  // namespace torch_resize
