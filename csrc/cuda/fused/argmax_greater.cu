// The argmax and the threshold of a resize. for_each_row_group() assigns pixels to threads.
#include "cuda/fused/lerp.cuh"
#include "cuda/fused/tuning.h"

namespace torch_resize::cuda {
namespace {

// Sets `indices` to the class of the maximum value for each pixel of `group`. A *plane* is one
// class of one sample, and `first` is the plane of class 0. `indices` must be initialized to zero.
template <class T, int kRows, class S = Acc<T>>
__device__ void find_argmax(int32_t (&indices)[kRows], const RowGroup<T, kRows>& group,
                            int64_t first, int64_t class_count) {
  S max_values[kRows];
#pragma unroll
  for (S& value : max_values) value = -INFINITY;
  int32_t c = 0;
  const auto update_argmax = [&](const auto& pairs, int64_t /*plane*/) {
#pragma unroll
    for (const RowPair<S>& pair : pairs) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const S value = pair.interpolate_row(group.rows[r]);
        if (is_new_maximum(value, max_values[r])) {
          max_values[r] = value;
          indices[r] = c;
        }
      }
      ++c;
    }
  };
  group.template for_each_class<4, 2, 1>(first, first + class_count, update_argmax);
}

// A thread owns kRows pixels of a column at a time, in each of its samples, and iterates over all
// their classes. A block owns kThreads consecutive threads of `grid`.
template <class T, int kRows>
__global__ void __launch_bounds__(kThreads, kForwardMinBlocks<T>)
    resample_argmax_kernel(const __grid_constant__ ForwardGrid<Acc<T>> grid, char* dst,
                           int index_bytes) {
  const LerpGeometry<Acc<T>>& geometry = grid.geometry;
  for_each_row_group<T, kRows>(grid, [&](const RowGroup<T, kRows>& group) {
    const auto sample_count = static_cast<int32_t>(
        std::min<int64_t>(grid.samples_per_thread, geometry.sample_count - group.sample));
    int64_t pixel = group.first_pixel;
#pragma unroll 1
    for (int32_t s = 0; s < sample_count; ++s, pixel += geometry.get_pixel_index(1, 0, 0, 0)) {
      int32_t indices[kRows] = {};
      find_argmax(indices, group, s * geometry.class_count, geometry.class_count);
      visit_word(index_bytes, [&](auto zero) {
        using W = decltype(zero);
        W* row = reinterpret_cast<W*>(dst) + pixel;
#pragma unroll
        for (int r = 0; r < kRows; ++r, row = advance_pointer(row, geometry.columns.out_size)) {
          if (r < group.count)
            *row = W{static_cast<std::conditional_t<(sizeof(W) < 4), W, uint32_t>>(indices[r])};
        }
      });
    }
  });
}

// A thread owns kRows pixels of a column at a time, in the `plane_count` consecutive classes that
// blockIdx.y selects. A block owns kThreads consecutive threads of `grid`.
template <class T, int kRows>
__global__ void __launch_bounds__(kThreads)
    resample_greater_kernel(const __grid_constant__ ForwardGrid<Acc<T>> grid, bool* dst,
                            int64_t plane_count, Acc<T> threshold) {
  const LerpGeometry<Acc<T>>& geometry = grid.geometry;
  const int64_t dst_plane = geometry.get_pixel_index(1, 0, 0, 0);
  const int64_t first = blockIdx.y * plane_count;
  for_each_row_group<T, kRows>(grid, [&](const RowGroup<T, kRows>& group) {
    bool* plane_dst = dst + first * dst_plane + group.first_pixel;
    group.template for_each_class<4, 1>(
        first, std::min(first + plane_count, geometry.class_count),
        [&](const auto& pairs, int64_t /*c*/) {
#pragma unroll
          for (const RowPair<Acc<T>>& pair : pairs) {
            bool* row = plane_dst;
#pragma unroll
            for (int r = 0; r < kRows; ++r, row = advance_pointer(row, geometry.columns.out_size)) {
              if (r < group.count) *row = pair.interpolate_row(group.rows[r]) > threshold;
            }
            plane_dst += dst_plane;
          }
        });
  });
}

}  // namespace

void compute_argmax(const LerpProblem& problem, void* dst, int index_bytes,
                    const LaunchContext& context) {
  visit_element_type(problem, [&](auto zero) {
    using T = decltype(zero);
    const auto geometry = write_lerp_tables<Acc<T>>(problem, context);
    const int64_t max_samples_per_thread =
        ForwardGrid(geometry).block_count() / (kArgmaxSaturationFactor * kSaturatingBlockCount);
    const ForwardGrid grid(
        geometry, 1 << floor_log2_of_min(kArgmaxPlanesPerThread / problem.class_count,
                                         std::min(max_samples_per_thread, problem.sample_count)));
    launch_kernel<LaunchOrder::kProgrammatic>(grid.rows == 1   ? resample_argmax_kernel<T, 1>
                                              : grid.rows == 2 ? resample_argmax_kernel<T, 2>
                                                               : resample_argmax_kernel<T, 4>,
                                              grid.block_count(), kThreads, 0, context.stream, grid,
                                              static_cast<char*>(dst), index_bytes);
  });
}

void compute_greater(const LerpProblem& problem, bool* dst, double threshold,
                     const LaunchContext& context) {
  visit_element_type(problem, [&](auto zero) {
    using T = decltype(zero);
    const ForwardGrid grid(write_lerp_tables<Acc<T>>(problem, context));
    // A higher `plane_count` amortizes a thread's setup, and a lower one gives more blocks to
    // saturate the device.
    const int64_t plane_count = round_up<int64_t>(
        ceil_div(problem.class_count,
                 ceil_div(kGreaterSaturationFactor * kSaturatingBlockCount, grid.block_count())),
        4);
    launch_kernel<LaunchOrder::kProgrammatic>(
        grid.rows == 1   ? resample_greater_kernel<T, 1>
        : grid.rows == 2 ? resample_greater_kernel<T, 2>
                         : resample_greater_kernel<T, 4>,
        {grid.block_count(), ceil_div(problem.class_count, plane_count)}, kThreads, 0,
        context.stream, grid, dst, plane_count, static_cast<Acc<T>>(threshold));
  });
}

}  // namespace torch_resize::cuda
