// Chooses the tiles of tiling.cuh. The constants were tuned on an H100 with the `weighted`
// and `weighted_sweep` benchmarks.

#include "cuda/resample/row_filter.cuh"
#include "cuda/resample/tiling.cuh"
#include "cuda/resample/tuning.h"

namespace torch_resize::cuda {
namespace {

class Tiling {
 public:
  Tiling(const ResampleProblem& problem, const ResampleRoles& roles, const Geometry& geometry,
         bool allows_vectors)
      : problem_(problem),
        roles_(roles),
        band_(problem.get_band(problem.plan.axes[roles.columns])),
        channels_(geometry.channels.size),
        element_(problem.plan.inner_bytes),
        entry_bytes_(4 * std::max<int64_t>(element_, sizeof(float))),
        params_{geometry} {
    choose_loads(allows_vectors);
    choose_column_chunk_width();
    choose_row_groups();
  }

  // Returns whether a forward pass would load more than kCacheLineBytes of unused src between the
  // taps of adjacent columns, or is_latency_bound() holds for the serial loads of a thread.
  bool is_overfetching_or_latency_bound() const {
    const double skipped =
        (band_.get_step() - band_.get_max_range_length(1)) * channels_ * element_;
    const double stage_count =
        std::ceil(static_cast<double>(estimate_entry_count(params_.columns)) / params_.entries);
    const double rounds =
        ceil_div<int>(params_.row_group_count * params_.load_threads.value, threads_) * stage_count;
    return (!problem_.transposed && skipped > kCacheLineBytes) ||
           is_latency_bound(problem_, rounds * get_max_row_taps(problem_, roles_.rows) *
                                          get_max_taps(problem_, roles_.depth));
  }

  Geometry& geometry() { return params_.geometry; }

  const TileParams& params() const { return params_; }
  bool is_multistage() const { return params_.allows_stages; }
  int thread_count() const { return threads_; }
  int64_t get_shared_bytes() const {
    return params_.row_group_count * get_bytes_per_row_group() +
           (params_.allows_stages ? threads_ * entry_bytes_ : 0);
  }

 private:
  void choose_loads(bool allows_vectors) {
    const Geometry& geometry = params_.geometry;
    params_.is_src_contiguous =
        (band_.src_size() == 1 || geometry.columns.src_stride == channels_) &&
        (channels_ == 1 || geometry.channels.src_stride == 1);
    // Vectors of eight 16-bit elements need more registers, and were measured to be slower.
    const bool aligned =
        geometry.get_src_alignment(element_, 4) == 4 && band_.src_size() * channels_ % 4 == 0;
    params_.vector =
        allows_vectors && params_.is_src_contiguous && aligned && element_ < sizeof(double) ? 4 : 1;
  }

  // The entry count of a row group for a chunk of width `columns`. If the scale is a device tensor,
  // it is estimated from the ratio of the axis lengths.
  int64_t estimate_entry_count(int64_t columns) const {
    const int64_t taps = band_.get_max_range_length_with_ends(static_cast<int32_t>(columns));
    return std::min<int64_t>(taps * channels_ + params_.vector - 1, band_.src_size() * channels_);
  }

  int64_t get_max_entry_count(int64_t columns) const {
    return band_.weights.filter().reads_tensors() ? band_.src_size() * channels_
                                                  : estimate_entry_count(columns);
  }

  // Divides the columns into equal chunks, as wide as the threads and the shared memory allow.
  void choose_column_chunk_width() {
    const int64_t max_entries = kTileMaxRowGroupBytes / entry_bytes_;
    const int64_t size = band_.dst_size();
    const auto balance_chunk_width = [&](int64_t max_width) {
      const int64_t chunk_count = ceil_div(size, max_width);
      return chunk_count == 1
                 ? size
                 : round_up<int64_t>(ceil_div(size, chunk_count), max_width >= 8 ? 4 : 1);
    };
    const auto find_max_chunk_width = [&](int64_t elements, const auto& count_entries) {
      int64_t columns = std::clamp<int64_t>(elements / channels_, 1, size);
      while (columns > 1 && count_entries(balance_chunk_width(columns)) > max_entries)
        columns -= ceil_div<int64_t>(columns, 8);
      return balance_chunk_width(columns);
    };
    const int32_t taps = band_.get_max_range_length_with_ends(1);
    const bool few_taps = taps <= 16 && band_.has_bounded_taps() && element_ < sizeof(double);
    int64_t columns =
        find_max_chunk_width(few_taps ? kTileRowElementsFewTaps : kTileRowElements,
                             [&](int64_t count) { return get_max_entry_count(count); });
    params_.allows_stages = get_max_entry_count(columns) > max_entries;
    if (params_.allows_stages) {
      columns = find_max_chunk_width(
          kThreads, [&](int64_t count) { return band_.get_max_range_length(count) * channels_; });
    }
    params_.columns = static_cast<int32_t>(columns);
    params_.dst_row_elements = IntDivider(columns * channels_);
    if (few_taps && !params_.allows_stages && params_.dst_row_elements.value <= kMaxTileThreads)
      params_.register_taps = taps <= 4 ? 4 : taps <= 8 ? 8 : 16;
    params_.chunk_count = IntDivider(ceil_div(size, columns));
    const int per_reader = std::max(params_.vector, ElementReader<float>::kCount);
    const int64_t entries = params_.allows_stages
                                ? std::min(estimate_entry_count(columns), max_entries)
                                : get_max_entry_count(columns);
    params_.load_threads = IntDivider(ceil_div<int64_t>(entries, per_reader));
    params_.entries = static_cast<int32_t>(params_.load_threads.value) * per_reader;
    params_.pitch = static_cast<int32_t>(get_padded_index(params_.entries - 1) + 1);
  }

  int64_t get_bytes_per_row_group() const {
    return params_.pitch * entry_bytes_ + sizeof(GroupTarget) + sizeof(RowGroupSource);
  }

  // More row groups amortize a block's setup, and fewer reduce the tail latency of the last wave.
  void choose_row_groups() {
    const Geometry& geometry = params_.geometry;
    params_.sample_row_group_count = static_cast<int32_t>(
        geometry.count_planes() * geometry.depth.size * geometry.rows.count.value);
    const int64_t load_threads = params_.load_threads.value;
    const int64_t dst_row_elements = params_.dst_row_elements.value;
    const double bytes_per_row_group = static_cast<double>(problem_.bytes()) /
                                       problem_.plan.samples.count /
                                       params_.sample_row_group_count / params_.chunk_count.value;
    const int64_t tile_count = int64_t{params_.sample_row_group_count} * params_.chunk_count.value *
                               problem_.plan.samples.count;
    const int64_t min_row_groups =
        ceil_div<int64_t>(kTileMinActiveThreads, std::max(load_threads, dst_row_elements));
    int64_t row_group_count = std::min<int64_t>(kTileTargetBytes / bytes_per_row_group,
                                                tile_count / kSaturatingBlockCount);
    row_group_count = std::min<int64_t>(
        {std::max(row_group_count, min_row_groups),
         (kTileSharedBytes - (params_.allows_stages ? kMaxTileThreads * entry_bytes_ : 0)) /
             get_bytes_per_row_group(),
         params_.sample_row_group_count,
         params_.allows_stages ? kThreads / dst_row_elements : INT32_MAX});
    row_group_count = std::max<int64_t>(row_group_count, 1);

    // Smaller blocks spend less time at barriers. But if register_taps == 0, a tile has fewer row
    // groups and more taps per sum, so it needs kTileThreadsTableTaps threads.
    const int64_t target_threads =
        params_.register_taps > 0 ? kTileThreadsRegisterTaps : kTileThreadsTableTaps;
    int64_t store_thread_count = std::min(row_group_count * dst_row_elements,
                                          params_.allows_stages ? kMaxTileThreads : target_threads);
    if (params_.register_taps > 0) {
      params_.concurrent_row_groups = static_cast<int32_t>(
          std::clamp<int64_t>((target_threads + kWarpSize) / dst_row_elements, 1, row_group_count));
      store_thread_count = params_.concurrent_row_groups * dst_row_elements;
    }
    const int64_t load_thread_count =
        ceil_div(row_group_count * load_threads,
                 ceil_div(row_group_count * load_threads, target_threads + kWarpSize));
    threads_ = static_cast<int>(
        round_up<int64_t>(std::max(load_thread_count, store_thread_count), kWarpSize));
    if (params_.register_taps == 0) {
      params_.lane_bits = floor_log2_of_min(
          std::min<int64_t>(threads_ / (row_group_count * dst_row_elements), kWarpSize),
          ceil_div(band_.get_max_range_length(1), 4));
    }
    params_.row_group_count = static_cast<int32_t>(row_group_count);
    params_.row_group_blocks =
        IntDivider(ceil_div<int64_t>(params_.sample_row_group_count, row_group_count));
    params_.block_count = int64_t{params_.chunk_count.value} * params_.row_group_blocks.value *
                          problem_.plan.samples.count;
  }

  const ResampleProblem& problem_;
  const ResampleRoles& roles_;
  Band band_;  // The band of the column axis.
  int32_t channels_;
  int64_t element_;
  int64_t entry_bytes_;
  TileParams params_;
  int threads_ = 0;
};

std::optional<Tiling> make_tiling(const ResampleProblem& problem, const ResampleRoles& roles,
                                  bool allows_vectors) {
  const std::optional<Geometry> geometry = make_geometry(problem, roles);
  if (!geometry || geometry->channels.size > kMaxTileChannels ||
      int64_t{problem.get_band(problem.plan.axes[roles.columns]).src_size()} *
              geometry->channels.size >
          INT32_MAX / 2) {
    return std::nullopt;
  }
  return Tiling(problem, roles, *geometry, allows_vectors);
}

}  // namespace

bool try_resample_tiled(const ResampleProblem& problem, const LaunchContext& context) {
  const ResampleRoles roles(problem.plan, /*rows_first=*/false);
  const bool has_long_sums = int64_t{count_max_terms(problem, roles.rows)} *
                                 ceil_div(count_max_terms(problem, roles.depth), 2) >
                             kMaxSerialTaps;
  if (has_long_sums && roles.depth >= 0) return false;
  std::optional<Tiling> tiling =
      make_tiling(problem, roles, /*allows_vectors=*/!has_long_sums && !problem.store.is_enabled());
  if (!tiling || tiling->is_overfetching_or_latency_bound() ||
      !write_tables(tiling->geometry(), problem, roles, context))
    return false;
  log_path(tiling->params().register_taps > 0 ? "taps:registers" : "taps:table");
  if (tiling->is_multistage()) log_path("pieces");
  launch_resample_tiles(tiling->params(), problem.dtype, tiling->thread_count(),
                        tiling->get_shared_bytes(), context.stream);
  return true;
}

std::vector<bool> resample_batch(const std::vector<ResampleProblem>& problems,
                                 const LaunchContext& context) {
  std::vector<bool> is_handled;
  std::vector<TableParams> tables;
  std::vector<TileParams> tiles;
  int thread_count = 0;
  int64_t shared_bytes = 0;
  // One allocation for each table would cost more host time than the rest of a problem's setup.
  char* slab = nullptr;
  int64_t free_bytes = 0;
  const auto allocate_in_slab = [&](int64_t bytes) {
    bytes = round_up<int64_t>(bytes, kCacheLineBytes);
    if (bytes > free_bytes) {
      free_bytes = std::max(bytes, kBatchSlabBytes);
      slab = static_cast<char*>(context.allocate_workspace(free_bytes));
    }
    free_bytes -= bytes;
    return slab + free_bytes;
  };
  const LaunchContext slab_context{context.stream, allocate_in_slab};
  const auto try_add_problem = [&](const ResampleProblem& problem) {
    const ResampleRoles roles(problem.plan, /*rows_first=*/false);
    if (problem.dtype == DType::kDouble || roles.depth >= 0 ||
        problem.bytes() > kBatchMaxProblemBytes || problem.has_opposing_axes())
      return false;
    for (const int a : {roles.rows, roles.columns}) {
      if (a >= 0 && problem.plan.axes[a].filter &&
          Weights(*problem.plan.axes[a].filter).get_support() > kBatchMaxSupport)
        return false;
    }
    std::optional<Tiling> tiling = make_tiling(problem, roles, /*allows_vectors=*/false);
    if (!tiling || tiling->is_multistage()) return false;
    const std::optional<TableParams> table =
        allocate_tables(tiling->geometry(), problem, roles, slab_context);
    if (!table) return false;
    tables.push_back(*table);
    tiles.push_back(tiling->params());
    thread_count = std::max(thread_count, tiling->thread_count());
    shared_bytes = std::max(shared_bytes, tiling->get_shared_bytes());
    return true;
  };
  for (const ResampleProblem& problem : problems)
    is_handled.push_back(try_kernel("resample_batch", [&] { return try_add_problem(problem); }));
  write_float_tables(tables, context.stream);
  launch_resample_tiles(tiles, problems[0].dtype, thread_count, shared_bytes, context.stream);
  return is_handled;
}

}  // namespace torch_resize::cuda
