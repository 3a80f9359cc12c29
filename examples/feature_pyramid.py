"""torchvision's FeaturePyramidNetwork on odd sizes, under torch_resize.enable()."""

import torch
from compare import compare_with_pytorch
from torchvision.ops import FeaturePyramidNetwork

torch.manual_seed(0)
model = FeaturePyramidNetwork([8, 16, 32, 64], 16)
sizes = {8: (100, 167), 16: (50, 84), 32: (25, 42), 64: (13, 21)}
features = {str(channels): torch.randn(2, channels, *size) for channels, size in sizes.items()}
compare_with_pytorch(model, lambda: list(model(features).values()))
