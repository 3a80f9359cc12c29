"""Times a linear op's forward and backward passes against a copy and PyTorch's equivalent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row

Function = Callable[[Tensor], Tensor]

# The closest F.pad mode for each pad mode. F.pad has no symmetric or anti-periodic mode.
PAD_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "symmetric": "reflect",
    "clamp_to_edge": "replicate",
    "periodic": "circular",
    "anti_periodic": "circular",
}


@dataclass
class Problem:
    name: str
    x: Tensor
    actual_fn: Function
    reference: Function | None = None
    reference_is_exact: bool = True  # Whether `reference` returns the same values.
    # Computes the expected output of the last sample if `reference` cannot.
    compute_expected: Function | None = None
    # The fractions of the input and of grad_output that the forward and backward passes read.
    read_fractions: tuple[float, float] = (1, 1)


def _check_results(
    problem: Problem, x: Tensor, results: dict[str, Tensor], grad: Tensor | None
) -> None:
    if problem.compute_expected:
        last_sample = x[-1:].detach().to(torch.float64 if grad is not None else x.dtype)
        last_sample.requires_grad_(grad is not None)
        expected = problem.compute_expected(last_sample)
        assert torch.equal(results["torch_resize"][-1:].to(expected.dtype), expected), problem.name
        if grad is not None:
            actual = torch.autograd.grad(results["torch_resize"], x, grad, retain_graph=True)[0][
                -1:
            ]
            (expected_grad,) = torch.autograd.grad(expected, last_sample, grad[-1:].double())
            torch.testing.assert_close(actual.double(), expected_grad, rtol=1e-2, atol=1e-2)
    elif problem.reference and problem.reference_is_exact:
        assert torch.equal(*results.values()), problem.name


def measure_problem(bench: Bench, problem: Problem) -> Iterator[Row]:
    is_differentiable = problem.x.is_floating_point()
    x = problem.x.detach().requires_grad_(is_differentiable)
    implementations = {"torch_resize": problem.actual_fn} | (
        {"eager": problem.reference} if problem.reference else {}
    )
    results = {implementation: function(x) for implementation, function in implementations.items()}
    y = results["torch_resize"]
    grad = torch.randn_like(y) if is_differentiable else None
    _check_results(problem, x, results, grad)

    runs = {
        implementation: partial(function, x.detach())
        for implementation, function in implementations.items()
    }
    copy_baseline = bench.make_copy_baseline(int(x.nbytes * problem.read_fractions[0]) + y.nbytes)
    with torch.no_grad():
        times = bench.measure(runs | {"copy": copy_baseline})
    yield Row(problem.name, "forward", times)
    if is_differentiable:
        backward = partial(torch.autograd.grad, inputs=x, grad_outputs=grad, retain_graph=True)
        runs = {
            implementation: partial(backward, result) for implementation, result in results.items()
        }
        copy_baseline = bench.make_copy_baseline(
            x.nbytes + int(y.nbytes * problem.read_fractions[1])
        )
        yield Row(problem.name, "backward", bench.measure(runs | {"copy": copy_baseline}))


def measure_problems(bench: Bench, factories: dict[str, Callable[[str], Problem]]) -> Iterator[Row]:
    """Calls each factory with its name. Only selected problems allocate their tensors."""
    for name, factory in factories.items():
        if bench.is_selected(name):
            yield from measure_problem(bench, factory(name))


def _apply_index_maps(maps: dict[int, Tensor], x: Tensor) -> Tensor:
    """Gathers `x` along each axis in `maps`. The source indices -1 and n produce zero."""
    for dim, sources in maps.items():
        is_in_range = ((sources >= 0) & (sources < x.size(dim))).view(
            -1, *[1] * (x.dim() - dim - 1)
        )
        x = x.index_select(dim, sources.clamp(0, x.size(dim) - 1)) * is_in_range
    return x


def _compute_read_fractions(x: Tensor, maps: dict[int, Tensor]) -> tuple[float, float]:
    """Returns Problem.read_fractions. A row is read from its first to its last source index."""
    read_fraction, in_range_fraction = (
        torch.ones(1, device=x.device),
        torch.ones(1, device=x.device),
    )
    for dim, sources in maps.items():
        n = x.size(dim)
        in_range_fraction = in_range_fraction * ((sources >= 0) & (sources < n)).float().mean(-1)
        steps = sources.clamp(0, n - 1).diff().abs()
        read_fraction = (
            read_fraction * ((steps if dim == x.dim() - 1 else steps > 0).sum(-1) + 1) / n
        )
    return read_fraction.mean().item(), in_range_fraction.mean().item()


def make_scale_offset_problem(
    name: str, x: Tensor, size: Sequence[int], scale: Any, offset: Any, form: str, fill: Any = None
) -> Problem:
    """`form` is "numbers" or "tensors". A tensor may have a row for each sample."""
    tensors = [torch.as_tensor(v, dtype=torch.float64, device=x.device) for v in (scale, offset)]
    scales, offsets = (v.expand(len(size)) if v.dim() == 0 else v for v in tensors)
    options = {"scale_factor": scale, "offset": offset, "fill": fill}
    if form == "tensors":
        options |= {"scale_factor": scales, "offset": offsets}
    maps, margin = {}, int(fill is not None)
    for k, m in enumerate(size):
        dim = x.dim() - len(size) + k
        coordinates = (torch.arange(m, device=x.device) - offsets[..., k, None]) / scales[
            ..., k, None
        ]
        # With form="numbers" ties are exact and round up. 1e-7 compensates for float64 rounding.
        rounded = (coordinates + (0.5 + 1e-7 * (form == "numbers"))).floor().long()
        maps[dim] = rounded.clamp(-margin, x.size(dim) - 1 + margin)
    last_sample_maps = {
        dim: sources.view(-1, sources.size(-1))[-1] for dim, sources in maps.items()
    }
    actual_fn = partial(tr.resize_nearest, size=size, **options)
    return Problem(
        name,
        x,
        actual_fn,
        compute_expected=partial(_apply_index_maps, last_sample_maps),
        read_fractions=_compute_read_fractions(x, maps),
    )


def make_resize_problem(
    name: str, x: Tensor, size: Sequence[int], convention: str | None = None
) -> Problem:
    maps = {
        2 + k: tr.source_indices(x.size(2 + k), m, convention=convention, device=x.device)
        for k, m in enumerate(size)
    }
    actual_fn = partial(tr.resize_nearest, size=size, convention=convention)
    reference = partial(F.interpolate, size=size) if x.is_floating_point() else None
    return Problem(
        name,
        x,
        actual_fn,
        reference,
        compute_expected=partial(_apply_index_maps, maps),
        read_fractions=_compute_read_fractions(x, maps),
    )


def make_pad_problem(name: str, x: Tensor, width: int, mode: str) -> Problem:
    actual_fn = partial(tr.shape.pad, left=width, right=width, mode=mode, dims=range(2, x.dim()))
    reference = partial(F.pad, pad=[width] * (2 * x.dim() - 4), mode=PAD_MODES[mode])
    return Problem(
        name, x, actual_fn, reference, reference_is_exact=mode not in ("symmetric", "anti_periodic")
    )


def make_tile_problem(name: str, x: Tensor, counts: Sequence[int]) -> Problem:
    return Problem(
        name, x, partial(tr.shape.tile, multipliers=counts), partial(torch.tile, dims=counts)
    )


def make_reverse_problem(name: str, x: Tensor, dim: int) -> Problem:
    return Problem(name, x, partial(tr.shape.reverse, dims=dim), partial(torch.flip, dims=[dim]))
