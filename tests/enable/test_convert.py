"""convert(), revert(), and the fallback of drop-in functions on unsupported inputs."""

import copy
import io
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from utils.op_log import has_torch_resize_grad_fn
from utils.processes import run_python
from utils.torchscript import needs_torchscript

import torch_resize as tr

pytestmark = pytest.mark.filterwarnings("ignore:.*(torch.jit|TorchScript|will be removed)")


def make_decoder():
    return nn.Sequential(
        nn.Upsample(scale_factor=2),
        nn.Conv2d(3, 4, 3, padding=1),
        nn.UpsamplingBilinear2d(scale_factor=1.5),
        nn.Upsample(scale_factor=2, mode="bicubic"),
    ).eval()


@pytest.fixture
def x():
    return torch.randn(2, 3, 4, 6)


def test_convert_replaces_every_mode(x):
    model = tr.convert(make_decoder())
    assert all(has_torch_resize_grad_fn(model[k](x.requires_grad_())) for k in (0, 2, 3))


@needs_torchscript
def test_script_and_trace_record_aten_ops(x):
    model = make_decoder()
    expected, larger = model(x), torch.randn(1, 3, 6, 8)
    expected_larger = model(larger)
    tr.convert(model)
    for variant in (torch.jit.script(model), torch.jit.trace(model, x)):
        assert torch.equal(variant(x), expected) and torch.equal(variant(larger), expected_larger)
        assert "torch_resize::" not in str(variant.inlined_graph)


@pytest.mark.parametrize("dynamo", [pytest.param(False, marks=needs_torchscript), True])
def test_convert_does_not_change_onnx_export(x, dynamo):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxscript")

    def export_op_types(model):
        if dynamo:
            shapes = [{2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}]
            proto = torch.onnx.export(model, (x,), dynamic_shapes=shapes).model_proto
        else:
            torch.onnx.export(model, (x,), file := io.BytesIO(), dynamo=False)
            proto = onnx.load_from_string(file.getvalue())
        return [node.op_type for node in proto.graph.node if node.op_type != "Constant"]

    converted = tr.convert(make_decoder())
    assert export_op_types(converted) == ["Resize", "Conv", "Resize", "Resize"]


def test_revert_restores_original_modules(x):
    model = make_decoder()
    modules, text, expected = list(model), repr(model), model(x)
    attributes = [set(vars(module)) for module in model]
    tr.convert(model)
    for variant in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model):
        assert tr.revert(variant) is variant
        assert repr(variant) == text and torch.equal(variant(x), expected)
        assert b"torch_resize" not in pickle.dumps(variant)
    assert list(model) == modules and [set(vars(module)) for module in model] == attributes


def test_revert_skips_modules_constructed_as_fused():
    model = nn.Sequential(nn.Identity(), tr.nn.UpsampleConv2d(3, 3, 3))
    assert type(tr.revert(model)[1]) is tr.nn.UpsampleConv2d
    with pytest.raises(TypeError, match=r"model.*dict"):
        tr.revert({})


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_interpolate_calls_subclass_torch_function(mode):
    class Handler(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            if func is F.interpolate:
                return "handled"
            return super().__torch_function__(func, types, args, kwargs)

    x = torch.ones(1, 1, 2, 2).as_subclass(Handler)
    assert tr.interpolate(x, 4, mode=mode) == "handled"
    assert tr.interpolate(x.long(), 4).shape == (1, 1, 4, 4)  # PyTorch has no int64 kernel.


def test_unsupported_devices_fall_back_to_aten():
    script = """
import contextlib, copy, torch, torch._lazy.ts_backend, torch_resize as tr
from torch import nn
torch._lazy.ts_backend.init()
model = nn.Sequential(nn.Upsample(None, 2), nn.Conv2d(3, 3, 3), nn.Upsample(5, mode="bilinear"))
x = torch.randn(1, 3, 4, 4)
for prepare, scope in ((tr.convert, contextlib.nullcontext), (copy.copy, tr.enable)):
    model_copy = prepare(copy.deepcopy(model))
    with scope():
        torch.testing.assert_close(model_copy.to("lazy")(x.to("lazy")).cpu(), model(x))
print(tr.interpolate(x.to("lazy"), 8).device.type)
"""
    assert run_python("-c", script) == "lazy\n"
