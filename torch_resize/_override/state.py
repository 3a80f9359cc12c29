"""enable() and disable(): process-wide dispatcher overrides of PyTorch's resize ops."""

import functools
import importlib
import multiprocessing
import os
import threading
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor

from torch_resize._core.args import lookup_choice, parse_bool
from torch_resize._core.ops import run_tracing_hooks, supports_custom_ops, supports_fused_ops
from torch_resize._core.torch_compat import PrivateSymbol, check_private_symbols
from torch_resize._core.tracing import is_export_tracing
from torch_resize._core.typing import OpGroup
from torch_resize._native import extension, get_missing_gpu_message
from torch_resize._override import checkpoint, compile_state, deterministic
from torch_resize._override.groups import FUSE_CONV, GROUP_BITS, OP_GROUPS, make_mask
from torch_resize._resize.torch_interpolate import make_interpolate_specs

# Checked before any patch is installed, so that enable() either succeeds or changes nothing.
REQUIRED_SYMBOLS = (
    PrivateSymbol.CHECKPOINT_FRAME,
    PrivateSymbol.COMPILER_CONFIG_ENTRIES,
    PrivateSymbol.DISPATCH_CACHE,
    PrivateSymbol.REPLICATION_PAD,
    PrivateSymbol.TRY_GET_COMPILE_CONTEXT,
    PrivateSymbol.UPSAMPLE_BICUBIC,
    PrivateSymbol.UPSAMPLE_LINEAR,
)
# Needed only if the program has imported their modules.
COMPILER_SYMBOLS = (
    PrivateSymbol.COMPILE_LOCK,
    PrivateSymbol.INDUCTOR_STATE,
    PrivateSymbol.ON_COMPILE_START,
)


@dataclass(eq=False)
class _Request:
    """One call of enable() or disable(). It is unscoped unless it opens a `with` block."""

    groups: int
    thread_id: int = field(default_factory=threading.get_ident)
    is_with_block: bool = False

    def is_unscoped_call_from(self, thread_id: int) -> bool:
        return not self.is_with_block and self.thread_id == thread_id


_lock = threading.Lock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
# The last request is active. An earlier one becomes active when the `with` blocks after it exit.
_requests: tuple[_Request, ...] = ()


def _can_override(op_name: str, input: Tensor) -> bool:
    """Whether to override the op for a traced tensor or subclass. Called from csrc/python/."""
    if is_export_tracing() or not supports_custom_ops(input):
        return False
    if op_name == "aten::cross_entropy_loss" and not supports_fused_ops(input):
        return False
    run_tracing_hooks()
    compile_state.update_cache_key_tag()
    return True


@functools.cache
def _install_hooks() -> None:
    """Install the overrides once. They are never removed, and forward calls while disabled."""
    compile_state.clear_dispatch_caches(
        extension.register_overrides(GROUP_BITS, make_interpolate_specs, _can_override)
    )
    deterministic.patch_decompositions()
    checkpoint.patch_checkpoint()


def _get_process_groups() -> int:
    return _requests[-1].groups if _requests else 0


def _set_requests(requests: Iterable[_Request]) -> None:
    """Activate the last request, or raise with the state unchanged. The caller holds `_lock`."""
    global _requests
    requests = tuple(requests)
    groups = requests[-1].groups if requests else 0
    if groups != _get_process_groups():
        fuse_conv_bit = groups & GROUP_BITS[FUSE_CONV]
        if fuse_conv_bit:  # This imports Dynamo and Inductor, which takes seconds.
            check_private_symbols([PrivateSymbol.PRE_GRAD_PASSES])
        check_private_symbols(REQUIRED_SYMBOLS)
        check_private_symbols(filter(PrivateSymbol.is_imported, COMPILER_SYMBOLS))
        with compile_state.invalidate_compiled_code():
            _install_hooks()
            if fuse_conv_bit:
                importlib.import_module("torch_resize._override.pre_grad").patch_pre_grad_passes()
            extension.set_enabled_groups(groups)
        multiprocessing.current_process()._config["torch_resize"] = _InheritedState()  # type: ignore[attr-defined]
    _requests = requests


def _add_request(request: _Request) -> None:
    with _lock:
        earlier_requests = [other for other in _requests if other is not request]
        # Of two consecutive unscoped calls from one thread, the first can never be active again.
        if len(earlier_requests) > 1 and all(
            e.is_unscoped_call_from(request.thread_id) for e in earlier_requests[-2:]
        ):
            del earlier_requests[-2]
        _set_requests([*earlier_requests, request])
    extension.set_groups_of_current_node(request.groups)


def _remove_block_request(block: _Request) -> None:
    """Remove a `with` block's request, and the unscoped calls that its thread made inside it."""
    with _lock:
        index = _requests.index(block)
        later_requests = [
            e for e in _requests[index + 1 :] if not e.is_unscoped_call_from(block.thread_id)
        ]
        _set_requests([*_requests[:index], *later_requests])


class _InheritedState:
    """Passes the enabled groups to a spawn or forkserver child, such as a data loader worker.

    multiprocessing pickles the parent's configuration for each child, and with it this object.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        groups = _get_process_groups()
        return (_inherit_state, (groups,)) if groups else (tuple, ())


def _inherit_state(groups: int) -> _InheritedState:
    _add_request(_Request(groups))
    return _InheritedState()


class Switch:
    """The handle that :func:`enable` returns. Do not construct it directly.

    As a context manager, it undoes that call on exit. ``with`` blocks may nest or overlap, in any
    threads; the latest one that is still open applies.

    Example:
        >>> with tr.enable(ops="interpolate") as switch:
        ...     y = torch.nn.functional.interpolate(torch.ones(1, 1, 2, 2), scale_factor=2)
        >>> switch.calls
        {'interpolate': (1, 0)}
    """

    def __init__(self, groups: Iterable[str]) -> None:
        self._groups = frozenset(groups)
        self._request = _Request(make_mask(self._groups))
        self._start = extension.count_calls()
        self._end: Any = None
        # For each open `with` block: its request, and the groups to restore on exit if the block
        # runs inside a recomputed checkpoint.
        self._blocks: list[tuple[_Request, int]] = []
        self._outer_groups = extension.get_enabled_groups()
        _add_request(self._request)

    @property
    def calls(self) -> dict[str, tuple[int, int]]:
        """The pair ``(handled_count, fallback_count)`` of eager calls for each enabled op group.

        The counts cover all threads, from :func:`enable` until its ``with`` block exits, or until
        now.
        """
        end = self._end or extension.count_calls()
        return {
            name: (end[name][0] - handled_count, end[name][1] - fallback_count)
            for name, (handled_count, fallback_count) in self._start.items()
            if name in self._groups
        }

    def __enter__(self) -> Self:
        if self._request.is_with_block:  # An earlier `with` block has used the request.
            self._request, self._end = _Request(self._request.groups), None
            self._outer_groups = extension.get_enabled_groups()
        self._request.is_with_block = True
        _add_request(self._request)
        self._blocks.append((self._request, self._outer_groups))
        return self

    def __exit__(self, *exception: object) -> None:
        request, outer_groups = self._blocks.pop()
        _remove_block_request(request)
        extension.set_groups_of_current_node(outer_groups)
        self._end = extension.count_calls()

    # Released format. Unpickling restores the call counts and does not call enable().
    def __getstate__(self) -> dict[str, Any]:
        return {"_groups": self._groups, "_start": self._start, "_end": self._end}

    def __setstate__(self, state: dict[str, Any]) -> None:
        request = _Request(make_mask(state["_groups"]), is_with_block=True)
        vars(self).update(state, _request=request, _blocks=[])


def enable(*, ops: OpGroup | Iterable[OpGroup] | None = None, fuse_conv: bool = False) -> Switch:
    """Override PyTorch's resize ops in the dispatcher, for the whole process.

    The overrides apply until :func:`disable`, or until a ``with`` block on the result exits.
    Unsupported calls fall back to PyTorch. A change of state calls ``torch.compiler.reset()``, so
    call this before compiling.

    Args:
        ops: The op groups to override, among ``"interpolate"``, ``"adaptive_avg_pool"``,
            ``"pad"``, ``"pixel_shuffle"``, ``"grid_sample"`` and ``"cross_entropy"``. Defaults to
            all. It replaces any earlier selection.
        fuse_conv: Whether ``torch.compile`` folds a nearest upsample into the convolution after it,
            as :func:`upsample_conv` does.

    Returns:
        A :class:`Switch`, which counts calls and is a context manager.

    Raises:
        TypeError: If ``ops`` or ``fuse_conv`` has the wrong type.
        ValueError: If ``ops`` contains an unknown name.
        RuntimeError: If torch lacks a private symbol that the overrides need. The state is then
            unchanged.

    Example:
        >>> with tr.enable(ops=["interpolate"]) as switch:
        ...     y = torch.nn.Upsample(scale_factor=2, mode="bilinear")(torch.ones(1, 1, 2, 2))
        >>> switch.calls
        {'interpolate': (1, 0)}
    """
    if ops is not None and not isinstance(ops, Iterable):
        raise TypeError(f"ops must be names among {', '.join(OP_GROUPS)}, got {ops!r}")
    names: list[str] = list(OP_GROUPS if ops is None else [ops] if isinstance(ops, str) else ops)
    for name in names:
        lookup_choice(name, dict.fromkeys(OP_GROUPS), "ops")
    message = get_missing_gpu_message()
    # Unlike is_available(), device_count() does not initialize CUDA, so a later fork is safe.
    if message and torch.cuda.device_count() > 0:
        warnings.warn(message, stacklevel=2)
    return Switch(names + [FUSE_CONV] * parse_bool(fuse_conv, "fuse_conv"))


def disable() -> None:
    """Restore PyTorch's kernels for all ops and turn off ``fuse_conv``, in the whole process.

    Example:
        >>> switch = tr.enable()
        >>> tr.disable()
        >>> tr.is_enabled()
        False
    """
    _add_request(_Request(0))


def is_enabled() -> bool:
    """Return whether :func:`enable` is in effect.

    Returns:
        True if any op is overridden or ``fuse_conv`` is on.

    Example:
        >>> with tr.enable():
        ...     tr.is_enabled()
        True
    """
    return bool(extension.get_enabled_groups())
