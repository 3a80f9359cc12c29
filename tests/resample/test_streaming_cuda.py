"""The streaming CUDA kernels on long tiles, whose rows pass through several stages."""

import math
import random
from collections import Counter
from fractions import Fraction

import pytest
import torch
from utils import filter_oracle, samples
from utils.filter_oracle import assert_close
from utils.kernel_paths import record_kernels
from utils.resample_cases import ANTIALIAS, COMPUTED, CUBIC, get_path_names

import torch_resize as tr

pytestmark = pytest.mark.sanitize

# Disabling these paths selects the tile height and per-thread width that large inputs use.
LIKE_LARGE_INPUT = ["tiles:short", "threads:narrow"]
NARROW_FLOATS = [torch.float16, torch.bfloat16, torch.float32]


def draw_case(rng):
    """Returns an input shape, an output size and options."""
    while True:
        larger = [round(2 ** rng.uniform(1, 8)) for _ in range(rng.choice([0, 1, 1, 1, 1, 2]))]
        larger.append(round(2 ** rng.uniform(2, 11)))
        planes = [rng.choice([1, 2, 9, 64]), rng.choice([1, 2, 3, 4, 19, 36])]
        if 5000 < math.prod(planes + larger) < 200_000:
            break
    factor = rng.choice([1.1, 1.3, 2, 2, 2.5, 4, 8, 20])
    smaller = [max(round(n / factor), 1) + rng.randrange(2) for n in larger]
    lengths, size = rng.choice([(smaller, larger), (larger, smaller)])
    options = {
        "mode": rng.choice(["linear", "linear", "linear", "cubic", "cubic", "area", "lanczos3"]),
        "antialias": rng.random() < 0.6,
        "edge": rng.choice(["clamp", "renormalize"]),
    }
    if rng.random() < 0.3:
        options["scale_factor"] = Fraction(size[-1], lengths[-1]) * Fraction(rng.randint(2, 6), 4)
        options["offset"] = Fraction(rng.randint(-60, 60), 4)
        options["fill"] = rng.choice([None, 0, 2])
    return planes + lengths, size, options


def make_matrices(shape, size, options):
    return {
        2 + k: filter_oracle.make_matrix(shape[2 + k], m, **options) for k, m in enumerate(size)
    }


def test_long_tiles_match_oracle_at_any_alignment(gpu, seeds):
    paths = Counter()
    for seed in seeds[::2]:
        rng = random.Random(seed)
        shape, size, options = draw_case(rng)
        matrices, resized = make_matrices(shape, size, options), shape[:2] + size
        dtype = rng.choice(NARROW_FLOATS)
        order = rng.choice([list(range(len(shape))), [0, *range(2, len(shape)), 1]])
        for run, input_shape, output_shape in (
            (tr.resize, shape, resized),
            (tr.resize_backward, resized, shape),
        ):
            x = samples.copy_to_random_layout(rng, torch.randn(input_shape).to(dtype), gpu, order)
            guarded = samples.GuardedBuffer(rng, output_shape, dtype, gpu, order)
            disabled = rng.choice(
                [LIKE_LARGE_INPUT, [*LIKE_LARGE_INPUT, COMPUTED], ["tiles:short"]]
            )
            with record_kernels(disabled) as log:
                run(x, output_shape[2:], out=guarded.view, **options)
            paths.update(get_path_names(log))
            assert guarded.is_guard_intact(), seed
            assert_close(guarded.view, x, matrices, run is not tr.resize, options.get("fill"), seed)
    expected = {"staged", "scatter_rows", "elements", "words", "channel_vectors", "computed"}
    assert paths.keys() >= expected or len(seeds) < 300


def test_long_uint8_tiles_match_oracle(gpu, seeds):
    paths = Counter()
    for seed in seeds[::3]:
        rng = random.Random(seed)
        shape, size, options = draw_case(rng)
        x = torch.randint(256, shape, dtype=torch.uint8)
        with record_kernels(LIKE_LARGE_INPUT) as log:
            y = tr.resize(samples.to_device_and_layout(x, rng.random() < 0.5, gpu), size, **options)
        paths.update(get_path_names(log))
        matrices = make_matrices(shape, size, options)
        exact = filter_oracle.apply_matrices(x, matrices, fill=options.get("fill")).clamp(0, 255)
        assert (y.cpu() - exact).abs().max() <= 0.501, seed
    assert paths.keys() >= {"staged", "scatter_rows", "words"} or len(seeds) < 300


def test_results_do_not_depend_on_tiles_or_staging(gpu, seeds):
    """Tiling depends on the SM count, so this test implies bitwise equal results on all GPUs."""
    for seed in seeds[::3]:
        rng = random.Random(seed)
        shape, size, options = draw_case(rng)
        x = samples.to_device_and_layout(torch.randn(shape), rng.random() < 0.5, gpu)
        y = tr.resize(x, size, **options)
        expected = (y, tr.resize_backward(y, shape[2:], **options))
        for disabled in (LIKE_LARGE_INPUT, ["rows:staged"]):
            with record_kernels(disabled):
                actual = (
                    tr.resize(x, size, **options),
                    tr.resize_backward(y, shape[2:], **options),
                )
            torch.testing.assert_close(actual, expected, rtol=0, atol=0, msg=f"{seed} {disabled}")


@pytest.mark.parametrize(
    ("size", "options", "path"),
    [((151, 1203), {}, "staged"), ((19, 223), CUBIC | ANTIALIAS, "scatter_rows")],
)
@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_nan_adjacent_to_view_does_not_propagate(gpu, size, options, path, dtype):
    """A stage is loaded in aligned 16-byte vectors, which include elements outside the view."""
    x = torch.full((2, 3, 70, 804), torch.nan, dtype=dtype, device=gpu)[..., 1:-2, 3:-2].normal_()
    with record_kernels(LIKE_LARGE_INPUT) as log:
        y = tr.resize(x, size, **options)
    assert path in get_path_names(log)
    assert_close(y, x, make_matrices(x.shape, size, options))


@pytest.mark.parametrize("row_count", [64, 20_001])
@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_short_rows_are_divided_into_planes(gpu, row_count, dtype):
    x = torch.randn(row_count, 1, 21, dtype=dtype, device=gpu)
    other = torch.randn(row_count, 1, 50, dtype=dtype, device=gpu)
    with record_kernels() as log:
        y = tr.resize(x, [50])
    assert get_path_names(log) >= {"from_rows", "staged"}
    assert_close(y, x, make_matrices(x.shape, [50], {}))
    assert torch.equal(tr.resize_add(x, other, mode="linear", dims=[2]), other + y)


@pytest.mark.parametrize(
    ("width", "size", "options"), [(1024, (16, 2048), {}), (2048, (4, 512), ANTIALIAS)]
)
def test_overlapping_rows_match_oracle(gpu, width, size, options):
    """One value of `stride` equals the number of elements that a block loads per row."""
    matrices = make_matrices((1, 1, 16, width), size, options)
    for stride in (*range(250, 270), *range(510, 520), *range(685, 695)):
        x = torch.randn(width + 15 * stride, device=gpu).unfold(0, width, stride)[None, None]
        assert_close(tr.resize(x, size, **options), x, matrices, context=stride)


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((256, 16), (1, 1), {}),
        ((2000, 16), (1, 1), {}),
        ((4, 1000), (4, 8), {"scale_factor": 1, "offset": 0}),
    ],
)
def test_long_gradient_sums_are_within_error_bound(gpu, shape, size, options):
    """Equal terms make the rounding errors of a sequential sum accumulate."""
    grad = torch.full((1, 1, *shape), 0.7310586, device=gpu)
    matrices = make_matrices((1, 1, *size), shape, options)
    assert_close(tr.resize_backward(grad, size, **options), grad, matrices, transposed=True)


def test_uint8_with_large_weights_preserves_constants(gpu):
    """Renormalizing a row whose sum is nearly 0 gives weights of up to 768."""
    options = {
        "edge": "renormalize",
        "scale_factor": Fraction(3, 4),
        "offset": Fraction(1619, 2000),
    }
    x = torch.full((1, 1, 16, 16), 100, dtype=torch.uint8, device=gpu)
    assert (tr.resize(x, (16, 16), **CUBIC, **ANTIALIAS, **options) == 100).all()
