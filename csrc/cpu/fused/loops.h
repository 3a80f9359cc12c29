// The vector loops of the losses. loops.inc.h defines them once for all instruction sets.
#pragma once

#include <numeric>
#include <type_traits>

#include "cpu/common/runtime.h"
#include "plan/overlap_problem.h"

namespace torch_resize::cpu {

// A multiple of the vector length of every instruction set for which the loops are compiled.
constexpr int kTileAlignment = 8;

// Consecutive positions of one sample, with a padded row for each class. The padding has arbitrary
// values. The loops may access kTileAlignment rows and kTileAlignment elements after the last row.
template <class S>
struct Tile {
  S* values;
  int64_t class_count;
  int32_t count;  // The length of a row without its padding.

  int64_t pitch() const { return round_up<int64_t>(count, kTileAlignment); }
  int64_t size() const { return class_count * pitch(); }
};

// A Tile that is part of a tensor with the shape, dtype and layout of `problem.src`.
template <class S>
struct TileCopy {
  const LerpProblem& problem;
  Tile<S> tile;
  int64_t sample;
  int64_t position;  // The index in a plane of the first element of each row.
  S* scratch;        // Has the capacity of `tile`.
};

// The Lerps of an axis as a structure of arrays. Each array has kTileAlignment entries of padding.
template <class S>
struct LerpArrays {
  const int32_t* lows;
  const S* low_weights;
  const S* high_weights;
  const int32_t* intervals;  // The first output of each interval, followed by the output count.
  bool skips_sources;        // Whether consecutive `lows` may differ by more than 1.
};

// A Tile of src columns, and one of the output columns that read them.
template <class S>
struct ColumnResize {
  LerpArrays<S> lerps;
  Tile<S> sources;
  int32_t first_source;
  Tile<S> outputs;
  int32_t first_output;
};

template <class S>
struct TileLoops {
  // Writes the arrays of LerpArrays for all outputs of `axis`.
  void (*write_lerps)(int32_t* lows, S* low_weights, S* high_weights, const LerpAxis& axis);
  void (*load_tile)(const TileCopy<S>& copy);
  void (*store_tile)(void* dst, const TileCopy<S>& copy);
  // Writes `resize.outputs`.
  void (*interpolate_columns)(const ColumnResize<S>& resize);
  // The backward of interpolate_columns(). Writes `resize.sources`.
  void (*add_columns)(const ColumnResize<S>& resize);
};

// The number of rows in LogitRow::scratch, in addition to one for each class.
constexpr int kPixelArrayCount = 6;

// An integer with the width of S, so that a vector of either has the same lanes.
template <class S>
using ClassIndex = std::conditional_t<sizeof(S) == sizeof(int32_t), int32_t, int64_t>;

// The resized logits of consecutive pixels, for all classes: the interpolation of two tiles.
template <class S>
struct LogitRow {
  Tile<S> low;
  const S* high;  // Has the shape of `low`. It is null if `lerp.high_weight` is 0.
  Lerp<S> lerp;
  int64_t sample;
  int64_t first_pixel;
  int64_t next_pixel;  // The likely `first_pixel` of the next row, whose data the loops prefetch.
  S* scratch;          // Its rows have the pitch of `low`.
  ClassIndex<S>* targets;  // One more row of scratch.
};

// Receives the gradient of a LogitRow. Both tiles have the shape of LogitRow::low.
template <class S>
struct GradientRow {
  S* low;
  S* high;  // Null if LogitRow::high is.
  // If true, the gradient is added to the tiles, times the two weights. Otherwise it overwrites
  // `low`, which may alias LogitRow::low.
  bool accumulates;
  S low_weight;
  S high_weight;
};

// The sum of the losses and the sum of the target weights over a set of pixels.
struct CrossEntropyTotals {
  double losses = 0;
  double weights = 0;
};

template <class S>
struct CrossEntropyParams {
  const CrossEntropyProblem& problem;
  CrossEntropyFormulas<S> formulas{problem};
};

// The forward loops validate the class indices, and save each pixel's Softmax.
template <class S>
struct LossLoops {
  // Also writes the pixels' entries of `losses`, if the reduction is kNone.
  void (*add_cross_entropy)(CrossEntropyTotals& totals, S* losses,
                            const CrossEntropyParams<S>& params, LogitRow<S> row);
  void (*write_cross_entropy_gradient)(GradientRow<S> gradient, const S* grad_loss,
                                       const CrossEntropyParams<S>& params, LogitRow<S> row);
  // `sums` has kTileAlignment partial sums for each overlap sum of each class.
  void (*add_overlap_sums)(S* sums, const OverlapProblem& problem, LogitRow<S> row);
  void (*write_overlap_gradient)(GradientRow<S> gradient, const OverlapProblem& problem,
                                 LogitRow<S> row);
};

// Throws an IndexError if `pixel` has a class index that is out of range and not ignored.
void check_target(const CrossEntropyProblem& problem, int64_t pixel);

namespace portable {
template <class S>
TileLoops<S> get_tile_loops();
template <class S>
LossLoops<S> get_loss_loops();
}  // namespace portable

namespace avx2 {
template <class S>
TileLoops<S> get_tile_loops();
template <class S>
LossLoops<S> get_loss_loops();
}  // namespace avx2

}  // namespace torch_resize::cpu
