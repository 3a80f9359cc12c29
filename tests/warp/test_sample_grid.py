"""compat.mps.sample_grid()."""

from functools import partial

import pytest
import torch
from utils.warp_cases import compute_with_gradients

import torch_resize as tr
from torch_resize.compat import mps

sample_grid = partial(
    mps.sample_grid,
    layout="NCHW",
    normalize_coordinates=False,
    relative_coordinates=False,
    align_corners=True,
    padding_mode="clamp_to_edge",
    sampling_mode="bilinear",
)


@pytest.mark.parametrize("align_corners", [False, True])
def test_normalized_nhwc_matches_aten(device, align_corners):
    x, grid = (
        torch.randn(2, 5, 6, 3).double().to(device),
        torch.randn(2, 4, 7, 2).double().to(device),
    )
    options = {"padding_mode": "border", "align_corners": align_corners}
    sample = partial(
        sample_grid, layout="NHWC", normalize_coordinates=True, align_corners=align_corners
    )

    def sample_with_aten(x, grid):
        return torch.nn.functional.grid_sample(x.movedim(-1, 1), grid, **options).movedim(1, -1)

    torch.testing.assert_close(
        compute_with_gradients(sample, x, grid), compute_with_gradients(sample_with_aten, x, grid)
    )


@pytest.mark.parametrize(
    "padding_mode", ["constant", "zero", "reflect", "symmetric", "clamp_to_edge", "periodic"]
)
@pytest.mark.parametrize("sampling_mode", ["nearest", "bilinear"])
def test_padding_applies_to_each_tap(device, padding_mode, sampling_mode):
    x = torch.randn(1, 2, 4, 5, device=device)
    grid = torch.randint(-12, 20, (1, 9, 9, 2), device=device) / 4
    padded = mps.pad(x, [0, 0, 3, 3], [0, 0, 3, 3], padding_mode, 7 * (padding_mode == "constant"))
    sample = partial(sample_grid, sampling_mode=sampling_mode)
    actual = sample(x, grid, padding_mode=padding_mode, constant_value=7)
    torch.testing.assert_close(actual, sample(padded, grid + 3))


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("round_prefer_ceil", [1, 2, 2, 3]),
        ("round_prefer_floor", [0, 1, 2, 3]),
        ("ceil", [1, 2, 3, 3]),
        ("floor", [0, 1, 2, 2]),
        ("round_to_even", [0, 2, 2, 3]),
        ("round_to_odd", [1, 1, 2, 3]),
    ],
)
def test_nearest_rounding_selects_pixel(rounding, expected):
    grid = torch.tensor([[[[0.5, 0], [1.5, 0], [2.25, 0], [2.75, 0]]]])
    x = torch.arange(4).view(1, 1, 1, 4)
    actual = sample_grid(x, grid, sampling_mode=None, nearest_rounding_mode=rounding)
    assert actual.flatten().tolist() == expected


@pytest.mark.parametrize("align_corners", [False, True])
def test_zero_relative_coordinates_match_interpolate(align_corners):
    x, grid = torch.randn(1, 2, 4, 5), torch.zeros(1, 7, 9, 2)
    actual = sample_grid(x, grid, relative_coordinates=True, align_corners=align_corners)
    expected = tr.interpolate(x, (7, 9), mode="bilinear", align_corners=align_corners)
    torch.testing.assert_close(actual, expected)


def test_coordinate_options_select_units_without_align_corners():
    x, grid = torch.arange(4.0).view(1, 1, 1, 4), torch.tensor([[[[0.75, 0.0]]]])
    sample = partial(sample_grid, x, grid, align_corners=False)
    assert sample().item() == 0.25
    assert sample(relative_coordinates=True).item() == 2.25
    assert sample(relative_coordinates=True, normalize_coordinates=True).item() == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layout": "HWC"}, "layout must be NCHW or NHWC, got 'HWC'"),
        ({"sampling_mode": None}, "exactly one of sampling_mode and nearest_rounding_mode"),
        ({"sampling_mode": "cubic"}, "sampling_mode must be one of"),
        ({"padding_mode": "anti_periodic"}, "padding_mode must not be anti_periodic"),
        ({"coordinates": torch.zeros(3, 1, 1, 2)}, "coordinates must have batch size 1 or 2"),
    ],
)
def test_sample_grid_raises_for_invalid_argument(arguments, message):
    tensors = {"source": torch.ones(2, 1, 2, 2), "coordinates": torch.zeros(2, 1, 1, 2)}
    with pytest.raises(ValueError, match=message):
        sample_grid(**tensors | arguments)
