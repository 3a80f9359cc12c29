"""enable() under PyTorch's modes, transforms, compiler and exporters."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._functorch.aot_autograd import aot_export_module
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import checkpoint
from utils.op_log import has_torch_resize_grad_fn, record_ops
from utils.processes import run_python
from utils.torchscript import HAS_TORCHSCRIPT, needs_torchscript

import torch_resize as tr

FORWARD, BACKWARD = {"gather", "resample"}, {"gather_transpose", "resample_transpose"}


class OverriddenOps(nn.Module):
    def forward(self, x):
        x = F.interpolate(x.sin(), scale_factor=1.5, mode="bilinear")
        x = F.pad(x.sin(), [2, 1, 0, 1], "replicate")
        x = F.interpolate(x, size=[x.size(2) + 3, 2 * x.size(3)])
        x = F.interpolate(F.pad(x, [1, 1, 1, 1], "reflect"), scale_factor=2.0, mode="bicubic")
        return F.pixel_shuffle(F.adaptive_avg_pool2d(x, [5, 7]).sin(), 2)


def make_input(device="cpu", height=6, width=10):
    return torch.randn(2, 4, height, width, device=device, dtype=torch.float64).requires_grad_()


def compute_output_and_gradient(function, x):
    y = function(x)
    return y, *torch.autograd.grad(y.square().sum(), x)


def assert_overridden_and_correct(function, x):
    """PyTorch's float64 results are the reference."""
    expected = compute_output_and_gradient(OverriddenOps(), x.cpu())
    with tr.enable(), record_ops() as log:
        actual = compute_output_and_gradient(function, x)
    torch.testing.assert_close(actual, expected, check_device=False)
    assert set(log) == FORWARD | BACKWARD
    assert log.count("resample_transpose") == log.count("gather_transpose") == 3


def test_enable_applies_to_other_threads(device):
    with tr.enable() as override, ThreadPoolExecutor(4) as pool:
        resize_by_scale = partial(F.interpolate, make_input(device), None, mode="bicubic")
        assert all(
            map(
                has_torch_resize_grad_fn, pool.map(resize_by_scale, [1 + k / 16 for k in range(40)])
            )
        )
    assert override.calls["interpolate"] == (40, 0)


def save_all_outputs(*arguments, **keywords):
    return checkpoint.CheckpointPolicy.MUST_SAVE


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"context_fn": partial(checkpoint.create_selective_checkpoint_contexts, save_all_outputs)},
        {"context_fn": partial(checkpoint.create_selective_checkpoint_contexts, [])},
    ],
    ids=["plain", "saves_all", "saves_none"],
)
def test_enable_applies_under_checkpoint(device, options):
    run = partial(checkpoint.checkpoint, OverriddenOps(), use_reentrant=False, **options)
    assert_overridden_and_correct(run, make_input(device))


def test_enable_applies_in_inference_mode(device):
    x = make_input(device)
    with tr.enable() as override, torch.inference_mode():
        torch.testing.assert_close(OverriddenOps()(x.clone()), OverriddenOps()(x))
    assert override.calls["interpolate"] == (6, 0) and override.calls["pad"] == (4, 0)


def test_enable_applies_to_compiled_code_in_inference_mode(device):
    x = make_input(device).detach()
    expected = OverriddenOps()(x.cpu())
    with tr.enable(), torch.inference_mode():
        compiled = torch.compile(OverriddenOps(), fullgraph=True)
        compiled(x)
        with record_ops() as log:
            actual = compiled(x)
    torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-4, atol=1e-4)
    assert sorted(log) == ["gather"] * 3 + ["resample"] * 3


def test_enable_applies_under_function_transforms(device):
    def compute_loss(x):
        return OverriddenOps()(x).square().sum()

    def apply_transforms(x):
        batch = torch.stack([x, x + 1], 1)
        per_sample_gradients = torch.vmap(torch.func.grad(compute_loss), 1)(batch)
        outputs = torch.vmap(OverriddenOps(), 1)(batch)
        return (
            per_sample_gradients,
            outputs,
            torch.func.jvp(torch.func.grad(compute_loss), (x,), (x,)),
        )

    x = make_input(device).detach()
    expected = apply_transforms(x.cpu())
    with tr.enable(), record_ops() as log:
        torch.testing.assert_close(apply_transforms(x), expected, check_device=False)
    assert set(log) == FORWARD | BACKWARD


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@needs_torchscript
def test_enable_applies_to_previously_run_torchscript(device):
    x, scripted = make_input(device), torch.jit.script(OverriddenOps())
    for _ in range(3):
        scripted(x)
    assert_overridden_and_correct(scripted, x)


@pytest.mark.parametrize(
    "call",
    [
        *(partial(F.interpolate, size=7, mode=m) for m in ("bilinear", "bicubic", "area")),
        partial(F.interpolate, size=3, mode="bilinear", antialias=True),
        lambda x: F.interpolate(x[0], 7, mode="linear"),
        lambda x: F.interpolate(x[None], 7, mode="trilinear"),
        lambda x: F.adaptive_avg_pool3d(x, 2),
        *(partial(F.pad, pad=[1] * 4, mode=m) for m in ("reflect", "replicate", "circular")),
        lambda x: F.pad(x, [1] * 6, "reflect"),
    ],
)
def test_autocast_dtype_matches_pytorch(device, call):
    x = make_input(device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        try:
            expected = call(x).dtype
        except NotImplementedError:  # PyTorch has no bfloat16 kernel for this call.
            expected = x.dtype
        with tr.enable():
            assert has_torch_resize_grad_fn(call(x)) and call(x).dtype == expected


@pytest.mark.parametrize("deterministic", [False, True])
def test_compiled_code_uses_current_enabled_state(device, deterministic, request):
    """Disk caches are enabled, so restoring an earlier enable() state loads its cached code."""
    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    # Even without enable(), torch 2.11 graph-breaks at a deterministic replicate pad on CUDA.
    fullgraph = not (deterministic and device == "cuda")
    compiled, x = torch.compile(OverriddenOps(), fullgraph=fullgraph), make_input(device)
    expected = compute_output_and_gradient(OverriddenOps(), x.cpu())
    for enabled in (True,) if deterministic else (False, True, False, True):
        torch.use_deterministic_algorithms(deterministic)
        with tr.enable() if enabled else contextlib.nullcontext():
            compute_output_and_gradient(compiled, x)
            with record_ops() as log:
                actual = compute_output_and_gradient(compiled, x)
        torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-4, atol=1e-4)
        assert log.count("resample_transpose") == 3 * enabled
        assert log.count("gather_transpose") == 3 * enabled


def test_cache_key_tag_is_set_in_each_compiling_thread():
    tags = []

    def record_cache_tag(graph, inputs):
        tags.append("+enabled(" in torch.compiler.config.cache_key_tag)
        return graph

    compiled = torch.compile(OverriddenOps(), backend=record_cache_tag)
    # Without a GPU, torch 2.11 crashes in later compilations if the first thread to compile ends.
    compiled(make_input())
    with ThreadPoolExecutor(1) as pool:
        with tr.enable():
            pool.submit(compiled, make_input()).result()
        torch.compiler.reset()
        pool.submit(compiled, make_input()).result()
    assert tags == [False, True, False]


@pytest.mark.parametrize("dtype", [torch.float64, torch.uint8], ids=["handled", "fallback"])
def test_dynamic_shapes_compile_one_graph(dtype):
    from torch._dynamo.testing import CompileCounterWithBackend

    function = OverriddenOps() if dtype.is_floating_point else nn.ReplicationPad2d(2)
    counter = CompileCounterWithBackend("aot_eager")
    with tr.enable() as override:
        compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)
        inputs = [make_input("cpu", *size).detach().abs().to(dtype) for size in ((6, 10), (9, 13))]
        actual = [compiled(x) for x in inputs]
        assert counter.frame_count == 1
        assert (
            override.calls["interpolate"] == override.calls["pad"] == (0, 0)
        )  # Tracing is not counted.
        torch.testing.assert_close(actual, [function(x) for x in inputs])


@pytest.mark.parametrize("strict", [False, True])
def test_export_records_aten_ops(strict):
    def export_targets():
        shapes = [{2: torch.export.Dim.DYNAMIC}]
        x = make_input().detach().float()
        program = torch.export.export(OverriddenOps(), (x,), dynamic_shapes=shapes, strict=strict)
        return [
            [node.target for node in p.graph.nodes] for p in (program, program.run_decompositions())
        ]

    expected = export_targets()
    with tr.enable():
        assert export_targets() == expected


def test_make_fx_and_aot_export_record_aten_ops():
    class Mapped(nn.Module):
        def forward(self, x):
            return (torch.vmap(OverriddenOps())(x),)

    x = make_input().detach().float()[None]
    with tr.enable():
        graphs = [
            torch.export.export(Mapped(), (x,)).run_decompositions().graph,
            aot_export_module(Mapped(), (x,), trace_joint=False)[0].graph,
            make_fx(OverriddenOps())(x[0]).graph,
        ]
    assert not [graph for graph in graphs if "torch_resize" in str(graph)]


@pytest.mark.skipif(torch.__version__ < "2.14", reason="PyTorch cannot compile this itself")
def test_pad_compiles_with_data_dependent_length():
    def pad_positive_values(x):
        return F.pad(x[x > 0][None], [1, 1], "reflect")

    x = torch.tensor([1.0, -1, 2, 3])
    with tr.enable(), torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert torch.compile(pad_positive_values, fullgraph=True, backend="aot_eager")(
            x
        ).tolist() == [[2, 1, 2, 3, 2]]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_saved_programs_load_without_torch_resize(tmp_path):
    x = make_input().detach().float()
    with tr.enable():
        program = torch.export.export(OverriddenOps(), (x,))
        torch.export.save(program, tmp_path / "program.pt2")
        torch._inductor.aoti_compile_and_package(program, package_path=f"{tmp_path}/package.pt2")
        if HAS_TORCHSCRIPT:
            torch.jit.trace(OverriddenOps(), x).save(tmp_path / "traced.pt")
        torch.save((x, OverriddenOps()(x)), tmp_path / "data.pt")
    script = f"""
import os, sys, torch, torch._inductor.codecache
os.chdir({str(tmp_path)!r})
x, y = torch.load("data.pt")
for model in (
    torch.export.load("program.pt2").module(),
    torch._inductor.aoti_load_package("package.pt2"),
    *([torch.jit.load("traced.pt")] if {HAS_TORCHSCRIPT} else []),
):
    torch.testing.assert_close(model(x), y, rtol=1e-4, atol=1e-4)
print("torch_resize" in sys.modules)
"""
    assert run_python("-c", script) == "False\n"


def test_enable_does_not_change_onnx_export():
    pytest.importorskip("onnxscript")
    model = nn.Sequential(nn.Upsample(None, 2, "bilinear"), nn.ReflectionPad2d(1), nn.Upsample(9))
    with tr.enable():
        exported = torch.onnx.export(model.eval(), (torch.ones(1, 2, 3, 4),))
    assert [node.op_type for node in exported.model_proto.graph.node] == ["Resize", "Pad", "Resize"]
