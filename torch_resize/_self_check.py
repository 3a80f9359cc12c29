"""Prints the build info, checks results and benchmarks against F.interpolate."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

import torch_resize as tr
from torch_resize._native import get_missing_gpu_message


def _measure_milliseconds(function: Callable[[], object], device: str) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(3):
            function()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / 3)
    return statistics.median(times) * 1e3


def _report_check(description: str, passed: bool) -> bool:
    print(f"  {description}: {'ok' if passed else 'FAILED'}")
    return passed


def _check_nearest(device: str) -> bool:
    y, x = torch.arange(90, device=device)[:, None], torch.arange(160, device=device)
    image = torch.stack(torch.broadcast_tensors(x + y, x, 2 * y), dim=-1).to(torch.uint8)
    mask = ((x - 80) ** 2 + (y - 45) ** 2) // 400 + 2**40
    # Expected source indices: output i reads floor((i + 1/2) * n / m).
    rows = (2 * torch.arange(224, device=device) + 1) * 90 // 448
    columns = (2 * torch.arange(299, device=device) + 1) * 160 // 598
    resized = tr.resize_nearest(image, (224, 299), layout="HWC")
    labels = tr.resize_nearest(mask, (224, 299))

    leaf = torch.zeros(90, 160, device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(tr.resize_nearest(leaf, (224, 299)).sum(), leaf)
    preimage_sizes = torch.bincount(rows)[:, None] * torch.bincount(columns)
    return all(
        [
            _report_check(
                "uint8 image, 90x160x3 to 224x299x3", torch.equal(resized, image[rows][:, columns])
            ),
            _report_check(
                "int64 label mask, 90x160 to 224x299", torch.equal(labels, mask[rows][:, columns])
            ),
            _report_check(
                "gradient equals each pixel's preimage size",
                torch.equal(gradient, preimage_sizes.float()),
            ),
        ]
    )


def _check_bilinear(device: str) -> bool:
    x = torch.randn(2, 3, 90, 160, device=device, requires_grad=True)
    grad = torch.randn(2, 3, 224, 299, device=device)
    actual, expected = (
        tr.resize(x, (224, 299)),
        F.interpolate(x.double(), (224, 299), mode="bilinear"),
    )
    first_grad, second_grad, expected_grad = (
        torch.autograd.grad(y, x, grad.to(y.dtype), retain_graph=True)[0]
        for y in (actual, actual, expected)
    )
    is_close = partial(torch.allclose, rtol=0, atol=1e-5)
    return all(
        [
            _report_check(
                "bilinear, 90x160 to 224x299, against float64", is_close(actual, expected.float())
            ),
            _report_check(
                "bilinear gradient, accurate and deterministic",
                is_close(first_grad, expected_grad) and torch.equal(first_grad, second_grad),
            ),
        ]
    )


def _benchmark_mode(device: str, mode: str) -> None:
    batch_size = 32 if device == "cuda" else 1
    x = torch.randn(batch_size, 128, 80, 80, device=device, requires_grad=True)
    grad = torch.randn(batch_size, 128, 160, 160, device=device)
    functions: list[Callable[..., torch.Tensor]] = [tr.interpolate, F.interpolate]
    forward = [partial(function, x, (160, 160), mode=mode) for function in functions]
    backward = [
        partial(torch.autograd.grad, call(), x, grad, retain_graph=True) for call in forward
    ]
    print(f"  {mode}, float32 {batch_size}x128x80x80 to 160x160:")
    for direction, calls in (("forward", forward), ("backward", backward)):
        torch_resize_ms, aten_ms = (_measure_milliseconds(call, device) for call in calls)
        print(
            f"    {direction:8} {torch_resize_ms:7.3f} ms, F.interpolate {aten_ms:7.3f} ms: "
            f"{aten_ms / torch_resize_ms:.1f}x"
        )


def run_self_check() -> bool:
    info = tr.build_info()
    kernels = f"CPU and CUDA {info['cuda']}" if info["cuda"] else "CPU only"
    print(f"torch_resize {tr.__version__}, built for torch {info['torch']}: {kernels}")
    devices = {"cpu": f"{'AVX2' if info['avx2'] else 'portable'} loops, {info['threads']} threads"}
    if info["cuda"] and torch.cuda.is_available():
        devices["cuda"] = torch.cuda.get_device_name()
    elif message := get_missing_gpu_message():
        print(message)
    passed = True
    for device, description in devices.items():
        print(f"{device} ({description})")
        passed = all([passed, _check_nearest(device), _check_bilinear(device)])
        for mode in ("nearest", "bilinear"):
            _benchmark_mode(device, mode)
    return passed
