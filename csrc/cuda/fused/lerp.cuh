// The evaluation of a LerpProblem in the kernels of the fused ops. A thread owns one column of the
// result. All rows of an interval interpolate the same two rows of src, so for each class the
// thread interpolates those two rows at its column once, and then needs two multiplications for
// each row.
#pragma once

#include "cuda/common/vec.cuh"
#include "cuda/fused/api.h"

namespace torch_resize::cuda {

template <class S>
struct LerpTable {
  Lerp<S>* lerps;      // One entry per output.
  int32_t* intervals;  // The first output of each interval, and then the number of outputs.
  int32_t in_size;
  int32_t out_size;

  __device__ Lerp<S> operator[](int32_t i) const {
    return bit_cast<Lerp<S>>(
        load_wide<sizeof(Lerp<S>) / 4>(reinterpret_cast<const uint32_t*>(lerps + i)));
  }
  // Returns the first output that may read `source`. The outputs that may read sources [first, end)
  // are [get_preimage_begin(first), intervals[end]).
  __device__ int32_t get_preimage_begin(int32_t source) const {
    return intervals[std::max(source - 1, 0)];
  }
};

template <class S>
struct LerpGeometry {
  const void* src;
  int64_t sample_count;
  int64_t class_count;
  int64_t src_plane_size;
  LerpTable<S> depth;
  LerpTable<S> rows;
  LerpTable<S> columns;

  __device__ int64_t get_pixel_index(int64_t sample, int32_t z, int32_t y, int32_t x) const {
    return ((sample * depth.out_size + z) * rows.out_size + y) * columns.out_size + x;
  }
};

// Enqueues the kernel that writes the tables. The next kernel may be launched with
// LaunchOrder::kProgrammatic.
template <class S>
LerpGeometry<S> write_lerp_tables(const LerpProblem& problem, const LaunchContext& context);

// One class in the two rows of src that an interval reads, interpolated at a column of the result.
template <class S>
struct RowPair {
  S low;
  S high;

  // The operations and their order are those of resample_sliding_window_kernel, so the results are
  // bitwise equal.
  __device__ S interpolate_row(const Lerp<S>& row) const {
    const S first = row.low_weight * low;
    return row.high_weight != 0 ? fma(row.high_weight, high, first) : first;
  }
};

// Consecutive classes of one sample.
struct ClassGroup {
  int64_t sample;
  int32_t first;
  int count;
};

// Reads the RowPairs of one column of the result in one interval.
template <class T>
class PairReader {
 public:
  using S = Acc<T>;

  __device__ PairReader(const LerpGeometry<S>& geometry, int64_t sample, const Lerp<S>& z,
                        int32_t interval, const Lerp<S>& x)
      : plane_(geometry.src_plane_size), z_(z), x_(x) {
    const int32_t width = geometry.columns.in_size;
    slice_ = int64_t{geometry.rows.in_size} * width;
    low_ = static_cast<const T*>(geometry.src) + sample * geometry.class_count * plane_ +
           z.low * slice_ + int64_t{interval} * width + x.low;
    high_row_offset_ = interval + 1 < geometry.rows.in_size ? width : 0;
  }

  // Reads `count` classes, starting at class `first`, with their loads in flight together. The
  // entries of `pairs` at index >= `count` repeat the last class.
  template <int kCount>
  __device__ void read_pairs(RowPair<S> (&pairs)[kCount], int64_t first, int count = kCount) const {
    read_slice(pairs, low_ + first * plane_, count);
    if (z_.high_weight == 0) return;
    RowPair<S> next[kCount];
    read_slice(next, low_ + first * plane_ + slice_, count);
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      pairs[k] = {interpolate_pair(z_, pairs[k].low, next[k].low),
                  interpolate_pair(z_, pairs[k].high, next[k].high)};
  }

  // A warp prefetches the first kPrefetchClassCount of classes [first, end), with a lane for each
  // class and each of the two rows.
  static constexpr int kPrefetchClassCount = kWarpSize / 2;
  __device__ void prefetch_classes(int64_t first, int64_t end) const {
    const int64_t c = first + threadIdx.x % kPrefetchClassCount;
    const int32_t row = threadIdx.x & kPrefetchClassCount ? high_row_offset_ : 0;
    if (c < end) prefetch_l2(reinterpret_cast<const char*>(low_ + c * plane_ + row));
  }

  __device__ RowPair<S> read_pairs(int64_t c) const {
    RowPair<S> one[1];
    read_pairs(one, c);
    return one[0];
  }

 private:
  __device__ static S interpolate_pair(const Lerp<S>& lerp, S low, S high) {
    return fma(lerp.high_weight, high, lerp.low_weight * low);
  }

  template <int kCount>
  __device__ void read_slice(RowPair<S> (&pairs)[kCount], const T* source, int count) const {
    T terms[kCount][2][2] = {};
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const auto* const row = reinterpret_cast<const char*>(
            r == 0 ? source : advance_pointer(source, high_row_offset_));
        terms[k][r][0] = load_global<T>(row);
        if (x_.high_weight != 0) terms[k][r][1] = load_global<T>(row, 1);
      }
      if (k + 1 < count) source += plane_;
    }
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const auto interpolate_column = [&](int r) {
        return interpolate_pair(x_, upcast_to_acc(terms[k][r][0]), upcast_to_acc(terms[k][r][1]));
      };
      pairs[k] = {interpolate_column(0), interpolate_column(1)};
    }
  }

  const T* low_;
  int64_t plane_;
  int64_t slice_;
  int32_t high_row_offset_;
  Lerp<S> z_;
  Lerp<S> x_;
};

// The thread grid of the loss, the argmax or the threshold. A thread's index decomposes into these
// coordinates, fastest-varying first: column, split of an interval's rows, interval, depth, group
// of samples.
template <class S>
struct ForwardGrid {
  LerpGeometry<S> geometry;
  int32_t samples_per_thread;  // The number of samples that a thread owns.
  int32_t rows;                // The number of rows that a thread processes at once: 1, 2 or 4.
  IntDivider columns;
  IntDivider row_splits;  // The number of threads that divide an interval's rows in one column.
  IntDivider intervals;
  IntDivider slices;
  int64_t thread_count;

  explicit ForwardGrid(const LerpGeometry<S>& input_geometry, int32_t samples_per_thread = 1)
      : geometry(input_geometry), samples_per_thread(samples_per_thread) {
    // A single upsampled row is treated as a single column, whose pixels have the same flat
    // indices. A thread then loads its sources once for several pixels.
    if (input_geometry.rows.in_size == 1 && input_geometry.rows.out_size == 1 &&
        input_geometry.columns.out_size > input_geometry.columns.in_size) {
      std::swap(geometry.rows, geometry.columns);
      log_path("row_as_column");
    }
    columns = IntDivider(geometry.columns.out_size);
    intervals = IntDivider(geometry.rows.in_size);
    slices = IntDivider(geometry.depth.out_size);
    const int64_t rows_per_interval =
        ceil_div<int64_t>(geometry.rows.out_size, geometry.rows.in_size);
    rows = rows_per_interval > 2 ? 4 : static_cast<int32_t>(rows_per_interval);
    row_splits = IntDivider(std::max<int64_t>(rows_per_interval / rows, 1));
    thread_count = ceil_div<int64_t>(geometry.sample_count, samples_per_thread) * slices.value *
                   intervals.value * row_splits.value * columns.value;
  }

  int64_t block_count() const { return ceil_div<int64_t>(thread_count, kThreads); }
};

// minBlocksPerMultiprocessor for the __launch_bounds__ of the loss and the argmax.
template <class T>
constexpr int kForwardMinBlocks = sizeof(T) < sizeof(double) ? 4 : 1;

// Splits [first, end) into batches, and calls visit(length, batch_first) for each, with the length
// as a std::integral_constant. It is the first of kLengths that does not exceed the remaining
// count.
template <int... kLengths, class Visit>
__device__ void for_each_batch(int64_t first, int64_t end, const Visit& visit) {
  const auto visit_batches = [&](auto size) {
#pragma unroll 1
    for (; first + size.value <= end; first += size.value) visit(size, first);
  };
  (visit_batches(std::integral_constant<int, kLengths>{}), ...);
}

// Up to kRows consecutive rows of an interval, in one column.
template <class T, int kRows>
struct RowGroup {
  using S = Acc<T>;

  PairReader<T> reader;
  int64_t sample;
  int32_t row_pitch;  // The difference between the pixel indices of consecutive rows.
  int64_t first_pixel;
  int count;
  Lerp<S> rows[kRows];  // The entries at index >= `count` repeat the last row.

  __device__ int64_t get_pixel_index(int r) const { return first_pixel + int64_t{r} * row_pitch; }
  __device__ RowPair<S> read_class(int64_t c) const { return reader.read_pairs(c); }

  // Iterates over classes [first, end) as in for_each_batch(), and calls visit(pairs, c) with the
  // RowPairs of each batch and its first class.
  template <int... kLengths, class Visit>
  __device__ void for_each_class(int64_t first, int64_t end, const Visit& visit) const {
    for_each_batch<kLengths...>(first, end, [&](auto size, int64_t c) {
      if (size.value == 4 && c % reader.kPrefetchClassCount == 0)
        reader.prefetch_classes(c + 2 * size.value, end);
      RowPair<S> pairs[size.value];
      reader.read_pairs(pairs, c);
      visit(pairs, c);
    });
  }
};

// Calls visit(group) for each RowGroup that the calling thread owns in its first sample. visit()
// addresses the following samples through the class index: class c of the s-th following sample has
// index s * classes + c.
template <class T, int kRows, class Visit>
__device__ void for_each_row_group(const ForwardGrid<Acc<T>>& grid, const Visit& visit) {
  const LerpGeometry<Acc<T>>& geometry = grid.geometry;
  int64_t sample = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const auto pop_index = [&](const IntDivider& size) {
    if (grid.thread_count > INT32_MAX - kThreads)
      return static_cast<int32_t>(pop_coordinate(sample, size.value));
    const int32_t position = size.get_remainder(sample);
    sample = size.get_quotient(sample);
    return position;
  };
  const int32_t x = pop_index(grid.columns);
  const int32_t row_split = pop_index(grid.row_splits);
  const int32_t interval = pop_index(grid.intervals);
  const int32_t z = pop_index(grid.slices);
  sample *= grid.samples_per_thread;
  wait_for_grid_dependency();
  if (sample >= geometry.sample_count) return;
  RowGroup<T, kRows> group{{geometry, sample, geometry.depth[z], interval, geometry.columns[x]},
                           sample,
                           geometry.columns.out_size};
  const int32_t end = geometry.rows.intervals[interval + 1];
#pragma unroll 1
  for (int64_t y = int64_t{geometry.rows.intervals[interval]} + row_split * kRows; y < end;
       y += int64_t{grid.row_splits.value} * kRows) {
    group.first_pixel = geometry.get_pixel_index(sample, z, y, x);
    group.count = static_cast<int>(std::min<int64_t>(end - y, kRows));
#pragma unroll
    for (int r = 0; r < kRows; ++r) group.rows[r] = geometry.rows[y + std::min(r, group.count - 1)];
    visit(group);
  }
}

// Calls visit(T{}) with the type of the problem's elements.
template <class Visit>
void visit_element_type(const LerpProblem& problem, const Visit& visit) {
  visit_dtype(problem.dtype, [&](auto zero) {
    if constexpr (std::is_floating_point_v<Acc<decltype(zero)>>) visit(zero);
  });
}

// Returns exp(x) for x <= 0. In float32 it is one multiplication and one ex2.approx, with an error
// of about 2 ulp for x near 0.
template <class S>
__device__ S compute_exp_nonpositive(S x) {
  if constexpr (std::is_same_v<S, float>) {
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.442695041F));
    return x;
  } else {
    return exp(x);
  }
}

}  // namespace torch_resize::cuda
