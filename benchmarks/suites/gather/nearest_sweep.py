"""The nearest resize without a scale or an offset, on random shapes."""

import random
from collections.abc import Iterator
from dataclasses import replace

import torch

from benchmarks.harness.random_shapes import RandomShape, ShapeDistribution, draw_shapes
from benchmarks.harness.timing import Bench, Row
from benchmarks.harness.workloads import Case
from benchmarks.suites.gather import nearest

CASE_COUNT = 40
GROUP = "plain nearest"
DISTRIBUTION = ShapeDistribution(
    scale_factors=(2, 2, 2, 3, 4, 8, 20, 120, 1.5, 1.01, 1.99, 2.37, 0.5, 0.3, 0.75),
    other_dtypes=(torch.float32, torch.float32, torch.uint8),
)


def draw_cases(seed: int, device: str) -> Iterator[tuple[Case, RandomShape]]:
    """About a quarter of the inputs are views with a padded row stride."""
    rng = random.Random(f"nearest_sweep {seed}")
    for shape in draw_shapes(rng, [DISTRIBUTION] * CASE_COUNT, device):
        row_padding = rng.choice([0, 0, 0, 3])
        name = shape.name + "_view" * (row_padding > 0)
        case = Case(
            name, shape.input_shape, shape.size, shape.dtype, shape.channels_last, row_padding
        )
        yield case, shape


def measure_random_shapes(bench: Bench) -> Iterator[Row]:
    for case, shape in draw_cases(bench.seed, bench.device):
        for row in nearest.measure_both_directions(replace(bench, compiled=False), case):
            yield replace(row, group=GROUP, byte_range=shape.format_byte_range(bench.device))
