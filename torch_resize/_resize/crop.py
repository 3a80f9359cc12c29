"""Crops one box from each sample and resizes all crops to the same size."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.args import Ints, check_tensor, expand_per_axis, parse_ints
from torch_resize._core.axes import Layout, get_layout_letters
from torch_resize._core.options import Options, copy_to_device_as_float64, make_op_args
from torch_resize._core.specs import Rounding
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import (
    CropConvention,
    Edge,
    GradAlgorithm,
    Mode,
    NanPolicy,
    RoundingName,
)
from torch_resize._resize.calls import call_forward_op


def _count_box_axes(boxes: Tensor, input: Tensor) -> int:
    for axis_count in range(1, min(input.dim(), 4)):
        if boxes.dim() == 2 and boxes.size(1) == 2 * axis_count and boxes.size(0) == input.size(0):
            return axis_count
    raise ValueError(
        "boxes must have shape [N, 4] for N images, [N, 6] for volumes or [N, 2] for signals, got "
        f"{tuple(boxes.shape)} for an input of shape {tuple(input.shape)}"
    )


def _get_start_columns(layout: Layout | str | None, axis_count: int) -> list[int]:
    """Return, for each resized axis, the column of `boxes` that holds its start coordinate."""
    if layout is None:
        return list(range(axis_count - 1, -1, -1))
    letters = [letter for letter in get_layout_letters(layout) if letter in "WHD"]
    box_order = [letter for letter in "WHD" if letter in letters]
    return [box_order.index(letter) for letter in letters]


def check_crop_convention(convention: object, mode: object) -> None:
    if convention is not None and (convention not in ("pillow", "pillow12") or mode == "nearest"):
        raise ValueError(
            "convention must be None, or pillow or pillow12 in a weighted mode, got "
            f"{convention!r} with mode={mode!r}"
        )


@mark_fx_leaf
def crop_and_resize(
    input: Tensor,
    boxes: Tensor,
    size: Ints,
    *,
    mode: Mode = "linear",
    antialias: bool = False,
    layout: Layout | str | None = None,
    dims: int | Sequence[int] | None = None,
    edge: Edge = "clamp",
    fill: complex | None = None,
    cubic_coefficient: float = -0.75,
    nan_policy: NanPolicy = "propagate",
    alpha_dim: int | None = None,
    convention: CropConvention | None = None,
    rounding: Rounding | RoundingName = "round_prefer_ceil",
    grad_algorithm: GradAlgorithm = "segmented",
    out: Tensor | None = None,
) -> Tensor:
    """Crop one box from each sample and resize it to ``size``.

    The keyword arguments are those of :func:`resize`, except as noted for ``convention``.

    Args:
        input: A batch with the samples on axis 0. Without ``layout`` or ``dims``, the last axes are
            resized.
        boxes: A row ``(x0, y0, x1, y1)`` for each sample, in pixel edge coordinates, so that
            ``(0, 0, W, H)`` is the full image. A row is ``(x0, x1)`` in 1-D and
            ``(x0, y0, z0, x1, y1, z1)`` in 3-D. x runs along the W of ``layout``, or else along the
            last resized axis. ``x0 > x1`` flips the axis. The boxes are read on the device of
            ``input``, without synchronizing unless ``edge`` is ``"reflect"``, ``"symmetric"`` or
            ``"periodic"``.
        size: The output lengths, in the order of the axes.
        convention: ``"pillow"`` or ``"pillow12"``, to match ``Image.resize(box=...)``. Not in
            nearest mode.

    Returns:
        ``out``, or a new tensor that holds the resized crop of each sample.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If the shape of ``boxes`` does not match the batch size and the resized axes, or
            an option is invalid.

    Example:
        >>> rows = torch.tensor([[0, 1, 2, 3], [4, 5, 6, 7]])
        >>> boxes = torch.tensor([[1, 3], [4, 0]])
        >>> tr.crop_and_resize(rows, boxes, 4, mode="nearest").tolist()
        [[1, 1, 2, 2], [7, 6, 5, 4]]
    """
    check_tensor(input, "input")
    check_tensor(boxes, "boxes")
    check_crop_convention(convention, mode)
    options = Options(
        mode=mode, antialias=antialias, layout=layout, dims=dims, edge=edge, fill=fill,
        cubic_coefficient=cubic_coefficient, convention=convention, rounding=rounding,
        grad_algorithm=grad_algorithm, nan_policy=nan_policy, alpha_dim=alpha_dim,
    )  # fmt: skip
    axis_count = _count_box_axes(boxes, input)
    lengths = parse_ints(size, "size")
    if layout is None and dims is None:
        size = expand_per_axis(lengths, size, axis_count, "size")
    args = make_op_args(options, input, size)
    if len(args.dims) != axis_count or 0 in args.dims:
        raise ValueError(
            f"boxes has edges for {axis_count} axes after the batch axis, but the resized axes are "
            f"{list(args.dims)}"
        )
    coordinates = copy_to_device_as_float64(boxes, "boxes", options, axis_count, input)
    assert coordinates is not None
    # Indexing with the list of columns would copy that list from the host to the device.
    coordinates = torch.stack(
        [coordinates[:, column::axis_count] for column in _get_start_columns(layout, axis_count)], 2
    )
    args = args._replace(
        rules=specs.convert_to_crop_specs(args.rules, axis_count),
        scale=coordinates[:, 1],
        offset=coordinates[:, 0],
    )
    return call_forward_op(options, args, input, out)
