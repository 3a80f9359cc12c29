"""Converts a model's Upsample modules to those of torch_resize.nn, and back."""

from collections.abc import Mapping

import torch

from torch_resize import nn

_CONVERSIONS: dict[type, type] = {
    torch.nn.Upsample: nn.Upsample,
    torch.nn.UpsamplingNearest2d: nn.UpsamplingNearest2d,
    torch.nn.UpsamplingBilinear2d: nn.UpsamplingBilinear2d,
}


def _replace_classes[M: torch.nn.Module](model: M, replacements: Mapping[type, type]) -> M:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got {type(model).__name__}")
    for module in model.modules():
        if type(module) in replacements:
            module.__class__ = replacements[type(module)]
    return model


def convert[M: torch.nn.Module](model: M) -> M:
    """Convert a model's upsampling modules to those of ``torch_resize.nn``, in place.

    This changes the class of each ``Upsample``, ``UpsamplingNearest2d`` and
    ``UpsamplingBilinear2d``, so hooks and state dict keys are preserved. Subclasses are not
    converted; use :func:`enable` for those.

    Args:
        model: The module to convert, with its submodules.

    Returns:
        ``model``.

    Raises:
        TypeError: If ``model`` is not a ``torch.nn.Module``.

    Example:
        >>> model = tr.convert(torch.nn.Sequential(torch.nn.Upsample(scale_factor=2)))
        >>> type(model[0]) is tr.nn.Upsample
        True
    """
    return _replace_classes(model, _CONVERSIONS)


def revert[M: torch.nn.Module](model: M) -> M:
    """Undo :func:`convert`, in place.

    Args:
        model: The module to revert, with its submodules.

    Returns:
        ``model``.

    Raises:
        TypeError: If ``model`` is not a ``torch.nn.Module``.

    Example:
        >>> type(tr.revert(tr.nn.Upsample(scale_factor=2))) is torch.nn.Upsample
        True
    """
    return _replace_classes(model, {new: old for old, new in _CONVERSIONS.items()})
