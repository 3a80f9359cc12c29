"""Modules for the resize functions, and drop-in replacements for PyTorch's upsampling modules."""

# Released format: pickles store the names of these classes and of their attributes. Unpickling does
# not run __init__, so give any new attribute a default on the class.

from torch_resize._pickle_compat import register_namespace
from torch_resize.nn._convolution import UpsampleConv2d
from torch_resize.nn._loss import ResizeBCEWithLogitsLoss, ResizeCrossEntropyLoss, ResizeDiceLoss
from torch_resize.nn._preprocess import Preprocess
from torch_resize.nn._resize import Resize, ResizeNearest
from torch_resize.nn._upsample import Upsample, UpsamplingBilinear2d, UpsamplingNearest2d

__all__ = [
    "Preprocess",
    "Resize",
    "ResizeBCEWithLogitsLoss",
    "ResizeCrossEntropyLoss",
    "ResizeDiceLoss",
    "ResizeNearest",
    "Upsample",
    "UpsampleConv2d",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2d",
]


register_namespace(__name__)
