"""Wall time per call on small inputs, where host overhead dominates."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, assert_relative_error

CALLS_PER_REPEAT = 200
Size = tuple[int, int]
Implementations = dict[str, Callable[..., Tensor]]


def _make_2x_upsample(module_type: type[torch.nn.Upsample]) -> Callable[..., Tensor]:
    module = module_type(scale_factor=2)
    return lambda x, _size: module(x)


def _make_implementations(mode: str) -> Implementations:
    return {
        "torch_resize": lambda x, size: tr.interpolate(x, size, mode=mode),
        "eager": lambda x, size: F.interpolate(x, size, mode=mode),
    }


def _time_per_call(resize: Callable[..., Tensor], x: Tensor, sizes: list[Size]) -> float:
    grads = {size: x.new_ones(*x.shape[:2], *size) for size in set(sizes) if x.requires_grad}
    synchronize = torch.cuda.synchronize if x.is_cuda else torch.cpu.synchronize
    synchronize()
    start = time.perf_counter()
    for size in sizes:
        y = resize(x, size)
        if grads:
            torch.autograd.grad(y, x, grads[size])
    synchronize()
    return (time.perf_counter() - start) / len(sizes) * 1e6


def measure_small_calls(bench: Bench) -> Iterator[Row]:
    by_size: Implementations = {"torch_resize": tr.resize_nearest, "eager": F.interpolate}
    by_module = {
        "torch_resize": _make_2x_upsample(tr.nn.Upsample),
        "eager": _make_2x_upsample(torch.nn.Upsample),
    }
    bilinear, bicubic = _make_implementations("bilinear"), _make_implementations("bicubic")
    side = round((CALLS_PER_REPEAT * bench.repeats) ** 0.5) + 1
    distinct_sizes = list(itertools.product(range(21, 21 + side), repeat=2))
    for name, shape, size_cycle, implementations in (
        ("20x20_doubled", (1, 256, 20, 20), [(40, 40)], by_size),
        ("25x42_to_50x83", (1, 256, 25, 42), [(50, 83)], by_size),
        ("new_sizes", (1, 16, 20, 20), distinct_sizes, by_size),
        ("upsample_module", (1, 16, 20, 20), [(40, 40)], by_module),
        ("bilinear_20x20_doubled", (1, 256, 20, 20), [(40, 40)], bilinear),
        ("bilinear_25x42_to_50x83", (1, 16, 25, 42), [(50, 83)], bilinear),
        ("bilinear_new_sizes", (1, 16, 20, 20), distinct_sizes, bilinear),
        ("bicubic_new_sizes", (1, 16, 20, 20), distinct_sizes, bicubic),
    ):
        for direction in ("forward", "both"):
            x = bench.make_input(shape, torch.float32).requires_grad_(direction == "both")
            # resize_nearest uses half-pixel centers by default.
            expected = (
                partial(F.interpolate, mode="nearest-exact")
                if implementations is by_size
                else implementations["eager"]
            )
            assert_relative_error(
                implementations["torch_resize"](x, size_cycle[0]),
                expected(x, size_cycle[0]),
                name,
                1e-5,
            )
            size_iterator = itertools.cycle(size_cycle)
            times: dict[str, list[float]] = {
                implementation: [] for implementation in implementations
            }
            for repeat in range(bench.repeats):
                sizes = list(itertools.islice(size_iterator, CALLS_PER_REPEAT))
                # The first implementation's time includes allocator growth, so the order
                # alternates.
                for implementation, resize in list(implementations.items())[:: (-1) ** repeat]:
                    times[implementation].append(_time_per_call(resize, x, sizes))
            yield Row(
                name,
                direction,
                {implementation: statistics.median(t) for implementation, t in times.items()},
            )


def measure_enabled_calls(bench: Bench) -> Iterator[Row]:
    """PyTorch functions with and without enable(). The last two cases fall back to ATen."""
    cases: list[tuple[str, Size, Callable[..., Tensor]]] = [
        ("nearest", (40, 40), F.interpolate),
        ("bilinear", (40, 40), partial(F.interpolate, mode="bilinear")),
        ("bicubic", (40, 40), partial(F.interpolate, mode="bicubic")),
        ("pool", (6, 6), F.adaptive_avg_pool2d),
        ("reflect", (22, 22), lambda x, _size: F.pad(x, (1, 1, 1, 1), "reflect")),
        ("global_pool", (1, 1), F.adaptive_avg_pool2d),
        ("constant_pad", (22, 22), lambda x, _size: F.pad(x, (1, 1, 1, 1))),
    ]
    for (name, size, call), direction in itertools.product(cases, ("forward", "both")):
        x = bench.make_input((1, 16, 20, 20), torch.float32).requires_grad_(direction == "both")
        with tr.enable():
            actual = call(x, size)
        assert_relative_error(actual, call(x, size), name, 1e-5)
        times: dict[str, list[float]] = {"torch_resize": [], "eager": []}
        for implementation in [*times] * bench.repeats:
            with tr.enable(ops=None if implementation == "torch_resize" else ()):
                times[implementation].append(_time_per_call(call, x, [size] * CALLS_PER_REPEAT))
        yield Row(
            name,
            direction,
            {implementation: statistics.median(t) for implementation, t in times.items()},
        )
