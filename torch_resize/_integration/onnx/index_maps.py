"""The index maps as tensor operations, for ONNX graphs with dynamic lengths.

This mirrors csrc/index/spec.cpp. tests/integration/test_onnx_export.py compares the two.
"""

from typing import Any

import torch
from torch import Tensor

from torch_resize._core.args import sym_max
from torch_resize._core.specs import PadMode, Rounding
from torch_resize._integration.axis import TracedAxis

# The exclusive bound on the terms of a spec, so that their products with a length fit in int64.
_TERM_LIMIT = 2**29


def make_constant(values: list[Any], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Emit an ONNX Constant. torch 2.11 does not support torch.tensor() at this export stage."""
    attributes: Any = {"value_floats" if dtype.is_floating_point else "value_ints": values}
    return torch.onnx.ops.symbolic("Constant", (), attributes, dtype=dtype, shape=[len(values)]).to(
        device
    )


def _wrap_indices(indices: Tensor, period: int) -> Tensor:
    return indices % indices.new_full((), period)


def _clamp_indices(indices: Tensor, low: int, high: int) -> Tensor:
    """clamp() exports as Clip, which is incorrect in onnxruntime 1.30 for int64 values >= 2^31."""
    indices = torch.where(indices < low, indices.new_full((), low), indices)
    return torch.where(indices > high, indices.new_full((), high), indices)


_SCALED_KINDS = ("offset", "centered", "offset_filled", "centered_filled")
_CROP_KINDS = ("crop", "crop_filled")


def _clamp_to_range(axis: TracedAxis, indices: Tensor) -> Tensor:
    return (
        _clamp_indices(indices, -1, axis.n)
        if axis.spec.has_fill()
        else _clamp_indices(indices, 0, axis.n - 1)
    )


def compute_source_indices(axis: TracedAxis, device: torch.device) -> Tensor | None:
    """Compute the source indices from symbolic lengths. Return None for unsupported specs."""
    output_indices, spec = torch.arange(axis.m, device=device), axis.spec
    if spec.is_kind("reverse"):
        return axis.n - 1 - output_indices
    if spec.is_kind("slice"):
        return _clamp_to_range(axis, spec.a + spec.b * output_indices)
    if spec.is_kind("pad"):
        return _compute_pad_indices(axis, output_indices - spec.a)
    shift = axis.get_float32_shift()
    if shift is not None:
        return _compute_float32_indices(axis, output_indices, shift)
    if axis.has_tensor_arguments() and spec.is_kind(*_SCALED_KINDS, *_CROP_KINDS):
        return _compute_indices_from_tensors(axis, output_indices)
    return (
        _compute_exact_indices(axis, output_indices)
        if spec.is_kind(*_SCALED_KINDS, "corners")
        else None
    )


def apply_sign_flips(axis: TracedAxis, values: Tensor, dim: int) -> Tensor:
    """Negate the outputs that anti-periodic padding negates."""
    if not axis.spec.has_sign_flips():
        return values
    indices = torch.arange(axis.m, device=values.device) - axis.spec.a
    is_negated = _wrap_indices(indices, 2 * axis.n) >= axis.n
    return torch.where(is_negated.view(-1, *[1] * (values.dim() - dim - 1)), -values, values)


def _compute_pad_indices(axis: TracedAxis, indices: Tensor) -> Tensor:
    mode, n = axis.spec.mode, axis.n
    if mode in (PadMode.periodic, PadMode.anti_periodic):
        return _wrap_indices(indices, n)
    if mode in (PadMode.reflect, PadMode.symmetric):
        repeats_edge = int(mode == PadMode.symmetric)
        period = sym_max(2 * (n - 1 + repeats_edge), 1)
        phase = _wrap_indices(indices, period)
        return torch.where(phase < n, phase, period - repeats_edge - phase)
    return _clamp_to_range(axis, indices)


def _compute_exact_indices(axis: TracedAxis, output_indices: Tensor) -> Tensor | None:
    _, rounding, p, q, c, d = axis.spec
    if max(p, q, abs(c), d) >= _TERM_LIMIT:
        return None
    if axis.spec.is_kind("corners"):
        p, q, c, d = sym_max(axis.m - 1, 1), axis.n - 1, 0, 1
    elif p == 0:
        p, q = axis.m, axis.n
    # 4 * p * x, with any fractional remainder of the offset replaced by one half. See
    # rounded_affine().
    if axis.spec.is_kind("centered", "centered_filled"):
        scaled = 4 * q * output_indices + 2 * (q - p)
    else:
        floor_plus_ceil = (2 * q * abs(c)) // d + (2 * q * abs(c) + d - 1) // d
        scaled = 4 * q * output_indices + (floor_plus_ceil if c < 0 else -floor_plus_ceil)
    biases = {
        Rounding.floor: 0,
        Rounding.ceil: 4 * p - 1,
        Rounding.round_prefer_floor: 2 * p - 1,
    }
    scaled = scaled + biases.get(Rounding(rounding), 2 * p)
    sources = scaled // (4 * p)
    if rounding >= Rounding.round_to_even:
        is_tie = (sources * (4 * p) == scaled) & (
            sources % 2 == int(rounding == Rounding.round_to_even)
        )
        sources = sources - is_tie.long()
    return _clamp_to_range(axis, sources)


def _compute_float32_indices(axis: TracedAxis, output_indices: Tensor, shift: float) -> Tensor:
    n, m = output_indices.new_full((), axis.n), output_indices.new_full((), axis.m)
    scale = axis.spec.get_convention_scale()
    step = (
        output_indices.new_full((), 1 / scale, dtype=torch.float32)
        if scale
        else n.float() / m.float()
    )
    sources = ((output_indices.float() + shift) * step).long()
    return torch.where(n == m, output_indices, _clamp_indices(sources, 0, axis.n - 1))


def _compute_indices_from_tensors(axis: TracedAxis, output_indices: Tensor) -> Tensor:
    _, rounding, p, q, c, d = axis.spec

    def make_ratio(a: int, b: int) -> Tensor:
        return output_indices.new_full((), a).double() / output_indices.new_full((), b).double()

    scale = axis.scale
    if scale is None:
        scale = make_ratio(axis.m, axis.n) if p == 0 else make_ratio(p, q)
    offset = axis.offset
    if offset is None:
        offset = (
            (scale - 1) / 2
            if axis.spec.is_kind("centered", "centered_filled")
            else make_ratio(c, d)
        )
    if axis.spec.is_kind(*_CROP_KINDS):  # As Crop::coordinates() computes it.
        start, length, m = offset[..., None], (scale - offset)[..., None], make_ratio(axis.m, 1)
        x = (2 * length * output_indices.double() + (length + m * (2 * start - 1))) / (2 * m)
    else:
        x = (output_indices.double() - offset[..., None]) / scale[..., None]
    margin = int(axis.spec.has_fill())
    x = torch.where(x > -margin, x, make_ratio(-margin, 1)).minimum(
        make_ratio(axis.n - 1 + margin, 1)
    )
    floor_x = x.floor()
    fraction, is_odd = x - floor_x, floor_x.long() % 2 == 1
    rounds_up = {
        Rounding.round_prefer_ceil: fraction >= 0.5,
        Rounding.round_prefer_floor: fraction > 0.5,
        Rounding.ceil: fraction > 0,
        Rounding.floor: fraction > 1,
        Rounding.round_to_even: (fraction > 0.5) | ((fraction == 0.5) & is_odd),
        Rounding.round_to_odd: (fraction > 0.5) | ((fraction == 0.5) & ~is_odd),
    }
    return floor_x.long() + rounds_up[Rounding(rounding)].long()
