// The forward pass. A thread owns one lane of one point: it computes the tap indices once, and then
// loops over its channels. A block owns consecutive points.
#include "cuda/warp/api.h"
#include "cuda/warp/points.cuh"

namespace torch_resize::cuda {
namespace {

template <class T, int kAxes, int kTaps>
__global__ void __launch_bounds__(kThreads) warp_interpolate_kernel(const WarpParams params) {
  using S = Acc<T>;
  const WarpProblem& problem = params.problem;
  const ThreadPosition point = params.map.get_position();
  if (!point.is_valid) return;
  const PointTaps<S, kAxes, kTaps> taps(problem, params.map, point);
  for_each_channel(problem, params.map, point.lane, [&](int64_t channel) {
    const ChannelGroup<T> input = params.get_input<T>(point.sample, channel);
    const Vec4<S> fill = params.load_fill<T>(channel);
    Vec4<S> sums{};
    taps.for_each_tap(problem, [&](int tap, int pixel) {
      const S weight = taps.compute_weight(tap);
      if (is_unweighted_fill(pixel, weight)) return;
      add_weighted(sums, weight, pixel < 0 ? Vec4<S>(fill) : input.load_values(pixel));
    });
    params.get_output<T>(point.sample, channel).store_values(point.index, sums);
  });
}

// W is any type of the element's size. A lane copies one channel at a time.
template <class W, class S, int kAxes>
__global__ void __launch_bounds__(kThreads)
    warp_nearest_kernel(const WarpProblem problem, const ThreadMap map) {
  const ThreadPosition point = map.get_position();
  if (!point.is_valid) return;
  PointTaps<S, kAxes, 1>(problem, map, point).for_each_tap(problem, [&](int /*tap*/, int pixel) {
    for_each_channel<1>(problem, map, point.lane, [&](int64_t channel) {
      W value{};
      if (pixel >= 0) {
        value = *problem.input.get_address<W>(point.sample, channel, pixel);
      } else if (problem.fill) {
        value = static_cast<const W*>(problem.fill)[channel];
      }
      *problem.output.get_address<W>(point.sample, channel, point.index) = value;
    });
  });
}

template <class T>
void launch_interpolate(const WarpProblem& problem, Stream stream) {
  const ThreadMap map(problem.sample_count, problem.output_size,
                      choose_lane_bits(problem, problem.input, problem.output));
  visit_warp_shape<2, kCubicTaps>(problem, [&](auto axes, auto taps) {
    launch_kernel(warp_interpolate_kernel<T, decltype(axes)::value, decltype(taps)::value>,
                  split_channels(problem, map), kThreads, 0, stream, WarpParams(problem, map));
  });
}

template <class W, class S>
void launch_nearest(const WarpProblem& problem, Stream stream) {
  const ThreadMap map(problem.sample_count, problem.output_size,
                      choose_lane_bits(problem, problem.input, problem.output, 1));
  launch_kernel(
      problem.axis_count == 2 ? warp_nearest_kernel<W, S, 2> : warp_nearest_kernel<W, S, 3>,
      split_channels(problem, map, 1), kThreads, 0, stream, problem, map);
}

}  // namespace

void warp(const WarpProblem& problem, const LaunchContext& context) {
  for_each_point_slice(problem, [&](const WarpProblem& slice, int64_t /*first_sample*/) {
    if (slice.tap_count == 1 && slice.dtype == DType::kDouble) {
      launch_nearest<double, double>(slice, context.stream);
    } else if (slice.tap_count == 1) {
      visit_word(slice.element_bytes,
                 [&](auto word) { launch_nearest<decltype(word), float>(slice, context.stream); });
    } else if (slice.dtype == DType::kInt8) {
      launch_interpolate<Byte>(slice, context.stream);
    } else {
      visit_float_dtype(slice.dtype, [&](auto element) {
        launch_interpolate<decltype(element)>(slice, context.stream);
      });
    }
  });
}

}  // namespace torch_resize::cuda
