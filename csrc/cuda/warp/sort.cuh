// Sorts the points of a warp by cell, for the input's gradient.
//
// A *cell* is the set of points with the same first tap on every axis. Along an axis, the cell with
// first tap t has the index t + tap_count - 1.
#pragma once

#include "cuda/warp/points.cuh"

namespace torch_resize::cuda {

TR_INLINE int count_axis_cells(const WarpProblem& problem, int axis) {
  return axis < problem.axis_count ? problem.input_size[axis] + problem.tap_count - 1 : 1;
}

TR_INLINE int count_sample_cells(const WarpProblem& problem) {
  return count_axis_cells(problem, 0) * count_axis_cells(problem, 1) * count_axis_cells(problem, 2);
}

// Points and cells are indexed across all samples of the problem.
struct SortedPoints {
  int point_count;
  uint32_t cell_count;     // Also the sentinel cell of points that read only the fill value.
  const uint32_t* cells;   // The cell of each entry, in ascending order.
  const uint32_t* points;  // The point of each entry, ascending within a cell.
  const int2* segments;    // The entry range [x, y) of each cell.
  // [points, axes] in the coordinate type, unsorted. Empty if tap_count == 1.
  const void* fractions;
};

// Owns the workspace of the sort, and reuses it for the slices of a problem.
class PointSorter {
 public:
  PointSorter(const WarpProblem& largest_slice, const LaunchContext& context);

  // Returns the size of the constructor's workspace for each sample of a slice.
  static int64_t count_sample_bytes(const WarpProblem& problem);

  // The result is valid until the next call.
  SortedPoints sort_points(const WarpProblem& slice) const;

 private:
  const LaunchContext& context_;
  uint32_t* cells_[2];
  uint32_t* points_[2];
  int2* segments_;
  void* fractions_;
};

}  // namespace torch_resize::cuda
