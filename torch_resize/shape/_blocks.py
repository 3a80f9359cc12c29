"""Block permutations between spatial axes and the depth or batch axis, and concatenation."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_resize._core.args import (
    Ints,
    broadcast_except_dims,
    check_same_dtype_and_device,
    check_shape,
    check_tensor,
    check_tensors,
    expand_per_axis,
    parse_bool,
    parse_ints,
)
from torch_resize._core.axes import wrap_dim, wrap_dims
from torch_resize._core.ops import FLOAT_DTYPES, call_op, has_kernels, make_default_op_args
from torch_resize._core.tracing import is_known_true, mark_fx_leaf

_PIXEL_SHUFFLE_DTYPES = (*FLOAT_DTYPES, torch.uint8)
_MAX_PERMUTE_RANK = 9  # The maximum rank that the permute kernel supports.


class _BlockPermutation(NamedTuple):
    blocks: dict[int, int]  # The block size of each spatial axis, slowest-varying first.
    batch_dim: int
    pixel_shuffle_order: bool
    name: str  # The name of the block size argument, for error messages.

    def is_pixel_shuffle(self, input: Tensor) -> bool:
        """Whether this permutation is an ATen pixel (un)shuffle that supports `input`."""
        rank = input.dim()
        if (
            rank > 4
            or input.dtype not in _PIXEL_SHUFFLE_DTYPES
            or not is_known_true(input.numel() > 0)
        ):
            return False
        has_trailing_axes = [self.batch_dim, *self.blocks] == [rank - 3, rank - 2, rank - 1]
        return (
            has_trailing_axes
            and self.pixel_shuffle_order
            and self.blocks[rank - 2] == self.blocks[rank - 1]
        )

    def get_axis_factors(self, rank: int, is_spatial: bool) -> list[list[tuple[int, bool]]]:
        """Return the factors of each axis as (axis, is_phase), in the spatial or batch layout.

        A spatial axis splits into a block index and a phase, the index within the block.
        """
        axes = [[(dim, False)] for dim in range(rank)]
        phases = [(dim, True) for dim in self.blocks]
        if is_spatial:
            for phase in phases:
                axes[phase[0]].append(phase)
        else:
            batch = axes[self.batch_dim]
            axes[self.batch_dim] = batch + phases if self.pixel_shuffle_order else phases + batch
        return axes


def _permute_blocks(input: Tensor, permutation: _BlockPermutation, from_space: bool) -> Tensor:
    rank, outer_shape = input.dim(), list(input.shape)
    divisors = (
        permutation.blocks
        if from_space
        else {permutation.batch_dim: math.prod(list(permutation.blocks.values()))}
    )
    for dim, divisor in divisors.items():
        if outer_shape[dim] % divisor != 0:
            raise ValueError(
                f"{permutation.name} {list(permutation.blocks.values())} requires a multiple of "
                f"{divisor} on axis {dim}, got shape {tuple(input.shape)}"
            )
        outer_shape[dim] //= divisor
    input_factors, output_factors = (
        permutation.get_axis_factors(rank, from_space),
        permutation.get_axis_factors(rank, not from_space),
    )
    # Traced graphs use ATen ops, which compilers can fuse and exporters support.
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    use_native_op = (
        not is_traced and has_kernels(input) and rank + len(permutation.blocks) <= _MAX_PERMUTE_RANK
    )
    is_pixel_shuffle = permutation.is_pixel_shuffle(input)
    if is_pixel_shuffle and not use_native_op:
        shuffle = torch.pixel_unshuffle if from_space else torch.pixel_shuffle
        return shuffle(input, permutation.blocks[rank - 1])

    # The result is contiguous, unless ATen's pixel shuffle would preserve channels_last. The
    # gradient has the input's memory format.
    is_channels_last = (
        use_native_op
        and rank == 4
        and input.stride(1) < input.stride(3) <= input.stride(2) <= input.stride(0)
    )
    keeps_channels_last = is_channels_last and is_pixel_shuffle and input.is_cpu
    if is_channels_last:
        input, input_factors = (
            input.movedim(1, -1),
            [input_factors[0], *input_factors[2:], input_factors[1]],
        )
    if keeps_channels_last:
        output_factors = [output_factors[0], *output_factors[2:], output_factors[1]]

    def get_factor_length(factor: tuple[int, bool]) -> int:
        return permutation.blocks[factor[0]] if factor[1] else outer_shape[factor[0]]

    factors = [factor for axis in input_factors for factor in axis]
    split = input.reshape([get_factor_length(factor) for factor in factors])
    order = [factors.index(factor) for axis in output_factors for factor in axis]
    if use_native_op:
        permuted = call_op("permute", make_default_op_args(order, [], []), split)
    else:
        permuted = split.permute(order).clone(memory_format=torch.contiguous_format)
    result = permuted.view(
        [math.prod([get_factor_length(factor) for factor in axis]) for axis in output_factors]
    )
    return result.movedim(-1, 1) if keeps_channels_last else result


def _parse_block_arguments(
    input: Tensor, axes: list[Any], blocks: Any, order: Any, names: tuple[str, str]
) -> _BlockPermutation:
    """Validate the arguments of a block permutation.

    `axes` lists the spatial axes, then the depth or batch axis. `names` are the names of `axes` and
    `blocks` in error messages.
    """
    check_tensor(input, "input")
    *spatial, batch_dim = wrap_dims(axes, input.dim(), names[0])
    sizes = expand_per_axis(parse_ints(blocks, names[1]), blocks, len(spatial), names[1])
    if any(size < 1 for size in sizes):
        raise ValueError(f"{names[1]} must be at least 1, got {blocks!r}")
    pixel_shuffle_order = parse_bool(order, "pixel_shuffle_order")
    return _BlockPermutation(
        dict(zip(spatial, sizes, strict=True)), batch_dim, pixel_shuffle_order, names[1]
    )


_DEPTH_ARGUMENT_NAMES = ("height_dim, width_dim and depth_dim", "block_size")
_BATCH_ARGUMENT_NAMES = ("spatial_dims and batch_dim", "block_sizes")


@mark_fx_leaf
def space_to_depth(
    input: Tensor,
    block_size: int,
    *,
    height_dim: int = -2,
    width_dim: int = -1,
    depth_dim: int = -3,
    pixel_shuffle_order: bool = False,
) -> Tensor:
    """Rearrange spatial blocks into the depth axis.

    Args:
        input: The input tensor.
        block_size: The height and width of a block.
        height_dim: The height axis.
        width_dim: The width axis.
        depth_dim: The depth (channel) axis.
        pixel_shuffle_order: If ``False``, the index within the block is the slower-varying part of
            the depth or batch axis, as in TensorFlow and ONNX's DCR mode. If ``True``, it is the
            faster-varying part, as in ``F.pixel_shuffle``.

    Returns:
        A new tensor with height and width divided by ``block_size`` and depth multiplied by
        ``block_size ** 2``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An axis is repeated, a block size is less than 1, or the height or width is not
            a multiple of it.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.space_to_depth(torch.tensor([[[1, 2], [3, 4]]]), 2).tolist()
        [[[1]], [[2]], [[3]], [[4]]]
    """
    axes = [height_dim, width_dim, depth_dim]
    return _permute_blocks(
        input,
        _parse_block_arguments(input, axes, block_size, pixel_shuffle_order, _DEPTH_ARGUMENT_NAMES),
        True,
    )


@mark_fx_leaf
def depth_to_space(
    input: Tensor,
    block_size: int,
    *,
    height_dim: int = -2,
    width_dim: int = -1,
    depth_dim: int = -3,
    pixel_shuffle_order: bool = False,
) -> Tensor:
    """Rearrange the depth axis into spatial blocks.

    This is the inverse of :func:`space_to_depth`, and therefore also its gradient.

    Args:
        input: The input tensor.
        block_size: The height and width of a block.
        height_dim: The height axis.
        width_dim: The width axis.
        depth_dim: The depth (channel) axis.
        pixel_shuffle_order: If ``False``, the index within the block is the slower-varying part of
            the depth or batch axis, as in TensorFlow and ONNX's DCR mode. If ``True``, it is the
            faster-varying part, as in ``F.pixel_shuffle``.

    Returns:
        A new tensor with height and width multiplied by ``block_size`` and depth divided by
        ``block_size ** 2``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An axis is repeated, a block size is less than 1, or the depth is not a multiple
            of ``block_size ** 2``.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.depth_to_space(torch.arange(4).view(4, 1, 1), 2).tolist()
        [[[0, 1], [2, 3]]]
    """
    axes = [height_dim, width_dim, depth_dim]
    return _permute_blocks(
        input,
        _parse_block_arguments(input, axes, block_size, pixel_shuffle_order, _DEPTH_ARGUMENT_NAMES),
        False,
    )


@mark_fx_leaf
def space_to_batch(
    input: Tensor,
    spatial_dims: Ints,
    block_sizes: Ints,
    *,
    batch_dim: int = 0,
    pixel_shuffle_order: bool = False,
) -> Tensor:
    """Rearrange blocks of any number of spatial axes into the batch axis.

    Args:
        input: The input tensor.
        spatial_dims: The spatial axes. Within a block, the last one listed varies fastest.
        block_sizes: The block size of each spatial axis, or one size for all.
        batch_dim: The batch axis.
        pixel_shuffle_order: If ``False``, the index within the block is the slower-varying part of
            the depth or batch axis, as in TensorFlow and ONNX's DCR mode. If ``True``, it is the
            faster-varying part, as in ``F.pixel_shuffle``.

    Returns:
        A new tensor with each spatial axis divided by its block size and the batch axis multiplied
        by the product of the block sizes.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An axis is repeated, a block size is less than 1, or a spatial length is not a
            multiple of its block size.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.space_to_batch(torch.tensor([[1, 2, 3, 4]]), [1], [2]).tolist()
        [[1, 3], [2, 4]]
    """
    axes = [*parse_ints(spatial_dims, "spatial_dims"), batch_dim]
    return _permute_blocks(
        input,
        _parse_block_arguments(
            input, axes, block_sizes, pixel_shuffle_order, _BATCH_ARGUMENT_NAMES
        ),
        True,
    )


@mark_fx_leaf
def batch_to_space(
    input: Tensor,
    spatial_dims: Ints,
    block_sizes: Ints,
    *,
    batch_dim: int = 0,
    pixel_shuffle_order: bool = False,
) -> Tensor:
    """Rearrange the batch axis into blocks of any number of spatial axes.

    This is the inverse of :func:`space_to_batch`, and therefore also its gradient.

    Args:
        input: The input tensor.
        spatial_dims: The spatial axes. Within a block, the last one listed varies fastest.
        block_sizes: The block size of each spatial axis, or one size for all.
        batch_dim: The batch axis.
        pixel_shuffle_order: If ``False``, the index within the block is the slower-varying part of
            the depth or batch axis, as in TensorFlow and ONNX's DCR mode. If ``True``, it is the
            faster-varying part, as in ``F.pixel_shuffle``.

    Returns:
        A new tensor with each spatial axis multiplied by its block size and the batch axis divided
        by the product of the block sizes.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An axis is repeated, a block size is less than 1, or the batch size is not a
            multiple of the product of the block sizes.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.batch_to_space(torch.tensor([[1, 3], [2, 4]]), [1], [2]).tolist()
        [[1, 2, 3, 4]]
    """
    axes = [*parse_ints(spatial_dims, "spatial_dims"), batch_dim]
    return _permute_blocks(
        input,
        _parse_block_arguments(
            input, axes, block_sizes, pixel_shuffle_order, _BATCH_ARGUMENT_NAMES
        ),
        False,
    )


@mark_fx_leaf
def concat(tensors: Sequence[Tensor], dim: int, *, interleave: bool = False) -> Tensor:
    """Concatenate or interleave tensors along ``dim``, broadcasting the other axes.

    Args:
        tensors: One or more tensors with the same rank, dtype and device.
        dim: The axis to concatenate along.
        interleave: If ``True``, alternate between the tensors at each index of ``dim``.

    Returns:
        A new tensor whose length on ``dim`` is the sum of the input lengths.

    Raises:
        TypeError: ``tensors`` is not a list of tensors with the same dtype.
        ValueError: The ranks or devices differ, the shapes do not broadcast, or the lengths on
            ``dim`` differ with ``interleave=True``.
        IndexError: An axis is out of range.

    Example:
        >>> tensors = [torch.tensor([7, 8]), torch.tensor([1, 2])]
        >>> tr.shape.concat(tensors, 0, interleave=True).tolist()
        [7, 1, 8, 2]
    """
    check_tensors(tensors, "tensors")
    dim = wrap_dim(dim, tensors[0].dim(), "dim")
    interleave = parse_bool(interleave, "interleave")
    check_same_dtype_and_device(tensors, "tensors")
    tensors = broadcast_except_dims(tensors, [dim], "tensors")
    if interleave:
        for k, tensor in enumerate(tensors):
            check_shape(tensor, tensors[0].shape, f"tensors[{k}]")
        return torch.stack(list(tensors), dim + 1).flatten(dim, dim + 1)
    return torch.cat(list(tensors), dim)
