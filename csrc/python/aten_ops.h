// The ATen ops that enable() overrides, implemented with torch_resize ops. Sizes may be symbolic.
#pragma once

#include <ATen/core/ivalue.h>

#include "ops/linear/ops.h"

namespace torch_resize {

// The options of F.interpolate that determine its specs.
struct Interpolation {
  const char* mode;
  int64_t axes;
  bool antialias = false;
  bool align_corners = false;
  std::vector<double> scales;  // Empty if a size is given.
};

// Returns the `rules` argument of the torch_resize op, or an empty vector for an unsupported scale.
using FindSpecs = std::vector<c10::SymInt> (*)(const Interpolation& options);

struct AtenOp {
  // Takes the ATen op's arguments. Returns an undefined tensor to fall back to PyTorch, which
  // includes every call for which PyTorch would raise.
  using Run = Tensor (*)(const AtenOp& op, c10::ArrayRef<c10::IValue> arguments, FindSpecs specs);
  // Like Run, for an op with two results. Returns nullopt to fall back to PyTorch.
  using RunPair =
      std::optional<std::pair<Tensor, Tensor>> (*)(c10::ArrayRef<c10::IValue> arguments);

  const char* group;  // The op's group name in enable(ops=...).
  c10::OperatorName name;
  Run run;
  // Whether PyTorch's kernel is CompositeImplicitAutograd. The torch_resize op then records its own
  // gradient.
  bool is_composite;
  Interpolation options;       // The options that the op's name implies.
  RunPair run_pair = nullptr;  // Replaces `run`.
};

// Returns all ops that enable() can override. The installed version of torch may lack some.
const std::vector<AtenOp>& get_aten_ops();

// Returns false for constant padding, an unreduced nll_loss, and a cross-entropy without spatial
// axes or with class probabilities. They are neither handled nor counted as fallbacks.
bool is_override_candidate(const AtenOp& op, c10::ArrayRef<c10::IValue> arguments);

// Returns whether `tensor` is dense, and on a device for which the kernels were built.
bool has_kernels(const Tensor& tensor);

// Returns whether `tensor` has a real or complex floating-point dtype of at least 16 bits.
bool is_floating_or_complex(const Tensor& tensor);

}  // namespace torch_resize
