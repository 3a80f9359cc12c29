"""`interpolate` in the weighted modes: its compatibility with PyTorch, and its extensions."""

import itertools
import random

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim
from utils import filter_oracle

import torch_resize as tr

MODES = [("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)]
MODES += [("area", axes) for axes in (1, 2, 3)]
parametrize_mode = pytest.mark.parametrize(("mode", "axes"), MODES)


def make_image(axes, device, dtype=torch.float32):
    return torch.rand(2, 4, *(5, 7, 10)[-axes:], device=device).to(dtype)


@parametrize_mode
def test_values_gradients_and_strides_match_pytorch(device, mode, axes):
    x = make_image(axes, device, torch.float64).requires_grad_()
    layouts = [x, x.movedim(1, -1).contiguous().movedim(-1, 1), x.mT.contiguous().mT, x[..., 1:]]
    size_variants = [{"size": 13}, {"size": list(range(3, 3 + axes))}, {"scale_factor": 1.7}]
    for view, size_options in itertools.product(layouts, size_variants):
        actual, expected = (
            tr.interpolate(view, mode=mode, **size_options),
            F.interpolate(view, mode=mode, **size_options),
        )
        assert actual.grad_fn.name() == "TorchResizeResampleBackward"
        torch.testing.assert_close(actual, expected, check_stride=True)
        grad = torch.randn_like(actual)
        torch.testing.assert_close(
            *(torch.autograd.grad(y, view, grad) for y in (actual, expected))
        )


@parametrize_mode
def test_output_memory_format_matches_pytorch(device, mode, axes):
    rng = random.Random(0)
    for _ in range(60):
        shape = [rng.choice([1, 2, 3]) for _ in range(axes + 2)]
        order = rng.sample(range(len(shape)), len(shape))
        x = torch.empty_permuted(shape, order, device=device).zero_()
        actual, expected = tr.interpolate(x, 4, mode=mode), F.interpolate(x, 4, mode=mode)
        is_ambiguous = axes == 1 and x.is_contiguous()
        assert actual.is_contiguous() == (expected.is_contiguous() or is_ambiguous), (
            x.shape,
            x.stride(),
        )


@parametrize_mode
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_autocast_dtype_matches_pytorch(device, mode, axes, dtype):
    x = make_image(axes, device, dtype)
    for antialias in (False, True)[: 1 + (mode.startswith("bi") and device == "cuda")]:
        with torch.autocast(device, torch.bfloat16):
            implementations = (tr.interpolate, F.interpolate)
            actual, expected = (
                implementation(x, 4, mode=mode, antialias=antialias)
                for implementation in implementations
            )
        torch.testing.assert_close(actual, expected, rtol=0, atol=2e-2)


def test_unsupported_devices_fall_back_to_aten():
    x = torch.ones(1, 2, 3, 4, device="meta", requires_grad=True)
    assert tr.interpolate(x, 5, mode="bilinear").grad_fn.name() == "UpsampleBilinear2DBackward0"


@pytest.mark.parametrize("dtype", filter_oracle.FLOATS)
@pytest.mark.parametrize(
    ("mode", "axes"), [("linear", 1), ("bicubic", 2), ("trilinear", 3), ("lanczos", 2)]
)
def test_antialias_matches_oracle_at_every_rank(device, dtype, mode, axes):
    x = make_image(axes, device, dtype)
    kernel = {"bicubic": "cubic", "lanczos": "lanczos3"}.get(mode, "linear")
    matrices = {
        dim: filter_oracle.make_matrix(x.size(dim), 3, kernel, True, "renormalize", None, -0.5)
        for dim in range(2, x.dim())
    }
    filter_oracle.assert_close(tr.interpolate(x, 3, mode=mode, antialias=True), x, matrices)


@pytest.mark.parametrize("shape", [(0, 3, 4, 5), (2, 0, 4, 5)])
def test_empty_batch_and_channel_axes_are_supported(device, shape):
    x = torch.ones(shape, device=device, requires_grad=True)
    y = tr.interpolate(x, 7, mode="bicubic")
    assert y.shape == (*shape[:2], 7, 7)
    assert torch.autograd.grad(y.sum(), x)[0].shape == shape


@pytest.mark.parametrize("lengths", [(0,), ((0, 3),), (1,), (None, 0.0), (None, 0.01)])
def test_area_mode_accepts_adaptive_pooling_sizes(lengths):
    x = make_image(2, "cpu")
    torch.testing.assert_close(
        *(f(x, *lengths, mode="area") for f in (tr.interpolate, F.interpolate))
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"mode": "linear"},
        {"mode": "trilinear"},
        {"mode": "cubic"},
        {"mode": "area", "align_corners": False},
        {"mode": "area", "antialias": True},
        {"mode": "lanczos"},
        {"mode": "bilinear", "scale_factor": 2},
        {"mode": "bilinear", "size": (0, 3)},
        {"mode": "bicubic", "size": 2.5},
    ],
)
def test_invalid_arguments_raise_pytorch_error(arguments):
    errors = []
    for function in (F.interpolate, tr.interpolate):
        with pytest.raises((ValueError, TypeError, RuntimeError)) as error_info:
            function(make_image(2, "cpu"), **{"size": 4, **arguments})
        errors.append(repr(error_info.value))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("strict", [False, True])
def test_export_records_aten_ops(strict):
    model, x = tr.nn.Upsample(scale_factor=2, mode="bilinear"), make_image(2, "cpu")
    program = torch.export.export(model, (x,), dynamic_shapes=[{2: Dim("h")}], strict=strict)
    assert "torch.ops.torch_resize" not in str(program.graph)
    torch.testing.assert_close(program.module()(x), model(x))


@pytest.mark.parametrize("mode", ["bilinear", "area"])
def test_dynamic_shapes_compile_one_graph_with_resample_op(device, compiler, mode):
    def interpolate_and_add(x, target):
        return tr.interpolate(x, target.shape, mode=mode) + target

    compiled = torch.compile(interpolate_and_add, fullgraph=True, dynamic=True, backend=compiler)
    for lengths, size in (((5, 7), (11, 13)), ((8, 9), (8, 4))):
        x, target = torch.rand(2, 3, *lengths, device=device), torch.rand(size, device=device)
        assert torch.equal(compiled(x, target), interpolate_and_add(x, target))
    assert compiler.frame_count == 1
    assert "torch_resize.resample" in compiler.graphs[0].code
