"""Kernels for vmap and for lazily conjugated and negated views, by each op's role."""

import functools
from typing import Any

import torch
from torch import Tensor

from torch_resize._core.ops import LABELS_OP, OPS, OpArgs, OpInfo, get_overload, split_arguments
from torch_resize._core.torch_compat import PrivateSymbol

_library = torch.library.Library("torch_resize", "IMPL")


def run_decomposition(info: OpInfo, *arguments: Any) -> Tensor:
    """Run a permutation as ATen ops, or a fused op as its base op followed by an ATen op."""
    leading, args = split_arguments(arguments)
    if info.role == "permutation":
        identity = list(range(len(args.dims)))
        source_and_destination = (identity, args.dims) if info.transposed else (args.dims, identity)
        view: Tensor = leading[0].movedim(*source_and_destination)
        return view.clone(memory_format=torch.contiguous_format)
    first, second = leading
    base = get_overload(info.base)
    if info.role == "add":
        return torch.add(second, base(first, None, *args))
    return torch.cat([base(input, None, *args) for input in first], second)


def _move_batch_dim_first(argument: Any, in_dim: Any, batch_size: int) -> Any:
    if isinstance(argument, (list, tuple)):
        return [
            _move_batch_dim_first(*pair, batch_size) for pair in zip(argument, in_dim, strict=True)
        ]
    if not isinstance(argument, Tensor):
        return argument
    if in_dim is None:
        return argument.expand(batch_size, *argument.shape)
    return argument.movedim(in_dim, 0)


def _map_tensors(tensors: Any, function: Any) -> Any:
    if isinstance(tensors, (list, tuple)):
        return [_map_tensors(tensor, function) for tensor in tensors]
    return function(tensors) if isinstance(tensors, Tensor) else tensors


def _call_with_shifted_dims(info: OpInfo, leading: Any, args: OpArgs, shift: int) -> Tensor:
    """Call the op on tensors with `shift` additional axes before their mapped axes."""
    if info.role == "cat":
        leading = [leading[0], leading[1] + shift]
    dims = [dim + shift for dim in args.dims]
    result: Tensor = info.overload(*leading, *args._replace(dims=dims))
    return result


def _apply_vmap_rule(info: OpInfo, batch: Any, in_dims: Any, *arguments: Any) -> tuple[Tensor, int]:
    """The vmap rule: one call, with the batch as an extra axis that is not resized."""
    if info.role == "into":
        raise RuntimeError("out= cannot be used under vmap, as with PyTorch's operations")
    batch_size = batch.batch_size
    leading, args = split_arguments(arguments)
    leading_dims, args_dims = split_arguments(in_dims)
    tensors = _move_batch_dim_first(leading, leading_dims, batch_size)
    if info.role == "permutation":
        return _call_with_shifted_dims(info, tensors, args._replace(dims=[-1, *args.dims]), 1), 0
    values = _move_batch_dim_first(args[-2:], args_dims[-2:], batch_size)
    sample_counts = [v.size(1) for v in values if v is not None and v.dim() == 3]
    if args_dims.scale is None and args_dims.offset is None and not sample_counts:
        return _call_with_shifted_dims(info, tensors, args, 1), 0

    # The index maps differ along the vmap batch, so it becomes the op's sample axis, or is
    # flattened into that axis.
    if sample_counts:
        values = _map_tensors(
            values, lambda v: v[:, None].expand(-1, sample_counts[0], -1) if v.dim() == 2 else v
        )
        values = _map_tensors(values, lambda v: v.flatten(0, 1))
    args = args._replace(scale=values[0], offset=values[1])
    if info.role == "table":
        result = info.overload(*tensors, *args)
    elif not sample_counts:
        result = _call_with_shifted_dims(info, tensors, args, 1)
    elif info.role == "cat" and tensors[1] == 0:  # Keep each input's samples consecutive.
        base = get_overload(info.base)
        parts = [
            base(x.flatten(0, 1), None, *args).unflatten(0, (batch_size, -1)) for x in tensors[0]
        ]
        return torch.cat(parts, 1), 0
    else:
        result = _call_with_shifted_dims(
            info, _map_tensors(tensors, lambda x: x.flatten(0, 1)), args, 0
        )
    return result.unflatten(0, (batch_size, sample_counts[0])) if sample_counts else result, 0


def _apply_warp_vmap_rule(op: Any, batch: Any, in_dims: Any, *arguments: Any) -> tuple[Tensor, int]:
    """The vmap rule of the warp ops: one call, with the batch flattened into the samples."""
    flattened = list(arguments)
    for index, (argument, in_dim) in enumerate(zip(arguments, in_dims, strict=True)):
        if not isinstance(argument, Tensor):
            continue
        batched = _move_batch_dim_first(argument, in_dim, batch.batch_size)
        if batched.dim() > 2:  # Every tensor except the fill has a sample axis.
            flattened[index], leading_shape = batched.flatten(0, 1), batched.shape[:2]
        elif in_dim is not None:
            raise ValueError(f"fill must not be batched by vmap, got in_dim={in_dim}")
    return op(*flattened).unflatten(0, leading_shape), 0


def _write_to_conjugate_view(op: Any, *arguments: Any) -> None:
    (input, out, *fill), args = split_arguments(arguments)
    if out.is_conj():
        input, out, fill = input.conj(), out.conj(), [v and v.conjugate() for v in fill]
    op(input.resolve_conj(), out, *fill, *args)


def _write_to_negative_view(op: Any, *arguments: Any) -> None:
    (input, out, *fill), args = split_arguments(arguments)
    if out.is_neg():
        neg_view = PrivateSymbol.NEG_VIEW.original
        input, out, fill = neg_view(input), neg_view(out), [v and -v for v in fill]
    op(input.resolve_neg(), out, *fill, *args)


for _op in map(get_overload, ("warp", "warp_input_backward", "warp_grid_backward")):
    torch.library.register_vmap(_op, functools.partial(_apply_warp_vmap_rule, _op))

for _info in (*OPS, LABELS_OP):
    torch.library.register_vmap(_info.overload, functools.partial(_apply_vmap_rule, _info))
    if _info.role == "into":  # PyTorch's own fallback cannot write to a lazy view.
        _library.impl(
            _info.name, functools.partial(_write_to_conjugate_view, _info.overload), "Conjugate"
        )
        _library.impl(
            _info.name, functools.partial(_write_to_negative_view, _info.overload), "Negative"
        )
    if _info.role == "cat":
        # The legacy vmap of torch.autograd.functional has no fallback for a list of tensors.
        _library.impl(_info.name, functools.partial(run_decomposition, _info), "Batched")
