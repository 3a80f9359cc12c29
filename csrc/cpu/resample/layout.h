// The roles of a problem's axes in the CPU resample, and its division into chunks.
//
// The *columns* are the innermost axis with a filter. The *channels* are the last axis of the plan,
// if it has no filter. All other axes together index the *rows*: the innermost of them is the
// *height*, and the rest index the *planes*. A *chunk* is a range of columns and channels.
#pragma once

#include "cpu/resample/tuning.h"
#include "cpu/resample/window_table.h"
#include "plan/resample_problem.h"

namespace torch_resize::cpu {

// Strides are in elements.
struct AxisRoles {
  Axis channels{1, 0, 0, {}};
  Axis columns{};
  Axis height{1, 0, 0, {}};
  std::vector<Axis> plane_axes;  // Innermost first.
  int64_t row_count = 1;         // The number of rows of dst.

  explicit AxisRoles(const Plan& plan) {
    for (int a = plan.rank - 1; a >= 0; --a) {
      Axis axis = plan.axes[a];
      axis.dst_stride /= plan.inner_bytes;
      axis.src_stride /= plan.inner_bytes;
      if (a == plan.rank - 1 && !axis.filter) {
        channels = axis;
      } else if (axis.filter && !columns.filter) {
        columns = axis;
      } else {
        row_count *= axis.size;
        plane_axes.push_back(axis);
      }
    }
    if (plane_axes.empty()) return;
    height = plane_axes.front();
    plane_axes.erase(plane_axes.begin());
  }

  // Whether the columns and channels of a row are contiguous in the tensor that `stride` selects:
  // &Axis::src_stride or &Axis::dst_stride.
  bool has_contiguous_rows(int64_t Axis::* stride) const {
    return columns.*stride == channels.size && (channels.size == 1 || channels.*stride == 1);
  }
};

struct Layout : AxisRoles {
  bool transposes;     // Whether the lanes of a vector are rows, unless windows are used.
  bool has_few_taps;   // Whether a column has at most kMaxWindowTaps taps.
  bool tries_windows;  // Whether the columns are filtered by a WindowTable, if one can be built.
  bool skips_columns;  // Whether only the src columns that are taps get partial sums.
  int64_t channels_per_chunk;
  int64_t columns_per_chunk;

  Layout(const ResampleProblem& problem, const AxisRoles& roles, int lane_count, bool has_windows)
      : AxisRoles(roles) {
    const Band band = problem.get_band(columns);
    const double taps = band.get_max_range_length(1);
    transposes = channels.size < lane_count && row_count >= kMinRowsForTranspose;
    has_few_taps = taps <= kMaxWindowTaps;
    tries_windows =
        transposes && has_windows && has_few_taps &&
        row_count >= (problem.transposed ? kMinRowsForBackwardWindows : kMinRowsForWindows);
    skips_columns =
        !problem.transposed &&
        (band.get_step() - taps) * static_cast<double>(channels.size) > kMinSkippedGapElements;
    channels_per_chunk = ceil_div(channels.size, ceil_div(channels.size, kMaxChannelsPerChunk));
    const double partials_per_column =
        std::clamp(skips_columns ? taps : band.get_step(), 1.0,
                   std::max(1.0, 1.0 * band.src_size() / band.dst_size()) * kMaxStepOverSizeRatio);
    const double chunk_elements =
        tries_windows ? kWindowChunkElements * std::min<double>(partials_per_column, kMaxWindowTaps)
                      : kResampleChunkElements / (transposes ? lane_count : 1);
    const auto max_width = static_cast<int64_t>(
        chunk_elements / static_cast<double>(channels_per_chunk) / partials_per_column);
    // Partial sums shared by adjacent chunks are computed twice, so a chunk spans at least
    // kMinChunkSupports * `taps` src columns.
    const auto min_width =
        static_cast<int64_t>(std::max(kMinChunkSupports * taps / partials_per_column, 1.0));
    columns_per_chunk =
        ceil_div(columns.size, ceil_div(columns.size, std::max(max_width, min_width)));
  }

  int64_t count_column_chunks() const { return ceil_div(columns.size, columns_per_chunk); }
  int64_t count_chunks() const {
    return count_column_chunks() * ceil_div(channels.size, channels_per_chunk);
  }
};

}  // namespace torch_resize::cpu
