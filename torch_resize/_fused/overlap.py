"""Resize fused with the overlap sums of probabilities and targets, and the Dice loss."""

from typing import Any, NamedTuple, Unpack

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_resize._core.args import lookup_choice, parse_int
from torch_resize._core.tracing import is_known_true, mark_fx_leaf
from torch_resize._core.typing import Activation, Mode, ResizeOptions
from torch_resize._fused.loss_inputs import (
    make_logit_resize,
    parse_bounded_number,
    parse_class_target,
    parse_mask_target,
)


class OverlapSums(NamedTuple):
    """The [N, C] results of the op `overlap_sums`, in the order of csrc/plan/overlap_problem.h."""

    intersection: Tensor
    probability: Tensor
    target: Tensor
    loss: Tensor
    element_count: Tensor


def _parse_sum_options(activation: Any, ignore_index: Any) -> tuple[bool, int]:
    """Return the op's arguments `is_sigmoid` and `ignore_index`."""
    is_sigmoid = lookup_choice(activation, {"softmax": False, "sigmoid": True}, "activation")
    return is_sigmoid, parse_int(ignore_index, "ignore_index")


def parse_dice_options(
    activation: Any,
    include_background: Any,
    batch: Any,
    smooth: Any,
    ignore_index: Any,
    cross_entropy_weight: Any,
) -> tuple[bool, int, float, float]:
    """Validate the options. Return `is_sigmoid`, `ignore_index`, `smooth` and the weight."""
    for name, value in (("include_background", include_background), ("batch", batch)):
        if not isinstance(value, bool):
            raise TypeError(f"{name} must be a bool, got {value!r}")
    return (
        *_parse_sum_options(activation, ignore_index),
        parse_bounded_number(smooth, "smooth"),
        parse_bounded_number(cross_entropy_weight, "cross_entropy_weight"),
    )


def _compute_unfused_sums(
    resized_logits: Tensor, target: Tensor, is_sigmoid: bool, ignore_index: int
) -> OverlapSums:
    target = target.to(resized_logits.dtype) if is_sigmoid else target.long().unsqueeze(1)
    is_counted = (target != ignore_index).expand_as(resized_logits)
    logits = torch.where(is_counted, resized_logits, 0)
    if is_sigmoid:
        masks = torch.where(is_counted, target, 0)
        probabilities = logits.sigmoid()
        losses = F.binary_cross_entropy_with_logits(logits, masks, reduction="none")
    else:
        classes = torch.arange(logits.size(1), device=logits.device)
        masks = (target == classes.view(-1, *[1] * (logits.dim() - 2))).to(logits.dtype)
        probabilities = logits.softmax(1)
        # F.cross_entropy also rejects a class index that is out of range.
        pixel_losses = F.cross_entropy(
            logits, target.squeeze(1), ignore_index=ignore_index, reduction="none"
        )
        losses = torch.where(masks != 0, pixel_losses.unsqueeze(1), 0)
    terms = (probabilities * masks, probabilities, masks, losses, torch.ones_like(logits))
    return OverlapSums(*[torch.where(is_counted, term, 0).flatten(2).sum(2) for term in terms])


def _compute_sums(
    logits: Tensor,
    target: Tensor,
    is_sigmoid: bool,
    ignore_index: int,
    options: dict[str, Any],
    *,
    has_loss: bool,
) -> OverlapSums:
    """Return the sums. Their `loss` is valid only if `has_loss` is true."""
    target = (parse_mask_target if is_sigmoid else parse_class_target)(logits, target)
    resize = make_logit_resize(logits, target.shape[2 if is_sigmoid else 1 :], options)
    if not resize.is_fused():
        resized_logits = resize.compute_resized_logits()
        return _compute_unfused_sums(resized_logits, target, is_sigmoid, ignore_index)
    sums = resize.call_fused_op(
        "overlap_sums", target, None, is_sigmoid, ignore_index, has_loss, 0.0, None
    )
    return OverlapSums(*sums.unbind(2))


@mark_fx_leaf
def resize_overlap_sums(
    logits: Tensor,
    target: Tensor,
    *,
    activation: Activation = "softmax",
    ignore_index: int = -100,
    mode: Mode = "linear",
    **options: Unpack[ResizeOptions],
) -> tuple[Tensor, Tensor, Tensor]:
    """Resize ``logits`` to the size of ``target``, and sum the probabilities and the targets.

    The Dice, Jaccard and Tversky losses are functions of these sums. The op is deterministic, and
    is fused under the same conditions as :func:`resize_cross_entropy`. The fused op supports
    neither second derivatives nor forward-mode differentiation.

    Args:
        logits: Floating-point scores of shape ``[N, C, ...]``.
        target: Under softmax, integer or bool class indices of shape ``[N, ...]`` or
            ``[N, 1, ...]``. Under sigmoid, bool, integer or floating-point masks of shape
            ``[N, C, ...]``, or ``[N, ...]`` if ``C`` is 1. It must not require a gradient.
        activation: ``"softmax"`` over the classes, or ``"sigmoid"``.
        ignore_index: The target value that contributes to neither the sums nor the gradient.
        mode: See :func:`resize`.
        **options: The other keyword arguments of :func:`resize`, except ``out``.

    Returns:
        The sums of ``p * t``, ``p`` and ``t`` over the spatial axes, for probabilities ``p`` and
        masks or one-hot targets ``t``. Each has shape ``[N, C]``, and is float32, or float64 for
        float64 logits.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.
        IndexError: If a class index is out of range on the CPU. On CUDA, a device-side assertion
            fails instead.

    Example:
        >>> sums = tr.resize_overlap_sums(torch.zeros(1, 2, 2), torch.tensor([[0, 1, 1, 1]]))
        >>> [values.tolist() for values in sums]
        [[[0.5, 1.5]], [[2.0, 2.0]], [[1.0, 3.0]]]
    """
    is_sigmoid, ignore_index = _parse_sum_options(activation, ignore_index)
    sums = _compute_sums(
        logits, target, is_sigmoid, ignore_index, {**options, "mode": mode}, has_loss=False
    )
    return sums.intersection, sums.probability, sums.target


@mark_fx_leaf
def resize_dice_loss(
    logits: Tensor,
    target: Tensor,
    *,
    activation: Activation = "softmax",
    include_background: bool = True,
    batch: bool = False,
    smooth: float = 1e-5,
    ignore_index: int = -100,
    cross_entropy_weight: float = 0.0,
    mode: Mode = "linear",
    **options: Unpack[ResizeOptions],
) -> Tensor:
    """Resize ``logits`` to the size of ``target`` and compute the Dice loss.

    With the sums ``I, P, T`` of :func:`resize_overlap_sums`, the loss is the mean of
    ``1 - (2 * I + smooth) / (P + T + smooth)`` over the samples and classes.

    Args:
        logits: Floating-point scores of shape ``[N, C, ...]``.
        target: See :func:`resize_overlap_sums`.
        activation: ``"softmax"`` over the classes, or ``"sigmoid"``.
        include_background: Whether class 0 has a Dice term. The softmax and the cross-entropy
            always include it.
        batch: Whether to add the sums of all samples before the division.
        smooth: The constant in the numerator and the denominator.
        ignore_index: The target value that contributes to neither the loss nor the gradient.
        cross_entropy_weight: The multiple of the mean cross-entropy to add, which comes from the
            same op call. It is the binary cross-entropy under sigmoid.
        mode: See :func:`resize`.
        **options: The other keyword arguments of :func:`resize`, except ``out``.

    Returns:
        The loss as a scalar in float32, or in float64 for float64 logits.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.
        IndexError: If a class index is out of range on the CPU. On CUDA, a device-side assertion
            fails instead.

    Example:
        >>> tr.resize_dice_loss(torch.zeros(1, 2, 2), torch.tensor([[0, 0, 1, 1]]), smooth=0).item()
        0.5
    """
    is_sigmoid, ignore_index, smooth, weight = parse_dice_options(
        activation, include_background, batch, smooth, ignore_index, cross_entropy_weight
    )
    sums = _compute_sums(
        logits, target, is_sigmoid, ignore_index, {**options, "mode": mode}, has_loss=weight != 0
    )
    intersection, total = sums.intersection, sums.probability + sums.target
    if not include_background:
        if is_known_true(logits.size(1) == 1):
            raise ValueError(
                "include_background must be True for logits with one class, got False for shape "
                f"{tuple(logits.shape)}"
            )
        intersection, total = intersection[:, 1:], total[:, 1:]
    if batch:
        intersection, total = intersection.sum(0), total.sum(0)
    loss = 1 - ((2 * intersection + smooth) / (total + smooth)).mean()
    if weight == 0:
        return loss
    term_count = (sums.element_count if is_sigmoid else sums.target).detach().sum()
    return torch.add(loss, sums.loss.sum() / term_count, alpha=weight)
