"""TensorFlow's strided slice: a view of the selection, or a gather if a stride is negative."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.args import (
    Ints,
    check_shape,
    check_tensor,
    parse_int,
    parse_ints,
    parse_shape,
)
from torch_resize._core.axes import MAX_RANK, wrap_dims
from torch_resize._core.ops import FLOAT_DTYPES, OpArgs, call_op, has_kernels, make_default_op_args
from torch_resize._core.tracing import is_known_true, mark_fx_leaf


@mark_fx_leaf
def reverse(input: Tensor, dims: Ints | None = None) -> Tensor:
    """Reverse the order of the elements along the given axes.

    Args:
        input: The input tensor.
        dims: The axes to reverse. ``None`` or an empty list means all axes.

    Returns:
        A new tensor with the shape of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``dims`` repeats an axis.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.reverse(torch.tensor([[1, 2], [3, 4]]), [1]).tolist()
        [[2, 1], [4, 3]]
    """
    check_tensor(input, "input")
    axes = (dims is not None and wrap_dims(dims, input.dim())) or range(input.dim())
    axes = [dim for dim in axes if not is_known_true(input.size(dim) <= 1)]
    # The op raises for an empty axis.
    if not all(is_known_true(input.size(dim) > 1) for dim in axes):
        return input.flip(axes)
    args = make_default_op_args(
        axes, [input.size(dim) for dim in axes], [specs.make_reverse_spec()] * len(axes)
    )
    return call_op("gather", args, input, None)


def _clamp_bound(bound: int | None, default: int, n: int, min_index: int = 0) -> int:
    """Return a slice bound, wrapped if negative and clamped to [min_index, n + min_index]."""
    if bound is None:
        return default
    return max(bound + n, min_index) if bound < 0 else min(bound, n + min_index)


class _Selection(NamedTuple):
    key: tuple[Any, ...]  # Selects the same elements with positive steps.
    reversed_dims: list[int]  # Axes with a negative stride, numbered after squeezing.

    def apply_reversal(self, tensor: Tensor) -> Tensor:
        return reverse(tensor, self.reversed_dims) if self.reversed_dims else tensor

    def make_gather_args(
        self, tensor: Tensor, shape: Sequence[int]
    ) -> tuple[OpArgs, list[int]] | None:
        """Return the gather arguments for an input of `shape`, and the axes to squeeze afterwards.

        The gather's backward is a single pass, while that of a view writes zeros first. Returns
        None if a view is sufficient, or if the op does not support the problem.
        """
        if not self.reversed_dims or not has_kernels(tensor) or len(shape) > MAX_RANK:
            return None
        dims, size, axis_specs, squeezed = [], [], [], []
        for dim, (n, key) in enumerate(zip(shape, self.key, strict=False)):
            if not isinstance(key, slice):
                squeezed.append(dim)
                key = slice(key % n, key % n + 1, 1)
            first, step = _clamp_bound(key.start, 0, n), key.step
            count = (_clamp_bound(key.stop, n, n) - first + step - 1) // step
            if not is_known_true(count > 0) or (not torch.compiler.is_compiling() and n >= 2**31):
                return None
            if dim not in squeezed and dim - len(squeezed) in self.reversed_dims:
                first, step = first + (count - 1) * step, -step
            dims.append(dim)
            size.append(count)
            axis_specs.append(specs.make_slice_spec(first, step))
        return make_default_op_args(dims, size, axis_specs), squeezed


def _make_positive_step_slice(n: int, start: int | None, end: int | None, step: int) -> slice:
    if step > 0:
        return slice(start, end, step)

    first, stop = _clamp_bound(start, n - 1, n, -1), _clamp_bound(end, -1, n, -1)
    if first <= stop:
        return slice(0, 0, 1)
    return slice(first - (first - stop - 1) // -step * -step, first + 1, -step)


def _parse_selection(
    shape: Sequence[int], starts: Any, ends: Any, strides: Any, *masks: Any
) -> _Selection:
    start_indices, end_indices = (
        parse_ints(starts, "starts", saturate=True),
        parse_ints(ends, "ends", saturate=True),
    )
    steps = [1] * len(start_indices) if strides is None else parse_ints(strides, "strides")
    if not len(start_indices) == len(end_indices) == len(steps) <= len(shape):
        raise ValueError(
            f"starts, ends and strides must have equal lengths, at most {len(shape)}, got "
            f"{starts!r}, {ends!r} and {strides!r}"
        )
    bits = []
    for mask, name in zip(masks, ("start_mask", "end_mask", "squeeze_mask"), strict=True):
        if not 0 <= parse_int(mask, name) < 2 ** len(shape):
            raise ValueError(f"{name} must be a bit mask of {len(shape)} axes, got {mask}")
        bits.append([parse_int(mask, name) // 2**dim % 2 == 1 for dim in range(len(start_indices))])

    index: list[Any] = []
    reversed_dims = []
    for dim, (n, start, end, step) in enumerate(
        zip(shape, start_indices, end_indices, steps, strict=False)
    ):
        ignore_start, ignore_end, squeezed = (flags[dim] for flags in bits)
        if step == 0 or (squeezed and step < 0):
            raise ValueError(f"strides must not be 0, nor negative on a squeezed axis, got {steps}")
        if squeezed and not -n <= start < n:
            raise IndexError(f"starts must be in [{-n}, {n}) on squeezed axis {dim}, got {start}")
        if step < 0:
            reversed_dims.append(dim - sum(bits[2][:dim]))
        bounds = None if ignore_start else start, None if ignore_end else end
        index.append(start if squeezed else _make_positive_step_slice(n, *bounds, step))
    return _Selection(tuple(index), reversed_dims)


def resolve_range(n: int, start: int, length: int, dim: int, name: str) -> tuple[int, int]:
    """Return (first, end) on an axis of length `n`.

    A negative `start` counts from the end. A `length` of -1 extends to the end.
    """
    first = start + n if start < 0 else start
    end = n if length == -1 else first + length
    if not 0 <= first <= end <= n:
        raise IndexError(
            f"start {start} and {name} {length} are out of range for axis {dim} of length {n}"
        )
    return first, end


def compute_starts_and_ends(
    shape: Sequence[int], start: Any, size: Any, squeeze_mask: Any
) -> tuple[list[int], list[int]]:
    """Convert MPSGraph's per-axis `start` and `size` to start and end indices."""
    starts, sizes, rank = parse_ints(start, "start"), parse_ints(size, "size"), len(shape)
    if not len(starts) == len(sizes) == rank:
        raise ValueError(f"start and size must have {rank} entries, got {starts} and {sizes}")
    ranges = [resolve_range(shape[d], starts[d], sizes[d], d, "size") for d in range(rank)]
    mask = parse_int(squeeze_mask, "squeeze_mask")
    if any(mask // 2**d % 2 == 1 and end - first != 1 for d, (first, end) in enumerate(ranges)):
        raise ValueError(f"size must be 1 on the axes of squeeze_mask {mask}, got {sizes}")
    return [first for first, _ in ranges], [end for _, end in ranges]


@mark_fx_leaf
def strided_slice(
    input: Tensor,
    starts: Ints,
    ends: Ints,
    strides: Ints | None = None,
    *,
    start_mask: int = 0,
    end_mask: int = 0,
    squeeze_mask: int = 0,
) -> Tensor:
    """Select ``input[start:end:stride, ...]``, where a stride may be negative.

    Args:
        input: The input tensor.
        starts: The start index of each leading axis. A negative index counts from the end. Axes
            beyond the list are not sliced.
        ends: The exclusive end index of each of those axes.
        strides: The nonzero stride of each of those axes, which may be negative. Default: 1.
        start_mask: If bit ``d`` is set, ``starts[d]`` is ignored, as in ``x[:end]``.
        end_mask: If bit ``d`` is set, ``ends[d]`` is ignored, as in ``x[start:]``.
        squeeze_mask: If bit ``d`` is set, the element at the start index is selected and axis ``d``
            is removed.

    Returns:
        A view of ``input`` if no stride is negative, otherwise a new tensor.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The lists differ in length, a stride is 0, or a mask is out of range.
        IndexError: The start index of a squeezed axis is out of range.

    Example:
        >>> tr.shape.strided_slice(torch.arange(6), [4], [0], [-2], end_mask=1).tolist()
        [4, 2, 0]
    """
    check_tensor(input, "input")
    selection = _parse_selection(
        input.shape, starts, ends, strides, start_mask, end_mask, squeeze_mask
    )
    gather = selection.make_gather_args(input, input.shape)
    if gather is None:
        return selection.apply_reversal(input[selection.key])
    args, squeezed = gather
    result = call_op("gather", args, input, None)
    return result.squeeze(squeezed) if squeezed else result


def _write_selection(result: Tensor, selection: _Selection, values: Tensor, name: str) -> Tensor:
    view = result[selection.key]
    check_shape(values, view.shape, name)
    view.copy_(selection.apply_reversal(values))
    return result


@mark_fx_leaf
def slice_gradient(
    grad: Tensor,
    input_shape: Ints,
    starts: Ints | None = None,
    ends: Ints | None = None,
    strides: Ints | None = None,
    *,
    start: Ints | None = None,
    size: Ints | None = None,
    start_mask: int = 0,
    end_mask: int = 0,
    squeeze_mask: int = 0,
) -> Tensor:
    """Compute the gradient of :func:`strided_slice` without autograd.

    Specify the slice either by ``starts``, ``ends`` and ``strides``, or by ``start`` and ``size``.

    Args:
        grad: The gradient with respect to the forward output.
        input_shape: The shape of the forward input.
        starts: The start index of each leading axis. A negative index counts from the end. Axes
            beyond the list are not sliced.
        ends: The exclusive end index of each of those axes.
        strides: The nonzero stride of each of those axes, which may be negative. Default: 1.
        start: The start index of every axis. A negative index counts from the end.
        size: The slice length of every axis. -1 extends to the end.
        start_mask: If bit ``d`` is set, ``starts[d]`` is ignored, as in ``x[:end]``.
        end_mask: If bit ``d`` is set, ``ends[d]`` is ignored, as in ``x[start:]``.
        squeeze_mask: If bit ``d`` is set, the element at the start index is selected and axis ``d``
            is removed.

    Returns:
        A tensor of shape ``input_shape`` that contains ``grad`` in the slice and zeros elsewhere.

    Raises:
        TypeError: ``start`` and ``size`` are combined with a slice argument other than
            ``squeeze_mask``.
        ValueError: ``grad`` does not have the shape of the slice, or the slice is invalid as in
            :func:`strided_slice`.
        IndexError: ``start`` and ``size``, or the start index of a squeezed axis, are out of range.

    Example:
        >>> tr.shape.slice_gradient(torch.tensor([1.0, 2.0]), [4], [3], [0], [-2]).tolist()
        [0.0, 2.0, 0.0, 1.0]
    """
    check_tensor(grad, "grad")
    shape = parse_shape(input_shape, "input_shape")
    if start is not None or size is not None:
        if not (starts is None and ends is None and strides is None) or start_mask or end_mask:
            raise TypeError(
                "start and size can be combined with squeeze_mask only, got "
                f"{starts=}, {ends=}, {strides=}, {start_mask=} and {end_mask=}"
            )
        starts, ends = compute_starts_and_ends(shape, start, size, squeeze_mask)
    selection = _parse_selection(shape, starts, ends, strides, start_mask, end_mask, squeeze_mask)
    gather = selection.make_gather_args(grad, shape) if grad.dtype in FLOAT_DTYPES else None
    if gather is None:
        return _write_selection(grad.new_zeros(shape), selection, grad, "grad")
    args, squeezed = gather
    selected = [args.size[dim] if dim < len(args.size) else n for dim, n in enumerate(shape)]
    check_shape(grad, [n for dim, n in enumerate(selected) if dim not in squeezed], "grad")
    lengths = shape[: len(args.dims)]
    grad_input = call_op(
        "gather_transpose",
        OpArgs(args.algorithm, args.dims, lengths, args.rules),
        grad.view(selected),
    )
    return grad_input.contiguous()


@mark_fx_leaf
def slice_update(
    input: Tensor,
    update: Tensor,
    starts: Ints,
    ends: Ints,
    strides: Ints | None = None,
    *,
    start_mask: int = 0,
    end_mask: int = 0,
    squeeze_mask: int = 0,
) -> Tensor:
    """Copy ``input`` and replace the slice that :func:`strided_slice` selects.

    Args:
        input: The input tensor.
        update: The new values, with the shape of the slice.
        starts: The start index of each leading axis. A negative index counts from the end. Axes
            beyond the list are not sliced.
        ends: The exclusive end index of each of those axes.
        strides: The nonzero stride of each of those axes, which may be negative. Default: 1.
        start_mask: If bit ``d`` is set, ``starts[d]`` is ignored, as in ``x[:end]``.
        end_mask: If bit ``d`` is set, ``ends[d]`` is ignored, as in ``x[start:]``.
        squeeze_mask: If bit ``d`` is set, the element at the start index is selected and axis ``d``
            is removed.

    Returns:
        A new tensor. ``input`` is not modified.

    Raises:
        TypeError: ``update`` does not have the dtype of ``input``.
        ValueError: ``update`` has the wrong shape or device, or the slice is invalid as in
            :func:`strided_slice`.
        IndexError: The start index of a squeezed axis is out of range.

    Example:
        >>> tr.shape.slice_update(torch.arange(4), torch.tensor([8, 9]), [0], [4], [2]).tolist()
        [8, 1, 9, 3]
    """
    check_tensor(input, "input")
    check_tensor(update, "update")
    if update.dtype != input.dtype:
        raise TypeError(f"update must have the dtype of input, {input.dtype}, got {update.dtype}")
    if update.device != input.device:
        raise ValueError(f"update must be on {input.device} like input, got {update.device}")
    selection = _parse_selection(
        input.shape, starts, ends, strides, start_mask, end_mask, squeeze_mask
    )
    return _write_selection(input.clone(), selection, update, "update")
