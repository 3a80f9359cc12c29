"""The module of upsample_conv()."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_resize._fused.convolution import make_geometry, upsample_conv, upsample_nearest


class UpsampleConv2d(torch.nn.Conv2d):
    """An integer-factor nearest upsample followed by a 2-D convolution with stride 1.

    It calls :func:`torch_resize.upsample_conv`. Its state dict is that of ``torch.nn.Conv2d``.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        kernel_size: The height and width of the kernel.
        scale_factor: The integer repeat count for both spatial axes, or one for each.
        padding: The padding of the upsampled tensor: ``"same"``, ``"valid"`` or widths.
        dilation: The spacing between kernel taps, in the upsampled tensor.
        groups: The number of channel groups.
        bias: Whether to add a learnable bias.
        padding_mode: As in ``torch.nn.Conv2d``. Modes other than ``"zeros"`` run unfused.
        device: The device of the parameters.
        dtype: The dtype of the parameters.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If ``scale_factor`` or an argument of the convolution is out of range.

    Example:
        >>> tr.nn.UpsampleConv2d(3, 8, 3, scale_factor=2)(torch.ones(1, 3, 4, 4)).shape
        torch.Size([1, 8, 8, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | tuple[int, int],
        *,
        scale_factor: int | Sequence[int] = 2,
        padding: str | int | tuple[int, int] = "same",
        dilation: int | tuple[int, int] = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Any = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, 1, padding, dilation, groups, bias,
            padding_mode, device, dtype,
        )  # fmt: skip
        self.scale_factor = tuple(
            make_geometry(self.kernel_size, scale_factor, padding, dilation, groups).scale
        )

    def forward(self, input: Tensor) -> Tensor:
        if self.padding_mode != "zeros":
            return super().forward(upsample_nearest(input, self.scale_factor))
        return upsample_conv(
            input, self.weight, self.bias, scale_factor=self.scale_factor, padding=self.padding,
            dilation=self.dilation, groups=self.groups,
        )  # fmt: skip

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, scale_factor={self.scale_factor}"  # type: ignore[no-untyped-call]
