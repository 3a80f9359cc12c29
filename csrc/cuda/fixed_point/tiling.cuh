// Pillow's and PyTorch's two passes over uint8, fused, on the tensor cores.
//
// A pass multiplies the bytes by a banded matrix. A *tile* is 16 consecutive results in each of 16
// rows or columns. These results read only a contiguous *window* of each row or column, so a tile
// is a dense matrix product. Interleaved channels only insert zeros between the weights. The tensor
// cores multiply bytes, so a weight is split into base-256 *digits*, of which only the most
// significant is signed. The sums are exact.
//
// A block owns a *column tile* (consecutive bytes of a row) in a *row tile* (consecutive rows) of
// dst, and iterates over the row tile one *group* of rows at a time. It loads each byte of src
// once, and passes it through these arrays in shared memory:
//
//   width first    src -> wide rows --width-->  ring      --height--> results -> dst
//   height first   src -> ring      --height--> wide rows --width-->  results -> dst
//
// The *ring* is a circular buffer of the rows that a group reads. *Wide rows* are as wide as the
// bytes of src that the column tile reads.
#pragma once

#include "cuda/fixed_point/kernels.cuh"

namespace torch_resize::cuda {

constexpr int kTileBytes = 16;
constexpr int kStepBytes = 32;              // The bytes of a window that one product consumes.
constexpr int kPairBytes = 2 * kTileBytes;  // A warp computes two tiles at a time.
constexpr int kBlockWarpCount = kThreads / kWarpSize;

// A matrix of bytes in shared memory. `pitch` is an odd multiple of 16, which distributes any eight
// consecutive rows over all banks.
struct SharedMatrix {
  int32_t start;
  int32_t pitch;

  __device__ uint8_t* operator[](int row) const {
    return get_shared_memory<uint8_t>() + start + row * pitch;
  }
  TR_INLINE int32_t width() const { return pitch - kTileBytes; }
};

struct TiledProblem {
  TabledProblem problem;
  const uint8_t* src_end;  // Points one past the last byte of src.
  uint32_t block_count;
  // The block index decomposes into these coordinates, fastest-varying first, followed by the
  // image.
  IntDivider column_tile_count;
  IntDivider row_tile_count;
  IntDivider plane_count;

  IntDivider channel_count;
  // A column tile has 2^column_tile_bits bytes: at least two tiles, and at most one for each warp.
  int32_t column_tile_bits;
  // A group has 2^group_bits rows: at least one tile, or two if the height is filtered first.
  int32_t group_bits;
  int32_t rows_per_block;
  int32_t wide_rows;  // The row count of `wide_buffer`, a multiple of two tiles.
  // The row count of `ring`: a multiple of two tiles if the width is filtered first.
  IntDivider ring_rows;

  // The horizontal weights: a row for each digit and byte of the column tile.
  SharedMatrix column_digits;
  SharedMatrix row_digits;  // The vertical weights: a row for each digit and row of the group.
  SharedMatrix wide_buffer;
  SharedMatrix ring;
  SharedMatrix results;
  // The offsets in shared memory of three arrays: the window of each tile of the column tile, the
  // window of each tile of the row tile, and for each row of the row tile its first tap's offset in
  // its window.
  int32_t column_windows;
  int32_t row_windows;
  int32_t row_starts;
  int32_t shared_bytes;

  // Returns the number of rows that may be written to `ring` in addition to those that a group
  // needs.
  TR_INLINE int32_t count_extra_ring_rows() const {
    return problem.height_first ? 0 : wide_rows - 1;
  }
};

inline int count_digits(const TabledProblem& problem) {
  return problem.fixed_point_mode == FixedPointMode::torch ? 2 : 3;
}

bool has_tiled_kernels();
void launch_tiled_kernel(const std::vector<TiledProblem>& problems, Stream stream);

// Collects the problems of a call that the tiled kernel supports. All have the same fixed-point
// mode.
class TiledLauncher {
 public:
  explicit TiledLauncher(const std::vector<FixedPointProblem>& all_problems);

  bool try_add_problem(const FixedPointProblem& problem, const TabledProblem& tabled);
  void launch_problems(Stream stream) const;

 private:
  int64_t block_bytes_;  // The target number of bytes that one block reads and writes.
  int max_shared_bytes_ = get_max_shared_bytes();
  bool has_kernels_ = has_tiled_kernels();
  // All blocks of a launch have the same shared memory size. So the problems that need more than
  // half of a multiprocessor's shared memory are launched separately.
  std::vector<TiledProblem> two_block_problems_;
  std::vector<TiledProblem> one_block_problems_;
};

}  // namespace torch_resize::cuda
