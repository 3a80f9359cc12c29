// The gradients of the input and of the grid or the matrix.
#include "cpu/warp/api.h"
#include "cpu/warp/tile.h"

namespace torch_resize::cpu {
namespace {

// Zeroes the channels [begin, end) of `sample` in problem.input, which is planar or interleaved.
template <class S>
void zero_channels(const WarpProblem& problem, int64_t sample, int64_t begin, int64_t end) {
  const Planes& input = problem.input;
  if (input.position_stride == 1 || end - begin == problem.channel_count) {
    std::fill_n(input.get_address<S>(sample, begin, 0), (end - begin) * problem.pixel_count(), 0);
    return;
  }
  for (int64_t pixel = 0; pixel < problem.pixel_count(); ++pixel)
    std::fill_n(input.get_address<S>(sample, begin, pixel), end - begin, 0);
}

// A task owns a range of channels of one sample. It zeroes them, which also loads them into the
// cache, and adds its points in order.
template <class S>
void scatter_gradient(const WarpProblem& problem) {
  const WarpTiling<S> tiling{problem};
  const int64_t unit = has_channel_lanes(problem) ? kCacheLineBytes / sizeof(S) : 1;
  const auto max_ranges = ceil_div<int64_t>(at::get_num_threads(), problem.sample_count);
  const int64_t width = round_up(ceil_div(problem.channel_count, max_ranges), unit);
  const int64_t range_count = ceil_div(problem.channel_count, width);
  const int64_t grain =
      ceil_div(kWarpTapsPerTask * range_count, tiling.sample_tiles * tiling.count_tile_taps());
  at::parallel_for(0, problem.sample_count * range_count, grain, [&](int64_t begin, int64_t end) {
    WarpTileBuffer<S> buffer(tiling);
    if (has_channel_lanes(problem)) buffer.allocate_staged_output();
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % range_count * width;
      const int64_t last = std::min(first + width, problem.channel_count);
      zero_channels<S>(problem, task / range_count, first, last);
      for (int64_t tile_index = 0; tile_index < tiling.sample_tiles; ++tile_index) {
        const WarpTile<S>& tile = buffer.tabulate_tile(task / range_count, tile_index);
        tiling.loops.scatter_tile(problem, tile, first, last);
      }
    }
  });
}

template <class S>
void differentiate_grid(const WarpProblem& problem, S* grad_grid) {
  const std::vector<S> fill = copy_fill<S>(problem);
  const WarpTiling<S> tiling{problem};
  const int64_t entry_count =
      problem.coordinates == GridKind::kAffine ? problem.axis_count * (problem.axis_count + 1) : 0;
  std::vector<S> tile_matrices(problem.sample_count * tiling.sample_tiles * entry_count);
  for_each_tile(tiling, [&](const WarpTile<S>& tile, int64_t number) {
    const int64_t point = tile.sample * problem.point_count() + tile.first_point;
    S* result = entry_count > 0 ? &tile_matrices[number * entry_count]
                                : grad_grid + point * problem.axis_count;
    tiling.loops.differentiate_tile(problem, tile, fill.data(), result);
  });
  for (int64_t sample = 0; sample < problem.sample_count; ++sample) {
    for (int64_t entry = 0; entry < entry_count; ++entry) {
      double sum = 0;
      for (int64_t tile_index = 0; tile_index < tiling.sample_tiles; ++tile_index)
        sum += tile_matrices[(sample * tiling.sample_tiles + tile_index) * entry_count + entry];
      grad_grid[sample * entry_count + entry] = static_cast<S>(sum);
    }
  }
}

}  // namespace

void compute_warp_input_gradient(const WarpProblem& problem) {
  problem.dtype == DType::kDouble ? scatter_gradient<double>(problem)
                                  : scatter_gradient<float>(problem);
}

void compute_warp_grid_gradient(const WarpProblem& problem, void* grad_grid) {
  problem.dtype == DType::kDouble ? differentiate_grid(problem, static_cast<double*>(grad_grid))
                                  : differentiate_grid(problem, static_cast<float*>(grad_grid));
}

}  // namespace torch_resize::cpu
