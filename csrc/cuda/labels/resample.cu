// The two kernels that resize labels: one for small windows, and one for windows of any size.
#include "cuda/labels/api.h"
#include "cuda/labels/tuning.h"
#include "cuda/labels/window.cuh"
#include "cuda/resample/kernels.cuh"

namespace torch_resize::cuda {
namespace {

// A thread owns one output, and a block owns kThreads consecutive outputs. The thread visits the
// distinct labels of its window in ascending order, with one pass over the taps for each.
template <class T>
__global__ void __launch_bounds__(kThreads)
    labels_thread_kernel(const __grid_constant__ LabelParams params) {
  const int64_t output = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (output >= params.output_count) return;
  LabelWindow<T, int32_t> window(params, output);
  if (window.is_filled()) return window.store_key(params.fill);
  LabelKey key = UINT64_MAX;
  LabelKey max_key = 0;
  for (int32_t tap = 0; tap < window.tap_count(); ++tap) {
    const LabelKey tap_key = window.load_key(tap);
    key = std::min(key, tap_key);
    max_key = std::max(max_key, tap_key);
  }
  if (key == max_key) return window.store_key(key);

  window.compute_row_sums();
  LabelKey selected_key = key;
  double selected_total = -HUGE_VAL;
  while (true) {
    double total = 0;
    LabelKey next_key = max_key;
    for (int32_t tap = 0; tap < window.tap_count(); ++tap) {
      const LabelKey tap_key = window.load_key(tap);
      if (tap_key == key) total += window.compute_weight(tap);
      if (tap_key > key) next_key = std::min(next_key, tap_key);
    }
    if (total > selected_total + get_tie_tolerance(window.tap_count())) {
      selected_key = key;
      selected_total = total;
    }
    if (key == max_key) return window.store_key(selected_key);
    key = next_key;
  }
}

// The block kernel adds weights in fixed point with this unit, so that no total depends on the
// order of the atomic additions.
constexpr double kWeightUnit = 0x1p-52;

// The integer types are those of the atomic functions.
struct Slot {
  unsigned long long key;
  unsigned long long total;  // A signed number in two's complement.
};

// The hashes [low, low + span].
struct HashRange {
  uint64_t low;
  uint64_t span;
};

// A hash table from key to total in shared memory, with linear probing. Any 64 bits may be a label,
// so the key of tap 0 marks an empty slot, and has an extra slot after the others.
struct BlockTotals {
  Slot* slots;
  int slot_bits;
  LabelKey empty_key;

  __device__ int get_extra_slot() const { return 1 << slot_bits; }

  // Returns false if the table is full.
  __device__ bool add_total(LabelKey key, unsigned long long total) const {
    int slot = get_extra_slot();
    if (key != empty_key) {
      // The keys of a HashRange share the high bits of their hashes, so those are hashed again.
      const uint64_t hash = hash_key(key);
      slot = static_cast<int>(hash_key(hash ^ (hash >> 32)) >> (64 - slot_bits));
      for (int probe = 0;; ++probe, slot = (slot + 1) % get_extra_slot()) {
        if (probe == kMaxLabelProbes) return false;
        const LabelKey previous = atomicCAS(&slots[slot].key, empty_key, key);
        if (previous == empty_key || previous == key) break;
      }
    }
    atomicAdd(&slots[slot].total, total);
    return true;
  }

  // Replaces the contents with the totals of the labels whose hash lies in `range`. Returns false
  // if they do not fit. The whole block must call this function, and gets the same result.
  template <class Window>
  __device__ bool accumulate_window(const Window& window, HashRange range) const {
    __syncthreads();
    for (int slot = threadIdx.x; slot <= get_extra_slot(); slot += blockDim.x)
      slots[slot] = {empty_key, 0};
    __syncthreads();
    bool fits = true;
    Slot run{empty_key, 0};  // Consecutive taps with the same label are added before the lookup.
    for (int64_t tap = threadIdx.x; fits && tap < window.tap_count(); tap += blockDim.x) {
      const LabelKey key = window.load_key(tap);
      if (hash_key(key) - range.low > range.span) continue;
      if (key != run.key) {
        fits = add_total(run.key, run.total);
        run = {key, 0};
      }
      run.total += __double2ll_rn(window.compute_weight(tap) / kWeightUnit);
    }
    return __syncthreads_and(fits && add_total(run.key, run.total));
  }
};

// A block owns one output at a time, and a thread owns every blockDim.x-th tap of its window. If
// the window has more distinct labels than the table holds, the block makes one pass over the taps
// for each of several ranges of hashes.
template <class T>
__global__ void __launch_bounds__(kThreads)
    labels_block_kernel(const __grid_constant__ LabelParams params, int slot_bits) {
  __shared__ long long max_total;
  __shared__ unsigned long long selected_key;
  for (int64_t output = blockIdx.x; output < params.output_count; output += gridDim.x) {
    LabelWindow<T, int64_t> window(params, output);
    const BlockTotals totals{get_shared_memory<Slot>(), slot_bits, window.load_key(0)};
    bool is_uniform = true;
    for (int64_t tap = threadIdx.x; is_uniform && tap < window.tap_count(); tap += blockDim.x)
      is_uniform = window.load_key(tap) == totals.empty_key;
    if (__syncthreads_and(is_uniform || window.is_filled())) {
      if (threadIdx.x == 0) window.store_key(window.is_filled() ? params.fill : totals.empty_key);
      continue;
    }

    window.compute_row_sums();
    if (threadIdx.x == 0) {
      max_total = 0;
      selected_key = UINT64_MAX;
    }
    bool has_all_labels = false;  // Whether the table holds every label of the window.
    // Calls visit(key, total) in some thread for each positive total. The totals sum to 1, so the
    // maximum is positive.
    const auto for_each_total = [&](const auto& visit) {
      for (HashRange range{0, UINT64_MAX};;) {
        if (!has_all_labels && !totals.accumulate_window(window, range)) {
          range.span /= 2;
          continue;
        }
        has_all_labels = range.span == UINT64_MAX;
        for (int slot = threadIdx.x; slot <= totals.get_extra_slot(); slot += blockDim.x) {
          const auto total = static_cast<long long>(totals.slots[slot].total);
          if (total > 0) visit(totals.slots[slot].key, total);
        }
        if (range.low + range.span == UINT64_MAX) break;
        range.low += range.span + 1;
        range.span = std::min(2 * range.span + 1, UINT64_MAX - range.low);
      }
      __syncthreads();
    };
    for_each_total([&](LabelKey /*key*/, long long total) { atomicMax(&max_total, total); });
    const long long min_total =
        max_total - __double2ll_rn(get_tie_tolerance(window.tap_count()) / kWeightUnit);
    for_each_total([&](LabelKey key, long long total) {
      if (total >= min_total) atomicMin(&selected_key, key);
    });
    if (threadIdx.x == 0) window.store_key(selected_key);
  }
}

}  // namespace

void resample_labels(const LabelProblem& problem, const LaunchContext& context) {
  const Plan& plan = problem.plan;
  LabelParams params{plan.dst,         plan.src,
                     problem.sign_bit, problem.fill,
                     plan.samples,     plan.samples.count * plan.count_positions(0, plan.rank)};
  int64_t tap_count = 1;  // An upper bound if `has_bounded_taps`, and otherwise an estimate.
  bool has_bounded_taps = true;
  for (int a = plan.rank - 1; a >= 0; --a) {
    const Axis& axis = plan.axes[a];
    LabelAxis& entry = params.axes[params.rank++];
    entry = {axis.size, axis.dst_stride, axis.src_stride, axis.filter != nullptr};
    if (!axis.filter) continue;
    entry.filter = *axis.filter;
    entry.sums = sum_wide_rows(*axis.filter, plan.samples.count, context);
    const Band band{Weights(*axis.filter), /*transposed=*/false};
    tap_count *= band.get_max_range_length(1);
    has_bounded_taps &= band.has_bounded_taps();
  }
  visit_label_type(plan.inner_bytes, [&](auto zero) {
    using T = decltype(zero);
    const auto try_thread_kernel = [&] {
      if (!has_bounded_taps || tap_count > kMaxThreadWindowTaps) return false;
      launch_kernel(labels_thread_kernel<T>, ceil_div<int64_t>(params.output_count, kThreads),
                    kThreads, 0, context.stream, params);
      return true;
    };
    if (try_kernel("labels_thread", try_thread_kernel)) return;
    log_path("labels_block");
    // The table has two to four slots for each tap, within its limits.
    const int slot_bits =
        std::max(floor_log2_of_min(tap_count, 1 << (kMaxLabelSlotBits - 2)) + 2, kMinLabelSlotBits);
    launch_kernel(labels_block_kernel<T>, std::min<int64_t>(params.output_count, INT32_MAX),
                  std::min((1 << slot_bits) / kLabelSlotsPerThread, kThreads),
                  ((1 << slot_bits) + 1) * sizeof(Slot), context.stream, params, slot_bits);
  });
}

}  // namespace torch_resize::cuda
