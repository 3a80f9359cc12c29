// Streams the rows of a block through shared memory, so that global memory is accessed only in
// aligned 16-byte words, for any row length and element size.
//
// A *stage* holds `row_count` consecutive rows of each of the block's planes. It is copied in
// *segments*, which are contiguous in global memory: one for each plane if rows are contiguous, or
// else one for each row. Every pitch in shared memory is congruent to its global stride modulo 16.
// So an element has the same alignment in both, and its address in a stage is linear in its
// coordinates.
//
// All strides, pitches and offsets in this file are in bytes.
#pragma once

#include "cuda/common/async_copy.cuh"

namespace torch_resize::cuda {

constexpr int kStoreStages = 2;

struct StageLayout {
  int64_t row_stride;
  int64_t segment_stride;
  int32_t row_pitch;
  int32_t segment_pitch;
  int32_t slice_pitch;
  int32_t row_count;  // The number of rows per stage.
  int32_t stage_bytes;
  int32_t shared_offset;  // The shared memory offset of the first stage.
  bool has_contiguous_rows;
  IntDivider lanes;     // The number of threads per segment, without bulk copies.
  int32_t group_count;  // The number of segments copied in parallel, without bulk copies.
};

// The part of a tensor that a block streams: `row_bytes` of each row in `plane_count` planes.
struct StreamedRows {
  char* origin;  // The address in row 0 of the first plane.
  int32_t row_bytes;
  int32_t plane_count;

  // Returns the offset in shared memory of the first row of `stage`, which is row `row`.
  __device__ uint32_t get_stage_offset(const StageLayout& layout, int stage, uint32_t row) const {
    const auto low_bits = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(origin)) +
                          row * static_cast<uint32_t>(layout.row_stride);
    return layout.shared_offset + stage * layout.stage_bytes + low_bits % kMaxWordBytes;
  }

  // Calls visit(global address, shared address, bytes) for the segments `first`, first + step, ...
  // of `row_count` rows from `row` on.
  template <class Visit>
  __device__ void for_each_segment(const StageLayout& layout, int row, int row_count,
                                   SharedAddress address, uint32_t first, uint32_t step,
                                   const Visit& visit) const {
    const int segment_count = layout.has_contiguous_rows ? plane_count : row_count;
    const int bytes = layout.has_contiguous_rows ? row_count * row_bytes : row_bytes;
#pragma unroll 1
    for (uint32_t segment = first; segment < segment_count; segment += step) {
      visit(origin + row * layout.row_stride + segment * layout.segment_stride,
            address + segment * layout.segment_pitch, bytes);
    }
  }
};

// Returns whether the calling thread is in the warp that starts the bulk loads, or else the bulk
// stores. Blocks use different warps, so that the work is spread over the warp schedulers.
__device__ inline bool is_in_copy_warp(bool is_load) {
  return threadIdx.x / kWarpSize == (blockIdx.x / 4 + is_load) % (blockDim.x / kWarpSize);
}

struct LoaderParams {
  StageLayout layout;
  const char* tensor_end;  // The exclusive upper bound of the addresses that may be read.
  int32_t stage_count;
  // A stage holds the same rows of `slice_count` adjacent slices of a volume.
  int32_t slice_count;
  int64_t slice_stride;
};

// Returns the address after the last element of src.
inline const char* get_src_end(const Plan& plan) {
  return plan.src + (plan.samples.count - 1) * plan.samples.src_stride + plan.src_extent;
}

// The host's description of StreamedRows.
struct StreamedShape {
  static constexpr int64_t kMaxRowBytes = 32 << 10;

  int64_t row_bytes;    // The maximum over all blocks.
  bool has_whole_rows;  // Whether every block streams all of a row.
  int64_t row_stride;
  int64_t plane_count;
  int64_t plane_stride;
  int32_t slice_count = 1;
  int64_t slice_stride = 0;

  // Returns the size of one row in all planes and slices.
  int64_t count_row_bytes() const { return row_bytes * plane_count * slice_count; }
  bool has_contiguous_rows() const { return has_whole_rows && row_bytes == row_stride; }
  bool can_stage() const {
    return (plane_count == 1 || has_contiguous_rows()) && count_row_bytes() <= kMaxRowBytes;
  }
};

// Returns the layout of stages that have about `target_rows` rows, and divide `max_rows` evenly.
// They start at offset `shared_bytes`, which is advanced past them.
StageLayout make_stage_layout(const StreamedShape& shape, int stage_count, double target_rows,
                              int64_t max_rows, int thread_count, int64_t& shared_bytes);

inline LoaderParams make_loader_params(const StreamedShape& shape, const char* tensor_end,
                                       int stage_count, double target_rows, int64_t max_rows,
                                       int thread_count, int64_t& shared_bytes) {
  return {make_stage_layout(shape, stage_count, target_rows, max_rows, thread_count, shared_bytes),
          tensor_end, stage_count, shape.slice_count, shape.slice_stride};
}

// Loads the rows in `range` ahead of their use. All threads of the block must make the same calls.
template <bool kHasSlices = false>
class RowLoader {
 public:
  __device__ RowLoader(const LoaderParams& params, SharedAddress shared, const StreamedRows& rows,
                       IndexRange range)
      : params_(params),
        shared_(shared),
        loads_(shared),
        rows_(rows),
        starts_copies_(!kHasBulkCopies || is_in_copy_warp(true)),
        end_row_(range.end()),
        stage_end_(range.first),
        stage_(params.stage_count - 1) {
#pragma unroll 1
    for (int stage = 0; stage < params.stage_count - 1; ++stage)
      load_stage(stage, range.first + stage * params.layout.row_count);
  }

  // Returns the address of `row` in the first plane. Rows must be requested in ascending order.
  __device__ SharedAddress get_row(int row) {
#pragma unroll 1
    while (__builtin_expect(row >= stage_end_, false)) advance_stage();
    return row_zero_ + static_cast<uint32_t>(row) * params_.layout.row_pitch;
  }

  // Must be called before the block exits, so that no load is still in flight.
  __device__ void wait_for_remaining_loads() { get_row(end_row_ - 1); }

 private:
  __device__ void advance_stage() {
    const StageLayout& layout = params_.layout;
    const int previous = stage_;
    if (++stage_ == params_.stage_count) {
      stage_ = 0;
      parity_ ^= 1;
    }
    loads_.wait_for_stage(stage_, parity_, [&] {
      load_stage(previous, stage_end_ + (params_.stage_count - 1) * layout.row_count);
    });
    row_zero_ = shared_ + rows_.get_stage_offset(layout, stage_, stage_end_) -
                static_cast<uint32_t>(stage_end_) * layout.row_pitch;
    stage_end_ += layout.row_count;
  }

  __device__ void load_stage(int stage, int row) const {
    if (!starts_copies_ || row >= end_row_) return;
    const StageLayout& layout = params_.layout;
    uint32_t group = threadIdx.x;
    const int lane = kHasBulkCopies ? 0 : layout.lanes.pop_remainder(group);
#pragma unroll 1
    for (int slice = 0; slice < (kHasSlices ? params_.slice_count : 1); ++slice) {
      const auto load_segment = [&](const char* src, SharedAddress dst, int bytes) {
        const int head = dst % kMaxWordBytes;
        dst -= head;
        src += slice * params_.slice_stride - head;
        int word_bytes = (head + bytes + kMaxWordBytes - 1) & -kMaxWordBytes;
        if (__builtin_expect(src + word_bytes > params_.tensor_end, false)) {
          word_bytes -= kMaxWordBytes;
#pragma unroll 1
          for (int k = word_bytes; lane == 0 && k < head + bytes; ++k)
            *to_pointer<char>(dst + k) = src[k];
          if (word_bytes == 0) return;
        }
        loads_.copy_range(stage, dst, src, word_bytes, lane, layout.lanes.value);
      };
      rows_.for_each_segment(
          layout, row, std::min(layout.row_count, end_row_ - row),
          shared_ + rows_.get_stage_offset(layout, stage, row) + slice * layout.slice_pitch,
          kHasBulkCopies ? group % kWarpSize : group,
          kHasBulkCopies ? kWarpSize : layout.group_count, load_segment);
    }
    loads_.commit_stage(stage);
  }

  const LoaderParams& params_;
  SharedAddress shared_;
  AsyncLoads loads_;
  StreamedRows rows_;
  bool starts_copies_;
  int end_row_;
  int stage_end_;  // The first row after the current stage.
  int stage_;
  uint32_t parity_ = 1;
  SharedAddress row_zero_ = 0;  // The address of row 0, extrapolated from the current stage.
};

// Copies `row_count` rows, from `row` on, from the stage at `address` to dst. If `addend_offset` is
// not 0, it adds the elements that are that many bytes after those of dst. `is_aligned` asserts
// that every segment consists of aligned 16-byte words. All threads of the block must call it. When
// it returns, the other stage may be overwritten.
template <class T>
__device__ void store_stage(const StageLayout& layout, const StreamedRows& rows, int row,
                            int row_count, SharedAddress address, bool is_copy_warp,
                            bool is_aligned, int64_t addend_offset) {
  const auto copy_vector = [&](auto vector, char* dst, SharedAddress src) {
    using Vector = decltype(vector);
    vector = load_shared<Vector>(src);
    if (sizeof(T) > 1 && addend_offset != 0)
      vector = add_rounded(load_global<Vector>(dst + addend_offset), vector);
    store_global(dst, vector);
  };
  // Like for_each_segment(), but also passes the byte counts of the segment's *head*, which
  // precedes its first aligned word, and of its aligned words.
  const auto for_each_range = [&](uint32_t first, uint32_t step, const auto& visit) {
    rows.for_each_segment(layout, row, row_count, address, first, step,
                          [&](char* dst, SharedAddress src, int bytes) {
                            const int head = std::min<int>(-src % kMaxWordBytes, bytes);
                            visit(dst, src, bytes, head, (bytes - head) & -kMaxWordBytes);
                          });
  };
  fence_bulk_stores();
  __syncthreads();
  if (!kHasBulkCopies || addend_offset != 0) {
    uint32_t group = threadIdx.x;
    const int lane = layout.lanes.pop_remainder(group);
    for_each_range(group, layout.group_count,
                   [&](char* dst, SharedAddress src, int /*bytes*/, int head, int word_bytes) {
#pragma unroll 2
                     for (int k = lane * kMaxWordBytes; k < word_bytes;
                          k += layout.lanes.value * kMaxWordBytes) {
                       copy_vector(AlignedVector<T, kMaxWordBytes / sizeof(T)>{}, dst + head + k,
                                   src + head + k);
                     }
                   });
  } else if (is_copy_warp) {
    for_each_range(threadIdx.x % kWarpSize, kWarpSize,
                   [&](char* dst, SharedAddress src, int /*bytes*/, int head, int word_bytes) {
                     if (word_bytes > 0) start_bulk_store(dst + head, src + head, word_bytes);
                   });
  }
  if (is_aligned) return;
  // One thread copies each unaligned element before the first word of a segment or after the last.
  constexpr uint32_t kLanes = 2 * kMaxWordBytes / sizeof(T);
  for_each_range(threadIdx.x / kLanes, blockDim.x / kLanes,
                 [&](char* dst, SharedAddress src, int bytes, int head, int word_bytes) {
                   int k = threadIdx.x % kLanes * sizeof(T);
                   if (k >= head) k += word_bytes;
                   if (k < bytes) copy_vector(AlignedVector<T, 1>{}, dst + k, src + k);
                 });
}

}  // namespace torch_resize::cuda
