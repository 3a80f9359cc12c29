"""The warps under enable(), and in PyTorch's transforms, compilers and exporters."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from utils.kernel_paths import record_kernels
from utils.warp_cases import compute_with_gradients

import torch_resize as tr

CHANNEL_COUNT = 16
FILL = list(range(CHANNEL_COUNT))
sample_with_aten = partial(F.grid_sample, align_corners=False)


@pytest.fixture(autouse=True)
def _disable_cpu_fallback():
    """Makes enable() handle the small CPU calls of these tests."""
    with record_kernels(["grid_sample_cpu_fallback"]):
        yield


def make_inputs(device, axis_count=2, dtype=torch.float32):
    x = torch.randn(2, CHANNEL_COUNT, *[4, 5, 3][:axis_count], device=device, dtype=dtype)
    return x, torch.randn(2, *[3, 2, 2][:axis_count], axis_count, device=device, dtype=dtype) / 2


class WarpModule(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, grid):
        return self.function(x, grid)


def apply_both_warps(x, grid):
    y = tr.warp_affine(x, grid[:, 0, :, :1].expand(-1, 2, 3), mode="bicubic", fill=FILL)
    return tr.grid_sample(y, grid, padding_mode="reflection")


@pytest.mark.parametrize("axis_count", [2, 3])
@pytest.mark.parametrize("align_corners", [False, True])  # True selects cuDNN in 2-D.
def test_enable_preserves_aten_results_and_strides(device, axis_count, align_corners):
    x, grid = make_inputs(device, axis_count)
    x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    sample = partial(F.grid_sample, align_corners=align_corners)
    expected = compute_with_gradients(sample, x, grid)
    with tr.enable(ops="grid_sample") as override:
        torch.use_deterministic_algorithms(True)
        try:
            actual = compute_with_gradients(sample, x, grid)
        finally:
            torch.use_deterministic_algorithms(False)
    assert_close(actual, expected, check_stride=True)
    assert override.calls == {"grid_sample": (2, 0)}


@pytest.mark.skipif(torch.__version__ < "2.16", reason="PyTorch's formulas need torch 2.16")
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("axis_count", [2, 3])
@pytest.mark.parametrize("grid_requires_grad", [False, True])
def test_enable_preserves_higher_derivatives(grid_requires_grad, axis_count, mode):
    x, grid = make_inputs("cpu", axis_count, torch.float64)
    inputs = [x.requires_grad_(), grid.requires_grad_(grid_requires_grad)]
    sample = partial(sample_with_aten, mode=mode)
    with tr.enable():
        assert torch.autograd.gradcheck(
            sample, inputs, check_forward_ad=True, check_batched_grad=True, fast_mode=True
        )
        assert torch.autograd.gradgradcheck(sample, inputs, fast_mode=True)


@pytest.mark.parametrize("output_mask", [[True, False], [False, False], [False, True]])
@pytest.mark.parametrize("axis_count", [2, 3])
def test_enable_preserves_masked_results_of_backward_op(device, axis_count, output_mask):
    x, grid = make_inputs(device, axis_count)
    backward_op = getattr(torch.ops.aten, f"grid_sampler_{axis_count}d_backward")
    arguments = (sample_with_aten(x, grid), x, grid, 0, 0, False, output_mask)
    expected = backward_op(*arguments)
    with tr.enable() as override:
        assert_close(backward_op(*arguments), expected, rtol=1e-4, atol=1e-4)
    assert override.calls["grid_sample"] == (1, 0)


@pytest.mark.parametrize("axis_count", [2, 3])
@pytest.mark.parametrize("leaf_index", [0, 1])
@pytest.mark.parametrize("sample", [tr.grid_sample, sample_with_aten], ids=["direct", "enable"])
def test_autograd_computes_only_required_gradient(sample, leaf_index, axis_count):
    inputs = make_inputs("cpu", axis_count)
    leaf = inputs[leaf_index].requires_grad_()
    expected = torch.autograd.grad(sample_with_aten(*inputs).sum(), leaf)
    with tr.enable(), torch.autograd.profiler.profile() as profile:
        actual = torch.autograd.grad(sample(*inputs).sum(), leaf)
    assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    op_names = ["torch_resize::warp_input_backward", "torch_resize::warp_grid_backward"]
    assert {event.name for event in profile.function_events} & {*op_names} == {op_names[leaf_index]}


def test_enable_preserves_aten_errors_and_autocast(device):
    x, grid = make_inputs(device)
    with torch.autocast(device, torch.bfloat16):
        expected = sample_with_aten(x.bfloat16(), grid)
        with tr.enable():
            assert_close(sample_with_aten(x.bfloat16(), grid), expected)
        assert tr.grid_sample(x.bfloat16(), grid).dtype == torch.bfloat16
    with tr.enable(), pytest.raises(RuntimeError, match="same batch size"):
        sample_with_aten(x, grid[:1])


def test_enable_overrides_compiled_grid_sample_and_preserves_gradients(device, compiler):
    x, grid = make_inputs(device)
    expected = compute_with_gradients(sample_with_aten, x, grid)
    with tr.enable() as override:
        compiled = torch.compile(WarpModule(sample_with_aten), backend=compiler, fullgraph=True)
        assert_close(compute_with_gradients(compiled, x, grid), expected)
    assert override.calls["grid_sample"][0] > 0


@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
def test_enable_overrides_torchvision_affine_and_preserves_result(device, interpolation):
    transforms = pytest.importorskip("torchvision.transforms.v2")
    mode = transforms.InterpolationMode[interpolation]
    image = torch.rand(CHANNEL_COUNT, 40, 50, device=device)
    transform = partial(transforms.functional.affine, image, 17, [3, -2], 1.2, [5, 0], mode, 0.5)
    expected = transform()
    with tr.enable() as override:
        assert_close(transform(), expected)
    assert override.calls["grid_sample"] == (1, 0)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("name", "axis_count", "mode"),
    [
        ("warp_affine", 2, "bilinear"),
        ("warp_affine", 2, "bicubic"),
        ("warp_affine3d", 3, "nearest"),
    ],
)
def test_enable_overrides_kornia_affine_and_preserves_gradients(
    device, name, axis_count, mode, padding_mode
):
    warp_affine = getattr(pytest.importorskip("kornia.geometry.transform"), name)
    x, _ = make_inputs(device, axis_count, torch.float64)
    matrix = torch.eye(axis_count, axis_count + 1).to(x)
    matrix = matrix + 0.2 * torch.randn(len(x), *matrix.shape).to(x)

    def transform(x, matrix):
        return warp_affine(x, matrix, (6, 7, 4)[:axis_count], mode, padding_mode)

    expected = compute_with_gradients(transform, x, matrix)
    with tr.enable() as override:
        assert_close(compute_with_gradients(transform, x, matrix), expected)
    assert override.calls["grid_sample"] == (2, 0)


@pytest.mark.parametrize("in_dims", [(0, 0), (0, None), (None, 0)])
@pytest.mark.parametrize("sample", [tr.grid_sample, sample_with_aten], ids=["direct", "enable"])
def test_vmap_of_grad_matches_aten(device, sample, in_dims):
    inputs = [
        t if dim is None else torch.stack([t, t / 2, -t])
        for t, dim in zip(make_inputs(device), in_dims, strict=True)
    ]

    def compute_batched(function):
        gradient = torch.func.grad_and_value(lambda *t: function(*t).square().sum(), (0, 1))
        return torch.vmap(gradient, in_dims)(*inputs)

    expected = compute_batched(sample_with_aten)
    with tr.enable():
        assert_close(compute_batched(sample), expected, rtol=1e-4, atol=1e-4)


def test_compile_with_dynamic_shapes_matches_eager(device, compiler):
    compiled = torch.compile(apply_both_warps, backend=compiler, fullgraph=True, dynamic=True)
    for height, width in [(6, 7), (9, 8)]:
        x = torch.randn(4, CHANNEL_COUNT, height, width, device=device)
        grid = torch.randn(4, height + 5, 2, 2, device=device)
        assert_close(
            compute_with_gradients(compiled, x, grid),
            compute_with_gradients(apply_both_warps, x, grid),
        )
    assert compiler.frame_count == 1


def test_compiled_vmap_matches_eager():
    x, grid = (torch.stack([t, t / 2]) for t in make_inputs("cpu"))
    compiled = torch.compile(torch.vmap(tr.grid_sample), backend="aot_eager", fullgraph=True)
    assert_close(
        compute_with_gradients(compiled, x, grid),
        compute_with_gradients(torch.vmap(sample_with_aten), x, grid),
    )


@pytest.mark.parametrize("channels_last", [False, True])
def test_op_passes_opcheck(device, channels_last):
    x, grid = (t.requires_grad_() for t in make_inputs(device))
    options = ([3, 2], "cubic", "periodic", "pixel", "segmented", channels_last)
    results = torch.library.opcheck(torch.ops.torch_resize.warp, (x, grid, None, *options))
    assert set(results.values()) == {"SUCCESS"}


def test_export_preserves_dynamic_lengths():
    x, grid = make_inputs("cpu")
    dynamic = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        WarpModule(apply_both_warps), (x, grid), dynamic_shapes=({2: dynamic}, {1: dynamic})
    )
    x, grid = x.repeat(1, 1, 2, 1), grid.repeat(1, 3, 1, 1)
    assert_close(program.module()(x, grid), apply_both_warps(x, grid))


def apply_exportable_warps(x, grid):
    axis_count = grid.size(-1)
    matrix = torch.eye(axis_count, axis_count + 1) + grid.mean()
    y = tr.warp_affine(x, matrix, fill=FILL)
    options = {"padding_mode": "reflection", "align_corners": True}
    return tr.grid_sample(y, grid, coordinates="displacement", **options) + tr.grid_sample(
        x, grid, "nearest", "border"
    )


@pytest.mark.parametrize("axis_count", [2, 3])
def test_onnx_export_uses_grid_sample(axis_count):
    pytest.importorskip("onnxscript")
    from onnx.reference import ReferenceEvaluator

    x, grid = make_inputs("cpu", axis_count)
    module = WarpModule(apply_exportable_warps).eval()
    model = torch.onnx.export(module, (x, grid), dynamo=True, verbose=False).model_proto
    assert "GridSample" in {node.op_type for node in model.graph.node}
    (actual,) = ReferenceEvaluator(model).run(None, {"x": x.numpy(), "grid": grid.numpy()})
    assert_close(torch.from_numpy(actual), module(x, grid), rtol=1e-4, atol=1e-4)


def test_onnx_export_raises_for_circular_padding():
    pytest.importorskip("onnxscript")
    module = WarpModule(partial(tr.grid_sample, padding_mode="circular")).eval()
    with pytest.raises(torch.onnx.OnnxExporterError, match="GridSample has no periodic padding"):
        torch.onnx.export(module, make_inputs("cpu"), dynamo=True, verbose=False)


def test_cuda_graph_replays_forward_and_backward(gpu):
    x, grid = make_inputs(gpu)
    grad = torch.randn(2, CHANNEL_COUNT, 3, 2, device=gpu)
    run_step = partial(compute_with_gradients, apply_both_warps, x, grid, grad=grad)
    run_step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        actual = run_step()
    grid.normal_()
    graph.replay()
    assert_close(actual, run_step(), rtol=0, atol=0)
