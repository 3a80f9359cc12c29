"""The weighted modes and their gradients against a copy, F.interpolate and torch.compile of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, bfloat16, float16, float32

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run
from benchmarks.harness.workloads import scale_shape_for_device


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    size: tuple[int, ...]
    dtype: torch.dtype
    mode: str = "bilinear"
    channels_last: bool = False
    align_corners: bool | None = None
    antialias: bool = False


WORKLOADS = [
    Case("deeplab_logits", (16, 21, 65, 65), (513, 513), float32),
    Case("segformer_logits", (8, 150, 128, 128), (512, 512), bfloat16),
    Case("segformer_head", (8, 768, 16, 16), (128, 128), bfloat16),
    Case("upernet_cl", (16, 512, 64, 64), (128, 128), bfloat16, channels_last=True),
    Case("psp_pool", (16, 512, 6, 6), (90, 90), float32),
    Case("dpt", (8, 256, 148, 148), (296, 296), float16, align_corners=True),
    Case("dpt_head_cl", (8, 128, 296, 296), (518, 518), float16, "bilinear", True, True),
    Case("unet", (32, 64, 128, 128), (256, 256), float32),
    Case("down_half", (16, 64, 512, 512), (256, 256), float16),
    Case("volume", (2, 32, 64, 64, 64), (128, 128, 128), float16, "trilinear"),
    Case("audio", (32, 256, 4096), (16384,), float32, "linear"),
    Case("sr_cubic", (16, 3, 270, 480), (1080, 1920), float32, "bicubic"),
    Case("pos_embed_cl", (16, 1024, 37, 37), (64, 64), float32, "bicubic", True),
    Case("clip_antialias", (64, 3, 512, 512), (224, 224), float32, "bicubic", antialias=True),
    Case("video_antialias", (32, 3, 1080, 1920), (360, 640), float16, antialias=True),
    Case("area", (16, 64, 300, 500), (120, 200), float32, "area"),
]


def compute_read_fraction(case: Case) -> float:
    """Returns the fraction of input rows that have a nonzero weight."""
    options = {"mode": case.mode, "antialias": case.antialias, "convention": "torch"}
    options["align_corners"] = bool(case.align_corners)
    return math.prod(
        float(tr.resize_weights(n, m, **options).ne(0).any(0).double().mean())
        for n, m in zip(case.shape[2:-1], case.size, strict=False)
    )


def measure_both_directions(bench: Bench, case: Case) -> Iterator[Row]:
    options = {"mode": case.mode, "align_corners": case.align_corners, "antialias": case.antialias}
    implementations = {"torch_resize": partial(tr.interpolate, size=case.size, **options)}

    def run_reference(x: Tensor) -> Tensor:
        needs_float32 = case.antialias and x.is_cpu and x.dtype.itemsize == 2
        return F.interpolate(x.float() if needs_float32 else x, case.size, **options).to(x.dtype)

    implementations["eager"] = run_reference
    if bench.compiled:
        (implementations["compiled"],) = bench.compile(run_reference)
    x = bench.make_input(case.shape, case.dtype, case.channels_last).requires_grad_()
    results = {implementation: function(x) for implementation, function in implementations.items()}
    y = results["torch_resize"]
    grad = torch.randn_like(y)
    backward = partial(torch.autograd.grad, inputs=x, grad_outputs=grad, retain_graph=True)

    checked_slice = (slice(-1, None), slice(-2, None))
    checked_input = x.detach()[checked_slice].double().contiguous().requires_grad_()
    expected = run_reference(checked_input)
    (expected_grad,) = torch.autograd.grad(expected, checked_input, grad[checked_slice].double())
    for actual, target in ((y, expected), (backward(y)[0], expected_grad)):
        torch.testing.assert_close(
            actual[checked_slice].double(), target, rtol=1e-2, atol=1e-3, msg=case.name
        )

    runs: dict[str, Run] = {
        implementation: partial(function, x) for implementation, function in implementations.items()
    }
    copy_baseline = bench.make_copy_baseline(int(x.nbytes * compute_read_fraction(case)) + y.nbytes)
    yield Row(case.name, "forward", bench.measure(runs | {"copy": copy_baseline}))
    runs = {implementation: partial(backward, result) for implementation, result in results.items()}
    copy_baseline = bench.make_copy_baseline(x.nbytes + y.nbytes)
    yield Row(case.name, "backward", bench.measure(runs | {"copy": copy_baseline}))


def measure_workloads(bench: Bench) -> Iterator[Row]:
    for case in WORKLOADS:
        if bench.is_selected(case.name):
            yield from measure_both_directions(
                bench, replace(case, shape=scale_shape_for_device(case.shape, bench.device))
            )
