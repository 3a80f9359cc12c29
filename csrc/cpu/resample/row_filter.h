// Determines the rows of src, and their weights, that contribute to each row of dst in one sample.
//
// The columns are filtered in *intermediate rows*. Each is a weighted sum of rows of src. There are
// two orders:
//
// - Height first: intermediate row y of a plane has the taps of row y of dst on all row axes.
// - Height last: an intermediate row has one index of src along the height, and a row of dst is a
//   weighted sum of intermediate rows. If the height is upsampled, the columns are then filtered in
//   fewer rows than with the height first. If src is uint8, they are filtered without a separate
//   conversion pass.
#pragma once

#include "cpu/resample/axis_band.h"
#include "cpu/resample/layout.h"

namespace torch_resize::cpu {

// The coordinates of a row on all row axes except the height.
template <class S>
struct Plane {
  int64_t dst_offset;
  bool is_filled;
  std::vector<Tap<S>> taps;  // The Cartesian product of its taps on each axis.
};

// A weighted sum of rows of src. The offsets of `taps` are relative to `offset`.
template <class S>
struct SourceRow {
  int64_t offset;
  TapRange<S> taps;
};

template <class S>
class RowFilter {
 public:
  // The height is filtered last if that needs at most `max_row_ratio` intermediate rows per row of
  // dst.
  RowFilter(const ResampleProblem& problem, const Layout& layout, int64_t sample,
            double max_row_ratio)
      : layout_(layout),
        sample_{sample * problem.plan.samples.dst_stride / problem.plan.inner_bytes,
                sample * problem.plan.samples.src_stride / problem.plan.inner_bytes},
        height_(tabulate_axis(problem, layout.height, sample)) {
    for (const Axis& axis : layout.plane_axes) {
      scale_offsets(plane_axes_.emplace_back(tabulate_axis(problem, axis, sample)), axis);
      filters_planes_ |= axis.filter != nullptr;
    }
    is_height_last_ = layout.height.filter && try_list_source_rows(max_row_ratio);
    if (!is_height_last_) scale_offsets(height_, layout.height);
  }

  bool is_height_last() const { return is_height_last_; }
  // Whether each intermediate row is one row of src.
  bool has_single_source_rows() const {
    return !filters_planes_ && (is_height_last_ || !layout_.height.filter);
  }
  bool is_filled(int64_t y) const { return height_.is_filled(y); }

  // Returns the number of intermediate rows in a plane.
  int64_t count_intermediate_rows() const {
    return is_height_last_ ? static_cast<int64_t>(source_rows_.size()) : layout_.height.size;
  }
  // Rows of dst up to y read the intermediate rows before get_end_row(y). Row y reads at most the
  // last get_lookback() of those rows.
  int64_t get_end_row(int64_t y) const { return is_height_last_ ? end_rows_[y] : y + 1; }
  int64_t get_lookback() const { return is_height_last_ ? lookback_ : 1; }
  // Returns the taps of row y of dst, whose offsets index the intermediate rows. Requires
  // is_height_last().
  TapRange<S> get_height_taps(int64_t y) const { return height_.table[y]; }

  void find_plane(int64_t index, Plane<S>& plane) {
    plane.dst_offset = sample_.dst;
    plane.is_filled = false;
    plane.taps.assign(1, {sample_.src, 1});
    for (size_t a = 0; a < plane_axes_.size(); ++a) {
      const Axis& axis = layout_.plane_axes[a];
      const int64_t i = a + 1 < plane_axes_.size() ? pop_coordinate(index, axis.size) : index;
      plane.dst_offset += i * axis.dst_stride;
      if (axis.filter) {
        plane.is_filled |= plane_axes_[a].is_filled(i);
        multiply_taps(plane_axes_[a].table[i], plane.taps);
        std::swap(plane.taps, product_);
      } else {
        for (Tap<S>& tap : plane.taps) tap.offset += i * axis.src_stride;
      }
    }
  }

  // Returns intermediate row `index` of `plane`. It is valid until the next call.
  SourceRow<S> find_source_row(const Plane<S>& plane, int64_t index) {
    if (is_height_last_ || !layout_.height.filter) {
      return {(is_height_last_ ? source_rows_[index] : index) * layout_.height.src_stride,
              {plane.taps.data(), static_cast<int64_t>(plane.taps.size())}};
    }
    if (!filters_planes_) return {plane.taps[0].offset, height_.table[index]};
    multiply_taps(height_.table[index], plane.taps);
    return {0, {product_.data(), static_cast<int64_t>(product_.size())}};
  }

 private:
  // The band and the taps of one row axis. Both are empty if the axis has no filter.
  struct RowAxis {
    std::optional<Band> band;
    TapTable<S> table;

    bool is_filled(int64_t i) const { return band && band->is_filled(static_cast<int32_t>(i)); }
  };

  // The offsets of the table are indices of src.
  static RowAxis tabulate_axis(const ResampleProblem& problem, const Axis& axis, int64_t sample) {
    if (!axis.filter) return {};
    RowAxis result{Band{Weights(*axis.filter, sample), problem.transposed}, {}};
    AxisBand(*axis.filter, problem.transposed, sample).tabulate_taps(result.table);
    return result;
  }

  static void scale_offsets(RowAxis& row_axis, const Axis& axis) {
    for (Tap<S>& tap : row_axis.table.taps) tap.offset *= axis.src_stride;
  }

  // Sets product_ to the Cartesian product of the taps.
  void multiply_taps(TapRange<S> outer_taps, const std::vector<Tap<S>>& inner_taps) {
    product_.clear();
    for (const Tap<S>& outer : outer_taps) {
      for (const Tap<S>& inner : inner_taps)
        product_.emplace_back(outer.offset + inner.offset, outer.weight * inner.weight);
    }
  }

  // Lists the rows of src that are taps in `source_rows_`, and converts the offsets in
  // `height_.table` to indices of that list. Returns false, with the table unchanged, unless the
  // taps ascend, each row of dst reads within the last kMaxLookbackRows listed rows, and the list
  // has at most `max_row_ratio` rows per row of dst.
  bool try_list_source_rows(double max_row_ratio) {
    TapTable<S>& table = height_.table;
    const auto max_row_count =
        static_cast<size_t>(max_row_ratio * static_cast<double>(table.size()));
    end_rows_.reserve(table.size());
    source_rows_.reserve(table.size());
    // shifts[y] converts the src row indices of dst row y to indices of `source_rows_`.
    std::vector<int64_t> shifts(table.size());
    for (int64_t y = 0; y < table.size(); ++y) {
      const TapRange<S> taps = table[y];
      if (taps.count > 0) {
        const int64_t first = taps[0].offset;
        const int64_t last = taps[taps.count - 1].offset;
        if (last - first >= kMaxLookbackRows) return false;
        const int64_t next = source_rows_.empty() ? first : source_rows_.back() + 1;
        for (int64_t row = std::max(first, next); row <= last; ++row) source_rows_.push_back(row);
        const int64_t distance = source_rows_.back() + 1 - first;
        const int64_t index = static_cast<int64_t>(source_rows_.size()) - distance;
        if (index < 0 || source_rows_[index] != first || distance > kMaxLookbackRows) return false;
        shifts[y] = index - first;
        lookback_ = std::max(lookback_, distance);
      }
      if (source_rows_.size() > max_row_count) return false;
      end_rows_.push_back(static_cast<int64_t>(source_rows_.size()));
    }
    if (source_rows_.empty()) return false;
    for (int64_t y = 0; y < table.size(); ++y) {
      for (int64_t k = table.starts[y]; k < table.starts[y + 1]; ++k)
        table.taps[k].offset += shifts[y];
    }
    return true;
  }

  const Layout& layout_;
  const Offsets sample_;
  RowAxis height_;
  std::vector<RowAxis> plane_axes_;
  bool filters_planes_ = false;
  bool is_height_last_;
  std::vector<Tap<S>> product_;

  // Used only if `is_height_last_`.
  std::vector<int64_t> source_rows_;
  std::vector<int64_t> end_rows_;
  int64_t lookback_ = 0;
};

// Iterates over the rows of consecutive planes, each of `row_count` rows.
template <class S>
class RowCursor {
 public:
  RowCursor(RowFilter<S>& filter, int64_t row_count, int64_t first_row)
      : filter_(&filter),
        row_count_(row_count),
        plane_index_(first_row / row_count),
        y_(first_row % row_count - 1) {
    filter.find_plane(plane_index_, plane_);
  }

  // Advances to the next row. The first call advances to `first_row`.
  void advance() {
    if (++y_ < row_count_) return;
    y_ = 0;
    filter_->find_plane(++plane_index_, plane_);
  }

  // Advances, and returns the new row. Requires a cursor over intermediate rows, not rows of dst.
  SourceRow<S> read_next_row() {
    advance();
    return filter_->find_source_row(plane_, y_);
  }

  int64_t y() const { return y_; }
  int64_t plane_index() const { return plane_index_; }
  const Plane<S>& plane() const { return plane_; }

 private:
  RowFilter<S>* filter_;
  int64_t row_count_;
  int64_t plane_index_;
  int64_t y_;
  Plane<S> plane_{};
};

}  // namespace torch_resize::cpu
