"""upsample_conv against repeat_interleave and a convolution."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import gradgradcheck

import torch_resize as tr
from torch_resize._fused import convolution
from torch_resize._resize.torch_interpolate import is_repeat

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@pytest.fixture(params=[True, False], ids=["folded", "plain"])
def force_fold_setting(request, monkeypatch):
    """Forces folding on or off. is_fold_profitable() returns False for all test shapes."""
    monkeypatch.setattr(convolution, "is_fold_profitable", lambda *_: request.param)


def upsample_conv_unfused(x, weight, bias=None, scale_factor=2, padding="same", **options):
    axes = weight.dim() - 2
    for dim, factor in enumerate(
        [scale_factor] * axes if isinstance(scale_factor, int) else scale_factor
    ):
        x = x.repeat_interleave(factor, dim - axes)
    return getattr(F, f"conv{axes}d")(x, weight, bias, padding=padding, **options)


def make_leaves(device, *shapes):
    return [torch.randn(s, dtype=torch.float64, device=device, requires_grad=True) for s in shapes]


@pytest.mark.usefixtures("force_fold_setting")
def test_values_and_gradients_match_unfused(device, seeds):
    for seed in seeds[:120]:
        rng = random.Random(seed)
        axes, groups = rng.randint(1, 3), rng.choice([1, 1, 2, 3])

        def draw_per_axis(*choices, rng=rng, axes=axes):
            return [rng.choice(choices) for _ in range(axes)]

        options = {
            "scale_factor": draw_per_axis(1, 2, 2, 3, 4),
            "dilation": draw_per_axis(1, 1, 2),
            "groups": groups,
        }
        options["padding"] = rng.choice(["same", "same", "valid", draw_per_axis(0, 1, 2, 5)])
        kernel = draw_per_axis(1, 2, 3, 3, 5) if rng.random() < 0.9 else [1] * axes
        lengths = draw_per_axis(1, 2, 5) if options["padding"] == "same" else draw_per_axis(9, 10)
        batch = rng.choice([[], [1], [2]])
        inputs = make_leaves(
            device, [*batch, 2 * groups, *lengths], [3 * groups, 2, *kernel], [3 * groups]
        )
        inputs = inputs[: rng.choice([2, 3])]
        actual, expected = (
            tr.upsample_conv(*inputs, **options),
            upsample_conv_unfused(*inputs, **options),
        )
        torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-10)
        grad = torch.randn_like(actual)
        gradients = [torch.autograd.grad(y, inputs, grad) for y in (actual, expected)]
        torch.testing.assert_close(*gradients, rtol=1e-10, atol=1e-10)


@pytest.mark.usefixtures("force_fold_setting")
def test_double_backward_vmap_and_autocast_are_supported(device):
    inputs = make_leaves(device, (2, 2, 3, 4), (3, 2, 3, 3), (3,))
    assert gradgradcheck(tr.upsample_conv, inputs, fast_mode=True, nondet_tol=1e-10)
    x, weight, _ = inputs
    actual = torch.vmap(tr.upsample_conv, (None, 0))(x, torch.stack([weight, -weight]))
    torch.testing.assert_close(actual[1], -upsample_conv_unfused(x, weight))
    with torch.autocast(device, torch.bfloat16):
        y = tr.upsample_conv(x.float(), weight.float())
    assert y.dtype == torch.bfloat16
    assert (y - upsample_conv_unfused(x, weight)).norm() < 0.01 * y.norm()


@pytest.mark.usefixtures("force_fold_setting")
def test_compile_and_export_match_unfused(device, compiler):
    module = tr.nn.UpsampleConv2d(2, 3, 3, scale_factor=(2, 3), device=device, dtype=torch.float64)
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend=compiler)
    shapes = [{2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}]
    exported = torch.export.export(
        module, (*make_leaves(device, (4, 2, 5, 6)),), dynamic_shapes=shapes
    ).module()
    for (x,) in (make_leaves(device, (4, 2, 5, 6)), make_leaves(device, (4, 2, 9, 7))):
        for function in (compiled, exported):
            torch.testing.assert_close(
                function(x), upsample_conv_unfused(x, module.weight, module.bias, (2, 3))
            )


def test_fold_heuristic_does_not_constrain_exported_shapes():
    module = tr.nn.UpsampleConv2d(16, 16, 3).double()
    shapes = [{2: torch.export.Dim("h", min=2), 3: torch.export.Dim("w", min=2)}]
    exported = torch.export.export(
        module, (*make_leaves("cpu", (1, 16, 5, 6)),), dynamic_shapes=shapes
    ).module()
    for (x,) in (make_leaves("cpu", (1, 16, 5, 6)), make_leaves("cpu", (1, 16, 40, 50))):
        torch.testing.assert_close(exported(x), module(x))


def test_decoder_layer_is_folded_and_uses_updated_weights(device):
    module = tr.nn.UpsampleConv2d(256, 256, 3, device=device)
    x = torch.randn(1, 256, *[256 if device == "cuda" else 40] * 2, device=device)
    with (
        torch.no_grad(),
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile,
    ):
        module(x)
        module.weight.data.neg_()
        y = module(x)
    assert not any(event.name == "torch_resize::gather" for event in profile.events())
    torch.testing.assert_close(
        y, upsample_conv_unfused(x, module.weight, module.bias), rtol=1e-2, atol=1e-2
    )


@pytest.mark.usefixtures("force_fold_setting")
def test_fold_preserves_strides_dtypes_and_errors():
    x, weight = torch.ones(1, 2, 6, 6), torch.ones(3, 2, 3, 3)
    channels_last_weight = weight.contiguous(memory_format=torch.channels_last)
    assert (
        tr.upsample_conv(x, channels_last_weight).stride()
        == upsample_conv_unfused(x, channels_last_weight).stride()
    )
    assert torch.equal(
        tr.upsample_conv(x.int(), weight.int()), upsample_conv_unfused(x, weight).int()
    )
    x[0, 0, 3, 3] = torch.inf
    options = {"scale_factor": (2, 4), "dilation": (3, 1)}
    assert torch.equal(
        tr.upsample_conv(x, weight, **options), upsample_conv_unfused(x, weight, **options)
    )
    with pytest.raises(ValueError, match=r"input.*\[2, 2\].*\(1, 2, 1, 6\)"):
        tr.upsample_conv(x[:, :, :1], weight, padding=0)
    with pytest.raises(TypeError, match=r"weight.*float64"):
        tr.upsample_conv(x, weight.double())


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        (r"scale_factor.*1\.5", {"scale_factor": 1.5}),
        (r"scale_factor.*\(2, 2, 2\)", {"scale_factor": (2, 2, 2)}),
        ("padding.*full", {"padding": "full"}),
        ("padding.*-1", {"padding": -1}),
        ("dilation.*0", {"dilation": 0}),
        ("groups=2", {"groups": 2}),
        (r"bias.*\(2,\)", {"bias": torch.ones(2)}),
        (r"weight.*\(3, 2\)", {"weight": torch.ones(3, 2)}),
        (r"weight.*\(0, 2, 3, 3\)", {"weight": torch.ones(0, 2, 3, 3)}),
        ("weight.*meta", {"weight": torch.ones(3, 2, 3, 3, device="meta")}),
    ],
)
def test_invalid_arguments_raise(message, arguments):
    with pytest.raises(ValueError, match=message):
        tr.upsample_conv(torch.ones(1, 2, 4, 4), **{"weight": torch.ones(3, 2, 3, 3), **arguments})


@pytest.mark.usefixtures("force_fold_setting")
@pytest.mark.parametrize("padding_mode", ["zeros", "reflect"])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_module_loads_conv2d_state_dict(padding_mode, batch):
    conv = nn.Conv2d(2, 3, 3, padding=1, padding_mode=padding_mode)
    fused = tr.nn.UpsampleConv2d(2, 3, 3, scale_factor=(2, 3), padding_mode=padding_mode)
    fused.load_state_dict(conv.state_dict())
    x = torch.randn(*batch, 2, 4, 5)
    torch.testing.assert_close(fused(x), conv(x.repeat_interleave(2, -2).repeat_interleave(3, -1)))


def test_is_repeat_excludes_factors_with_pytorch_rounding_errors():
    assert [factor for factor in range(1, 42) if not is_repeat(factor, "nearest")] == [41]


def test_oversized_output_raises_before_fold():
    """The output exceeds the address space, so allocation fails even with memory overcommit."""
    with (
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile,
        pytest.raises(RuntimeError, match="allocate"),
    ):
        tr.upsample_conv(torch.ones(1, 16, 32, 32), torch.ones(16, 16, 3, 3), scale_factor=200_000)
    assert not any(event.name == "aten::kron" for event in profile.events())


@pytest.mark.usefixtures("force_fold_setting")
@pytest.mark.parametrize("max_weight", [20_000, 65_504])
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("groups", [1, 2])
def test_large_float16_weights_do_not_overflow(device, max_weight, autocast, groups):
    x = torch.full((1, 16, 32, 32), 2.0**-13, device=device)
    weight = torch.full((16, 16 // groups, 3, 3), float(max_weight), device=device)
    x[:, 3], weight[: 16 // groups, 3] = 30_000, 2.0**-12  # A channel that must not be rescaled.
    expected = upsample_conv_unfused(x.double(), weight.double(), groups=groups)
    inputs = (x, weight) if autocast else (x.half(), weight.half())
    with torch.autocast(device, torch.float16, enabled=autocast):
        y = tr.upsample_conv(*inputs, groups=groups)
    assert y.dtype == torch.float16
    torch.testing.assert_close(y.double(), expected, rtol=4e-3, atol=0)
