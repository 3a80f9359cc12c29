"""Default calls against cv2.resize on one CPU thread, with HWC images of random sizes."""

import itertools
import math
import random
from collections.abc import Iterator
from functools import partial

import torch

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run

# The range of each kind of scale factor. Both axes share the factor, except in "thumbnail".
SCALE_RANGES = {
    "thumbnail": (0.12, 0.45),
    "half": (0.5, 0.5),
    "shrink": (0.45, 0.95),
    "enlarge": (1.1, 3.5),
    "double": (2, 2),
}
# The range of the larger image's pixel count.
PIXEL_COUNT_RANGE = (100_000, 4_000_000)

type Size = tuple[int, int]


def draw_sizes(rng: random.Random, kind: str) -> tuple[Size, Size]:
    """Returns the input size and the output size."""
    pixel_count = math.exp(rng.uniform(*map(math.log, PIXEL_COUNT_RANGE)))
    aspect_ratio = rng.uniform(0.6, 1.8)
    scale = rng.uniform(*SCALE_RANGES[kind])
    factor = max(scale, 1 / scale)
    height = round(math.sqrt(pixel_count / aspect_ratio) / factor)
    width = round(height * aspect_ratio)
    large = round(height * factor), round(width * factor)
    small = (height, height if kind == "thumbnail" else width)
    return (small, large) if scale > 1 else (large, small)


def measure_image(bench: Bench, case: str, image: torch.Tensor, size: Size, mode: str) -> Row:
    """Both libraries write to a preallocated result. Each reads its own copy of `image`, since
    the second would otherwise find it in the cache.
    """
    import cv2

    actual, expected = image.new_empty(2, *size, image.size(2))
    flag = getattr(cv2, f"INTER_{mode.upper()}")
    runs: dict[str, Run] = {
        "torch_resize": partial(tr.resize, image, size, layout="HWC", mode=mode, out=actual),
        "opencv": partial(
            cv2.resize, image.clone().numpy(), size[::-1], expected.numpy(), 0, 0, flag
        ),
        "copy": bench.make_copy_baseline(image.nbytes + actual.nbytes),
    }
    times = bench.measure(runs)
    torch.testing.assert_close(
        actual, expected, rtol=0, atol=0.01 if image.is_floating_point() else 1
    )
    return Row(case, "forward", times)


def measure_default_calls(bench: Bench) -> Iterator[Row]:
    if bench.device != "cpu":
        return
    import cv2

    rng = random.Random(bench.seed)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for dtype, mode, kind, channel_count in itertools.product(
        [torch.uint8, torch.float32], ["linear", "cubic", "area"], SCALE_RANGES, [1, 3, 4]
    ):
        lengths, size = draw_sizes(rng, kind)
        shapes = ("x".join(map(str, shape)) for shape in ((*lengths, channel_count), size))
        case = "{}_{}_{}_{}_to_{}".format(str(dtype).removeprefix("torch."), mode, kind, *shapes)
        # When upscaling, INTER_AREA uses a different filter than mode="area".
        if bench.is_selected(case) and (mode != "area" or size < lengths):
            image = bench.make_input((*lengths, channel_count), dtype)
            yield measure_image(bench, case, image, size, mode)
    torch.set_num_threads(thread_count)
