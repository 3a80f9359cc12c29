// Writes the tables of sliding_window.cuh, all in one launch.
#include "cuda/common/indexer.cuh"
#include "cuda/resample/streaming/sliding_window.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kWindowTableThreads = 128;

struct WindowTableParams {
  struct Table {
    Filter filter;
    const RowSum* sums;
    char* entries;
  };

  Table tables[kMaxFilters];
  bool transposed;
  IntDivider taps;         // The number of taps per index.
  IntDivider block_count;  // The number of blocks per sample.
  int entry_bytes;
};

// A thread owns one weight, and a block owns consecutive weights of one sample in table blockIdx.y.
__global__ void __launch_bounds__(kWindowTableThreads)
    resample_write_window_taps_kernel(const __grid_constant__ WindowTableParams params) {
  launch_dependent_grids();
  const WindowTableParams::Table& table = params.tables[blockIdx.y];
  uint32_t sample = blockIdx.x;
  uint32_t index = params.block_count.pop_remainder(sample) * blockDim.x + threadIdx.x;
  const int t = params.taps.pop_remainder(index);
  const int taps = params.taps.value;
  const Band band{Weights(table.filter, sample), params.transposed};
  if (index >= band.dst_size()) return;
  const IndexRange range = band.get_src_range(index, index);
  const int first = std::max(std::min(range.first, band.src_size() - taps), 0);
  const RowSum* const sums = table.sums ? table.sums + sample * table.filter.out_size() : nullptr;
  const bool is_tap = first + t >= range.first && first + t < range.end();
  float weight = is_tap ? static_cast<float>(band.compute_entry(index, first + t, sums)) : 0;
  const bool is_filled = band.is_filled(index);
  if (taps == 2 && !params.transposed) {
    float other = __shfl_xor_sync(3U << (threadIdx.x % kWarpSize & ~1U), weight, 1);
    t == 0 ? round_to_unit_sum(weight, other) : round_to_unit_sum(other, weight);
  }
  auto* const entry = reinterpret_cast<WindowTaps<kMaxWindowTaps>*>(
      table.entries + (sample * band.dst_size() + index) * params.entry_bytes);
  entry->weights[t] = is_filled ? 0 : weight;
  if (t > 0) return;
  entry->first = first;
  entry->is_filled = is_filled;
}

}  // namespace

bool write_window_tables(WindowParams& params, const ResampleProblem& problem,
                         const ResampleRoles& roles, int taps, const LaunchContext& context) {
  const int filter_count = problem.plan.count_mapped_axes(0, problem.plan.rank);
  const int axes[] = {roles.columns, roles.rows, roles.depth};
  const int64_t sample_count = problem.plan.samples.count;
  int64_t index_count = 0;
  int64_t max_length = 0;
  for (int f = 0; f < filter_count; ++f) {
    index_count += problem.plan.axes[axes[f]].size;
    max_length = std::max(max_length, problem.plan.axes[axes[f]].size);
  }
  const int entry_bytes = get_window_entry_bytes(taps);
  const int64_t bytes = sample_count * index_count * entry_bytes;
  if (bytes >= get_max_offset() || !is_small_table(problem, bytes)) return false;

  WindowTableParams table{{},
                          problem.transposed,
                          IntDivider(taps),
                          IntDivider(ceil_div<int64_t>(max_length * taps, kWindowTableThreads)),
                          entry_bytes};
  auto* next = static_cast<char*>(context.allocate_workspace(bytes));
  for (int f = 0; f < filter_count; ++f) {
    const Axis& axis = problem.plan.axes[axes[f]];
    table.tables[f] = {*axis.filter, sum_wide_rows(*axis.filter, sample_count, context), next};
    params.axes[f].table = next;
    next += sample_count * axis.size * entry_bytes;
  }
  launch_kernel(resample_write_window_taps_kernel,
                {table.block_count.value * sample_count, filter_count}, kWindowTableThreads, 0,
                context.stream, table);
  return true;
}

}  // namespace torch_resize::cuda
