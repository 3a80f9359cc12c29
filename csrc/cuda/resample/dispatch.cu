// Selects the kernel of a resample. resample() tries each kernel in order of preference.
#include "cuda/resample/tables.cuh"
#include "cuda/resample/tuning.h"

namespace torch_resize::cuda {
namespace {

enum class ChannelsMethod : uint8_t { kChannels, kTiles, kPasses };

// Selects the method for a problem with at least kMinChannelsForAlternatives channels.
// resample_channels_kernel loads an element again for each column that reads it. If the preimage
// size is at least kMinPreimageForAlternatives, resample_tiled_kernel or one pass for each axis can
// be several times as fast. The constants were measured on an H100 and an H200, with 8 to 256
// channels and factors from 1.3 to 48.
ChannelsMethod choose_for_channels(const ResampleProblem& problem) {
  const int64_t element = problem.plan.inner_bytes;
  if (problem.bytes() < kChannelsLargeProblemBytes || (element != 2 && element != 4))
    return ChannelsMethod::kChannels;
  const ResampleRoles roles(problem.plan, /*rows_first=*/true);
  const std::optional<Geometry> geometry = make_geometry(problem, roles);
  if (roles.columns < 0 || !geometry || geometry->channels.size < kMinChannelsForAlternatives)
    return ChannelsMethod::kChannels;
  const int64_t channels = geometry->channels.size;
  const Band band = problem.get_band(problem.plan.axes[roles.columns]);
  const int32_t taps = band.get_max_range_length(1);
  const double preimage_size = taps / band.get_step();  // The columns that read an element of src.
  if (preimage_size < kMinPreimageForAlternatives) return ChannelsMethod::kChannels;
  if (roles.depth >= 0) {
    const bool prefers_tiled = band.get_step() > kTiled3dStepThreshold && taps > 2 &&
                               channels <= kTiled3dChannelsPerByteAndTap * element *
                                               std::min(taps, kTiled3dMaxCountedTaps);
    return prefers_tiled ? ChannelsMethod::kTiles : ChannelsMethod::kChannels;
  }
  if (taps <= kChannelsPreferredMaxTaps) return ChannelsMethod::kChannels;

  const bool has_small_intermediate = band.get_step() * element >= kPassesMinStepBytes;
  bool prefers_passes = preimage_size > kPassesPreimageThreshold && has_small_intermediate;
  if (!geometry->has_channel_vectors(element)) {
    // The alternatives to one pass per axis are resample_strided and resample_tiled_kernel, whose
    // tile shrinks to one column as channels * taps grows.
    prefers_passes = channels <= kMaxTileChannels
                         ? channels * taps > kPassesChannelTapsThreshold
                         : prefers_passes || taps > kPassesStridedTapsThreshold;
  } else if (taps >= kPassesMinVectorTaps && has_small_intermediate) {
    prefers_passes = true;
  } else if (channels <= kMaxTileChannels && channels * band.get_step() < kTiledChannelStepLimit &&
             channels * taps < kTiledChannelTapsLimit) {
    return ChannelsMethod::kTiles;  // Within these limits a tile holds multiple columns.
  }
  return prefers_passes ? ChannelsMethod::kPasses : ChannelsMethod::kChannels;
}

// Returns the row axis if `problem` has one filter and at least 2 * kRowsPerSplitPlane rows of at
// most kMaxShortRowElements elements, and a split is profitable. Otherwise returns -1.
int find_short_rows(const ResampleProblem& problem) {
  const Plan& plan = problem.plan;
  const ResampleRoles roles(plan, /*rows_first=*/false);
  if (roles.rows < 0 || plan.axes[roles.rows].filter || problem.store.is_enabled()) return -1;
  const Band columns = problem.get_band(plan.axes[roles.columns]);
  const int64_t row_length = std::min(columns.dst_size(), columns.src_size()) *
                             (roles.channels < 0 ? 1 : plan.axes[roles.channels].size);
  const int64_t row_count = plan.axes[roles.rows].size;
  // A nonzero row_count % kRowsPerSplitPlane requires a second launch.
  const bool is_worth_splitting =
      row_count % kRowsPerSplitPlane == 0 || problem.bytes() >= kMinBytesToSplitRows;
  return row_length <= kMaxShortRowElements && row_count >= 2 * kRowsPerSplitPlane &&
                 is_worth_splitting
             ? roles.rows
             : -1;
}

bool run_best_kernel(const ResampleProblem& problem, const LaunchContext& context) {
  if (try_kernel("resample_sliding_window",
                 [&] { return try_resample_sliding_window(problem, context); }))
    return true;
  if (problem.has_opposing_axes()) return false;
  if (try_kernel("resample_scatter_rows",
                 [&] { return try_resample_scatter_rows(problem, context); }))
    return true;
  const ChannelsMethod method = choose_for_channels(problem);
  if (method == ChannelsMethod::kPasses) return false;
  const auto try_tiled = [&] {
    return try_kernel("resample_tiled", [&] { return try_resample_tiled(problem, context); });
  };
  if ((method == ChannelsMethod::kTiles && try_tiled()) ||
      try_kernel("resample_channels",
                 [&] { return try_resample_channels(problem, true, context); }) ||
      try_tiled() || try_kernel("resample_strided", [&] {
        return try_resample_channels(problem, false, context);
      })) {
    return true;
  }
  if (problem.plan.count_mapped_axes(0, problem.plan.rank) > 1) return false;
  log_path("resample_direct");
  resample_direct(problem, context);
  return true;
}

}  // namespace

bool resample(const ResampleProblem& problem, const LaunchContext& context) {
  const int rows = find_short_rows(problem);
  if (rows < 0) return run_best_kernel(problem, context);
  // A tile of a streaming kernel can span multiple planes, so the rows are split into planes of
  // kRowsPerSplitPlane rows. run_best_kernel() cannot fail, since each part has one filter.
  log_path("planes:from_rows");
  for_each_blocked_plan(problem.plan, rows, kRowsPerSplitPlane, [&](const Plan& plan) {
    ResampleProblem part = problem;
    part.plan = plan;
    const int64_t offset = plan.dst - problem.plan.dst;
    if (problem.addend) part.addend += offset;
    if (problem.is_pass && plan.inner_bytes < sizeof(float)) part.plan.dst += offset;
    run_best_kernel(part, context);
  });
  return true;
}

}  // namespace torch_resize::cuda
