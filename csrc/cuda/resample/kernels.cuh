// Declarations shared by the resample kernels. Each kernel runs both forward and backward, because
// it operates only on Bands. In a Band each index of dst is a weighted sum of a range of src, whose
// indices are its *taps*.
#pragma once

#include "cuda/common/block_reduce.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/store.cuh"
#include "cuda/resample/api.h"
#include "cuda/resample/common_values.cuh"
#include "cuda/resample/tuning.h"

namespace torch_resize::cuda {

// The maximum length of a sequential float32 sum whose rounding error stays within the documented
// bound.
constexpr int kMaxSerialTaps = 256;

// The kernel launchers. A `try_` function returns false, and writes nothing, for an unsupported
// problem. If `vectors` is false, try_resample_channels() loads single elements with any strides,
// which is logged as resample_strided.
bool try_resample_sliding_window(const ResampleProblem& problem, const LaunchContext& context);
bool try_resample_scatter_rows(const ResampleProblem& problem, const LaunchContext& context);
bool try_resample_channels(const ResampleProblem& problem, bool vectors,
                           const LaunchContext& context);
bool try_resample_tiled(const ResampleProblem& problem, const LaunchContext& context);
void resample_direct(const ResampleProblem& problem, const LaunchContext& context);

// Enqueues a kernel that writes the RowSum of each output and sample. Returns null instead if the
// tap count is bounded and Weights::is_wide() is false: those RowSums are faster to compute inline.
const RowSum* sum_wide_rows(const Filter& filter, int64_t sample_count,
                            const LaunchContext& context);

// Returns whether a thread with `loads` serial loads would dominate the run time of `problem`. On
// an H100, each such load takes as long as copying about 400 KB.
inline bool is_latency_bound(const ResampleProblem& problem, double loads) {
  return loads > std::max(kLatencyBoundMinLoads,
                          static_cast<double>(problem.bytes()) / kBytesPerSerialLoad);
}

// Calls visit(T{}) with the element type of a resample.
template <class Visit>
auto visit_resample_dtype(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit(Byte{});
    case DType::kInt16:
      return visit(Short{});
    case DType::kUint16:
      return visit(UnsignedShort{});
    case DType::kHalf:
      return visit(__half{});
    case DType::kBFloat16:
      return visit(__nv_bfloat16{});
    case DType::kFloat:
      return visit(float{});
    default:
      return visit(double{});
  }
}

}  // namespace torch_resize::cuda
