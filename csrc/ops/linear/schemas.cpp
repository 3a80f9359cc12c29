// Defines the schemas of the linear ops, and registers their kernels for the dispatch keys that
// compute no values.
#include "ops/common/schemas.h"
#include "ops/linear/impl.h"

namespace torch_resize {

TORCH_LIBRARY_FRAGMENT(torch_resize, library) {
  for_each_op([&](auto op) {
    using OpType = decltype(op);
    const char* results = has_role<OpType>("into") ? "()" : "Tensor";
    define_schema(library, make_schema(op, get_signature<OpType>().size, results));
  });
}

TORCH_LIBRARY_IMPL(torch_resize, Meta, library) {
  register_all_ops<Impl<Meta>>(library);
}

TORCH_LIBRARY_IMPL(torch_resize, CompositeExplicitAutograd, library) {
  register_all_ops<Unsupported<Impl<Meta>, false>>(library);
}

#ifndef TORCH_RESIZE_CUDA
TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_all_ops<Unsupported<Impl<Meta>, true>>(library);
}
#endif

}  // namespace torch_resize
