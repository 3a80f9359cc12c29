"""Each axis's matrix against the oracle, and the properties that the docs state."""

import itertools
import random
from fractions import Fraction

import pytest
import torch
from utils import filter_oracle, oracle
from utils.filter_oracle import MODES

import torch_resize as tr


def check_weights(device, n, m, **options):
    actual = tr.resize_weights(n, m, device=device, **options).cpu()
    expected = filter_oracle.make_matrix(n, m, **options).to_dense()
    torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-12, msg=str((n, m, options)))
    assert torch.equal(actual != 0, expected != 0), (n, m, options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("edge", ["clamp", "renormalize"])
def test_weights_match_oracle_for_small_lengths(device, mode, antialias, edge):
    for n, m, flags in itertools.product((1, 2, 3, 6, 11), (1, 2, 3, 4, 9, 12), oracle.FLAGS):
        check_weights(device, n, m, mode=mode, antialias=antialias, edge=edge, **flags)


def test_weights_match_oracle_for_random_scale_and_offset(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        check_weights(
            device, rng.randint(1, 40), rng.randint(1, 40), mode=rng.choice(MODES),
            antialias=rng.random() < 0.5, edge=rng.choice(["clamp", "renormalize"]),
            fill=rng.choice([None, 0]), cubic_coefficient=rng.choice([-0.75, -0.5, -1]),
            scale_factor=Fraction(rng.randint(1, 12), rng.randint(1, 12)),
            offset=rng.choice([None, Fraction(rng.randint(-60, 60), 4)]),
        )  # fmt: skip


@pytest.mark.parametrize("antialias", [False, True])
def test_box_filter_resolves_ties_of_rounded_scale(device, antialias):
    """A float64 such as 0.3 maps outputs to within a rounding error of a source pixel boundary."""
    n, m, options = 100, 30, {"mode": "box", "antialias": antialias}
    grad = torch.randn(m, dtype=torch.float64, device=device)
    for p, q in itertools.product((1, 3, 7, 9), (4, 10, 17)):
        exact = filter_oracle.make_matrix(n, m, scale_factor=Fraction(p, q), **options).to_dense()
        scale = torch.tensor(p / q, dtype=torch.float64, device=device)
        actual = tr.resize_weights(n, m, scale_factor=scale, **options)
        torch.testing.assert_close(actual.cpu(), exact)
        actual = tr.resize_backward(grad, n, scale_factor=scale, **options)
        torch.testing.assert_close(actual.cpu(), grad.cpu() @ exact)


def test_box_filter_has_a_tap_if_fraction_exceeds_float64_precision(device):
    scale = Fraction(2**52 - 1, 11 * 2**51 + 1)
    ones = torch.ones(214, device=device)
    assert (tr.resize(ones, 138, mode="box", scale_factor=scale, offset=8) == 1).all()


@pytest.mark.parametrize("mode", MODES)
def test_coordinates_are_exact_on_long_axis(device, mode):
    """At indices near 10^6, float32 coordinates would exceed the tolerance."""
    n, m, tail_length = 1_000_003, 1_700_009, 40
    x = torch.zeros(n, dtype=torch.float64, device=device)
    x[-tail_length:] = torch.randn(tail_length)
    scale = Fraction(m, n)
    offset = (scale - 1) / 2 + (n - tail_length) * scale - (m - tail_length)
    tail = filter_oracle.make_matrix(
        tail_length, tail_length, mode, scale_factor=scale, offset=offset
    )
    actual = tr.resize(x, m, mode=mode)[-tail_length:].cpu()
    torch.testing.assert_close(
        actual, filter_oracle.apply_matrices(x[-tail_length:], {0: tail}), rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("mode", MODES)
def test_identity_resize_copies_bits(device, mode):
    x = torch.tensor([[-0.0, torch.inf, torch.nan, 1e-40, 3]], device=device)
    assert torch.equal(
        oracle.view_as_bytes(tr.resize(x, (1, 5), mode=mode, antialias=True)),
        oracle.view_as_bytes(x),
    )


def test_resize_weights_supports_nearest_and_per_sample_scale(device):
    assert torch.equal(tr.resize_weights(5, 3, mode="nearest"), torch.eye(5)[[0, 2, 4]].double())
    scales = torch.tensor([[0.5], [2.0]], device=device)
    for n, m in ((4, 7), (7, 4)):
        expected = [tr.resize_weights(n, m, scale_factor=scale) for scale in (0.5, 2)]
        torch.testing.assert_close(
            tr.resize_weights(n, m, scale_factor=scales).cpu(), torch.stack(expected)
        )
