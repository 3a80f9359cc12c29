// The parameters of a CPU or CUDA resample kernel.
#pragma once

#include "filter/band.h"
#include "plan/plan.h"
#include "plan/store.h"

namespace torch_resize {

// The maximum number of filters that a kernel applies in one launch.
constexpr int kMaxFilters = 3;

// A complex element is treated as two real elements. A device may return false for a problem with
// several filters. It then receives a *pass* for each of them: a problem with that one filter,
// which it must support.
struct ResampleProblem {
  // The plan's inner block is one element. The byte strides of both tensors use the element size of
  // src, even where a pass writes a wider dst.
  Plan plan;
  bool transposed;
  DType dtype;           // The dtype of src. An integer dtype has no passes or addend.
  bool is_pass = false;  // A pass writes float32 if src has 16 bits.
  double fill = 0;       // Must be exactly representable in `dtype`.

  // Null, or a tensor with the layout of dst. It is added after the result is rounded.
  const char* addend = nullptr;

  // If enabled, it replaces plan.dst, whose strides then give a StoreIndex. That requires a forward
  // problem without float64, a fill value or an addend.
  Store store = {};

  // Returns the size of dst plus that of src in bytes, without the gaps between their elements.
  int64_t bytes() const {
    int64_t src_bytes = plan.inner_bytes;
    for (int a = 0; a < plan.rank; ++a)
      src_bytes *= plan.axes[a].filter ? get_band(plan.axes[a]).src_size() : plan.axes[a].size;
    return (plan.dst_bytes() + src_bytes) * plan.samples.count;
  }

  // Returns whether one axis is downsampled and another upsampled by more than kMinFactor. A kernel
  // that filters them in a fixed order could then upsample first, which multiplies the work
  // relative to separate passes that downsample first.
  bool has_opposing_axes() const {
    constexpr double kMinFactor = 4;
    double growth = 1;
    double shrinkage = 1;
    for (int a = 0; a < plan.rank; ++a) {
      if (!plan.axes[a].filter) continue;
      const Band band = get_band(plan.axes[a]);
      // With a Store, a filter may have a small part of the outputs that its sources cover.
      const double ratio = store.is_enabled()
                               ? 1 / band.get_step()
                               : static_cast<double>(plan.axes[a].size) / band.src_size();
      growth *= std::max(ratio, 1.0);
      shrinkage /= std::min(ratio, 1.0);
    }
    return std::min(growth, shrinkage) > kMinFactor;
  }

  // The band of an axis that has a filter. The host cannot read a scale that is given as a tensor,
  // so this band uses the ratio of the lengths instead.
  Band get_band(const Axis& axis) const { return {Weights(*axis.filter), transposed}; }
};

}  // namespace torch_resize
