// Reverse-mode and forward-mode autograd. The ops are linear, so the output tangent is the op
// applied to the input tangent.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/variable.h>

#include "ops/common/checks.h"
#include "ops/linear/node.h"

namespace torch_resize {
namespace {

template <class Call>
auto call_below_autograd(const Call& call) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  return call();
}

const Tensor& get_tangent(const Tensor& tensor) {
  return tensor._fw_grad(/*level=*/0);
}

void set_tangent(const Tensor& result, const Tensor& value) {
  result._set_fw_grad(value, /*level=*/0, /*is_inplace_op=*/false);
}

// Returns the tangent of each input, or zeros where it is undefined. Returns an empty vector if all
// tangents are undefined.
std::vector<Tensor> collect_tangents(at::TensorList inputs) {
  std::vector<Tensor> input_tangents;
  if (std::none_of(inputs.begin(), inputs.end(), [](auto& t) { return get_tangent(t).defined(); }))
    return input_tangents;
  for (const Tensor& input : inputs) {
    input_tangents.push_back(get_tangent(input).defined() ? get_tangent(input)
                                                          : at::zeros_like(input));
  }
  return input_tangents;
}

struct Autograd {
  template <class Self, class... Constants>
  static Tensor run_op(Linear<Self, Constants...> /*op*/, const OpArgs& args, const Tensor& input,
                       const Constants&... constants) {
    Tensor result = call_below_autograd([&] { return Self::call_op(args, input, constants...); });
    attach_backward_node(Self::kName, args, input, result);
    if (get_tangent(input).defined())
      set_tangent(result, Self::call_without_constants(args, get_tangent(input)));
    return result;
  }

  template <class Self, class Base>
  static Tensor run_op(Add<Self, Base> /*op*/, const OpArgs& args, const Tensor& input,
                       const Tensor& other) {
    Tensor result = call_below_autograd([&] { return Self::call_op(args, input, other); });
    attach_backward_node(Self::kName, args, {input, other}, result);
    const std::vector<Tensor> input_tangents = collect_tangents({input, other});
    if (!input_tangents.empty())
      set_tangent(result, Self::call_op(args, input_tangents[0], input_tangents[1]));
    return result;
  }

  template <class Self, class Base>
  static Tensor run_op(Cat<Self, Base> /*op*/, const OpArgs& args, at::TensorList inputs,
                       int64_t dim) {
    Tensor result = call_below_autograd([&] { return Self::call_op(args, inputs, dim); });
    attach_backward_node(Self::kName, args, inputs, result, dim);
    const std::vector<Tensor> input_tangents = collect_tangents(inputs);
    if (!input_tangents.empty()) set_tangent(result, Self::call_op(args, input_tangents, dim));
    return result;
  }

  template <class Self, class Base, class... Constants>
  static void run_op(Into<Self, Base, Constants...> /*op*/, const OpArgs& args, const Tensor& input,
                     const Tensor& out, const Constants&... constants) {
    for (const Tensor* tensor : {&input, &out}) {
      TORCH_CHECK(!(tensor->requires_grad() && at::GradMode::is_enabled()) &&
                      !get_tangent(*tensor).defined(),
                  "functions with out=... arguments don't support automatic differentiation, but ",
                  tensor == &out ? "out" : get_signature<Self>().tensor, " requires grad");
    }
    const at::AutoDispatchBelowAutograd guard;
    Self::call_op(args, input, out, constants...);
  }
};

struct BumpVersion {
  template <class OpType, class... Constants>
  static void run_op(OpType /*op*/, const OpArgs& args, const Tensor& input, const Tensor& out,
                     const Constants&... constants) {
    // Bump the version before writing `out`, since bump_version() raises for an inference tensor
    // outside inference mode.
    torch::autograd::impl::bump_version(out);
    call_below_autograd([&] { OpType::call_op(args, input, out, constants...); });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, Autograd, library) {
  for_each_op([&](auto op) {
    if constexpr (has_role<decltype(op)>("table")) {
      library.impl(op.kName, torch::CppFunction::makeFallthrough());
    } else {
      register_op<Autograd>(library, op);
    }
  });
}

TORCH_LIBRARY_IMPL(torch_resize, ADInplaceOrView, library) {
  for_each_op([&](auto op) {
    if constexpr (has_role<decltype(op)>("into")) register_op<BumpVersion>(library, op);
  });
}

}  // namespace torch_resize
