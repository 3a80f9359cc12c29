"""The modules of resize() and resize_nearest()."""

from collections.abc import Mapping
from typing import Any, ClassVar, Unpack

import torch
from torch import Tensor

from torch_resize._core.args import Ints
from torch_resize._core.filters import get_cubic_coefficient
from torch_resize._core.options import NEAREST_OPTIONS, Options, check_options, make_options
from torch_resize._core.typing import (
    NearestOptions,
    ResizeOptionsWithMode,
)
from torch_resize._resize.nearest import resize_nearest
from torch_resize._resize.weighted import resize


class _ResizeBase(torch.nn.Module):
    """A resize with fixed options, each stored as an attribute."""

    # The options and their defaults. An option missing from old pickles needs a class attribute.
    _DEFAULTS: ClassVar[dict[str, Any]]

    def __init__(self, size: Ints | None, keywords: Mapping[str, Any]) -> None:
        super().__init__()
        options = make_options({**self._DEFAULTS, **keywords}, self._DEFAULTS)
        check_options(options, size)
        self.size = size
        for name in self._DEFAULTS:
            setattr(self, name, getattr(options, name))

    def _get_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._DEFAULTS}

    def extra_repr(self) -> str:
        defaults = self._DEFAULTS
        return ", ".join(
            f"{name}={value!r}"
            for name, value in {"size": self.size, **self._get_options()}.items()
            if repr(value) != repr(defaults.get(name))
        )


class Resize(_ResizeBase):
    """A module that calls :func:`torch_resize.resize` with fixed options.

    ``size`` and each option are stored as attributes of the same name.

    Args:
        size: The output lengths. Required unless ``scale_factor`` is given as numbers.
        **options: The keyword arguments of :func:`torch_resize.resize`, except ``out``. ``mode``
            defaults to ``"linear"``.

    Raises:
        TypeError: If an option is unknown or has the wrong type.
        ValueError: If ``size`` or an option is invalid for every input.

    Example:
        >>> tr.nn.Resize(4)(torch.tensor([0.0, 4.0])).tolist()
        [0.0, 1.0, 3.0, 4.0]
    """

    _DEFAULTS: ClassVar[dict[str, Any]] = Options(
        mode="linear", cubic_coefficient=get_cubic_coefficient()
    )._asdict()
    # The defaults for pickles that lack these attributes.
    nan_policy: str = "propagate"
    alpha_dim: int | None = None

    def __init__(self, size: Ints | None = None, **options: Unpack[ResizeOptionsWithMode]) -> None:
        super().__init__(size, options)

    def forward(self, input: Tensor) -> Tensor:
        return resize(input, self.size, **self._get_options())


class ResizeNearest(_ResizeBase):
    """A module that calls :func:`torch_resize.resize_nearest` with fixed options.

    ``size`` and each option are stored as attributes of the same name.

    Args:
        size: The output lengths. Required unless ``scale_factor`` is given as numbers.
        **options: The keyword arguments of :func:`torch_resize.resize_nearest`, except ``out``.

    Raises:
        TypeError: If an option is unknown or has the wrong type.
        ValueError: If ``size`` or an option is invalid for every input.

    Example:
        >>> tr.nn.ResizeNearest(scale_factor=2)(torch.tensor([1, 2])).tolist()
        [1, 1, 2, 2]
    """

    _DEFAULTS: ClassVar[dict[str, Any]] = {
        name: getattr(Options(), name) for name in NEAREST_OPTIONS
    }
    fill: complex | None = None  # The default for pickles that lack this attribute.

    def __init__(self, size: Ints | None = None, **options: Unpack[NearestOptions]) -> None:
        super().__init__(size, options)

    def forward(self, input: Tensor) -> Tensor:
        return resize_nearest(input, self.size, **self._get_options())
