// Fills the pixels that lie outside their image.
#include "cuda/common/batch.cuh"
#include "cuda/common/store.cuh"
#include "cuda/preprocess/api.h"

namespace torch_resize::cuda {
namespace {

struct BorderItem {
  BorderProblem problem;
  int64_t column_tile_count;
  int64_t row_tile_count;
  int64_t block_count;
};

// A block owns kWarpSize rows by kThreads columns of one image of problem blockIdx.y. A thread owns
// all channels of one column in those rows.
__global__ void __launch_bounds__(kThreads)
    preprocess_fill_borders_kernel(const __grid_constant__ Batch<BorderItem> batch) {
  const BorderItem& item = batch.get_block_item();
  if (blockIdx.x >= item.block_count) return;
  const BorderProblem& problem = item.problem;
  int64_t image = blockIdx.x;
  const int64_t x = pop_coordinate(image, item.column_tile_count) * kThreads + threadIdx.x;
  const int64_t first_row = pop_coordinate(image, item.row_tile_count) * kWarpSize;
  const auto is_outside = [&](const IndexMap& map, int64_t i) {
    return i < map.out_size && map.is_outside(map.get_source(static_cast<int32_t>(i), image));
  };
  uint32_t row_mask =
      __ballot_sync(~0U, is_outside(problem.rows, first_row + threadIdx.x % kWarpSize));
  if (is_outside(problem.columns, x)) row_mask = ~0U;
  if (x >= problem.columns.out_size || row_mask == 0) return;
  const auto row_count =
      static_cast<int>(std::min<int64_t>(problem.rows.out_size - first_row, kWarpSize));
  visit_store(problem.store, [&](const auto& write) {
    for (int channel = 0; channel < problem.channel_count; ++channel) {
      for (int r = 0; r < row_count; ++r) {
        if (row_mask >> r & 1)
          write(problem.store.get_pixel_offset(image, first_row + r, x), channel,
                problem.fill[channel]);
      }
    }
  });
}

}  // namespace

void fill_borders(const std::vector<BorderProblem>& problems, Stream stream) {
  std::vector<BorderItem> items;
  for (const BorderProblem& problem : problems) {
    const auto columns = ceil_div<int64_t>(problem.columns.out_size, kThreads);
    const auto rows = ceil_div<int64_t>(problem.rows.out_size, kWarpSize);
    items.push_back({problem, columns, rows, columns * rows * problem.image_count});
  }
  launch_batches(preprocess_fill_borders_kernel, items, kThreads, 0, stream);
}

}  // namespace torch_resize::cuda
