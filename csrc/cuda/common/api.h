// Types shared by the api.h of every CUDA operator family. The kernels include no PyTorch header,
// which reduces compile time. Each entry point enqueues its work without synchronizing, and throws
// std::runtime_error if a launch fails.
#pragma once

#include <functional>

#include "plan/plan.h"

struct CUstream_st;

namespace torch_resize::cuda {

using Stream = CUstream_st*;

struct LaunchContext {
  Stream stream;
  // Allocates device memory that stays valid for the kernels that the op call enqueues.
  std::function<void*(int64_t bytes)> allocate_workspace;
};

// Enqueues a kernel that writes map.get_source(i) to `table`, for every output of each sample.
void write_source_table(const IndexMap& map, int64_t sample_count, int32_t* table, Stream stream);

}  // namespace torch_resize::cuda
