"""Other libraries' index maps, by name. csrc/index/conventions.h defines them."""

import functools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import torch

from torch_resize._core import specs
from torch_resize._core.args import lookup_choice
from torch_resize._core.fractions import parse_scale
from torch_resize._core.tracing import specialize_scalar
from torch_resize._native import extension


class Convention(NamedTuple):
    enum_value: int
    length_rounding: str  # How the output length is computed: exact, truncated or rounded.
    uses_scale: bool  # Whether the index map depends on scale_factor, or only on the lengths.


CONVENTIONS = {
    name: Convention(enum_value, *traits)
    for enum_value, (name, *traits) in enumerate(extension.conventions)
}


def may_round_differently_in_onnx(n: int, scale: float) -> bool:
    """Whether the ONNX exporter's float32 product of a dynamic length could round differently."""
    is_dynamic = isinstance(n, torch.SymInt) and not torch.compiler.is_dynamo_compiling()
    return is_dynamic and not float(scale * 256).is_integer() and torch.onnx.is_in_onnx_export()


def truncate_product_in_integers(n: int, scale: float) -> int:
    """int(n * scale) in integer arithmetic, for a length `n` that may be symbolic.

    With p / q the fraction that `scale` approximates, that is n * p // q, unless `scale` lies below
    p / q and n * p / q is an integer K. The float64 product then rounds up to K only if its error
    is at most half a unit in the last place, which fails in the upper part of each binade.
    """
    p, q = parse_scale(scale)
    relative_error = 1 - Fraction(scale) * q / p
    bound_count = 0  # The number of bounds <= n, over the upper parts of all binades.
    for exponent in range(31) if relative_error * 2**54 > 1 else ():
        low, high = 2**exponent / (relative_error * 2**53), Fraction(2 ** (exponent + 1))
        bounds = [math.floor(product * q / p) + 1 for product in (low, high)]
        if high // p > low // p:  # Otherwise no K is in (low, high].
            bound_count += sum((n + 2**31 - bound) // 2**31 for bound in bounds if bound < 2**31)
    return (n * p - bound_count % 2) // q


def compute_scaled_length(n: int, scale: float) -> int:
    """Return int(n * scale), the output length that F.interpolate computes."""
    if may_round_differently_in_onnx(n, scale):
        return truncate_product_in_integers(n, float(scale))
    length: int = torch.sym_int(n * scale)
    return length


def make_size_function(name: Any, factor: Any) -> Callable[[int], int]:
    """Return the function from input length to output length for `factor`.

    `name` is a convention, or None.
    """
    rounding = (
        "exact" if name is None else lookup_choice(name, CONVENTIONS, "convention").length_rounding
    )
    p, q = parse_scale(factor, allow_rounding_error=rounding == "exact")
    if q == 1:
        return functools.partial(operator.mul, p)  # Faster than a Python function.
    if rounding == "exact":
        return lambda n: n * p // q
    scale = float(specialize_scalar(factor))
    if name.startswith("scipy") and hasattr(factor, "dtype"):
        return lambda n: round(n * factor[()])  # Multiply in the NumPy scalar's precision.
    if rounding == "rounded":
        return lambda n: round(n * scale)
    return lambda n: compute_scaled_length(n, scale)


def make_convention_specs(
    name: Any, factors: list[Any] | None, count: int
) -> list[specs.IndexMapSpec]:
    convention = lookup_choice(name, CONVENTIONS, "convention")
    for factor in factors or ():
        parse_scale(factor)
    if factors is None or not convention.uses_scale:
        return [specs.make_convention_spec(convention.enum_value)] * count
    return [
        specs.make_convention_spec(convention.enum_value, float(specialize_scalar(factor)))
        for factor in factors
    ]
