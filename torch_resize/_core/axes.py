"""Selects the axes that an operation applies to."""

import enum
from collections.abc import Sequence
from typing import Any

from torch_resize._core.args import lookup_member, parse_ints

MAX_RANK = 8


class Layout(enum.IntEnum):
    """Names for the axes of a tensor's shape, with MPSGraph's values. D, H and W are resized.

    A layout describes the order of the axes, not the memory format. Its name is accepted as a
    string.

    Example:
        >>> tr.resize_nearest(torch.zeros(2, 2, 3), (4, 6), layout=tr.Layout.HWC).shape
        torch.Size([4, 6, 3])
    """

    NCHW = 0
    NHWC = 1
    OIHW = 2
    HWIO = 3
    CHW = 4
    HWC = 5
    HW = 6
    NCDHW = 7
    NDHWC = 8
    OIDHW = 9
    DHWIO = 10


_LAYOUTS = {layout.name: layout.value for layout in Layout}


def get_layout_letters(layout: Any) -> str:
    if not isinstance(layout, str):
        return list(_LAYOUTS)[lookup_member(layout, _LAYOUTS, "layout")]
    letters = layout.upper()
    known_letters = [letter for letter in "NCOIDHW" if letter in letters]
    if len(known_letters) != len(letters) or not known_letters or known_letters[-1] not in "DHW":
        raise ValueError(
            "layout must name each axis once with N, C, O, I, D, H or W, and contain D, H or W "
            f"(such as NCHW or HWC), got {layout!r}"
        )
    return letters


def wrap_dims(dims: Any, rank: int, name: str = "dims") -> list[int]:
    """Convert `dims` to distinct nonnegative axis indices."""
    wrapped = []
    for dim in parse_ints(dims, name):
        if rank == 0:
            raise IndexError(f"{name} must be empty for a tensor of rank 0, got {dims!r}")
        if not -rank <= dim < rank:
            raise IndexError(f"{name} must be in [{-rank}, {rank - 1}], got {dims!r}")
        if dim % rank in wrapped:
            raise ValueError(f"{name} must not repeat an axis, got {dims!r}")
        wrapped.append(dim % rank)
    return wrapped


def wrap_dim(dim: Any, rank: int, name: str) -> int:
    wrapped = wrap_dims(dim, rank, name)
    if len(wrapped) != 1:
        raise ValueError(f"{name} must be a single axis, got {dim!r}")
    return wrapped[0]


def select_channel_dim(dim: Any, rank: int, resized: Sequence[int]) -> int:
    """Return the nonnegative `dim` of a fused op. None means axis 1, which must not be resized."""
    wrapped = wrap_dim(1 if dim is None else dim, rank, "dim")
    if dim is None and wrapped in resized:
        raise ValueError(
            f"dim must be specified when its default, axis 1, is among the resized axes "
            f"{list(resized)}, got None. For a [C, H, W] input, pass dim=0"
        )
    return wrapped


def select_resized_dims(
    rank: int, layout: Any, dims: Any, count: int | None, name: str
) -> Sequence[int]:
    """Return the axes to resize. `count` is the length of argument `name`, or None if scalar."""
    if not 1 <= rank <= MAX_RANK:
        raise ValueError(f"input must have between 1 and {MAX_RANK} axes, got {rank}")
    if dims is not None:
        if layout is not None:
            raise ValueError(
                f"only one of layout or dims can be specified, got {layout=} and {dims=}"
            )
        wrapped = wrap_dims(dims, rank)
        if not wrapped:
            raise ValueError(f"dims must name at least one axis, got {dims!r}")
        return wrapped
    if layout is not None:
        letters = get_layout_letters(layout)
        if len(letters) != rank:
            raise ValueError(
                f"layout {letters!r} names {len(letters)} axes, but the input has {rank}"
            )
        return [dim for dim in range(rank) if letters[dim] in "DHW"]
    if count is not None:
        if not 1 <= count <= rank:
            raise ValueError(
                f"{name} must have between 1 and {rank} entries for this input, got {count}"
            )
        return tuple(range(rank - count, rank))
    if rank == 3:
        raise ValueError(
            "the axes to resize are ambiguous for an input with 3 axes: pass layout='NCW', 'CHW', "
            "'HWC' or 'DHW', or dims"
        )
    return tuple(range(2 if rank > 3 else 0, rank))
