"""opcheck, torch.compile and compiled autograd."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from utils import oracle
from utils.processes import run_python

import torch_resize as tr
from torch_resize import shape
from torch_resize.compat import onnx

OPS = torch.ops.torch_resize


def make_integer_input(*shape, device, memory_format=torch.contiguous_format):
    return (
        torch.randint(-9, 9, shape, device=device)
        .float()
        .contiguous(memory_format=memory_format)
        .requires_grad_()
    )


def assert_output_and_gradient_equal(compiled, eager, x, *arguments):
    actual, expected = compiled(x, *arguments), eager(x, *arguments)
    assert torch.equal(actual, expected)
    grad = torch.randint_like(expected, -4, 5)
    assert torch.equal(*(torch.autograd.grad(y, x, grad)[0] for y in (actual, expected)))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("tensors", [False, True])
def test_gather_ops_pass_opcheck(device, memory_format, tensors):
    x = make_integer_input(2, 3, 5, 4, device=device, memory_format=memory_format)
    scale = torch.tensor([1.5, 2.0], dtype=torch.float64, device=device) if tensors else None
    map_arguments = (0, [2, 3], [7, 9], [1, 0, 0, 0, 0, 1] * 2, scale, None)
    out = torch.empty(2, 3, 7, 9, device=device)
    one_axis = (0, [0], [7], map_arguments[3][:6], scale[:1] if tensors else None, None)
    for op, arguments in [
        (OPS.gather, (x, None, *map_arguments)),
        (OPS.gather_transpose, (x, *map_arguments)),
        (OPS.gather_into, (x.detach(), out, *map_arguments)),
        (OPS.gather_transpose_into, (x.detach(), out, *map_arguments)),
        (OPS.source_indices, (out, 5, *one_axis)),
        (OPS.gather_fill_into, (x.detach(), out, 2, *map_arguments)),
        (OPS.permute, (x, 0, [1, 3, 0, 2], [], [], None, None)),
        (OPS.permute_transpose, (x, 0, [1, 3, 0, 2], [], [], None, None)),
    ]:
        assert set(torch.library.opcheck(op.default, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 0, 2, 1)])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 3, 1, 1), (1, 1, 4, 5)])
def test_meta_and_fake_strides_match_real(device, resize, shape, order):
    x = torch.empty_permuted(shape, order, device=device).zero_()
    real = resize(x, (6, 7))
    meta = resize(torch.empty_strided(shape, x.stride(), device="meta"), (6, 7))
    with FakeTensorMode() as mode:
        fake = resize(mode.from_tensor(x), (6, 7))
    assert real.stride() == meta.stride() == fake.stride()
    assert fake.device == real.device


def test_resize_compiles_with_fullgraph(device, resize, compiler):
    scale = torch.tensor([1.7, 0.6], device=device)
    options = [
        *({"rounding": rounding, "center_result": False} for rounding in oracle.ROUNDINGS),
        {"rounding": tr.Rounding.round_to_odd, "layout": tr.Layout.NCHW, "align_corners": True},
        {"scale_factor": (0.29, Fraction(7, 3)), "offset": -0.1, "dims": (-2, -1)},
        {"scale_factor": scale, "grad_algorithm": "atomic"},
        {"convention": "tf"},
    ]

    def run_resize(x):
        return torch.stack([resize(x + 1, (11, 22), **option_set) for option_set in options])

    compiled = torch.compile(run_resize, fullgraph=True, backend=compiler)
    assert_output_and_gradient_equal(
        compiled, run_resize, make_integer_input(2, 3, 20, 26, device=device)
    )


def test_compiled_channels_last_with_unit_axes_matches_eager(device, resize, compiler):
    def run_resize(x):
        return resize(x.sum((2, 3), keepdim=True).clone(memory_format=torch.channels_last), 5) * 2

    x = make_integer_input(2, 8, 4, 4, device=device, memory_format=torch.channels_last)
    assert_output_and_gradient_equal(
        torch.compile(run_resize, fullgraph=True, backend=compiler), run_resize, x
    )


def test_compiled_out_and_source_indices_match_eager(device, resize, compiler):
    def run_resize(x, guarded):
        resize(x, (7, 3), out=guarded[:, 1:4])
        return tr.source_indices(x.size(0), 9, device=x.device)

    x, buffers = (
        make_integer_input(5, 6, device=device).detach(),
        torch.zeros(2, 7, 5, device=device),
    )
    compiled = torch.compile(run_resize, fullgraph=True, backend=compiler)
    assert torch.equal(compiled(x, buffers[0]), run_resize(x, buffers[1]))
    assert torch.equal(*buffers)


@pytest.mark.parametrize("size_source", ["size", "shape", "scale_factor"])
def test_dynamic_shapes_compile_one_graph(device, resize, compiler, size_source):
    def run_resize(x, target, size):
        if size_source == "scale_factor":
            y = tr.resize_nearest(x, scale_factor=(1.7, 2))
            return (
                y if resize is tr.resize_nearest else resize(y, x.shape[2:], scale_factor=(1.7, 2))
            )
        return resize(x, size if size_source == "size" else target.shape[2:])

    compiled = torch.compile(run_resize, fullgraph=True, dynamic=True, backend=compiler)
    for lengths, size in [
        ((5, 7), (11, 13)),
        ((10, 4), (20, 8)),
        ((30, 31), (6, 9)),
        ((8, 8), (8, 8)),
    ]:
        target = torch.empty(2, 3, *size, device=device)
        assert_output_and_gradient_equal(
            compiled, run_resize, make_integer_input(2, 3, *lengths, device=device), target, size
        )
    assert compiler.frame_count == 1


def test_compiled_resize_matches_eager_when_scale_factor_changes(compiler):
    def run_resize(x, scale):
        return tr.resize_nearest(x, scale_factor=scale)

    compiled = torch.compile(run_resize, fullgraph=True, dynamic=True, backend=compiler)
    for scale in (0.29, 1.5, 0.29):
        assert torch.equal(compiled(torch.arange(100), scale), run_resize(torch.arange(100), scale))


def test_compiled_gradient_is_deterministic(device, compiler):
    compiled = torch.compile(
        lambda x: tr.resize_nearest(x, (301, 303)), fullgraph=True, backend=compiler
    )
    x, grad = (
        make_integer_input(2, 3, 7, 9, device=device),
        torch.randn(2, 3, 301, 303, device=device),
    )
    expected = tr.resize_nearest_backward(grad, (7, 9))
    for _ in range(100):
        assert torch.equal(torch.autograd.grad(compiled(x), x, grad)[0], expected)


@pytest.mark.parametrize("tensors", [False, True])
def test_compiled_autograd_matches_eager(device, resize, compiler, tensors):
    def compile_backward(graph):
        return torch.compile(graph, fullgraph=True, backend=compiler)

    for n in range(4, 9):
        x = make_integer_input(2, n, n + 1, device=device)
        scale = torch.full((2,), n / 3, device=device) if tensors else None
        loss = resize(x, (2 * n + 1, 5), scale_factor=scale).square().sum()
        (expected,) = torch.autograd.grad(loss, x, retain_graph=True)
        with torch._dynamo.compiled_autograd._enable(compile_backward):
            loss.backward()
        assert torch.equal(x.grad, expected)
    assert 1 <= compiler.frame_count <= 3


def test_compiled_function_transforms_match_eager(device, resize, compiler):
    def run_resize(x):
        gradients = torch.vmap(torch.func.grad(lambda x: resize(x, 7).square().sum()))(x)
        return gradients, torch.func.jvp(lambda x: resize(x, (3, 9)), (x,), (2 * x,))[1]

    x = make_integer_input(3, 4, 5, device=device).detach()
    actual = torch.compile(run_resize, fullgraph=True, backend=compiler)(x)
    torch.testing.assert_close(actual, run_resize(x), rtol=0, atol=0)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.usefixtures("compiler")
def test_inductor_fuses_only_with_pointwise_users(device, memory_format):
    from torch._inductor.utils import run_and_get_code

    def run_fusible(x, y):
        added = tr.resize_add(x, y, align_corners=True).relu()
        added = added + tr.resize_nearest(x, (22, 23), convention="torch")
        return added + tr.resize_nearest(x, (22, 23)) * tr.resize_nearest(
            x, (22, 23), rounding="floor", center_result=False
        )

    def run_unfusible(x, y):
        return tr.resize_nearest(x, (22, 23)), y + tr.resize_nearest(x, (22, 23), offset=3)

    inputs = [
        make_integer_input(2, 8, *size, device=device, memory_format=memory_format).detach()
        for size in ((26, 14), (22, 23))
    ]
    for run, calls in ((run_fusible, 0), (run_unfusible, 2)):
        with torch._inductor.config.patch(fx_graph_cache=False):
            actual, (code,) = run_and_get_code(torch.compile(run, fullgraph=True), *inputs)
        torch.testing.assert_close(actual, run(*inputs), rtol=0, atol=0, check_stride=True)
        assert code.count("= torch.ops.torch_resize.") == calls


NUMBER_CALLS = {
    "resize": lambda x, k: tr.resize_nearest(x, scale_factor=k[0]),
    "offset": lambda x, k: tr.resize_nearest(x, 7, offset=k),
    "scipy": lambda x, k: tr.resize_nearest(x, scale_factor=k, convention="scipy"),
    "interpolate": lambda x, k: tr.interpolate(x[None, None], None, k[0]),
    "pad": lambda x, k: shape.pad(x, 1, 1, value=k[0]),
    "onnx": lambda x, k: onnx.resize(x, scales=k),
    "onnx_list": lambda x, k: onnx.resize(x, scales=[k[0]]),
    "onnx_fill": lambda x, k: onnx.resize(
        x, [-1, 1], None, [5], coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=k[0],
    ),
}  # fmt: skip


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize(
    ("name", "value_type"),
    [
        *itertools.product(NUMBER_CALLS, [list, np.float32, np.float64, np.int64]),
        *itertools.product(["offset", "interpolate", "onnx", "onnx_list"], [torch.tensor]),
    ],
)
def test_compiled_code_reads_scalars_on_each_call(name, value_type):
    run, x = NUMBER_CALLS[name], torch.arange(10.0)
    compiled = torch.compile(run, backend="aot_eager")
    for number in (1.5, 2.7, 3.0):
        assert torch.equal(compiled(x, value_type([number])), run(x, value_type([number])))


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize("dynamic", [None, False, True])
def test_compiled_fill_preserves_sign_of_zero(dynamic):
    def run_resize(x, value):
        return shape.pad(x, 1, 0, value=value)

    compiled = torch.compile(run_resize, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for value in (0.0, -0.0, 1.5, -0.0, 0.0):
        assert repr(compiled(torch.ones(2), value)[0].item()) == repr(value)


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: tr.interpolate(x, scale_factor=2),
        lambda x: tr.resize_nearest_backward(x, 3),
        lambda x: tr.resize_add(x[..., :2], x),
        lambda x: tr.resize_cat([x, x[..., :2]]),
        lambda x: shape.pad(x, 1, 2, "reflect", dims=(2, 3)),
        lambda x: shape.tile(x, [1, 1, 2, 2]),
        lambda x: shape.reverse(x, [0, 3]),
        lambda x: shape.space_to_depth(x, 2, pixel_shuffle_order=True),
    ],
)
def test_data_dependent_batch_size_compiles(function, memory_format):
    def run_resize(x, mask):
        return function(x[mask][:, :1]) + 1, function(x[mask]) + 1

    x = make_integer_input(4, 3, 4, 6, device="cpu", memory_format=memory_format).detach()
    compiled = torch.compile(run_resize, fullgraph=True, backend="aot_eager")
    for mask in ([True, False, True, True], [False] * 4):
        mask = torch.tensor(mask)
        torch.testing.assert_close(compiled(x, mask), run_resize(x, mask), rtol=0, atol=0)


def test_inductor_lowerings_load_automatically_and_set_cache_key_tag():
    script = """
import torch, torch_resize as tr
from torch._inductor.utils import run_and_get_code
tag = torch.compiler.config.cache_key_tag
torch.compiler.config.cache_key_tag = "mine"
run = torch.compile(lambda x: tr.resize_nearest(x, 8).relu(), fullgraph=True)
with torch._functorch.config.patch(enable_autograd_cache=False):
    _, (code,) = run_and_get_code(run, torch.ones(2, 3, 4, 4))
print("= torch.ops.torch_resize." in code, tr.__version__ in tag)
print(torch.compiler.config.cache_key_tag == "mine" + tag)
"""
    assert run_python("-c", script).split() == ["False", "True", "True"]
