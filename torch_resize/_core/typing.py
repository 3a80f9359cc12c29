"""Types of the public options, for type checkers and IDE completion. They validate nothing."""

from collections.abc import Sequence
from typing import Literal, TypedDict

import torch

from torch_resize._core.axes import Layout
from torch_resize._core.options import Reals
from torch_resize._core.specs import Rounding

type Mode = Literal[
    "nearest", "linear", "bilinear", "trilinear", "cubic", "bicubic", "lanczos", "lanczos3",
    "lanczos4", "lanczos5", "area", "inter-area", "box", "hamming",
]  # fmt: skip
type InterpolateMode = Literal[
    "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "lanczos", "area",
    "inter-area",
]  # fmt: skip
type Edge = Literal["clamp", "renormalize", "reflect", "symmetric", "periodic"]
type NanPolicy = Literal["propagate", "omit"]
type RoundingName = Literal[
    "round_prefer_ceil", "round_prefer_floor", "ceil", "floor", "round_to_even", "round_to_odd"
]
type NearestConvention = Literal[
    "torch", "torch_exact", "tf", "tf_align_corners", "tf_half_pixel", "opencv", "opencv_exact",
    "opencv4_exact", "pillow", "pillow_16bit", "scipy", "scipy_grid",
]  # fmt: skip
type Convention = NearestConvention | Literal["pillow12"]
type CropConvention = Literal["pillow", "pillow12"]
type Activation = Literal["softmax", "sigmoid"]
type GradAlgorithm = Literal["segmented", "atomic"]
type Reduction = Literal["none", "mean", "sum"]
type OpGroup = Literal[
    "interpolate", "adaptive_avg_pool", "pad", "pixel_shuffle", "grid_sample", "cross_entropy"
]
type WarpMode = Literal["nearest", "linear", "bilinear", "trilinear", "cubic", "bicubic"]
type WarpPadding = Literal["zeros", "border", "reflection", "circular"]
type WarpCoordinates = Literal["normalized", "pixel", "displacement"]
type Fit = Literal["stretch", "crop", "letterbox"]
type CropRounding = Literal["round_to_even", "floor"]
type ImageLayout = Literal["CHW", "HWC"]
type ChannelValues = float | Sequence[float] | torch.Tensor


class _CommonOptions(TypedDict, total=False):
    scale_factor: Reals | None
    offset: Reals | None
    layout: Layout | str | None
    dims: int | Sequence[int] | None
    center_result: bool
    align_corners: bool
    fill: complex | None
    rounding: Rounding | RoundingName
    grad_algorithm: GradAlgorithm


class NearestOptions(_CommonOptions, total=False):
    """The keyword arguments of resize_nearest(), except `out`."""

    convention: NearestConvention | None


class LinearOptions(_CommonOptions, total=False):
    """The keyword arguments of resize() that only define its weights, except `mode`."""

    antialias: bool
    edge: Edge
    cubic_coefficient: float
    convention: Convention | None


class ResizeOptions(LinearOptions, total=False):
    """The keyword arguments of resize(), except `mode` and `out`."""

    nan_policy: NanPolicy
    alpha_dim: int | None


class ResizeOptionsWithMode(ResizeOptions, total=False):
    """The keyword arguments of resize(), except `out`."""

    mode: Mode


class PreprocessOptions(TypedDict, total=False):
    """The keyword arguments of preprocess(), except `boxes`, `return_boxes` and `out`."""

    fit: Fit
    short_side: int | None
    crop_rounding: CropRounding
    fill: ChannelValues
    layout: ImageLayout
    reverse_channels: bool
    mode: Mode
    antialias: bool
    convention: Convention | None
    mean: ChannelValues | None
    std: ChannelValues | None
    dtype: torch.dtype
    memory_format: torch.memory_format
