// Writes the LerpTables that lerp.cuh declares.
#include "cuda/fused/lerp.cuh"

namespace torch_resize::cuda {
namespace {

template <class S>
struct TableParams {
  LerpAxis axes[3];
  LerpTable<S> tables[3];
};

// A thread owns one output, and the intervals that begin at it. A block owns kThreads consecutive
// outputs of axis blockIdx.y.
template <class S>
__global__ void __launch_bounds__(kThreads)
    resample_write_lerps_kernel(const __grid_constant__ TableParams<S> params) {
  launch_dependent_grids();
  const LerpAxis& axis = params.axes[blockIdx.y];
  const LerpTable<S>& table = params.tables[blockIdx.y];
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i > table.out_size) return;
  const int32_t previous_low = i > 0 ? axis.compute_lerp<S>(i - 1).low : -1;
  const int32_t current_low =
      i < table.out_size ? (table.lerps[i] = axis.compute_lerp<S>(i)).low : table.in_size;
  for (int32_t interval = previous_low; interval < current_low; ++interval)
    table.intervals[interval + 1] = static_cast<int32_t>(i);
}

}  // namespace

template <class S>
LerpGeometry<S> write_lerp_tables(const LerpProblem& problem, const LaunchContext& context) {
  TableParams<S> params{{problem.depth, problem.rows, problem.columns}};
  int64_t output_count = 0;
  int64_t intervals = 0;
  int64_t max_out_size = 0;
  for (const LerpAxis& axis : params.axes) {
    output_count += axis.out_size();
    intervals += int64_t{axis.in_size()} + 1;
    max_out_size = std::max<int64_t>(max_out_size, axis.out_size());
  }
  auto* lerps = static_cast<Lerp<S>*>(
      context.allocate_workspace(output_count * sizeof(Lerp<S>) + intervals * sizeof(int32_t)));
  auto* starts = reinterpret_cast<int32_t*>(lerps + output_count);
  for (int a = 0; a < 3; ++a) {
    const LerpAxis& axis = params.axes[a];
    params.tables[a] = {lerps, starts, axis.in_size(), axis.out_size()};
    lerps += axis.out_size();
    starts += int64_t{axis.in_size()} + 1;
  }
  launch_kernel(resample_write_lerps_kernel<S>, {max_out_size / kThreads + 1, 3}, kThreads, 0,
                context.stream, params);
  return {problem.src,      problem.sample_count, problem.class_count, problem.src_plane_size(),
          params.tables[0], params.tables[1],     params.tables[2]};
}

template LerpGeometry<float> write_lerp_tables(const LerpProblem&, const LaunchContext&);
template LerpGeometry<double> write_lerp_tables(const LerpProblem&, const LaunchContext&);

}  // namespace torch_resize::cuda
