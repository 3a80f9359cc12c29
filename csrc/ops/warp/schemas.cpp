// Defines the schemas of the warp ops, and registers their kernels for the dispatch keys that
// compute no values.
#include "ops/common/schemas.h"
#include "ops/warp/impl.h"

namespace torch_resize {

TORCH_LIBRARY_FRAGMENT(torch_resize, library) {
  for_each_warp_op([&](auto op) {
    // The strides of a result do not depend on those of the arguments.
    library.def(c10::str(op.kName, "(", op.kLeading, ", ", op.kTrailing, ") -> Tensor").c_str(),
                {at::Tag::pt2_compliant_tag, at::Tag::flexible_layout});
  });
}

TORCH_LIBRARY_IMPL(torch_resize, Meta, library) {
  register_warp_ops<WarpImpl<Meta>>(library);
}

TORCH_LIBRARY_IMPL(torch_resize, CompositeExplicitAutograd, library) {
  register_warp_ops<Unsupported<WarpImpl<Meta>, false>>(library);
}

#ifndef TORCH_RESIZE_CUDA
TORCH_LIBRARY_IMPL(torch_resize, CUDA, library) {
  register_warp_ops<Unsupported<WarpImpl<Meta>, true>>(library);
}
#endif

}  // namespace torch_resize
