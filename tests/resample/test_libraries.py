"""Each convention's weighted modes against the reference library, on random data.

The tolerances cover the library's float32 coordinates and its tables of weights.
"""

import itertools
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import torch_resize as tr
from torch_resize.compat import tf as compat_tf

_rng = random.Random(0)
SIZES = [
    *(((n, n + 1), (m, m + 2)) for n, m in itertools.product((1, 2, 3, 7, 12), repeat=2)),
    *([(_rng.randint(1, 90), _rng.randint(2, 90)) for _ in range(2)] for _ in range(40)),
]


def check_against_library(device, reference, tolerance, sizes=SIZES, **options):
    """reference(image, size) resizes a float32 array of two axes."""
    for lengths, size in sizes:
        image = torch.rand(lengths)
        actual = tr.resize(image.to(device), size, **options).cpu()
        expected = torch.tensor(np.array(reference(image.numpy(), size))).reshape(size).float()
        torch.testing.assert_close(
            actual, expected, rtol=0, atol=tolerance, msg=f"{lengths} {size}"
        )


@pytest.mark.parametrize(
    ("mode", "antialias", "align_corners"),
    [
        *itertools.product(["bilinear", "bicubic"], [False, True], [False, True]),
        ("lanczos", True, False),
        ("area", False, None),
    ],
)
def test_weighted_modes_match_pytorch(device, mode, antialias, align_corners):
    if mode == "lanczos" and not hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"):
        pytest.skip("this torch has no Lanczos")
    options = {"mode": mode, "antialias": antialias, "align_corners": align_corners}
    for lengths, size in SIZES:
        x = torch.rand(2, 3, *lengths, dtype=torch.float64, requires_grad=True)
        expected = F.interpolate(x, size, **options)
        actual = tr.interpolate(x.to(device), size, **options).cpu()
        grad = torch.randn_like(actual)
        torch.testing.assert_close(actual, expected, rtol=0, atol=1e-11)
        gradients = (torch.autograd.grad(y, x, grad) for y in (actual, expected))
        torch.testing.assert_close(*gradients, rtol=0, atol=1e-10)
    for factor, recompute in itertools.product((0.3, 1.01, 1.7, 2, (1.05, 3.3)), (None, True)):
        x = torch.rand(1, 2, 9, 23, dtype=torch.float64)
        size_options = {"scale_factor": factor, "recompute_scale_factor": recompute, **options}
        actual = tr.interpolate(x.to(device), **size_options).cpu()
        torch.testing.assert_close(
            actual, F.interpolate(x, **size_options), rtol=0, atol=1e-11, msg=str(size_options)
        )


@pytest.mark.parametrize("version", ["pillow", "pillow12"])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos", "box"])
def test_weighted_modes_match_pillow(device, version, mode):
    image = pytest.importorskip("PIL.Image")
    kernel = image.Resampling[mode.upper()]

    def has_tie(n, m):  # At a tie on the box filter's boundary, Pillow depends on rounding.
        return any((2 * j + 1) * m == 2 * i * n for i in range(m) for j in range(n)) or any(
            (2 * i + 1) * n % (2 * m) == 0 for i in range(m)
        )

    sizes = [pair for pair in SIZES if mode != "box" or not any(map(has_tie, *pair))]
    assert len(sizes) > 5

    def run_reference(array, size):
        return image.fromarray(array).resize(size[::-1], kernel)

    check_against_library(device, run_reference, 1e-6, sizes, mode=mode, convention=version)


@pytest.mark.parametrize(
    ("convention", "mode", "flag"),
    [
        ("opencv", "linear", "INTER_LINEAR"),
        ("opencv_exact", "linear", "INTER_LINEAR_EXACT"),
        ("opencv", "cubic", "INTER_CUBIC"),
        ("opencv", "lanczos4", "INTER_LANCZOS4"),
        ("opencv", "area", "INTER_AREA"),
    ],
)
def test_weighted_modes_match_opencv(device, convention, mode, flag):
    cv2 = pytest.importorskip("cv2")
    options, size_options = (
        {"mode": mode, "convention": convention},
        {"interpolation": getattr(cv2, flag)},
    )

    def has_exact_indices(n, m):  # Otherwise rounding gives INTER_AREA a wrong source index.
        return all(int(i * (1 / (m / n))) == i * n // m for i in range(m))

    sizes = [pair for pair in SIZES if mode != "area" or all(map(has_exact_indices, *pair))]
    check_against_library(
        device,
        lambda image, size: cv2.resize(image, size[::-1], **size_options),
        5e-5,
        sizes,
        **options,
    )
    image = torch.rand(20, 31)
    for factor in (0.5, 1.01, 1.25, 2.5):
        expected = torch.from_numpy(
            cv2.resize(image.numpy(), None, fx=factor, fy=factor, **size_options)
        )
        actual = tr.resize(image.to(device), scale_factor=factor, **options).cpu()
        torch.testing.assert_close(actual, expected, rtol=0, atol=5e-5, msg=str(factor))


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize(
    ("mode", "tolerance"), [("bilinear", 5e-5), ("bicubic", 3e-3), ("area", 5e-5)]
)
def test_weighted_modes_match_tensorflow_1(device, mode, tolerance, align_corners):
    op = getattr(pytest.importorskip("tensorflow").raw_ops, f"Resize{mode.title()}")

    def run_reference(image, size):
        return op(images=image[None, ..., None], size=size, align_corners=align_corners)

    sizes = [pair for pair in SIZES if mode != "area" or min(pair[0]) > 1]
    convention = "tf_align_corners" if align_corners else "tf"
    check_against_library(device, run_reference, tolerance, sizes, mode=mode, convention=convention)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos3", "lanczos5", "area"])
def test_weighted_modes_match_tensorflow_2(device, mode, antialias):
    resize = pytest.importorskip("tensorflow").image.resize

    def run_reference(image, size):
        return resize(image[..., None], size, mode, antialias=antialias)

    tolerance = 3e-3 if mode == "bicubic" and not antialias else 1e-4
    check_against_library(
        device, run_reference, tolerance, mode=mode, antialias=antialias, convention="tf_half_pixel"
    )


@pytest.mark.parametrize("flags", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_compat_bilinear_matches_tensorflow_raw_ops(device, flags):
    ops = pytest.importorskip("tensorflow").raw_ops
    for lengths, size in SIZES[::5]:
        images = torch.randint(256, (2, *lengths, 3), dtype=torch.uint8)
        expected = ops.ResizeBilinear(images=images.numpy(), size=size, **flags).numpy()
        actual = compat_tf.resize_bilinear(images.to(device), size, **flags)
        torch.testing.assert_close(actual.cpu(), torch.tensor(expected), rtol=0, atol=1e-2)
        grads, original = torch.rand(actual.shape), images.double()
        expected = ops.ResizeBilinearGrad(
            grads=grads.numpy(), original_image=original.numpy(), **flags
        )
        actual = compat_tf.resize_bilinear_grad(grads.to(device), original.to(device), **flags)
        torch.testing.assert_close(
            actual.cpu(), torch.tensor(expected.numpy()), rtol=1e-4, atol=1e-4
        )
