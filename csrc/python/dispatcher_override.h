// Registers the kernels of aten_ops.h as dispatcher overrides of PyTorch's kernels.
// torch_resize/_override/state.py has the public functions, enable() and disable().
#pragma once

#include <torch/csrc/utils/pybind.h>

namespace torch_resize {

void bind_dispatcher_override(pybind11::module_& module);

}  // namespace torch_resize
