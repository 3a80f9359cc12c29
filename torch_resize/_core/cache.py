"""Caches parsed options, since parsing them costs more than a small resize."""

import functools
import numbers
from collections.abc import Callable
from fractions import Fraction
from typing import Any, cast

import torch
from torch.compiler import is_compiling

_CACHE_CAPACITY = 256

_SCALAR_TYPES = frozenset(
    {type(None), type(...), bool, int, float, str, torch.dtype, torch.memory_format}
)
_SEQUENCE_TYPES = frozenset({tuple, list, torch.Size})


def _make_cache_key(values: Any) -> Any:
    """Return a cache key for `values`, or None if one of them may be mutable.

    The key includes the types, since 1, 1.0 and True compare equal.
    """
    types = tuple(map(type, values))
    if _SCALAR_TYPES.issuperset(types):
        return tuple(values), types
    keys = []
    for value, value_type in zip(values, types, strict=True):
        if value_type in _SEQUENCE_TYPES:
            value = _make_cache_key(value)
            if value is None:
                return None
        elif value_type not in _SCALAR_TYPES and (
            value_type is Fraction or not isinstance(value, numbers.Real)
        ):
            return None
        keys.append(value)
    return tuple(keys), types


def memoize[F: Callable[..., Any]](function: F) -> F:
    """Memoize a pure function of positional arguments. Callers must not mutate its result.

    Unlike functools.lru_cache, this accepts lists, distinguishes (1,) from (1.0,), and does not
    cache calls with a tensor or a symbolic length.
    """
    results: dict[Any, Any] = {}

    @functools.wraps(function)
    def call_cached(*arguments: Any) -> Any:
        key = None if is_compiling() else _make_cache_key(arguments)
        if key is None:
            return function(*arguments)
        result = results.get(key)
        if result is None:
            if len(results) >= _CACHE_CAPACITY:
                results.clear()
            result = results[key] = function(*arguments)
        return result

    return cast(F, call_cached)
