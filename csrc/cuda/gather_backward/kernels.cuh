// Declarations shared by the gather backward kernels. A gather backward is a segmented reduction:
// the segment of an element of dst is the set of its terms in src, which is the Cartesian product
// of its preimages on the mapped axes.
#pragma once

#include "cuda/common/launch.cuh"
#include "cuda/common/vec.cuh"
#include "cuda/gather_backward/api.h"
#include "cuda/gather_backward/tuning.h"
#include "index/analysis.h"

namespace torch_resize::cuda {

// The kernels, in the order in which gather_backward() tries them. A `try_` function returns false,
// and has written nothing, for a problem that it does not support.
bool try_gather_backward_repeat(const Plan& plan, DType dtype, const LaunchContext& context);
bool try_gather_backward_merge_path(const Plan& plan, DType dtype, const LaunchContext& context);
bool try_gather_backward_periodic(const Plan& plan, DType dtype, const LaunchContext& context);
bool try_gather_backward_tiled(const Plan& plan, DType dtype, const LaunchContext& context);
bool try_gather_backward_split(const Plan& full_plan, DType dtype, const LaunchContext& context);
void gather_backward_generic(const Plan& full_plan, DType dtype, const LaunchContext& context);

// Maps the k-th preimage index on one mapped axis to its offset in src and its sign.
template <class Offset>
struct PreimageStride {
  Offset stride = 0;
  int32_t step = 1;
  bool negates = false;

  PreimageStride() = default;
  // The resulting offsets are in units of `unit` bytes.
  PreimageStride(const Axis& axis, int64_t unit)
      : stride(static_cast<Offset>(axis.src_stride / unit)),
        step(axis.map.get_preimage_step()),
        negates(axis.map.has_negation()) {}

  __device__ Offset get_offset(const Preimage& preimage, int k) const {
    return preimage.get_output_index(k, step) * stride;
  }
  template <class S>
  __device__ S apply_sign(const Preimage& preimage, int k, S outer) const {
    return negates && k >= preimage.split ? -outer : outer;
  }
};

// A position in dst, and its preimage on each mapped axis, innermost first. `src` is the offset
// along the unmapped axes only. Unused entries of `preimage` contain only index 0.
template <class Offset, int kAxes>
struct Segment {
  Offset dst = 0;
  Offset src = 0;
  Preimage preimage[kAxes];

  // `axes` is an AxisRange or an Indexer32.
  template <class Axes>
  __device__ Segment(const Axes& axes, Offset index) {
#pragma unroll
    for (int k = 0; k < kAxes; ++k) preimage[k] = Preimage::make_progression(0, 1);
    int mapped_count = 0;
    axes.for_each_coordinate(index, [&](const auto& axis, auto j) {
      dst += j * axis.dst_stride;
      if (!axis.is_mapped()) {
        src += j * axis.src_stride;
        return;
      }
      const Preimage axis_preimage = axis.map.get_preimage(static_cast<int32_t>(j));
      // A compile-time index keeps `preimage` in registers.
#pragma unroll
      for (int k = 0; k < kAxes; ++k) {
        if (kAxes == 1 || k == mapped_count) preimage[k] = axis_preimage;
      }
      ++mapped_count;
    });
  }
};

// Returns the estimated number of terms of an element of dst on axes [first, last).
inline int64_t estimate_segment_length(const Plan& plan, int first, int last) {
  int64_t product = 1;
  for (int a = first; a < last; ++a) {
    const IndexMap& map = plan.axes[a].map;
    if (!map.is_identity())
      product *= std::max<int64_t>((int64_t{map.out_size} + map.in_size / 2) / map.in_size, 1);
  }
  return product;
}

constexpr int kWarpBits = 5;

// Calls visit(lane) in all threads of the warp, for each lane in which `flag` is true.
template <class Visit>
__device__ void for_each_flagged_lane(bool flag, const Visit& visit) {
#pragma unroll 1
  for (uint32_t lane_mask = __ballot_sync(~0U, flag); lane_mask != 0; lane_mask &= lane_mask - 1) {
    visit(__ffs(lane_mask) - 1);
  }
}

// The running sums of kCount consecutive elements.
template <class T, int kCount>
struct Accumulator {
  using Terms = AlignedVector<T, kCount>;
  AlignedVector<Acc<T>, kCount> sums{};

  __device__ void add_vector(const Terms& terms, Acc<T> sign) {
    const AlignedVector<Acc<T>, kCount> wide = upcast_to_acc(terms);
#pragma unroll
    for (int e = 0; e < kCount; ++e)
      sums.values[e] = add_signed(sums.values[e], sign, wide.values[e]);
  }

  __device__ void merge_sums(const AlignedVector<Acc<T>, kCount>& others) {
#pragma unroll
    for (int e = 0; e < kCount; ++e) sums.values[e] += others.values[e];
  }

  // Adds the sums of the lane with index (lane ^ bits). All lanes of the warp must call this
  // function.
  __device__ void merge_from_lane(int bits) {
#pragma unroll
    for (int e = 0; e < kCount; ++e) sums.values[e] += __shfl_xor_sync(~0U, sums.values[e], bits);
  }

  // All-reduces `sums` within each aligned group of 2^lane_bits lanes. All lanes of the warp must
  // call this function.
  __device__ void reduce_across_lanes(int lane_bits) {
#pragma unroll 1
    for (int bit = 0; bit < lane_bits; ++bit) merge_from_lane(1 << bit);
  }

  // Returns the sum of each group of kAdjacent consecutive elements.
  template <int kAdjacent>
  __device__ Accumulator<T, kCount / kAdjacent> reduce_adjacent() const {
    Accumulator<T, kCount / kAdjacent> result;
#pragma unroll
    for (int e = 0; e < kCount; ++e) result.sums.values[e / kAdjacent] += sums.values[e];
    return result;
  }

  __device__ Terms round_sums() const {
    Terms result;
#pragma unroll
    for (int e = 0; e < kCount; ++e) result.values[e] = downcast_from_acc<T>(sums.values[e]);
    return result;
  }
};

}  // namespace torch_resize::cuda
