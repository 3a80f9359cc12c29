#include <numeric>

#include "cuda/gather/tiling.cuh"
#include "cuda/gather/tuning.h"

namespace torch_resize::cuda {
namespace {

// Returns whether at least kMinPrefetchReadFraction of src is read, approximately in memory order.
// Jumps of at most kMaxSequentialJumpBytes count as sequential, since L2 retains prefetched data
// across that distance.
bool is_sequential_read(const Plan& plan, MapQuery query) {
  double read_bytes = static_cast<double>(plan.inner_bytes);
  int64_t outer_stride = INT64_MAX;
  for (int a = 0; a < plan.rank; ++a) {
    const Axis& axis = plan.axes[a];
    const IndexMap& map = axis.map;
    if (axis.src_stride == 0) continue;
    // A scale tensor, which the host cannot read, may leave most of src unread. On an H100, the
    // speedup from prefetching outweighs that risk for float16 NCHW tensors, but not for
    // inner_bytes > 2.
    if (axis.is_mapped() && map.reads_tensors() && plan.inner_bytes > 2) return false;
    double length =
        axis.is_mapped() ? (query == MapQuery::kSource ? map.in_size : map.out_size) : axis.size;
    const bool wraps =
        map.kind == IndexMap::Kind::kPeriodic && map.out_size - map.in_size > map.in_size / 4;
    const bool is_nonsequential =
        wraps || axis.src_stride > outer_stride || map.order == IndexMap::Order::kDecreasing;
    if (is_nonsequential && length * axis.src_stride > kMaxSequentialJumpBytes) return false;
    outer_stride = std::min(outer_stride, axis.src_stride);
    if (axis.is_mapped() && query == MapQuery::kSource) {
      length = std::min<double>(length, map.out_size / std::max(std::abs(map.scale_hint), 1.0F));
      // A shifted map leaves one end of the axis unread.
      if (!map.reads_tensors() && map.kind != IndexMap::Kind::kPeriodic) {
        length = std::min(length,
                          std::abs(1.0 * map.get_source(map.out_size - 1) - map.get_source(0)) + 1);
      }
    }
    read_bytes *= length;
  }
  return read_bytes >= kMinPrefetchReadFraction * plan.src_extent;
}

// Returns the prefetch parameters, or an empty Prefetch to disable prefetching. A prefetch is
// effective only if its cache line is still in L2 at the time of the load. At
// kMaxPrefetchBytesPerThread = 200, the 270,000 resident threads of an H100 fill its 50 MB of L2.
// The gradients of large scale factors reach that limit.
Prefetch plan_prefetch(const Plan& plan, MapQuery query, const Tiling& tiling, int thread_count) {
  const int64_t element_count = plan.count_positions(0, plan.rank);
  const int64_t bytes = ceil_div(plan.src_extent * tiling.tile_width, element_count);
  if (element_count < tiling.tile_width ||
      bytes * tiling.iteration_count > thread_count * kMaxPrefetchBytesPerThread ||
      !is_sequential_read(plan, query)) {
    return {};
  }
  return {static_cast<uint32_t>(element_count - tiling.tile_width),
          static_cast<uint32_t>((plan.src_extent << Prefetch::kFractionBits) / element_count),
          static_cast<uint32_t>(bytes),
          floor_log2_of_min(2 * ceil_div<int64_t>(bytes, kCacheLineBytes) - 1, thread_count)};
}

// Returns a row count for which a group ends on a sector boundary, and has at least
// kMinTilesPerRowGroup tiles, so that the idle threads of its last tile are negligible.
int64_t choose_rows_per_group(const Plan& plan, MapQuery query, const TileConfig& config) {
  const int64_t column_count = plan.count_positions(config.split, plan.rank);
  int64_t row_count = kSectorBytes / std::gcd(kSectorBytes, column_count * plan.inner_bytes);
  // If a group consists of complete planes, a thread processes the same row of a plane in every
  // iteration, so its preimage size is constant. Groups are not extended to planes if a map has
  // nonuniform preimage sizes, as at a clamped boundary, since that would cause load imbalance
  // between threads.
  const auto is_uniform = [](const Axis& axis) {
    return !axis.is_mapped() ||
           estimate_max_preimage_size(axis.map) <= axis.map.out_size / axis.map.in_size + 2;
  };
  if (query == MapQuery::kPreimage && !plan.axes[0].is_mapped() && config.split > 1) {
    const int64_t plane_row_count = std::lcm(row_count, plan.count_positions(1, config.split));
    if (plane_row_count * std::max(config.iteration_count, config.unroll) * kMinBlocksAlongRows <=
            plan.count_positions(0, config.split) &&
        std::all_of(plan.axes, plan.axes + config.split, is_uniform)) {
      row_count = plane_row_count;
    }
  }
  return row_count * ceil_div(kMinTilesPerRowGroup * config.tile_width, row_count * column_count);
}

}  // namespace

bool has_few_columns(const Plan& plan, int split) {
  return plan.count_positions(split, plan.rank) < kWarpSize &&
         plan.count_positions(0, split - 1) >= kMinRowsAfterAxisMerge;
}

int choose_gather_split(const Plan& plan) {
  int split = plan.rank;
  while (split > 0 && plan.rank - split < kColumnAxes &&
         (has_few_columns(plan, split) || split > kRowAxes ||
          plan.count_positions(split, plan.rank) * plan.inner_bytes < kStoreBytes)) {
    --split;
  }
  return split;
}

std::optional<Tiling> make_tiling(const Plan& plan, MapQuery query, const TileConfig& config,
                                  const LaunchContext& context) {
  const int64_t row_count = plan.count_positions(0, config.split);
  const int64_t column_count = plan.count_positions(config.split, plan.rank);
  if (config.split > kRowAxes || plan.rank - config.split > kColumnAxes) return std::nullopt;
  const std::optional<PlanIndexer> axes = make_indexer(plan, query, plan.inner_bytes, context);
  if (!axes) return std::nullopt;
  const int64_t rows_per_group = std::min(choose_rows_per_group(plan, query, config), row_count);
  Tiling tiling{plan.dst, plan.src};
  tiling.sample_stride = {static_cast<uint32_t>(plan.samples.dst_stride / plan.inner_bytes),
                          static_cast<int32_t>(plan.samples.src_stride / plan.inner_bytes)};
  tiling.word_bytes = static_cast<uint32_t>(plan.inner_bytes);
  tiling.row_count = static_cast<uint32_t>(row_count);
  tiling.column_count = IntDivider(column_count);
  tiling.rows_per_group = static_cast<int>(rows_per_group);
  tiling.tile_width = config.tile_width;
  tiling.tiles_per_group =
      IntDivider(ceil_div<int64_t>(rows_per_group * column_count, config.tile_width));
  tiling.max_tile_rows = IntDivider((config.tile_width - 1) / column_count + 2);
  const int64_t group_count = ceil_div(row_count, rows_per_group);
  const int64_t iteration_count = std::min(
      {int64_t{config.iteration_count}, group_count,
       kMaxRowOffsetsPerBlock / tiling.max_tile_rows.value,
       plan.samples.count * group_count * tiling.tiles_per_group.value / kSaturatingBlockCount});
  tiling.iteration_count =
      std::max(static_cast<int>(iteration_count) / config.unroll, 1) * config.unroll;
  tiling.block_count =
      ceil_div<int64_t>(group_count, tiling.iteration_count) * tiling.tiles_per_group.value;
  tiling.prefetch = plan_prefetch(plan, query, tiling, config.thread_count);
  for (int a = 0; a < plan.rank; ++a) {
    if (a < plan.rank - config.split) {
      tiling.column_axes.append_axis(axes->axes[a]);
    } else {
      tiling.row_axes.append_axis(axes->axes[a]);
    }
  }
  return tiling;
}

}  // namespace torch_resize::cuda
