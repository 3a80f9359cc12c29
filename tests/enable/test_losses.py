"""F.cross_entropy and F.nll_loss under enable()."""

import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from utils.cross_entropy import compute_loss_and_gradient, compute_second_derivative
from utils.kernel_paths import record_kernels
from utils.overlap import make_inputs

import torch_resize as tr


def make_criterion(device, shape=(2, 3, 5, 7), **options):
    logits, target = make_inputs(shape, shape[2:], "softmax", device, ignore_index=-100)
    return partial(F.cross_entropy, target=target, **options), logits


def assert_matches_aten(run, is_fused, **tolerances):
    """Compares run() with and without enable(). Returns the call counts."""
    expected = run()
    with tr.enable() as override, record_kernels(["aten_nll_loss"]) as log:
        actual = run()
    torch.testing.assert_close(actual, expected, **tolerances)
    assert ("loss_identity" in log) == is_fused
    return override.calls["cross_entropy"]


@pytest.mark.parametrize("size", [(39,), (6, 7), (3, 4, 5)])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("has_weight", [False, True])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_cross_entropy_matches_aten(device, size, reduction, has_weight, smoothing):
    logits, target = make_inputs((2, 5, *size), size, "softmax", device, ignore_index=255)
    weight = torch.rand(5, device=device) if has_weight else None
    criterion = torch.nn.CrossEntropyLoss(
        weight, ignore_index=255, reduction=reduction, label_smoothing=smoothing
    )
    run = partial(compute_loss_and_gradient, partial(criterion, target=target), logits)
    assert assert_matches_aten(run, is_fused=True) == (1, 0)


@pytest.mark.parametrize("size", [(9,), (6, 7), (3, 4, 5)])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("has_weight", [False, True])
def test_nll_loss_matches_aten(device, size, reduction, has_weight):
    logits, target = make_inputs((2, 5, *size), size, "softmax", device, ignore_index=255)
    weight = torch.rand(5, device=device) if has_weight else None
    loss = partial(F.nll_loss, target=target, weight=weight, ignore_index=255, reduction=reduction)
    run = partial(compute_loss_and_gradient, loss, logits)
    assert assert_matches_aten(run, is_fused=False, rtol=1e-5, atol=1e-4) == (1, 0)


@pytest.mark.parametrize("shape", [(2, 300, 40), (9, 3, 1, 1), (2, 3, 2, 2, 2, 3)])
def test_unsupported_shape_falls_back_to_deterministic_nll_loss(device, shape):
    run = partial(compute_loss_and_gradient, *make_criterion(device, shape))
    assert assert_matches_aten(run, is_fused=False) == (1, 1)


def test_cpu_falls_back_for_nll_loss_and_float64():
    logits, target = make_inputs((2, 3, 40), (40,), "softmax", "cpu")
    with tr.enable() as override:
        F.nll_loss(logits, target)
        F.cross_entropy(logits.double(), target)
    assert override.calls["cross_entropy"] == (0, 3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("is_autocast", [False, True])
def test_16_bit_loss_has_aten_dtype(device, dtype, is_autocast):
    weight = torch.rand(3, device=device, dtype=torch.float32 if is_autocast else dtype) + 0.5
    criterion, logits = make_criterion(device, weight=weight, label_smoothing=0.1)
    run = partial(compute_loss_and_gradient, criterion, logits.to(dtype))
    with torch.autocast(device, dtype, is_autocast):
        assert_matches_aten(run, is_fused=True, rtol=0.03, atol=1e-3)


def test_double_backward_matches_aten(device):
    criterion, logits = make_criterion(device, label_smoothing=0.1)
    assert_matches_aten(partial(compute_second_derivative, criterion, logits), is_fused=True)


def test_batched_gradients_match_aten(device):
    criterion, logits = make_criterion(device, reduction="none")
    run = partial(torch.autograd.functional.jacobian, criterion, logits, vectorize=True)
    assert_matches_aten(run, is_fused=True)


@pytest.mark.parametrize("dual_argument", ["logits", "grad_loss"])
def test_forward_mode_matches_aten(device, dual_argument):
    criterion, logits = make_criterion(device)

    def compute_tangent():
        with forward_ad.dual_level():
            if dual_argument == "logits":
                result = criterion(forward_ad.make_dual(logits, logits.sin()))
            else:
                one = torch.ones((), device=device)
                _, result = compute_loss_and_gradient(
                    criterion, logits, forward_ad.make_dual(one, one * 2)
                )
            return forward_ad.unpack_dual(result).tangent

    assert_matches_aten(compute_tangent, is_fused=dual_argument != "logits")


def test_inference_mode_runs_fused_loss(device):
    criterion, logits = make_criterion(device)
    with torch.inference_mode():
        assert_matches_aten(partial(criterion, logits.clone()), is_fused=True)


def test_compiled_loss_runs_fused_loss(device, compiler):
    logits, target = make_inputs((2, 3, 5, 7), (5, 7), "softmax", device)
    logits = logits.contiguous(memory_format=torch.channels_last)
    compiled = torch.compile(
        lambda x, t: F.cross_entropy(x, t), backend=compiler, fullgraph=True, dynamic=True
    )
    run = partial(compute_loss_and_gradient, partial(compiled, t=target), logits)
    assert_matches_aten(run, is_fused=True)


def test_export_records_aten_ops():
    logits, target = make_inputs((2, 3, 5, 7), (5, 7), "softmax", "cpu")
    with tr.enable():
        program = torch.export.export(torch.nn.CrossEntropyLoss(), (logits, target))
        assert "torch_resize" not in program.run_decompositions().graph_module.code


def test_all_ignored_loss_is_nan_with_zero_gradient(device):
    target = torch.full((2, 40), -100, device=device)
    with tr.enable():
        loss, gradient = compute_loss_and_gradient(
            partial(F.cross_entropy, target=target), torch.randn(2, 3, 40, device=device)
        )
    assert loss.isnan()
    assert not gradient.any()


def test_functorch_transforms_match_aten(device):
    criterion, logits = make_criterion(device)

    def run_transforms():
        return (
            torch.func.hessian(criterion)(logits),
            torch.vmap(criterion)(logits[None]),
            torch.func.grad(lambda scale: scale * criterion(logits))(logits.sum()),
        )

    assert_matches_aten(run_transforms, is_fused=False)


def test_classification_and_class_probabilities_are_not_overridden(device):
    logits, target = make_inputs((2, 3, 40), (40,), "softmax", device)
    with tr.enable() as override:
        F.cross_entropy(logits[..., 0], target[:, 0])
        F.cross_entropy(logits, logits.softmax(1))
        F.nll_loss(logits, target, reduction="none")
    assert override.calls["cross_entropy"] == (0, 0)


@pytest.mark.parametrize(
    "invalid",
    [
        {"target": torch.full((2, 6, 6), 3)},
        {"target": torch.full((2, 6, 6), -1)},
        {"target": torch.zeros(2, 1, 6, 6).long()},
        {"target": torch.zeros(2, 6, 5).long()},
        {"target": torch.zeros(2, 6, 6).int()},
        {"weight": torch.ones(4)},
        {"weight": torch.ones(3).double()},
        {"weight": torch.ones(3, requires_grad=True)},
        {"label_smoothing": 1.5},
        {"input": torch.ones(2, 3, 6, 6).long()},
    ],
)
def test_invalid_arguments_raise_aten_errors(invalid):
    arguments = {"input": torch.ones(2, 3, 6, 6), "target": torch.zeros(2, 6, 6).long()} | invalid
    with pytest.raises((RuntimeError, IndexError)) as expected:
        F.cross_entropy(**arguments)
    with tr.enable(), pytest.raises(expected.type, match=re.escape(str(expected.value))):
        F.cross_entropy(**arguments)


def test_cuda_loss_runs_with_deterministic_algorithms(gpu, request):
    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    torch.use_deterministic_algorithms(True)
    logits, target = make_inputs((4, 5, 300, 300), (300, 300), "softmax", "cuda", -100)
    criterion = partial(F.cross_entropy, target=target, weight=torch.rand(5, device="cuda"))
    with tr.enable():
        first, second = (compute_loss_and_gradient(criterion, logits) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_float16_mean_is_finite_for_more_than_65504_pixels(device):
    criterion, logits = make_criterion(device, (2, 3, 256, 256))
    logits = logits.half()
    grad = torch.tensor(1024.0)
    expected = compute_loss_and_gradient(criterion, logits.float(), grad)
    with tr.enable():
        actual = compute_loss_and_gradient(criterion, logits, grad)
    torch.testing.assert_close(actual, tuple(tensor.half() for tensor in expected))


def test_float16_nll_loss_mean_is_nan_if_total_weight_overflows(device):
    """ATen's gradient is then 0, which a finite loss would hide."""
    logits = torch.randn(2, 3, 256, 256, device=device).half()
    target = torch.randint(3, (2, 256, 256), device=device)
    with tr.enable(), record_kernels(["aten_nll_loss"]):
        assert F.nll_loss(logits, target).isnan()
        assert F.nll_loss(logits[:, :, :64], target[:, :64]).isfinite()


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_logits_may_be_modified_before_backward(device, memory_format):
    criterion, logits = make_criterion(device)

    def run():
        refined = logits.detach().clone(memory_format=memory_format).requires_grad_()
        loss = criterion(refined)
        refined.detach().sigmoid_()
        return torch.autograd.grad(loss, refined)[0].view(2, -1)

    assert_matches_aten(run, is_fused=True)


def test_saved_tensor_hook_may_return_view_at_odd_offset(device):
    criterion, logits = make_criterion(device)

    def pack_at_odd_offset(tensor):
        return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor.detach())

    def run():
        with torch.autograd.graph.saved_tensors_hooks(pack_at_odd_offset, lambda view: view):
            return compute_loss_and_gradient(criterion, logits)

    assert_matches_aten(run, is_fused=True)


def test_class_count_keeps_its_dynamic_range(device):
    criterion, logits = make_criterion(device, (2, 4, 5, 7))
    expected = criterion(logits)
    torch._dynamo.mark_dynamic(logits, 1, min=2, max=1000)
    with tr.enable():
        actual = torch.compile(lambda x: criterion(x), backend="aot_eager", fullgraph=True)(logits)
    torch.testing.assert_close(actual, expected)
