// The ops of preprocess(). They have no derivative.
//
// RELEASED: exported programs store the schemas and the names of the options. Add; never change.
#pragma once

#include "ops/common/op.h"

namespace torch_resize {

// The trailing arguments of every schema.
struct PreprocessArgs {
  at::TensorList images;        // Single images, or one batch if `layout` starts with N.
  const OptionalTensor& boxes;  // float64 rows of (x0, y0, x1, y1), one for each image.
  std::string_view layout;      // CHW, HWC, NCHW or NHWC.
  c10::SymIntArrayRef size;     // This and the next three are the arguments of ImageFitter.
  std::string_view fit;
  int64_t short_side;
  std::string_view crop_rounding;
  at::IntArrayRef rules;  // The FilterSpec of both axes.
  // Each list has one entry for all channels, or one for each. `fill` is in the channel order of
  // the images, and the other two in that of the result. An integer `dtype` ignores those two.
  at::ArrayRef<double> fill;
  at::ArrayRef<double> mean;
  at::ArrayRef<double> std;
  bool reverse_channels;
  at::ScalarType dtype;
  bool channels_last;
};

// The counterpart of Op for the schemas that end in PreprocessArgs.
template <class Self, class Result, class... Leading>
struct PreprocessOp {
  static constexpr const char* kTrailing =
      "Tensor[] images, Tensor? boxes, str layout, SymInt[] size, str fit, int short_side, "
      "str crop_rounding, int[] rules, float[] fill, float[] mean, float[] std, "
      "bool reverse_channels, ScalarType dtype, bool channels_last";

  template <class Impl>
  static Result run_kernel(const Leading&... leading, at::TensorList images,
                           const OptionalTensor& boxes, std::string_view layout,
                           c10::SymIntArrayRef size, std::string_view fit, int64_t short_side,
                           std::string_view crop_rounding, at::IntArrayRef rules,
                           at::ArrayRef<double> fill, at::ArrayRef<double> mean,
                           at::ArrayRef<double> std, bool reverse_channels, at::ScalarType dtype,
                           bool channels_last) {
    const PreprocessArgs args{images,        boxes,        layout, size, fit, short_side,
                              crop_rounding, rules,        fill,   mean, std, reverse_channels,
                              dtype,         channels_last};
    return Impl::run_op(Self{}, args, leading...);
  }
};

// Takes up to kMaxStoreChannels channels of a dtype that is resampled in float32.
struct Preprocess : PreprocessOp<Preprocess, Tensor> {
  static constexpr const char* kName = "preprocess";
  static constexpr const char* kLeading = "";
  static constexpr const char* kResults = "Tensor";
};

struct PreprocessInto : PreprocessOp<PreprocessInto, void, Tensor> {
  static constexpr const char* kName = "preprocess_into";
  static constexpr const char* kLeading = "Tensor(a!) out, ";
  static constexpr const char* kResults = "()";
};

// Returns the float32 edges (x0, y0, x1, y1) of each image in the result, or with `boxes` in its
// own pixels. Takes any dtype and channel count.
struct LocateImages : PreprocessOp<LocateImages, Tensor> {
  static constexpr const char* kName = "locate_images";
  static constexpr const char* kLeading = "";
  static constexpr const char* kResults = "Tensor";
};

template <class Visit>
void for_each_preprocess_op(const Visit& visit) {
  std::apply([&](auto... op) { (visit(op), ...); },
             std::tuple<Preprocess, PreprocessInto, LocateImages>());
}

template <class Impl>
void register_preprocess_ops(torch::Library& library) {
  for_each_preprocess_op([&](auto op) { register_op<Impl>(library, op); });
}

}  // namespace torch_resize
