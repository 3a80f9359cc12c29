// The problem description for the tuned resample kernels: axis roles, and a tap table per filter.
//
//   channels  The innermost axis, if it has no filter
//   columns   The innermost axis with a filter
//   rows      The next axis with a filter, or else an axis without one
//   depth     A third axis with a filter
//   outer     All others
//
// A *plane* is one position on the outer axes. Rows of dst are processed in *groups* of four, which
// share their loads. A TapRange holds the taps of one index or one group. Weights are stored in
// *weight vectors* of four. A vector of the columns or the depth has the weights of four taps of
// one index. A vector of the rows has one tap's weights in the four rows of a group. For linear
// upsampling by 2, rows 4 to 7 are group 1, which has these four vectors:
//
//   tap   row 4   row 5   row 6   row 7
//    1    0.25
//    2    0.75    0.75    0.25
//    3            0.25    0.75    0.75
//    4                            0.25
//
// Offsets and strides count elements.
#pragma once

#include "cuda/resample/kernels.cuh"
#include "cuda/resample/tuning.h"
#include "plan/axis_roles.h"

namespace torch_resize::cuda {

constexpr int kGroup = 4;

// The taps of one index, or of a group.
struct alignas(16) TapRange {
  int32_t first;
  int32_t count;
  uint32_t
      weight_vector;  // The index of its first weight vector. Weights after the last tap are zero.
  // The step between taps: 1 or -1. Alternate groups iterate in descending order, so that adjacent
  // groups read their shared rows at the same time, while those rows are cached.
  int16_t step;
  uint16_t filled;  // A bitmask of the indices that are set to the fill value.
};

struct TableAxis {
  // The tap ranges of sample 0, then those of sample 1, and so on. Null for an axis without a
  // filter.
  const TapRange* tap_ranges = nullptr;
  IntDivider count;  // The number of tap ranges per sample: one per index or per group.
  int32_t size = 1;
  int32_t dst_stride = 0;
  int32_t src_stride = 0;

  // An axis without a filter uses the first kGroup weight vectors, which hold the 4 x 4 identity
  // matrix.
  template <int kIndices = 1>
  __device__ TapRange get_tap_range(int sample, int index) const {
    if (tap_ranges) return load_struct(advance_pointer(tap_ranges, sample * count.value + index));
    return {index * kIndices, std::min(size - index * kIndices, kIndices), 0, 1, 0};
  }
};

struct OuterAxis {
  IntDivider size;
  int64_t dst_stride;
  int64_t src_stride;
};

// AxisRoles in which an axis without a filter may be the rows.
struct ResampleRoles : AxisRoles {
  bool groups_rows;  // Whether a tap range of the rows describes a group instead of one row.

  // With `rows_first`, a single filter on an axis outer to the channels is assigned the role `rows`
  // instead of `columns`.
  ResampleRoles(const Plan& plan, bool rows_first, bool groups_rows = true);
};

struct Geometry {
  char* dst;
  const char* src;
  const char* addend;
  double fill;
  float float_fill;
  bool fills;  // Whether the fill value is not +0. Zero weights already produce +0.
  bool is_pass;
  bool is_forward;
  TableAxis channels;
  TableAxis columns;
  TableAxis rows;
  TableAxis depth;
  int outer_count;
  OuterAxis outer[kMaxAxes];
  int64_t dst_sample_stride;
  int64_t src_sample_stride;
  const void* weight_vectors;
  // If downsampling skips rows of src, a group's taps are *sparse* (noncontiguous). This array then
  // holds the tap index of each weight vector, relative to TapRange::first. Otherwise it is null.
  const int32_t* row_taps;
  Store store;

  template <class S>
  __device__ Vec4<S> load_weight_vector(uint32_t index) const {
    return load_wide<4>(static_cast<const S*>(weight_vectors) + size_t{4} * index);
  }

  __device__ Offsets compute_offsets(int sample, uint32_t index) const {
    Offsets base_offsets{sample * dst_sample_stride, sample * src_sample_stride};
#pragma unroll 1
    for (int a = 0; a < outer_count; ++a) {
      const int64_t position = outer[a].size.get_remainder(index);
      base_offsets = {base_offsets.dst + position * outer[a].dst_stride,
                      base_offsets.src + position * outer[a].src_stride};
      index = outer[a].size.get_quotient(index);
    }
    return base_offsets;
  }

  int64_t count_planes() const;
  // The largest power of two, up to `limit`, that divides the address of every row, in elements.
  int get_dst_alignment(int64_t element_bytes, int limit) const;
  int get_src_alignment(int64_t element_bytes, int limit) const;
  // Whether the columns and channels of a row are contiguous in dst.
  bool is_dst_row_contiguous() const;
  bool is_src_row_contiguous() const;
  // Whether the channels of a pixel are at least two aligned 16-byte vectors in both tensors.
  bool has_channel_vectors(int64_t element_bytes) const;
  // Whether the channels are one or more aligned vectors of `vector` elements.
  bool has_channel_vectors(int64_t element_bytes, int vector) const;
};

// Returns the Geometry of `problem` with null tables, or nullopt if the offsets within a plane or
// the total row count do not fit in 32 bits.
std::optional<Geometry> make_geometry(const ResampleProblem& problem, const ResampleRoles& roles);

// Returns how many of a pixel's `vectors` channel vectors are assigned to consecutive threads, as
// one *chunk*. A smaller chunk leaves capacity for more columns in a block, and adjacent columns
// share their loads in L1.
int64_t choose_vectors_per_chunk(int64_t vectors);

inline bool is_small_table(const ResampleProblem& problem, int64_t bytes) {
  return bytes <= std::max<int64_t>(kSmallTableBytes, problem.bytes() / 2);
}

// Allocates the tables and enqueues the kernel that writes them. The next kernel may be launched
// with LaunchOrder::kProgrammatic. Returns false, without side effects, if the table size fails
// is_small_table() or exceeds the 32-bit offset limit.
bool write_tables(Geometry& geometry, const ResampleProblem& problem, const ResampleRoles& roles,
                  const LaunchContext& context);

enum class TableKind : uint8_t { kIndices, kGroups, kSparseGroups };

// The parameters of the kernel that writes one problem's tables.
struct TableParams {
  struct Table {
    Filter filter;
    TableKind kind;
    int lane_bits;
    uint32_t first_block;
    int32_t end_capacity;  // The vector count of each of the two end tap ranges of a backward
                           // pass, or 0.
    uint32_t first_weight_vector;
    uint32_t weight_vectors;  // The number of weight vectors per sample.
    TapRange* tap_ranges;
    const RowSum* sums;
  };

  bool transposed;
  int count;
  Table tables[kMaxFilters];
  IntDivider sample_blocks;
  int64_t block_count;
  void* weight_vectors;
  int32_t* row_taps;
};

// The two steps of write_tables(), separated so that one launch can write the tables of a batch of
// problems. Their weights must be float32.
std::optional<TableParams> allocate_tables(Geometry& geometry, const ResampleProblem& problem,
                                           const ResampleRoles& roles,
                                           const LaunchContext& context);
void write_float_tables(const std::vector<TableParams>& batch, Stream stream);

// The maximum number of taps of a group of rows, and of one index of the columns or the depth. Both
// return 1 for an `axis` of -1.
int32_t get_max_row_taps(const ResampleProblem& problem, int axis);
int32_t get_max_taps(const ResampleProblem& problem, int axis);

// Like get_max_taps(), but in a backward pass also an upper bound for any scale tensor.
int32_t count_max_terms(const ResampleProblem& problem, int axis);

}  // namespace torch_resize::cuda
