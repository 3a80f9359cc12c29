// The entry points of the CUDA kernels of the geometric warp ops.
#pragma once

#include "cuda/common/api.h"
#include "warp/problem.h"

namespace torch_resize::cuda {

// Writes problem.output.
void warp(const WarpProblem& problem, const LaunchContext& context);

// Writes the gradient of the input to problem.input, given the gradient of the output in
// problem.output.
void compute_warp_input_gradient(const WarpProblem& problem, const LaunchContext& context);

// Adds the gradient of the input to problem.input with atomicAdd, in a nondeterministic order. The
// dtype must be float32 or float64.
void add_warp_input_gradient_atomically(const WarpProblem& problem, const LaunchContext& context);

// Writes the contiguous gradient of the grid or the matrix, in linear or cubic mode.
void compute_warp_grid_gradient(const WarpProblem& problem, void* grad_grid,
                                const LaunchContext& context);

}  // namespace torch_resize::cuda
