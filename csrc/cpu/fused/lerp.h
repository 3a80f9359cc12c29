// The evaluation of a LerpProblem in the CPU losses. For a range of columns at a time,
// IntervalReader resizes the two rows of src that an interval reads to the width of the result.
// Each row of the interval is then a weighted sum of those two rows.
#pragma once

#include <vector>

#include "cpu/common/runtime.h"
#include "cpu/fused/loops.h"

namespace torch_resize::cpu {

template <class S>
TileLoops<S> select_tile_loops() {
#ifdef __x86_64__
  if (uses_avx2()) return avx2::get_tile_loops<S>();
#endif
  return portable::get_tile_loops<S>();
}

template <class S>
class LerpTable {
 public:
  explicit LerpTable(const LerpAxis& axis)
      : lows_(size_t{kTileAlignment} + axis.out_size()),
        low_weights_(lows_.size()),
        high_weights_(lows_.size()),
        intervals_(size_t{1} + axis.in_size(), axis.out_size()) {
    select_tile_loops<S>().write_lerps(lows_.data(), low_weights_.data(), high_weights_.data(),
                                       axis);
    // The last write to an entry is that of its first output, and an empty interval starts where
    // the next one does.
    for (int32_t i = axis.out_size() - 1; i >= 0; --i) intervals_[lows_[i]] = i;
    for (int32_t j = axis.in_size() - 1; j >= 0; --j)
      intervals_[j] = std::min(intervals_[j], intervals_[j + 1]);
    for (int32_t i = 1; i < axis.out_size(); ++i) skips_sources_ |= lows_[i] - lows_[i - 1] > 1;
    std::fill_n(&lows_[axis.out_size()], kTileAlignment, lows_[axis.out_size() - 1]);
  }

  Lerp<S> operator[](int32_t i) const { return {lows_[i], low_weights_[i], high_weights_[i]}; }

  LerpArrays<S> get_arrays() const {
    return {lows_.data(), low_weights_.data(), high_weights_.data(), intervals_.data(),
            skips_sources_};
  }

  IndexRange get_interval(int32_t source) const {
    return {intervals_[source], intervals_[source + 1] - intervals_[source]};
  }

  // Returns the range of outputs that may read `sources`.
  IndexRange get_preimage(IndexRange sources) const {
    const int32_t first = intervals_[std::max(sources.first - 1, 0)];
    return {first, intervals_[sources.end()] - first};
  }

  // Returns the range of sources that the non-empty range `outputs` may read.
  IndexRange get_sources(IndexRange outputs) const {
    const auto last_source = static_cast<int32_t>(intervals_.size() - 2);
    const int32_t first = lows_[outputs.first];
    return {first, std::min(lows_[outputs.end() - 1] + 1, last_source) - first + 1};
  }

 private:
  std::vector<int32_t> lows_;
  std::vector<S> low_weights_;
  std::vector<S> high_weights_;
  std::vector<int32_t> intervals_;
  bool skips_sources_ = false;
};

template <class S>
struct LerpGeometry {
  const LerpProblem& problem;
  LerpTable<S> depth{problem.depth};
  LerpTable<S> rows{problem.rows};
  LerpTable<S> columns{problem.columns};

  int64_t get_pixel_index(int64_t sample, int32_t z, int32_t y, int32_t x) const {
    return ((sample * problem.depth.out_size() + z) * problem.rows.out_size() + y) *
               problem.columns.out_size() +
           x;
  }
  // Returns the index of an element in a plane of src.
  int64_t get_src_position(int32_t slice, int32_t row, int32_t column) const {
    return (int64_t{slice} * problem.rows.in_size() + row) * problem.columns.in_size() + column;
  }
};

// The memory of a Tile, which a thread reuses for all of its tasks.
template <class S>
class TileBuffer {
 public:
  // Invalidates the tile of the previous call.
  Tile<S> make_tile(int64_t class_count, int32_t count) {
    Tile<S> tile{nullptr, class_count, count};
    capacity_ = std::max(capacity_, (class_count + kTileAlignment) * tile.pitch() + kTileAlignment);
    buffer_.resize(capacity_);
    tile.values = buffer_.data();
    return tile;
  }

 private:
  AlignedBuffer<S> buffer_;
  int64_t capacity_ = 0;
};

// The state of one thread for copying tiles, and for the scratch of the losses.
template <class S>
class TileWorkspace {
 public:
  explicit TileWorkspace(const LerpProblem& problem) : problem_(problem) {}

  const TileLoops<S>& loops() const { return loops_; }

  Tile<S> load_tile(TileBuffer<S>& buffer, int64_t sample, int64_t position, int32_t count) {
    const Tile<S> tile = buffer.make_tile(problem_.class_count, count);
    loops_.load_tile({problem_, tile, sample, position, make_scratch(count)});
    return tile;
  }

  void store_tile(void* dst, const Tile<S>& tile, int64_t sample, int64_t position) {
    loops_.store_tile(dst, {problem_, tile, sample, position, make_scratch(tile.count)});
  }

  // The row's scratch is valid until the next call of any member function.
  LogitRow<S> make_row(const Tile<S>& low, const S* high, const Lerp<S>& lerp, int64_t sample,
                       int64_t first_pixel, int64_t next_pixel) {
    return {low,
            lerp.high_weight != 0 ? high : nullptr,
            lerp,
            sample,
            first_pixel,
            next_pixel,
            make_scratch(low.count),
            targets_.make_tile(1, low.count).values};
  }

 private:
  S* make_scratch(int32_t count) {
    return scratch_.make_tile(problem_.class_count + kPixelArrayCount, count).values;
  }

  const LerpProblem& problem_;
  TileLoops<S> loops_ = select_tile_loops<S>();
  TileBuffer<S> scratch_;
  TileBuffer<ClassIndex<S>> targets_;
};

// Iterates over the rows of the resized logits, one interval at a time. When intervals are read in
// order, the high tile of one is reused as the low tile of the next.
template <class S>
class IntervalReader {
 public:
  IntervalReader(const LerpGeometry<S>& geometry, TileWorkspace<S>& workspace)
      : geometry_(geometry), workspace_(workspace) {}

  // Selects the sample and the output columns for the following calls of for_each_row().
  void select_columns(int64_t sample, IndexRange columns) {
    sample_ = sample;
    columns_ = columns;
    low_ = row_buffers_[0].make_tile(geometry_.problem.class_count, columns.count);
    high_ = row_buffers_[1].make_tile(geometry_.problem.class_count, columns.count);
    z_ = -1;
  }

  // Calls visit(row) for each LogitRow of `interval` at depth z.
  template <class Visit>
  void for_each_row(int32_t z, int32_t interval, const Visit& visit) {
    const IndexRange rows = geometry_.rows.get_interval(interval);
    if (rows.count == 0 || columns_.count == 0) return;
    if (z == z_ && interval == interval_ + 1) {
      std::swap(low_, high_);
    } else {
      interpolate_row(low_, z, interval);
    }
    if (interval + 1 < geometry_.problem.rows.in_size()) interpolate_row(high_, z, interval + 1);
    z_ = z;
    interval_ = interval;
    for (int32_t y = rows.first; y < rows.end(); ++y)
      visit(workspace_.make_row(low_, high_.values, geometry_.rows[y], sample_,
                                geometry_.get_pixel_index(sample_, z, y, columns_.first),
                                get_next_pixel(z, y)));
  }

 private:
  // Returns the pixel below row y, or to its right if there is only one row.
  int64_t get_next_pixel(int32_t z, int32_t y) const {
    return geometry_.problem.rows.out_size() > 1
               ? geometry_.get_pixel_index(sample_, z, y + 1, columns_.first)
               : geometry_.get_pixel_index(sample_, z, y, columns_.end());
  }

  void interpolate_row(const Tile<S>& dst, int32_t z, int32_t row) {
    const Lerp<S> depth = geometry_.depth[z];
    const IndexRange sources = geometry_.columns.get_sources(columns_);
    const auto load_slice = [&](int k) {
      return workspace_.load_tile(slice_buffers_[k], sample_,
                                  geometry_.get_src_position(depth.low + k, row, sources.first),
                                  sources.count);
    };
    const Tile<S> tile = load_slice(0);
    if (depth.high_weight != 0) {
      const S* const next = load_slice(1).values;
#pragma omp simd
      for (int64_t i = 0; i < tile.size(); ++i)
        tile.values[i] = depth.low_weight * tile.values[i] + depth.high_weight * next[i];
    }
    workspace_.loops().interpolate_columns(
        {geometry_.columns.get_arrays(), tile, sources.first, dst, columns_.first});
  }

  const LerpGeometry<S>& geometry_;
  TileWorkspace<S>& workspace_;
  TileBuffer<S> slice_buffers_[2];
  TileBuffer<S> row_buffers_[2];
  int64_t sample_ = 0;
  IndexRange columns_{};
  Tile<S> low_{};
  Tile<S> high_{};
  int32_t z_ = -1;
  int32_t interval_ = -1;
};

}  // namespace torch_resize::cpu
