"""Drop-in replacements for PyTorch's upsampling modules."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_resize._core.tracing import is_exporting
from torch_resize._resize.torch_interpolate import (
    aten_supports_dtype,
    interpolate,
    may_export_inexact_lengths,
)


def _should_export_as_aten(input: Tensor, scale_factor: Any) -> bool:
    """Whether the module is being exported or traced, and F.interpolate supports `input`."""
    if torch.compiler.is_compiling():
        is_exported = is_exporting() and aten_supports_dtype(input)
        return is_exported and not may_export_inexact_lengths(input, scale_factor)
    return torch.jit.is_tracing() and aten_supports_dtype(input)


class Upsample(torch.nn.Upsample):
    """A drop-in ``torch.nn.Upsample`` that calls :func:`torch_resize.interpolate`.

    Export, tracing and TorchScript record PyTorch's ops, as for the base class. ``forward`` returns
    and raises what :func:`torch_resize.interpolate` does.

    Args:
        size: The output lengths.
        scale_factor: The scale, instead of ``size``.
        mode: See :func:`torch_resize.interpolate`.
        align_corners: See :func:`torch_resize.interpolate`.
        recompute_scale_factor: See :func:`torch_resize.interpolate`.

    Example:
        >>> tr.nn.Upsample(scale_factor=2)(torch.tensor([[[1.0, 2.0]]])).tolist()
        [[[1.0, 1.0, 2.0, 2.0]]]
    """

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips only this exact test.
            if not _should_export_as_aten(input, self.scale_factor):
                return interpolate(
                    input, self.size, self.scale_factor, self.mode, self.align_corners,
                    self.recompute_scale_factor,
                )  # fmt: skip
        return F.interpolate(
            input, self.size, self.scale_factor, self.mode, self.align_corners,
            self.recompute_scale_factor,
        )  # fmt: skip


class UpsamplingNearest2d(torch.nn.UpsamplingNearest2d, Upsample):
    """A drop-in ``torch.nn.UpsamplingNearest2d``: :class:`Upsample` in nearest mode.

    Args:
        size: The output height and width.
        scale_factor: The scale, instead of ``size``.

    Example:
        >>> tr.nn.UpsamplingNearest2d(scale_factor=2)(torch.ones(1, 1, 2, 3)).shape
        torch.Size([1, 1, 4, 6])
    """


class UpsamplingBilinear2d(torch.nn.UpsamplingBilinear2d, Upsample):
    """A drop-in ``torch.nn.UpsamplingBilinear2d``: bilinear :class:`Upsample`, corners aligned.

    Args:
        size: The output height and width.
        scale_factor: The scale, instead of ``size``.

    Example:
        >>> tr.nn.UpsamplingBilinear2d((1, 3))(torch.tensor([[[[0.0, 2.0]]]])).tolist()
        [[[[0.0, 1.0, 2.0]]]]
    """
