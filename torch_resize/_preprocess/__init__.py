"""From images of any sizes to a normalized batch."""

from torch_resize._preprocess.function import preprocess

__all__ = ["preprocess"]
