// The gather for rows of at least kMinLongRowWords words. With at most kMaxRowsForLongGather rows,
// the tiled kernel cannot amortize the cost of evaluating a column's map, and a table of the axis
// would be as large as the data.
#include "cuda/common/indexer.cuh"
#include "cuda/gather/epilogue.cuh"
#include "cuda/gather/kernels.cuh"

namespace torch_resize::cuda {
namespace {

constexpr int kMaxRows = 8;

// The columns are the innermost mapped axis, and the unmapped axis inside it if there is one.
struct LongParams {
  Plan plan;
  int split;  // The index in plan.axes of the columns' mapped axis.
  int64_t row_count;
  DirectMap map;
  IntDivider words_per_output;
  IntDivider chunk_count;  // The number of chunks per row.
  int32_t word_count;      // The number of words per row.
  int32_t src_stride;      // The stride between sources, in words.
};

template <class W>
constexpr int kWordsPerThread = sizeof(W) <= 4 ? 16 : 64 / sizeof(W);

// A block owns a chunk of kThreads * kWordsPerThread words in each of up to kMaxRows rows, and
// first writes the chunk's source indices to shared memory. A thread owns vectors of kCount words,
// kThreads vectors apart. blockIdx.y is the sample.
template <class W, int kCount, class Epilogue>
__global__ void __launch_bounds__(kThreads, 4)
    gather_long_kernel(const __grid_constant__ LongParams params, const W fill,
                       const Epilogue epilogue) {
  constexpr int kWords = kWordsPerThread<W>;
  using Vector = Word<sizeof(W) * kCount>;
  __shared__ __align__(16) int32_t sources[kThreads * kWords + 1];
  __shared__ Offsets rows[kMaxRows];
  const Plan& plan = params.plan;
  const int first = params.chunk_count.get_remainder(blockIdx.x) * (kThreads * kWords);
  const int word_count = std::min(params.word_count - first, kThreads * kWords);
  const int first_output = params.words_per_output.get_quotient(first);
  const int64_t first_row = int64_t{params.chunk_count.get_quotient(blockIdx.x)} * kMaxRows;
  const int row_count =
      static_cast<int>(std::min<int64_t>(params.row_count - first_row, int{kMaxRows}));
  if (threadIdx.x < row_count) {
    rows[threadIdx.x] =
        compute_offsets(AxisRange{plan, 0, params.split}, first_row + threadIdx.x, blockIdx.y);
  }
  params.map.write_source_table(
      first_output, params.words_per_output.get_quotient(first + word_count - 1) + 1 - first_output,
      sources, blockIdx.y, threadIdx.x, kThreads);
  __syncthreads();

  const auto get_word_index = [](int k) {
    return (k / kCount * kThreads + threadIdx.x) * kCount + k % kCount;
  };
  // The offsets in src. An entry is negative if its word has no source or is past the end of the
  // row.
  int32_t offsets[kWords];
#pragma unroll
  for (int k = 0; k < kWords; ++k) {
    const int word = first + get_word_index(k);
    const bool is_single_word = params.words_per_output.value == 1;
    const int output = is_single_word ? word : params.words_per_output.get_quotient(word);
    const int32_t source = get_word_index(k) < word_count ? sources[output - first_output] : -1;
    offsets[k] = params.map.map.is_outside(source)
                     ? -1
                     : source * params.src_stride +
                           (word - output * static_cast<int>(params.words_per_output.value));
  }

#pragma unroll 1
  for (int r = 0; r < row_count; ++r) {
    const Offsets row = rows[r];
    const char* const src = keep_in_register(plan.src + std::max<int64_t>(row.src, 0));
    char* const dst = keep_in_register(plan.dst + row.dst + int64_t{first} * int64_t{sizeof(W)});
    AlignedVector<W, kCount> vectors[kWords / kCount];
#pragma unroll
    for (int k = 0; k < kWords; ++k) {
      vectors[k / kCount].values[k % kCount] =
          offsets[k] < 0 || row.src < 0 ? fill : load_global<W>(src, offsets[k]);
    }
#pragma unroll
    for (int k = 0; k < kWords; k += kCount) {
      char* const target = dst + get_word_index(k) * sizeof(W);
      if (get_word_index(k) + kCount <= word_count) {
        epilogue.store_result(target, bit_cast<Vector>(vectors[k / kCount]),
                              epilogue.template load_operand<Vector>(target));
      } else if (get_word_index(k) < word_count) {
#pragma unroll
        for (int e = 0; e < kCount - 1; ++e) {
          char* const word_target = target + e * sizeof(W);
          if (get_word_index(k) + e < word_count) {
            epilogue.store_result(word_target, vectors[k / kCount].values[e],
                                  epilogue.template load_operand<W>(word_target));
          }
        }
      }
    }
  }
}

}  // namespace

bool try_gather_long_axis(const Plan& plan, const Fill& fill, Addend addend,
                          const LaunchContext& context) {
  const int64_t word = plan.inner_bytes;
  const Axis& last = plan.axes[plan.rank - 1];
  const int split = last.is_mapped() ? plan.rank - 1 : plan.rank - 2;
  if (split < 0 || !plan.axes[split].is_mapped()) return false;
  const Axis& axis = plan.axes[split];
  const int64_t per_output = plan.count_positions(split + 1, plan.rank);
  const int64_t word_count = axis.size * per_output;
  const bool dense = axis.dst_stride == per_output * word &&
                     (last.is_mapped() || (last.dst_stride == word && last.src_stride == word));
  const int64_t src_words = (axis.map.in_size - 1) * (axis.src_stride / word) + per_output;
  if (!dense || word_count < kMinLongRowWords || std::max(word_count, src_words) > get_max_offset())
    return false;

  LongParams params{plan, split, plan.count_positions(0, split),
                    make_device_direct_map(axis.map, context), IntDivider(per_output)};
  params.word_count = static_cast<int32_t>(word_count);
  params.src_stride = static_cast<int32_t>(axis.src_stride / word);
  uint64_t alignment = reinterpret_cast<uintptr_t>(plan.dst) | plan.samples.dst_stride;
  for (int a = 0; a < split; ++a) alignment |= plan.axes[a].size > 1 ? plan.axes[a].dst_stride : 0;
  visit_word(static_cast<int>(word), [&](auto zero) {
    using W = decltype(zero);
    params.chunk_count = IntDivider(ceil_div<int64_t>(word_count, kThreads * kWordsPerThread<W>));
    const Grid grid{ceil_div<int64_t>(params.row_count, kMaxRows) * params.chunk_count.value,
                    plan.samples.count};
    visit_epilogue(plan, addend, [&](auto epilogue) {
      auto* kernel = gather_long_kernel<W, 1, decltype(epilogue)>;
      if (alignment % kStoreBytes == 0)
        kernel = gather_long_kernel<W, kWordsPerStore<W>, decltype(epilogue)>;
      launch_kernel(kernel, grid, kThreads, 0, context.stream, params, get_fill_word<W>(fill),
                    epilogue);
    });
  });
  return true;
}

}  // namespace torch_resize::cuda
