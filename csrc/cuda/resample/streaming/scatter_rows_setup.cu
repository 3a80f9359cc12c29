// Chooses the tiles and the stages of scatter_rows.cuh.
#include "cuda/resample/streaming/scatter_rows.cuh"

namespace torch_resize::cuda {
namespace {

// Returns the maximum number of rows of dst to which a row of src contributes.
int32_t count_targets(const ResampleProblem& problem, int axis) {
  const Filter* const filter = axis < 0 ? nullptr : problem.plan.axes[axis].filter;
  return filter ? Band{Weights(*filter), !problem.transposed}.get_max_range_length_with_ends(1) : 1;
}

// Returns the widest tiles for `thread_count` threads. Returns nullopt if the overlap of adjacent
// tiles in src gives a load factor above `max_load_factor`.
std::optional<StreamTiling> make_tiling(const Geometry& geometry, const TapBounds& bounds,
                                        int thread_count, double max_load_factor) {
  const int64_t capacity = thread_count * kScatterElementsPerThread;
  const int64_t channels = geometry.channels.size;
  const int64_t src_length = bounds.src_size() * channels;
  const int64_t dst_length = geometry.columns.size * channels;
  if (const int64_t length = std::max(src_length, dst_length); length <= capacity) {
    const int64_t planes = geometry.rows.src_stride == src_length ? capacity / length : 1;
    return StreamTiling(geometry, planes * dst_length, channels, planes);
  }
  const int64_t max_columns = capacity / channels;
  auto columns = static_cast<int64_t>(max_columns / std::max(bounds.get_step(), 1.0));
  while (columns > 0 && bounds.get_max_length(columns) > max_columns)
    columns -= ceil_div<int64_t>(columns, 32);
  if (columns == 0 || columns * std::max(bounds.get_step(), 1.0) * max_load_factor < max_columns)
    return std::nullopt;
  return StreamTiling(geometry, columns * channels, channels, 1);
}

// Sets the thread count, and the assignment of entries to threads. `end_taps` is like
// `column_taps`, but includes the first and the last column.
void assign_elements(ScatterLaunch& launch, int32_t column_taps, int32_t end_taps) {
  ScatterParams& params = launch.params;
  const StreamTiling& tiling = params.tiling;
  const TapBounds& bounds = params.column_bounds;
  const int32_t channels = tiling.geometry.channels.size;
  const int32_t src_columns = tiling.planes_per_tile > 1
                                  ? bounds.src_size()
                                  : bounds.get_max_length(tiling.chunk_size / channels);
  params.src_elements = IntDivider(src_columns * channels);
  params.dst_elements = IntDivider(tiling.chunk_size);
  launch.thread_count =
      round_up(ceil_div(tiling.planes_per_tile * src_columns * channels, kScatterElementsPerThread),
               kWarpSize);
  // `lane_bits` determines the summation order, so it must not depend on the device.
  params.lane_bits = floor_log2_of_min(std::min(ceil_div(column_taps, 4), kWarpSize),
                                       std::lround(bounds.get_step()) / kScatterStepPerLane);
  while (kMaxSerialTaps << params.lane_bits < end_taps) ++params.lane_bits;
  // Adjacent threads read entries that are `step` pixels apart. Padding would add bank conflicts if
  // that distance is odd, or if `channels` exceeds kScatterMaxPaddedChannels.
  const bool has_odd_step = std::lround(bounds.get_step()) % 2 == 1 && params.lane_bits == 0;
  params.padding_shift = channels <= kScatterMaxPaddedChannels && !has_odd_step ? 3 : 31;
  params.entry_step =
      (launch.thread_count + (launch.thread_count >> params.padding_shift)) * sizeof(Vec4<float>);
}

// Lays out shared memory for tiles of `row_count` rows.
void plan_shared_memory(ScatterLaunch& launch, const ResampleProblem& problem, int row_count) {
  ScatterParams& params = launch.params;
  const StreamTiling& tiling = params.tiling;
  const int64_t element = problem.plan.inner_bytes;
  const int32_t src_rows = params.row_bounds.get_max_length(row_count);
  launch.shared_bytes = kFirstEntryOffset + params.entry_step * kScatterElementsPerThread;
  const auto reserve = [&](int64_t bytes) {
    return static_cast<int32_t>(std::exchange(
        launch.shared_bytes, launch.shared_bytes + round_up<int64_t>(bytes, kMaxWordBytes)));
  };
  params.weights_offset = reserve(src_rows * launch.target_count * sizeof(float));
  params.rows_offset = reserve(round_up(row_count, kGroup) * sizeof(ScatterRow));
  params.columns_offset =
      reserve(tiling.planes_per_tile * tiling.chunk_size * sizeof(ScatterColumn));
  const int64_t src_length =
      int64_t{params.column_bounds.src_size()} * tiling.geometry.channels.size;
  const StreamedShape src{params.src_elements.value * element,
                          params.src_elements.value == src_length,
                          tiling.geometry.rows.src_stride * element, tiling.planes_per_tile,
                          tiling.src_plane_stride * element};
  params.loader =
      make_loader_params(src, get_src_end(problem.plan), kScatterLoadStages,
                         kScatterStageBytesPerThread * launch.thread_count / src.count_row_bytes(),
                         src_rows, launch.thread_count, launch.shared_bytes);
  params.row_lane_bits =
      floor_log2_of_min(launch.thread_count / round_up(row_count, kGroup), kWarpSize);
}

}  // namespace

bool try_resample_scatter_rows(const ResampleProblem& problem, const LaunchContext& context) {
  const ResampleRoles roles(problem.plan, /*rows_first=*/false, /*groups_rows=*/false);
  if (problem.dtype == DType::kDouble || roles.depth >= 0) return false;
  const std::optional<Geometry> geometry = make_stream_geometry(problem, roles);
  if (!geometry || !can_stage_src(problem, roles, *geometry)) return false;
  const int target_count = round_up(count_targets(problem, roles.rows), 2);
  const TapBounds columns(problem, roles.columns, 0);
  const TapBounds rows(problem, roles.rows, 0);
  const int32_t column_taps =
      problem.get_band(problem.plan.axes[roles.columns]).get_max_range_length(1);
  const bool skips_src_indices =
      columns.get_step() > 2 * column_taps || rows.get_step() > rows.get_max_length(1);
  const auto max_rows = static_cast<int>(std::min<int64_t>(
      round_up<int64_t>(kScatterTargetSrcRows / std::max(rows.get_step(), 1.0) + 1, kGroup),
      geometry->rows.size));
  if (target_count > 4 || skips_src_indices || get_max_taps(problem, roles.rows) > kMaxSerialTaps)
    return false;
  std::optional<StreamTiling> tiling =
      make_tiling(*geometry, columns, kScatterThreads, kScatterPreferredLoadFactor);
  if (!tiling) tiling = make_tiling(*geometry, columns, kMaxScatterThreads, kScatterMaxLoadFactor);
  if (!tiling) return false;

  ScatterLaunch launch{{*tiling, columns, rows}, target_count};
  assign_elements(launch, column_taps, get_max_taps(problem, roles.columns));
  plan_shared_memory(launch, problem, max_rows);
  const int registers =
      get_scatter_registers(target_count, !problem.transposed && problem.dtype == DType::kFloat);
  const double shared_rows = std::max(rows.get_max_length(1) / rows.get_step() - 1, 0.0);
  launch.params.tiling.split_rows(
      problem.plan.samples.count,
      estimate_resident_blocks(launch.thread_count, registers, launch.shared_bytes),
      shared_rows + kScatterSetupRows / (1 + rows.get_step()),
      rows.get_step() < kScatterMinStepForPartialGroups ? kGroup : 1, max_rows);
  plan_shared_memory(launch, problem, launch.params.tiling.rows_per_tile);
  if (launch.shared_bytes > get_max_shared_bytes() ||
      !write_tables(launch.params.tiling.geometry, problem, roles, context))
    return false;
  launch_scatter_rows(launch, problem, context.stream);
  return true;
}

}  // namespace torch_resize::cuda
