"""PyTorch's OpInfo sample inputs, with and without enable()."""

from types import SimpleNamespace

import pytest
import torch
from utils.kernel_paths import record_kernels

import torch_resize as tr

pytest.importorskip("expecttest")  # PyTorch's test helpers need it.

GROUPS = {
    "interpolate": "interpolate",
    "upsample_": "interpolate",
    "adaptive_avg_pool": "adaptive_avg_pool",
    "pad": "pad",
    "pixel_": "pixel_shuffle",
    "grid_sample": "grid_sample",
}
FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def compute_output_and_gradient(op, sample, x):
    x = x.detach().requires_grad_()
    y = op(x, *sample.args, **sample.kwargs)
    grad = torch.arange(y.numel(), device=y.device).sin().view(y.shape).to(y.dtype)
    return y, *torch.autograd.grad(y, x, grad)


def get_contiguity_flags(tensor):
    last = FORMATS.get(tensor.dim(), torch.contiguous_format)
    return tensor.is_contiguous(), tensor.is_contiguous(memory_format=last)


def assert_same(actual, expected, what):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, msg=lambda m: f"{what}: {m}")
    assert get_contiguity_flags(actual[0]) == get_contiguity_flags(expected[0]), what


@pytest.mark.parametrize("prefix", GROUPS)
def test_opinfo_samples_match_aten(device, prefix):
    with torch.backends.__allow_nonbracketed_mutation():  # The import freezes backend flags.
        from torch.testing._internal.common_methods_invocations import op_db

    cases = [
        (op, sample, sample.input.contiguous(memory_format=format))
        for op in op_db
        if op.name.startswith(f"nn.functional.{prefix}") and op.variant_test_name != "constant"
        if op.supports_autograd and op.supports_dtype(torch.float32, device)
        for sample in op.sample_inputs(device, torch.float32)
        for format in {torch.contiguous_format, FORMATS.get(sample.input.dim())} - {None}
    ]
    expected = [compute_output_and_gradient(*case) for case in cases]
    with tr.enable() as override, record_kernels(["grid_sample_cpu_fallback"]):
        actual = [compute_output_and_gradient(*case) for case in cases]
    for (op, sample, x), actual_pair, expected_pair in zip(cases, actual, expected, strict=True):
        assert_same(
            actual_pair,
            expected_pair,
            (op.full_name, x.shape, x.stride(), sample.args, sample.kwargs),
        )
    handled, fallback_count = override.calls[GROUPS[prefix]]
    assert (
        fallback_count > 0 if prefix == "pixel_" else handled > fallback_count
    )  # The pixel shuffle samples are below the override's minimum size.


@pytest.mark.parametrize("op", [torch.pixel_shuffle, torch.pixel_unshuffle])
@pytest.mark.parametrize(
    ("shape", "last"),
    [
        *(((36, 90, 96), last) for last in (False, True)),
        *(((2, 18, 90, 96), last) for last in (False, True)),
        ((2, 3, 9, 60, 90), False),  # PyTorch's CPU kernel raises for channels_last_3d.
    ],
)
def test_large_pixel_shuffle_matches_aten(device, op, shape, last):
    sample = SimpleNamespace(args=(3,), kwargs={})
    x = torch.randn(shape, device=device)
    if last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    expected = compute_output_and_gradient(op, sample, x)
    with tr.enable() as override:
        assert_same(compute_output_and_gradient(op, sample, x), expected, shape)
    forward_falls_back = last and device == "cpu" and len(shape) > 3
    assert override.calls["pixel_shuffle"] == ((1, 1) if forward_falls_back else (2, 0))
