// Writes the tables of kernels.cuh, for a batch of problems in one launch.
#include <utility>

#include "cuda/fixed_point/kernels.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kTableThreads = 1024;

struct TableProblem {
  struct Axis {
    FixedPointFilter filter;
    FixedTable table;
    // A scratch buffer for the unrounded weights of each output. Null if they fit in shared memory.
    double* float_weights;
  } axes[2];
  int64_t block_count;
};

// Returns an odd pitch between the weights of consecutive outputs, which avoids bank conflicts.
TR_INLINE int32_t get_scratch_pitch(const FixedTable& table) {
  return table.max_tap_count | 1;
}

// A block owns the table of one axis and sample, and a thread owns every blockDim.x-th output.
__global__ void __launch_bounds__(kTableThreads)
    resample_fixed_point_write_taps_kernel(const __grid_constant__ Batch<TableProblem> batch) {
  launch_dependent_grids();
  const auto& [filter, all_samples, all_float_weights] =
      batch.get_block_item().axes[blockIdx.x % 2];
  if (blockIdx.x >= batch.get_block_item().block_count || all_samples.is_skipped()) return;
  int* const bits = get_shared_memory<int>();
  if (threadIdx.x == 0) *bits = filter.get_weight_bits(0);
  __syncthreads();

  const int64_t sample = blockIdx.x / 2;
  const FixedTable table = all_samples.select_sample(sample);
  const int64_t m = table.out_size;
  const int32_t pitch = get_scratch_pitch(table);
  double* const float_weights =
      all_float_weights ? all_float_weights + sample * m * pitch : get_shared_memory<double>() + 1;
  const FixedPointWeights exact(filter, sample);
  double max_weight =
      threadIdx.x < m ? exact.find_max_omitted_weight(threadIdx.x, std::min<int64_t>(blockDim.x, m),
                                                      float_weights + threadIdx.x * int64_t{pitch})
                      : 0;
  for (int64_t i = threadIdx.x; i < m; i += blockDim.x) {
    const auto output = static_cast<int32_t>(i);
    const IndexRange taps = table.all_taps[i] = exact.get_taps(output);
    max_weight = fmax(max_weight, exact.compute_weights(output, taps, float_weights + i * pitch));
  }
  atomicMin(bits, filter.get_weight_bits(max_weight));
  __syncthreads();

  for (int64_t i = threadIdx.x; i < m; i += blockDim.x) {
    const int32_t count = table.all_taps[i].count;
    const double* const __restrict__ output_weights = float_weights + i * pitch;
    int32_t* const __restrict__ weights = table.all_weights + i;
    for (int32_t k = 0; k < table.max_tap_count; ++k)
      weights[k * m] = k < count ? FixedPointWeights::quantize_weight(output_weights[k], *bits) : 0;
  }
  if (threadIdx.x == 0) *table.all_bits = *bits;
}

// Allocates arrays from `workspace`. If `workspace` is null, it only computes their total size.
class WorkspaceAllocator {
 public:
  explicit WorkspaceAllocator(void* workspace) : start_(reinterpret_cast<uintptr_t>(workspace)) {}

  int64_t bytes() const { return bytes_; }
  int64_t shared_bytes() const { return shared_bytes_; }

  TableProblem allocate_tables(const FixedPointProblem& problem) {
    const int64_t sample_count = problem.per_sample ? problem.image_count : 1;
    return {{allocate_tables(problem.height, sample_count),
             allocate_tables(problem.width, sample_count)},
            2 * sample_count};
  }

 private:
  TableProblem::Axis allocate_tables(const FixedPointFilter& filter, int64_t sample_count) {
    if (filter.is_skipped()) return {filter, FixedTable::make_identity(filter.in_size), nullptr};
    const int64_t output_count = sample_count * filter.out_size;
    const int32_t taps = filter.get_max_tap_count();
    const FixedTable table{allocate_array<IndexRange>(output_count),
                           allocate_array<int32_t>(output_count * taps),
                           allocate_array<int32_t>(sample_count),
                           filter.in_size,
                           filter.out_size,
                           taps};
    const int64_t float_weights = int64_t{filter.out_size} * get_scratch_pitch(table);
    const int64_t shared_bytes = (float_weights + 1) * sizeof(double);
    if (shared_bytes > max_shared_bytes_)
      return {filter, table, allocate_array<double>(sample_count * float_weights)};
    shared_bytes_ = std::max(shared_bytes_, shared_bytes);
    return {filter, table, nullptr};
  }

  template <class T>
  T* allocate_array(int64_t count) {
    const int64_t offset =
        std::exchange(bytes_, bytes_ + round_up<int64_t>(count * sizeof(T), kMaxWordBytes));
    return reinterpret_cast<T*>(start_ + offset);
  }

  uintptr_t start_;
  int64_t bytes_ = 0;
  int64_t shared_bytes_ = sizeof(int);
  int64_t max_shared_bytes_ = get_max_shared_bytes();
};

}  // namespace

std::vector<TabledProblem> write_fixed_tables(const std::vector<FixedPointProblem>& problems,
                                              const LaunchContext& context) {
  WorkspaceAllocator size_counter(nullptr);
  for (const FixedPointProblem& problem : problems) size_counter.allocate_tables(problem);
  WorkspaceAllocator allocator(context.allocate_workspace(size_counter.bytes()));
  std::vector<TableProblem> tables;
  std::vector<TabledProblem> tabled;
  int32_t output_count = 1;
  for (const FixedPointProblem& problem : problems) {
    const auto& [height, width] = tables.emplace_back(allocator.allocate_tables(problem)).axes;
    tabled.push_back({problem.dst, problem.src, height.table, width.table, problem.image_count,
                      problem.plane_count, problem.channel_count, problem.width.fixed_point_mode,
                      filters_height_first(problem.height, problem.width), problem.per_sample,
                      get_opencv_block_area(problem.height, problem.width), problem.store});
    output_count = std::max({output_count, problem.height.out_size, problem.width.out_size});
  }
  launch_batches(resample_fixed_point_write_taps_kernel, tables,
                 round_up(std::min(output_count, kTableThreads), kWarpSize),
                 allocator.shared_bytes(), context.stream);
  return tabled;
}

}  // namespace torch_resize::cuda
