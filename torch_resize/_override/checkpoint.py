"""Makes a non-reentrant checkpoint recompute with the op groups enabled in its forward pass.

Recomputed tensors are matched to saved tensors by order, and ATen ops save different tensors than
torch_resize ops. A reentrant checkpoint needs no patch: see csrc/python/enabled_groups.h.
"""

import functools
from collections.abc import Callable
from typing import Any

from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._native import extension


def _recompute_with_groups(groups: int, recompute: Callable[..., Any], *arguments: Any) -> Any:
    outer_groups = extension.get_enabled_groups()
    extension.set_groups_of_current_node(groups)
    try:
        return recompute(*arguments)
    finally:
        extension.set_groups_of_current_node(outer_groups)


def patch_checkpoint() -> None:
    frame_class = PrivateSymbol.CHECKPOINT_FRAME.original
    original_init = frame_class.__init__

    def init_with_groups(frame: Any, recompute: Any, *arguments: Any, **keywords: Any) -> None:
        groups = extension.get_enabled_groups()
        recompute = functools.partial(_recompute_with_groups, groups, recompute)
        original_init(frame, recompute, *arguments, **keywords)

    frame_class.__init__ = init_with_groups
