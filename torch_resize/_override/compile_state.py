"""Invalidates code compiled by torch.compile when the set of enabled op groups changes."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch.compiler.config

from torch_resize._core.torch_compat import PrivateSymbol, clear_dispatch_cache
from torch_resize._override.groups import GROUP_BITS, is_group_enabled


def update_cache_key_tag(*_: Any) -> None:
    """Add the enabled groups to the cache key tag, since Dynamo's graph does not reflect them."""
    groups = ",".join(filter(is_group_enabled, GROUP_BITS))
    current_tag = torch.compiler.config.cache_key_tag
    new_tag = re.sub(r"\+enabled\(.*?\)", "", current_tag) + (groups and f"+enabled({groups})")
    if new_tag != current_tag:  # An assignment permanently overrides the default in this thread.
        torch.compiler.config.cache_key_tag = new_tag


def clear_dispatch_caches(ops: Iterable[tuple[str, str]]) -> None:
    """Clear the Python dispatcher caches, which tracers read before the dispatch table.

    `ops` has the name and overload of each op for which a kernel was registered.
    """
    for name, overload in ops:
        packet = getattr(torch.ops.aten, name.removeprefix("aten::"))
        clear_dispatch_cache(getattr(packet, overload or "default"))


@contextlib.contextmanager
def invalidate_compiled_code() -> Iterator[None]:
    """Wrap a change of the enabled groups. Holds the compile lock, so no compilation spans it."""
    has_dynamo = PrivateSymbol.COMPILE_LOCK.is_imported()
    with PrivateSymbol.COMPILE_LOCK.original if has_dynamo else contextlib.nullcontext():
        yield
        update_cache_key_tag()
        # In newer torch versions an assignment is thread-local. Other threads read this default.
        option = PrivateSymbol.COMPILER_CONFIG_ENTRIES.original["cache_key_tag"]
        option.env_value_default = torch.compiler.config.cache_key_tag
        if has_dynamo:
            torch.compiler.reset()
            PrivateSymbol.ON_COMPILE_START.original(update_cache_key_tag)
