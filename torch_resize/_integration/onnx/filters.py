"""Exports the interpolation modes as standard ONNX operators."""

from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_resize._core.ops import OpArgs
from torch_resize._core.specs import EDGES, FIXED_POINT_MODES, KERNELS, SCALE_FROM_LENGTHS
from torch_resize._integration.axis import TracedAxis, get_traced_axes
from torch_resize._integration.onnx.index_maps import make_constant
from torch_resize._native import extension
from torch_resize._resize.composite import round_to_dtype


def _get_coordinate_mode(axis: TracedAxis) -> str | None:
    """Return the coordinate_transformation_mode equivalent to the axis's spec, or None."""
    spec = axis.spec
    if axis.has_tensor_arguments():
        return None
    if spec.is_kind("corners"):
        return "align_corners"
    has_length_ratio_scale = (spec.a, spec.b) == SCALE_FROM_LENGTHS or statically_known_true(
        axis.m * spec.b == axis.n * spec.a
    )
    if has_length_ratio_scale and spec.is_kind("centered"):
        return "half_pixel"
    return (
        "asymmetric" if has_length_ratio_scale and spec.is_kind("offset") and spec.c == 0 else None
    )


def _get_resize_attributes(axis: TracedAxis) -> dict[str, Any] | None:
    """Return the attributes of an ONNX Resize with the same weights as `axis`, or None."""
    assert axis.filter is not None
    mode = list(KERNELS)[axis.filter.kernel]
    coordinates, antialias = _get_coordinate_mode(axis), axis.filter.antialias
    # With antialias and align_corners, Resize scales its kernel support by a different factor.
    if (
        mode not in ("linear", "cubic")
        or not coordinates
        or (antialias and coordinates == "align_corners")
    ):
        return None
    attributes: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "cubic":
        attributes["cubic_coeff_a"] = axis.filter.get_coefficient()
    if antialias:
        attributes["antialias"] = 1
    if axis.filter.edge == EDGES["renormalize"] and (antialias or mode == "cubic"):
        attributes["exclude_outside"] = 1
    return attributes


def _emit_resize(input: Tensor, axes: list[TracedAxis], attributes: dict[str, Any]) -> Tensor:
    """Emit an ONNX Resize of `axes`.

    onnxruntime resizes only the last two of four axes, or in linear mode the last three of five.
    """
    dims, lengths = [axis.dim for axis in axes], [axis.m for axis in axes]
    trailing_dims = list(range(input.dim() - len(dims), input.dim()))
    permuted = input if dims == trailing_dims else input.movedim(dims, trailing_dims)
    rank = max(len(dims), 2) + 2
    # Without a reshape, onnxruntime pushes the transposes through the Resize, then rejects it.
    needs_reshape = permuted.dim() != rank or dims != trailing_dims
    planes = (
        permuted.reshape(-1, *[1] * (rank - len(dims) - 1), *permuted.shape[-len(dims) :])
        if needs_reshape
        else permuted
    )
    shape = [*planes.shape[: -len(dims)], *lengths]
    sizes = torch.cat([input.new_full((1,), length, dtype=torch.int64) for length in shape])
    result = torch.onnx.ops.symbolic(
        "Resize", (planes, None, None, sizes), attributes, dtype=input.dtype, shape=shape
    ).to(input.device)
    if needs_reshape:
        result = result.reshape(*permuted.shape[: -len(dims)], *lengths)
    return result if dims == trailing_dims else result.movedim(trailing_dims, dims)


def _apply_filter_taps(
    accumulator: Tensor, args: OpArgs, axes: list[TracedAxis], transposed: bool, fill: Any = None
) -> Tensor:
    """Filter each axis with a Gather of its taps and a weighted sum."""
    for axis in axes:
        if not axis.is_static():
            raise NotImplementedError(
                "ONNX export of this filter requires fixed lengths and a non-tensor scale and "
                f"offset, but axis {axis.dim} is resized from {axis.n} to {axis.m}"
            )
    lengths = [(int(axis.n), int(axis.m)) for axis in axes]
    bands = extension.compute_filter_taps([int(field) for field in args.rules], lengths, transposed)
    for axis, (taps, weights) in zip(axes, bands, strict=True):
        # Pad each tap list to `width` with index `end`, which reads an appended zero.
        width, end = max(1, *map(len, taps)), accumulator.size(axis.dim)
        indices = [tap for row in taps for tap in row + [end] * (width - len(row))]
        padded_weights = [weight for row in weights for weight in row + [0.0] * (width - len(row))]
        terms = torch.nn.functional.pad(accumulator.movedim(axis.dim, -1), (0, 1))
        terms = terms.index_select(-1, make_constant(indices, torch.int64, accumulator.device))
        terms = terms * make_constant(padded_weights, accumulator.dtype, accumulator.device)
        accumulator = terms.unflatten(-1, (-1, width)).sum(-1).movedim(-1, axis.dim)
    for axis in axes if fill is not None else ():
        is_out_of_bounds = [int(not 0 <= source < axis.n) for source in axis.get_source_indices()]
        mask = make_constant(is_out_of_bounds, torch.int64, accumulator.device).bool()
        accumulator = accumulator.masked_fill(
            mask.view(-1, *[1] * (accumulator.dim() - axis.dim - 1)), fill
        )
    return accumulator


def _cast_to_accumulation_dtype(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.element_size() <= 2 else tensor


def export_resample(args: OpArgs, input: Tensor, fill: Any) -> Tensor:
    axes, accumulator = get_traced_axes(args, input.shape), _cast_to_accumulation_dtype(input)
    fixed_point_mode = list(FIXED_POINT_MODES)[args.rules[-1]]
    if input.dtype == torch.uint8 and fixed_point_mode != "floating" and len(axes) <= 2:
        raise NotImplementedError(
            f"ONNX Resize cannot reproduce the bytes of convention={fixed_point_mode!r}. To "
            "export this filter, pass a floating-point input"
        )
    attributes = [_get_resize_attributes(axis) for axis in axes]
    first_attributes = attributes[0]
    if (
        accumulator.dtype != torch.float32
        or first_attributes is None
        or any(other != first_attributes for other in attributes)
    ):
        return round_to_dtype(_apply_filter_taps(accumulator, args, axes, False, fill), input.dtype)
    axes_per_resize = 3 if first_attributes["mode"] == "linear" else 2
    for k in range(0, len(axes), axes_per_resize):
        accumulator = _emit_resize(accumulator, axes[k : k + axes_per_resize], first_attributes)
    return round_to_dtype(accumulator, input.dtype)


def export_resample_backward(args: OpArgs, grad: Tensor) -> Tensor:
    axes = get_traced_axes(args, grad.shape, transposed=True)
    return _apply_filter_taps(_cast_to_accumulation_dtype(grad), args, axes, True).to(grad.dtype)
