"""resize_labels on random shapes, against one-hot, resize and argmax."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run
from benchmarks.suites.resample.weighted_sweep import DOWNSCALE_FACTORS, WIDE_FILTERS

LABEL_COUNT = 100
FILTERS = [*[("bilinear", False)] * 8, *[("trilinear", False)] * 4, *WIDE_FILTERS * 2]
SCALE_FACTORS = (0.25, 0.43, 0.75, 1.3, 2, 2.5, 4, 8)
# For each number of axes, the length range on the larger of the input and the output. The one-hot
# tensors of the other sweeps' shapes would not fit in memory.
LENGTH_RANGES = {2: (128, 640), 3: (32, 72)}
BATCH_SIZES = {"cuda": 16, "cpu": 1}
# The side of a region that has one label. With 1, the labels are noise.
REGION_LENGTHS = (1, 4, 16, 32)


def _draw_lengths(rng: random.Random, mode: str, antialias: bool) -> list[list[int]]:
    """Returns the input and the output lengths."""
    axis_count = 3 if mode == "trilinear" else 2
    scale = rng.choice(DOWNSCALE_FACTORS if antialias or mode == "area" else SCALE_FACTORS)
    large = [rng.randint(*LENGTH_RANGES[axis_count]) for _ in range(axis_count)]
    small = [round(length * min(scale, 1 / scale)) for length in large]
    return [small, large] if scale > 1 else [large, small]


def _resize_one_hot(resize_argmax: Callable[[Tensor], Tensor], labels: Tensor) -> Tensor:
    shape = (len(labels), LABEL_COUNT, *labels.shape[1:])
    order = (0, *range(2, len(shape)), 1)
    one_hot = torch.empty_permuted(shape, order, device=labels.device).zero_()
    return resize_argmax(one_hot.scatter_(1, labels[:, None].long(), 1))


def _interpolate_argmax(scores: Tensor, **options: Any) -> Tensor:
    return torch.argmax(F.interpolate(scores, **options), 1)


def measure_random_shapes(bench: Bench) -> Iterator[Row]:
    """The baselines resize a float32 one-hot tensor in channels_last."""
    rng = random.Random(f"labels_sweep {bench.seed}")
    for index, (mode, antialias) in enumerate(FILTERS):
        lengths, size = _draw_lengths(rng, mode, antialias)
        dtype = rng.choice(["uint8", "int64"])
        region_length = REGION_LENGTHS[index % len(REGION_LENGTHS)]
        source, target = ("x".join(map(str, values)) for values in (lengths, size))
        case = f"{mode}{'_aa' * antialias}_{source}_to_{target}_{dtype}_regions_{region_length}"
        if not bench.is_selected(case):
            continue
        shape = (BATCH_SIZES[bench.device], *(math.ceil(n / region_length) for n in lengths))
        regions = torch.randint(LABEL_COUNT, shape, device=bench.device)
        labels = tr.resize_nearest(regions.to(getattr(torch, dtype)), lengths)
        options: Any = {"size": size, "mode": mode, "antialias": antialias}
        runs: dict[str, Run] = {
            "torch_resize": partial(tr.resize_labels, labels, convention="torch", **options),
            "eager": partial(_resize_one_hot, partial(_interpolate_argmax, **options), labels),
            "resize_argmax": partial(
                _resize_one_hot, partial(tr.resize_argmax, convention="torch", **options), labels
            ),
        }
        yield Row(case, "forward", bench.measure(runs), bench.measure_peak_megabytes(runs))
