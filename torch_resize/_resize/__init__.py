"""The public resize functions. Old pickles import some from here: see _pickle_compat.py."""

from torch_resize._resize.crop import crop_and_resize
from torch_resize._resize.labels import resize_labels
from torch_resize._resize.nearest import resize_nearest, resize_nearest_backward, source_indices
from torch_resize._resize.torch_interpolate import interpolate
from torch_resize._resize.weighted import resize, resize_backward, resize_weights

__all__ = [
    "crop_and_resize",
    "interpolate",
    "resize",
    "resize_backward",
    "resize_labels",
    "resize_nearest",
    "resize_nearest_backward",
    "resize_weights",
    "source_indices",
]
