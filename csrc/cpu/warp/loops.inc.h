// The implementation of loops.h. One source file for each instruction set includes it, inside that
// set's namespace and after its header in cpu/simd.
//
// The innermost loops take tiles and strides by value: a vector store may alias any reference, and
// would force them to be reloaded.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

// Inlines all calls of a function, which stays separate from its callers.
#define TR_FLATTEN __attribute__((flatten, noinline))

template <class S>
constexpr int kLaneCount = Vec<S>::size();

// Returns the number of points in `tile`, including its padding.
template <class S>
int count_columns(const WarpTile<S>& tile) {
  return (tile.point_count + kLaneCount<S> - 1) & -kLaneCount<S>;
}

// Calls visit(tile.tap_count), with a compile-time constant for 2-D linear sampling.
template <class S, class Visit>
void visit_tap_count(const WarpTile<S>& tile, const Visit& visit) {
  constexpr int kBilinearTaps = count_point_taps(2, 2);
  tile.tap_count == kBilinearTaps ? visit(std::integral_constant<int, kBilinearTaps>{})
                                  : visit(tile.tap_count);
}

// Calls visit(stride), with a compile-time constant if `stride` is 1.
template <class Visit>
void visit_stride(int64_t stride, const Visit& visit) {
  stride == 1 ? visit(std::integral_constant<int64_t, 1>{}) : visit(stride);
}

// Loads one element of type T for each lane, and converts it to S.
template <class S, class T>
C10_ALWAYS_INLINE Vec<S> load_as_floats(const T* src) {
  if constexpr (std::is_same_v<T, S>) {
    return Vec<S>::loadu(src);
  } else {
#ifdef TR_BYTE_VECTORS
    if constexpr (std::is_same_v<T, uint8_t>) return convert_to_floats(load_as_int32(src));
    if constexpr (std::is_same_v<S, float>) return convert_to_floats(load_unaligned<Vector>(src));
#endif
    S lanes[kLaneCount<S>];
    std::copy_n(src, kLaneCount<S>, lanes);
    return Vec<S>::loadu(lanes);
  }
}

#include "cpu/warp/channel_lanes.inc.h"
#include "cpu/warp/derivatives.inc.h"
#include "cpu/warp/point_lanes.inc.h"
#include "cpu/warp/staging.inc.h"
#include "cpu/warp/taps.inc.h"

template <class T, class S>
void interpolate_elements(const WarpProblem& problem, const WarpTile<S>& tile, const T* fill) {
  const Planes output = get_tile_output<T>(problem, tile);
  const Planes sums = tile.staged_output.data ? tile.staged_output : output;
  if (has_channel_lanes(problem)) {
    interpolate_channels(problem.input, sums, tile, problem.channel_count, fill);
  } else {
    for_each_channel_block(0, problem.channel_count, [&](int64_t first, auto count) {
      const ChannelBlock<decltype(count)::value, T, S> block(problem.input, tile.sample, first,
                                                             fill);
      interpolate_points(block, tile, sums.get_address<S>(0, first, 0), sums.channel_stride);
    });
  }
  if (tile.staged_output.data) copy_staged_output<true, T>(tile, output, 0, problem.channel_count);
}

template <class S>
void interpolate_tile(const WarpProblem& problem, const WarpTile<S>& tile, const void* fill) {
  if constexpr (std::is_same_v<S, float>) {
    if (problem.dtype == DType::kInt8)
      return interpolate_elements(problem, tile, static_cast<const uint8_t*>(fill));
  }
  interpolate_elements(problem, tile, static_cast<const S*>(fill));
}

template <class S>
void copy_tile(const WarpProblem& problem, const WarpTile<S>& tile, const void* fill) {
  const Planes output = get_tile_output<S>(problem, tile);
  for_each_channel_block(0, problem.channel_count, [&](int64_t first, auto count) {
    const ChannelBlock<decltype(count)::value, S, S> block(problem.input, tile.sample, first,
                                                           static_cast<const S*>(fill));
    copy_points(block, tile, output.get_address<S>(0, first, 0), output.channel_stride);
  });
}

template <class S>
void scatter_tile(const WarpProblem& problem, const WarpTile<S>& tile, int64_t begin, int64_t end) {
  const Planes output = stage_grad_output(problem, tile, begin, end);
  if (has_channel_lanes(problem)) return scatter_channels(problem.input, output, tile, begin, end);
  for_each_channel_block(begin, end, [&](int64_t first, auto count) {
    scatter_points<decltype(count)::value>(problem.input, output, tile, first);
  });
}

// Writes tile.product.
template <class S>
void sum_products(const WarpProblem& problem, const WarpTile<S>& tile, const S* fill) {
  const Planes output = stage_grad_output(problem, tile, 0, problem.channel_count);
  if (has_channel_lanes(problem))
    return sum_channel_products(problem.input, output, tile, problem.channel_count, fill);
  for_each_channel_block(0, problem.channel_count, [&](int64_t first, auto count) {
    const ChannelBlock<decltype(count)::value, S, S> block(problem.input, tile.sample, first, fill);
    add_point_products(block, tile, output.get_address<S>(0, first, 0), output.channel_stride,
                       first == 0);
  });
}

template <class S>
void differentiate_tile(const WarpProblem& problem, const WarpTile<S>& tile, const S* fill,
                        S* __restrict result) {
  sum_products(problem, tile, fill);
  visit_constant<2, 3>(problem.axis_count, [&](auto axes) {
    constexpr int kAxes = decltype(axes)::value;
    for (int axis = 0; axis < kAxes; ++axis) {
      const S scale = get_coordinate_scale<S>(problem.coordinates, problem.input_size[axis]);
      problem.tap_count == 2 ? differentiate_axis<kAxes, 2>(tile, axis, scale)
                             : differentiate_axis<kAxes, kCubicTaps>(tile, axis, scale);
    }
    if (problem.coordinates == GridKind::kAffine) return sum_matrix_terms(tile, kAxes, result);
    transpose_points<true, kAxes>(tile.gradient, result, tile.point_count);
  });
}

}  // namespace

template <class S>
WarpLoops<S> get_warp_loops() {
  return {tabulate_taps<S>, interpolate_tile<S>, copy_tile<S>, scatter_tile<S>,
          differentiate_tile<S>};
}

template WarpLoops<float> get_warp_loops();
template WarpLoops<double> get_warp_loops();
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
