"""Function transforms, forward mode, tracers and the modes of autograd."""

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint
from utils.torchscript import needs_torchscript

import torch_resize as tr
from torch_resize import shape
from torch_resize.compat import onnx

# The nearest resize from length 3 to length 5, as a matrix.
UPSAMPLE_MATRIX = torch.eye(3)[[0, 0, 1, 2, 2]]


@pytest.fixture
def linear_map(resize, device):
    """Returns a linear function of a vector, and its matrix."""
    matrix = (UPSAMPLE_MATRIX if resize is tr.resize_nearest else UPSAMPLE_MATRIX.T).to(device)
    return (lambda x: resize(x, matrix.size(0))), matrix


def test_derivatives_match_dense_matrix(linear_map):
    function, matrix = linear_map
    x, tangent = torch.randint(-5, 5, (2, matrix.size(1))).to(matrix)

    def compute_loss(x):
        return function(x).square().sum()

    assert torch.equal(func.grad(compute_loss)(x), 2 * matrix.T @ matrix @ x)
    assert torch.equal(func.jvp(function, (x,), (tangent,))[1], matrix @ tangent)
    assert torch.equal(func.jacrev(function)(x), matrix)
    assert torch.equal(func.jacfwd(function)(x), matrix)
    assert torch.equal(func.hessian(compute_loss)(x), 2 * matrix.T @ matrix)
    assert torch.equal(func.jacfwd(func.jacfwd(compute_loss))(x), 2 * matrix.T @ matrix)
    assert torch.equal(torch.autograd.functional.jacobian(function, x, vectorize=True), matrix)
    assert torch.equal(func.functionalize(function)(x), matrix @ x)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, tangent)
        assert torch.equal(forward_ad.unpack_dual(function(dual)).tangent, matrix @ tangent)
        with pytest.raises(RuntimeError, match="out="):
            tr.resize_nearest(dual, 2, out=x.new_empty(2))


@pytest.mark.parametrize("in_dim", [0, 1, 2, -1])
def test_vmap_dispatches_one_batched_call(device, resize, in_dim):
    x = torch.randint(9, (3, 4, 5, 6), device=device).float()
    expected = torch.stack([resize(sample, (7, 2), dims=(0, 2)) for sample in x.unbind(in_dim)])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        actual = torch.vmap(lambda x: resize(x, (7, 2), dims=(0, 2)), in_dim)(x)
    assert torch.equal(actual, expected)
    assert sum(event.name.startswith("torch_resize::") for event in profile.events()) <= 2


def test_nested_vmap_on_eight_axes_matches_loop(device, resize):
    x = torch.randint(9, (2,) * 10, device=device)
    actual = torch.vmap(torch.vmap(lambda x: resize(x, (3, 4)), 1))(x)
    assert torch.equal(
        actual, torch.stack([torch.stack([resize(b, (3, 4)) for b in a.unbind(1)]) for a in x])
    )


def test_vmap_over_scales_matches_loop(device, resize):
    x, scales = torch.arange(6.0, device=device), torch.tensor([[0.5], [1.0], [2.5]], device=device)
    for function in (
        lambda scale: resize(x, 9, scale_factor=scale),
        lambda scale: tr.source_indices(6, 9, scale_factor=scale),
        lambda scale: func.grad(lambda x: resize(x, 9, scale_factor=scale).square().sum())(x),
    ):
        assert torch.equal(torch.vmap(function)(scales), torch.stack([function(s) for s in scales]))
    with pytest.raises(RuntimeError, match=r"out=.*vmap"):
        torch.vmap(lambda scale: resize(scale, 6, out=x))(scales)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_preserves_gradient(linear_map, reentrant):
    function, matrix = linear_map
    x = torch.ones_like(matrix[0], requires_grad=True)
    checkpoint(lambda x: function(x * x).square(), x, use_reentrant=reentrant).sum().backward()
    assert torch.equal(x.grad, 4 * matrix.T @ matrix @ x)


def test_inference_mode_returns_inference_tensor(linear_map):
    function, matrix = linear_map
    x = torch.ones_like(matrix[0], requires_grad=True)
    with torch.inference_mode():
        y = function(x)
        tr.resize_nearest(torch.zeros_like(x), len(y), out=y)
    assert y.is_inference()
    assert not y.requires_grad
    assert not y.any()


def test_conjugate_and_negative_views_are_supported(device, resize):
    x = torch.randint(9, (4, 5), device=device) + 1j * torch.randint(9, (4, 5), device=device)
    expected = resize(x, 7)
    assert torch.equal(resize(x.conj(), 7), expected.conj())
    assert x.conj().imag.is_neg()
    assert torch.equal(resize(x.conj().imag, 7), -expected.imag)
    out = torch.empty_like(expected).conj()
    assert torch.equal(resize(x, 7, out=out), expected)
    assert torch.equal(resize(x.real, 7, out=out.imag), expected.real)


def test_traced_graphs_support_other_shapes(device, resize):
    def resize_and_add(x, target):
        return resize(x, target.shape[-2:], rounding=tr.Rounding.ceil) + target

    example_inputs = [torch.ones(2, 4, 5, device=device), torch.ones(2, 6, 7, device=device)]
    new_inputs = [
        torch.randint(9, (3, 9, 8), device=device).float(),
        torch.ones(3, 5, 11, device=device),
    ]
    for traced in (
        torch.fx.symbolic_trace(resize_and_add),
        make_fx(resize_and_add, tracing_mode="symbolic")(*example_inputs),
    ):
        assert torch.equal(traced(*new_inputs), resize_and_add(*new_inputs))


def test_fx_trace_supports_constant_input():
    constant, x = torch.randn(2, 3), torch.randn(4, 5)
    for run in (
        lambda x: tr.resize_add(constant, x),
        lambda x: tr.resize_nearest(constant, x.shape),
        lambda x: tr.resize_nearest(constant, (x.size(0), 7)),
        lambda x: tr.resize_nearest(constant, scale_factor=x.size(0)),
    ):
        assert torch.equal(torch.fx.symbolic_trace(run)(x), run(x))


@pytest.mark.parametrize("function", [tr.resize_nearest, tr.interpolate])
def test_vmap_matches_loop_for_any_layout(function):
    def run_resize(x):
        return function(x, (6, 7))

    channels_last_batch = torch.randn(2, 2, 4, 5, 6).permute(0, 1, 4, 2, 3)
    for batch in (
        channels_last_batch,
        channels_last_batch.contiguous().mT,
        channels_last_batch[..., ::2],
    ):
        for f in (run_resize, torch.func.grad(lambda x: run_resize(x).sum())):
            assert torch.equal(torch.vmap(f)(batch), torch.stack([f(x) for x in batch]))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@needs_torchscript
def test_jit_trace_warns_about_static_sizes():
    x = torch.randn(4, 5)
    for run in (
        lambda x: tr.resize_nearest(x, scale_factor=2),
        lambda x: tr.resize_nearest_backward(x, x.size(1)),
        lambda x: tr.resize_cat([x, x[:2]]),
    ):
        with pytest.warns(torch.jit.TracerWarning):
            traced = torch.jit.trace(run, torch.ones(4, 5))
        assert torch.equal(traced(x), run(x))


def test_output_preserves_tensor_subclass(resize):
    class Mask(torch.Tensor):
        pass

    assert type(resize(torch.ones(3).as_subclass(Mask), 5)) is Mask


REVERSED_BOUNDS = ([0, 2], [2, 0], [1, -1])
LINEAR_CALLS = {
    "cat": lambda x: tr.resize_cat([x, x[:1, :2]]),
    "add": lambda x: tr.resize_add(x[:1, :2], x),
    "pad_to_empty": lambda x: torch.cat([shape.pad(x, [0, -1], [0, -2]), x], 1),
    "pad_from_empty": lambda x: shape.pad(x[:, :0], 1, 1),
    "tile_to_empty": lambda x: torch.cat([shape.tile(x, [0, 1]), x]),
    "onnx_to_empty": lambda x: torch.cat([onnx.resize(x, scales=[1, 0.1]), x], 1),
    "crop_and_wrap": lambda x: shape.pad(x, -1, 2, "anti_periodic"),
    "slice": lambda x: shape.strided_slice(x, *REVERSED_BOUNDS),
    "slice_gradient": lambda x: shape.slice_gradient(x[:, :2], (2, 3), *REVERSED_BOUNDS),
    "slice_update": lambda x: shape.slice_update(torch.zeros(2, 3), x[:, :2], *REVERSED_BOUNDS),
    "blocks": lambda x: shape.space_to_batch(x, [0], [2], batch_dim=1),
    "interleave": lambda x: shape.concat([x, x], 1, interleave=True),
}


@pytest.mark.parametrize("name", LINEAR_CALLS)
def test_all_jacobian_methods_match_reference(name):
    function, x = LINEAR_CALLS[name], torch.ones(2, 3)
    expected = torch.stack([function(unit) for unit in torch.eye(6).view(6, 2, 3)], -1)
    expected = expected.unflatten(-1, (2, 3))
    for strategy in ("reverse-mode", "forward-mode"):
        actual = torch.autograd.functional.jacobian(function, x, vectorize=True, strategy=strategy)
        assert torch.equal(actual, expected), strategy
    assert torch.equal(func.jacrev(function)(x), expected)
    assert torch.equal(func.jacfwd(function)(x), expected)


@pytest.mark.parametrize(
    "function",
    [lambda x: shape.pad(x, [0, -1], [0, -2]), lambda x: onnx.resize(x, scales=[1, 0.1])],
)
def test_empty_output_is_differentiable(function):
    x = torch.ones(2, 3, requires_grad=True)
    (grads,) = torch.autograd.grad(function(x), x, torch.ones(4, 2, 0), is_grads_batched=True)
    assert torch.equal(grads, torch.zeros(4, 2, 3))
