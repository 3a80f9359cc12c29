"""The edges reflect, symmetric and periodic."""

import random
from fractions import Fraction

import pytest
import torch
from utils import filter_oracle
from utils.coordinate_options import convert_to_tensors, draw_filter_options
from utils.filter_oracle import assert_close, make_matrix

import torch_resize as tr

EDGES = ["reflect", "symmetric", "periodic"]
MATLAB = {"mode": "cubic", "antialias": True, "cubic_coefficient": -0.5, "edge": "symmetric"}


def test_symmetric_edge_matches_matlab_bicubic(device):
    impulse = torch.tensor([256.0, 0, 0, 0, 0, 0, 0, 0], device=device)
    assert tr.resize(impulse, 4, **MATLAB).tolist() == [140, -12, 0, 0]


def test_periodic_edge_interpolates_across_ends(device):
    ramp = torch.tensor([0.0, 4, 8, 12], device=device)
    assert tr.resize(ramp, 8, edge="periodic").tolist() == [3, 1, 3, 5, 7, 9, 11, 9]


def test_random_cases_match_oracle_in_both_directions(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        rank = rng.randint(1, 3)
        lengths, size = ([rng.randint(1, 36 // rank**2) for _ in range(rank)] for _ in range(2))
        options = draw_filter_options(rng, EDGES)
        matrices = {k + 1: make_matrix(lengths[k], size[k], **options) for k in range(rank)}
        options, context = convert_to_tensors(rng, options, device), (seed, lengths, size, options)
        dtype = rng.choice([*filter_oracle.FLOATS, torch.complex64])
        x = torch.randn(2, *lengths, dtype=dtype, device=device, requires_grad=True)
        y = tr.resize(x, size, **options)
        assert_close(y, x.detach(), matrices, fill=options.get("fill"), context=context)
        grad = torch.randn_like(y)
        grad_input = tr.resize_backward(grad, lengths, **options)
        assert_close(grad_input, grad, matrices, transposed=True, context=context)
        assert torch.equal(torch.autograd.grad(y, x, grad)[0], grad_input), context


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"offset": 10**12},
        {"scale_factor": Fraction(2**50 + 1, 2**50 - 3), "offset": Fraction(2**55 + 1, 2**51 - 1)},
    ],
)
def test_weights_match_oracle(edge, options):
    for n, m in ((5, 9), (9, 5)):
        expected = make_matrix(n, m, "cubic", True, edge, **options).to_dense()
        actual = tr.resize_weights(n, m, mode="cubic", antialias=True, edge=edge, **options)
        torch.testing.assert_close(actual, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("edge", EDGES)
def test_boxes_read_extended_image(device, edge):
    x = torch.randn(3, 2, 7, 9, dtype=torch.float64, device=device)
    boxes = torch.tensor([[0, 0, 9, 7], [-11.5, 3, 4, 19], [12, 6.25, -3, 1]], dtype=x.dtype)
    padded = tr.shape.pad(x, 40, 40, edge, dims=(2, 3))
    options = {"mode": "cubic", "antialias": True}
    expected = tr.crop_and_resize(padded, boxes + 40, (5, 6), **options)
    boxes[1, ::2] += 144 * 10**9  # A multiple of every edge's period on this axis.
    torch.testing.assert_close(tr.crop_and_resize(x, boxes, (5, 6), edge=edge, **options), expected)
    assert tr.crop_and_resize(x[:0], boxes[:0], (5, 6), edge=edge).shape == (0, 2, 5, 6)


@pytest.mark.parametrize("size", [(50, 31), (1, 2)])
def test_uint8_is_rounded_once(device, size):
    x = torch.randint(256, (3, 40, 45), dtype=torch.uint8, device=device)
    actual, expected = tr.resize(x, size, **MATLAB), tr.resize(x.double(), size, **MATLAB)
    assert actual.dtype == torch.uint8
    assert (actual - expected.clamp(0, 255)).abs().max() < 0.501


def test_wide_filter_pads_one_axis_at_a_time():
    with torch.profiler.profile(record_shapes=True) as profile:
        tr.resize(torch.rand(8, 8, 8), (1, 1, 1), mode="lanczos3", antialias=True, edge="reflect")
    events = [event for event in profile.events() if event.name == "torch_resize::resample"]
    assert max(torch.Size(event.input_shapes[0]).numel() for event in events) < 8 * 8**3


@pytest.mark.parametrize("scale", [torch.tensor([0.0]), torch.tensor([torch.nan]), 2**-30])
def test_unbounded_taps_raise(scale):
    with pytest.raises(ValueError, match=r"^edge='periodic' requires finite coordinates"):
        tr.resize(torch.ones(4), 5, scale_factor=scale, edge="periodic")
