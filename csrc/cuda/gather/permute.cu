// A copy between tensors whose axes have different memory orders, as in a block permutation. Each
// tile is staged in shared memory, so that both the loads and the stores are vectorized and
// coalesced.
//
// A tile is a multidimensional slice of the tensor. In src and in dst it is viewed as a matrix
// whose rows are contiguous in that tensor.
#include <numeric>
#include <vector>

#include "cuda/common/indexer.cuh"
#include "cuda/common/vec.cuh"
#include "cuda/gather/kernels.cuh"
#include "cuda/gather/tuning.h"

namespace torch_resize::cuda {
namespace {

constexpr int kMaxRank = 8;
constexpr int kMaxRows = 256;
constexpr int kMaxColumns = 1024;

// The layout of the tile in src or dst. Offsets are in bytes.
struct TileView {
  struct TileAxis {
    IntDivider extent;
    uint32_t global_stride;
    uint32_t shared_stride;
  };

  int rank;
  int column_axis_count;
  TileAxis axes[kMaxRank];  // Ordered innermost first.
  int row_count;
  IntDivider vectors_per_row;  // The number of vectors in one row.
  int vector_bytes;

  __device__ uint2 compute_offsets(uint32_t index, int first, int last) const {
    uint2 offsets{0, 0};  // x is the global memory offset, and y the shared memory offset.
#pragma unroll 1
    for (int a = first; a < last; ++a) {
      offsets.x += axes[a].extent.get_remainder(index) * axes[a].global_stride;
      offsets.y += axes[a].extent.get_remainder(index) * axes[a].shared_stride;
      index = axes[a].extent.get_quotient(index);
    }
    return offsets;
  }
};

struct PermuteParams {
  // The last tile along an axis starts at `last_start`, so that it ends with the axis and overlaps
  // the previous tile.
  struct GridAxis {
    IntDivider tile_count;
    int32_t extent;
    int32_t last_start;
    int64_t dst_stride;
    int64_t src_stride;
  };

  char* dst;
  const char* src;
  int rank;
  GridAxis axes[kMaxRank];
  TileView loads;
  TileView stores;
};

struct TileViewTables {
  uint2 rows[kMaxRows];
  // The shared memory offset of each vector of a row for loads, and of each word for stores.
  alignas(16) uint16_t columns[kMaxColumns];

  __device__ void fill_tables(const TileView& view, int entry_count, int words_per_entry) {
#pragma unroll 1
    for (int k = threadIdx.x; k < view.row_count; k += kThreads) {
      rows[k] = view.compute_offsets(k, view.column_axis_count, view.rank);
    }
#pragma unroll 1
    for (int k = kThreads - 1 - threadIdx.x; k < entry_count; k += kThreads) {
      columns[k] = view.compute_offsets(k * words_per_entry, 0, view.column_axis_count).y;
    }
  }
};

// Inserts one bank of padding after every 32 banks, to avoid bank conflicts in strided reads.
template <bool kSkews>
__device__ uint32_t skew_shared_offset(uint32_t offset) {
  return kSkews ? offset + (offset >> 7 << 2) : offset;
}

// Copies a tile from `src` to `tile` in shared memory. That memory is padded in multiples of
// sizeof(Part), so each vector is stored in parts of that size.
template <class Vector, class W, bool kSkews>
__device__ void load_tile(const TileView& view, const TileViewTables& tables, const char* src,
                          char* tile) {
  constexpr int kUnroll = sizeof(Vector) >= 8 ? 4 : 8;
  using Part = Word<std::max(sizeof(W), std::min(sizeof(Vector), size_t{4}))>;
  using Parts = AlignedVector<Part, sizeof(Vector) / sizeof(Part)>;
  const int count = view.row_count * view.vectors_per_row.value;
#pragma unroll 1
  for (int first = threadIdx.x; first < count; first += kUnroll * kThreads) {
    Parts vectors[kUnroll];
    uint32_t targets[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads >= count) break;
      const uint2 row = tables.rows[view.vectors_per_row.get_quotient(first + u * kThreads)];
      const int column = view.vectors_per_row.get_remainder(first + u * kThreads);
      vectors[u] = load_global<Parts>(src + row.x, column);
      targets[u] = row.y + tables.columns[column];
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads >= count) break;
#pragma unroll
      for (int k = 0; k < sizeof(Vector) / sizeof(Part); ++k) {
        *reinterpret_cast<Part*>(tile + skew_shared_offset<kSkews>(targets[u] + k * sizeof(Part))) =
            vectors[u].values[k];
      }
    }
  }
}

// A block owns one tile. Its threads load vectors in the memory order of src, and then each gathers
// and stores vectors of kCount words in the memory order of dst. Dynamic shared memory holds the
// tile, in the layout of src.
template <class W, int kCount, bool kSkews = (kCount > 1)>
__global__ void __launch_bounds__(kThreads, clamp_resident_blocks(kThreads, 5))
    gather_permute_kernel(const __grid_constant__ PermuteParams params) {
  __shared__ TileViewTables loads;
  __shared__ TileViewTables stores;
  char* const tile = get_shared_memory<char>();
  loads.fill_tables(params.loads, params.loads.vectors_per_row.value,
                    params.loads.vector_bytes / sizeof(W));
  stores.fill_tables(params.stores, params.stores.vectors_per_row.value * kCount, 1);
  char* dst = params.dst;
  const char* src = params.src;
  uint32_t index = blockIdx.x;
#pragma unroll 1
  for (int a = 0; a < params.rank; ++a) {
    const PermuteParams::GridAxis& axis = params.axes[a];
    const int start = std::min(axis.tile_count.get_remainder(index) * axis.extent, axis.last_start);
    index = axis.tile_count.get_quotient(index);
    dst += start * axis.dst_stride;
    src += start * axis.src_stride;
  }
  __syncthreads();

  visit_word(params.loads.vector_bytes, [&](auto zero) {
    if constexpr (sizeof(zero) >= sizeof(W))
      load_tile<decltype(zero), W, kSkews>(params.loads, loads, src, tile);
  });
  __syncthreads();

  const TileView& view = params.stores;
#pragma unroll 4
  for (int k = threadIdx.x; k < view.row_count * view.vectors_per_row.value; k += kThreads) {
    const uint2 row = stores.rows[view.vectors_per_row.get_quotient(k)];
    const int column = view.vectors_per_row.get_remainder(k);
    const auto words =
        reinterpret_cast<const AlignedVector<uint16_t, kCount>*>(stores.columns)[column];
    AlignedVector<W, kCount> vector;
#pragma unroll
    for (int e = 0; e < kCount; ++e) {
      vector.values[e] =
          *reinterpret_cast<const W*>(tile + skew_shared_offset<kSkews>(row.y + words.values[e]));
    }
    store_global(dst + row.x, vector, column);
  }
}

// The plan's axes sorted by the strides of src or dst.
struct Order {
  std::vector<int> axes;  // Ordered innermost first.
  int64_t Axis::* stride;
};

Order sort_axes_by_stride(const Plan& plan, int64_t Axis::* stride) {
  Order order{std::vector<int>(plan.rank), stride};
  std::iota(order.axes.begin(), order.axes.end(), 0);
  std::sort(order.axes.begin(), order.axes.end(),
            [&](int a, int b) { return plan.axes[a].*stride < plan.axes[b].*stride; });
  return order;
}

// Returns a tile extent near `requested` that aligns tiles to sector boundaries and minimizes their
// overlap.
int64_t choose_extent(const Axis& axis, int64_t requested) {
  if (2 * axis.size <= 3 * requested) return axis.size;
  const int64_t granule =
      kSectorBytes / std::gcd(std::gcd(axis.src_stride, axis.dst_stride), kSectorBytes);
  const auto get_padded_size = [&](int64_t extent) { return round_up(axis.size, extent); };
  int64_t best = std::min(round_up(requested, granule), axis.size);
  for (int64_t extent = round_up(requested * 3 / 4 + 1, granule); 2 * extent <= 3 * requested;
       extent += granule) {
    if (get_padded_size(extent) < get_padded_size(best)) best = extent;
  }
  return best;
}

// Returns the tile's extent on each axis. It alternately enlarges the contiguous range in dst and
// in src, until the tile has about `tile_bytes` bytes.
std::vector<int64_t> choose_extents(const Plan& plan, const Order& src, const Order& dst,
                                    int64_t tile_bytes) {
  std::vector<int64_t> extents(plan.rank, 1);
  for (int64_t contiguous_bytes = kSectorBytes; contiguous_bytes <= kMaxPermuteTileBytes;
       contiguous_bytes *= 2) {
    for (const Order* order : {&dst, &src}) {
      std::vector<int64_t> grown = extents;
      int64_t bytes = plan.inner_bytes;
      for (const int a : order->axes) {
        if (bytes >= contiguous_bytes) break;
        grown[a] =
            std::max(grown[a], choose_extent(plan.axes[a], ceil_div(contiguous_bytes, bytes)));
        bytes *= grown[a];
        if (grown[a] < plan.axes[a].size) break;
      }
      bytes = std::accumulate(grown.begin(), grown.end(), plan.inner_bytes, std::multiplies<>());
      if (bytes > kMaxPermuteTileBytes) return extents;
      extents = grown;
      if (bytes >= tile_bytes) return extents;
    }
  }
  return extents;
}

// Initializes `view`, with vectors of at most `max_vector_bytes`. Returns false if the tile exceeds
// the capacity of TileViewTables.
bool try_make_tile_view(const Plan& plan, const Order& order, const std::vector<int64_t>& extents,
                        const std::vector<int64_t>& shared_strides, const char* data,
                        int max_vector_bytes, TileView& view) {
  int64_t row_bytes = plan.inner_bytes;
  int64_t extent_bytes = 0;
  uint64_t alignment = reinterpret_cast<uintptr_t>(data) | max_vector_bytes;
  view.row_count = 1;
  for (const int a : order.axes) {
    const int64_t stride = plan.axes[a].*order.stride;
    const bool in_row =
        view.rank == view.column_axis_count && stride == row_bytes &&
        (row_bytes < kPermuteTargetRowBytes ||
         (row_bytes % max_vector_bytes != 0 && row_bytes * extents[a] <= kMaxColumns));
    // The tiles start at multiples of extents[a], and the last one at size - extents[a].
    alignment |= in_row ? stride * plan.axes[a].size * (extents[a] < plan.axes[a].size) : stride;
    if (extents[a] == 1) {
      alignment |= stride;
      continue;
    }
    view.axes[view.rank++] = {IntDivider(extents[a]), static_cast<uint32_t>(stride),
                              static_cast<uint32_t>(shared_strides[a])};
    extent_bytes += extents[a] * stride;
    view.column_axis_count += in_row;
    if (in_row) {
      row_bytes *= extents[a];
      if (extents[a] < plan.axes[a].size) alignment |= row_bytes;
    } else {
      view.row_count *= static_cast<int>(extents[a]);
    }
  }
  alignment |= row_bytes;
  view.vector_bytes = static_cast<int>(alignment & -alignment);
  view.vectors_per_row = IntDivider(row_bytes / view.vector_bytes);
  return view.row_count <= kMaxRows && extent_bytes <= UINT32_MAX;
}

bool try_launch_permute(int64_t tile_bytes, const Plan& plan, const Order& src, const Order& dst,
                        const LaunchContext& context) {
  const int64_t word = plan.inner_bytes;
  const std::vector<int64_t> extents = choose_extents(plan, src, dst, tile_bytes);
  // Pad a stride that is a multiple of 64 bytes by one bank, to avoid bank conflicts.
  std::vector<int64_t> shared_strides(plan.rank);
  int64_t shared = word;
  for (const int a : src.axes) {
    if (extents[a] > 1 && shared % 64 == 0) shared += std::max<int64_t>(word, 4);
    shared_strides[a] = shared;
    shared *= extents[a];
  }
  PermuteParams params{plan.dst, plan.src};
  int64_t tile_count = 1;
  for (const int a : dst.axes) {
    const Axis& axis = plan.axes[a];
    if (extents[a] == axis.size) continue;
    params.axes[params.rank++] = {
        IntDivider(ceil_div(axis.size, extents[a])), static_cast<int32_t>(extents[a]),
        static_cast<int32_t>(axis.size - extents[a]), axis.dst_stride, axis.src_stride};
    tile_count *= ceil_div(axis.size, extents[a]);
  }
  return visit_word(static_cast<int>(word), [&](auto zero) {
    using W = decltype(zero);
    constexpr int kCount = kWordsPerStore<W>;
    TileView& stores = params.stores;
    if (!try_make_tile_view(plan, src, extents, shared_strides, plan.src, kMaxWordBytes,
                            params.loads) ||
        !try_make_tile_view(plan, dst, extents, shared_strides, plan.dst, kCount * sizeof(W),
                            stores)) {
      return false;
    }
    const bool stores_vectors = stores.vector_bytes == kCount * sizeof(W);
    const int64_t row_words = stores.vectors_per_row.value * stores.vector_bytes / word;
    if (row_words > kMaxColumns || params.loads.vectors_per_row.value > kMaxColumns) return false;
    if (!stores_vectors) stores.vectors_per_row = IntDivider(row_words);
    launch_kernel(stores_vectors ? gather_permute_kernel<W, kCount> : gather_permute_kernel<W, 1>,
                  tile_count, kThreads, shared + shared / 32, context.stream, params);
    return true;
  });
}

}  // namespace

bool try_gather_permute(const Plan& plan, const LaunchContext& context) {
  const int64_t word = plan.inner_bytes;
  if (plan.rank > kMaxRank || plan.samples.count > 1 || plan.count_mapped_axes(0, plan.rank) > 0)
    return false;
  const Order src = sort_axes_by_stride(plan, &Axis::src_stride);
  const Order dst = sort_axes_by_stride(plan, &Axis::dst_stride);
  // The tiled kernel is as fast if src and dst share a contiguous range of at least
  // kCacheLineBytes.
  const Axis& inner = plan.axes[dst.axes[0]];
  const bool has_wide_inner_block =
      src.axes[0] == dst.axes[0] && inner.size * word >= kCacheLineBytes;
  if (src.axes == dst.axes || has_wide_inner_block || plan.axes[src.axes[0]].src_stride != word ||
      inner.dst_stride != word || plan.count_positions(0, plan.rank) > INT32_MAX) {
    return false;
  }

  return try_launch_permute(kPermuteTileBytes, plan, src, dst, context) ||
         try_launch_permute(kPermuteTileBytes / 3, plan, src, dst, context);
}

}  // namespace torch_resize::cuda
