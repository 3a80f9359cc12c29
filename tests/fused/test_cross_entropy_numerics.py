"""resize_cross_entropy on large, masked and non-finite logits, and its summation order."""

import math

import pytest
import torch
from utils.cross_entropy import (
    check_loss,
    compute_loss_and_gradient,
    compute_unfused_loss,
    make_batch,
)

import torch_resize as tr


@pytest.mark.parametrize("magnitude", [1e4, 1e8, 1e30])
def test_softmax_is_stable_for_large_logits(device, magnitude):
    logits = (
        torch.tensor([1.0, 1.0, -1.0], device=device)
        .mul(magnitude)
        .view(1, 3, 1, 1)
        .repeat(1, 1, 3, 5)
    )
    target = torch.zeros(1, 7, 11, dtype=torch.int64, device=device)
    loss, grad = compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits)
    assert loss.item() == pytest.approx(math.log(2))
    assert grad.sum((0, 2, 3)).tolist() == pytest.approx([-0.5, 0.5, 0])


@pytest.mark.parametrize("offset", [1e4, 1e6, 1e37])
def test_label_smoothing_is_accurate_for_large_logits(device, offset):
    logits, target = make_batch((1, 150, 4, 4), (8, 8), device)
    assert check_loss(
        logits + offset, target, {"mode": "nearest"}, reduction="none", label_smoothing=0.1
    )


@pytest.mark.parametrize("masked_class", [0, 2])
@pytest.mark.parametrize("value", [-1e9, -1e38])
def test_label_smoothing_ignores_masked_class_with_zero_weight(device, masked_class, value):
    logits, target = make_batch((1, 5, 4, 4), (8, 8), device)
    weight = torch.rand(5, device=device) + 0.5
    logits[:, masked_class], weight[masked_class] = value, 0
    assert check_loss(logits, target, {}, weight, label_smoothing=0.1)


@pytest.mark.parametrize("masked_class", [0, 4, 6])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_smoothed_loss_is_finite_with_masked_class(
    device, masked_class, weighted, reduction, dtype
):
    logits, target = make_batch((2, 7, 4, 5), (9, 13), device, dtype)
    logits[:, masked_class] = torch.finfo(dtype).min
    target[target == masked_class] = 1
    weight = torch.rand(7, device=device) + 0.5 if weighted else None
    if weighted:
        weight[masked_class] = 2
    assert check_loss(logits, target, {}, weight, label_smoothing=0.1, reduction=reduction)


def test_unfused_mean_is_finite_with_masked_class(device):
    logits, target = make_batch((2, 7, 4, 5), (19, 13), device)
    logits[:, 0] = torch.finfo().min
    assert not check_loss(
        logits,
        target.clamp(min=1),
        {"mode": "box"},
        reference=compute_unfused_loss,
        label_smoothing=0.1,
    )


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("size", [(10**6, 1), (1, 10**6), (10**6,), (4000, 250, 1), (256, 256)])
def test_gradient_of_long_segment_is_within_error_bound(device, mode, size):
    logits = torch.tensor([0.3, -0.9, 1.1], device=device).view(1, 3, *[1] * len(size))
    target = torch.zeros(1, *size, dtype=torch.uint8, device=device)
    _, grad = compute_loss_and_gradient(
        lambda x: tr.resize_cross_entropy(x, target, mode=mode), logits
    )
    expected = logits.double().flatten().softmax(0).cpu() - torch.eye(3)[0]
    torch.testing.assert_close(grad.flatten().double().cpu(), expected, rtol=2**-17, atol=0)


@pytest.mark.parametrize("value", [-math.inf, math.inf, math.nan])
@pytest.mark.parametrize("options", [{"align_corners": True}, {"mode": "nearest"}], ids=str)
def test_non_finite_logit_affects_only_its_preimage(device, options, value):
    logits, target = make_batch((1, 6, 5, 5, 5), (9, 9, 9), device)
    logits[0, 0, 2, 2, 2] = value
    assert check_loss(logits, target, options, reference=compute_unfused_loss, reduction="none")


def test_loss_is_deterministic_across_thread_counts(device, request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    logits, target = make_batch((2, 21, 65, 65), (257, 257), device)
    results = []
    for count in (1, 2, 5):
        torch.set_num_threads(count)
        torch.use_deterministic_algorithms(count == 2)
        results.append(
            compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits)
        )
    assert all(all(map(torch.equal, results[0], others)) for others in results)
