"""Tensors with more than 2^32 elements."""

import pytest
import torch

import torch_resize as tr


@pytest.mark.huge
@pytest.mark.parametrize(
    ("shape", "dtype", "memory_format"),
    [
        ((17, 256, 512, 512), torch.bfloat16, torch.channels_last),
        ((1, 128, 9_600_000), torch.float16, torch.contiguous_format),
        ((5, 1, 15_001, 15_001), torch.uint8, torch.contiguous_format),
        ((1, 1, 33_001, 33_001), torch.uint8, torch.contiguous_format),
        ((1, 3, 2**30 - 1), torch.uint8, torch.contiguous_format),
    ],
)
def test_nearest_supports_64_bit_offsets(device, shape, dtype, memory_format):
    x = torch.empty(shape, dtype=dtype, device=device, memory_format=memory_format).random_(8)
    axes = len(shape) - 2
    y = tr.resize_nearest(x, scale_factor=2, dims=range(2, len(shape)))
    for phase in range(2**axes):
        copy = y[(..., *(slice(phase >> k & 1, None, 2) for k in range(axes)))]
        assert all(torch.equal(a, b) for a, b in zip(copy, x, strict=True))
    x *= 2**axes
    for algorithm in ("segmented", "atomic"):
        assert torch.equal(tr.resize_nearest_backward(y, shape[2:], grad_algorithm=algorithm), x)


@pytest.mark.huge
@pytest.mark.parametrize(
    ("shape", "memory_format"),
    [
        ((17, 256, 512, 512), torch.channels_last),
        ((5, 1, 15_001, 15_001), torch.contiguous_format),
        ((1, 1, 33_001, 33_001), torch.contiguous_format),
    ],
)
def test_filters_support_64_bit_offsets(device, shape, memory_format):
    """Upscaling integers below 8 is exact in float16, so the border rows must equal PyTorch's."""
    x = torch.empty(shape, dtype=torch.float16, device=device, memory_format=memory_format).random_(
        8
    )
    y = tr.resize(x, scale_factor=2)
    grad_input = tr.resize_backward(y, shape[2:])
    for sample, rows in ((0, slice(8)), (-1, slice(-8, None))):
        border_slice = x[sample, None, :, rows].float().requires_grad_()
        expected = torch.nn.functional.interpolate(border_slice, scale_factor=2, mode="bilinear")
        expected.backward(expected.detach())
        compared_rows = (
            slice(4) if sample == 0 else slice(-4, None)
        )  # These rows do not depend on input rows outside `border_slice`.
        assert torch.equal(y[sample, :, compared_rows], expected[0, :, compared_rows].half())
        assert torch.equal(
            grad_input[sample, :, compared_rows], border_slice.grad[0, :, compared_rows].half()
        )
