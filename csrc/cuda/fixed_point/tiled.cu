// The kernel that tiling.cuh describes.
#include "cuda/fixed_point/mma.cuh"
#include "cuda/fixed_point/tile_rows.cuh"

namespace torch_resize::cuda {
namespace {

__device__ int get_low_bits(int number, int count) {
  return number & ((1 << count) - 1);
}

// A warp's sums for two tiles of 16 x 16 results. Each tile is computed by two matrix products of 8
// columns.
template <int kDigits>
struct PairSums {
  uint32_t parts[2][2][kDigits][4] = {};

  // Calls add_step(k) for every kStepBytes of a window of `bytes` bytes. The sums start at
  // 2^(bits - 1), for rounding. The first step is outside the loop, so that its products take those
  // constants as operands and no instruction has to initialize the sums.
  template <class AddStep>
  __device__ __forceinline__ void add_window(int bytes, int bits, const AddStep& add_step) {
#pragma unroll
    for (int k = 0; k < 16; ++k) parts[k / 8][k / 4 % 2][0][k % 4] = 1U << (bits - 1);
    add_step(0);
#pragma unroll 1
    for (int k = kStepBytes; k < bytes; k += kStepBytes) add_step(k);
  }

  // Rounds one tile like round_to_byte(), and stores it. The tile's two products hold alternate
  // bytes of a row, or else alternate pairs of bytes. `thread_results` is the address of the
  // thread's first result.
  template <bool kAlternateBytes>
  __device__ void store_tile(int tile, uint8_t* thread_results, int pitch, int bits) const {
    const auto compute_result = [&](int half, int byte) {
      const int product = kAlternateBytes ? byte % 2 : byte / 2;
      const int entry = 2 * half + (kAlternateBytes ? byte / 2 : byte % 2);
      uint32_t sum = 0;
#pragma unroll
      for (int d = kDigits - 1; d >= 0; --d) sum = sum * 256 + parts[tile][product][d][entry];
      return static_cast<int32_t>(sum) >> bits;
    };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      *reinterpret_cast<uint32_t*>(thread_results + 8 * half * pitch) =
          pack_saturated(compute_result(half, 0), compute_result(half, 1), compute_result(half, 2),
                         compute_result(half, 3));
    }
  }
};

// Runs the horizontal and the vertical pass over a block's rows.
template <int kDigits>
class BlockTileFilter : BlockTileRows {
 public:
  __device__ explicit BlockTileFilter(const TiledProblem& problem) : BlockTileRows(problem) {}

  // Computes the windows, and writes the horizontal weights to shared memory. Returns false if the
  // windows do not fit, which happens for a crop that is larger than its image.
  __device__ bool prepare_windows() const {
    bool overflows = word_count_ * kMaxWordBytes > problem_.wide_buffer.width();
    if (const int byte = threadIdx.x * kTileBytes; byte < bytes_) {
      const IndexRange sources = get_source_bytes(byte, std::min(byte + kTileBytes, bytes_));
      const int32_t first = (sources.first - origin_) & -kTileBytes;
      get_column_windows()[threadIdx.x] = {first, sources.end() - origin_ - first};
      overflows |= sources.end() - origin_ - first > problem_.column_digits.width();
    }
    const auto get_row_taps = [&](int y) {
      return plane_.height.get_taps(get_dst_row(std::min(y, row_count_ - 1)));
    };
#pragma unroll 1
    for (int y = threadIdx.x; y < row_count_; y += kThreads) {
      const IndexRange window =
          merge_ranges(get_row_taps(y & -kTileBytes), get_row_taps(y | (kTileBytes - 1)));
      get_row_starts()[y] = static_cast<int16_t>(get_row_taps(y).first - window.first);
      if (y % kTileBytes == 0)
        get_row_windows()[y / kTileBytes] = {window.first - source_rows_.first, window.count};
      overflows |= window.count > problem_.row_digits.width() ||
                   get_row_taps(y | (get_rows_per_group() - 1)).end() - window.first +
                           problem_.count_extra_ring_rows() >
                       problem_.ring_rows.value;
    }
    clear_digits(problem_.column_digits, problem_.column_tile_bits);
    if (__syncthreads_or(overflows)) return false;
    write_column_digits();
    return true;
  }

  __device__ void filter_row_groups() const {
    const Loader loader = make_thread_loader();
    const WarpTile tile = get_warp_tile();
    int loaded_rows = 0;
    // If the width is filtered first, the next wide rows are loaded while the height is filtered.
    const auto count_next_rows = [&] {
      return std::min(problem_.wide_rows, source_rows_.count - loaded_rows);
    };
    if (!problem_.problem.height_first)
      load_rows(loader, 0, count_next_rows(), problem_.wide_buffer[0]);
#pragma unroll 1
    for (int y = 0; y < row_count_; y += get_rows_per_group()) {
      const int rows = std::min(row_count_ - y, get_rows_per_group());
      const int required_rows = get_row_windows()[(y + rows - 1) / kTileBytes].end();
      clear_digits(problem_.row_digits, problem_.group_bits);
      const RowWeights weights = read_row_weights(y, rows, 0);
      if (problem_.problem.height_first) {
        loaded_rows = std::max(loaded_rows, get_row_windows()[y / kTileBytes].first);
        // Load the rows up to the end of the ring, and then those that wrap around.
        const int offset = problem_.ring_rows.get_remainder(loaded_rows);
        const int count =
            std::min<int>(required_rows - loaded_rows, problem_.ring_rows.value - offset);
        load_rows(loader, loaded_rows, count, problem_.ring[offset]);
        if (loaded_rows + count < required_rows)
          load_rows(loader, loaded_rows + count, required_rows - loaded_rows - count,
                    problem_.ring[0]);
        loaded_rows = required_rows;
        wait_for_loads();
        write_row_digits(y, rows, weights);
        __syncthreads();
        filter_height(y, rows, word_count_ * kMaxWordBytes, problem_.wide_buffer);
        __syncthreads();
        filter_width(tile, rows, [&](int r) { return problem_.results[r]; });
      } else {
        wait_for_loads();
        write_row_digits(y, rows, weights);
        if (loaded_rows >= required_rows) __syncthreads();
#pragma unroll 1
        while (loaded_rows < required_rows) {
          filter_width(tile, count_next_rows(), [&](int r) {
            return problem_.ring[problem_.ring_rows.get_remainder(loaded_rows + r)];
          });
          loaded_rows += count_next_rows();
          __syncthreads();
          load_rows(loader, loaded_rows, count_next_rows(), problem_.wide_buffer[0]);
          if (loaded_rows < required_rows) wait_for_loads();
        }
        filter_height(y, rows, bytes_, problem_.results);
      }
      __syncthreads();
      problem_.problem.store.is_enabled() ? store_normalized_rows(y, rows) : store_rows(y, rows);
    }
  }

  __device__ void compute_bytes_generic() const {
#pragma unroll 1
    for (int item = threadIdx.x; item < row_count_ * bytes_; item += kThreads) {
      const int byte = first_byte_ + item % bytes_;
      const uint8_t value =
          plane_.compute_byte(get_dst_row(item / bytes_), problem_.channel_count.get_quotient(byte),
                              problem_.channel_count.get_remainder(byte));
      write_column(byte, item / bytes_, 1, 1, [&](int /*r*/) { return value; });
    }
  }

 private:
  template <class T>
  __device__ static T* get_shared_array(int32_t start) {
    return reinterpret_cast<T*>(get_shared_memory<char>() + start);
  }
  __device__ IndexRange* get_column_windows() const {
    return get_shared_array<IndexRange>(problem_.column_windows);
  }
  __device__ IndexRange* get_row_windows() const {
    return get_shared_array<IndexRange>(problem_.row_windows);
  }
  __device__ int16_t* get_row_starts() const {
    return get_shared_array<int16_t>(problem_.row_starts);
  }
  __device__ int get_rows_per_group() const { return 1 << problem_.group_bits; }

  // Zeroes a matrix of digits, which has 2^bits rows for each digit.
  __device__ static void clear_digits(const SharedMatrix& digits, int bits) {
#pragma unroll 1
    for (int k = threadIdx.x * kMaxWordBytes; k < kDigits * digits.pitch << bits;
         k += kThreads * kMaxWordBytes)
      *reinterpret_cast<uint4*>(digits[0] + k) = {};
  }

  __device__ static void write_digits(uint8_t* lowest, int stride, uint32_t weight) {
    if (weight == 0) return;
#pragma unroll
    for (int d = 0; d < kDigits; ++d) lowest[d * stride] = static_cast<uint8_t>(weight >> 8 * d);
  }

  // Writes the horizontal weights to `column_digits`. A thread owns a subset of the taps of one
  // byte of the column tile. The matrix's rows are permuted within each tile, so that the four
  // results that the products return to a thread are consecutive bytes.
  __device__ void write_column_digits() const {
    const int byte = get_low_bits(threadIdx.x, problem_.column_tile_bits);
    if (byte >= bytes_) return;
    const int channel_count = problem_.channel_count.value;
    const int column = problem_.channel_count.get_quotient(first_byte_ + byte);
    const int source =
        (plane_.width.get_taps(column).first - column) * channel_count + first_byte_ + byte;
    uint8_t* const first =
        problem_.column_digits[(byte & ~14) | (byte & 2) << 2 | (byte & 12) >> 1] +
        (source - origin_ - get_column_windows()[byte / kTileBytes].first);
#pragma unroll 4
    for (int k = threadIdx.x >> problem_.column_tile_bits; k < plane_.width.max_tap_count;
         k += kThreads >> problem_.column_tile_bits)
      write_digits(first + k * channel_count,
                   problem_.column_digits.pitch << problem_.column_tile_bits,
                   plane_.width.get_weight(column, k));
  }

  // For the vertical weights, a thread owns a subset of the taps of one row of the group. It reads
  // the first kRowWeights of them before it waits for the rows of src.
  static constexpr int kRowWeights = 4;
  using RowWeights = AlignedVector<uint32_t, kRowWeights>;

  __device__ int get_row_tap(int round) const {
    return (threadIdx.x + round * kThreads) >> problem_.group_bits;
  }

  __device__ RowWeights read_row_weights(int y, int rows, int round) const {
    const int r = get_low_bits(threadIdx.x, problem_.group_bits);
    const FixedTable& table = plane_.height;
    int k = get_row_tap(round);
    RowWeights weights{};
    if (r >= rows || k >= table.max_tap_count) return weights;
    if (table.is_skipped()) return {table.get_weight(0, 0)};
    const int32_t* weight = table.get_weight_address(get_dst_row(y + r), k);
    const int step = kThreads >> problem_.group_bits;
#pragma unroll
    for (int t = 0; t < kRowWeights && k < table.max_tap_count;
         ++t, k += step, weight += int64_t{step} * table.out_size)
      weights.values[t] = *weight;
    return weights;
  }

  // Writes the vertical weights to `row_digits`. The taps are permuted within each group of 16, to
  // match the order in which the transposed load of filter_height() returns the ring buffer's rows.
  __device__ void write_row_digits(int y, int rows, RowWeights weights) const {
    const int r = get_low_bits(threadIdx.x, problem_.group_bits);
    if (r >= rows) return;
    const int start = get_row_starts()[y + r];
#pragma unroll 1
    for (int round = 0;;) {
#pragma unroll
      for (int t = 0; t < kRowWeights; ++t, ++round) {
        if (get_row_tap(round) >= plane_.height.max_tap_count) return;
        const int source = start + get_row_tap(round);
        write_digits(
            problem_.row_digits[r] + ((source & ~14) | (source & 8) >> 2 | (source & 6) << 1),
            problem_.row_digits.pitch << problem_.group_bits, weights.values[t]);
      }
      weights = read_row_weights(y, rows, round);
    }
  }

  // In filter_width() a warp owns the 16 bytes of one tile of the column tile. If the column tile
  // has fewer tiles than the block has warps, several warps divide the rows of each.
  struct WarpTile {
    int row;  // The first row of the warp's first pair of tiles.
    int window_bytes;
    // The thread's offsets into problem_.wide_buffer, into `column_digits` and into the target row.
    uint32_t data;
    uint32_t digits;
    uint32_t result;
  };

  __device__ WarpTile get_warp_tile() const {
    const int lane = threadIdx.x % kWarpSize;
    const int offset = threadIdx.x / kWarpSize * kTileBytes;
    const int byte = get_low_bits(offset, problem_.column_tile_bits);
    if (byte >= bytes_) return {INT32_MAX};
    const IndexRange window = get_column_windows()[byte / kTileBytes];
    return {
        (offset >> problem_.column_tile_bits) * kPairBytes, window.count,
        keep_in_register(lane % 16 * problem_.wide_buffer.pitch + window.first + lane / 16 * 16),
        keep_in_register((byte + lane / 16 * 8 + lane % 8) * problem_.column_digits.pitch +
                         lane / 8 % 2 * 16),
        keep_in_register(lane / 4 * problem_.results.pitch + byte + lane % 4 * 4)};
  }

  // Filters `rows` wide rows into get_target_row(0), get_target_row(1) and so on, which have the
  // pitch of problem_.results. A warp computes two vertically adjacent tiles at a time.
  template <class Target>
  __device__ void filter_width(const WarpTile& tile, int rows, const Target& get_target_row) const {
    const int digit_stride = problem_.column_digits.pitch << problem_.column_tile_bits;
    const uint8_t* const digits = problem_.column_digits[0] + tile.digits;
#pragma unroll 1
    for (int row = tile.row; row < rows;
         row += kBlockWarpCount * kTileBytes * kPairBytes >> problem_.column_tile_bits) {
      const uint8_t* const data = problem_.wide_buffer[row] + tile.data;
      PairSums<kDigits> sums;
      sums.add_window(tile.window_bytes, column_bits_, [&](int k) {
        const uint4 tiles[] = {load_matrices(data + k),
                               load_matrices(data + kTileBytes * problem_.wide_buffer.pitch + k)};
#pragma unroll
        for (int d = 0; d < kDigits; ++d) {
          const uint4 weights = load_matrices(digits + d * digit_stride + k);
          const SignedFactor sign =
              d == kDigits - 1 ? SignedFactor::kRight : SignedFactor::kNeither;
#pragma unroll
          for (int t = 0; t < 2; ++t) {
            multiply_add(sums.parts[t][0][d], tiles[t], {weights.x, weights.y}, sign);
            multiply_add(sums.parts[t][1][d], tiles[t], {weights.z, weights.w}, sign);
          }
        }
      });
      const int pitch = problem_.results.pitch;
#pragma unroll
      for (int t = 0; t < 2; ++t)
        sums.template store_tile<false>(
            t, get_target_row(row) + tile.result + t * kTileBytes * pitch, pitch, column_bits_);
    }
  }

  // Filters the first `bytes` of the ring buffer's rows into `target`. A warp owns 16 rows of the
  // group, and computes two horizontally adjacent tiles at a time.
  __device__ void filter_height(int y, int rows, int bytes, const SharedMatrix& target) const {
    const int lane = threadIdx.x % kWarpSize;
    const int offset = threadIdx.x / kWarpSize * kTileBytes;
    const int row = get_low_bits(offset, problem_.group_bits);
    if (row >= rows) return;
    const IndexRange window = get_row_windows()[(y + row) / kTileBytes];
    const uint8_t* const digits = problem_.row_digits[row + lane % 16] + lane / 16 * 16;
    const int digit_stride = problem_.row_digits.pitch << problem_.group_bits;
    const uint32_t first_row = problem_.ring_rows.get_remainder(window.first + lane);
    uint8_t* const results = target[row + lane / 4] + lane % 4 * 4;
#pragma unroll 1
    for (int byte = (offset >> problem_.group_bits) * kPairBytes; byte < bytes;
         byte += kBlockWarpCount * kTileBytes * kPairBytes >> problem_.group_bits) {
      PairSums<kDigits> sums;
      sums.add_window(window.count, row_bits_, [&](int k) {
        const uint32_t wrapped =
            k == 0 ? first_row : std::min(first_row + k, first_row + k - problem_.ring_rows.value);
        // For each tile, [0] has the even columns and [1] the odd columns.
        uint2 columns[2][2];
#pragma unroll
        for (int t = 0; t < 2; ++t) {
          const uint4 pairs =
              load_matrices_transposed(problem_.ring[wrapped] + byte + t * kTileBytes);
          columns[t][0] = {__byte_perm(pairs.x, pairs.y, 0x6420),
                           __byte_perm(pairs.z, pairs.w, 0x6420)};
          columns[t][1] = {__byte_perm(pairs.x, pairs.y, 0x7531),
                           __byte_perm(pairs.z, pairs.w, 0x7531)};
        }
#pragma unroll
        for (int d = 0; d < kDigits; ++d) {
          const uint4 weights = load_matrices(digits + d * digit_stride + k);
          const SignedFactor sign = d == kDigits - 1 ? SignedFactor::kLeft : SignedFactor::kNeither;
#pragma unroll
          for (int p = 0; p < 4; ++p)
            multiply_add(sums.parts[p / 2][p % 2][d], weights, columns[p / 2][p % 2], sign);
        }
      });
#pragma unroll
      for (int t = 0; t < 2; ++t)
        sums.template store_tile<true>(t, results + byte + t * kTileBytes, target.pitch, row_bits_);
    }
  }

  int row_bits_ = plane_.height.get_weight_bits();
  int column_bits_ = plane_.width.get_weight_bits();
};

// A block owns one row tile of one column tile of problem blockIdx.y. In each pass a warp owns two
// 16 x 16 tiles at a time. The methods of BlockTileFilter document the work assignment of the other
// phases.
template <int kDigits>
__global__ void __launch_bounds__(kThreads, 2)
    resample_fixed_point_tiled_kernel(const __grid_constant__ Batch<TiledProblem> batch) {
  if (!kHasInt8Mma || blockIdx.x >= batch.get_block_item().block_count) return;
  const BlockTileFilter<kDigits> tile_filter(batch.get_block_item());
  tile_filter.prepare_windows() ? tile_filter.filter_row_groups()
                                : tile_filter.compute_bytes_generic();
}

}  // namespace

bool has_tiled_kernels() {
  return get_compiled_architecture(resample_fixed_point_tiled_kernel<2>) >= kMinInt8MmaArchitecture;
}

void launch_tiled_kernel(const std::vector<TiledProblem>& problems, Stream stream) {
  int32_t shared_bytes = 0;
  for (const TiledProblem& problem : problems)
    shared_bytes = std::max(shared_bytes, problem.shared_bytes);
  launch_batches<LaunchOrder::kProgrammatic>(count_digits(problems[0].problem) == 2
                                                 ? resample_fixed_point_tiled_kernel<2>
                                                 : resample_fixed_point_tiled_kernel<3>,
                                             problems, kThreads, shared_bytes, stream);
}

}  // namespace torch_resize::cuda
