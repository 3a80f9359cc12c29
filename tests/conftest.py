"""Command-line options and shared fixtures."""

import os
import sys
from pathlib import Path

# The test processes share the cores, so their idle threads must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Makes `benchmarks` importable. Appending gives an installed torch_resize precedence.
sys.path.append(str(Path(__file__).parents[1]))

import pytest
import torch

import torch_resize as tr

HAS_CUDA = torch.cuda.is_available() and tr.build_info()["cuda"] is not None
needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="needs a GPU and a CUDA build")


def pytest_addoption(parser):
    parser.addoption(
        "--huge", action="store_true", help="run the tests with more than 2^32 elements"
    )
    parser.addoption("--cases", type=int, default=300, help="random cases in each property test")
    parser.addoption("--seed", type=int, default=0, help="first seed of the property tests")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "huge" in item.keywords and not config.getoption("--huge"):
            item.add_marker(pytest.mark.skip(reason="needs --huge"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


@pytest.fixture(params=[pytest.param("cuda", marks=needs_cuda)])
def gpu(request):
    return request.param


@pytest.fixture
def seeds(request):
    first_seed = request.config.getoption("--seed")
    return range(first_seed, first_seed + request.config.getoption("--cases"))


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(params=[tr.resize_nearest, tr.resize_nearest_backward], ids=["resize", "gradient"])
def resize(request):
    """The forward or the backward function. Both take a tensor and the output size."""
    return request.param


@pytest.fixture
def compiler():
    """Yields an Inductor backend that counts graphs, with Dynamo reset and disk caches disabled.

    A cached graph would hide a change in what is traced. It can also cost a second graph, since
    torch 2.11 turns each max() in its stored guards into a guard on which length is the greater.
    """
    from torch._dynamo.testing import CompileCounterWithBackend
    from torch._inductor import config as inductor_config

    torch.compiler.reset()
    with (
        torch._functorch.config.patch(enable_autograd_cache=False),
        inductor_config.patch(fx_graph_cache=False),
    ):
        yield CompileCounterWithBackend("inductor")
    torch.compiler.reset()
