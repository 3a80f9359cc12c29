// Computes the input gradient with atomicAdd. A thread owns one lane of one point, and adds one
// channel at a time to all taps. A block owns consecutive points.
#include "cuda/warp/api.h"
#include "cuda/warp/points.cuh"

namespace torch_resize::cuda {
namespace {

template <class S, int kAxes, int kTaps>
__global__ void __launch_bounds__(kThreads)
    warp_backward_atomic_kernel(const WarpProblem problem, const ThreadMap map) {
  const ThreadPosition point = map.get_position();
  if (!point.is_valid) return;
  const PointTaps<S, kAxes, kTaps> taps(problem, map, point);
  for_each_channel<1>(problem, map, point.lane, [&](int64_t channel) {
    const S term = *problem.output.get_address<S>(point.sample, channel, point.index);
    taps.for_each_tap(problem, [&](int tap, int pixel) {
      if (pixel < 0) return;
      atomicAdd(problem.input.get_address<S>(point.sample, channel, pixel),
                taps.compute_weight(tap) * term);
    });
  });
}

template <class S>
void launch_atomic(const WarpProblem& problem, Stream stream) {
  const ThreadMap map(problem.sample_count, problem.output_size,
                      choose_lane_bits(problem, problem.input, problem.output, 1));
  visit_warp_shape<1, 2, kCubicTaps>(problem, [&](auto axes, auto taps) {
    launch_kernel(warp_backward_atomic_kernel<S, decltype(axes)::value, decltype(taps)::value>,
                  split_channels(problem, map, 1), kThreads, 0, stream, problem, map);
  });
}

}  // namespace

void add_warp_input_gradient_atomically(const WarpProblem& problem, const LaunchContext& context) {
  for_each_point_slice(problem, [&](const WarpProblem& slice, int64_t /*first_sample*/) {
    slice.dtype == DType::kDouble ? launch_atomic<double>(slice, context.stream)
                                  : launch_atomic<float>(slice, context.stream);
  });
}

}  // namespace torch_resize::cuda
