"""MPSCNNConvolutionTranspose, run by ATen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_resize._core.args import (
    check_shape,
    check_tensor,
    expand_per_axis,
    parse_int,
    parse_ints,
)
from torch_resize.nn import UpsampleConv2d
from torch_resize.shape import pad

Pair = tuple[int, int]  # Height, width.


def _parse_pair(values: Any, name: str) -> Pair:
    height, width = expand_per_axis(parse_ints(values, name), values, 2, name)
    return height, width


def _get_kernel_center(kernel: int, dilation: int) -> int:
    return dilation * (kernel - 1) // 2


@dataclass(frozen=True)
class ConvolutionGradientState:
    """The geometry of a convolution, from which its transpose restores size and position.

    Create one with :meth:`from_conv`. All fields are (height, width) pairs.

    Args:
        source_size: The size of the convolution's input.
        result_size: The size of the convolution's output.
        stride: The convolution's stride.
        dilation: The convolution's dilation.
        kernel_offset: The convolution's leading padding minus the index of the dilated kernel's
            center.

    Example:
        >>> conv = torch.nn.Conv2d(1, 1, 3, stride=2, padding=1)
        >>> state = tr.compat.mps.ConvolutionGradientState.from_conv(conv, torch.zeros(1, 5, 6))
        >>> state.source_size, state.result_size
        ((5, 6), (3, 3))
    """

    source_size: Pair
    result_size: Pair
    stride: Pair
    dilation: Pair
    kernel_offset: Pair

    @classmethod
    def from_conv(cls, conv: torch.nn.Conv2d, source_image: Tensor) -> "ConvolutionGradientState":
        """Create the state of ``conv(source_image)`` without running the convolution.

        Args:
            conv: The forward convolution.
            source_image: Its CHW or NCHW input. Only the shape is used.

        Returns:
            The state to pass to :meth:`ConvolutionTranspose.encode_batch`.

        Raises:
            TypeError: ``conv`` is not a ``torch.nn.Conv2d``, or is an ``UpsampleConv2d``.
            ValueError: ``source_image`` has the wrong rank or channel count, or is too small for
                the kernel.

        Example:
            >>> conv = torch.nn.Conv2d(1, 1, 3, stride=2, padding=1)
            >>> state = tr.compat.mps.ConvolutionGradientState.from_conv(conv, torch.zeros(1, 5, 6))
            >>> state.stride
            (2, 2)
        """
        if not isinstance(conv, torch.nn.Conv2d) or isinstance(conv, UpsampleConv2d):
            raise TypeError(f"conv must be a plain torch.nn.Conv2d, got {type(conv).__name__}")
        check_tensor(source_image, "source_image")
        shape = tuple(source_image.shape)
        if len(shape) not in (3, 4) or shape[-3] != conv.in_channels:
            raise ValueError(
                f"source_image must be CHW with {conv.in_channels} channels, got {shape}"
            )
        results, offsets = [], []
        dilation = _parse_pair(conv.dilation, "conv.dilation")
        for axis, n in enumerate(shape[-2:]):
            k, d = conv.kernel_size[axis], dilation[axis]
            if isinstance(conv.padding, str):
                total_padding = d * (k - 1) if conv.padding == "same" else 0
            else:
                total_padding = 2 * _parse_pair(conv.padding, "conv.padding")[axis]
            results.append(
                (n + total_padding - d * (k - 1) - 1)
                // _parse_pair(conv.stride, "conv.stride")[axis]
                + 1
            )
            offsets.append(total_padding // 2 - _get_kernel_center(k, d))
        if min(results) < 1:
            raise ValueError(f"source_image is too small for conv's kernel, got shape {shape}")
        fields = (shape[-2:], results, conv.stride, conv.dilation, offsets)
        return cls(*(_parse_pair(field, "conv") for field in fields))


@dataclass(frozen=True)
class _Problem:
    """The geometry of one transposed convolution. Images with equal problems are batched."""

    source_size: Pair
    size: Pair
    kernel_offset: Pair
    dilation: Pair


def _parse_per_image_list(values: Any, count: int, name: str) -> list[Any]:
    if values is None:
        return [None] * count
    if not isinstance(values, (list, tuple, Tensor)):
        raise TypeError(f"{name} must be a list, got {type(values).__name__}")
    if len(values) != count:
        raise ValueError(f"{name} must have an entry for each of {count} images, got {len(values)}")
    return [values[k] for k in range(count)]


def _check_writable(destination: Tensor, result: Tensor, name: str) -> None:
    """Copy zero elements, to raise now if autograd or inference mode would reject the write."""
    try:
        destination[:0].copy_(result[:0])
    except RuntimeError as error:
        raise ValueError(f"{name} cannot be written in place: {error}") from None


class ConvolutionTranspose:
    """A transposed convolution with the conventions of ``MPSCNNConvolutionTranspose``.

    It inserts ``stride - 1`` zeros between the pixels of an image, then cross-correlates the result
    with the kernel. Unlike in PyTorch, the kernel is not flipped.

    Args:
        weights: The OHWI kernel: output channels, height, width, input channels per group.
        bias: One value per output channel, or ``None``.
        stride: An integer or (height, width).
        kernel_offset: An integer or (height, width). At 0 the kernel is centered.
        groups: The number of channel groups.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``weights`` or ``bias`` has the wrong shape, ``stride`` is less than 1, or
            ``groups`` does not divide the output channel count.

    Example:
        >>> transpose = tr.compat.mps.ConvolutionTranspose(torch.ones(1, 1, 1, 1), stride=2)
        >>> transpose.encode_batch([torch.tensor([[[1.0, 2.0]]])])[0].tolist()
        [[[1.0, 0.0, 2.0]]]
    """

    def __init__(
        self,
        weights: Tensor,
        bias: Tensor | None = None,
        *,
        stride: int | Sequence[int] = 1,
        kernel_offset: int | Sequence[int] = 0,
        groups: int = 1,
    ) -> None:
        check_tensor(weights, "weights")
        if weights.dim() != 4 or weights.numel() == 0:
            raise ValueError(
                f"weights must be OHWI and not empty, got shape {tuple(weights.shape)}"
            )
        if bias is not None:
            check_tensor(bias, "bias")
            check_shape(bias, weights.shape[:1], "bias")
        self.weights, self.bias = weights, bias
        self.stride = _parse_pair(stride, "stride")
        self.kernel_offset = _parse_pair(kernel_offset, "kernel_offset")
        self.groups = parse_int(groups, "groups")
        if min(self.stride) < 1:
            raise ValueError(f"stride must be at least 1, got {stride!r}")
        if self.groups < 1 or len(weights) % self.groups != 0:
            raise ValueError(f"groups must divide the {len(weights)} output channels, got {groups}")

    def encode_batch(
        self,
        source_images: Sequence[Tensor],
        convolution_gradient_states: Sequence[ConvolutionGradientState | None] | None = None,
        destination_images: Sequence[Tensor] | None = None,
    ) -> list[Tensor]:
        """Apply the transposed convolution to a list of CHW images of any sizes.

        The size of a result is the ``source_size`` of its state, or else the size of its
        destination, or else ``(n - 1) * stride + 1``. All arguments are validated before any
        destination is written.

        Args:
            source_images: The CHW input images.
            convolution_gradient_states: One :class:`ConvolutionGradientState` or ``None`` per
                image. A state supplies the dilation and replaces ``kernel_offset``.
            destination_images: One CHW tensor per image, to which the result is written.

        Returns:
            One CHW result per image: the destinations if given, otherwise new tensors.

        Raises:
            TypeError: An argument has the wrong type, or an image does not have the dtype of
                ``weights``.
            ValueError: A list has the wrong length, an image has the wrong shape or device, a state
                does not match the stride or the image sizes, or a destination cannot be written in
                place.

        Example:
            >>> transpose = tr.compat.mps.ConvolutionTranspose(torch.ones(1, 1, 1, 1), stride=2)
            >>> results = transpose.encode_batch([torch.ones(1, 2, 2), torch.ones(1, 3, 4)])
            >>> [tuple(result.shape) for result in results]
            [(1, 3, 3), (1, 5, 7)]
        """
        if not isinstance(source_images, (list, tuple, Tensor)):
            raise TypeError(f"source_images must be a list, got {type(source_images).__name__}")
        count = len(source_images)
        states = _parse_per_image_list(
            convolution_gradient_states, count, "convolution_gradient_states"
        )
        destinations = _parse_per_image_list(destination_images, count, "destination_images")
        batches = defaultdict(list)
        for k, source in enumerate(source_images):
            self._check_image(source, self.weights.size(3) * self.groups, f"source_images[{k}]")
            if destination_images is not None:
                self._check_destination(destinations[k], f"destination_images[{k}]")
            batches[self._make_problem(source, states[k], destinations[k], k)].append(k)

        # PyTorch's kernel is flipped, with the input channels first.
        kernel = self.weights.flip(1, 2).unflatten(0, (self.groups, -1)).permute(0, 4, 1, 2, 3)
        kernel = kernel.flatten(0, 1)
        results: dict[int, Tensor] = {}
        for problem, image_indices in batches.items():
            batch = self._convolve_batch(
                torch.stack([source_images[k] for k in image_indices]), kernel, problem
            )
            results.update({k: batch[batch_index] for batch_index, k in enumerate(image_indices)})
        if destination_images is None:
            return [results[k] for k in range(count)]
        for k in range(count):
            _check_writable(destinations[k], results[k], f"destination_images[{k}]")
        for k in range(count):
            # `[:]` makes a new view: after a write to a base tensor, autograd treats its older
            # views as leaves.
            destinations[k][:].copy_(results[k])
        return destinations

    def _check_image(self, image: Tensor, channels: int, name: str) -> None:
        check_tensor(image, name)
        if image.dim() != 3 or len(image) != channels or image.numel() == 0:
            raise ValueError(
                f"{name} must be CHW with {channels} channels, got {tuple(image.shape)}"
            )
        if image.device != self.weights.device:
            raise ValueError(f"{name} must be on {self.weights.device}, got {image.device}")
        is_autocast = image.is_floating_point() and torch.is_autocast_enabled(image.device.type)
        if image.dtype != self.weights.dtype and not is_autocast:
            raise TypeError(f"{name} must be {self.weights.dtype}, got {image.dtype}")

    def _check_destination(self, image: Tensor, name: str) -> None:
        self._check_image(image, len(self.weights), name)
        extent = 1
        for step, n in sorted(zip(image.stride(), image.shape, strict=True)):
            if n > 1 and step < extent:
                raise ValueError(f"{name} must not overlap itself, got strides {image.stride()}")
            extent += step * (n - 1)

    def _make_problem(
        self, source: Tensor, state: Any, destination: Tensor | None, k: int
    ) -> _Problem:
        input_size = _parse_pair(source.shape[1:], "source_images")
        output_size = (
            None
            if destination is None
            else _parse_pair(destination.shape[1:], "destination_images")
        )
        if state is None:
            default_size = (
                (input_size[0] - 1) * self.stride[0] + 1,
                (input_size[1] - 1) * self.stride[1] + 1,
            )
            return _Problem(input_size, output_size or default_size, self.kernel_offset, (1, 1))
        name = f"convolution_gradient_states[{k}]"
        if not isinstance(state, ConvolutionGradientState):
            raise TypeError(
                f"{name} must be a ConvolutionGradientState, got {type(state).__name__}"
            )
        for subject, actual, expected in (
            ("stride", self.stride, state.stride),
            (f"the size of source_images[{k}]", input_size, state.result_size),
            (
                f"the size of destination_images[{k}]",
                output_size or state.source_size,
                state.source_size,
            ),
        ):
            if actual != expected:
                raise ValueError(f"{subject} must be {expected} to match {name}, got {actual}")
        return _Problem(input_size, state.source_size, state.kernel_offset, state.dilation)

    def _convolve_batch(self, batch: Tensor, kernel: Tensor, problem: _Problem) -> Tensor:
        # The number of elements to crop from the start and the end of the unpadded result.
        leading_crop, trailing_crop = [], []
        for axis, k in enumerate(kernel.shape[2:]):
            d = problem.dilation[axis]
            full_length = (problem.source_size[axis] - 1) * self.stride[axis] + d * (k - 1) + 1
            leading_crop.append(problem.kernel_offset[axis] + _get_kernel_center(k, d))
            trailing_crop.append(full_length - leading_crop[axis] - problem.size[axis])
        output_padding = [a - b for a, b in zip(leading_crop, trailing_crop, strict=True)]
        options: Any = {"stride": self.stride, "groups": self.groups, "dilation": problem.dilation}
        if min(leading_crop) >= 0 and all(
            0 <= e < s for e, s in zip(output_padding, self.stride, strict=True)
        ):
            return torch.conv_transpose2d(
                batch,
                kernel,
                self.bias,
                padding=leading_crop,
                output_padding=output_padding,
                **options,
            )
        result = torch.conv_transpose2d(batch, kernel, **options)
        result = pad(result, [-a for a in leading_crop], [-b for b in trailing_crop], dims=(2, 3))
        return result if self.bias is None else result + self.bias.to(result.dtype)[:, None, None]
