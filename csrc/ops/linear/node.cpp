// The autograd node, written like those that PyTorch generates. torch::autograd::Function would be
// shorter, but function transforms do not support it.
#include "ops/linear/node.h"

#include <ATen/ops/real.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include "ops/common/checks.h"

namespace torch_resize {
namespace {

using torch::autograd::SavedVariable;
using torch::autograd::variable_list;
namespace compiled = torch::dynamo::autograd;

// The fields of an op's table entry that the autograd node uses.
struct OpInfo {
  std::string_view name;
  const char* node;
  bool is_add;
  bool is_cat;
  Tensor (*adjoint)(const OpArgs&, const Tensor&);
};

const std::vector<OpInfo>& get_differentiable_ops() {
  static const std::vector<OpInfo> op_infos = [] {
    std::vector<OpInfo> found;
    for_each_op([&](auto op) {
      using OpType = decltype(op);
      if constexpr (!has_role<OpType>("into") && !has_role<OpType>("table")) {
        found.push_back({OpType::kName, OpType::kNode, has_role<OpType>("add"),
                         has_role<OpType>("cat"), OpType::Base::Adjoint::call_without_constants});
      }
    });
    return found;
  }();
  return op_infos;
}

// The ops are linear, so a derivative needs lengths and specs but no data. The fields have types
// that compiled autograd can pack.
struct Derivative {
  int64_t op = 0;  // An index into get_differentiable_ops().
  int64_t algorithm = 0;
  std::vector<int64_t> dims;
  std::vector<c10::SymInt> rules;
  int64_t dim = 0;
  // `lengths`, `extents` and `types` hold the values of all inputs, in input order.
  std::vector<c10::SymInt> lengths;  // The lengths of each input's mapped axes.
  std::vector<c10::SymInt> extents;  // The length of each input's slice of a concatenation.
  std::vector<int64_t> types;

  template <class Visit>
  void for_each_field(const Visit& visit) {
    std::apply([&](auto&... field) { (visit(field), ...); },
               std::tie(op, algorithm, dims, rules, dim, lengths, extents, types));
  }

  const OpInfo& get_op_info() const { return get_differentiable_ops()[op]; }

  variable_list compute_input_grads(const Tensor& grad, const OptionalTensor& scale,
                                    const OptionalTensor& offset,
                                    const std::vector<bool>& needed) const {
    variable_list grads(types.size());
    const bool sliced = get_op_info().is_cat;
    c10::SymInt start = 0;
    for (size_t k = 0; k < grads.size() && grad.defined(); ++k) {
      if (needed[k]) {
        const c10::SymIntArrayRef size(lengths.data() + k * dims.size(), dims.size());
        grads[k] = compute_input_grad(k, {algorithm, dims, size, rules, scale, offset},
                                      sliced ? grad.narrow_symint(dim, start, extents[k]) : grad);
      }
      if (sliced) start += extents[k];
    }
    return grads;
  }

  Tensor compute_input_grad(size_t k, const OpArgs& args, Tensor grad) const {
    // Cast `grad` back to the input's dtype before the sum, as unfused ops would.
    if (const auto type = static_cast<at::ScalarType>(types[k]); type != grad.scalar_type()) {
      grad = (grad.is_complex() && !c10::isComplexType(type) ? at::real(grad) : grad).to(type);
    }
    return get_op_info().is_add && k == 1 ? grad : get_op_info().adjoint(args, grad);
  }
};

variable_list apply_packed(const variable_list& grads, const std::vector<c10::IValue>& fields) {
  compiled::PackedArgs packed(fields);
  Derivative derivative;
  derivative.for_each_field(
      [&](auto& field) { field = packed.unpack<std::decay_t<decltype(field)>>(); });
  const auto scale = packed.unpack<OptionalTensor>();
  const auto offset = packed.unpack<OptionalTensor>();
  return derivative.compute_input_grads(grads[0], scale, offset,
                                        packed.unpack<std::vector<bool>>());
}

OptionalTensor unpack_saved_tensor(const SavedVariable& saved) {
  Tensor tensor = saved.unpack();
  return tensor.defined() ? OptionalTensor(std::move(tensor)) : std::nullopt;
}

// The scale and the offset are saved as variables, so that autograd checks their versions. They
// have at most one value per sample and axis, so the node retains them after a backward pass and
// can always run again.
class LinearBackward : public torch::autograd::TraceableFunction {
 public:
  LinearBackward(Derivative derivative, const OpArgs& args)
      : derivative_(std::move(derivative)),
        scale_(args.scale, /*is_output=*/false),
        offset_(args.offset, /*is_output=*/false) {}

  std::string name() const override { return derivative_.get_op_info().node; }

  variable_list apply(variable_list&& grads) override {
    return derivative_.compute_input_grads(grads[0], unpack_saved_tensor(scale_),
                                           unpack_saved_tensor(offset_), get_needs_input_grad());
  }

  void compiled_args(compiled::CompiledNodeArgs& args) const override {
    derivative_.for_each_field([&](const auto& field) { args.collect(field); });
    args.collect(scale_, /*is_output=*/false);
    args.collect(offset_, /*is_output=*/false);
  }

  // Compiled autograd traces this method with placeholders for gradients, so the op cannot be
  // called here.
  variable_list apply_with_saved(const variable_list& grads,
                                 compiled::SwapSavedVariables& saved) override {
    compiled::PackedArgs packed;
    std::vector<at::TypePtr> schema;
    const auto pack_value = [&](const auto& value) {
      packed.pack(value);
      schema.push_back(compiled::IValuePacker<std::decay_t<decltype(value)>>::packed_type());
    };
    derivative_.for_each_field([&](auto& field) { saved.before(field), pack_value(field); });
    for (SavedVariable* tensor : {&scale_, &offset_})
      saved.before(*tensor), pack_value(unpack_saved_tensor(*tensor));
    pack_value(get_needs_input_grad());
    const auto& compiler = compiled::getPyCompilerInterface();
    const std::string bound = compiler->bind_function(saved.get_py_compiler(), name(), apply_packed,
                                                      schema, /*is_custom_function=*/true);
    using Metadata = std::vector<std::optional<torch::autograd::InputMetadata>>;
    variable_list result = compiler->call_function(
        saved.get_py_compiler(), "apply_functional", bound, grads, packed.vec(),
        compiled::IValuePacker<Metadata>::pack(compiled::get_input_metadata(next_edges())));
    derivative_.for_each_field([&](auto& field) { saved.after(field); });
    for (SavedVariable* tensor : {&scale_, &offset_}) saved.after(*tensor);
    return result;
  }

 private:
  std::vector<bool> get_needs_input_grad() const {
    std::vector<bool> flags(num_outputs());
    for (size_t k = 0; k < flags.size(); ++k) flags[k] = task_should_compute_output(k);
    return flags;
  }

  mutable Derivative derivative_;
  SavedVariable scale_;
  SavedVariable offset_;
};

// Nodes are held by std::shared_ptr in torch 2.11 and by c10::intrusive_ptr from 2.13.
template <class Node, class Pointer = decltype(torch::autograd::Edge::function)>
Pointer make_node(Derivative derivative, const OpArgs& args) {
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<torch::autograd::Node>>) {
    // Later releases lack deleteNode, so it is left to argument-dependent lookup.
    return Pointer(new Node(std::move(derivative), args), [](auto* node) { deleteNode(node); });
  } else {
    return c10::make_intrusive<Node>(std::move(derivative), args);
  }
}

}  // namespace

void attach_backward_node(std::string_view op, const OpArgs& args, at::TensorList inputs,
                          const Tensor& result, int64_t dim) {
  if (!torch::autograd::compute_requires_grad(inputs)) return;
  Derivative derivative{0, args.algorithm, args.dims.vec(), args.rules.vec(), dim, {}, {}, {}};
  while (derivative.get_op_info().name != op) ++derivative.op;
  for (const Tensor& input : inputs) {
    for (const int64_t d : args.dims) derivative.lengths.push_back(input.sym_size(d));
    if (derivative.get_op_info().is_cat)
      derivative.extents.push_back(get_cat_length(args, input, dim));
    derivative.types.push_back(static_cast<int64_t>(input.scalar_type()));
  }
  const auto node = make_node<LinearBackward>(std::move(derivative), args);
  node->set_next_edges(torch::autograd::collect_next_edges(inputs));
  torch::autograd::set_history(result, node);
}

}  // namespace torch_resize
