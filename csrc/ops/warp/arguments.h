// Checks the arguments of the warp ops, and converts them for the kernels.
#pragma once

#include "ops/warp/ops.h"
#include "warp/problem.h"

namespace torch_resize {

// Whether the kernels can index a sample with these spatial lengths in 32 bits. A symbolic length
// gets no guard: it is checked when the kernel runs.
bool is_valid_warp_size(c10::SymIntArrayRef size);

// Checks that `tensor` has the shape [N, C, ...] with one spatial axis for each of args.size, and
// a dtype that args.mode supports. A gradient must be floating point in every mode.
void check_warp_data(const WarpArgs& args, const Tensor& tensor, const char* name,
                     bool is_gradient);

// Checks `grid` against the samples of `data` and the spatial lengths of the output.
void check_warp_grid(const WarpArgs& args, const Tensor& grid, const Tensor& data,
                     c10::SymIntArrayRef output_size);

void check_warp_input_size(c10::SymIntArrayRef input_size);
void check_warp_fill(const WarpArgs& args, const OptionalTensor& fill, const Tensor& input);
void check_warp_grad_output(const WarpArgs& args, const Tensor& grad_output, const Tensor& input);

// Returns the batch and channel lengths of `data`, followed by args.size.
c10::SymDimVector infer_warp_shape(const WarpArgs& args, const Tensor& data);

inline at::ScalarType get_coordinate_dtype(const Tensor& data) {
  return data.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
}

// A WarpProblem that owns the copies of tensors that it needs. `input` and `output` have one dtype,
// and whichever of them the kernel writes must be dense.
class WarpCall {
 public:
  WarpCall(const WarpArgs& args, const Tensor& input, const Tensor& output, const Tensor& grid,
           const OptionalTensor& fill);

  const WarpProblem& problem() const { return problem_; }

 private:
  Tensor input_;
  Tensor output_;
  Tensor grid_;
  Tensor fill_;
  WarpProblem problem_{};
};

}  // namespace torch_resize
