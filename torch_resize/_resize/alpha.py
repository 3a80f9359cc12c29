"""Premultiplied alpha. In each function, the last entry of axis `dim` is alpha."""

from collections.abc import Callable

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.ops import OpArgs, call_op, make_default_op_args
from torch_resize._core.tracing import is_statically_true


def check_alpha_channel(input: Tensor, dim: int) -> None:
    if input.is_complex():
        raise TypeError(f"input must hold real numbers if alpha_dim is set, got {input.dtype}")
    if input.size(dim) < 2:
        raise ValueError(
            f"alpha_dim must be an axis with at least 2 channels, got axis {dim} of shape "
            f"{tuple(input.shape)}"
        )


def _map_colors(image: Tensor, dim: int, function: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return a copy of `image`, in its stride order, whose colors are function(colors, alpha)."""
    color_count = image.size(dim) - 1
    result = image.clone()
    result.narrow(dim, 0, color_count).copy_(function(*image.split([color_count, 1], dim)))
    return result


def premultiply_colors(image: Tensor, dim: int) -> Tensor:
    return _map_colors(image, dim, torch.mul)


def unpremultiply_colors(image: Tensor, dim: int) -> Tensor:
    """Divide the colors by alpha. Where alpha is 0 they become 0, with a gradient of 0."""

    def divide_by_alpha(colors: Tensor, alpha: Tensor) -> Tensor:
        is_transparent = alpha == 0
        return torch.where(is_transparent, 0, colors / torch.where(is_transparent, 1, alpha))

    return _map_colors(image, dim, divide_by_alpha)


def _premultiply_bytes(colors: Tensor, alpha: Tensor) -> Tensor:
    """Round colors * alpha / 255 to nearest. 255 is odd, so there is no tie."""
    return (colors.float() * alpha / 255).round()


def _unpremultiply_bytes(colors: Tensor, alpha: Tensor) -> Tensor:
    """Truncate and saturate 255 * colors / alpha, and keep the colors where alpha is 0."""
    # The added 0.5 keeps an integer quotient from rounding down in an approximate division.
    quotients = (colors.float() * 255 + 0.5) / torch.where(alpha == 0, 255, alpha)
    return quotients.clamp(max=255).floor()


def resample_pillow_alpha(args: OpArgs, image: Tensor, dim: int) -> Tensor:
    """Resize a uint8 `image` as Pillow does in its modes RGBA and LA."""
    lengths = [image.size(axis) for axis in args.dims]
    mismatch = sum((n - m) * (n - m) for n, m in zip(lengths, args.size, strict=True))
    # Pillow copies an image whose size and box are unchanged, which keeps the bits that
    # premultiplying would lose.
    if is_statically_true(mismatch == 0) and args.scale is None:
        return image.clone()
    resized = call_op("resample", args, _map_colors(image, dim, _premultiply_bytes), None)
    result = _map_colors(resized, dim, _unpremultiply_bytes)
    if is_statically_true(mismatch > 0):
        return result
    is_copy = image.new_full((1,), mismatch, dtype=torch.int64) == 0
    if args.offset is not None and args.scale is not None:
        is_copy = is_copy & (args.offset == 0).all(1)
        for k, length in enumerate(lengths):
            is_copy = is_copy & (args.scale[:, k] == length)
    # This equals `image` where it is selected, but has the result's shape for any symbolic lengths.
    copy_args = make_default_op_args(
        args.dims, args.size, [specs.make_repeat_spec()] * len(lengths)
    )
    copy = call_op("gather", copy_args, image, None)
    return torch.where(is_copy.view(-1, *[1] * (image.dim() - 1)), copy, result)
