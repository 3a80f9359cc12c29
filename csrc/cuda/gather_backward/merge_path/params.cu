#include <vector>

#include "cuda/gather_backward/merge_path/params.cuh"
#include "cuda/gather_backward/tuning.h"
#include "plan/axis_roles.h"

namespace torch_resize::cuda {
namespace {

struct MergePathRoles : AxisRoles {
  std::vector<int> unmapped;  // Ordered innermost first. Excludes the channel axis.

  explicit MergePathRoles(const Plan& plan) : AxisRoles(plan) {
    for (int a = plan.rank - 1; a >= 0; --a) {
      if (!plan.axes[a].is_mapped() && a != channels) unmapped.push_back(a);
    }
    const auto get_output_count = [&](int a) { return plan.axes[a].map.out_size; };
    if (depth >= 0 && get_output_count(depth) > kMinDepthToRowRatio * get_output_count(rows))
      std::swap(rows, depth);
  }

  int pop_unmapped_axis() {
    if (unmapped.empty()) return -1;
    const int a = unmapped.front();
    unmapped.erase(unmapped.begin());
    return a;
  }
};

int64_t get_column_count(const IndexMap& map) {
  return std::max<int64_t>(map.out_size, map.in_size / 2 + 1);
}

// Fewer channels per tile leave capacity for more columns, so that column segments are rarely
// split. On an H100, the `nearest_scale_offset` benchmark was faster with kCacheLineBytes of
// channels per tile than with kCacheLineBytes / 2.
int64_t choose_channels_per_tile(const Plan& plan, const AxisRoles& roles, int64_t capacity) {
  if (roles.channels < 0) return 1;
  const int64_t channels = plan.axes[roles.channels].size;
  const int64_t min_count =
      std::min<int64_t>(kCacheLineBytes / plan.inner_bytes, kMaxChannelGranularity);
  const int64_t max_full_width_channels = capacity / get_column_count(plan.axes[roles.columns].map);
  if (channels < 2 * min_count || channels <= max_full_width_channels) return channels;
  return std::max(min_count, max_full_width_channels / min_count * min_count);
}

int64_t choose_planes_per_tile(const Plan& plan, const AxisRoles& roles, int vector) {
  const int64_t capacity = int64_t{kMergePathTargetThreads} * vector;
  const int64_t channels = roles.channels < 0 ? 1 : plan.axes[roles.channels].size;
  const int64_t tile_row_size =
      round_up<int64_t>(get_column_count(plan.axes[roles.columns].map) * channels, vector);
  return std::max<int64_t>(capacity / tile_row_size, 1);
}

TiledAxis make_tiled_axis(const Plan& plan, int a, int64_t tile_count) {
  if (a < 0) return {};
  return {IntDivider(tile_count), static_cast<int32_t>(plan.axes[a].dst_stride / plan.inner_bytes),
          static_cast<int32_t>(plan.axes[a].src_stride / plan.inner_bytes)};
}

BlockedAxis make_blocked_axis(const Plan& plan, int a, int64_t per_tile) {
  if (a < 0) return {};
  const int64_t size = plan.axes[a].size;
  return {make_tiled_axis(plan, a, ceil_div(size, per_tile)), static_cast<int32_t>(size),
          IntDivider(std::min(size, per_tile))};
}

Loads choose_loads(const Plan& plan, const AxisRoles& roles, const BlockedAxis& channels,
                   int vector) {
  const int64_t element = plan.inner_bytes;
  if (element * vector != kMaxWordBytes) return Loads::kElements;
  if (plan.word_bytes == kMaxWordBytes && channels.per_tile.value % vector == 0) {
    return Loads::kChannels;
  }
  const Axis& columns = plan.axes[roles.columns];
  uint64_t offsets = reinterpret_cast<uintptr_t>(plan.src) | plan.samples.src_stride |
                     columns.map.out_size * columns.src_stride;
  for (int a = 0; a < plan.rank; ++a) {
    if (a != roles.columns && a != roles.channels) offsets |= plan.axes[a].src_stride;
  }
  const bool contiguous = channels.tile_count.value == 1 &&
                          columns.src_stride == channels.size * element &&
                          (channels.size == 1 || channels.src_stride == 1);
  return contiguous && offsets % kMaxWordBytes == 0 ? Loads::kColumns : Loads::kElements;
}

// Selects the number of channels, columns and planes of a tile, and sets them in `layout`.
void plan_tile_row(const Plan& plan, MergePathRoles& roles, int vector, MergePathLayout& layout) {
  MergePathParams& params = layout.params;
  const bool long_rows = roles.rows < 0 && has_few_rows(plan);
  // Shared memory has an entry for each element of a tile row of dst, or for each vector of
  // channels.
  const bool channel_vectors = plan.word_bytes == kMaxWordBytes && plan.inner_bytes > 1;
  const int capacity =
      long_rows ? kLongChunk
                : std::min(kThreads * vector,
                           channel_vectors ? kMaxVectorTileRowElements : kMaxScalarTileRowElements);
  params.channels =
      make_blocked_axis(plan, roles.channels, choose_channels_per_tile(plan, roles, capacity));
  const int channels = static_cast<int>(params.channels.per_tile.value);
  layout.loads = long_rows ? Loads::kLongRows : choose_loads(plan, roles, params.channels, vector);

  const IndexMap& map = plan.axes[roles.columns].map;
  // A chunk may start at an unaligned offset, so `slack` reserves one extra vector.
  const bool has_split =
      map.out_size > capacity / channels || map.in_size > 2 * (capacity / channels);
  const int slack = layout.loads == Loads::kColumns && has_split ? vector : 0;
  const int width = (capacity - slack) / channels;
  const Partition columns(map, width, long_rows ? width : 2 * width);
  layout.maps[MergePathParams::kColumns] = map;
  params.partitions[MergePathParams::kColumns] = columns;
  params.columns = make_tiled_axis(plan, roles.columns, columns.chunk_count);

  const int64_t planes = long_rows || has_split ? 1 : choose_planes_per_tile(plan, roles, vector);
  if (const int a = planes > 1 ? roles.pop_unmapped_axis() : -1; a >= 0) {
    params.planes = make_blocked_axis(
        plan, a, ceil_div(plan.axes[a].size, ceil_div(plan.axes[a].size, planes)));
  }
  const int per_plane = columns.get_max_output_count() * channels + slack;
  params.src_per_plane =
      IntDivider(layout.loads == Loads::kColumns ? round_up(per_plane, vector) : per_plane);
  params.dst_per_plane = IntDivider(columns.get_max_key_count() * channels);
  const uint32_t plane_count = params.planes.per_tile.value;
  params.threads_per_tile_row =
      IntDivider(ceil_div<int64_t>(plane_count * params.src_per_plane.value, vector));
  params.src_per_tile_row = static_cast<int32_t>(params.threads_per_tile_row.value) * vector;
  params.dst_per_tile_row = IntDivider(plane_count * params.dst_per_plane.value);
  const int active_thread_count = std::max<int>(params.threads_per_tile_row.value,
                                                params.dst_per_tile_row.value / (2 * vector));
  params.parallel_row_count =
      long_rows ? 1 : std::max(2 * kWarpSize / std::max(active_thread_count, 1), 1);

  // On an H100, Loads::kLongRows is faster with kThreads threads, unless out_size >= 2 * in_size,
  // where keys are at most a third of the merge path steps.
  const int for_long_rows =
      map.out_size < int64_t{2} * map.in_size ? kThreads : kMergePathTargetThreads;
  layout.thread_count =
      long_rows ? for_long_rows
                : std::min(round_up(params.parallel_row_count * active_thread_count, kWarpSize),
                           kThreads);
}

// Returns the rows of src that a tile streams, or nullopt if the tile must load them directly from
// global memory.
std::optional<StreamedShape> get_streamed_shape(const Plan& plan, const MergePathLayout& layout) {
  const MergePathParams& params = layout.params;
  const Partition& columns = params.partitions[MergePathParams::kColumns];
  const int64_t channels = params.channels.size;
  const StreamedShape shape{columns.get_max_output_count() * channels * plan.inner_bytes,
                            columns.get_max_output_count() == columns.out_size,
                            params.rows.src_stride * plan.inner_bytes, params.planes.per_tile.value,
                            params.planes.src_stride * plan.inner_bytes};
  const bool has_contiguous_rows = params.channels.tile_count.value == 1 &&
                                   params.columns.src_stride == channels &&
                                   (channels == 1 || params.channels.src_stride == 1);
  const bool is_supported = (layout.loads == Loads::kElements || layout.loads == Loads::kColumns) &&
                            params.parallel_row_count == 1 && params.partition_count == 2;
  return is_supported && has_contiguous_rows && shape.can_stage() ? std::optional(shape)
                                                                  : std::nullopt;
}

}  // namespace

bool has_few_rows(const Plan& plan) {
  const MergePathRoles roles(plan);
  int64_t rows = 1;
  for (int a = 0; a < plan.rank; ++a) {
    if (a == roles.channels || a == roles.columns) continue;
    rows *= plan.axes[a].is_mapped() ? plan.axes[a].map.out_size : plan.axes[a].size;
  }
  return rows < kMinRowsForColumnTable;
}

int64_t choose_plane_split_count(const Plan& plan, int vector) {
  const MergePathRoles roles(plan);
  if (roles.columns != 1 || roles.rows >= 0 || has_few_rows(plan)) return 1;
  return choose_planes_per_tile(plan, roles, vector);
}

MergePathLayout make_merge_path_layout(const Plan& plan, int vector, bool can_stage) {
  MergePathRoles roles(plan);
  MergePathLayout layout{{plan.dst, plan.src, plan.samples.dst_stride, plan.samples.src_stride}};
  MergePathParams& params = layout.params;
  plan_tile_row(plan, roles, vector, layout);
  int64_t tile_count = int64_t{params.channels.tile_count.value} * params.columns.tile_count.value *
                       params.planes.tile_count.value;

  params.partition_count = roles.depth < 0 ? 2 : 3;
  double depth = 1;  // The typical preimage size on the depth axis.
  if (roles.depth >= 0) {
    const IndexMap& map = layout.maps[MergePathParams::kDepth] = plan.axes[roles.depth].map;
    params.partitions[MergePathParams::kDepth] = Partition(map, map.out_size, map.in_size);
    params.depth = make_tiled_axis(plan, roles.depth, map.in_size);
    tile_count *= map.in_size;
    depth = std::max(1.0, static_cast<double>(map.out_size) / map.in_size);
  }
  const bool mapped = roles.rows >= 0;
  if (!mapped) roles.rows = roles.pop_unmapped_axis();
  params.rows = make_tiled_axis(plan, roles.rows, 1);
  for (const int a : roles.unmapped) {
    params.outer[params.outer_count++] = make_tiled_axis(plan, a, plan.axes[a].size);
    tile_count *= plan.axes[a].size;
  }

  // More rows per tile amortize a block's setup, and fewer shorten the last wave of blocks. Tuned
  // on an H100 with the `nearest_scale_offset` benchmark.
  const std::optional<StreamedShape> streamed =
      can_stage ? get_streamed_shape(plan, layout) : std::nullopt;
  const bool is_staged = streamed && !is_path_disabled("loads:staged");
  const int64_t target_height = is_staged              ? kStagedTileHeight
                                : plan.inner_bytes > 2 ? kWideElementTileHeight
                                                       : kNarrowElementTileHeight;
  const IndexMap& row_map = layout.maps[MergePathParams::kRows] =
      mapped ? plan.axes[roles.rows].map
             : make_repeat_map(roles.rows < 0 ? 1 : plan.axes[roles.rows].size, 1);
  const int64_t step_count =
      (int64_t{row_map.in_size} + row_map.out_size) * tile_count * plan.samples.count;
  auto height = static_cast<int32_t>(
      std::max<int64_t>(std::min<int64_t>(target_height * params.parallel_row_count / depth,
                                          step_count / kSaturatingBlockCount),
                        kMinMergePathTileHeight));
  if (layout.loads == Loads::kLongRows) height = row_map.out_size;
  const Partition& rows = params.partitions[MergePathParams::kRows] =
      Partition(row_map, height, height);
  params.rows.tile_count = IntDivider(rows.chunk_count);
  if (is_staged) {
    layout.loads = Loads::kStaged;
    layout.staging_bytes = AsyncLoads::kSharedBytes;
    params.loader = make_loader_params(
        *streamed, get_src_end(plan), kMergePathLoadStages,
        kMergePathStageBytesPerThread * layout.thread_count / streamed->count_row_bytes(),
        rows.get_max_output_count(), layout.thread_count, layout.staging_bytes);
  }
  params.tile_count = static_cast<uint32_t>(tile_count * rows.chunk_count);
  params.max_row_keys = rows.get_max_key_count();

  // Only the device can determine whether a boundary splits a segment, so partial sums are
  // allocated for every mapped axis with more than one chunk.
  if (mapped && rows.chunk_count > 1) params.partials_per_row = params.dst_per_tile_row.value;
  if (params.partitions[MergePathParams::kColumns].chunk_count > 1) {
    params.partials_per_column = rows.get_max_key_count() * params.channels.per_tile.value;
  }
  return layout;
}

}  // namespace torch_resize::cuda
