"""Regression tests for known bugs in the resize functions of other libraries."""

import itertools

import pytest
import torch

import torch_resize as tr


def test_default_index_map_is_centered(device):
    assert tr.resize_nearest(torch.arange(5, device=device), 3).tolist() == [0, 2, 4]


def test_align_corners_preserves_endpoints(device):
    actual = tr.resize_nearest(torch.arange(4, device=device), 10, align_corners=True)
    assert actual.tolist() == [0, 0, 1, 1, 1, 2, 2, 2, 3, 3]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.float64])
def test_tie_rounding_is_independent_of_dtype(device, dtype):
    assert tr.resize_nearest(torch.arange(20, dtype=dtype, device=device), 11)[5] == 10


def test_float_scale_does_not_truncate_output_length():
    assert len(tr.resize_nearest(torch.arange(100), scale_factor=0.29)) == 29


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_quotient_scale_does_not_truncate_output_length(mode):
    ramp = torch.arange(100.0)
    actual = tr.resize(ramp, scale_factor=1.2 / 1.5, mode=mode)
    assert len(actual) == 80 and torch.equal(actual, tr.resize(ramp, 80, mode=mode))
    for a, b in itertools.product(range(1, 31), repeat=2):
        scale = (a / 10) / (b / 10)
        assert len(tr.resize(ramp[: 3 * b], scale_factor=scale, mode=mode)) == 3 * a, (a, b)


@pytest.mark.parametrize(("n", "factor"), [(50, 41), (30_000, 480)])
def test_integer_scale_equals_repeat_interleave(device, n, factor):
    ramp = torch.arange(n, dtype=torch.int16, device=device)
    assert torch.equal(tr.resize_nearest(ramp, scale_factor=factor), ramp.repeat_interleave(factor))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (16_777_217, torch.int64),
        (1, torch.bool),
        (65_535, torch.uint16),
        (448, torch.float8_e4m3fn),
    ],
)
def test_nearest_preserves_label_values_and_dtype(device, value, dtype):
    actual = tr.resize_nearest(torch.tensor([0, value]).to(dtype).to(device), 4)
    assert actual.dtype == dtype
    assert actual.tolist() == [0, 0, value, value]


def test_ambiguous_3d_input_requires_layout():
    with pytest.raises(ValueError, match="layout"):
        tr.resize_nearest(torch.ones(4, 4, 3), scale_factor=2)
    assert tr.resize_nearest(torch.ones(4, 4, 3), scale_factor=2, layout="HWC").shape == (8, 8, 3)


@pytest.mark.parametrize("algorithm", ["segmented", "atomic"])
def test_half_precision_gradient_accumulates_in_float32(device, algorithm):
    x = torch.ones(1, 1, dtype=torch.bfloat16, device=device, requires_grad=True)
    tr.resize_nearest(x, 64, grad_algorithm=algorithm).sum().backward()
    assert x.grad.item() == 4096


def test_autocast_preserves_dtype(device):
    with torch.autocast(device):
        for dtype in (torch.float16, torch.bfloat16, torch.float32):
            assert tr.resize_nearest(torch.ones(2, 2, dtype=dtype, device=device), 4).dtype == dtype


def test_backward_is_deterministic(device):
    grad = torch.randn(2, 3, 301, 303, device=device)
    first = tr.resize_nearest_backward(grad, (7, 9))
    assert all(torch.equal(tr.resize_nearest_backward(grad, (7, 9)), first) for _ in range(100))


@pytest.mark.parametrize("shape", [(1, 1, 2), (1, 1, 1, 2), (1, 1, 1, 1, 2)])
def test_scale_slightly_above_one_does_not_duplicate_elements(device, shape):
    x = torch.arange(2.0, device=device).reshape(shape)
    assert tr.interpolate(x, scale_factor=1.00001).flatten().tolist() == [0, 1]


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize(
    ("n", "size_options"), [(2, {"size": 82}), (26, {"size": 22}), (4, {"scale_factor": 1.2})]
)
def test_backward_uses_forward_source_indices(device, mode, n, size_options):
    x = torch.arange(n, dtype=torch.float64, device=device).reshape(1, 1, n).requires_grad_()
    y = tr.interpolate(x, mode=mode, **size_options)
    y.sum().backward()
    assert x.grad.flatten().tolist() == y.long().flatten().bincount(minlength=n).tolist()


def test_pillow_convention_matches_pillow_on_masks(device):
    image = pytest.importorskip("PIL.Image")
    mask = torch.randint(255, (512, 512), dtype=torch.uint8)
    expected = image.fromarray(mask.numpy()).resize((224, 224), image.Resampling.NEAREST)
    actual = tr.resize_nearest(mask.to(device), 224, convention="pillow")
    assert actual.cpu().numpy().tobytes() == expected.tobytes()
