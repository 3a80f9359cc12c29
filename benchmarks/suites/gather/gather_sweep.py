"""Nearest resizes with a scale and an offset, and the other gather ops, on random shapes."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from benchmarks.harness import problems
from benchmarks.harness.problems import Problem
from benchmarks.harness.random_shapes import RandomShape, ShapeDistribution, draw_shapes
from benchmarks.harness.timing import Bench, Row
from benchmarks.suites.gather import edge_case_shapes, shape_ops

SCALE_OFFSET_KINDS = [
    *(
        f"{name}_{form}"
        for form in ("numbers", "tensors")
        for name in ("shift", "zoom", "letterbox")
    ),
    "per_sample_crop",
    "per_sample_fill",
]
OTHER_KINDS = ["convention", "pad", "tile", "permute", "tiny_planes", "long_axis"]
# The summary group of each direction of SCALE_OFFSET_KINDS.
SCALE_OFFSET_GROUPS = {
    "forward": "nearest forward with a shift, zoom or letterbox",
    "backward": "nearest gradient with a shift, zoom or letterbox",
}
CONVENTIONS = ["torch", "torch_exact", "tf_align_corners", "opencv", "pillow", "scipy"]
RESIZE_DISTRIBUTION = ShapeDistribution((0.3, 0.5, 0.75, 1.09, 1.5, 2, 2, 2.37, 3, 4))


@dataclass(frozen=True)
class Operation:
    """An op before its random shape is drawn."""

    name: str
    distribution: ShapeDistribution
    # Takes the name of the case, the input, and the output lengths.
    make_problem: Callable[[str, torch.Tensor, Sequence[int]], Problem]


@dataclass(frozen=True)
class RandomCase:
    kind: str
    operation: Operation
    shape: RandomShape

    @property
    def name(self) -> str:
        return f"{self.operation.name}_{self.shape.name}"


def draw_scale_offset_operation(rng: random.Random, kind: str) -> Operation:
    transform, form = kind.split("_")
    # The scale relative to the one that maps the whole input to the whole output.
    zoom = rng.choice({"shift": [1], "zoom": [1.25, 2.5, 16], "letterbox": [0.5, 0.8]}[transform])
    # For each axis, the shift as a fraction of its output length.
    shifts = [rng.uniform(-0.3, 0.3) * (transform != "letterbox") for _ in range(3)]
    fill = rng.choice([None, None, 0])

    def make_problem(name: str, x: torch.Tensor, size: Sequence[int]) -> Problem:
        scale = round(zoom * size[-1] / x.size(-1), 2)
        offset = [
            round((m - scale * n) / 2 + shift * m) + 0.25
            for n, m, shift in zip(x.shape[2:], size, shifts, strict=False)
        ]
        return problems.make_scale_offset_problem(name, x, size, scale, offset, form, fill)

    name = f"{transform}_x{zoom}_{form}" + "_fill" * (fill is not None)
    return Operation(name, RESIZE_DISTRIBUTION, make_problem)


def draw_per_sample_operation(rng: random.Random, kind: str) -> Operation:
    make_problem = partial(
        edge_case_shapes.make_random_crop_problem,
        fill=0 if kind == "per_sample_fill" else None,
        seed=rng.getrandbits(32),
    )
    return Operation(kind, RESIZE_DISTRIBUTION, make_problem)


def draw_convention_operation(rng: random.Random) -> Operation:
    convention = rng.choice(CONVENTIONS)
    make_problem = partial(problems.make_resize_problem, convention=convention)
    return Operation(f"convention_{convention}", RESIZE_DISTRIBUTION, make_problem)


def draw_pad_operation(rng: random.Random) -> Operation:
    mode = rng.choice([mode for mode in problems.PAD_MODES if mode != "anti_periodic"])
    fixed_width = rng.choice([1, 3, None])

    def compute_size(lengths: Sequence[int]) -> list[int]:
        return [n + 2 * (fixed_width or min(lengths) // 2) for n in lengths]

    def make_problem(name: str, x: torch.Tensor, size: Sequence[int]) -> Problem:
        return problems.make_pad_problem(name, x, (size[-1] - x.size(-1)) // 2, mode)

    return Operation(f"pad_{mode}", ShapeDistribution(compute_size=compute_size), make_problem)


def draw_tile_operation(rng: random.Random) -> Operation:
    counts = [rng.choice([2, 3]) for _ in range(3)]

    def compute_size(lengths: Sequence[int]) -> list[int]:
        return [n * count for n, count in zip(lengths, counts, strict=False)]

    def make_problem(name: str, x: torch.Tensor, size: Sequence[int]) -> Problem:
        return problems.make_tile_problem(name, x, [1, 1, *counts[: len(size)]])

    return Operation("tile", ShapeDistribution(compute_size=compute_size), make_problem)


def draw_permute_operation(rng: random.Random) -> Operation:
    block_size, pixel_shuffle_order = rng.choice([2, 2, 3, 4]), rng.random() < 0.5
    distribution = ShapeDistribution(
        axis_counts=[2],
        channel_counts=[count * block_size**2 for count in (1, 3, 19, 36, 64)],
        length_ranges={2: (32, 512)},
        compute_size=lambda lengths: lengths,  # The output has as many elements as the input.
    )

    def make_problem(name: str, x: torch.Tensor, _size: Sequence[int]) -> Problem:
        return shape_ops.make_depth_to_space_problem(name, x, block_size, pixel_shuffle_order)

    name = "pixel_shuffle" if pixel_shuffle_order else "depth_to_space"
    return Operation(f"{name}_{block_size}", distribution, make_problem)


def draw_operation(rng: random.Random, kind: str) -> Operation:
    match kind:
        case "per_sample_crop" | "per_sample_fill":
            return draw_per_sample_operation(rng, kind)
        case "convention":
            return draw_convention_operation(rng)
        case "pad":
            return draw_pad_operation(rng)
        case "tile":
            return draw_tile_operation(rng)
        case "permute":
            return draw_permute_operation(rng)
        case "tiny_planes":
            length_ranges = dict.fromkeys((1, 2, 3), (3, 16))
            distribution = replace(RESIZE_DISTRIBUTION, length_ranges=length_ranges)
            return Operation(kind, distribution, problems.make_resize_problem)
        case "long_axis":
            kinds = [rng.choice(SCALE_OFFSET_KINDS), "convention", "pad", "tile"]
            operation = draw_operation(rng, rng.choice(kinds))
            distribution = replace(
                operation.distribution,
                axis_counts=[1],
                channel_counts=[1, 2, 3],
                length_ranges={1: (5000, 100_000_000)},
                max_batch_size=1,
            )
            return Operation(f"{kind}_{operation.name}", distribution, operation.make_problem)
        case _:
            return draw_scale_offset_operation(rng, kind)


def draw_cases(seed: int, device: str) -> Iterator[RandomCase]:
    rng = random.Random(f"gather_sweep {seed}")
    for distinct_kinds, repeat_count in ((SCALE_OFFSET_KINDS, 4), (OTHER_KINDS, 6)):
        # draw_shapes returns ascending byte counts. Shuffling makes the kind independent of them.
        kinds = [
            kind
            for _ in range(repeat_count)
            for kind in rng.sample(distinct_kinds, len(distinct_kinds))
        ]
        operations = [draw_operation(rng, kind) for kind in kinds]
        shapes = draw_shapes(rng, [operation.distribution for operation in operations], device)
        yield from map(RandomCase, kinds, operations, shapes)


def measure_random_problems(bench: Bench) -> Iterator[Row]:
    for case in draw_cases(bench.seed, bench.device):
        if not bench.is_selected(case.name):
            continue
        shape = case.shape
        x = bench.make_input(shape.input_shape, shape.dtype, shape.channels_last)
        problem = case.operation.make_problem(case.name, x, shape.size)
        for row in problems.measure_problem(bench, problem):
            if case.kind in SCALE_OFFSET_KINDS:
                row.group = SCALE_OFFSET_GROUPS[row.direction]
                row.byte_range = shape.format_byte_range(bench.device)
            yield row
