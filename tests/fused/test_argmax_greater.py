"""resize_argmax and resize_greater against their unfused equivalents."""

import math
import random
from fractions import Fraction

import pytest
import torch
from utils import oracle
from utils.filter_oracle import FLOATS
from utils.kernel_paths import record_kernels
from utils.samples import to_device_and_layout

import torch_resize as tr


def resize_unfused(x, size, **options):
    return tr.resize(x if x.dtype == torch.float64 else x.float(), size, **options)


def assert_labels_match(actual, scores, dim, context=None):
    """Allows different labels at near ties, which depend on the summation order."""
    expected = scores.argmax(dim)
    mismatches = actual != expected
    actual_scores, expected_scores = (
        scores.gather(dim, labels.long().unsqueeze(dim)).squeeze(dim)[mismatches]
        for labels in (actual, expected)
    )
    assert (
        actual.shape == expected.shape and ((actual_scores - expected_scores).abs() < 1e-6).all()
    ), context
    assert mismatches.sum() <= 1 + mismatches.numel() // 1000, context


@pytest.mark.sanitize
def test_random_options_match_unfused(device, seeds):
    paths = set()
    for seed in seeds:
        rng = random.Random(seed)
        torch.manual_seed(seed)
        shape = [rng.randint(1, 11) for _ in range(rng.randint(2, 5))]
        uses_default_dims = len(shape) > 2 and rng.random() < 0.6
        dims = (
            list(range(2, len(shape)))
            if uses_default_dims
            else rng.sample(range(len(shape)), rng.randint(1, 2))
        )
        dim = 1 if uses_default_dims else rng.randrange(-len(shape), len(shape))
        size = [rng.randint(1, 5 * shape[d]) for d in dims]
        transform_options = {
            "scale_factor": Fraction(rng.randint(1, 30), 7),
            "offset": rng.randint(-9, 9),
        }
        options = {"dims": dims} | rng.choice(
            [{}, {}, *oracle.FLAGS, transform_options, transform_options | {"fill": 1}]
        )
        options |= rng.choice(
            [{}, {}, {}, {"mode": "nearest"}, {"mode": "cubic"}, {"antialias": True}]
        )
        x = to_device_and_layout(
            torch.randn(shape).to(rng.choice(FLOATS)), rng.random() < 0.3, device
        )
        dtype, threshold = (
            rng.choice([torch.int64, torch.uint8, torch.int16, torch.int32]),
            rng.uniform(-1, 1),
        )
        with record_kernels() as log:
            labels = tr.resize_argmax(x, size, dim=dim, dtype=dtype, **options)
            mask = tr.resize_greater(x, threshold, size, **options)
        paths |= log
        scores = resize_unfused(x, size, **options)
        assert labels.dtype == dtype and mask.dtype == torch.bool
        assert_labels_match(labels, scores, dim, seed)
        assert ((scores - threshold)[mask != (scores > threshold)].abs() < 1e-6).all(), seed
    assert paths >= {
        "resampled_chunks",
        *(["argmax_fused", "greater_fused"] if device == "cuda" else []),
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((2, 21, 33, 40), (257, 301)),
        ((1, 5, 8, 9, 10), (20, 31, 40)),
        (
            (75, 3, 100, 150),
            (200, 300),
        ),  # Each CUDA thread processes several samples, with a remainder.
    ],
)
def test_upsampled_scores_match_unfused_exactly(device, shape, size, dtype):
    """Scores in {0, 1, 2} produce frequent ties, so the sums must match bitwise."""
    x = torch.randint(3, shape, device=device).to(dtype)
    assert torch.equal(tr.resize_argmax(x, size), resize_unfused(x, size).argmax(1))
    assert torch.equal(tr.resize_greater(x, 1, size), resize_unfused(x, size) > 1)


@pytest.mark.sanitize
@pytest.mark.parametrize("size", [90, 301, 602, 1000, 9000])
def test_single_axis_matches_unfused_exactly(device, size):
    x = torch.randint(3, (5, 7, 301), device=device).float()
    with record_kernels() as log:
        assert torch.equal(tr.resize_argmax(x, [size]), resize_unfused(x, [size]).argmax(1))
        assert torch.equal(tr.resize_greater(x, 1, [size]), resize_unfused(x, [size]) > 1)
    assert ("row_as_column" in log) == (device == "cuda" and size > 301)


@pytest.mark.parametrize("mode", ["linear", "cubic", "nearest"])
def test_nan_and_infinity_ordering_matches_pytorch(device, mode):
    values = torch.tensor([math.nan, math.inf, -math.inf, -math.inf, 0, 1, 1], device=device)
    x = values[torch.randint(7, (50, 6, 5))]
    options = {"mode": mode, "align_corners": True}
    assert torch.equal(
        tr.resize_argmax(x, [9], **options), resize_unfused(x, [9], **options).argmax(1)
    )
    assert torch.equal(
        tr.resize_greater(x, -math.inf, [9], **options),
        resize_unfused(x, [9], **options) > -math.inf,
    )


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_fill_is_compared_in_accumulator_precision(device, mode, dtype):
    x = torch.zeros(2, dtype=dtype, device=device)
    actual = tr.resize_greater(x, 0.1, 4, mode=mode, fill=0.100000001, offset=2)
    assert actual[0] == (dtype == torch.float64)


def test_chunked_fallback_matches_unfused(device):
    x = torch.randint(5, (1, 70, 9, 9), device=device).float()
    x[0, 69, 3, 3] = x[0, 1, 3, 4] = math.nan
    size = (1024, 1024) if device == "cuda" else (256, 256)
    assert torch.equal(
        tr.resize_argmax(x, size, mode="area"), resize_unfused(x, size, mode="area").argmax(1)
    )
    assert torch.equal(
        tr.resize_greater(x, 2, size, mode="area"), resize_unfused(x, size, mode="area") > 2
    )


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("dim", [0, 1])
def test_per_sample_scale_matches_unfused(device, mode, dim):
    x = torch.randn(4, 3, 6, 6, device=device)
    options = {"mode": mode, "scale_factor": torch.rand(4, 2, device=device) + 1}
    assert_labels_match(
        tr.resize_argmax(x, 9, dim=dim, **options), resize_unfused(x, 9, **options), dim
    )
    assert torch.equal(tr.resize_greater(x, 0, 9, **options), resize_unfused(x, 9, **options) > 0)


def test_integer_empty_and_channels_last_inputs_are_supported(device):
    x = torch.randint(256, (2, 3, 5, 5), dtype=torch.uint8, device=device)
    assert torch.equal(tr.resize_greater(x, 99.5, scale_factor=2), resize_unfused(x, 10) > 99.5)
    assert torch.equal(tr.resize_greater(x > 99, 0.5, 10), resize_unfused(x > 99, 10) > 0.5)
    assert tr.resize_argmax(x[:0], 10).shape == (0, 10, 10)
    assert tr.resize_greater(x[:, :0], 0, 10).shape == (2, 0, 10, 10)
    channels_last_input = x.float().requires_grad_().contiguous(memory_format=torch.channels_last)
    assert tr.resize_greater(channels_last_input, 9, 10).is_contiguous(
        memory_format=torch.channels_last
    )
    # The threshold is not rounded to the input's dtype.
    ones = torch.ones(3, dtype=torch.bfloat16, device=device)
    assert all(tr.resize_greater(ones, 0.999, 5, mode=mode).all() for mode in ("linear", "nearest"))


def test_compile_and_vmap_match_eager(device, compiler):
    def apply_argmax_and_greater(x):
        return tr.resize_argmax(x, (13, 20), dtype=torch.uint8), tr.resize_greater(
            x, 0.25, (13, 20)
        )

    x = torch.randn(2, 3, 4, 5, 6, device=device)
    compiled = torch.compile(
        apply_argmax_and_greater, backend=compiler, fullgraph=True, dynamic=True
    )
    assert all(map(torch.equal, compiled(x[0]), apply_argmax_and_greater(x[0])))
    assert all(
        torch.equal(a[1], b)
        for a, b in zip(
            torch.vmap(apply_argmax_and_greater)(x), apply_argmax_and_greater(x[1]), strict=True
        )
    )


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: tr.resize_argmax(x, 8, dim=4), IndexError, "^dim.*4"),
        (lambda x: tr.resize_argmax(x, 8, dtype=torch.float32), TypeError, "^dtype.*float32"),
        (lambda x: tr.resize_argmax(x, 8, dtype=torch.uint8), ValueError, "^dtype.*257.*uint8"),
        (lambda x: tr.resize_argmax(x[:, :0], 8), ValueError, r"^input.*\(1, 0, 2, 2\)"),
        (lambda x: tr.resize_argmax(x.cfloat(), 8), TypeError, "^input.*complex64"),
        (lambda x: tr.resize_greater(x, "1", 8), TypeError, "^threshold.*'1'"),
        (lambda x: tr.resize_greater(x, 0), ValueError, "size or scale_factor"),
    ],
)
def test_invalid_arguments_raise(call, error, text):
    with pytest.raises(error, match=text):
        call(torch.ones(1, 257, 2, 2))
