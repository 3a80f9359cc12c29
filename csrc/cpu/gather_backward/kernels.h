// The kernels among which gather_backward() selects. Each takes the plan of one sample.
#pragma once

#include "cpu/common/runtime.h"
#include "cpu/gather_backward/api.h"

namespace torch_resize::cpu {

// The kernels read elements of T and write elements of Out. plan.inner_bytes refers to src.
// TR_FOR_EACH_TYPE_PAIR lists the instantiated pairs.
template <class T, class Out>
void gather_backward_rows(const Plan& plan);

// Axis `a` may have any size, but its inner axes must have at most kScatterMaxInnerElements
// elements in total.
template <class T, class Out>
void gather_backward_scatter(const Plan& plan, int a);

// Handles contiguous rows with AVX2, for integer repeat factors of at most kMaxGroup on the last
// axis and a product of at most kMaxRows on the other axes. Returns false for any other problem. It
// adds in the same order as gather_backward_rows, so the results are bitwise equal.
template <class T>
bool try_gather_backward_repeat(const Plan& plan);

#define TR_FOR_EACH_TYPE_PAIR(X)  \
  X(uint8_t, uint8_t)             \
  X(uint16_t, uint16_t)           \
  X(uint32_t, uint32_t)           \
  X(uint64_t, uint64_t)           \
  X(float, float)                 \
  X(double, double)               \
  X(c10::Half, c10::Half)         \
  X(c10::Half, float)             \
  X(float, c10::Half)             \
  X(c10::BFloat16, c10::BFloat16) \
  X(c10::BFloat16, float)         \
  X(float, c10::BFloat16)

}  // namespace torch_resize::cpu
