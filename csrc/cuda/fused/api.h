// The entry points of the CUDA kernels that fuse a resize with a loss, an argmax or a threshold.
// Their results are contiguous, except that a gradient has the layout of the logits. Logits in
// channels_last require LerpProblem::is_identity.
#pragma once

#include "cuda/common/api.h"
#include "plan/overlap_problem.h"

namespace torch_resize::cuda {

void compute_cross_entropy(const CrossEntropyProblem& problem, void* result,
                           const LaunchContext& context);
void compute_cross_entropy_backward(const CrossEntropyProblem& problem, const void* grad_loss,
                                    void* dst, const LaunchContext& context);
void compute_overlap_sums(const OverlapProblem& problem, void* sums, const LaunchContext& context);
void compute_overlap_sums_backward(const OverlapProblem& problem, void* dst,
                                   const LaunchContext& context);
void compute_argmax(const LerpProblem& problem, void* dst, int index_bytes,
                    const LaunchContext& context);

// `problem` must have a single sample.
void compute_greater(const LerpProblem& problem, bool* dst, double threshold,
                     const LaunchContext& context);

}  // namespace torch_resize::cuda
