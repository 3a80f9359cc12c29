"""resize_cross_entropy against a float64 resize followed by F.cross_entropy."""

import random
from fractions import Fraction

import pytest
import torch
from utils import oracle
from utils.cross_entropy import (
    check_loss,
    compute_loss_and_gradient,
    compute_unfused_loss,
    make_batch,
)
from utils.filter_oracle import FLOATS
from utils.samples import to_device_and_layout

import torch_resize as tr


@pytest.mark.sanitize
def test_random_options_match_unfused(device, seeds):
    for seed in seeds[: len(seeds) * 2 // 3]:
        rng = random.Random(seed)
        torch.manual_seed(seed)
        axes = rng.choice([1, 2, 2, 3])
        lengths = [rng.randint(1, (40, 12, 5)[axes - 1]) for _ in range(axes)]
        size = [rng.choice([n, 2 * n, 4 * n, rng.randint(1, 6 * n)]) for n in lengths]
        class_count = rng.choice([1, 2, 3, 4, 5, 8, 9, 21, 35])
        logits, target = make_batch(
            (rng.randint(1, 3), class_count, *lengths), size, device, rng.choice(FLOATS)
        )
        logits = to_device_and_layout(logits, rng.random() < 0.3, device)
        ignore_index = rng.choice([-100, 255, 0])
        target[torch.rand(target.shape) < 0.2] = ignore_index
        target = target.byte() if ignore_index >= 0 and rng.random() < 0.5 else target
        transform_options = {
            "scale_factor": Fraction(rng.randint(1, 30), 7),
            "offset": rng.randint(-9, 9),
        }
        options = {"mode": rng.choice(["linear", "linear", "nearest"])} | rng.choice(
            [{}, *oracle.FLAGS, transform_options]
        )
        assert check_loss(
            logits,
            target,
            options,
            rng.choice([None, torch.rand(class_count, device=device) + 0.1]),
            ignore_index=ignore_index,
            reduction=rng.choice(["mean", "sum", "none"]),
            label_smoothing=rng.choice([0, 0, 0.1, 1]),
            context=seed,
        )


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((2, 19, 70, 150), (280, 600), {}),  # Spans several row and column tiles.
        ((1, 3, 9, 65), (65, 513), {"align_corners": True}),
        ((1, 9, 3, 2), (7, 1500), {}),  # A column's preimage exceeds the block size.
        (
            (1, 5, 4, 300),
            (9, 1300),
            {"scale_factor": 2, "offset": -20},
        ),  # Only the last column's preimage exceeds the block size.
        ((2, 3, 2), (100_000,), {}),
        ((1, 3, 40, 3000), (5, 17), {}),  # Most logits are never read.
        ((2, 4, 5000), (20_001,), {"convention": "torch"}),
        ((1, 300, 2, 3), (50, 9), {"convention": "pillow"}),
    ],
)
def test_edge_case_shapes_match_unfused(device, shape, size, options, mode):
    if mode == "nearest":
        options = {name: value for name, value in options.items() if name != "convention"}
    assert check_loss(
        *make_batch(shape, size, device),
        {"mode": mode, **options},
        reference=compute_unfused_loss,
        reduction="sum",
        label_smoothing=0.1,
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    "options", [{"mode": "cubic"}, {"antialias": True}, {"offset": 3, "fill": 1}], ids=str
)
def test_unsupported_modes_fall_back_to_unfused(device, options, reduction):
    logits, target = make_batch((2, 5, 6, 20), (15, 7), device, torch.bfloat16)
    target[0, :3] = -100
    for weight in (None, torch.rand(5, device=device)):
        assert not check_loss(
            logits,
            target,
            options,
            weight,
            compute_unfused_loss,
            reduction=reduction,
            label_smoothing=0.2,
        )


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("samples", [0, 2])
def test_empty_or_fully_ignored_target_matches_pytorch(device, mode, samples):
    logits, target = make_batch((samples, 3, 4, 4), (8, 8), device)
    target[:] = -100
    for reduction, expected in (("mean", "nan"), ("sum", "0.0")):
        loss, grad = compute_loss_and_gradient(
            lambda x, r=reduction: tr.resize_cross_entropy(
                x, target, mode=mode, reduction=r, label_smoothing=0.1
            ),
            logits,
        )
        assert str(loss.item()) == expected and torch.equal(grad, torch.zeros_like(logits))


def test_fused_op_does_not_allocate_intermediate(gpu):
    logits, target = make_batch((2, 150, 64, 64), (256, 256), gpu)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    compute_loss_and_gradient(lambda x: tr.resize_cross_entropy(x, target), logits)
    assert torch.cuda.max_memory_allocated() - before - logits.nbytes < 0.05 * 16 * logits.nbytes
