"""Random irregular index maps on edge-case layouts, forward and backward, against indexing.

The maps use `fill`, clamp, decrease, or concentrate their outputs on a subset of interior sources.
The layouts have up to 640 interleaved channels, planes of at most 4 x 5, or one axis of up to
`max_length`. With `-n0 -s`, each test prints how often it reached each kernel and branch.
"""

import math
import random
from collections import Counter
from fractions import Fraction
from functools import partial

import pytest
import torch
from utils import oracle, samples
from utils.kernel_paths import record_kernels
from utils.resample_cases import TUNED_CUDA_KERNELS

import torch_resize as tr
from torch_resize.compat import onnx

pytestmark = pytest.mark.sanitize

MAX_ELEMENTS = 400_000
# The kernels and branches that a run of at least 300 cases must cover.
EXPECTED_NEAREST_PATHS = {
    "cpu": "gather_rows gather_backward_rows gather_backward_scatter long_segments",
    "cuda": "gather_tiled gather_long map:affine map:table map:periodic gather_backward_merge_path "
    "gather_backward_tiled gather_backward_split loads:elements loads:columns "
    "loads:channels loads:staged long_rows partials:rows partials:columns",
}
EXPECTED_WEIGHTED_PATHS = {
    "cpu": "resample_transposed resample_channels resample_channels_in_place height_last passes",
    "cuda": "resample_sliding_window resample_tiled resample_channels resample_strided "
    "resample_direct passes taps:registers taps:table "
    "resample_scatter_rows rows:staged access:elements access:channel_vectors",
}


def draw_layout(rng, max_length):
    """Returns the input's shape, the size of its resized axes, and whether it is channels_last."""
    kind = rng.choice(["channels", "channels", "tiny_planes", "long_axis", "image", "volume"])
    batch, channels, lengths = {
        "channels": ([1, 2], [96, 200, 257, 512, 640], [(1, 40), (1, 40)]),
        "tiny_planes": ([3, 50], [7, 64, 301], [(1, 4), (1, 5)]),
        "long_axis": ([1, 2], [1, 3], [(max_length // 8, max_length // 2)]),
        "image": ([1, 3], [1, 3, 4], [(20, 200), (20, 400)]),
        "volume": ([1, 2], [1, 3, 32], [(1, 12), (2, 24), (2, 40)]),
    }[kind]
    shape = [rng.choice(batch), rng.choice(channels), *(rng.randint(*n) for n in lengths)]
    while True:
        size = [
            min(rng.choice([2 * n, 2 * n, n + 1, 1, rng.randint(1, 3 * n), 40 * n]), max_length)
            for n in shape[2:]
        ]
        if math.prod(shape[:2] + size) <= MAX_ELEMENTS:
            return shape, size, kind == "channels" or rng.random() < 0.3


def draw_scales_and_offsets(rng, lengths, size):
    """Draws scales and offsets that map long ranges of outputs outside the input."""
    scales = [
        Fraction(m, n) * Fraction(rng.choice([1, 1, 2, 7, 40]), rng.choice([1, 1, 2, 5]))
        for n, m in zip(lengths, size, strict=True)
    ]
    offsets = [
        Fraction(round(rng.uniform(-0.1, 1.1) * m - rng.random() * n * scale))
        for n, m, scale in zip(lengths, size, scales, strict=True)
    ]
    return scales, offsets


def draw_resize(rng, shape, size, mode):
    """Returns a random resize function for inputs of `shape`. Its `fill` is None or 0."""
    axes, fill = len(size), rng.choice([None, 0])
    scales, offsets = draw_scales_and_offsets(rng, shape[2:], size)
    options = {"mode": mode, "antialias": mode != "nearest" and rng.random() < 0.3}
    kinds = ["numbers", "tensors", "boxes", "roi", "roi"]
    kind = rng.choice(kinds + ["convention", "pad"] * (mode == "nearest"))
    if kind == "numbers":
        return partial(
            tr.resize, size=size, scale_factor=scales, offset=offsets, fill=fill, **options
        )
    if kind == "tensors":
        signs = torch.tensor([[rng.choice([1, 1, -1]) for _ in size] for _ in range(shape[0])])
        scale, offset = (torch.tensor(list(map(float, v))) for v in (scales, offsets))
        offset = torch.where(signs < 0, torch.tensor(size) - 1 - offset, offset)
        return partial(
            tr.resize, size=size, scale_factor=signs * scale, offset=offset, fill=fill, **options
        )
    if kind == "convention":
        convention = rng.choice(["torch", "torch_exact", "opencv", "pillow"])
        factors = [float(scale) for scale in scales]
        return partial(tr.resize_nearest, size=size, scale_factor=factors, convention=convention)
    if kind == "pad":
        left = [rng.randint(0, max(m - n, 0)) for n, m in zip(shape[2:], size, strict=True)]
        right = [max(m - n, 0) - k for n, m, k in zip(shape[2:], size, left, strict=True)]
        pad_mode = rng.choice(["reflect", "symmetric", "clamp_to_edge", "periodic"])
        return partial(tr.shape.pad, left=left, right=right, mode=pad_mode, dims=range(2, 2 + axes))
    starts = [rng.uniform(-0.3, 1.1) for _ in size]
    roi = starts + [s + rng.choice([-1.3, -0.1, 0.002, 0.05, 0.15, 0.6, 1.4]) for s in starts]
    if kind == "boxes":
        boxes = torch.tensor(roi) * torch.tensor(shape[:1:-1] * 2)
        boxes = boxes + torch.arange(shape[0])[:, None] % 3
        return partial(tr.crop_and_resize, boxes=boxes, size=size, fill=fill, **options)
    return partial(
        onnx.resize,
        roi=roi,
        sizes=size,
        axes=list(range(2, 2 + axes)),
        coordinate_transformation_mode="tf_crop_and_resize",
        **options,
    )


def run_both_directions(resize, x, grad, channels_last, device, paths, disabled=()):
    x, grad = (samples.to_device_and_layout(tensor, channels_last, device) for tensor in (x, grad))
    # `log` is thread-local, so the backward pass must not run on autograd's worker thread.
    with torch.autograd.set_multithreading_enabled(False), record_kernels(disabled) as log:
        y = resize(x.requires_grad_())
        (grad_input,) = torch.autograd.grad(y, x, grad)
    paths.update(log)
    return y.detach().cpu(), grad_input.cpu()


def report_paths(paths, expected, case_count):
    print(dict(sorted(paths.items())))
    assert paths.keys() >= set(expected.split() if case_count >= 300 else ())


def test_nearest_matches_indexing(device, seeds):
    paths = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        shape, size, channels_last = draw_layout(rng, max_length=60_000)
        resize = draw_resize(rng, shape, size, "nearest")
        dtype = rng.choice([torch.float16, torch.bfloat16, torch.float32, torch.float64])
        # Resizing 1-based element indices on the CPU gives the index map, with 0 for the fill.
        sources = resize(torch.arange(1, math.prod(shape) + 1).view(shape))
        x, grad = (
            samples.make_random_integers(shape, dtype),
            samples.make_random_integers(sources.shape, dtype),
        )
        y, grad_input = run_both_directions(resize, x, grad, channels_last, device, paths)

        padded = torch.cat([x.new_zeros(1), x.flatten()])
        sums = torch.zeros(len(padded), dtype=torch.float64)
        sums.index_add_(0, sources.flatten(), grad.flatten().double())
        assert torch.equal(oracle.view_as_bytes(y), oracle.view_as_bytes(padded[sources])), (
            seed,
            resize,
        )
        assert torch.equal(grad_input, sums[1:].view(shape).to(dtype)), (seed, resize)
    report_paths(paths, EXPECTED_NEAREST_PATHS[device], len(seeds))


def test_weighted_modes_match_float64_and_are_adjoint(device, seeds):
    paths = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        shape, size, channels_last = draw_layout(rng, max_length=6000)
        resize = draw_resize(rng, shape, size, rng.choice(["linear", "linear", "cubic"]))
        dtype = rng.choice([torch.bfloat16, torch.float32, torch.float32, torch.float64])
        x, grad = torch.randn(shape).to(dtype), torch.randn(shape[:2] + size).to(dtype)
        # Problems of this size reach resample_direct only if the other kernels are disabled.
        disabled = TUNED_CUDA_KERNELS if device == "cuda" and seed % 10 == 9 else ()
        actual = run_both_directions(resize, x, grad, channels_last, device, paths, disabled)

        x, grad = x.double(), grad.double()
        y, grad_input = run_both_directions(resize, x, grad, False, "cpu", Counter())
        torch.testing.assert_close((y * grad).sum(), (x * grad_input).sum(), msg=f"{seed} {resize}")
        # The rounding error of a sum grows with `term_count`, even if the terms cancel.
        for result, expected, term_count in zip(
            actual, (y, grad_input), (1, math.prod(size)), strict=True
        ):
            eps = torch.finfo(dtype).eps
            atol = (1e-10 if dtype == torch.float64 else 1e-5) * math.sqrt(term_count)
            torch.testing.assert_close(
                result.double(), expected, rtol=eps, atol=atol, msg=f"{seed} {resize}"
            )
    report_paths(paths, EXPECTED_WEIGHTED_PATHS[device], len(seeds))
