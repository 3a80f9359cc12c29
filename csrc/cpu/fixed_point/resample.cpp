// The fixed-point resample on the CPU. A thread owns a range of rows of dst. The first pass writes
// rows to a per-thread buffer, and the second pass reads those rows while they are in the cache.
#include "cpu/common/runtime.h"
#include "cpu/common/store.h"
#include "cpu/fixed_point/api.h"
#include "cpu/fixed_point/passes.h"
#include "cpu/resample/loops.h"

namespace torch_resize::cpu {
namespace {

using HalveLoop = decltype(ResampleLoops<uint8_t>::halve_rows);

// Returns the loop of the floating-point resample if `problem` is OpenCV's mean of 2 x 2 blocks and
// this processor has that loop, and otherwise null.
HalveLoop select_halve_loop(const FixedPointProblem& problem) {
  const auto averages_pairs = [](const FixedPointFilter& filter) {
    return filter.is_opencv() && filter.kernel == Kernel::linear && filter.step == 2 &&
           filter.get_resized_size() <= filter.in_size / 2;
  };
  if (!averages_pairs(problem.height) || !averages_pairs(problem.width) ||
      problem.channel_count > kMaxHalvedChannels)
    return nullptr;
#ifdef __x86_64__
  if (uses_avx2()) return avx2::get_resample_loops<uint8_t>(false).halve_rows;
#endif
  return portable::get_resample_loops<uint8_t>(false).halve_rows;
}

// One thread's tables and buffer for one sample of a problem.
class ImageResampler {
 public:
  ImageResampler(const FixedPointProblem& problem, int64_t sample)
      : problem_(problem), length_(problem.dst_row_bytes()) {
    if (problem.store.is_enabled())
      results_.resize(std::min(problem.height.out_size, kMaxLanes) * length_);
    if (try_kernel("fixed_point_halve",
                   [&] { return (halve_loop_ = select_halve_loop(problem)) != nullptr; }))
      return;
    if (!problem.width.is_skipped()) width_.emplace(problem, sample);
    if (width_ && filters_height_first(problem.height, problem.width)) {
      const IndexRange columns = width_->table().get_source_range(0, problem.width.out_size - 1);
      first_byte_ = columns.first * problem.channel_count;
      length_ = columns.count * problem.channel_count;
    }
    if (!problem.height.is_skipped()) height_.emplace(problem, sample, length_);
  }

  void compute_rows(int64_t image, int64_t plane, IndexRange row_range) {
    image_ = image;
    plane_ = plane;
    src_ = problem_.src.get_rows(image, plane);
    if (halve_loop_) {
      halve_rows(row_range);
    } else if (height_ && width_) {
      filters_height_first(problem_.height, problem_.width)
          ? filter_height_first(*height_, *width_, row_range)
          : filter_width_first(*height_, *width_, row_range);
    } else if (width_) {
      filter_width_only(*width_, row_range);
    } else if (height_) {
      filter_height_only(*height_, row_range);
    }
  }

 private:
  // With a Store, the last pass writes row y to `results_`, from where store_rows() reads it.
  uint8_t* get_dst_row(int64_t y) {
    return problem_.store.is_enabled() ? &results_[y % kMaxLanes * problem_.dst_row_bytes()]
                                       : problem_.dst.get_rows(image_, plane_)[y];
  }

  void store_rows(int64_t begin, int64_t end) {
    for (int64_t y = begin; problem_.store.is_enabled() && y < end; ++y) {
      const int64_t offset = problem_.store.get_pixel_offset(image_, y, 0);
      store_pixels(problem_.store,
                   {offset, problem_.width.out_size, plane_, problem_.channel_count},
                   get_dst_row(y));
    }
  }

  void halve_rows(IndexRange row_range) {
    const int64_t channels = problem_.channel_count;
    for (int64_t y = row_range.first; y < row_range.end(); ++y) {
      const uint8_t* const src = src_[2 * (problem_.height.outputs_before + y)] +
                                 2 * channels * problem_.width.outputs_before;
      halve_loop_(get_dst_row(y), 0, src, src_.pitch, 1, problem_.width.out_size, channels,
                  /*rounds_ties_up=*/true);
      store_rows(y, y + 1);
    }
  }

  // Filters the width of one group of rows from `first` on, as the last pass.
  template <class GetSrcRow>
  void finish_group(WidthPass& width, int64_t first, int64_t end, const GetSrcRow& get_src_row,
                    bool is_uncached) {
    width.compute_rows(
        first, end, [&](int64_t y) { return get_dst_row(y); }, get_src_row, is_uncached);
    store_rows(first, std::min(first + width.count_group_rows(), end));
  }

  uint8_t* resize_buffer(int64_t bytes) {
    buffer_.resize(bytes);
    return buffer_.data();
  }

  // Writes row y of the height pass, reading directly from src.
  void filter_src_height(HeightPass& height, uint8_t* row, int32_t y) const {
    const int32_t first_tap = height.table().taps[y].first;
    height.compute_rows(row + first_byte_, length_, y,
                        [&](int64_t k) { return src_[first_tap + k] + first_byte_; });
  }

  void filter_height_only(HeightPass& height, IndexRange row_range) {
    for (int32_t y = row_range.first; y < row_range.end(); ++y) {
      filter_src_height(height, get_dst_row(y), y);
      store_rows(y, y + 1);
    }
  }

  void filter_width_only(WidthPass& width, IndexRange row_range) {
    const auto get_src_row = [&](int64_t y) { return src_[y]; };
    for (int64_t y = row_range.first; y < row_range.end(); y += width.count_group_rows())
      finish_group(width, y, row_range.end(), get_src_row, /*is_uncached=*/true);
  }

  void filter_height_first(HeightPass& height, WidthPass& width, IndexRange row_range) {
    const int group_size = width.count_group_rows();
    const int64_t pitch = compute_pitch(problem_.src_row_bytes());
    auto* const rows = resize_buffer(std::min(row_range.count, group_size) * pitch);
    const auto get_row = [&](int64_t y) {
      return rows + (y - row_range.first) % group_size * pitch;
    };
    for (int64_t first = row_range.first; first < row_range.end(); first += group_size) {
      const int64_t end = std::min<int64_t>(first + group_size, row_range.end());
      for (auto y = static_cast<int32_t>(first); y < end; ++y)
        filter_src_height(height, get_row(y), y);
      finish_group(width, first, row_range.end(), get_row, /*is_uncached=*/false);
    }
  }

  // Filters the src rows that `row_range` reads along the width, in ascending order, into a ring
  // buffer. The height pass reads its taps from that buffer.
  void filter_width_first(HeightPass& height, WidthPass& width, IndexRange row_range) {
    const std::vector<IndexRange>& taps = height.table().taps;
    const bool mirrors = taps.back().end() < taps[0].end() || taps.back().first < taps[0].first;
    const auto output = [&](int32_t k) {
      return mirrors ? row_range.end() - 1 - k : row_range.first + k;
    };
    source_rows_.clear();
    ends_.clear();
    for (int32_t k = 0; k < row_range.count; ++k) {
      const IndexRange current = taps[output(k)];
      const int64_t end = int64_t{current.first} + current.count;
      const int64_t listed = source_rows_.empty() ? current.first : source_rows_.back() + 1;
      for (int64_t y = std::max<int64_t>(current.first, listed); y < end; ++y)
        source_rows_.push_back(y);
      ends_.push_back(static_cast<int64_t>(source_rows_.size()) - (source_rows_.back() + 1 - end));
    }

    const auto row_count = static_cast<int64_t>(source_rows_.size());
    int64_t capacity = 1;  // A power of two.
    while (capacity < std::min(row_count, height.table().max_tap_count + width.count_group_rows()))
      capacity *= 2;
    const int64_t pitch = compute_pitch(length_ * problem_.width.get_intermediate_bytes());
    uint8_t* const ring = resize_buffer(std::min(capacity, row_count) * pitch);
    const auto get_slot = [=](int64_t index) { return ring + (index & (capacity - 1)) * pitch; };
    const auto get_src_row = [&](int64_t index) {
      return src_[std::clamp<int64_t>(source_rows_[index], 0, problem_.height.in_size - 1)];
    };
    int64_t filtered_count = 0;
    for (int32_t k = 0; k < row_range.count; ++k) {
      for (; filtered_count < ends_[k]; filtered_count += width.count_group_rows())
        width.compute_rows(filtered_count, row_count, get_slot, get_src_row, /*is_uncached=*/true);
      const int32_t y = output(k);
      const int64_t first = ends_[k] - taps[y].count;
      height.compute_rows(get_dst_row(y), length_, y,
                          [&](int64_t tap) { return get_slot(first + tap); });
      store_rows(y, y + 1);
    }
  }

  static int64_t compute_pitch(int64_t bytes) {
    return bytes < kCacheLineBytes ? bytes : compute_row_pitch(bytes);
  }

  const FixedPointProblem& problem_;
  // The byte range of a row that the height pass computes.
  int64_t first_byte_ = 0;
  int64_t length_;
  // The current plane.
  int64_t image_ = 0;
  int64_t plane_ = 0;
  Rows<const uint8_t> src_{};

  HalveLoop halve_loop_ = nullptr;  // If set, it replaces the two passes.
  std::optional<HeightPass> height_;
  std::optional<WidthPass> width_;
  AlignedBuffer<uint8_t> buffer_;
  std::vector<uint8_t> results_;
  std::vector<int64_t> source_rows_;  // The src rows that the current row range reads.
  std::vector<int64_t> ends_;         // The end index of each dst row's taps in `source_rows_`.
};

}  // namespace

void resample_fixed_point(const std::vector<FixedPointProblem>& problems) {
  log_path("fixed_point");
  int64_t bytes = 0;
  for (const FixedPointProblem& problem : problems) bytes += problem.bytes();
  // Each thread gets an equal share of the bytes of all problems. byte_to_row() converts the ends
  // of a share to dst row indices, counted across all planes of a problem.
  at::parallel_for(0, bytes, kBytesPerTask, [&](int64_t begin, int64_t end) {
    int64_t start = 0;
    for (const FixedPointProblem& problem : problems) {
      const int64_t m = problem.height.out_size;
      const auto byte_to_row = [&](int64_t byte) {
        const int64_t within = std::clamp<int64_t>(byte - start, 0, problem.bytes());
        return static_cast<int64_t>(Int128{within} * m / problem.plane_bytes());
      };
      std::optional<ImageResampler> resampler;
      for (int64_t row = byte_to_row(begin), last = byte_to_row(end); row < last;) {
        const int64_t plane = row / m;
        const int64_t count = std::min(m - row % m, last - row);
        const int64_t image = plane / problem.plane_count;
        if (!resampler || (problem.per_sample && plane % problem.plane_count == 0))
          resampler.emplace(problem, image);
        resampler->compute_rows(image, plane % problem.plane_count,
                                {static_cast<int32_t>(row % m), static_cast<int32_t>(count)});
        row += count;
      }
      start += problem.bytes();
    }
  });
}

}  // namespace torch_resize::cpu
