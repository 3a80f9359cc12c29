// Converts a gather's validated arguments to its index maps and its plan.
#pragma once

#include <c10/util/SmallVector.h>

#include "index/spec.h"
#include "ops/common/arguments.h"

namespace torch_resize {

// The index maps of the mapped axes of one call. The maps point into the scale and offset tensors
// of `args`.
class AxisMaps {
 public:
  // `in_shape` and `out_shape` are the shapes of the forward gather's input and output, also in a
  // backward call.
  AxisMaps(const OpArgs& args, at::IntArrayRef in_shape, at::IntArrayRef out_shape);

  // The byte strides of both tensors use the element size of `dst`, even where `src` has wider
  // elements, as the float32 sums of the atomic backward kernel do.
  Plan make_plan(Direction direction, const Tensor& dst, const Tensor& src) const;
  const IndexMap& operator[](size_t k) const { return maps_[k]; }

  // A gather copies bits, so the signs of maps that negate are applied to its result afterward.
  bool has_negation() const;
  void apply_signs(const Tensor& out) const;

 private:
  at::IntArrayRef dims_;
  c10::SmallVector<IndexMap, 3> maps_;
  bool per_sample_ = false;  // Whether the maps differ along axis 0.
};

// A cached decode_index_map() that raises ValueError for an invalid `spec`.
IndexMap decode_index_map_cached(const IndexMapSpec& spec, int64_t in_size, int64_t out_size);

// Decodes the specs that are not symbolic, so that an invalid spec raises during tracing.
void check_index_map_specs(const OpArgs& args, c10::SymIntArrayRef in_shape,
                           c10::SymIntArrayRef out_shape);

}  // namespace torch_resize
