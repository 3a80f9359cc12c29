"""The shape operations against a copy and the closest PyTorch function."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.harness import problems
from benchmarks.harness.problems import Problem
from benchmarks.harness.timing import Bench, Row
from benchmarks.harness.workloads import FORMATS, scale_shape_for_device
from torch_resize import shape


def _make_input(
    bench: Bench, channels_last: bool, lengths: tuple[int, ...] = (32, 64, 256, 256)
) -> Tensor:
    return bench.make_input(
        scale_shape_for_device(lengths, bench.device), torch.bfloat16, channels_last
    )


def measure_padding(bench: Bench) -> Iterator[Row]:
    for suffix, channels_last in FORMATS.items():
        x = _make_input(bench, channels_last)
        factories: dict[str, Callable[[str], Problem]] = {
            f"pad_{mode}{suffix}": partial(problems.make_pad_problem, x=x, width=3, mode=mode)
            for mode in problems.PAD_MODES
        }
        factories[f"tile{suffix}"] = partial(
            problems.make_tile_problem, x=x[: len(x) // 2], counts=(1, 1, 2, 2)
        )
        factories[f"reverse{suffix}"] = partial(problems.make_reverse_problem, x=x, dim=3)
        yield from problems.measure_problems(bench, factories)


def make_depth_to_space_problem(
    name: str, x: Tensor, block: int, pixel_shuffle_order: bool
) -> Problem:
    """depth_to_space, whose backward pass is space_to_depth."""

    def run_reference(x: Tensor) -> Tensor:
        return F.pixel_shuffle(x if pixel_shuffle_order else F.channel_shuffle(x, block**2), block)

    return Problem(
        name,
        x,
        partial(shape.depth_to_space, block_size=block, pixel_shuffle_order=pixel_shuffle_order),
        run_reference,
    )


def measure_permutations(bench: Bench) -> Iterator[Row]:
    for suffix, channels_last in FORMATS.items():
        for lengths, block in (((32, 256, 128, 128), 2), ((16, 48, 270, 480), 4)):
            factory = partial(
                make_depth_to_space_problem,
                x=_make_input(bench, channels_last, lengths),
                block=block,
            )
            names = {
                f"pixel_shuffle_{block}{suffix}": True,
                f"depth_to_space_{block}{suffix}": False,
            }
            yield from problems.measure_problems(
                bench, {name: partial(factory, pixel_shuffle_order=k) for name, k in names.items()}
            )
        bounds = {"starts": [0, 0, 0, 250], "ends": [0, 0, 0, 3], "strides": [1, 1, 1, -1]}
        make_slice_problem = partial(
            Problem,
            x=_make_input(bench, channels_last),
            actual_fn=partial(shape.strided_slice, end_mask=7, **bounds),
            reference=lambda x: x[..., 4:251].flip(3),
        )
        yield from problems.measure_problems(
            bench, {f"slice_backwards{suffix}": make_slice_problem}
        )
