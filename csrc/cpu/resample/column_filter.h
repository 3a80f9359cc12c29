// Computes a chunk of intermediate rows from src, a *group* of rows at a time.
//
// The row taps are summed into *partial sums*, and those are filtered along the columns by one of
// three methods:
//
// - If !Layout::transposes, as with at least lane_count channels, the lanes are channels, and a
//   group is one row.
// - With fewer channels than lanes and at most kMaxWindowTaps taps (Layout::tries_windows), the
//   lanes are consecutive elements of a row, as window_table.h explains.
// - Otherwise the lanes are the rows of the group, which is transposed before and after.
//
// The first two methods read an intermediate row *in place*, that is, directly from src and without
// partial sums, if it equals a single row of src. row_filter.h defines intermediate rows.
#pragma once

#include "cpu/resample/loops.h"
#include "cpu/resample/row_filter.h"

namespace torch_resize::cpu {

// A range of columns, with a range of their channels.
struct Chunk {
  IndexRange columns;
  int64_t first_channel;
  int64_t channel_count;

  int64_t count_elements() const { return columns.count * channel_count; }

  // Appends to `ranges` the elements of this chunk's channels in the columns `range`, which may be
  // columns of dst or of src. Adjacent element ranges are merged.
  void append_ranges(std::vector<ElementRange>& ranges, IndexRange range, int64_t column_stride,
                     int64_t channel_stride) const {
    const auto append = [&](int64_t offset, int64_t count, int64_t stride) {
      const int64_t length = stride == 1 ? count : 1;
      for (int64_t k = 0; k < count; k += length, offset += stride) {
        if (ranges.empty() || ranges.back().offset + ranges.back().length != offset)
          ranges.emplace_back().offset = offset;
        ranges.back().length += length;
      }
    };
    const int64_t start = range.first * column_stride + first_channel * channel_stride;
    if (channel_count == 1) return append(start, range.count, column_stride);
    if (channel_stride == 1 && column_stride == channel_count)
      return append(start, range.count * channel_count, 1);
    for (int64_t k = 0; k < range.count; ++k)
      append(start + k * column_stride, channel_count, channel_stride);
  }
};

template <class T>
class ColumnFilter {
  using S = Accumulator<T>;

 public:
  // `plain_loops` are the loops that get_resample_loops() returns for preserves_constants = false.
  ColumnFilter(const ResampleProblem& problem, const Layout& layout, const ResampleLoops<T>& loops,
               const ResampleLoops<T>& plain_loops, int64_t sample)
      : problem_(problem),
        layout_(layout),
        loops_(loops),
        plain_loops_(plain_loops),
        band_(*layout.columns.filter, problem.transposed, sample),
        lane_rows_(layout.transposes ? loops.lane_count : 1) {
    // Prefetch the rows of src that the next row of dst reads. If those rows are less than
    // kReadPrefetchBytes / 2 ahead, prefetch for a later row of dst.
    const Axis& height = layout.height;
    const double step = height.filter ? std::clamp(std::ceil(problem.get_band(height).get_step()),
                                                   1.0, kMaxPrefetchRowStep)
                                      : 1;
    const int64_t bytes = static_cast<int64_t>(step) * height.src_stride * sizeof(T);
    if (bytes > 0) prefetch_distance_ = round_up<int64_t>(kReadPrefetchBytes / 2, bytes);
  }

  static bool can_read_in_place(const Layout& layout, const ResampleLoops<T>& loops) {
    if (!layout.transposes) return layout.channels.size == 1 || layout.channels.src_stride == 1;
    return layout.tries_windows && loops.filter_src_windows &&
           layout.has_contiguous_rows(&Axis::src_stride);
  }

  const AxisBand& band() const { return band_; }
  int64_t count_group_rows() const {
    return method_ == Method::kWindowsInPlace || method_ == Method::kWindows ? kWindowRows
                                                                             : lane_rows_;
  }
  int64_t count_padded_elements() const { return chunk_.count_elements() + loops_.lane_count; }

  void start_chunk(const Chunk& chunk, bool has_single_source_rows) {
    chunk_ = chunk;
    taps_ = band_->get_src_range(chunk.columns.first, chunk.columns.end() - 1);
    const bool is_compact = layout_.skips_columns && band_->has_bounded_taps();
    taps_per_tile_ =
        is_compact ? INT32_MAX : kMaxPartialsPerTile / (chunk.channel_count * lane_rows_);
    tile_count_ = std::max<int64_t>(ceil_div<int64_t>(taps_.count, taps_per_tile_), 1);
    method_ = prepare_method(has_single_source_rows && can_read_in_place(layout_, loops_));
  }

  // Writes the next `row_count` rows of `cursor` to `results`, `pitch` elements apart. `results`
  // must have capacity for count_group_rows() rows of count_padded_elements() elements, all of
  // which may be overwritten.
  void filter_group(S* results, int64_t pitch, RowCursor<S>& cursor, int64_t row_count) {
    const auto read_src_row = [&] {
      const SourceRow<S> row = cursor.read_next_row();
      return get_src() + row.offset + row.taps[0].offset;
    };
    switch (method_) {
      case Method::kChannelsInPlace:
        return loops_.filter_src_columns(results, read_src_row(), table_, chunk_.channel_count);
      case Method::kChannels:
        return sum_columns(results, cursor, row_count);
      case Method::kWindowsInPlace: {
        const T* rows[kWindowRows];
        for (int r = 0; r < kWindowRows; ++r) rows[r] = r < row_count ? read_src_row() : rows[0];
        return loops_.filter_src_windows(results, pitch, rows, windows_);
      }
      case Method::kWindows: {
        compute_partials(cursor, row_count);
        const S* rows[kWindowRows];
        for (int r = 0; r < kWindowRows; ++r) rows[r] = partials_.data() + r * partial_pitch_;
        return loops_.filter_buffered_windows(results, pitch, rows, windows_);
      }
      case Method::kTransposed:
        sum_columns(column_sums_.data(), cursor, row_count);
        return loops_.deinterleave_rows(results, column_sums_.data(), pitch,
                                        chunk_.count_elements());
    }
  }

 private:
  enum class Method : uint8_t {
    kChannelsInPlace,
    kChannels,
    kWindowsInPlace,
    kWindows,
    kTransposed
  };

  const T* get_src() const { return reinterpret_cast<const T*>(problem_.plan.src); }

  // Returns the first method that supports the current chunk, after building its tables.
  Method prepare_method(bool may_read_in_place) {
    if (tile_count_ == 1) {
      const auto tabulate_src_taps = [&] {
        band_.tabulate_taps(table_, chunk_.columns, taps_);
        for (Tap<S>& tap : table_.taps)
          tap.offset = tap.offset * layout_.columns.src_stride + chunk_.first_channel;
        return true;
      };
      const auto try_windows_in_place = [&] {
        return tabulate_src_taps() && try_build_windows(band_->src_size() * chunk_.channel_count,
                                                        std::is_same_v<T, uint8_t>);
      };
      const auto try_windows = [&] {
        tabulate_tile(0, 1);
        return try_build_windows(partial_pitch_, false);
      };
      if (may_read_in_place && !layout_.transposes &&
          try_kernel("resample_channels_in_place", tabulate_src_taps))
        return Method::kChannelsInPlace;
      if (may_read_in_place && layout_.tries_windows &&
          try_kernel("resample_windows_in_place", try_windows_in_place))
        return Method::kWindowsInPlace;
      if (layout_.tries_windows && try_kernel("resample_windows", try_windows))
        return Method::kWindows;
    }
    tile_count_ == 1 ? tabulate_tile(0, lane_rows_) : log_path("tap_tiles");
    log_path(layout_.transposes ? "resample_transposed" : "resample_channels");
    if (!layout_.transposes) return Method::kChannels;
    column_sums_.resize(count_padded_elements() * lane_rows_);
    return Method::kTransposed;
  }

  bool try_build_windows(int64_t row_length, bool is_uint8) {
    return windows_.try_build(table_, {chunk_.channel_count, row_length, is_uint8},
                              loops_.lane_count);
  }

  // Tabulates the taps of tile number `tile` into `table_`. Their offsets index a buffer that
  // interleaves the partial sums of `interleaved_rows` rows.
  void tabulate_tile(int64_t tile, int64_t interleaved_rows) {
    const int64_t skipped = tile * taps_per_tile_;
    const IndexRange within{static_cast<int32_t>(taps_.first + skipped),
                            static_cast<int32_t>(std::min(taps_.count - skipped, taps_per_tile_))};
    const int64_t width = chunk_.channel_count * interleaved_rows;
    src_ranges_.clear();
    int64_t column_count = 0;  // The number of src columns that have partial sums so far.
    // Allocates partial sums for the src `columns`, and returns the offset of the first.
    const auto add_partials = [&](IndexRange columns) {
      chunk_.append_ranges(src_ranges_, columns, layout_.columns.src_stride,
                           layout_.channels.src_stride);
      return std::exchange(column_count, column_count + columns.count) * width;
    };
    band_.tabulate_taps(table_, chunk_.columns, within);
    if (layout_.skips_columns && tile_count_ == 1) {
      for (Tap<S>& tap : table_.taps)
        tap.offset = add_partials({static_cast<int32_t>(tap.offset), 1});
    } else {
      for (Tap<S>& tap : table_.taps) tap.offset = (tap.offset - within.first) * width;
      add_partials(within);
    }
    partial_count_ = column_count * chunk_.channel_count;
    vector_range_.clear();
    if (src_ranges_.size() == 1 && partial_count_ < loops_.lane_count) {
      vector_range_.push_back({src_ranges_[0].offset, loops_.lane_count});
      const Plan& plan = problem_.plan;
      const int64_t extent = plan.src_extent + (plan.samples.count - 1) * plan.samples.src_stride;
      max_vector_row_offset_ =
          extent / plan.inner_bytes - src_ranges_[0].offset - loops_.lane_count;
    }
    partial_pitch_ = compute_row_pitch(partial_count_ * sizeof(S)) / sizeof(S);
    partials_.resize(partial_pitch_ *
                     std::max<int64_t>(lane_rows_, kWindowRows * layout_.tries_windows));
    if (interleaved_rows > 1) column_partials_.resize(partial_pitch_ * interleaved_rows);
  }

  void compute_partials(RowCursor<S>& cursor, int64_t row_count) {
    for (int64_t r = 0; r < row_count; ++r) {
      const SourceRow<S> row = cursor.read_next_row();
      // A row shorter than a vector is loaded as one full vector, unless that load could be out of
      // bounds of src.
      const bool reads_vector =
          !vector_range_.empty() && row.taps.count > 0 &&
          row.offset + row.taps[row.taps.count - 1].offset <= max_vector_row_offset_;
      loops_.filter_src_rows(partials_.data() + r * partial_pitch_, get_src() + row.offset,
                             reads_vector ? vector_range_ : src_ranges_, row.taps,
                             prefetch_distance_);
    }
  }

  // Returns the partial sums in the order that filter_columns() reads.
  const S* compute_column_partials(RowCursor<S>& cursor, int64_t row_count) {
    compute_partials(cursor, row_count);
    if (!layout_.transposes) return partials_.data();
    loops_.interleave_rows(column_partials_.data(), partials_.data(), partial_pitch_,
                           partial_count_);
    return column_partials_.data();
  }

  void sum_columns(S* sums, RowCursor<S>& cursor, int64_t row_count) {
    if (tile_count_ > 1) return sum_tiles(sums, cursor, row_count);
    loops_.filter_buffered_columns(sums, compute_column_partials(cursor, row_count), table_,
                                   chunk_.channel_count * lane_rows_);
  }

  // Writes the sums of a group whose taps are split into tiles.
  void sum_tiles(S* sums, RowCursor<S>& cursor, int64_t row_count) {
    const RowCursor<S> start = cursor;
    const int64_t width = chunk_.channel_count * lane_rows_;
    std::vector<double> totals(chunk_.columns.count * width);
    // A tile has only part of a sum's weights, so constant input is detected here, across tiles.
    std::vector<std::optional<S>> common(totals.size());  // NaN once two taps differ.
    for (int64_t tile = 0; tile < tile_count_; ++tile) {
      tabulate_tile(tile, lane_rows_);
      const S* const partials = compute_column_partials(cursor = start, row_count);
      plain_loops_.filter_buffered_columns(sums, partials, table_, width);
      for (int64_t k = 0; k < chunk_.columns.count * width; ++k) {
        totals[k] += sums[k];
        for (const Tap<S>& tap : table_[k / width]) {
          if (std::isnan(common[k].value_or(0))) break;
          const S partial = partials[tap.offset + k % width];
          common[k] = partial == common[k].value_or(partial) ? partial : NAN;
        }
      }
    }
    for (size_t k = 0; k < totals.size(); ++k) {
      const S value = problem_.transposed ? NAN : common[k].value_or(NAN);
      sums[k] = std::isnan(value) ? static_cast<S>(totals[k]) : value;
    }
  }

  const ResampleProblem& problem_;
  const Layout& layout_;
  const ResampleLoops<T>& loops_;
  const ResampleLoops<T>& plain_loops_;
  AxisBand band_;
  const int64_t lane_rows_;  // The row count of a group, except in the window methods.
  int64_t prefetch_distance_ = kReadPrefetchBytes;

  // The current chunk.
  Chunk chunk_{};
  IndexRange taps_{};
  int64_t taps_per_tile_ = 0;
  int64_t tile_count_ = 0;
  Method method_{};
  WindowTable windows_;

  // The current tile of taps.
  TapTable<S> table_;
  std::vector<ElementRange> src_ranges_;
  std::vector<ElementRange> vector_range_;  // Empty, or src_ranges_ extended to one vector.
  int64_t max_vector_row_offset_ = 0;
  int64_t partial_count_ = 0;  // The number of partial sums in one row.
  int64_t partial_pitch_ = 0;

  // The current group.
  AlignedBuffer<S> partials_;
  AlignedBuffer<S> column_partials_;  // `partials_` transposed, with one row per lane.
  AlignedBuffer<S> column_sums_;      // The filtered columns, with one row per lane.
};

}  // namespace torch_resize::cpu
