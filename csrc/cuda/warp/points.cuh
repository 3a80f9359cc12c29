// The mapping of points and channels to threads in the warp kernels, and the computation of taps.
#pragma once

#include "cuda/common/vec.cuh"
#include "warp/sampling.h"

namespace torch_resize::cuda {

// A thread processes a *group* of kGroupChannels consecutive channels at once.
constexpr int kGroupChannels = 4;

// Returns whether each channel group of `planes` is one aligned vector.
inline bool has_vector_groups(const WarpProblem& problem, const Planes& planes) {
  const int vector_bytes = std::min(kGroupChannels * problem.element_bytes, kMaxWordBytes);
  return planes.channel_stride == 1 &&
         reinterpret_cast<uintptr_t>(planes.data) % vector_bytes == 0 &&
         (problem.channel_count | planes.sample_stride | planes.position_stride) % kGroupChannels ==
             0;
}

// The position that a thread owns: a point or a pixel. 2^lane_bits adjacent threads, its *lanes*,
// share a position and divide its channels.
struct ThreadPosition {
  int sample;
  int index;  // The index of the position within the sample.
  int lane;
  bool is_valid;  // If false, `sample` and `index` are still in bounds.
};

// Maps the threads of a launch to the positions of all samples.
struct ThreadMap {
  int lane_bits;
  int sample_count;
  int position_count;
  IntDivider sample_pitch;  // The position stride between samples, at least position_count.
  IntDivider width;
  IntDivider height;

  // With `aligns_samples`, no block spans two samples.
  ThreadMap(int64_t sample_count, const int32_t (&size)[kMaxWarpAxes], int lane_bits,
            bool aligns_samples = false)
      : lane_bits(lane_bits),
        sample_count(static_cast<int>(sample_count)),
        position_count(size[0] * size[1] * size[2]),
        sample_pitch(round_up(position_count, aligns_samples ? kThreads >> lane_bits : 1)),
        width(size[0]),
        height(size[1]) {}

  int64_t count_blocks() const {
    return ceil_div<int64_t>(int64_t{sample_count} * sample_pitch.value, kThreads >> lane_bits);
  }

  __device__ ThreadPosition get_position() const {
    uint32_t sample = blockIdx.x * (kThreads >> lane_bits) + (threadIdx.x >> lane_bits);
    const int index = sample_pitch.pop_remainder(sample);
    const bool is_valid = static_cast<int>(sample) < sample_count && index < position_count;
    return {is_valid ? static_cast<int>(sample) : 0, is_valid ? index : 0,
            static_cast<int>(threadIdx.x & ((1 << lane_bits) - 1)), is_valid};
  }

  __device__ void split_index(uint32_t index, int (&indices)[kMaxWarpAxes]) const {
    indices[0] = width.pop_remainder(index);
    indices[1] = height.pop_remainder(index);
    indices[2] = static_cast<int>(index);
  }
};

// Returns ThreadMap::lane_bits for a kernel whose threads access `scattered` at their taps and
// `ordered` at their own positions. Each lane processes `lane_channels` channels at a time.
inline int choose_lane_bits(const WarpProblem& problem, const Planes& scattered,
                            const Planes& ordered, int lane_channels = kGroupChannels) {
  if (scattered.channel_stride != 1) return 0;
  // If `ordered` is planar, coalescing requires consecutive positions in a warp, so the lanes of
  // one position span only kSectorBytes.
  const int span_bytes = ordered.channel_stride == 1 ? kCacheLineBytes : kSectorBytes;
  const int max_lanes = std::min(span_bytes / (lane_channels * problem.element_bytes), kWarpSize);
  return floor_log2_of_min(problem.channel_count / lane_channels, max_lanes);
}

// Returns a launch grid whose y dimension partitions the channels if map.count_blocks() is less
// than kSaturatingBlockCount. for_each_channel() iterates over the partition of blockIdx.y.
inline Grid split_channels(const WarpProblem& problem, const ThreadMap& map,
                           int lane_channels = kGroupChannels) {
  const int64_t steps = ceil_div<int64_t>(problem.channel_count, lane_channels << map.lane_bits);
  return {map.count_blocks(), std::min(steps, ceil_div(kSaturatingBlockCount, map.count_blocks()))};
}

// Calls visit(first_channel) for each range of kLaneChannels channels that belongs to `lane`.
template <int kLaneChannels = kGroupChannels, class Visit>
__device__ void for_each_channel(const WarpProblem& problem, const ThreadMap& map, int lane,
                                 const Visit& visit) {
#pragma unroll 1
  for (int64_t channel = ((blockIdx.y << map.lane_bits) + lane) * kLaneChannels;
       channel < problem.channel_count; channel += (gridDim.y << map.lane_bits) * kLaneChannels) {
    visit(channel);
  }
}

// Slices `problem` along the sample axis, and calls visit(slice, first_sample) for each slice. Each
// sample has `position_count` positions, and a slice with more than one sample has at most
// `max_positions` positions.
template <class Visit>
void for_each_slice(const WarpProblem& problem, int64_t position_count, int64_t max_positions,
                    const Visit& visit) {
  if (test_hooks) max_positions = std::min(max_positions, test_hooks->max_offset);
  const int64_t step = std::max<int64_t>(max_positions / position_count, 1);
  for (int64_t first = 0; first < problem.sample_count; first += step) {
    const auto advance_planes = [&](Planes& planes, int element_bytes) {
      planes.data = static_cast<char*>(planes.data) + first * planes.sample_stride * element_bytes;
    };
    WarpProblem slice = problem;
    slice.sample_count = std::min(step, problem.sample_count - first);
    advance_planes(slice.input, problem.element_bytes);
    advance_planes(slice.output, problem.element_bytes);
    advance_planes(slice.grid, problem.coordinate_bytes());
    visit(slice, first);
  }
}

// Calls for_each_slice() for a ThreadMap over points, whose flat indices must be less than 2^31.
template <class Visit>
void for_each_point_slice(const WarpProblem& problem, const Visit& visit) {
  for_each_slice(problem, round_up(problem.point_count(), kThreads), 1 << 30, visit);
}

// Calls visit(axis_count, tap_count) with std::integral_constant arguments. kTaps lists the
// supported tap counts.
template <int... kTaps, class Visit>
void visit_warp_shape(const WarpProblem& problem, const Visit& visit) {
  visit_constant<2, 3>(problem.axis_count, [&](auto axes) {
    visit_constant<kTaps...>(problem.tap_count, [&](auto taps) { visit(axes, taps); });
  });
}

// Calls visit(T{}) with the floating-point type that `dtype` names.
template <class Visit>
void visit_float_dtype(DType dtype, const Visit& visit) {
  visit_dtype(dtype, [&](auto element) {
    if constexpr (!std::is_integral_v<decltype(element)>) visit(element);
  });
}

// One group of channels of one sample, at any position.
template <class T>
struct ChannelGroup {
  T* first;
  int64_t channel_stride;
  int64_t position_stride;
  int count;  // The number of valid channels. load_values() returns 0 for the others.
  bool is_vector;

  __device__ ChannelGroup(const WarpProblem& problem, const Planes& planes, bool is_vector,
                          int sample, int64_t channel)
      : first(planes.get_address<T>(sample, channel, 0)),
        channel_stride(planes.channel_stride),
        position_stride(planes.position_stride),
        count(
            static_cast<int>(std::min<int64_t>(problem.channel_count - channel, +kGroupChannels))),
        is_vector(is_vector) {}

  __device__ Vec4<Acc<T>> load_values(int position) const {
    const T* src = first + position * position_stride;
    if (is_vector) return upcast_to_acc(load_wide<kGroupChannels>(src));
    Vec4<Acc<T>> group{};
#pragma unroll
    for (int c = 0; c < kGroupChannels; ++c) {
      if (c < count) group.values[c] = upcast_to_acc(src[c * channel_stride]);
    }
    return group;
  }

  __device__ void store_values(int position, const Vec4<Acc<T>>& group) const {
    T* dst = first + position * position_stride;
    if (is_vector) return store_wide(dst, downcast_from_acc<T, kGroupChannels>(group));
#pragma unroll
    for (int c = 0; c < kGroupChannels; ++c) {
      if (c < count) dst[c * channel_stride] = downcast_from_acc<T>(group.values[c]);
    }
  }
};

template <class S>
__device__ void add_weighted(Vec4<S>& sums, S weight, const Vec4<S>& terms) {
#pragma unroll
  for (int c = 0; c < kGroupChannels; ++c)
    sums.values[c] = fma(weight, terms.values[c], sums.values[c]);
}

// The parameters of a kernel that accesses groups of channels.
struct WarpParams {
  WarpProblem problem;
  ThreadMap map;
  bool has_input_vectors;
  bool has_output_vectors;

  WarpParams(const WarpProblem& problem, const ThreadMap& map)
      : problem(problem),
        map(map),
        has_input_vectors(has_vector_groups(problem, problem.input)),
        has_output_vectors(has_vector_groups(problem, problem.output)) {}

  template <class T>
  __device__ ChannelGroup<T> get_input(int sample, int64_t channel) const {
    return {problem, problem.input, has_input_vectors, sample, channel};
  }

  template <class T>
  __device__ ChannelGroup<T> get_output(int sample, int64_t channel) const {
    return {problem, problem.output, has_output_vectors, sample, channel};
  }

  template <class T>
  __device__ Vec4<Acc<T>> load_fill(int64_t channel) const {
    if (!problem.fill) return {};
    const Planes fill{const_cast<void*>(problem.fill), 0, 1, 0};
    return ChannelGroup<T>(problem, fill, false, 0, channel).load_values(0);
  }
};

// The location of one point on every axis.
template <class S, int kAxes, int kTaps>
struct PointTaps {
  AxisLocation<S> axes[kAxes];
  int output_index[kMaxWarpAxes];

  __device__ PointTaps(const WarpProblem& problem, const ThreadMap& map,
                       const ThreadPosition& point) {
    map.split_index(point.index, output_index);
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) {
      const int n = problem.input_size[axis];
      const S x =
          problem.coordinates == GridKind::kAffine
              ? MatrixRow<S>(problem, point.sample, axis)
                    .transform_point(output_index[0], output_index[1], output_index[2])
              : convert_grid_value(problem.coordinates,
                                   *problem.grid.get_address<S>(point.sample, axis, point.index), n,
                                   output_index[axis]);
      axes[axis] = locate_coordinate<kTaps>(problem.padding, x, n);
    }
  }

  // Returns the weight of `point_tap` or, if `derivative_axis` >= 0, the weight's derivative along
  // that axis.
  __device__ S compute_weight(int point_tap, int derivative_axis = -1) const {
    S weight = 1;
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      const int tap = get_axis_tap<kTaps>(point_tap, axis);
      weight *= axis == derivative_axis ? compute_tap_derivative<kTaps>(axes[axis].fraction, tap)
                                        : compute_tap_weight<kTaps>(axes[axis].fraction, tap);
    }
    return weight;
  }

  // Calls visit(point_tap, pixel) for each tap. `pixel` is negative if the tap reads the fill
  // value.
  template <class Visit>
  __device__ void for_each_tap(const WarpProblem& problem, const Visit& visit) const {
    constexpr int kRows = count_point_taps(kAxes, kTaps) / kTaps;
    constexpr int kUnrolledRows = kTaps == kCubicTaps ? 1 : kRows;
#pragma unroll kUnrolledRows
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int column = 0; column < kTaps; ++column) {
        const int point_tap = row * kTaps + column;
        int pixel = 0;
#pragma unroll
        for (int axis = kAxes - 1; axis >= 0; --axis) {
          const int n = problem.input_size[axis];
          const int tap = axis == 0 ? column : get_axis_tap<kTaps>(point_tap, axis);
          const int index = pad_tap<kTaps>(problem.padding, axes[axis].first_tap + tap, n);
          pixel = (pixel | index) < 0 ? -1 : pixel * n + index;
        }
        visit(point_tap, pixel);
      }
    }
  }
};

}  // namespace torch_resize::cuda
