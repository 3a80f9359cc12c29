// The rows that a block of the tiled kernel owns: loading them into shared memory, and storing the
// results from there.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/common/vec.cuh"
#include "cuda/fixed_point/tiling.cuh"

namespace torch_resize::cuda {

// Returns bytes [skip, skip + 16) of the 32 bytes in `low` and `high`.
__device__ inline uint4 shift_bytes(uint4 low, uint4 high, uint32_t skip) {
  uint32_t words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int k = 0; k < 6; ++k) words[k] = skip & 8 ? words[k + 2] : words[k];
#pragma unroll
  for (int k = 0; k < 5; ++k) words[k] = skip & 4 ? words[k + 1] : words[k];
  const auto shift_word = [&](int k) { return __funnelshift_r(words[k], words[k + 1], 8 * skip); };
  return {shift_word(0), shift_word(1), shift_word(2), shift_word(3)};
}

__device__ inline uint32_t get_misalignment(const uint8_t* address) {
  return reinterpret_cast<uintptr_t>(address) % kMaxWordBytes;
}

// Returns the smallest range that contains both `a` and `b`.
__device__ inline IndexRange merge_ranges(IndexRange a, IndexRange b) {
  const int32_t first = std::min(a.first, b.first);
  return {first, std::max(a.end(), b.end()) - first};
}

// A block's view of its column tile. Row indices in dst are relative to the first row of the row
// tile, in the direction in which their tap indices increase. Row indices in src are relative to
// the first row that the row tile reads.
class BlockTileRows {
 protected:
  __device__ explicit BlockTileRows(const TiledProblem& problem)
      : problem_(problem),
        plane_(problem.problem.get_plane(get_block_image(problem), get_block_plane(problem))) {
    first_byte_ = problem.column_tile_count.get_remainder(blockIdx.x) << problem.column_tile_bits;
    bytes_ = std::min<int>(plane_.width.out_size * problem.channel_count.value - first_byte_,
                           1 << problem.column_tile_bits);
    const int32_t first_row =
        problem.row_tile_count.get_remainder(problem.column_tile_count.get_quotient(blockIdx.x)) *
        problem.rows_per_block;
    row_count_ = std::min(plane_.height.out_size - first_row, problem.rows_per_block);
    wait_for_grid_dependency();
    const IndexRange top = plane_.height.get_taps(first_row);
    const IndexRange bottom = plane_.height.get_taps(first_row + row_count_ - 1);
    direction_ = bottom.first < top.first || bottom.end() < top.end() ? -1 : 1;
    first_row_ = direction_ > 0 ? first_row : first_row + row_count_ - 1;
    source_rows_ = merge_ranges(top, bottom);
    const IndexRange sources = get_source_bytes(0, bytes_);
    origin_ = sources.first - get_misalignment(plane_.src[source_rows_.first] + sources.first);
    word_count_ = ceil_div(sources.end() - origin_, kMaxWordBytes);
  }

  // Returns the block's plane, numbered across all images.
  __device__ static int get_flat_plane(const TiledProblem& problem) {
    return problem.row_tile_count.get_quotient(problem.column_tile_count.get_quotient(blockIdx.x));
  }
  __device__ static int get_block_image(const TiledProblem& problem) {
    return problem.plane_count.get_quotient(get_flat_plane(problem));
  }
  __device__ static int get_block_plane(const TiledProblem& problem) {
    return problem.plane_count.get_remainder(get_flat_plane(problem));
  }

  __device__ int32_t get_dst_row(int y) const { return first_row_ + direction_ * y; }

  // Returns the byte range in a row of src that bytes [begin, end) of the column tile read.
  __device__ IndexRange get_source_bytes(int begin, int end) const {
    const IndexRange columns = merge_ranges(
        plane_.width.get_taps(problem_.channel_count.get_quotient(first_byte_ + begin)),
        plane_.width.get_taps(problem_.channel_count.get_quotient(first_byte_ + end - 1)));
    const auto channel_count = static_cast<int32_t>(problem_.channel_count.value);
    return {columns.first * channel_count, columns.count * channel_count};
  }

  // A thread loads the same 16 bytes of every `step`-th row.
  struct Loader {
    int row;
    int step;
    int byte;
  };

  __device__ Loader make_thread_loader() const {
    const int step = kThreads / word_count_;
    const int row = threadIdx.x / word_count_;
    return {row < step ? row : INT32_MAX, step,
            static_cast<int>(threadIdx.x - row * word_count_) * kMaxWordBytes};
  }

  // Starts to copy rows [first, first + count) of src to `rows`, which has the pitch of
  // problem_.wide_buffer, and prefetches the next `count` rows. wait_for_loads() completes the
  // copy.
  __device__ void load_rows(const Loader& loader, int first, int count, uint8_t* rows) const {
    if (loader.row >= count) return;
    const int64_t pitch = plane_.src.pitch;
    const uint8_t* source =
        plane_.src[source_rows_.first + first + loader.row] + origin_ + loader.byte;
    uint8_t* target = rows + loader.row * problem_.wide_buffer.pitch + loader.byte;
    const int64_t source_step = loader.step * pitch;
    const int target_step = loader.step * problem_.wide_buffer.pitch;
    const int64_t prefetch_offset = count * pitch;
    const int prefetched = source_rows_.count - first - count;
    int row = loader.row;
    const auto advance_row = [&] {
      if (row < prefetched) prefetch_l2(reinterpret_cast<const char*>(source + prefetch_offset));
      source += source_step;
      row += loader.step;
    };
    const uint8_t* const last = source + (count - 1 - row) * pitch;
    if (source - get_misalignment(source) < problem_.problem.src.data ||
        last + 2 * kMaxWordBytes > problem_.src_end) {
      // A 16-byte load could be out of bounds, so load single bytes.
#pragma unroll 1
      for (; row < count; advance_row(), target += target_step) {
        AlignedVector<uint8_t, kMaxWordBytes> bytes{};
#pragma unroll
        for (int k = 0; k < kMaxWordBytes; ++k) {
          if (source + k >= problem_.problem.src.data && source + k < problem_.src_end)
            bytes.values[k] = __ldg(source + k);
        }
        store_wide(target, bytes);
      }
    } else if (pitch % kMaxWordBytes == 0) {
#pragma unroll 1
      for (; row < count; advance_row(), target += target_step)
        __pipeline_memcpy_async(target, source, kMaxWordBytes);
    } else {
      constexpr int kInFlight = 4;
#pragma unroll 1
      while (row < count) {
        uint4 words[kInFlight][2];
        uint32_t skips[kInFlight];
        const int remaining_rows = count - row;
#pragma unroll
        for (int k = 0; k < kInFlight; ++k, advance_row()) {
          if (k * loader.step >= remaining_rows) break;
          skips[k] = get_misalignment(source);
          words[k][0] = __ldg(reinterpret_cast<const uint4*>(source - skips[k]));
          words[k][1] = __ldg(reinterpret_cast<const uint4*>(source - skips[k]) + 1);
        }
#pragma unroll
        for (int k = 0; k < kInFlight; ++k, target += target_step) {
          if (k * loader.step >= remaining_rows) break;
          *reinterpret_cast<uint4*>(target) = shift_bytes(words[k][0], words[k][1], skips[k]);
        }
      }
    }
  }

  __device__ static void wait_for_loads() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
  }

  // Copies `rows` rows of results to dst, starting at row `y`. A thread owns one aligned 16-byte
  // word in every `step`-th row. The threads of a row divide the unaligned bytes before and after
  // its words.
  __device__ void store_rows(int y, int rows) const {
    const int lane_count = (1 << problem_.column_tile_bits) / kMaxWordBytes;
    const int lane = threadIdx.x & (lane_count - 1);
    const int byte = lane * kMaxWordBytes;
    const int step = kThreads * kMaxWordBytes >> problem_.column_tile_bits;
    int r = threadIdx.x * kMaxWordBytes >> problem_.column_tile_bits;
    uint8_t* row = problem_.problem.dst.get_rows(get_block_image(problem_),
                                                 get_block_plane(problem_))[get_dst_row(y + r)] +
                   first_byte_;
    // All rows of a thread have the same misalignment, since `step` is a multiple of 16.
    const int head = std::min<int>(-get_misalignment(row) % kMaxWordBytes, bytes_);
    const int tail = head + ((bytes_ - head) & -kMaxWordBytes);
#pragma unroll 1
    for (; r < rows; r += step, row += direction_ * step * problem_.problem.dst.pitch) {
      const uint8_t* const results = problem_.results[r];
      const auto* const words = reinterpret_cast<const uint4*>(results + byte);
      if (head + byte < tail)
        *reinterpret_cast<uint4*>(row + head + byte) =
            head == 0 ? words[0] : shift_bytes(words[0], words[1], head);
#pragma unroll 1
      for (int k = lane; k < head + bytes_ - tail; k += lane_count) {
        const int single = k < head ? k : k - head + tail;
        row[single] = results[single];
      }
    }
  }

  // Writes get_byte(r) to byte `byte` of rows y + r * row_step, for r in [0, row_count).
  template <class GetByte>
  __device__ void write_column(int byte, int y, int row_step, int row_count,
                               const GetByte& get_byte) const {
    problem_.problem.write_column(get_block_image(problem_), get_block_plane(problem_),
                                  problem_.channel_count.get_quotient(byte),
                                  problem_.channel_count.get_remainder(byte), get_dst_row(y),
                                  direction_ * row_step, row_count, get_byte);
  }

  // The counterpart of store_rows() for a Store. A thread owns one byte in every `step`-th row.
  __device__ void store_normalized_rows(int y, int rows) const {
    const int byte = threadIdx.x & ((1 << problem_.column_tile_bits) - 1);
    const int first = threadIdx.x >> problem_.column_tile_bits;
    const int step = kThreads >> problem_.column_tile_bits;
    if (byte >= bytes_ || first >= rows) return;
    write_column(first_byte_ + byte, y + first, step, ceil_div(rows - first, step),
                 [&](int r) { return problem_.results[first + r * step][byte]; });
  }

  const TiledProblem& problem_;
  TabledPlane plane_;
  int first_byte_;  // The byte offset of the column tile in a row of dst.
  int bytes_;
  int32_t first_row_;  // The index in dst of the row tile's first row.
  int direction_;
  int row_count_;
  IndexRange source_rows_;
  // The byte offset in a row of src at which a wide row starts. In the first row that the row tile
  // reads, its address is a multiple of 16.
  int origin_;
  int word_count_;  // The number of 16-byte words in a wide row.
};

}  // namespace torch_resize::cuda
