// The sliding window resample, for filters with at most kMaxWindowTaps taps: upsampling, and
// downsampling within that limit.
//
// A thread owns 4 or 8 elements of a row, and iterates over the rows of its block's tile. Its
// registers hold the taps of its columns and a *window*: the most recent rows of src, already
// filtered to the width of dst. Each row of dst is a weighted sum of the window. For linear
// upsampling by 2:
//
//   row of dst   1     2     3     4     5
//   loads        0, 1        2           3
//   window       0, 1  0, 1  1, 2  1, 2  2, 3
#pragma once

#include "cuda/resample/streaming/linear_weights.cuh"
#include "cuda/resample/streaming/tiling.cuh"

namespace torch_resize::cuda {

constexpr int kMaxWindowTaps = 6;
constexpr int kMaxWindowThreads = 256;
constexpr int kWindowChannelVector = 4;

// The weights of one index of dst, for indices [first, first + kTaps) of src.
template <int kTaps>
struct alignas(16) WindowTaps {
  int32_t first;
  uint32_t is_filled;
  float weights[kTaps];
};

inline int get_window_entry_bytes(int taps) {
  return round_up<int>(offsetof(WindowTaps<1>, weights) + taps * sizeof(float),
                       alignof(WindowTaps<1>));
}

// The elements of a row that a thread accesses together.
enum class WindowAccess : uint8_t {
  kElements,  // One element.
  kWords,     // A 4-byte store of adjacent elements, with one load per tap.
  kChannels,  // Loads and stores of an aligned vector of kWindowChannelVector channels.
};

// Returns the number of adjacent elements that a thread stores together.
constexpr int get_store_width(WindowAccess access, int64_t element_bytes) {
  if (access == WindowAccess::kChannels) return kWindowChannelVector;
  return access == WindowAccess::kWords ? static_cast<int>(4 / element_bytes) : 1;
}

// Returns the register budget of a thread.
constexpr int get_window_registers(int taps, int element_count) {
  if (element_count == 4) return taps == 2 ? 64 : 80;
  return taps == 2 ? 80 : 128;
}

// The template arguments of the kernel.
struct WindowVariant {
  int taps;           // The tap count of each index, on every axis: 2, 4 or 6.
  int element_count;  // The elements per thread: 4, or 8 if staged and `taps` is at most 4.
  // Whether src and dst pass through shared memory. Otherwise they may have any strides, and the
  // scale may be a tensor or negative.
  bool is_staged;
  bool has_depth;  // Requires two taps.
  WindowAccess access = WindowAccess::kElements;
};

struct WindowAxis {
  TapBounds bounds;
  bool has_filter;
  const void* table;  // A WindowTaps for each sample and index of dst.
  LinearBand linear;  // Used instead of the table if WindowParams::computes_taps.
};

struct WindowParams {
  StreamTiling tiling;
  WindowAxis axes[kMaxFilters];  // The columns, the rows and the depth.
  bool computes_taps;
  IntDivider stores_per_plane;  // The number of stores for one row of a chunk.
  bool has_aligned_stores;      // Whether each store of WindowAccess::kWords is an aligned word.
  bool has_aligned_rows;        // Whether each chunk of dst consists of aligned 16-byte words.
  bool has_epilogue;            // Whether a thread applies the fill or the addend before it stores.
  int64_t addend_offset;        // The byte offset from dst to the addend, or 0 without an addend.
  // The distances between taps: in bytes of shared memory if staged, and otherwise in elements.
  int32_t column_pitch;
  int32_t slice_pitch;
  int32_t prefetch_distance;  // In rows of src. Unused if staged.

  // Shared memory holds the state of AsyncLoads, the WindowTaps of the tile's rows, and these
  // stages.
  LoaderParams loader;
  StageLayout dst_stages;

  TR_INLINE const WindowAxis& columns() const { return axes[0]; }
  TR_INLINE const WindowAxis& rows() const { return axes[1]; }
  TR_INLINE const WindowAxis& depth() const { return axes[2]; }
};

// Allocates the tables and enqueues the kernel that writes them. Returns false, without side
// effects, if the table size fails is_small_table() or reaches get_max_offset().
bool write_window_tables(WindowParams& params, const ResampleProblem& problem,
                         const ResampleRoles& roles, int taps, const LaunchContext& context);

struct WindowLaunch {
  WindowParams params;
  WindowVariant variant;
  int thread_count;
  int64_t shared_bytes;
};

void launch_sliding_window(const WindowLaunch& launch, const ResampleProblem& problem,
                           Stream stream);

}  // namespace torch_resize::cuda
