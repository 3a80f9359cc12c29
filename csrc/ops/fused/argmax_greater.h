// The argmax and the threshold of a resample. These functions take validated arguments and a
// non-empty `out`.
#pragma once

#include <functional>

#include "ops/linear/ops.h"
#include "plan/lerp_problem.h"

namespace torch_resize {

// Calls run(problem, contiguous result) and returns true, if the resample can be a LerpProblem. For
// the argmax, the problem's classes are axis `dim`, which is reduced in `out`. For the threshold,
// `dim` is nullopt, and all axes that are not resized are flattened into the class axis.
bool try_fused_lerp(const OpArgs& args, const Tensor& input, std::optional<int64_t> dim,
                    const Tensor& out,
                    const std::function<void(const LerpProblem&, const Tensor&)>& run);

// The next two functions support any resample. They compute the resized tensor one chunk at a time.
// A chunk is a slice along an axis that is not resized, or the entire tensor if the axis cannot be
// sliced.
void compute_chunked_argmax(const OpArgs& args, const Tensor& input, const OptionalScalar& fill,
                            int64_t dim, const Tensor& out);
void compute_chunked_greater(const OpArgs& args, const Tensor& input, const OptionalScalar& fill,
                             double threshold, const Tensor& out);

}  // namespace torch_resize
