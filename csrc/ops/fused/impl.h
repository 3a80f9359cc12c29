// Each fused op's kernel, written once for all devices, like those of ops/linear/impl.h.
//
// A Device with kernels also has these members, which receive dense, non-empty tensors:
//   compute_cross_entropy(CrossEntropyProblem, loss)
//   compute_cross_entropy_backward(CrossEntropyProblem, grad_loss, grad_logits)
//   compute_overlap_sums(OverlapProblem, sums)
//   compute_overlap_sums_backward(OverlapProblem, grad_logits)
//   kLossResizesChannelsLast, whether those four take channels_last logits with any resize, or
//   only with the identity
// If Device::kHasArgmaxAndGreater is true, it also has compute_argmax(LerpProblem, out) and
// compute_greater(LerpProblem, out, threshold).
#pragma once

#include "common/test_hooks.h"
#include "ops/common/strides.h"
#include "ops/fused/argmax_greater.h"
#include "ops/fused/arguments.h"

namespace torch_resize {

template <class Device>
class FusedOpImpl {
 public:
  static std::tuple<Tensor, Tensor, Tensor> run_op(CrossEntropy /*op*/, const OpArgs& args,
                                                   const Tensor& logits, const Tensor& target,
                                                   const OptionalTensor& weight, int64_t reduction,
                                                   int64_t ignore_index, double smoothing) {
    const LossArgs loss_args{logits, target, weight, reduction, ignore_index, smoothing};
    loss_args.check_args(args);
    const Tensor loss =
        allocate_tensor(loss_args.get_loss_shape(), loss_args.get_accumulation_options());
    const Tensor softmax =
        allocate_tensor(loss_args.get_softmax_shape(), loss_args.get_accumulation_options());
    const Tensor total_weight = allocate_tensor({}, loss_args.get_accumulation_options());
    if constexpr (Device::kHasKernels) {
      if (target.numel() == 0) {
        total_weight.zero_();
        loss.fill_(static_cast<Reduction>(reduction) == Reduction::kMean ? NAN : 0);
      } else {
        visit_problem(loss_args, args, softmax, total_weight,
                      [&](const CrossEntropyProblem& problem) {
                        log_path("cross_entropy");
                        Device::compute_cross_entropy(problem, loss);
                      });
      }
    }
    return {loss, softmax, total_weight};
  }

  static Tensor run_op(CrossEntropyBackward /*op*/, const OpArgs& args, const Tensor& grad_loss,
                       const Tensor& softmax, const Tensor& total_weight, const Tensor& logits,
                       const Tensor& target, const OptionalTensor& weight, int64_t reduction,
                       int64_t ignore_index, double smoothing) {
    const LossArgs loss_args{logits, target, weight, reduction, ignore_index, smoothing};
    loss_args.check_args(args);
    loss_args.check_saved(grad_loss, softmax, total_weight);
    if constexpr (Device::kHasKernels) {
      if (logits.scalar_type() != at::kDouble && has_long_gradient_sums(args, logits.sizes())) {
        // The saved softmax lacks the precision for float64 logits, so the forward pass is
        // recomputed.
        log_path("float64_gradient");
        const Tensor logits_float64 = logits.to(at::kDouble);
        const auto weight_float64 = weight ? OptionalTensor(weight->to(at::kDouble)) : std::nullopt;
        const auto [loss, softmax_float64, total_weight_float64] =
            run_op(CrossEntropy{}, args, logits_float64, target, weight_float64, reduction,
                   ignore_index, smoothing);
        return allocate_gradient(loss_args).copy_(
            run_op(CrossEntropyBackward{}, args, grad_loss.to(at::kDouble), softmax_float64,
                   total_weight_float64, logits_float64, target, weight_float64, reduction,
                   ignore_index, smoothing));
      }
      if (target.numel() > 0) {
        return compute_gradient(loss_args, args, softmax, total_weight,
                                [&](const CrossEntropyProblem& problem, const Tensor& grad) {
                                  log_path("cross_entropy");
                                  Device::compute_cross_entropy_backward(
                                      problem, grad_loss.contiguous(), grad);
                                });
      }
    }
    return allocate_gradient(loss_args);
  }

  static std::tuple<Tensor, Tensor> run_op(OverlapSums /*op*/, const OpArgs& args,
                                           const Tensor& logits, const Tensor& target,
                                           const OptionalTensor& pos_weight, bool is_sigmoid,
                                           std::optional<int64_t> ignore_index, bool has_loss,
                                           double gamma, std::optional<double> alpha) {
    const OverlapOptions options{is_sigmoid, ignore_index, has_loss, gamma, alpha};
    const LossArgs loss_args = options.make_loss_args(args, logits, target, pos_weight);
    const Tensor sums =
        allocate_tensor(get_sums_shape(logits), loss_args.get_accumulation_options());
    const Tensor softmax =
        allocate_tensor(options.get_softmax_shape(loss_args), loss_args.get_accumulation_options());
    if constexpr (Device::kHasKernels) {
      if (target.numel() == 0) return {sums.zero_(), softmax};
      visit_problem(loss_args, args, softmax, {}, [&](const CrossEntropyProblem& base) {
        log_path("overlap_sums");
        Device::compute_overlap_sums(options.make_problem(base, target, nullptr), sums);
      });
    }
    return {sums, softmax};
  }

  static Tensor run_op(OverlapSumsBackward /*op*/, const OpArgs& args, const Tensor& grad_sums,
                       const Tensor& softmax, const Tensor& logits, const Tensor& target,
                       const OptionalTensor& pos_weight, bool is_sigmoid,
                       std::optional<int64_t> ignore_index, bool has_loss, double gamma,
                       std::optional<double> alpha) {
    const OverlapOptions options{is_sigmoid, ignore_index, has_loss, gamma, alpha};
    const LossArgs loss_args = options.make_loss_args(args, logits, target, pos_weight);
    loss_args.check_saved_tensor(grad_sums, "grad_sums", get_sums_shape(logits));
    loss_args.check_saved_tensor(softmax, "softmax", options.get_softmax_shape(loss_args));
    if constexpr (Device::kHasKernels) {
      if (logits.scalar_type() != at::kDouble && has_long_gradient_sums(args, logits.sizes())) {
        log_path("float64_gradient");
        const Tensor logits_float64 = logits.to(at::kDouble);
        const Tensor target_float64 = target.is_floating_point() ? target.to(at::kDouble) : target;
        const auto weight_float64 =
            pos_weight ? OptionalTensor(pos_weight->to(at::kDouble)) : std::nullopt;
        const Tensor softmax_float64 =
            is_sigmoid ? softmax.to(at::kDouble)
                       : std::get<1>(run_op(OverlapSums{}, args, logits_float64, target_float64,
                                            weight_float64, is_sigmoid, ignore_index, has_loss,
                                            gamma, alpha));
        return allocate_gradient(loss_args).copy_(run_op(
            OverlapSumsBackward{}, args, grad_sums.to(at::kDouble), softmax_float64, logits_float64,
            target_float64, weight_float64, is_sigmoid, ignore_index, has_loss, gamma, alpha));
      }
      if (target.numel() == 0) return allocate_gradient(loss_args).zero_();
      const Tensor dense_grad_sums = grad_sums.contiguous();
      return compute_gradient(
          loss_args, args, softmax, {}, [&](const CrossEntropyProblem& base, const Tensor& grad) {
            log_path("overlap_sums_backward");
            Device::compute_overlap_sums_backward(
                options.make_problem(base, target, dense_grad_sums.const_data_ptr()), grad);
          });
    } else {
      return allocate_gradient(loss_args);
    }
  }

  static Tensor run_op(ResampleArgmax /*op*/, const OpArgs& args, const Tensor& input,
                       [[maybe_unused]] const OptionalScalar& fill, int64_t dim,
                       at::ScalarType dtype) {
    c10::SymDimVector shape = check_argmax(args, input, dim, dtype);
    shape.erase(shape.begin() + dim);
    Tensor out = allocate_tensor(shape, input.options().dtype(dtype));
    if constexpr (Device::kHasKernels) {
      if (out.numel() == 0) return out;
      if constexpr (Device::kHasArgmaxAndGreater) {
        if (try_kernel("argmax_fused", [&] {
              return try_fused_lerp(args, input, dim, out, Device::compute_argmax);
            }))
          return out;
      }
      compute_chunked_argmax(args, input, fill, dim, out);
    }
    return out;
  }

  static Tensor run_op(ResampleGreater /*op*/, const OpArgs& args, const Tensor& input,
                       [[maybe_unused]] const OptionalScalar& fill,
                       [[maybe_unused]] double threshold) {
    const c10::SymDimVector shape = check_argmax_or_greater_input(args, input);
    Tensor out =
        allocate_in_order<Device>(shape, get_memory_order(input), input.options().dtype(at::kBool));
    if constexpr (Device::kHasKernels) {
      if (out.numel() == 0) return out;
      if constexpr (Device::kHasArgmaxAndGreater) {
        const auto run_greater_kernel = [&](const LerpProblem& problem, const Tensor& dst) {
          Device::compute_greater(problem, dst, threshold);
        };
        if (try_kernel("greater_fused", [&] {
              return try_fused_lerp(args, input, std::nullopt, out, run_greater_kernel);
            }))
          return out;
      }
      compute_chunked_greater(args, input, fill, threshold, out);
    }
    return out;
  }

 private:
  static c10::SymDimVector get_sums_shape(const Tensor& logits) {
    return {logits.sym_size(0), logits.sym_size(1), kOverlapSumCount};
  }

  static Tensor allocate_tensor(c10::SymIntArrayRef shape, at::TensorOptions options) {
    return allocate_in_order<Device>(shape, make_contiguous_order(shape.size()), options);
  }

  static Tensor allocate_gradient(const LossArgs& loss_args) {
    return allocate_in_order<Device>(loss_args.logits.sym_sizes(), loss_args.get_gradient_order(),
                                     loss_args.logits.options());
  }

  // Calls visit(problem). The logits are copied only if the kernels do not support their strides.
  template <class Visit>
  static void visit_problem(const LossArgs& loss_args, const OpArgs& args, const Tensor& softmax,
                            const Tensor& total_weight, const Visit& visit) {
    Tensor logits = loss_args.logits;
    const bool is_supported =
        logits.permute(loss_args.get_gradient_order()).is_contiguous() &&
        (Device::kLossResizesChannelsLast || is_identity_resize(args, logits.sizes()));
    if (!is_supported) logits = logits.contiguous();
    const Tensor target = loss_args.target.contiguous();
    const OptionalTensor weight =
        loss_args.weight ? OptionalTensor(loss_args.weight->contiguous()) : std::nullopt;
    const LossArgs dense{
        logits, target, weight, loss_args.reduction, loss_args.ignore_index, loss_args.smoothing};
    visit(dense.make_problem(args, softmax, total_weight));
  }

  // Returns the gradient of the logits, which write_gradient(problem, grad) writes in the layout of
  // `problem.logits`.
  template <class WriteGradient>
  static Tensor compute_gradient(const LossArgs& loss_args, const OpArgs& args,
                                 const Tensor& softmax, const Tensor& total_weight,
                                 const WriteGradient& write_gradient) {
    Tensor grad = allocate_gradient(loss_args);
    // The kernels load pairs of entries. A saved-tensor hook may return a view at any offset.
    const bool is_aligned =
        reinterpret_cast<uintptr_t>(softmax.const_data_ptr()) % (2 * softmax.element_size()) == 0;
    visit_problem(loss_args, args,
                  is_aligned ? softmax.contiguous() : softmax.clone(at::MemoryFormat::Contiguous),
                  total_weight, [&](const CrossEntropyProblem& problem) {
                    if (problem.logits.is_channels_last || grad.is_contiguous())
                      return write_gradient(problem, grad);
                    const Tensor contiguous_grad =
                        allocate_tensor(grad.sym_sizes(), grad.options());
                    write_gradient(problem, contiguous_grad);
                    grad.copy_(contiguous_grad);
                  });
    return grad;
  }
};

}  // namespace torch_resize
