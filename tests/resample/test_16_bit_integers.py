"""uint16 and int16 in the weighted modes."""

import random

import pytest
import torch
from utils import filter_oracle
from utils.image_cases import make_image, move_image

import torch_resize as tr

pytestmark = [pytest.mark.sanitize, pytest.mark.parametrize("dtype", [torch.uint16, torch.int16])]


def test_result_is_rounded_and_saturated_once(device, seeds, dtype):
    limits = torch.iinfo(dtype)
    for seed in seeds[::3]:
        rng = random.Random(seed)
        image = make_image(rng, rng.choice([1, 3, 4, 16, 37]), dtype)
        dims = sorted(rng.sample(range(3), rng.choice([1, 2, 2, 2, 3])))
        size = [rng.randint(1, 50) for _ in dims]
        options = {"mode": rng.choice(filter_oracle.MODES), "antialias": rng.random() < 0.5}
        matrices = {
            dim: filter_oracle.make_matrix(image.size(dim), m, **options)
            for dim, m in zip(dims, size, strict=True)
        }
        expected = filter_oracle.apply_matrices(image, matrices).clamp(limits.min, limits.max)
        actual = tr.resize(move_image(image, device), size, dims=dims, **options)
        assert actual.dtype == dtype
        assert (actual.cpu().double() - expected).abs().max() <= 0.5 + 2**-18 * limits.max, seed


@pytest.mark.parametrize("mode", filter_oracle.MODES)
def test_extreme_constants_and_fill_are_exact(device, dtype, mode):
    for value in (torch.iinfo(dtype).min, torch.iinfo(dtype).max - 1):
        image = torch.full((2, 700, 61), value, dtype=dtype, device=device)
        for size in ((3, 40), (911, 150)):
            actual = tr.resize(image, size, mode=mode, antialias=True, offset=1, fill=value)
            assert (actual.int() == value).all()


def test_ties_round_to_even(device, dtype):
    row = torch.tensor([1000, 1001, 1003, 1004] * 40, dtype=dtype, device=device)
    assert tr.resize(row, 80).tolist() == [1000, 1004] * 40
    assert tr.resize(row.new_tensor([1000, 31000]), 4).tolist() == [1000, 8500, 23500, 31000]


def test_concatenation_of_mixed_sizes_matches_single_resizes(device, dtype):
    images = [make_image(random.Random(k), 3, dtype)[None].to(device) for k in range(9)]
    actual = tr.resize_cat(images, (9, 12), dim=0, mode="linear", antialias=True)
    expected = torch.cat([tr.resize(image, (9, 12), antialias=True) for image in images])
    torch.testing.assert_close(actual.int(), expected.int(), rtol=0, atol=1)
