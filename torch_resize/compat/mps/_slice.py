"""MPSGraph's slice and split. Axes, indices and lengths may be tensors."""

from typing import Any

import torch
from torch import Tensor

from torch_resize._core.args import (
    Ints,
    check_tensor,
    copy_to_cpu,
    is_sequence,
    parse_int,
    parse_unbounded_ints,
)
from torch_resize._core.axes import wrap_dim
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize.shape._slices import compute_starts_and_ends, resolve_range, strided_slice


def _is_sequence_argument(value: Any) -> bool:
    """Whether `value` is a sequence. A one-element tensor is a scalar, as in MPSGraph."""
    return is_sequence(value) and not (isinstance(value, Tensor) and value.numel() == 1)


@mark_fx_leaf
def slice(
    input: Tensor,
    *where: Ints,
    dimension: Ints | None = None,
    start: Ints | None = None,
    length: Ints | None = None,
    size: Ints | None = None,
    starts: Ints | None = None,
    ends: Ints | None = None,
    strides: Ints | None = None,
    start_mask: int = 0,
    end_mask: int = 0,
    squeeze_mask: int = 0,
) -> Tensor:
    """Select a slice, with one of the three overloads of ``sliceTensor``.

    - ``slice(input, dimension, start, length)`` slices one axis.
    - ``slice(input, start, size)`` has one entry per axis, and accepts ``squeeze_mask``.
    - ``slice(input, starts, ends, strides)`` accepts all masks, and is :func:`strided_slice`.

    Args:
        input: The input tensor.
        *where: The arguments of an overload, passed by position.
        dimension: The axis to slice.
        start: The start index on ``dimension``, or on every axis. A negative index counts from the
            end.
        length: The slice length on ``dimension``. -1 extends to the end.
        size: The slice length of every axis. -1 extends to the end.
        starts: The start index of each leading axis. A negative index counts from the end. Axes
            beyond the list are not sliced.
        ends: The exclusive end index of each of those axes.
        strides: The nonzero stride of each of those axes, which may be negative.
        start_mask: If bit ``d`` is set, ``starts[d]`` is ignored, as in ``x[:end]``.
        end_mask: If bit ``d`` is set, ``ends[d]`` is ignored, as in ``x[start:]``.
        squeeze_mask: If bit ``d`` is set, the element at the start index is selected and axis ``d``
            is removed.

    Returns:
        A view of ``input`` if no stride is negative, otherwise a new tensor.

    Raises:
        TypeError: The arguments match none of the overloads.
        ValueError: The lists differ in length, a stride is 0, or a mask is out of range.
        IndexError: An axis or a range is out of bounds.

    Example:
        >>> tr.compat.mps.slice(torch.arange(5), 0, 1, 3).tolist()
        [1, 2, 3]
        >>> tr.compat.mps.slice(torch.arange(5), [4], [0], [-2]).tolist()
        [4, 2]
    """
    check_tensor(input, "input")
    keywords = {"dimension": dimension, "start": start, "length": length, "size": size}
    keywords.update({"starts": starts, "ends": ends, "strides": strides})
    specified = {name: value for name, value in keywords.items() if value is not None}
    masks = {"start_mask": start_mask, "end_mask": end_mask, "squeeze_mask": squeeze_mask}
    if strides is not None or (len(where) == 3 and _is_sequence_argument(where[1])):
        names, allowed = ["starts", "ends", "strides"], list(masks)
    elif len(where) + len(specified) == 3:
        names, allowed = ["dimension", "start", "length"], []
    else:
        names, allowed = ["start", "size"], ["squeeze_mask"]
    has_invalid_mask = any(mask != 0 for name, mask in masks.items() if name not in allowed)
    if len(where) > 3 or list(specified) != names[len(where) :] or has_invalid_mask:
        raise TypeError(
            "slice takes dimension, start and length; or start, size and squeeze_mask; or starts, "
            f"ends, strides and masks. Got {list(where)}, {specified} and {masks}"
        )
    values = [copy_to_cpu(value) for value in (*where, *specified.values())]
    if names[0] == "starts":
        return strided_slice(input, *values, **masks)
    if names[0] == "start":
        start_indices, end_indices = compute_starts_and_ends(
            input.shape, values[0], values[1], squeeze_mask
        )
        return strided_slice(input, start_indices, end_indices, squeeze_mask=squeeze_mask)
    dim = wrap_dim(values[0], input.dim(), "dimension")
    first, end = resolve_range(
        input.size(dim),
        parse_int(values[1], "start"),
        parse_int(values[2], "length"),
        dim,
        "length",
    )
    return input.narrow(dim, first, end - first)


@mark_fx_leaf
def split(input: Tensor, splits: Ints, axis: Ints) -> list[Tensor]:
    """Split along ``axis`` (``splitTensor``).

    Args:
        input: The input tensor.
        splits: The length of each result, or the number of results of equal length.
        axis: The axis to split.

    Returns:
        A list of views of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The lengths are not positive or do not sum to the axis length, or the count does
            not divide it.
        IndexError: An axis is out of range.

    Example:
        >>> [x.tolist() for x in tr.compat.mps.split(torch.arange(4), [1, 3], 0)]
        [[0], [1, 2, 3]]
    """
    check_tensor(input, "input")
    dim = wrap_dim(copy_to_cpu(axis), input.dim(), "axis")
    n, sizes = input.size(dim), parse_unbounded_ints(copy_to_cpu(splits), "splits")
    if not is_sequence(splits):
        if sizes[0] < 1 or n % sizes[0] != 0:
            raise ValueError(f"splits must divide the axis's length {n}, got {sizes[0]}")
        sizes = [n // sizes[0]] * sizes[0]
    elif sum(sizes) != n or any(size < 1 for size in sizes):
        raise ValueError(f"splits must be positive and sum to {n}, got {sizes}")
    return list(torch.split(input, sizes, dim))
