"""TensorFlow's ResizeNearestNeighbor and ResizeBilinear, and their gradients."""

from typing import Any

from torch import Tensor

from torch_resize._core.args import (
    Ints,
    call_with_renamed_errors,
    check_tensor,
    parse_bool,
    parse_ints,
)
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._resize import resize, resize_backward, resize_nearest, resize_nearest_backward

__all__ = [
    "resize_bilinear",
    "resize_bilinear_grad",
    "resize_nearest_neighbor",
    "resize_nearest_neighbor_grad",
]


def _make_options(
    tensor: Tensor, name: str, size: Ints, align_corners: bool, half_pixel_centers: bool
) -> dict[str, Any]:
    check_tensor(tensor, name)
    if tensor.dim() != 4:
        raise ValueError(f"{name} must be NHWC, with 4 axes, got shape {tuple(tensor.shape)}")
    if len(parse_ints(size, "size")) != 2:
        raise ValueError(f"size must be (height, width), got {size!r}")
    aligns_corners = parse_bool(align_corners, "align_corners")
    uses_half_pixel_centers = parse_bool(half_pixel_centers, "half_pixel_centers")
    if aligns_corners and uses_half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers must not both be True")
    convention = (
        "tf_align_corners"
        if aligns_corners
        else "tf_half_pixel"
        if uses_half_pixel_centers
        else "tf"
    )
    return {"layout": "NHWC", "convention": convention}


@mark_fx_leaf
def resize_nearest_neighbor(
    images: Tensor, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Resize NHWC images as ``tf.raw_ops.ResizeNearestNeighbor`` does.

    Args:
        images: An NHWC tensor.
        size: The output (height, width).
        align_corners: If ``True``, align the corner pixels of the input and the output.
        half_pixel_centers: If ``True``, pixel centers are at half-integer coordinates.

    Returns:
        An NHWC tensor with the dtype of ``images``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``images`` is not 4-D, ``size`` is not two positive integers, or both flags are
            ``True``.

    Example:
        >>> images = torch.tensor([0.0, 4.0]).view(1, 1, 2, 1)
        >>> tr.compat.tf.resize_nearest_neighbor(images, (1, 4)).flatten().tolist()
        [0.0, 0.0, 4.0, 4.0]
    """
    options = _make_options(images, "images", size, align_corners, half_pixel_centers)
    return call_with_renamed_errors({"input": "images"}, resize_nearest, images, size, **options)


@mark_fx_leaf
def resize_nearest_neighbor_grad(
    grads: Tensor, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Compute the gradient of :func:`resize_nearest_neighbor` without autograd.

    This is ``tf.raw_ops.ResizeNearestNeighborGrad``. Unlike TensorFlow, it accumulates 16-bit
    floats in float32.

    Args:
        grads: The NHWC gradient with respect to the forward output.
        size: The (height, width) of the forward input.
        align_corners: If ``True``, align the corner pixels of the input and the output.
        half_pixel_centers: If ``True``, pixel centers are at half-integer coordinates.

    Returns:
        The NHWC gradient with respect to the forward input.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``grads`` is not 4-D, ``size`` is not two positive integers, or both flags are
            ``True``.

    Example:
        >>> grads = torch.tensor([1.0, 2.0, 3.0, 4.0]).view(1, 1, 4, 1)
        >>> tr.compat.tf.resize_nearest_neighbor_grad(grads, (1, 2)).flatten().tolist()
        [3.0, 7.0]
    """
    options = _make_options(grads, "grads", size, align_corners, half_pixel_centers)
    names = {"grad_output": "grads", "input_size": "size"}
    return call_with_renamed_errors(names, resize_nearest_backward, grads, size, **options)


@mark_fx_leaf
def resize_bilinear(
    images: Tensor, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Resize NHWC images as ``tf.raw_ops.ResizeBilinear`` does.

    Args:
        images: An NHWC tensor.
        size: The output (height, width).
        align_corners: If ``True``, align the corner pixels of the input and the output.
        half_pixel_centers: If ``True``, pixel centers are at half-integer coordinates.

    Returns:
        An NHWC tensor. As in TensorFlow, it is float32 for every input dtype.

    Raises:
        TypeError: An argument has the wrong type, or ``images`` is complex.
        ValueError: ``images`` is not 4-D, ``size`` is not two positive integers, or both flags are
            ``True``.

    Example:
        >>> images = torch.tensor([0.0, 4.0]).view(1, 1, 2, 1)
        >>> tr.compat.tf.resize_bilinear(images, (1, 4)).flatten().tolist()
        [0.0, 2.0, 4.0, 4.0]
    """
    options = _make_options(images, "images", size, align_corners, half_pixel_centers)
    if images.is_complex():
        raise TypeError(f"images must contain real numbers, got {images.dtype}")
    return call_with_renamed_errors({"input": "images"}, resize, images.float(), size, **options)


@mark_fx_leaf
def resize_bilinear_grad(
    grads: Tensor,
    original_image: Tensor,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Compute the gradient of :func:`resize_bilinear` without autograd.

    This is ``tf.raw_ops.ResizeBilinearGrad``.

    Args:
        grads: The NHWC gradient with respect to the forward output.
        original_image: The NHWC forward input. Only its shape and dtype are used.
        align_corners: If ``True``, align the corner pixels of the input and the output.
        half_pixel_centers: If ``True``, pixel centers are at half-integer coordinates.

    Returns:
        The gradient with respect to ``original_image``, with its shape and dtype.

    Raises:
        TypeError: An argument has the wrong type, or ``original_image`` is not floating-point.
        ValueError: A tensor is not 4-D, the batch sizes or channel counts differ, or both flags are
            ``True``.

    Example:
        >>> grads = torch.tensor([1.0, 2.0, 3.0, 4.0]).view(1, 1, 4, 1)
        >>> tr.compat.tf.resize_bilinear_grad(grads, torch.zeros(1, 1, 2, 1)).flatten().tolist()
        [2.0, 8.0]
    """
    check_tensor(original_image, "original_image")
    if not original_image.is_floating_point():
        raise TypeError(
            f"original_image must contain floating-point numbers, got {original_image.dtype}"
        )
    options = _make_options(grads, "grads", (1, 1), align_corners, half_pixel_centers)
    if original_image.dim() != 4 or original_image.shape[::3] != grads.shape[::3]:
        raise ValueError(
            f"original_image must be NHWC with the batch size and channel count of grads, "
            f"{tuple(grads.shape)}, got shape {tuple(original_image.shape)}"
        )
    names = {"grad_output": "grads", "input_size": "original_image"}
    grad_input = call_with_renamed_errors(
        names, resize_backward, grads, original_image.shape[1:3], **options
    )
    return grad_input.to(original_image.dtype)
