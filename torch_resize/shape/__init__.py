"""MPSGraph's tensor shape operations that PyTorch lacks or limits, with their gradients."""

from torch_resize._core.specs import PadMode
from torch_resize._pickle_compat import register_namespace
from torch_resize.shape._blocks import (
    batch_to_space,
    concat,
    depth_to_space,
    space_to_batch,
    space_to_depth,
)
from torch_resize.shape._pad import pad, pad_gradient, tile, tile_gradient
from torch_resize.shape._slices import reverse, slice_gradient, slice_update, strided_slice

__all__ = [
    "PadMode",
    "batch_to_space",
    "concat",
    "depth_to_space",
    "pad",
    "pad_gradient",
    "reverse",
    "slice_gradient",
    "slice_update",
    "space_to_batch",
    "space_to_depth",
    "strided_slice",
    "tile",
    "tile_gradient",
]

register_namespace(__name__)
