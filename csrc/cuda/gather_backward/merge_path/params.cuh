// The layout of the merge path backward, whose run time does not depend on the distribution of the
// outputs over the sources.
//
// The plan's axes are assigned these roles:
//
//   channels  The innermost axis, if it has no map
//   columns   The innermost axis with a map
//   planes    An axis without a map. A tile has several planes if rows are below its capacity.
//   rows      Another axis, with a map if there is one
//   depth     A third axis with a map. A tile has one source on it, and sums its preimage.
//   outer     All others. A tile has one position on each.
//
// Rows and columns are partitioned (see partition.cuh). A *tile* is a chunk of rows by a chunk of
// columns, for a range of planes and channels. A *tile row* is one row of a tile: planes x columns
// x channels. Offsets are in elements.
#pragma once

#include "cuda/common/row_staging.cuh"
#include "cuda/gather_backward/merge_path/partition.cuh"

namespace torch_resize::cuda {

// An axis that is divided among the tiles.
struct TiledAxis {
  IntDivider tile_count;
  int32_t dst_stride = 0;
  int32_t src_stride = 0;
};

// The channel axis or the plane axis. Each tile has `per_tile` of its `size` indices.
struct BlockedAxis : TiledAxis {
  int32_t size = 1;
  IntDivider per_tile;
};

struct MergePathParams {
  enum { kColumns, kRows, kDepth };

  char* dst;
  const char* src;
  int64_t dst_sample_stride;  // Both sample strides are in bytes.
  int64_t src_sample_stride;
  // The linear tile index decomposes into these axes, fastest-varying first. blockIdx.y is the
  // sample.
  BlockedAxis channels;
  TiledAxis columns;
  TiledAxis rows;
  TiledAxis depth;
  BlockedAxis planes;
  int outer_count;
  TiledAxis outer[kMaxAxes];
  uint32_t tile_count;
  int partition_count;
  Partition partitions[kMaxPartitions];

  // The number of elements reserved for one plane in a tile row of src, and in one of dst.
  IntDivider src_per_plane;
  IntDivider dst_per_plane;
  int32_t src_per_tile_row;
  IntDivider dst_per_tile_row;
  // A tile row that occupies at most one warp would leave threads idle, so a block processes
  // `parallel_row_count` tile rows in parallel.
  IntDivider threads_per_tile_row;
  int32_t parallel_row_count;
  int32_t max_row_keys;

  // The partial sums. Each tile has two tile rows of partial sums, used if its first or last row is
  // split, followed by two columns. A segment that is split along both axes is stored with the tile
  // row.
  char* partials;
  int32_t partials_per_row;
  int32_t partials_per_column;
  // For each sample, the tiles in which a split segment ends: their count, and then their linear
  // indices.
  uint32_t* split_tiles;
  LoaderParams loader;  // Used only with Loads::kStaged.

  TR_INLINE int32_t count_partials_per_tile() const {
    return 2 * (partials_per_row + partials_per_column);
  }
};

// The unit that a thread of the merge path backward loads.
enum class Loads : uint8_t {
  kElements,
  kColumns,   // A vector of a contiguous tile row, which may hold several columns.
  kChannels,  // A vector of one column's channels.
  kStaged,    // Single elements of contiguous tile rows, which are staged in shared memory.
  kLongRows,  // Single elements, in gather_backward_long_kernel.
};

struct MergePathLayout {
  MergePathParams params;
  IndexMap maps[kMaxPartitions];
  Loads loads;
  int thread_count;
  int64_t staging_bytes;
};

// The maximum number of keys in a chunk of Loads::kLongRows.
constexpr int kLongChunk = 5120;

// Returns whether `plan` has fewer than kMinRowsForColumnTable rows, in which case a table of its
// columns would be as large as the data.
bool has_few_rows(const Plan& plan);

// The next two functions take a plan whose inner block is one element. `vector` is the number of
// elements in a thread's vector.

// The caller must allocate the partitions' boundaries and the partial sums.
MergePathLayout make_merge_path_layout(const Plan& plan, int vector, bool can_stage);

// Returns the number of planes that fill a tile if a row of `plan` is below the tile's capacity and
// there is only one other axis, which must then be split into planes and rows. Otherwise returns 1.
int64_t choose_plane_split_count(const Plan& plan, int vector);

}  // namespace torch_resize::cuda
