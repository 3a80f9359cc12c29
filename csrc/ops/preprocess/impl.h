// The kernels of the preprocess ops, written once for all devices.
//
// ops/linear/impl.h describes a Device. One that has kernels also has these functions:
//   resample(vector<ResampleProblem>, out), which returns which problems it supported
//   resample_fixed_point(vector<FixedPointProblem>, out)
//   fill_borders(vector<BorderProblem>, out)
#pragma once

#include "common/test_hooks.h"
#include "ops/common/strides.h"
#include "ops/preprocess/problems.h"

namespace torch_resize {

template <class Device>
class PreprocessImpl {
 public:
  static Tensor run_op(Preprocess /*op*/, const PreprocessArgs& args) {
    const c10::SymDimVector shape = infer_stored_shape(args);
    const at::DimVector order =
        args.channels_last ? at::DimVector{0, 2, 3, 1} : make_contiguous_order(4);
    Tensor out =
        allocate_in_order<Device>(shape, order, args.images[0].options().dtype(args.dtype));
    compute_into(args, out);
    return out;
  }

  static void run_op(PreprocessInto /*op*/, const PreprocessArgs& args, const Tensor& out) {
    check_batch_out(args, out);
    out.unsafeGetTensorImpl()->bump_version();
    compute_into(args, out);
  }

  static Tensor run_op(LocateImages /*op*/, const PreprocessArgs& args) {
    const c10::SymDimVector shape = infer_batch_shape(args);
    if constexpr (Device::kHasKernels)
      return call_with_value_error([&] { return locate_images(args); });
    return allocate_in_order<Device>({shape[0], 4}, {0, 1},
                                     args.images[0].options().dtype(at::kFloat));
  }

 private:
  static void compute_into([[maybe_unused]] const PreprocessArgs& args,
                           [[maybe_unused]] const Tensor& out) {
    if constexpr (Device::kHasKernels) {
      if (out.numel() == 0) return;
      PreprocessProblems problems =
          call_with_value_error([&] { return PreprocessProblems(args, out); });
      if (!problems.fixed_points.empty()) Device::resample_fixed_point(problems.fixed_points, out);
      const std::vector<bool> is_supported = Device::resample(problems.resamples, out);
      for (size_t k = 0; k < is_supported.size(); ++k) {
        if (is_supported[k]) continue;
        log_path("preprocess_fallback");
        TORCH_INTERNAL_ASSERT(Device::resample({problems.make_fallback(k)}, out)[0]);
      }
      if (!problems.borders.empty()) Device::fill_borders(problems.borders, out);
    }
  }
};

}  // namespace torch_resize
