// The vector loops of the warps, which process one tile of consecutive points at a time.
// loops.inc.h defines them once for all instruction sets. S is the type of coordinates and sums.
#pragma once

#include <array>
#include <numeric>

#include "cpu/common/runtime.h"
#include "cpu/warp/tuning.h"
#include "warp/sampling.h"

namespace torch_resize::cpu {

// Returns whether the lanes of a vector are channels. Otherwise they are points.
inline bool has_channel_lanes(const WarpProblem& problem) {
  return problem.input.channel_stride == 1 && problem.channel_count >= kMinWarpVectorChannels;
}

// A table with one column for each point of a tile.
template <class T>
struct TileTable {
  T* data;
  int64_t pitch;

  T* operator[](int row) const { return data + row * pitch; }
};

// The taps of consecutive points of one sample. The loops pad the columns to a multiple of the
// vector length, with points at arbitrary coordinates.
template <class S>
struct WarpTile {
  int64_t sample;
  int32_t first_point;
  int point_count;
  int tap_count;  // The tap count of a point over all axes.

  // These have a row for each axis.
  TileTable<int32_t> output_index;  // Only for kDisplacement and kAffine.
  TileTable<int32_t> first_tap;
  TileTable<S> fraction;
  TileTable<S> slope;
  TileTable<S> gradient;  // The gradient with respect to the grid value.

  // These have the row axis * problem.tap_count + tap.
  TileTable<int32_t> axis_index;  // The result of pad_tap().
  TileTable<S> axis_weight;

  // These have a row for each tap of a point.
  TileTable<int32_t> pixel;  // -1 for a tap that reads the fill value.
  TileTable<S> weight;
  TileTable<S> product;  // The sum of grad_output * input over the channels.

  // For each vector of points, whether none of their taps is out of bounds.
  int32_t* is_interior;

  // A buffer for the tile's part of problem.output, with stride 1 along the lanes. Its `data` is
  // null if the loops can access problem.output directly.
  Planes staged_output;
};

template <class S>
struct WarpLoops {
  // Writes the taps of the points that `tile` names. The other loops read them.
  void (*tabulate_taps)(const WarpProblem& problem, const WarpTile<S>& tile);
  // Writes the tile's part of the output, in linear or cubic mode. `fill` is from copy_fill().
  void (*interpolate_tile)(const WarpProblem& problem, const WarpTile<S>& tile, const void* fill);
  // The same in nearest mode, for any type of the size of S. The output's position stride is 1.
  void (*copy_tile)(const WarpProblem& problem, const WarpTile<S>& tile, const void* fill);
  // Adds the tile's terms to the channels [begin, end) of the input's gradient, in point order.
  void (*scatter_tile)(const WarpProblem& problem, const WarpTile<S>& tile, int64_t begin,
                       int64_t end);
  // Writes the gradient of the tile's grid values to `result`, or the sum of its terms in the
  // gradient of the matrix.
  void (*differentiate_tile)(const WarpProblem& problem, const WarpTile<S>& tile, const S* fill,
                             S* result);
};

namespace portable {
template <class S>
WarpLoops<S> get_warp_loops();
}

namespace avx2 {
template <class S>
WarpLoops<S> get_warp_loops();
}

}  // namespace torch_resize::cpu
