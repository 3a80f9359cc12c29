"""Padding, tiling and reversing against NumPy and TensorFlow."""

import math
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from utils import oracle, samples
from utils.samples import to_device_and_layout

from torch_resize import shape

NUMPY_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "clamp_to_edge": "edge",
    "zero": "constant",
    "periodic": "wrap",
    "anti_periodic": "wrap",
}


def pad_with_numpy(array, left, right, mode):
    for axis, (a, b) in enumerate(zip(left, right, strict=True)):
        if mode.endswith("periodic") and a * b < 0:  # The period is the length after cropping.
            array = array.take(range(max(-a, 0), array.shape[axis] + min(b, 0)), axis)
            a, b = max(a, 0), max(b, 0)
        n, widths = array.shape[axis], [(0, 0)] * array.ndim
        widths[axis] = (max(a, 0), max(b, 0))
        if mode == "anti_periodic":
            array = np.concatenate([array, -array], axis)
        kept_indices = np.arange(a + n + b) + max(-a, 0)
        array = np.pad(array, widths, NUMPY_MODES[mode]).take(kept_indices, axis)
    return array


def check_both_directions(rng, lengths, signed_ids, run_forward, run_backward, dtypes, to_layout):
    """`signed_ids` is NumPy's result on 1-based element indices, with 0 for constant padding."""
    ids = torch.from_numpy(signed_ids.copy())
    dtype = rng.choice(dtypes)
    x = samples.make_random_integers(lengths, dtype)
    gathered = torch.cat([x.new_zeros(1), x.flatten()])[ids.abs()]
    assert torch.equal(run_forward(to_layout(x)).cpu(), torch.where(ids < 0, -gathered, gathered))
    grad = samples.make_random_integers(ids.shape, dtype)
    terms = torch.where(ids < 0, -grad, grad).flatten()
    grad_input = oracle.gather_backward(terms, {0: ids.abs().flatten().tolist()}, [x.numel() + 1])
    assert torch.equal(run_backward(to_layout(grad)).cpu(), grad_input[1:].reshape(lengths))


def make_element_ids(lengths):
    return np.arange(1, math.prod(lengths) + 1).reshape(lengths)


def check_pad(rng, lengths, left, right, mode, dtypes, to_layout):
    check_both_directions(
        rng, lengths, pad_with_numpy(make_element_ids(lengths), left, right, mode),
        lambda x: shape.pad(x, left, right, mode),
        lambda grad: shape.pad_gradient(grad, lengths, left, right, mode),
        [t for t in dtypes if t.is_signed or mode != "anti_periodic"], to_layout,
    )  # fmt: skip


@pytest.mark.sanitize
def test_pad_matches_numpy(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        lengths = samples.draw_shape(rng, 5000)
        left, right = [0] * len(lengths), [0] * len(lengths)
        for dim in rng.sample(range(len(lengths)), rng.randint(1, min(len(lengths), 4))):
            n = lengths[dim]
            left[dim] = rng.choice([1, 3, rng.randint(-n + 1, n), rng.randint(0, 2 * n + 3)])
            right[dim] = max(rng.choice([0, 2, rng.randint(1 - n, 2 * n + 3)]), 1 - n - left[dim])
        to_layout = lambda x, rng=rng: samples.copy_to_random_layout(rng, x, device)  # noqa: E731
        check_pad(
            rng, lengths, left, right, rng.choice(list(NUMPY_MODES)), samples.SUMMABLE, to_layout
        )


@pytest.mark.parametrize("mode", NUMPY_MODES)
@pytest.mark.parametrize(
    ("lengths", "left", "right", "channels_last"),
    [
        ((2, 9, 64, 256), (0, 0, 3, 3), (0, 0, 3, 3), False),
        ((2, 32, 20, 21), (0, 0, 3, 2), (0, 0, 1, 30), True),
        ((2, 3, 20, 700), (0, 0, 3, 2), (0, 0, 1, 30), True),
        ((1, 3, 6, 7, 40), (0, 0, -4, 2, 4), (0, 0, 9, 9, 4), False),
        ((1, 9, 40_000), (0, 0, 400), (0, 0, 399), False),
        ((1, 2, 3, 2), (0, 0, 150, 150), (0, 0, 150, 150), False),
    ],
)
@pytest.mark.sanitize
def test_each_pad_kernel_path_matches_numpy(device, mode, lengths, left, right, channels_last):
    for dtype in (torch.int8, torch.bfloat16, torch.float32):
        to_layout = lambda x: to_device_and_layout(x, channels_last, device)  # noqa: E731
        check_pad(random.Random(0), lengths, left, right, mode, [dtype], to_layout)


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.float64, torch.int16, torch.int32, torch.int64]
)
def test_anti_periodic_pad_negates_wide_inner_blocks(device, dtype):
    to_layout = lambda x: to_device_and_layout(x, True, device)  # noqa: E731
    check_pad(
        random.Random(0),
        (2, 8, 5, 6),
        (0, 0, 3, 2),
        (0, 0, 1, 9),
        "anti_periodic",
        [dtype],
        to_layout,
    )


@pytest.mark.sanitize
def test_tile_and_reverse_match_numpy(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        lengths = samples.draw_shape(rng, 2000)
        dims = rng.sample(range(len(lengths)), rng.randint(1, min(len(lengths), 4)))
        counts = [
            rng.choice([1, 2, 3, 40 // len(dims) ** 2 + 1]) if d in dims else 1
            for d in range(len(lengths))
        ]
        common_arguments = (
            samples.SUMMABLE,
            lambda x, rng=rng: samples.copy_to_random_layout(rng, x, device),
        )
        check_both_directions(
            rng,
            lengths,
            np.tile(make_element_ids(lengths), counts),
            lambda x, counts=counts: shape.tile(x, counts),
            lambda grad, n=lengths, counts=counts: shape.tile_gradient(grad, n, counts),
            *common_arguments,
        )
        reverse = lambda x, dims=dims: shape.reverse(x, dims)  # noqa: E731
        check_both_directions(
            rng,
            lengths,
            np.flip(make_element_ids(lengths), dims),
            reverse,
            reverse,
            *common_arguments,
        )


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric"])
def test_pad_matches_tensorflow(mode):
    tf, rng = pytest.importorskip("tensorflow"), random.Random(0)
    for _ in range(40):
        lengths = [rng.randint(1, 6) for _ in range(rng.randint(1, 4))]
        left, right = ([rng.randrange(n) for n in lengths] for _ in range(2))
        x = tf.constant(make_element_ids(lengths), tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.pad(x, list(zip(left, right, strict=True)), mode)
        assert np.array_equal(shape.pad(torch.tensor(x.numpy()), left, right, mode), y)
        actual = shape.pad_gradient(torch.tensor(y.numpy()), lengths, left, right, mode)
        assert np.array_equal(actual, tape.gradient(y, x, y))


@pytest.mark.parametrize("dtype", samples.DTYPES)
@pytest.mark.parametrize("width", [1, 4, 67])
def test_constant_pad_supports_every_dtype(device, dtype, width):
    x = samples.make_random_bits((9, width), dtype)
    value = {torch.int64: 2**62 + 1, torch.uint64: 2**64 - 1}.get(
        dtype, 1 - 2j if dtype.is_complex else 3
    )
    expected = torch.full((12, width + 3), value, dtype=dtype)
    expected[1:-2, 2:-1] = x
    actual = shape.pad(x.to(device), [1, 2], [2, 1], value=value)
    assert torch.equal(oracle.view_as_bytes(actual), oracle.view_as_bytes(expected))
    assert not oracle.view_as_bytes(shape.pad(x.to(device), 1, 0, "zero", 3, dims=0))[0].any()


def test_infinite_value_raises_if_dtype_has_no_infinity():
    x = torch.zeros(1)
    assert shape.pad(x.to(torch.float8_e5m2), 1, 0, value=-math.inf)[0].item() == -math.inf
    with pytest.raises(ValueError, match=r"value must fit .*e4m3fn, got inf"):
        shape.pad(x.to(torch.float8_e4m3fn), 1, 0, value=math.inf)


def test_pad_preserves_special_float_values_and_signs(device):
    x = torch.ones(1, device=device)
    assert [repr(shape.pad(x, 1, 0, value=v)[0].item()) for v in (-0.0, -math.inf, math.nan)] == [
        "-0.0",
        "-inf",
        "nan",
    ]
    actual = shape.pad(x.to(torch.float8_e4m3fn), 1, 2, shape.PadMode.anti_periodic)
    assert actual.float().tolist() == [-1, 1, -1, 1]


def test_empty_axes_and_scalars_are_supported(device):
    x = torch.ones(2, 0, device=device, requires_grad=True)
    y = shape.pad(x, [0, 1], [1, 0], value=5)
    assert y.tolist() == [[5]] * 3
    assert torch.autograd.grad(y.sum(), x)[0].shape == x.shape
    with torch.autocast(device, torch.bfloat16):
        assert shape.tile(y.half(), [0, 2]).shape == (0, 2)
    assert shape.tile_gradient(y.new_ones(0, 2), [3, 1], [0, 2]).tolist() == [[0]] * 3
    assert shape.reverse(x).shape == x.shape
    assert shape.pad(y[0, 0], [], []) == shape.reverse(y[0, 0]) == shape.tile(y[0, 0], []) == 5


def test_shape_ops_preserve_channels_last(device):
    x = torch.ones(2, 3, 4, 5, device=device).contiguous(memory_format=torch.channels_last)
    for y in (shape.pad(x, 1, 2, "periodic", dims=(2, 3)), shape.tile(x, 2), shape.reverse(x, [])):
        assert y.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("mode", "torch_mode"),
    [("periodic", "circular"), ("reflect", "reflect"), ("clamp_to_edge", "replicate")],
)
@pytest.mark.parametrize("widths", [(-1, 2), (2, -1), (-2, 2), (-1, -1), (1, -3)])
def test_negative_padding_matches_pytorch(device, mode, torch_mode, widths):
    x = torch.arange(4.0, device=device).view(1, 1, 4)
    assert torch.equal(shape.pad(x, *widths, mode, dims=2), F.pad(x, widths, torch_mode))


def test_periodic_pad_of_fully_cropped_axis_raises():
    with pytest.raises(ValueError, match=r"periodic.*cropped to nothing"):
        shape.pad(torch.arange(4), [-4], [2], "periodic")
