"""How time and memory grow with the batch size and with the length of one axis."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

import torch_resize as tr
from benchmarks.harness import problems
from benchmarks.harness.timing import Bench, Row
from benchmarks.harness.workloads import Case
from benchmarks.suites.gather import nearest


def measure_batch_scaling(bench: Bench) -> Iterator[Row]:
    """Times two batch sizes that differ by a factor of 10. Both exceed the cache size."""
    min_batch_size = 16 if bench.device == "cuda" else 4
    for batch in (min_batch_size, 10 * min_batch_size):
        case = Case(f"batch_{batch}", (batch, 64, 100, 167), (200, 333), torch.float32)
        for measure_direction in (nearest.measure_forward, nearest.measure_backward):
            yield measure_direction(replace(bench, compiled=False), case)
        x = bench.make_input(case.shape, case.dtype)
        runs = {"torch_resize": partial(tr.resize_nearest, x, case.size)}
        yield Row(case.name, "memory", bench.measure(runs), bench.measure_peak_megabytes(runs))


def measure_length_scaling(bench: Bench) -> Iterator[Row]:
    """Times each operation on two axis lengths that differ by a factor of 10."""
    min_length = 10_000_000 if bench.device == "cuda" else 2_000_000
    for n in (min_length, 10 * min_length):
        x = bench.make_input((1, 1, n), torch.float32)
        yield from problems.measure_problems(
            bench,
            {
                f"resize_{n}": partial(
                    problems.make_resize_problem, x=x, size=[n * 3 // 2], convention="pillow"
                ),
                f"shift_{n}": partial(
                    problems.make_scale_offset_problem,
                    x=x,
                    size=[n],
                    scale=1,
                    offset=3e6,
                    form="tensors",
                ),
                f"reflect_{n}": partial(
                    problems.make_pad_problem, x=x, width=n // 2, mode="reflect"
                ),
                f"edge_{n}": partial(
                    problems.make_pad_problem, x=x, width=n // 2, mode="clamp_to_edge"
                ),
                f"tile_{n}": partial(problems.make_tile_problem, x=x, counts=[1, 1, 2]),
                f"reverse_{n}": partial(problems.make_reverse_problem, x=x, dim=2),
            },
        )
