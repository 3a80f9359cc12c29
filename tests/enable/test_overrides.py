"""Which calls the overrides handle, and which fall back to ATen."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing._internal.two_tensor import TwoTensor
from utils.op_log import has_torch_resize_grad_fn, record_ops
from utils.overrides import make_leaf, upsample_bilinear

import torch_resize as tr


def test_calls_counts_handled_and_fallback_calls(device):
    x = torch.rand(1, 4, 300, 300, device=device)
    with tr.enable() as override:
        upsample_bilinear(x), F.interpolate(x, 7), upsample_bilinear(x[:0])
        F.interpolate(x, 7, mode="area"), nn.AdaptiveAvgPool1d(5)(x[0]), nn.AdaptiveAvgPool2d(1)(x)
        nn.Conv2d(4, 1, 3, padding=1, padding_mode="circular", device=device)(x), F.pad(x, [1, 1])
        F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.pixel_shuffle(x[..., :2, :2], 2)
    with tr.enable():
        upsample_bilinear(x)
    assert override.calls == {
        "interpolate": (2, 1),
        "adaptive_avg_pool": (2, 1),
        "pad": (1, 0),
        "pixel_shuffle": (2, 1),
        "grid_sample": (0, 0),
        "cross_entropy": (0, 0),
    }


def test_cpu_pooling_of_few_long_rows_falls_back_to_aten():
    with tr.enable() as override:
        F.adaptive_avg_pool1d(make_leaf(2, 1000), 10).sum().backward()
        assert has_torch_resize_grad_fn(F.adaptive_avg_pool2d(make_leaf(1, 100, 1000), 10))
    assert override.calls["adaptive_avg_pool"] == (1, 2)


@pytest.mark.parametrize(
    ("module", "shape", "expected"),
    [
        (nn.ReflectionPad1d(2), (1, 1, 3), [2, 3, 2]),
        (nn.Upsample(scale_factor=2, mode="bilinear"), (1, 1, 2, 2), [4] * 4),
        (nn.Upsample(scale_factor=2, mode="trilinear"), (1, 1, 2, 2, 2), [8] * 8),
        (nn.ReplicationPad1d((2, -1)), (1, 1, 3), [3, 1, 0]),
        (nn.AdaptiveAvgPool1d(2), (1, 1, 3), [0.5, 1, 0.5]),
    ],
)
@pytest.mark.parametrize("deterministic", [False, True])
def test_layers_use_torch_resize_backward(device, module, shape, expected, deterministic, request):
    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    torch.use_deterministic_algorithms(deterministic)
    x = make_leaf(*shape, device=device)
    with tr.enable(), record_ops() as log:
        module(x).sum().backward()
    assert x.grad.flatten().tolist() == expected
    if deterministic and device == "cuda" and -1 in getattr(module, "padding", ()):
        assert (
            "aten::_unsafe_index_put" in log
        )  # Negative padding uses PyTorch's deterministic decomposition.
    else:
        assert set(log) in ({"gather", "gather_transpose"}, {"resample", "resample_transpose"})


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.interpolate(x, 0),
        lambda x: F.interpolate(x, scale_factor=0.01, mode="bicubic"),
        lambda x: F.interpolate(x, scale_factor=-2.0, mode="bilinear"),
        lambda x: F.interpolate(x, scale_factor=float("nan")),
        lambda x: F.interpolate(x[:, :, :0], 4),
        lambda x: F.interpolate(x.long(), 4, mode="bilinear"),
        lambda x: torch._C._nn.upsample_nearest2d(x[0], [4, 4], None),
        lambda x: torch._C._nn.upsample_nearest2d(x, [4], None),
        lambda x: torch._C._nn.upsample_nearest2d(x, [4, 4], [2.0, 2.0]),
        lambda x: F.adaptive_avg_pool2d(x, (2, -1)),
        lambda x: F.adaptive_avg_pool3d(x[0], 2),
        lambda x: F.pad(x, [6, 0, 0, 0], "reflect"),
        lambda x: F.pad(x, [7, 0, 0, 0], "circular"),
        lambda x: F.pad(x, [1, 1], "reflect"),
        lambda x: F.pad(x, [1, 1, 1], "replicate"),
        lambda x: F.pad(x, [-4, -3, 0, 0], "replicate"),
        lambda x: F.pad(x, [1] * 4, "reflect", 2.0),
        lambda x: F.pad(x, [1] * 4, "mirror"),
        lambda x: F.pixel_shuffle(x.repeat(1, 1, 60, 60), 2),
        lambda x: F.pixel_unshuffle(x.repeat(1, 1, 60, 60), 7),
        lambda x: F.pixel_unshuffle(x.repeat(1, 1, 60, 60), 0),
    ],
)
def test_invalid_arguments_raise_pytorch_error(call):
    x = torch.ones(2, 3, 5, 6)
    with pytest.raises((RuntimeError, ValueError)) as baseline:
        call(x)
    with tr.enable(), pytest.raises(baseline.type) as overridden:
        call(x)
    assert str(overridden.value) == str(baseline.value)


@pytest.mark.filterwarnings("ignore:.*quantiz")
@pytest.mark.parametrize(
    "factory",
    [
        lambda x: torch.quantize_per_tensor(x, 0.1, 3, torch.quint8),
        lambda x: TwoTensor(x, x + 1),
        lambda x: x[:0],
    ],
    ids=["quantized", "subclass", "empty"],
)
def test_unsupported_inputs_fall_back_to_aten(factory):
    x = factory(torch.rand(2, 3, 5, 6))
    calls = [upsample_bilinear, nn.Upsample(7), nn.AdaptiveAvgPool2d(2), nn.ReflectionPad2d(1)]
    expected = [repr(call(x)) for call in calls]
    with tr.enable():
        assert [repr(call(x)) for call in calls] == expected


def test_enable_preserves_transformer_fast_path():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 1).eval(), torch.randn(2, 5, 8)
    run = torch.no_grad()(
        partial(encoder, x, src_key_padding_mask=torch.arange(5) > torch.tensor([[4], [2]]))
    )
    expected = run()
    assert not expected[1, 3:].any()  # Only the fast path zeroes the padded positions.
    with tr.enable():
        assert torch.equal(run(), expected)
