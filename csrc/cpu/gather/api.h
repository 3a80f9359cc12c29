// The entry point of the CPU gather: the nearest resize and the shape operations.
#pragma once

#include <functional>

#include "plan/plan.h"

namespace torch_resize::cpu {

// Called with each contiguous byte range that a gather has written, while the range is still in the
// cache. It runs on worker threads and may modify those bytes.
using Epilogue = std::function<void(char* begin, int64_t bytes)>;

void gather(const Plan& full_plan, const Fill& fill, const Epilogue& epilogue = nullptr);

}  // namespace torch_resize::cpu
