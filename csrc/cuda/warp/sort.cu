// The kernels that run before and after the radix sort. In both, a thread owns one point and a
// block owns kThreads consecutive points.
#include <cub/device/device_radix_sort.cuh>

#include "cuda/warp/sort.cuh"

namespace torch_resize::cuda {
namespace {

template <class S, int kAxes, int kTaps>
__global__ void __launch_bounds__(kThreads)
    warp_locate_cells_kernel(const WarpProblem problem, const ThreadMap map, uint32_t cell_count,
                             uint32_t* cells, uint32_t* points, S* fractions) {
  const ThreadPosition point = map.get_position();
  if (!point.is_valid) return;
  const PointTaps<S, kAxes, kTaps> taps(problem, map, point);
  const uint32_t flat_point = point.sample * map.position_count + point.index;
  uint32_t cell = point.sample;
  bool is_outside = false;
#pragma unroll
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    const int index = taps.axes[axis].first_tap + kTaps - 1;
    is_outside |= index < 0;
    cell = cell * count_axis_cells(problem, axis) + index;
    if (kTaps > 1) fractions[int64_t{flat_point} * kAxes + axis] = taps.axes[axis].fraction;
  }
  cells[flat_point] = is_outside ? cell_count : cell;
  points[flat_point] = flat_point;
}

// `segments` must be zero-initialized, so that a cell without points has an empty segment.
__global__ void __launch_bounds__(kThreads)
    warp_find_segments_kernel(const SortedPoints sorted, int2* segments) {
  const int entry = blockIdx.x * kThreads + threadIdx.x;
  if (entry >= sorted.point_count) return;
  const uint32_t cell = sorted.cells[entry];
  if (cell == sorted.cell_count) return;
  if (entry == 0 || sorted.cells[entry - 1] != cell) segments[cell].x = entry;
  if (entry + 1 == sorted.point_count || sorted.cells[entry + 1] != cell)
    segments[cell].y = entry + 1;
}

template <class S>
void locate_cells(const WarpProblem& problem, uint32_t cell_count, uint32_t* cells,
                  uint32_t* points, void* fractions, Stream stream) {
  const ThreadMap map(problem.sample_count, problem.output_size, /*lane_bits=*/0);
  visit_warp_shape<1, 2, kCubicTaps>(problem, [&](auto axes, auto taps) {
    launch_kernel(warp_locate_cells_kernel<S, decltype(axes)::value, decltype(taps)::value>,
                  map.count_blocks(), kThreads, 0, stream, problem, map, cell_count, cells, points,
                  static_cast<S*>(fractions));
  });
}

int count_fraction_bytes(const WarpProblem& problem) {
  return problem.tap_count > 1 ? problem.axis_count * problem.coordinate_bytes() : 0;
}

}  // namespace

int64_t PointSorter::count_sample_bytes(const WarpProblem& problem) {
  constexpr int64_t kEntryBytes = 2 * (sizeof(*cells_[0]) + sizeof(*points_[0]));
  return problem.point_count() * (kEntryBytes + count_fraction_bytes(problem)) +
         count_sample_cells(problem) * int64_t{sizeof(*segments_)};
}

PointSorter::PointSorter(const WarpProblem& largest_slice, const LaunchContext& context)
    : context_(context) {
  const int64_t point_count = largest_slice.sample_count * largest_slice.point_count();
  for (uint32_t** buffer : {&cells_[0], &cells_[1], &points_[0], &points_[1]})
    *buffer = static_cast<uint32_t*>(context.allocate_workspace(point_count * sizeof(uint32_t)));
  segments_ = static_cast<int2*>(context.allocate_workspace(
      largest_slice.sample_count * count_sample_cells(largest_slice) * sizeof(int2)));
  fractions_ = context.allocate_workspace(point_count * count_fraction_bytes(largest_slice));
}

SortedPoints PointSorter::sort_points(const WarpProblem& slice) const {
  const Stream stream = context_.stream;
  const auto point_count = static_cast<int>(slice.sample_count * slice.point_count());
  const auto cell_count = static_cast<uint32_t>(slice.sample_count * count_sample_cells(slice));
  const auto locate = slice.dtype == DType::kDouble ? locate_cells<double> : locate_cells<float>;
  locate(slice, cell_count, cells_[0], points_[0], fractions_, stream);

  cub::DoubleBuffer<uint32_t> cells(cells_[0], cells_[1]);
  cub::DoubleBuffer<uint32_t> points(points_[0], points_[1]);
  const int key_bits = floor_log2_of_min(cell_count, cell_count) + 1;
  size_t storage_bytes = 0;
  const auto run_sort = [&](void* storage) {
    check_launch(cub::DeviceRadixSort::SortPairs(storage, storage_bytes, cells, points, point_count,
                                                 0, key_bits, stream));
  };
  run_sort(nullptr);  // With null storage, CUB only computes storage_bytes.
  run_sort(context_.allocate_workspace(storage_bytes));

  const SortedPoints sorted{point_count,      cell_count, cells.Current(),
                            points.Current(), segments_,  fractions_};
  check_launch(cudaMemsetAsync(segments_, 0, cell_count * sizeof(int2), stream));
  launch_kernel(warp_find_segments_kernel, ceil_div(point_count, kThreads), kThreads, 0, stream,
                sorted, segments_);
  return sorted;
}

}  // namespace torch_resize::cuda
