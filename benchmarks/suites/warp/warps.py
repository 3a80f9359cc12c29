"""grid_sample and warp_affine against F.grid_sample, whose CUDA gradient is not deterministic."""

import itertools
import math
import random
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, assert_relative_error

type Shape = tuple[int, ...]

# The input on a GPU, the size of the output if it is not the input's, and the standard deviation of
# the noise that is added to an identity grid. With None, the points are uniformly random.
GRIDS: dict[str, tuple[Shape, Shape | None, float | None]] = {
    "image_flow": ((16, 3, 720, 1280), None, 0.001),
    "feature_flow": ((8, 64, 256, 448), None, 0.002),
    "deformable_attention": ((32, 32, 64, 64), (5376, 4), None),
    "detector_queries": ((128, 32, 80, 80), (500, 4), None),
    "mask_points": ((200, 1, 256, 256), (12544, 1), None),
    "correlation_lookup": ((22816, 1, 46, 62), (9, 9), 0.01),
    "registration": ((2, 1, 160, 192, 224), None, 0.005),
}
ROTATED_SHAPES = {"images": (64, 3, 512, 512), "features": (16, 64, 128, 128)}
CPU_BATCH_DIVISOR = 8
SIZE_FACTOR_RANGE = (0.7, 1.2)

sample_with_aten = partial(F.grid_sample, align_corners=False)


def _make_inputs(bench: Bench, name: str, shape: Shape) -> Iterator[tuple[str, Tensor]]:
    """Yields the selected cases in both memory formats, with a size scaled by a seeded factor."""
    factor = random.Random(f"{bench.seed} {name}").uniform(*SIZE_FACTOR_RANGE)
    shape = (*shape[:2], *(round(factor * length) for length in shape[2:]))
    if bench.device == "cpu":
        shape = (math.ceil(shape[0] / CPU_BATCH_DIVISOR), *shape[1:])
    for channels_last in (False, True) if shape[1] > 1 else (False,):
        case = name + "_cl" * channels_last
        if bench.is_selected(case):
            yield case, bench.make_input(shape, torch.float32, channels_last).requires_grad_()


def _make_grid(x: Tensor, size: Shape, noise: float | None) -> Tensor:
    identity = torch.eye(len(size), len(size) + 1, device=x.device).expand(len(x), -1, -1)
    grid = F.affine_grid(identity, [len(x), 1, *size], align_corners=False)
    return grid.uniform_(-1, 1) if noise is None else grid + noise * torch.randn_like(grid)


def measure_grids(bench: Bench) -> Iterator[Row]:
    """In the cases named `one_cell`, all points of a sample have the same coordinates."""
    for name, (shape, size, noise) in GRIDS.items():
        for case, x in _make_inputs(bench, name, shape):
            grid = _make_grid(x, size or x.shape[2:], noise).requires_grad_()
            assert_relative_error(tr.grid_sample(x, grid), sample_with_aten(x, grid), case, 1e-3)
            byte_count = x.nbytes + grid.nbytes + grid.nbytes // grid.size(-1) * x.size(1)
            yield bench.compare(
                case, "forward", tr.grid_sample, sample_with_aten, [x, grid], byte_count
            )
            yield bench.compare(case, "both", tr.grid_sample, sample_with_aten, [x, grid])
            inputs = [x, torch.zeros_like(grid, requires_grad=True)]
            yield bench.compare(
                f"{case}_one_cell", "both", tr.grid_sample, sample_with_aten, inputs
            )


def _rotate_with_aten(x: Tensor, matrix: Tensor) -> Tensor:
    return sample_with_aten(x, F.affine_grid(matrix, list(x.shape), align_corners=False))


def _rotate_with_warp_affine(x: Tensor, matrix: Tensor) -> Tensor:
    """`matrix` is a rotation in normalized coordinates, and `x` is square."""
    center = (x.size(-1) - 1) / 2
    rotation = matrix[..., :2]
    return tr.warp_affine(x, torch.cat([rotation, center * (1 - rotation.sum(-1, True))], -1))


def measure_rotations(bench: Bench) -> Iterator[Row]:
    for (name, shape), direction in itertools.product(ROTATED_SHAPES.items(), ("forward", "both")):
        for case, x in _make_inputs(bench, name, shape):
            rotation = torch.tensor([[0.96, -0.28, 0], [0.28, 0.96, 0]], device=x.device)
            inputs = [x, rotation.repeat(len(x), 1, 1).requires_grad_()]
            yield bench.compare(
                case, direction, _rotate_with_warp_affine, _rotate_with_aten, inputs
            )
