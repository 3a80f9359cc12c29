// The *columns* are the innermost axis with a filter, and a *row* is one position on all other
// axes. A task owns a chunk of columns in consecutive rows. For each row of dst it lists the rows
// of src that it reads, and then selects the label of each column.
#include "cpu/common/runtime.h"
#include "cpu/labels/api.h"
#include "cpu/labels/totals.h"
#include "cpu/resample/axis_band.h"

namespace torch_resize::cpu {
namespace {

using Taps = TapRange<double>;

// The taps of one axis and sample, for a range of its outputs. A filled output has none.
class AxisTaps {
 public:
  AxisTaps(const Filter& filter, int64_t sample) : band_(filter, /*transposed=*/false, sample) {}

  const TapTable<double>& tabulate_outputs(IndexRange outputs) {
    if (outputs.first != outputs_.first || outputs.count != outputs_.count)
      band_.tabulate_taps(table_, outputs_ = outputs, {0, band_->src_size()});
    return table_;
  }

  Taps get_taps(int32_t output) {
    const int32_t first = output / kLabelRowBlock * kLabelRowBlock;
    const int32_t count = std::min(kLabelRowBlock, band_->dst_size() - first);
    return tabulate_outputs({first, count})[output - first];
  }

  IndexRange get_src_range(IndexRange outputs) const {
    return band_->get_src_range(outputs.first, outputs.end() - 1);
  }

 private:
  AxisBand band_;
  IndexRange outputs_{0, 0};
  TapTable<double> table_;
};

// Computes the `columns` of rows of one sample. T is the unsigned type with the size of a label.
template <class T>
class LabelTask {
 public:
  LabelTask(const LabelProblem& problem, int column_axis, int64_t sample, IndexRange columns)
      : problem_(problem), column_axis_(column_axis), sample_(sample), columns_(columns) {
    for (int a = 0; a < problem.plan.rank; ++a) {
      const Filter* const filter = problem.plan.axes[a].filter;
      if (!filter) continue;
      AxisTaps& taps = axis_taps_[a].emplace(*filter, sample);
      if (a != column_axis) continue;
      column_taps_ = &taps.tabulate_outputs(columns);
      sources_ = taps.get_src_range(columns);
      has_two_column_taps_ = column_taps_->find_max_tap_count() <= 2;
    }
  }

  void compute_row(int64_t row) {
    char* const dst = list_source_rows(row);
    if (source_rows_.empty()) {
      write_row(dst, [&](Taps /*taps*/) { return problem_.fill; });
    } else if (has_two_column_taps_ && source_rows_.size() <= 2) {
      compute_two_by_two_row(dst);
    } else {
      find_uniform_runs();
      write_row(dst, [&](Taps taps) { return select_window_key(taps); });
    }
  }

 private:
  struct SourceRow {
    const char* data;
    double weight;
  };

  int64_t get_src_stride() const { return problem_.plan.axes[column_axis_].src_stride; }

  static T load_bits(const char* address) { return *reinterpret_cast<const T*>(address); }

  // Sets `source_rows_` for `row` of dst, and returns the address of that row.
  char* list_source_rows(int64_t row) {
    const Plan& plan = problem_.plan;
    char* dst = plan.dst + sample_ * plan.samples.dst_stride;
    source_rows_.assign(1, {plan.src + sample_ * plan.samples.src_stride, 1});
    for (int a = plan.rank - 1; a >= 0; --a) {
      if (a == column_axis_) continue;
      const Axis& axis = plan.axes[a];
      const int64_t index = pop_coordinate(row, axis.size);
      dst += index * axis.dst_stride;
      const Tap<double> identity(index, 1);
      std::optional<AxisTaps>& axis_taps = axis_taps_[a];
      const Taps taps =
          axis_taps ? axis_taps->get_taps(static_cast<int32_t>(index)) : Taps{&identity, 1};
      std::swap(source_rows_, inner_rows_);
      source_rows_.clear();
      for (const Tap<double>& tap : taps) {
        for (const auto& [data, weight] : inner_rows_)
          source_rows_.push_back({data + tap.offset * axis.src_stride, weight * tap.weight});
      }
    }
    return dst;
  }

  // Writes compute_key(taps) for each column, or the fill if it has no taps.
  template <class ComputeKey>
  void write_row(char* dst, const ComputeKey& compute_key) const {
    // These are local copies, since a store through uint8_t* may alias any member.
    const int64_t stride = problem_.plan.axes[column_axis_].dst_stride;
    const LabelKey sign_bit = problem_.sign_bit;
    const Tap<double>* const taps = column_taps_->taps.data();
    const int64_t* const starts = column_taps_->starts.data();
    dst += columns_.first * stride;
    for (int32_t k = 0, count = columns_.count; k < count; ++k, dst += stride) {
      const Taps column{taps + starts[k], starts[k + 1] - starts[k]};
      const LabelKey key = column.count > 0 ? compute_key(column) : problem_.fill;
      *reinterpret_cast<T*>(dst) = static_cast<T>(key ^ sign_bit);
    }
  }

  // A single row or column tap is used twice, the second time with a weight of 0.
  void compute_two_by_two_row(char* dst) const {
    const SourceRow top = source_rows_.front();
    const SourceRow bottom{source_rows_.back().data,
                           source_rows_.size() > 1 ? source_rows_.back().weight : 0};
    write_row(dst,
              [top, bottom, stride = get_src_stride(), sign_bit = problem_.sign_bit](Taps taps) {
                const Tap<double>& left = taps[0];
                const Tap<double>& right = taps[taps.count - 1];
                const LabelKey a = load_bits(top.data + left.offset * stride) ^ sign_bit;
                const LabelKey b = load_bits(top.data + right.offset * stride) ^ sign_bit;
                const LabelKey c = load_bits(bottom.data + left.offset * stride) ^ sign_bit;
                const LabelKey d = load_bits(bottom.data + right.offset * stride) ^ sign_bit;
                if (((a ^ b) | (a ^ c) | (a ^ d)) == 0) return a;
                const double right_weight = taps.count > 1 ? right.weight : 0;
                return select_key_pairwise<4>({{{a, top.weight * left.weight},
                                                {b, top.weight * right_weight},
                                                {c, bottom.weight * left.weight},
                                                {d, bottom.weight * right_weight}}});
              });
  }

  // Sets `differences_` and `run_lengths_` for `source_rows_`.
  void find_uniform_runs() {
    const int64_t stride = get_src_stride();
    const int32_t count = sources_.count;
    const int64_t offset = sources_.first * stride;
    const char* const first_row = source_rows_[0].data + offset;
    differences_.assign(count, 0);
    run_lengths_.resize(count);
    T* const differences = differences_.data();
    int32_t* const run_lengths = run_lengths_.data();
    const auto compare_rows = [&](auto step) {
      for (size_t r = 1; r < source_rows_.size(); ++r) {
        const char* const row = source_rows_[r].data + offset;
        for (int64_t j = 0; j < count; ++j)
          differences[j] |= load_bits(row + j * step) ^ load_bits(first_row + j * step);
      }
    };
    // The loop vectorizes only with a constant stride.
    using ContiguousStride = std::integral_constant<int64_t, sizeof(T)>;
    stride == ContiguousStride{} ? compare_rows(ContiguousStride{}) : compare_rows(stride);
    T previous = 0;
    for (int32_t j = 0, length = 0; j < count; ++j) {
      const T bits = load_bits(first_row + j * stride);
      run_lengths[j] = length = differences[j] != 0 ? 0 : bits == previous ? length + 1 : 1;
      previous = bits;
    }
  }

  LabelKey select_window_key(Taps taps) {
    const int64_t stride = get_src_stride();
    const auto load_key = [&](const SourceRow& row, int64_t column) -> LabelKey {
      return load_bits(row.data + column * stride) ^ problem_.sign_bit;
    };
    const int64_t last = taps[taps.count - 1].offset;
    if (run_lengths_[last - sources_.first] > last - taps[0].offset)
      return load_key(source_rows_[0], last);
    // Consecutive taps with the same label are added before the lookup.
    LabelTotal run{load_key(source_rows_[0], taps[0].offset), 0};
    const auto add_tap = [&](LabelKey key, double weight) {
      if (key != run.key) {
        totals_.add_weight(run.key, run.total);
        run = {key, 0};
      }
      run.total += weight;
    };
    for (const Tap<double>& tap : taps) {
      if (differences_[tap.offset - sources_.first] == 0) {
        add_tap(load_key(source_rows_[0], tap.offset), tap.weight);  // The row weights sum to 1.
        continue;
      }
      for (const SourceRow& row : source_rows_)
        add_tap(load_key(row, tap.offset), row.weight * tap.weight);
    }
    totals_.add_weight(run.key, run.total);
    return totals_.pop_selected_key(taps.count * static_cast<int64_t>(source_rows_.size()));
  }

  const LabelProblem& problem_;
  int column_axis_;
  int64_t sample_;
  IndexRange columns_;
  IndexRange sources_{0, 0};  // The columns of src that `columns_` read.
  std::optional<AxisTaps> axis_taps_[kMaxAxes];
  const TapTable<double>* column_taps_ = nullptr;
  bool has_two_column_taps_ = false;
  std::vector<SourceRow> source_rows_;
  std::vector<SourceRow> inner_rows_;  // Scratch space of list_source_rows().
  // For each of `sources_`: 0 if that column has the same label in all `source_rows_`, and the
  // number of consecutive columns, ending at it, that have only that label.
  std::vector<T> differences_;
  std::vector<int32_t> run_lengths_;
  LabelTotals totals_;
};

}  // namespace

void resample_labels(const LabelProblem& problem) {
  log_path("labels_rows");
  const Plan& plan = problem.plan;
  int column_axis = 0;
  int64_t column_tap_count = 1;
  int64_t window_tap_count = 1;
  for (int a = 0; a < plan.rank; ++a) {
    if (!plan.axes[a].filter) continue;
    column_axis = a;
    column_tap_count = Band{Weights(*plan.axes[a].filter), false}.get_max_range_length(1);
    window_tap_count = std::min(window_tap_count * column_tap_count, kBytesPerTask);
  }
  const int64_t column_count = plan.axes[column_axis].size;
  const int64_t row_count = plan.count_positions(0, plan.rank) / column_count;
  const auto run_task = [&](int64_t first_column, int64_t width, int64_t begin, int64_t end) {
    const IndexRange columns{static_cast<int32_t>(first_column), static_cast<int32_t>(width)};
    visit_label_type(plan.inner_bytes, [&](auto zero) {
      for (int64_t sample = begin / row_count; sample * row_count < end; ++sample) {
        LabelTask<decltype(zero)> task(problem, column_axis, sample, columns);
        const int64_t first_row = sample * row_count;
        for (int64_t row = std::max(begin, first_row); row < std::min(end, first_row + row_count);
             ++row)
          task.compute_row(row - first_row);
      }
    });
  };
  for_each_chunk(plan.samples.count * row_count, column_count,
                 ceil_div(kLabelChunkTaps, column_tap_count),
                 window_tap_count * int64_t{sizeof(double)}, run_task, /*is_imbalanced=*/true);
}

}  // namespace torch_resize::cpu
