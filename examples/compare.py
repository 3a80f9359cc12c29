"""Runs a model without and with torch_resize.enable(), and compares outputs and gradients."""

import contextlib
from collections.abc import Callable

import torch
from torch import Tensor

import torch_resize as tr


def compare_with_pytorch(model: torch.nn.Module, run: Callable[[], list[Tensor]]) -> None:
    model.eval()
    results = []
    for make_context in (contextlib.nullcontext, tr.enable):
        model.zero_grad()
        with make_context() as override:
            outputs = run()
            sum(output.square().mean() for output in outputs).backward()
        results.append((outputs, [p.grad for p in model.parameters() if p.grad is not None]))

    (expected, expected_gradients), (outputs, gradients) = results
    torch.testing.assert_close(outputs, expected, rtol=0, atol=0)
    # The terms of each gradient are the same, but are added in another order.
    torch.testing.assert_close(gradients, expected_gradients, rtol=1e-3, atol=1e-6)
    handled_count, fallback_count = override.calls["interpolate"]
    assert handled_count > 0 and fallback_count == 0
    print(f"{type(model).__name__}: same outputs and gradients, with every resize on torch_resize")
