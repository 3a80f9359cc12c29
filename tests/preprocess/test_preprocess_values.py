"""preprocess() against float64 matrices, and its kernels against its unfused ops."""

import random
from fractions import Fraction
from functools import partial

import pytest
import torch
from utils import filter_oracle
from utils.image_cases import MEAN, STD, make_image, move_image
from utils.kernel_paths import record_kernels
from utils.op_log import record_ops

import torch_resize as tr

pytestmark = pytest.mark.sanitize

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
INTEGERS = [torch.uint8, torch.uint16, torch.int16]


def locate_image(lengths, size, fit):
    """Returns the (start, length) of each resized axis, in exact arithmetic."""
    if fit == "stretch":
        return [(0, m) for m in size]
    scale = (max if fit == "crop" else min)(map(Fraction, size, lengths))
    resized = [
        int(n * scale) if fit == "crop" else max(round(n * float(scale)), 1) for n in lengths
    ]
    return [
        (-round(Fraction(length - m, 2)) if fit == "crop" else (m - length) // 2, length)
        for length, m in zip(resized, size, strict=True)
    ]


def compute_reference(image, size, fit, fill, **filter_options):
    """Returns the result of one image in float64, in the units of the image."""
    result = torch.tensor(fill, dtype=torch.float64).view(-1, 1, 1).expand(-1, *size).clone()
    values, targets = image.double(), []
    for dim, (start, length) in enumerate(locate_image(image.shape[1:], size, fit), 1):
        first, end = max(-start, 0), min(length, size[dim - 1] - start)
        scale = Fraction(length, image.size(dim))
        matrix = filter_oracle.make_matrix(
            image.size(dim),
            end - first,
            scale_factor=scale,
            offset=(scale - 1) / 2 - first,
            **filter_options,
        )
        values = filter_oracle.apply_matrices(values, {dim: matrix})
        targets.append(slice(start + first, start + end))
    result[:, *targets] = values
    return result


def draw_case(rng, image_dtypes, channel_counts):
    """Returns images of one size or of several, and options with one entry for each channel."""
    image_dtype, channel_count = rng.choice(image_dtypes), rng.choice(channel_counts)
    lengths = [rng.randint(1, 60), rng.randint(1, 60)] if rng.random() < 0.4 else None
    images = [
        make_image(rng, channel_count, image_dtype, lengths)
        for _ in range(rng.choice([1, 2, 2, 9]))
    ]
    options = {
        "size": (rng.randint(1, 30), rng.randint(1, 30)),
        "fit": rng.choice(["stretch", "crop", "letterbox"]),
        "fill": [rng.randrange(200) for _ in range(channel_count)],
        "mode": rng.choice(filter_oracle.MODES),
        "antialias": rng.random() < 0.7,
    }
    return images, options


def move_to_batch_or_list(images, device, rng):
    if any(image.shape != images[0].shape for image in images):
        return [move_image(image, device) for image in images]
    memory_format = rng.choice([torch.contiguous_format, torch.channels_last])
    return torch.stack(images).to(device, memory_format=memory_format)


@pytest.mark.parametrize("is_fused", [True, False])
def test_result_matches_float64(device, seeds, is_fused):
    for seed in seeds[:: 3 if is_fused else 10]:
        rng = random.Random(seed)
        images, options = draw_case(rng, FLOATS + INTEGERS, [1, 2, 3, 3, 4] if is_fused else [5])
        expected = torch.stack([compute_reference(image, **options) for image in images])
        reverse_channels, image_dtype = rng.random() < 0.5, images[0].dtype
        expected = expected.flip(1) if reverse_channels else expected
        dtype = rng.choice([*FLOATS, image_dtype])
        if dtype.is_floating_point:
            mean, std = torch.rand(2, expected.size(1), 1, 1) + 0.2
            options |= {"mean": mean, "std": std}
            max_value = 1 if image_dtype.is_floating_point else torch.iinfo(image_dtype).max
            expected = (expected / max_value - mean) / std
            tolerances = {"rtol": torch.finfo(dtype).eps / 2 + 1e-6, "atol": 2e-5}
        else:
            expected = expected.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
            tolerances = {"rtol": 0, "atol": 0.5 + 2**-18 * torch.iinfo(dtype).max}
        with record_ops() as log:
            actual = tr.preprocess(
                move_to_batch_or_list(images, device, rng),
                reverse_channels=reverse_channels,
                dtype=dtype,
                memory_format=rng.choice([torch.contiguous_format, torch.channels_last]),
                **options,
            )
        assert ("preprocess" in log) == is_fused and actual.dtype == dtype
        torch.testing.assert_close(
            actual.cpu().double(), expected, **tolerances, msg=f"{seed}: {{}}".format
        )


def test_normalization_equals_float32_division(device, seeds):
    images = [
        torch.arange(2**bits).to(dtype).view(1, 1, -1, 64)
        for bits, dtype in zip((8, 16, 16), INTEGERS, strict=True)
    ]
    extremes = torch.tensor([0, 1e-20, 1e20, -3e38, torch.inf, -torch.inf]).view(1, 1, 1, -1)
    for seed in seeds[::10]:
        rng = random.Random(seed)
        for image in [*images, extremes]:
            mean, std = rng.uniform(-1, 1), rng.choice([-1, 1]) * 2 ** rng.uniform(-6, 6)
            max_value = 1 if image.is_floating_point() else torch.iinfo(image.dtype).max
            expected = (image.float() / max_value - torch.tensor([mean])) / torch.tensor([std])
            actual = tr.preprocess(image.to(device), image.shape[2:], mean=mean, std=std)
            assert torch.equal(actual.cpu(), expected), (image.dtype, mean, std)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.bool])
def test_nearest_masks_follow_returned_boxes(device, seeds, dtype):
    for seed in seeds[::10]:
        rng = random.Random(seed)
        masks, options = draw_case(rng, [torch.uint8], [1])
        masks = [mask.to(device, dtype) for mask in masks]
        size, fit = options["size"], options["fit"]
        batch, boxes = tr.preprocess(
            masks, size, fit=fit, fill=1, mode="nearest", dtype=dtype, return_boxes=True
        )
        for mask, actual, box in zip(masks, batch, boxes.long().tolist(), strict=True):
            (top, height), (left, width) = locate_image(mask.shape[1:], size, fit)
            assert box == [left, top, left + width, top + height]
            resized = tr.resize_nearest(mask, (height, width)).long()
            widths = (left, size[1] - box[2], top, size[0] - box[3])
            assert torch.equal(actual, torch.nn.functional.pad(resized, widths, value=1).to(dtype))


@pytest.mark.parametrize("mode", ["cubic", "nearest"])
def test_boxes_match_crop_and_resize(device, seeds, mode):
    for seed in seeds[::10]:
        rng = random.Random(seed)
        images, options = draw_case(rng, [torch.uint8, torch.float32], [1, 3, 5])
        size, fill, max_value = (
            options["size"],
            options["fill"],
            1 if images[0].is_floating_point() else 255,
        )
        extents = torch.tensor([[*image.shape[:0:-1]] * 2 for image in images])
        boxes = (torch.rand(len(images), 4) * 1.4 - 0.2) * extents
        actual, edges = tr.preprocess(
            move_to_batch_or_list(images, device, rng),
            size,
            boxes=boxes,
            fill=fill,
            mode=mode,
            return_boxes=True,
        )
        for k, image in enumerate(images):
            expected = tr.crop_and_resize(
                image[None].double(),
                boxes[k, None],
                size,
                mode=mode,
                antialias=mode != "nearest",
                fill=torch.nan,
            )[0]
            expected = torch.where(expected.isnan(), torch.tensor(fill).view(-1, 1, 1), expected)
            torch.testing.assert_close(
                actual[k].cpu().double(), expected / max_value, rtol=1e-6, atol=1e-5
            )
        starts, lengths = boxes[:, :2].repeat(1, 2), (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
        corners = extents * torch.tensor([0, 0, 1, 1])
        torch.testing.assert_close(
            edges.cpu(), (corners - starts) / lengths * torch.tensor(size[::-1] * 2)
        )


@pytest.mark.parametrize(
    ("convention", "mode", "dtype"),
    [
        ("opencv", "cubic", torch.uint8),
        ("pillow", "linear", torch.uint16),
        ("opencv", "area", torch.float32),
        ("tf_align_corners", "linear", torch.float32),
        ("torch", "lanczos", torch.float32),
    ],
)
def test_convention_normalizes_result_of_resize(device, convention, mode, dtype):
    image = make_image(random.Random(0), 3, dtype, (20, 51)).to(device)
    for short_side, width in ((10, 25), (30, 76)):
        options = {"mode": mode, "convention": convention}
        resized = tr.resize(image, (short_side, width), antialias=mode == "lanczos", **options)
        left = round((width - 10) / 2)
        expected = resized[:, (short_side - 10) // 2 :, left : left + 10][:, :10].float()
        actual = tr.preprocess([image], 10, fit="crop", short_side=short_side, **options)
        torch.testing.assert_close(
            actual[0], expected / (1 if dtype.is_floating_point else torch.iinfo(dtype).max)
        )


@pytest.mark.parametrize("has_boxes", [False, True])
def test_opposing_axes_use_fallback(device, has_boxes):
    images = torch.randint(256, (2, 3, 300, 4), dtype=torch.uint8, device=device)
    boxes = torch.tensor([[0, 0, 4, 300]] * 2) if has_boxes else None
    expected = tr.resize(images.double(), (5, 90), antialias=True).flip(1) / 255
    for argument in (images, images.to(memory_format=torch.channels_last), list(images)):
        with record_kernels() as log:
            actual = tr.preprocess(argument, (5, 90), boxes=boxes, reverse_channels=True)
        assert "preprocess_fallback" in log
        torch.testing.assert_close(actual, expected.float())


@pytest.mark.parametrize(
    ("convention", "disabled", "expected_kernel"),
    [
        (None, [], "resample_scatter_rows"),
        (None, ["resample_scatter_rows"], "resample_tiled"),
        (None, ["resample_scatter_rows", "resample_tiled"], "resample_strided"),
        (None, ["resample_scatter_rows", "resample_tiled", "resample_strided"], "resample_direct"),
        ("pillow", [], "fixed_point_tiled"),
        ("pillow", ["fixed_point_tiled"], "fixed_point_generic"),
    ],
)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_each_cuda_kernel_stores_normalized_values(
    gpu, memory_format, convention, disabled, expected_kernel
):
    images = torch.randint(256, (3, 3, 150, 211), dtype=torch.uint8).to(memory_format=memory_format)
    options = {
        "fit": "letterbox",
        "fill": 9,
        "mean": MEAN,
        "std": STD,
        "convention": convention,
        "reverse_channels": True,
    }
    with record_kernels(disabled) as log:
        actual = tr.preprocess(images.to(gpu), 77, **options)
    assert expected_kernel in log
    torch.testing.assert_close(actual.cpu(), tr.preprocess(images, 77, **options))


@pytest.mark.parametrize("convention", [None, "pillow"])
def test_crop_computes_only_output_pixels(device, convention):
    """The whole resized image would have 2^31 - 2^11 columns and 2^11 rows."""
    image = torch.zeros(1, 1, 2**20 - 1, dtype=torch.uint8, device=device)
    image[..., 2**19 - 3 : 2**19 + 2] = 255
    actual = tr.preprocess(
        [image], 64, fit="crop", short_side=2**11, convention=convention, dtype=torch.uint8
    )
    assert actual.unique().tolist() == [255]


@pytest.mark.parametrize("convention", [None, "pillow", "opencv"])
def test_result_is_independent_of_thread_count(convention, request):
    images = [make_image(random.Random(k), lengths=(150 + 31 * k, 400 - 17 * k)) for k in range(13)]
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    results = []
    for thread_count in (1, 3, 4):
        torch.set_num_threads(thread_count)
        results.append(tr.preprocess(images, 300, fit="letterbox", convention=convention))
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("mode", ["linear", "area"])
def test_crop_of_halved_image_rounds_ties_up(device, mode):
    image = make_image(random.Random(1), lengths=(140, 300)).to(device)
    actual = tr.preprocess(
        [image], 61, fit="crop", short_side=70, mode=mode, convention="opencv", dtype=torch.uint8
    )
    expected = (image.view(3, 70, 2, 150, 2).sum((2, 4)) + 2) // 4
    assert torch.equal(actual[0], expected[:, 4:65, 44:105].byte())


@pytest.mark.parametrize(("crop_rounding", "expected"), [("round_to_even", 1), ("floor", 2)])
def test_crop_rounding_applies_to_padding(crop_rounding, expected):
    _, boxes = tr.preprocess(
        [torch.ones(1, 5, 5)],
        8,
        fit="crop",
        short_side=5,
        crop_rounding=crop_rounding,
        return_boxes=True,
    )
    assert boxes.tolist() == [[expected, expected, expected + 5, expected + 5]]


def test_uint16_mask_gets_fill_beyond_its_box(device):
    mask = torch.full((1, 1, 1, 2), 40_000, dtype=torch.uint16, device=device)
    actual = tr.preprocess(
        mask,
        (1, 3),
        boxes=torch.tensor([[-1, 0, 2, 1]]),
        fill=65_535,
        mode="nearest",
        dtype=torch.uint16,
    )
    assert actual.flatten().tolist() == [65_535, 40_000, 40_000]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_constant_image_keeps_its_exact_value(device, seeds, dtype):
    limits = torch.iinfo(dtype)
    for seed in seeds[::3]:
        rng = random.Random(seed)
        value = rng.choice([limits.max, limits.max // 2 + 1, rng.randint(limits.min, limits.max)])
        lengths = [rng.randint(1, rng.choice([40, 600])) for _ in range(2)]
        image = make_image(rng, 3, dtype, lengths).fill_(value)
        size, mode = (rng.randint(1, 40), rng.randint(1, 40)), rng.choice(filter_oracle.MODES)
        actual = tr.preprocess([move_image(image, device)], size, mode=mode)
        assert (actual.cpu() == torch.tensor(value) / limits.max).all(), (seed, mode, lengths, size)
