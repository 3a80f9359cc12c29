// The host side of tiling.cuh.
#include "cuda/common/indexer.cuh"
#include "cuda/resample/streaming/tiling.cuh"

namespace torch_resize::cuda {

TapBounds::TapBounds(const ResampleProblem& problem, int axis, int window) {
  const Axis* const source = axis < 0 ? nullptr : &problem.plan.axes[axis];
  last_dst_ = source ? static_cast<int32_t>(source->size) - 1 : 0;
  double center = 0;  // The coordinate in src of index 0 of dst.
  double support = 0;
  double margin = 0;
  step_ = 1;
  src_size_ = last_dst_ + 1;
  has_long_ends_ = false;
  if (source && source->filter) {
    const Band band = problem.get_band(*source);
    margin = 0x1p-10;  // Covers the rounding errors of the coordinates.
    step_ = band.get_step();
    src_size_ = band.src_size();
    has_long_ends_ = band.transposed && !source->filter->fills();
    center = band.transposed ? band.weights.compute_output_coordinate(0)
                             : band.weights.compute_coordinate(0);
    support = band.weights.get_support() * (band.transposed ? step_ : 1);
    // Weights::get_preimage() extends the ends of the axis by up to half a source.
    if (band.transposed && source->filter->fills()) margin += step_ / 2;
  }
  min_count_ = std::clamp(window, 1, src_size_);
  low_ = center - support - margin;
  high_ = center + (window > 0 ? window - support : support) + 1 + margin;
}

int32_t TapBounds::get_max_length(int64_t count) const {
  const auto size = static_cast<int32_t>(std::min<int64_t>(count, last_dst_ + 1));
  const double interior = std::ceil(step_ * (size - 1) + high_ - low_) + 1;
  return std::max({static_cast<int32_t>(std::clamp<double>(interior, min_count_, src_size_)),
                   get_src_range(0, size - 1).count,
                   get_src_range(last_dst_ + 1 - size, last_dst_).count});
}

StreamTiling::StreamTiling(const Geometry& whole, int64_t target_elements, int64_t granularity,
                           int64_t max_planes)
    : geometry(whole), row_tile_count(1), rows_per_tile(whole.rows.size) {
  const int64_t row_length = int64_t{geometry.columns.size} * geometry.channels.size;
  const int64_t units = ceil_div(row_length, granularity);
  const int64_t max_units = std::max<int64_t>(target_elements / granularity, 1);
  chunk_size = static_cast<int32_t>(
      std::min(ceil_div(units, ceil_div(units, max_units)) * granularity, row_length));
  chunk_count = IntDivider(ceil_div<int64_t>(row_length, chunk_size));

  if (geometry.outer_count == 0) geometry.outer[geometry.outer_count++] = {IntDivider(1), 0, 0};
  OuterAxis& planes = geometry.outer[0];
  plane_count = static_cast<int32_t>(planes.size.value);
  // A thread addresses the elements of all planes of its tile with 32-bit offsets.
  const int64_t addressable_planes =
      get_max_offset() / 2 / std::max<int64_t>({planes.dst_stride, planes.src_stride, 1});
  max_planes = std::max<int64_t>(
      std::min({max_planes, target_elements / row_length, addressable_planes}), 1);
  const int64_t set_count = ceil_div<int64_t>(plane_count, max_planes);
  planes_per_tile = static_cast<int32_t>(ceil_div<int64_t>(plane_count, set_count));
  dst_plane_stride = planes_per_tile > 1 ? static_cast<int32_t>(planes.dst_stride) : 0;
  src_plane_stride = planes_per_tile > 1 ? static_cast<int32_t>(planes.src_stride) : 0;
  planes = {IntDivider(ceil_div(plane_count, planes_per_tile)), planes.dst_stride * planes_per_tile,
            planes.src_stride * planes_per_tile};
  plane_set_count = IntDivider(geometry.count_planes());
}

void StreamTiling::split_rows(int64_t sample_count, int64_t resident_blocks, double overhead_rows,
                              int64_t granularity, int64_t max_rows) {
  const int64_t rows = geometry.rows.size;
  const int64_t blocks_per_row_tile = count_blocks(sample_count) / row_tile_count.value;
  const int64_t min_tile_count = ceil_div(rows, max_rows);
  const int64_t min_wave_count = ceil_div(blocks_per_row_tile * min_tile_count, resident_blocks);
  // Tests disable "tiles:short" to force tiles of `max_rows` rows regardless of the input size.
  const int max_extra_waves = is_path_disabled("tiles:short") ? 0 : kMaxExtraWaves;
  rows_per_tile = static_cast<int32_t>(max_rows);
  double best_cost = HUGE_VAL;
  for (int64_t extra_waves = 0; extra_waves < max_extra_waves; extra_waves += 1 + extra_waves / 4) {
    const int64_t tile_count =
        (min_wave_count + extra_waves) * resident_blocks / blocks_per_row_tile;
    const int64_t length = round_up(ceil_div(rows, tile_count), granularity);
    const double waves = static_cast<double>(blocks_per_row_tile * ceil_div(rows, length)) /
                         static_cast<double>(resident_blocks);
    const double cost = (waves + kIdleSlotCost * (std::ceil(waves) - waves) + kWaveTailFraction) *
                        (static_cast<double>(rows) / ceil_div(rows, length) + overhead_rows);
    if (cost >= best_cost) continue;
    best_cost = cost;
    rows_per_tile = static_cast<int32_t>(length);
  }
  row_tile_count = IntDivider(ceil_div<int64_t>(rows, rows_per_tile));
}

std::optional<Geometry> make_stream_geometry(const ResampleProblem& problem,
                                             const ResampleRoles& roles) {
  const std::optional<Geometry> geometry = make_geometry(problem, roles);
  if (!geometry) return std::nullopt;
  const auto get_row_extent = [&](int64_t column_count, int64_t column_stride,
                                  int64_t channel_stride) {
    return column_count * std::max<int64_t>(column_stride, geometry->channels.size) +
           geometry->channels.size * channel_stride;
  };
  const int64_t extent =
      std::max(get_row_extent(problem.get_band(problem.plan.axes[roles.columns]).src_size(),
                              geometry->columns.src_stride, geometry->channels.src_stride),
               get_row_extent(geometry->columns.size, geometry->columns.dst_stride,
                              geometry->channels.dst_stride));
  return extent <= get_max_offset() / 2 ? geometry : std::nullopt;
}

bool can_stage_src(const ResampleProblem& problem, const ResampleRoles& roles,
                   const Geometry& geometry) {
  for (const int a : {roles.columns, roles.rows, roles.depth}) {
    const Filter* const filter = a < 0 ? nullptr : problem.plan.axes[a].filter;
    if (!filter) continue;
    const Band band = problem.get_band(problem.plan.axes[a]);
    // Below 2^36, the rounding errors of TapBounds are within its margin.
    if (filter->reads_tensors() || !(filter->coordinates.slope > 0) ||
        band.get_step() * (band.dst_size() + band.weights.get_support()) > 0x1p36)
      return false;
  }
  return geometry.is_src_row_contiguous();
}

int64_t estimate_resident_blocks(int thread_count, int registers, int64_t shared_bytes) {
  constexpr int kReservedSharedBytes = 1 << 10;
  const int64_t per_multiprocessor = std::min<int64_t>(
      {get_device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor),
       get_device_attribute(cudaDevAttrMaxRegistersPerMultiprocessor) / (thread_count * registers),
       get_device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) /
           (shared_bytes + kReservedSharedBytes)});
  return std::max<int64_t>(per_multiprocessor, 1) *
         get_device_attribute(cudaDevAttrMultiProcessorCount);
}

}  // namespace torch_resize::cuda
