// The gradients of a warp. Double backward and forward-mode AD are unsupported.
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/warp/ops.h"

namespace torch_resize {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct WarpFunction : torch::autograd::Function<WarpFunction> {
  static constexpr bool is_traceable = true;  // NOLINT(readability-identifier-naming)

  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& grid,
                        const OptionalTensor& fill, const WarpArgs* args) {
    const at::AutoDispatchBelowADInplaceOrView guard;
    Tensor output = Warp::call_op(*args, input, grid, fill);
    // Only the grid's gradient reads the input.
    context->save_for_backward(
        {grid.requires_grad() ? input : Tensor(), grid, fill.value_or(Tensor())});
    auto& data = context->saved_data;
    data["input_size"] = input.sym_sizes().slice(2);
    data["mode"] = args->mode;
    data["padding"] = args->padding;
    data["coordinates"] = args->coordinates;
    data["algorithm"] = args->algorithm;
    data["channels_last"] = args->channels_last;
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    variable_list result(4);
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const std::vector<c10::SymInt> input_size = data["input_size"].toSymIntVector();
    WarpArgs args{input_size,
                  data["mode"].toStringView(),
                  data["padding"].toStringView(),
                  data["coordinates"].toStringView(),
                  data["algorithm"].toStringView(),
                  data["channels_last"].toBool()};
    if (context->needs_input_grad(0))
      result[0] = WarpInputBackward::call_op(args, grads[0], saved[1]);
    if (context->needs_input_grad(1)) {
      args.size = grads[0].sym_sizes().slice(2);
      const OptionalTensor fill = saved[2].defined() ? OptionalTensor(saved[2]) : std::nullopt;
      result[1] = WarpGridBackward::call_op(args, grads[0], saved[0], saved[1], fill);
    }
    return result;
  }
};

struct WarpAutograd {
  static Tensor run_op(Warp /*op*/, const WarpArgs& args, const Tensor& input, const Tensor& grid,
                       const OptionalTensor& fill) {
    if (at::GradMode::is_enabled()) {
      TORCH_CHECK_VALUE(!(fill && fill->requires_grad()),
                        "fill gets no gradient, so requires_grad must be False, got "
                        "fill.requires_grad=True");
      TORCH_CHECK_TYPE(!input.is_complex() || !(input.requires_grad() || grid.requires_grad()),
                       "input must be real if input or grid requires a gradient, got ",
                       input.scalar_type());
    }
    return WarpFunction::apply(input, grid, fill, &args);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(torch_resize, Autograd, library) {
  register_op<WarpAutograd>(library, Warp{});
  for (const char* name : {WarpInputBackward::kName, WarpGridBackward::kName})
    library.impl(name, torch::autograd::autogradNotImplementedFallback());
}

}  // namespace torch_resize
