"""Inputs and unfused references for the overlap sums and the Dice loss."""

import torch
import torch.nn.functional as F

import torch_resize as tr
from utils.cross_entropy import compute_loss_and_gradient

TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 1e-2, torch.float32: 2e-5, torch.float64: 1e-12}


def make_inputs(shape, size, activation, device, ignore_index=None):
    if activation == "softmax":
        target = torch.randint(shape[1], (shape[0], *size))
    else:
        target = torch.randint(2, (*shape[:2], *size))
    if ignore_index is not None:
        target[torch.rand(target.shape) < 0.2] = ignore_index
    return (torch.randn(shape) * 3).to(device), target.to(device)


def compute_reference_sums(logits, target, activation, ignore_index=-100, **options):
    """Returns the sums I, P and T, and the mean cross-entropy."""
    resized = tr.resize(logits, target.shape[2 - logits.dim() :], **options)
    is_counted = target != ignore_index
    if activation == "softmax":
        loss = F.cross_entropy(resized, target, ignore_index=ignore_index)
        masks = F.one_hot(target * is_counted, logits.size(1)).movedim(-1, 1)
        probabilities, is_counted = resized.softmax(1), is_counted.unsqueeze(1)
    else:
        masks, probabilities = target.double(), resized.sigmoid()
        loss = F.binary_cross_entropy_with_logits(resized[is_counted], masks[is_counted])
    terms = (probabilities * masks, probabilities, masks.double())
    return (*[(term * is_counted).flatten(2).sum(2) for term in terms], loss)


def compute_reference_dice(
    logits,
    target,
    include_background=True,
    batch=False,
    smooth=1e-5,
    cross_entropy_weight=0,
    **options,
):
    *sums, loss = compute_reference_sums(logits, target, **options)
    sums = torch.stack(sums)[..., 0 if include_background else 1 :]
    intersection, predicted, actual = sums.sum(1) if batch else sums
    dice = 1 - (2 * intersection + smooth) / (predicted + actual + smooth)
    return dice.mean() + cross_entropy_weight * loss


def assert_matches_reference(function, reference, logits, target):
    """Compares the value and the gradient of `function` with those of `reference` in float64."""
    reference_inputs = logits.double().cpu(), target.cpu()
    # The factor keeps float16 gradients above the subnormal range.
    grad = (torch.rand(reference(*reference_inputs).shape) + 0.5) * 64
    expected = compute_loss_and_gradient(
        lambda x: reference(x, reference_inputs[1]), reference_inputs[0], grad
    )
    actual = compute_loss_and_gradient(lambda x: function(x, target), logits, grad)
    assert actual[0].dtype == torch.promote_types(logits.dtype, torch.float32)
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        tolerance = TOLERANCES[actual_tensor.dtype] * expected_tensor.abs().max().item()
        torch.testing.assert_close(
            actual_tensor.double().cpu(), expected_tensor.double(), rtol=0, atol=tolerance
        )
