// Writes the tables of tables.cuh, all in one launch. Each thread computes the layout from closed
// forms, so a scale tensor needs no synchronization.
#include "cuda/common/batch.cuh"
#include "cuda/common/indexer.cuh"
#include "cuda/resample/tables.cuh"

namespace torch_resize::cuda {
namespace {

// The layout of the weight vectors of one table and sample. The tap ranges in
// Band::compute_interior_range() are *interior*. The other ranges are outside the bounds of src and
// have at most one tap. They are stored first, with one vector each. The two end ranges of a
// backward pass are stored next, with `end_capacity` vectors each, since they include every output
// that is clamped to the first or last source. The interior ranges are stored last, with `capacity`
// vectors each.
struct WeightLayout {
  int32_t tap_ranges;
  int32_t first_interior;
  int32_t interior_count;
  int32_t capacity;
  int32_t end_capacity;

  TR_INLINE static int32_t count_weight_vectors(TableKind kind, int32_t taps) {
    return kind == TableKind::kIndices ? static_cast<int32_t>(ceil_div<uint32_t>(taps, 4)) : taps;
  }

  TR_INLINE WeightLayout(const Band& band, TableKind kind, int32_t end_capacity)
      : end_capacity(end_capacity) {
    const int32_t indices = kind == TableKind::kIndices ? 1 : kGroup;
    tap_ranges = static_cast<int32_t>(ceil_div<uint32_t>(band.dst_size(), indices));
    const bool sparse = kind == TableKind::kSparseGroups;
    const IndexRange range =
        sparse ? IndexRange{0, band.dst_size()} : band.compute_interior_range();
    first_interior = range.first / indices;
    interior_count = (range.end() - 1) / indices + 1 - first_interior;
    capacity = sparse ? kGroup * band.get_max_range_length(1)
                      : count_weight_vectors(kind, band.get_max_range_length(indices));
  }

  TR_INLINE int64_t count_total_vectors() const {
    return tap_ranges - interior_count + int64_t{2} * end_capacity +
           int64_t{interior_count} * capacity;
  }

  TR_INLINE IndexRange get_vector_range(int32_t tap_range) const {
    const int32_t ends = tap_ranges - interior_count;
    if (end_capacity > 0 && (tap_range == 0 || tap_range == tap_ranges - 1))
      return {ends + (tap_range > 0) * end_capacity, end_capacity};
    if (tap_range < first_interior || tap_range >= first_interior + interior_count)
      return {tap_range < first_interior ? tap_range : tap_range - interior_count, 1};
    return {ends + 2 * end_capacity + (tap_range - first_interior) * capacity, capacity};
  }
};

// A block owns consecutive tap ranges of one table and sample. 2^lane_bits consecutive threads own
// one tap range, and divide its weights among them.
template <class S>
__device__ void write_tap_ranges(const TableParams& params) {
  launch_dependent_grids();
  if (blockIdx.x == 0 && threadIdx.x < 4 * kGroup)
    static_cast<S*>(params.weight_vectors)[threadIdx.x] = threadIdx.x % (kGroup + 1) == 0;
  const int sample = params.sample_blocks.get_quotient(blockIdx.x);
  const uint32_t block = params.sample_blocks.get_remainder(blockIdx.x);
  int t = params.count - 1;
  while (block < params.tables[t].first_block) --t;
  const TableParams::Table& table = params.tables[t];
  const Band band{Weights(table.filter, sample), params.transposed};
  const WeightLayout layout(band, table.kind, table.end_capacity);
  const int32_t range_index = (block - table.first_block) * (kThreads >> table.lane_bits) +
                              (threadIdx.x >> table.lane_bits);
  if (range_index >= layout.tap_ranges) return;

  const bool grouped = table.kind != TableKind::kIndices;
  const bool sparse = table.kind == TableKind::kSparseGroups;
  const int32_t first = grouped ? range_index * kGroup : range_index;
  const int indices = grouped ? std::min(band.dst_size() - first, int{kGroup}) : 1;
  const IndexRange range = band.get_src_range(first, first + indices - 1);
  IndexRange vector_range = layout.get_vector_range(range_index);
  // Rounding at an extreme scale could make the vector count exceed compute_weight_vector_bound().
  // This check prevents out-of-bounds writes in that case.
  if (layout.count_total_vectors() > table.weight_vectors) vector_range = {0, 1};
  const int32_t taps_per_row = layout.capacity / kGroup;
  const auto count =
      static_cast<int32_t>(std::min<int64_t>(sparse ? indices * taps_per_row : range.count,
                                             int64_t{vector_range.count} * (grouped ? 1 : 4)));
  const bool backwards = table.kind == TableKind::kGroups && range_index % 2 == 1 && count > 0;
  TapRange tap_range{backwards ? range.first + count - 1 : range.first, count,
                     table.first_weight_vector + sample * table.weight_vectors + vector_range.first,
                     static_cast<int16_t>(backwards ? -1 : 1), 0};

  const int lane = threadIdx.x % (1 << table.lane_bits);
  const RowSum* const sums =
      table.sums ? table.sums + int64_t{sample} * table.filter.out_size() : nullptr;
#pragma unroll 1
  for (uint32_t entry = lane; entry / 4 < WeightLayout::count_weight_vectors(table.kind, count);
       entry += 1 << table.lane_bits) {
    const int32_t k = grouped ? entry / 4 : entry;
    const int32_t index = grouped ? entry % 4 : 0;
    int32_t tap = tap_range.first + k * tap_range.step;
    bool has_weight = index < indices && k < count;
    if (sparse) {
      const IndexRange row_range =
          band.get_src_range(first + k / taps_per_row, first + k / taps_per_row);
      tap = row_range.first + std::min(k % taps_per_row, row_range.count - 1);
      has_weight = index == k / taps_per_row && k % taps_per_row < row_range.count;
      if (index == 0) params.row_taps[tap_range.weight_vector + k] = tap - tap_range.first;
    }
    static_cast<S*>(params.weight_vectors)[size_t{4} * tap_range.weight_vector + entry] =
        has_weight ? static_cast<S>(band.compute_entry(first + index, tap, sums)) : 0;
  }
  if (lane > 0) return;
#pragma unroll 1
  for (int index = 0; index < indices; ++index)
    tap_range.filled |= band.is_filled(first + index) << index;
  table.tap_ranges[sample * layout.tap_ranges + range_index] = tap_range;
}

// A block owns consecutive tap ranges of one table and sample, and 2^lane_bits threads own one tap
// range.
template <class S>
__global__ void __launch_bounds__(kThreads)
    resample_write_taps_kernel(const __grid_constant__ TableParams params) {
  write_tap_ranges<S>(params);
}

// A block owns consecutive tap ranges of one table and sample of problem blockIdx.y, and
// 2^lane_bits threads own one tap range.
__global__ void __launch_bounds__(kThreads)
    resample_write_taps_batch_kernel(const __grid_constant__ Batch<TableParams> batch) {
  if (blockIdx.x < batch.get_block_item().block_count)
    write_tap_ranges<float>(batch.get_block_item());
}

// 2^lane_bits consecutive threads own the RowSum of one output of one sample, and a block owns
// kThreads >> lane_bits RowSums.
__global__ void __launch_bounds__(kThreads)
    resample_sum_rows_kernel(const __grid_constant__ Filter filter, int64_t rows, int lane_bits,
                             RowSum* sums) {
  const int64_t row = int64_t{blockIdx.x} * (kThreads >> lane_bits) + (threadIdx.x >> lane_bits);
  int64_t sample = std::min(row, rows - 1);
  const auto i = static_cast<int32_t>(pop_coordinate(sample, filter.out_size()));
  const Weights weights(filter, sample);
  const int lane = threadIdx.x % (1 << lane_bits);
  const RowSum part = weights.compute_partial_sum(i, lane, 1 << lane_bits);
  double parts[] = {part.total, part.before, part.after};
  sum_across_lanes(parts, lane, 1 << lane_bits, 1);
  if (lane == 0 && row < rows) sums[row] = weights.finish_sum(i, {parts[0], parts[1], parts[2]});
}

TableKind choose_row_table_kind(const Band& band) {
  const bool skips = !band.transposed && band.has_bounded_taps() &&
                     band.get_max_range_length(kGroup) > kGroup * band.get_max_range_length(1);
  return skips ? TableKind::kSparseGroups : TableKind::kGroups;
}

// Returns a bound on WeightLayout::count_total_vectors() for any scale and offset. Assume n indices
// of src, a step s, tap ranges of g indices and a kernel of radius r. There are at most (n / s + 2
// r + 4) / g + 2 interior ranges, and each has at most min(n, (2 r + g + 1) max(s, 1)) taps. The
// product of the two is below (4 r + 3 g + 5) / g taps for each index of the longer axis.
int64_t compute_weight_vector_bound(const Band& band, const WeightLayout& layout, TableKind kind) {
  if (kind == TableKind::kSparseGroups) return layout.count_total_vectors();
  const bool grouped = kind == TableKind::kGroups;
  const int64_t indices = grouped ? kGroup : 1;
  const auto radius = static_cast<int64_t>(std::ceil(get_radius(band.weights.filter().kernel)));
  const int64_t taps = (std::max(band.dst_size(), band.src_size()) + indices) *
                       (4 * radius + 3 * indices + 5) / indices;
  return 2 * (int64_t{layout.tap_ranges} + layout.end_capacity) + (grouped ? taps : taps / 4 + 1);
}

}  // namespace

const RowSum* sum_wide_rows(const Filter& filter, int64_t sample_count,
                            const LaunchContext& context) {
  const Band band{Weights(filter), false};
  if (band.has_bounded_taps() && !band.weights.is_wide()) return nullptr;
  const int64_t rows = sample_count * filter.out_size();
  auto* const sums = static_cast<RowSum*>(context.allocate_workspace(rows * sizeof(RowSum)));
  const int lane_bits =
      floor_log2_of_min(static_cast<int64_t>(band.weights.get_support()), kThreads);
  launch_kernel(resample_sum_rows_kernel, ceil_div<int64_t>(rows, kThreads >> lane_bits), kThreads,
                kThreads * sizeof(RowSum), context.stream, filter, rows, lane_bits, sums);
  return sums;
}

int32_t get_max_taps(const ResampleProblem& problem, int axis) {
  if (axis < 0 || !problem.plan.axes[axis].filter) return 1;
  return problem.get_band(problem.plan.axes[axis]).get_max_range_length_with_ends(1);
}

int32_t count_max_terms(const ResampleProblem& problem, int axis) {
  const Filter* const filter = axis < 0 ? nullptr : problem.plan.axes[axis].filter;
  return problem.transposed && filter && filter->reads_tensors() ? filter->out_size()
                                                                 : get_max_taps(problem, axis);
}

int32_t get_max_row_taps(const ResampleProblem& problem, int axis) {
  if (axis < 0) return 1;
  if (!problem.plan.axes[axis].filter) return kGroup;
  const Band band = problem.get_band(problem.plan.axes[axis]);
  return choose_row_table_kind(band) == TableKind::kSparseGroups
             ? kGroup * band.get_max_range_length(1)
             : band.get_max_range_length_with_ends(kGroup);
}

std::optional<TableParams> allocate_tables(Geometry& geometry, const ResampleProblem& problem,
                                           const ResampleRoles& roles,
                                           const LaunchContext& context) {
  const int64_t sample_count = problem.plan.samples.count;
  TableParams params{problem.transposed};
  TableAxis* axes[kMaxFilters];
  int64_t weight_vectors = kGroup;
  int64_t tap_ranges = 0;
  int64_t block_count = 0;
  int64_t row_taps = 0;
  // The row table is allocated first, since row_taps is indexed by its weight vectors.
  for (const auto& [a, axis] : {std::pair{roles.rows, &geometry.rows},
                                {roles.columns, &geometry.columns},
                                {roles.depth, &geometry.depth}}) {
    if (a < 0 || !problem.plan.axes[a].filter) continue;
    const Band band = problem.get_band(problem.plan.axes[a]);
    const bool has_device_scale = band.weights.filter().reads_tensors();
    const bool is_grouped = a == roles.rows && roles.groups_rows;
    const TableKind kind = is_grouped ? choose_row_table_kind(band) : TableKind::kIndices;
    const int32_t max_length = WeightLayout::count_weight_vectors(
        kind, is_grouped ? get_max_row_taps(problem, a) : get_max_taps(problem, a));
    const int32_t end_capacity = !problem.transposed ? 0
                                 : has_device_scale
                                     ? WeightLayout::count_weight_vectors(kind, band.src_size())
                                     : max_length;
    const WeightLayout layout(band, kind, end_capacity);
    const int64_t per_sample = has_device_scale ? compute_weight_vector_bound(band, layout, kind)
                                                : layout.count_total_vectors();
    // One thread per weight is fastest until the launch reaches kSaturatingBlockCount blocks.
    const int lane_bits =
        floor_log2_of_min(std::min<int64_t>(int64_t{8} * max_length - 1, kThreads),
                          kSaturatingBlockCount * kThreads / (sample_count * layout.tap_ranges));
    axes[params.count] = axis;
    params.tables[params.count++] = {band.weights.filter(),
                                     kind,
                                     lane_bits,
                                     static_cast<uint32_t>(block_count),
                                     end_capacity,
                                     static_cast<uint32_t>(weight_vectors),
                                     static_cast<uint32_t>(per_sample)};
    if (per_sample > get_max_offset() / 4) return std::nullopt;
    weight_vectors += sample_count * per_sample;
    tap_ranges += sample_count * layout.tap_ranges;
    block_count += ceil_div<int64_t>(layout.tap_ranges, kThreads >> lane_bits);
    if (kind == TableKind::kSparseGroups) row_taps = weight_vectors;
  }
  const int64_t weight_vector_bytes =
      problem.dtype == DType::kDouble ? sizeof(Vec4<double>) : sizeof(Vec4<float>);
  if (weight_vectors > get_max_offset() / 4) return std::nullopt;
  const int64_t bytes = weight_vectors * weight_vector_bytes + tap_ranges * sizeof(TapRange) +
                        row_taps * sizeof(int32_t);
  if (!is_small_table(problem, bytes)) return std::nullopt;

  geometry.weight_vectors = params.weight_vectors = context.allocate_workspace(bytes);
  auto* next = reinterpret_cast<TapRange*>(static_cast<char*>(params.weight_vectors) +
                                           weight_vectors * weight_vector_bytes);
  for (int t = 0; t < params.count; ++t) {
    axes[t]->tap_ranges = params.tables[t].tap_ranges = next;
    next += sample_count * axes[t]->count.value;
  }
  geometry.row_taps = params.row_taps = row_taps > 0 ? reinterpret_cast<int32_t*>(next) : nullptr;
  if (row_taps > 0) log_path("sparse_rows");
  params.sample_blocks = IntDivider(block_count);
  params.block_count = block_count * sample_count;
  return params;
}

bool write_tables(Geometry& geometry, const ResampleProblem& problem, const ResampleRoles& roles,
                  const LaunchContext& context) {
  std::optional<TableParams> params = allocate_tables(geometry, problem, roles, context);
  if (!params) return false;
  for (int t = 0; t < params->count; ++t)
    params->tables[t].sums =
        sum_wide_rows(params->tables[t].filter, problem.plan.samples.count, context);
  launch_kernel(problem.dtype == DType::kDouble ? resample_write_taps_kernel<double>
                                                : resample_write_taps_kernel<float>,
                params->block_count, kThreads, 0, context.stream, *params);
  return true;
}

void write_float_tables(const std::vector<TableParams>& batch, Stream stream) {
  launch_batches(resample_write_taps_batch_kernel, batch, kThreads, 0, stream);
}

}  // namespace torch_resize::cuda
