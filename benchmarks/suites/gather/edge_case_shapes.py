"""Offsets, scales and shapes on which a naive kernel is slow."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, float16, float32, uint8

import torch_resize as tr
from benchmarks.harness import problems
from benchmarks.harness.problems import (
    Problem,
    make_pad_problem,
    make_resize_problem,
    make_reverse_problem,
    make_tile_problem,
)
from benchmarks.harness.timing import Bench, Row
from benchmarks.harness.workloads import FORMATS, scale_shape_for_device

SCALES_AND_OFFSETS = {
    "x2": (2, 0.5),
    "x2_shift_16": (2, 16),
    "x2_shift_100": (2, 100),
    "x1.2_letterbox": (1.2, 100),
    "x5_zoom": (5, (-300, -200)),
    "x32_zoom": (32, (-300, -200)),
}


def make_random_crop_problem(
    name: str, x: Tensor, size: Sequence[int], fill: float | None = None, seed: int = 0
) -> Problem:
    """Boxes of 30% to 100% of each length. With `fill`, they are up to 200% and may exceed `x`."""
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.tensor(x.shape[2:], dtype=torch.float64)
    fractions = torch.empty(len(x), len(size)).uniform_(
        0.3, 1 if fill is None else 2, generator=generator
    )
    box_lengths = lengths * fractions
    starts = torch.rand(box_lengths.shape, generator=generator) * (lengths - box_lengths)
    scale = torch.tensor(size) / box_lengths
    offset = (0.5 - starts) * scale - 0.5
    return problems.make_scale_offset_problem(name, x, size, scale, offset, "tensors", fill)


def measure_scales_and_offsets(bench: Bench) -> Iterator[Row]:
    for suffix, channels_last in FORMATS.items():
        x = bench.make_input(
            scale_shape_for_device((8, 64, 256, 256), bench.device), float16, channels_last
        )
        factories: dict[str, Callable[[str], Problem]] = {
            f"{name}_{form}{suffix}": partial(
                problems.make_scale_offset_problem,
                x=x,
                size=(512, 512),
                scale=s,
                offset=o,
                form=form,
            )
            for name, (s, o) in SCALES_AND_OFFSETS.items()
            for form in ("numbers", "tensors")
        }
        images = bench.make_input(
            scale_shape_for_device((256, 3, 256, 256), bench.device), float32, channels_last
        )
        factories[f"crop_per_sample{suffix}"] = partial(
            make_random_crop_problem, x=images, size=(224, 224)
        )
        yield from problems.measure_problems(bench, factories)
    x = bench.make_input((1, 1, 64, 64), float32)
    make_corner_problem = partial(
        problems.make_scale_offset_problem, x=x, size=(2048, 2048), scale=1, offset=3000
    )
    factories = {
        f"corner_{form}": partial(make_corner_problem, form=form) for form in ("numbers", "tensors")
    }
    yield from problems.measure_problems(bench, factories)


def measure_edge_case_shapes(bench: Bench) -> Iterator[Row]:
    def make_input(
        *shape: int, dtype: torch.dtype = float32, channels_last: bool = False
    ) -> Tensor:
        return bench.make_input(shape, dtype, channels_last)

    def make_rgba_problem(name: str) -> Problem:
        actual_fn = partial(tr.shape.pad, left=0, right=1, value=255, dims=3)
        reference = partial(F.pad, pad=(0, 1), value=255)
        return Problem(
            name, make_input(batch_size, 1080, 1920, 3, dtype=uint8), actual_fn, reference
        )

    batch_size = 16 if bench.device == "cuda" else 1
    n = 26_460_000 if bench.device == "cuda" else 4_000_000
    rows = 2 if bench.device == "cuda" else 1
    # On CUDA, `height` is bounded by the maximum grid size of PyTorch's kernel.
    height = 30_000 if bench.device == "cuda" else 1_000_000
    factories: dict[str, Callable[[str], Problem]] = {
        "long_x1.09_torch": lambda s: make_resize_problem(
            s, make_input(1, rows, n), [n * 160 // 147], "torch"
        ),
        "long_x1.09": lambda s: make_resize_problem(s, make_input(1, rows, n), [n * 160 // 147]),
        "long_x2_torch": lambda s: make_resize_problem(s, make_input(1, 1, n), [2 * n], "torch"),
        "long_x3": lambda s: make_resize_problem(s, make_input(1, 1, n * 3 // 4), [n * 9 // 4]),
        "long_third_pillow": lambda s: make_resize_problem(
            s, make_input(1, 1, 2**24), [2**24 // 3], "pillow"
        ),
        "long_hundredth_torch": lambda s: make_resize_problem(
            s, make_input(1, 1, n), [n // 100], "torch"
        ),
        "long_pad": lambda s: make_pad_problem(s, make_input(1, 1, 2 * n), 1, "constant"),
        "long_pad_wide_reflect": lambda s: make_pad_problem(
            s, make_input(1, 1, n), n - 1, "reflect"
        ),
        "long_reverse": lambda s: make_reverse_problem(s, make_input(2 * n), 0),
        "long_tile": lambda s: make_tile_problem(s, make_input(n), [2]),
        "wide_edges": lambda s: make_pad_problem(
            s, make_input(1, 1, 2048, 2048), 1024, "clamp_to_edge"
        ),
        "planes_2x2": lambda s: make_resize_problem(
            s, make_input(256 * batch_size, 512, 2, 2), (4, 4)
        ),
        "planes_14x14": lambda s: make_resize_problem(s, make_input(128, 512, 14, 14), (7, 7)),
        "planes_3x3_cl": lambda s: make_resize_problem(
            s, make_input(2 * batch_size, 512, 3, 3, channels_last=True), (60, 60)
        ),
        "rows_of_15": lambda s: make_resize_problem(
            s, make_input(200_000 * batch_size, 1, 15), [31]
        ),
        "rows_of_2": lambda s: make_resize_problem(
            s, make_input(batch_size * batch_size, 1, height, 2), (2 * height, 4)
        ),
        "bgr_to_rgb": lambda s: make_reverse_problem(
            s, make_input(batch_size, 1080, 1920, 3, dtype=uint8), 3
        ),
        "rgb_to_rgba": make_rgba_problem,
    }
    yield from problems.measure_problems(bench, factories)
