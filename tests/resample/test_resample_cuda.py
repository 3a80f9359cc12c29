"""The selection among the CUDA resample kernels, their fallbacks, and their computed taps."""

import random
from fractions import Fraction

import pytest
import torch
from utils import filter_oracle, oracle
from utils.filter_oracle import assert_close
from utils.kernel_paths import record_kernels
from utils.resample_cases import (
    ANTIALIAS,
    CASES,
    COMPUTED,
    CUBIC,
    TUNED_CUDA_KERNELS,
    check_case,
    get_path_names,
    make_case_matrices,
)
from utils.samples import to_device_and_layout

import torch_resize as tr

pytestmark = pytest.mark.sanitize


def test_batched_kernel_is_skipped_for_wide_filters(gpu):
    tensors = [torch.randn(1, 1, 20_000 + k, 16, device=gpu) for k in range(8)]
    with record_kernels() as log:
        actual = tr.resize_cat(tensors, (1, 16), dim=0, mode="area")
    assert "resample_batch" not in log
    torch.testing.assert_close(actual, torch.cat([x.mean(2, keepdim=True) for x in tensors]))


@pytest.mark.parametrize(
    ("channels", "factor", "path"),
    [
        (32, 4, "scatter_rows"),
        (256, 4, "passes"),
        (32, 8, "passes"),
        (256, 1.5, "sliding_window"),
        # These channel counts are not multiples of the vector width.
        (19, 4, "scatter_rows"),
        (19, 24, "scatter_rows"),
        (150, 4, "passes"),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_wide_filter_with_many_channels_selects_expected_kernel(gpu, channels, factor, path, dtype):
    x = to_device_and_layout(torch.randn(1024 // channels, channels, 96, 96).to(dtype), True, gpu)
    size = round(96 / factor)
    with record_kernels() as log:
        y = tr.resize(x, size, **CUBIC | ANTIALIAS)
    assert path in get_path_names(log)
    matrix = filter_oracle.make_matrix(96, size, **CUBIC | ANTIALIAS)
    assert_close(y[-1:], x[-1:], {2: matrix, 3: matrix})


@pytest.mark.parametrize(("channels", "path"), [(16, "tiled"), (128, "channels")])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_volume_backward_with_many_channels_selects_expected_kernel(gpu, channels, path, dtype):
    grad = to_device_and_layout(
        torch.randn(128 // channels, channels, 40, 40, 40).to(dtype), True, gpu
    )
    with record_kernels() as log:
        grad_input = tr.resize_backward(grad, (16, 16, 16))
    assert path in get_path_names(log)
    matrices = dict.fromkeys((2, 3, 4), filter_oracle.make_matrix(16, 40))
    assert_close(grad_input[-1:], grad[-1:], matrices, transposed=True)


@pytest.mark.parametrize("name", CASES)
def test_uint8_matches_oracle_on_each_path(gpu, name):
    case = CASES[name]
    x = to_device_and_layout(
        torch.randint(256, case.shape, dtype=torch.uint8), case.channels_last, gpu
    )
    exact = filter_oracle.apply_matrices(
        x, make_case_matrices(name), fill=case.options.get("fill")
    ).clamp(0, 255)
    disabled = []
    for kernel in ("", COMPUTED, "rows:staged", *TUNED_CUDA_KERNELS):
        disabled.append(kernel)
        with record_kernels(disabled):
            assert (tr.resize(x, case.size, **case.options).cpu() - exact).abs().max() <= 0.501, (
                kernel
            )


@pytest.mark.parametrize("name", CASES)
def test_each_fallback_kernel_matches_oracle(gpu, name):
    matrices, disabled = make_case_matrices(name), []
    for kernel in ("", COMPUTED, "rows:staged", *TUNED_CUDA_KERNELS):
        disabled.append(kernel)
        forward, backward = check_case(gpu, name, torch.bfloat16, matrices, disabled=disabled)
    assert forward | backward <= {"passes", "direct", "from_rows"}
    assert check_case(gpu, name, torch.float32, matrices, disabled=[COMPUTED], max_offset=4)[0] >= {
        "direct"
    }


@pytest.mark.parametrize("channels_last", [False, True])
def test_small_linear_resize_launches_one_kernel(gpu, channels_last):
    with record_kernels() as log:
        tr.resize(to_device_and_layout(torch.ones(1, 256, 20, 20), channels_last, gpu), 40)
    assert get_path_names(log) >= {"sliding_window", "computed"}


def test_computed_taps_match_table(gpu):
    rng, computed_count = random.Random(0), 0
    for _ in range(150):
        n = rng.randint(6, 60)
        m = rng.randint(6, 3 * n)
        transform_options = {
            "scale_factor": Fraction(m, n + 1),
            "offset": Fraction(rng.randint(-9, 9), 7),
        }
        options = rng.choice([{}, *oracle.FLAGS, transform_options])
        for run, input_length, output_size in ((tr.resize, n, m), (tr.resize_backward, m, n)):
            eye = torch.eye(input_length, device=gpu)
            with record_kernels() as log:
                actual = run(eye, [output_size], **options)
            with record_kernels([COMPUTED]):
                expected = run(eye, [output_size], **options)
            torch.testing.assert_close(
                actual, expected, rtol=2**-23, atol=0, msg=f"{n} {m} {options}"
            )
            computed_count += COMPUTED in log
    assert computed_count > 200


def test_long_linear_axis_uses_computed_taps(gpu):
    n, m = 1_000_003, 1_100_009
    x = torch.randn(n, dtype=torch.float64, requires_grad=True)
    numerators = ((2 * torch.arange(m) + 1) * n - m).clamp(0, 2 * m * (n - 1))
    left, right_weight = numerators // (2 * m), (numerators % (2 * m)).double() / (2 * m)
    expected = x[left].lerp(x[(left + 1).clamp(max=n - 1)], right_weight)
    grad = torch.randn_like(expected)
    with record_kernels() as forward:
        actual = tr.resize(x.detach().float().to(gpu), [m])
    with record_kernels() as backward:
        grad_input = tr.resize_backward(grad.float().to(gpu), [n])
    assert COMPUTED in forward & backward
    torch.testing.assert_close(actual.cpu(), expected.float())
    torch.testing.assert_close(grad_input.cpu(), torch.autograd.grad(expected, x, grad)[0].float())
