// Defines the schemas of the preprocess ops, and registers their kernels for the dispatch keys that
// compute no values.
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include "ops/common/schemas.h"
#include "ops/preprocess/impl.h"

namespace torch_resize {

TORCH_LIBRARY_FRAGMENT(torch_resize, library) {
  for_each_preprocess_op([&](auto op) {
    // The strides of a result do not depend on those of the arguments.
    library.def(c10::str(op.kName, "(", op.kLeading, op.kTrailing, ") -> ", op.kResults).c_str(),
                {at::Tag::pt2_compliant_tag, at::Tag::flexible_layout});
  });
}

TORCH_LIBRARY_IMPL(torch_resize, Autograd, library) {
  for_each_preprocess_op(
      [&](auto op) { library.impl(op.kName, torch::autograd::autogradNotImplementedFallback()); });
}

TORCH_LIBRARY_IMPL(torch_resize, Meta, library) {
  register_preprocess_ops<PreprocessImpl<Meta>>(library);
}

TORCH_LIBRARY_IMPL(torch_resize, CompositeExplicitAutograd, library) {
  register_preprocess_ops<Unsupported<PreprocessImpl<Meta>, false>>(library);
}

#ifndef TORCH_RESIZE_CUDA
TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_preprocess_ops<Unsupported<PreprocessImpl<Meta>, true>>(library);
}
#endif

}  // namespace torch_resize
