// The CPU kernels of the warps. No result depends on the thread count. The data is float32 or
// float64; a forward pass also accepts uint8, and in nearest mode any type.
#pragma once

#include "warp/problem.h"

namespace torch_resize::cpu {

// Writes problem.output.
void warp(const WarpProblem& problem);

// Writes the gradient of the input to problem.input, which is contiguous or channels_last, given
// the gradient of the output in problem.output.
void compute_warp_input_gradient(const WarpProblem& problem);

// Writes the contiguous gradient of the grid or the matrix, in linear or cubic mode.
void compute_warp_grid_gradient(const WarpProblem& problem, void* grad_grid);

}  // namespace torch_resize::cpu
