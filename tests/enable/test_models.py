"""Unmodified models of other libraries, in reduced configurations with random weights."""

import os
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from utils.op_log import record_ops

import torch_resize as tr

CLASS_COUNT = 5


def make_torchvision_model(name, **options):
    models = pytest.importorskip("torchvision").models.segmentation
    return getattr(models, name)(weights_backbone=None, num_classes=CLASS_COUNT, **options)


def make_segformer():
    library = pytest.importorskip("transformers")
    config = library.SegformerConfig(depths=[1] * 4, decoder_hidden_size=32, num_labels=CLASS_COUNT)
    return library.SegformerForSemanticSegmentation(config)


def make_upernet():
    library = pytest.importorskip("transformers")
    stages = [f"stage{k}" for k in range(1, 5)]
    backbone = library.ConvNextConfig(
        hidden_sizes=[8, 16, 24, 32], depths=[1] * 4, out_features=stages
    )
    config = library.UperNetConfig(
        backbone_config=backbone, hidden_size=16, use_auxiliary_head=False, num_labels=CLASS_COUNT
    )
    return library.UperNetForSemanticSegmentation(config)


def make_smp_model(name):
    library = pytest.importorskip("segmentation_models_pytorch")
    return getattr(library, name)("resnet18", encoder_weights=None, classes=CLASS_COUNT)


def make_vae():
    library = pytest.importorskip("diffusers")
    return library.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 3,
        up_block_types=["UpDecoderBlock2D"] * 3,
        block_out_channels=[8] * 3,
        norm_num_groups=4,
    )


MODELS = {
    "deeplabv3": partial(make_torchvision_model, "deeplabv3_mobilenet_v3_large"),
    "lraspp": partial(make_torchvision_model, "lraspp_mobilenet_v3_large"),
    "segformer": make_segformer,
    "upernet": make_upernet,
    "fpn": partial(make_smp_model, "FPN"),
    "pspnet": partial(make_smp_model, "PSPNet"),
    "vae": make_vae,
}


def get_first_output(output):
    return output if isinstance(output, torch.Tensor) else next(iter(output.values()))


@pytest.mark.parametrize("name", MODELS)
def test_model_matches_pytorch_without_fallbacks(device, name):
    model = MODELS[name]().to(device, torch.float64).eval()
    x = torch.randn(2, 3, 64, 96, device=device, dtype=torch.float64)

    def run_step():
        y = get_first_output(model(x))
        gradients = torch.autograd.grad(y.sin().mean(), [*model.parameters()], allow_unused=True)
        return y, gradients

    expected = run_step()
    with tr.enable() as override, record_ops() as log:
        torch.testing.assert_close(run_step(), expected, rtol=1e-5, atol=1e-7)
    handled_count, fallback_count = override.calls["interpolate"]
    assert handled_count > 0 and fallback_count == 0
    assert not [op for op in log if op.startswith("aten::")]


def train_model(name, device):
    torch.manual_seed(0)
    model = MODELS[name]().to(device).train()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        x = torch.randn(4, 3, 224, 224, device=device)
        labels = torch.randint(CLASS_COUNT, (4, 224, 224), device=device)
        logits = F.interpolate(get_first_output(model(x)), (224, 224), mode="bilinear")
        optimizer.zero_grad()
        F.cross_entropy(logits, labels).backward()
        optimizer.step()
    return torch.cat([weight.flatten() for weight in model.parameters()])


@pytest.mark.parametrize("name", ["deeplabv3", "segformer", "upernet"])
def test_training_is_deterministic(gpu, name, monkeypatch):
    """Follows the steps in docs/determinism.md."""
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setitem(os.environ, "CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    train = partial(train_model, name, gpu)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert not torch.equal(train(), train())
        with tr.enable():
            assert torch.equal(train(), train())
    torch.use_deterministic_algorithms(True)
    try:
        with tr.enable():
            assert torch.equal(train(), train())
    finally:
        torch.use_deterministic_algorithms(False)
