"""The overlap losses' errors, and their use with autocast, compile, export and CUDA graphs."""

import pickle

import pytest
import torch
from utils.cross_entropy import compute_loss_and_gradient
from utils.overlap import make_inputs

import torch_resize as tr

CRITERIA = {
    "softmax": lambda: tr.nn.ResizeDiceLoss(cross_entropy_weight=0.5, include_background=False),
    "sigmoid": lambda: tr.nn.ResizeBCEWithLogitsLoss(pos_weight=torch.rand(5), gamma=2, alpha=0.25),
}


@pytest.fixture(params=CRITERIA)
def case(request, device):
    """A loss module, and its logits and target."""
    inputs = make_inputs((2, 5, 40, 9), (90, 31), request.param, device)
    return CRITERIA[request.param]().to(device), *inputs


def assert_same_bits(actual_criterion, expected_criterion, logits, target):
    actual = compute_loss_and_gradient(lambda x: actual_criterion(x, target), logits)
    expected = compute_loss_and_gradient(lambda x: expected_criterion(x, target), logits)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_autocast_does_not_change_loss(case, device):
    criterion, logits, target = case
    autocast_criterion = torch.autocast(device, torch.bfloat16)(criterion.forward)
    assert_same_bits(autocast_criterion, criterion, logits.bfloat16(), target)


def test_unpickled_module_matches_original_bitwise(case):
    criterion, logits, target = case
    assert_same_bits(pickle.loads(pickle.dumps(criterion)), criterion, logits, target)


def test_compiled_loss_matches_eager_with_dynamic_shapes(case, compiler):
    criterion, logits, target = case
    compiled = torch.compile(criterion, backend=compiler, fullgraph=True, dynamic=True)
    graph_counts = set()
    for width in (29, 25):
        cropped = target[..., :width].contiguous()
        torch.testing.assert_close(
            compute_loss_and_gradient(lambda x, t=cropped: compiled(x, t), logits),
            compute_loss_and_gradient(lambda x, t=cropped: criterion(x, t), logits),
        )
        graph_counts.add(compiler.frame_count)
    assert len(graph_counts) == 1


def test_loss_exports_and_passes_opcheck(case):
    criterion, logits, target = case
    program = torch.export.export(criterion, (logits, target))
    assert torch.equal(program.module()(logits, target), criterion(logits, target))
    op = torch.ops.torch_resize.overlap_sums.default
    (node,) = [node for node in program.graph.nodes if node.target is op]
    torch.library.opcheck(op, (logits.requires_grad_(), target, None, *node.args[3:]))


def test_functional_gradient_matches_fused_gradient(case):
    criterion, logits, target = case
    expected = compute_loss_and_gradient(lambda x: criterion(x, target), logits)[1]
    torch.testing.assert_close(torch.func.grad(criterion)(logits, target), expected)


@pytest.mark.parametrize("activation", CRITERIA)
def test_cuda_graph_replays_loss_and_gradient(gpu, activation):
    criterion = CRITERIA[activation]().cuda()
    logits, target = make_inputs((2, 5, 6, 9), (20, 31), activation, "cuda")

    def run_step():
        return compute_loss_and_gradient(lambda x: criterion(x, target), logits)

    run_step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        actual = run_step()
    logits.normal_()
    graph.replay()
    torch.testing.assert_close(actual, run_step(), rtol=0, atol=0)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("invalid", [3, -1, 2**32])
def test_out_of_range_target_raises(mode, invalid):
    logits, target = make_inputs((2, 3, 4, 4), (9, 9), "softmax", "cpu")
    target[1, 8, 3] = invalid
    with pytest.raises(IndexError, match=f"[tT]arget.* {invalid}"):
        tr.resize_dice_loss(logits, target, mode=mode)


@pytest.mark.parametrize(
    ("invalid", "error", "message"),
    [
        ({"activation": "relu"}, ValueError, "^activation.*relu"),
        ({"activation": "sigmoid"}, ValueError, r"^target.*\(2, 8\)"),
        ({"target": torch.ones(2, 8)}, TypeError, "^target.*float32"),
        ({"target": torch.ones(2, 3, 8).long()}, ValueError, r"^target.*\(2, 3, 8\)"),
        ({"smooth": -1}, ValueError, "^smooth.*-1"),
        ({"batch": 1}, TypeError, "^batch.*1"),
        ({"cross_entropy_weight": torch.inf}, ValueError, "^cross_entropy_weight.*inf"),
        (
            {"logits": torch.ones(2, 1, 4), "include_background": False},
            ValueError,
            r"^include_background.*\(2, 1, 4\)",
        ),
    ],
)
def test_invalid_dice_arguments_raise(invalid, error, message):
    arguments = {"logits": torch.ones(2, 3, 4), "target": torch.zeros(2, 8).long()} | invalid
    with pytest.raises(error, match=message):
        tr.resize_dice_loss(**arguments)


@pytest.mark.parametrize(
    ("invalid", "error", "message"),
    [
        ({"target": torch.ones(2, 2, 8)}, ValueError, r"^target.*\(2, 2, 8\)"),
        ({"target": torch.ones(2, 3, 8).cfloat()}, TypeError, "^target.*complex64"),
        ({"target": torch.ones(2, 3, 8, requires_grad=True)}, ValueError, "^target.*requires_grad"),
        ({"pos_weight": torch.ones(8)}, ValueError, r"^pos_weight.*\(8,\)"),
        ({"pos_weight": 2.0}, TypeError, "^pos_weight.*float"),
        ({"gamma": -2}, ValueError, "^gamma.*-2"),
        ({"alpha": -1}, ValueError, "^alpha.*-1"),
        ({"reduction": "max"}, ValueError, "^reduction.*max"),
    ],
)
def test_invalid_binary_arguments_raise(invalid, error, message):
    arguments = {"logits": torch.ones(2, 3, 4), "target": torch.ones(2, 3, 8)} | invalid
    with pytest.raises(error, match=message):
        tr.resize_binary_cross_entropy_with_logits(**arguments)
