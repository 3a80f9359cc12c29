"""The resize in exact fractions and plain indexing. Shares no code with the library."""

import math
from fractions import Fraction

import torch

ROUNDINGS = [
    "round_prefer_ceil",
    "round_prefer_floor",
    "ceil",
    "floor",
    "round_to_even",
    "round_to_odd",
]
FLAGS = [{}, {"center_result": False}, {"align_corners": True}]


def round_exactly(x, rounding):
    quotient, remainder = divmod(x.numerator, x.denominator)
    if remainder == 0 or rounding == "floor":
        return quotient
    if rounding == "ceil":
        return quotient + 1
    if 2 * remainder != x.denominator:
        return quotient + (2 * remainder > x.denominator)
    rounds_up = {
        "round_prefer_ceil": True,
        "round_prefer_floor": False,
        "round_to_even": quotient % 2 == 1,
        "round_to_odd": quotient % 2 == 0,
    }
    return quotient + rounds_up[rounding]


def compute_coordinates(
    n, m, outputs=None, scale_factor=None, offset=None, center_result=True, align_corners=False
):
    outputs = range(m) if outputs is None else outputs
    if align_corners:
        return [Fraction(i * (n - 1), max(m - 1, 1)) for i in outputs]
    scale = Fraction(m, n) if scale_factor is None else Fraction(scale_factor)
    if offset is None:
        offset = (scale - 1) / 2 if center_result else 0
    return [(i - Fraction(offset)) / scale for i in outputs]


def round_to_sources(xs, n, rounding):
    return [min(max(round_exactly(x, rounding), 0), n - 1) for x in xs]


def compute_sources(n, m, rounding="round_prefer_ceil", **options):
    return round_to_sources(compute_coordinates(n, m, **options), n, rounding)


def compute_float64_sources(n, m, scale, offset, rounding):
    xs = ((torch.arange(m, dtype=torch.float64) - offset) / scale).tolist()
    assert all(math.isfinite(x) for x in xs)
    return round_to_sources(map(Fraction, xs), n, rounding)


def view_as_bytes(tensor):
    """Returns the bytes of each element along a new last axis."""
    flat = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor).reshape(-1)
    return flat.view(torch.uint8).reshape(*tensor.shape, tensor.element_size())


def gather(tensor, maps):
    """`maps` maps each axis to its list of source indices."""
    for dim, indices in maps.items():
        tensor = tensor.index_select(dim, torch.tensor(indices, device=tensor.device))
    return tensor


def gather_backward(grad, maps, lengths):
    """Accumulates in a dtype that is exact for small integers, then casts to grad.dtype."""
    accumulator_dtype = torch.complex128 if grad.is_complex() else torch.float64
    grad_input = grad.cpu().to(
        accumulator_dtype if grad.is_floating_point() or grad.is_complex() else torch.int64
    )
    for (dim, indices), n in zip(maps.items(), lengths, strict=True):
        shape = [n if d == dim else length for d, length in enumerate(grad_input.shape)]
        grad_input = grad_input.new_zeros(shape).index_add_(dim, torch.tensor(indices), grad_input)
    return grad_input.to(grad.dtype)
