// Computes the input gradient without atomics, as a segmented reduction: each pixel sums the
// segments of sorted points that have a tap at that pixel.
//
// To bound the serial additions per thread, the sorted entries form a segment tree. A *node* of
// level l covers an aligned range of 2^(l * kRadixBits) entries. If those entries belong to one
// cell, the node stores their sum for each tap and channel. Any segment then decomposes into fewer
// than 2^(kRadixBits + 1) entries or nodes per level.
//
// warp_sum_nodes_kernel runs once for each level. A thread owns one tap and one channel group of
// one node. In warp_backward_segmented_kernel a thread owns one lane of one pixel, and a block owns
// consecutive pixels.
#include <optional>

#include "cuda/warp/api.h"
#include "cuda/warp/sort.cuh"
#include "cuda/warp/tuning.h"

namespace torch_resize::cuda {
namespace {

template <class T, int kAxes, int kTaps>
struct SegmentTree {
  using S = Acc<T>;
  static constexpr int kPointTaps = count_point_taps(kAxes, kTaps);
  // A node has at least four children for each tap, which limits the total element count of `nodes`
  // to one third of that of grad_output.
  static constexpr int kRadixBits = std::max(kTaps / 2 * kAxes + 2, 4);

  SortedPoints sorted;
  int64_t group_count;
  Vec4<S>* nodes;  // [nodes, kPointTaps, group_count], ordered by level starting at 1.

  TR_INLINE int count_nodes(int level) const {
    return static_cast<int>(int64_t{sorted.point_count} >> (level * kRadixBits));
  }

  // Returns the index in `nodes` of the first element of `level`.
  TR_INLINE int64_t get_level_offset(int level) const {
    int64_t node_count = 0;
    for (int lower = 1; lower < level; ++lower) node_count += count_nodes(lower);
    return node_count * kPointTaps * group_count;
  }

  // Adds the terms of the entries [begin, end) of one cell to `sums`, using nodes up to
  // `max_level`. `first_point` is the flat index of the sample's first point, and `terms` is the
  // channel group of grad_output at index `group`.
  __device__ void add_segment(Vec4<S>& sums, int begin, int end, int max_level, int point_tap,
                              const ChannelGroup<T>& terms, int first_point, int64_t group) const {
#pragma unroll 1
    while (begin < end) {
      const int aligned_bits = __ffs(begin | 1 << 30) - 1;
      const int level = min(min(aligned_bits, 31 - __clz(end - begin)) / kRadixBits, max_level);
      if (level == 0) {
        const int point = sorted.points[begin];
        add_weighted(sums, compute_weight(point, point_tap),
                     terms.load_values(point - first_point));
      } else {
        const int64_t node = begin >> (level * kRadixBits);
        add_weighted(
            sums, S{1},
            nodes[get_level_offset(level) + (node * kPointTaps + point_tap) * group_count + group]);
      }
      begin += 1 << (level * kRadixBits);
    }
  }

  __device__ S compute_weight(int64_t point, int point_tap) const {
    S weight = 1;
    if constexpr (kTaps > 1) {
      const S* fractions = static_cast<const S*>(sorted.fractions) + point * kAxes;
#pragma unroll
      for (int axis = kAxes - 1; axis >= 0; --axis)
        weight *= compute_tap_weight<kTaps>(fractions[axis], get_axis_tap<kTaps>(point_tap, axis));
    }
    return weight;
  }
};

template <class T, int kAxes, int kTaps>
__global__ void __launch_bounds__(kThreads)
    warp_sum_nodes_kernel(const WarpParams params, const SegmentTree<T, kAxes, kTaps> tree,
                          int level) {
  using Tree = SegmentTree<T, kAxes, kTaps>;
  const int64_t element = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t node_tap = element / tree.group_count;
  if (node_tap / Tree::kPointTaps >= tree.count_nodes(level)) return;
  const int begin = static_cast<int>(node_tap / Tree::kPointTaps) << (level * Tree::kRadixBits);
  const int end = begin + (1 << (level * Tree::kRadixBits));
  const uint32_t cell = tree.sorted.cells[begin];
  if (cell != tree.sorted.cells[end - 1] || cell == tree.sorted.cell_count) return;
  const int sample = cell / count_sample_cells(params.problem);
  const int64_t group = element - node_tap * tree.group_count;
  Vec4<Acc<T>> sums{};
  tree.add_segment(sums, begin, end, level - 1, static_cast<int>(node_tap % Tree::kPointTaps),
                   params.get_output<T>(sample, group * kGroupChannels),
                   sample * params.problem.point_count(), group);
  tree.nodes[tree.get_level_offset(level) + element] = sums;
}

// Calls visit(cell, point_tap) for each tap of a cell that reads the pixel at `indices`. The
// arguments `cell` and `point_tap` hold the contribution of the axes after kAxis.
template <int kAxis, int kTaps, class Visit>
__device__ void for_each_reading_tap(const WarpProblem& problem, const int (&indices)[kMaxWarpAxes],
                                     int cell, int point_tap, const Visit& visit) {
  if constexpr (kAxis < 0) {
    visit(cell, point_tap);
  } else {
    constexpr int kMargin = kTaps - 1;
    const int n = problem.input_size[kAxis];
    const int index = indices[kAxis];
    // Near an edge, the tap indices in both margins outside the axis may map to `index` under the
    // padding mode.
    const bool has_aliases =
        pads_taps<kTaps>(problem.padding) && (index < kTaps || index >= n - kTaps);
#pragma unroll 1
    for (int alias = has_aliases ? -kMargin : 0; alias <= (has_aliases ? kMargin : 0); ++alias) {
      const int tap_index = alias == 0 ? index : (alias < 0 ? alias : n - 1 + alias);
      if (alias != 0 && pad_tap<kTaps>(problem.padding, tap_index, n) != index) continue;
#pragma unroll 1
      for (int tap = max(tap_index - n + 1, 0); tap <= min(tap_index, 0) + kMargin; ++tap) {
        for_each_reading_tap<kAxis - 1, kTaps>(problem, indices,
                                               cell * (n + kMargin) + tap_index - tap + kMargin,
                                               point_tap * kTaps + tap, visit);
      }
    }
  }
}

template <class T, int kAxes, int kTaps>
__global__ void __launch_bounds__(kThreads)
    warp_backward_segmented_kernel(const WarpParams params,
                                   const SegmentTree<T, kAxes, kTaps> tree) {
  const WarpProblem& problem = params.problem;
  const ThreadPosition pixel = params.map.get_position();
  if (!pixel.is_valid) return;
  int indices[kMaxWarpAxes];
  params.map.split_index(pixel.index, indices);
  for_each_channel(problem, params.map, pixel.lane, [&](int64_t channel) {
    const ChannelGroup<T> terms = params.get_output<T>(pixel.sample, channel);
    Vec4<Acc<T>> sums{};
    for_each_reading_tap<kAxes - 1, kTaps>(
        problem, indices, pixel.sample, 0, [&](int cell, int tap) {
          const int2 segment = tree.sorted.segments[cell];
          tree.add_segment(sums, segment.x, segment.y, INT32_MAX, tap, terms,
                           pixel.sample * problem.point_count(), channel / kGroupChannels);
        });
    params.get_input<T>(pixel.sample, channel).store_values(pixel.index, sums);
  });
}

// Returns the maximum sample count of a slice whose workspace has `sample_bytes` for each sample.
// Together with a permuted copy of grad_output and CUB's storage, the workspace should be at most
// twice the size of the input, the grid and the output.
int64_t count_slice_samples(const WarpProblem& problem, int64_t sample_bytes) {
  const int grid_components = problem.coordinates == GridKind::kAffine ? 0 : problem.axis_count;
  const int64_t max_elements = 2 * problem.channel_count * problem.pixel_count() +
                               (problem.channel_count + grid_components) * problem.point_count();
  const int64_t max_bytes = problem.sample_count * max_elements * problem.element_bytes;
  const int64_t max_samples = std::max(max_bytes, kMinWarpWorkspaceBytes) / sample_bytes;
  const int64_t slice_count = ceil_div(problem.sample_count, std::max<int64_t>(max_samples, 1));
  return ceil_div(problem.sample_count, slice_count);
}

template <class T, int kAxes, int kTaps>
void sum_segments(const WarpProblem& problem, const LaunchContext& context) {
  using Tree = SegmentTree<T, kAxes, kTaps>;
  std::optional<PointSorter> sorter;
  Tree tree{{}, ceil_div<int64_t>(problem.channel_count, kGroupChannels), nullptr};
  int level_count = 1;
  // A cell contains points of only one sample, so point_count() bounds the segment length.
  while (int64_t{problem.point_count()} >> (level_count * Tree::kRadixBits) > 0) ++level_count;
  const int position_count = std::max(problem.point_count(), count_sample_cells(problem));
  const int64_t node_bytes = ceil_div(problem.point_count(), (1 << Tree::kRadixBits) - 1) *
                             tree.group_count * Tree::kPointTaps * sizeof(*tree.nodes);
  const int64_t slice_samples =
      count_slice_samples(problem, PointSorter::count_sample_bytes(problem) + node_bytes);
  const int64_t max_positions = std::min(slice_samples * position_count, kMaxWarpSortedPositions);
  for_each_slice(
      problem, position_count, max_positions, [&](const WarpProblem& slice, int64_t first_sample) {
        if (first_sample == 0) sorter.emplace(slice, context);
        tree.sorted = sorter->sort_points(slice);
        if (first_sample == 0) {
          const int64_t bytes = tree.get_level_offset(level_count) * sizeof(*tree.nodes);
          tree.nodes = static_cast<Vec4<Acc<T>>*>(context.allocate_workspace(bytes));
        }
        const ThreadMap map(slice.sample_count, slice.input_size,
                            choose_lane_bits(slice, slice.output, slice.input));
        const WarpParams params(slice, map);
        for (int level = 1; level < level_count; ++level) {
          const int64_t element_count =
              tree.get_level_offset(level + 1) - tree.get_level_offset(level);
          launch_kernel(warp_sum_nodes_kernel<T, kAxes, kTaps>,
                        ceil_div<int64_t>(element_count, kThreads), kThreads, 0, context.stream,
                        params, tree, level);
        }
        launch_kernel(warp_backward_segmented_kernel<T, kAxes, kTaps>, split_channels(slice, map),
                      kThreads, 0, context.stream, params, tree);
      });
}

}  // namespace

void compute_warp_input_gradient(const WarpProblem& problem, const LaunchContext& context) {
  visit_float_dtype(problem.dtype, [&](auto element) {
    visit_warp_shape<1, 2, kCubicTaps>(problem, [&](auto axes, auto taps) {
      sum_segments<decltype(element), decltype(axes)::value, decltype(taps)::value>(problem,
                                                                                    context);
    });
  });
}

}  // namespace torch_resize::cuda
