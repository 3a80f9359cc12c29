// The evaluation of a LerpProblem whose resize is the identity. A thread owns one pixel with all
// its classes, and a block owns kThreads consecutive pixels. Contiguous logits are accessed
// directly. In channels_last those accesses would not coalesce, so the block passes the classes
// through shared memory, one *chunk* at a time.
#pragma once

#include "cuda/fused/lerp.cuh"

namespace torch_resize::cuda {

// The maximum number of classes in a chunk.
template <class S>
constexpr int kChunkClasses = kCacheLineBytes / sizeof(S);

// The counterpart of ForwardGrid.
template <class T>
struct IdentityGrid {
  using S = Acc<T>;

  const T* src;
  int64_t class_count;
  int64_t plane_size;
  int64_t pixel_count;
  bool is_channels_last;
  // The distance between two pixels in shared memory. It is odd, which avoids bank conflicts.
  int32_t staged_pitch;

  explicit IdentityGrid(const LerpProblem& problem)
      : src(static_cast<const T*>(problem.src)),
        class_count(problem.class_count),
        plane_size(problem.src_plane_size()),
        pixel_count(problem.sample_count * plane_size),
        is_channels_last(problem.is_channels_last),
        staged_pitch(static_cast<int32_t>(std::min(class_count, int64_t{kChunkClasses<S>})) | 1) {}

  int64_t block_count() const { return ceil_div<int64_t>(pixel_count, kThreads); }
  int64_t shared_bytes() const {
    return is_channels_last ? kThreads * staged_pitch * sizeof(S) : 0;
  }

  // Returns the index of a logit in `src`.
  __device__ int64_t get_offset(int64_t sample, int64_t pixel, int64_t c) const {
    return is_channels_last ? pixel * class_count + c
                            : pixel + (sample * (class_count - 1) + c) * plane_size;
  }

  __device__ S read_logit(int64_t offset) const {
    return upcast_to_acc(load_global<T>(reinterpret_cast<const char*>(src + offset)));
  }

  // Like PairReader::read_pairs(), from global memory. The logit is the `low` of each pair.
  template <int kCount>
  __device__ void read_pairs(RowPair<S> (&pairs)[kCount], int64_t sample, int64_t pixel,
                             int64_t first, int count) const {
    int64_t offset = get_offset(sample, pixel, first);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      pairs[k] = {read_logit(offset), 0};
      if (k + 1 < count) offset += is_channels_last ? 1 : plane_size;
    }
  }
};

// The pixel of the calling thread, with the interface of RowGroup. All threads of a block must call
// for_each_chunk() and for_each_class() together.
template <class T>
class PixelGroup {
 public:
  using S = Acc<T>;

  __device__ explicit PixelGroup(const IdentityGrid<T>& grid)
      : first_pixel(std::min(get_block_pixel() + threadIdx.x, grid.pixel_count - 1)),
        sample(first_pixel / grid.plane_size),
        count(get_block_pixel() + threadIdx.x < grid.pixel_count),
        grid_(grid) {}

  __device__ int64_t get_pixel_index(int /*r*/) const { return first_pixel; }

  __device__ RowPair<S> read_class(int64_t c) const {
    return {grid_.read_logit(grid_.get_offset(sample, first_pixel, c)), 0};
  }

  // If the thread has a pixel, calls visit(chunk_first, chunk_end) for the chunks of classes
  // [0, end). Unless `dst` is null, visit() must call write_class() for each class of the chunk.
  template <class Visit>
  __device__ void for_each_chunk(int64_t end, T* dst, const Visit& visit) const {
    const bool is_staged = grid_.is_channels_last;
#pragma unroll 1
    for (int64_t first = 0; first < end;) {
      const int64_t chunk_end = is_staged ? std::min(first + kChunkClasses<S>, end) : end;
      if (is_staged)
        copy_chunk(first, chunk_end,
                   [&](S& staged, int64_t offset) { staged = grid_.read_logit(offset); });
      if (count > 0) visit(first, chunk_end);
      if (is_staged) __syncthreads();
      if (is_staged && dst)
        copy_chunk(first, chunk_end,
                   [&](S staged, int64_t offset) { dst[offset] = downcast_from_acc<T>(staged); });
      first = chunk_end;
    }
  }

  // Like PairReader::read_pairs(), for classes of the current chunk.
  template <int kCount>
  __device__ void read_pairs(RowPair<S> (&pairs)[kCount], int64_t first, int class_count) const {
    if (!grid_.is_channels_last)
      return grid_.read_pairs(pairs, sample, first_pixel, first, class_count);
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      pairs[k] = {get_staged(first)[std::min(k, class_count - 1)], 0};
  }

  // Writes class c of the current chunk, after which its logit must not be read.
  __device__ void write_class(T* dst, int64_t c, S value) const {
    if (grid_.is_channels_last) {
      *get_staged(c) = value;
    } else {
      dst[grid_.get_offset(sample, first_pixel, c)] = downcast_from_acc<T>(value);
    }
  }

  // Like RowGroup::for_each_class(), which must start at class 0. Batches of 8 classes come first,
  // since a class has only one load in flight.
  template <int... kLengths, class Visit>
  __device__ void for_each_class(int64_t /*first*/, int64_t end, const Visit& visit) const {
    for_each_chunk(end, nullptr, [&](int64_t chunk_first, int64_t chunk_end) {
      for_each_batch<8, kLengths...>(chunk_first, chunk_end, [&](auto size, int64_t c) {
        RowPair<S> pairs[size.value];
        read_pairs(pairs, c, size.value);
        visit(pairs, c);
      });
    });
  }

  int64_t first_pixel;  // A thread without a pixel has the last one here.
  int64_t sample;
  int count;  // 1 if the thread has a pixel, and otherwise 0.
  Lerp<S> rows[1] = {{0, 1, 0}};

 private:
  __device__ static int64_t get_block_pixel() { return int64_t{blockIdx.x} * kThreads; }

  // Chunks start at multiples of kChunkClasses.
  __device__ S* get_staged(int64_t c) const {
    return get_shared_memory<S>() + threadIdx.x * grid_.staged_pitch +
           static_cast<uint32_t>(c) % kChunkClasses<S>;
  }

  // Calls copy(staged value, offset in the tensor) for classes [first, end) of the block's pixels,
  // with adjacent threads on adjacent elements. Then synchronizes the block.
  template <class Copy>
  __device__ void copy_chunk(int64_t first, int64_t end, const Copy& copy) const {
    const auto width = static_cast<uint32_t>(end - first);
    const auto height =
        static_cast<uint32_t>(std::min(grid_.pixel_count - get_block_pixel(), int64_t{kThreads}));
    // A thread keeps its class, so the last kThreads % width threads are idle.
    const uint32_t step = kThreads / width;
    const uint32_t k = threadIdx.x % width;
    const uint32_t first_row = threadIdx.x / width;
    const uint32_t row_count = first_row < step ? (height + step - 1 - first_row) / step : 0;
#pragma unroll 8
    for (uint32_t r = 0; r < row_count; ++r) {
      const uint32_t row = first_row + r * step;
      copy(get_shared_memory<S>()[row * grid_.staged_pitch + k],
           (get_block_pixel() + row) * grid_.class_count + first + k);
    }
    __syncthreads();
  }

  const IdentityGrid<T>& grid_;
};

template <class T, int kRows, class Visit>
__device__ void for_each_row_group(const IdentityGrid<T>& grid, const Visit& visit) {
  static_assert(kRows == 1);
  visit(PixelGroup<T>(grid));
}

}  // namespace torch_resize::cuda
