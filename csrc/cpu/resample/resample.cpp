// The CPU resample, forward and backward. A thread owns a range of rows of dst in one or more
// chunks.
//
// For one chunk at a time, the thread streams intermediate rows through a ring buffer that stays in
// the cache. ColumnFilter writes them, and each row of dst is either a weighted sum of the most
// recent intermediate rows or a copy of one. layout.h defines chunks, and row_filter.h intermediate
// rows.
#include "cpu/common/store.h"
#include "cpu/resample/api.h"
#include "cpu/resample/column_filter.h"
#include "cpu/resample/halve.h"

namespace torch_resize::cpu {
namespace {

// Returns the loops with the widest vectors that the problem's contiguous ranges fill.
template <class T>
ResampleLoops<T> select_loops([[maybe_unused]] const ResampleProblem& problem,
                              [[maybe_unused]] const AxisRoles& roles, bool preserves_constants) {
#ifdef __x86_64__
  constexpr int64_t kAvx512Lanes = 64 / sizeof(Accumulator<T>);
  const int64_t channels = roles.channels.size;
  const Band band = problem.get_band(roles.columns);
  const int64_t length = 2 * channels >= kAvx512Lanes
                             ? channels
                             : channels * std::min(band.dst_size(), band.src_size());
  if (try_kernel("resample_avx512", [&] { return uses_avx512() && length >= kAvx512Lanes; }))
    return avx512::get_resample_loops<T>(preserves_constants);
  if (uses_avx2()) return avx2::get_resample_loops<T>(preserves_constants);
#endif
  return portable::get_resample_loops<T>(preserves_constants);
}

// One thread's tables and buffers for one sample.
template <class T>
class Resampler {
  using S = Accumulator<T>;

 public:
  Resampler(const ResampleProblem& problem, const Layout& layout, const ResampleLoops<T>& loops,
            const ResampleLoops<T>& plain_loops, int64_t sample)
      : problem_(problem),
        layout_(layout),
        loops_(loops),
        rows_(problem, layout, sample, choose_max_row_ratio()),
        columns_(problem, layout, loops, plain_loops, sample) {
    if (rows_.is_height_last()) log_path("height_last");
  }

  void process_chunk(int64_t chunk_index, int64_t first_row, int64_t end_row) {
    start_chunk(chunk_index);
    // Intermediate rows are numbered across planes.
    const int64_t height = layout_.height.size;
    const int64_t rows_per_plane = rows_.count_intermediate_rows();
    const auto find_end = [&](int64_t row) {
      return row / height * rows_per_plane + rows_.get_end_row(row % height);
    };
    const int64_t begin =
        std::max(find_end(first_row) - rows_.get_lookback(), first_row / height * rows_per_plane);
    const int64_t end = find_end(end_row - 1);
    const int64_t group_rows = columns_.count_group_rows();
    RowCursor<S> sources(rows_, rows_per_plane, begin);
    RowCursor<S> results(rows_, height, first_row);
    int64_t filtered_count = 0;
    for (int64_t row = first_row; row < end_row; ++row) {
      results.advance();
      const int64_t plane_start = results.plane_index() * rows_per_plane - begin;
      for (const int64_t needed_count = plane_start + rows_.get_end_row(results.y());
           filtered_count < needed_count; filtered_count += group_rows) {
        columns_.filter_group(ring_.data() + get_ring_offset(filtered_count), pitch_, sources,
                              std::min(group_rows, end - begin - filtered_count));
      }
      write_row(results, plane_start);
    }
  }

 private:
  // Returns the maximum number of intermediate rows per row of dst at which the height is filtered
  // last. Upsampling the columns makes each intermediate row more expensive, which lowers the
  // limit.
  double choose_max_row_ratio() const {
    // Unless `has_fast_columns`, the column pass, which is then vectorized over channels, is slower
    // per element than the height pass, which is vectorized over entire rows.
    const bool has_fast_columns =
        layout_.transposes || (layout_.has_few_taps && std::is_same_v<T, S> &&
                               layout_.channels.size % loops_.lane_count == 0);
    if (!has_fast_columns || !ColumnFilter<T>::can_read_in_place(layout_, loops_))
      return kMaxRowRatio;
    const double growth = std::max(1.0, static_cast<double>(layout_.columns.size) /
                                            problem_.get_band(layout_.columns).src_size());
    return std::max(kMaxRowRatio, kMaxInPlaceRowRatio / (growth * growth));
  }

  void start_chunk(int64_t index) {
    const Axis& columns = layout_.columns;
    const int64_t first = index % layout_.count_column_chunks() * layout_.columns_per_chunk;
    chunk_.columns = {
        static_cast<int32_t>(first),
        static_cast<int32_t>(std::min(layout_.columns_per_chunk, columns.size - first))};
    chunk_.first_channel = index / layout_.count_column_chunks() * layout_.channels_per_chunk;
    chunk_.channel_count =
        std::min(layout_.channels_per_chunk, layout_.channels.size - chunk_.first_channel);
    columns_.start_chunk(chunk_, rows_.has_single_source_rows());

    dst_ranges_.clear();
    if (!problem_.store.is_enabled())
      chunk_.append_ranges(dst_ranges_, chunk_.columns, columns.dst_stride,
                           layout_.channels.dst_stride);
    filled_columns_.clear();
    for (int32_t k = 0; columns.filter->fills() && k < chunk_.columns.count; ++k) {
      if (columns_.band()->is_filled(chunk_.columns.first + k)) filled_columns_.push_back(k);
    }
    has_plain_store_ = dst_ranges_.size() == 1 && filled_columns_.empty() && !problem_.addend &&
                       (!problem_.is_pass || std::is_same_v<T, S>);

    // `ring_capacity_` and count_group_rows() are both powers of two, so no group wraps around the
    // end of the ring buffer.
    ring_capacity_ = 1;
    while (ring_capacity_ < rows_.get_lookback() + columns_.count_group_rows() - 1)
      ring_capacity_ *= 2;
    pitch_ = compute_row_pitch(columns_.count_padded_elements() * sizeof(S)) / sizeof(S);
    ring_.resize((ring_capacity_ + 1) * pitch_);  // The extra row is for write_row().
  }

  int64_t get_ring_offset(int64_t row) const { return (row & (ring_capacity_ - 1)) * pitch_; }

  // Writes the row of dst at `cursor`. `plane_start` is the index of the first intermediate row of
  // the cursor's plane, as passed to get_ring_offset().
  void write_row(const RowCursor<S>& cursor, int64_t plane_start) {
    const int64_t y = cursor.y();
    const int64_t offset = cursor.plane().dst_offset + y * layout_.height.dst_stride;
    const bool is_filled = cursor.plane().is_filled || rows_.is_filled(y);
    if (!rows_.is_height_last())
      return store_row(offset, is_filled, ring_.data() + get_ring_offset(plane_start + y));
    Tap<S> taps[kMaxLookbackRows];
    int64_t tap_count = 0;
    for (const Tap<S>& tap : rows_.get_height_taps(y))
      taps[tap_count++] = {get_ring_offset(plane_start + tap.offset), tap.weight};
    if (has_plain_store_ && !is_filled) {
      return loops_.filter_rows_to_dst(get_dst() + offset + dst_ranges_[0].offset, ring_.data(),
                                       chunk_.count_elements(), {taps, tap_count});
    }
    S* const sums = ring_.data() + ring_capacity_ * pitch_;
    loops_.filter_buffered_rows(sums, ring_.data(), chunk_.count_elements(), {taps, tap_count});
    store_row(offset, is_filled, sums);
  }

  void store_row(int64_t row_offset, bool is_filled, S* sums) {
    if constexpr (std::is_same_v<S, float>) {
      if (problem_.store.is_enabled()) {
        const StoreIndex index(row_offset + chunk_.columns.first * layout_.columns.dst_stride);
        return store_pixels(
            problem_.store,
            {index.pixel_offset, chunk_.columns.count, index.channel, chunk_.channel_count}, sums);
      }
    }
    const auto fill = static_cast<S>(problem_.fill);
    if (is_filled) std::fill_n(sums, chunk_.count_elements(), fill);
    for (const int64_t column : filled_columns_)
      std::fill_n(sums + column * chunk_.channel_count, chunk_.channel_count, fill);
    if (problem_.is_pass) {
      for (const auto [offset, length] : dst_ranges_) {
        std::copy_n(sums, length, reinterpret_cast<S*>(problem_.plan.dst) + row_offset + offset);
        sums += length;
      }
      return;
    }
    const T* const addend =
        problem_.addend ? reinterpret_cast<const T*>(problem_.addend) + row_offset : nullptr;
    loops_.store_sums(get_dst() + row_offset, addend, dst_ranges_, sums);
  }

  T* get_dst() const { return reinterpret_cast<T*>(problem_.plan.dst); }

  const ResampleProblem& problem_;
  const Layout& layout_;
  const ResampleLoops<T>& loops_;
  RowFilter<S> rows_;
  ColumnFilter<T> columns_;

  // The current chunk.
  Chunk chunk_{};
  std::vector<ElementRange> dst_ranges_;
  std::vector<int64_t> filled_columns_;
  bool has_plain_store_ = false;  // Whether a row of dst is contiguous, and only needs rounding.
  AlignedBuffer<S> ring_;
  int64_t ring_capacity_ = 0;  // In rows.
  int64_t pitch_ = 0;
};

// The rows of all chunks of all samples are divided among the threads. Neither the chunks nor the
// summation order depend on the thread count, so the result does not depend on it either.
template <class T>
void run_resample(const ResampleProblem& problem) {
  const AxisRoles roles(problem.plan);
  const ResampleLoops<T> loops = select_loops<T>(problem, roles, !problem.transposed);
  if (try_kernel("resample_halve", [&] { return try_downsample_2x(problem, roles, loops); }))
    return;
  const ResampleLoops<T> plain_loops = select_loops<T>(problem, roles, false);
  const Layout layout(problem, roles, loops.lane_count, loops.filter_buffered_windows != nullptr);
  const int64_t row_count = layout.row_count;
  const int64_t chunk_count = layout.count_chunks();
  const int64_t total = problem.plan.samples.count * chunk_count * row_count;
  const int64_t grain =
      std::max(ceil_div(kBytesPerTask / 2, ceil_div(problem.bytes(), total)),
               layout.transposes ? std::min<int64_t>(row_count, loops.lane_count) : 1);
  at::parallel_for(0, total, grain, [&](int64_t begin, int64_t end) {
    std::optional<Resampler<T>> resampler;
    while (begin < end) {
      const int64_t chunk = begin / row_count % chunk_count;
      if (!resampler || chunk == 0)
        resampler.emplace(problem, layout, loops, plain_loops, begin / row_count / chunk_count);
      const int64_t count = std::min(row_count - begin % row_count, end - begin);
      resampler->process_chunk(chunk, begin % row_count, begin % row_count + count);
      begin += count;
    }
  });
}

void dispatch_dtype(const ResampleProblem& problem) {
  switch (problem.dtype) {
    case DType::kInt8:
      return run_resample<uint8_t>(problem);
    case DType::kInt16:
      return run_resample<int16_t>(problem);
    case DType::kUint16:
      return run_resample<uint16_t>(problem);
    case DType::kHalf:
      return run_resample<c10::Half>(problem);
    case DType::kBFloat16:
      return run_resample<c10::BFloat16>(problem);
    case DType::kFloat:
      return run_resample<float>(problem);
    default:
      return run_resample<double>(problem);
  }
}

}  // namespace

bool resample(const ResampleProblem& problem) {
  if (problem.has_opposing_axes()) return false;
  dispatch_dtype(problem);
  return true;
}

std::vector<bool> resample_batch(const std::vector<ResampleProblem>& problems) {
  const auto count = static_cast<int64_t>(problems.size());
  std::vector<uint8_t> is_supported(count);
  const auto run_problems = [&](int64_t /*column*/, int64_t /*width*/, int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) is_supported[k] = resample(problems[k]);
  };
  // With at least 4 problems for each thread, a thread owns whole problems.
  count >= int64_t{4} * at::get_num_threads()
      ? for_each_chunk(count, 1, 1, kBytesPerTask, run_problems, /*is_imbalanced=*/true)
      : run_problems(0, 1, 0, count);
  return {is_supported.begin(), is_supported.end()};
}

}  // namespace torch_resize::cpu
