"""Pixel coordinates as a stored grid, for conventions and exporters that the warp ops lack."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def make_index_grid(size: Sequence[int], like: Tensor) -> Tensor:
    """Return the `(x, y[, z])` index of each output, with shape `[*size, len(size)]`."""
    indices = [torch.arange(length, dtype=like.dtype, device=like.device) for length in size]
    return torch.stack(torch.meshgrid(*indices, indexing="ij")[::-1], -1)


def _get_normalization(length: int, align_corners: bool) -> tuple[float, float]:
    """Return `(scale, center)`, such that a pixel coordinate is `scale * normalized + center`."""
    return (length - 1 if align_corners else length) / 2, (length - 1) / 2


def unnormalize_grid(grid: Tensor, input_size: Sequence[int], align_corners: bool) -> Tensor:
    terms = [_get_normalization(length, align_corners) for length in input_size[::-1]]
    return torch.stack([grid[..., k] * s + c for k, (s, c) in enumerate(terms)], -1)


def normalize_grid(pixels: Tensor, input_size: Sequence[int], align_corners: bool) -> Tensor:
    terms = [_get_normalization(length, align_corners) for length in input_size[::-1]]
    # With `align_corners`, an axis of length 1 has scale 0: every coordinate reads index 0.
    scales: list[Any] = [torch.sym_max(scale, 0.5) for scale, _ in terms]
    return torch.stack([(pixels[..., k] - c) / scales[k] for k, (_, c) in enumerate(terms)], -1)
