"""Long axes, short rows, tiny planes, clamped ends and block permutations, and their kernels."""

import itertools

import numpy as np
import pytest
import torch
from utils import oracle, samples
from utils.kernel_paths import get_gather_kernels, record_kernels
from utils.samples import to_device_and_layout

import torch_resize as tr
from torch_resize import shape
from torch_resize._core.conventions import CONVENTIONS

pytestmark = pytest.mark.sanitize
DTYPES = [torch.uint8, torch.bfloat16, torch.float32, torch.float64]


def check_both_directions(device, x, run_forward, run_backward, maps, channels_last=False):
    """Returns the kernels of the forward and the backward pass."""
    with record_kernels() as forward:
        y = run_forward(to_device_and_layout(x, channels_last, device))
    assert torch.equal(y.cpu(), oracle.gather(x, maps))
    grad = samples.make_random_integers(y.shape, x.dtype)
    with record_kernels() as backward:
        grad_input = run_backward(to_device_and_layout(grad, channels_last, device))
    assert torch.equal(
        grad_input.cpu(), oracle.gather_backward(grad, maps, [x.size(dim) for dim in maps])
    )
    return get_gather_kernels(forward), get_gather_kernels(backward) | (
        backward & {"long_segments", "long_rows"}
    )


def check_resize(device, x, size, maps, channels_last=False, **options):
    lengths = x.shape[-len(size) :]
    return check_both_directions(
        device,
        x,
        lambda x: tr.resize_nearest(x, size, **options),
        lambda grad: tr.resize_nearest_backward(grad, lengths, **options),
        maps,
        channels_last,
    )


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize(("n", "m"), [(70_001, 76_300), (210_000, 70_003)])
def test_long_axis_matches_oracle_for_each_convention(device, convention, n, m):
    maps = {2: tr.source_indices(n, m, convention=convention).tolist()}
    x = samples.make_random_integers((1, 2, n), torch.float32)
    used_kernels = check_resize(device, x, [m], maps, convention=convention)
    assert used_kernels == (
        {"gather_long"},
        {"merge_path", "long_rows"} if device == "cuda" else {"scatter"},
    )


@pytest.mark.parametrize(("n", "m"), [(3, 100_001), (1_000_003, 77_777), (99_999, 300_007), (7, 7)])
def test_piecewise_running_sum_matches_cumsum(device, n, m):
    """np.cumsum accumulates `steps` sequentially, as Pillow does."""
    steps = np.full(m, n / m)
    steps[0] /= 2
    expected = torch.from_numpy(np.cumsum(steps).astype(np.int64))
    ramp = torch.arange(n, device=device)
    assert torch.equal(tr.source_indices(n, m, convention="pillow", device=device).cpu(), expected)
    assert torch.equal(tr.resize_nearest(ramp, m, convention="pillow").cpu(), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("lengths", "size", "channels_last", "cpu_kernel"),
    [
        ((37, 300, 2, 2), (4, 4), False, "scatter"),
        ((5001, 1, 15), (31,), False, "scatter"),
        ((30, 50, 14, 14), (7, 7), False, "scatter"),
        ((1, 1, 9001, 2), (18_002, 4), False, "scatter"),
        ((1, 1, 9001, 2), (14_000, 3), False, "scatter"),
        ((1, 3, 9001), (14_000,), True, "scatter"),
        ((1, 1, 30_001), (150_005,), False, "scatter"),
    ],
)
def test_short_rows_and_few_rows_select_expected_kernel(
    device, dtype, lengths, size, channels_last, cpu_kernel
):
    maps = {2 + k: oracle.compute_sources(lengths[2 + k], m) for k, m in enumerate(size)}
    _, backward = check_resize(
        device, samples.make_random_integers(lengths, dtype), size, maps, channels_last
    )
    assert not backward & {"generic"} if device == "cuda" else backward == {cpu_kernel}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["reflect", "symmetric", "clamp_to_edge", "periodic"])
@pytest.mark.parametrize("widths", [(1, 1), (25_000, 70_000)])
def test_long_vector_pad_matches_numpy(device, dtype, mode, widths):
    numpy_equivalent = {"clamp_to_edge": "edge", "periodic": "wrap"}.get(mode, mode)
    maps = {0: np.pad(np.arange(30_000), widths, numpy_equivalent).tolist()}
    forward, backward = check_both_directions(
        device,
        samples.make_random_integers([30_000], dtype),
        lambda x: shape.pad(x, *widths, mode),
        lambda grad: shape.pad_gradient(grad, [30_000], *widths, mode),
        maps,
    )
    assert forward == {"gather_long"}
    if device == "cuda":
        assert backward == (
            {"merge_path", "long_rows"} if mode == "clamp_to_edge" else {"periodic"}
        )


def test_reverse_and_pad_support_channel_axis(device):
    image = samples.make_random_bits((70, 333, 3), torch.uint8)
    assert torch.equal(shape.reverse(image.to(device), 2).cpu(), image.flip(2))
    opaque = torch.cat([image, torch.full_like(image[..., :1], 255)], 2)
    assert torch.equal(shape.pad(image.to(device), 0, 1, value=255, dims=2).cpu(), opaque)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("scale", "offset"), [(1, 600), (2, 2000), (300, -20_000), (1, -5000)])
def test_backward_splits_long_segments(device, dtype, channels_last, scale, offset):
    options = {"scale_factor": scale, "offset": offset}
    maps = {
        2: oracle.compute_sources(200, 1000, **options),
        3: oracle.compute_sources(90, 900, **options),
    }
    x = samples.make_random_integers((1, 4, 200, 90), dtype)
    _, backward = check_resize(device, x, (1000, 900), maps, channels_last, **options)
    # On the CPU, segments of 300 rows are load-balanced by parallelizing over sources.
    cpu_kernel = "rows" if scale == 300 else "long_segments"
    assert ("merge_path" if device == "cuda" else cpu_kernel) in backward


@pytest.mark.parametrize("dtype", [*DTYPES, torch.complex128])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("lengths", "block"), [((2, 64, 20, 48), 2), ((1, 48, 37, 150), 4), ((3, 27, 33, 71), 3)]
)
def test_block_permutations_match_reshape_and_permute(device, dtype, channels_last, lengths, block):
    depth = samples.make_random_integers(lengths, dtype)
    n, c, h, w = lengths
    used_kernels = set()
    for pixel_shuffle_order in (False, True):
        order = (0, 1, 4, 2, 5, 3) if pixel_shuffle_order else (0, 3, 4, 1, 5, 2)
        split = (n, -1, block, block, h, w) if pixel_shuffle_order else (n, block, block, -1, h, w)
        space = depth.view(split).permute(order).reshape(n, c // block**2, h * block, w * block)
        for block_op, x, expected in (
            (shape.depth_to_space, depth, space),
            (shape.space_to_depth, space, depth),
        ):
            with record_kernels() as log:
                actual = block_op(
                    to_device_and_layout(x, channels_last, device),
                    block,
                    pixel_shuffle_order=pixel_shuffle_order,
                )
            assert torch.equal(actual.cpu(), expected)
            assert get_gather_kernels(log)
            used_kernels |= get_gather_kernels(log)
    # With block=3 and uint8, a tile's row count can exceed the capacity of the kernel's tables.
    assert (
        device != "cuda" or "gather_permute" in used_kernels or (block, dtype) == (3, torch.uint8)
    )


def test_permute_op_matches_torch_permute(device):
    for dtype, order in itertools.product(DTYPES, itertools.permutations(range(4))):
        x = samples.make_random_bits((3, 34, 17, 40), dtype).to(device)[:, 1:]
        actual = torch.ops.torch_resize.permute(x, 0, order, [], [], None, None)
        assert actual.is_contiguous()
        assert torch.equal(oracle.view_as_bytes(actual), oracle.view_as_bytes(x.permute(order)))


@pytest.mark.parametrize("step", [-1, -2])
def test_negative_step_slice_gradient_uses_one_kernel(device, step):
    grad = samples.make_random_integers((40, 8, 1000 // -step), torch.float32)
    expected = torch.zeros(40, 9, 1024)
    expected[:, 1:, 3 - step - 1 : 1003 : -step] = grad.flip(2)
    with record_kernels() as log:
        actual = shape.slice_gradient(
            grad.to(device), expected.shape, [0, 1, 1002], [40, 9, 2], [1, 1, step]
        )
    assert torch.equal(actual.cpu(), expected)
    assert len(get_gather_kernels(log)) == 1
