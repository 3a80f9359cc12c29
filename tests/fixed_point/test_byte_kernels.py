"""The uint8 kernels on any strides, axes and channels, and on lists of images."""

import platform
import random

import pytest
import torch
from utils import filter_oracle
from utils.kernel_paths import record_kernels
from utils.samples import to_device_and_layout

import torch_resize as tr

FIXED_POINT = [
    {"convention": "pillow", "mode": "cubic"},
    {"convention": "pillow12", "mode": "lanczos"},
    {"convention": "pillow", "mode": "box"},
    {"convention": "torch", "mode": "linear", "antialias": True},
    {"convention": "torch", "mode": "cubic", "align_corners": True},
    {"convention": "opencv", "mode": "linear"},
    {"convention": "opencv_exact", "mode": "linear"},
]
PILLOW = FIXED_POINT[0]
VECTOR_LOOPS = ["fixed_point_avx512", "fixed_point_avx2", "fixed_point_neon"]
TILED_KERNEL = "fixed_point_tiled"


def make_random_uint8(*shape, device="cpu"):
    return torch.randint(256, shape, dtype=torch.uint8, device=device)


def make_random_view(shape, rng, device, value=None):
    """Returns a view with random axis order, padding and steps, and its underlying buffer."""
    order = list(range(len(shape)))
    if rng.random() < 0.4:
        rng.shuffle(order)
    starts = [rng.choice([0, 0, 0, 1]) for _ in shape]
    steps = [rng.choice([1] * 9 + [2]) for _ in shape]
    lengths = [2 * a + n * step for a, n, step in zip(starts, shape, steps, strict=True)]
    buffer = torch.empty_permuted(lengths, order, dtype=torch.uint8, device=device)
    buffer.random_(256) if value is None else buffer.fill_(value)
    cuts = (slice(a, a + n * step, step) for a, n, step in zip(starts, shape, steps, strict=True))
    return buffer[tuple(cuts)], buffer


def resize_with_portable_loops(x, size, dims, **options):
    """Resizes with the portable loops, which test_library_bytes.py checks bitwise."""
    last = list(range(-len(dims), 0))
    planes = x.cpu().movedim(dims, last).contiguous()
    with record_kernels(disabled=VECTOR_LOOPS) as log:
        result = tr.resize(planes, size, **options)
    assert not log & {*VECTOR_LOOPS}
    return result.movedim(last, dims)


@pytest.mark.sanitize
def test_strided_views_match_portable_loops(device, seeds):
    paths = set()
    for seed in seeds:
        rng = random.Random(seed)
        length = lambda: rng.randint(1, rng.choice([5, 40, 150]))  # noqa: B023, E731
        shape = [
            rng.randint(1, 3),
            length(),
            length(),
            rng.choice([1, 1, 2, 3, 3, 4, 5, 8, 9, 13, 33]),
        ]
        dims = rng.choice([[1, 2]] * 6 + [[2, 1], [1], [2], [3], [1, 3]])
        size, options = [length() for _ in dims], rng.choice(FIXED_POINT)
        x, _ = make_random_view(shape, rng, device)
        expected = resize_with_portable_loops(x, size, dims, **options)
        out, buffer = make_random_view(expected.shape, rng, device, 99)
        with record_kernels(
            disabled=[*VECTOR_LOOPS[: seed % 2], *[TILED_KERNEL] * (seed % 5 == 0)]
        ) as log:
            actual = tr.resize(x, size, dims=dims, **options)
            tr.resize(x, size, dims=dims, out=out, **options)
        paths |= log
        assert torch.equal(actual.cpu(), expected) and torch.equal(out, actual), seed
        out.fill_(99)
        assert (buffer == 99).all(), seed
    assert {"fixed_point", "fixed_point_copied"} <= paths
    assert device == "cpu" or {TILED_KERNEL, "fixed_point_generic"} <= paths
    capability = torch.backends.cpu.get_cpu_capability() if device == "cpu" else None
    loops = {"AVX512": VECTOR_LOOPS[:2], "AVX2": VECTOR_LOOPS[1:2]}.get(capability, [])
    if device == "cpu" and platform.machine() in ("aarch64", "arm64"):
        loops = VECTOR_LOOPS[2:]
    assert paths & {*VECTOR_LOOPS} == {*loops}


@pytest.mark.sanitize
@pytest.mark.parametrize("options", FIXED_POINT, ids=str)
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((70, 3000, 3), (33, 1700)),  # Spans several column chunks.
        ((40, 5000, 1), (9, 3)),  # Over 1000 taps, or mostly unread sources.
        ((5000, 40, 2), (2, 50)),
        ((3, 2, 3), (100, 900)),
        ((35, 60, 300), (20, 25)),
    ],
)
def test_extreme_shapes_match_portable_loops(device, shape, size, options):
    x = make_random_uint8(*shape, device=device)
    actual = tr.resize(x, size, dims=[0, 1], **options)
    assert torch.equal(actual.cpu(), resize_with_portable_loops(x, size, [0, 1], **options))


@pytest.mark.sanitize
@pytest.mark.parametrize("options", FIXED_POINT[:5], ids=str)
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((1, 1080, 1920, 3), (224, 398)),  # Aligned rows.
        ((40, 375, 500, 3), (256, 341)),  # The batch of 40 increases rows_per_block.
        ((3, 500, 333, 3), (224, 224)),  # Pillow resizes the height first.
        ((1, 1500, 2001, 3), (112, 149)),  # Exceeds the default shared memory limit.
        ((2, 1200, 90, 4), (1100, 64)),
        ((30, 32, 32, 3), (224, 224)),
        ((2, 700, 517, 1), (700, 200)),
    ],
)
def test_large_images_use_tiled_kernel(gpu, shape, size, options):
    x = make_random_uint8(*shape, device=gpu)
    with record_kernels() as log:
        actual = tr.resize(x, size, dims=[1, 2], **options)
    assert TILED_KERNEL in log
    assert torch.equal(actual.cpu(), tr.resize(x.cpu(), size, dims=[1, 2], **options))


@pytest.mark.sanitize
def test_crops_of_any_size_and_direction_match_cpu(gpu):
    x = make_random_uint8(60, 150, 211, 3)
    boxes = torch.randn(60, 4) * torch.logspace(1, 3, 60)[:, None] + 90
    for size in ((64, 70), (200, 300), (20, 200)):
        with record_kernels() as log:
            actual = tr.crop_and_resize(x.to(gpu), boxes.to(gpu), size, layout="NHWC", **PILLOW)
        assert TILED_KERNEL in log
        assert torch.equal(
            actual.cpu(), tr.crop_and_resize(x, boxes, size, layout="NHWC", **PILLOW)
        )


@pytest.mark.parametrize("options", FIXED_POINT, ids=str)
def test_output_is_independent_of_thread_count(options, request):
    x, threads = make_random_uint8(3, 301, 400, 3), torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    results = []
    for count in (1, 2, 7):
        torch.set_num_threads(count)
        sizes = [(50, 390), (450, 77), (2, 2)]
        results.append([tr.resize(x, size, layout="NHWC", **options) for size in sizes])
    assert all(all(map(torch.equal, results[0], others)) for others in results)


@pytest.mark.sanitize
def test_sums_are_rounded_once_without_convention(device, seeds):
    for seed in seeds[: len(seeds) // 3]:
        rng = random.Random(seed)
        shape = [rng.randint(1, longest) for longest in (5, 9, 40, 40)]
        dims = rng.sample(range(4), rng.randint(1, 4))
        size = [rng.randint(1, 2 * shape[dim] + 3) for dim in dims]
        options = {"mode": rng.choice(filter_oracle.MODES), "antialias": rng.random() < 0.5}
        options |= rng.choice([{}, {"offset": 2, "fill": 200}, {"align_corners": True}])
        x, _ = make_random_view(shape, rng, device)
        matrices = {
            d: filter_oracle.make_matrix(shape[d], m, **options)
            for d, m in zip(dims, size, strict=True)
        }
        exact = filter_oracle.apply_matrices(x, matrices, fill=options.get("fill")).clamp(0, 255)
        actual = tr.resize(x, size, dims=dims, **options)
        assert actual.dtype == torch.uint8
        assert (actual.cpu() - exact).abs().max() <= 0.501, seed


def test_resize_supports_more_than_2_pow_24_rows(device):
    x = make_random_uint8(2**24 + 8, 1, device=device)
    assert torch.equal(tr.resize(x, 2, dims=1, convention="opencv"), x.expand(-1, 2))


def test_ties_round_to_even(device):
    x = torch.tensor([0, 1, 1, 2, 254, 255], dtype=torch.uint8, device=device)
    assert tr.resize(x, 3).tolist() == [0, 2, 254]


def test_three_axes_are_rounded_once_with_convention(device):
    x = make_random_uint8(5, 6, 7, device=device)
    exact = tr.resize(x.double(), (3, 9, 4), **PILLOW).clamp(0, 255)
    assert (tr.resize(x, (3, 9, 4), **PILLOW) - exact).abs().max() <= 0.501


@pytest.mark.sanitize
@pytest.mark.parametrize("options", [*FIXED_POINT, {"mode": "cubic", "antialias": True}], ids=str)
def test_cat_of_mixed_sizes_matches_per_image_resize(device, options):
    rng = random.Random(0)
    lengths = [
        (24, 30),
        (24, 7),
        (90, 30),
        *((rng.randint(2, 80), rng.randint(2, 80)) for _ in range(67)),
    ]
    images = [make_random_uint8(*each, 3, device=device).permute(2, 0, 1)[None] for each in lengths]
    with record_kernels() as log:
        batch = tr.resize_cat(images, (24, 30), dim=0, **options)
    assert "fixed_point_copied" not in log
    assert batch.is_contiguous(memory_format=torch.channels_last)
    each = torch.cat([tr.resize(x, (24, 30), **options) for x in images])
    ties = 0 if "convention" in options else 1  # Sums in float32 depend on their order.
    torch.testing.assert_close(batch, each, rtol=0, atol=ties)
    images[1] = images[1].contiguous()  # The result becomes planar.
    planar = tr.resize_cat(images, (24, 30), dim=0, **options)
    torch.testing.assert_close(planar, batch, rtol=0, atol=ties)


@pytest.mark.sanitize
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.complex64])
@pytest.mark.parametrize(
    "options",
    [{}, {"offset": 3, "fill": 0}, {"mode": "linear"}, {"mode": "lanczos", "antialias": True}],
    ids=str,
)
def test_batched_kernel_matches_cpu_for_each_dtype_and_mode(gpu, options, dtype, interleaved):
    rng = random.Random(1)
    shapes = [(rng.randint(1, 2), 3, rng.randint(1, 300), rng.randint(1, 300)) for _ in range(70)]
    images = [
        to_device_and_layout(make_random_uint8(*shape).to(dtype), interleaved, gpu)
        for shape in [*shapes, (1, 3, 31, 40)]
    ]
    with record_kernels() as log:
        batch = tr.resize_cat(images, (31, 40), dim=0, **options)
    assert ("resample_batch" if "mode" in options else "gather_batch") in log
    each = torch.cat(
        [tr.resize(x.cpu(), (31, 40), **{"mode": "nearest"} | options) for x in images]
    )
    atol = {1: 1, 2: 2}.get(dtype.itemsize, 1e-3) if "mode" in options else 0
    torch.testing.assert_close(batch.cpu(), each, rtol=0, atol=atol)


@pytest.mark.parametrize("options", [PILLOW, {"mode": "cubic"}, {"mode": "nearest"}], ids=str)
def test_cat_of_mixed_sizes_launches_at_most_two_kernels(gpu, options):
    images = [make_random_uint8(1, 3, 40 + k, 90 - k, device=gpu) for k in range(40)]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        tr.resize_cat(images, 32, dim=0, **options)
        torch.cuda.synchronize()
    assert 1 <= sum("torch_resize::cuda::" in event.name for event in profile.events()) <= 2


@pytest.mark.parametrize("options", [PILLOW, {"mode": "linear"}], ids=str)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_fused_ops_round_before_add_and_cat(device, options, dtype):
    x, other = (
        make_random_uint8(2, 3, 9, 11, device=device),
        make_random_uint8(2, 3, 20, 17, device=device).to(dtype),
    )
    upsampled = tr.resize(x, (20, 17), **options)
    assert torch.equal(tr.resize_add(x, other, **options), other + upsampled)
    assert torch.equal(tr.resize_cat([x, other], **options), torch.cat([upsampled, other], 1))
    assert tr.resize(x[:0], (20, 17), **options).shape == (0, 3, 20, 17)


def test_uint8_backward_raises(device):
    with pytest.raises(TypeError, match=r"grad_output must be float16.*got uint8"):
        tr.resize_backward(make_random_uint8(4, 4, device=device), 2)


def test_vmap_and_compile_match_eager_bitwise(device, compiler):
    def resize_image(x):
        return tr.resize(x, (13, 40), **PILLOW)

    x = make_random_uint8(4, 3, 50, 21, device=device)
    assert torch.equal(torch.vmap(resize_image)(x), resize_image(x))
    assert torch.equal(
        torch.compile(resize_image, fullgraph=True, backend=compiler)(x), resize_image(x)
    )


@pytest.mark.huge
@pytest.mark.parametrize("options", [PILLOW, FIXED_POINT[5], {"mode": "area"}], ids=str)
def test_uint8_resize_supports_64_bit_offsets(device, options):
    """The last 16 output rows depend only on the last 64 input rows, at scales 0.5 and 2."""
    x = make_random_uint8(28_000, 28_000, 3, device=device)
    for factor in (0.5, 2):
        actual = tr.resize(x, scale_factor=factor, layout="HWC", **options)
        expected = tr.resize(x[-64:].cpu(), scale_factor=factor, layout="HWC", **options)
        assert torch.equal(actual[-16:].cpu(), expected[-16:])
        x = actual
