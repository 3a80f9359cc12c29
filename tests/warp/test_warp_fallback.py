"""The CPU calls of F.grid_sample that enable() leaves to PyTorch's faster kernels."""

import pytest
import torch
import torch.nn.functional as F
from utils.warp_cases import compute_with_gradients

import torch_resize as tr


@pytest.mark.parametrize(
    ("mode", "shape", "dtype", "is_handled"),
    [
        ("nearest", (1, 16, 64, 64), torch.float32, False),
        ("nearest", (1, 1, 32, 32, 32), torch.float32, True),
        ("nearest", (1, 1, 2, 2), torch.bfloat16, True),
        ("bilinear", (1, 15, 64, 64), torch.float32, False),
        ("bilinear", (1, 16, 16, 31), torch.float32, False),
        ("bilinear", (1, 16, 16, 32), torch.float32, True),
        ("bicubic", (1, 2, 64, 64), torch.float64, False),
        ("bicubic", (1, 3, 64, 64), torch.float64, True),
    ],
)
def test_enable_falls_back_in_both_directions_or_neither(mode, shape, dtype, is_handled):
    x = torch.zeros(shape, dtype=dtype)
    grid = x.new_zeros(1, *shape[2:], len(shape) - 2)
    with tr.enable() as override:
        compute_with_gradients(lambda *t: F.grid_sample(*t, mode, align_corners=False), x, grid)
    assert override.calls["grid_sample"] == ((2, 0) if is_handled else (0, 2))
