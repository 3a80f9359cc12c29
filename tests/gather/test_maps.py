"""The index maps of nearest mode against exact fractions."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
import torch
from utils import oracle

import torch_resize as tr


@pytest.mark.parametrize("flags", oracle.FLAGS, ids=["centered", "plain", "corners"])
def test_all_length_pairs_up_to_64_match_oracle(device, flags):
    for n in range(1, 65):
        ramp = torch.arange(n, device=device)
        xs = [oracle.compute_coordinates(n, m, **flags) for m in range(1, 65)]
        for rounding in oracle.ROUNDINGS:
            maps = [oracle.round_to_sources(x, n, rounding) for x in xs]
            actual = [tr.resize_nearest(ramp, m, rounding=rounding, **flags) for m in range(1, 65)]
            assert torch.cat(actual).tolist() == [j for sources in maps for j in sources], (
                n,
                rounding,
            )

            ones = torch.ones(64, device=device)
            counts = [
                tr.resize_nearest_backward(ones[:m], n, rounding=rounding, **flags)
                for m in range(1, 65)
            ]
            expected = [np.bincount(sources, minlength=n) for sources in maps]
            assert np.array_equal(torch.stack(counts).cpu(), expected), (n, rounding)


def test_large_length_pairs_match_oracle(device):
    rng = random.Random(0)
    for _ in range(150):
        n = rng.choice([rng.randint(1, 10**4), rng.randint(1, 2**31 - 1), 2**31 - 1])
        m = rng.choice([rng.randint(1, 3000), rng.randint(1, 300_000)])
        options = {"rounding": rng.choice(oracle.ROUNDINGS), **rng.choice(oracle.FLAGS)}
        outputs = [0, m // 2, m - 1, *(rng.randrange(m) for _ in range(100))]
        actual = tr.source_indices(n, m, device=device, **options)
        assert actual.dtype == torch.int64
        assert actual[outputs].tolist() == oracle.compute_sources(n, m, outputs=outputs, **options)


def test_fraction_scale_and_offset_match_oracle(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        terms = rng.choice([4, 12, 1000, 2**56])
        perturbation = (
            rng.choice([0, 0, Fraction(1, 2**50), Fraction(-1, 2**50)]) if terms <= 12 else 0
        )
        scale = Fraction(rng.randint(1, terms), rng.randint(1, terms))
        offset = Fraction(rng.randint(-3 * terms, 3 * terms), rng.randint(1, terms))
        options = {
            "scale_factor": rng.choice([scale, scale + perturbation, None]),
            "offset": rng.choice([offset, offset + perturbation, None]),
            "center_result": rng.random() < 0.5,
            "rounding": rng.choice(oracle.ROUNDINGS),
        }
        n, m = rng.randint(1, 50), rng.randint(1, 50)
        actual = tr.source_indices(n, m, device=device, **options)
        assert actual.tolist() == oracle.compute_sources(n, m, **options), seed


@pytest.mark.parametrize(
    ("value", "fraction"),
    [
        (0.29, Fraction(29, 100)),
        (1 / 3, Fraction(1, 3)),
        (7 / 3, Fraction(7, 3)),
        (1.1, Fraction(11, 10)),
        (2.0, 2),
        (np.float32(0.29), Fraction(29, 100)),
        (np.float32(1 / 3), Fraction(1, 3)),
        (np.float16(0.7), Fraction(7, 10)),
        (np.float64(0.57), Fraction(57, 100)),
        (np.int32(3), 3),
        (Fraction(0.29), Fraction(0.29)),
    ],
)
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_to_even"])
def test_float_is_interpreted_as_simplest_fraction(value, fraction, rounding):
    m = math.floor(300 * fraction)
    actual = tr.resize_nearest(
        torch.arange(300), scale_factor=value, offset=-value, rounding=rounding
    )
    assert actual.tolist() == oracle.compute_sources(
        300, m, rounding, scale_factor=fraction, offset=-fraction
    )


@pytest.mark.parametrize(("scale", "length"), [(0.29, 29), (1.0, 100)])
def test_scales_differing_by_more_than_rounding_error_are_distinct(scale, length):
    def get_length(scale):
        return len(tr.resize_nearest(torch.arange(100), scale_factor=scale))

    assert get_length(math.nextafter(scale, 0)) == length
    assert get_length(scale * (1 - 2**-50)) == length - 1
    assert get_length(Fraction(math.nextafter(scale, 0))) == length - 1


@pytest.mark.parametrize("offset", [1e-300, -1e-300, 5e-324, 1e15, -1e15])
@pytest.mark.parametrize("rounding", oracle.ROUNDINGS)
def test_extreme_offsets_match_oracle(offset, rounding):
    actual = tr.source_indices(5, 10, offset=offset, rounding=rounding)
    assert actual.tolist() == oracle.compute_sources(5, 10, rounding, offset=offset)


def test_align_corners_uses_scale_only_for_output_length():
    actual = tr.resize_nearest(torch.arange(4), scale_factor=2.6, align_corners=True)
    assert actual.tolist() == oracle.compute_sources(4, 10, align_corners=True)


@pytest.mark.parametrize("rounding", oracle.ROUNDINGS)
def test_tensor_scale_and_offset_match_oracle(device, rounding):
    rng = random.Random(1)
    for _ in range(25):
        lengths, size = (
            [rng.randint(1, 30) for _ in range(2)],
            [rng.randint(1, 70) for _ in range(2)],
        )
        scales = [rng.choice([2.0, 0.5, -2.0, rng.uniform(-3, 3)]) for _ in range(2)]
        offsets = [rng.choice([0.0, 0.5, 21.0, rng.uniform(-9, 9)]) for _ in range(2)]
        options = {"rounding": rounding}
        tensor_arguments = rng.choice(["both", "scale", "offset"])
        if tensor_arguments == "offset":
            scales = [m / n for n, m in zip(lengths, size, strict=True)]
        else:
            options["scale_factor"] = torch.tensor(scales, dtype=torch.float64, device=device)
        if tensor_arguments == "scale":
            offsets = [(scale - 1) / 2 for scale in scales]
        else:
            options["offset"] = torch.tensor(offsets, dtype=torch.float64)
        maps = {
            k + 1: oracle.compute_float64_sources(
                lengths[k], size[k], scales[k], offsets[k], rounding
            )
            for k in range(2)
        }
        x = torch.randn(3, *lengths, device=device, requires_grad=True)
        y = tr.resize_nearest(x, size, **options)
        assert torch.equal(y, oracle.gather(x, maps))
        grad = torch.randint_like(y, -4, 5)
        y.backward(grad)
        assert torch.equal(x.grad.cpu(), oracle.gather_backward(grad, maps, lengths))


@pytest.mark.parametrize("algorithm", ["segmented", "atomic"])
@pytest.mark.sanitize
def test_extreme_scale_and_offset_produce_in_bounds_indices(device, algorithm):
    values = [0.0, -0.0, math.nan, math.inf, -math.inf, 1e-320, 1e300, -1.0, 3.0]
    for scale in values:
        for offset in values:
            options = {
                "scale_factor": torch.tensor([scale], dtype=torch.float64, device=device),
                "offset": torch.tensor([offset], dtype=torch.float64, device=device),
            }
            indices = tr.source_indices(7, 40, **options).tolist()
            assert all(0 <= j < 7 for j in indices)
            assert (
                tr.resize_nearest(torch.arange(7, device=device), 40, **options).tolist() == indices
            )
            grad = torch.arange(40.0, device=device)
            actual = tr.resize_nearest_backward(grad, 7, grad_algorithm=algorithm, **options)
            assert torch.equal(actual.cpu(), oracle.gather_backward(grad, {0: indices}, [7]))


def test_backward_uses_scale_saved_in_forward(device):
    scale = torch.tensor([2.0], dtype=torch.float64, device=device, requires_grad=True)
    x = torch.ones(4, device=device, requires_grad=True)
    y = tr.resize_nearest(x, 8, scale_factor=scale)
    scale.data.fill_(8)
    y.sum().backward()
    assert x.grad.tolist() == [2, 2, 2, 2]
    assert scale.grad is None
