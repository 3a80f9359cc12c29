"""Draws docs/warps.png. Needs torchvision."""

from pathlib import Path

import torch
from torchvision.utils import save_image

import torch_resize as tr

SIZE = 192
PALETTE = torch.tensor([[0.9, 0.9, 0.85], [0.85, 0.35, 0.2], [0.15, 0.45, 0.7], [0.2, 0.2, 0.2]])
FILL_LABEL = 3

y, x = torch.meshgrid(torch.arange(SIZE), torch.arange(SIZE), indexing="ij")
is_disk = (x - 62) ** 2 + (y - 66) ** 2 < 36**2
is_rectangle = ((x - 128).abs() < 40) & ((y - 136).abs() < 24)
mask = (is_disk + 2 * is_rectangle)[None, None]
image = PALETTE[mask[0]].movedim(-1, 1) * (1 - 0.2 * ((x // 16 + y // 16) % 2))

rotation, center = torch.tensor([[0.92, -0.39], [0.39, 0.92]]), torch.full((2, 1), (SIZE - 1) / 2)
matrix = torch.cat([rotation, center - rotation @ center], 1)
rotated_mask = tr.warp_affine(mask, matrix, mode="nearest", fill=FILL_LABEL)
flow = 7 * torch.stack([(y / 14).sin(), (x / 18).cos()], -1)[None]
panels = [
    image,
    PALETTE[mask[0]].movedim(-1, 1),
    tr.warp_affine(image, matrix, fill=PALETTE[FILL_LABEL]),
    PALETTE[rotated_mask[0]].movedim(-1, 1),
    tr.grid_sample(image, flow, padding_mode="reflection", coordinates="displacement"),
]
save_image(torch.cat(panels), Path(__file__).with_name("warps.png"), padding=4, pad_value=1)
