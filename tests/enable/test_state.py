"""The state of enable() and disable(), across contexts and threads."""

import importlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from types import ModuleType

import pytest
import torch
import torch.nn.functional as F
from utils.op_log import has_torch_resize_grad_fn, record_ops
from utils.overrides import make_leaf, upsample_bilinear
from utils.processes import ROOT, run_python

import torch_resize as tr
from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._override import state as override_state

ENABLE_SYMBOLS = (
    *override_state.REQUIRED_SYMBOLS,
    *override_state.COMPILER_SYMBOLS,
    PrivateSymbol.PRE_GRAD_PASSES,
)


def test_nested_contexts_restore_enabled_state():
    def get_override_flags():
        return has_torch_resize_grad_fn(upsample_bilinear(make_leaf())), has_torch_resize_grad_fn(
            F.pad(make_leaf(), [1] * 4, "reflect")
        )

    with tr.enable(ops=["pad"]):
        assert tr.is_enabled() and get_override_flags() == (False, True)
        with pytest.raises(KeyError), tr.enable(), tr.enable():
            assert get_override_flags() == (True, True)
            raise KeyError
        assert get_override_flags() == (False, True)
        with tr.enable(ops="interpolate"):
            assert get_override_flags() == (True, False)
            tr.disable()
            tr.disable()
            assert not tr.is_enabled() and get_override_flags() == (False, False)
        assert get_override_flags() == (False, True)
    assert not tr.is_enabled() and get_override_flags() == (False, False)


def test_context_manager_is_reusable():
    with tr.enable() as override:
        upsample_bilinear(make_leaf())
    with override:
        assert has_torch_resize_grad_fn(upsample_bilinear(make_leaf()))
    assert not tr.is_enabled() and override.calls["interpolate"] == (2, 0)


def test_overlapping_contexts_exit_in_any_order():
    first = tr.enable().__enter__()
    second = tr.enable(ops="interpolate").__enter__()
    first.__exit__()
    assert has_torch_resize_grad_fn(
        upsample_bilinear(make_leaf())
    ) and not has_torch_resize_grad_fn(F.pad(make_leaf(), [1] * 4, "reflect"))
    second.__exit__()
    assert not tr.is_enabled() and not has_torch_resize_grad_fn(upsample_bilinear(make_leaf()))


def test_concurrent_contexts_enable_overrides_and_restore_state_on_exit():
    def enter_contexts(_):
        results = []
        for _ in range(200):
            with tr.enable():
                results.append(has_torch_resize_grad_fn(upsample_bilinear(make_leaf())))
        return all(results)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(enter_contexts, range(4)))
    assert not tr.is_enabled()


def test_repeated_enable_does_not_accumulate_requests():
    with tr.enable():
        for _ in range(50):
            tr.enable()
        assert len(override_state._requests) <= 5


def test_toggling_is_safe_during_concurrent_op_calls():
    script = """
import threading, time, torch, torch.nn.functional as F, torch_resize as tr
from concurrent.futures import ThreadPoolExecutor
stop, x = threading.Event(), torch.ones(1, 4, 4, 4)
def call_ops():
    count = 0
    while not stop.is_set():
        with torch.inference_mode(count % 2 == 0):
            y = F.pad(F.interpolate(x, 8, mode="bilinear"), [1] * 4, "reflect")
            assert (F.pixel_shuffle(F.adaptive_avg_pool2d(y, 5), 2) == 1).all()
        count += 1
    return count
with ThreadPoolExecutor(4) as pool:
    futures = [pool.submit(call_ops) for _ in range(4)]
    tr.enable()
    deadline = time.monotonic() + 3
    while time.monotonic() < deadline:
        tr.disable(), tr.enable()
    stop.set()
print(all(future.result() > 0 for future in futures))
"""
    assert run_python("-c", script) == "True\n"


@pytest.mark.parametrize("symbol", [symbol.value for symbol in ENABLE_SYMBOLS])
def test_enable_raises_without_side_effects_if_private_symbol_is_missing(symbol, monkeypatch):
    module, path = symbol.split(":")
    *parents, name = path.split(".")
    owner = reduce(getattr, parents, importlib.import_module(module))
    importlib.import_module("torch._inductor.compile_fx")
    with monkeypatch.context() as patch:
        if name == "_config":  # Deleting `_config` would break PyTorch's config module.
            patch.setitem(sys.modules, module, ModuleType(module))
        else:
            patch.delattr(owner, name)
        with pytest.raises(RuntimeError, match=re.escape(symbol)):
            tr.enable(fuse_conv=True)
    assert not tr.is_enabled() and not has_torch_resize_grad_fn(upsample_bilinear(make_leaf()))


def test_import_registers_no_override_and_enable_does_not_warn():
    script = """
import warnings, torch
def dump_tables():
    return [torch._C._dispatch_dump_table(f"aten::{name}") for name in ("pad", "add.Tensor")]
tables = dump_tables()
import torch_resize as tr
tag = torch.compiler.config.cache_key_tag
assert dump_tables() == tables
import torch.utils.checkpoint
warnings.simplefilter("error")
with tr.enable():
    assert dump_tables()[0] != tables[0] and dump_tables()[1] == tables[1]
    assert torch.compiler.config.cache_key_tag != tag
print(torch.compiler.config.cache_key_tag == tag)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert (process.stdout, process.stderr) == ("True\n", "")


def test_disabled_ops_use_aten_and_are_not_counted():
    with tr.enable():
        override = tr.enable()
        tr.disable()
        with record_ops() as log:
            upsample_bilinear(make_leaf()).sum().backward()
    assert log == ["aten::upsample_bilinear2d_backward"]
    assert override.calls["interpolate"] == (0, 0)


@pytest.mark.parametrize(
    ("ops", "error"), [(["pad", "conv"], ValueError), (3, TypeError), ([3], TypeError)]
)
def test_invalid_ops_argument_raises_without_enabling(ops, error):
    with pytest.raises(error, match=r"ops must be .*pixel_shuffle.* got ('conv'|3)"):
        tr.enable(ops=ops)
    assert not tr.is_enabled()


def test_backward_uses_same_backend_as_forward(device):
    x = make_leaf(device=device)
    aten_loss = upsample_bilinear(x).sum()
    with tr.enable():
        overridden_loss = upsample_bilinear(x).sum()
        with record_ops() as first:
            aten_loss.backward()
    with record_ops() as second:
        overridden_loss.backward()
    assert set(first) == {"aten::upsample_bilinear2d_backward"}
    assert set(second) == {"resample_transpose"}
    torch.testing.assert_close(x.grad, torch.full_like(x, 8))
