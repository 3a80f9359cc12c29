"""The module of preprocess()."""

from collections.abc import Sequence
from typing import Any, Unpack

import torch
from torch import Tensor

from torch_resize._core.args import Ints, parse_bool
from torch_resize._core.typing import (
    PreprocessOptions,
)
from torch_resize._preprocess.function import preprocess
from torch_resize._preprocess.options import check_keywords, list_channel_values


class Preprocess(torch.nn.Module):
    """A module that calls :func:`torch_resize.preprocess` with fixed options.

    ``forward`` takes ``images`` and optional ``boxes``.

    Args:
        size: The ``(height, width)`` of the result, or one number for a square.
        return_boxes: Whether to also return where each whole image lies in the result.
        **options: The other keyword arguments of :func:`torch_resize.preprocess`, except ``boxes``
            and ``out``.

    Raises:
        TypeError: If an option is unknown or has the wrong type.
        ValueError: If ``size`` or an option is invalid for every input.

    Example:
        >>> tr.nn.Preprocess(8, fit="crop")([torch.rand(3, 20, 30), torch.rand(3, 9, 8)]).shape
        torch.Size([2, 3, 8, 8])
    """

    def __init__(
        self, size: Ints, *, return_boxes: bool = False, **options: Unpack[PreprocessOptions]
    ) -> None:
        super().__init__()
        check_keywords(size, options)
        self.size = size
        self.return_boxes = parse_bool(return_boxes, "return_boxes")
        self.options: dict[str, Any] = dict(options)
        for name, values in options.items():
            if isinstance(values, Tensor):  # torch.compile cannot read a tensor's values.
                self.options[name] = list_channel_values(values, name)

    def forward(self, images: Tensor | Sequence[Tensor], boxes: Tensor | None = None) -> Any:
        return preprocess(images, self.size, boxes=boxes, **self._get_keywords())

    def _get_keywords(self) -> dict[str, Any]:
        return {**self.options, "return_boxes": True} if self.return_boxes else self.options

    def extra_repr(self) -> str:
        keywords = {"size": self.size, **self._get_keywords()}
        return ", ".join(f"{name}={value!r}" for name, value in keywords.items())
