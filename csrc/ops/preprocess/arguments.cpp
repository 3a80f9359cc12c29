#include "ops/preprocess/arguments.h"

#include <ATen/ops/empty.h>

#include "ops/common/arguments.h"
#include "ops/common/checks.h"
#include "plan/store.h"

namespace torch_resize {
namespace {

// Formats the name of args.images[index] in an error message.
struct ImageName {
  bool is_batch;
  size_t index;

  friend std::ostream& operator<<(std::ostream& stream, const ImageName& name) {
    return name.is_batch ? stream << "images" : stream << "images[" << name.index << "]";
  }
};

bool expect_equal(const c10::SymInt& a, const c10::SymInt& b) {
  return a.sym_eq(b).expect_true(__FILE__, __LINE__);
}

void check_options(const PreprocessArgs& args) {
  TORCH_CHECK_VALUE(args.layout == "CHW" || args.layout == "HWC" || args.layout == "NCHW" ||
                        args.layout == "NHWC",
                    "layout must be one of CHW, HWC, NCHW, NHWC; got ", args.layout);
  TORCH_CHECK_VALUE(!args.images.empty(),
                    "images must contain at least one image, got an empty list");
  TORCH_CHECK_VALUE(args.layout.size() == 3 || args.images.size() == 1,
                    "images must be one batch under layout ", args.layout, ", got ",
                    args.images.size(), " tensors");
  TORCH_CHECK_VALUE(args.size.size() == 2, "size must be (height, width), got ", args.size);
  for (const c10::SymInt& length : args.size) check_length(length, "size", args.size);
  TORCH_CHECK_VALUE(!args.boxes || args.fit == "stretch", "boxes requires fit='stretch', got fit='",
                    args.fit, "'");
}

void check_image(const PreprocessArgs& args, const ImageAxes& axes, size_t index) {
  const Tensor& image = args.images[index];
  const Tensor& first = args.images[0];
  const ImageName name{axes.is_batch, index};
  if (image.layout() != at::kStrided || image.is_quantized())
    check_dense(image, c10::str(name).c_str());
  TORCH_CHECK_VALUE(image.dim() == static_cast<int64_t>(args.layout.size()), name,
                    " must have the axes ", args.layout, ", got shape ", image.sym_sizes(),
                    axes.is_batch && image.dim() == 3 ? ". Pass a single image in a list." : "");
  TORCH_CHECK_TYPE(image.dtype() == first.dtype(), name, " must have the dtype of images[0], ",
                   c10::getDtypeNames(first.scalar_type()).first, ", got ",
                   c10::getDtypeNames(image.scalar_type()).first);
  TORCH_CHECK_VALUE(image.device() == first.device(), name, " must be on the device of images[0], ",
                    first.device(), ", got ", image.device());
  const c10::SymIntArrayRef shape = image.sym_sizes();
  const c10::SymInt& channel_count = shape[axes.channels];
  for (const auto& [option, values] :
       {std::pair{"mean", args.mean}, {"std", args.std}, {"fill", args.fill}}) {
    const auto count = static_cast<int64_t>(values.size());
    TORCH_CHECK_VALUE(count == 1 || (count > 0 && expect_equal(channel_count, count)), option,
                      " has ", count, " entries, but ", name, " has ", channel_count,
                      " channels: its shape is ", shape, ", and layout is '",
                      args.layout.substr(axes.is_batch), "'");
  }
  TORCH_CHECK_VALUE(expect_equal(channel_count, first.sym_size(axes.channels)), name,
                    " must have the ", first.sym_size(axes.channels),
                    " channels of images[0], got shape ", shape, " under layout='", args.layout,
                    "'");
  for (const int64_t dim : {axes.channels, axes.height, axes.width}) {
    TORCH_CHECK_VALUE(is_valid_length(shape[dim]), name,
                      " must have between 1 and 2^31 - 1 channels, rows and columns, got shape ",
                      shape);
  }
}

void check_boxes(const Tensor& boxes, const Tensor& image, const c10::SymInt& image_count) {
  check_dense(boxes, "boxes");
  TORCH_CHECK_TYPE(boxes.scalar_type() == at::kDouble, "boxes must be float64, got ",
                   boxes.dtype());
  TORCH_CHECK_VALUE(boxes.device() == image.device(), "boxes must be on the device of the images, ",
                    image.device(), ", got ", boxes.device());
  TORCH_CHECK_VALUE(
      boxes.dim() == 2 && expect_equal(boxes.sym_size(0), image_count) && boxes.sym_size(1) == 4,
      "boxes must have shape [", image_count, ", 4], got ", boxes.sym_sizes());
}

}  // namespace

c10::SymDimVector infer_batch_shape(const PreprocessArgs& args) {
  check_options(args);
  const ImageAxes axes(args.layout);
  for (size_t k = 0; k < args.images.size(); ++k) check_image(args, axes, k);
  const Tensor& first = args.images[0];
  const c10::SymInt image_count =
      axes.is_batch ? first.sym_size(0) : static_cast<int64_t>(args.images.size());
  if (args.boxes) check_boxes(*args.boxes, first, image_count);
  return {image_count, first.sym_size(axes.channels), args.size[0], args.size[1]};
}

c10::SymDimVector infer_stored_shape(const PreprocessArgs& args) {
  c10::SymDimVector shape = infer_batch_shape(args);
  const Tensor& first = args.images[0];
  TORCH_CHECK_VALUE(shape[1].sym_le(kMaxStoreChannels).expect_true(__FILE__, __LINE__),
                    "images must have at most ", kMaxStoreChannels, " channels, got ", shape[1]);
  TORCH_CHECK_TYPE(check_filter_dtype(first, "images", Direction::kForward) != DType::kDouble &&
                       !first.is_complex(),
                   "images must be real and narrower than float64, got ", first.dtype());
  TORCH_CHECK_TYPE(args.dtype == first.scalar_type() || args.dtype == at::kFloat ||
                       args.dtype == at::kHalf || args.dtype == at::kBFloat16,
                   "dtype must be float16, bfloat16, float32 or that of the images, got ",
                   args.dtype);
  TORCH_CHECK_VALUE(args.rules.size() == kFilterSpecFields, "rules must have ", kFilterSpecFields,
                    " entries, got ", args.rules);
  return shape;
}

void check_batch_out(const PreprocessArgs& args, const Tensor& out) {
  const c10::SymDimVector shape = infer_stored_shape(args);
  check_dense(out, "out");
  TORCH_CHECK_TYPE(out.scalar_type() == args.dtype, "out must have dtype ",
                   c10::getDtypeNames(args.dtype).first, ", got ",
                   c10::getDtypeNames(out.scalar_type()).first);
  check_writable(out, shape, args.images[0].device(), "images");
  for (const Tensor& image : args.images) check_disjoint(out, image, "images");
  if (args.boxes) check_disjoint(out, *args.boxes, "boxes");
}

ImageFitter make_fitter(const PreprocessArgs& args) {
  return {{args.size[0].expect_int(), args.size[1].expect_int()},
          args.fit,
          args.short_side,
          args.crop_rounding};
}

Tensor locate_images(const PreprocessArgs& args) {
  const ImageAxes axes(args.layout);
  const ImageFitter fitter = make_fitter(args);
  const Tensor& first = args.images[0];
  const Tensor host_edges = at::empty({static_cast<int64_t>(args.images.size()), 4}, at::kFloat);
  float* entry = host_edges.mutable_data_ptr<float>();
  for (const Tensor& image : args.images) {
    const ImageFitter::Lengths lengths{image.size(axes.height), image.size(axes.width)};
    const auto [rows, columns] =
        args.boxes ? std::array{FittedAxis{0, lengths[0]}, FittedAxis{0, lengths[1]}}
                   : fitter.fit_image(lengths);
    for (const int64_t edge :
         {columns.start, rows.start, columns.start + columns.length, rows.start + rows.length})
      *entry++ = static_cast<float>(edge);
  }
  if (!axes.is_batch) return host_edges.to(first.device(), /*non_blocking=*/true);
  // Unlike a copy from the host, fill_() can be captured in a CUDA graph.
  Tensor edges = at::empty({first.size(0), 4}, first.options().dtype(at::kFloat));
  for (int k = 0; k < 4; ++k) edges.select(1, k).fill_(host_edges.const_data_ptr<float>()[k]);
  return edges;
}

}  // namespace torch_resize
