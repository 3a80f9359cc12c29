// The parameters of the kernels that resize labels, and the window of one output.
#pragma once

#include "cuda/common/launch.cuh"
#include "filter/weights.h"
#include "plan/label_problem.h"

namespace torch_resize::cuda {

struct LabelAxis {
  int64_t size;
  int64_t dst_stride;  // Both strides are in bytes.
  int64_t src_stride;
  bool has_filter;
  Filter filter;
  const RowSum* sums;  // The result of sum_wide_rows().
};

struct LabelParams {
  char* dst;
  const char* src;
  LabelKey sign_bit;
  LabelKey fill;
  Samples samples;
  int64_t output_count;  // Over all samples.
  int rank;
  LabelAxis axes[kMaxAxes];  // Innermost first.
};

// T is the unsigned type with the size of a label. Taps are addressed by a flat index of type
// Index, which must hold the tap count.
template <class T, class Index>
class LabelWindow {
 public:
  // `params` must be a __grid_constant__, and `output` is a flat index over all samples.
  __device__ LabelWindow(const LabelParams& params, int64_t output) : params_(params) {
    Offsets offsets{0, 0};
    for (int a = 0; a < params.rank; ++a) {
      const LabelAxis& axis = params.axes[a];
      const int64_t index = pop_coordinate(output, axis.size);
      offsets.dst += index * axis.dst_stride;
      if (axis.has_filter) {
        axes_[axis_count_++] = {&axis, static_cast<int32_t>(index)};
      } else {
        offsets.src += index * axis.src_stride;
      }
    }
    sample_ = output;
    dst_ = params.dst + offsets.dst + sample_ * params.samples.dst_stride;
    src_ = params.src + offsets.src + sample_ * params.samples.src_stride;
    for (int a = 0; a < axis_count_; ++a) {
      WindowAxis& axis = axes_[a];
      const Weights weights(axis.params->filter, sample_);
      axis.taps = weights.get_taps(axis.output, axis.output);
      tap_count_ *= axis.taps.count;
      is_filled_ |= weights.is_outside(axis.output);
    }
  }

  __device__ Index tap_count() const { return tap_count_; }
  __device__ bool is_filled() const { return is_filled_; }

  __device__ LabelKey load_key(Index tap) const {
    const char* address = src_;
    for (int a = 0; a < axis_count_; ++a)
      address += axes_[a].pop_source(tap) * axes_[a].params->src_stride;
    return *reinterpret_cast<const T*>(address) ^ params_.sign_bit;
  }

  __device__ void store_key(LabelKey key) const {
    *reinterpret_cast<T*>(dst_) = static_cast<T>(key ^ params_.sign_bit);
  }

  // Must be called before compute_weight(). A window with a single label needs neither.
  __device__ void compute_row_sums() {
    for (int a = 0; a < axis_count_; ++a) {
      const LabelAxis& axis = *axes_[a].params;
      const RowSum* const sums = axis.sums ? axis.sums + sample_ * axis.size : nullptr;
      axes_[a].sum = Weights(axis.filter, sample_).compute_row_sum(axes_[a].output, sums);
    }
  }

  __device__ double compute_weight(Index tap) const {
    double weight = 1;
    for (int a = 0; a < axis_count_; ++a) {
      const WindowAxis& axis = axes_[a];
      weight *= Weights(axis.params->filter, sample_)
                    .compute_weight(axis.output, axis.pop_source(tap), axis.sum);
    }
    return weight;
  }

 private:
  struct WindowAxis {
    const LabelAxis* params;
    int32_t output;
    IndexRange taps;
    RowSum sum;

    // Removes this axis's coordinate from the flat index `tap`, and returns its source.
    __device__ int32_t pop_source(Index& tap) const {
      const auto source = static_cast<int32_t>(taps.first + tap % taps.count);
      tap /= taps.count;
      return source;
    }
  };

  const LabelParams& params_;
  char* dst_;
  const char* src_;
  int64_t sample_;
  Index tap_count_ = 1;
  bool is_filled_ = false;
  int axis_count_ = 0;
  WindowAxis axes_[kMaxAxes];  // The axes with a filter.
};

}  // namespace torch_resize::cuda
