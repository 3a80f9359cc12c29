// The gradient of any loss of resized logits: the backward of the resize, applied to the loss's
// gradient for each resized logit, which is recomputed from the original logits. The summation
// order is deterministic.
//
// A block owns a *chunk* of columns and a *row tile* (consecutive rows) of the gradient, in one
// slice of its depth and kClasses classes. A thread owns one column of the resized logits, and
// iterates over the intervals that read the row tile. After each interval the sums of one row are
// complete. The threads then accumulate their weighted sums into the gradient's columns, through
// shared memory. If the resize is the identity, compute_pixel_gradient() replaces all of this.
//
// A Loss has the types Params and Pixel, the constant kClasses, and these members:
//   Loss(params, classes) may read the results of previous kernels.
//   select_classes(classes) replaces the ClassGroup.
//   read_pixel(index) loads a Pixel, and is_counted(pixel) is false if it has no gradient.
//   add_terms(pixel, depth_weight, sums) passes the gradient of a pixel to a PixelSums.
//   finish_sums(sums) completes a RowSums before the columns are reduced.
#pragma once

#include "cuda/fused/identity.cuh"
#include "cuda/fused/tuning.h"

namespace torch_resize::cuda {

template <class S, class Loss>
struct GradientParams {
  typename Loss::Params loss;
  LerpGeometry<S> geometry;
  void* dst;
  // The block index decomposes into these coordinates, fastest-varying first, followed by the depth
  // and the sample.
  int32_t class_group_count;
  int32_t chunk_count;
  int32_t row_tile_count;
  int32_t chunk_columns;
  int32_t rows_per_block;
};

// A thread's terms for the two gradient columns that its output column interpolates. `padding`
// avoids bank conflicts.
template <class S, int kClasses>
struct StagedTerms {
  Vec4<S> low[kClasses / 4];
  Vec4<S> high[kClasses / 4];
  uint4 padding;
};

// A thread's sums for one row of the gradient, before the columns are reduced.
template <class S, int kClasses>
struct RowSums {
  S per_class[kClasses] = {};
  S shared = 0;  // The sum of a term that all classes share.
};

// The resized logits of one pixel, and the two rows of the gradient that receive its terms.
template <class S, int kClasses>
struct PixelSums {
  const RowPair<S> (&pairs)[kClasses];
  const Lerp<S>& row;
  RowSums<S, kClasses>& low;
  RowSums<S, kClasses>& high;

  __device__ S get_logit(int k) const { return pairs[k].interpolate_row(row); }
  __device__ void add_class_term(int k, S term) const {
    add_term(low.per_class[k], high.per_class[k], term);
  }
  __device__ void add_shared_term(S term) const { add_term(low.shared, high.shared, term); }

 private:
  __device__ void add_term(S& low_sum, S& high_sum, S term) const {
    low_sum = fma(row.low_weight, term, low_sum);
    if (row.high_weight != 0) high_sum = fma(row.high_weight, term, high_sum);
  }
};

// The coordinates of a block. Its constructor waits for the previous kernel.
struct GradientTile {
  ClassGroup classes;
  int32_t slice;
  IndexRange chunk;
  IndexRange rows;

  template <class S, class Loss>
  __device__ explicit GradientTile(const GradientParams<S, Loss>& params) {
    const LerpGeometry<S>& geometry = params.geometry;
    int64_t index = blockIdx.x;
    const auto pop_index = [&](int32_t size) {
      return static_cast<int32_t>(pop_coordinate(index, size));
    };
    classes.first = pop_index(params.class_group_count) * Loss::kClasses;
    classes.count =
        static_cast<int>(std::min(geometry.class_count - classes.first, int64_t{Loss::kClasses}));
    chunk.first = pop_index(params.chunk_count) * params.chunk_columns;
    chunk.count = std::min(geometry.columns.in_size - chunk.first, params.chunk_columns);
    rows.first = pop_index(params.row_tile_count) * params.rows_per_block;
    rows.count = std::min(geometry.rows.in_size - rows.first, params.rows_per_block);
    slice = pop_index(geometry.depth.in_size);
    classes.sample = index;
    wait_for_grid_dependency();
  }
};

template <class T, class Loss>
class GradientBlock {
 public:
  static constexpr int kClasses = Loss::kClasses;
  using S = Acc<T>;
  using Sums = RowSums<S, kClasses>;

  __device__ explicit GradientBlock(const GradientParams<S, Loss>& params)
      : params_(params),
        geometry_(params.geometry),
        tile_(params),
        loss_(params.loss, tile_.classes) {}

  // A chunk whose preimage has more than blockDim.x columns is processed in parts. If the preimage
  // of a single column still exceeds blockDim.x, accumulate_rows() is called repeatedly, each time
  // with the next blockDim.x columns of the preimage.
  __device__ void compute_gradient() const {
    const LerpTable<S>& table = geometry_.columns;
#pragma unroll 1
    for (IndexRange part{tile_.chunk.first, 0}; (part.first += part.count) < tile_.chunk.end();) {
      const int32_t first = table.get_preimage_begin(part.first);
      part.count = tile_.chunk.end() - part.first;
      while (part.count > 1 && table.intervals[part.end()] - first > blockDim.x) part.count /= 2;
      const int32_t end = table.intervals[part.end()];
      IndexRange preimage{first, 0};
#pragma unroll 1
      do {
        preimage = {preimage.end(), std::min<int32_t>(end - preimage.end(), blockDim.x)};
        accumulate_rows(part, preimage, preimage.first == first, preimage.end() == end);
      } while (preimage.end() < end);
    }
  }

 private:
  __device__ static StagedTerms<S, kClasses>* get_staged_terms() {
    return get_shared_memory<StagedTerms<S, kClasses>>();
  }
  // Returns the partial sums that carry a column's total between calls of accumulate_rows(), for
  // each row of the row tile.
  __device__ static Vec4<S>* get_partial_sums() {
    return reinterpret_cast<Vec4<S>*>(get_staged_terms() + blockDim.x);
  }

  __device__ void accumulate_rows(IndexRange columns, IndexRange preimage, bool is_first,
                                  bool is_last) const {
    const bool is_active = threadIdx.x < preimage.count;
    const int32_t x = preimage.first + (is_active ? threadIdx.x : 0);
    const Lerp<S> column = is_active ? geometry_.columns[x] : Lerp<S>{};
    Sums next;
#pragma unroll 1
    for (int32_t interval = std::max(tile_.rows.first - 1, 0); interval < tile_.rows.end();
         ++interval) {
      Sums sums = next;
      next = {};
      if (is_active) add_interval(sums, next, interval, x, column);
      if (interval < tile_.rows.first) continue;
      __syncthreads();
      stage_terms(sums, column);
      __syncthreads();
      add_columns(interval, columns, preimage, is_first, is_last);
    }
  }

  // Adds the terms of an interval's pixels in column x to the two rows that the interval reads.
  __device__ void add_interval(Sums& low, Sums& high, int32_t interval, int32_t x,
                               const Lerp<S>& column) const {
    const int32_t first_row = geometry_.rows.intervals[interval];
    const int32_t end_row = geometry_.rows.intervals[interval + 1];
    if (first_row == end_row) return;
#pragma unroll 1
    for (int32_t z = geometry_.depth.get_preimage_begin(tile_.slice);
         z < geometry_.depth.intervals[tile_.slice + 1]; ++z) {
      const Lerp<S> depth = geometry_.depth[z];
      const S depth_weight = depth.low == tile_.slice ? depth.low_weight : depth.high_weight;
      if (depth_weight == 0) continue;
      int64_t pixel = geometry_.get_pixel_index(tile_.classes.sample, z, first_row, x);
      auto next_pixel = loss_.read_pixel(pixel);
      RowPair<S> pairs[kClasses];
      PairReader<T>(geometry_, tile_.classes.sample, depth, interval, column)
          .read_pairs(pairs, tile_.classes.first, tile_.classes.count);
#pragma unroll 1
      for (int32_t y = first_row; y < end_row; ++y) {
        const auto current_pixel = next_pixel;
        if (y + 1 < end_row) next_pixel = loss_.read_pixel(pixel += geometry_.columns.out_size);
        if (loss_.is_counted(current_pixel))
          loss_.add_terms(current_pixel, depth_weight, {pairs, geometry_.rows[y], low, high});
      }
    }
  }

  __device__ void stage_terms(Sums sums, const Lerp<S>& column) const {
    loss_.finish_sums(sums);
#pragma unroll
    for (int q = 0; q < kClasses / 4; ++q) {
      Vec4<S> low;
      Vec4<S> high{};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        low.values[k] = column.low_weight * sums.per_class[4 * q + k];
        if (column.high_weight != 0)
          high.values[k] = column.high_weight * sums.per_class[4 * q + k];
      }
      store_wide(get_staged_terms()[threadIdx.x].low[q].values, low);
      store_wide(get_staged_terms()[threadIdx.x].high[q].values, high);
    }
  }

  // Adds the staged terms into one row of the gradient. A thread owns four classes of one column at
  // a time.
  __device__ void add_columns(int32_t row, IndexRange columns, IndexRange preimage, bool is_first,
                              bool is_last) const {
    constexpr int kVectorCount = kClasses / 4;
    const LerpTable<S>& table = geometry_.columns;
    const auto get_thread_index = [&](int32_t x) {
      return std::clamp(x - preimage.first, 0, preimage.count);
    };
#pragma unroll 1
    for (int item = threadIdx.x; item < columns.count * kVectorCount; item += blockDim.x) {
      const int32_t column = columns.first + item / kVectorCount;
      const int q = item % kVectorCount;
      Vec4<S> sums{};
      const int middle = get_thread_index(table.intervals[column]);
      const int end = get_thread_index(table.intervals[column + 1]);
#pragma unroll 4
      for (int t = get_thread_index(table.get_preimage_begin(column)); t < end; ++t) {
        const Vec4<S> terms = load_wide<4>(
            (t < middle ? get_staged_terms()[t].high : get_staged_terms()[t].low)[q].values);
#pragma unroll
        for (int k = 0; k < 4; ++k) sums.values[k] += terms.values[k];
      }
      Vec4<S>& partial_sums = get_partial_sums()[(row - tile_.rows.first) * kVectorCount + q];
#pragma unroll
      for (int k = 0; k < 4 && !is_first; ++k) sums.values[k] += partial_sums.values[k];
      if (!is_last) {
        partial_sums = sums;
        continue;
      }
      T* dst = static_cast<T*>(params_.dst) +
               (tile_.classes.sample * geometry_.class_count + tile_.classes.first + 4 * q) *
                   geometry_.src_plane_size +
               (int64_t{tile_.slice} * geometry_.rows.in_size + row) * table.in_size + column;
#pragma unroll
      for (int k = 0; k < 4; ++k, dst += geometry_.src_plane_size) {
        if (4 * q + k < tile_.classes.count) *dst = downcast_from_acc<T>(sums.values[k]);
      }
    }
  }

  const GradientParams<S, Loss>& params_;
  const LerpGeometry<S>& geometry_;
  GradientTile tile_;
  Loss loss_;
};

template <class T, class Loss>
struct IdentityGradientParams {
  typename Loss::Params loss;
  IdentityGrid<T> grid;
  T* dst;
};

// Writes the gradient of the calling thread's pixel, in the grid of identity.cuh.
template <class T, class Loss>
__device__ void compute_pixel_gradient(const IdentityGradientParams<T, Loss>& params) {
  using S = Acc<T>;
  constexpr int kClasses = Loss::kClasses;
  const PixelGroup<T> group(params.grid);
  Loss loss(params.loss, {group.sample, 0, 1});
  group.for_each_chunk(params.grid.class_count, params.dst, [&](int64_t first, int64_t end) {
#pragma unroll 1
    for (; first < end; first += kClasses) {
      const auto count = static_cast<int>(std::min(end - first, int64_t{kClasses}));
      RowPair<S> pairs[kClasses];
      group.read_pairs(pairs, first, count);
      loss.select_classes({group.sample, static_cast<int32_t>(first), count});
      const auto pixel = loss.read_pixel(group.first_pixel);
      RowSums<S, kClasses> sums;
      // The high weight of the row is 0, so the second RowSums receives no term.
      if (loss.is_counted(pixel)) loss.add_terms(pixel, 1, {pairs, group.rows[0], sums, sums});
      loss.finish_sums(sums);
#pragma unroll
      for (int k = 0; k < kClasses; ++k) {
        if (k < count) group.write_class(params.dst, first + k, sums.per_class[k]);
      }
    }
  });
}

// Launches `kernel`, which calls compute_pixel_gradient().
template <class T, class Loss>
void launch_identity_kernel(void (*kernel)(IdentityGradientParams<T, Loss>),
                            const typename Loss::Params& loss, const LerpProblem& logits, void* dst,
                            Stream stream) {
  const IdentityGrid<T> grid(logits);
  launch_kernel(kernel, grid.block_count(), kThreads, grid.shared_bytes(), stream,
                {loss, grid, static_cast<T*>(dst)});
}

// Completes `params`, and launches `kernel`, which calls GradientBlock::compute_gradient().
template <class S, class Loss>
void launch_backward_kernel(void (*kernel)(GradientParams<S, Loss>), GradientParams<S, Loss> params,
                            Stream stream) {
  constexpr int kClasses = Loss::kClasses;
  const LerpGeometry<S>& geometry = params.geometry;
  const int64_t n = geometry.columns.in_size;
  const int64_t m = geometry.columns.out_size;
  const int64_t chunk =
      ceil_div(n, ceil_div<int64_t>(std::max(m, n / kLossBackwardMaxColumnsPerThread),
                                    kLossBackwardTargetThreads));
  // The preimage of a chunk includes the preceding interval. The first chunk has no such interval,
  // but its interval 0 is 1.5 times as long as the others.
  const int64_t preimage = std::min(m, ceil_div((chunk + 1) * m, n) + 1);
  const auto thread_count = static_cast<int>(
      std::min<int64_t>(round_up<int64_t>(preimage, kWarpSize), kLossBackwardMaxThreads));
  params.chunk_columns = static_cast<int32_t>(chunk);
  params.chunk_count = static_cast<int32_t>(ceil_div(n, chunk));
  params.class_group_count =
      static_cast<int32_t>(ceil_div<int64_t>(geometry.class_count, kClasses));
  const int64_t blocks_per_row_tile = geometry.sample_count * geometry.depth.in_size *
                                      params.class_group_count * params.chunk_count;
  // A row tile computes one more interval than it has rows, so fewer rows per tile are faster only
  // while the block count is below `target_block_count`.
  const int64_t rows = geometry.rows.in_size;
  const int64_t target_block_count =
      kLossBackwardSaturationFactor * kSaturatingBlockCount * kThreads / thread_count;
  const int64_t max_rows =
      std::clamp<int64_t>(blocks_per_row_tile * rows / target_block_count,
                          kLossBackwardMinRowsPerBlock, kLossBackwardMaxRowsPerBlock);
  params.rows_per_block = static_cast<int32_t>(ceil_div(rows, ceil_div(rows, max_rows)));
  params.row_tile_count = static_cast<int32_t>(ceil_div<int64_t>(rows, params.rows_per_block));
  launch_kernel<LaunchOrder::kProgrammatic>(kernel, blocks_per_row_tile * params.row_tile_count,
                                            thread_count,
                                            thread_count * sizeof(StagedTerms<S, kClasses>) +
                                                params.rows_per_block * kClasses * sizeof(S),
                                            stream, params);
}

}  // namespace torch_resize::cuda
