"""Every dispatch path from F.interpolate and F.pad to a kernel in this torch version."""

import inspect
import random
import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch._guards import CompileContext, compile_context
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from utils.op_log import has_torch_resize_grad_fn

import torch_resize as tr

HAS_INTER_AREA = hasattr(torch.ops.aten, "_upsample_inter_area2d")
needs_inter_area = pytest.mark.skipif(not HAS_INTER_AREA, reason="new in torch 2.16")

# The rank, and the keywords of F.interpolate.
INTERPOLATIONS = [
    *((rank, {"mode": m}) for m in ("nearest", "nearest-exact", "area") for rank in (3, 4, 5)),
    (3, {"mode": "linear"}),
    (5, {"mode": "trilinear"}),
    *((4, {"mode": m, "antialias": a}) for m in ("bilinear", "bicubic") for a in (False, True)),
    *[(4, {"mode": "inter-area"})] * HAS_INTER_AREA,
    *[(4, {"mode": "lanczos", "antialias": True})]
    * hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"),
]
CALLS = [
    *((rank, partial(F.interpolate, size=7, **keywords)) for rank, keywords in INTERPOLATIONS),
    *(
        (rank, partial(F.pad, pad=[1, 2] * (rank - 2), mode=mode))
        for mode in ("reflect", "replicate")
        for rank in (3, 4, 5)
    ),
]


class OpRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.names.append(op.name())
        return op(*args, **(kwargs or {}))


def test_mode_list_covers_all_pytorch_modes():
    modes = set(re.findall(r'mode == "([\w-]+)"', inspect.getsource(F.interpolate)))
    assert modes == {keywords["mode"] for _, keywords in INTERPOLATIONS}


@pytest.mark.parametrize(("rank", "call"), CALLS, ids=lambda c: str(getattr(c, "keywords", c)))
@pytest.mark.parametrize("deterministic", [False, True])
def test_cuda_call_dispatches_to_one_kernel(rank, call, deterministic, request, monkeypatch):
    """Uses fake tensors, as torch.compile does, so the test needs no GPU.

    A build without CUDA falls back to the ATen op, which shows that the override was reached.
    """
    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    torch.use_deterministic_algorithms(deterministic)
    monkeypatch.setattr("torch_resize._core.ops.has_cuda", True)
    with tr.enable(), compile_context(CompileContext(None)), FakeTensorMode():
        x = torch.empty(2, 3, *[5] * (rank - 2), device="cuda")
        with OpRecorder() as recorder:
            call(x)
    kernels = [name for name in recorder.names if not re.search("prim::|squeeze", name)]
    expected = "torch_resize::" if tr.build_info()["cuda"] else r"aten::.*(upsample|pool|pad)"
    assert len(kernels) == 1 and re.match(expected, kernels[0]), kernels


@pytest.mark.parametrize(("rank", "call"), CALLS, ids=lambda c: str(getattr(c, "keywords", c)))
def test_call_is_overridden_and_counted_once(device, rank, call):
    x = torch.randn(2, 3, *[5] * (rank - 2), device=device, requires_grad=True)
    with tr.enable() as override:
        call(x).sum().backward()
    assert [counts for counts in override.calls.values() if any(counts)] == [(1, 0)]


def has_source_rounding_error(x, y):
    """Returns whether float64 rounding makes PyTorch's first tap index 1 too low, as in OpenCV."""
    axes = list(zip(x.shape[2:], y.shape[2:], strict=True))
    has_low_index = any(int(i * (1 / (m / n))) < i * n // m for n, m in axes for i in range(m))
    return has_low_index and any(m > n for n, m in axes)


@needs_inter_area
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_inter_area_matches_pytorch(device, dtype, seeds):
    factors = [0.25, 1 / 3, 0.5, 0.7, 1.01, 1.5, 2.0]
    for seed in seeds:
        rng = random.Random(seed)
        x = torch.randint(256, (2, 3, rng.randint(4, 150), rng.randint(4, 150))).to(dtype)
        x = x.contiguous(memory_format=rng.choice([torch.contiguous_format, torch.channels_last]))
        size = {"size": [rng.randint(1, rng.choice([n, n, 2 * n])) for n in x.shape[2:]]}
        keywords = rng.choice([size, {"scale_factor": rng.choices(factors, k=2)}])
        run = partial(F.interpolate, mode="inter-area", **keywords)
        expected = run(x)
        if dtype != torch.uint8 and "size" in keywords and has_source_rounding_error(x, expected):
            continue
        with tr.enable() as override:
            results = [run(x.to(device)), tr.interpolate(x.to(device), **run.keywords)]
        assert override.calls["interpolate"] == (1, 0)
        for actual in results:
            # PyTorch ignores an overlap of at most 0.001 pixels.
            tolerance = 0 if dtype == torch.uint8 else 0.26
            torch.testing.assert_close(
                actual.cpu(), expected, rtol=0, atol=tolerance, msg=str(seed)
            )
            assert actual.stride() == expected.stride()


def test_inter_area_is_differentiable_and_floors_size(device):
    x = torch.randn(1, 2, 9, 11, dtype=torch.float64, device=device, requires_grad=True)
    run = partial(tr.interpolate, scale_factor=0.7, mode="inter-area")
    assert run(x).shape == (1, 2, 6, 7) and has_torch_resize_grad_fn(run(x))
    assert torch.autograd.gradcheck(run, x)
    expected = tr.resize(x, (6, 7), scale_factor=0.7, mode="area", convention="opencv")
    assert torch.equal(run(x), expected)
    with pytest.raises(ValueError, match="convention must be 'torch' for mode='inter-area'"):
        tr.resize(x, 4, mode="inter-area")


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("keywords", [k for rank, k in INTERPOLATIONS if rank == 4], ids=str)
def test_unsqueezed_hwc_image_strides_match_pytorch(dtype, keywords):
    if dtype == torch.uint8 and keywords["mode"] == "area":
        pytest.skip("PyTorch cannot pool uint8")
    image = torch.randint(256, (40, 50, 3)).to(dtype).permute(2, 0, 1)[None]
    for x in (image, image[:, :, 5:30, 5:40], image.contiguous(), image[:, :2]):
        expected = F.interpolate(x, 16, **keywords)
        with tr.enable():
            results = [F.interpolate(x, 16, **keywords), tr.interpolate(x, 16, **keywords)]
        for actual in results:
            torch.testing.assert_close(actual, expected, rtol=0, atol=0.01, check_stride=True)
