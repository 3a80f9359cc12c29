"""An integer-factor upsample and a convolution, folded into one transposed convolution.

Each kernel tap reads the same source for `scale` consecutive outputs. Summing the taps that read
the same source gives a kernel of ``dilation * (k - 1) + scale`` taps, which is applied to the input
without upsampling it.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_resize._core.args import (
    check_shape,
    check_tensor,
    expand_per_axis,
    lookup_choice,
    parse_int,
    parse_ints,
)
from torch_resize._core.cache import memoize
from torch_resize._core.fractions import list_entries, parse_integer_factor
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._fused.add_cat import resize_add
from torch_resize._resize.nearest import resize_nearest

CONV_FUNCTIONS: Any = (torch.conv1d, torch.conv2d, torch.conv3d)
_CONV_TRANSPOSE_FUNCTIONS: Any = (
    torch.conv_transpose1d,
    torch.conv_transpose2d,
    torch.conv_transpose3d,
)


class Geometry(NamedTuple):
    """The shape of an upsample and its convolution. Each list has an entry per spatial axis."""

    kernel: list[int]
    scale: list[int]
    dilation: list[int]
    padding: list[int] | None  # None for "same" with an even extent, which pads asymmetrically.
    groups: int
    extents: list[int]  # The distance from the first tap to the last.
    min_lengths: list[int]  # The minimum input lengths that give a nonempty result.

    def is_pointwise(self) -> bool:
        """Whether the convolution is 1x1 without padding, and so can run before the upsample."""
        return max(self.kernel) == 1 and self.padding == [0] * len(self.kernel)

    def get_folded_kernel_size(self) -> list[int]:
        return [extent + s for extent, s in zip(self.extents, self.scale, strict=True)]


def _parse_integer_factors(scale_factor: Any, axis_count: int) -> list[int]:
    factors = [
        parse_integer_factor(factor, "scale_factor")
        for factor in list_entries(scale_factor, "scale_factor")
    ]
    return expand_per_axis(factors, scale_factor, axis_count, "scale_factor")


def _parse_ints_with_minimum(minimum: int, values: Any, axis_count: int, name: str) -> list[int]:
    integers = expand_per_axis(parse_ints(values, name), values, axis_count, name)
    if min(integers) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {values!r}")
    return integers


@memoize
def make_geometry(
    kernel: Sequence[int], scale_factor: Any, padding: Any, dilation: Any, groups: Any
) -> Geometry:
    axis_count = len(kernel)
    kernel, scale = [int(k) for k in kernel], _parse_integer_factors(scale_factor, axis_count)
    dilations = _parse_ints_with_minimum(1, dilation, axis_count, "dilation")
    extents = [d * (k - 1) for d, k in zip(dilations, kernel, strict=True)]
    pad_widths: list[int] | None
    if not isinstance(padding, str):
        pad_widths = _parse_ints_with_minimum(0, padding, axis_count, "padding")
    elif lookup_choice(padding, {"same": True, "valid": False}, "padding"):
        pad_widths = (
            None if any(extent % 2 for extent in extents) else [extent // 2 for extent in extents]
        )
    else:
        pad_widths = [0] * axis_count
    min_lengths = [
        1 if pad_widths is None else (extents[a] - 2 * pad_widths[a]) // scale[a] + 1
        for a in range(axis_count)
    ]
    groups = _parse_ints_with_minimum(1, parse_int(groups, "groups"), 1, "groups")[0]
    return Geometry(kernel, scale, dilations, pad_widths, groups, extents, min_lengths)


def _check_tensors(input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> None:
    axis_count, groups = len(geometry.kernel), geometry.groups
    if (
        input.dim() not in (axis_count + 1, axis_count + 2)
        or input.size(-axis_count - 1) != weight.size(1) * groups
    ):
        raise ValueError(
            f"input must have {weight.size(1) * groups} channels and {axis_count} spatial axes "
            f"for this weight and groups={groups}, got shape {tuple(input.shape)}"
        )
    if weight.size(0) % groups != 0:
        raise ValueError(f"groups must divide the {weight.size(0)} output channels, got {groups}")
    if bias is not None:
        check_tensor(bias, "bias")
        check_shape(bias, weight.shape[:1], "bias")
    for name, tensor in (("weight", weight), ("bias", bias)):
        if tensor is None:
            continue
        if tensor.device != input.device:
            raise ValueError(f"{name} must be on {input.device} like input, got {tensor.device}")
        if tensor.dtype != input.dtype and not torch.is_autocast_enabled(input.device.type):
            raise TypeError(f"{name} must be {input.dtype} like input, got {tensor.dtype}")
    lengths = input.shape[-axis_count:]
    if any(lengths[axis] < geometry.min_lengths[axis] for axis in range(axis_count)):
        raise ValueError(
            f"input must be at least {geometry.min_lengths} long for this kernel and padding, "
            f"got shape {tuple(input.shape)}"
        )


def upsample_nearest(input: Tensor, scale: Sequence[int]) -> Tensor:
    return resize_nearest(input, scale_factor=scale)


def compute_unfused_convolution(
    input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry
) -> Tensor:
    convolve = CONV_FUNCTIONS[len(geometry.kernel) - 1]
    padding = "same" if geometry.padding is None else geometry.padding
    if geometry.is_pointwise():
        return upsample_nearest(
            convolve(input, weight, bias, groups=geometry.groups), geometry.scale
        )
    upsampled = upsample_nearest(input, geometry.scale)
    result: Tensor = convolve(
        upsampled, weight, bias, 1, padding, geometry.dilation, geometry.groups
    )
    return result


def _rescale_for_float16(input: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
    """Round a float32 kernel to float16, which a sum of finite weights could overflow.

    Each input channel is multiplied, and its weights divided, by the factor by which those weights
    exceed 2^15. That factor is usually 1.
    """
    max_magnitudes = torch.linalg.vector_norm(kernel.detach().flatten(1), torch.inf, dim=1)
    factors = (max_magnitudes * 2**-15).clamp(min=1).nan_to_num(1, 1).half()
    factors = factors.view(-1, *[1] * (kernel.dim() - 2))
    return input * factors, (kernel / factors[:, None]).half()


def convolve_transposed(
    input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry
) -> Tensor:
    """Fold `weight` with one matrix product and convolve. The folded kernel is never cached."""
    assert geometry.padding is not None
    device_type = input.device.type
    is_autocast = torch.is_autocast_enabled(device_type) and weight.dtype != torch.float64
    is_float16 = (
        torch.get_autocast_dtype(device_type) if is_autocast else weight.dtype
    ) == torch.half
    sum_dtype = torch.float32 if is_float16 else weight.dtype
    matrix = None
    for s, d, extent, tap_count in zip(
        geometry.scale,
        geometry.dilation,
        geometry.extents,
        geometry.get_folded_kernel_size(),
        strict=True,
    ):
        first_taps = torch.arange(extent, -1, -d, device=weight.device)[:, None]
        offsets = torch.arange(tap_count, device=weight.device) - first_taps
        is_summed = ((offsets >= 0) & (offsets < s)).to(sum_dtype)
        matrix = is_summed if matrix is None else torch.kron(matrix, is_summed)
    assert matrix is not None
    grouped_weight = weight.unflatten(0, (geometry.groups, -1)).transpose(1, 2)
    with torch.autocast(device_type, enabled=False) if is_autocast else contextlib.nullcontext():
        kernel = grouped_weight.reshape(-1, matrix.size(0)).to(sum_dtype) @ matrix
    kernel = kernel.view(-1, grouped_weight.size(2), *geometry.get_folded_kernel_size())
    if is_float16:
        input, kernel = _rescale_for_float16(input, kernel)
    if weight.stride(1) < weight.stride(-1):  # A channels_last weight sets the result's format.
        kernel = kernel.movedim(1, -1).contiguous().movedim(-1, 1)
    padding = [extent - p for extent, p in zip(geometry.extents, geometry.padding, strict=True)]
    conv_transpose = _CONV_TRANSPOSE_FUNCTIONS[len(geometry.kernel) - 1]
    result: Tensor = conv_transpose(
        input, kernel, bias, geometry.scale, padding, 0, geometry.groups
    )
    return result


def compute_folded_convolution(
    input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry
) -> Tensor:
    assert geometry.padding is not None
    if not torch.compiler.is_compiling():
        # Allocate the result's shape first, so that an out-of-memory error precedes the fold.
        axes = zip(geometry.scale, geometry.extents, geometry.padding, strict=True)
        lengths = [
            input.size(k) * s + 2 * p - extent
            for k, (s, extent, p) in enumerate(axes, -len(geometry.scale))
        ]
        input.new_empty(*input.shape[: -len(lengths) - 1], weight.size(0), *lengths)
    # On CUDA ATen adds the bias in a second pass. resize_add() does that in half the time.
    conv_bias, deferred_bias = (None, bias) if input.is_cuda else (bias, None)
    result = convolve_transposed(input, weight, conv_bias, geometry)
    if deferred_bias is None:
        return result
    axis_count = len(geometry.kernel)
    shape = [*[1] * (result.dim() - axis_count - 1), -1, *[1] * axis_count]
    return resize_add(
        deferred_bias.to(result.dtype).view(shape), result, dims=list(range(-axis_count, 0))
    )


def can_fold_upsample(input: Tensor, geometry: Geometry) -> bool:
    if geometry.padding is None or not (input.is_floating_point() or input.is_complex()):
        return False
    for s, d, extent, p in zip(
        geometry.scale, geometry.dilation, geometry.extents, geometry.padding, strict=True
    ):
        # With dilation > scale the folded kernel contains zeros, which turn infinities into NaN.
        if p > extent or (extent > 0 and d > s):
            return False
    return True


def _may_reach_minimum(value: int, minimum: int) -> bool:
    """Return value >= minimum, assuming True for a symbolic `value` to avoid adding a guard."""
    if not torch.compiler.is_compiling() and type(value) is int:
        return value >= minimum
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return not statically_known_true(value < minimum)


def is_fold_profitable(input: Tensor, weight: Tensor, geometry: Geometry) -> bool:
    """Whether folding is faster, by measured thresholds on shapes and device (deterministic)."""
    multiply_ratio = (
        math.prod(geometry.scale)
        * math.prod(geometry.kernel)
        / math.prod(geometry.get_folded_kernel_size())
    )
    if multiply_ratio < 1.5 or max(geometry.kernel) == 1:
        return False
    channel_count = min(weight.size(0) // geometry.groups, weight.size(1))
    pixel_count = input.numel() // (weight.size(1) * geometry.groups)
    if input.is_cuda:
        # cuDNN's strided kernels need channel_count >= 128 to be efficient, and the fold costs
        # about 20 kernel launches.
        return channel_count >= 128 and _may_reach_minimum(
            pixel_count, max(4096, 2**34 // weight.numel())
        )
    # Folding reads `weight` several times, which pixel_count < 1024 does not amortize.
    return channel_count >= 16 and _may_reach_minimum(pixel_count, 1024)


@mark_fx_leaf
def upsample_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    scale_factor: int | Sequence[int] = 2,
    padding: str | int | Sequence[int] = "same",
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """Upsample by repeating each element, then convolve with stride 1.

    For large enough shapes, both run as one transposed convolution on ``input``. Its folded weights
    are rounded once more, which about doubles the error in float16 and bfloat16.

    Args:
        input: A tensor of shape ``[N, C, ...]`` or ``[C, ...]``.
        weight: The weight of ``F.conv1d``, ``F.conv2d`` or ``F.conv3d``. Its rank determines the
            number of spatial axes.
        bias: An optional bias with one entry for each output channel.
        scale_factor: The integer repeat count for all spatial axes, or one for each.
        padding: The zero padding of the upsampled tensor: ``"same"``, ``"valid"`` or widths.
        dilation: The spacing between kernel taps, in the upsampled tensor.
        groups: The number of channel groups, as in ``F.conv2d``.

    Returns:
        The convolution of the upsampled tensor.

    Raises:
        TypeError: If an argument has the wrong type, or the dtypes differ outside autocast.
        ValueError: If the shapes or devices do not match, or an argument is out of range.

    Example:
        >>> tr.upsample_conv(torch.tensor([[[1.0, 2.0]]]), torch.ones(1, 1, 3)).tolist()
        [[[2.0, 4.0, 5.0, 4.0]]]
    """
    check_tensor(input, "input")
    check_tensor(weight, "weight")
    if not 3 <= weight.dim() <= 5 or weight.numel() == 0:
        raise ValueError(
            f"weight must have 3 to 5 axes, none empty, got shape {tuple(weight.shape)}"
        )
    geometry = make_geometry(weight.shape[2:], scale_factor, padding, dilation, groups)
    _check_tensors(input, weight, bias, geometry)
    implementation = (
        compute_folded_convolution
        if is_fold_profitable(input, weight, geometry) and can_fold_upsample(input, geometry)
        else compute_unfused_convolution
    )
    return implementation(input, weight, bias, geometry)
