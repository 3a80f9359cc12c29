"""The fused resize functions. Old pickles import some from here: see _pickle_compat.py."""

from torch_resize._fused.add_cat import resize_add, resize_cat
from torch_resize._fused.argmax_greater import resize_argmax, resize_greater
from torch_resize._fused.binary_cross_entropy import resize_binary_cross_entropy_with_logits
from torch_resize._fused.convolution import upsample_conv
from torch_resize._fused.cross_entropy import resize_cross_entropy
from torch_resize._fused.overlap import resize_dice_loss, resize_overlap_sums

__all__ = [
    "resize_add",
    "resize_argmax",
    "resize_binary_cross_entropy_with_logits",
    "resize_cat",
    "resize_cross_entropy",
    "resize_dice_loss",
    "resize_greater",
    "resize_overlap_sums",
    "upsample_conv",
]
