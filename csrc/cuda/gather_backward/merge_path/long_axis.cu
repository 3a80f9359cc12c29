// The merge path backward of one mapped axis with fewer than kMinRowsForColumnTable rows, where a
// table of the axis would be as large as the data. params.cuh describes its tiles.
#include "cuda/gather_backward/merge_path/tile.cuh"

namespace torch_resize::cuda {
namespace {

// The number of sums whose loads a thread has in flight together.
constexpr int kUnroll = 4;

// The preimage [begin, end) of a key, relative to the first output of its chunk.
struct alignas(4) ShortRange {
  // A flag in `end` for a split segment. It makes the range longer than kShortSegment.
  static constexpr uint16_t kSplit = 1 << 15;

  uint16_t begin;
  uint16_t end;
};

// Writes the preimage of each key of `chunk` to `ranges`. A thread evaluates `map` for
// kOutputsPerThread consecutive outputs at a time.
__device__ void compute_preimage_ranges(const DirectMap& map, const Partition& partition,
                                        const Chunk& chunk, ShortRange* ranges) {
  constexpr int kOutputsPerThread = 6;
  constexpr int kPerWord = kMaxWordBytes / sizeof(ShortRange);
#pragma unroll 2
  for (int k = threadIdx.x; k * kPerWord < chunk.key_count; k += blockDim.x)
    reinterpret_cast<uint4*>(ranges)[k] = {};
  __syncthreads();
  if (chunk.output_count == 0) return;
  const int last = chunk.output_count - 1;
  const int first_source = partition.get_key_source(chunk, chunk.first_key);
  map.visit_source_function(
      chunk.first_output, chunk.first_output + last, blockIdx.y, [&](const auto get_source) {
        const auto get_range = [&](int i) {
          return ranges + abs(get_source(chunk.first_output + i) - first_source);
        };
#pragma unroll 1
        for (int first = threadIdx.x * kOutputsPerThread; first <= last;
             first += blockDim.x * kOutputsPerThread) {
          ShortRange* previous = get_range(first);
#pragma unroll
          for (int k = 1; k <= kOutputsPerThread; ++k) {
            ShortRange* current = get_range(std::min(first + k, last));
            if (current != previous) current->begin = previous->end = first + k;
            previous = current;
          }
          if (first + kOutputsPerThread > last) previous->end = last + 1;
        }
      });
  __syncthreads();
  if (chunk.split_start_chunk < 0 && !chunk.is_split_at_end) return;
  if (threadIdx.x == 0 && chunk.split_start_chunk >= 0) ranges[0].end |= ShortRange::kSplit;
  if (threadIdx.x == 0 && chunk.is_split_at_end)
    ranges[chunk.key_count - 1].end |= ShortRange::kSplit;
  __syncthreads();
}

// A block owns a chunk of the axis in all rows, and first writes the preimages of its keys to
// shared memory. A thread then owns kUnroll elements of dst at a time, kWarpSize apart. A full warp
// reduces each segment that is split or has more than kShortSegment terms.
template <class T, bool kChannels>
__global__ void __launch_bounds__(kThreads, clamp_resident_blocks(kThreads, 5))
    gather_backward_long_kernel(const __grid_constant__ MergePathParams params,
                                const __grid_constant__ DirectMap map) {
  using Sum = Accumulator<T, 1>;
  __shared__ __align__(16) ShortRange ranges[kLongChunk];
  const MergePathTile tile(params, blockIdx.x);
  launch_dependent_grids();
  const uint32_t stride = params.columns.src_stride;
  const auto get_src_row = [&](int row) {
    return reinterpret_cast<const char*>(tile.get_src_pointer<T>(params) +
                                         row * params.rows.src_stride);
  };
  const auto prefetch_row = [&](int row) {
    if (row >= tile.rows.key_count || stride > 2 * tile.channel_count) return;
    prefetch_in_block(get_src_row(row), tile.columns.output_count * stride * sizeof(T));
  };
  prefetch_row(0);
  tile.append_if_split(params);
  compute_preimage_ranges(map, params.partitions[MergePathParams::kColumns], tile.columns, ranges);

  const IntDivider& channels = params.channels.per_tile;
  const int item_count = tile.columns.key_count * channels.value;
  const int lane = threadIdx.x % kWarpSize;
  const auto get_coordinate = [&](int item) {
    return kChannels
               ? TileRowCoordinate{0, channels.get_quotient(item), channels.get_remainder(item)}
               : TileRowCoordinate{0, item, 0};
  };
  // Returns the term count of `item` and sets `offset` to its first term, or returns -1 if `item`
  // is out of bounds.
  const auto lookup_term_count = [&](int item, uint32_t& offset) {
    const TileRowCoordinate coordinate_in_row = get_coordinate(item);
    if (item >= item_count || (kChannels && coordinate_in_row.channel >= tile.channel_count))
      return -1;
    const auto range =
        bit_cast<ShortRange>(reinterpret_cast<const uint32_t*>(ranges)[coordinate_in_row.column]);
    offset = range.begin * stride + coordinate_in_row.channel * params.channels.src_stride;
    return range.end - range.begin;
  };
#pragma unroll 1
  for (int row = 0; row < tile.rows.key_count; ++row) {
    prefetch_row(row + 1);
    const char* const src = keep_in_register(get_src_row(row));
    T* const dst = keep_in_register(tile.get_dst_pointer<T>(params) + row * tile.dst_row_step);
#pragma unroll 1
    for (int first = (threadIdx.x - lane) * kUnroll; first < item_count;
         first += kUnroll * blockDim.x) {
      uint32_t offsets[kUnroll] = {};
      int terms[kUnroll];
      int max_count = 0;
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        terms[u] = lookup_term_count(first + u * kWarpSize + lane, offsets[u]);
        max_count = std::max(max_count, terms[u]);
      }
      if (__any_sync(~0U, max_count > kShortSegment)) {
#pragma unroll 1
        for (int start = first; start < first + kUnroll * kWarpSize; start += kWarpSize) {
          uint32_t offset = 0;
          for_each_flagged_lane(
              lookup_term_count(start + lane, offset) > kShortSegment, [&](int owner) {
                const int count = lookup_term_count(start + owner, offset);
                Sum sum;
#pragma unroll 8
                for (int k = lane; k < count % ShortRange::kSplit; k += kWarpSize) {
                  sum.sums.values[0] += upcast_to_acc(load_global<T>(src, offset + k * stride));
                }
                sum.reduce_across_lanes(kWarpBits);
                const TileRowCoordinate coordinate_in_row = get_coordinate(start + owner);
                const bool starts =
                    coordinate_in_row.column > 0 || tile.columns.split_start_chunk < 0;
                if (lane == 0 && count < ShortRange::kSplit) {
                  dst[tile.get_dst_offset(params, coordinate_in_row)] = sum.round_sums().values[0];
                } else if (lane == 0) {
                  tile.get_partials<T>(params)[tile.get_column_partial_index(
                      params, starts, row, coordinate_in_row.channel)] = sum.sums.values[0];
                }
              });
        }
        max_count = 0;
#pragma unroll
        for (int u = 0; u < kUnroll; ++u) {
          if (terms[u] > kShortSegment) terms[u] = -1;
          max_count = std::max(max_count, terms[u]);
        }
      }

      Acc<T> sums[kUnroll] = {};
#pragma unroll 1
      for (int k = 0; k < max_count; k += 2) {
        T left[kUnroll] = {};
        T right[kUnroll] = {};
#pragma unroll
        for (int u = 0; u < kUnroll; ++u) {
          if (k < terms[u]) left[u] = load_global<T>(src, offsets[u]);
          if (k + 1 < terms[u]) right[u] = load_global<T>(src, offsets[u] + stride);
          offsets[u] += 2 * stride;
        }
#pragma unroll
        for (int u = 0; u < kUnroll; ++u)
          sums[u] = sums[u] + upcast_to_acc(left[u]) + upcast_to_acc(right[u]);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (terms[u] >= 0)
          dst[tile.get_dst_offset(params, get_coordinate(first + u * kWarpSize + lane))] =
              downcast_from_acc<T>(sums[u]);
      }
    }
  }
}

}  // namespace

void launch_long_rows(const MergePathLayout& layout, const DirectMap& map, DType dtype,
                      int64_t sample_count, Stream stream) {
  visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    launch_kernel<LaunchOrder::kProgrammatic>(layout.params.channels.size > 1
                                                  ? gather_backward_long_kernel<T, true>
                                                  : gather_backward_long_kernel<T, false>,
                                              {layout.params.tile_count, sample_count},
                                              layout.thread_count, 0, stream, layout.params, map);
  });
}

}  // namespace torch_resize::cuda
