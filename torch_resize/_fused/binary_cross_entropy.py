"""Resize fused with the binary cross-entropy or the sigmoid focal loss."""

from typing import Any, Unpack

import torch.nn.functional as F
from torch import Tensor

from torch_resize._core.ops import get_accumulation_dtype
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import Mode, Reduction, ResizeOptions
from torch_resize._fused.loss_inputs import (
    check_constant_operand,
    check_weight_dtype,
    make_logit_resize,
    parse_bounded_number,
    parse_mask_target,
    parse_reduction,
)
from torch_resize._fused.overlap import OverlapSums

_LOSS_INDEX = OverlapSums._fields.index("loss")


def parse_binary_options(
    pos_weight: Any, gamma: Any, alpha: Any, reduction: Any
) -> tuple[float, float | None]:
    """Validate the arguments that do not depend on the logits. Return `gamma` and `alpha`."""
    if pos_weight is not None:
        check_weight_dtype(pos_weight, "pos_weight")
    parse_reduction(reduction)
    return (
        parse_bounded_number(gamma, "gamma"),
        None if alpha is None else parse_bounded_number(alpha, "alpha", 1),
    )


def _parse_pos_weight(pos_weight: Tensor, logits: Tensor) -> Tensor:
    """Return `pos_weight` with shape [C], in the accumulation dtype."""
    check_constant_operand(pos_weight, "pos_weight", logits)
    class_count = logits.size(1)
    class_shape = (class_count, *[1] * (logits.dim() - 2))
    shapes = ((class_count,), class_shape, (1, *class_shape))
    if pos_weight.numel() != 1 and tuple(pos_weight.shape) not in shapes:
        raise ValueError(
            f"pos_weight must have one element, or one of the shapes {shapes}, got shape "
            f"{tuple(pos_weight.shape)}"
        )
    return pos_weight.to(get_accumulation_dtype(logits)).reshape(-1).expand(class_count)


def _compute_unfused_losses(
    logits: Tensor, masks: Tensor, pos_weight: Tensor | None, gamma: float, alpha: float | None
) -> Tensor:
    masks = masks.to(logits.dtype)
    if pos_weight is not None:
        pos_weight = pos_weight.view(-1, *[1] * (logits.dim() - 2))
    losses = F.binary_cross_entropy_with_logits(
        logits, masks, pos_weight=pos_weight, reduction="none"
    )
    if gamma != 0:
        errors = masks * (-logits).sigmoid() + (1 - masks) * logits.sigmoid()
        # For gamma < 1 the derivative of errors ** gamma is infinite at 0, so zeros are masked.
        is_zero = errors == 0
        losses = losses * (errors.masked_fill(is_zero, 1) ** gamma).masked_fill(is_zero, 0)
    return losses if alpha is None else losses * (alpha * masks + (1 - alpha) * (1 - masks))


@mark_fx_leaf
def resize_binary_cross_entropy_with_logits(
    logits: Tensor,
    target: Tensor,
    *,
    pos_weight: Tensor | None = None,
    gamma: float = 0.0,
    alpha: float | None = None,
    reduction: Reduction = "mean",
    mode: Mode = "linear",
    **options: Unpack[ResizeOptions],
) -> Tensor:
    """Resize ``logits`` to the size of ``target`` and compute their binary cross-entropy.

    With ``gamma`` and ``alpha`` it equals torchvision's ``sigmoid_focal_loss``. The op is
    deterministic. It is fused under the same conditions as :func:`resize_cross_entropy`, unless
    ``reduction`` is ``"none"``.

    Args:
        logits: Floating-point scores of shape ``[N, C, ...]``.
        target: Bool, integer or floating-point masks of shape ``[N, C, ...]``, or ``[N, ...]`` if
            ``C`` is 1. They must not require a gradient.
        pos_weight: The weight of the positive targets: one element, or one for each class, as
            ``[C]``, ``[C, 1, ...]`` or ``[1, C, 1, ...]``. It must not require a gradient.
        gamma: The exponent of the focal factor ``t * (1 - p) + (1 - t) * p``.
        alpha: The weight of the positive targets, in ``[0, 1]``. The negative ones get
            ``1 - alpha``. With ``None``, both get 1.
        reduction: ``"mean"``, ``"sum"`` or ``"none"``.
        mode: See :func:`resize`.
        **options: The other keyword arguments of :func:`resize`, except ``out``.

    Returns:
        The loss in float32, or in float64 for float64 logits. It is a scalar, or has shape
        ``[N, C, ...]`` if ``reduction`` is ``"none"``.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.

    Example:
        >>> logits, masks = torch.zeros(1, 1, 2), torch.tensor([[[True, False, True, True]]])
        >>> round(tr.resize_binary_cross_entropy_with_logits(logits, masks).item(), 4)
        0.6931
    """
    gamma, alpha = parse_binary_options(pos_weight, gamma, alpha, reduction)
    masks = parse_mask_target(logits, target)
    if pos_weight is not None:
        pos_weight = _parse_pos_weight(pos_weight, logits)
    resize = make_logit_resize(logits, masks.shape[2:], {**options, "mode": mode})
    if reduction != "none" and resize.is_fused():
        sums = resize.call_fused_op(
            "overlap_sums", masks, pos_weight, True, None, True, gamma, alpha
        )
        losses = sums.select(2, _LOSS_INDEX)
    else:
        resized_logits = resize.compute_resized_logits()
        losses = _compute_unfused_losses(resized_logits, masks, pos_weight, gamma, alpha)
    if reduction == "none":
        return losses
    return losses.sum() / masks.numel() if reduction == "mean" else losses.sum()
