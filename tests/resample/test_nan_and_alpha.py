"""The options nan_policy and alpha_dim."""

import math
import random

import numpy as np
import pytest
import torch
from utils.filter_oracle import apply_matrices, make_matrix

import torch_resize as tr

NAN = math.nan


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def test_omit_drops_nan_taps(device):
    depth = torch.tensor([2, NAN, 4, 6, NAN, NAN], device=device, requires_grad=True)
    assert_equal(tr.resize(depth, 3).cpu(), torch.tensor([NAN, 5, NAN]))
    actual = tr.resize(depth, 3, nan_policy="omit")
    assert_equal(actual.cpu(), torch.tensor([2, 5, NAN]))
    actual.backward(torch.ones_like(actual))
    assert depth.grad.tolist() == [1, 0, 0.5, 0.5, 0, 0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64, torch.complex64])
@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "area"}, {"antialias": True, "edge": "periodic"}, {"offset": 2, "fill": 7}],
)
def test_omit_matches_renormalized_weights(device, dtype, options):
    x = torch.randn(2, 11, 9, dtype=dtype, device=device)
    x[torch.rand(x.shape) < 0.5] = NAN
    matrices = {1: make_matrix(11, 6, **options), 2: make_matrix(9, 14, **options)}
    sums = apply_matrices(x.nan_to_num(), matrices, fill=options.get("fill"))
    expected = sums / apply_matrices(~x.isnan(), matrices, fill=1)
    actual = tr.resize(x, (6, 14), nan_policy="omit", **options)
    torch.testing.assert_close(actual.cpu(), expected.to(dtype), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_omit_does_not_change_result_without_nan(device, dtype):
    x = (255 * torch.rand(2, 20, 30, device=device)).to(dtype)
    options = {"mode": "lanczos3", "convention": "pillow"}
    assert_equal(
        tr.resize(x, (13, 41), nan_policy="omit", **options), tr.resize(x, (13, 41), **options)
    )


@pytest.mark.parametrize("convention", [None, "pillow"])
def test_transparent_pixel_contributes_no_color(device, convention):
    image = torch.tensor([[[255, 0, 0, 255], [0, 255, 0, 0]]], dtype=torch.uint8, device=device)
    options = {"layout": "HWC", "convention": convention}
    assert tr.resize(image, 1, **options).tolist() == [[[128, 128, 0, 128]]]
    assert tr.resize(image, 1, alpha_dim=-1, **options).tolist() == [[[255, 0, 0, 128]]]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64])
def test_alpha_weights_colors(device, dtype):
    x = torch.randint(256, (2, 4, 9, 8), device=device).to(dtype)
    x[:, 3, :4] = 0
    matrices = {2: make_matrix(9, 14), 3: make_matrix(8, 5)}
    alpha = apply_matrices(x[:, 3:], matrices)
    colors = (apply_matrices(x[:, :3].double() * x[:, 3:], matrices) / alpha).nan_to_num()
    actual = tr.resize(x, (14, 5), alpha_dim=1)
    assert actual.dtype == dtype
    tolerance = 1e-9 if dtype == torch.float64 else 0.501
    assert (actual.cpu() - torch.cat([colors, alpha], 1)).abs().max() < tolerance


def test_nan_in_any_channel_omits_pixel_with_alpha(device):
    pixels = [[1, NAN, 1], [2, 4, 0.5], [1, 1, NAN], [NAN, 1, 1], [3, 3, 0], [NAN, 1, 1]]
    x = torch.tensor(pixels, device=device, requires_grad=True)
    actual = tr.resize(x, 3, dims=0, alpha_dim=1, nan_policy="omit")
    assert_equal(actual.cpu(), torch.tensor([[2, 4, 0.5], [NAN] * 3, [0, 0, 0]]))
    actual.backward(torch.ones_like(actual))
    assert x.grad.tolist() == [[0] * 3, [1] * 3, [0] * 3, [0] * 3, [0, 0, 1], [0] * 3]


def test_alpha_bytes_equal_pillow(device, seeds):
    image_module = pytest.importorskip("PIL.Image")
    convention = "pillow" if int(image_module.__version__.split(".")[0]) >= 13 else "pillow12"
    modes = {"linear": "BILINEAR", "cubic": "BICUBIC", "lanczos3": "LANCZOS", "box": "BOX"}
    for seed in seeds:
        rng = random.Random(seed)
        height, width, *size = (rng.randint(1, 70) for _ in range(4))
        size = [height, width] if seed % 10 == 0 else size
        shape = (height, width, rng.choice([2, 4]))
        pixels = np.random.default_rng(seed).integers(-60, 316, shape).clip(0, 255).astype("uint8")
        mode, image = rng.choice(list(modes)), torch.from_numpy(pixels).to(device)
        options = {"mode": mode, "convention": convention, "alpha_dim": -1}
        box = (rng.choice([0, width / 4]), 0, width, height) if seed % 3 == 0 else None
        expected = image_module.fromarray(pixels).resize(
            size[::-1], image_module.Resampling[modes[mode]], box
        )
        if box:
            boxes = torch.tensor([box])
            actual = tr.crop_and_resize(image[None], boxes, size, layout="NHWC", **options)[0]
        else:
            actual = tr.resize(image, size, layout="HWC", **options)
        assert np.array_equal(actual.cpu().numpy(), np.asarray(expected)), seed


def test_alpha_bytes_equal_pillow_for_every_color_and_alpha(device):
    image_module = pytest.importorskip("PIL.Image")
    image = torch.cartesian_prod(*[torch.arange(256, dtype=torch.uint8)] * 2)[None]
    expected = image_module.fromarray(image.numpy()).resize((256**2, 2), image_module.BILINEAR)
    actual = tr.resize(image.to(device), 2, dims=0, alpha_dim=2, convention="pillow")
    assert np.array_equal(actual.cpu().numpy(), np.asarray(expected))
