"""resize_add, resize_cat and upsample_conv against unfused PyTorch."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, assert_relative_error
from benchmarks.harness.workloads import FORMATS, scale_shape_for_device

# The input shapes on a GPU and on the CPU. The channel counts are equal, because they determine
# whether upsample_conv folds the upsample into the weights.
CONVOLUTIONS = [
    ((1, 512, 256, 256), (1, 512, 48, 48)),
    ((1, 256, 512, 512), (1, 256, 96, 96)),
    ((8, 640, 64, 64), (1, 640, 40, 40)),
    ((16, 64, 128, 128), (1, 64, 128, 128)),
    ((1, 512, 8, 8), (1, 512, 8, 8)),
]


def run_unfused_add(x: Tensor, other: Tensor) -> Tensor:
    return other + F.interpolate(x, other.shape[2:])


def run_unfused_cat(x: Tensor, other: Tensor) -> Tensor:
    return torch.cat([F.interpolate(x, other.shape[2:]), other], 1)


def run_unfused_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv2d(F.interpolate(x, scale_factor=2), weight, bias, padding=1)


def measure_add_and_cat(bench: Bench) -> Iterator[Row]:
    operations: dict[str, tuple[Callable[..., Tensor], ...]] = {
        "add": (lambda *tensors: tr.resize_add(*tensors, convention="torch"), run_unfused_add),
        "cat": (lambda *tensors: tr.resize_cat(tensors, convention="torch"), run_unfused_cat),
    }
    for name, (actual_fn, reference) in operations.items():
        for suffix, width, channels_last in (
            ("", 168, False),
            ("_cl", 168, True),
            ("_odd", 167, False),
        ):
            if not bench.is_selected(name + suffix):
                continue
            shape = scale_shape_for_device((16, 256, 100, width), bench.device)
            output_shape = (*shape[:2], 200, 2 * width - width % 2)
            inputs = [
                bench.make_input(input_shape, torch.bfloat16, channels_last)
                for input_shape in (shape, output_shape)
            ]
            result = actual_fn(*inputs)
            assert torch.equal(result, reference(*inputs)), name
            byte_count = sum(x.nbytes for x in (*inputs, result))
            yield bench.compare(name + suffix, "forward", actual_fn, reference, inputs, byte_count)


def measure_convolutions(bench: Bench) -> Iterator[Row]:
    dtype = torch.bfloat16 if bench.device == "cuda" else torch.float32
    for gpu_shape, cpu_shape in CONVOLUTIONS:
        shape = gpu_shape if bench.device == "cuda" else cpu_shape
        channels = shape[1]
        for suffix, channels_last in FORMATS.items():
            name = "x".join(map(str, shape)) + suffix
            if not bench.is_selected(name):
                continue
            weight = bench.make_input((channels, channels, 3, 3), dtype, channels_last) / channels
            inputs = [
                bench.make_input(shape, dtype, channels_last),
                weight,
                weight[:, 0, 0, 0].clone(),
            ]
            assert_relative_error(tr.upsample_conv(*inputs), run_unfused_conv(*inputs), name, 0.01)
            implementations = tr.upsample_conv, run_unfused_conv
            yield bench.compare(name, "forward", *implementations, inputs)
            inputs = [x.requires_grad_() for x in inputs]
            yield bench.compare(name, "both", *implementations, inputs)
