"""Validates the fill: the value of outputs whose source index is out of bounds."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from torch_resize._core.torch_compat import evaluate_at_trace_time, specialize_signed_zero
from torch_resize._core.tracing import specialize_scalar


def parse_fill(value: Any, dtype: torch.dtype, name: str) -> Any:
    if is_dynamo_compiling() and isinstance(value, float) and value == 0:
        value = specialize_signed_zero(value)
    return _convert_fill_to_dtype(specialize_scalar(value), dtype, name)


@evaluate_at_trace_time
def _convert_fill_to_dtype(value: Any, dtype: torch.dtype, name: str) -> Any:
    number = value.item() if hasattr(value, "item") and not isinstance(value, Tensor) else value
    if not isinstance(number, (int, float, complex)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if isinstance(number, complex) and not dtype.is_complex:
        raise TypeError(f"{name} must be real for an input of {dtype}, got {value!r}")
    if dtype == torch.bool:
        return bool(number) or None
    is_integer = not dtype.is_floating_point and not dtype.is_complex
    try:
        limits: Any = torch.iinfo(dtype) if is_integer else torch.finfo(dtype)
        min_value, max_value = limits.min, limits.max
    except (TypeError, NotImplementedError):
        raise TypeError(f"{name} requires a numeric input dtype, got {dtype}") from None
    if is_integer:
        if not min_value <= number.real <= max_value:
            raise ValueError(f"{name} must fit {dtype}, got {value!r}")
        return int(number.real) or None
    magnitudes = abs(number.real), abs(number.imag)
    # The names of the finite-only float8 dtypes contain "fn".
    has_infinity = "fn" not in str(dtype)
    if any(
        magnitude > max_value and not (has_infinity and magnitude == math.inf)
        for magnitude in magnitudes
    ):
        raise ValueError(f"{name} must fit {dtype}, got {value!r}")
    # The ops interpret None as all-zero bits, so -0.0 must be passed as a number.
    return (
        None if repr(number) in ("0", "0.0") else number if dtype.is_complex else float(number.real)
    )
