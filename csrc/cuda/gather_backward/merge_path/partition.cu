#include "cuda/gather_backward/merge_path/partition.cuh"

namespace torch_resize::cuda {
namespace {

// Returns the first i in [low, high) at which the nondecreasing get_value(i) >= `target`, or
// `high`. It is an interpolation search, which converges faster than bisection on the linear part
// of a map. Every third probe bisects, which bounds the worst case.
template <class Value>
__device__ int32_t find_lower_bound(int64_t target, int32_t low, int32_t high,
                                    const Value& get_value) {
  if (low >= high) return low;
  int32_t below = low;
  int32_t above = high - 1;
  int64_t low_excess = get_value(below) - target;
  int64_t high_excess = get_value(above) - target;
  if (low_excess >= 0 || high_excess < 0) return low_excess >= 0 ? low : high;
#pragma unroll 1
  for (int probes = 0; above - below > 1; ++probes) {
    const float fraction =
        probes % 3 == 2 ? 0.5F : __fdividef(-0.5F - low_excess, high_excess - low_excess);
    const auto probe_offset =
        static_cast<int32_t>(fraction * static_cast<float>(above - below) + 0.5F);
    const int32_t probe = below + std::min(std::max(probe_offset, 1), above - below - 1);
    const int64_t excess = get_value(probe) - target;
    if (excess < 0) {
      below = probe, low_excess = excess;
    } else {
      above = probe, high_excess = excess;
    }
  }
  return above;
}

template <class Key>
__device__ Boundary find_boundary(const Partition& partition, int index, bool fills,
                                  const Key& get_key) {
  const int32_t n = partition.in_size;
  const int32_t m = partition.out_size;
  // Keys range from -1 to n, so output i is at merge path step i + get_key(i) + 1.
  const int64_t step = int64_t{index} * partition.step_count;
  const auto low = static_cast<int32_t>(std::clamp<int64_t>(step - n - 1, 0, m));
  const auto high = static_cast<int32_t>(std::min<int64_t>(step, m));
  const int32_t i =
      find_lower_bound(step, low, high, [&](int32_t i) { return int64_t{i} + get_key(i) + 1; });
  const int64_t j = step - i - 1;
  const auto clamped_key = static_cast<int32_t>(std::clamp<int64_t>(j, 0, n));
  if (j != clamped_key || j == n) {
    if (!fills) return {j < 0 ? 0 : m, clamped_key, -1};
  } else if (i == 0 || get_key(i - 1) < clamped_key) {
    return {i, clamped_key, -1};
  } else if (i == m || get_key(i) > clamped_key) {
    return {i, clamped_key + 1, -1};
  }
  const int32_t first = find_lower_bound(clamped_key, j < 0 ? i : 0, j < 0 ? m : i, get_key);
  if (j < 0 || j >= n || i - first <= partition.snap_distance) return {first, clamped_key, -1};
  return {i, clamped_key,
          static_cast<int32_t>((first + j + 1 + partition.snap_distance) / partition.step_count)};
}

struct PartitionProblems {
  struct Problem {
    Partition partition;
    DirectMap map;
  };

  Problem problems[kMaxPartitions];
  int count;
  uint32_t* counters;
  int64_t counter_stride;
};

// A thread owns one boundary or one entry of `preimage_begins`. A block owns consecutive items of
// partition blockIdx.x % all.count, and blockIdx.y is the sample.
__global__ void gather_backward_write_boundaries_kernel(
    const __grid_constant__ PartitionProblems all) {
  launch_dependent_grids();
  const Partition& partition = all.problems[blockIdx.x % all.count].partition;
  const DirectMap& direct = all.problems[blockIdx.x % all.count].map;
  const int64_t item = int64_t{blockIdx.x / all.count} * blockDim.x + threadIdx.x;
  // Boundaries and preimage start indices are assigned to different warps, to avoid divergence.
  const int64_t key_index = item - round_up(partition.chunk_count + 1, int{kWarpSize});
  const int32_t n = partition.in_size;
  if (item > partition.chunk_count &&
      (key_index < 0 || key_index > n || !partition.preimage_begins))
    return;
  const int64_t sample = blockIdx.y;
  if (all.counters && blockIdx.x == 0 && item == 0) all.counters[sample * all.counter_stride] = 0;
  const bool is_decreasing = direct.map.is_decreasing(sample);
  direct.visit_source_function(0, partition.out_size - 1, sample, [&](const auto get_source) {
    const auto get_key = [&](int32_t i) {
      return is_decreasing ? n - 1 - get_source(i) : get_source(i);
    };
    if (key_index >= 0) {
      partition.preimage_begins[sample * (int64_t{n} + 1) + key_index] =
          find_lower_bound(key_index, 0, partition.out_size, get_key);
      return;
    }
    Boundary boundary = find_boundary(partition, static_cast<int>(item), direct.map.fills, get_key);
    boundary.is_decreasing = is_decreasing;
    partition.boundaries[sample * (partition.chunk_count + 1) + item] = boundary;
  });
}

}  // namespace

Partition::Partition(const IndexMap& map, int32_t max_outputs, int32_t max_keys)
    : in_size(map.in_size), out_size(map.out_size) {
  // Avoid splitting segments of up to the average length, unless that would leave chunks half
  // empty.
  snap_distance = static_cast<int32_t>(std::clamp<int64_t>(
      ceil_div<int64_t>(out_size, in_size), std::min(max_outputs / 8, 8), max_outputs / 4));
  const int64_t total = int64_t{out_size} + in_size + 2;
  if (out_size > max_outputs || in_size > max_keys) {
    chunk_count = static_cast<int32_t>(
        ceil_div<int64_t>(total, std::min(max_outputs - snap_distance, max_keys - 1)));
  }
  step_count = static_cast<int32_t>(ceil_div<int64_t>(total, chunk_count));
}

void write_partitions(Partition* partitions, const IndexMap* maps, int count, bool preimage_begins,
                      int64_t sample_count, uint32_t* counters, int64_t counter_stride,
                      const LaunchContext& context) {
  constexpr int kBlockThreads = 2 * kWarpSize;
  PartitionProblems all{{}, count, counters, counter_stride};
  int64_t max_count = 0;
  for (int k = 0; k < count; ++k) {
    Partition& partition = partitions[k];
    const int64_t boundaries = partition.chunk_count + 1;
    const int64_t key_count = preimage_begins ? int64_t{partition.in_size} + 1 : 0;
    partition.boundaries = static_cast<Boundary*>(context.allocate_workspace(
        sample_count * (boundaries * sizeof(Boundary) + key_count * sizeof(int32_t))));
    if (preimage_begins) {
      partition.preimage_begins =
          reinterpret_cast<int32_t*>(partition.boundaries + sample_count * boundaries);
    }
    all.problems[k] = {partition, make_device_direct_map(maps[k], context)};
    max_count = std::max(max_count, round_up<int64_t>(boundaries, kWarpSize) + key_count);
  }
  launch_kernel(gather_backward_write_boundaries_kernel,
                {ceil_div<int64_t>(max_count, kBlockThreads) * count, sample_count}, kBlockThreads,
                0, context.stream, all);
}

}  // namespace torch_resize::cuda
