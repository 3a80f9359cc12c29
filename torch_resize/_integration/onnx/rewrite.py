"""Rewrites the native ops to ops that torch.onnx.export converts to standard ONNX operators."""

from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_resize._core.ops import OpArgs, OpInfo, split_arguments
from torch_resize._integration.axis import TracedAxis, get_traced_axes
from torch_resize._integration.dispatch import run_decomposition
from torch_resize._integration.onnx.filters import export_resample, export_resample_backward
from torch_resize._integration.onnx.index_maps import (
    apply_sign_flips,
    compute_source_indices,
    make_constant,
)

# The dtypes that onnxruntime's Resize supports.
_RESIZE_DTYPES = (torch.float32, torch.float16, torch.int32, torch.int8, torch.uint8)

# At an integer factor k, a half-pixel coordinate is at least 1 / 2k from every rounding tie. Within
# these limits, both the float32 error and onnxruntime's tie tolerance are smaller than that.
_MAX_RESIZE_LENGTH = 2**21
_MAX_RESIZE_FACTOR = 2**16


def _make_source_indices(axis: TracedAxis, device: torch.device) -> Tensor:
    if axis.is_static():
        return make_constant(axis.get_source_indices(), torch.int64, device)
    sources = compute_source_indices(axis, device)
    if sources is None:
        raise NotImplementedError(
            f"ONNX export of this index map requires fixed lengths, but axis {axis.dim} is "
            f"resized from {axis.n} to {axis.m}"
        )
    return sources


def _expand_indices(sources: Tensor, shape: list[int], dim: int) -> Tensor:
    """Expand the source indices of axis `dim`, which may have one row per sample, to `shape`."""
    lengths = [1] * len(shape)
    lengths[0], lengths[dim] = sources.size(0), sources.size(-1)
    if sources.dim() == 1 and dim > 0:
        lengths[0] = 1
    return sources.reshape(lengths).expand(shape)


def _select_sources(input: Tensor, dim: int, sources: Tensor) -> Tensor:
    if sources.dim() == 1:
        return input.index_select(dim, sources)
    shape = [sources.size(1) if d == dim else n for d, n in enumerate(input.shape)]
    return input.gather(dim, _expand_indices(sources, shape, dim))


def _get_resize_factor(axis: TracedAxis) -> int | None:
    factor = axis.get_repeat_factor()
    is_exact = (
        factor
        and factor <= _MAX_RESIZE_FACTOR
        and statically_known_true(axis.m <= _MAX_RESIZE_LENGTH)
    )
    return factor if is_exact else None


def _export_gather(args: OpArgs, input: Tensor, fill: Any) -> Tensor:
    scales, shape = [1.0] * input.dim(), list(input.shape)
    for axis in get_traced_axes(args, input.shape):
        factor = _get_resize_factor(axis) if input.dtype in _RESIZE_DTYPES else None
        if axis.spec.has_fill():
            border = torch.full_like(input.narrow(axis.dim, 0, 1), 0 if fill is None else fill)
            input = torch.cat([border, input, border], axis.dim)
            input = _select_sources(input, axis.dim, _make_source_indices(axis, input.device) + 1)
        elif factor is None:
            input = _select_sources(input, axis.dim, _make_source_indices(axis, input.device))
            input = apply_sign_flips(axis, input, axis.dim)
        else:
            scales[axis.dim] = float(factor)
        shape[axis.dim] = axis.m
    if all(scale == 1 for scale in scales):
        return input.clone()
    return torch.onnx.ops.symbolic(
        "Resize",
        (input, None, make_constant(scales, torch.float32, input.device)),
        {"mode": "nearest", "coordinate_transformation_mode": "half_pixel"},
        dtype=input.dtype,
        shape=shape,
    ).to(input.device)


def _export_gather_backward(args: OpArgs, grad: Tensor) -> Tensor:
    accumulator = grad.float() if grad.dtype in (torch.float16, torch.bfloat16) else grad
    for axis in get_traced_axes(args, grad.shape, transposed=True):
        terms = apply_sign_flips(axis, accumulator, axis.dim).movedim(axis.dim, -1)
        border = int(axis.spec.has_fill())  # Extra elements accumulate out-of-bounds terms.
        sources = _expand_indices(
            _make_source_indices(axis, grad.device) + border, list(terms.shape), terms.dim() - 1
        )
        accumulator = terms.new_zeros(*terms.shape[:-1], axis.n + 2 * border).scatter_add(
            -1, sources, terms
        )
        accumulator = accumulator.narrow(-1, border, axis.n).movedim(-1, axis.dim)
    return accumulator.to(grad.dtype)


def _export_source_indices(args: OpArgs, like: Tensor, n: int) -> Tensor:
    return _make_source_indices(get_traced_axes(args, [n])[0], like.device)


# Fused ops and permutations need no entry: they are decomposed.
_REWRITES: dict[str, Any] = {
    "gather": _export_gather,
    "gather_transpose": _export_gather_backward,
    "resample": export_resample,
    "resample_transpose": export_resample_backward,
    "source_indices": _export_source_indices,
}


def rewrite_op(info: OpInfo, arguments: Any) -> Any:
    if info.role in ("add", "cat", "permutation"):
        return run_decomposition(info, *arguments)
    if info.role == "labels":
        raise NotImplementedError(
            "resize_labels has no ONNX equivalent in a weighted mode. To export it, pass a one-hot "
            "tensor to resize_argmax"
        )
    leading, args = split_arguments(arguments)
    return _REWRITES[info.name](args, *leading)
