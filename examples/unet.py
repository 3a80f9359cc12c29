"""A segmentation_models_pytorch U-Net, under torch_resize.enable()."""

import segmentation_models_pytorch as smp
import torch
from compare import compare_with_pytorch

torch.manual_seed(0)
model = smp.Unet("resnet18", encoder_weights=None, classes=5)
images = torch.randn(2, 3, 64, 96)
compare_with_pytorch(model, lambda: [model(images)])
