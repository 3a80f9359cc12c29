"""Checks the tensors of a warp, and calls the ops of csrc/ops/warp/ops.h."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torch_resize._core.args import check_tensor, is_sequence
from torch_resize._core.fill import parse_fill
from torch_resize._core.ops import get_overload, is_functorch_active, run_tracing_hooks


class WarpArgs(NamedTuple):
    """The trailing arguments of every warp op."""

    size: Sequence[int]
    mode: str
    padding: str
    coordinates: str
    algorithm: str
    channels_last: bool


def count_spatial_axes(input: Any, name: str = "input") -> int:
    check_tensor(input, name)
    if input.dim() not in (4, 5):
        raise ValueError(
            f"{name} must have shape [N, C, H, W] or [N, C, D, H, W], got {tuple(input.shape)}"
        )
    return int(input.dim()) - 2


def is_channels_last(input: Tensor) -> bool:
    return 0 < input.stride(1) < input.stride(-1)


def get_grid_size(grid: Any, axis_count: int, name: str = "grid") -> Sequence[int]:
    """Return the spatial lengths of `grid`, which are those of the output."""
    check_tensor(grid, name)
    if grid.dim() != axis_count + 2 or grid.size(-1) != axis_count:
        lengths = ", ".join(("D_out", "H_out", "W_out")[-axis_count:])
        raise ValueError(
            f"{name} must have shape [N, {lengths}, {axis_count}], got {tuple(grid.shape)}"
        )
    return list(grid.shape[1:-1])


def make_fill_tensor(fill: Any, input: Tensor, name: str = "fill") -> Tensor | None:
    """Return `fill` as a tensor with one entry per channel, or None if it is zero."""
    channel_count = input.size(1)
    if is_sequence(fill) and len(fill) != channel_count:
        raise ValueError(
            f"{name} must be one number or have one for each of the {channel_count} channels, "
            f"got {len(fill)} entries"
        )
    if isinstance(fill, Tensor):
        if not torch.can_cast(fill.dtype, input.dtype):
            raise TypeError(f"{name} must be castable to {input.dtype}, got {fill.dtype}")
        return (fill if fill.dim() else fill.expand(channel_count)).to(input.device, input.dtype)
    values = [parse_fill(v, input.dtype, name) for v in (fill if is_sequence(fill) else [fill])]
    if all(value is None for value in values):
        return None
    # Unlike a copy from the host, torch.full() neither synchronizes nor breaks a CUDA graph.
    entries = [
        torch.full((), 0 if value is None else value, dtype=input.dtype, device=input.device)
        for value in values
    ]
    return torch.stack(entries).expand(channel_count)


class _TransformableWarp(torch.autograd.Function):
    """The warp under torch.func, which does not support the op's C++ autograd function."""

    generate_vmap_rule = True

    @staticmethod
    def forward(input: Tensor, grid: Tensor, fill: Tensor | None, get_args: Any) -> Any:
        return get_overload("warp")(input, grid, fill, *get_args())

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        *tensors, get_args = inputs
        ctx.save_for_backward(*tensors)
        ctx.warp_args = get_args()

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        input, grid, fill = ctx.saved_tensors
        args = ctx.warp_args
        grad_input = grad_grid = None
        if ctx.needs_input_grad[0]:
            input_args = args._replace(size=input.shape[2:])
            grad_input = get_overload("warp_input_backward")(grad_output, grid, *input_args)
        if ctx.needs_input_grad[1]:
            grad_grid = get_overload("warp_grid_backward")(grad_output, input, grid, fill, *args)
        return grad_input, grad_grid, None, None


def call_warp(input: Tensor, grid: Tensor, fill: Tensor | None, args: WarpArgs) -> Tensor:
    """Warp `input`. `grid` is a grid or a batch of matrices, and may have batch size 1."""
    if grid.size(0) != input.size(0):
        if grid.size(0) != 1:
            name = "matrix" if args.coordinates == "affine" else "grid"
            raise ValueError(
                f"{name} must have batch size 1 or {input.size(0)}, got shape {tuple(grid.shape)}"
            )
        grid = grid.expand(input.size(0), *grid.shape[1:])
    if is_compiling():
        run_tracing_hooks()
    if is_functorch_active():
        # A closure prevents torch.func from flattening `args` into separate inputs.
        result: Tensor = _TransformableWarp.apply(input, grid, fill, lambda: args)
    else:
        result = get_overload("warp")(input, grid, fill, *args)
    return result
