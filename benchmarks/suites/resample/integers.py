"""uint16 and int16 against float16, on the same random shapes."""

import random
from collections.abc import Iterator
from functools import partial

import torch

import torch_resize as tr
from benchmarks.harness.random_shapes import ShapeDistribution, draw_shapes
from benchmarks.harness.timing import Bench, Row


def measure_16_bit_integers(bench: Bench) -> Iterator[Row]:
    rng = random.Random(bench.seed)
    distribution = ShapeDistribution((0.23, 0.5, 0.7, 1.6, 2, 3.3), other_dtypes=(torch.float16,))
    for shape in draw_shapes(rng, [distribution] * 24, bench.device):
        mode, dtype = (
            rng.choice(["linear", "cubic", "area"]),
            rng.choice([torch.uint16, torch.int16]),
        )
        case = f"{shape.name.replace(str(shape.dtype)[6:], str(dtype)[6:])}_{mode}"
        if not bench.is_selected(case):
            continue
        integers = bench.make_input(shape.input_shape, torch.int16, shape.channels_last)
        resize = partial(tr.resize, size=shape.size, mode=mode, antialias=True)
        runs = {
            "torch_resize": partial(resize, integers.view(dtype)),
            "float16": partial(resize, integers.half()),
        }
        times = bench.measure({**runs, "copy": bench.make_copy_baseline(shape.byte_count)})
        yield Row(
            case,
            "forward",
            times,
            group="16-bit integers",
            byte_range=shape.format_byte_range(bench.device),
        )
