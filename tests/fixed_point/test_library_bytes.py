"""uint8 under each convention against the reference library, bitwise, on random data."""

import itertools
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from utils.kernel_paths import record_kernels
from utils.op_log import record_ops

import torch_resize as tr

PILLOW_MODES = ["bilinear", "bicubic", "lanczos", "box", "hamming"]
OPENCV_FLAGS = {"opencv": "INTER_LINEAR", "opencv_exact": "INTER_LINEAR_EXACT"}


def make_random_uint8(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def generate_cases(seeds, channels):
    """Yields a random.Random, an HWC image and an output size for each seed."""
    for seed in seeds:
        rng = random.Random(seed)
        H, W, h, w = (rng.randint(1, rng.choice([12, 70, 300])) for _ in range(4))
        if seed % 10 == 0:  # A scale near 1 on a long axis gives weights near 1.
            H, W = rng.randint(300, 6000), rng.randint(1, 5)
            h = H + rng.randint(-3, 3)
        if seed % 20 == 0:
            H, W, h, w = W, H, w, h
        h, w = H if seed % 20 == 1 else h, W if seed % 20 == 2 else w
        yield rng, make_random_uint8(H, W, rng.choice(channels)), (h, w)


def resize_in_random_layout(image, size, device, rng, **options):
    """Resizes the HWC `image` in a randomly chosen memory layout, interleaved or planar."""
    image = image.to(device)
    if rng.random() < 0.5:
        image = image.permute(2, 0, 1).contiguous().permute(1, 2, 0)
    return tr.resize(image, size, layout="HWC", **options).cpu()


def assert_arrays_equal(actual, expected, *context):
    assert np.array_equal(actual.numpy(), np.asarray(expected).reshape(actual.shape)), context


@pytest.fixture
def pillow():
    """Image.resize on an HWC tensor. Its `convention` is that of the installed version."""
    module = pytest.importorskip("PIL.Image")
    version = tuple(int(part) for part in module.__version__.split(".")[:2])

    def resize_with_pillow(image, size, mode, box=None):
        pil_image = module.fromarray(image.squeeze(2).numpy())
        result = pil_image.resize(size[::-1], module.Resampling[mode.upper()], box)
        return torch.tensor(np.asarray(result)).reshape(*size, -1)

    resize_with_pillow.convention = (
        "pillow" if version >= (13,) else "pillow12" if version >= (12, 2) else None
    )
    return resize_with_pillow


@pytest.mark.parametrize("mode", PILLOW_MODES)
def test_uint8_matches_pillow_bitwise(device, seeds, pillow, mode):
    if pillow.convention is None:
        pytest.skip("needs Pillow 12.2 or later")
    options = {"mode": mode, "convention": pillow.convention}
    for rng, image, size in generate_cases(seeds, (1, 3)):
        assert_arrays_equal(
            resize_in_random_layout(image, size, device, rng, **options),
            pillow(image, size, mode),
            image.shape,
            size,
        )
        xs, ys = (sorted(rng.sample(range(8 * n + 1), 2)) for n in (image.size(1), image.size(0)))
        denominator = rng.choice([8, 8.001])
        box = [edge / denominator for edge in (xs[0], ys[0], xs[1], ys[1])]
        boxes = torch.tensor([box], dtype=torch.float64, device=device)
        actual = tr.crop_and_resize(image[None].to(device), boxes, size, layout="NHWC", **options)
        assert_arrays_equal(actual.cpu(), pillow(image, size, mode, box), image.shape, size, box)


@pytest.mark.parametrize(
    ("convention", "lengths", "size", "height_first"),
    [
        ("pillow", (500, 333), (224, 224), True),
        ("pillow", (100, 60), (60, 40), False),
        ("pillow", (101, 60), (60, 40), True),
        ("pillow", (50, 30), (49, 90), True),
        ("pillow", (50, 30), (51, 90), False),
        ("pillow12", (500, 333), (224, 224), False),
        ("pillow12", (1200, 12), (90, 7), False),
        ("pillow12", (1201, 12), (90, 7), True),
    ],
)
def test_pass_order_matches_pillow_version(device, pillow, convention, lengths, size, height_first):
    """The reference resizes one axis per call, which is identical in all Pillow versions."""
    image = make_random_uint8(*lengths, 3)
    intermediate_size = (size[0], lengths[1]) if height_first else (lengths[0], size[1])
    actual = tr.resize(image.to(device), size, layout="HWC", mode="cubic", convention=convention)
    assert_arrays_equal(
        actual.cpu(), pillow(pillow(image, intermediate_size, "bicubic"), size, "bicubic")
    )


@pytest.mark.parametrize("convention", OPENCV_FLAGS)
def test_uint8_matches_opencv_bitwise(device, seeds, convention):
    cv2 = pytest.importorskip("cv2")
    size_options = {"interpolation": getattr(cv2, OPENCV_FLAGS[convention])}
    for rng, image, size in generate_cases(seeds, (1, 2, 3, 4, 7)):
        is_half_size = image.shape[:2] == (2 * size[0], 2 * size[1])
        image = image[..., :1].contiguous() if is_half_size else image  # See docs/images.md.
        expected = cv2.resize(image.numpy(), size[::-1], **size_options)
        assert_arrays_equal(
            resize_in_random_layout(image, size, device, rng, convention=convention),
            expected,
            image.shape,
            size,
        )
    factors = [(0.5, 0.5), (0.5, 0.3), (1.01, 1.01), (2, 1.7), (0.37, 2.9)]
    rng = random.Random(0)
    for H, W, channels, (fy, fx) in itertools.product(
        range(20, 24), range(29, 33), (1, 3, 4), factors
    ):
        image = make_random_uint8(H, W, channels)
        actual = resize_in_random_layout(
            image, None, device, rng, scale_factor=(fy, fx), convention=convention
        )
        assert_arrays_equal(
            actual,
            cv2.resize(image.numpy(), None, fx=fx, fy=fy, **size_options),
            image.shape,
            fy,
            fx,
        )


@pytest.mark.sanitize
def test_uint8_area_matches_opencv_bitwise(device, seeds):
    cv2 = pytest.importorskip("cv2")
    for rng, image, size in generate_cases(seeds, (1, 3, 4)):
        lengths, factors = image.shape[:2], None
        kind = rng.choice(["any", "shrink", "blocks", "factors"])
        if kind == "shrink":
            size = [rng.randint(1, n) for n in lengths]
        elif kind != "any":  # Integer steps, for which an axis may end within a block.
            factors = [1 / rng.randint(1, min(n, 6)) for n in lengths]
            factors[0] = rng.uniform(factors[0], 1) if kind == "factors" else factors[0]
        if factors:
            expected = cv2.resize(image.numpy(), None, None, *factors[::-1], cv2.INTER_AREA)
        else:
            expected = cv2.resize(image.numpy(), size[::-1], interpolation=cv2.INTER_AREA)
        actual = resize_in_random_layout(
            image,
            None if factors else size,
            device,
            rng,
            scale_factor=factors,
            mode="area",
            convention="opencv",
        )
        assert_arrays_equal(actual, expected, image.shape, size, factors)


@pytest.mark.parametrize("channel_count", [1, 3, 4])
@pytest.mark.parametrize("steps", [(2, 2), (1, 4), (8, 4), (3, 3), (21, 21), (2, 3), (23, 21)])
def test_opencv_block_means_use_fastest_exact_kernel(device, steps, channel_count):
    cv2 = pytest.importorskip("cv2")
    image = make_random_uint8(9 * steps[0], 77 * steps[1], channel_count)
    with record_kernels() as log:
        actual = tr.resize(
            image.to(device), (9, 77), layout="HWC", mode="area", convention="opencv"
        )
    assert_arrays_equal(
        actual.cpu(), cv2.resize(image.numpy(), (77, 9), interpolation=cv2.INTER_AREA)
    )
    assert ("fixed_point" in log) == (steps in [(2, 2), (2, 3), (23, 21)])
    if device == "cpu" and tr.build_info()["avx2"]:
        assert ("fixed_point_halve" in log) == (steps == (2, 2))


def test_opencv_area_rounds_half_of_2_by_2_block_up(device):
    image = torch.tensor([[0, 1], [0, 1]], dtype=torch.uint8, device=device)
    assert tr.resize(image, (1, 1), mode="area", convention="opencv").item() == 1


@pytest.mark.parametrize(
    ("mode", "antialias", "align_corners"),
    [
        *itertools.product(["bilinear", "bicubic"], [False, True], [False, True]),
        ("lanczos", True, False),
    ],
)
def test_uint8_matches_pytorch_bitwise(device, seeds, mode, antialias, align_corners):
    if mode == "lanczos" and not hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"):
        pytest.skip("this torch has no Lanczos")
    options = {"mode": mode, "antialias": antialias, "align_corners": align_corners}
    for rng, image, size in generate_cases(seeds, (1, 2, 3, 4, 7)):
        x = image.permute(2, 0, 1)[None]
        x = x.contiguous() if rng.random() < 0.5 else x
        # PyTorch's result is incorrect for an output width of 1.
        size_options = {"size": (size[0], max(size[1], 2))}
        if min(image.shape[:2]) > 10 and rng.random() < 0.5:
            size_options = {
                "scale_factor": [rng.choice([0.5, 1.01, rng.uniform(0.2, 3)]) for _ in "yx"]
            }
        with record_kernels() as log:
            actual = tr.interpolate(x.to(device), **size_options, **options)
        assert "fixed_point" in log or actual.shape == x.shape
        assert_arrays_equal(
            actual.cpu(), F.interpolate(x, **size_options, **options), x.shape, size_options
        )


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_enable_matches_pytorch_cpu_bitwise(device, memory_format, deterministic, request):
    def resize_with_and_without_antialias(x):
        return [
            F.interpolate(x, (9, 40), mode="bilinear", antialias=antialias)
            for antialias in (False, True)
        ]

    x = make_random_uint8(2, 3, 20, 31).contiguous(memory_format=memory_format)
    expected = resize_with_and_without_antialias(x)
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    torch.use_deterministic_algorithms(deterministic)
    with tr.enable() as override:
        actual = resize_with_and_without_antialias(x.to(device))
        assert override.calls["interpolate"] == (2, 0)
        compiled = torch.compile(
            resize_with_and_without_antialias, fullgraph=True, backend="aot_eager"
        )(x.to(device))
    torch.testing.assert_close(
        [actual, compiled], [expected] * 2, rtol=0, atol=0, check_device=False
    )
    assert actual[1].stride() == expected[1].stride()


@pytest.mark.parametrize(("shape", "mode"), [((1, 2, 9), "linear"), ((1, 2, 9, 9), "area")])
def test_uint8_modes_unsupported_by_pytorch_raise(shape, mode):
    for function in (tr.interpolate, F.interpolate):
        with (
            tr.enable(),
            record_ops() as log,
            pytest.raises((RuntimeError, NotImplementedError), match="Byte"),
        ):
            function(make_random_uint8(*shape), 4, mode=mode)
        assert "resample" not in log
