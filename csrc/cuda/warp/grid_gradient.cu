// The gradient of the grid or the matrix.
//
// In the first kernel a thread owns one lane of one point, and a block owns consecutive points. For
// a matrix, those points belong to one sample and the block writes the sum of their terms. A block
// of the second kernel then adds the sums for one entry of one matrix.
#include "cuda/common/block_reduce.cuh"
#include "cuda/warp/api.h"
#include "cuda/warp/points.cuh"

namespace torch_resize::cuda {
namespace {

// Writes the sum of the block's terms in the matrix's gradient to `block_matrices`.
template <class S, int kAxes>
__device__ void sum_matrix_terms(const S (&gradients)[kAxes],
                                 const int (&output_index)[kMaxWarpAxes], S* block_matrices) {
  constexpr int kColumns = kAxes + 1;
  S entries[kAxes * kColumns];
#pragma unroll
  for (int axis = 0; axis < kAxes; ++axis) {
#pragma unroll
    for (int column = 0; column < kAxes; ++column)
      entries[axis * kColumns + column] = gradients[axis] * static_cast<S>(output_index[column]);
    entries[axis * kColumns + kAxes] = gradients[axis];
  }
  sum_across_lanes(entries, threadIdx.x, kThreads, 1);
  if (threadIdx.x > 0) return;
#pragma unroll
  for (int entry = 0; entry < kAxes * kColumns; ++entry)
    block_matrices[int64_t{blockIdx.x} * kAxes * kColumns + entry] = entries[entry];
}

template <class T, int kAxes, int kTaps>
__global__ void __launch_bounds__(kThreads)
    warp_grid_gradient_kernel(const WarpParams params, Acc<T>* result) {
  using S = Acc<T>;
  const WarpProblem& problem = params.problem;
  const ThreadPosition point = params.map.get_position();
  const PointTaps<S, kAxes, kTaps> taps(problem, params.map, point);
  S gradients[kAxes] = {};
  if (point.is_valid) {
    for_each_channel(problem, params.map, point.lane, [&](int64_t channel) {
      const ChannelGroup<T> input = params.get_input<T>(point.sample, channel);
      const Vec4<S> fill = params.load_fill<T>(channel);
      const Vec4<S> terms = params.get_output<T>(point.sample, channel).load_values(point.index);
      taps.for_each_tap(problem, [&](int tap, int pixel) {
        const Vec4<S> values = pixel < 0 ? Vec4<S>(fill) : input.load_values(pixel);
        S product = 0;
#pragma unroll
        for (int c = 0; c < kGroupChannels; ++c)
          product = fma(terms.values[c], values.values[c], product);
#pragma unroll
        for (int axis = 0; axis < kAxes; ++axis)
          gradients[axis] = fma(product, taps.compute_weight(tap, axis), gradients[axis]);
      });
    });
  }
#pragma unroll
  for (int axis = 0; axis < kAxes; ++axis) {
    gradients[axis] =
        apply_slope(gradients[axis], taps.axes[axis].slope,
                    get_coordinate_scale<S>(problem.coordinates, problem.input_size[axis]));
  }
  if (problem.coordinates == GridKind::kAffine)
    return sum_matrix_terms(gradients, taps.output_index, result);
  const int64_t flat_point = int64_t{point.sample} * params.map.position_count + point.index;
#pragma unroll
  for (int axis = 0; axis < kAxes; ++axis) {
    for (int bit = 0; bit < params.map.lane_bits; ++bit)
      gradients[axis] += __shfl_xor_sync(~0U, gradients[axis], 1 << bit);
    if (point.is_valid && point.lane == 0) result[flat_point * kAxes + axis] = gradients[axis];
  }
}

template <class S>
__global__ void __launch_bounds__(kThreads)
    warp_matrix_gradient_kernel(const S* block_matrices, int blocks_per_sample, S* grad_matrix) {
  const int entry_count = gridDim.y;
  const S* terms =
      block_matrices + int64_t{blockIdx.x} * blocks_per_sample * entry_count + blockIdx.y;
  double sum[1] = {};
  for (int64_t block = threadIdx.x; block < blocks_per_sample; block += kThreads)
    sum[0] += terms[block * entry_count];
  sum_across_lanes(sum, threadIdx.x, kThreads, 1);
  if (threadIdx.x == 0) grad_matrix[blockIdx.x * entry_count + blockIdx.y] = static_cast<S>(sum[0]);
}

// `problem` is a slice that starts at `first_sample` of `grad_grid`.
template <class T>
void launch_grid_gradient(const WarpProblem& problem, int64_t first_sample, void* grad_grid,
                          const LaunchContext& context) {
  using S = Acc<T>;
  const bool is_matrix = problem.coordinates == GridKind::kAffine;
  const int64_t entry_count =
      int64_t{problem.axis_count} * (is_matrix ? problem.axis_count + 1 : problem.point_count());
  S* const result = static_cast<S*>(grad_grid) + first_sample * entry_count;
  const ThreadMap map(problem.sample_count, problem.output_size,
                      choose_lane_bits(problem, problem.input, problem.output), is_matrix);
  const int64_t matrix_bytes = is_matrix ? entry_count * sizeof(S) : 0;
  S* const sums =
      is_matrix ? static_cast<S*>(context.allocate_workspace(map.count_blocks() * matrix_bytes))
                : result;
  visit_warp_shape<2, kCubicTaps>(problem, [&](auto axes, auto taps) {
    launch_kernel(warp_grid_gradient_kernel<T, decltype(axes)::value, decltype(taps)::value>,
                  map.count_blocks(), kThreads, kThreads * matrix_bytes, context.stream,
                  WarpParams(problem, map), sums);
  });
  if (!is_matrix) return;
  launch_kernel(warp_matrix_gradient_kernel<S>, {problem.sample_count, entry_count}, kThreads,
                kThreads * sizeof(double), context.stream, sums,
                static_cast<int>(map.count_blocks() / problem.sample_count), result);
}

}  // namespace

void compute_warp_grid_gradient(const WarpProblem& problem, void* grad_grid,
                                const LaunchContext& context) {
  for_each_point_slice(problem, [&](const WarpProblem& slice, int64_t first_sample) {
    visit_float_dtype(slice.dtype, [&](auto element) {
      launch_grid_gradient<decltype(element)>(slice, first_sample, grad_grid, context);
    });
  });
}

}  // namespace torch_resize::cuda
