"""MPSGraph's sampleGrid."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from torch_resize._core.args import call_with_renamed_errors, lookup_member, parse_bool
from torch_resize._core.axes import Layout, get_layout_letters
from torch_resize._core.ops import get_accumulation_dtype
from torch_resize._core.specs import PAD_MODES, ROUNDINGS, PadMode, Rounding
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import RoundingName
from torch_resize._warp.calls import (
    WarpArgs,
    call_warp,
    count_spatial_axes,
    get_grid_size,
    is_channels_last,
    make_fill_tensor,
)
from torch_resize._warp.coordinates import make_index_grid, unnormalize_grid
from torch_resize.compat.mps._graph_resize import ResizeMode, make_mode_options

# `x - x.floor()` is exact, while `x + 0.5` may round up to an integer.
_ROUNDING_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_ceil": lambda x: x.floor() + (x - x.floor() >= 0.5),
    "round_prefer_floor": lambda x: x.ceil() - (x.ceil() - x >= 0.5).to(x.dtype),
    "ceil": torch.ceil,
    "floor": torch.floor,
    "round_to_even": torch.round,
    "round_to_odd": lambda x: torch.where(x.frac().abs() == 0.5, 2 * x - x.round(), x.round()),
}


def _parse_rounding(sampling_mode: Any, rounding: Any) -> str | None:
    """Return the name of the rounding mode, or None for bilinear sampling."""
    if (sampling_mode is None) == (rounding is None):
        raise ValueError(
            "exactly one of sampling_mode and nearest_rounding_mode must be specified, got "
            f"sampling_mode={sampling_mode!r} and nearest_rounding_mode={rounding!r}"
        )
    if rounding is not None:
        return list(ROUNDINGS)[lookup_member(rounding, ROUNDINGS, "nearest_rounding_mode")]
    options = call_with_renamed_errors({"mode": "sampling_mode"}, make_mode_options, sampling_mode)
    return "round_prefer_ceil" if options["mode"] == "nearest" else None


def _parse_padding(padding_mode: Any, constant_value: Any, input: Tensor) -> tuple[str, Any]:
    padding = list(PAD_MODES)[lookup_member(padding_mode, PAD_MODES, "padding_mode")]
    if padding == "anti_periodic":
        raise ValueError(f"padding_mode must not be anti_periodic, got {padding_mode!r}")
    fill = make_fill_tensor(constant_value, input, "constant_value")
    return "constant" if padding == "zero" else padding, fill if padding == "constant" else None


def _compute_pixel_coordinates(
    grid: Tensor, input: Tensor, is_normalized: bool, is_relative: bool, align_corners: bool
) -> Tensor:
    input_size, output_size = input.shape[2:], grid.shape[1:3]
    if not is_relative:
        if is_normalized:
            return unnormalize_grid(grid, input_size, align_corners)
        return grid if align_corners else grid - 0.5
    indices = make_index_grid(output_size, grid)
    components = []
    for axis, (n, m) in enumerate(zip(input_size[::-1], output_size[::-1], strict=True)):
        index, extent = indices[..., axis], n - 1 if align_corners else n
        base = index * extent / max(m - 1, 1) if align_corners else (index + 0.5) * n / m - 0.5
        components.append(base + grid[..., axis] * (extent / 2 if is_normalized else 1))
    return torch.stack(components, -1)


@mark_fx_leaf
def sample_grid(
    source: Tensor,
    coordinates: Tensor,
    *,
    layout: Layout | str,
    normalize_coordinates: bool,
    relative_coordinates: bool,
    align_corners: bool,
    padding_mode: PadMode | str,
    sampling_mode: ResizeMode | Literal["nearest", "bilinear"] | None = None,
    nearest_rounding_mode: Rounding | RoundingName | None = None,
    constant_value: float = 0,
) -> Tensor:
    """Sample ``source`` at ``coordinates``, following MPSGraph's documented rules for sampleGrid.

    Both tensors get deterministic gradients.

    Args:
        source: A tensor with four axes.
        coordinates: Floating-point ``(x, y)`` of shape ``[N, H_out, W_out, 2]``.
        layout: ``NCHW`` or ``NHWC``, for ``source`` and the result.
        normalize_coordinates: Whether ``source`` spans -1 to 1. Otherwise the unit is one of its
            pixels, and it starts at 0.
        relative_coordinates: Whether each value is an offset from the position that
            :func:`resize` would sample for that output, with the same ``align_corners``.
        align_corners: Whether ``source`` starts and ends at the centers of its edge pixels instead
            of their outer edges.
        padding_mode: A :class:`PadMode` other than ``anti_periodic``. It applies to each tap.
        sampling_mode: Bilinear, or nearest with ``round_prefer_ceil``.
        nearest_rounding_mode: Selects nearest sampling with this rounding, in place of
            ``sampling_mode``.
        constant_value: The value outside ``source`` for constant padding.

    Returns:
        A tensor with the dtype and layout of ``source``, and the height and width of
        ``coordinates``.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.

    Example:
        >>> source, points = torch.tensor([[[[0.0, 8.0]]]]), torch.tensor([[[[0.25, 0.0]]]])
        >>> tr.compat.mps.sample_grid(
        ...     source, points, layout="NCHW", normalize_coordinates=False,
        ...     relative_coordinates=False, align_corners=True, padding_mode="clamp_to_edge",
        ...     sampling_mode="bilinear",
        ... ).item()
        2.0
    """
    if count_spatial_axes(source, "source") != 2:
        raise ValueError(f"source must have 4 axes, got shape {tuple(source.shape)}")
    letters = get_layout_letters(layout)
    if letters not in ("NCHW", "NHWC"):
        raise ValueError(f"layout must be NCHW or NHWC, got {layout!r}")
    size = get_grid_size(coordinates, 2, "coordinates")
    if not coordinates.is_floating_point():
        raise TypeError(f"coordinates must be floating point, got {coordinates.dtype}")
    input = source if letters == "NCHW" else source.movedim(-1, 1)
    rounding = _parse_rounding(sampling_mode, nearest_rounding_mode)
    padding, fill = _parse_padding(padding_mode, constant_value, input)
    pixels = _compute_pixel_coordinates(
        coordinates.to(get_accumulation_dtype(source)),
        input,
        parse_bool(normalize_coordinates, "normalize_coordinates"),
        parse_bool(relative_coordinates, "relative_coordinates"),
        parse_bool(align_corners, "align_corners"),
    )
    if rounding is not None:
        pixels = _ROUNDING_FUNCTIONS[rounding](pixels)
    mode = "linear" if rounding is None else "nearest"
    args = WarpArgs(size, mode, padding, "pixel", "segmented", is_channels_last(input))
    names = {"input": "source", "grid": "coordinates"}
    result = call_with_renamed_errors(names, call_warp, input, pixels, fill, args)
    return result if letters == "NCHW" else result.movedim(1, -1)
