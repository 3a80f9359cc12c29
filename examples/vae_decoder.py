"""A diffusers VAE decoder, under torch_resize.enable()."""

import torch
from compare import compare_with_pytorch
from diffusers.models.autoencoders.vae import Decoder

torch.manual_seed(0)
model = Decoder(
    4, 3, ("UpDecoderBlock2D",) * 3, block_out_channels=(32, 32, 64), layers_per_block=1
)
latents = torch.randn(1, 4, 12, 9)
compare_with_pytorch(model, lambda: [model(latents)])
