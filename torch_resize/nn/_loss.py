"""The modules of the fused losses."""

from typing import Any, ClassVar, Unpack

import torch
from torch import Tensor

from torch_resize._core.options import check_options, make_options
from torch_resize._core.typing import (
    Activation,
    Mode,
    Reduction,
    ResizeOptions,
)
from torch_resize._fused.binary_cross_entropy import (
    parse_binary_options,
    resize_binary_cross_entropy_with_logits,
)
from torch_resize._fused.cross_entropy import parse_loss_options, resize_cross_entropy
from torch_resize._fused.overlap import parse_dice_options, resize_dice_loss


class _ResizeLossBase(torch.nn.Module):
    """A loss of resized logits with fixed options."""

    # The attributes that are keyword arguments of the loss function, except `mode` and tensors.
    _KEYWORD_NAMES: ClassVar[tuple[str, ...]]

    def __init__(self, mode: Mode, options: ResizeOptions) -> None:
        super().__init__()
        check_options(make_options({**options, "mode": mode}), None, needs_size=False)
        self.mode = mode
        self.options = options

    def _get_keywords(self) -> dict[str, Any]:
        names = (*self._KEYWORD_NAMES, "mode")
        return {**{name: getattr(self, name) for name in names}, **self.options}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._get_keywords().items())


class ResizeCrossEntropyLoss(_ResizeLossBase):
    """A module that calls :func:`torch_resize.resize_cross_entropy` on ``(logits, target)``.

    Its state dict is that of ``torch.nn.CrossEntropyLoss``.

    Args:
        weight: Class weights of shape ``[C]``, stored as a buffer.
        ignore_index: The target value that contributes to neither the loss nor the gradient.
        reduction: ``"mean"``, ``"sum"`` or ``"none"``.
        label_smoothing: The amount of smoothing, in ``[0, 1]``.
        mode: See :func:`torch_resize.resize`.
        **options: The other keyword arguments of :func:`torch_resize.resize`, except ``out``.

    Raises:
        TypeError: If an argument has the wrong type, or an option is unknown.
        ValueError: If an argument is out of range, or two options conflict.

    Example:
        >>> criterion = tr.nn.ResizeCrossEntropyLoss(reduction="none")
        >>> criterion(torch.zeros(1, 3, 2, 2), torch.zeros(1, 4, 4, dtype=torch.int64)).shape
        torch.Size([1, 4, 4])
    """

    _KEYWORD_NAMES = ("ignore_index", "reduction", "label_smoothing")
    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
        label_smoothing: float = 0.0,
        mode: Mode = "linear",
        **options: Unpack[ResizeOptions],
    ) -> None:
        super().__init__(mode, options)
        parse_loss_options(weight, reduction, ignore_index, label_smoothing)
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index
        self.reduction = reduction
        self.label_smoothing = label_smoothing

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return resize_cross_entropy(logits, target, weight=self.weight, **self._get_keywords())


class ResizeDiceLoss(_ResizeLossBase):
    """A module that calls :func:`torch_resize.resize_dice_loss` on ``(logits, target)``.

    Args:
        activation: ``"softmax"`` or ``"sigmoid"``.
        include_background: Whether class 0 has a Dice term.
        batch: Whether to add the sums of all samples before the division.
        smooth: The constant in the numerator and the denominator.
        ignore_index: The target value that contributes to neither the loss nor the gradient.
        cross_entropy_weight: The multiple of the mean cross-entropy to add.
        mode: See :func:`torch_resize.resize`.
        **options: The other keyword arguments of :func:`torch_resize.resize`, except ``out``.

    Raises:
        TypeError: If an argument has the wrong type, or an option is unknown.
        ValueError: If an argument is out of range, or two options conflict.

    Example:
        >>> criterion = tr.nn.ResizeDiceLoss(smooth=0)
        >>> criterion(torch.zeros(1, 2, 2), torch.tensor([[0, 0, 1, 1]])).item()
        0.5
    """

    _KEYWORD_NAMES = (
        "activation", "include_background", "batch", "smooth", "ignore_index",
        "cross_entropy_weight",
    )  # fmt: skip

    def __init__(
        self,
        *,
        activation: Activation = "softmax",
        include_background: bool = True,
        batch: bool = False,
        smooth: float = 1e-5,
        ignore_index: int = -100,
        cross_entropy_weight: float = 0.0,
        mode: Mode = "linear",
        **options: Unpack[ResizeOptions],
    ) -> None:
        super().__init__(mode, options)
        parse_dice_options(
            activation, include_background, batch, smooth, ignore_index, cross_entropy_weight
        )
        self.activation = activation
        self.include_background = include_background
        self.batch = batch
        self.smooth = smooth
        self.ignore_index = ignore_index
        self.cross_entropy_weight = cross_entropy_weight

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return resize_dice_loss(logits, target, **self._get_keywords())


class ResizeBCEWithLogitsLoss(_ResizeLossBase):
    """A module that calls :func:`torch_resize.resize_binary_cross_entropy_with_logits`.

    Args:
        pos_weight: The weight of each class's positive targets, stored as a buffer.
        gamma: The exponent of the focal loss.
        alpha: The focal loss's weight of the positive targets, in ``[0, 1]``.
        reduction: ``"mean"``, ``"sum"`` or ``"none"``.
        mode: See :func:`torch_resize.resize`.
        **options: The other keyword arguments of :func:`torch_resize.resize`, except ``out``.

    Raises:
        TypeError: If an argument has the wrong type, or an option is unknown.
        ValueError: If an argument is out of range, or two options conflict.

    Example:
        >>> criterion = tr.nn.ResizeBCEWithLogitsLoss()
        >>> round(criterion(torch.zeros(1, 1, 2), torch.ones(1, 1, 4)).item(), 4)
        0.6931
    """

    _KEYWORD_NAMES = ("gamma", "alpha", "reduction")
    pos_weight: Tensor | None

    def __init__(
        self,
        *,
        pos_weight: Tensor | None = None,
        gamma: float = 0.0,
        alpha: float | None = None,
        reduction: Reduction = "mean",
        mode: Mode = "linear",
        **options: Unpack[ResizeOptions],
    ) -> None:
        super().__init__(mode, options)
        parse_binary_options(pos_weight, gamma, alpha, reduction)
        self.register_buffer("pos_weight", pos_weight)
        self.gamma = gamma
        self.alpha = alpha
        self.reduction = reduction

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return resize_binary_cross_entropy_with_logits(
            logits, target, pos_weight=self.pos_weight, **self._get_keywords()
        )
