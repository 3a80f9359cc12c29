"""The resample kernels of both devices against the oracle, on fixed and on random cases."""

import random
from fractions import Fraction

import pytest
import torch
from utils import filter_oracle, samples
from utils.filter_oracle import FLOATS, assert_close
from utils.kernel_paths import record_kernels
from utils.resample_cases import (
    ANTIALIAS,
    CASES,
    COMPUTED,
    CUBIC,
    TUNED_CUDA_KERNELS,
    check_case,
    draw_case,
    get_path_names,
    make_case_matrices,
)
from utils.samples import to_device_and_layout

import torch_resize as tr

pytestmark = pytest.mark.sanitize


@pytest.mark.parametrize("name", CASES)
def test_each_case_selects_expected_kernel(device, name):
    matrices = make_case_matrices(name)
    used_paths = {
        dtype: check_case(device, name, dtype, matrices, disabled=[COMPUTED]) for dtype in FLOATS
    }
    case = CASES[name]
    if device == "cuda":
        expected_paths = [case.cuda_forward_paths, case.cuda_backward_paths]
        for paths, expected in zip(used_paths[torch.float32], expected_paths, strict=True):
            assert paths >= set(expected.split())
        return
    channel_count = case.shape[1] if case.channels_last else 1
    expected = {"passes"} if name == "four_axes" else set()
    # Whether 4 to 15 channels fill a vector depends on the instruction set.
    if name != "four_axes" and channel_count >= 4:
        expected |= {"channels", "channels_in_place"}
    if name != "four_axes" and channel_count < 16:
        expected |= {"transposed", "windows", "windows_in_place", "halve"}
    forward_paths, backward_paths = used_paths[torch.float32]
    assert backward_paths & expected
    # Inputs of one or two rows are not transposed.
    assert forward_paths & ({"channels"} if name == "tall_to_two" else expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("excess", [Fraction(1, 10**11), Fraction(1, 10**17)])
@pytest.mark.parametrize("m", range(1, 9))
def test_support_slightly_above_integer_matches_oracle(device, dtype, excess, m):
    """The weights of the first and last taps are near 0, but the tile must include both taps."""
    scale = 1 / (2 + excess)
    options = ANTIALIAS | {"scale_factor": scale, "offset": -scale * (2 + excess * (1 - m))}
    x = torch.randn(3, 198, dtype=dtype, device=device)
    y = tr.resize(x, [m], **options)
    assert_close(y, x, {1: filter_oracle.make_matrix(198, m, **options)})


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("lengths", [[(1, 3000), (3000, 1)], [(16, 800), (512, 32)]])
def test_mixed_upscale_and_downscale_use_separate_passes(device, lengths, channels_last):
    """A single pass would upscale one axis before downscaling the other, which is slower."""
    for input_size, output_size in (lengths, lengths[::-1]):
        x = to_device_and_layout(torch.randn(1, 8, *input_size), channels_last, device)
        matrices = {
            2 + k: filter_oracle.make_matrix(input_size[k], output_size[k], **ANTIALIAS)
            for k in range(2)
        }
        with record_kernels() as forward:
            y = tr.resize(x, output_size, **ANTIALIAS)
        with record_kernels() as backward:
            grad_input = tr.resize_backward(y, input_size, **ANTIALIAS)
        assert "passes" in forward & backward
        if min(output_size) > 1:  # The oracle's fixed axis order would need too much memory.
            assert_close(y, x, matrices)
            assert_close(grad_input, y, matrices, transposed=True)
        torch.testing.assert_close(y.square().sum(), (x * grad_input).sum(), rtol=1e-3, atol=0)


@pytest.mark.parametrize("name", CASES)
def test_nan_propagates_only_through_nonzero_weights(device, name):
    case = CASES[name]
    matrices = make_case_matrices(name)
    resized = (*case.shape[: -len(case.size)], *case.size)
    for run, input_shape, output_size in (
        (tr.resize, case.shape, case.size),
        (tr.resize_backward, resized, case.shape[-len(case.size) :]),
    ):
        x = torch.ones(input_shape)
        x.view(-1)[torch.randint(x.numel(), (6,))] = torch.tensor([torch.nan, torch.inf] * 3)
        expected = filter_oracle.apply_matrices(
            x, matrices, run is not tr.resize, case.options.get("fill")
        )
        for disabled in (
            [],
            [COMPUTED],
            ["rows:staged"],
            TUNED_CUDA_KERNELS[:1],
            TUNED_CUDA_KERNELS[:2],
        ):
            with record_kernels(disabled):
                actual = run(
                    to_device_and_layout(x, case.channels_last, device), output_size, **case.options
                )
            assert torch.equal(actual.isfinite().cpu(), expected.isfinite())


@pytest.mark.parametrize("name", CASES)
def test_fused_ops_match_unfused(device, name):
    case = CASES[name]
    options = {"mode": "linear", "dims": list(range(-len(case.size), 0)), **case.options}
    x = to_device_and_layout(torch.randn(case.shape).half(), case.channels_last, device)
    for disabled in ([], [COMPUTED], ["rows:staged"]):
        with record_kernels(disabled):
            y = tr.resize(x, case.size, **options)
            other = torch.randn_like(y)
            assert torch.equal(tr.resize_add(x, other, **options), other + y)
            torch.testing.assert_close(
                tr.resize_cat([x, x], case.size, dim=0, **options), torch.cat([y, y])
            )


def test_row_with_a_million_taps_matches_mean(device):
    x = torch.rand(2, 1_200_000, device=device) + 1
    with record_kernels() as log:
        actual = tr.resize(x, [1], mode="area")
    assert get_path_names(log) >= {"direct" if device == "cuda" else "tap_tiles"}
    expected = x.cpu().double().mean(1, keepdim=True)  # ATen's CUDA mean fails racecheck.
    torch.testing.assert_close(actual.cpu().double(), expected, rtol=1e-6, atol=0)
    grad_input = tr.resize_backward(actual, [x.size(1)], mode="area")
    torch.testing.assert_close(grad_input, (actual / x.size(1)).expand_as(x), rtol=1e-6, atol=0)


def test_random_resizes_match_oracle_in_any_layout(device, seeds):
    """Outputs are prefilled with a sentinel and surrounded by guard bytes."""
    for seed in seeds:
        rng = random.Random(seed)
        shape, resized, dims, options = draw_case(rng)
        matrices = {
            dim: filter_oracle.make_matrix(shape[dim], resized[dim], **options) for dim in dims
        }
        dtype = rng.choice([*FLOATS, *FLOATS, torch.complex64, torch.complex128])
        if "offset" in options and rng.random() < 0.5:
            for name in ("scale_factor", "offset"):
                options[name] = torch.full([len(dims)], float(options[name]), device=device)
        for run, input_shape, output_size in (
            (tr.resize, shape, resized),
            (tr.resize_backward, resized, shape),
        ):
            order = samples.draw_axis_order(rng, len(shape))
            x = samples.copy_to_random_layout(
                rng, torch.randn(input_shape, dtype=dtype), device, order
            )
            guarded = samples.GuardedBuffer(
                rng, output_size, dtype, device, rng.choice([order, order, order, None])
            )
            with record_kernels(
                rng.choice([[], [COMPUTED], TUNED_CUDA_KERNELS[:1], TUNED_CUDA_KERNELS[:2]])
            ):
                run(x, [output_size[dim] for dim in dims], dims=dims, out=guarded.view, **options)
            assert guarded.is_guard_intact(), seed
            assert_close(guarded.view, x, matrices, run is not tr.resize, options.get("fill"), seed)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((5, 3, 40, 52), (24, 28)),
        ((4, 16, 12, 9), (30, 31)),
        ((3, 2, 6, 3000), (5, 400)),
        ((3, 5, 90), (200,)),
    ],
)
def test_per_sample_maps_match_oracle(device, shape, size, channels_last):
    rng = random.Random(0)
    for options in ({}, CUBIC | ANTIALIAS, {"mode": "area", "edge": "renormalize"}, {"fill": -1}):
        scales = torch.tensor(
            [[rng.choice([0.125, 0.75, 1, 2.5, 16, -1.5]) for _ in size] for _ in range(shape[0])]
        )
        offsets = torch.randint(-80, 80, scales.shape) / 4 + (scales < 0) * torch.tensor(size)
        x = to_device_and_layout(torch.randn(shape), channels_last, device).requires_grad_()
        y = tr.resize(x, size, scale_factor=scales.to(device), offset=offsets.to(device), **options)
        grad = torch.randn_like(y)
        (grad_input,) = torch.autograd.grad(y, x, grad)
        for s in range(shape[0]):
            matrices = {
                1 + k: filter_oracle.make_matrix(
                    shape[2 + k],
                    m,
                    scale_factor=scales[s, k].item(),
                    offset=offsets[s, k].item(),
                    **options,
                )
                for k, m in enumerate(size)
            }
            assert_close(
                y[s], x[s].detach(), matrices, fill=options.get("fill"), context=(options, s)
            )
            assert_close(grad_input[s], grad[s], matrices, transposed=True, context=(options, s))


@pytest.mark.parametrize(
    "options", [{}, ANTIALIAS, {"mode": "area"}, {"mode": "lanczos3", "fill": 0}]
)
@pytest.mark.parametrize("channels_last", [False, True])
def test_extreme_scale_and_offset_produce_in_bounds_indices(device, options, channels_last):
    extreme_values = [
        0.0,
        -0.0,
        1e-300,
        1e-9,
        -1e-3,
        1.0,
        3e9,
        -1e18,
        1e300,
        torch.inf,
        -torch.inf,
        torch.nan,
    ]
    pairs = torch.cartesian_prod(
        *torch.tensor([extreme_values, extreme_values], dtype=torch.float64)
    ).to(device)
    transform_options = {
        "scale_factor": pairs[:, :1].expand(-1, 2),
        "offset": pairs[:, 1:].expand(-1, 2),
    }
    x = to_device_and_layout(torch.ones(len(pairs), 8, 5, 7), channels_last, device)
    y = tr.resize(x, (6, 9), **transform_options, **options)
    ones = (y - 1).abs() < 1e-4
    assert (ones | (y == 0) if "fill" in options else ones).all()
    grad_input = tr.resize_backward(torch.ones_like(y), (5, 7), **transform_options, **options)
    torch.testing.assert_close(grad_input.sum((1, 2, 3)), y.sum((1, 2, 3)), rtol=1e-4, atol=0)


def test_results_are_deterministic_across_thread_counts(device):
    threads = torch.get_num_threads()
    for channels_last, size in ((False, (333, 500)), (True, (50, 41))):
        x = to_device_and_layout(torch.randn(3, 19, 120, 167), channels_last, device)
        results = []
        try:
            for count in (1, 2, 7):
                torch.set_num_threads(count)
                y = tr.resize(x, size, **CUBIC, **ANTIALIAS)
                results.append((y, tr.resize_backward(y, (120, 167), **CUBIC, **ANTIALIAS)))
        finally:
            torch.set_num_threads(threads)
        torch.testing.assert_close(results[1:], results[:-1], rtol=0, atol=0)


@pytest.mark.parametrize("is_tensor", [False, True])
@pytest.mark.parametrize("channel_count", [1, 8])
@pytest.mark.parametrize("lengths", [(2000, 16), (16, 2000), (60, 60, 8)])
def test_long_sum_of_equal_terms_meets_error_bound(device, lengths, channel_count, is_tensor):
    """The last source of each axis is the tap of all outputs beyond it."""
    size, dims = [4, 8, 8][: len(lengths)], range(len(lengths))
    grad = torch.full((*lengths, channel_count), 0.731, device=device)
    scale = torch.ones(len(lengths), device=device) if is_tensor else 1
    actual = tr.resize_backward(grad, size, dims=dims, scale_factor=scale, offset=0)
    matrices = {
        dim: filter_oracle.make_matrix(size[dim], lengths[dim], scale_factor=1, offset=0)
        for dim in dims
    }
    filter_oracle.assert_close(actual, grad, matrices, transposed=True)
