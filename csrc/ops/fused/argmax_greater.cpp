#include "ops/fused/argmax_greater.h"

#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/gt.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include "common/test_hooks.h"
#include "ops/common/arguments.h"
#include "ops/common/checks.h"
#include "ops/fused/arguments.h"

namespace torch_resize {
namespace {

// Whether slices of the input along axis `dim` can be resampled independently.
bool can_slice(const OpArgs& args, int64_t dim) {
  const auto has_rows = [](const OptionalTensor& values) { return values && values->dim() == 2; };
  return !is_resized(args, dim) && (dim > 0 || !(has_rows(args.scale) || has_rows(args.offset)));
}

// Calls visit(first, chunk) with the resample of consecutive slices of axis `dim`, in float32 or
// float64. `element_count` is the number of output elements per index of that axis.
template <class Visit>
void for_each_resampled_chunk(const OpArgs& args, const Tensor& input, const OptionalScalar& fill,
                              int64_t dim, int64_t element_count, const Visit& visit) {
  log_path("resampled_chunks");
  // On the CPU a chunk fits in the cache. On a GPU, 2^26 elements per chunk amortize the kernel
  // launch overhead.
  const int64_t chunk_element_count =
      input.is_cpu() ? int64_t{at::get_num_threads()} << 19 : int64_t{1} << 26;
  const int64_t length = input.size(dim);
  const int64_t step =
      can_slice(args, dim) ? std::max<int64_t>(chunk_element_count / element_count, 1) : length;
  for (int64_t first = 0; first < length; first += step) {
    const Tensor part = input.narrow(dim, first, std::min(step, length - first));
    visit(first, Resample::call_op(args, part.to(at::toOpMathType(input.scalar_type())), fill));
  }
}

// Updates the running `max_values` and their class `indices` with `chunk`, which has the shape
// [outer, classes, inner] and starts at class `first_class`. Used on the CPU, where ATen's max()
// takes several times as long as this loop.
template <class S>
void update_running_max(S* max_values, int32_t* indices, const Tensor& chunk, int64_t first_class) {
  constexpr int64_t kTileSize = 2048;
  const int64_t class_count = chunk.size(1);
  const int64_t inner = chunk.size(2);
  const S* const chunk_data = chunk.const_data_ptr<S>();
  at::parallel_for(
      0, chunk.size(0) * inner, 16 * kTileSize / class_count, [&](int64_t begin, int64_t end) {
        while (begin < end) {
          const int64_t count = std::min({end - begin, inner - begin % inner, kTileSize});
          const S* values = chunk_data + begin / inner * class_count * inner + begin % inner;
          S* const tile_max_values = max_values + begin;
          int32_t* const tile_indices = indices + begin;
          for (int64_t c = 0; c < class_count; ++c, values += inner) {
            const auto index = static_cast<int32_t>(first_class + c);
            for (int64_t k = 0; k < count; ++k) {
              const int32_t mask =
                  -static_cast<int32_t>(is_new_maximum(values[k], tile_max_values[k]));
              tile_indices[k] = (index & mask) | (tile_indices[k] & ~mask);
              tile_max_values[k] = mask ? values[k] : tile_max_values[k];
            }
          }
          begin += count;
        }
      });
}

}  // namespace

bool try_fused_lerp(const OpArgs& args, const Tensor& input, std::optional<int64_t> dim,
                    const Tensor& out,
                    const std::function<void(const LerpProblem&, const Tensor&)>& run) {
  std::optional<LerpProblem> problem = make_lerp_problem(args, input.sizes());
  if (!problem || (dim && is_resized(args, *dim))) return false;
  at::DimVector order;
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (d == dim || is_resized(args, d)) continue;
    order.push_back(d);
    (dim ? problem->sample_count : problem->class_count) *= input.size(d);
  }
  if (dim) {
    order.push_back(*dim);
    problem->class_count = input.size(*dim);
  }
  order.append(args.dims.begin(), args.dims.end());
  const Tensor src = input.permute(order).contiguous();
  problem->src = src.const_data_ptr();
  problem->dtype = check_accumulation_dtype(src);
  const Tensor view = (dim ? out.unsqueeze(*dim) : out).permute(order);
  const Tensor dst = view.is_contiguous() ? view : at::empty(view.sizes(), view.options());
  run(*problem, dst);
  if (!dst.is_same(view)) view.copy_(dst);
  return true;
}

void compute_chunked_argmax(const OpArgs& args, const Tensor& input, const OptionalScalar& fill,
                            int64_t dim, const Tensor& out) {
  const Tensor max_values = at::full(out.sizes(), -INFINITY,
                                     input.options().dtype(at::toOpMathType(input.scalar_type())));
  const Tensor indices = at::zeros(out.sizes(), out.options().dtype(at::kInt));
  // Make `input` contiguous: chunks of a channels_last input would be strided, with the class axis
  // innermost.
  for_each_resampled_chunk(
      args, input.contiguous(), fill, dim, out.numel(), [&](int64_t first, const Tensor& chunk) {
        if (chunk.is_cpu()) {
          const int64_t outer = c10::multiply_integers(chunk.sizes().slice(0, dim));
          const Tensor flat = chunk.contiguous().view({outer, chunk.size(dim), -1});
          AT_DISPATCH_FLOATING_TYPES(chunk.scalar_type(), "resample_argmax", [&] {
            update_running_max(max_values.mutable_data_ptr<scalar_t>(),
                               indices.mutable_data_ptr<int32_t>(), flat, first);
          });
          return;
        }
        const auto [values, chunk_indices] = chunk.max(dim);
        const Tensor keeps_previous = values.le(max_values).logical_or_(max_values.isnan());
        max_values.copy_(at::where(keeps_previous, max_values, values));
        indices.copy_(at::where(keeps_previous, indices, chunk_indices.add(first)));
      });
  out.copy_(indices);
}

void compute_chunked_greater(const OpArgs& args, const Tensor& input, const OptionalScalar& fill,
                             double threshold, const Tensor& out) {
  const auto count_slices = [&](int64_t dim) { return can_slice(args, dim) ? input.size(dim) : 0; };
  int64_t split_dim = 0;
  for (int64_t dim = 1; dim < input.dim(); ++dim)
    split_dim = count_slices(dim) > count_slices(split_dim) ? dim : split_dim;
  for_each_resampled_chunk(args, input, fill, split_dim, out.numel() / out.size(split_dim),
                           [&](int64_t first, const Tensor& chunk) {
                             Tensor part = out.narrow(split_dim, first, chunk.size(split_dim));
                             at::gt_out(part, chunk, threshold);
                           });
}

}  // namespace torch_resize
