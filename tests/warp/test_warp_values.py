"""The values and gradients of grid_sample() and warp_affine()."""

import itertools
import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from utils.kernel_paths import record_kernels
from utils.warp_cases import (
    FORMATS,
    MODES,
    PADDING_MODES,
    apply_matrix,
    compute_with_gradients,
    list_output_indices,
    make_random_case,
    randomize_layout,
    sample_reference,
)

import torch_resize as tr

assert_close = partial(torch.testing.assert_close, check_device=False, rtol=1e-9, atol=1e-9)
assert_equal = partial(assert_close, rtol=0, atol=0)


@pytest.mark.sanitize
def test_random_grids_match_aten(device, seeds):
    for seed in seeds:
        rng, x, size = make_random_case(seed)
        grid = torch.randn(len(x), *size, len(size)).double() * rng.choice([0.01, 0.7, 3])
        options = {
            "mode": rng.choice(MODES if len(size) == 2 else MODES[:2]),
            "padding_mode": rng.choice(PADDING_MODES[:3]),
            "align_corners": rng.random() < 0.5,
        }
        grad = torch.randn(*x.shape[:2], *size).double()
        expected = compute_with_gradients(partial(F.grid_sample, **options), x, grid, grad=grad)
        x, grid, grad = (randomize_layout(t.to(device), rng) for t in (x, grid, grad))
        algorithm = rng.choice(["segmented", "segmented", "atomic"])
        sample = partial(tr.grid_sample, **options, grad_algorithm=algorithm)
        actual = compute_with_gradients(sample, x, grid, grad=grad)
        assert_close(actual, expected, msg=lambda message, seed=seed: f"seed {seed}: {message}")


def compare_with_reference(seed, device):
    rng, x, size = make_random_case(seed)
    options = {"mode": rng.choice(MODES), "padding_mode": rng.choice(PADDING_MODES)}
    if options["padding_mode"] == "zeros":
        options["fill"] = rng.choice([0, -2.5, torch.randn(x.size(1)).tolist()])
    batch_size, kind = rng.choice([1, len(x)]), rng.choice(["pixel", "displacement", "affine"])
    if kind == "affine":
        grid = torch.randn(batch_size, len(size), len(size) + 1, dtype=torch.float64)
        warp = partial(tr.warp_affine, size=size, **options)
        to_pixels = partial(apply_matrix, size=size)
    else:
        grid = 5 * torch.randn(batch_size, *size, len(size), dtype=torch.float64)
        options["align_corners"] = rng.random() < 0.5
        warp = partial(tr.grid_sample, coordinates=kind, **options)
        to_pixels = partial(torch.add, other=list_output_indices(size) * (kind == "displacement"))
    expected = compute_with_gradients(
        lambda x, grid: sample_reference(x, to_pixels(grid), **options), x, grid
    )
    actual = compute_with_gradients(warp, randomize_layout(x.to(device), rng), grid.to(device))
    assert_close(actual, expected, msg=lambda message: f"seed {seed}: {message}")


@pytest.mark.sanitize
def test_random_warps_match_reference(device, seeds):
    for seed in seeds:
        compare_with_reference(seed, device)


@pytest.mark.parametrize("padding_mode", PADDING_MODES[:3])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("align_corners", [False, True])
def test_ties_and_edges_match_aten(device, mode, padding_mode, align_corners):
    n = 5 if align_corners else 4  # Makes every coordinate exact.
    x = torch.randn(1, 2, n, n).double()
    grid = list_output_indices([33, 33])[None] / 4 - 4
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    actual = compute_with_gradients(
        partial(tr.grid_sample, **options), x.to(device), grid.to(device)
    )
    assert_close(actual, compute_with_gradients(partial(F.grid_sample, **options), x, grid))


@pytest.mark.parametrize("shape", [(2, 3, 9, 11), (2, 24, 9, 11), (1, 8, 4, 5, 6)])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_low_precision_results_are_rounded_once(device, dtype, channels_last, shape):
    memory_format = FORMATS[len(shape)] if channels_last else torch.contiguous_format
    x, grad = torch.randn(2, *shape).to(dtype)
    grid = torch.randn(shape[0], *shape[2:], len(shape) - 2)
    for mode in MODES:
        sample = partial(tr.grid_sample, mode=mode, fill=0.5)
        expected = compute_with_gradients(sample, x.double(), grid.double(), grad=grad.double())
        data, terms = (t.to(device, memory_format=memory_format) for t in (x, grad))
        actual = compute_with_gradients(sample, data, grid.to(device), grad=terms)
        for tensor, reference in zip(actual[:2], expected[:2], strict=True):
            assert tensor.dtype == dtype and tensor.is_contiguous(memory_format=memory_format)
            assert_close(tensor.double(), reference, rtol=torch.finfo(dtype).eps, atol=2e-5)
        assert_close(actual[2], expected[2].float(), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("channel_count", [1, 3, 4, 11])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_uint8_is_rounded_and_saturated(device, memory_format, mode, channel_count):
    x = torch.rand(2, channel_count, 9, 9, device=device).round() * 255
    x = x.to(memory_format=memory_format)
    grid = torch.randn(2, 7, 8, 2, device=device)
    grid[0] /= 8  # All taps of this sample are in bounds.
    sample = partial(tr.grid_sample, grid=grid, mode=mode, fill=9)
    assert_equal(sample(x.byte()), sample(x).round().clamp(0, 255).byte())


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int16, torch.int32, torch.int64, torch.complex128]
)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_nearest_copies_any_dtype(device, dtype, memory_format):
    x = torch.randint(-(2**62), 2**62, (2, 9, 4, 5), device=device)
    x = (x > 0 if dtype == torch.bool else x).to(dtype, memory_format=memory_format)
    matrix = torch.tensor([[0.0, 1, 0], [1, 0, 0]], device=device)
    actual = tr.warp_affine(x, matrix, (5, 5), mode="nearest", fill=1)
    assert torch.equal(actual, torch.cat([x.mT, torch.ones_like(x.mT[..., :1])], -1))


def test_zero_displacement_is_exact_in_wide_bfloat16_rows(device):
    x = torch.randn(1, 1, 2, 4096, device=device).bfloat16()
    flow = x.new_zeros(1, 2, 4096, 2)
    assert_equal(tr.grid_sample(x, flow, coordinates="displacement"), x)


@pytest.mark.sanitize
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("mode", MODES)
def test_non_finite_coordinates_produce_finite_results(device, mode, padding_mode):
    values = torch.tensor([math.nan, math.inf, -math.inf, 3e38, -1e30, 2.0**31, -(2.0**31), 0.3])
    grid = torch.cartesian_prod(values, values).view(1, 8, 8, 2).to(device)
    sample = partial(tr.grid_sample, mode=mode, padding_mode=padding_mode, coordinates="pixel")
    y, grad_x, grad_grid = compute_with_gradients(sample, torch.rand(1, 2, 3, 5).to(device), grid)
    assert y.isfinite().all() and grad_x.isfinite().all() and grad_grid.isfinite().all()
    assert not grad_grid[~grid.isfinite()].any()
    if padding_mode == "zeros":
        assert not y.flatten(2)[..., :-1].any()


@pytest.mark.parametrize(("mode", "tap_count"), [("nearest", 1), ("bilinear", 4), ("bicubic", 16)])
def test_nan_in_grad_output_propagates_only_to_its_taps(device, mode, tap_count):
    x = torch.randn(1, 2, 12, 12, device=device)
    grad = torch.ones_like(x)
    grad[0, 0, 5, 5] = math.nan
    sample = partial(tr.grid_sample, mode=mode, coordinates="displacement")
    _, grad_x, grad_flow = compute_with_gradients(
        sample, x, x.new_full((1, 12, 12, 2), 0.3), grad=grad
    )
    assert grad_x.isnan().sum() == tap_count
    assert grad_flow.isnan().sum() == (0 if mode == "nearest" else 2)


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [(70, 131), (9, 20, 29)])
def test_clustered_points_match_reference(device, size, mode):
    x = torch.randn(2, 5, *[6] * len(size)).double()
    grid = torch.randn(2, *size, len(size), dtype=torch.float64) * 0.2 + 2.4
    options = {"mode": mode, "padding_mode": "border"}
    sample = partial(tr.grid_sample, coordinates="pixel", **options)
    assert_close(
        compute_with_gradients(sample, x.to(device), grid.to(device)),
        compute_with_gradients(partial(sample_reference, **options), x, grid),
    )


@pytest.mark.parametrize("shape", [(1, 1, 60, 70), (1, 40, 60, 70), (5, 3, 61, 71)])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("warp", [tr.grid_sample, tr.warp_affine])
def test_results_do_not_depend_on_run_or_thread_count(device, warp, memory_format, shape):
    x = torch.randn(shape, device=device).contiguous(memory_format=memory_format)
    grid = torch.rand((1, 150, 151, 2) if warp is tr.grid_sample else (1, 2, 3), device=device)
    original_count, results = torch.get_num_threads(), []
    try:
        for thread_count in (1, 2, 7):
            torch.set_num_threads(thread_count)
            results.append(compute_with_gradients(warp, x, grid))
    finally:
        torch.set_num_threads(original_count)
    assert_equal(results[1:], results[:1] * 2)


@pytest.mark.parametrize(
    ("shape", "size"), [((0, 2, 3, 3), (4, 4)), ((2, 0, 3, 3), (4, 4)), ((2, 2, 3, 3), (0, 4))]
)
def test_empty_output_produces_zero_gradients(device, shape, size):
    x, matrix = torch.ones(shape, device=device), torch.ones(2, 3, device=device)
    y, grad_x, grad_matrix = compute_with_gradients(partial(tr.warp_affine, size=size), x, matrix)
    assert y.shape == (*shape[:2], *size)
    assert_equal((grad_x, grad_matrix), (0 * x, 0 * matrix))


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4, 7, 8, 21])
@pytest.mark.parametrize("uses_avx2", [False, True])
def test_cpu_loops_match_reference_across_tiles(uses_avx2, channel_count, dtype):
    """The output has several tiles, with vectors of interior points and of border points."""
    if uses_avx2 and not tr.build_info()["avx2"]:
        pytest.skip("requires AVX2")
    generator = torch.Generator().manual_seed(channel_count)
    x, grad = torch.randn(2, 2, channel_count, 29, 37, dtype=dtype, generator=generator)
    flow = torch.randint(-15, 16, (2, 29, 37, 2), generator=generator) / 8 + 1 / 32
    grid = (list_output_indices([29, 37]) + flow).to(dtype)
    for mode in MODES:
        options = {"mode": mode, "padding_mode": "zeros", "fill": 0.5}
        expected = compute_with_gradients(partial(sample_reference, **options), x, grid, grad=grad)
        sample = partial(tr.grid_sample, coordinates="pixel", **options)
        for formats in itertools.product([torch.contiguous_format, torch.channels_last], repeat=2):
            data, terms = (t.to(memory_format=f) for t, f in zip((x, grad), formats, strict=True))
            with record_kernels([] if uses_avx2 else ["warp_avx2"]) as kernels:
                actual = compute_with_gradients(sample, data, grid, grad=terms)
            assert ("warp_avx2" in kernels) == uses_avx2
            assert_close(actual, expected, atol=500 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("channel_count", [1, 3, 16])
def test_gradient_workspace_is_at_most_twice_the_operands(gpu, channel_count, dtype):
    x = torch.ones(48 // channel_count, channel_count, 512, 512, device=gpu, dtype=dtype)
    grid = torch.randn(len(x), 512, 512, 2, device=gpu)
    y = tr.grid_sample(x.requires_grad_(), grid)
    torch.cuda.reset_peak_memory_stats()
    (grad_x,) = torch.autograd.grad(y, x, y.detach())
    workspace_bytes = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    assert workspace_bytes <= 2 * (grad_x.nbytes + grid.nbytes + y.nbytes)


def test_sliced_batches_match_reference(gpu):
    # The hooks apply to the calling thread, so the backward pass must run on it.
    with record_kernels(max_offset=600), torch.autograd.set_multithreading_enabled(False):
        for seed in range(60):
            compare_with_reference(seed, gpu)


@pytest.mark.huge
def test_warp_affine_supports_64_bit_offsets(device):
    x = torch.zeros(1, 5, 2**15, 2**15, dtype=torch.uint8, device=device)
    x[0, :, -1, -1] = torch.arange(1, 6)
    y = tr.warp_affine(x, torch.eye(2, 3, device=device))
    assert y[0, :, -1, -2:].tolist() == [[0, value] for value in range(1, 6)]


@pytest.mark.parametrize("fill", [torch.nan, -torch.inf])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("channel_count", [1, 32])
def test_nonfinite_fill_propagates_only_through_nonzero_weights(device, fill, mode, channel_count):
    x = torch.randn(1, 4, 4, channel_count, device=device).movedim(-1, 1)
    actual = tr.warp_affine(x, torch.eye(2, 3, device=device), (4, 9), mode=mode, fill=fill)
    expected = torch.cat([x, x.new_full((1, channel_count, 4, 5), fill)], dim=3)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def test_complex_input_requiring_grad_raises(device):
    x = torch.ones(1, 1, 2, 2, dtype=torch.complex64, device=device, requires_grad=True)
    with pytest.raises(TypeError, match="input must be real"):
        tr.grid_sample(x, torch.zeros(1, 1, 1, 2, device=device), "nearest")


@pytest.mark.parametrize("mode", MODES)
def test_point_beyond_axis_longer_than_2_pow_24_reads_fill(device, mode):
    row = torch.ones((), dtype=torch.uint8, device=device).expand(1, 1, 1, 2**27 + 7)
    grid = torch.tensor([[[[5.0, 0], [2e8, 0]]]], device=device)
    assert tr.grid_sample(row, grid, mode, coordinates="pixel", fill=9).flatten().tolist() == [1, 9]
