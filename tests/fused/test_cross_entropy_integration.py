"""resize_cross_entropy under autocast, torch.func, compile, export and CUDA graphs."""

import pickle

import pytest
import torch
import torch.nn.functional as F
from utils.cross_entropy import (
    compute_loss_and_gradient,
    compute_second_derivative,
    compute_unfused_loss,
    make_batch,
)

import torch_resize as tr


def test_autocast_does_not_change_loss(device):
    logits, target = make_batch((2, 5, 4, 4), (9, 9), device, torch.bfloat16)
    for mode in ("linear", "cubic"):
        with torch.autocast(device, torch.bfloat16):
            actual = tr.resize_cross_entropy(logits, target, mode=mode)
        assert torch.equal(actual, tr.resize_cross_entropy(logits, target, mode=mode))
        assert actual.dtype == torch.float32


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_loss_matches_eager(device, compiler, dynamic):
    module = tr.nn.ResizeCrossEntropyLoss(torch.rand(5), label_smoothing=0.1).to(device)
    compiled = torch.compile(module, backend=compiler, fullgraph=True, dynamic=dynamic)
    graph_counts = []
    for length_increment in range(1 + 2 * dynamic):
        logits, target = make_batch(
            (2, 5, 6 + length_increment, 9), (20, 31 + length_increment), device
        )
        actual = compute_loss_and_gradient(lambda x, t=target: compiled(x, t), logits)
        assert all(
            map(
                torch.equal,
                actual,
                compute_loss_and_gradient(lambda x, t=target: module(x, t), logits),
            )
        )
        graph_counts.append(compiler.frame_count)
    assert len(set(graph_counts)) == 1


def test_loss_exports_and_passes_opcheck(device):
    logits, target = make_batch((2, 5, 6, 9), (20, 31), device)
    module = tr.nn.ResizeCrossEntropyLoss(reduction="sum")
    program = torch.export.export(module, (logits, target))
    assert torch.equal(program.module()(logits, target), module(logits, target))
    (node,) = [
        n for n in program.graph.nodes if n.target is torch.ops.torch_resize.cross_entropy.default
    ]
    torch.library.opcheck(node.target, (logits.requires_grad_(), target, *node.args[2:]))


def test_compiled_autograd_matches_eager(compiler):
    logits, target = make_batch((2, 5, 6, 9), (20, 31), "cpu")
    expected = compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits)[1]
    loss = tr.resize_cross_entropy(logits.requires_grad_(), target)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
        loss.backward()
    assert torch.equal(logits.grad, expected)


def test_cuda_graph_replay_matches_eager(gpu):
    logits, target = make_batch((2, 5, 6, 9), (20, 31), gpu)
    graph = torch.cuda.CUDAGraph()
    compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits)
    with torch.cuda.graph(graph):
        actual = compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits)
    logits.normal_()
    target.random_(5)
    graph.replay()
    assert all(
        map(
            torch.equal,
            actual,
            compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits),
        )
    )


def test_vmap_of_grad_matches_fused_gradient(device):
    logits, target = make_batch((3, 5, 4, 4), (9, 9), device)
    compute_sample_gradient = torch.func.grad(
        lambda x, t: tr.resize_cross_entropy(x[None], t[None], reduction="sum")
    )
    expected = compute_loss_and_gradient(
        lambda x: tr.resize_cross_entropy(x, target, reduction="sum"), logits
    )[1]
    torch.testing.assert_close(torch.vmap(compute_sample_gradient)(logits, target), expected)


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_double_backward_matches_unfused_loss(device, mode, reduction):
    logits, target = make_batch((2, 3, 4), (9,), device, torch.float64)
    weight = torch.rand(3, device=device, dtype=torch.float64)
    options = {"weight": weight, "ignore_index": 1, "label_smoothing": 0.2, "reduction": reduction}
    torch.testing.assert_close(
        compute_second_derivative(
            lambda x: tr.resize_cross_entropy(x, target, mode=mode, **options), logits
        ),
        compute_second_derivative(
            lambda x: compute_unfused_loss(x, target, {"mode": mode}, **options), logits
        ),
    )


def test_jvp_raises(device):
    logits, target = make_batch((1, 3, 4), (9,), device)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="jvp"):
        tr.resize_cross_entropy(
            torch.autograd.forward_ad.make_dual(logits.detach(), logits.detach()), target
        )


def test_module_loads_cross_entropy_loss_state_dict():
    module = tr.nn.ResizeCrossEntropyLoss(torch.zeros(3), ignore_index=1, align_corners=True)
    reference = torch.nn.CrossEntropyLoss(torch.rand(3), ignore_index=1)
    module.load_state_dict(reference.state_dict())
    logits, target = make_batch((2, 3, 4, 4), (9, 9), "cpu")
    expected = reference(F.interpolate(logits, 9, mode="bilinear", align_corners=True), target)
    torch.testing.assert_close(pickle.loads(pickle.dumps(module))(logits, target), expected)
