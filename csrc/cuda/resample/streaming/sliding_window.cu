// The kernel that sliding_window.cuh describes.
#include "cuda/resample/streaming/window_columns.cuh"

namespace torch_resize::cuda {
namespace {

// The counterpart of RowLoader for a kernel that reads src in global memory.
template <class T>
struct GlobalRows {
  const WindowParams& params;
  T* origin;
  int32_t last_prefetched_row;
  // Over all threads, `prefetch_offset` covers each sector that the taps access in a row.
  int32_t prefetch_offset;

  __device__ T* get_row(int row) const {
    const int32_t stride = params.tiling.geometry.rows.src_stride;
    T* const address = origin + int64_t{row} * stride;
    if (row + params.prefetch_distance <= last_prefetched_row) {
      prefetch_l2(reinterpret_cast<const char*>(
          address + (int64_t{params.prefetch_distance} * stride + prefetch_offset)));
    }
    return address;
  }
};

// A block owns a tile, and a thread owns Traits::kCount elements in each of its rows.
template <class Traits>
__global__ void __launch_bounds__(
    kMaxWindowThreads,
    get_min_blocks(kMaxWindowThreads, get_window_registers(Traits::kTaps, Traits::kCount)))
    resample_sliding_window_kernel(const __grid_constant__ WindowParams params) {
  using T = typename Traits::T;
  constexpr int kTaps = Traits::kTaps;
  constexpr int kCount = Traits::kCount;
  const Geometry& geometry = params.tiling.geometry;
  const StreamTile tile(params.tiling);
  const SharedAddress shared = get_shared_address();
  const auto get_taps = [&](const WindowAxis& axis, int size, int index, float scale) {
    return params.computes_taps
               ? get_window_taps<kTaps, true>(axis, 0, index, scale)
               : get_window_taps<kTaps, false>(axis, tile.sample * size, index, scale);
  };

  WindowTaps<kTaps> depth{};
  if constexpr (Traits::kHasDepth) {
    wait_for_grid_dependency();
    depth = get_taps(params.depth(), geometry.depth.size, tile.slice, 1);
  }
  T* const src = reinterpret_cast<T*>(const_cast<char*>(geometry.src)) + tile.origin.src +
                 int64_t{depth.first} * geometry.depth.src_stride;
  IndexRange src_columns{0, params.columns().bounds.src_size()};
  IndexRange src_rows{0, params.rows().bounds.src_size()};
  auto source = [&] {
    if constexpr (Traits::kIsStaged) {
      if (!params.loader.layout.has_contiguous_rows)
        src_columns = tile.get_src_columns(geometry, params.columns().bounds);
      src_rows = params.rows().bounds.get_src_range(tile.rows.first, tile.rows.end() - 1);
      return RowLoader<Traits::kHasDepth>(
          params.loader, shared, make_streamed_rows(src, geometry, src_columns, tile.plane_count),
          src_rows);
    } else {
      return GlobalRows<T>{params, src};
    }
  }();

  wait_for_grid_dependency();
  auto* const row_taps = to_pointer<WindowTaps<kTaps>>(shared + AsyncLoads::kSharedBytes);
#pragma unroll 1
  for (int r = threadIdx.x; r < tile.rows.count; r += blockDim.x) {
    const int row = tile.rows.first + r;
    WindowTaps<kTaps> taps{row - (kTaps - 1)};
    if (params.rows().has_filter) {
      taps = get_taps(params.rows(), geometry.rows.size, row, kLastWeightScale<T>);
      // The clamp prevents loads outside the stages if the host's TapBounds are incorrect.
      taps.first = std::max(std::min(taps.first, src_rows.end() - kTaps), src_rows.first);
    } else {
      taps.weights[kTaps - 1] = kLastWeightScale<T>;
    }
    taps.is_filled |= depth.is_filled;
    row_taps[r] = taps;
  }
  WindowColumns<Traits> columns;
  params.computes_taps ? columns.template init_taps<true>(params, tile, src_columns)
                       : columns.template init_taps<false>(params, tile, src_columns);
  __syncthreads();
  if constexpr (!Traits::kIsStaged) {
    source.last_prefetched_row =
        std::min(row_taps[tile.rows.count - 1].first + kTaps, src_rows.end()) - 1;
#pragma unroll
    for (int v = 0; v < Traits::kLoads; ++v) {
      if (v == 0 || threadIdx.x % Traits::kLoads == v) source.prefetch_offset = columns.sources[v];
    }
  }

  const auto filter_row = [&](int row) {
    // src may have fewer than kTaps rows only if kIsStaged is false.
    const auto address = source.get_row(
        Traits::kIsStaged ? row : std::min(row, params.rows().bounds.src_size() - 1));
    const auto filter_slice = [&](int d) {
      return columns.filter_row(address + d * params.slice_pitch, params.column_pitch);
    };
    if constexpr (!Traits::kHasDepth) return filter_slice(0);
    return compute_weighted_sum<true, false, kCount>(depth.weights, filter_slice);
  };
  Sums<kCount> window[kTaps] = {};
  // Without a filter on the rows, only the last row of the window is loaded.
  int window_end = params.rows().has_filter ? 0 : tile.rows.first;
  constexpr int kEntryBytes = sizeof(WindowTaps<kTaps>);
  const auto write_rows = [&](int first_row, int row_count, typename Traits::Row row,
                              int32_t row_pitch) {
#pragma unroll 1
    for (SharedAddress entry = shared + AsyncLoads::kSharedBytes + first_row * kEntryBytes,
                       end = keep_in_register(entry + row_count * kEntryBytes);
         entry < end; entry += kEntryBytes, row += row_pitch) {
      const auto taps = load_shared<WindowTaps<kTaps>>(entry);
      // With a negative scale, `taps.first` decreases, and each decrease reloads the window.
      if (!Traits::kIsStaged && taps.first + kTaps < window_end) window_end = 0;
#pragma unroll 1
      for (window_end = std::max(window_end, taps.first); window_end < taps.first + kTaps;
           ++window_end) {
#pragma unroll
        for (int t = 1; t < kTaps; ++t) window[t - 1] = window[t];
        window[kTaps - 1] = filter_row(window_end);
      }
      const auto sum_window = [&](auto skips_zeros) {
        return compute_weighted_sum<skips_zeros.value, Traits::kKeepsConstants, kCount>(
            taps.weights, [&](int t) { return window[t]; });
      };
      Sums<kCount> sums = sizeof(T) == 1 || !has_zero(taps.weights) ? sum_window(std::false_type{})
                                                                    : sum_window(std::true_type{});
      if (__builtin_expect(params.has_epilogue, false))
        columns.apply_epilogue(sums, params, row, taps.is_filled);
      columns.store_row(row, sums, params.has_aligned_stores);
    }
  };

  T* const dst = reinterpret_cast<T*>(geometry.dst) + tile.origin.dst +
                 int64_t{tile.rows.first} * geometry.rows.dst_stride;
  if constexpr (Traits::kIsStaged) {
    const StageLayout& layout = params.dst_stages;
    const StreamedRows rows{reinterpret_cast<char*>(dst + tile.elements.first),
                            tile.elements.count * int32_t{sizeof(T)}, tile.plane_count};
    const bool is_copy_warp = is_in_copy_warp(false);
#pragma unroll 1
    for (int r = 0, stage = 0; r < tile.rows.count; r += layout.row_count, stage ^= 1) {
      const int row_count = std::min(tile.rows.count - r, layout.row_count);
      const SharedAddress address = shared + rows.get_stage_offset(layout, stage, r);
      write_rows(r, row_count, address, layout.row_pitch);
      store_stage<T>(layout, rows, r, row_count, address, is_copy_warp, params.has_aligned_rows,
                     params.addend_offset);
    }
    source.wait_for_remaining_loads();
    fence_bulk_stores();
  } else {
    write_rows(0, tile.rows.count, dst, geometry.rows.dst_stride);
  }
}

using WindowKernel = void (*)(WindowParams);

template <class T, WindowAccess kAccess, bool kIsStaged, int kCount>
WindowKernel choose_kernel(WindowVariant variant, bool is_forward) {
  const auto choose_for_taps = [&](auto taps) {
    constexpr int kTaps = taps.value;
    if (kStoresAccumulator<T> && is_forward) {
      return resample_sliding_window_kernel<
          WindowTraits<T, kTaps, kAccess, kIsStaged, false, kStoresAccumulator<T>, kCount>>;
    }
    return resample_sliding_window_kernel<
        WindowTraits<T, kTaps, kAccess, kIsStaged, false, false, kCount>>;
  };
  if (variant.taps == 4) return choose_for_taps(std::integral_constant<int, 4>{});
  if constexpr (kCount == 4) {
    if (variant.taps == 6) return choose_for_taps(std::integral_constant<int, 6>{});
  }
  return variant.has_depth ? resample_sliding_window_kernel<
                                 WindowTraits<T, 2, kAccess, kIsStaged, true, false, kCount>>
                           : resample_sliding_window_kernel<
                                 WindowTraits<T, 2, kAccess, kIsStaged, false, false, kCount>>;
}

template <class T, bool kIsStaged, int kCount>
WindowKernel choose_access(WindowVariant variant, bool is_forward) {
  if (variant.access == WindowAccess::kChannels)
    return choose_kernel<T, WindowAccess::kChannels, kIsStaged, kCount>(variant, is_forward);
  if constexpr (sizeof(T) < 4) {
    if (variant.access == WindowAccess::kWords)
      return choose_kernel<T, WindowAccess::kWords, kIsStaged, kCount>(variant, is_forward);
  }
  return choose_kernel<T, WindowAccess::kElements, kIsStaged, kCount>(variant, is_forward);
}

}  // namespace

void launch_sliding_window(const WindowLaunch& launch, const ResampleProblem& problem,
                           Stream stream) {
  visit_resample_dtype(problem.dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (sizeof(T) < sizeof(double)) {
      const WindowVariant variant = launch.variant;
      const auto choose = !variant.is_staged           ? choose_access<T, false, 4>
                          : variant.element_count == 4 ? choose_access<T, true, 4>
                                                       : choose_access<T, true, 8>;
      const auto launch_in_order = launch.params.computes_taps
                                       ? launch_kernel<LaunchOrder::kSerial, WindowParams>
                                       : launch_kernel<LaunchOrder::kProgrammatic, WindowParams>;
      launch_in_order(choose(variant, !problem.transposed),
                      launch.params.tiling.count_blocks(problem.plan.samples.count),
                      launch.thread_count, launch.shared_bytes, stream, launch.params);
    }
  });
}

}  // namespace torch_resize::cuda
