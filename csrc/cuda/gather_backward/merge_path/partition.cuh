// Divides an axis with a monotone map into chunks of equal work, for any distribution of its
// outputs over its sources. The division is computed on the device, so it also supports maps that
// read tensors.
//
// This is the merge path algorithm of sparse matrix products. The path has one step for each source
// and one for each output that reads it. A chunk is a fixed number of those steps, so it has a
// bounded number of outputs to read and of sources to write. With 4 steps per chunk:
//
//   source of each output   0 0 0 0 0 0 1 2 2          sources 3 to 6 have empty preimages
//   steps                   s o o o | o o o s | o s o o | s s s s
//   chunk                      0         1         2         3
//
// A boundary inside a segment *splits* it: the chunks on both sides write partial sums, which a
// second kernel adds. To reduce the number of splits, a boundary is snapped to the start of its
// segment if that start is at most `snap_distance` outputs earlier.
//
// A decreasing map is mirrored, so that its *keys* increase: key = in_size - 1 - source.
#pragma once

#include "cuda/common/device_map.cuh"

namespace torch_resize::cuda {

// The first output and the first key of a chunk.
struct alignas(16) Boundary {
  int32_t output;
  int32_t key;
  // If the boundary splits a segment, the index of the chunk in which that segment starts.
  // Otherwise -1.
  int32_t split_start_chunk;
  // Whether the map is decreasing. For a scale tensor, the direction is known only on the device.
  int32_t is_decreasing;
};

// The range of outputs and keys between two boundaries. Outputs whose source is out of bounds
// belong to no chunk.
struct Chunk {
  int32_t first_output;
  int32_t output_count;
  int32_t first_key;
  int32_t key_count;
  int32_t split_start_chunk;  // Copied from the Boundary at the start of the chunk.
  bool is_split_at_end;
  bool is_decreasing;

  // Returns whether the chunk contains only part of the segment of its k-th key.
  __device__ bool is_split(int k) const {
    return (k == 0 && split_start_chunk >= 0) || (k == key_count - 1 && is_split_at_end);
  }
  // Returns whether the chunk contains the last part of a split segment. That segment belongs to
  // its first key.
  __device__ bool ends_split_segment() const {
    return split_start_chunk >= 0 && !(key_count == 1 && is_split_at_end);
  }
};

// The preimage [begin, end) of a key within a chunk, relative to the chunk's first output.
struct PreimageRange {
  int32_t begin;
  int32_t end;
};

struct Partition {
  int32_t in_size = 1;
  int32_t out_size = 1;
  int32_t step_count = 4;  // The number of merge path steps per chunk.
  int32_t snap_distance = 0;
  int32_t chunk_count = 1;
  // `boundaries` and `preimage_begins` have one row for each sample, indexed by blockIdx.y.
  Boundary* boundaries = nullptr;  // chunk_count + 1 entries per sample.
  // Null, or the first output of each key's preimage, followed by the end of the last key's.
  int32_t* preimage_begins = nullptr;

  Partition() = default;
  // Uses the minimum number of chunks with at most `max_outputs` outputs and `max_keys` keys each.
  Partition(const IndexMap& map, int32_t max_outputs, int32_t max_keys);

  int32_t get_max_output_count() const {
    return chunk_count == 1 ? out_size : step_count + snap_distance;
  }
  int32_t get_max_key_count() const { return chunk_count == 1 ? in_size : step_count + 1; }

  __device__ Chunk get_chunk(int index) const {
    const Boundary* pair = boundaries + int64_t{blockIdx.y} * (chunk_count + 1) + index;
    const Boundary begin = pair[0];
    const Boundary end = pair[1];
    const bool has_split = end.split_start_chunk >= 0;
    return {begin.output,
            end.output - begin.output,
            begin.key,
            end.key + has_split - begin.key,
            begin.split_start_chunk,
            has_split,
            begin.is_decreasing != 0};
  }

  // Returns the source of `key`. Mirroring is its own inverse, so this also maps a source to its
  // key.
  __device__ int32_t get_key_source(const Chunk& chunk, int32_t key) const {
    return chunk.is_decreasing ? in_size - 1 - key : key;
  }

  // Returns the start of the preimage of the chunk's k-th key, which is also the end of the
  // preimage of key k - 1.
  __device__ int32_t get_preimage_begin(const Chunk& chunk, int k) const {
    const int32_t first =
        preimage_begins[blockIdx.y * (static_cast<uint32_t>(in_size) + 1) + chunk.first_key + k];
    return std::min(std::max(first - chunk.first_output, 0), chunk.output_count);
  }

  __device__ PreimageRange get_preimage(const Chunk& chunk, int k) const {
    return {get_preimage_begin(chunk, k), get_preimage_begin(chunk, k + 1)};
  }
};

constexpr int kMaxPartitions = 3;

// Allocates the boundaries of `count` partitions and, if `preimage_begins` is true, their preimage
// start indices. Enqueues one kernel that writes them. Unless `counters` is null, that kernel also
// zeroes counters[sample * counter_stride].
void write_partitions(Partition* partitions, const IndexMap* maps, int count, bool preimage_begins,
                      int64_t sample_count, uint32_t* counters, int64_t counter_stride,
                      const LaunchContext& context);

}  // namespace torch_resize::cuda
