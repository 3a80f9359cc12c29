// Declarations shared by the fixed-point kernels: a problem with its weight tables, and generic
// code that computes one byte of its result.
#pragma once

#include "cuda/common/batch.cuh"
#include "cuda/common/store.cuh"
#include "cuda/fixed_point/api.h"

namespace torch_resize::cuda {

// The weights of one axis, in units of 2^-bits. Each array has one slice per sample. For an axis
// that is not resized the arrays are null, and each output has one tap of weight 1.
struct FixedTable {
  static constexpr int kBitsWhenSkipped = 8;

  IndexRange* all_taps;
  // Tap-major: weight k of output i is at k * out_size + i. Weights past an output's last tap are
  // zero.
  int32_t* all_weights;
  int32_t* all_bits;
  int32_t in_size;
  int32_t out_size;
  int32_t max_tap_count;

  static FixedTable make_identity(int32_t size) {
    return {nullptr, nullptr, nullptr, size, size, 1};
  }

  __device__ bool is_skipped() const { return all_taps == nullptr; }
  __device__ const int32_t* get_weight_address(int32_t i, int32_t k) const {
    return all_weights + int64_t{k} * out_size + i;
  }

  __device__ FixedTable select_sample(int64_t sample) const {
    if (is_skipped()) return *this;
    return {all_taps + sample * out_size,
            all_weights + sample * out_size * max_tap_count,
            all_bits + sample,
            in_size,
            out_size,
            max_tap_count};
  }

  __device__ IndexRange get_taps(int32_t i) const {
    return is_skipped() ? IndexRange{i, 1} : all_taps[i];
  }
  __device__ uint32_t get_weight(int32_t i, int32_t k) const {
    return is_skipped() ? 1 << kBitsWhenSkipped : *get_weight_address(i, k);
  }
  __device__ int get_weight_bits() const { return is_skipped() ? kBitsWhenSkipped : *all_bits; }
};

// One plane of a TabledProblem, with the weight tables of its sample.
struct TabledPlane {
  Rows<const uint8_t> src;
  FixedTable height;
  FixedTable width;
  int64_t channel_count;
  FixedPointMode fixed_point_mode;
  bool height_first;
  int64_t block_area;  // See get_opencv_block_area().

  // Returns one byte of the result. It recomputes the first pass for each tap of the second.
  __device__ uint8_t compute_byte(int32_t y, int32_t column, int64_t channel) const {
    if (!is_opencv(fixed_point_mode)) return filter_two_passes(y, column, channel);
    return width.get_weight_bits() == kFloatWeightBits ? average_opencv(y, column, channel)
                                                       : interpolate_opencv(y, column, channel);
  }

 private:
  // Returns the sum of get_term(j) over the taps j of output i, with weights of type Sum.
  template <class Sum, class GetTerm>
  __device__ static Sum sum_taps(const FixedTable& table, int32_t i, const GetTerm& get_term) {
    const IndexRange taps = table.get_taps(i);
    Sum sum = 0;
    for (int32_t k = 0; k < taps.count; ++k)
      sum += bit_cast<Sum>(table.get_weight(i, k)) * get_term(taps.first + k);
    return sum;
  }

  __device__ uint8_t average_opencv(int32_t y, int32_t column, int64_t channel) const {
    const float sum = sum_taps<float>(height, y, [&](int32_t row) {
      return sum_taps<float>(
          width, column, [&](int32_t j) { return __ldg(src[row] + j * channel_count + channel); });
    });
    return round_opencv_area(sum, int64_t{height.get_taps(y).count} * width.get_taps(column).count,
                             block_area);
  }

  __device__ uint8_t interpolate_opencv(int32_t y, int32_t column, int64_t channel) const {
    const auto get_tap_source = [](const FixedTable& table, int32_t i, int32_t k) {
      return IndexMap::Range{0, table.in_size - 1}.clamp_index(table.get_taps(i).first + k);
    };
    const auto filter_row = [&](int32_t k) {
      const uint8_t* const row = src[get_tap_source(height, y, k)] + channel;
      const uint32_t sum = width.get_weight(column, 0) *
                               __ldg(row + get_tap_source(width, column, 0) * channel_count) +
                           width.get_weight(column, 1) *
                               __ldg(row + get_tap_source(width, column, 1) * channel_count);
      return static_cast<uint16_t>(sum >> get_opencv_dropped_bits(fixed_point_mode));
    };
    return blend_opencv_rows(fixed_point_mode, filter_row(0), height.get_weight(y, 0),
                             filter_row(1), height.get_weight(y, 1));
  }

  __device__ uint8_t filter_two_passes(int32_t y, int32_t column, int64_t channel) const {
    const auto filter_taps = [](const FixedTable& table, int32_t i, const auto& get_term) {
      return round_to_byte(sum_taps<uint32_t>(table, i, get_term), table.get_weight_bits());
    };
    const auto load_source = [&](int32_t row, int32_t j) {
      return __ldg(src[row] + j * channel_count + channel);
    };
    if (height_first) {
      return filter_taps(width, column, [&](int32_t j) {
        return filter_taps(height, y, [&](int32_t row) { return load_source(row, j); });
      });
    }
    return filter_taps(height, y, [&](int32_t row) {
      return filter_taps(width, column, [&](int32_t j) { return load_source(row, j); });
    });
  }
};

// A FixedPointProblem with weight tables instead of filters.
struct TabledProblem {
  Planes<uint8_t> dst;
  Planes<const uint8_t> src;
  FixedTable height;
  FixedTable width;
  int64_t image_count;
  int64_t plane_count;
  int64_t channel_count;
  FixedPointMode fixed_point_mode;
  bool height_first;
  bool per_sample;
  int64_t block_area;
  Store store;

  // Writes get_byte(r) to one column and channel of a plane, in rows first_row + r * row_step for r
  // in [0, row_count).
  template <class GetByte>
  __device__ void write_column(int64_t image, int64_t plane, int32_t column, int64_t channel,
                               int64_t first_row, int row_step, int row_count,
                               const GetByte& get_byte) const {
    if (!store.is_enabled()) {
      for (int r = 0; r < row_count; ++r)
        dst.get_rows(image, plane)[first_row + r * row_step][column * channel_count + channel] =
            get_byte(r);
      return;
    }
    visit_store(store, [&](const auto& write) {
      int64_t offset = store.get_pixel_offset(image, first_row, column);
#pragma unroll 2
      for (int r = 0; r < row_count; ++r, offset += row_step * store.row_stride)
        write(offset, static_cast<int>(plane + channel), convert_byte_to_float(get_byte(r), 0));
    });
  }

  __device__ TabledPlane get_plane(int64_t image, int64_t index) const {
    const int64_t sample = per_sample ? image : 0;
    return {src.get_rows(image, index),
            height.select_sample(sample),
            width.select_sample(sample),
            channel_count,
            fixed_point_mode,
            height_first,
            block_area};
  }
};

// Enqueues the kernel that writes the tables. The next kernel may be launched with
// LaunchOrder::kProgrammatic.
std::vector<TabledProblem> write_fixed_tables(const std::vector<FixedPointProblem>& problems,
                                              const LaunchContext& context);

}  // namespace torch_resize::cuda
