"""Sampling at arbitrary coordinates, which come from a grid or from an affine matrix."""

from torch_resize._warp.functions import grid_sample, warp_affine

__all__ = ["grid_sample", "warp_affine"]
