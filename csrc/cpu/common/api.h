// The properties of the processor and of the process that all CPU kernels depend on.
#pragma once

#include <cstdint>

namespace torch_resize::cpu {

// Return whether the AVX2 and the AVX-512 loops are enabled. Both follow at::get_cpu_capability(),
// and therefore the environment variable ATEN_CPU_CAPABILITY.
bool uses_avx2();
bool uses_avx512();

// Requests transparent huge pages for the buffer `data`, which must not have been written yet. Does
// nothing if `bytes` is less than two huge pages.
void advise_huge_pages(void* data, int64_t bytes);

// Returns the number of threads that execute a parallel loop of the kernels.
int count_threads();

}  // namespace torch_resize::cpu
