"""Resize fused with addition or concatenation, without allocating the resized intermediate."""

from collections.abc import Sequence
from typing import Unpack

import torch
from torch import Tensor

from torch_resize._core.args import (
    Ints,
    broadcast_except_dims,
    call_with_renamed_errors,
    check_tensor,
    check_tensors,
    parse_int,
    parse_ints,
    sym_max,
)
from torch_resize._core.axes import select_channel_dim
from torch_resize._core.ops import call_op
from torch_resize._core.options import (
    get_fill_argument,
    get_resized_dims,
    make_op_args,
    make_options,
)
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import ResizeOptionsWithMode
from torch_resize._resize.calls import call_resize_op


@mark_fx_leaf
def resize_add(input: Tensor, other: Tensor, **options: Unpack[ResizeOptionsWithMode]) -> Tensor:
    """Resize ``input`` to the size of ``other`` and add the two, as a fused op.

    The resized axes are selected as for a scalar ``size``, so tensors of rank 3 need ``layout`` or
    ``dims``. The other axes broadcast. With a ``fill`` other than 0, the op runs unfused.

    Args:
        input: The tensor to resize.
        other: The tensor to add, with the rank of ``input``.
        **options: The other keyword arguments of :func:`resize`, except ``out``. ``mode`` defaults
            to ``"nearest"``.

    Returns:
        The sum, with the promoted dtype and the memory format of ``other``.

    Raises:
        TypeError: If an argument has the wrong type, or an option is unknown.
        ValueError: If the ranks differ, the other axes do not broadcast, or an option is invalid.

    Example:
        >>> tr.resize_add(torch.tensor([10, 20]), torch.arange(4)).tolist()
        [10, 11, 22, 23]
    """
    check_tensor(input, "input")
    check_tensor(other, "other")
    if input.dim() != other.dim():
        raise ValueError(
            f"other must have the rank of input, {input.dim()}, got shape {tuple(other.shape)}"
        )
    parsed = make_options({**options})
    dims = get_resized_dims(parsed, input)
    input, other = broadcast_except_dims([input, other], dims, "input and other")
    args = make_op_args(parsed, input, [other.size(dim) for dim in dims])
    fill = get_fill_argument(parsed, input.dtype)
    if fill is not None or parsed.is_composite:  # The fused op fills with zeros only.
        return other + call_resize_op(parsed, args, input, fill)
    return call_with_renamed_errors(
        {"size": "other"}, call_op, f"{parsed.op_name}_add", args, input, other
    )


@mark_fx_leaf
def resize_cat(
    tensors: Sequence[Tensor],
    size: Ints | None = None,
    *,
    dim: int | None = None,
    **options: Unpack[ResizeOptionsWithMode],
) -> Tensor:
    """Resize tensors to a common size and concatenate them, as a fused op.

    Each tensor is resized directly into its slice of the result. With a ``fill`` other than 0, the
    op runs unfused.

    Args:
        tensors: A nonempty list or tuple of tensors with the same rank.
        size: The output lengths. Defaults to the maximum length on each resized axis.
        dim: The axis to concatenate along. Defaults to 1, and is required if axis 1 is resized and
            another axis is not.
        **options: The other keyword arguments of :func:`resize`, except ``out``. They apply to
            every tensor, even one that already has ``size``. ``mode`` defaults to ``"nearest"``.

    Returns:
        The concatenation, with the promoted dtype.

    Raises:
        TypeError: If an argument has the wrong type, or an option is unknown.
        ValueError: If ``tensors`` is empty, the shapes do not match, or an option is invalid.

    Example:
        >>> tensors = [torch.tensor([[1, 2]]), torch.tensor([[5, 6, 7, 8]])]
        >>> tr.resize_cat(tensors, dim=0, dims=1).tolist()
        [[1, 1, 2, 2], [5, 6, 7, 8]]
    """
    check_tensors(tensors, "tensors")
    first, parsed = tensors[0], make_options({**options})
    error_names = {"input": "tensors", "size": "tensors" if size is None else "size"}
    if size is None:
        dims = call_with_renamed_errors(error_names, get_resized_dims, parsed, first)
        size = parse_ints([first.size(d) for d in dims], "tensors")
        for tensor in tensors[1:]:
            size = [
                sym_max(size[k], parse_int(tensor.size(d), "tensors")) for k, d in enumerate(dims)
            ]
    args = call_with_renamed_errors(error_names, make_op_args, parsed, first, size)
    has_other_axes = len(args.dims) < first.dim()  # Otherwise `dim` must be a resized axis.
    dim = select_channel_dim(dim, first.dim(), args.dims if has_other_axes else ())
    if parsed.fill is not None or parsed.may_copy_input or parsed.is_composite:
        per_tensor_arguments = [
            (make_op_args(parsed, x, args.size), x, get_fill_argument(parsed, x.dtype))
            for x in tensors
        ]
        # The fused op applies the same specs to all tensors, and fills with zeros only.
        if parsed.is_composite or any(
            tensor_args.rules != args.rules or fill is not None
            for tensor_args, _, fill in per_tensor_arguments
        ):
            return torch.cat(
                [call_resize_op(parsed, *arguments) for arguments in per_tensor_arguments], dim
            )
    return call_with_renamed_errors(
        error_names, call_op, f"{parsed.op_name}_cat", args, list(tensors), dim
    )
