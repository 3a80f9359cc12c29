// The implementation of loops.h. One source file for each instruction set includes it, inside that
// set's namespace and after its header in cpu/simd. Each group of includes uses those before it.
#include "cpu/fused/vector_math.inc.h"

#include "cpu/fused/row_loops.inc.h"

#include "cpu/fused/cross_entropy_loops.inc.h"
#include "cpu/fused/overlap_loops.inc.h"
#include "cpu/fused/tile_loops.inc.h"

template <class S>
TileLoops<S> get_tile_loops() {
  return {write_lerps<S>, load_tile<S>, store_tile<S>, interpolate_columns<S>, add_columns<S>};
}

template <class S>
LossLoops<S> get_loss_loops() {
  static_assert(kTileAlignment % Vec<S>::size() == 0);
  return {add_cross_entropy<S>, write_cross_entropy_gradient<S>, add_overlap_sums<S>,
          write_overlap_gradient<S>};
}

template TileLoops<float> get_tile_loops();
template TileLoops<double> get_tile_loops();
template LossLoops<float> get_loss_loops();
template LossLoops<double> get_loss_loops();
