// Each op's kernel, written once for all devices: check, allocate, and dispatch to the device.
//
// A Device has a static allocate_tensor(shape, strides, options). If Device::kHasKernels is false,
// the ops compute only shapes. Otherwise it also has these functions, which receive validated,
// non-empty tensors:
//   gather(AxisMaps, out, input, Fill, addend), where the addend may be undefined
//   can_add(out, addend), for an addend with the dtype and strides of `out`
//   gather_backward(AxisMaps, out, grad_output, DType, Algorithm)
//   write_source_table(IndexMap, samples, table)
//   resample(ResampleProblem, out), which returns whether it supported the problem
//   resample_fixed_point(vector<FixedPointProblem>, out), where `out` is the dst of any one problem
// If its kSupportsBatching is true it also has run_batch(vector<Plan or ResampleProblem>, out),
// which returns which of those it computed.
#pragma once

#include <ATen/ops/add.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include <deque>

#include "ops/common/checks.h"
#include "ops/common/strides.h"
#include "ops/fixed_point/images.h"
#include "ops/gather/axis_maps.h"
#include "ops/linear/ops.h"
#include "ops/resample/axis_filters.h"

namespace torch_resize {

template <class Device>
class Impl {
 public:
  template <class Self, class... Constants>
  static Tensor run_op(Linear<Self, Constants...> /*op*/, const OpArgs& args, const Tensor& input,
                       const Constants&... constants) {
    const c10::SymDimVector shape = infer_result_shape(args, input, get_signature<Self>());
    Tensor out = allocate_in_order<Device>(shape, get_memory_order(input), input.options());
    compute_into(Self{}, args, out, input, constants...);
    return out;
  }

  template <class Self>
  static Tensor run_op(Permutation<Self> /*op*/, const OpArgs& args, const Tensor& input) {
    check_permutation(args, input);
    const at::DimVector in_order = make_contiguous_order(input.dim());
    const Tensor view =
        Self::kTransposed ? input.movedim(in_order, args.dims) : input.permute(args.dims);
    Tensor out = allocate_in_order<Device>(view.sym_sizes(), in_order, input.options());
    compute_into(Gather{}, OpArgs{}, out, view);
    return out;
  }

  template <class Self, class Base, class... Constants>
  static void run_op(Into<Self, Base, Constants...> /*op*/, const OpArgs& args, const Tensor& input,
                     const Tensor& out, const Constants&... constants) {
    check_out(args, out, input, get_signature<Self>());
    compute_into(Base{}, args, out, input, constants...);
  }

  template <class Self, class Base>
  static Tensor run_op(Add<Self, Base> /*op*/, const OpArgs& args, const Tensor& input,
                       const Tensor& other) {
    const c10::SymDimVector shape = infer_result_shape(args, input, get_signature<Self>());
    check_addend(other, input, shape);
    const at::ScalarType type = c10::promoteTypes(other.scalar_type(), input.scalar_type());
    Tensor out =
        allocate_in_order<Device>(shape, get_memory_order(other), other.options().dtype(type));
    if (should_round_before_promotion<Base>(input, type)) {
      const Tensor resized = run_op(Base{}, args, input, OptionalScalar());
      if constexpr (Device::kHasKernels) at::add_outf(other, resized, 1, out);
    } else {
      compute_into(Base{}, args, out, promote_input(input, type), std::nullopt, other);
    }
    return out;
  }

  template <class Self, class Base>
  static Tensor run_op(Cat<Self, Base> /*op*/, const OpArgs& args, at::TensorList inputs,
                       int64_t dim) {
    const c10::SymDimVector shape =
        infer_cat_shape(args, inputs, dim, get_signature<Self>().spec_field_count);
    at::ScalarType type = inputs[0].scalar_type();
    for (const Tensor& input : inputs) {
      if constexpr (Base::kUsesFilters) check_filter_dtype(input, "tensors", Direction::kForward);
      type = c10::promoteTypes(type, input.scalar_type());
    }
    Tensor out = allocate_in_order<Device>(shape, get_common_memory_order(inputs),
                                           inputs[0].options().dtype(type));
    if constexpr (Device::kHasKernels) {
      ImageBatch images(args);
      std::vector<Part> parts;
      int64_t start = 0;
      for (const Tensor& input : inputs) {
        const int64_t length = get_cat_length(args, input, dim).expect_int();
        const Tensor part = out.narrow(dim, start, length);
        if (should_round_before_promotion<Base>(input, type)) {
          part.copy_(run_op(Base{}, args, input, OptionalScalar()));
        } else if (Base::kUsesFilters && ImageBatch::supports_call(args, input)) {
          images.add_problem(part, input);
        } else if (input.scalar_type() != type) {
          compute_into(Base{}, args, part, input.to(type));
        } else {
          parts.push_back({part, input});
        }
        start += length;
      }
      images.run_problems(Device::resample_fixed_point, Device::resample);
      if constexpr (Device::kSupportsBatching) {
        if (dim == 0 && parts.size() >= kMinBatchProblemCount)
          parts = compute_batch<Base>(args, parts, out);
      }
      for (const Part& part : parts) compute_into(Base{}, args, part.out, part.input);
    }
    return out;
  }

  static Tensor run_op(SourceIndices /*op*/, const OpArgs& args, const Tensor& like,
                       c10::SymInt n) {
    const Tensor table = at::empty_symint(infer_table_shape(args, like, n),
                                          at::device(like.device()).dtype(at::kInt));
    if constexpr (Device::kHasKernels) {
      const AxisMaps maps(args, n.expect_int(), table.size(-1));
      if (table.numel() > 0)
        Device::write_source_table(maps[0], table.numel() / table.size(-1), table);
    }
    return table.to(at::kLong);
  }

 private:
  // One input of a concatenation, and its slice of the result.
  struct Part {
    Tensor out;
    Tensor input;
  };

  // Submits `parts` to the device as one batch. Returns the parts that the batch did not compute.
  template <class Base>
  static std::vector<Part> compute_batch(const OpArgs& args, const std::vector<Part>& parts,
                                         const Tensor& out) {
    std::deque<AxisFilters> filters;  // `problems` holds pointers into these filters.
    std::vector<std::conditional_t<Base::kUsesFilters, ResampleProblem, Plan>> problems;
    std::vector<Part> submitted;
    std::vector<Part> remaining;
    for (const Part& part : parts) {
      if (part.out.numel() == 0) return parts;
      const size_t count = problems.size();
      if constexpr (Base::kUsesFilters) {
        const AxisFilters& part_filters =
            filters.emplace_back(args, Direction::kForward, part.input.sizes(), part.out.sizes());
        if (const auto problem = part_filters.make_single_problem(part.out, part.input))
          problems.push_back(*problem);
      } else if (const AxisMaps maps(args, part.input.sizes(), part.out.sizes());
                 !maps.has_negation()) {
        problems.push_back(maps.make_plan(Direction::kForward, part.out, part.input));
      }
      (problems.size() > count ? submitted : remaining).push_back(part);
    }
    if (problems.empty()) return remaining;
    const std::vector<bool> handled = Device::run_batch(problems, out);
    for (size_t k = 0; k < handled.size(); ++k) {
      if (!handled[k]) remaining.push_back(submitted[k]);
    }
    return remaining;
  }

  // Returns whether the resample of `input` must be rounded to the dtype of `input` before it is
  // promoted to `type`, as it would be with unfused ops.
  template <class Base>
  static bool should_round_before_promotion(const Tensor& input, at::ScalarType type) {
    return Base::kUsesFilters && input.scalar_type() != type;
  }

  static Tensor promote_input(const Tensor& input, at::ScalarType type) {
    return Device::kHasKernels && input.scalar_type() != type ? input.to(type) : input;
  }

  // Each linear op has one compute_into(), which writes its result into `out`.

  static void compute_into(Gather /*op*/, const OpArgs& args, const Tensor& out,
                           const Tensor& input,
                           [[maybe_unused]] const OptionalScalar& fill = std::nullopt,
                           [[maybe_unused]] const Tensor& addend = {}) {
    if constexpr (Device::kHasKernels) {
      const AxisMaps maps(args, input.sizes(), out.sizes());
      const Fill bytes = make_fill(fill, out.scalar_type());
      if (maps.has_negation()) check_signed(input);
      if (out.numel() == 0) return;
      const bool fused = addend.defined() && has_same_layout(addend, out) && !maps.has_negation() &&
                         Device::can_add(out, addend);
      Device::gather(maps, out, input, bytes, fused ? addend : Tensor());
      maps.apply_signs(out);
      if (addend.defined() && !fused) at::add_outf(addend, out, 1, const_cast<Tensor&>(out));
    } else {
      check_index_map_specs(args, input.sym_sizes(), out.sym_sizes());
    }
  }

  static void compute_into(GatherTranspose /*op*/, const OpArgs& args, const Tensor& out,
                           const Tensor& grad_output) {
    [[maybe_unused]] const DType dtype = check_accumulation_dtype(grad_output);
    if constexpr (Device::kHasKernels) {
      const AxisMaps maps(args, out.sizes(), grad_output.sizes());
      if (maps.has_negation()) check_signed(grad_output);
      if (out.numel() == 0) return;
      Device::gather_backward(maps, out, grad_output, dtype,
                              static_cast<Algorithm>(args.algorithm));
    } else {
      check_index_map_specs(args, out.sym_sizes(), grad_output.sym_sizes());
    }
  }

  static void compute_into(Resample /*op*/, const OpArgs& args, const Tensor& out,
                           const Tensor& input,
                           [[maybe_unused]] const OptionalScalar& fill = std::nullopt,
                           [[maybe_unused]] const Tensor& addend = {}) {
    check_filter_dtype(input, "input", Direction::kForward);
    if constexpr (Device::kHasKernels) {
      const bool fused = addend.defined() &&
                         !at::isIntegralType(out.scalar_type(), /*includeBool=*/false) &&
                         has_same_layout(addend, out) && Device::can_add(out, addend);
      if (ImageBatch::supports_call(args, input)) {
        ImageBatch images(args);
        images.add_problem(out, input);
        images.run_problems(Device::resample_fixed_point, Device::resample);
      } else {
        AxisFilters(args, Direction::kForward, input.sizes(), out.sizes())
            .apply_filters(Device::resample, out, input, fill, fused ? addend : Tensor());
      }
      if (addend.defined() && !fused) at::add_outf(addend, out, 1, const_cast<Tensor&>(out));
    } else {
      check_filter_specs(args, input.sym_sizes(), out.sym_sizes());
    }
  }

  static void compute_into(ResampleTranspose /*op*/, const OpArgs& args, const Tensor& out,
                           const Tensor& grad_output) {
    check_filter_dtype(grad_output, "grad_output", Direction::kBackward);
    if constexpr (Device::kHasKernels) {
      AxisFilters(args, Direction::kBackward, out.sizes(), grad_output.sizes())
          .apply_filters(Device::resample, out, grad_output);
    } else {
      check_filter_specs(args, out.sym_sizes(), grad_output.sym_sizes());
    }
  }
};

}  // namespace torch_resize
