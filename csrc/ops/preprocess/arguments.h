// Checks the arguments of the preprocess ops. Sizes may be symbolic.
#pragma once

#include "index/fit.h"
#include "ops/preprocess/ops.h"

namespace torch_resize {

// The axes of an entry of PreprocessArgs::images. If is_batch, axis 0 indexes the images.
struct ImageAxes {
  explicit ImageAxes(std::string_view layout)
      : is_batch(layout.size() == 4),
        channels(static_cast<int64_t>(layout.find('C'))),
        height(static_cast<int64_t>(layout.find('H'))),
        width(height + 1) {}

  bool is_batch;
  int64_t channels;
  int64_t height;
  int64_t width;
};

// Checks the images against the options, and returns the shape of the result.
c10::SymDimVector infer_batch_shape(const PreprocessArgs& args);

// Like infer_batch_shape(), and also checks that the kernels support the channel count and the
// dtypes.
c10::SymDimVector infer_stored_shape(const PreprocessArgs& args);

void check_batch_out(const PreprocessArgs& args, const Tensor& out);

// The functions below require arguments that passed infer_batch_shape(), and concrete sizes.

ImageFitter make_fitter(const PreprocessArgs& args);

// Computes the result of LocateImages.
Tensor locate_images(const PreprocessArgs& args);

}  // namespace torch_resize
