"""Resize in every mode, its gradient and its weights."""

from collections.abc import Sequence
from typing import Any, Unpack

import torch
from torch import Tensor

from torch_resize._core.args import Ints, call_with_renamed_errors, parse_int
from torch_resize._core.axes import Layout
from torch_resize._core.fast_path import add_fast_path
from torch_resize._core.options import Options, Reals, make_options
from torch_resize._core.specs import Rounding
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import (
    Convention,
    Edge,
    GradAlgorithm,
    LinearOptions,
    Mode,
    NanPolicy,
    RoundingName,
)
from torch_resize._resize.calls import run_backward, run_forward


# Most eager calls skip this function body: see add_fast_path().
@add_fast_path(lambda _rank, _size, /, *, mode="linear", **keywords: Options(mode=mode, **keywords))
def resize(
    input: Tensor,
    size: Ints | None = None,
    *,
    mode: Mode = "linear",
    antialias: bool = False,
    scale_factor: Reals | None = None,
    offset: Reals | None = None,
    layout: Layout | str | None = None,
    dims: int | Sequence[int] | None = None,
    center_result: bool = True,
    align_corners: bool = False,
    edge: Edge = "clamp",
    fill: complex | None = None,
    cubic_coefficient: float = -0.75,
    nan_policy: NanPolicy = "propagate",
    alpha_dim: int | None = None,
    convention: Convention | None = None,
    rounding: Rounding | RoundingName = "round_prefer_ceil",
    grad_algorithm: GradAlgorithm = "segmented",
    out: Tensor | None = None,
) -> Tensor:
    """Resize any axes of a tensor with an interpolation filter.

    On each resized axis, output ``i`` lies at ``x = (i - offset) / scale`` and is a weighted mean
    of the input elements around it. Sums are accumulated in float32 or wider and rounded once. The
    result and the gradient are deterministic.

    Args:
        input: A dense floating-point, complex, uint8, uint16 or int16 tensor with any strides.
            Nearest mode supports any dtype.
        size: See :func:`resize_nearest`.
        mode: The filter. Every mode works on any number of axes. ``"linear"`` (also ``"bilinear"``,
            ``"trilinear"``); ``"cubic"`` (also ``"bicubic"``); ``"lanczos3"`` (also ``"lanczos"``),
            ``"lanczos4"`` or ``"lanczos5"``; ``"area"``, which weights each input element by its
            overlap with the output element; ``"inter-area"``, which requires
            ``convention="torch"``; ``"box"``; ``"hamming"``; or ``"nearest"``, which is
            :func:`resize_nearest`.
        antialias: Whether to widen the filter by ``1 / scale`` on a downsampled axis. Not in
            nearest mode.
        scale_factor: See :func:`resize_nearest`. Outside nearest mode, a tensor must not require a
            gradient.
        offset: See :func:`resize_nearest`. Outside nearest mode, a tensor must not require a
            gradient.
        layout: See :func:`resize_nearest`.
        dims: See :func:`resize_nearest`.
        center_result: See :func:`resize_nearest`.
        align_corners: See :func:`resize_nearest`.
        edge: How to handle a filter tap outside the axis. ``"clamp"`` reads the first or last
            element. ``"renormalize"`` drops the tap and rescales the other weights to sum to 1.
            ``"reflect"``, ``"symmetric"`` and ``"periodic"`` extend the axis as
            :func:`~torch_resize.shape.pad` does, and read a tensor ``scale_factor`` or ``offset``
            on the host. Not in nearest mode.
        fill: The value of outputs whose ``x`` lies outside ``[-1/2, n - 1/2)`` on any axis, where
            ``n`` is the input length.
        cubic_coefficient: The parameter of Keys' cubic kernel, from -16 to 16. Not in nearest mode.
        nan_policy: ``"propagate"`` gives NaN for each output with a NaN tap. ``"omit"`` drops such
            taps and rescales the other weights to sum to 1, and gives NaN where their sum is 0.
            Not in nearest mode.
        alpha_dim: The channel axis, if its last entry is alpha. The other channels are multiplied
            by alpha, resized, and divided by the resized alpha. Not in nearest mode.
        convention: Use another library's coordinates and filter: ``"torch"``, ``"pillow"``,
            ``"pillow12"``, ``"opencv"``, ``"opencv_exact"``, ``"tf"``, ``"tf_align_corners"`` or
            ``"tf_half_pixel"``. For uint8, most modes of Pillow and PyTorch and the linear modes of
            OpenCV then give that library's exact bytes. Excludes ``edge``, ``fill``,
            ``cubic_coefficient``, ``offset`` and ``center_result``, and also ``align_corners``
            except for ``"torch"`` in linear and cubic mode. Nearest mode uses the conventions of
            :func:`resize_nearest`.
        rounding: Nearest mode only. See :func:`resize_nearest`.
        grad_algorithm: Nearest mode only. See :func:`resize_nearest`.
        out: See :func:`resize_nearest`.

    Returns:
        ``out``, or a new dense tensor with the dtype and the stride order of ``input``.

    Raises:
        TypeError: If an argument has the wrong type, or ``mode`` does not support the dtype.
        ValueError: If an argument is out of range, or two options conflict.
        IndexError: If ``dims`` is out of range.

    Example:
        >>> tr.resize(torch.tensor([0.0, 4.0]), 4).tolist()
        [0.0, 1.0, 3.0, 4.0]
        >>> tr.resize(torch.rand(2, 3, 8, 8), (4, 6), mode="cubic", antialias=True).shape
        torch.Size([2, 3, 4, 6])
    """
    options = Options(
        mode=mode, antialias=antialias, scale_factor=scale_factor, offset=offset, layout=layout,
        dims=dims, rounding=rounding, center_result=center_result, align_corners=align_corners,
        convention=convention, edge=edge, fill=fill, cubic_coefficient=cubic_coefficient,
        grad_algorithm=grad_algorithm, nan_policy=nan_policy, alpha_dim=alpha_dim,
    )  # fmt: skip
    return run_forward(options, input, size, out)


@mark_fx_leaf
def resize_backward(
    grad_output: Tensor,
    input_size: Ints,
    *,
    mode: Mode = "linear",
    out: Tensor | None = None,
    **options: Unpack[LinearOptions],
) -> Tensor:
    """Compute the gradient of :func:`resize` with respect to its input.

    This multiplies ``grad_output`` by the transpose of the forward pass's weight matrix.

    Args:
        grad_output: The gradient with respect to the result of the resize.
        input_size: The lengths of the resized axes before the resize.
        mode: The mode of the forward call.
        out: An optional tensor to write the gradient into. It does not support autograd.
        **options: The other keyword arguments of the forward call. See :func:`resize`.
            ``nan_policy="omit"`` and ``alpha_dim`` are errors, since their gradient depends on the
            input. Use autograd for them.

    Returns:
        ``out``, or a new tensor with the shape of the resize's input.

    Raises:
        TypeError: If an argument has the wrong type or dtype.
        ValueError: If an argument is out of range, or two options conflict.
        IndexError: If ``dims`` is out of range.

    Example:
        >>> tr.resize_backward(torch.tensor([4.0, 4.0, 0.0, 0.0]), 2).tolist()
        [7.0, 1.0]
    """
    return run_backward(make_options({**options, "mode": mode}), grad_output, input_size, out)


@mark_fx_leaf
def resize_weights(
    n: int,
    m: int,
    *,
    mode: Mode = "linear",
    antialias: bool = False,
    scale_factor: Reals | None = None,
    offset: Reals | None = None,
    center_result: bool = True,
    align_corners: bool = False,
    edge: Edge = "clamp",
    fill: complex | None = None,
    cubic_coefficient: float = -0.75,
    convention: Convention | None = None,
    rounding: Rounding | RoundingName = "round_prefer_ceil",
    device: torch.device | str | None = None,
) -> Tensor:
    """Return the matrix by which :func:`resize` multiplies one axis.

    The keyword arguments other than ``device`` are those of :func:`resize`.

    Args:
        n: The input length.
        m: The output length.
        device: The device of the result. Defaults to that of a tensor ``scale_factor`` or
            ``offset``.

    Returns:
        A float64 tensor of shape ``[m, n]``, or ``[N, m, n]`` if ``scale_factor`` or ``offset`` has
        a row for each of ``N`` samples. The rows of outputs that get ``fill`` are zero.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If ``n`` or ``m`` is less than 1, or an option is invalid.

    Example:
        >>> tr.resize_weights(2, 3).tolist()
        [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    """
    batch_shape: list[int] = []
    for values in (scale_factor, offset):
        if isinstance(values, Tensor):
            device = values.device if device is None else device
            batch_shape = [values.size(0)] if values.dim() == 2 else batch_shape
    n, m = parse_int(n, "n"), parse_int(m, "m")
    for name, length in (("n", n), ("m", m)):
        if length < 1:
            raise ValueError(f"{name} must be at least 1, got {length}")
    options = Options(
        mode=mode, antialias=antialias, scale_factor=scale_factor, offset=offset,
        dims=-2 if n <= m else -1, rounding=rounding, center_result=center_result,
        align_corners=align_corners, convention=convention, edge=edge,
        fill=None if fill is None else 0, cubic_coefficient=cubic_coefficient,
    )  # fmt: skip
    # Use the smaller identity matrix: run the forward op on its rows if n <= m, and otherwise the
    # backward op on its columns.
    eye = torch.eye(min(n, m), dtype=torch.float64, device=device).expand(*batch_shape, -1, -1)
    run_op: Any = run_forward if n <= m else run_backward
    weights: Tensor = call_with_renamed_errors(
        {"size": "m", "input_size": "n"}, run_op, options, eye, max(n, m), None
    )
    return weights
