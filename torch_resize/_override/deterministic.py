"""Keeps enable() effective under torch.use_deterministic_algorithms(True).

In that mode, F.interpolate and F.pad call decompositions for CUDA tensors instead of the ops that
enable() overrides. They look up the decompositions by name on every call, and nothing else in
PyTorch does.
"""

from typing import Any

import torch
from torch import Tensor

from torch_resize._core.ops import FLOAT_DTYPES, is_on_supported_device, supports_custom_ops
from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._core.tracing import is_export_tracing
from torch_resize._override.groups import is_group_enabled


def _can_override(group: str, input: Tensor) -> bool:
    """Whether the dispatcher override of `group` handles `input`.

    Other inputs must use the decomposition, since the ATen op has no deterministic gradient.
    """
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    is_image = group == "interpolate" and input.dtype == torch.uint8 and input.dim() == 4
    has_kernel = is_on_supported_device(input) and (input.dtype in FLOAT_DTYPES or is_image)
    if not (is_group_enabled(group) and has_kernel and supports_custom_ops(input)):
        return False
    return not is_export_tracing() and not guard_or_false(input.numel() == 0)


def _call_without_autocast(op: Any, input: Tensor, *options: Any) -> Tensor:
    """Call `op` with autocast disabled: autocast would upcast, and the decomposition does not."""
    with torch.autocast(input.device.type, enabled=False):
        result: Tensor = op.vec(input, *options)
    return result


def _upsample_linear(input: Tensor, *options: Any) -> Any:
    if not _can_override("interpolate", input) or input.dim() not in (4, 5):
        return PrivateSymbol.UPSAMPLE_LINEAR.original(input, *options)
    ops = torch.ops.aten
    op = ops.upsample_bilinear2d if input.dim() == 4 else ops.upsample_trilinear3d
    # The result's memory format is the decomposition's, which differs from the op's.
    if input.is_cuda and input.size(1) < 16:
        input = input.contiguous()
    return _call_without_autocast(op, input, *options)


def _upsample_bicubic(input: Tensor, size: Any, align_corners: bool, scales: Any = None) -> Any:
    if not _can_override("interpolate", input):
        return PrivateSymbol.UPSAMPLE_BICUBIC.original(input, size, align_corners, scales)
    return _call_without_autocast(
        torch.ops.aten.upsample_bicubic2d, input, size, align_corners, scales
    )


def _pad_by_replication(input: Tensor, widths: Any) -> Any:
    if not _can_override("pad", input) or any(width < 0 for width in widths):
        return PrivateSymbol.REPLICATION_PAD.original(input, widths)
    return torch.ops.aten.pad(input, widths, "replicate")


def patch_decompositions() -> None:
    """Replace the decompositions. Each replacement calls the original if its group is disabled."""
    PrivateSymbol.UPSAMPLE_LINEAR.patch(_upsample_linear)
    PrivateSymbol.UPSAMPLE_BICUBIC.patch(_upsample_bicubic)
    PrivateSymbol.REPLICATION_PAD.patch(_pad_by_replication)
