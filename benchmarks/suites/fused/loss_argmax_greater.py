"""The fused loss, argmax and threshold ops against their unfused equivalents."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.timing import Bench, Function, Row, Run, make_training_step

# The logits on a GPU, the size of the target, the dtype, and whether they are channels_last.
LOGITS = {
    "ade20k": ((16, 150, 128, 128), (512, 512), torch.float32, False),
    "ade20k_bf16": ((16, 150, 128, 128), (512, 512), torch.bfloat16, False),
    "pascal_by_8": ((16, 21, 65, 65), (513, 513), torch.float32, False),
    "cityscapes_cl": ((8, 19, 128, 256), (1024, 2048), torch.bfloat16, True),
    "coco_stuff_by_16": ((8, 171, 40, 40), (640, 640), torch.float16, False),
    "coco_stuff_cl": ((8, 171, 160, 160), (640, 640), torch.float32, True),
    "binary_by_2": ((32, 2, 256, 256), (512, 512), torch.float32, False),
    "odd_by_3": ((8, 40, 161, 213), (480, 640), torch.float32, False),
    "volume": ((2, 14, 48, 48, 48), (192, 192, 192), torch.float16, False),
    "volume_by_2": ((2, 4, 64, 64, 64), (128, 128, 128), torch.float32, False),
    "signal": ((32, 50, 4000), (32000,), torch.float32, False),
}
MASKS = {
    "yolo_masks": ((1, 300, 160, 160), (640, 640), torch.float32, False),
    "sam_masks": ((32, 3, 256, 256), (1200, 1800), torch.float32, False),
    "masks_by_2": ((8, 100, 200, 336), (400, 672), torch.float16, False),
}
Size = tuple[int, ...]


def _interpolate_linear(x: Tensor, size: Size) -> Tensor:
    return F.interpolate(x, size, mode=("linear", "bilinear", "trilinear")[len(size) - 1])


def _generate_cases(bench: Bench, cases: dict) -> Iterator[tuple[str, Tensor, Size]]:
    for name in filter(bench.is_selected, cases):
        shape, size, dtype, channels_last = cases[name]
        if bench.device == "cpu":
            shape, dtype = (1, *shape[1:]), torch.float32
        yield name, bench.make_input(shape, dtype, channels_last), size


def _compare_implementations(
    bench: Bench, name: str, direction: str, implementations: dict[str, Function], x: Tensor
) -> Row:
    if bench.compiled:
        (implementations["compiled"],) = bench.compile(implementations["eager"])
    wrapper = make_training_step if direction == "both" else torch.no_grad()
    runs: dict[str, Run] = {
        implementation: partial(wrapper(function), x)
        for implementation, function in implementations.items()
    }
    return Row(
        name,
        direction,
        bench.measure(runs),
        bench.measure_peak_megabytes(
            {implementation: runs[implementation] for implementation in ("torch_resize", "eager")}
        ),
    )


def measure_losses(bench: Bench) -> Iterator[Row]:
    """PyTorch resizes 16-bit logits without upcasting, which halves its intermediate."""
    for name, logits, size in _generate_cases(bench, LOGITS):
        target = torch.randint(logits.size(1), (len(logits), *size), device=bench.device)
        implementations: dict[str, Function] = {
            "torch_resize": partial(tr.resize_cross_entropy, target=target),
            "eager": lambda x, t=target, size=size: F.cross_entropy(
                _interpolate_linear(x, size), t
            ),
            "unfused": lambda x, t=target, size=size: F.cross_entropy(tr.resize(x, size), t),
        }
        torch.testing.assert_close(
            implementations["torch_resize"](logits),
            implementations["eager"](logits.float()),
            rtol=1e-4,
            atol=0,
        )
        yield _compare_implementations(
            bench, name, "both", implementations, logits.requires_grad_()
        )


def measure_argmax_and_greater(bench: Bench) -> Iterator[Row]:
    operations: list[tuple[dict, Function, Function]] = [
        (LOGITS, tr.resize_argmax, lambda x, size: _interpolate_linear(x, size).argmax(1)),
        (
            MASKS,
            partial(tr.resize_greater, threshold=0.5),
            lambda x, size: _interpolate_linear(x, size) > 0.5,
        ),
    ]
    for cases, actual_fn, reference in operations:
        for name, x, size in _generate_cases(bench, cases):
            assert (actual_fn(x, size=size) != reference(x.float(), size)).float().mean() < 1e-3, (
                name
            )
            implementations = {
                "torch_resize": partial(actual_fn, size=size),
                "eager": partial(reference, size=size),
            }
            yield _compare_implementations(
                bench, name, "argmax" if cases is LOGITS else "greater", implementations, x
            )
