"""Concurrent use of the caches and of enable(), with the GIL and in free-threaded Python."""

import random
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from utils.processes import run_python

import torch_resize as tr

THREAD_COUNT = 8
# Exceeds _CACHE_CAPACITY (256), so that threads evict entries that other threads are using.
SCALE_FACTORS = [1 + index / 128 for index in range(300)]


@pytest.fixture(autouse=True)
def _short_switch_interval():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def run_in_threads(function):
    """Calls function(generator) in THREAD_COUNT concurrent threads, each with its own seed."""
    barrier = threading.Barrier(THREAD_COUNT)

    def run_thread(seed):
        barrier.wait()
        function(random.Random(seed))

    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        list(pool.map(run_thread, range(THREAD_COUNT)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_import_does_not_activate_gil():
    assert run_python("-c", "import sys, torch_resize; print(sys._is_gil_enabled())") == "False\n"


@pytest.mark.parametrize("function", [tr.resize_nearest, tr.resize, tr.interpolate])
@pytest.mark.parametrize("container", [tuple, list], ids=["fast_path", "python_path"])
def test_option_caches_are_thread_safe_during_eviction(function, container):
    x = torch.randn(1, 1, 3, 16)
    cases = [container((1.0, factor)) for factor in SCALE_FACTORS]
    expected = [function(x, scale_factor=case) for case in cases]

    def check_random_cases(generator):
        for index in generator.choices(range(len(cases)), k=1000):
            assert torch.equal(function(x, scale_factor=cases[index]), expected[index])

    run_in_threads(check_random_cases)


def test_size_list_may_be_modified_during_call():
    x, size = torch.ones(1, 1, 2, 2), [300, 1]

    def resize_and_modify(generator):
        for _ in range(2000):
            size[:] = [generator.randrange(300, 400), 1]  # Frees the previous int.
            assert 300 <= tr.resize_nearest(x, size).size(2) < 400

    run_in_threads(resize_and_modify)


def test_concurrent_enable_produces_correct_gradients_and_call_counts():
    x, call_count = torch.randn(1, 2, 3, 16), 300

    def compute_gradient(factor):
        leaf = x.clone().requires_grad_()
        result = F.interpolate(leaf, scale_factor=(1.0, factor), mode="bilinear")
        return torch.autograd.grad(result.square().sum(), leaf)[0]

    with tr.enable():
        expected = {factor: compute_gradient(factor) for factor in SCALE_FACTORS}

    def check_random_cases(generator):
        for factor in generator.choices(SCALE_FACTORS, k=call_count):
            with tr.enable():
                assert torch.equal(compute_gradient(factor), expected[factor])

    with tr.enable() as override:
        run_in_threads(check_random_cases)
    assert override.calls["interpolate"] == (THREAD_COUNT * call_count, 0)
    assert not tr.is_enabled()
