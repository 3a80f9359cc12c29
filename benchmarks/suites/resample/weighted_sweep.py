"""The weighted modes on random shapes."""

import random
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.harness.random_shapes import RandomShape, ShapeDistribution, draw_shapes
from benchmarks.harness.timing import Bench, Row
from benchmarks.suites.resample.weighted import Case, measure_both_directions

CASES_PER_GROUP = 24
LINEAR_MODES = {1: "linear", 2: "bilinear", 3: "trilinear"}
DOWNSCALE_FACTORS = (1 / 16, 1 / 4, 0.43, 0.5, 0.75)
SCALE_FACTORS = (*DOWNSCALE_FACTORS, 1.3, 2, 2, 2.5, 4, 8, 64)
LINEAR_DISTRIBUTION = ShapeDistribution(
    SCALE_FACTORS, axis_counts=(1, 2, 2, 2, 2, 2, 2, 3), channel_counts=(3, 19, 36, 64, 256)
)
# The filters with more than two taps, as `mode` and `antialias`. PyTorch has them all for 2 axes.
WIDE_FILTERS = [
    *[("bicubic", False)] * 2,
    *[("area", False)] * 2,
    ("bilinear", True),
    ("bicubic", True),
]


def make_case(shape: RandomShape, mode: str, antialias: bool = False) -> Case:
    name = f"{mode}{'_aa' * antialias}_{shape.name}"
    return Case(
        name, shape.input_shape, shape.size, shape.dtype, mode, shape.channels_last, None, antialias
    )


def get_wide_filter_distribution(mode: str, antialias: bool) -> ShapeDistribution:
    scale_factors = DOWNSCALE_FACTORS if antialias or mode == "area" else SCALE_FACTORS
    return replace(LINEAR_DISTRIBUTION, scale_factors=scale_factors, axis_counts=[2])


def draw_cases(seed: int, device: str) -> Iterator[tuple[str, Case, RandomShape]]:
    """Yields the summary group, the case and its shape."""
    rng = random.Random(f"weighted_sweep {seed}")
    for shape in draw_shapes(rng, [LINEAR_DISTRIBUTION] * CASES_PER_GROUP, device):
        yield "linear", make_case(shape, LINEAR_MODES[len(shape.size)]), shape
    filters = [
        options
        for _ in range(CASES_PER_GROUP // len(WIDE_FILTERS))
        for options in rng.sample(WIDE_FILTERS, len(WIDE_FILTERS))
    ]
    shapes = draw_shapes(
        rng, [get_wide_filter_distribution(*options) for options in filters], device
    )
    for options, shape in zip(filters, shapes, strict=True):
        yield "cubic, area and antialiased", make_case(shape, *options), shape


def measure_random_shapes(bench: Bench) -> Iterator[Row]:
    for group, case, shape in draw_cases(bench.seed, bench.device):
        if bench.is_selected(case.name):
            for row in measure_both_directions(bench, case):
                yield replace(row, group=group, byte_range=shape.format_byte_range(bench.device))
