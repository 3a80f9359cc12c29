"""Each error message starts with the public name of the argument, and includes its value."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch

import torch_resize as tr
from torch_resize import shape
from torch_resize.compat import mps, onnx, tf

X = torch.ones(1, 2, 3, 4)
EMPTY = X[:, :, :0]
BITS = torch.empty(2, dtype=torch.uint8).view(torch.bits8)
ZERO_OFFSETS = {"offset": [0] * 4}


@dataclass(frozen=True)
class Case:
    message: str  # A regular expression for the start of the error message.
    run: Callable[[], object]


CASES = [
    Case("input_size .*0", lambda: tr.resize_nearest_backward(X, 0)),
    Case("n .*0", lambda: tr.source_indices(0, 4)),
    Case("m .*-1", lambda: tr.source_indices(4, -1)),
    Case(r"input .*\[1, 2, 0, 4\]", lambda: tr.resize_nearest(EMPTY, scale_factor=2)),
    Case("grad_output .*got 0", lambda: tr.resize_nearest_backward(X.sum(), 2)),
    Case("other .*0", lambda: tr.resize_add(X, EMPTY)),
    Case("tensors .*0", lambda: tr.resize_cat([EMPTY])),
    Case("tensors .*got 0", lambda: tr.resize_cat([EMPTY], 2)),
    Case(r"size .*\(8, 6\).*\(N, C, \.\.\.\).* 3 axes", lambda: tr.interpolate(X[0], (8, 6))),
    Case(r"scale_factor .*\(N, C, \.\.\.\)", lambda: tr.interpolate(X[0], None, (2.0, 2.0))),
    Case("scale_factor .*0", lambda: tr.interpolate(X, None, 0.1, recompute_scale_factor=True)),
    Case("dims .*rank 0", lambda: shape.pad(X.sum(), 1, 1, dims=0)),
    Case("left .*rank 0", lambda: shape.pad(X.sum(), [1], [1])),
    Case("value .*bits8", lambda: shape.pad(BITS, 1, 1)),
    Case("grad .*bool", lambda: shape.tile_gradient(X.bool(), [1, 2, 3, 2], [1, 1, 1, 2])),
    Case("images .*0", lambda: tf.resize_nearest_neighbor(EMPTY, (2, 2))),
    Case("size .*0", lambda: tf.resize_nearest_neighbor_grad(X, (0, 2))),
    Case("grads .*bool", lambda: tf.resize_nearest_neighbor_grad(X.bool(), (2, 2))),
    Case("X .*0", lambda: onnx.resize(EMPTY, sizes=[2], axes=[2])),
    Case("sizes .*2147483648", lambda: onnx.resize(X, sizes=[2**31], axes=[2])),
    Case("scale .*-1", lambda: mps.resize_nearest(X, X.shape, scale=[1, 1, 1, -1], **ZERO_OFFSETS)),
    Case("scale_offset .*-1", lambda: mps.resize_nearest(X, (2, 2), scale_offset=[-1, 1, 0, 0])),
    Case(
        "scale_offset .*inf", lambda: mps.resize_nearest(X, (2, 2), scale_offset=[1, 1, 0, 1e999])
    ),
    Case("gradient .*bool", lambda: mps.resize_nearest_with_gradient(X.bool(), X)),
    Case("input .*0", lambda: mps.resize_nearest_with_gradient(X, EMPTY)),
    Case("source_image .*0", lambda: mps.upsampling_nearest(EMPTY, 2, 2)),
    Case("source_gradient .*bool", lambda: mps.upsampling_nearest_gradient(X.bool(), X, 1, 1)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.message)
def test_error_message_starts_with_argument_name(case):
    with pytest.raises((TypeError, ValueError, IndexError), match=f"^{case.message}"):
        case.run()
