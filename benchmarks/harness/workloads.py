"""Resizes from real models."""

import math
from dataclasses import dataclass, replace

import torch
from torch import bfloat16, float16, float32, int64, uint8

FORMATS = {"": False, "_cl": True}  # The suffix of a case, and whether it is channels_last.


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    size: tuple[int, ...]
    dtype: torch.dtype
    channels_last: bool = False
    row_padding: int = 0  # The input is a view with this many unused elements before each row.

    def scale_for_device(self, device: str) -> "Case":
        return replace(self, shape=scale_shape_for_device(self.shape, device))


def scale_shape_for_device(shape: tuple[int, ...], device: str) -> tuple[int, ...]:
    """On the CPU, divides the element count by about 16: the batch first, then the channels."""
    if device != "cpu":
        return shape
    batch, channels = shape[:2]
    channel_divisor = math.ceil(16 / batch)
    channels = channels // channel_divisor if channels >= 4 * channel_divisor else channels
    return (max(batch // 16, 1), channels, *shape[2:])


WORKLOADS = [
    Case("yolo_neck", (64, 512, 40, 40), (80, 80), float16),
    Case("yolo_neck_cl", (64, 512, 40, 40), (80, 80), float16, True),
    Case("fpn_odd", (16, 256, 100, 167), (200, 333), float32),
    Case("fpn_odd_cl", (16, 256, 100, 167), (200, 333), bfloat16, True),
    Case("fpn_odd_half", (16, 256, 100, 167), (200, 333), bfloat16),
    Case("vae_decoder", (2, 256, 512, 512), (1024, 1024), bfloat16),
    Case("vae_decoder_cl", (2, 256, 512, 512), (1024, 1024), bfloat16, True),
    Case("unet", (32, 64, 128, 128), (256, 256), float32),
    Case("hrnet_x8", (32, 48, 32, 32), (256, 256), float16),
    Case("fractional", (16, 64, 200, 200), (300, 300), float32),
    Case("down_half", (16, 64, 512, 512), (256, 256), float32),
    Case("rgb_u8", (16, 3, 1080, 1920), (2160, 3840), uint8, True),
    Case("rgb_u8_fractional", (32, 3, 720, 1280), (1080, 1920), uint8, True),
    Case("rgb_f32", (16, 3, 540, 960), (1080, 1920), float32, True),
    Case("video_vae", (1, 128, 9, 240, 360), (18, 480, 720), bfloat16),
    Case("volume_cl", (2, 32, 64, 64, 64), (128, 128, 128), float16, True),
    Case("audio_x4", (32, 256, 4096), (16384,), float32),
    Case("broadcast", (16, 256, 1, 1), (128, 128), float32),
    Case("labels", (16, 1, 1024, 2048), (769, 769), int64),
]
