"""The segmentation losses on random shapes, forward and backward, with and without a resize."""

import random
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_resize as tr
from benchmarks.harness.random_shapes import ShapeDistribution, draw_shapes
from benchmarks.harness.timing import (
    Bench,
    Function,
    Row,
    Run,
    assert_relative_error,
    make_training_step,
)

SHAPES_PER_LOSS = 8
CLASS_COUNTS = (2, 3, 4, 8, 14, 19, 21, 40, 80, 150)
SCALE_FACTORS = (2, 3, 4, 4, 8, 16)
SMOOTH = 1e-5


def _compute_dice_and_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Like MONAI's loss, it stores the probabilities and a one-hot target."""
    probabilities = logits.softmax(1)
    masks = torch.zeros_like(probabilities).scatter_(1, target.unsqueeze(1), 1)
    dims = tuple(range(2, logits.dim()))
    intersection = (probabilities * masks).sum(dims)
    dice = (2 * intersection + SMOOTH) / (probabilities.sum(dims) + masks.sum(dims) + SMOOTH)
    return 1 - dice.mean() + F.cross_entropy(logits, target)


def _compute_focal_loss(logits: Tensor, masks: Tensor) -> Tensor:
    probabilities = logits.sigmoid()
    errors = masks * (1 - probabilities) + (1 - masks) * probabilities
    return (F.binary_cross_entropy_with_logits(logits, masks, reduction="none") * errors**2).mean()


# For each loss: the fused function, PyTorch's on resized logits, and whether the target is masks.
LOSSES: dict[str, tuple[Function, Function, bool]] = {
    "dice_cross_entropy": (
        partial(tr.resize_dice_loss, smooth=SMOOTH, cross_entropy_weight=1),
        _compute_dice_and_cross_entropy,
        False,
    ),
    "cross_entropy": (tr.resize_cross_entropy, F.cross_entropy, False),
    "binary": (
        tr.resize_binary_cross_entropy_with_logits,
        F.binary_cross_entropy_with_logits,
        True,
    ),
    "focal": (
        partial(tr.resize_binary_cross_entropy_with_logits, gamma=2),
        _compute_focal_loss,
        True,
    ),
}


def _generate_cases(
    bench: Bench, loss: str, has_resize: bool, has_masks: bool
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Yields the name, the logits and the target of each selected case."""
    distribution = ShapeDistribution(
        scale_factors=SCALE_FACTORS if has_resize else (1,),
        channel_counts=(1, 1, *CLASS_COUNTS) if has_masks else CLASS_COUNTS,
        compute_size=None if has_resize else list,
    )
    rng = random.Random(f"{bench.seed} {loss} {has_resize}")
    for shape in draw_shapes(rng, [distribution] * SHAPES_PER_LOSS, bench.device):
        if not bench.is_selected(name := f"{loss}_{shape.name}"):
            continue
        sample_count, class_count = shape.input_shape[:2]
        logits = bench.make_input(shape.input_shape, shape.dtype, shape.channels_last)
        if has_masks:
            target = torch.rand(sample_count, class_count, *shape.size, device=bench.device).round()
        else:
            target = torch.randint(class_count, (sample_count, *shape.size), device=bench.device)
        yield name, logits.requires_grad_(), target


def _interpolate_linear(logits: Tensor, size: torch.Size) -> Tensor:
    return F.interpolate(logits, size, mode=("linear", "bilinear", "trilinear")[len(size) - 1])


def _compute_unfused_loss(
    resize: Function | None, loss: Function, logits: Tensor, target: Tensor
) -> Tensor:
    """Upcasts first, as autocast does: 16-bit sums over the pixels would overflow."""
    logits = logits.float()
    if resize is not None:
        logits = resize(logits, target.shape[2 - logits.dim() :])
    result: Tensor = loss(logits, target)
    return result


def _compare_losses(
    bench: Bench, name: str, implementations: dict[str, Function], logits: Tensor, target: Tensor
) -> Row:
    actual, expected = (implementations[key](logits, target) for key in ("torch_resize", "eager"))
    assert_relative_error(actual, expected, name, 1e-3)
    if bench.compiled:
        (implementations["compiled"],) = bench.compile(implementations["eager"])
    runs: dict[str, Run] = {
        key: partial(make_training_step(lambda x, loss=loss: loss(x, target)), logits)
        for key, loss in implementations.items()
    }
    peaks = bench.measure_peak_megabytes({key: runs[key] for key in ("torch_resize", "eager")})
    return Row(name, "both", bench.measure(runs), peaks)


def _measure_losses(bench: Bench, has_resize: bool) -> Iterator[Row]:
    for loss, (fused, reference, has_masks) in LOSSES.items():
        for name, logits, target in _generate_cases(bench, loss, has_resize, has_masks):
            resizes = (
                {"eager": _interpolate_linear, "unfused": tr.resize}
                if has_resize
                else {"eager": None}
            )
            implementations: dict[str, Function] = {"torch_resize": fused} | {
                key: partial(_compute_unfused_loss, resize, reference)
                for key, resize in resizes.items()
            }
            yield _compare_losses(bench, name, implementations, logits, target)


def measure_resized_losses(bench: Bench) -> Iterator[Row]:
    return _measure_losses(bench, has_resize=True)


def measure_same_size_losses(bench: Bench) -> Iterator[Row]:
    return _measure_losses(bench, has_resize=False)


def _compute_autocast_loss(logits: Tensor, target: Tensor) -> Tensor:
    is_16_bit = logits.dtype != torch.float32
    with torch.autocast(logits.device.type, logits.dtype if is_16_bit else None, is_16_bit):
        return F.cross_entropy(logits, target)


def measure_enabled_cross_entropy(bench: Bench) -> Iterator[Row]:
    """Times F.cross_entropy with and without enable(), under autocast for 16-bit logits."""
    for name, logits, target in _generate_cases(bench, "enabled", False, False):
        run = partial(make_training_step(partial(_compute_autocast_loss, target=target)), logits)
        times: dict[str, float] = {}
        # enable() resets the compiler, so each implementation is timed in a round of its own.
        for key, groups in (("eager", []), ("torch_resize", ["cross_entropy"])):
            with tr.enable(ops=groups):  # type: ignore[arg-type]
                times |= bench.measure({key: run})
        yield Row(name, "both", times)
