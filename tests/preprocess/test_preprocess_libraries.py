"""preprocess() against the pipelines that it replaces."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from utils.image_cases import MEAN, STD, generate_image_lists, get_pillow_convention, move_image
from utils.kernel_paths import record_kernels

import torch_resize as tr


def run_preprocess(images, device, rng, size, **options):
    """Runs in a random layout and memory format, and returns the result on the CPU."""
    layout = rng.choice(["CHW", "HWC"])
    images = [move_image(x, device).movedim(0, layout.index("C")) for x in images]
    memory_format = rng.choice([torch.contiguous_format, torch.channels_last])
    result = tr.preprocess(images, size, layout=layout, memory_format=memory_format, **options)
    assert result.is_contiguous(memory_format=memory_format)
    return result.cpu()


def convert_to_pillow(image):
    return pytest.importorskip("PIL.Image").fromarray(image.permute(1, 2, 0).numpy())


def test_crop_equals_torchvision_pillow_pipeline(device, seeds):
    transforms = pytest.importorskip("torchvision.transforms")
    convention = get_pillow_convention()
    for rng, images in generate_image_lists(seeds):
        short_side, size = rng.randint(8, 48), (rng.randint(1, 50), rng.randint(1, 50))
        mode = rng.choice(["bilinear", "bicubic", "lanczos", "box", "hamming", "nearest"])
        is_stretched = rng.random() < 0.2
        resize = transforms.Resize(
            size if is_stretched else short_side, transforms.InterpolationMode(mode)
        )
        pipeline = transforms.Compose(
            [
                resize,
                transforms.CenterCrop(size),
                transforms.ToTensor(),
                transforms.Normalize(MEAN, STD),
            ]
        )
        expected = torch.stack([pipeline(convert_to_pillow(image)) for image in images])
        actual = run_preprocess(
            images, device, rng, size, mode=mode, mean=MEAN, std=STD,
            convention="pillow" if mode == "nearest" else convention,
            **({} if is_stretched else {"fit": "crop", "short_side": short_side}),
        )  # fmt: skip
        assert torch.equal(actual, expected), ([x.shape for x in images], size, short_side, mode)


def test_boxes_equal_pillow(device, seeds):
    convention = get_pillow_convention()
    for rng, images in generate_image_lists(seeds[::3]):
        size, boxes = (rng.randint(1, 50), rng.randint(1, 50)), []
        for image in images:
            ys, xs = (sorted(rng.sample(range(8 * n + 1), 2)) for n in image.shape[1:])
            boxes.append([edge / 8 for edge in (xs[0], ys[0], xs[1], ys[1])])
        crops = [
            convert_to_pillow(x).resize(size[::-1], box=box)
            for x, box in zip(images, boxes, strict=True)
        ]
        actual = run_preprocess(
            images,
            device,
            rng,
            size,
            boxes=torch.tensor(boxes),
            mode="bicubic",
            convention=convention,
            dtype=torch.uint8,
        )
        assert np.array_equal(actual.permute(0, 2, 3, 1), np.stack(crops)), (size, boxes)


def test_crop_equals_pytorch_bytes(device, seeds):
    """PyTorch's weight precision depends on the outputs that the crop removes, too."""
    for rng, images in generate_image_lists(seeds, max_count=1):
        options = {"mode": rng.choice(["bilinear", "bicubic"]), "antialias": rng.random() < 0.5}
        short_side, (height, width) = rng.randint(2, 40), images[0].shape[1:]
        lengths = [n * short_side // min(height, width) for n in (height, width)]
        size = [rng.randint(1, short_side) for _ in lengths]
        top, left = ((m - length) // 2 for m, length in zip(lengths, size, strict=True))
        expected = F.interpolate(images[0][None].contiguous(), lengths, **options)
        actual = run_preprocess(
            images, device, rng, size, fit="crop", short_side=short_side, crop_rounding="floor",
            convention="torch", dtype=torch.uint8, **options,
        )  # fmt: skip
        assert torch.equal(actual, expected[..., top : top + size[0], left : left + size[1]])


@pytest.mark.parametrize("mode", ["linear", "area"])
def test_letterbox_equals_opencv(device, seeds, mode):
    cv2 = pytest.importorskip("cv2")

    def compute_letterbox(image, size, fill):
        scale = min(size[0] / image.shape[0], size[1] / image.shape[1])
        height, width = (max(round(n * scale), 1) for n in image.shape[:2])
        resized = cv2.resize(
            image, (width, height), interpolation=getattr(cv2, f"INTER_{mode.upper()}")
        )
        top, left = (size[0] - height) // 2, (size[1] - width) // 2
        widths = top, size[0] - height - top, left, size[1] - width - left
        return cv2.copyMakeBorder(resized, *widths, cv2.BORDER_CONSTANT, value=fill)[..., ::-1]

    for rng, images in generate_image_lists(seeds):
        size, fill = (rng.randint(1, 70), rng.randint(1, 70)), rng.sample(range(256), 3)
        padded = np.stack(
            [compute_letterbox(x.permute(1, 2, 0).numpy(), size, fill) for x in images]
        )
        dtype = rng.choice([torch.uint8, torch.float32, torch.float16, torch.bfloat16])
        expected = torch.from_numpy(padded).permute(0, 3, 1, 2)
        with record_kernels() as log:
            actual = run_preprocess(
                images, device, rng, size, fit="letterbox", fill=fill, reverse_channels=True,
                mode=mode, convention="opencv", dtype=dtype,
            )  # fmt: skip
        assert "fixed_point" in log
        assert torch.equal(actual, expected if dtype == torch.uint8 else (expected / 255).to(dtype))


@pytest.mark.parametrize("backend", ["pil", "torchvision"])
def test_crop_equals_clip_processor(device, seeds, backend):
    transformers = pytest.importorskip("transformers", minversion="5.4")
    pytest.importorskip("torchvision")
    processor_type = (
        transformers.CLIPImageProcessorPil if backend == "pil" else transformers.CLIPImageProcessor
    )
    processor = processor_type(size={"shortest_edge": 28}, crop_size={"height": 28, "width": 28})
    for rng, images in generate_image_lists(seeds[::5]):
        # transformers takes an axis of length 1 or 3 for the channels.
        images = [image for image in images if min(image.shape[1:]) > 3]
        if not images:
            continue
        expected = processor(list(map(convert_to_pillow, images)), return_tensors="pt").pixel_values
        actual = run_preprocess(
            images, device, rng, 28, fit="crop", crop_rounding="floor", mode="bicubic",
            convention=get_pillow_convention() if backend == "pil" else "torch",
            mean=processor.image_mean, std=processor.image_std,
        )  # fmt: skip
        torch.testing.assert_close(actual, expected, rtol=0, atol=0 if backend == "pil" else 1e-6)
