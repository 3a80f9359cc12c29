"""The errors of the warps and of their raw ops."""

import pytest
import torch
from torch.autograd import forward_ad

import torch_resize as tr

X, GRID, MATRIX = torch.ones(2, 3, 4, 5), torch.zeros(2, 6, 7, 2), torch.eye(2, 3)
OPTIONS = ("linear", "constant", "pixel", "segmented", False)
OPS = torch.ops.torch_resize


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"input": [1]}, TypeError, "input must be a tensor, got list"),
        ({"input": X[0]}, ValueError, r"input must have shape .*got \(3, 4, 5\)"),
        ({"input": X[:, :, :0]}, ValueError, r"input must have no empty .*\[0, 5\]"),
        ({"input": X.long()}, TypeError, "input must be float16.*got Long"),
        ({"input": X.to_sparse()}, TypeError, "input must be a dense tensor"),
        ({"input": X[:, :, :1, :1].expand(2, 3, 2**16, 2**16)}, ValueError, "input .*65536"),
        ({"grid": GRID[..., :1]}, ValueError, r"grid must have shape .*got \(2, 6, 7, 1\)"),
        ({"grid": GRID.repeat(2, 1, 1, 1)}, ValueError, "grid must have batch size 1 or 2"),
        ({"grid": GRID.long()}, TypeError, "grid must be float16.*got Long"),
        (
            {"grid": GRID.to("meta")},
            ValueError,
            "grid must be on the input's device, cpu, got meta",
        ),
        ({"mode": "area"}, ValueError, "mode must be one of .*got 'area'"),
        ({"padding_mode": "wrap"}, ValueError, "padding_mode must be one of .*got 'wrap'"),
        ({"coordinates": "affine"}, ValueError, "coordinates must be one of .*got 'affine'"),
        ({"align_corners": "yes"}, TypeError, "align_corners must be True or False"),
        ({"grad_algorithm": "sort"}, ValueError, "grad_algorithm must be one of .*got 'sort'"),
        ({"fill": [1, 2]}, ValueError, "fill must be .*3 channels, got 2 entries"),
        ({"fill": 1, "padding_mode": "border"}, ValueError, "fill must be 0 unless"),
        ({"fill": 256, "input": X.byte()}, ValueError, "fill must fit torch.uint8, got 256"),
        ({"fill": torch.ones(3), "input": X.byte()}, TypeError, "fill must be castable"),
        ({"fill": torch.ones(3, requires_grad=True)}, ValueError, "fill gets no gradient"),
    ],
)
def test_grid_sample_raises_for_invalid_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        tr.grid_sample(**{"input": X, "grid": GRID} | arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"matrix": torch.eye(3)}, ValueError, r"matrix must have shape .*got \(3, 3\)"),
        ({"matrix": MATRIX.expand(3, 2, 3)}, ValueError, "matrix must have batch size 1 or 2"),
        ({"matrix": MATRIX.long()}, TypeError, "matrix must be float16.*got Long"),
        ({"size": (1, 2, 3)}, ValueError, "size must have one entry for each of the 2 axes"),
        ({"size": -1}, ValueError, "size must not be negative, got -1"),
        ({"size": 2**40}, ValueError, "size must have non-negative spatial lengths whose product"),
    ],
)
def test_warp_affine_raises_for_invalid_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        tr.warp_affine(**{"input": X, "matrix": MATRIX} | arguments)


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        (OPS.warp, (X, GRID, None, [6, 8]), "grid must have shape"),
        (OPS.warp, (X, GRID, None, [6]), "size must have 2 entries"),
        (OPS.warp, (X, GRID, torch.ones(2), [6, 7]), "fill must have shape"),
        (OPS.warp_input_backward, (X, GRID, [4, 5]), "grid must have shape"),
        (OPS.warp_grid_backward, (X, X, GRID, None, [6, 7]), "grad_output must have shape"),
    ],
)
def test_raw_op_raises_for_mismatched_shapes(op, arguments, message):
    with pytest.raises(ValueError, match=message):
        op(*arguments, *OPTIONS)


def test_second_derivative_raises():
    x, grid = X.clone().requires_grad_(), GRID.clone().requires_grad_()
    (grad_grid,) = torch.autograd.grad(tr.grid_sample(x, grid).sum(), grid, create_graph=True)
    with pytest.raises(RuntimeError, match="not implemented"):
        grad_grid.sum().backward()


def test_forward_mode_raises():
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="jvp is not implemented"):
        tr.grid_sample(forward_ad.make_dual(X, X), GRID)
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(lambda x: tr.grid_sample(x, GRID), (X,), (X,))
