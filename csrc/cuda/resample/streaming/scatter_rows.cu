// The kernel that scatter_rows.cuh describes.
#include "cuda/resample/row_filter.cuh"
#include "cuda/resample/streaming/scatter_rows.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kCount = kScatterElementsPerThread;

__device__ SharedAddress get_entry(const ScatterParams& params, SharedAddress shared,
                                   uint32_t index) {
  return shared + kFirstEntryOffset +
         (index + (index >> params.padding_shift)) * sizeof(Vec4<float>);
}

// Transposes the tile's part of the row table into shared memory. The weight of a row of src in row
// r of the tile is at index r % kTargets of its vector. The weights must be zeroed.
template <class T, int kTargets>
__device__ void transpose_row_table(const ScatterParams& params, SharedAddress shared,
                                    const StreamTile& tile, IndexRange src_rows) {
  const Geometry& geometry = params.tiling.geometry;
  float* const weights = to_pointer<float>(shared + params.weights_offset);
#pragma unroll 1
  for (int item = threadIdx.x;
       item < round_up(tile.rows.count, int{kGroup}) << params.row_lane_bits; item += blockDim.x) {
    const int row = item >> params.row_lane_bits;
    const int lane = item - (row << params.row_lane_bits);
    const TapRange range = row < tile.rows.count
                               ? geometry.rows.get_tap_range(tile.sample, tile.rows.first + row)
                               : TapRange{};
    // The clamps prevent out-of-bounds shared memory accesses if `row_bounds` is incorrect.
    const int first = std::clamp(range.first - src_rows.first, 0, src_rows.count);
    const int count = range.filled ? 0 : std::min(range.count, src_rows.count - first);
    if (lane == 0) {
      to_pointer<ScatterRow>(shared + params.rows_offset)[row] = {
          static_cast<int16_t>(first), static_cast<int16_t>(count > 0 ? first + count : 0),
          range.filled};
    }
#pragma unroll 1
    for (int k = 4 * lane; k < count; k += 4 << params.row_lane_bits) {
      const Vec4<float> vector = geometry.load_weight_vector<float>(range.weight_vector + k / 4);
#pragma unroll
      for (int t = 0; t < 4; ++t) {
        if (k + t < count)
          weights[(first + k + t) * kTargets + row % kTargets] =
              vector.values[t] * kFirstWeightScale<T>;
      }
    }
  }
}

// Writes the ScatterColumn of each element of a row of the tile.
__device__ void locate_columns(const ScatterParams& params, SharedAddress shared,
                               const StreamTile& tile, IndexRange src_columns) {
  const Geometry& geometry = params.tiling.geometry;
#pragma unroll 2
  for (int item = threadIdx.x; item < tile.plane_count * tile.elements.count; item += blockDim.x) {
    // If plane_count > 1, the tile spans the full row width.
    uint32_t plane = item;
    uint32_t column = tile.elements.first + params.dst_elements.pop_remainder(plane);
    const int channel = geometry.channels.count.pop_remainder(column);
    const TapRange range = load_struct(
        advance_pointer(geometry.columns.tap_ranges, tile.sample * geometry.columns.size + column));
    const int first = std::clamp(range.first - src_columns.first, 0, src_columns.count - 1);
    to_pointer<ScatterColumn>(shared + params.columns_offset)[item] = {
        static_cast<int32_t>(plane * params.src_elements.value + first * geometry.channels.size +
                             channel),
        static_cast<uint16_t>(std::min(range.count, src_columns.count - first)), range.filled,
        range.weight_vector,
        static_cast<int32_t>(plane * params.tiling.dst_plane_stride +
                             column * geometry.columns.dst_stride +
                             channel * geometry.channels.dst_stride)};
  }
}

// Filters the columns of the entries into a group of rows of dst. 2^lane_bits threads own one
// element at a time.
template <class T, bool kKeepsConstants>
__device__ void filter_columns(const ScatterParams& params, SharedAddress shared, int element_count,
                               const GroupTarget& target) {
  const Geometry& geometry = params.tiling.geometry;
  const int lane_count = 1 << params.lane_bits;
  const uint32_t lane = threadIdx.x & (lane_count - 1);
#pragma unroll 1
  for (int first = 0; first < element_count; first += blockDim.x >> params.lane_bits) {
    const int element = first + (threadIdx.x >> params.lane_bits);
    ScatterColumn column{};
    if (element < element_count)
      column = load_shared<ScatterColumn>(shared + params.columns_offset +
                                          element * sizeof(ScatterColumn));
    Vec4<float> sums{};
    Vec4<uint32_t> first_tap{};
    Vec4<uint32_t> differences{};  // The bits in which any tap differs from the first.
    if constexpr (kKeepsConstants)
      first_tap = load_shared<Vec4<uint32_t>>(get_entry(params, shared, column.first_entry));
#pragma unroll 1
    for (uint32_t k = 4 * lane; k < column.tap_count; k += 4 * lane_count) {
      const Vec4<float> weights = geometry.load_weight_vector<float>(column.weight_vector + k / 4);
#pragma unroll
      for (int t = 0; t < 4; ++t) {
        const bool is_tap = weights.values[t] != 0;
        const auto taps = load_shared<Vec4<float>>(
            is_tap
                ? get_entry(params, shared, column.first_entry + (k + t) * geometry.channels.size)
                : shared + kZeroEntryOffset);
#pragma unroll
        for (int r = 0; r < kGroup; ++r) {
          sums.values[r] = fma(weights.values[t], taps.values[r], sums.values[r]);
          if (is_tap)
            differences.values[r] |= bit_cast<uint32_t>(taps.values[r]) ^ first_tap.values[r];
        }
      }
    }
    uint32_t varying_rows = 0;
#pragma unroll
    for (int r = 0; r < kGroup; ++r) varying_rows |= (differences.values[r] != 0) << r;
#pragma unroll 1
    for (int bit = 1; bit < lane_count; bit *= 2) {
#pragma unroll
      for (int r = 0; r < kGroup; ++r) sums.values[r] += __shfl_xor_sync(~0U, sums.values[r], bit);
      if constexpr (kKeepsConstants) varying_rows |= __shfl_xor_sync(~0U, varying_rows, bit);
    }
    if (element < element_count && lane == 0) {
      GroupSums<T, 1> results;
#pragma unroll
      for (int r = 0; r < kGroup; ++r) {
        const bool is_constant = kKeepsConstants && !column.filled && (varying_rows >> r & 1) == 0;
        results.rows[r].values[0] = is_constant ? bit_cast<float>(first_tap.values[r])
                                                : sums.values[r] * kLastWeightScale<T>;
      }
      apply_fill(results, geometry, target, column.filled);
      store_group<true>(results, geometry, target, column.dst_offset);
    }
  }
}

// A block owns a tile. While it adds rows, a thread owns kCount elements of each row of src.
template <class T, int kTargets, bool kKeepsConstants>
__global__ void __launch_bounds__(kMaxScatterThreads,
                                  get_min_blocks(kMaxScatterThreads,
                                                 get_scatter_registers(kTargets, kKeepsConstants)))
    resample_scatter_rows_kernel(const __grid_constant__ ScatterParams params) {
  using Weights = AlignedVector<float, kTargets>;
  const Geometry& geometry = params.tiling.geometry;
  const StreamTile tile(params.tiling);
  const IndexRange src_rows = params.row_bounds.get_src_range(tile.rows.first, tile.rows.end() - 1);
  const IndexRange src_columns = params.loader.layout.has_contiguous_rows
                                     ? IndexRange{0, params.column_bounds.src_size()}
                                     : tile.get_src_columns(geometry, params.column_bounds);
  const T* const src = reinterpret_cast<const T*>(geometry.src) + tile.origin.src +
                       int64_t{src_rows.first} * geometry.rows.src_stride;
  const SharedAddress shared = get_shared_address();
  RowLoader loader(params.loader, shared,
                   make_streamed_rows(src, geometry, src_columns, tile.plane_count),
                   {0, src_rows.count});

  int32_t offsets[kCount];
#pragma unroll
  for (int e = 0; e < kCount; ++e) {
    uint32_t plane = threadIdx.x + e * blockDim.x;
    const int element = std::min(params.src_elements.pop_remainder(plane),
                                 src_columns.count * geometry.channels.size - 1);
    offsets[e] = keep_in_register(std::min<int>(plane, tile.plane_count - 1) *
                                      params.loader.layout.segment_pitch +
                                  element * int{sizeof(T)});
  }
  Weights* const row_weights = to_pointer<Weights>(shared + params.weights_offset);
#pragma unroll 1
  for (int row = threadIdx.x; row < src_rows.count; row += blockDim.x) row_weights[row] = {};
  __syncthreads();
  wait_for_grid_dependency();
  transpose_row_table<T, kTargets>(params, shared, tile, src_rows);
  locate_columns(params, shared, tile, src_columns);
  if (threadIdx.x == 0) *to_pointer<Vec4<float>>(shared + kZeroEntryOffset) = {};
  __syncthreads();

  // The partial sums of the current group, and of the first rows of the next one.
  float sums[kGroup + kTargets - 1][kCount] = {};
  // Element e has been equal to values[e] in every row of src since row run_starts[e].
  float values[kCount] = {};
  int run_starts[kCount] = {};
  int src_row = 0;
#pragma unroll 1
  for (int first_row = 0; first_row < tile.rows.count; first_row += kGroup) {
    GroupTarget target{
        tile.origin.dst + int64_t{tile.rows.first + first_row} * geometry.rows.dst_stride,
        std::min(tile.rows.count - first_row, int{kGroup}), 0};
#pragma unroll
    for (int r = 0; r < kGroup; ++r) {
      const ScatterRow row = load_shared<ScatterRow>(shared + params.rows_offset +
                                                     (first_row + r) * sizeof(ScatterRow));
      target.filled |= row.filled << r;
#pragma unroll 1
      for (; src_row < row.end; ++src_row) {
        const SharedAddress address = loader.get_row(src_row);
        const Weights weights =
            load_shared<Weights>(shared + params.weights_offset + src_row * sizeof(Weights));
#pragma unroll
        for (int e = 0; e < kCount; ++e) {
          const float value =
              upcast_scaled(load_shared<AlignedVector<T, 1>>(address + offsets[e])).values[0];
          if (kKeepsConstants && value != values[e]) run_starts[e] = src_row;
          values[e] = value;
        }
#pragma unroll
        for (int t = r; t < r + kTargets; ++t) {
          const float weight = weights.values[t % kTargets];
          if (sizeof(T) > 1 && weight == 0) continue;
#pragma unroll
          for (int e = 0; e < kCount; ++e) sums[t][e] = fma(weight, values[e], sums[t][e]);
        }
      }
      if (kKeepsConstants && !row.filled) {
#pragma unroll
        for (int e = 0; e < kCount; ++e)
          sums[r][e] = run_starts[e] <= row.first ? values[e] : sums[r][e];
      }
    }
    __syncthreads();
#pragma unroll
    for (int e = 0; e < kCount; ++e) {
      store_wide(to_pointer<float>(get_entry(params, shared, threadIdx.x) + e * params.entry_step),
                 Vec4<float>{sums[0][e], sums[1][e], sums[2][e], sums[3][e]});
#pragma unroll
      for (int r = 0; r < kGroup + kTargets - 1; ++r)
        sums[r][e] = r < kTargets - 1 ? sums[kGroup + r][e] : 0;
    }
    __syncthreads();
    filter_columns<T, kKeepsConstants>(params, shared, tile.plane_count * tile.elements.count,
                                       target);
  }
  loader.wait_for_remaining_loads();
}

template <class T, bool kKeepsConstants>
auto* choose_kernel(int target_count) {
  return target_count == 2 ? resample_scatter_rows_kernel<T, 2, kKeepsConstants>
                           : resample_scatter_rows_kernel<T, 4, kKeepsConstants>;
}

}  // namespace

void launch_scatter_rows(const ScatterLaunch& launch, const ResampleProblem& problem,
                         Stream stream) {
  visit_resample_dtype(problem.dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (sizeof(T) < sizeof(double)) {
      launch_kernel<LaunchOrder::kProgrammatic>(
          problem.transposed ? choose_kernel<T, false>(launch.target_count)
                             : choose_kernel<T, kStoresAccumulator<T>>(launch.target_count),
          launch.params.tiling.count_blocks(problem.plan.samples.count), launch.thread_count,
          launch.shared_bytes, stream, launch.params);
    }
  });
}

}  // namespace torch_resize::cuda
