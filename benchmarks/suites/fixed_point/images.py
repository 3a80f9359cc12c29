"""uint8 images with antialiasing, batches of mixed sizes, and a crop of each sample."""

import importlib.util
import itertools
import random
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run

# GPU batch size, image shape, output size, and whether the input is channels_last.
IMAGE_CASES = {
    "1080p_to_398x224": (64, (3, 1080, 1920), (224, 398), True),
    "1080p_to_384": (64, (3, 1080, 1920), (384, 384), True),
    "12mp_to_683x512": (16, (3, 3024, 4032), (512, 683), True),
    "imagenet_to_341x256": (256, (3, 375, 500), (256, 341), True),
    "portrait_to_224": (256, (3, 500, 333), (224, 224), True),
    "planar_720p_to_512": (64, (3, 720, 1280), (512, 512), False),
    "gray_2048_to_769": (64, (1, 2048, 2048), (769, 769), True),
    "rgba_1024_to_299": (64, (4, 1024, 1024), (299, 299), True),
    "720p_to_1080p": (32, (3, 720, 1280), (1080, 1920), True),
    "cifar_to_224": (1024, (3, 32, 32), (224, 224), True),
}
MODES = ("bilinear", "bicubic")
CONVENTIONS = {
    "pillow": {"convention": "pillow"},
    "torch": {"convention": "torch"},
    "no convention": {"cubic_coefficient": -0.5},
}


def _resize_in_float32(x: Tensor, size: tuple[int, int], mode: str) -> Tensor:
    return F.interpolate(x.float(), size, mode=mode, antialias=True).round_().clamp_(0, 255).byte()


def _check_result(actual: Tensor, x: Tensor, mode: str) -> None:
    """Checks the mean error only. The tests compare results bitwise."""
    expected = _resize_in_float32(x[-1:], actual.shape[2:], mode)
    assert (actual[-1:].float() - expected).abs().mean() < 1


def _make_library_baselines(x: Tensor, size: tuple[int, int], mode: str) -> dict[str, Run]:
    """Returns Pillow or Pillow-SIMD, whichever is installed, and cykooz.resizer if available."""
    import PIL.Image

    channels, height, width = x.shape[1:]
    pixels = x[0].permute(1, 2, 0).numpy().tobytes()
    pillow_mode = {1: "L", 3: "RGB", 4: "CMYK"}[channels]  # Pillow premultiplies RGBA.
    pil_image = PIL.Image.frombytes(pillow_mode, (width, height), pixels)
    name = "pillow-simd" if "post" in PIL.__version__ else "pillow"
    runs: dict[str, Run] = {
        name: partial(pil_image.resize, size[::-1], PIL.Image.Resampling[mode.upper()])
    }
    if importlib.util.find_spec("cykooz_resizer"):
        import cykooz_resizer as cy

        pixel_type = cy.PixelType["U8" if channels == 1 else f"U8x{channels}"]
        kernel = cy.FilterType["bilinear" if mode == "bilinear" else "catmull_rom"]
        options = cy.ResizeOptions(cy.ResizeAlg.convolution(kernel), use_alpha=False)
        source, result = (
            cy.ImageData(width, height, pixel_type, pixels),
            cy.ImageData(*size[::-1], pixel_type),
        )
        runs["cykooz"] = partial(cy.Resizer().resize, source, result, options)
    return runs


def measure_uint8_images(bench: Bench) -> Iterator[Row]:
    """On the CPU, resizes one image on one thread, as a data loader worker does."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for name, mode in itertools.product(filter(bench.is_selected, IMAGE_CASES), MODES):
        batch, shape, size, channels_last = IMAGE_CASES[name]
        x = bench.make_input(
            (1 if bench.device == "cpu" else batch, *shape), torch.uint8, channels_last
        )
        if bench.device == "cpu":
            baselines = {"eager": partial(F.interpolate, x, size, mode=mode, antialias=True)}
            baselines |= _make_library_baselines(x, size, mode)
        else:
            baselines = {"eager": partial(_resize_in_float32, x, size, mode)}
        for convention, options in CONVENTIONS.items():
            actual_fn = partial(tr.resize, x, size, mode=mode, antialias=True, **options)
            result = actual_fn()
            _check_result(result, x, mode)
            times = bench.measure(
                {
                    "torch_resize": actual_fn,
                    **baselines,
                    "copy": bench.make_copy_baseline(x.nbytes + result.nbytes),
                }
            )
            yield Row(f"{name}_{mode}", convention, times)
    torch.set_num_threads(threads)


def measure_mixed_sizes(bench: Bench) -> Iterator[Row]:
    """Compares mixed sizes with a batch of equally sized images of the same byte count."""
    rng = random.Random(bench.seed)
    for (name, max_length), mode in itertools.product({"small": 640, "large": 2000}.items(), MODES):
        shapes = [[rng.randint(max_length // 3, max_length) for _ in range(2)] for _ in range(64)]
        images = [bench.make_input((1, 3, *shape), torch.uint8, True) for shape in shapes]
        side = round((sum(image.numel() for image in images) / 64 / 3) ** 0.5)
        equal_size_batch = bench.make_input((64, 3, side, side), torch.uint8, True)
        options = {"size": (224, 224), "mode": mode, "convention": "pillow"}
        actual_fn = partial(tr.resize_cat, images, dim=0, **options)
        _check_result(actual_fn(), images[-1], mode)
        times = bench.measure(
            {
                "torch_resize": actual_fn,
                "equal sizes": partial(tr.resize, equal_size_batch, **options),
            }
        )
        yield Row(f"64_{name}_{mode}", "pillow", times)


def _make_crop_implementations(x: Tensor, boxes: Tensor, size: tuple[int, int]) -> dict[str, Run]:
    from torchvision.ops import roi_align

    count, _, height, width = x.shape
    regions = torch.cat([torch.arange(count, device=x.device)[:, None], boxes], 1)
    start, end = (2 * boxes / boxes.new_tensor([width, height] * 2) - 1).chunk(2, 1)
    theta = torch.cat([torch.diag_embed((end - start) / 2), ((start + end) / 2)[..., None]], 2)

    def run_grid_sample() -> Tensor:
        grid = F.affine_grid(theta, [count, 1, *size], align_corners=False)
        return F.grid_sample(x, grid, padding_mode="border", align_corners=False)

    return {
        "torch_resize": partial(tr.crop_and_resize, x, boxes, size),
        "roi_align": partial(roi_align, x, regions, size, sampling_ratio=1, aligned=True),
        "grid_sample": run_grid_sample,
    }


def measure_crops(bench: Bench) -> Iterator[Row]:
    """Random resized crops in float32. The copy baseline counts the bytes inside the boxes."""
    count, size = 256 if bench.device == "cuda" else 16, (224, 224)
    for side, channels_last in itertools.product((256, 512), (False, True)):
        x = bench.make_input((count, 3, side, side), torch.float32, channels_last)
        lengths = torch.empty(count, 2, device=bench.device).uniform_(0.3 * side, side)
        start = torch.rand_like(lengths) * (side - lengths)
        implementations = _make_crop_implementations(
            x, torch.cat([start, start + lengths], 1), size
        )
        result = implementations["torch_resize"]()
        for run in implementations.values():
            torch.testing.assert_close(run(), result, rtol=0, atol=2e-3)
        copy_baseline = bench.make_copy_baseline(int(lengths.prod(1).sum()) * 3 * 4 + result.nbytes)
        name = f"{side}_to_224{'_channels_last' * channels_last}"
        yield Row(name, "forward", bench.measure(implementations | {"copy": copy_baseline}))
