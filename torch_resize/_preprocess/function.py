"""The public function preprocess()."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack, overload

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from torch_resize._core.args import Ints, call_with_renamed_errors, check_tensor, parse_bool
from torch_resize._core.ops import get_overload, run_tracing_hooks, supports_fused_ops
from torch_resize._core.options import copy_to_device_as_float64
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import (
    ChannelValues,
    Convention,
    CropRounding,
    Fit,
    ImageLayout,
    Mode,
    PreprocessOptions,
)
from torch_resize._native import extension
from torch_resize._preprocess.options import Keywords, Settings, parse_settings
from torch_resize._preprocess.unfused import locate_images_unfused, preprocess_unfused
from torch_resize._resize.calls import copy_to_out

type Images = Tensor | Sequence[Tensor]


def _list_images(images: Any) -> Sequence[Tensor]:
    if isinstance(images, Tensor):
        check_tensor(images, "images")
        return [images]
    if not isinstance(images, (list, tuple)):
        raise TypeError(
            f"images must be a tensor or a list of tensors, got {type(images).__name__}"
        )
    if not images:
        raise ValueError("images must contain at least one image, got an empty list")
    for index, image in enumerate(images):
        if not isinstance(image, Tensor) or image.is_nested:
            check_tensor(image, f"images[{index}]")
    return images


def _requires_gradient(tensors: Sequence[Tensor]) -> bool:
    is_differentiable = tensors[0].is_floating_point() and torch.is_grad_enabled()
    return is_differentiable and any(tensor.requires_grad for tensor in tensors)


def _has_tangent(tensor: Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def _can_fuse(tensors: Sequence[Tensor], layout: str, settings: Settings) -> bool:
    first = tensors[0]
    return (
        len(settings.rules) > 0
        and first.dim() == len(layout)
        and first.size(layout.index("C")) <= extension.max_store_channels
        and supports_fused_ops(first)
        and not _requires_gradient(tensors)
        and not (first.is_floating_point() and any(map(_has_tangent, tensors)))
    )


def _make_placeholder(tensor: Tensor) -> Tensor:
    """Return a tensor with the same shape, dtype and device, which no transform has wrapped."""
    return torch.empty((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)


def _view_as_batches(tensors: Sequence[Tensor], layout: str) -> list[Tensor]:
    batches = [tensor if layout[0] == "N" else tensor[None] for tensor in tensors]
    return [batch.movedim(3, 1) for batch in batches] if layout[-1] == "C" else batches


def _transform_edges(edges: Tensor, boxes: Tensor, size: Sequence[int]) -> Tensor:
    """Convert `edges` from the pixels of each image to those of its resized box."""
    columns = [
        (edges[:, k] - boxes[:, k % 2]) * size[1 - k % 2] / (boxes[:, k % 2 + 2] - boxes[:, k % 2])
        for k in range(4)
    ]
    return torch.stack(columns, 1).float()


@overload
def preprocess(
    images: Images,
    size: Ints,
    *,
    boxes: Tensor | None = None,
    return_boxes: Literal[False] = False,
    out: Tensor | None = None,
    **options: Unpack[PreprocessOptions],
) -> Tensor: ...


@overload
def preprocess(
    images: Images,
    size: Ints,
    *,
    boxes: Tensor | None = None,
    return_boxes: Literal[True],
    out: Tensor | None = None,
    **options: Unpack[PreprocessOptions],
) -> tuple[Tensor, Tensor]: ...


@mark_fx_leaf
def preprocess(
    images: Images,
    size: Ints,
    *,
    fit: Fit = "stretch",
    short_side: int | None = None,
    crop_rounding: CropRounding = "round_to_even",
    boxes: Tensor | None = None,
    fill: ChannelValues = 0,
    layout: ImageLayout = "CHW",
    reverse_channels: bool = False,
    mode: Mode = "linear",
    antialias: bool = True,
    convention: Convention | None = None,
    mean: ChannelValues | None = None,
    std: ChannelValues | None = None,
    dtype: torch.dtype = torch.float32,
    memory_format: torch.memory_format = torch.contiguous_format,
    return_boxes: bool = False,
    out: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Resize, crop or pad, and normalize images of any sizes into one batch.

    For a floating-point ``dtype``, integer data is divided by the maximum of its type. The result
    is then ``(x - mean) / std``, computed in float32 or wider and rounded once. Floating-point
    images get a gradient.

    Args:
        images: A batch, or a list of single images of any sizes and strides. They have one dtype,
            device and channel count.
        size: The ``(height, width)`` of the result, or one number for a square.
        fit: ``"stretch"`` resizes each image to ``size``. ``"crop"`` keeps the aspect ratio, covers
            the result and cuts out the center. ``"letterbox"`` keeps the aspect ratio and centers
            the whole image in ``fill``, with an odd remainder at the bottom and the right.
        short_side: For ``fit="crop"``, the length to which the shorter side is resized before the
            crop, as in torchvision's ``Resize(short_side)``.
        crop_rounding: For ``fit="crop"``, how half of an odd excess is rounded to the index of the
            first row or column: ``"round_to_even"`` as in torchvision, or ``"floor"`` as in
            transformers.
        boxes: For ``fit="stretch"``, a row ``(x0, y0, x1, y1)`` for each image, which selects the
            part that is resized. See :func:`crop_and_resize`.
        fill: The value of pixels outside the image, in the units and the channel order of
            ``images``: one number, or one for each channel.
        layout: The axes of one image: ``"CHW"`` or ``"HWC"``.
        reverse_channels: Whether to reverse the channels, as from BGR to RGB.
        mode: See :func:`resize`.
        antialias: See :func:`resize`. Ignored in nearest mode, and where ``convention`` decides it.
        convention: See :func:`resize`. Integer images are rounded as that library rounds them
            before they are normalized.
        mean: One number, or one for each channel of the result. Defaults to 0.
        std: Like ``mean``. Defaults to 1.
        dtype: A floating-point dtype, or that of ``images``. An integer dtype keeps the values, and
            excludes ``mean`` and ``std``.
        memory_format: ``torch.contiguous_format`` or ``torch.channels_last``.
        return_boxes: Whether to also return where each whole image lies in the result.
        out: An optional tensor of ``dtype``, with any strides, to write the result into. It does
            not support autograd.

    Returns:
        ``out``, or a new tensor of shape ``[N, C, height, width]``. With ``return_boxes``, also a
        float32 row ``(x0, y0, x1, y1)`` of pixel edges for each image. :func:`crop_and_resize` with
        that box maps a prediction back to the image.

    Raises:
        TypeError: If an argument has the wrong type, or the images differ in dtype.
        ValueError: If an option is invalid, ``images`` is empty, or an image has another device or
            channel count than the first, or than ``mean``, ``std`` or ``fill`` imply.

    Example:
        >>> images = [torch.full((3, 30, 50), 255, dtype=torch.uint8), torch.zeros(3, 9, 9).byte()]
        >>> batch, boxes = tr.preprocess(images, 32, fit="letterbox", fill=51, return_boxes=True)
        >>> batch.shape, boxes[0].tolist()
        (torch.Size([2, 3, 32, 32]), [0.0, 6.0, 32.0, 25.0])
        >>> tr.preprocess(images, 1, mean=0.5, std=0.5)[:, 0].flatten().tolist()
        [1.0, -1.0]
    """
    tensors = _list_images(images)
    first = tensors[0]
    keywords = Keywords(
        fit, short_side, crop_rounding, fill, layout, reverse_channels, mode, antialias, convention,
        mean, std, dtype, memory_format,
    )  # fmt: skip
    settings = parse_settings(size, first.dtype, boxes is not None, *keywords)
    return_boxes = parse_bool(return_boxes, "return_boxes")
    axes = f"N{layout}" if isinstance(images, Tensor) else layout
    if boxes is not None:
        check_tensor(boxes, "boxes")
        boxes = copy_to_device_as_float64(boxes, "boxes", settings.resize_options, 2, first)
    if out is not None:
        check_tensor(out, "out")
        if _requires_gradient(tensors) or _requires_gradient([out]):
            raise RuntimeError(
                "out= does not support autograd, got a tensor that requires a gradient"
            )
    if is_compiling():
        run_tracing_hooks()
    op_options = (
        axes, *settings.fitting, settings.rules, [float(value) for value in settings.fill],
        settings.mean, settings.std, settings.reverse_channels, dtype, settings.channels_last,
    )  # fmt: skip
    locate_images, edges = get_overload("locate_images"), None
    if _can_fuse(tensors, axes, settings):
        if return_boxes:
            edges = locate_images(tensors, boxes, *op_options)
        if out is None:
            out = get_overload("preprocess")(tensors, boxes, *op_options)
        else:
            get_overload("preprocess_into")(out, tensors, boxes, *op_options)
    else:
        placeholders = [_make_placeholder(tensor) for tensor in tensors]
        # This call only validates the arguments.
        locate_images(
            placeholders, None if boxes is None else _make_placeholder(boxes), *op_options
        )
        batches = _view_as_batches(tensors, axes)
        result = call_with_renamed_errors(
            {"input": "images"}, preprocess_unfused, batches, boxes, settings
        )
        if return_boxes:
            edges = locate_images_unfused(batches, boxes is not None, settings.fitting)
        if out is not None:
            copy_to_out("gather_into", result, out)
        out = result if out is None else out
    assert out is not None
    if edges is None:
        return out
    return out, edges if boxes is None else _transform_edges(edges, boxes, settings.fitting.size)
