"""A checkpoint recomputes with the enable() state of its forward pass, not the current one."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from utils.processes import run_python

import torch_resize as tr


class CustomCheckpoint(torch.autograd.Function):
    """A custom reentrant checkpoint, like those of training libraries."""

    @staticmethod
    def forward(context, function, x):
        context.function = function
        context.save_for_backward(x)
        return function(x)

    @staticmethod
    def backward(context, grad):
        x = context.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            return None, *torch.autograd.grad(context.function(x), x, grad)


CHECKPOINTS = {
    "non_reentrant": partial(checkpoint, use_reentrant=False),
    "reentrant": partial(checkpoint, use_reentrant=True),
    "custom": CustomCheckpoint.apply,
}
parametrize_checkpoint = pytest.mark.parametrize("run", CHECKPOINTS.values(), ids=CHECKPOINTS)


def multiply_by_pooled(x):
    """ATen's pooling saves its input and torch_resize's does not, so saved tensors differ."""
    return x * F.interpolate(F.interpolate(x, 2, mode="area"), 4)


def square_resized(x):
    """On the CPU, PyTorch's forward and backward pass use different indices at this scale."""
    return F.interpolate(x, scale_factor=2.3).square()


def make_ramp(device="cpu"):
    return torch.arange(16.0, device=device).view(1, 1, 4, 4).requires_grad_()


@parametrize_checkpoint
@pytest.mark.parametrize("enabled_pass", ["forward", "backward"])
@pytest.mark.parametrize("deterministic", [False, True])
def test_recomputation_uses_forward_enabled_state(
    device, run, enabled_pass, deterministic, request
):
    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    # PyTorch's own pooling has no deterministic gradient on CUDA.
    torch.use_deterministic_algorithms(deterministic and enabled_pass == "forward")
    x = make_ramp(device)
    with tr.enable() if enabled_pass == "forward" else contextlib.nullcontext():
        y = run(multiply_by_pooled, x)
    with tr.enable() if enabled_pass == "backward" else contextlib.nullcontext():
        y.sum().backward()
    assert x.grad[0, 0, 0].tolist() == [5, 5, 9, 9]


@parametrize_checkpoint
@pytest.mark.parametrize("in_thread", [False, True])
def test_nearest_gradient_is_correct_after_context_exit(device, run, in_thread):
    x = torch.tensor([[[1.0, 10]]], device=device, requires_grad=True)
    with tr.enable(), ThreadPoolExecutor(1) as pool:
        y = pool.submit(run, square_resized, x).result() if in_thread else run(square_resized, x)
    y.sum().backward()
    assert x.grad.flatten().tolist() == [6, 20]


@parametrize_checkpoint
@pytest.mark.parametrize("nested", [False, True])
def test_enable_inside_checkpointed_function_preserves_gradient(device, run, nested):
    def mix_kernels(x):
        x = multiply_by_pooled(x)
        with tr.enable():
            inner = CHECKPOINTS["non_reentrant"] if nested else lambda function, x: function(x)
            return inner(multiply_by_pooled, x).sin()

    x = make_ramp(device)
    (expected,) = torch.autograd.grad(multiply_by_pooled(multiply_by_pooled(x)).sin().sum(), x)
    run(mix_kernels, x).sum().backward()
    torch.testing.assert_close(x.grad, expected)
    assert not tr.is_enabled()


@parametrize_checkpoint
def test_each_checkpoint_restores_its_enabled_state(run):
    states = []

    def record_state(x):
        states.append(tr.is_enabled())
        return multiply_by_pooled(x)

    y = run(record_state, make_ramp())
    with tr.enable():
        y = run(record_state, y)
    run(record_state, y).sum().backward()
    assert states == [False, True, False] * 2


def test_backward_succeeds_if_forward_precedes_first_enable():
    script = """
import torch, torch.nn.functional as F, torch_resize as tr
from torch.utils.checkpoint import checkpoint
x = torch.arange(16.0).view(1, 1, 4, 4).requires_grad_()
f = lambda x: x * F.interpolate(F.interpolate(x, 2, mode="area"), 4)
y = checkpoint(f, x, use_reentrant=False)
tr.enable()
y.sum().backward()
print(x.grad[0, 0, 0].tolist())
"""
    assert run_python("-c", script) == "[5.0, 5.0, 9.0, 9.0]\n"
