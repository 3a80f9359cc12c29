"""The values and gradients of the overlap sums, the Dice loss and the binary cross-entropy."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from utils.cross_entropy import compute_loss_and_gradient
from utils.kernel_paths import record_kernels
from utils.overlap import (
    assert_matches_reference,
    compute_reference_dice,
    compute_reference_sums,
    make_inputs,
)

import torch_resize as tr

SHAPES = [
    ((2, 3, 5), (700,)),
    ((2, 5, 7, 9), (37, 30)),
    ((1, 35, 34, 6), (70, 41)),  # Several CUDA class groups, column chunks and row ranges.
    ((2, 2, 9, 300), (4, 310)),
    ((2, 3, 6, 7), (6, 7)),
    ((2, 6, 3, 4, 5), (7, 9, 8)),
    ((1, 2, 1, 2), (300, 3)),  # The gradient is computed in float64.
]
ACTIVATIONS = ["softmax", "sigmoid"]
compute_binary_loss = tr.resize_binary_cross_entropy_with_logits


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize(("shape", "size"), SHAPES)
def test_sums_match_reference(device, activation, mode, shape, size):
    logits, target = make_inputs(shape, size, activation, device, ignore_index=255)
    options = {"activation": activation, "ignore_index": 255, "mode": mode}
    with record_kernels() as log:
        assert_matches_reference(
            lambda x, t: torch.stack(tr.resize_overlap_sums(x, t, **options)),
            lambda x, t: torch.stack(compute_reference_sums(x, t, **options)[:3]),
            logits,
            target,
        )
    assert ("overlap_sums" in log) == (mode != "cubic")


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"include_background": False, "smooth": 1.0, "cross_entropy_weight": 0.7},
        {"batch": True, "ignore_index": 1, "cross_entropy_weight": 2, "align_corners": True},
        {"mode": "cubic", "ignore_index": 1, "cross_entropy_weight": 1},
    ],
)
def test_dice_matches_reference(device, activation, dtype, options):
    logits, target = make_inputs((2, 5, 7, 9), (20, 19), activation, device, ignore_index=-100)
    if "ignore_index" in options:
        target = target.clamp(min=0)
    assert_matches_reference(
        partial(tr.resize_dice_loss, activation=activation, **options),
        partial(compute_reference_dice, activation=activation, **options),
        logits.to(dtype),
        target,
    )


@pytest.mark.parametrize(
    ("activation", "smp_mode"), [("softmax", "multiclass"), ("sigmoid", "multilabel")]
)
@pytest.mark.parametrize("size", [(7, 9), (20, 19)])
def test_dice_matches_segmentation_models_pytorch(activation, smp_mode, size):
    smp = pytest.importorskip("segmentation_models_pytorch")
    criterion = smp.losses.DiceLoss(smp_mode)
    assert_matches_reference(
        partial(tr.resize_dice_loss, activation=activation, batch=True, smooth=0),
        lambda x, t: criterion(F.interpolate(x, size, mode="bilinear"), t),
        *make_inputs((2, 4, 7, 9), size, activation, "cpu"),
    )


@pytest.mark.parametrize("size", [(7, 9), (20, 19)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("options", [{}, {"batch": True, "include_background": False}], ids=str)
def test_dice_with_cross_entropy_matches_monai(size, activation, options):
    monai = pytest.importorskip("monai")
    is_softmax = activation == "softmax"
    criterion = monai.losses.DiceLoss(to_onehot_y=is_softmax, **{activation: True}, **options)

    def compute_reference(logits, target):
        resized = F.interpolate(logits, size, mode="bilinear")
        if is_softmax:
            return criterion(resized, target.unsqueeze(1)) + F.cross_entropy(resized, target)
        masks = target.double()
        return criterion(resized, masks) + F.binary_cross_entropy_with_logits(resized, masks)

    assert_matches_reference(
        partial(tr.resize_dice_loss, activation=activation, cross_entropy_weight=1, **options),
        compute_reference,
        *make_inputs((2, 4, 7, 9), size, activation, "cpu"),
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weight_shape", [(), (5,), (5, 1, 1), (1, 5, 1, 1)])
def test_binary_loss_matches_pytorch(device, reduction, weight_shape):
    logits = torch.randn(2, 5, 7, 9, device=device) * 3
    weight = torch.rand(weight_shape) * 4
    assert_matches_reference(
        partial(compute_binary_loss, pos_weight=weight.to(device), reduction=reduction),
        lambda x, t: F.binary_cross_entropy_with_logits(
            tr.resize(x, (20, 19)),
            t.double(),
            pos_weight=weight.double().view(-1, 1, 1),
            reduction=reduction,
        ),
        logits,
        torch.rand(2, 5, 20, 19, device=device),
    )


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize(("gamma", "alpha"), [(2, 0.25), (0.5, None), (0, 0.9)])
def test_focal_loss_matches_torchvision(device, reduction, gamma, alpha):
    ops = pytest.importorskip("torchvision.ops")
    assert_matches_reference(
        partial(compute_binary_loss, gamma=gamma, alpha=alpha, reduction=reduction),
        lambda x, t: ops.sigmoid_focal_loss(
            tr.resize(x, (20, 19)), t.double(), alpha or -1, gamma, reduction
        ),
        torch.randn(2, 3, 7, 9, device=device) * 3,
        (torch.rand(2, 3, 20, 19, device=device) * 3 - 1).clamp(0, 1),
    )


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_focal_gradient_is_finite_for_saturated_logits(device, mode):
    logits = torch.tensor([1e4, -1e4], device=device).view(1, 2, 1).expand(1, 2, 3)
    masks = torch.ones(1, 2, 6, device=device)
    loss, gradient = compute_loss_and_gradient(
        lambda x: compute_binary_loss(x, masks, gamma=0.5, mode=mode), logits
    )
    assert loss.item() == pytest.approx(5e3)
    assert gradient.sum(2).flatten().tolist() == pytest.approx([0, -0.5])


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_dice_matches_reference_for_large_logits(device, activation):
    logits, target = make_inputs((2, 4, 5, 6), (10, 12), activation, device)
    options = {"activation": activation, "cross_entropy_weight": 1, "mode": "nearest"}
    assert_matches_reference(
        partial(tr.resize_dice_loss, **options),
        partial(compute_reference_dice, **options),
        logits + 1e6,
        target,
    )


def test_dice_with_masked_class_matches_reference(device):
    logits, target = make_inputs((2, 4, 5, 6), (10, 12), "softmax", device)
    logits[:, 3] = -torch.inf
    options = {"cross_entropy_weight": 1, "mode": "nearest", "activation": "softmax"}
    assert_matches_reference(
        partial(tr.resize_dice_loss, **options),
        partial(compute_reference_dice, **options),
        logits,
        target.clamp(max=2),
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize(("weight", "expected"), [(0, 0.0), (1, torch.nan)])
def test_ignored_pixels_have_zero_gradient(device, activation, mode, weight, expected):
    logits, target = make_inputs((2, 3, 4), (9,), activation, device)
    criterion = tr.nn.ResizeDiceLoss(activation=activation, cross_entropy_weight=weight, mode=mode)
    loss, gradient = compute_loss_and_gradient(
        lambda x: criterion(x, torch.full_like(target, -100)), logits.fill_(torch.nan)
    )
    assert loss.item() == pytest.approx(expected, nan_ok=True)
    assert not gradient.any()


def test_empty_batch_has_empty_sums_and_gradient(device):
    logits, target = make_inputs((0, 3, 4), (9,), "softmax", device)
    sums, gradient = compute_loss_and_gradient(
        lambda x: tr.resize_overlap_sums(x, target)[0], logits
    )
    assert (sums.shape, gradient.shape) == ((0, 3), (0, 3, 4))


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.uint16]
)
@pytest.mark.parametrize("loss", [tr.resize_cross_entropy, tr.resize_dice_loss])
def test_class_targets_support_any_integer_dtype_and_unit_class_axis(device, dtype, loss):
    logits, target = make_inputs((2, 2, 4, 5), (9, 8), "softmax", device)
    assert torch.equal(loss(logits, target.to(dtype).unsqueeze(1)), loss(logits, target))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.float16, torch.float64])
def test_masks_support_any_real_dtype_and_omitted_class_axis(device, dtype):
    logits, masks = make_inputs((2, 1, 4, 5), (9, 8), "sigmoid", device)
    actual = compute_binary_loss(logits, masks.to(dtype).squeeze(1))
    assert torch.equal(actual, compute_binary_loss(logits, masks))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_nan_logit_propagates_to_sums(device, activation):
    logits, target = make_inputs((2, 3, 4), (9,), activation, device)
    logits[1, 2, 0] = torch.nan
    probability_sums = tr.resize_overlap_sums(logits, target, activation=activation)[1]
    assert probability_sums[:, 2].isnan().tolist() == [False, True]
