"""The replacements for F.interpolate and nn.Upsample."""

import copy
import inspect
import itertools
import pickle
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from utils.op_log import has_torch_resize_grad_fn

import torch_resize as tr


def test_signatures_match_pytorch():
    for actual_fn, reference in ((tr.interpolate, F.interpolate), (tr.nn.Upsample, nn.Upsample)):
        a, b = (inspect.signature(f).parameters.values() for f in (actual_fn, reference))
        assert [(p.name, p.default) for p in a] == [(p.name, p.default) for p in b]


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("shape", [(2, 3, 7), (2, 3, 7, 10), (0, 3, 7, 10), (2, 3, 5, 7, 10)])
def test_nearest_values_and_strides_match_pytorch(device, shape, mode):
    x = torch.randn(shape, device=device)
    layouts = [x, x.movedim(1, -1).contiguous().movedim(-1, 1), x.mT.contiguous().mT, x[..., 1:]]
    for x in layouts[: None if shape[0] else 1]:
        for size_options in (
            {"size": 13},
            {"size": torch.tensor([13])},
            {"size": list(range(9, 7 + len(shape)))},
            {"scale_factor": 2},
            {"scale_factor": 1.7},
            {"scale_factor": (0.6,) * (len(shape) - 2), "recompute_scale_factor": True},
        ):
            actual, expected = (
                tr.interpolate(x, mode=mode, **size_options),
                F.interpolate(x, mode=mode, **size_options),
            )
            assert torch.equal(actual, expected)
            assert actual.stride() == expected.stride()


def test_permuted_image_strides_match_pytorch():
    image = torch.randn(4, 5, 3).permute(2, 0, 1)[None]
    assert tr.interpolate(image, (6, 7)).stride() == F.interpolate(image, (6, 7)).stride()


def test_output_memory_format_matches_pytorch(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape = [rng.choice([1, 2, 3]) for _ in range(rng.randint(3, 5))]
        x = torch.empty_permuted(shape, rng.sample(range(len(shape)), len(shape))).zero_()
        x = x.expand([rng.choice([1, 1, 2]) if n == 1 else n for n in shape])
        actual, expected = tr.interpolate(x, 4), F.interpolate(x, 4)
        assert actual.is_contiguous() == expected.is_contiguous(), (x.shape, x.stride())
        assert actual.is_contiguous() or actual.movedim(1, -1).is_contiguous()


@pytest.mark.parametrize(
    ("scalar_type", "recompute"),
    [
        *itertools.product([float, np.float16, np.float32, np.float64], [None, True]),
        (torch.tensor, True),
    ],
)
def test_output_shape_matches_pytorch_for_each_scale_type(scalar_type, recompute):
    x = torch.ones(1, 1, 10, 100)
    for factor in (0.7, 0.29, 1.3, 2.0):
        for scale_factor in (scalar_type(factor), (scalar_type(factor), scalar_type(1.5))):
            size_options = {"scale_factor": scale_factor, "recompute_scale_factor": recompute}
            assert (
                tr.interpolate(x, **size_options).shape == F.interpolate(x, **size_options).shape
            ), scale_factor


@pytest.mark.filterwarnings("ignore:.*quantize")
@pytest.mark.skipif(not hasattr(torch, "quantize_per_tensor"), reason="torch has dropped it")
def test_converted_module_supports_quantized_input():
    x = torch.quantize_per_tensor(torch.rand(1, 2, 3, 3), 0.1, 0, torch.quint8)
    assert torch.equal(tr.convert(nn.Upsample(5))(x), F.interpolate(x, 5))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"size": 4, "scale_factor": 2},
        {"size": 4, "align_corners": False},
        {"size": 4, "antialias": True},
        {"size": 4, "recompute_scale_factor": True},
        {"size": (4, 4, 4)},
        {"scale_factor": (2,)},
    ],
)
def test_invalid_arguments_raise_as_in_pytorch(arguments):
    for function in (F.interpolate, tr.interpolate):
        with pytest.raises(ValueError, match=r"size|scale_factor|align_corners|alias"):
            function(torch.ones(1, 1, 2, 2), **arguments)


def make_decoder():
    return nn.Sequential(
        nn.Conv2d(2, 3, 1),
        nn.Upsample(scale_factor=2),
        nn.Sequential(nn.UpsamplingNearest2d((11, 13)), nn.Conv2d(3, 3, 1)),
        nn.Upsample(scale_factor=1.5, mode="nearest-exact"),
        nn.Upsample(scale_factor=2, mode="bilinear"),
    )


def test_convert_preserves_outputs_hooks_and_state_dict(device, compiler):
    model, x = make_decoder().to(device), torch.randn(2, 2, 4, 5, device=device)
    expected, keys, hook_results = model(x), list(model.state_dict()), []
    hook = model[1].register_forward_hook(
        lambda module, inputs, output: hook_results.append(has_torch_resize_grad_fn(output))
    )
    assert tr.convert(model) is model
    assert all(isinstance(m, tr.nn.Upsample) for m in (model[1], model[2][0], *model[3:]))
    assert isinstance(model[2][0], nn.UpsamplingNearest2d)
    assert list(model.state_dict()) == keys
    converted = model(x)
    torch.testing.assert_close(converted, expected)
    assert hook_results == [True]
    hook.remove()
    for variant in (
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        torch.fx.symbolic_trace(model),
    ):
        assert torch.equal(variant(x), converted)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=compiler)
    torch.testing.assert_close(compiled(x), expected, rtol=1e-2, atol=1e-2)


def test_convert_accepts_root_module_and_skips_subclasses():
    class Custom(nn.Upsample):
        pass

    assert type(tr.convert(nn.Upsample(4))) is tr.nn.Upsample
    assert type(tr.convert(Custom(4))) is Custom
    with pytest.raises(TypeError, match=r"model.*dict"):
        tr.convert({})


def test_resize_nearest_module_matches_function(compiler):
    options = {"scale_factor": 1.5, "layout": tr.Layout.HWC, "rounding": tr.Rounding.ceil}
    module, x = tr.nn.ResizeNearest(**options), torch.randn(4, 6, 3)
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend=compiler)
    for variant in (module, pickle.loads(pickle.dumps(module)), compiled):
        assert torch.equal(variant(x), tr.resize_nearest(x, **options))
    assert repr(tr.nn.ResizeNearest(8, dims=0)) == "ResizeNearest(size=8, dims=0)"
