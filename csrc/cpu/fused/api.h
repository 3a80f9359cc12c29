// The entry points of the CPU kernels that fuse a resize with a loss.
#pragma once

#include "plan/overlap_problem.h"

namespace torch_resize::cpu {

void compute_cross_entropy(const CrossEntropyProblem& problem, void* result);
void compute_cross_entropy_backward(const CrossEntropyProblem& problem, const void* grad_loss,
                                    void* dst);
void compute_overlap_sums(const OverlapProblem& problem, void* sums);
void compute_overlap_sums_backward(const OverlapProblem& problem, void* dst);

}  // namespace torch_resize::cpu
