"""compat.mps.ConvolutionTranspose against its definition and a convolution's own gradient."""

import itertools
import random

import pytest
import torch
from torch import nn

from torch_resize.compat.mps import ConvolutionGradientState, ConvolutionTranspose

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def compute_reference(x, weights, bias, stride, offset, groups, size):
    """y[o] = bias + sum over j of weights[j] * dilated_x[o + offset - k // 2 + j]"""
    y = bias[:, None, None].repeat(1, *size)
    grouped = weights.unflatten(0, (groups, -1))
    for pixel in itertools.product(*map(range, x.shape[1:])):
        for tap in itertools.product(*map(range, weights.shape[1:3])):
            o = [
                pixel[a] * stride[a] - offset[a] + weights.size(a + 1) // 2 - tap[a]
                for a in range(2)
            ]
            if 0 <= o[0] < size[0] and 0 <= o[1] < size[1]:
                source = x[:, pixel[0], pixel[1]].reshape(groups, -1, 1)
                y[:, o[0], o[1]] += (grouped[:, :, tap[0], tap[1]] @ source).flatten()
    return y


def test_kernel_is_not_flipped():
    transpose = ConvolutionTranspose(torch.tensor([1.0, 10, 100]).view(1, 1, 3, 1), stride=(1, 2))
    x, out = torch.tensor([[[1.0, 2, 3]]]), torch.empty(1, 1, 6)
    assert transpose.encode_batch([x])[0].tolist() == [[[10, 201, 20, 302, 30]]]
    assert transpose.encode_batch([x], None, [out])[0] is out
    assert out.tolist() == [[[10, 201, 20, 302, 30, 3]]]


def test_encode_batch_matches_reference_on_mixed_sizes(device):
    for seed in range(40):
        rng = random.Random(seed)
        groups, stride = rng.choice([1, 2]), [rng.randint(1, 3) for _ in range(2)]
        offset, kernel = (
            [rng.randint(-3, 3) for _ in range(2)],
            [rng.randint(1, 4) for _ in range(2)],
        )
        weights, bias = (
            torch.randn(2 * groups, *kernel, 3).double(),
            torch.randn(2 * groups).double(),
        )
        images = [torch.randn(3 * groups, *size).double() for size in [(2, 3), (1, 4), (2, 3)]]
        sizes = [
            [(n - 1) * s + 1 for n, s in zip(x.shape[1:], stride, strict=True)] for x in images
        ]
        outs = None
        if seed % 2:
            sizes = [[rng.randint(1, 12) for _ in range(2)] for _ in images]
            outs = [torch.empty(2 * groups, *size, device=device).double() for size in sizes]
        transpose = ConvolutionTranspose(
            weights.to(device), bias.to(device), stride=stride, kernel_offset=offset, groups=groups
        )
        results = transpose.encode_batch([x.to(device) for x in images], destination_images=outs)
        for x, y, size in zip(images, outs or results, sizes, strict=True):
            torch.testing.assert_close(
                y.cpu(), compute_reference(x, weights, bias, stride, offset, groups, size)
            )


@pytest.mark.parametrize(
    "geometry",
    [
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": (4, 2), "stride": (2, 3), "padding": (1, 0)},
        {"kernel_size": 4, "padding": "same"},
        {"kernel_size": 3, "stride": 3, "dilation": 2, "padding": "valid"},
    ],
)
def test_encode_batch_with_state_matches_conv_gradient(device, geometry):
    conv = nn.Conv2d(2, 3, device=device, dtype=torch.float64, **geometry)
    images = [
        torch.randn(2, h, w, device=device).double().requires_grad_()
        for h in (7, 8)
        for w in (9, 10)
    ]
    encoded = [conv(x) for x in images]
    states = [ConvolutionGradientState.from_conv(conv, x) for x in images]
    transpose = ConvolutionTranspose(conv.weight.flip(2, 3).permute(1, 2, 3, 0), stride=conv.stride)
    expected = torch.autograd.grad(encoded, images, encoded)
    torch.testing.assert_close(transpose.encode_batch(encoded, states), list(expected))


def test_autoencoder_restores_odd_and_even_sizes(device):
    encoders = [nn.Conv2d(a, b, 3, 2, 1, device=device) for a, b in ((3, 4), (4, 8))]
    weights = [
        torch.randn(c.in_channels, 3, 3, c.out_channels, device=device, requires_grad=True)
        for c in encoders
    ]
    images = xs = [torch.randn(3, h, w, device=device) for h, w in [(16, 16), (15, 13), (14, 17)]]
    states = []
    for conv in encoders:
        states.append([ConvolutionGradientState.from_conv(conv, x) for x in xs])
        xs = [conv(x) for x in xs]
    for weight in reversed(weights):
        xs = ConvolutionTranspose(weight, stride=2).encode_batch(xs, states.pop())
    assert [x.shape for x in xs] == [x.shape for x in images]
    sum(x.sum() for x in xs).backward()
    assert all(weight.grad.any() for weight in weights)


def test_equal_sizes_run_as_one_batch():
    images = [torch.ones(1, n, n) for n in (3, 4, 3, 3)]
    with torch.profiler.profile() as profile:
        ConvolutionTranspose(torch.ones(1, 3, 3, 1)).encode_batch(images)
    assert [event.name for event in profile.events()].count("aten::conv_transpose2d") == 2


@pytest.mark.parametrize(
    ("error", "message", "overrides"),
    [
        (ValueError, r"destination_images\[1\].*\(7, 7\).*\(8, 8\)", {"out": torch.ones(1, 8, 8)}),
        (ValueError, r"destination_images\[1\].*1 channels", {"out": torch.ones(2, 7, 7)}),
        (TypeError, r"destination_images\[1\].*float64", {"out": torch.ones(1, 7, 7).double()}),
        (ValueError, "overlap itself", {"out": torch.ones(1, 1, 7).expand(1, 7, 7)}),
        (ValueError, "overlap itself", {"out": torch.ones(13).unfold(0, 7, 1)[None]}),
        (ValueError, r"\[1\].*in place", {"out": torch.ones(1, 7, 7, requires_grad=True)}),
        (ValueError, r"\[1\].*in place", {"out": torch.ones(1, 7, 7, requires_grad=True)[:]}),
        (ValueError, r"\[1\].*in place", {"out": torch.inference_mode()(torch.ones)(1, 7, 7)}),
        (ValueError, r"source_images\[1\].*\(5, 4\)", {"image": torch.ones(1, 5, 4)}),
        (TypeError, r"states\[1\].*tuple", {"state": (7, 7)}),
    ],
)
def test_invalid_arguments_do_not_modify_destinations(error, message, overrides):
    state = ConvolutionGradientState.from_conv(nn.Conv2d(1, 1, 3, 2, 1), torch.ones(1, 7, 7))
    defaults = {"image": torch.ones(1, 4, 4), "state": state, "out": torch.zeros(1, 7, 7)}
    lists = [[defaults[name], overrides.get(name, defaults[name])] for name in defaults]
    with pytest.raises(error, match=message):
        ConvolutionTranspose(torch.ones(1, 3, 3, 1), stride=2).encode_batch(*lists)
    assert not defaults["out"].any()


def test_gradients_propagate_through_destinations():
    weights, x = torch.randn(2, 3, 3, 1, requires_grad=True), torch.randn(1, 4, 4)
    transpose, batch = ConvolutionTranspose(weights, stride=2), torch.zeros(2, 2, 7, 7)
    transpose.encode_batch([x, 2 * x], None, batch)
    expected = torch.stack(transpose.encode_batch([x, 2 * x]))
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), weights) for y in (batch, expected)))
