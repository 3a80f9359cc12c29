// Selects the gather kernel. If the rows are shorter than kShortRowBytes, or the row count does not
// amortize the tables (kMinRowsPerByteForTables), an axis without a map is split into rows of about
// kTargetRowBytes.
#include "cpu/gather/kernels.h"
#include "cpu/gather/tuning.h"
#include "index/analysis.h"

namespace torch_resize::cpu {
namespace {

// Returns a divisor of `inner_bytes`, at most kGatherChunkBytes and a multiple of kMaxWordBytes, so
// that an inner block can be split among threads. Returns `inner_bytes` if it is at most
// kBytesPerTask or has no such divisor.
int64_t select_inner_bytes(int64_t inner_bytes) {
  if (inner_bytes <= kBytesPerTask) return inner_bytes;
  for (int64_t bytes = kGatherChunkBytes; bytes > kMaxWordBytes; bytes -= kMaxWordBytes) {
    if (inner_bytes % bytes == 0) return bytes;
  }
  return inner_bytes;
}

void dispatch_gather(const Plan& plan, const Fill& fill, const Epilogue& epilogue) {
  const auto get_row_bytes = [&](int a) {
    return plan.count_positions(a, plan.rank) * plan.inner_bytes;
  };
  int split = plan.rank - 1;
  while (split > 0 && get_row_bytes(split) < kShortRowBytes &&
         get_row_bytes(split - 1) <= kGatherChunkBytes) {
    --split;
  }
  const bool short_rows = split > 0 && get_row_bytes(split) < kShortRowBytes;
  // gather_rows copies repeated rows, so a map on an outer axis amortizes its tables at a lower row
  // count.
  const int64_t min_row_count =
      kMinRowsPerByteForTables *
      (plan.count_mapped_axes(0, split) > 0 ? 1 : std::min(plan.inner_bytes, kMaxAmortizedBytes));
  const bool few_rows = plan.count_positions(0, split) < min_row_count &&
                        get_row_bytes(split) > kGatherChunkBytes &&
                        plan.inner_bytes < kCacheLineBytes;
  if (!short_rows && !few_rows) return gather_rows(plan, split, fill, epilogue);

  const int a = short_rows ? split - 1 : split;  // The index of the long axis.
  const Axis& axis = plan.axes[a];
  if (!axis.is_mapped()) {
    return for_each_blocked_plan(
        plan, a, kTargetRowBytes / get_row_bytes(a + 1), [&](const Plan& blocked) {
          gather_rows(blocked, a + blocked.rank - plan.rank, fill, epilogue);
        });
  }
  if (const int64_t factor = get_repeat_factor(axis.map); factor > 0 && plan.rank < kMaxAxes) {
    const Axis sources{axis.map.in_size, axis.dst_stride * factor, axis.src_stride, {}};
    return dispatch_gather(plan.split_axis(a, sources, {factor, axis.dst_stride, 0, {}}), fill,
                           epilogue);
  }
  if (!try_kernel("gather_long", [&] { return gather_long_axis(plan, a, fill, epilogue), true; })) {
    gather_rows(plan, a, fill, epilogue);
  }
}

}  // namespace

void gather(const Plan& full_plan, const Fill& fill, const Epilogue& epilogue) {
  for_each_sample(full_plan, [&](const Plan& plan) {
    dispatch_gather(plan.split_inner_bytes(select_inner_bytes(plan.inner_bytes)), fill, epilogue);
  });
}

}  // namespace torch_resize::cpu
