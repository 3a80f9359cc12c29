"""grid_sample() and warp_affine()."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from torch_resize._core.args import (
    Ints,
    check_tensor,
    expand_per_axis,
    lookup_choice,
    parse_bool,
    parse_shape,
)
from torch_resize._core.specs import ALGORITHMS
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import GradAlgorithm, WarpCoordinates, WarpMode, WarpPadding
from torch_resize._warp.calls import (
    WarpArgs,
    call_warp,
    count_spatial_axes,
    get_grid_size,
    is_channels_last,
    make_fill_tensor,
)

type WarpFill = complex | Sequence[complex] | Tensor

# Maps the public mode names to the mode names of the ops.
_MODES = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
}
_PADDINGS = {
    "zeros": "constant",
    "border": "clamp_to_edge",
    "reflection": "symmetric",
    "circular": "periodic",
}
_COORDINATES = {name: name for name in ("normalized", "pixel", "displacement")}


def _parse_padding(padding_mode: Any, fill: Any, input: Tensor) -> tuple[str, Tensor | None]:
    padding = lookup_choice(padding_mode, _PADDINGS, "padding_mode")
    fill_tensor = make_fill_tensor(fill, input)
    if fill_tensor is not None and padding != "constant":
        raise ValueError(
            f"fill must be 0 unless padding_mode is 'zeros', got fill={fill!r} and "
            f"padding_mode={padding_mode!r}"
        )
    return padding, fill_tensor


@mark_fx_leaf
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: WarpMode = "bilinear",
    padding_mode: WarpPadding = "zeros",
    align_corners: bool | None = None,
    *,
    coordinates: WarpCoordinates = "normalized",
    fill: WarpFill = 0,
    grad_algorithm: GradAlgorithm = "segmented",
) -> Tensor:
    """Sample ``input`` at the coordinates in ``grid``, like ``F.grid_sample``.

    The gradients of ``input`` and ``grid`` are deterministic. Second derivatives and forward mode
    raise; ``F.grid_sample`` under :func:`enable` has them.

    Args:
        input: A tensor of shape ``[N, C, H, W]`` or ``[N, C, D, H, W]``. It is floating point or
            uint8, or has any dtype in nearest mode.
        grid: Floating-point ``(x, y)`` of shape ``[N, H_out, W_out, 2]``, or ``(x, y, z)`` of shape
            ``[N, D_out, H_out, W_out, 3]``. Its batch size may be 1. Coordinates are computed in
            float64 for a float64 input, and otherwise in float32.
        mode: ``"nearest"``, ``"bilinear"`` or ``"bicubic"``, in 2-D and 3-D alike. ``"linear"``,
            ``"trilinear"`` and ``"cubic"`` are aliases.
        padding_mode: ``"zeros"``, ``"border"``, ``"reflection"`` or ``"circular"``.
        align_corners: Whether the bounds of ``input`` are the centers of its edge pixels instead of
            their outer edges, for normalized coordinates and for reflection. None means False.
        coordinates: ``"normalized"`` maps the bounds to -1 and 1. With ``"pixel"``, pixel ``i`` has
            its center at ``i``. ``"displacement"`` adds the output's own index to such a value.
        fill: The value outside ``input`` for ``padding_mode="zeros"``: one number, or one for each
            channel.
        grad_algorithm: ``"atomic"`` lets CUDA add a float32 or float64 input's gradient in an
            unspecified order, unless deterministic algorithms are on.

    Returns:
        A tensor of shape ``[N, C, *grid.shape[1:-1]]``, with the dtype and the memory format of
        ``input``. uint8 is rounded to nearest and saturated.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.

    Example:
        >>> x = torch.tensor([[[[0.0, 10.0, 20.0]]]])
        >>> flow = torch.tensor([0.5, 0.0]).expand(1, 1, 3, 2)
        >>> tr.grid_sample(x, flow, padding_mode="border", coordinates="displacement").tolist()
        [[[[5.0, 15.0, 20.0]]]]
    """
    size = get_grid_size(grid, count_spatial_axes(input))
    padding, fill_tensor = _parse_padding(padding_mode, fill, input)
    kind = lookup_choice(coordinates, _COORDINATES, "coordinates")
    if align_corners is not None and parse_bool(align_corners, "align_corners"):
        padding = "reflect" if padding == "symmetric" else padding
        kind = "normalized_corners" if kind == "normalized" else kind
    lookup_choice(grad_algorithm, ALGORITHMS, "grad_algorithm")
    op_mode = lookup_choice(mode, _MODES, "mode")
    args = WarpArgs(size, op_mode, padding, kind, grad_algorithm, is_channels_last(input))
    return call_warp(input, grid, fill_tensor, args)


@mark_fx_leaf
def warp_affine(
    input: Tensor,
    matrix: Tensor,
    size: Ints | None = None,
    *,
    mode: WarpMode = "bilinear",
    padding_mode: WarpPadding = "zeros",
    fill: WarpFill = 0,
) -> Tensor:
    """Apply an affine transform to ``input``, without storing a grid.

    The gradients of ``input`` and ``matrix`` are deterministic.

    Args:
        input: See :func:`grid_sample`.
        matrix: Floating-point matrices of shape ``[N, 2, 3]`` or ``[N, 3, 4]``. One matrix for all
            samples has batch size 1, or no batch axis. A matrix maps an output's ``(x, y[, z], 1)``
            to the input, and pixel ``i`` has its center at ``i`` in both.
        size: The result's ``(H, W)`` or ``(D, H, W)``, or one length for all axes. Defaults to
            that of ``input``.
        mode: See :func:`grid_sample`.
        padding_mode: See :func:`grid_sample`. Reflection is about the outer edges of ``input``.
        fill: See :func:`grid_sample`.

    Returns:
        A tensor of shape ``[N, C, *size]``, with the dtype and the memory format of ``input``.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shapes or devices do not match, or an option is invalid.

    Example:
        >>> mask = torch.tensor([[[[1, 2, 3]]]])
        >>> shift = torch.tensor([[1.0, 0.0, -1.0], [0.0, 1.0, 0.0]])
        >>> tr.warp_affine(mask, shift, mode="nearest", fill=255).tolist()
        [[[[255, 1, 2]]]]
    """
    axis_count = count_spatial_axes(input)
    check_tensor(matrix, "matrix")
    if matrix.dim() not in (2, 3) or matrix.shape[-2:] != (axis_count, axis_count + 1):
        raise ValueError(
            f"matrix must have shape [N, {axis_count}, {axis_count + 1}] or "
            f"[{axis_count}, {axis_count + 1}], got {tuple(matrix.shape)}"
        )
    if size is None:
        lengths = list(input.shape[2:])
    else:
        lengths = expand_per_axis(parse_shape(size, "size"), size, axis_count, "size")
    padding, fill_tensor = _parse_padding(padding_mode, fill, input)
    op_mode = lookup_choice(mode, _MODES, "mode")
    args = WarpArgs(lengths, op_mode, padding, "affine", "segmented", is_channels_last(input))
    return call_warp(input, matrix if matrix.dim() == 3 else matrix[None], fill_tensor, args)
