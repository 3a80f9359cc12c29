"""The argument checks and the resize that all fused losses share."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.args import (
    call_with_renamed_errors,
    check_no_gradient,
    check_tensor,
    lookup_choice,
)
from torch_resize._core.ops import (
    FLOAT_DTYPES,
    OpArgs,
    call_op,
    get_accumulation_dtype,
    supports_fused_ops,
)
from torch_resize._core.options import Options, get_fill_argument, make_op_args, make_options
from torch_resize._core.tracing import is_known_true, specialize_scalar
from torch_resize._resize.calls import call_resize_op

_REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}  # The values of at::Reduction.


def parse_reduction(reduction: Any) -> int:
    return lookup_choice(reduction, _REDUCTIONS, "reduction")


def parse_bounded_number(value: Any, name: str, maximum: float = float("inf")) -> float:
    """Return `value` as a finite float in [0, maximum]."""
    number = specialize_scalar(value)
    if not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not 0 <= float(number) <= maximum or float(number) == float("inf"):
        interval = "[0, inf)" if maximum == float("inf") else f"[0, {maximum}]"
        raise ValueError(f"{name} must lie in {interval}, got {value!r}")
    return float(number)


def check_weight_dtype(weight: Any, name: str) -> None:
    check_tensor(weight, name)
    if not weight.is_floating_point():
        raise TypeError(f"{name} must hold floating-point numbers, got {weight.dtype}")


def check_constant_operand(tensor: Tensor, name: str, logits: Tensor) -> None:
    """Check that `tensor` is on the device of `logits`, and requires no gradient."""
    check_no_gradient(tensor, name)
    if tensor.device != logits.device:
        raise ValueError(
            f"{name} must be on the device of logits, {logits.device}, got {tensor.device}"
        )


def _check_logits_and_target(logits: Tensor, target: Tensor) -> None:
    check_tensor(logits, "logits")
    check_tensor(target, "target")
    if logits.dtype not in FLOAT_DTYPES:
        raise TypeError(f"logits must be float16, bfloat16, float32 or float64, got {logits.dtype}")
    if logits.dim() < 3 or is_known_true(logits.size(1) == 0):
        raise ValueError(
            "logits must have shape [N, C, ...], with C >= 1 and at least one spatial axis, got "
            f"{tuple(logits.shape)}"
        )
    check_constant_operand(target, "target", logits)


def parse_class_target(logits: Tensor, target: Tensor) -> Tensor:
    """Validate both tensors, and return the class indices as [N, ...], in uint8 or int64."""
    _check_logits_and_target(logits, target)
    if target.is_floating_point() or target.is_complex():
        raise TypeError(f"target must hold class indices as integers or bools, got {target.dtype}")
    has_class_axis = target.dim() == logits.dim() and target.size(1) == 1
    indices = target.squeeze(1) if has_class_axis else target
    if indices.dim() != logits.dim() - 1 or target.size(0) != logits.size(0):
        raise ValueError(
            f"target must have shape [N, ...] or [N, 1, ...] for logits of shape "
            f"{tuple(logits.shape)}, got shape {tuple(target.shape)}"
        )
    return indices.to(torch.uint8 if target.dtype in (torch.bool, torch.uint8) else torch.int64)


def parse_mask_target(logits: Tensor, target: Tensor) -> Tensor:
    """Validate both tensors, and return the masks as [N, C, ...], in a dtype that the op takes."""
    _check_logits_and_target(logits, target)
    if target.is_complex():
        raise TypeError(f"target must be bool, integer or floating point, got {target.dtype}")
    masks = target.unsqueeze(1) if target.dim() == logits.dim() - 1 else target
    if masks.dim() != logits.dim() or masks.shape[:2] != logits.shape[:2]:
        raise ValueError(
            f"target must have shape [N, C, ...], or [N, ...] if C is 1, for logits of shape "
            f"{tuple(logits.shape)}, got shape {tuple(target.shape)}"
        )
    if masks.dtype in (torch.bool, torch.uint8, torch.int64):
        return masks
    return masks.to(get_accumulation_dtype(logits))


def _has_at_most_two_taps(options: Options, args: OpArgs, logits: Tensor) -> bool:
    """Whether each output reads at most two neighbors on each axis, as the fused op requires."""
    if (
        len(args.dims) > 3
        or options.fill is not None
        or options.is_composite
        or args.scale is not None
        or args.offset is not None
    ):
        return False
    for k, spec in enumerate(specs.unflatten_specs(args.rules, len(args.dims))):
        if isinstance(spec, specs.FilterSpec):
            if spec.kernel != specs.KERNELS["linear"]:
                return False
            if spec.antialias and not (
                options.scale_factor is None and is_known_true(args.size[k] >= logits.size(2 + k))
            ):
                return False
    return True


class LogitResize(NamedTuple):
    """The resize of `logits` to the size of a target."""

    logits: Tensor
    options: Options
    args: OpArgs

    def is_fused(self) -> bool:
        logits = self.logits
        return supports_fused_ops(logits) and _has_at_most_two_taps(self.options, self.args, logits)

    def call_fused_op(self, name: str, *leading: Any) -> Tensor:
        """Return the first result of op `name`. `leading` are its arguments after the logits."""
        # The op would copy logits with other strides in both the forward and the backward pass.
        is_supported = self.logits.is_contiguous() or self._supports_channels_last()
        logits = self.logits if is_supported else self.logits.contiguous()
        return call_op(name, self.args, logits, *leading)[0]

    def _supports_channels_last(self) -> bool:
        """Whether the logits are dense in channels_last, and the kernels read them in place."""
        logits = self.logits
        is_same_size = all(
            is_known_true(n == m) for n, m in zip(logits.shape[2:], self.args.size, strict=True)
        )
        return (logits.is_cpu or is_same_size) and logits.movedim(1, -1).is_contiguous()

    def compute_resized_logits(self) -> Tensor:
        dtype = get_accumulation_dtype(self.logits)
        return call_with_renamed_errors(
            {"input": "logits", "size": "target"},
            call_resize_op,
            self.options,
            self.args,
            self.logits.to(dtype),
            get_fill_argument(self.options, dtype),
        )


def make_logit_resize(logits: Tensor, size: Sequence[int], options: dict[str, Any]) -> LogitResize:
    parsed = make_options(options)
    args = call_with_renamed_errors(
        {"size": "target"}, make_op_args, parsed, logits, list(size), "target"
    )
    if list(args.dims) != list(range(2, logits.dim())):
        name = "dims" if parsed.layout is None else "layout"
        raise ValueError(
            f"{name} must name the axes after the classes, got {getattr(parsed, name)!r}"
        )
    return LogitResize(logits, parsed, args)
