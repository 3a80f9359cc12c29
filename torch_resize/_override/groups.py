"""The op groups of enable(). csrc/python/enabled_groups.h stores which are enabled."""

from collections.abc import Iterable

from torch_resize._core.torch_compat import evaluate_at_trace_time
from torch_resize._native import extension

OP_GROUPS: tuple[str, ...] = tuple(extension.count_calls())
FUSE_CONV = "fuse_conv"  # Stored in the same bit mask as the op groups.
GROUP_BITS = {name: 1 << index for index, name in enumerate((*OP_GROUPS, FUSE_CONV))}


def make_mask(names: Iterable[str]) -> int:
    return sum({GROUP_BITS[name] for name in names})


@evaluate_at_trace_time
def is_group_enabled(name: str) -> bool:
    """Whether group `name` is enabled in the calling thread.

    In a backward pass, this is the state during the corresponding forward pass.
    """
    return bool(extension.get_enabled_groups() & GROUP_BITS[name])
