// Batches gathers of at most kMaxBatchedGatherWords words into shared kernel launches, for example
// on the masks of a batch of images.
#include "cuda/common/batch.cuh"
#include "cuda/common/vec.cuh"
#include "cuda/gather/api.h"
#include "cuda/gather/tuning.h"

namespace torch_resize::cuda {
namespace {

constexpr int kRowsPerThread = 8;

// A gather whose axes are planes, rows and columns, followed by the words of an inner block.
struct SmallGather {
  char* dst;
  const char* src;
  Axis planes;
  Axis rows;
  Axis columns;
  IntDivider inner_word_count;  // The number of words per inner block.
  IntDivider row_word_count;
  IntDivider row_group_count;
  int word_bytes;
  int64_t block_count;
};

// A thread owns the same word in each of kRowsPerThread consecutive rows. A block owns kThreads
// such threads of problem blockIdx.y.
__global__ void __launch_bounds__(kThreads)
    gather_batch_kernel(const __grid_constant__ Batch<SmallGather> batch) {
  const SmallGather& problem = batch.get_block_item();
  const uint32_t item = blockIdx.x * kThreads + threadIdx.x;
  const int word = problem.row_word_count.get_remainder(item);
  const int group = problem.row_word_count.get_quotient(item);
  const int plane = problem.row_group_count.get_quotient(group);
  if (plane >= problem.planes.size) return;
  const int64_t inner_offset = problem.inner_word_count.get_remainder(word) * problem.word_bytes;
  const Offsets column =
      advance_offsets(advance_offsets({inner_offset, inner_offset}, problem.planes, plane),
                      problem.columns, problem.inner_word_count.get_quotient(word));
  const int first_row = problem.row_group_count.get_remainder(group) * kRowsPerThread;
#pragma unroll 1
  for (int row = first_row; row < std::min<int64_t>(first_row + kRowsPerThread, problem.rows.size);
       ++row) {
    const Offsets offsets = advance_offsets(column, problem.rows, row);
    visit_word(problem.word_bytes, [&](auto zero) {
      store_global(problem.dst + offsets.dst,
                   offsets.src < 0 ? zero : load_global<decltype(zero)>(problem.src + offsets.src));
    });
  }
}

}  // namespace

std::vector<bool> gather_batch(const std::vector<Plan>& plans, const LaunchContext& context) {
  std::vector<bool> handled;
  std::vector<SmallGather> problems;
  const auto try_add_plan = [&](const Plan& plan) {
    if (plan.rank > 3 || plan.samples.count > 1 ||
        plan.dst_bytes() > kMaxBatchedGatherWords * plan.word_bytes)
      return false;
    const auto get_axis_from_end = [&](int from_end) {
      return from_end <= plan.rank ? plan.axes[plan.rank - from_end] : Axis{1, 0, 0, {}};
    };
    const int64_t inner_word_count = plan.inner_bytes / plan.word_bytes;
    const int64_t row_word_count = get_axis_from_end(1).size * inner_word_count;
    const int64_t group_count = ceil_div<int64_t>(get_axis_from_end(2).size, kRowsPerThread);
    problems.push_back(
        {plan.dst, plan.src, get_axis_from_end(3), get_axis_from_end(2), get_axis_from_end(1),
         IntDivider(inner_word_count), IntDivider(row_word_count), IntDivider(group_count),
         plan.word_bytes,
         ceil_div<int64_t>(get_axis_from_end(3).size * group_count * row_word_count, kThreads)});
    return true;
  };
  for (const Plan& plan : plans)
    handled.push_back(try_kernel("gather_batch", [&] { return try_add_plan(plan); }));
  launch_batches(gather_batch_kernel, problems, kThreads, 0, context.stream);
  return handled;
}

}  // namespace torch_resize::cuda
