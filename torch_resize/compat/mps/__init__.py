"""The signatures of Apple's MPSGraph and Metal Performance Shaders.

These follow MPSGraph's documented rules. See docs/mpsgraph.md.
"""

from torch_resize._pickle_compat import register_namespace
from torch_resize.compat.mps._conv_transpose import ConvolutionGradientState, ConvolutionTranspose
from torch_resize.compat.mps._graph_resize import (
    ResizeMode,
    resize,
    resize_bilinear,
    resize_bilinear_with_gradient,
    resize_nearest,
    resize_nearest_with_gradient,
    resize_with_gradient,
)
from torch_resize.compat.mps._reshape import (
    broadcast,
    cast,
    coordinate_along_axis,
    expand_dims,
    flatten_2d,
    reinterpret_cast,
    reshape,
    shape_of,
    squeeze,
    stack,
    transpose,
)
from torch_resize.compat.mps._sample_grid import sample_grid
from torch_resize.compat.mps._slice import slice, split
from torch_resize.compat.mps._upsampling import (
    upsampling_bilinear,
    upsampling_bilinear_gradient,
    upsampling_nearest,
    upsampling_nearest_gradient,
)
from torch_resize.shape import (
    PadMode,
    batch_to_space,
    concat,
    depth_to_space,
    pad,
    pad_gradient,
    reverse,
    slice_gradient,
    slice_update,
    space_to_batch,
    space_to_depth,
    strided_slice,
    tile,
    tile_gradient,
)

__all__ = [
    "ConvolutionGradientState",
    "ConvolutionTranspose",
    "PadMode",
    "ResizeMode",
    "batch_to_space",
    "broadcast",
    "cast",
    "concat",
    "coordinate_along_axis",
    "depth_to_space",
    "expand_dims",
    "flatten_2d",
    "pad",
    "pad_gradient",
    "reinterpret_cast",
    "reshape",
    "resize",
    "resize_bilinear",
    "resize_bilinear_with_gradient",
    "resize_nearest",
    "resize_nearest_with_gradient",
    "resize_with_gradient",
    "reverse",
    "sample_grid",
    "shape_of",
    "slice",
    "slice_gradient",
    "slice_update",
    "space_to_batch",
    "space_to_depth",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "tile",
    "tile_gradient",
    "transpose",
    "upsampling_bilinear",
    "upsampling_bilinear_gradient",
    "upsampling_nearest",
    "upsampling_nearest_gradient",
]

register_namespace(__name__)
