// The kernel that tiling.cuh describes.
#include "cuda/common/batch.cuh"
#include "cuda/resample/row_filter.cuh"
#include "cuda/resample/tiling.cuh"

namespace torch_resize::cuda {
namespace {

// A block's view of its tile. Shared memory holds the entries, the row groups' GroupTargets, their
// RowGroupSources, and the sums that are carried between stages, in this order.
//
// Only kIsGeneral supports a Store, and more than kMaxSerialTaps terms in the first phase. Those
// would make the variants with vector loads or a depth spill registers.
template <class T, bool kIsGeneral>
struct Tile {
  using Entry = Vec4<Acc<T>>;

  const TileParams& params;
  int sample;
  int first_row_group;
  int row_group_count;
  int first_column;
  int elements;     // The element count of one row of the tile in dst.
  int first_entry;  // The chunk's taps are elements [first_entry, end_entry) of a row of src.
  int end_entry;

  __device__ explicit Tile(const TileParams& params) : params(params) {
    const Geometry& geometry = params.geometry;
    const int block = params.chunk_count.get_quotient(blockIdx.x);
    sample = params.row_group_blocks.get_quotient(block);
    first_row_group = params.row_group_blocks.get_remainder(block) * params.row_group_count;
    row_group_count =
        std::min(params.sample_row_group_count - first_row_group, params.row_group_count);
    first_column = params.chunk_count.get_remainder(blockIdx.x) * params.columns;
    const int columns = std::min(geometry.columns.size - first_column, params.columns);
    elements = columns * geometry.channels.size;
    wait_for_grid_dependency();
    const TapRange left = get_column_tap_range(0);
    const TapRange right = get_column_tap_range(columns - 1);
    first_entry = std::min(left.first, right.first) * geometry.channels.size & -params.vector;
    end_entry =
        std::max(left.first + left.count, right.first + right.count) * geometry.channels.size;
    // Prevents out-of-bounds shared memory accesses if the host underestimated the tap count.
    if (!params.allows_stages) end_entry = std::min(end_entry, first_entry + params.entries);
  }

  __device__ TapRange get_column_tap_range(int column) const {
    const TableAxis& columns = params.geometry.columns;
    return load_struct(
        advance_pointer(columns.tap_ranges, sample * columns.size + first_column + column));
  }
  __device__ Entry* get_entries() const { return get_shared_memory<Entry>(); }
  __device__ GroupTarget* get_targets() const {
    return reinterpret_cast<GroupTarget*>(get_entries() + params.row_group_count * params.pitch);
  }
  __device__ RowGroupSource* get_sources() const {
    return reinterpret_cast<RowGroupSource*>(get_targets() + params.row_group_count);
  }
  __device__ Entry* get_partial_sums() const {
    return reinterpret_cast<Entry*>(get_sources() + params.row_group_count);
  }

  __device__ void locate_row_groups() const {
    const Geometry& geometry = params.geometry;
#pragma unroll 1
    for (int row_group = threadIdx.x; row_group < row_group_count; row_group += blockDim.x) {
      const int group = geometry.rows.count.get_remainder(first_row_group + row_group);
      const int remaining_index = geometry.rows.count.get_quotient(first_row_group + row_group);
      const int slice = geometry.depth.count.get_remainder(remaining_index);
      const TapRange rows = geometry.rows.get_tap_range<kGroup>(sample, group);
      const TapRange depth = geometry.depth.get_tap_range(sample, slice);
      const Offsets plane =
          geometry.compute_offsets(sample, geometry.depth.count.get_quotient(remaining_index));
      get_sources()[row_group] = {plane.src + int64_t{rows.first} * geometry.rows.src_stride, rows,
                                  depth};
      get_targets()[row_group] =
          GroupTarget::make_target(geometry,
                                   plane.dst + slice * geometry.depth.dst_stride +
                                       first_column * geometry.columns.dst_stride,
                                   group, rows, depth.filled);
      store_wide(get_entries()[row_group * params.pitch].values, Entry{});
    }
  }
};

// The first phase: filters rows of src into the entries from `first` on. A thread owns
// Reader::kCount entries of a row group at a time.
template <int kDepthTaps, class Reader, bool kKeepsConstants, class T, bool kIsGeneral>
__device__ void filter_rows(const Tile<T, kIsGeneral>& tile, int first) {
  constexpr int kCount = Reader::kCount;
  constexpr bool kVectors = std::is_empty_v<Reader>;
  const TileParams& params = tile.params;
  const Geometry& geometry = params.geometry;
#pragma unroll 1
  for (int item = threadIdx.x; item < tile.row_group_count * params.load_threads.value;
       item += blockDim.x) {
    const int row_group = params.load_threads.get_quotient(item);
    // Single elements are interleaved among the threads, so that a warp's loads coalesce.
    const int local_index = params.load_threads.get_remainder(item) * (kVectors ? kCount : 1);
    if (first + local_index >= tile.end_entry) continue;
    const RowGroupSource& source = tile.get_sources()[row_group];
    const TapRange rows = load_struct(&source.rows);
    const T* start = reinterpret_cast<const T*>(geometry.src) + source.offset;
    Reader reader;
    if constexpr (kVectors) {
      start += first + local_index;
    } else {
      const auto get_offset = [&](int k) {
        const int entry = std::min(first + k, tile.end_entry - 1);
        if (params.is_src_contiguous) return entry;
        return geometry.channels.count.get_quotient(entry) * geometry.columns.src_stride +
               geometry.channels.count.get_remainder(entry) * geometry.channels.src_stride;
      };
#pragma unroll
      for (int e = 0; e < kCount; ++e)
        reader.offsets[e] = get_offset(local_index + e * params.load_threads.value);
      reader.prefetched = get_offset(local_index * kCount);
    }

    GroupAccumulator<T, kCount, kKeepsConstants> accumulator;
    auto* const entries = tile.get_entries() + row_group * params.pitch;
    const auto get_entry = [&](int e) {
      return entries[kVectors ? get_padded_index(local_index) + e
                              : get_padded_index(local_index + e * params.load_threads.value)]
          .values;
    };
    const auto store_entries = [&](const GroupSums<T, kCount>& sums) {
#pragma unroll
      for (int e = 0; e < kCount; ++e) {
        store_wide(get_entry(e), Vec4<Acc<T>>{sums.rows[0].values[e], sums.rows[1].values[e],
                                              sums.rows[2].values[e], sums.rows[3].values[e]});
      }
    };
    if constexpr (kIsGeneral) {
      // The entries hold the total of the previous blocks of taps.
#pragma unroll 1
      for (int begin = 0;; begin += kMaxSerialTaps) {
        const int end = begin + std::min(rows.count - begin, int{kMaxSerialTaps});
        add_rows(accumulator, geometry, reader, InnerTaps<T, 0>(start), rows, begin, end);
#pragma unroll
        for (int k = 0; k < kGroup * kCount && begin > 0; ++k)
          accumulator.sums.rows[k % kGroup].values[k / kGroup] += get_entry(k / kGroup)[k % kGroup];
        if (end == rows.count) break;
        store_entries(accumulator.sums);
        accumulator.sums = {};
      }
    } else if constexpr (kDepthTaps == 0) {
      add_rows(accumulator, geometry, reader, InnerTaps<T, 0>(start), rows, 0, rows.count);
    } else {
      const TapRange depth = load_struct(&source.depth);
#pragma unroll 1
      for (int k = 0; k < depth.count; k += kDepthTaps) {
        add_rows(accumulator, geometry, reader,
                 InnerTaps<T, kDepthTaps>(geometry, start, depth, geometry.depth.src_stride, k, 1),
                 rows, 0, rows.count);
      }
    }
    store_entries(accumulator.get_sums());
  }
}

// Stores one element in each row of a row group.
template <class T, bool kIsGeneral>
__device__ void store_column(const Tile<T, kIsGeneral>& tile, int row_group,
                             const Vec4<Acc<T>>& sums, uint32_t filled, int32_t row_offset) {
  GroupSums<T, 1> result{{{sums.values[0]}, {sums.values[1]}, {sums.values[2]}, {sums.values[3]}}};
  const GroupTarget target = load_struct(tile.get_targets() + row_group);
  apply_fill(result, tile.params.geometry, target, filled);
  store_group<kIsGeneral>(result, tile.params.geometry, target, row_offset);
}

// The second phase, for register_taps > 0: filters entries into dst. A thread owns one element in
// several row groups, and keeps its weights in registers. It loads them before the barrier that
// ends the first phase.
template <int kTaps, bool kKeepsConstants, class T, bool kIsGeneral>
__device__ void filter_columns_from_registers(const Tile<T, kIsGeneral>& tile) {
  using S = Acc<T>;
  const TileParams& params = tile.params;
  const Geometry& geometry = params.geometry;
  const int element =
      std::min(params.dst_row_elements.get_remainder(threadIdx.x), tile.elements - 1);
  const int column = geometry.channels.count.get_quotient(element);
  const int channel = geometry.channels.count.get_remainder(element);
  const TapRange tap_range = tile.get_column_tap_range(column);
  const int first_entry = tap_range.first * geometry.channels.size + channel - tile.first_entry;
  S weights[kTaps];
  uint32_t padded_indices[kTaps];
#pragma unroll
  for (int k = 0; k < kTaps; k += 4) {
    const Vec4<S> weight_vector =
        k < tap_range.count ? geometry.load_weight_vector<S>(tap_range.weight_vector + k / 4)
                            : Vec4<S>{};
#pragma unroll
    for (int t = k; t < k + 4; ++t) {
      weights[t] = weight_vector.values[t - k];
      const uint32_t entry = first_entry + t * geometry.channels.size;
      padded_indices[t] =
          keep_in_register(weights[t] != 0 && entry < params.entries ? get_padded_index(entry) : 0);
    }
  }
  const int32_t row_offset =
      column * geometry.columns.dst_stride + channel * geometry.channels.dst_stride;
  __syncthreads();
  const int first_row_group = params.dst_row_elements.get_quotient(threadIdx.x);
  if (first_row_group >= params.concurrent_row_groups ||
      params.dst_row_elements.get_remainder(threadIdx.x) != element)
    return;
#pragma unroll 1
  for (int row_group = first_row_group; row_group < tile.row_group_count;
       row_group += params.concurrent_row_groups) {
    const Vec4<S>* const entries = tile.get_entries() + row_group * params.pitch;
    Vec4<S> sums{};
    CommonValues<S, kGroup, kKeepsConstants> common;
#pragma unroll
    for (int t = 0; t < kTaps; ++t) {
      const Vec4<S> entry = load_wide<4>(entries[padded_indices[t]].values);
#pragma unroll
      for (int r = 0; r < kGroup; ++r)
        sums.values[r] = fma(weights[t], entry.values[r], sums.values[r]);
      if (weights[t] != 0) common.add_taps(entry);
    }
    common.replace_sums(sums);
    store_column(tile, row_group, sums, tap_range.filled, row_offset);
  }
}

// The second phase, for register_taps == 0: filters the entries from `first` on into dst.
// 2^lane_bits threads own one element of one row group at a time, and read its weights from the
// table in each iteration. `common` carries a thread's CommonValues from one stage to the next.
template <class T, bool kIsGeneral, class Common>
__device__ void filter_columns_from_table(const Tile<T, kIsGeneral>& tile, int first,
                                          Common& common) {
  using S = Acc<T>;
  const TileParams& params = tile.params;
  const Geometry& geometry = params.geometry;
  const int channels = geometry.channels.size;
  const int lane_count = 1 << params.lane_bits;
  const int item_count = tile.row_group_count * params.dst_row_elements.value << params.lane_bits;
  const bool is_last = tile.end_entry - first <= params.entries;
  S* const partial_sums = tile.get_partial_sums()[threadIdx.x].values;
#pragma unroll 1
  for (int item = threadIdx.x; (item & -kWarpSize) < item_count; item += blockDim.x) {
    const int row_group = params.dst_row_elements.get_quotient(item >> params.lane_bits);
    const int element = params.dst_row_elements.get_remainder(item >> params.lane_bits);
    const bool exists = item < item_count && element < tile.elements;
    const int column = geometry.channels.count.get_quotient(element);
    const int channel = geometry.channels.count.get_remainder(element);
    const TapRange tap_range = exists ? tile.get_column_tap_range(column) : TapRange{};
    const Vec4<S>* const entries = tile.get_entries() + row_group * params.pitch;
    int begin = 0;
    int end = tap_range.count;
    if (first > tile.first_entry || !is_last) {
      begin = std::max(geometry.channels.count.get_quotient(first) - tap_range.first, 0) & -4;
      end = std::min(
          geometry.channels.count.get_quotient(first + params.entries) + 1 - tap_range.first, end);
    }
    Vec4<S> sums = first == tile.first_entry ? Vec4<S>{} : load_wide<4>(partial_sums);
    if (first == tile.first_entry) common = {};
#pragma unroll 1
    for (int k = begin + 4 * (item & (lane_count - 1)); k < end;) {
      Vec4<S> block_sums{};
#pragma unroll 1
      for (const int block_end = std::min(k + kMaxSerialTaps * lane_count, end); k < block_end;
           k += 4 * lane_count) {
        const Vec4<S> weights = geometry.load_weight_vector<S>(tap_range.weight_vector + k / 4);
        const int entry = (tap_range.first + k) * channels + channel - first;
#pragma unroll
        for (int t = 0; t < 4; ++t) {
          const uint32_t local_index = entry + t * channels;
          const bool is_tap = weights.values[t] != 0 && local_index < params.entries;
          const Vec4<S> terms =
              load_wide<4>(entries[is_tap ? get_padded_index(local_index) : 0].values);
          if (is_tap) common.add_taps(terms);
#pragma unroll
          for (int r = 0; r < kGroup; ++r)
            block_sums.values[r] = fma(weights.values[t], terms.values[r], block_sums.values[r]);
        }
      }
#pragma unroll
      for (int r = 0; r < kGroup; ++r) sums.values[r] += block_sums.values[r];
    }
    if (!is_last) return store_wide(partial_sums, sums);
#pragma unroll 1
    for (int bit = 1; bit < lane_count; bit *= 2) {
#pragma unroll
      for (int r = 0; r < kGroup; ++r) sums.values[r] += __shfl_xor_sync(~0U, sums.values[r], bit);
      common.merge_from_lane(bit);
    }
    if (!exists || (item & (lane_count - 1)) > 0) continue;
    common.replace_sums(sums);
    store_column(tile, row_group, sums, tap_range.filled,
                 column * geometry.columns.dst_stride + channel * geometry.channels.dst_stride);
  }
}

// A block owns a tile. The work assignment of its threads differs between the two phases.
// kDepthTaps is the number of depth taps that a thread loads at once, or 0 for a problem without a
// depth.
template <class T, int kDepthTaps, class Reader, bool kKeepsConstants>
__device__ __forceinline__ void resample_tile(const TileParams& params) {
  const Tile<T, kDepthTaps == 0 && !std::is_empty_v<Reader>> tile(params);
  tile.locate_row_groups();
  CommonValues<Acc<T>, kGroup, kKeepsConstants> common;
#pragma unroll 1
  for (int first = tile.first_entry;; first += params.entries) {
    __syncthreads();
    filter_rows<kDepthTaps, Reader, kKeepsConstants>(tile, first);
    if constexpr (sizeof(T) < sizeof(double)) {
      if (params.register_taps == 4) return filter_columns_from_registers<4, kKeepsConstants>(tile);
      if (params.register_taps == 8) return filter_columns_from_registers<8, kKeepsConstants>(tile);
      if (params.register_taps == 16)
        return filter_columns_from_registers<16, kKeepsConstants>(tile);
    }
    __syncthreads();
    filter_columns_from_table(tile, first, common);
    if (tile.end_entry - first <= params.entries) return;
  }
}

template <class T, int kDepthTaps, class Reader, bool kKeepsConstants>
constexpr int kMinBlocks =
    std::is_same_v<Reader, VectorReader<T, 4>> && kDepthTaps == 0 && !kKeepsConstants ? 3 : 2;

// A block owns a tile. A thread owns Reader::kCount entries of a row group at a time in the first
// phase, and one element of dst, or a subset of its taps, in the second.
template <class T, int kDepthTaps, class Reader, bool kKeepsConstants>
__global__ void __launch_bounds__(
    kMaxTileThreads,
    clamp_resident_blocks(kMaxTileThreads, kMinBlocks<T, kDepthTaps, Reader, kKeepsConstants>))
    resample_tiled_kernel(const __grid_constant__ TileParams params) {
  resample_tile<T, kDepthTaps, Reader, kKeepsConstants>(params);
}

// A block owns a tile of problem blockIdx.y, and its threads are assigned as in
// resample_tiled_kernel. All problems of a batch are forward.
template <class T>
__global__ void __launch_bounds__(kMaxTileThreads, 2)
    resample_tiled_batch_kernel(const __grid_constant__ Batch<TileParams> batch) {
  if (blockIdx.x < batch.get_block_item().block_count)
    resample_tile<T, 0, ElementReader<T>, kStoresAccumulator<T>>(batch.get_block_item());
}

template <class T, bool kKeepsConstants>
auto* choose_kernel(const TileParams& params) {
  const bool has_no_depth = params.geometry.depth.tap_ranges == nullptr;
  if constexpr (sizeof(T) < sizeof(double)) {
    using Vec4Reader = VectorReader<T, 4>;
    if (params.vector == 4) {
      return has_no_depth ? resample_tiled_kernel<T, 0, Vec4Reader, kKeepsConstants>
                          : resample_tiled_kernel<T, 4, Vec4Reader, kKeepsConstants>;
    }
  }
  return has_no_depth ? resample_tiled_kernel<T, 0, ElementReader<T>, kKeepsConstants>
                      : resample_tiled_kernel<T, 2, ElementReader<T>, kKeepsConstants>;
}

}  // namespace

void launch_resample_tiles(const TileParams& params, DType dtype, int thread_count,
                           int64_t shared_bytes, Stream stream) {
  auto* const kernel = visit_resample_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    return params.geometry.is_forward ? choose_kernel<T, kStoresAccumulator<T>>(params)
                                      : choose_kernel<T, false>(params);
  });
  launch_kernel<LaunchOrder::kProgrammatic>(kernel, params.block_count, thread_count, shared_bytes,
                                            stream, params);
}

void launch_resample_tiles(const std::vector<TileParams>& batch, DType dtype, int thread_count,
                           int64_t shared_bytes, Stream stream) {
  visit_resample_dtype(dtype, [&](auto zero) {
    if constexpr (sizeof(zero) < sizeof(double))
      launch_batches<LaunchOrder::kProgrammatic>(resample_tiled_batch_kernel<decltype(zero)>, batch,
                                                 thread_count, shared_bytes, stream);
  });
}

}  // namespace torch_resize::cuda
