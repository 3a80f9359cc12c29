#include "ops/fixed_point/images.h"

#include <ATen/TensorUtils.h>
#include <ATen/ops/empty_permuted.h>

#include "common/test_hooks.h"
#include "filter/spec.h"
#include "ops/common/strides.h"

namespace torch_resize {
namespace {

// A tensor's axes in the groups that a problem merges: images, planes, rows, columns and channels.
struct AxisGroups {
  at::DimVector order;
  std::array<int64_t, 5> ends;  // The end index in `order` of each group.

  std::array<int64_t, 5> get_shape(const Tensor& tensor) const {
    std::array<int64_t, 5> lengths{1, 1, 1, 1, 1};
    for (int64_t group = 0, k = 0; group < 5; ++group) {
      for (; k < ends[group]; ++k) lengths[group] *= tensor.size(order[k]);
    }
    return lengths;
  }

  // Returns nullopt unless the axes of each group can be merged and a row is contiguous.
  template <class Byte>
  std::optional<Planes<Byte>> view_as_planes(const Tensor& tensor) const {
    at::DimVector sizes;
    at::DimVector strides;
    for (const int64_t dim : order) {
      sizes.push_back(tensor.size(dim));
      strides.push_back(tensor.stride(dim));
    }
    const auto [images, planes, rows, columns, channels] = get_shape(tensor);
    const at::DimVector merged{images, planes, rows, columns * channels};
    const auto view = at::detail::computeStride(sizes, strides, merged);
    if (!view || (merged[3] > 1 && (*view)[3] != 1)) return std::nullopt;
    // Writing through this pointer is safe: check_out() has materialized the storage of a
    // copy-on-write `out`.
    auto* const data = const_cast<Byte*>(tensor.const_data_ptr<uint8_t>());
    return Planes<Byte>{data, (*view)[0], (*view)[1], (*view)[2]};
  }

  Tensor allocate_like(const Tensor& tensor) const {
    return at::empty_permuted(tensor.sizes(), order, tensor.options());
  }
};

// The axes that are inner to the resized axes in memory form the channel group. With `per_sample`,
// axis 0 indexes the images. The other axes that are not resized index the planes.
AxisGroups group_axes(const OpArgs& args, bool per_sample, const Tensor& src) {
  at::DimVector order = get_memory_order(src);
  if (per_sample) {
    auto* const samples = std::find(order.begin(), order.end(), 0);
    std::rotate(order.begin(), samples, samples + 1);
  }
  const auto is_resized_dim = [&](int64_t dim) { return is_resized(args, dim); };
  auto* const inner_begin = std::find_if(order.rbegin(), order.rend(), is_resized_dim).base();
  auto* const resized = std::remove_if(order.begin(), inner_begin, is_resized_dim);
  std::copy(args.dims.begin(), args.dims.end(), resized);
  const int64_t width = inner_begin - order.begin() - 1;
  const int64_t planes = resized - order.begin();
  return {order, {per_sample ? 1 : 0, planes, width, width + 1, src.dim()}};
}

// Returns the filter that keeps a height of 1, in the arithmetic of `width`.
FixedPointFilter make_unit_height(const FixedPointFilter& width) {
  const Kernel kernel = width.is_opencv() ? width.kernel : Kernel::linear;
  return {width.fixed_point_mode, kernel, false, false, false, 1, 1, 1, {}, 1};
}

// With one resized axis each plane has a single row, which is slow in kernels that parallelize over
// rows. So with at least kMinLongRowLength channels, except in the OpenCV modes, the resized axis
// becomes the height. Otherwise the planes become the rows of one plane.
void remap_single_axis(FixedPointProblem& problem) {
  constexpr int64_t kMinLongRowLength = 32;
  if (problem.channel_count >= kMinLongRowLength && !problem.width.is_opencv()) {
    std::swap(problem.height, problem.width);
    problem.dst.pitch = problem.src.pitch = problem.channel_count;
  } else if (problem.plane_count <= kMaxLength) {
    problem.height.in_size = problem.height.out_size = static_cast<int32_t>(problem.plane_count);
    problem.dst.pitch = problem.dst.plane_stride;
    problem.src.pitch = problem.src.plane_stride;
    problem.plane_count = 1;
  }
}

// Returns whether `problem` is OpenCV's mean of complete blocks, and the faster floating-point
// kernels give the same bytes. They do if the block area is a power of two, since then both are
// exact, or if it is odd and small, since then every mean is further from a tie than their error.
bool equals_floating_result(const FixedPointProblem& problem) {
  constexpr int64_t kMaxExactArea = 1 << 16;
  constexpr int64_t kMaxOddArea = 441;
  const auto has_complete_blocks = [](const FixedPointFilter& filter) {
    return filter.out_size * filter.step <= filter.in_size;
  };
  const int64_t area = get_opencv_block_area(problem.height, problem.width);
  return area > 0 && has_complete_blocks(problem.height) && has_complete_blocks(problem.width) &&
         (area % 2 == 1 ? area <= kMaxOddArea : kMaxExactArea % area == 0);
}

}  // namespace

bool ImageBatch::supports_call(const OpArgs& args, const Tensor& input) {
  const size_t axes = args.dims.size();
  return input.scalar_type() == at::kByte && (axes == 1 || axes == 2) &&
         get_spec<FilterSpec>(args, axes - 1).has_fixed_point_mode();
}

void ImageBatch::add_problem(const Tensor& dst, const Tensor& src) {
  if (dst.numel() == 0) return;
  const auto decode_axis_filter = [&](size_t k) {
    return call_with_value_error([&] {
      return decode_fixed_point_filter(get_spec<FilterSpec>(args_, k), src.size(args_.dims[k]),
                                       dst.size(args_.dims[k]), get_device_scale_offset(args_, k));
    });
  };
  FixedPointProblem problem{};
  const bool has_height = args_.dims.size() == 2;
  problem.width = decode_axis_filter(has_height ? 1 : 0);
  problem.height = has_height ? decode_axis_filter(0) : make_unit_height(problem.width);
  problem.height.is_height = has_height;
  call_with_value_error([&] { resolve_inter_area(problem.height, problem.width); });

  if (problem.height.is_skipped() && problem.width.is_skipped()) {
    dst.copy_(src);
    return;
  }
  if (equals_floating_result(problem)) {
    floating_tensors_.push_back({src, dst, {}});
    return;
  }

  problem.per_sample =
      problem.width.crop.scale_stride != 0 || problem.width.crop.offset_stride != 0;
  AxisGroups axes = group_axes(args_, problem.per_sample, src);
  Tensors& operands = tensors_.emplace_back(Tensors{src, dst, {}});
  const auto find_views = [&] {
    const auto dst_view = axes.view_as_planes<uint8_t>(operands.dst);
    const auto src_view = axes.view_as_planes<const uint8_t>(operands.src);
    if (!dst_view || !src_view) return false;
    problem.dst = *dst_view;
    problem.src = *src_view;
    return true;
  };
  if (!find_views()) {
    // Retry with the outermost axis as the image axis, which has an independent stride.
    axes.ends[0] = std::min<int64_t>(axes.ends[1], 1);
    if (!axes.view_as_planes<uint8_t>(src)) operands.src = axes.allocate_like(src).copy_(src);
    if (!axes.view_as_planes<uint8_t>(dst))
      operands.replaced_dst = std::exchange(operands.dst, axes.allocate_like(dst));
    if (!operands.src.is_same(src) || operands.replaced_dst.defined())
      log_path("fixed_point_copied");
    TORCH_INTERNAL_ASSERT(find_views());
  }
  const std::array<int64_t, 5> shape = axes.get_shape(src);
  problem.image_count = shape[0];
  problem.plane_count = shape[1];
  problem.channel_count = shape[4];
  if (!has_height) remap_single_axis(problem);
  problems_.push_back(problem);
}

void ImageBatch::resample_floating(AxisFilters::Run run, const Tensor& dst,
                                   const Tensor& src) const {
  AxisFilters(args_, Direction::kForward, src.sizes(), dst.sizes()).apply_filters(run, dst, src);
}

// At a scale of 1/2 on both axes OpenCV averages blocks. That gives the same bytes as its linear
// filter, except in a block that the end of an axis truncates, where ties round to even. This
// function therefore recomputes that last row or column in floating point.
void ImageBatch::recompute_opencv_half_scale_edge(AxisFilters::Run run,
                                                  const Tensors& tensors) const {
  for (const int64_t dim : args_.dims) {
    if (2 * tensors.dst.size(dim) != tensors.src.size(dim) + 1) continue;
    resample_floating(run, tensors.dst.narrow(dim, -1, 1), tensors.src.narrow(dim, -1, 1));
  }
}

void ImageBatch::run_problems(Run run, AxisFilters::Run run_floating) const {
  for (const Tensors& operands : floating_tensors_)
    resample_floating(run_floating, operands.dst, operands.src);
  if (problems_.empty()) return;
  run(problems_, tensors_[0].dst);
  for (size_t k = 0; k < problems_.size(); ++k) {
    const FixedPointProblem& problem = problems_[k];
    const Tensors& operands = tensors_[k];
    if (problem.width.is_opencv() && problem.height.step == 2 && problem.width.step == 2)
      recompute_opencv_half_scale_edge(run_floating, operands);
    if (operands.replaced_dst.defined()) operands.replaced_dst.copy_(operands.dst);
  }
}

}  // namespace torch_resize
