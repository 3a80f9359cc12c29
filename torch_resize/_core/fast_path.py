"""Runs common eager resizes without the Python body. See csrc/python/fast_path.h."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

from torch.compiler import is_compiling

from torch_resize._core.args import is_sequence
from torch_resize._core.options import Options, ParsedOptions, parse_options
from torch_resize._core.tracing import call_or_record_fx_node
from torch_resize._native import extension


def add_fast_path[F: Callable[..., Any]](
    make_options: Callable[..., Options | None], *, is_interpolate: bool = False
) -> Callable[[F], F]:
    """Like mark_fx_leaf, for a resize (input, size, ...). Most eager calls skip its body.

    The C++ fast path calls the op directly. `make_options` receives the input's rank, the size and
    the other arguments, once per cache miss. It returns None to fall back to the body. With
    `is_interpolate`, dtypes that F.interpolate casts or rejects also fall back.
    """

    def parse_call(
        signature: inspect.Signature, rank: int, size: Any, positional: Any, keywords: Any
    ) -> ParsedOptions | None:
        try:
            signature.bind(None, size, *positional, **keywords)
            options = make_options(rank, size, *positional, **keywords)
        except TypeError:  # Calling the function raises TypeError with the correct message.
            return None
        if options is None or options.fill is not None:
            return None
        if options.may_copy_input:
            return None
        count = len(size) if is_sequence(size) else None
        try:
            parsed = parse_options(rank, count, None if size is None else "size", *options)
        except (TypeError, ValueError):  # The body raises again, or falls back to PyTorch.
            return None
        return None if options.is_composite else parsed

    def decorate(function: F) -> F:
        try_fast_path = extension.FastPath(
            functools.partial(parse_call, inspect.signature(function)), is_interpolate
        ).resize

        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if not is_compiling():
                result = try_fast_path(arguments, keywords)
                if result is not None:
                    return result
            return call_or_record_fx_node(wrapper, function, arguments, keywords)

        return cast(F, wrapper)

    return decorate
