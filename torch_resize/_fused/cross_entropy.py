"""Resize fused with cross-entropy, without allocating the resized logits."""

from typing import Any, Unpack

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_resize._core.args import check_shape, parse_int
from torch_resize._core.ops import get_accumulation_dtype
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import Mode, Reduction, ResizeOptions
from torch_resize._fused.loss_inputs import (
    check_constant_operand,
    check_weight_dtype,
    make_logit_resize,
    parse_bounded_number,
    parse_class_target,
    parse_reduction,
)


def parse_loss_options(
    weight: Any, reduction: Any, ignore_index: Any, label_smoothing: Any
) -> tuple[int, int, float]:
    """Validate the arguments that do not depend on the logits.

    Return `reduction`, `ignore_index` and `label_smoothing` as the op's arguments.
    """
    if weight is not None:
        check_weight_dtype(weight, "weight")
        if weight.dim() != 1:
            raise ValueError(f"weight must have one axis, got shape {tuple(weight.shape)}")
    smoothing = parse_bounded_number(label_smoothing, "label_smoothing", 1)
    return parse_reduction(reduction), parse_int(ignore_index, "ignore_index"), smoothing


def _compute_unfused_loss(
    resized_logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    """Compute the loss and reduce it here, since F.cross_entropy reduces with atomics on CUDA."""
    target = target.long()
    losses = F.cross_entropy(
        resized_logits,
        target,
        weight,
        ignore_index=ignore_index,
        reduction="none",
        label_smoothing=smoothing,
    )
    if reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    is_counted = target != ignore_index
    total_weight = (
        is_counted.sum()
        if weight is None
        else torch.where(is_counted, weight[target * is_counted], 0).sum()
    )
    # If total_weight is 0, where() masks the division's infinite gradient.
    # Sum in float64: with label smoothing and a masked class, a float32 sum could overflow.
    return (torch.where(is_counted, losses, 0).double().sum() / total_weight).to(losses.dtype)


@mark_fx_leaf
def resize_cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
    mode: Mode = "linear",
    **options: Unpack[ResizeOptions],
) -> Tensor:
    """Resize ``logits`` to the size of ``target`` and compute ``F.cross_entropy``.

    The resize runs in float32 or wider. The loss and its gradient are deterministic. In linear and
    nearest mode on one to three axes the op is fused, and the resized logits are not allocated. It
    runs unfused with ``fill``, with a tensor ``scale_factor`` or ``offset``, and with ``antialias``
    if an axis is downsampled or ``scale_factor`` is given. The fused op does not support
    forward-mode differentiation, and its gradient runs unfused under ``create_graph=True``.

    Args:
        logits: Floating-point scores of shape ``[N, C, ...]``.
        target: Integer or bool class indices of shape ``[N, ...]`` or ``[N, 1, ...]``.
        weight: Class weights of shape ``[C]``. They must not require a gradient.
        ignore_index: The target value that contributes to neither the loss nor the gradient.
        reduction: ``"mean"``, ``"sum"`` or ``"none"``.
        label_smoothing: The amount of smoothing in ``[0, 1]``, as in ``F.cross_entropy``.
        mode: See :func:`resize`.
        **options: The other keyword arguments of :func:`resize`, except ``out``.

    Returns:
        The loss in float32, or in float64 for float64 logits. It is a scalar, or has shape
        ``[N, ...]`` if ``reduction`` is ``"none"``.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.
        IndexError: If a class index is out of range on the CPU. On CUDA, a device-side assertion
            fails instead.

    Example:
        >>> logits, target = torch.zeros(1, 2, 2), torch.tensor([[0, 1, 1, -100]])
        >>> round(tr.resize_cross_entropy(logits, target).item(), 4)
        0.6931
    """
    reduction_code, ignore_index, smoothing = parse_loss_options(
        weight, reduction, ignore_index, label_smoothing
    )
    target = parse_class_target(logits, target)
    if weight is not None:
        check_shape(weight, logits.shape[1:2], "weight")
        check_constant_operand(weight, "weight", logits)
        weight = weight.to(get_accumulation_dtype(logits))
    resize = make_logit_resize(logits, target.shape[1:], {**options, "mode": mode})
    if resize.is_fused():
        return resize.call_fused_op(
            "cross_entropy", target, weight, reduction_code, ignore_index, smoothing
        )
    resized_logits = resize.compute_resized_logits()
    return _compute_unfused_loss(resized_logits, target, weight, ignore_index, reduction, smoothing)
