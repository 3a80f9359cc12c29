"""Converts scales and offsets to exact fractions."""

import ctypes
import math
import sys
from fractions import Fraction
from typing import Any

from torch import SymFloat, SymInt
from torch.compiler import is_compiling, is_dynamo_compiling

from torch_resize._core.args import TERM_LIMIT, check_entry_count, expand_per_axis, is_sequence
from torch_resize._core.torch_compat import evaluate_at_trace_time
from torch_resize._core.tracing import specialize_scalar

type Ratio = tuple[int, int]  # Numerator and positive denominator.


def _find_simplest_fraction(low: Fraction, high: Fraction) -> Fraction:
    integer_part = math.floor(low)
    if integer_part + 1 < high:
        return Fraction(integer_part + 1)
    if integer_part == low:
        return integer_part + Fraction(1, math.floor(1 / (high - integer_part)) + 1)
    return integer_part + 1 / _find_simplest_fraction(
        1 / (high - integer_part), 1 / (low - integer_part)
    )


def _find_simplest_ratio(value: Any, allow_rounding_error: bool) -> Ratio:
    """Return the fraction with the smallest denominator that rounds to `value` in its precision.

    With `allow_rounding_error`, a float64 may also differ by the rounding errors of a quotient
    such as 1.2 / 1.5.
    """
    exact = Fraction(*abs(value).as_integer_ratio())
    if exact.denominator > 1 and allow_rounding_error and isinstance(value, float):
        exact = _find_simplest_fraction(exact - exact / 2**51, exact + exact / 2**51)
    elif exact.denominator > 1:
        float_type = type(value)
        next_after = math.nextafter if isinstance(value, float) else sys.modules["numpy"].nextafter
        previous_float, next_float = (
            Fraction(*next_after(abs(value), float_type(end)).as_integer_ratio())
            for end in (0, math.inf)
        )
        exact = _find_simplest_fraction((previous_float + exact) / 2, (exact + next_float) / 2)
    return (-exact.numerator if value < 0 else exact.numerator), exact.denominator


@evaluate_at_trace_time
def _convert_float_to_ratio(value: Any, name: str, allow_rounding_error: bool) -> Ratio:
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value!r}")
    return _find_simplest_ratio(value, allow_rounding_error)


def parse_ratio(value: Any, name: str, allow_rounding_error: bool = False) -> Ratio:
    if isinstance(value, (int, SymInt)) and not isinstance(value, bool):
        return value, 1  # type: ignore[return-value]
    if isinstance(value, (float, SymFloat)):
        return _convert_float_to_ratio(specialize_scalar(value), name, allow_rounding_error)
    if isinstance(value, Fraction):
        return int(value.numerator), int(value.denominator)
    if is_dynamo_compiling() and type(value).__module__ == "numpy":
        return specialize_scalar(value), 1
    dtype_kind = getattr(getattr(value, "dtype", None), "kind", None)
    if dtype_kind not in ("f", "i", "u") or is_sequence(value):
        raise TypeError(f"{name} must be a real number or real numbers, got {value!r}")
    return (
        _convert_float_to_ratio(value[()], name, allow_rounding_error)
        if dtype_kind == "f"
        else (int(value), 1)
    )


def list_entries(values: Any, name: str) -> list[Any]:
    check_entry_count(values, name)
    return list(values) if is_sequence(values) else [values]


def list_scale_factors(scale_factor: Any, axis_count: int) -> list[Any]:
    """Return one unparsed factor per axis."""
    factors = list_entries(scale_factor, "scale_factor")
    return expand_per_axis(factors, scale_factor, axis_count, "scale_factor")


def parse_scale(value: Any, allow_rounding_error: bool = False) -> Ratio:
    """Convert a scale factor to a positive fraction.

    Pass `allow_rounding_error=False` where a convention reproduces a library's arithmetic on the
    exact float.
    """
    p, q = parse_ratio(value, "scale_factor", allow_rounding_error)
    if p <= 0:
        raise ValueError(f"scale_factor must be positive, got {value!r}")
    if not is_compiling() and (p >= TERM_LIMIT or q >= TERM_LIMIT or q >= p << 31):
        raise ValueError(
            f"scale_factor must be above 2^-31, with numerator and denominator below 2^60, "
            f"got {value!r}"
        )
    return p, q


def parse_integer_factor(value: Any, name: str) -> int:
    p, q = parse_ratio(value, name)
    if q != 1 or p < 1:
        raise ValueError(f"{name} must be a positive integer, got {value!r}")
    return p


def parse_offset(value: Any) -> Ratio:
    p, q = parse_ratio(value, "offset")
    if q >= TERM_LIMIT and abs(p) * TERM_LIMIT <= 2 * q:
        # An offset of magnitude <= 2 / TERM_LIMIT only breaks rounding ties, so use only its sign.
        return (1 if p > 0 else -1), TERM_LIMIT - 1
    if not is_compiling() and (abs(p) >= TERM_LIMIT or q >= TERM_LIMIT):
        raise ValueError(f"offset must have numerator and denominator below 2^60, got {value!r}")
    return p, q


@evaluate_at_trace_time
def round_to_float32(value: float) -> float:
    return ctypes.c_float(value).value
