"""Controls how PyTorch's tracers handle functions and scalars."""

import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import SymFloat, SymInt
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.fx import Proxy

from torch_resize._core.torch_compat import PrivateSymbol, evaluate_at_trace_time
from torch_resize._native import extension


@evaluate_at_trace_time
def is_exporting() -> bool:
    """torch.compiler.is_exporting(), untraced: torch 2.11's Dynamo makes it true in any compile."""
    return torch.compiler.is_exporting()


@evaluate_at_trace_time
def is_export_tracing() -> bool:
    """Whether a tracer other than torch.compile is active.

    Its graph may be loaded in a process without the torch_resize ops.
    """
    state = PrivateSymbol.INDUCTOR_STATE
    is_aot_compiling = state.is_imported() and state.original.aot_compilation is True
    has_compile_context = PrivateSymbol.TRY_GET_COMPILE_CONTEXT.original() is not None
    is_compiling = has_compile_context and not is_aot_compiling
    return torch.compiler.is_exporting() or (extension.has_tracer() and not is_compiling)


def _is_numpy_object(value: Any) -> bool:
    """Whether `value` is a NumPy object. Under Dynamo no NumPy scalar is an int or a float."""
    return not isinstance(value, (int, float)) and type(value).__module__ == "numpy"


def specialize_scalar(value: Any) -> Any:
    """Guard on `value`, which torch.compile may have made symbolic, and return it as a constant."""
    if is_dynamo_compiling() and _is_numpy_object(value):
        value = int(value)  # call_or_record_fx_node() runs calls with other NumPy dtypes eagerly.
    if isinstance(value, (SymFloat, SymInt)) or (
        is_compiling() and isinstance(value, (float, int))
    ):
        from torch.fx.experimental.symbolic_shapes import guard_scalar

        return guard_scalar(value)
    return value


def is_known_true(condition: bool) -> bool:
    """Return `condition`, or False if it is data-dependent, like the traced length of x[mask]."""
    if not is_compiling():
        return condition
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return guard_or_false(condition)


def is_statically_true(condition: bool) -> bool:
    """Return `condition`, or False if it depends on a symbolic length. This adds no guard."""
    if not is_compiling() and isinstance(condition, bool):
        return condition
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(condition)


def _is_numpy_non_integer(value: Any) -> bool:
    if not _is_numpy_object(value):
        return False
    dtype = torch.as_tensor(value).dtype
    return dtype.is_floating_point or dtype.is_complex or dtype == torch.bool


@evaluate_at_trace_time
def _get_float_defaults(function: Any) -> tuple[tuple[str, float], ...]:
    """The float defaults as constants. With dynamic=True, Dynamo would otherwise trace twice."""
    defaults = function.__kwdefaults__ or {}
    return tuple(item for item in defaults.items() if isinstance(item[1], float))


def call_or_record_fx_node(public: Any, body: Any, arguments: Any, keywords: Any) -> Any:
    """Call `body`, the implementation of the function `public`, except under two tracers.

    torch.fx.symbolic_trace records one call of `public`, since `body` needs concrete shapes. Dynamo
    treats a NumPy float as a tensor and cannot guard on its value, so such a call runs eagerly.
    """
    compiling = is_dynamo_compiling()
    for argument in (*arguments, *keywords.values()):
        for value in argument if isinstance(argument, (list, tuple)) else (argument,):
            if isinstance(value, Proxy):
                return value.tracer.create_proxy("call_function", public, arguments, keywords)
            if compiling and _is_numpy_non_integer(value):
                return torch.compiler.disable(body)(*arguments, **keywords)
    if compiling:
        keywords = {**dict(_get_float_defaults(body)), **keywords}
    return body(*arguments, **keywords)


def mark_fx_leaf[F: Callable[..., Any]](function: F) -> F:
    """Decorate a public function as a torch.fx leaf. See call_or_record_fx_node()."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return call_or_record_fx_node(wrapper, function, arguments, keywords)

    return cast(F, wrapper)
