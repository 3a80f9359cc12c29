"""The resize and its gradient against a copy, F.interpolate and torch.compile of it."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run
from benchmarks.harness.workloads import WORKLOADS, Case


def compute_centered_sources(n: int, m: int, device: torch.device) -> Tensor:
    return (2 * torch.arange(m, device=device) + 1) * n // (2 * m)


def count_read_bytes(x: Tensor, size: tuple[int, ...]) -> int:
    """Returns the total bytes of the rows of `x` that a resize to `size` reads."""
    rows = math.prod(min(n, m) for n, m in zip(x.shape[2:-1], size, strict=False))
    return x.nbytes // math.prod(x.shape[2:-1]) * rows


def run_aten_forward(x: Tensor, size: tuple[int, ...]) -> Tensor:
    if x.dtype == torch.int64:
        return F.interpolate(x.float(), size).long()
    return F.interpolate(x, size)


def run_aten_backward(grad: Tensor, shape: tuple[int, ...]) -> Tensor:
    op = getattr(torch.ops.aten, f"upsample_nearest{grad.dim() - 2}d_backward")
    return op(grad, grad.shape[2:], shape)


def measure_forward(bench: Bench, case: Case) -> Row:
    padded_shape = (*case.shape[:-1], case.shape[-1] + case.row_padding)
    x = bench.make_input(padded_shape, case.dtype, case.channels_last)[..., case.row_padding :]
    out, expected = tr.resize_nearest(x, case.size), x[-1]
    for dim, m in enumerate(case.size, 1):
        expected = expected.index_select(
            dim, compute_centered_sources(expected.size(dim), m, x.device)
        )
    assert torch.equal(out[-1], expected), case.name

    runs: dict[str, Run] = {
        "torch_resize": lambda: tr.resize_nearest(x, case.size),
        "copy": bench.make_copy_baseline(count_read_bytes(x, case.size) + out.nbytes),
        "eager": lambda: run_aten_forward(x, case.size),
    }
    if bench.compiled:
        (compiled,) = bench.compile(run_aten_forward)
        runs["compiled"] = lambda: compiled(x, case.size)
    if bench.device == "cpu":
        runs["out"] = lambda: tr.resize_nearest(x, case.size, out=out)
    return Row(case.name, "forward", bench.measure(runs))


def measure_backward(bench: Bench, case: Case) -> Row:
    grad = bench.make_input((*case.shape[:2], *case.size), case.dtype, case.channels_last)
    lengths = case.shape[2:]
    out, expected = tr.resize_nearest_backward(grad, lengths), grad[-1, -2:].double()
    for dim, n in enumerate(lengths, 1):
        sources = compute_centered_sources(n, expected.size(dim), grad.device)
        shape = (*expected.shape[:dim], n, *expected.shape[dim + 1 :])
        expected = expected.new_zeros(shape).index_add_(dim, sources, expected)
    torch.testing.assert_close(out[-1, -2:].double(), expected, rtol=1e-2, atol=1e-2)

    runs: dict[str, Run] = {
        "torch_resize": lambda: tr.resize_nearest_backward(grad, lengths),
        "copy": bench.make_copy_baseline(grad.nbytes + out.nbytes),
        "eager": lambda: run_aten_backward(grad, case.shape),
    }
    if bench.compiled:
        (compiled,) = bench.compile(run_aten_backward)
        runs["compiled"] = lambda: compiled(grad, case.shape)
    if bench.device == "cpu":
        runs["out"] = lambda: tr.resize_nearest_backward(grad, lengths, out=out)
    else:
        runs["atomic"] = lambda: tr.resize_nearest_backward(grad, lengths, grad_algorithm="atomic")
    return Row(case.name, "backward", bench.measure(runs))


def measure_both_directions(bench: Bench, case: Case) -> Iterator[Row]:
    if bench.is_selected(case.name):
        yield measure_forward(bench, case)
        if case.dtype.is_floating_point:  # Integer images and labels have no gradient.
            yield measure_backward(bench, case)


def measure_workloads(bench: Bench) -> Iterator[Row]:
    for case in WORKLOADS:
        yield from measure_both_directions(bench, case.scale_for_device(bench.device))
