"""Random images in any memory layout, for the tests of preprocess()."""

import random

import pytest
import torch

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def make_image(rng, channel_count=3, dtype=torch.uint8, lengths=None):
    """Returns a CHW image that is planar, interleaved, a slice of either, or transposed."""
    height, width = lengths or (rng.randint(1, rng.choice([12, 70, 200])) for _ in range(2))
    order = rng.choice([(0, 1, 2), (0, 1, 2), (1, 2, 0), (1, 2, 0), (2, 1, 0)])
    margins = rng.choice([(0, 0), (0, 0), (0, 3), (1, 0)])
    shape = (channel_count + margins[0], height, width + margins[1])
    image = torch.empty_permuted(shape, order, dtype=dtype)
    if dtype.is_floating_point:
        image.uniform_()
    else:
        limits = torch.iinfo(dtype)
        image.copy_(torch.randint(max(limits.min, -(2**31)), min(limits.max + 1, 2**31), shape))
    return image[margins[0] :, :, margins[1] :]


def move_image(image, device):
    """Unlike to(), this keeps the strides of a slice."""
    return torch.empty_strided(image.shape, image.stride(), dtype=image.dtype, device=device).copy_(
        image
    )


def generate_image_lists(seeds, max_count=3, **options):
    """Yields a random.Random and a list of images, for about one image per seed."""
    for seed in seeds[:: (max_count + 1) // 2]:
        rng = random.Random(seed)
        yield rng, [make_image(rng, **options) for _ in range(rng.randint(1, max_count))]


def get_pillow_convention():
    version = tuple(
        map(int, pytest.importorskip("PIL", minversion="12.2").__version__.split(".")[:2])
    )
    return "pillow" if version >= (13,) else "pillow12"
