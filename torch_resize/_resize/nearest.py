"""Nearest-neighbor resize, its gradient and its index map."""

from collections.abc import Sequence
from typing import Unpack

import torch
from torch import Tensor

from torch_resize._core.args import Ints, parse_int
from torch_resize._core.axes import Layout
from torch_resize._core.fast_path import add_fast_path
from torch_resize._core.ops import call_op
from torch_resize._core.options import (
    NEAREST_OPTIONS,
    Options,
    Reals,
    make_op_args,
    make_options,
)
from torch_resize._core.specs import Rounding
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import GradAlgorithm, NearestConvention, NearestOptions, RoundingName
from torch_resize._resize.calls import run_backward, run_forward


# Most eager calls skip this function body: see add_fast_path().
@add_fast_path(lambda _rank, _size, /, **keywords: Options(**keywords))
def resize_nearest(
    input: Tensor,
    size: Ints | None = None,
    *,
    scale_factor: Reals | None = None,
    offset: Reals | None = None,
    layout: Layout | str | None = None,
    dims: int | Sequence[int] | None = None,
    rounding: Rounding | RoundingName = "round_prefer_ceil",
    center_result: bool = True,
    align_corners: bool = False,
    convention: NearestConvention | None = None,
    fill: complex | None = None,
    grad_algorithm: GradAlgorithm = "segmented",
    out: Tensor | None = None,
) -> Tensor:
    """Resize any axes of a tensor by nearest neighbor, copying elements bit for bit.

    On each resized axis, output ``i`` reads input index ``round((i - offset) / scale)``, clamped to
    the axis. The arithmetic is exact, so every device and dtype selects the same elements. Below,
    ``n`` is the input length of an axis and ``m`` its output length.

    Args:
        input: A dense CPU or CUDA tensor with any dtype and strides, and at most 8 axes.
        size: The output lengths: an integer for all resized axes, or one for each. Without
            ``scale_factor``, the scale is ``m / n``.
        scale_factor: The scale: a number for all resized axes, or one for each. Without ``size``,
            ``m = floor(n * scale)``. A float is interpreted as the simplest fraction that rounds to
            it. A tensor requires ``size``, is read in float64 on the device of ``input`` without
            synchronizing, and gets no gradient. Its shape is ``[axes]``, or ``[N, axes]`` for a
            scale per sample on axis 0. A negative entry in a tensor flips the axis.
        offset: The output coordinate of input index 0, in the same forms as ``scale_factor``.
        layout: A :class:`Layout`, or a string like ``"NHWC"`` that names the axes of ``input``. D,
            H and W are resized. It describes the shape, not the memory format.
        dims: The axes to resize, instead of ``layout``. With neither, a sequence as ``size`` or
            ``scale_factor`` selects the last axes. A scalar selects all axes at rank 1 or 2 and all
            but the first two at rank 4 or more, and is an error at rank 3.
        rounding: How a coordinate becomes an index: a :class:`Rounding`, or one of
            ``"round_prefer_ceil"``, ``"round_prefer_floor"``, ``"ceil"``, ``"floor"``,
            ``"round_to_even"`` and ``"round_to_odd"``.
        center_result: Selects the default ``offset``: ``(scale - 1) / 2`` if True, which aligns the
            centers of input and output, and 0 if False.
        align_corners: Whether to align the first and last elements instead, with scale
            ``(m - 1) / (n - 1)`` and offset 0. Excludes ``offset``. A ``scale_factor`` then sets
            only ``m``.
        convention: Reproduce another library's indices exactly: ``"torch"``, ``"torch_exact"``,
            ``"tf"``, ``"tf_align_corners"``, ``"tf_half_pixel"``, ``"opencv"``, ``"opencv_exact"``,
            ``"opencv4_exact"``, ``"pillow"``, ``"pillow_16bit"``, ``"scipy"`` or ``"scipy_grid"``.
            Excludes ``offset``, ``rounding``, ``center_result``, ``align_corners`` and ``fill``.
        fill: The value of outputs whose rounded index lies outside an axis. They pass no gradient
            back. With None, the index is clamped.
        grad_algorithm: ``"segmented"`` computes a deterministic gradient. ``"atomic"`` uses
            ``atomicAdd`` on CUDA, except under ``torch.use_deterministic_algorithms(True)``.
        out: A tensor with the result's shape, dtype and device to write into. It must not overlap
            itself or ``input``, and does not support autograd.

    Returns:
        ``out``, or a new dense tensor with the dtype and the stride order of ``input``.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If an argument is out of range, or two options conflict.
        IndexError: If ``dims`` is out of range.

    Example:
        >>> tr.resize_nearest(torch.arange(5), 3).tolist()
        [0, 2, 4]
        >>> tr.resize_nearest(torch.zeros(4, 6, 3), scale_factor=2, layout="HWC").shape
        torch.Size([8, 12, 3])
    """
    options = Options(
        scale_factor=scale_factor, offset=offset, layout=layout, dims=dims, rounding=rounding,
        center_result=center_result, align_corners=align_corners, convention=convention, fill=fill,
        grad_algorithm=grad_algorithm,
    )  # fmt: skip
    return run_forward(options, input, size, out)


@mark_fx_leaf
def resize_nearest_backward(
    grad_output: Tensor,
    input_size: Ints,
    *,
    out: Tensor | None = None,
    **options: Unpack[NearestOptions],
) -> Tensor:
    """Compute the gradient of :func:`resize_nearest` with respect to its input.

    Each input element gets the sum of ``grad_output`` over the outputs that read it. 16-bit floats
    are summed in float32 and rounded once; integers wrap on overflow.

    Args:
        grad_output: The gradient with respect to the result of the resize.
        input_size: The lengths of the resized axes before the resize.
        out: An optional tensor to write the gradient into. It does not support autograd.
        **options: The keyword arguments of the forward call. See :func:`resize_nearest`.

    Returns:
        ``out``, or a new tensor with the shape of the resize's input.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If an argument is out of range, or two options conflict.
        IndexError: If ``dims`` is out of range.

    Example:
        >>> tr.resize_nearest_backward(torch.ones(5), 3).tolist()
        [2.0, 1.0, 2.0]
    """
    return run_backward(make_options({**options}, NEAREST_OPTIONS), grad_output, input_size, out)


@mark_fx_leaf
def source_indices(
    n: int,
    m: int,
    *,
    scale_factor: Reals | None = None,
    offset: Reals | None = None,
    rounding: Rounding | RoundingName = "round_prefer_ceil",
    center_result: bool = True,
    align_corners: bool = False,
    convention: NearestConvention | None = None,
    device: torch.device | str | None = None,
) -> Tensor:
    """Return the input index that each output of :func:`resize_nearest` reads on one axis.

    The keyword arguments other than ``device`` are those of :func:`resize_nearest`.

    Args:
        n: The input length.
        m: The output length.
        device: The device of the result. Defaults to that of a tensor ``scale_factor`` or
            ``offset``.

    Returns:
        An int64 tensor of shape ``[m]``, or ``[N, m]`` if ``scale_factor`` or ``offset`` has a row
        for each of ``N`` samples.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If ``n`` or ``m`` is out of range, or an option is invalid.

    Example:
        >>> tr.source_indices(4, 10, align_corners=True).tolist()
        [0, 0, 1, 1, 1, 2, 2, 2, 3, 3]
    """
    for values in (scale_factor, offset):
        if device is None and isinstance(values, Tensor):
            device = values.device
    n, m = parse_int(n, "n"), parse_int(m, "m")
    device_tensor = torch.empty(0, device=device)
    options = Options(
        scale_factor=scale_factor, offset=offset, dims=0, rounding=rounding,
        center_result=center_result, align_corners=align_corners, convention=convention,
    )  # fmt: skip
    return call_op(
        "source_indices", make_op_args(options, device_tensor, m, "m", [n]), device_tensor, n
    )
