"""One shape for each kernel path, since the random cases rarely cover these paths."""

import functools
import itertools

import pytest
import torch
from utils import oracle, samples
from utils.gather_cases import CASES
from utils.kernel_paths import get_gather_kernels, record_kernels
from utils.samples import to_device_and_layout

import torch_resize as tr

pytestmark = pytest.mark.sanitize

# The oracle's Fraction arithmetic takes seconds on the longest axes, so its results are cached.
compute_cached_sources = functools.cache(oracle.compute_sources)


def check_case(device, name, dtype, algorithm="segmented", **hooks):
    """Returns the kernels of the resize and those of its gradient."""
    case = CASES[name]
    first_dim = len(case.shape) - len(case.size)
    maps = {
        first_dim + k: compute_cached_sources(case.shape[first_dim + k], m)
        for k, m in enumerate(case.size)
    }
    x = samples.make_random_bits(case.shape, dtype)
    with record_kernels(**hooks) as forward:
        actual = tr.resize_nearest(to_device_and_layout(x, case.channels_last, device), case.size)
    assert torch.equal(
        oracle.view_as_bytes(actual), oracle.gather(oracle.view_as_bytes(x), maps)
    ), dtype

    grad = samples.make_random_integers(actual.shape, dtype)
    with record_kernels(**hooks) as backward:
        actual = tr.resize_nearest_backward(
            to_device_and_layout(grad, case.channels_last, device),
            case.shape[first_dim:],
            grad_algorithm=algorithm,
        )
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, case.shape[first_dim:])), (
        dtype
    )
    return get_gather_kernels(forward), get_gather_kernels(backward)


@pytest.mark.parametrize("name", CASES)
def test_each_case_selects_expected_kernel(device, name):
    case = CASES[name]
    forward, backward = check_case(device, name, torch.float32)
    if device == "cuda":
        forward_kernels = {
            "seven_axes": "generic",
            "seven_axes_large_inner_block": "generic",
            "long_axis": "long",
        }
        assert forward == {"gather_" + forward_kernels.get(name, "tiled")}
        assert backward == {case.cuda_backward_kernel}
    else:
        assert forward == {"gather_rows"}
        expected = case.cpu_backward_kernel
        if expected == "repeat" and not tr.build_info()["avx2"]:
            expected = "scatter" if name.startswith("long_axis") else "rows"
        assert backward == {expected}
    for dtype in (torch.float16, torch.bfloat16, torch.float64, *samples.SUMMABLE[6:]):
        check_case(device, name, dtype)


@pytest.mark.parametrize("name", CASES)
def test_each_fallback_kernel_matches_oracle(device, name):
    """Disables each selected backward kernel in turn, until the generic one runs."""
    disabled = ["gather_tiled", "gather_long"]
    generic_kernels = {"generic", "rows", "gather_generic", "gather_rows"}
    for _ in range(8):
        forward, (kernel,) = check_case(device, name, torch.bfloat16, disabled=disabled)
        assert forward <= generic_kernels
        if kernel in generic_kernels:
            break
        disabled.append(f"gather_backward_{kernel}")
    assert kernel in generic_kernels


@pytest.mark.parametrize("name", CASES)
def test_atomic_backward_matches_oracle(gpu, name):
    is_unsupported = name.startswith("seven_axes") or name == "long_unresized_axis"
    for dtype in samples.SUMMABLE[:4]:
        _, backward = check_case(gpu, name, dtype, "atomic")
        assert (backward == {"atomic"}) != is_unsupported


def test_sliced_long_rows_read_correct_addend(gpu):
    x, other = torch.randn(18, 2000, device=gpu), torch.randn(18, 5000, device=gpu)
    with record_kernels(max_offset=20_000) as log:
        actual = tr.resize_add(x, other, dims=1)
    assert {"sliced", "gather_long"} <= log
    assert torch.equal(actual.cpu(), other.cpu() + tr.resize_nearest(x.cpu(), 5000, dims=1))


@pytest.mark.parametrize("channels_last", [False, True])
def test_problems_exceeding_32_bit_offsets_are_sliced(gpu, channels_last):
    def check_sliced(run):
        with record_kernels(max_offset=20_000) as log:
            actual = run()
        assert "sliced" in log
        assert not get_gather_kernels(log) & {"gather_generic", "generic"}
        assert torch.equal(actual, run())

    x, other = (
        to_device_and_layout(
            samples.make_random_integers((37, 3, *size), torch.float16), channels_last, gpu
        )
        for size in ((20, 33), (32, 50))
    )
    table_options = {"rounding": "round_to_even"}
    check_sliced(lambda: tr.resize_nearest(x, (32, 50), **table_options))
    check_sliced(lambda: tr.resize_nearest_backward(other, (20, 33), **table_options))
    check_sliced(lambda: tr.resize_add(x, other))
    for mode in ("constant", "reflect"):
        check_sliced(lambda mode=mode: tr.shape.pad(x, 2, 3, mode, 1, dims=(2, 3)))
    check_sliced(
        lambda: tr.shape.pad_gradient(other, (37, 3, 27, 45), 2, 3, "reflect", dims=(2, 3))
    )


@pytest.mark.parametrize(("rows", "scale"), [(3, 0.3), (3, 9.0), (3, -1.0), (600, 1.0)])
def test_device_scale_and_offset_match_oracle(device, rows, scale):

    n, m = 5000, 6000
    options = {
        "scale_factor": torch.tensor([scale], dtype=torch.float64, device=device),
        "offset": torch.tensor([2500.0], device=device),
    }
    maps = {1: oracle.compute_float64_sources(n, m, scale, 2500, "round_prefer_ceil")}
    x = torch.randn(rows, n, device=device)
    assert torch.equal(tr.resize_nearest(x, [m], **options), oracle.gather(x, maps))
    grad = samples.make_random_integers((rows, m), torch.float32).to(device)
    actual = tr.resize_nearest_backward(grad, [n], **options)
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, [n]))


@pytest.mark.parametrize("convention", ["torch", "pillow"])
@pytest.mark.parametrize(
    ("size", "map_kind"),
    [((400, 602), "affine"), ((77, 150), "affine"), ((77, 1000), "table"), ((513, 700), "table")],
)
def test_conventions_select_affine_map_or_table(device, convention, size, map_kind):
    x = samples.make_random_integers((6, 6, 200, 301), torch.float32).to(device)
    maps = {
        2 + k: tr.source_indices(x.size(2 + k), m, convention=convention).tolist()
        for k, m in enumerate(size)
    }
    with record_kernels() as forward:
        y = tr.resize_nearest(x, size, convention=convention)
    assert torch.equal(y, oracle.gather(x, maps))
    with record_kernels() as backward:
        actual = tr.resize_nearest_backward(y, (200, 301), convention=convention)
    assert torch.equal(actual.cpu(), oracle.gather_backward(y, maps, (200, 301)))
    assert ("map:table" in forward) == ("map:table" in backward) == (map_kind == "table")


def test_downscale_backward_with_table_matches_oracle(device):
    options = {"convention": "torch"}
    maps = {
        2: tr.source_indices(1080, 720, **options).tolist(),
        3: tr.source_indices(1920, 1280, **options).tolist(),
    }
    grad = samples.make_random_integers((1, 2, 720, 1280), torch.float32)
    with record_kernels() as log:
        actual = tr.resize_nearest_backward(grad.to(device), (1080, 1920), **options)
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, (1080, 1920)))
    assert log == {
        "map:table",
        "gather_backward_one_to_one" if device == "cuda" else "gather_backward_rows",
    }


@pytest.mark.parametrize("rounding", ["round_prefer_ceil", "round_to_even"])
@pytest.mark.parametrize(("n", "m"), [(300_007, 510_013), (510_013, 300_007), (300_000, 600_000)])
def test_single_long_row_matches_indexing(device, rounding, n, m):
    """round_to_even needs a table on CUDA, which here would be as large as the input."""
    numerators = 2 * torch.arange(m) * n
    sources, is_tie = (numerators + m) // (2 * m), (numerators + m) % (2 * m) == 0
    if rounding == "round_to_even":
        sources -= (is_tie & (sources % 2 == 1)).long()
    sources.clamp_(max=n - 1)
    options = {"rounding": rounding, "center_result": False}
    for dtype in (torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128):
        x, other = (samples.make_random_integers((length,), dtype) for length in (n, m))
        assert torch.equal(tr.resize_nearest(x.to(device), m, **options).cpu(), x[sources])
        actual = tr.resize_add(x.to(device), other.to(device), **options)
        assert torch.equal(actual.cpu(), other + x[sources])
        expected = torch.zeros_like(x).index_add_(0, sources, other)
        for algorithm in ("segmented", "atomic"):
            actual = tr.resize_nearest_backward(
                other.to(device), n, grad_algorithm=algorithm, **options
            )
            assert torch.equal(actual.cpu(), expected), (dtype, algorithm)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("channels_last", [False, True])
def test_large_downscale_backward_selects_expected_kernel(device, dtype, channels_last):
    """Each preimage has at most one element, so the CUDA backward pass runs as a gather."""
    maps = {2: oracle.compute_sources(201, 77), 3: oracle.compute_sources(333, 200)}
    grad = samples.make_random_integers((1, 16, 77, 200), dtype)
    with record_kernels() as log:
        actual = tr.resize_nearest_backward(
            to_device_and_layout(grad, channels_last, device), (201, 333)
        )
    assert get_gather_kernels(log) == {"one_to_one" if device == "cuda" else "rows"}
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, (201, 333)))


def test_backward_matches_oracle_for_row_with_large_preimage(device):
    options = {"scale_factor": 1, "offset": (400, 0)}
    maps = {1: oracle.compute_sources(300, 700, scale_factor=1, offset=400), 2: list(range(70))}
    grad = samples.make_random_integers((3, 700, 70), torch.float32)
    actual = tr.resize_nearest_backward(grad.to(device), (300, 70), **options)
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, (300, 70)))


@pytest.mark.parametrize("channels_last", [False, True])
def test_backward_matches_oracle_for_large_corner_preimage(device, channels_last):
    maps = dict.fromkeys((2, 3), oracle.compute_sources(90, 120, scale_factor=1, offset=100))
    grad = samples.make_random_integers((1, 4, 120, 120), torch.float32)
    device_grad = to_device_and_layout(grad, channels_last, device)
    actual = tr.resize_nearest_backward(device_grad, (90, 90), scale_factor=1, offset=100)
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, maps, (90, 90)))


@pytest.mark.parametrize("expanded", [(0,), (1,), (3,), (0, 1, 2, 3)])
def test_expanded_inputs_match_oracle(device, expanded):
    shape = [4, 5, 30, 70]
    storage_shape = [1 if dim in expanded else n for dim, n in enumerate(shape)]
    x = samples.make_random_integers(storage_shape, torch.float32).to(device).expand(shape)
    upscale_maps = {2: oracle.compute_sources(30, 45), 3: oracle.compute_sources(70, 140)}
    actual = tr.resize_nearest(x, (45, 140))
    assert actual.is_contiguous()
    assert torch.equal(actual, oracle.gather(x, upscale_maps))
    downscale_maps = {2: oracle.compute_sources(11, 30), 3: oracle.compute_sources(35, 70)}
    actual = tr.resize_nearest_backward(x, (11, 35))
    assert torch.equal(actual.cpu(), oracle.gather_backward(x, downscale_maps, (11, 35)))


@pytest.mark.parametrize("channels", [1, 3, 8, 19, 257])
@pytest.mark.parametrize("outer_factors", [(1, 1), (1, 2), (3, 1), (2, 2), (1, 4), (2, 3)])
def test_cpu_backward_with_integer_factors_matches_oracle(channels, outer_factors):
    """Covers each combination of factors that is summed in registers, and the adjacent ones."""
    for width_factor, width in itertools.product(range(1, 6), (7, 8, 21)):
        lengths, factors = (2, 3, width), (*outer_factors, width_factor)
        size = [n * factor for n, factor in zip(lengths, factors, strict=True)]
        maps = {2 + k: oracle.compute_sources(n, size[k]) for k, n in enumerate(lengths)}
        for dtype in samples.SUMMABLE[:3]:
            grad = samples.make_random_integers((2, channels, *size), dtype)
            actual = tr.resize_nearest_backward(to_device_and_layout(grad, True, "cpu"), lengths)
            assert torch.equal(actual, oracle.gather_backward(grad, maps, lengths)), (
                width_factor,
                width,
                dtype,
            )


@pytest.mark.parametrize("step", range(1, 11))
def test_uint8_downscale_equals_strided_slice(device, step):
    """On the CPU, `step` is the number of windows that a shuffle reads."""
    x = samples.make_random_bits((20, 100 * step), torch.uint8).to(device)
    assert torch.equal(tr.resize_nearest(x, [100]), x[:, step // 2 :: step])
