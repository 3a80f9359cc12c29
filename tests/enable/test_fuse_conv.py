"""enable(fuse_conv=True) folds an upsample into the next convolution in compiled code."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torch_resize as tr
from torch_resize._fused import convolution


@pytest.fixture
def folded_shapes(monkeypatch, compiler):
    """Records the weight shape of each folded convolution. Forces folding at any layer size."""
    weight_shapes, original = [], convolution.convolve_transposed
    monkeypatch.setattr(convolution, "is_fold_profitable", lambda *_: True)
    monkeypatch.setattr(
        convolution,
        "convolve_transposed",
        lambda *arguments: weight_shapes.append(tuple(arguments[1].shape)) or original(*arguments),
    )
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return weight_shapes


def compute_output_and_gradients(model, x):
    y = model(x)
    return y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])


def check_compiled_model(model, x, tolerance=1e-4, **options):
    expected, layers = compute_output_and_gradients(model, x.requires_grad_()), repr(model)
    with tr.enable(fuse_conv=True):
        actual = compute_output_and_gradients(torch.compile(model, fullgraph=True, **options), x)
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        assert (
            actual_tensor.dtype == expected_tensor.dtype
            and (actual_tensor - expected_tensor).norm() < tolerance * expected_tensor.norm()
        )
    assert repr(model) == layers


class ConvsOfEachRank(nn.Module):
    def __init__(self):
        super().__init__()
        self.one = nn.Conv1d(4, 6, 5, padding="same", groups=2)
        self.two = nn.Conv2d(4, 5, 3, bias=False)
        self.three = nn.Conv3d(4, 7, 3, padding=1)
        self.pointwise = nn.Conv2d(4, 8, 1)

    def forward(self, x):
        plane = x[:, :, 0].sin()
        resized_by_size = F.interpolate(plane, [2 * plane.size(2), 3 * plane.size(3)])
        plane.mul_(2)  # This mutation must not affect the input of `self.two`.
        results = [
            self.one(F.interpolate(x[:, :, 0, 0], scale_factor=4)),
            self.two(resized_by_size),
            self.three(
                F.interpolate(x.double(), scale_factor=(1, 2, 2), mode="nearest-exact").to(x.dtype)
            ),
            self.pointwise(F.interpolate(plane, scale_factor=2)),
        ]
        return torch.cat([y.flatten() for y in results])


@pytest.mark.parametrize("dynamic", [False, True])
def test_conv_of_each_rank_is_folded_in_training(device, folded_shapes, dynamic):
    check_compiled_model(
        ConvsOfEachRank().to(device), torch.randn(2, 4, 3, 5, 6, device=device), dynamic=dynamic
    )
    assert {shape[0] for shape in folded_shapes} == {5, 6, 7}


class UnfoldablePatterns(nn.Conv2d):
    def forward(self, x):
        def convolve(upsampled, **options):
            return F.conv2d(upsampled, self.weight, self.bias, **options)

        shared = F.interpolate(x, scale_factor=2)
        results = [
            shared,
            convolve(shared),
            convolve(F.interpolate(x, scale_factor=2), stride=2),
            convolve(F.interpolate(x, scale_factor=2), padding=3),
            # The output length is 3 * 7, but the index map is not a repeat.
            convolve(F.interpolate(x, scale_factor=3.1)),
            convolve(F.interpolate(x, (11, 14))),
            convolve(F.interpolate(x, scale_factor=2, mode="bilinear")),
            convolve(F.interpolate(x, scale_factor=2).flip(2)),
        ]
        return torch.cat([y.flatten() for y in results])


def test_unsupported_patterns_are_not_folded(folded_shapes):
    check_compiled_model(UnfoldablePatterns(2, 2, 3), torch.randn(1, 2, 7, 7))
    assert not folded_shapes


def test_diffusers_upsample_layers_are_folded(folded_shapes):
    pytest.importorskip("diffusers")
    from diffusers.models.autoencoders.autoencoder_kl_wan import WanResample
    from diffusers.models.upsampling import Upsample2D

    check_compiled_model(Upsample2D(6, use_conv=True), torch.randn(1, 6, 5, 5))
    check_compiled_model(
        WanResample(8, "upsample2d").bfloat16(), torch.randn(1, 8, 2, 5, 5).bfloat16(), 0.03
    )
    assert set(folded_shapes) == {(6, 6, 3, 3), (4, 8, 3, 3)}


def test_compile_cache_distinguishes_fuse_conv():
    """Runs with disk caches enabled and with is_fold_profitable() unpatched."""
    model = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(16, 16, 3, padding=1))
    compiled, x = torch.compile(model), torch.randn(1, 16, 32, 32)
    for fuse_conv in (False, True, False, True):
        with tr.enable(fuse_conv=fuse_conv), torch.no_grad():
            compiled(x)
            with torch.profiler.profile(
                activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True
            ) as profile:
                actual = compiled(x)
        (event,) = [event for event in profile.events() if event.name == "aten::convolution"]
        assert event.input_shapes[0][2] == (32 if fuse_conv else 64)
        torch.testing.assert_close(actual, model(x))


def test_non_bool_fuse_conv_raises():
    with pytest.raises(TypeError, match=r"^fuse_conv.*'yes'"):
        tr.enable(fuse_conv="yes")
    assert not tr.is_enabled()
