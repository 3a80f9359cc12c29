// Chooses the variant, the tiles and the stages of sliding_window.cuh.
#include "cuda/resample/streaming/sliding_window.cuh"

namespace torch_resize::cuda {
namespace {

// Returns the length of the window, or nullopt if no variant supports the filters.
std::optional<int> choose_tap_count(const ResampleProblem& problem, const ResampleRoles& roles) {
  int taps = 2;
  for (const int a : {roles.columns, roles.rows, roles.depth}) {
    if (a < 0 || !problem.plan.axes[a].filter) break;
    const Band band = problem.get_band(problem.plan.axes[a]);
    if (!band.has_bounded_taps()) return std::nullopt;
    // A cubic filter on two sources has two taps, but round_to_unit_sum() requires nonnegative
    // weights.
    const int min_taps = !problem.transposed && band.weights.has_negative_lobes() ? 4 : 2;
    taps = std::max({taps, min_taps, get_max_taps(problem, a)});
  }
  if (taps > (roles.depth >= 0 ? 2 : kMaxWindowTaps)) return std::nullopt;
  taps = round_up(taps, 2);
  const int32_t src_size = problem.get_band(problem.plan.axes[roles.columns]).src_size();
  return src_size == 1 || src_size >= taps ? std::optional(taps) : std::nullopt;
}

// Returns whether threads should compute their taps. A table saves instructions in each thread, but
// costs a launch and memory traffic.
bool should_compute_taps(const ResampleProblem& problem, int taps) {
  int64_t index_count = 0;
  for (int a = 0; a < problem.plan.rank; ++a) {
    if (!problem.plan.axes[a].filter) continue;
    const Band band = problem.get_band(problem.plan.axes[a]);
    if (!LinearBand::can_represent(band) || band.src_size() < taps) return false;
    index_count += band.dst_size();
  }
  const int64_t max_bytes = problem.transposed ? kComputedBackwardBytes : kComputedForwardBytes;
  return problem.bytes() < max_bytes + index_count * kBytesToAmortizeTableEntry;
}

// Sets the tiles' width, the variant's `access`, and the thread count.
void assign_elements(WindowLaunch& launch, const Geometry& geometry, int64_t element_bytes) {
  WindowParams& params = launch.params;
  WindowVariant& variant = launch.variant;
  const int64_t row_length = int64_t{geometry.columns.size} * geometry.channels.size;
  const int64_t preferred = kWindowThreads * variant.element_count;
  const int64_t capacity = geometry.channels.size * kWindowMinColumns > preferred
                               ? kMaxWindowThreads * variant.element_count
                               : preferred;
  params.tiling =
      StreamTiling(geometry, capacity, kMaxWordBytes, capacity / round_up<int64_t>(row_length, 4));

  const int word_width = get_store_width(WindowAccess::kWords, element_bytes);
  const int64_t last_chunk_size = (row_length - 1) % params.tiling.chunk_size + 1;
  params.has_aligned_stores = row_length % word_width == 0 &&
                              geometry.get_dst_alignment(element_bytes, word_width) == word_width;
  if (geometry.has_channel_vectors(element_bytes, kWindowChannelVector)) {
    variant.access = WindowAccess::kChannels;
  } else if (word_width > 1 && geometry.is_dst_row_contiguous() && last_chunk_size >= word_width &&
             params.columns().bounds.get_step() <= kWindowMaxWordStep &&
             (variant.is_staged || params.has_aligned_stores)) {
    variant.access = WindowAccess::kWords;
  }
  const int width = get_store_width(variant.access, element_bytes);
  params.stores_per_plane = IntDivider(ceil_div(params.tiling.chunk_size, width));
  const int store_count = params.stores_per_plane.value * params.tiling.planes_per_tile;
  launch.thread_count = round_up(ceil_div(store_count, variant.element_count / width), kWarpSize);
}

// Lays out shared memory for tiles of `row_count` rows. Returns false if the rows cannot be staged.
bool try_plan_shared_memory(WindowLaunch& launch, const ResampleProblem& problem, int row_count) {
  WindowParams& params = launch.params;
  const WindowVariant& variant = launch.variant;
  launch.shared_bytes = AsyncLoads::kSharedBytes + row_count * get_window_entry_bytes(variant.taps);
  if (!variant.is_staged) return true;

  const StreamTiling& tiling = params.tiling;
  const Geometry& geometry = tiling.geometry;
  const int64_t element = problem.plan.inner_bytes;
  const int64_t planes = tiling.planes_per_tile;
  const int64_t read_columns = params.columns().bounds.get_max_length(
      ceil_div(tiling.chunk_size - 1, geometry.channels.size) + 1);
  const int64_t columns = planes > 1 ? params.columns().bounds.src_size() : read_columns;
  const StreamedShape src{
      columns * geometry.channels.size * element, columns == params.columns().bounds.src_size(),
      geometry.rows.src_stride * element,         planes,
      tiling.src_plane_stride * element,          variant.has_depth ? variant.taps : 1,
      geometry.depth.src_stride * element};
  const StreamedShape dst{tiling.chunk_size * element, tiling.chunk_count.value == 1,
                          geometry.rows.dst_stride * element, planes,
                          tiling.dst_plane_stride * element};
  if (!src.can_stage() || !dst.can_stage() || columns > 2 * read_columns) return false;

  // A stage of src and one of dst cover about the same part of the tile.
  const double step = params.rows().bounds.get_step();
  const double dst_rows =
      kWindowStagedBytesPerRegister * launch.thread_count *
      get_window_registers(variant.taps, variant.element_count) /
      (kWindowLoadStages * step * src.count_row_bytes() + kStoreStages * dst.count_row_bytes());
  params.loader = make_loader_params(
      src, get_src_end(problem.plan), kWindowLoadStages, dst_rows * step,
      params.rows().bounds.get_max_length(row_count), launch.thread_count, launch.shared_bytes);
  params.dst_stages = make_stage_layout(dst, kStoreStages, dst_rows, row_count, launch.thread_count,
                                        launch.shared_bytes);
  const int vector = kMaxWordBytes / element;
  params.has_aligned_rows = geometry.get_dst_alignment(element, vector) == vector &&
                            geometry.columns.size * geometry.channels.size % vector == 0;
  return launch.shared_bytes <= get_max_shared_bytes();
}

// Returns nullopt if `variant` is staged and `problem` does not support staging.
std::optional<WindowLaunch> plan_launch(const ResampleProblem& problem, const ResampleRoles& roles,
                                        const Geometry& geometry, WindowVariant variant) {
  WindowLaunch launch{{}, variant};
  WindowParams& params = launch.params;
  const int axes[] = {roles.columns, roles.rows, roles.depth};
  for (int f = 0; f < 2 + variant.has_depth; ++f) {
    const bool has_filter = axes[f] >= 0 && problem.plan.axes[axes[f]].filter;
    const TapBounds bounds(problem, axes[f], has_filter ? variant.taps : 0);
    const bool skips_src_indices = bounds.get_step() > kWindowMaxDenseStepPerTap * variant.taps;
    if (variant.is_staged && has_filter &&
        (bounds.src_size() < variant.taps || (skips_src_indices && f < 2)))
      return std::nullopt;
    if (f == 1) params.prefetch_distance = skips_src_indices ? 1 : kWindowPrefetchRows;
    params.axes[f] = {bounds, has_filter};
  }
  assign_elements(launch, geometry, problem.plan.inner_bytes);

  const int max_rows = std::min(geometry.rows.size, kWindowMaxTileRows);
  if (!try_plan_shared_memory(launch, problem, max_rows)) return std::nullopt;
  const double setup_rows = variant.is_staged ? kStagedWindowSetupRows : kGlobalWindowSetupRows;
  const double loads_per_row = std::min<double>(params.rows().bounds.get_step(), variant.taps);
  params.tiling.split_rows(
      problem.plan.samples.count,
      estimate_resident_blocks(launch.thread_count,
                               get_window_registers(variant.taps, variant.element_count),
                               launch.shared_bytes),
      (setup_rows + variant.taps - 1) / (1 + loads_per_row), 1, max_rows);
  if (!try_plan_shared_memory(launch, problem, params.tiling.rows_per_tile)) return std::nullopt;

  // Where an axis of src has length 1, a pitch of 0 makes every tap load index 0.
  const int32_t unit = variant.is_staged ? problem.plan.inner_bytes : 1;
  if (params.columns().bounds.src_size() > 1)
    params.column_pitch = geometry.columns.src_stride * unit;
  if (variant.has_depth && params.depth().bounds.src_size() > 1)
    params.slice_pitch =
        variant.is_staged ? params.loader.layout.slice_pitch : geometry.depth.src_stride;
  params.addend_offset = geometry.addend ? geometry.addend - geometry.dst : 0;
  params.has_epilogue = geometry.fills || (geometry.addend && !variant.is_staged);
  return launch;
}

}  // namespace

bool try_resample_sliding_window(const ResampleProblem& problem, const LaunchContext& context) {
  const int64_t element = problem.plan.inner_bytes;
  if (element == sizeof(double) || (problem.is_pass && element < sizeof(float)) ||
      problem.store.is_enabled())
    return false;
  const ResampleRoles roles(problem.plan, /*rows_first=*/false, /*groups_rows=*/false);
  const std::optional<int> taps = choose_tap_count(problem, roles);
  const std::optional<Geometry> geometry =
      taps ? make_stream_geometry(problem, roles) : std::nullopt;
  if (!geometry) return false;

  std::optional<WindowLaunch> launch;
  if (can_stage_src(problem, roles, *geometry) && geometry->is_dst_row_contiguous()) {
    const int64_t min_wide_bytes = *taps == 2 ? kMinWideTwoTapBytes : kMinWideFourTapBytes;
    const bool is_wide =
        *taps <= 4 && (problem.bytes() >= min_wide_bytes || is_path_disabled("threads:narrow"));
    try_kernel("rows:staged", [&] {
      launch =
          plan_launch(problem, roles, *geometry, {*taps, is_wide ? 8 : 4, true, roles.depth >= 0});
      return launch.has_value();
    });
  }
  if (!launch) launch = plan_launch(problem, roles, *geometry, {*taps, 4, false, roles.depth >= 0});

  WindowParams& params = launch->params;
  params.computes_taps =
      try_kernel("taps:computed", [&] { return should_compute_taps(problem, *taps); });
  if (!params.computes_taps && !write_window_tables(params, problem, roles, *taps, context))
    return false;
  const int axes[] = {roles.columns, roles.rows, roles.depth};
  for (int f = 0; params.computes_taps && f < kMaxFilters && params.axes[f].has_filter; ++f)
    params.axes[f].linear = LinearBand(problem.get_band(problem.plan.axes[axes[f]]));
  constexpr const char* kAccessNames[] = {"access:elements", "access:words",
                                          "access:channel_vectors"};
  log_path(kAccessNames[static_cast<int>(launch->variant.access)]);
  launch_sliding_window(*launch, problem, context.stream);
  return true;
}

}  // namespace torch_resize::cuda
