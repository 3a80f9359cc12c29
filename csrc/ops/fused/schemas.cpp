// Defines the schemas of the fused ops, and registers their kernels for the dispatch keys that
// compute no values.
#include "ops/common/schemas.h"
#include "ops/fused/impl.h"

namespace torch_resize {

TORCH_LIBRARY_FRAGMENT(torch_resize, library) {
  for_each_fused_op([&](auto op) { define_schema(library, make_schema(op, "size", op.kResults)); });
}

TORCH_LIBRARY_IMPL(torch_resize, Meta, library) {
  register_fused_ops<FusedOpImpl<Meta>>(library);
}

TORCH_LIBRARY_IMPL(torch_resize, CompositeExplicitAutograd, library) {
  register_fused_ops<Unsupported<FusedOpImpl<Meta>, false>>(library);
}

#ifndef TORCH_RESIZE_CUDA
TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_fused_ops<Unsupported<FusedOpImpl<Meta>, true>>(library);
}
#endif

}  // namespace torch_resize
