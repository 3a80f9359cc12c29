// The tiles of resample_tiled_kernel, which supports any tap count and up to kMaxTileChannels
// channels.
//
// A *row group* is four rows, in one plane and at one depth. Row groups are numbered across all
// planes. A *tile* is consecutive row groups by a chunk of columns, with all channels. A block
// filters it through shared memory in two phases, so each element of src is loaded and converted
// once:
//
//   src                      entries                 dst
//   a row group's taps  -->  its four rows,     -->  its four rows,
//   at the width of src      at the width of src     at the width of dst
//
// An *entry* is a Vec4 that holds one element of a row of src's width for each of the four rows, so
// one shared memory access serves all four.
#pragma once

#include "cuda/resample/tables.cuh"

namespace torch_resize::cuda {

constexpr int kMaxTileThreads = 384;

// The location in src of the taps of one row group. A block keeps one for each row group in shared
// memory.
struct alignas(16) RowGroupSource {
  int64_t offset;
  TapRange rows;
  TapRange depth;
};

struct TileParams {
  Geometry geometry;
  // The coordinates in a block's index, fastest first: chunk of columns, set of row groups, sample.
  IntDivider chunk_count;
  IntDivider row_group_blocks;
  int64_t block_count;
  int32_t sample_row_group_count;  // The number of row groups per sample.
  int32_t row_group_count;         // The number of row groups per tile.
  int32_t columns;                 // The number of columns per chunk.

  int vector;  // The number of elements per load from src: 4 or 1.

  bool is_src_contiguous;   // Whether columns and channels are contiguous in src.
  IntDivider load_threads;  // The number of threads that load a row group.
  // The capacity of shared memory, in entries per row group. If a chunk's taps need more, the block
  // processes them in several *stages*, and carries its partial sums from one to the next. It must
  // then have a thread for each element of each row group.
  int32_t entries;
  bool allows_stages;  // Whether the block has the threads and shared memory for multiple stages.
  int32_t pitch;       // The stride between row groups, in entries, including the padding of
                       // get_padded_index().

  IntDivider dst_row_elements;  // The number of elements in one row of a chunk of dst.
  int register_taps;  // 4, 8 or 16 if a thread keeps a column's taps in registers, or else 0.
  int32_t concurrent_row_groups;  // If register_taps > 0, the row groups written in parallel.
  int lane_bits;  // If register_taps == 0, 2^lane_bits threads divide the taps of an element.
};

// The index of a row group's k-th entry in shared memory. Padding after every eight entries avoids
// bank conflicts when threads access every second, fourth or eighth. Index 0 holds zeros, which a
// tap of weight 0 reads instead of its entry.
TR_INLINE uint32_t get_padded_index(uint32_t k) {
  return 1 + k + k / 8;
}

void launch_resample_tiles(const TileParams& params, DType dtype, int thread_count,
                           int64_t shared_bytes, Stream stream);

// Launches all problems of `batch`. No problem may have vector loads, multiple stages, a depth axis
// or float64 elements.
void launch_resample_tiles(const std::vector<TileParams>& batch, DType dtype, int thread_count,
                           int64_t shared_bytes, Stream stream);

}  // namespace torch_resize::cuda
