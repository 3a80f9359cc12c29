"""Resize fused with argmax or a threshold, without allocating the resized intermediate."""

import math
import numbers
from typing import Any, Unpack

import torch
from torch import Tensor

from torch_resize._core.args import Ints, check_tensor
from torch_resize._core.axes import select_channel_dim
from torch_resize._core.fractions import round_to_float32
from torch_resize._core.ops import (
    FLOAT_DTYPES,
    OpArgs,
    call_op,
    get_accumulation_dtype,
    supports_fused_ops,
)
from torch_resize._core.options import Options, get_fill_argument, make_op_args, make_options
from torch_resize._core.tracing import is_known_true, mark_fx_leaf, specialize_scalar
from torch_resize._core.typing import Mode, ResizeOptions
from torch_resize._resize.calls import call_resize_op

_INDEX_DTYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def _prepare_op_call(
    input: Tensor, size: Ints | None, mode: str, options: ResizeOptions
) -> tuple[Tensor, Options, OpArgs, Any]:
    """Return `input` in floating point, the options, the op's arguments and its fill value."""
    check_tensor(input, "input")
    if input.is_complex():
        raise TypeError(f"input must hold real numbers, got {input.dtype}")
    parsed = make_options({**options, "mode": mode})
    input = input.detach() if input.dtype in FLOAT_DTYPES else input.detach().float()
    return (
        input,
        parsed,
        make_op_args(parsed, input, size),
        get_fill_argument(parsed, get_accumulation_dtype(input)),
    )


def _should_apply_before_resize(parsed: Options, args: OpArgs, input: Tensor) -> bool:
    """Whether to apply the argmax or threshold to `input` and resize the result.

    Both commute with a nearest resize, so they are applied to the tensor with fewer elements.
    """
    input_element_count = math.prod([input.size(dim) for dim in args.dims])
    return parsed.op_name == "gather" and not is_known_true(
        math.prod(args.size) < input_element_count
    )


@mark_fx_leaf
def resize_argmax(
    input: Tensor,
    size: Ints | None = None,
    *,
    dim: int | None = None,
    dtype: torch.dtype = torch.int64,
    mode: Mode = "linear",
    **options: Unpack[ResizeOptions],
) -> Tensor:
    """Compute ``resize(input.float(), size, ...).argmax(dim)`` as a fused op.

    A float64 input stays float64. A tie gives the first index, and NaN counts as the maximum. Sums
    may run in another order than in :func:`resize`, so scores within a rounding error of a tie may
    give another index.

    Args:
        input: The class scores, in any real dtype.
        size: The output lengths. See :func:`resize_nearest`.
        dim: The class axis. Defaults to 1, and is required if axis 1 is resized.
        dtype: The dtype of the result: int64, int32, int16, int8 or uint8.
        mode: See :func:`resize`.
        **options: The other keyword arguments of :func:`resize`, except ``out``.

    Returns:
        The class indices, with the resized shape without axis ``dim``.

    Raises:
        TypeError: If ``input`` is complex, or ``dtype`` is not supported.
        ValueError: If axis ``dim`` is empty, ``dtype`` cannot hold its indices, or an option is
            invalid.

    Example:
        >>> scores = torch.tensor([[[4.0, 0.0], [0.0, 2.0]]])
        >>> tr.resize_argmax(scores, [4]).tolist()
        [[0, 0, 1, 1]]
    """
    input, parsed, args, fill = _prepare_op_call(input, size, mode, options)
    dim = select_channel_dim(dim, input.dim(), args.dims)
    if dtype not in _INDEX_DTYPES:
        raise TypeError(f"dtype must be int64, int32, int16, int8 or uint8, got {dtype!r}")
    class_count = args.size[list(args.dims).index(dim)] if dim in args.dims else input.size(dim)
    if is_known_true(class_count == 0):
        raise ValueError(f"input must not be empty on axis {dim}, got shape {tuple(input.shape)}")
    if dtype != torch.int64 and is_known_true(class_count - 1 > torch.iinfo(dtype).max):
        raise ValueError(f"dtype must hold the indices of {class_count} classes, got {dtype}")
    if parsed.op_name == "resample" and not parsed.is_composite and supports_fused_ops(input):
        return call_op("resample_argmax", args, input, fill, dim, dtype)
    has_per_class_maps = dim == 0 and (args.scale is not None or args.offset is not None)
    if (
        _should_apply_before_resize(parsed, args, input)
        and dim not in args.dims
        and not has_per_class_maps
    ):
        # All classes of a filled output are equal, so its argmax is 0.
        labels = input.argmax(dim, keepdim=True).to(dtype)
        return call_op("gather", args, labels, None).squeeze(dim)
    return (
        call_resize_op(parsed, args, input.to(get_accumulation_dtype(input)), fill)
        .argmax(dim)
        .to(dtype)
    )


@mark_fx_leaf
def resize_greater(
    input: Tensor,
    threshold: float,
    size: Ints | None = None,
    *,
    mode: Mode = "linear",
    **options: Unpack[ResizeOptions],
) -> Tensor:
    """Compute ``resize(input.float(), size, ...) > threshold`` as a fused op.

    A float64 input stays float64. Sums may run in another order than in :func:`resize`, so values
    within a rounding error of ``threshold`` may compare differently.

    Args:
        input: The scores, in any real dtype.
        threshold: The real number to compare with.
        size: The output lengths. See :func:`resize_nearest`.
        mode: See :func:`resize`.
        **options: The other keyword arguments of :func:`resize`, except ``out``.

    Returns:
        A bool tensor with the resized shape.

    Raises:
        TypeError: If ``input`` is complex, or ``threshold`` is not a real number.
        ValueError: If ``size`` or an option is invalid.

    Example:
        >>> tr.resize_greater(torch.tensor([0.0, 4.0]), 2, 4).tolist()
        [False, False, True, True]
    """
    input, parsed, args, fill = _prepare_op_call(input, size, mode, options)
    number = specialize_scalar(threshold)
    if not isinstance(number, numbers.Real):
        raise TypeError(f"threshold must be a real number, got {threshold!r}")
    threshold = float(number)
    if parsed.op_name == "resample" and not parsed.is_composite and supports_fused_ops(input):
        return call_op("resample_greater", args, input, fill, threshold)
    input = input.to(get_accumulation_dtype(input))
    if _should_apply_before_resize(parsed, args, input):
        # Round `fill` and `threshold` to the dtype in which the tensor comparison runs.
        round_to_dtype = float if input.dtype == torch.float64 else round_to_float32
        fill_is_greater = round_to_dtype(fill or 0) > round_to_dtype(threshold)
        return call_op("gather", args, input > threshold, fill_is_greater or None)
    return call_resize_op(parsed, args, input, fill) > threshold
