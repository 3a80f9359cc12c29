// The host side of row_staging.cuh.
#include "cuda/common/row_staging.cuh"

namespace torch_resize::cuda {

StageLayout make_stage_layout(const StreamedShape& shape, int stage_count, double target_rows,
                              int64_t max_rows, int thread_count, int64_t& shared_bytes) {
  const auto max_length = static_cast<int64_t>(std::clamp<double>(target_rows + 0.25, 1, max_rows));
  const int64_t rows = ceil_div(max_rows, ceil_div(max_rows, max_length));
  StageLayout layout{shape.row_stride};
  layout.has_contiguous_rows = shape.has_contiguous_rows();
  layout.segment_stride = layout.has_contiguous_rows ? shape.plane_stride : shape.row_stride;
  const int64_t segment_count = layout.has_contiguous_rows ? shape.plane_count : rows;
  // One word of padding prevents the aligned words of adjacent segments from overlapping, at any
  // alignment.
  const auto get_pitch = [](int64_t bytes, int64_t stride) {
    return static_cast<int32_t>(round_up<int64_t>(bytes, kMaxWordBytes) + kMaxWordBytes +
                                stride % kMaxWordBytes);
  };
  layout.segment_pitch =
      get_pitch(shape.row_bytes * (layout.has_contiguous_rows ? rows : 1), layout.segment_stride);
  layout.row_pitch = layout.has_contiguous_rows ? shape.row_bytes : layout.segment_pitch;
  layout.slice_pitch = get_pitch(segment_count * layout.segment_pitch, shape.slice_stride);
  layout.row_count = static_cast<int32_t>(rows);
  layout.stage_bytes = round_up<int32_t>(shape.slice_count * layout.slice_pitch, kMaxWordBytes);
  layout.shared_offset = static_cast<int32_t>(shared_bytes);
  shared_bytes += stage_count * layout.stage_bytes;

  const int warp_count = thread_count / kWarpSize;
  layout.group_count = static_cast<int>(std::min<int64_t>(segment_count, warp_count));
  while (warp_count % layout.group_count != 0) ++layout.group_count;
  layout.lanes = IntDivider(thread_count / layout.group_count);
  return layout;
}

}  // namespace torch_resize::cuda
