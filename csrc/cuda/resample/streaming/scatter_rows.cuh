// The resample for filters with up to kMaxSerialTaps row taps, where a row of src contributes to at
// most four rows of dst: antialiased downsampling, and the gradient of upsampling.
//
// A block reads each row of src once, and adds it to the rows of dst that it contributes to, in
// registers. Whenever a *group* of four rows of dst is complete, still at the width of src, the
// block filters their columns through shared memory. For the gradient of linear upsampling by 2:
//
//   row of src        0   1      2      3      4      5      6
//   is added to rows  0   0, 1   0, 1   1, 2   1, 2   2, 3   2, 3
//   completes row                0             1             2
//
// An *entry* is a Vec4 that holds one element of each row of a group.
#pragma once

#include "cuda/resample/streaming/tiling.cuh"

namespace torch_resize::cuda {

constexpr int kMaxScatterThreads = 256;
constexpr int kScatterElementsPerThread = 8;

// The taps of one row of dst, relative to the tile's first row of src.
struct alignas(8) ScatterRow {
  int16_t first;
  int16_t end;
  uint32_t filled;
};

// The taps of one element of a row of dst.
struct alignas(16) ScatterColumn {
  int32_t first_entry;
  uint16_t tap_count;
  uint16_t filled;
  uint32_t weight_vector;
  int32_t dst_offset;  // Relative to the start of the row in the tile's first plane.
};

struct ScatterParams {
  StreamTiling tiling;
  TapBounds column_bounds;
  TapBounds row_bounds;
  IntDivider src_elements;  // The capacity in elements for one row of one plane of src.
  IntDivider dst_elements;  // tiling.chunk_size, as a divider.
  int lane_bits;            // 2^lane_bits threads divide the taps of a column.
  int row_lane_bits;        // 2^row_lane_bits threads copy the weights of a row from its table.
  // Entry k is at index k + (k >> padding_shift), which avoids bank conflicts.
  int padding_shift;
  int32_t entry_step;  // The distance in bytes between the entries of a thread.

  // Shared memory holds the state of AsyncLoads, an entry of zeros, the other entries, the weights
  // of each row of src, a ScatterRow and a ScatterColumn for each row and element of dst, and the
  // stages. These are offsets in bytes.
  int32_t weights_offset;
  int32_t rows_offset;
  int32_t columns_offset;
  LoaderParams loader;
};

constexpr int kZeroEntryOffset = AsyncLoads::kSharedBytes;
constexpr int kFirstEntryOffset = kZeroEntryOffset + sizeof(Vec4<float>);

// Returns the register budget of a thread.
constexpr int get_scatter_registers(int target_count, bool keeps_constants) {
  return target_count == 2 && !keeps_constants ? 80 : 128;
}

struct ScatterLaunch {
  ScatterParams params;
  int target_count;  // 2 or 4: a bound on the rows of dst to which a row of src contributes.
  int thread_count;
  int64_t shared_bytes;
};

void launch_scatter_rows(const ScatterLaunch& launch, const ResampleProblem& problem,
                         Stream stream);

}  // namespace torch_resize::cuda
