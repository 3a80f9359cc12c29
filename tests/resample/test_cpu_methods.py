"""The CPU resample's column filter kernels for low channel counts, against the oracle."""

import itertools
import platform
import random

import pytest
import torch
from utils import filter_oracle, samples
from utils.filter_oracle import FLOATS, assert_close
from utils.kernel_paths import record_kernels

import torch_resize as tr

pytestmark = pytest.mark.sanitize

HAS_BYTE_SHUFFLE = tr.build_info()["avx2"] or platform.machine() in ("aarch64", "arm64")
# Disabling the first k methods selects the next one. Disabling all selects the transposing kernel.
METHODS = ["resample_halve", "resample_windows_in_place", "resample_windows"]


def make_image(shape, dtype):
    return (
        torch.randint(256, shape, dtype=dtype)
        if dtype == torch.uint8
        else torch.randn(shape).to(dtype)
    )


def check_resize(x, size, rng, disabled=(), **options):
    """Resizes NHWC images into a guarded buffer. Returns the result and the kernels that ran."""
    matrices = {
        1 + k: filter_oracle.make_matrix(x.size(1 + k), m, **options) for k, m in enumerate(size)
    }
    guarded = samples.GuardedBuffer(rng, (len(x), *size, x.size(3)), x.dtype, "cpu", range(4))
    with record_kernels(disabled) as log:
        tr.resize(x, size, layout="NHWC", out=guarded.view, **options)
    assert guarded.is_guard_intact()
    context = x.shape, size, x.dtype, options, log
    if x.dtype == torch.uint8:
        expected = filter_oracle.apply_matrices(x, matrices, fill=options.get("fill"))
        assert ((guarded.view - expected.clamp(0, 255)).abs() < 0.501).all(), context
    else:
        assert_close(guarded.view, x, matrices, fill=options.get("fill"), context=context)
    return guarded.view, log


def test_random_images_match_oracle_with_each_method(seeds):
    paths = set()
    for seed in seeds:
        rng = random.Random(seed)
        lengths = [rng.randint(1, rng.choice([6, 50])), rng.randint(1, rng.choice([6, 40, 300]))]
        size = [rng.choice([3 * n, 2 * n, rng.randint(1, 3 * n), -(-n // 3)]) for n in lengths]
        shape = (rng.randint(1, 3), *lengths, rng.choice([1, 1, 2, 3, 3, 4, 5, 7, 9]))
        options = {"mode": rng.choice(["linear", "cubic", "area"])}
        if rng.random() < 0.3:
            scale, offset = rng.choice([0.25, 0.75, 2, 3]), rng.randint(-8, 8)
            options |= {"scale_factor": scale, "offset": offset, "fill": rng.choice([None, 7])}
        x = make_image(shape, rng.choice([torch.uint8, torch.uint8, torch.float32, *FLOATS]))
        paths |= check_resize(x, size, rng, METHODS[: rng.choice([0, 0, 2, 3])], **options)[1]
    assert paths >= {"resample_transposed", "height_last", *METHODS[1:] * HAS_BYTE_SHUFFLE}


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("width", [1, 2, 5, 16, 33, 50])
def test_single_channel_downscale_uses_element_windows(mode, width):
    x = make_image((2, 9, 150, 1), torch.float32)
    _, log = check_resize(x, (7, width), random.Random(0), mode=mode)
    assert ("element_windows" in log) == HAS_BYTE_SHUFFLE or width == 1


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_downscale_by_2_matches_general_kernel_bitwise(dtype, channel_count):
    for width, mode in itertools.product([*range(1, 40), 63, 64, 65, 131], ["linear", "area"]):
        x = make_image((3, 6, 2 * width, channel_count), dtype)
        with record_kernels() as log:
            actual = tr.resize(x, (3, width), layout="NHWC", mode=mode)
        assert ("resample_halve" in log) == HAS_BYTE_SHUFFLE
        expected, _ = check_resize(x, (3, width), random.Random(width), METHODS[:1], mode=mode)
        assert torch.equal(actual, expected), width


@pytest.mark.parametrize(
    "options", [{"antialias": True}, {"mode": "cubic"}, {"offset": 1, "scale_factor": 0.5}]
)
def test_other_filters_at_half_size_do_not_average_blocks(options):
    _, log = check_resize(
        make_image((1, 16, 80, 3), torch.uint8), (8, 40), random.Random(0), **options
    )
    assert "resample_halve" not in log


@pytest.mark.parametrize("value", [1e-45, 3e-45, 0.1, 3.4e38, torch.inf])
@pytest.mark.parametrize("size", [(10, 30), (45, 77), (60, 180)])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_extreme_constants_are_exact(value, size, mode):
    x = torch.full((20, 60, 3), value)
    assert (tr.resize(x, size, layout="HWC", mode=mode) == x[0, 0, 0]).all()


def test_infinity_propagates_to_output_with_fewer_taps():
    """At scale 3, every third output has an integer source coordinate, and so only one tap."""
    x = torch.zeros(4, 20)
    x[:, 7] = torch.inf
    expected = torch.zeros(4, 60)
    expected[:, 20:25] = torch.inf
    assert torch.equal(tr.resize(x, [60]), expected)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("scale", [0.1, 0.3, 1 / 3, 0.7, 1.1, 3.3])
def test_nan_propagation_matches_resize_weights_for_rounded_tensor_scale(mode, scale):
    """Near-integer source coordinates must produce the same taps in every code path."""
    options = {
        "mode": mode,
        "scale_factor": torch.tensor([scale], dtype=torch.float64),
        "offset": 0.0,
    }
    n, m = 60, int(60 * scale)
    is_tap = tr.resize_weights(n, m, **options) != 0
    for run, length, size, expected in (
        (tr.resize, n, m, is_tap.T),
        (tr.resize_backward, m, n, is_tap),
    ):
        x = torch.zeros(length, length, dtype=torch.float64).fill_diagonal_(torch.nan)
        assert torch.equal(run(x, [size], **options).isnan(), expected)


def test_short_row_results_are_independent_of_batch_index():
    """Near the end of the tensor, a row that is shorter than a vector is read by scalar code."""
    x = torch.randn(1, 9, 3).repeat(5, 1, 1)
    y = tr.resize(x, (2, 2), antialias=True)
    assert (y == y[0]).all()
