"""Turns images of mixed sizes into batches: center crops, letterboxes, and random crops."""

import argparse
import random

import torch
from PIL import Image, ImageDraw
from torchvision import transforms, utils
from torchvision.transforms.functional import pil_to_tensor, to_pil_image

import torch_resize as tr

SIZE = 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
COLORS = ["black", "tomato", "gold", "royalblue"]
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def draw_image_and_mask(width: int, height: int) -> tuple[Image.Image, Image.Image]:
    """Returns a synthetic image and its label mask: three polygons on concentric circles."""
    image, mask = Image.new("RGB", (width, height), "white"), Image.new("L", (width, height))
    for radius in range(4, width + height, 14):
        ImageDraw.Draw(image).circle((0, 0), radius, outline="lightgrey", width=5)
    for label in (1, 2, 3):
        circle = (random.uniform(0.2, 0.8) * width, random.uniform(0.2, 0.8) * height, height / 5)
        ImageDraw.Draw(image).regular_polygon(circle, label + 2, fill=COLORS[label])
        ImageDraw.Draw(mask).regular_polygon(circle, label + 2, fill=label)
    return image, mask


def make_random_boxes(images: list[torch.Tensor]) -> torch.Tensor:
    """Returns a box for each image. Half are flipped horizontally, and some exceed their image."""
    extents = torch.tensor([[image.size(2), image.size(1)] for image in images])
    centers = extents * torch.empty(len(images), 2).uniform_(0.3, 0.7)
    half_extents = extents * torch.empty(len(images), 2).uniform_(0.2, 0.5)
    half_extents[::2, 0] *= -1
    return torch.cat([centers - half_extents, centers + half_extents], 1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", help="the path of an image of the batches")
output_path = parser.parse_args().output
random.seed(1)
torch.manual_seed(1)
pil_images, pil_masks = zip(
    *(draw_image_and_mask(*size) for size in [(640, 480), (333, 500), (1280, 720), (150, 150)]),
    strict=True,
)
images = [pil_to_tensor(image).to(device) for image in pil_images]
masks = [pil_to_tensor(mask).to(device) for mask in pil_masks]

convention = "pillow" if int(Image.__version__.split(".")[0]) >= 13 else "pillow12"
batch = tr.preprocess(
    images, SIZE, fit="crop", short_side=256, convention=convention, mean=MEAN, std=STD
)
pipeline = transforms.Compose(
    [
        transforms.Resize(256),
        transforms.CenterCrop(SIZE),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
)
assert torch.equal(batch.cpu(), torch.stack([pipeline(image) for image in pil_images]))
print(f"The batch on {device} equals torchvision's Pillow pipeline.")

boxes = make_random_boxes(images)
crops = tr.preprocess(images, SIZE, boxes=boxes)
targets = tr.preprocess(masks, SIZE, boxes=boxes, mode="nearest", fill=255, dtype=torch.uint8)
assert torch.equal(targets == 255, crops.amax(1, keepdim=True) == 0)
print("The crops and their masks are filled at the same pixels.")

if output_path:
    rows = [
        tr.preprocess(images, SIZE, fit="crop", short_side=256),
        tr.preprocess(images, SIZE, fit="letterbox", fill=114),
        crops,
        torch.where(targets == 255, 0, 0.35 + 0.21 * targets).expand_as(crops),
    ]
    grid = utils.make_grid(torch.cat(rows), len(images), 6, pad_value=1)
    to_pil_image(grid).quantize(64).save(output_path, optimize=True)
