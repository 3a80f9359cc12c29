"""A call that enable() overrides, and an input for it."""

from functools import partial

import torch
import torch.nn.functional as F

upsample_bilinear = partial(F.interpolate, scale_factor=2, mode="bilinear")


def make_leaf(*shape, **options):
    return torch.randn(shape or (2, 3, 5, 6), requires_grad=True, **options)
