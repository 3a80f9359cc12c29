// Converts the validated arguments of preprocess to the problems of the resample, fixed-point and
// border kernels, which all write through one Store. No tensor is created for an image, since that
// would cost more host time than the rest of its setup.
#pragma once

#include <deque>

#include "ops/common/arguments.h"
#include "ops/common/checks.h"
#include "ops/linear/ops.h"
#include "ops/preprocess/arguments.h"
#include "plan/fixed_point_problem.h"
#include "plan/resample_problem.h"

namespace torch_resize {

class PreprocessProblems {
 public:
  PreprocessProblems(const PreprocessArgs& args, const Tensor& out)
      : args_(args),
        out_(out),
        axes_(args.layout),
        fitter_(make_fitter(args)),
        store_(make_store()) {
    std::memcpy(&spec_, args.rules.data(), sizeof(spec_));
    for (size_t k = 0; k < args.images.size(); ++k) add_image(static_cast<int64_t>(k));
  }

  // Returns a problem with one filter, which every device supports, in place of resamples[k]. Its
  // source is a float32 resize of the whole image.
  ResampleProblem make_fallback(size_t k) {
    const int64_t index = resampled_indices_[k];
    const Tensor image = args_.images[index].to(at::kFloat);
    const Windows windows = find_windows(image);
    std::vector<int64_t> rules(args_.rules.begin(), args_.rules.end());
    rules.insert(rules.end(), args_.rules.begin(), args_.rules.end());
    OptionalTensor corners[2];
    for (int64_t corner = 0; args_.boxes && corner < 2; ++corner) {
      const Tensor boxes = axes_.is_batch ? *args_.boxes : args_.boxes->select(0, index);
      corners[corner] = boxes.narrow(-1, 2 * corner, 2).flip(-1);
    }
    const Tensor resized =
        Resample::call_op({0,
                           {axes_.height, axes_.width},
                           {windows[0].resized_length, windows[1].resized_length},
                           c10::fromIntArrayRefSlow(rules),
                           corners[1],
                           corners[0]},
                          image, std::nullopt);
    Source source = view_source(resized);
    source.trim_rows(windows[0].outputs.first, windows[0].outputs.count);
    source.trim_columns(windows[1].outputs.first, windows[1].outputs.count);
    const Filter& identity = filters_.emplace_back(
        decode_filter({{static_cast<int64_t>(SpecKind::centered)}}, source.width, source.width));
    return make_resample(source, DType::kFloat, resamples[k].store, nullptr, &identity);
  }

  std::vector<FixedPointProblem> fixed_points;
  std::vector<ResampleProblem> resamples;
  std::vector<BorderProblem> borders;  // To be filled last.

 private:
  // One image or a batch, whose rows are contiguous. Strides are in bytes.
  struct Source {
    const char* data;
    int64_t element_bytes;
    int64_t image_count;
    int64_t height;
    int64_t width;
    int64_t image_stride;
    int64_t channel_stride;
    int64_t row_stride;
    int64_t column_stride;

    bool is_interleaved() const { return column_stride > element_bytes; }
    void trim_rows(int64_t first, int64_t count) { data += first * row_stride, height = count; }
    void trim_columns(int64_t first, int64_t count) {
      data += first * column_stride, width = count;
    }
  };

  // The part of a resized axis that lies in the result.
  struct Window {
    int64_t resized_length;
    IndexRange outputs;
    int64_t start;  // The index in the result of outputs.first.
  };
  using Windows = std::array<Window, 2>;

  int channel_count() const { return static_cast<int>(out_.size(1)); }

  static float get_entry(at::ArrayRef<double> values, int channel) {
    return static_cast<float>(values[values.size() == 1 ? 0 : channel]);
  }

  Store make_store() const {
    const Tensor& image = args_.images[0];
    const int last = channel_count() - 1;
    Store store{static_cast<char*>(out_.mutable_data_ptr()),
                check_filter_dtype(out_, "out", Direction::kForward),
                out_.stride(0),
                out_.stride(1),
                out_.stride(2),
                out_.stride(3)};
    if (args_.reverse_channels) {
      store.data += last * store.channel_stride * out_.element_size();
      store.channel_stride *= -1;
    }
    if (!out_.is_floating_point()) return store;
    if (!image.is_floating_point()) {
      const int64_t value_bits = 8 * image.element_size() - image.is_signed();
      store.max_value = static_cast<float>((1 << value_bits) - 1);
    }
    for (int c = 0; c <= last; ++c) {
      store.means[c] = get_entry(args_.mean, args_.reverse_channels ? last - c : c);
      store.deviations[c] = get_entry(args_.std, args_.reverse_channels ? last - c : c);
    }
    return store;
  }

  Store offset_store(int64_t image, int64_t y, int64_t x) const {
    Store store = store_;
    store.data += store.get_pixel_offset(image, y, x) * out_.element_size();
    return store;
  }

  // Keeps `image` alive, or a copy of it if its rows are not contiguous.
  Source view_source(const Tensor& image) {
    const at::IntArrayRef sizes = image.sizes();
    const at::IntArrayRef strides = image.strides();
    const bool is_planar = sizes[axes_.width] == 1 || strides[axes_.width] == 1;
    const bool is_interleaved =
        strides[axes_.channels] == 1 && strides[axes_.width] == channel_count();
    if (!is_planar && !is_interleaved) return view_source(image.contiguous());
    const int64_t bytes = tensors_.emplace_back(image).element_size();
    return {static_cast<const char*>(image.const_data_ptr()),
            bytes,
            axes_.is_batch ? sizes[0] : 1,
            sizes[axes_.height],
            sizes[axes_.width],
            strides[0] * bytes,
            strides[axes_.channels] * bytes,
            strides[axes_.height] * bytes,
            is_planar ? bytes : channel_count() * bytes};
  }

  Windows find_windows(const Tensor& image) const {
    const auto fitted = fitter_.fit_image({image.size(axes_.height), image.size(axes_.width)});
    const auto clip_axis = [&](int a) {
      const auto [start, length] = fitted[a];
      const int64_t first = std::max<int64_t>(-start, 0);
      const int64_t count = std::min(length, out_.size(2 + a) - start) - first;
      return Window{
          length, {static_cast<int32_t>(first), static_cast<int32_t>(count)}, start + first};
    };
    return {clip_axis(0), clip_axis(1)};
  }

  // Returns the edges of the boxes from image `index` on, along the height (a = 0) or the width.
  DeviceScaleOffset get_crop(int64_t index, int a) const {
    if (!args_.boxes) return {};
    const at::IntArrayRef strides = args_.boxes->strides();
    const double* const start =
        args_.boxes->const_data_ptr<double>() + index * strides[0] + (1 - a) * strides[1];
    return {start + 2 * strides[1], start, strides[0], strides[0]};
  }

  void add_image(int64_t index) {
    const Tensor& image = args_.images[index];
    const Source source = view_source(image);
    const Windows windows = find_windows(image);
    const Store store = offset_store(index, windows[0].start, windows[1].start);
    add_border(index, source, windows);
    if (image.scalar_type() == at::kByte && spec_.has_fixed_point_mode() &&
        try_add_fixed_point(index, source, windows, store))
      return;
    Filter filters[] = {
        decode_filter(spec_, source.height, windows[0].resized_length, get_crop(index, 0)),
        decode_filter(spec_, source.width, windows[1].resized_length, get_crop(index, 1))};
    TORCH_CHECK_VALUE(!filters[0].fills(), "rules must not have a fill value, got ", args_.rules);
    resolve_opencv_area(filters, 2);
    const Filter& rows = filters_.emplace_back(filters[0].slice_outputs(windows[0].outputs));
    const Filter& columns = filters_.emplace_back(filters[1].slice_outputs(windows[1].outputs));
    resamples.push_back(make_resample(
        source, check_filter_dtype(image, "images", Direction::kForward), store, &rows, &columns));
    // Half an ulp for each addition, and a few for the rounding of the weights and their products.
    const double tap_count = 2 * (Weights(rows).get_support() + Weights(columns).get_support());
    resamples.back().store.error_ulps = static_cast<uint32_t>(std::min(tap_count / 2 + 4, 64.0));
    resamples.back().store.guard_bits = UINT32_MAX >> (8 + 8 * source.element_bytes);
    resampled_indices_.push_back(index);
  }

  void add_border(int64_t index, const Source& source, const Windows& windows) {
    if (!args_.boxes && windows[0].outputs.count == out_.size(2) &&
        windows[1].outputs.count == out_.size(3))
      return;
    const auto make_map = [&](int a, int64_t source_length) {
      if (!args_.boxes)
        return make_affine_map(1, -windows[a].start, 1, windows[a].outputs.count, out_.size(2 + a),
                               /*fills=*/true);
      return decode_index_map({static_cast<int64_t>(SpecKind::crop_filled)}, source_length,
                              out_.size(2 + a), get_crop(index, a));
    };
    BorderProblem& border = borders.emplace_back(
        BorderProblem{offset_store(index, 0, 0), make_map(0, source.height),
                      make_map(1, source.width), source.image_count, channel_count()});
    for (int c = 0; c < channel_count(); ++c) border.fill[c] = get_entry(args_.fill, c);
  }

  // Returns false if the library would resize neither axis.
  bool try_add_fixed_point(int64_t index, Source source, const Windows& windows,
                           const Store& store) {
    FixedPointProblem problem{};
    problem.height = decode_fixed_point_filter(spec_, source.height, windows[0].resized_length,
                                               get_crop(index, 0));
    problem.width = decode_fixed_point_filter(spec_, source.width, windows[1].resized_length,
                                              get_crop(index, 1));
    problem.height.is_height = true;
    resolve_inter_area(problem.height, problem.width);
    if (problem.height.is_skipped() && problem.width.is_skipped()) return false;
    source.trim_rows(problem.height.keep_outputs(windows[0].outputs), problem.height.in_size);
    source.trim_columns(problem.width.keep_outputs(windows[1].outputs), problem.width.in_size);
    problem.src = {reinterpret_cast<const uint8_t*>(source.data), source.image_stride,
                   source.channel_stride, source.row_stride};
    problem.image_count = source.image_count;
    problem.per_sample = args_.boxes.has_value();
    problem.channel_count = source.is_interleaved() ? channel_count() : 1;
    problem.plane_count = channel_count() / problem.channel_count;
    problem.store = store;
    fixed_points.push_back(problem);
    return true;
  }

  // The axes are in the order of the source, and the dst strides give a StoreIndex. `rows` may be
  // null.
  ResampleProblem make_resample(const Source& source, DType dtype, const Store& store,
                                const Filter* rows, const Filter* columns) const {
    const int64_t bytes = source.element_bytes;
    const int64_t pixel_bytes = kMaxStoreChannels * bytes;
    ResampleProblem problem{
        {nullptr, source.data, bytes, bytes, static_cast<int>(bytes)}, /*transposed=*/false, dtype};
    problem.store = store;
    Plan& plan = problem.plan;
    const auto add_axis = [&](int64_t src_size, int64_t dst_stride, int64_t src_stride,
                              const Filter* filter = nullptr) {
      if (src_size == 1 && !filter) return;
      plan.axes[plan.rank++] = {
          filter ? filter->out_size() : src_size, dst_stride, src_stride, {}, filter};
      plan.src_extent += (src_size - 1) * src_stride;
    };
    if (columns->reads_tensors()) {
      plan.samples = {source.image_count, store.image_stride * pixel_bytes, source.image_stride};
    } else {
      add_axis(source.image_count, store.image_stride * pixel_bytes, source.image_stride);
    }
    if (!source.is_interleaved()) add_axis(channel_count(), bytes, source.channel_stride);
    add_axis(source.height, store.row_stride * pixel_bytes, source.row_stride, rows);
    add_axis(source.width, store.column_stride * pixel_bytes, source.column_stride, columns);
    if (source.is_interleaved()) add_axis(channel_count(), bytes, bytes);
    return problem;
  }

  const PreprocessArgs& args_;
  const Tensor& out_;
  ImageAxes axes_;
  ImageFitter fitter_;
  Store store_;
  FilterSpec spec_{};
  std::deque<Filter> filters_;              // `resamples` holds pointers to these.
  std::vector<Tensor> tensors_;             // The sources.
  std::vector<int64_t> resampled_indices_;  // The index in `args_.images` of each of `resamples`.
};

}  // namespace torch_resize
