// The forward pass. A task owns consecutive tiles.
#include <array>

#include "cpu/warp/api.h"
#include "cpu/warp/tile.h"

namespace torch_resize::cpu {
namespace {

template <class T, class S>
void interpolate(const WarpProblem& problem) {
  const std::vector<T> fill = copy_fill<T>(problem);
  const WarpTiling<S> tiling{problem};
  for_each_tile(tiling, [&](const WarpTile<S>& tile, int64_t /*number*/) {
    tiling.loops.interpolate_tile(problem, tile, fill.data());
  });
}

// T is any type whose size is problem.element_bytes.
template <class T, class S>
void copy_nearest(const WarpProblem& problem) {
  const std::vector<T> fill = copy_fill<T>(problem);
  const WarpTiling<S> tiling{problem};
  for_each_tile(tiling, [&](const WarpTile<S>& tile, int64_t /*number*/) {
    if (sizeof(T) == sizeof(S) && problem.output.position_stride == 1)
      return tiling.loops.copy_tile(problem, tile, fill.data());
    const Planes input = problem.input;
    const Planes output = problem.output;
    const int64_t count = tile.point_count;
    const int32_t* pixels = tile.pixel[0];
    if (has_channel_lanes(problem) && output.channel_stride == 1) {
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(pixels[i] < 0 ? fill.data() : input.get_address<T>(tile.sample, 0, pixels[i]),
                    problem.channel_count,
                    output.get_address<T>(tile.sample, 0, tile.first_point + i));
      }
      return;
    }
    for (int64_t channel = 0; channel < problem.channel_count; ++channel) {
      const T* plane = input.get_address<T>(tile.sample, channel, 0);
      T* dst = output.get_address<T>(tile.sample, channel, tile.first_point);
      const T channel_fill = fill[channel];
      for (int64_t i = 0; i < count; ++i) {
        dst[i * output.position_stride] =
            pixels[i] < 0 ? channel_fill : plane[pixels[i] * input.position_stride];
      }
    }
  });
}

}  // namespace

void warp(const WarpProblem& problem) {
  if (problem.dtype == DType::kDouble) {
    problem.tap_count == 1 ? copy_nearest<uint64_t, double>(problem)
                           : interpolate<double, double>(problem);
  } else if (problem.tap_count == 1) {
    visit_constant<1, 2, 4, 8, kMaxWordBytes>(problem.element_bytes, [&](auto bytes) {
      copy_nearest<std::array<char, bytes.value>, float>(problem);
    });
  } else {
    problem.dtype == DType::kInt8 ? interpolate<uint8_t, float>(problem)
                                  : interpolate<float, float>(problem);
  }
}

}  // namespace torch_resize::cpu
