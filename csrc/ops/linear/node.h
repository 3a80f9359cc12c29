// The autograd node of every op.
#pragma once

#include "ops/linear/ops.h"

namespace torch_resize {

// Makes `result` the output of a new node, if one of `inputs` needs a gradient. `op` is the op's
// kName, and `dim` the axis of a concatenation.
void attach_backward_node(std::string_view op, const OpArgs& args, at::TensorList inputs,
                          const Tensor& result, int64_t dim = 0);

}  // namespace torch_resize
