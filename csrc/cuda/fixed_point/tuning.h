// Host-side thresholds that size the tiles of the CUDA fixed-point kernels.
#pragma once

#include <cstdint>

namespace torch_resize::cuda {

// resample_fixed_point_tiled_kernel. Tuned on an H100 with the `uint8_antialias` and
// `uint8_mixed_sizes` benchmarks.

// The maximum number of rows of dst that one block computes.
constexpr int64_t kFixedPointMaxRowsPerBlock = 1024;

// A block computes 2^column_tile_bits bytes of each row, in groups of 2^group_bits rows.
struct TileShape {
  int column_tile_bits;
  int group_bits;
  int wide_rows;  // The row count of `wide_buffer`. Used only if the width is filtered first.
};

// The candidate shapes, fastest first. Each needs less shared memory than the previous one.
constexpr TileShape kFixedPointTileShapes[] = {{7, 7, 128}, {7, 6, 128}, {7, 6, 64}, {7, 5, 64},
                                               {7, 5, 32},  {6, 6, 64},  {6, 5, 64}, {6, 4, 64},
                                               {5, 5, 64},  {5, 4, 64},  {5, 4, 32}};

}  // namespace torch_resize::cuda
