// The kernel for a resize that averages 2 x 2 blocks, as in image pyramids and average pooling. It
// needs no table and no buffer. A thread owns a range of rows of dst.
#pragma once

#include "cpu/resample/layout.h"
#include "cpu/resample/loops.h"

namespace torch_resize::cpu {

// Returns whether output i of `axis` is the mean of sources 2i and 2i + 1.
inline bool averages_pairs(const Axis& axis) {
  const Filter* const filter = axis.filter;
  if (!filter || filter->reads_tensors() || filter->has_inexact_terms) return false;
  const Weights weights(*filter);
  return filter->coordinates.slope == 2 * filter->coordinates.denominator &&
         weights.compute_coordinate(0) == 0.5 && filter->in_size() / 2 >= filter->out_size() &&
         weights.count_taps_at_integer_step() == 2 &&
         weights.compute_weight(0, 0, weights.compute_row_sum(0)) == 0.5;
}

// Returns false if `problem` is unsupported. That includes row_count < kMinRowsForWindows, where
// the general kernel filters the height first and so rounds differently from this kernel. A fused
// addition always uses the general kernel, and must not change the rounding.
template <class T>
bool try_downsample_2x(const ResampleProblem& problem, const AxisRoles& roles,
                       const ResampleLoops<T>& loops) {
  const auto has_filter = [](const Axis& axis) { return axis.filter != nullptr; };
  if (!loops.halve_rows || problem.transposed || problem.addend || problem.store.is_enabled() ||
      roles.row_count < kMinRowsForWindows || roles.channels.size > kMaxHalvedChannels ||
      !roles.has_contiguous_rows(&Axis::src_stride) ||
      !roles.has_contiguous_rows(&Axis::dst_stride) || !averages_pairs(roles.height) ||
      !averages_pairs(roles.columns) ||
      std::any_of(roles.plane_axes.begin(), roles.plane_axes.end(), has_filter)) {
    return false;
  }
  const Axis& height = roles.height;
  const int64_t grain = ceil_div(kBytesPerTask, ceil_div(problem.bytes(), roles.row_count));
  at::parallel_for(0, roles.row_count, grain, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      int64_t index = begin;
      const int64_t y = pop_coordinate(index, height.size);
      T* dst = reinterpret_cast<T*>(problem.plan.dst) + y * height.dst_stride;
      const T* src = reinterpret_cast<const T*>(problem.plan.src) + 2 * y * height.src_stride;
      for (const Axis& axis : roles.plane_axes) {
        const int64_t i = pop_coordinate(index, axis.size);
        dst += i * axis.dst_stride;
        src += i * axis.src_stride;
      }
      const int64_t row_count = std::min(height.size - y, end - begin);
      loops.halve_rows(dst, height.dst_stride, src, height.src_stride, row_count,
                       roles.columns.size, roles.channels.size, /*rounds_ties_up=*/false);
      begin += row_count;
    }
  });
  return true;
}

}  // namespace torch_resize::cpu
