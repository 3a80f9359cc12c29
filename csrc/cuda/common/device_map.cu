#include "cuda/common/device_map.cuh"

namespace torch_resize::cuda {
namespace {

// The tables that one launch writes.
struct Tables {
  MapQuery query;
  int table_count = 0;
  IndexMap maps[kMaxAxes32];
  int32_t* starts[kMaxAxes32];
  uint32_t block_count;  // The number of blocks per sample.

  TR_INLINE int64_t get_length(int t) const {
    return query == MapQuery::kSource ? maps[t].out_size : maps[t].in_size;
  }
  TR_INLINE int64_t count_entries(int t) const {
    return get_length(t) * (query == MapQuery::kPreimage ? 2 : 1);
  }
};

// A block owns kThreads entries of one table, and a thread owns one entry. The grid is
// one-dimensional, and the sample is the slowest-varying coordinate of blockIdx.x.
__global__ void index_map_write_tables_kernel(const __grid_constant__ Tables tables) {
  const int64_t sample = blockIdx.x / tables.block_count;
  const int block = blockIdx.x % tables.block_count;
  const int t = block % tables.table_count;
  const int64_t i = int64_t{block / tables.table_count} * blockDim.x + threadIdx.x;
  if (i >= tables.get_length(t)) return;
  int32_t* const table = tables.starts[t] + sample * tables.count_entries(t);
  if (tables.query == MapQuery::kSource) {
    table[i] = tables.maps[t].get_source(static_cast<int32_t>(i), sample);
    return;
  }
  const Preimage preimage = tables.maps[t].get_preimage(static_cast<int32_t>(i), sample);
  if (tables.query == MapQuery::kInverse) {
    table[i] = preimage.count > 0 ? preimage.first : -1;
  } else {
    table[2 * i] = preimage.first;
    table[2 * i + 1] = preimage.count;
  }
}

void launch_write_tables(Tables tables, int64_t sample_count, Stream stream) {
  int64_t max_length = 0;
  for (int t = 0; t < tables.table_count; ++t)
    max_length = std::max(max_length, tables.get_length(t));
  tables.block_count =
      static_cast<uint32_t>(ceil_div<int64_t>(max_length, kThreads) * tables.table_count);
  launch_kernel(index_map_write_tables_kernel, tables.block_count * sample_count, kThreads, 0,
                stream, tables);
}

// Returns the DeviceMap that evaluates `query` for `map`. For Kind::kTable, the caller must set
// `table`.
DeviceMap make_device_map(const IndexMap& map, MapQuery query) {
  if (map.is_identity()) return {};
  const bool inverse = query == MapQuery::kInverse;
  DeviceMap device_map{DeviceMap::Kind::kTable, map.get_source_range().low,
                       map.get_source_range().high, inverse ? map.out_size : map.in_size,
                       inverse ? map.in_size : map.out_size};
  if (map.kind == IndexMap::Kind::kPeriodic) {
    device_map.kind = DeviceMap::Kind::kPeriodic;
    device_map.periodic = map.periodic;
  } else if (const auto affine = query == MapQuery::kSource ? make_fast_source(map)
                                                            : make_fast_preimage_begin(map)) {
    device_map.kind = inverse ? DeviceMap::Kind::kInverseAffine : DeviceMap::Kind::kAffine;
    device_map.affine = *affine;
  }
  return device_map;
}

// The grid is a single block, and a thread copies one LinearRange from the kernel parameter to
// device memory. A copy from host memory could not be captured in a CUDA graph.
__global__ void index_map_write_linear_ranges_kernel(const __grid_constant__ RunningSumRanges host,
                                                     LinearRange* linear_ranges) {
  linear_ranges[threadIdx.x] = host.linear_ranges[threadIdx.x];
}

}  // namespace

bool make_device_maps(const Plan& plan, MapQuery query, DeviceMap (&maps)[kMaxAxes32],
                      const LaunchContext& context) {
  constexpr int64_t kSmallBytes = 1 << 20;
  constexpr int64_t kMinRatio = 4;
  const auto is_table = [](const DeviceMap& device_map) {
    return device_map.kind == DeviceMap::Kind::kTable;
  };
  for (int a = 0; a < plan.rank; ++a) maps[a] = make_device_map(plan.axes[a].map, query);
  for (int a = 0; a < plan.rank; ++a) {
    constexpr const char* kNames[] = {nullptr, "map:affine", "map:affine", "map:periodic",
                                      "map:table"};
    if (plan.axes[a].is_mapped()) log_path(kNames[static_cast<int>(maps[a].kind)]);
  }
  if (std::none_of(maps, maps + plan.rank, is_table)) return true;

  Tables tables{query};
  int64_t bytes = 0;
  for (int a = 0; a < plan.rank; ++a) {
    if (!is_table(maps[a])) continue;
    tables.maps[tables.table_count] = plan.axes[a].map;
    bytes += tables.count_entries(tables.table_count++) * sizeof(int32_t);
  }
  const int64_t sample_count = plan.samples.count;
  if (sample_count * bytes >
          std::max(kSmallBytes, sample_count * (plan.dst_bytes() + plan.src_extent) / kMinRatio) ||
      sample_count * bytes > UINT32_MAX) {
    return false;
  }

  auto* next = static_cast<int32_t*>(context.allocate_workspace(sample_count * bytes));
  for (int a = 0, t = 0; a < plan.rank; ++a) {
    if (!is_table(maps[a])) continue;
    tables.starts[t] = next;
    maps[a].table = {next, static_cast<uint32_t>(tables.count_entries(t))};
    next += sample_count * tables.count_entries(t++);
  }
  launch_write_tables(tables, sample_count, context.stream);
  return true;
}

void write_source_table(const IndexMap& map, int64_t sample_count, int32_t* table, Stream stream) {
  launch_write_tables({MapQuery::kSource, 1, {map}, {table}}, sample_count, stream);
}

DirectMap make_device_direct_map(const IndexMap& map, const LaunchContext& context) {
  DirectMap direct = make_direct_map(map);
  const RunningSumRanges host(map);
  if (host.count == 0) return direct;
  auto* linear_ranges =
      static_cast<LinearRange*>(context.allocate_workspace(sizeof(host.linear_ranges)));
  launch_kernel(index_map_write_linear_ranges_kernel, 1, host.count, 0, context.stream, host,
                linear_ranges);
  direct.linear_ranges = linear_ranges;
  direct.linear_range_count = host.count;
  return direct;
}

}  // namespace torch_resize::cuda
