// The partitioning of dst among the blocks and threads of the tiled kernels.
//
// dst is viewed as a matrix: the axes before `split` index its rows, and the others its columns.
// Evaluating a map costs more than copying a word, so a thread should reuse its column offsets
// across rows. Stores should also be aligned for any row length. The following scheme achieves
// both.
//
// Rows are divided into *row groups* that end on a sector boundary. Each group is treated as one
// flat range and split into *tiles* of equal width, which may cross the ends of rows. A block owns
// the same tile of several consecutive groups, and processes one group in each *iteration*.
//
//                 columns
//   group 0  row 0  AAAAAAAABBBB     A, B, C: the tiles of blocks 0, 1 and 2
//            row 1  BBBBCCCCCCCC     iteration 0
//   group 1  row 2  AAAAAAAABBBB
//            row 3  BBBBCCCCCCCC     iteration 1
//   group 2  row 4  DDDDDDDDEEEE     D, E, F: blocks 3, 4 and 5, iteration 0
//
// A thread therefore evaluates the maps of its columns once. The block evaluates the maps of each
// row that its tiles touch once, into shared memory.
//
// Example: a float16 gather into rows of 333. A row has 666 bytes, so 16 rows end on a sector. 256
// threads store 4 elements each, which makes a tile 1024 wide, across at most 5 rows. A group needs
// at least kMinTilesPerRowGroup = 16 tiles, so it has 64 rows: 21312 elements in 21 tiles. With 4
// iterations, block 1 writes elements 1024 to 2047 of groups 0 to 3. Its thread 0 starts at row 3,
// column 25, and then advances to the same column of rows 67, 131 and 195.
#pragma once

#include "cuda/common/indexer.cuh"
#include "cuda/common/vec.cuh"
#include "cuda/gather/kernels.cuh"

namespace torch_resize::cuda {

constexpr int kColumnAxes = 2;
constexpr int kRowAxes = kMaxAxes32 - kColumnAxes;

// The tiling parameters that a kernel requests.
struct TileConfig {
  int split;            // The index in plan.axes of the first column axis.
  int thread_count;     // The number of threads per block.
  int tile_width;       // The number of inner blocks per tile.
  int unroll;           // The iteration count is a multiple of `unroll`.
  int iteration_count;  // The maximum per block. make_tiling() may reduce it.
};

// Single-word loads have too few bytes in flight to saturate the memory bandwidth, so a block first
// prefetches part of src into L2: the bytes whose relative offset in src equals that of its tiles
// in dst. That estimate is approximate, and adjacent blocks prefetch the cache lines that it omits.
struct Prefetch {
  static constexpr int kFractionBits = 16;

  uint32_t limit;  // Tiles that start at this inner block of dst or later prefetch nothing.
  uint32_t ratio;  // Bytes of src for each inner block of dst, with kFractionBits fractional bits.
  uint32_t bytes;  // The bytes to prefetch per tile, or 0 to disable prefetching.
  int line_bits;   // 2^line_bits threads prefetch `bytes`, one cache line each.
};

struct Tiling {
  char* dst;
  const char* src;
  uint32_t row_count;
  IntDivider column_count;
  int rows_per_group;
  int tile_width;
  IntDivider tiles_per_group;
  int iteration_count;
  IntDivider max_tile_rows;  // The maximum number of rows that a tile touches.
  int64_t block_count;       // The number of blocks per sample. blockIdx.y is the sample.
  Offsets32 sample_stride;
  uint32_t word_bytes;
  Prefetch prefetch;
  Indexer32<kColumnAxes> column_axes;
  Indexer32<kRowAxes> row_axes;

  // Returns the dst and src offsets of `row` in a gather, for sample blockIdx.y.
  template <bool kFills>
  __device__ Offsets32 compute_row_offsets(uint32_t row) const {
    const auto src = static_cast<int32_t>(blockIdx.y * sample_stride.src);
    return row_axes.compute_offsets<kFills>(row, {blockIdx.y * sample_stride.dst, src});
  }
};

// A block's tile, and the position of one thread in it. The constructor starts the prefetch.
struct Tile {
  uint32_t first_row;  // The first row of the tile in the first iteration.
  uint32_t column;     // The column of the thread's first inner block.
  int tile_row;        // The thread's row, relative to `first_row`.
  bool is_active;      // False for a thread past the end of the group, in its last tile.

  // `tile_offset` is the index of the thread's first inner block within the tile.
  __device__ Tile(const Tiling& tiling, int tile_offset) {
    const uint32_t start = tiling.tiles_per_group.get_remainder(blockIdx.x) * tiling.tile_width;
    const int top = tiling.column_count.get_quotient(start);
    const int row = tiling.column_count.get_quotient(start + tile_offset);
    first_row = tiling.tiles_per_group.get_quotient(blockIdx.x) * tiling.iteration_count *
                    tiling.rows_per_group +
                top;
    column = tiling.column_count.get_remainder(start + tile_offset);
    tile_row = row - top;
    is_active = row < tiling.rows_per_group;
    prefetch_source_range(tiling, (first_row - top) * tiling.column_count.value + start);
  }

  __device__ static void prefetch_source_range(const Tiling& tiling, uint32_t first_index) {
    const Prefetch& prefetch = tiling.prefetch;
    const uint32_t byte_offset = threadIdx.x % (1U << prefetch.line_bits) * kCacheLineBytes;
    if (byte_offset >= prefetch.bytes) return;
    const char* const src = tiling.src +
                            uint64_t{blockIdx.y * tiling.sample_stride.src} * tiling.word_bytes +
                            byte_offset;
#pragma unroll 1
    for (int iteration = threadIdx.x >> prefetch.line_bits; iteration < tiling.iteration_count;
         iteration += blockDim.x >> prefetch.line_bits) {
      const uint32_t dst_index =
          first_index + iteration * tiling.rows_per_group * tiling.column_count.value;
      if (dst_index >= prefetch.limit) return;
      prefetch_l2(src + (uint64_t{dst_index} * prefetch.ratio >> Prefetch::kFractionBits));
    }
  }

  __device__ uint32_t get_row_index(const Tiling& tiling, int iteration, int tile_row) const {
    return first_row + iteration * tiling.rows_per_group + tile_row;
  }

  // Divides the rows of all iterations among the block's threads, which call
  // visit(iteration, tile_row, row, exists). A row past the end of dst is passed as the last row,
  // with exists == false.
  template <class Visit>
  __device__ void for_each_row(const Tiling& tiling, const Visit& visit) const {
    const uint32_t item_count = tiling.iteration_count * tiling.max_tile_rows.value;
#pragma unroll 1
    for (uint32_t item = threadIdx.x; item < item_count; item += blockDim.x) {
      const int iteration = tiling.max_tile_rows.get_quotient(item);
      const int r = tiling.max_tile_rows.get_remainder(item);
      const uint32_t index = get_row_index(tiling, iteration, r);
      const uint32_t last = tiling.row_count - 1;
      visit(iteration, r, std::min(index, last), index <= last);
    }
  }
};

// The functions below take a plan whose inner block is the unit that one kernel thread loads.

// Returns whether axis `split` - 1 should become a column axis: there are fewer than kWarpSize
// columns, which increases the number of row offsets per block, and at least kMinRowsAfterAxisMerge
// rows would remain for a thread's iterations.
bool has_few_columns(const Plan& plan, int split);

int choose_gather_split(const Plan& plan);

// Returns nullopt if `plan` needs 64-bit indices, has more than kRowAxes row axes or kColumnAxes
// column axes, or is otherwise unsupported by make_indexer(), which limits the table size.
std::optional<Tiling> make_tiling(const Plan& plan, MapQuery query, const TileConfig& config,
                                  const LaunchContext& context);

}  // namespace torch_resize::cuda
