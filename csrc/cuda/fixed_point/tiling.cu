// Selects the tile sizes for tiling.cuh. The tuned constants are in tuning.h.
#include "cuda/fixed_point/tiling.cuh"
#include "cuda/fixed_point/tuning.h"

namespace torch_resize::cuda {
namespace {

// Returns the maximum number of sources that `output_count` consecutive outputs read, unless a crop
// is larger than its axis.
int64_t get_max_source_count(const FixedPointFilter& filter, const FixedTable& table,
                             int64_t output_count) {
  if (filter.is_skipped()) return output_count;
  const double distance =
      std::min<double>(static_cast<double>(output_count - 1) * filter.step, filter.in_size);
  return std::min<int64_t>(static_cast<int64_t>(distance) + 1 + table.max_tap_count,
                           filter.in_size);
}

// Assigns the offsets of the arrays in shared memory, and returns their total size. The layout in
// `tiled` is valid only if that size is within the shared memory limit.
int64_t compute_shared_layout(TiledProblem& tiled, const FixedPointProblem& problem) {
  const int64_t channel_count = problem.channel_count;
  // Returns the maximum number of bytes of src that `bytes` of a column tile read. A window starts
  // at a multiple of 16, which adds at most 15 bytes.
  const auto get_window_bytes = [&](int64_t bytes) {
    const int64_t columns = kTileBytes % channel_count == 0
                                ? bytes / channel_count
                                : ceil_div(bytes - 1, channel_count) + 1;
    return get_max_source_count(problem.width, tiled.problem.width, columns) * channel_count +
           kTileBytes - 1;
  };
  int64_t size = 0;
  const auto allocate_bytes = [&](int64_t bytes) {
    // A product may read up to kStepBytes past the last row of its matrix.
    return static_cast<int32_t>(
        std::exchange(size, size + round_up<int64_t>(bytes, kTileBytes) + kStepBytes));
  };
  const auto allocate_matrix = [&](int64_t rows, int64_t width) {
    const int64_t pitch =
        round_up<int64_t>(std::min<int64_t>(width, 1 << 20), kStepBytes) + kTileBytes;
    return SharedMatrix{allocate_bytes(rows * pitch), static_cast<int32_t>(pitch)};
  };
  const bool height_first = tiled.problem.height_first;
  const int64_t bytes = 1 << tiled.column_tile_bits;
  const int64_t group = 1 << tiled.group_bits;
  const int64_t ring_rows =
      round_up<int64_t>(get_max_source_count(problem.height, tiled.problem.height, group) +
                            tiled.count_extra_ring_rows(),
                        kPairBytes);
  const int64_t rows_per_block =
      std::min<int64_t>(problem.height.out_size, kFixedPointMaxRowsPerBlock);
  const int digits = count_digits(tiled.problem);
  tiled.column_digits = allocate_matrix(digits * bytes, get_window_bytes(kTileBytes));
  tiled.row_digits = allocate_matrix(
      digits * group, get_max_source_count(problem.height, tiled.problem.height, kTileBytes));
  tiled.wide_buffer = allocate_matrix(tiled.wide_rows, get_window_bytes(bytes));
  tiled.ring = allocate_matrix(ring_rows, height_first ? tiled.wide_buffer.width() : bytes);
  tiled.results = allocate_matrix(group, bytes);
  tiled.column_windows = allocate_bytes(kBlockWarpCount * sizeof(IndexRange));
  tiled.row_windows =
      allocate_bytes(ceil_div<int64_t>(rows_per_block, kTileBytes) * sizeof(IndexRange));
  tiled.row_starts = allocate_bytes(rows_per_block * sizeof(int16_t));
  tiled.shared_bytes = static_cast<int32_t>(size);
  tiled.ring_rows.value = static_cast<uint32_t>(ring_rows);
  return size;
}

// Selects the first tile shape that fits in `shared_bytes`. Returns false if none does.
bool select_tile_shape(TiledProblem& tiled, const FixedPointProblem& problem,
                       int64_t shared_bytes) {
  const bool height_first = tiled.problem.height_first;
  for (const TileShape& shape : kFixedPointTileShapes) {
    tiled.column_tile_bits = shape.column_tile_bits;
    tiled.group_bits = std::max(shape.group_bits, height_first ? 5 : 4);
    tiled.wide_rows = height_first ? 1 << tiled.group_bits : shape.wide_rows;
    if (compute_shared_layout(tiled, problem) <= shared_bytes &&
        tiled.wide_buffer.width() <= kThreads * kMaxWordBytes)
      return true;
  }
  return false;
}

}  // namespace

TiledLauncher::TiledLauncher(const std::vector<FixedPointProblem>& all_problems) {
  int64_t bytes = 0;
  for (const FixedPointProblem& problem : all_problems) bytes += problem.bytes();
  block_bytes_ = bytes / kSaturatingBlockCount;
}

bool TiledLauncher::try_add_problem(const FixedPointProblem& problem, const TabledProblem& tabled) {
  if (!has_kernels_ || problem.width.is_opencv() ||
      std::max(problem.src_row_bytes(), problem.dst_row_bytes()) > INT32_MAX / 2)
    return false;
  TiledProblem tiled{tabled};
  // The driver reserves 1 KB of shared memory for each block.
  const bool fits_two_blocks = select_tile_shape(tiled, problem, (max_shared_bytes_ - 1024) / 2);
  if (!fits_two_blocks && !select_tile_shape(tiled, problem, max_shared_bytes_)) return false;

  const int64_t rows = problem.height.out_size;
  const int64_t column_tile_count =
      ceil_div<int64_t>(problem.dst_row_bytes(), 1 << tiled.column_tile_bits);
  const int64_t max_rows =
      std::clamp<int64_t>(block_bytes_ / ceil_div(problem.plane_bytes(), column_tile_count * rows),
                          1, kFixedPointMaxRowsPerBlock);
  const int64_t rows_per_block =
      round_up<int64_t>(ceil_div(rows, ceil_div(rows, max_rows)), 1 << tiled.group_bits);
  const int64_t row_tile_count = ceil_div(rows, rows_per_block);
  const int64_t block_count =
      column_tile_count * row_tile_count * problem.plane_count * problem.image_count;
  if (block_count > INT32_MAX) return false;
  tiled.src_end = problem.src.get_rows(problem.image_count - 1,
                                       problem.plane_count - 1)[problem.height.in_size - 1] +
                  problem.src_row_bytes();
  tiled.block_count = static_cast<uint32_t>(block_count);
  tiled.column_tile_count = IntDivider(column_tile_count);
  tiled.row_tile_count = IntDivider(row_tile_count);
  tiled.plane_count = IntDivider(problem.plane_count);
  tiled.channel_count = IntDivider(problem.channel_count);
  tiled.rows_per_block = static_cast<int32_t>(rows_per_block);
  tiled.ring_rows = IntDivider(tiled.ring_rows.value);
  (fits_two_blocks ? two_block_problems_ : one_block_problems_).push_back(tiled);
  return true;
}

void TiledLauncher::launch_problems(Stream stream) const {
  for (const std::vector<TiledProblem>* problems : {&one_block_problems_, &two_block_problems_}) {
    if (!problems->empty()) launch_tiled_kernel(*problems, stream);
  }
}

}  // namespace torch_resize::cuda
