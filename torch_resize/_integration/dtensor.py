"""DTensor: each rank resizes its local shard if that equals its shard of the global result.

These are custom op handlers, not sharding strategies, since a strategy cannot change ``size`` into
the size of a shard.
"""

import functools
import math
from typing import Any, cast

import torch
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from torch_resize._core import specs
from torch_resize._core.ops import LABELS_OP, OPS, OpInfo, split_arguments
from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._integration.axis import TracedAxis, get_traced_axes
from torch_resize._integration.dispatch import run_decomposition


def _count_shards(tensor: DTensor, placements: Any, dim: int) -> int:
    mesh = tensor.device_mesh
    return math.prod(
        mesh.size(k) for k, p in enumerate(placements) if getattr(p, "dim", None) == dim
    )


def _get_local_scale_or_offset(values: Any, mesh: Any, placements: list[Placement]) -> Any:
    """Return this rank's scale or offset: the rows of its local samples, or the full tensor."""
    if values is None:
        return None
    if not isinstance(values, DTensor):
        values = DTensor.from_local(values, mesh, [Replicate()] * mesh.ndim)
    per_sample = values.dim() == 2
    target_placements = [
        p if per_sample and getattr(p, "dim", None) == 0 else Replicate() for p in placements
    ]
    return values.redistribute(placements=target_placements).to_local()


def _make_meta_tensor(tensor: Any) -> Any:
    if tensor is None:
        return None
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _can_keep_placement(
    placement: Placement, tensor: DTensor, axes: list[TracedAxis], is_linear: bool
) -> bool:
    if isinstance(placement, Partial):
        return is_linear and type(placement) is Partial and placement.reduce_op in ("sum", "avg")
    for axis in axes:
        if getattr(placement, "dim", None) == axis.dim:
            has_standard_placements = all(
                type(p) in (Shard, Replicate, Partial) for p in tensor.placements
            )
            is_evenly_sharded = axis.n % _count_shards(tensor, tensor.placements, axis.dim) == 0
            return (
                has_standard_placements
                and is_evenly_sharded
                and axis.get_repeat_factor() is not None
            )
    return True


def _handle_op(info: OpInfo, op: Any, arguments: Any, keywords: Any) -> Any:
    if info.role == "into":
        raise NotImplementedError("out= cannot be used with a DTensor")
    if info.role in ("add", "cat", "permutation"):
        return run_decomposition(info, *arguments)
    (tensor, *extra), args = split_arguments(arguments)
    if info.role == "table" or not isinstance(tensor, DTensor):
        raise TypeError("scale_factor and offset can be DTensors only if the input is one")
    meta_args = args._replace(
        scale=_make_meta_tensor(args.scale), offset=_make_meta_tensor(args.offset)
    )
    global_result = op(_make_meta_tensor(tensor), *extra, *meta_args)
    axes = get_traced_axes(meta_args, tensor.shape, info.transposed)
    # A fill value would be added once for each rank.
    is_linear = info.role == "linear" and not any(extra)
    placements = [
        p if _can_keep_placement(p, tensor, axes, is_linear) else Replicate()
        for p in tensor.placements
    ]

    local_size, local_specs = [], []
    for axis, length in zip(axes, args.size, strict=True):
        shard_count = _count_shards(tensor, placements, axis.dim)
        local_size.append(length // shard_count)
        local_specs.append(
            (axis.filter or axis.spec) if shard_count == 1 else specs.make_repeat_spec()
        )
    # The op's autograd node is recorded by the caller, so these ops run on a detached tensor.
    local = cast(DTensor, tensor.detach()).redistribute(placements=placements).to_local()
    values = [
        _get_local_scale_or_offset(v, tensor.device_mesh, placements)
        for v in (args.scale, args.offset)
    ]
    local = op(
        local,
        *extra,
        args.algorithm,
        args.dims,
        local_size,
        specs.flatten_specs(local_specs),
        *values,
    )
    return DTensor.from_local(
        local,
        tensor.device_mesh,
        placements,
        shape=global_result.shape,
        stride=global_result.stride(),
    )


# DTensor's registry for ops that need more than a sharding strategy.
_handlers: dict[Any, Any] = PrivateSymbol.DTENSOR_OP_HANDLERS.original
_handlers.update({info.overload: functools.partial(_handle_op, info) for info in (*OPS, LABELS_OP)})
