"""The losses on logits in both memory formats, and their kernels for an identity resize."""

import random
from functools import partial

import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from utils.cross_entropy import (
    check_loss,
    compute_loss_and_gradient,
    compute_unfused_loss,
    make_batch,
)
from utils.kernel_paths import record_kernels
from utils.overlap import assert_matches_reference, compute_reference_dice, make_inputs

import torch_resize as tr

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
LOSSES = {
    "cross_entropy": (tr.resize_cross_entropy, "softmax"),
    "dice": (tr.resize_dice_loss, "softmax"),
    "binary": (tr.resize_binary_cross_entropy_with_logits, "sigmoid"),
}


def to_channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


@pytest.mark.parametrize("seed", range(64))
def test_random_losses_match_float64(device, seed):
    rng = random.Random(seed)
    is_identity, is_channels_last, dtype = seed & 1, seed & 2, DTYPES[seed >> 2 & 3]
    axis_count = rng.randint(1, 3)
    max_length = (900, 36, 9)[axis_count - 1]
    lengths = [rng.randint(1, max_length) for _ in range(axis_count)]
    size = lengths if is_identity else [rng.randint(n // 2 + 1, 2 * n + 1) for n in lengths]
    shape = (rng.randint(1, 3), rng.choice([2, 3, 8, 13, 33, 70]), *lengths)
    activation, mode = rng.choice(["softmax", "sigmoid"]), rng.choice(["linear", "nearest"])
    logits, target = make_inputs(shape, size, activation, device, ignore_index=-100)
    logits = (to_channels_last(logits) if is_channels_last else logits).to(dtype)
    options = {"activation": activation, "cross_entropy_weight": 1, "mode": mode}
    dice = partial(tr.resize_dice_loss, **options)
    assert_matches_reference(dice, partial(compute_reference_dice, **options), logits, target)
    with record_kernels() as log:
        dice(logits, target)
    assert ("loss_identity" in log) == (size == lengths)
    assert check_loss(
        logits,
        make_inputs(shape, size, "softmax", device, ignore_index=-100)[1],
        {"mode": mode},
        rng.choice([None, torch.rand(shape[1], device=device)]),
        reference=compute_unfused_loss,
        reduction=rng.choice(["none", "mean", "sum"]),
        label_smoothing=rng.choice([0, 0.2]),
    )


@pytest.mark.parametrize("is_channels_last", [False, True])
def test_identity_loss_matches_float64_across_tasks(device, is_channels_last):
    logits, target = make_batch((2, 5, 131, 129), (131, 129), device)
    logits = to_channels_last(logits) if is_channels_last else logits
    options = {"activation": "softmax", "cross_entropy_weight": 1}
    assert_matches_reference(
        partial(tr.resize_dice_loss, **options),
        partial(compute_reference_dice, **options),
        logits,
        target,
    )
    assert check_loss(logits, target.byte(), {}, reference=compute_unfused_loss, reduction="none")


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("options", [{"offset": 1.0}, {"scale_factor": 2.0}], ids=str)
def test_same_size_with_shift_or_zoom_is_not_identity(device, mode, options):
    logits, target = make_batch((2, 3, 6, 7), (6, 7), device)
    options = {"mode": mode, **options}
    assert check_loss(logits, target, options, reference=compute_unfused_loss)


@pytest.mark.parametrize("value", [-torch.inf, torch.inf, torch.nan])
@pytest.mark.parametrize("is_channels_last", [False, True])
def test_non_finite_logit_affects_only_its_pixel(device, value, is_channels_last):
    logits, target = make_batch((2, 5, 19), (19,), device)
    logits[0, 4, 18], target[0, 18] = value, 0
    logits = to_channels_last(logits) if is_channels_last else logits
    assert check_loss(logits, target, {}, reference=compute_unfused_loss, reduction="none")


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("is_channels_last", [False, True])
def test_identity_loss_does_not_copy_logits(device, name, dtype, is_channels_last):
    loss, activation = LOSSES[name]
    logits, target = make_inputs((2, 24, 4, 5, 6), (4, 5, 6), activation, device)
    logits = (to_channels_last(logits) if is_channels_last else logits).to(dtype)
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
        _, gradient = compute_loss_and_gradient(partial(loss, target=target), logits)
    copies = [event.input_shapes[0] for event in profiler.events() if event.name == "aten::copy_"]
    assert list(logits.shape) not in copies
    assert gradient.stride() == logits.stride()


@pytest.mark.parametrize("size", [(4, 5), (9, 8), (4, 2000)])
@pytest.mark.parametrize("is_dense", [False, True])
def test_op_gradient_has_fake_strides_in_channels_last(device, size, is_dense):
    logits, target = make_batch((2, 3, 4, 10), size, device)
    logits = to_channels_last(logits)[..., :5]
    logits = to_channels_last(logits) if is_dense else logits
    program = torch.export.export(tr.nn.ResizeCrossEntropyLoss(), (logits, target))
    op = torch.ops.torch_resize.cross_entropy.default
    (node,) = [node for node in program.graph.nodes if node.target is op]
    arguments = (logits, target, *node.args[2:])
    loss, *saved = op(*arguments)
    backward_op = torch.ops.torch_resize.cross_entropy_backward.default
    backward_arguments = (torch.ones_like(loss), *saved, *arguments)
    gradient = backward_op(*backward_arguments)
    meta_arguments = [x.to("meta") if torch.is_tensor(x) else x for x in backward_arguments]
    assert gradient.stride() == backward_op(*meta_arguments).stride()
    expected = compute_loss_and_gradient(
        partial(compute_unfused_loss, target=target, options={}), logits
    )
    torch.testing.assert_close(gradient, expected[1])
