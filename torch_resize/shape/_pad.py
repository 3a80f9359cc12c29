"""Padding, and tiling, which is periodic padding."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.args import (
    Ints,
    call_with_renamed_errors,
    check_shape,
    check_tensor,
    expand_per_axis,
    is_sequence,
    lookup_member,
    parse_ints,
    parse_shape,
)
from torch_resize._core.axes import wrap_dims
from torch_resize._core.fill import parse_fill
from torch_resize._core.ops import (
    OpArgs,
    call_op,
    make_constant_result,
    make_default_op_args,
)
from torch_resize._core.specs import FILLING_PAD_MODES, PAD_MODES, PadMode
from torch_resize._core.tracing import mark_fx_leaf

type PadModeName = Literal[
    "constant", "reflect", "symmetric", "clamp_to_edge", "zero", "periodic", "anti_periodic"
]

_WRAPPING_MODES = (PAD_MODES["periodic"], PAD_MODES["anti_periodic"])


class _Padding(NamedTuple):
    input_shape: list[int]
    output_shape: list[int]
    dims: list[int]
    axis_specs: list[specs.IndexMapSpec]
    # (dim, start, length) of the remaining range of each axis that a periodic mode crops at one
    # end. The spec applies to that range, so the padding wraps around the cropped axis.
    crops: list[tuple[int, int, int]]

    def make_args(self, shape: Sequence[int]) -> OpArgs:
        return make_default_op_args(self.dims, [shape[dim] for dim in self.dims], self.axis_specs)

    def has_empty_axis(self) -> bool:
        return any(self.input_shape[dim] == 0 or self.output_shape[dim] == 0 for dim in self.dims)


def _parse_widths(widths: Any, rank: int, count: int, name: str) -> list[int]:
    parsed_widths = parse_ints(widths, name)
    if rank == 0 and parsed_widths and is_sequence(widths):
        raise ValueError(f"{name} must be empty for a tensor of rank 0, got {widths!r}")
    return expand_per_axis(parsed_widths, widths, count, name)


def _make_padding(shape: Sequence[int], left: Any, right: Any, mode: int, dims: Any) -> _Padding:
    axes = list(range(len(shape))) if dims is None else wrap_dims(dims, len(shape))
    left_widths = _parse_widths(left, len(shape), len(axes), "left")
    right_widths = _parse_widths(right, len(shape), len(axes), "right")
    padding = _Padding(list(shape), list(shape), [], [], [])
    for dim, left_width, right_width in zip(axes, left_widths, right_widths, strict=True):
        if left_width == 0 and right_width == 0:
            continue
        n, m = shape[dim], left_width + shape[dim] + right_width
        if m < 0 or (not torch.compiler.is_compiling() and m >= 2**31):
            raise ValueError(
                f"left and right must give an output length in [0, 2^31 - 1], got {left_width} and "
                f"{right_width}, which resize axis {dim} from {n} to {m}"
            )
        if mode in _WRAPPING_MODES and (
            left_width < 0 < right_width or right_width < 0 < left_width
        ):
            n += min(left_width, right_width)
            padding.crops.append((dim, max(-left_width, 0), n))
            left_width = max(left_width, 0)
        if mode not in FILLING_PAD_MODES and n <= 0 and m > 0:
            raise ValueError(
                f"mode {list(PAD_MODES)[mode]} cannot extend axis {dim}, which is empty or cropped "
                "to nothing"
            )
        padding.output_shape[dim] = m
        padding.dims.append(dim)
        padding.axis_specs.append(specs.make_pad_spec(mode, left_width))
    return padding


def _apply_padding(input: Tensor, padding: _Padding, fill: Any) -> Tensor:
    if padding.has_empty_axis():
        return make_constant_result(input, padding.output_shape, fill)
    for crop in padding.crops:
        input = input.narrow(*crop)
    return call_op("gather", padding.make_args(padding.output_shape), input, fill)


def _apply_padding_backward(grad: Tensor, padding: _Padding) -> Tensor:
    check_shape(grad, padding.output_shape, "grad")
    if padding.has_empty_axis():
        return make_constant_result(grad, padding.input_shape)
    cropped_shape = list(padding.input_shape)
    for dim, _, length in padding.crops:
        cropped_shape[dim] = length
    names = {"grad_output": "grad", "input_size": "input_shape"}
    grad_input = call_with_renamed_errors(
        names, call_op, "gather_transpose", padding.make_args(cropped_shape), grad
    )
    for dim, start, length in padding.crops:
        grad_input = pad(
            grad_input, start, padding.input_shape[dim] - start - length, "zero", dims=dim
        )
    return grad_input


def _parse_input_shape(argument: Any, grad: Tensor) -> list[int]:
    """Return the shape given by `argument`: a shape or, as in MPSGraph, the input tensor.

    A 1-D integer tensor is interpreted as a shape wherever that is possible.
    """
    if isinstance(argument, Tensor):
        is_integer = not (
            argument.is_floating_point() or argument.is_complex() or argument.dtype == torch.bool
        )
        if not is_integer or argument.dim() > 1 or (grad.dim() == 1 and argument.numel() != 1):
            return list(argument.shape)
    return parse_shape(argument, "input_shape")


def _parse_mode(mode: Any, tensor: Tensor, name: str) -> int:
    check_tensor(tensor, name)
    mode_value = lookup_member(mode, PAD_MODES, "mode")
    if mode_value == PAD_MODES["anti_periodic"] and not tensor.dtype.is_signed:
        raise TypeError(f"mode anti_periodic requires a signed {name}, got {tensor.dtype}")
    return mode_value


@mark_fx_leaf
def pad(
    input: Tensor,
    left: Ints,
    right: Ints,
    mode: PadMode | PadModeName = "constant",
    value: complex = 0,
    *,
    dims: Ints | None = None,
) -> Tensor:
    """Pad any axes by any width, as ``numpy.pad`` does.

    Args:
        input: The input tensor.
        left: The width to add before each axis, first axis first (unlike ``F.pad``), or one width
            for all. A negative width crops.
        right: The width to add after each axis, in the same form as ``left``.
        mode: A :class:`PadMode` or its name.
        value: The fill value. Only the mode ``constant`` uses it.
        dims: The axes that ``left`` and ``right`` refer to. Default: all axes.

    Returns:
        A new tensor in which each padded axis of length ``n`` has length ``left + n + right``.

    Raises:
        TypeError: An argument has the wrong type, or ``mode`` is ``anti_periodic`` and ``input`` is
            unsigned or bool.
        ValueError: An output length is negative, ``value`` does not fit the dtype, or a mode other
            than ``constant`` and ``zero`` extends an empty axis.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.pad(torch.tensor([1, 2, 3, 4]), [2], [3], "symmetric").tolist()
        [2, 1, 1, 2, 3, 4, 4, 3, 2]
    """
    mode_value = _parse_mode(mode, input, "input")
    fill = parse_fill(value, input.dtype, "value") if mode_value == PAD_MODES["constant"] else None
    return _apply_padding(input, _make_padding(input.shape, left, right, mode_value, dims), fill)


@mark_fx_leaf
def pad_gradient(
    grad: Tensor,
    input_shape: Ints,
    left: Ints,
    right: Ints,
    mode: PadMode | PadModeName = "constant",
    *,
    dims: Ints | None = None,
) -> Tensor:
    """Compute the gradient of :func:`pad` without autograd.

    Each input element receives the sum of ``grad`` over the outputs that read it. In the mode
    ``anti_periodic`` the terms of negated outputs are negated.

    Args:
        grad: The gradient with respect to the forward output.
        input_shape: The shape of the forward input, or that input itself.
        left: The width to add before each axis, first axis first (unlike ``F.pad``), or one width
            for all. A negative width crops.
        right: The width to add after each axis, in the same form as ``left``.
        mode: A :class:`PadMode` or its name.
        dims: The axes that ``left`` and ``right`` refer to. Default: all axes.

    Returns:
        The gradient with respect to the forward input, of shape ``input_shape``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``grad`` does not have the padded shape, or the widths are invalid.
        IndexError: An axis is out of range.

    Example:
        >>> tr.shape.pad_gradient(torch.ones(6), [3], [2], [1], "clamp_to_edge").tolist()
        [3.0, 1.0, 2.0]
    """
    mode_value = _parse_mode(mode, grad, "grad")
    return _apply_padding_backward(
        grad, _make_padding(_parse_input_shape(input_shape, grad), left, right, mode_value, dims)
    )


def _make_tile_padding(shape: Sequence[int], multipliers: Any) -> _Padding:
    counts = expand_per_axis(
        parse_shape(multipliers, "multipliers"), multipliers, len(shape), "multipliers"
    )
    if not torch.compiler.is_compiling() and any(
        k > 1 and n * k >= 2**31 for n, k in zip(shape, counts, strict=True)
    ):
        raise ValueError(f"multipliers must give output lengths below 2^31, got {counts}")
    right = [n * (k - 1) for n, k in zip(shape, counts, strict=True)]
    return _make_padding(shape, [0] * len(shape), right, PAD_MODES["periodic"], None)


@mark_fx_leaf
def tile(input: Tensor, multipliers: Ints) -> Tensor:
    """Repeat the tensor along each axis.

    Args:
        input: The input tensor.
        multipliers: The nonnegative repeat count of each axis, or one count for all.

    Returns:
        A new tensor in which axis ``d`` is ``multipliers[d]`` times as long.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``multipliers`` has a negative entry or the wrong length, or an output length is
            2^31 or more.

    Example:
        >>> tr.shape.tile(torch.tensor([1, 2]), [2]).tolist()
        [1, 2, 1, 2]
    """
    check_tensor(input, "input")
    return _apply_padding(input, _make_tile_padding(input.shape, multipliers), None)


@mark_fx_leaf
def tile_gradient(grad: Tensor, input_shape: Ints, multipliers: Ints) -> Tensor:
    """Compute the gradient of :func:`tile` without autograd: the sum of the tiles.

    Args:
        grad: The gradient with respect to the forward output.
        input_shape: The shape of the forward input, or that input itself.
        multipliers: The nonnegative repeat count of each axis, or one count for all.

    Returns:
        The gradient with respect to the forward input, of shape ``input_shape``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``grad`` does not have the tiled shape, or ``multipliers`` is invalid.

    Example:
        >>> tr.shape.tile_gradient(torch.tensor([1.0, 2.0, 3.0, 4.0]), [2], [2]).tolist()
        [4.0, 6.0]
    """
    check_tensor(grad, "grad")
    return _apply_padding_backward(
        grad, _make_tile_padding(_parse_input_shape(input_shape, grad), multipliers)
    )
