// The host-side thresholds that select a CUDA resample kernel and size its tiles.
#pragma once

#include <cstdint>

namespace torch_resize::cuda {

// Kernel selection for problems with a channel axis. choose_for_channels() selects
// resample_channels_kernel (the default), resample_tiled_kernel or one pass per axis. Below, `taps`
// is the tap count of a column, `step` the distance in src between adjacent columns of dst, and
// taps / step the *preimage size*: the number of columns that read one element of src. *Channel
// vectors* means Geometry::has_channel_vectors(). Measured on an H100 and an H200, with 8 to 256
// channels and factors from 1.3 to 48.

// The minimum problem.bytes() for which the alternatives to the default are considered.
constexpr int64_t kChannelsLargeProblemBytes = 16 << 20;
// The minimum channel count for which the alternatives are considered.
constexpr int kMinChannelsForAlternatives = 8;
// The minimum preimage size for which the alternatives are considered.
constexpr double kMinPreimageForAlternatives = 1.75;
// With a depth axis, the tiled kernel is selected only if `step` exceeds this.
constexpr double kTiled3dStepThreshold = 1.2;
// With a depth axis, the tiled kernel is selected only if the channel count is at most this *
// element bytes * min(taps, kTiled3dMaxCountedTaps).
constexpr int kTiled3dChannelsPerByteAndTap = 4;
// The upper bound on `taps` in the channel limit of kTiled3dChannelsPerByteAndTap.
constexpr int kTiled3dMaxCountedTaps = 4;
// Without a depth axis, the default is always selected if `taps` is at most this.
constexpr int kChannelsPreferredMaxTaps = 8;
// The minimum step * element bytes at which the intermediate tensor between passes is classified as
// small (`has_small_intermediate`).
constexpr int kPassesMinStepBytes = 7;
// If the preimage size exceeds this and the intermediate tensor is small, one pass per axis is
// selected, unless one of the thresholds below takes precedence.
constexpr int kPassesPreimageThreshold = 3;
// Without channel vectors and with at most kMaxTileChannels channels, one pass per axis is selected
// if channels * taps exceeds this.
constexpr int kPassesChannelTapsThreshold = 1400;
// Without channel vectors and with more than kMaxTileChannels channels, one pass per axis is
// selected if `taps` exceeds this.
constexpr int kPassesStridedTapsThreshold = 12;
// With channel vectors and a small intermediate tensor, the minimum `taps` that always selects one
// pass per axis.
constexpr int kPassesMinVectorTaps = 28;
// With channel vectors, the tiled kernel is selected only if channels * step is below this.
constexpr int kTiledChannelStepLimit = 290;
// With channel vectors, the tiled kernel is selected only if channels * taps is below this.
constexpr int kTiledChannelTapsLimit = 1100;

// ---- resample_channels_kernel ----

// The log2 of the maximum number of lanes: the threads that divide the taps of one work item.
constexpr int kChannelsMaxLaneBits = 4;
// The target tap count per lane if the launch has fewer than kSaturatingBlockCount blocks.
constexpr int kChannelsLaneTapsLowOccupancy = 16;
// The target tap count per lane if the launch saturates the device.
constexpr int kChannelsLaneTaps = 192;
// The maximum loads per thread if the launch has fewer than twice the device's resident threads.
// Above it, one pass per axis is faster than this kernel.
constexpr int kChannelsMaxLoadsLowOccupancy = 256;
// The target loads per thread, which determines the number of row groups in its row tile.
constexpr int kChannelsTargetLoads = 32;
// The maximum row groups per thread.
constexpr int kChannelsMaxRowGroups = 8;

// ---- The streaming kernels ----
//
// The constants of this section and the next two are estimates from instruction counts and
// occupancy. They have not been tuned on a GPU.

// A problem with one filter is divided into planes of this many rows, if a row has at most
// kMaxShortRowElements elements.
constexpr int kRowsPerSplitPlane = 32;
// The maximum number of elements per row for a split into planes.
constexpr int kMaxShortRowElements = 512;
// The minimum problem.bytes() that amortizes a second launch for the remaining row_count %
// kRowsPerSplitPlane rows.
constexpr int kMinBytesToSplitRows = 2 << 20;
// StreamTiling::split_rows() estimates the run time in waves of blocks. This is the cost of an
// empty slot in the last wave relative to a full one. It is below 1 since the other blocks run
// faster.
constexpr double kIdleSlotCost = 0.5;
// The fraction of a wave that is idle because its blocks finish at different times.
constexpr double kWaveTailFraction = 0.15;
// The number of waves that split_rows() considers beyond the minimum.
constexpr int kMaxExtraWaves = 24;

// ---- resample_sliding_window_kernel ----

// Threads compute the taps of a linear forward pass, without a table, if problem.bytes() is below
// this plus kBytesToAmortizeTableEntry for each table entry.
constexpr int64_t kComputedForwardBytes = 1 << 30;
// The corresponding threshold for a backward pass, whose taps require more instructions.
constexpr int64_t kComputedBackwardBytes = 16 << 20;
// The minimum problem bytes per table entry that amortize writing the table.
constexpr int64_t kBytesToAmortizeTableEntry = 256;
// The preferred block size.
constexpr int kWindowThreads = 128;
// A block has kMaxWindowThreads threads if its chunk would otherwise have fewer columns than this.
constexpr int kWindowMinColumns = 8;
// The minimum problem.bytes() from which a thread with two taps owns eight elements instead of
// four.
constexpr int64_t kMinWideTwoTapBytes = 8 << 20;
// The minimum problem.bytes() from which a thread with four taps owns eight elements.
constexpr int64_t kMinWideFourTapBytes = 32 << 20;
// The maximum column step for WindowAccess::kWords. Above this step, the loads have bank conflicts.
constexpr double kWindowMaxWordStep = 1.05;
// The maximum ratio of the step to the tap count at which src is staged or prefetched. Above this
// ratio, the taps skip more than a fifth of src.
constexpr double kWindowMaxDenseStepPerTap = 1.25;
// The shared memory of all stages, in bytes per register of the block. At this ratio, registers and
// shared memory allow about the same number of resident blocks.
constexpr double kWindowStagedBytesPerRegister = 3.1;
// The number of stages of src.
constexpr int kWindowLoadStages = 2;
// The prefetch distance without staging, in rows of src.
constexpr int kWindowPrefetchRows = 2;
// The maximum rows per tile, which bounds the shared memory for their taps.
constexpr int kWindowMaxTileRows = 128;
// The cost of a block's setup with staging, in rows that it loads or stores.
constexpr double kStagedWindowSetupRows = 6;
// The cost of a block's setup without staging, in rows that it loads or stores.
constexpr double kGlobalWindowSetupRows = 6;

// ---- resample_scatter_rows_kernel ----

// The preferred block size.
constexpr int kScatterThreads = 128;
// The *load factor* is the average number of times that tiles load an element of src. A block has
// kMaxScatterThreads threads if the load factor would otherwise exceed this.
constexpr double kScatterPreferredLoadFactor = 1.15;
// The kernel is not used if the load factor exceeds this with kMaxScatterThreads threads.
constexpr double kScatterMaxLoadFactor = 1.7;
// The column step per lane: up to step / kScatterStepPerLane threads divide the taps of an element,
// unless kMaxSerialTaps requires more.
constexpr int kScatterStepPerLane = 8;
// The maximum channel count for which the entries are padded.
constexpr int kScatterMaxPaddedChannels = 2;
// The number of stages of src.
constexpr int kScatterLoadStages = 3;
// The size of a stage, in bytes per thread.
constexpr double kScatterStageBytesPerThread = 48;
// The target number of src rows per tile, unless one group needs more.
constexpr int kScatterTargetSrcRows = 192;
// The cost of a block's setup, in rows that it loads or stores.
constexpr double kScatterSetupRows = 8;
// The minimum row step at which a tile may end within a group, since filtering the columns is then
// a minor fraction of the run time.
constexpr double kScatterMinStepForPartialGroups = 6;

// resample_tiled_kernel and its batched form. Tuned on an H100.

// The shared memory of a block. Four blocks then fit in a multiprocessor, and leave enough of the
// L1 for the tables.
constexpr int64_t kTileSharedBytes = 46 << 10;
// The maximum shared memory for the entries of one row group, in bytes. tiling.cuh defines both
// terms.
constexpr int kTileMaxRowGroupBytes = 32 << 10;
// The target number of elements in a tile row of dst, if the taps of a column fit in registers.
constexpr int kTileRowElementsFewTaps = 320;
// The target number of elements in a tile row of dst, if the taps are read from the table.
constexpr int kTileRowElements = 1024;
// The minimum number of active threads per block, which sets a lower bound on the row groups per
// tile.
constexpr int kTileMinActiveThreads = 128;
// The target bytes that a tile reads and writes.
constexpr int kTileTargetBytes = 64 << 10;
// The target block size with taps in registers.
constexpr int kTileThreadsRegisterTaps = 128;
// The target block size with taps read from the table.
constexpr int kTileThreadsTableTaps = 256;
// The maximum problem.bytes() of a batched problem. Above it, the kernel time exceeds the host's
// launch overhead.
constexpr int64_t kBatchMaxProblemBytes = 64 << 20;
// The maximum Weights::get_support() of a batched problem. A batch does not call sum_wide_rows(),
// so each weight recomputes the sum of its row. On an H100, separate launches become faster than a
// batch at a support between 125 and 250.
constexpr double kBatchMaxSupport = 128;
// The minimum size of an allocation for the tables of a batch. It holds those of about 50 photos.
constexpr int64_t kBatchSlabBytes = 1 << 20;

// ---- Tap tables and channel limits ----

// The maximum channel count of resample_tiled_kernel. Above it, a tile holds too few columns.
constexpr int kMaxTileChannels = 128;
// is_small_table() accepts a tap table of up to this many bytes for any problem size. A larger
// table must not exceed problem.bytes() / 2.
constexpr int kSmallTableBytes = 8 << 20;

// ---- Chunks of channel vectors ----

// The maximum number of channel vectors per chunk that choose_vectors_per_chunk() tries.
constexpr int kMaxVectorsPerChunk = 16;
// The minimum number of channel vectors per chunk that choose_vectors_per_chunk() tries.
constexpr int kMinVectorsPerChunk = 8;

// ---- is_latency_bound() ----

// A problem with at most this many serial loads per thread is never classified as latency-bound.
constexpr double kLatencyBoundMinLoads = 256.0;
// Above kLatencyBoundMinLoads, the minimum problem bytes per serial load of a thread that amortize
// its latency. On an H100 one such load takes as long as copying about 400 KB.
constexpr int kBytesPerSerialLoad = 128 << 10;

}  // namespace torch_resize::cuda
