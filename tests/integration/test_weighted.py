"""The weighted modes under autograd, torch.func, compile, export and CUDA graphs."""

import pytest
import torch
from torch import func
from torch.export import Dim

import torch_resize as tr

OPS = torch.ops.torch_resize
ANTIALIAS = {"mode": "cubic", "antialias": True}


@pytest.fixture(params=[tr.resize, tr.resize_backward], ids=["resize", "gradient"])
def resize(request):
    return request.param


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_resample_passes_gradcheck_and_gradgradcheck(device, resize, dtype):
    x = torch.randn(2, 3, 4, dtype=dtype, device=device, requires_grad=True)
    transform_options = {"scale_factor": torch.tensor([1.5, 0.7]), "offset": 1, "fill": 2}
    for function in (
        lambda x: resize(x, (5, 2), **ANTIALIAS),
        lambda x: resize(x, (5, 2), **transform_options),
        lambda x: tr.resize_cat(
            [tr.resize_add(x[:, :2], x, dims=1, **ANTIALIAS), x[..., 1:]],
            dim=0,
            dims=2,
            **ANTIALIAS,
        ),
    ):
        options = {"fast_mode": True, "check_batched_grad": True}
        assert torch.autograd.gradcheck(function, x, check_forward_ad=True, **options)
        assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True, **options)


def test_function_transforms_match_dense_matrix(device, resize):
    matrix = torch.tensor([[1, 0], [0.75, 0.25], [0.25, 0.75], [0, 1]], device=device)
    matrix = matrix if resize is tr.resize else matrix.T
    x = torch.arange(3.0 * matrix.size(1), device=device).view(3, -1)

    def run_resize(x):
        return resize(x, len(matrix))

    assert torch.equal(torch.vmap(run_resize)(x), x @ matrix.T)
    assert torch.equal(func.functionalize(run_resize)(x[0]), matrix @ x[0])
    assert torch.equal(func.jacrev(run_resize)(x[0]), matrix)
    assert torch.equal(func.jacfwd(run_resize)(x[0]), matrix)
    assert torch.equal(
        func.hessian(lambda x: run_resize(x).square().sum())(x[0]), 2 * matrix.T @ matrix
    )
    scales = torch.tensor([[0.5], [1.0], [2.5]], device=device)
    actual = torch.vmap(lambda x, scale: resize(x, 9, scale_factor=scale))(x, scales)
    torch.testing.assert_close(actual, resize(x, [9], scale_factor=scales))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_resample_ops_pass_opcheck(device, memory_format):
    x = torch.randn(2, 3, 5, 4, device=device).to(memory_format=memory_format).requires_grad_()
    map_arguments = (0, [2, 3], [7, 9], [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0] * 2, None, None)
    out = torch.zeros(2, 3, 7, 9, device=device)
    for op, arguments in [
        (OPS.resample, (x, None)),
        (OPS.resample_transpose, (x,)),
        (OPS.resample_into, (x.detach(), out, None)),
        (OPS.resample_transpose_into, (x.detach(), out)),
        (OPS.resample_add, (x, out)),
        (OPS.resample_cat, ([x, out], 1)),
    ]:
        assert set(torch.library.opcheck(op.default, (*arguments, *map_arguments)).values()) == {
            "SUCCESS"
        }


def test_dynamic_shapes_compile_one_graph(device, resize, compiler):
    def run_resizes(x, target):
        upsampled = tr.resize(x, scale_factor=(1.7, 2), mode="lanczos", convention="pillow")
        return tr.resize_add(resize(upsampled, target.shape[2:], **ANTIALIAS), target, mode="area")

    compiled = torch.compile(run_resizes, fullgraph=True, dynamic=True, backend=compiler)
    for lengths, size in [((5, 7), (11, 13)), ((30, 31), (6, 9)), ((8, 8), (8, 8))]:
        x = torch.randn(2, 3, *lengths, device=device, requires_grad=True)
        target = torch.randn(2, 3, *size, device=device)
        actual, expected = compiled(x, target), run_resizes(x, target)
        assert torch.equal(actual, expected)
        assert torch.equal(*(torch.autograd.grad(y, x, target)[0] for y in (actual, expected)))
    assert compiler.frame_count == 1


def test_compiled_autograd_and_out_match_eager(resize, compiler):
    x, out = torch.randn(4, 5, requires_grad=True), torch.zeros(7, 3)
    loss = resize(x, (7, 3), **ANTIALIAS).square().sum()
    (expected,) = torch.autograd.grad(loss, x, retain_graph=True)
    with torch._dynamo.compiled_autograd._enable(torch.compile(fullgraph=True, backend=compiler)):
        loss.backward()
    assert torch.equal(x.grad, expected)
    torch.compile(lambda x: resize(x, (7, 3), out=out), fullgraph=True, backend=compiler)(
        x.detach()
    )
    assert torch.equal(out, resize(x, (7, 3)))


@pytest.mark.parametrize("strict", [False, True])
def test_exported_program_matches_eager(device, strict, tmp_path):
    model, x = (
        tr.nn.Resize(scale_factor=(2, 3), **ANTIALIAS),
        torch.randn(2, 3, 4, 5, device=device),
    )
    shapes = [{0: Dim("batch"), 2: Dim("h"), 3: Dim("w")}]
    program = torch.export.export(model, (x,), dynamic_shapes=shapes, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    new_input = torch.randn(5, 3, 9, 6, device=device)
    assert torch.equal(
        torch.export.load(tmp_path / "model.pt2").module()(new_input), model(new_input)
    )


@pytest.mark.parametrize("rows", [(), (8,)], ids=["one_map", "per_sample"])
def test_cuda_graph_replay_reads_new_values(gpu, resize, rows):
    x = torch.randn(8, 16, 150, 150, device=gpu)
    scale, offset = torch.ones(*rows, 2, device=gpu), torch.zeros(*rows, 2, device=gpu)

    def run_resizes():
        transformed = resize(x, (200, 170), scale_factor=scale, offset=offset, antialias=True)
        return transformed, resize(x, (201, 333), mode="cubic"), resize(x[:1, :1], 9)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = run_resizes()
    for scale_value in (1.3, 0.1, -2.0):
        x.normal_(), scale.fill_(scale_value), offset.uniform_(40, 60)
        graph.replay()
        assert all(map(torch.equal, captured, run_resizes()))
