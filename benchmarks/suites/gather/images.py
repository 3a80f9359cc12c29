"""Single images and masks on the CPU, against OpenCV and Pillow."""

from collections.abc import Iterator

import torch

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run

CASES = {
    "rgb_1080p_doubled": ((1080, 1920, 3), (2160, 3840)),
    "rgb_720p_to_1080p": ((720, 1280, 3), (1080, 1920)),
    "rgb_1080p_to_512": ((1080, 1920, 3), (512, 512)),
    "rgb_512_to_224": ((512, 512, 3), (224, 224)),
    "mask_1024x2048_to_769": ((1024, 2048), (769, 769)),
    "mask_256_to_1024": ((256, 256), (1024, 1024)),
    "mask_512_to_224": ((512, 512), (224, 224)),
}


def _make_implementations(
    image: torch.Tensor, size: tuple[int, int], thread_count: int
) -> dict[str, Run]:
    import cv2
    from PIL import Image

    cv2.setNumThreads(thread_count)
    array, pil_image = image.numpy(), Image.fromarray(image.numpy())
    runs: dict[str, Run] = {
        "torch_resize": lambda: tr.resize_nearest(image, size, dims=(0, 1), convention="opencv"),
        "opencv": lambda: cv2.resize(array, size[::-1], interpolation=cv2.INTER_NEAREST),
    }
    assert torch.equal(runs["torch_resize"](), torch.from_numpy(runs["opencv"]()))
    if thread_count == 1:  # Pillow is single-threaded.
        runs["pillow"] = lambda: pil_image.resize(size[::-1], Image.Resampling.NEAREST)
    return runs


def measure_images(bench: Bench) -> Iterator[Row]:
    if bench.device != "cpu":
        return
    max_thread_count = torch.get_num_threads()
    for thread_count in sorted({1, max_thread_count}):
        torch.set_num_threads(thread_count)
        for name, (shape, size) in CASES.items():
            implementations = _make_implementations(
                bench.make_input(shape, torch.uint8), size, thread_count
            )
            if thread_count == 1:
                times = bench.measure(implementations)
            else:  # Time each library separately, since idle worker threads spin.
                times = {
                    implementation: bench.measure({implementation: run})[implementation]
                    for implementation, run in implementations.items()
                }
            yield Row(name, f"{thread_count} thread{'s' * (thread_count > 1)}", times)
