"""The edges that extend an axis: a padding, and then a resample whose taps all lie within it.

In this file `n` is an input length and `m` an output length. A padding covers only the taps, so it
may also crop.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torch_resize._core import specs
from torch_resize._core.args import TERM_LIMIT, sym_max
from torch_resize._core.fractions import Ratio
from torch_resize._core.ops import OpArgs, call_op, make_default_op_args
from torch_resize._core.tracing import is_statically_true

# A resample runs one axis at a time if padding all axes at once would multiply the element count by
# more than this. The growth is exponential in the number of axes that have a wide filter.
_MAX_PADDING_GROWTH = 4


class _ShiftedAxis(NamedTuple):
    """The sources [first, last] that contain all taps, and the coordinates relative to `first`."""

    first: int
    last: int
    coordinates: specs.IndexMapSpec
    scale: Tensor | None = None  # A scalar, or one value per sample.
    offset: Tensor | None = None


class EdgeStage(NamedTuple):
    """The arguments of the padding and the resample of some axes, and the axes' input lengths."""

    padding: OpArgs
    resample: OpArgs
    input_size: Sequence[int]


def _check_span(span: Any, edge: str) -> None:
    if not is_compiling() and not span < 2**31 - 2:
        raise ValueError(
            f"edge={edge!r} requires finite coordinates, with taps that span fewer than 2^31 "
            f"sources on each axis, got a span of {float(span)}"
        )


def _get_support(spec: specs.FilterSpec, step: Any, unit: int) -> Any:
    """Return an upper bound on the distance of a tap from its output.

    `step` is the distance between outputs, and `unit` that between sources.
    """
    kernel = list(specs.KERNELS)[spec.kernel]
    is_widened = spec.antialias or kernel == "area"
    return specs.KERNEL_RADII[spec.kernel] * (unit + step if is_widened else unit)


def _get_scale_and_offset(spec: specs.IndexMapSpec, n: int, m: int) -> tuple[Ratio, Ratio]:
    if spec.is_kind("corners"):
        # If n or m is 1, every output equals source 0, and so it does at a scale of 1.
        return (1, 1) if n == 1 or m == 1 else (m - 1, n - 1), (0, 1)
    p, q = (m, n) if spec.b == 0 else (spec.a, spec.b)
    is_centered = spec.is_kind("centered", "centered_filled")
    return (p, q), (p - q, 2 * q) if is_centered else (spec.c, spec.d)


def _limit_terms(numerator: int, denominator: int) -> Ratio:
    """Round a fraction whose terms do not fit in a spec."""
    divisor = 2 * (abs(numerator) + denominator) // TERM_LIMIT
    if not is_statically_true(divisor > 1):
        return numerator, denominator
    rounded_denominator = max(denominator // divisor, 1)
    return numerator * rounded_denominator // denominator, rounded_denominator


def _shift_spec(spec: specs.FilterSpec, n: int, m: int, edge: str) -> _ShiftedAxis:
    (p, q), (c, d) = _get_scale_and_offset(spec.coordinates, n, m)
    # Output i lies at (step * i + intercept) / unit.
    step, intercept, unit = q * d, -q * c, p * d
    if spec.coordinates.is_kind("centered", "centered_filled"):  # These terms share the factor q.
        step, intercept, unit = d, -c, 2 * p
    support = _get_support(spec, step, unit)
    first = (intercept - support) // unit
    last = (step * (m - 1) + intercept + support) // unit
    _check_span(last - first, edge)
    offset = _limit_terms(first * unit - intercept, step)
    return _ShiftedAxis(first, last, specs.make_exact_spec("offset", 0, (p, q), offset))


def _shift_tensors(
    spec: specs.FilterSpec, n: int, m: int, scale: Any, offset: Any, edge: str
) -> _ShiftedAxis:
    """Like _shift_spec(), if `scale` or `offset` is a tensor. This synchronizes with its device."""
    if spec.coordinates.is_kind("crop", "crop_filled"):
        coordinates = specs.make_exact_spec("crop", 0)
        step = (scale - offset) / m
        start = offset + (step - 1) / 2
    else:
        (p, q), (c, d) = _get_scale_and_offset(spec.coordinates, n, m)
        coordinates = specs.make_exact_spec("offset", 0)
        scale = torch.full_like(offset, p / q) if scale is None else scale
        if offset is None:
            is_centered = spec.coordinates.is_kind("centered", "centered_filled")
            offset = (scale - 1) / 2 if is_centered else torch.full_like(scale, c / d)
        step, start = 1 / scale, -offset / scale
    center = start + step * ((m - 1) / 2)
    radius = step.abs() * ((m - 1) / 2) + _get_support(spec, step.abs(), 1)
    # Move each sample by a multiple of the period, so that all of them read nearby sources.
    period = {"periodic": n, "symmetric": 2 * n, "reflect": max(2 * n - 2, 1)}[edge]
    shift = ((center - n / 2) / period).round() * period
    bounds = torch.stack([(center - shift - radius).min(), (center - shift + radius).max()])
    # Include source 0: the shift of a huge coordinate is inexact, and may leave it far away.
    _check_span(bounds[1].clamp(min=0) - bounds[0].clamp(max=0), edge)
    first, last = bounds.floor().long().tolist()
    # This holds anyway. Stating it lets torch.compile order the padded tensor's strides.
    last = first + sym_max(last - first, 1)
    shift = shift + first
    if coordinates.is_kind("crop"):
        return _ShiftedAxis(first, last, coordinates, scale - shift, offset - shift)
    return _ShiftedAxis(first, last, coordinates, scale, offset + shift * scale)


def make_edge_stages(
    args: OpArgs, input_size: Sequence[int], edge: str, *, is_separable: bool = True
) -> list[EdgeStage]:
    """Return the stages that apply `edge` to the resample `args`. They ignore any fill."""
    axes, filter_specs = [], []
    for k, spec in enumerate(specs.unflatten_specs(args.rules, len(args.dims))):
        assert isinstance(spec, specs.FilterSpec)
        n, m = input_size[k], args.size[k]
        scale, offset = [None if v is None else v[..., k] for v in (args.scale, args.offset)]
        tensors = [v for v in (scale, offset) if v is not None]
        # align_corners ignores a scale tensor, and an empty or meta tensor has no values to read.
        has_values = all(v.numel() and not v.is_meta for v in tensors)
        if tensors and has_values and not spec.coordinates.is_kind("corners"):
            axes.append(_shift_tensors(spec, n, m, scale, offset, edge))
        else:
            axes.append(_shift_spec(spec, n, m, edge))
        filter_specs.append(spec._replace(coordinates=axes[k].coordinates))
    padded_size = [axis.last + 1 - axis.first for axis in axes]

    def make_stage(indices: Sequence[int]) -> EdgeStage:
        dims = [args.dims[k] for k in indices]
        pad_specs = [specs.make_pad_spec(specs.PAD_MODES[edge], -axes[k].first) for k in indices]
        resample = make_default_op_args(
            dims, [args.size[k] for k in indices], [filter_specs[k] for k in indices]
        )
        if axes[0].scale is not None:
            scales: Any = [axes[k].scale for k in indices]
            offsets: Any = [axes[k].offset for k in indices]
            resample = resample._replace(
                scale=torch.stack(scales, -1), offset=torch.stack(offsets, -1)
            )
        padding = make_default_op_args(dims, [padded_size[k] for k in indices], pad_specs)
        return EdgeStage(padding, resample, [input_size[k] for k in indices])

    indices = list(range(len(axes)))
    if not is_separable or not is_statically_true(
        math.prod(padded_size) > _MAX_PADDING_GROWTH * math.prod(input_size)
    ):
        return [make_stage(indices)]
    shrinking = [k for k in indices if is_statically_true(args.size[k] < input_size[k])]
    return [make_stage([k]) for k in shrinking + [k for k in indices if k not in shrinking]]


def apply_edge_stages(stages: Sequence[EdgeStage], input: Tensor, op_name: str) -> Tensor:
    for stage in stages:
        padded = call_op("gather", stage.padding, input, None)
        input = call_op(op_name, stage.resample, padded, None)
    return input


def apply_edge_stages_backward(stages: Sequence[EdgeStage], grad: Tensor) -> Tensor:
    for padding, resample, input_size in reversed(stages):
        grad = call_op("resample_transpose", resample._replace(size=padding.size), grad)
        grad = call_op("gather_transpose", padding._replace(size=input_size), grad)
    return grad
