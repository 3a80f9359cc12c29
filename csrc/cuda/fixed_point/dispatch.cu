// The fixed-point resample. Problems of different sizes share batched launches. A problem uses the
// tiled kernel of tiling.cuh if TiledLauncher supports it, and otherwise the generic kernel in this
// file.
#include "cuda/fixed_point/tiling.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kFixedPointRowsPerThread = sizeof(uint32_t);

struct GenericProblem {
  TabledProblem problem;
  int64_t block_count;

  GenericProblem() = default;
  explicit GenericProblem(const TabledProblem& problem)
      : problem(problem),
        block_count(ceil_div<int64_t>(problem.image_count * problem.plane_count *
                                          count_row_groups() * problem.width.out_size *
                                          problem.channel_count,
                                      kThreads)) {}

  TR_INLINE int64_t count_row_groups() const {
    return ceil_div<int64_t>(problem.height.out_size, kFixedPointRowsPerThread);
  }
};

// A thread owns one channel of one column in kFixedPointRowsPerThread rows. A block has kThreads
// threads, all in problem blockIdx.y.
__global__ void __launch_bounds__(kThreads)
    resample_fixed_point_generic_kernel(const __grid_constant__ Batch<GenericProblem> batch) {
  const TabledProblem& problem = batch.get_block_item().problem;
  int64_t image = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t channel = pop_coordinate(image, problem.channel_count);
  const auto column = static_cast<int32_t>(pop_coordinate(image, problem.width.out_size));
  const int64_t first_row =
      pop_coordinate(image, batch.get_block_item().count_row_groups()) * kFixedPointRowsPerThread;
  const int64_t index = pop_coordinate(image, problem.plane_count);
  if (image >= problem.image_count) return;
  const TabledPlane plane = problem.get_plane(image, index);
  const auto row_count = static_cast<int>(
      std::min<int64_t>(problem.height.out_size - first_row, kFixedPointRowsPerThread));
  uint32_t bytes = 0;
#pragma unroll 1
  for (int r = 0; r < row_count; ++r)
    bytes |= uint32_t{plane.compute_byte(static_cast<int32_t>(first_row + r), column, channel)}
             << 8 * r;
  problem.write_column(image, index, column, channel, first_row, 1, row_count,
                       [&](int r) { return static_cast<uint8_t>(bytes >> 8 * r); });
}

// Splits `problem` into one problem for each pass. The intermediate image is allocated in the
// workspace.
std::pair<TabledProblem, TabledProblem> split_passes(const TabledProblem& problem,
                                                     const LaunchContext& context) {
  TabledProblem first = problem;
  TabledProblem second = problem;
  if (problem.height_first) {
    first.width = FixedTable::make_identity(problem.width.in_size);
    second.height = FixedTable::make_identity(problem.height.out_size);
  } else {
    first.height = FixedTable::make_identity(problem.height.in_size);
    second.width = FixedTable::make_identity(problem.width.out_size);
  }
  const int64_t pitch = first.width.out_size * problem.channel_count;
  const int64_t plane = first.height.out_size * pitch;
  auto* const intermediate = static_cast<uint8_t*>(
      context.allocate_workspace(problem.image_count * problem.plane_count * plane));
  first.store = {};
  first.dst = {intermediate, problem.plane_count * plane, plane, pitch};
  second.src = {intermediate, problem.plane_count * plane, plane, pitch};
  return {first, second};
}

}  // namespace

void resample_fixed_point(const std::vector<FixedPointProblem>& problems,
                          const LaunchContext& context) {
  log_path("fixed_point");
  const std::vector<TabledProblem> tabled = write_fixed_tables(problems, context);
  TiledLauncher tiled_launcher(problems);
  std::vector<GenericProblem> first_passes;
  std::vector<GenericProblem> last_passes;
  for (size_t k = 0; k < problems.size(); ++k) {
    const TabledProblem& problem = tabled[k];
    if (try_kernel("fixed_point_tiled",
                   [&] { return tiled_launcher.try_add_problem(problems[k], problem); }))
      continue;
    log_path("fixed_point_generic");
    if (is_opencv(problem.fixed_point_mode) || problems[k].height.is_skipped() ||
        problems[k].width.is_skipped()) {
      last_passes.emplace_back(problem);
    } else {
      const auto [first, second] = split_passes(problem, context);
      first_passes.emplace_back(first);
      last_passes.emplace_back(second);
    }
  }
  tiled_launcher.launch_problems(context.stream);
  launch_batches(resample_fixed_point_generic_kernel, first_passes, kThreads, 0, context.stream);
  launch_batches(resample_fixed_point_generic_kernel, last_passes, kThreads, 0, context.stream);
}

}  // namespace torch_resize::cuda
