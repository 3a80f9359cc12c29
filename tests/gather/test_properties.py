"""Random shapes, axes, strides, offsets, dtypes and options against the oracle."""

import random

import pytest
import torch
from utils import oracle, samples
from utils.samples import draw_case

import torch_resize as tr

pytestmark = pytest.mark.sanitize


def run_in_random_layout(rng, function, tensor, size, shape, device, options):
    """Calls `function` with a new output or with `out` set to a guarded view."""
    order = samples.draw_axis_order(rng, tensor.dim())
    tensor = samples.copy_to_random_layout(rng, tensor, device, order)
    if rng.random() < 0.5:
        return function(tensor, size, **options)
    guarded = samples.GuardedBuffer(
        rng, shape, tensor.dtype, device, rng.choice([order, order, None])
    )
    assert function(tensor, size, out=guarded.view, **options) is guarded.view
    assert guarded.is_guard_intact()
    return guarded.view


def test_forward_matches_oracle_bitwise(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape, resized, maps, options = draw_case(rng)
        x = samples.make_random_bits(shape, rng.choice(samples.DTYPES))
        actual = run_in_random_layout(
            rng, tr.resize_nearest, x, [resized[d] for d in maps], resized, device, options
        )
        assert actual.dtype == x.dtype
        assert torch.equal(
            oracle.view_as_bytes(actual), oracle.gather(oracle.view_as_bytes(x), maps)
        ), seed


def test_backward_matches_oracle_exactly(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape, resized, maps, options = draw_case(rng)
        options["grad_algorithm"] = rng.choice(["segmented", "segmented", "atomic"])
        grad = samples.make_random_integers(resized, rng.choice(samples.SUMMABLE))
        lengths = [shape[dim] for dim in maps]
        actual = run_in_random_layout(
            rng, tr.resize_nearest_backward, grad, lengths, shape, device, options
        )
        assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, lengths)), seed
