"""MPSCNNUpsampling and its gradients."""

from typing import Any

from torch import Tensor

from torch_resize._core.args import call_with_renamed_errors, check_shape, check_tensor
from torch_resize._core.fractions import parse_integer_factor
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._resize import weighted


def _compute_upsampled_size(image: Tensor, factor_x: Any, factor_y: Any) -> tuple[int, ...]:
    check_tensor(image, "source_image")
    if image.dim() not in (3, 4) or image.size(-2) == 0 or image.size(-1) == 0:
        raise ValueError(
            f"source_image must be CHW or NCHW with H, W > 0, got {tuple(image.shape)}"
        )
    height = image.size(-2) * parse_integer_factor(factor_y, "scale_factor_y")
    return height, image.size(-1) * parse_integer_factor(factor_x, "scale_factor_x")


def _upsample_image(image: Tensor, factor_x: Any, factor_y: Any, **options: Any) -> Tensor:
    size = _compute_upsampled_size(image, factor_x, factor_y)
    names = {"input": "source_image", "size": "source_image times the scale factors"}
    return call_with_renamed_errors(names, weighted.resize, image, size, **options)


def _compute_upsample_gradient(
    gradient: Tensor, image: Tensor, factor_x: Any, factor_y: Any, **options: Any
) -> Tensor:
    size = _compute_upsampled_size(image, factor_x, factor_y)
    check_tensor(gradient, "source_gradient")
    check_shape(gradient, (*image.shape[:-2], *size), "source_gradient")
    names = {"grad_output": "source_gradient"}
    return call_with_renamed_errors(
        names, weighted.resize_backward, gradient, image.shape[-2:], **options
    )


@mark_fx_leaf
def upsampling_nearest(
    source_image: Tensor, scale_factor_x: float, scale_factor_y: float
) -> Tensor:
    """Repeat each pixel by integer factors (``MPSCNNUpsamplingNearest``).

    Args:
        source_image: A CHW or NCHW image.
        scale_factor_x: The width factor, a positive integer value.
        scale_factor_y: The height factor, a positive integer value.

    Returns:
        The image with its height and width multiplied by the factors.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``source_image`` is not CHW or NCHW with nonzero height and width, or a factor
            is not a positive integer.

    Example:
        >>> image = torch.tensor([[[0.0, 4.0]]])
        >>> tr.compat.mps.upsampling_nearest(image, 2, 1).tolist()
        [[[0.0, 0.0, 4.0, 4.0]]]
    """
    return _upsample_image(source_image, scale_factor_x, scale_factor_y, mode="nearest")


@mark_fx_leaf
def upsampling_nearest_gradient(
    source_gradient: Tensor, source_image: Tensor, scale_factor_x: float, scale_factor_y: float
) -> Tensor:
    """Compute the gradient of :func:`upsampling_nearest` without autograd.

    This is ``MPSCNNUpsamplingNearestGradient``. Each pixel receives the sum, not the mean, of its
    block.

    Args:
        source_gradient: The gradient with respect to the upsampled image.
        source_image: The forward input, CHW or NCHW. Only its shape is used.
        scale_factor_x: The width factor, a positive integer value.
        scale_factor_y: The height factor, a positive integer value.

    Returns:
        The gradient with respect to ``source_image``, with its shape.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``source_gradient`` does not have the upsampled shape, or another argument is
            invalid as in the forward function.

    Example:
        >>> gradient, image = torch.tensor([[[1.0, 2.0, 3.0, 4.0]]]), torch.zeros(1, 1, 2)
        >>> tr.compat.mps.upsampling_nearest_gradient(gradient, image, 2, 1).tolist()
        [[[3.0, 7.0]]]
    """
    return _compute_upsample_gradient(
        source_gradient, source_image, scale_factor_x, scale_factor_y, mode="nearest"
    )


@mark_fx_leaf
def upsampling_bilinear(
    source_image: Tensor, scale_factor_x: float, scale_factor_y: float, align_corners: bool = False
) -> Tensor:
    """Upsample bilinearly by integer factors (``MPSCNNUpsamplingBilinear``).

    Args:
        source_image: A CHW or NCHW image.
        scale_factor_x: The width factor, a positive integer value.
        scale_factor_y: The height factor, a positive integer value.
        align_corners: If ``True``, align the corner pixels of the input and the output. Otherwise
            align their centers.

    Returns:
        The image with its height and width multiplied by the factors.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``source_image`` is not CHW or NCHW with nonzero height and width, or a factor
            is not a positive integer.

    Example:
        >>> image = torch.tensor([[[0.0, 4.0]]])
        >>> tr.compat.mps.upsampling_bilinear(image, 2, 1).tolist()
        [[[0.0, 1.0, 3.0, 4.0]]]
    """
    return _upsample_image(
        source_image, scale_factor_x, scale_factor_y, align_corners=align_corners
    )


@mark_fx_leaf
def upsampling_bilinear_gradient(
    source_gradient: Tensor,
    source_image: Tensor,
    scale_factor_x: float,
    scale_factor_y: float,
    align_corners: bool = False,
) -> Tensor:
    """Compute the gradient of :func:`upsampling_bilinear` without autograd.

    This is ``MPSCNNUpsamplingBilinearGradient``.

    Args:
        source_gradient: The gradient with respect to the upsampled image.
        source_image: The forward input, CHW or NCHW. Only its shape is used.
        scale_factor_x: The width factor, a positive integer value.
        scale_factor_y: The height factor, a positive integer value.
        align_corners: If ``True``, align the corner pixels of the input and the output. Otherwise
            align their centers.

    Returns:
        The gradient with respect to ``source_image``, with its shape.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``source_gradient`` does not have the upsampled shape, or another argument is
            invalid as in the forward function.

    Example:
        >>> gradient, image = torch.tensor([[[1.0, 2.0, 3.0, 4.0]]]), torch.zeros(1, 1, 2)
        >>> tr.compat.mps.upsampling_bilinear_gradient(gradient, image, 2, 1).tolist()
        [[[3.25, 6.75]]]
    """
    return _compute_upsample_gradient(
        source_gradient, source_image, scale_factor_x, scale_factor_y, align_corners=align_corners
    )
