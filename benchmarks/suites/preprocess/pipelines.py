"""preprocess() against torchvision's pipelines, and against a resize and then a normalization."""

import itertools
import math
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CONVENTIONS = ("pillow", None)


def _draw_lengths(rng: random.Random, min_side: int, max_side: int) -> tuple[int, int]:
    side = math.exp(rng.uniform(math.log(min_side), math.log(max_side)))
    ratio = math.sqrt(rng.uniform(0.6, 1.7))
    return round(side / ratio), round(side * ratio)


def _make_torchvision_runs(
    images: Tensor | Sequence[Tensor], short_side: int, size: int, mode: str
) -> dict[str, Run]:
    from torchvision import transforms
    from torchvision.transforms import v2

    def make_pipeline(module: Any, conversion: Any) -> Any:
        resize = module.Resize(short_side, transforms.InterpolationMode(mode))
        return module.Compose(
            [resize, module.CenterCrop(size), conversion, module.Normalize(MEAN, STD)]
        )

    def run_each(pipeline: Any, inputs: Any) -> Tensor:
        return torch.stack([pipeline(image) for image in inputs])

    on_tensors = make_pipeline(v2, v2.ToDtype(torch.float32, scale=True))
    is_batch = isinstance(images, Tensor)
    runs: dict[str, Run] = {
        "v2": partial(on_tensors, images) if is_batch else partial(run_each, on_tensors, images)
    }
    if images[0].is_cpu:
        pillow_images = [v2.functional.to_pil_image(image) for image in images]
        runs["pillow"] = partial(
            run_each, make_pipeline(transforms, transforms.ToTensor()), pillow_images
        )
    return runs


def _make_unfused_run(images: Tensor, short_side: int, size: int, **options: Any) -> Run:
    lengths = [n * short_side // min(images.shape[2:]) for n in images.shape[2:]]
    top, left = (round((m - size) / 2) for m in lengths)
    mean, std = (torch.tensor(v, device=images.device).view(3, 1, 1) * 255 for v in (MEAN, STD))

    def run_unfused() -> Tensor:
        crops = tr.resize(images, lengths, antialias=True, **options)[
            ..., top : top + size, left : left + size
        ]
        return crops.to(torch.float32, memory_format=torch.contiguous_format).sub_(mean).div_(std)

    return run_unfused


def measure_center_crops(bench: Bench) -> Iterator[Row]:
    """uint8 photos to normalized float32 center crops, on one thread as in a data loader."""
    rng, thread_count = random.Random(bench.seed), torch.get_num_threads()
    torch.set_num_threads(1)
    count = 64 if bench.device == "cuda" else 4
    for kind, mode, channels_last, max_side in itertools.product(
        ("batch", "list"), ("bilinear", "bicubic"), (True, False), (500, 1000, 2000)
    ):
        size = rng.choice([160, 224, 256, 299, 384])
        short_side = round(size * rng.uniform(1, 1.15))
        shapes = [(3, *_draw_lengths(rng, max_side // 2, max_side)) for _ in range(count)]
        case = f"{kind}_{max_side}_to_{size}_{mode}" + "_cl" * channels_last
        if not bench.is_selected(case):
            continue
        images: Any
        if kind == "batch":
            images = bench.make_input((count, *shapes[0]), torch.uint8, channels_last)
        else:
            images = [
                bench.make_input((1, *shape), torch.uint8, channels_last)[0] for shape in shapes
            ]
        baselines = _make_torchvision_runs(images, short_side, size, mode)
        for convention in CONVENTIONS:
            options: Any = {"mode": mode, "convention": convention}
            run = partial(
                tr.preprocess,
                images,
                size,
                fit="crop",
                short_side=short_side,
                mean=MEAN,
                std=STD,
                **options,
            )
            result = run()
            assert (result - baselines["v2"]()).abs().mean() < 0.05, case
            if kind == "batch":
                baselines["unfused"] = _make_unfused_run(images, short_side, size, **options)
            copy = bench.make_copy_baseline(sum(image.nbytes for image in images) + result.nbytes)
            times = bench.measure({"torch_resize": run, **baselines, "copy": copy})
            yield Row(case, convention or "no convention", times, group=kind, byte_range="all")
    torch.set_num_threads(thread_count)


def _measure_wall_time(run: Run, repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return statistics.median(times[1:])


def measure_list_overhead(bench: Bench) -> Iterator[Row]:
    """The wall time of 256 small images of mixed sizes, and of a batch with as many pixels."""
    if bench.device != "cuda":
        return
    rng, count = random.Random(bench.seed), 256
    images = [
        bench.make_input((1, 3, *_draw_lengths(rng, 100, 400)), torch.uint8, True)[0]
        for _ in range(count)
    ]
    side = round(math.sqrt(statistics.mean(image[0].numel() for image in images)))
    batch = bench.make_input((count, 3, side, side), torch.uint8, True)
    for convention in (*CONVENTIONS, "opencv"):
        run = partial(tr.preprocess, size=128, mean=MEAN, std=STD, convention=convention)
        mixed, even = (_measure_wall_time(partial(run, x), bench.repeats) for x in (images, batch))
        notes = {"extra time per image, us": round((mixed - even) / count, 2)}
        yield Row(
            f"{count}_images",
            convention or "no convention",
            {"torch_resize": mixed, "equal sizes": even},
            notes,
        )
