"""Unmodified models under enable() and deterministic algorithms."""

import pytest
import torch
import torch.nn.functional as F

import torch_resize as tr

BATCH_SIZE, CLASS_COUNT, IMAGE_SIZE, OBJECT_COUNT = 2, 5, 128, 3


def make_label_map(device):
    return torch.randint(CLASS_COUNT, (BATCH_SIZE, IMAGE_SIZE, IMAGE_SIZE), device=device)


def make_object_labels(device):
    return list(torch.randint(CLASS_COUNT, (BATCH_SIZE, OBJECT_COUNT), device=device))


def make_backbone_config(transformers, stages):
    return transformers.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[16, 16, 32, 32],
        depths=[1] * 4,
        out_features=[f"stage{k}" for k in stages],
    )


def make_segformer(device):
    transformers = pytest.importorskip("transformers")
    config = transformers.SegformerConfig(
        depths=[1] * 4, decoder_hidden_size=32, num_labels=CLASS_COUNT
    )
    model = transformers.SegformerForSemanticSegmentation(config)
    return model, lambda images: model(images, labels=make_label_map(device)).loss


def make_mask2former(device):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("scipy")
    config = transformers.Mask2FormerConfig(
        backbone_config=make_backbone_config(transformers, (1, 2, 3, 4)),
        feature_size=64,
        mask_feature_size=64,
        hidden_dim=64,
        encoder_feedforward_dim=64,
        dim_feedforward=64,
        encoder_layers=1,
        decoder_layers=3,
        num_queries=10,
        train_num_points=256,
        num_labels=CLASS_COUNT,
    )
    model = transformers.Mask2FormerForUniversalSegmentation(config)
    masks = torch.rand(BATCH_SIZE, OBJECT_COUNT, IMAGE_SIZE, IMAGE_SIZE, device=device).round()
    labels = {"mask_labels": list(masks), "class_labels": make_object_labels(device)}
    return model, lambda images: model(images, **labels).loss


def make_deformable_detr(device):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("scipy")
    config = transformers.DeformableDetrConfig(
        backbone_config=make_backbone_config(transformers, (2, 3, 4)),
        d_model=64,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        encoder_layers=1,
        decoder_layers=2,
        num_queries=10,
        disable_custom_kernels=True,
        num_labels=CLASS_COUNT,
    )
    model = transformers.DeformableDetrForObjectDetection(config)
    labels = [
        {"class_labels": classes, "boxes": torch.rand(OBJECT_COUNT, 4, device=device) / 4 + 0.25}
        for classes in make_object_labels(device)
    ]
    return model, lambda images: model(images, labels=labels).loss


def make_unet(device):
    smp = pytest.importorskip("segmentation_models_pytorch")
    model = smp.Unet("resnet18", encoder_weights=None, classes=CLASS_COUNT)
    return model, lambda images: F.cross_entropy(model(images), make_label_map(device))


def compute_random_projection(output):
    """Returns a loss whose gradient with respect to `output` is random."""
    return (output * torch.randn_like(output)).sum()


def make_raft(device):
    model = pytest.importorskip("torchvision.models.optical_flow").raft_small()
    return model, lambda images: compute_random_projection(
        model(images, images.flip(0), num_flow_updates=2)[-1]
    )


def make_rt_detr(device):
    transformers = pytest.importorskip("transformers")
    config = transformers.RTDetrConfig(num_queries=30, decoder_layers=2, num_denoising=0)
    model = transformers.RTDetrModel(config)
    return model, lambda images: compute_random_projection(model(images).last_hidden_state)


def compute_parameter_gradients(make_model, device):
    torch.manual_seed(0)
    model, compute_loss = make_model(device)
    model.to(device).train()
    compute_loss(torch.randn(BATCH_SIZE, 3, IMAGE_SIZE, IMAGE_SIZE, device=device)).backward()
    return [parameter.grad for parameter in model.parameters() if parameter.grad is not None]


@pytest.mark.parametrize(
    ("make_model", "groups"),
    [
        (make_segformer, ["interpolate", "cross_entropy"]),
        (make_mask2former, ["interpolate", "grid_sample", "cross_entropy"]),
        (make_deformable_detr, ["grid_sample"]),
        (make_unet, ["interpolate", "cross_entropy"]),
        (make_raft, ["grid_sample"]),
        (make_rt_detr, ["grid_sample"]),
    ],
)
def test_model_gradients_are_bit_identical(gpu, make_model, groups, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    try:
        with tr.enable() as override:
            first, second = (compute_parameter_gradients(make_model, gpu) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert all(override.calls[group][0] > 0 for group in groups)
