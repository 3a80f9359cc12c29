"""MPSGraph's reshapes, casts and permutations, run by ATen. Axes and shapes may be tensors."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torch_resize._core.args import (
    Ints,
    broadcast_except_dims,
    check_same_dtype_and_device,
    check_tensor,
    check_tensors,
    copy_to_cpu,
    parse_ints,
    parse_shape,
)
from torch_resize._core.axes import wrap_dim, wrap_dims
from torch_resize._core.tracing import mark_fx_leaf


def _check_dtype(input: Tensor, dtype: Any) -> None:
    check_tensor(input, "input")
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"dtype must be a torch.dtype, got {dtype!r}")


@mark_fx_leaf
def broadcast(input: Tensor, shape: Ints) -> Tensor:
    """Broadcast to ``shape``, aligning the trailing axes (``broadcastTensor``).

    Args:
        input: The input tensor.
        shape: The shape of the result.

    Returns:
        A view of ``input`` in which axes of length 1 are expanded.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``input`` does not broadcast to ``shape``.

    Example:
        >>> tr.compat.mps.broadcast(torch.tensor([1, 2]), [2, 2]).tolist()
        [[1, 2], [1, 2]]
    """
    check_tensor(input, "input")
    lengths = parse_shape(copy_to_cpu(shape), "shape")
    pairs = zip(reversed(input.shape), reversed(lengths), strict=False)
    if input.dim() > len(lengths) or any(n != 1 and n != m for n, m in pairs):
        raise ValueError(
            f"input of shape {tuple(input.shape)} does not broadcast to shape {lengths}"
        )
    return input.expand(lengths)


@mark_fx_leaf
def cast(input: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert the values to ``dtype`` (``castTensor``).

    Conversion from floating point to integer truncates.

    Args:
        input: The input tensor.
        dtype: The dtype of the result.

    Returns:
        The converted tensor, or ``input`` itself if it already has that dtype.

    Raises:
        TypeError: ``input`` is not a tensor, or ``dtype`` is not a ``torch.dtype``.

    Example:
        >>> tr.compat.mps.cast(torch.tensor([1.7, -1.7]), torch.int32).tolist()
        [1, -1]
    """
    _check_dtype(input, dtype)
    return input.to(dtype)


@mark_fx_leaf
def reinterpret_cast(input: Tensor, dtype: torch.dtype) -> Tensor:
    """Reinterpret the bytes as ``dtype`` (``reinterpretCastTensor``). Not differentiable.

    Args:
        input: The input tensor.
        dtype: The dtype of the result.

    Returns:
        A tensor with the same bytes, whose last axis is scaled by the ratio of the element sizes.
        It may share memory with ``input``.

    Raises:
        TypeError: ``input`` is not a tensor, or ``dtype`` is not a ``torch.dtype``.
        ValueError: The byte length of the last axis is not a multiple of the size of ``dtype``.

    Example:
        >>> tr.compat.mps.reinterpret_cast(torch.zeros(2, 3), torch.uint8).shape
        torch.Size([2, 12])
    """
    _check_dtype(input, dtype)
    input = input.resolve_conj().resolve_neg()
    if input.element_size() == dtype.itemsize:
        return input.view(dtype)
    *outer, last = input.shape or (1,)
    length = last * input.element_size() // dtype.itemsize
    if last * input.element_size() % dtype.itemsize != 0:
        raise ValueError(
            f"dtype {dtype} requires the last axis to span a multiple of {dtype.itemsize} bytes, "
            f"got shape {tuple(input.shape)} of {input.dtype}"
        )
    # Only a copy guarantees the alignment that a wider dtype needs, and stride 1 for a single
    # element. torch.compile mishandles a result that views a graph input as a dtype of another
    # size.
    needs_copy = dtype.itemsize > input.element_size() or input.numel() <= 1 or is_compiling()
    dense = input.clone(memory_format=torch.contiguous_format) if needs_copy else input.contiguous()
    return dense.view(-1).view(dtype).view(*outer, length)


def coordinate_along_axis(
    axis: Ints, shape: Ints, *, device: torch.device | str | None = None
) -> Tensor:
    """Create a tensor of indices along ``axis`` (``coordinateAlongAxis``).

    Args:
        axis: The axis whose indices are returned.
        shape: The shape of the result.
        device: The device of the result. Default: the device of ``shape`` if it is a tensor,
            otherwise PyTorch's default device.

    Returns:
        An int32 tensor of shape ``shape`` in which each element is its own index on ``axis``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``shape`` has a negative entry.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.mps.coordinate_along_axis(1, [2, 3]).tolist()
        [[0, 1, 2], [0, 1, 2]]
    """
    lengths = parse_shape(copy_to_cpu(shape), "shape")
    dim = wrap_dim(copy_to_cpu(axis), len(lengths), "axis")
    if device is None and isinstance(shape, Tensor):
        device = shape.device
    indices = torch.arange(lengths[dim], dtype=torch.int32, device=device)
    return indices.view(lengths[dim], *[1] * (len(lengths) - dim - 1)).expand(lengths).contiguous()


@mark_fx_leaf
def expand_dims(input: Tensor, axes: Ints) -> Tensor:
    """Insert axes of length 1 (``expandDimsOfTensor``).

    Args:
        input: The input tensor.
        axes: The indices of the new axes in the result.

    Returns:
        A view of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``axes`` repeats an axis.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.mps.expand_dims(torch.zeros(2, 3), [0, -1]).shape
        torch.Size([1, 2, 3, 1])
    """
    check_tensor(input, "input")
    axis_indices = parse_ints(copy_to_cpu(axes), "axes")
    for dim in sorted(wrap_dims(axis_indices, input.dim() + len(axis_indices), "axes")):
        input = input.unsqueeze(dim)
    return input


@mark_fx_leaf
def flatten_2d(input: Tensor, axis: Ints) -> Tensor:
    """Flatten to a matrix (``flatten2DTensor``).

    Args:
        input: The input tensor.
        axis: The axes before it form the rows, and the others form the columns. It may equal the
            rank.

    Returns:
        A 2-D tensor, which is a view of ``input`` where the strides allow it.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``axis`` is not a single axis.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.mps.flatten_2d(torch.zeros(2, 3, 4), 2).shape
        torch.Size([6, 4])
    """
    check_tensor(input, "input")
    axis_indices = parse_ints(copy_to_cpu(axis), "axis")
    dim = (
        input.dim()
        if axis_indices == [input.dim()]
        else wrap_dim(axis_indices, input.dim(), "axis")
    )
    return input.reshape(math.prod(input.shape[:dim]), math.prod(input.shape[dim:]))


@mark_fx_leaf
def reshape(input: Tensor, shape: Ints) -> Tensor:
    """Reshape in row-major order (``reshapeTensor``).

    Args:
        input: The input tensor.
        shape: The shape of the result. One entry may be -1, and is then inferred.

    Returns:
        The reshaped tensor, which is a view of ``input`` where the strides allow it.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``shape`` does not match the element count of ``input``.

    Example:
        >>> tr.compat.mps.reshape(torch.arange(4), [2, -1]).tolist()
        [[0, 1], [2, 3]]
    """
    check_tensor(input, "input")
    lengths = parse_ints(copy_to_cpu(shape), "shape")
    known_lengths = [n for n in lengths if n != -1]
    count, inferred_count = math.prod(known_lengths), len(lengths) - len(known_lengths)
    is_compatible = (
        count == input.numel() if inferred_count == 0 else count > 0 and input.numel() % count == 0
    )
    if inferred_count > 1 or not is_compatible or any(n < 0 for n in known_lengths):
        raise ValueError(f"shape must match the input's {input.numel()} elements, got {lengths}")
    return input.reshape(lengths)


@mark_fx_leaf
def shape_of(input: Tensor) -> Tensor:
    """Return the shape as a tensor (``shapeOfTensor``).

    Args:
        input: The input tensor.

    Returns:
        A 1-D int32 tensor on the CPU, so that reading it does not synchronize with a GPU.

    Raises:
        TypeError: ``input`` is not a tensor.

    Example:
        >>> tr.compat.mps.shape_of(torch.zeros(2, 3)).tolist()
        [2, 3]
    """
    check_tensor(input, "input")
    return torch.tensor(list(input.shape), dtype=torch.int32, device="cpu")


@mark_fx_leaf
def squeeze(input: Tensor, axes: Ints | None = None) -> Tensor:
    """Remove axes of length 1 (``squeezeTensor``).

    Args:
        input: The input tensor.
        axes: The axes to remove. Default: all axes of length 1.

    Returns:
        A view of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An axis in ``axes`` is repeated or does not have length 1.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.mps.squeeze(torch.zeros(1, 2, 1), [0]).shape
        torch.Size([2, 1])
    """
    check_tensor(input, "input")
    if axes is None:
        return input.squeeze()
    dims = wrap_dims(copy_to_cpu(axes), input.dim(), "axes")
    if any(input.size(dim) != 1 for dim in dims):
        raise ValueError(f"axes {dims} must have length 1, got shape {tuple(input.shape)}")
    return input.squeeze(dims)


@mark_fx_leaf
def stack(tensors: Sequence[Tensor], axis: Ints) -> Tensor:
    """Broadcast tensors and stack them along a new axis (``stackTensors``).

    Args:
        tensors: One or more tensors with the same rank, dtype and device.
        axis: The index of the new axis in the result.

    Returns:
        A new tensor with one more axis, of length ``len(tensors)``.

    Raises:
        TypeError: ``tensors`` is not a list of tensors with the same dtype.
        ValueError: The ranks or devices differ, or the shapes do not broadcast.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.mps.stack([torch.tensor([1, 2]), torch.tensor([3])], 0).tolist()
        [[1, 2], [3, 3]]
    """
    check_tensors(tensors, "tensors")
    check_same_dtype_and_device(tensors, "tensors")
    return torch.stack(
        broadcast_except_dims(tensors, [], "tensors"),
        wrap_dim(copy_to_cpu(axis), tensors[0].dim() + 1, "axis"),
    )


@mark_fx_leaf
def transpose(input: Tensor, permutation: Ints, other: Ints | None = None) -> Tensor:
    """Permute the axes, or swap two of them (``transposeTensor``).

    Args:
        input: The input tensor.
        permutation: Axis ``j`` of the result is axis ``permutation[j]`` of ``input``. With
            ``other``, the first of the two axes to swap.
        other: The second axis to swap.

    Returns:
        A view of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``permutation`` does not list each axis exactly once, and ``other`` is ``None``.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.mps.transpose(torch.zeros(2, 3, 4), [2, 0, 1]).shape
        torch.Size([4, 2, 3])
    """
    check_tensor(input, "input")
    rank = input.dim()
    if other is not None:
        first = wrap_dim(copy_to_cpu(permutation), rank, "permutation")
        return input.transpose(first, wrap_dim(copy_to_cpu(other), rank, "other"))
    order = wrap_dims(copy_to_cpu(permutation), rank, "permutation")
    if len(order) != rank:
        raise ValueError(f"permutation must list all {rank} axes, got {order}")
    return input.permute(order)
