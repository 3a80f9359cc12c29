// The division of a warp into tiles, and the buffers of a thread.
#pragma once

#include "cpu/warp/loops.h"

namespace torch_resize::cpu {

// The tiles of a problem. They do not depend on the thread count.
template <class S>
struct WarpTiling {
  const WarpProblem& problem;
  WarpLoops<S> loops = select_loops();
  int tap_count = count_point_taps(problem.axis_count, problem.tap_count);
  int tile_points = std::min(choose_tile_points(), problem.point_count());
  int64_t sample_tiles = ceil_div<int64_t>(problem.point_count(), tile_points);

  // Returns the number of taps of a tile, over all channels.
  int64_t count_tile_taps() const { return problem.channel_count * tile_points * tap_count; }

  static WarpLoops<S> select_loops() {
#ifdef __x86_64__
    if (try_kernel("warp_avx2", uses_avx2)) return avx2::get_warp_loops<S>();
#endif
    return portable::get_warp_loops<S>();
  }

  int choose_tile_points() const {
    if (has_channel_lanes(problem) || problem.channel_count <= kWarpBlockChannels)
      return kWarpTilePoints;
    return std::max(kWarpLongTileTaps / tap_count, kWarpTilePoints);
  }
};

// Owns the memory of one WarpTile.
template <class S>
class WarpTileBuffer {
 public:
  explicit WarpTileBuffer(const WarpTiling<S>& tiling) : tiling_(tiling) {
    const WarpProblem& problem = tiling.problem;
    const int axis_taps = problem.axis_count * problem.tap_count;
    tile_.tap_count = tiling.tap_count;
    TileTable<int32_t> flags{};
    allocate_tables(indices_, {{&tile_.output_index, kMaxWarpAxes},
                               {&tile_.first_tap, problem.axis_count},
                               {&tile_.axis_index, axis_taps},
                               {&tile_.pixel, tiling.tap_count},
                               {&flags, 1}});
    tile_.is_interior = flags.data;
    allocate_tables(values_, {{&tile_.fraction, problem.axis_count},
                              {&tile_.slope, problem.axis_count},
                              {&tile_.gradient, problem.axis_count},
                              {&tile_.axis_weight, axis_taps},
                              {&tile_.weight, tiling.tap_count},
                              {&tile_.product, tiling.tap_count}});
  }

  // Allocates WarpTile::staged_output if the type or the strides of the output require it.
  void allocate_staged_output() {
    const WarpProblem& problem = tiling_.problem;
    const bool is_interleaved = has_channel_lanes(problem);
    const int64_t lane_stride =
        is_interleaved ? problem.output.channel_stride : problem.output.position_stride;
    if (lane_stride == 1 && problem.dtype != DType::kInt8) return;
    const int64_t pitch =
        get_pitch<S>(is_interleaved ? problem.channel_count : tiling_.tile_points);
    staged_.resize(pitch * (is_interleaved ? tiling_.tile_points : problem.channel_count));
    tile_.staged_output = {staged_.data(), 0, is_interleaved ? 1 : pitch,
                           is_interleaved ? pitch : 1};
  }

  // Returns tile `tile_index` of `sample`. It is valid until the next call.
  const WarpTile<S>& tabulate_tile(int64_t sample, int64_t tile_index) {
    tile_.sample = sample;
    tile_.first_point = static_cast<int32_t>(tile_index * tiling_.tile_points);
    tile_.point_count =
        std::min(tiling_.tile_points, tiling_.problem.point_count() - tile_.first_point);
    tiling_.loops.tabulate_taps(tiling_.problem, tile_);
    return tile_;
  }

 private:
  template <class T>
  static int64_t get_pitch(int64_t length) {
    return compute_row_pitch(length * sizeof(T)) / sizeof(T);
  }

  // Divides `buffer` among `tables`, each of which is paired with its row count.
  template <class T>
  void allocate_tables(AlignedBuffer<T>& buffer,
                       std::initializer_list<std::pair<TileTable<T>*, int>> tables) const {
    const int64_t pitch = get_pitch<T>(tiling_.tile_points);
    int64_t size = 0;
    for (const auto& [table, row_count] : tables) size += row_count * pitch;
    buffer.resize(size);
    T* data = buffer.data();
    for (const auto& [table, row_count] : tables) {
      *table = {data, pitch};
      data += row_count * pitch;
    }
  }

  const WarpTiling<S>& tiling_;
  AlignedBuffer<int32_t> indices_;
  AlignedBuffer<S> values_;
  AlignedBuffer<S> staged_;
  WarpTile<S> tile_{};
};

// Calls visit(tile, number) in parallel, where `number` is the flat tile index over all samples.
template <class S, class Visit>
void for_each_tile(const WarpTiling<S>& tiling, const Visit& visit) {
  const int64_t tile_count = tiling.problem.sample_count * tiling.sample_tiles;
  const auto grain = ceil_div<int64_t>(kWarpTapsPerTask, tiling.count_tile_taps());
  at::parallel_for(0, tile_count, grain, [&](int64_t begin, int64_t end) {
    WarpTileBuffer<S> buffer(tiling);
    if (tiling.tap_count > 1) buffer.allocate_staged_output();
    for (int64_t number = begin; number < end; ++number)
      visit(buffer.tabulate_tile(number / tiling.sample_tiles, number % tiling.sample_tiles),
            number);
  });
}

// Returns the fill value of each channel, followed by as many zeros.
template <class T>
std::vector<T> copy_fill(const WarpProblem& problem) {
  std::vector<T> fill(2 * problem.channel_count);
  if (problem.fill) std::memcpy(fill.data(), problem.fill, problem.channel_count * sizeof(T));
  return fill;
}

}  // namespace torch_resize::cpu
