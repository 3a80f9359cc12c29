"""Resize for PyTorch in every mode: exact, deterministic and near the speed of a copy."""

from torch_resize import _integration, compat, nn, shape
from torch_resize._convert import convert, revert
from torch_resize._core.axes import Layout
from torch_resize._core.specs import Rounding
from torch_resize._fused import (
    resize_add,
    resize_argmax,
    resize_binary_cross_entropy_with_logits,
    resize_cat,
    resize_cross_entropy,
    resize_dice_loss,
    resize_greater,
    resize_overlap_sums,
    upsample_conv,
)
from torch_resize._native import build_info
from torch_resize._override.state import Switch, disable, enable, is_enabled
from torch_resize._pickle_compat import register_namespace
from torch_resize._preprocess import preprocess
from torch_resize._resize import (
    crop_and_resize,
    interpolate,
    resize,
    resize_backward,
    resize_labels,
    resize_nearest,
    resize_nearest_backward,
    resize_weights,
    source_indices,
)
from torch_resize._warp import grid_sample, warp_affine

__version__ = "0.3.0"

_integration.register_integrations(__version__)

__all__ = [
    "Layout",
    "Rounding",
    "Switch",
    "build_info",
    "compat",
    "convert",
    "crop_and_resize",
    "disable",
    "enable",
    "grid_sample",
    "interpolate",
    "is_enabled",
    "nn",
    "preprocess",
    "resize",
    "resize_add",
    "resize_argmax",
    "resize_backward",
    "resize_binary_cross_entropy_with_logits",
    "resize_cat",
    "resize_cross_entropy",
    "resize_dice_loss",
    "resize_greater",
    "resize_labels",
    "resize_nearest",
    "resize_nearest_backward",
    "resize_overlap_sums",
    "resize_weights",
    "revert",
    "shape",
    "source_indices",
    "upsample_conv",
    "warp_affine",
]

register_namespace(__name__)
