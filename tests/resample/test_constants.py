"""If all taps of an output have the same value, the output equals that value bitwise."""

import random

import pytest
import torch
import torch.nn.functional as F
from utils import filter_oracle, samples
from utils.kernel_paths import record_kernels
from utils.resample_cases import CASES, COMPUTED, TUNED_CUDA_KERNELS, draw_case, make_case_matrices

import torch_resize as tr

pytestmark = pytest.mark.sanitize

CUDA_PATHS = [COMPUTED, "rows:staged", *TUNED_CUDA_KERNELS]


def assert_constant_regions_are_exact(y, x, matrices, context):
    """`x` has the value of its first element in some region, and other values elsewhere."""
    constant = x.flatten()[0].item()
    magnitudes = {dim: w._replace(weights=w.weights.abs()) for dim, w in matrices.items()}
    constant_mask = filter_oracle.apply_matrices(x != constant, magnitudes, fill=1) == 0
    assert (y.cpu()[constant_mask] == constant).all(), context
    return int(constant_mask.sum())


def draw_input_with_constant_region(shape, dims, dtype):
    x = torch.randn(shape, dtype=dtype)
    region = x
    for dim in dims:
        region = region.narrow(dim, 0, shape[dim] - shape[dim] // 3)
    region.fill_(300 * torch.randn((), dtype=torch.float64))
    return x


@pytest.mark.parametrize("name", CASES)
def test_each_kernel_preserves_constants(device, name):
    case = CASES[name]
    matrices = make_case_matrices(name)
    for dtype in filter_oracle.FLOATS:
        partly_constant = draw_input_with_constant_region(case.shape, matrices, dtype)
        for x in (
            partly_constant,
            torch.full_like(partly_constant, 0.7),
            torch.full_like(partly_constant, 255),
        ):
            for count in range(len(CUDA_PATHS) + 1 if device == "cuda" else 1):
                with record_kernels(CUDA_PATHS[:count]) as log:
                    y = tr.resize(
                        samples.to_device_and_layout(x, case.channels_last, device),
                        case.size,
                        **case.options,
                    )
                checked_count = assert_constant_regions_are_exact(y, x, matrices, (dtype, log))
        assert checked_count > 0


def test_random_resizes_preserve_constant_regions(device, seeds):
    checked_count = 0
    for seed in seeds[::2]:
        rng = random.Random(seed)
        shape, resized, dims, options = draw_case(rng)
        matrices = {
            dim: filter_oracle.make_matrix(shape[dim], resized[dim], **options) for dim in dims
        }
        x = draw_input_with_constant_region(shape, dims, rng.choice([torch.float32, torch.float64]))
        with record_kernels(rng.choice([[], [COMPUTED], ["resample_sliding_window"]])):
            y = tr.resize(
                samples.copy_to_random_layout(rng, x, device),
                [resized[d] for d in dims],
                dims=dims,
                **options,
            )
        checked_count += assert_constant_regions_are_exact(y, x, matrices, seed) > 0
    assert checked_count > len(seeds) / 4


@pytest.mark.parametrize("mode", filter_oracle.MODES)
@pytest.mark.parametrize("value", [0.1, -255, torch.finfo().max, torch.finfo().min, torch.inf])
@pytest.mark.parametrize(("shape", "size"), [((3, 2, 2), (7, 9)), ((2, 41, 700), (13, 2))])
def test_extreme_constants_are_preserved(device, mode, value, shape, size):
    x = torch.full(shape, value, device=device, dtype=torch.float32)
    assert (tr.resize(x, size, mode=mode, antialias=True) == x[0, 0, 0]).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_constant_is_preserved_with_a_million_taps(device, dtype):
    x = torch.full((2, 1_200_000), 0.7, device=device, dtype=dtype)
    x[1, -1] = 1e6
    y = tr.resize(x, [1], mode="area")
    assert y[0] == x[0, 0]
    torch.testing.assert_close(y[1, 0].item(), x[1].cpu().double().mean().item(), rtol=1e-6, atol=0)


def test_constants_are_exact_under_enable(device):
    image = torch.full((1, 1, 256, 256), 255.0, device=device)
    with tr.enable() as override:
        resized = F.interpolate(image, 224, mode="bilinear")
        target = F.interpolate(torch.ones(1, 1, 224, 224, device=device), 16, mode="area")
    assert override.calls["interpolate"] == override.calls["adaptive_avg_pool"] == (1, 0)
    assert (resized.byte() == 255).all() and (target == 1).all()


@pytest.mark.parametrize("dtype", filter_oracle.FLOATS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_fused_ops_preserve_constants(device, dtype, mode):
    parts = [torch.full((1, 3, 9 + k, 20 - k), 0.7, device=device, dtype=dtype) for k in range(9)]
    value = parts[0].flatten()[0].item()
    assert (tr.resize_cat(parts, (31, 33), dim=0, mode=mode) == value).all()
    assert not tr.resize_greater(parts[0], value, (31, 33), mode=mode).any()
    assert not tr.resize_greater(-parts[0], -value, (31, 33), mode=mode).any()
