// The gather backward for nonuniform segment lengths, for maps that read tensors, and for plans
// with fewer than kMinRowsForColumnTable rows. It launches three kernels: one writes the
// partitions, one reduces each tile, and one adds the partial sums of the segments that cross
// tiles. params.cuh describes the tiles.
#include "cuda/common/indexer.cuh"
#include "cuda/gather_backward/merge_path/tile.cuh"

namespace torch_resize::cuda {
namespace {

// The partial sums of one split segment: `part_count` sums in each of `column_count` column chunks.
// They are stored in the tile in which the segment ends and in the preceding tiles, with the
// strides `step` and `column_step`.
struct SplitSegment {
  int32_t target;
  int part_count = 0;
  int column_count = 1;
  int64_t step;
  int last;       // The index within its tile of each partial sum except the first.
  int first;      // The index of the partial sum in the tile in which the segment starts.
  int shift = 0;  // Added to `first` and `last` in the first column chunk.
};

// Returns the split segment at `linear_index` among those that end in `tile`. They are ordered:
// `in_row` segments of its first row, `in_column` of its first column, then the corners. If that
// index has no segment, the result has part_count == 0.
__device__ SplitSegment get_split_segment(const MergePathParams& params, const MergePathTile& tile,
                                          int linear_index, int in_row, int in_column,
                                          int64_t column_step) {
  const IntDivider& channels = params.channels.per_tile;
  const int column_parts = tile.column_chunk - tile.columns.split_start_chunk + 1;
  if (linear_index >= in_row && linear_index < in_row + in_column) {
    const int row = channels.get_quotient(linear_index - in_row);
    const TileRowCoordinate coordinate_in_row{0, 0, channels.get_remainder(linear_index - in_row)};
    if (coordinate_in_row.channel >= tile.channel_count || tile.rows.is_split(row)) return {};
    return {tile.get_dst_offset(params, coordinate_in_row) + row * tile.dst_row_step,
            column_parts,
            1,
            column_step,
            tile.get_column_partial_index(params, false, row, coordinate_in_row.channel),
            tile.get_column_partial_index(params, true, row, coordinate_in_row.channel)};
  }
  const bool is_corner = linear_index >= in_row;
  const int index = is_corner ? linear_index - in_row - in_column : linear_index;
  const TileRowCoordinate coordinate_in_row =
      TileRowCoordinate::make_from_index(params, params.dst_per_plane, index);
  if (!tile.contains_coordinate(coordinate_in_row, tile.columns.key_count) ||
      (!is_corner && tile.columns.is_split(coordinate_in_row.column)))
    return {};
  SplitSegment segment{tile.get_dst_offset(params, coordinate_in_row),
                       tile.row_chunk - tile.rows.split_start_chunk + 1,
                       1,
                       column_step * params.columns.tile_count.value,
                       tile.get_row_partial_index(params, false, index),
                       tile.get_row_partial_index(params, true, index)};
  if (is_corner) {
    // A *corner* is a segment that is split along both axes. It is in column 0 of each tile, except
    // in its first tile, where `shift` gives its offset.
    segment.column_count = column_parts;
    segment.shift = (params.partitions[MergePathParams::kColumns]
                         .get_chunk(tile.columns.split_start_chunk)
                         .key_count -
                     1) *
                    channels.value;
  }
  return segment;
}

// The warps of sample blockIdx.y partition the tiles in `split_tiles`, and a group of lanes owns
// one split segment. The summation order depends only on the number of partial sums.
template <class T>
__global__ void __launch_bounds__(kThreads, 4)
    gather_backward_add_carry_outs_kernel(const __grid_constant__ MergePathParams params) {
  constexpr int kUnroll = 8;
  wait_for_grid_dependency();
  const uint32_t* list = MergePathTile::get_split_tile_list(params);
  const uint32_t listed_count = list[0];
  if (listed_count == 0) return;
  const uint32_t warp_count = gridDim.x * (kThreads / kWarpSize);
  // At least one warp processes each tile.
  const uint32_t warps_per_tile = std::max(warp_count / listed_count, 1U);
  const uint32_t warp = (blockIdx.x * kThreads + threadIdx.x) / kWarpSize;
  const int64_t column_step =
      int64_t{params.channels.tile_count.value} * params.count_partials_per_tile();
#pragma unroll 1
  for (uint32_t entry = warp / warps_per_tile; entry < listed_count; entry += warp_count) {
    const MergePathTile tile(params, list[1 + entry]);
    const Acc<T>* partials = tile.get_partials<T>(params);
    const bool ends_row = tile.rows.ends_split_segment();
    const bool ends_column = tile.columns.ends_split_segment();
    const int channels = params.channels.per_tile.value;
    const int in_row = ends_row ? (tile.plane_count - 1) * params.dst_per_plane.value +
                                      tile.columns.key_count * channels
                                : 0;
    const int in_column = ends_column ? tile.rows.key_count * channels : 0;
    const int count = in_row + in_column + (ends_row && ends_column ? channels : 0);
    const int max_count =
        std::max(ends_row ? tile.row_chunk - tile.rows.split_start_chunk : 0,
                 ends_column ? tile.column_chunk - tile.columns.split_start_chunk : 0);
    int lane_bits = 0;
    while (lane_bits < kWarpBits && kUnroll << lane_bits <= max_count) ++lane_bits;
    const int lane = threadIdx.x % (1 << lane_bits);
    const int per_warp = kWarpSize >> lane_bits;
#pragma unroll 1
    for (int first = warp % warps_per_tile * per_warp; first < count;
         first += warps_per_tile * per_warp) {
      const int linear_index = first + (threadIdx.x % kWarpSize >> lane_bits);
      SplitSegment segment{};
      if (linear_index < count)
        segment = get_split_segment(params, tile, linear_index, in_row, in_column, column_step);
      Accumulator<T, 1> total;
#pragma unroll 1
      for (int column = 0; column < segment.column_count; ++column) {
        const Acc<T>* sums = partials - column * column_step +
                             (column + 1 == segment.column_count ? segment.shift : 0);
#pragma unroll 1
        for (int part = lane; part < segment.part_count; part += kUnroll << lane_bits) {
          Acc<T> terms[kUnroll] = {};
#pragma unroll
          for (int u = 0; u < kUnroll; ++u) {
            const int k = part + (u << lane_bits);
            if (k < segment.part_count)
              terms[u] = sums[(k + 1 == segment.part_count ? segment.first : segment.last) -
                              k * segment.step];
          }
#pragma unroll
          for (int u = 0; u < kUnroll; ++u) total.sums.values[0] += terms[u];
        }
      }
      total.reduce_across_lanes(lane_bits);
      if (segment.part_count > 0 && lane == 0)
        tile.get_dst_pointer<T>(params)[segment.target] = total.round_sums().values[0];
    }
  }
}

template <class T>
void launch_merge_path(const Plan& plan, DType dtype, const LaunchContext& context) {
  MergePathLayout layout = make_merge_path_layout(plan, kVector<T>, std::is_same_v<Acc<T>, float>);
  MergePathParams& params = layout.params;
  const int64_t sample_count = plan.samples.count;
  const bool long_rows = layout.loads == Loads::kLongRows;
  constexpr const char* kLoads[] = {"loads:elements", "loads:columns", "loads:channels",
                                    "loads:staged", "long_rows"};
  log_path(kLoads[static_cast<int>(layout.loads)]);
  if (params.partials_per_row > 0) log_path("partials:rows");
  if (params.partials_per_column > 0) log_path("partials:columns");
  const DirectMap map = long_rows ? make_device_direct_map(layout.maps[0], context) : DirectMap{};
  const int64_t partials = sample_count * params.tile_count * params.count_partials_per_tile();
  const int64_t list = int64_t{params.tile_count} + 1;
  if (partials > 0) {
    params.partials = static_cast<char*>(context.allocate_workspace(
        partials * sizeof(Acc<T>) + sample_count * list * sizeof(uint32_t)));
    params.split_tiles = reinterpret_cast<uint32_t*>(params.partials + partials * sizeof(Acc<T>));
  }
  write_partitions(params.partitions, layout.maps, params.partition_count, !long_rows, sample_count,
                   params.split_tiles, list, context);
  long_rows ? launch_long_rows(layout, map, dtype, sample_count, context.stream)
            : launch_tiles(layout, dtype, sample_count, context.stream);
  if (partials == 0) return;
  // Launch at most one wave of blocks on an H100.
  const int64_t block_count =
      std::clamp<int64_t>(kSaturatingBlockCount / 2 / sample_count, 1, params.tile_count);
  launch_kernel<LaunchOrder::kProgrammatic>(gather_backward_add_carry_outs_kernel<T>,
                                            {block_count, sample_count}, kThreads, 0,
                                            context.stream, params);
}

}  // namespace

bool try_gather_backward_merge_path(const Plan& full_plan, DType dtype,
                                    const LaunchContext& context) {
  const auto is_periodic = [](const IndexMap& map) {
    return map.kind == IndexMap::Kind::kPeriodic;
  };
  const int maps = full_plan.count_mapped_axes(0, full_plan.rank);
  if (maps == 0 || maps > kMaxPartitions || full_plan.has_any_map(is_periodic)) return false;
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    const Plan plan = full_plan.split_inner_bytes(sizeof(T));
    double terms = plan.count_positions(0, plan.rank);
    double key_count = 0;
    for (int a = 0; a < plan.rank; ++a) {
      const IndexMap& map = plan.axes[a].map;
      if (!map.is_identity())
        terms *= std::max(1.0, static_cast<double>(map.out_size) / map.in_size);
      key_count = std::max<double>(key_count, (plan.axes[a].size + 1) * plan.samples.count);
    }
    if (std::max(plan.dst_extent(), plan.src_extent) > get_max_offset() * plan.inner_bytes ||
        terms > get_max_offset() || key_count > UINT32_MAX) {
      return false;
    }
    for_each_blocked_plan(plan, 0, choose_plane_split_count(plan, kVector<T>),
                          [&](const Plan& part) { launch_merge_path<T>(part, dtype, context); });
    return true;
  });
}

}  // namespace torch_resize::cuda
