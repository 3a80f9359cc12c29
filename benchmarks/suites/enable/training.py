"""Training steps of unmodified models, with enable() and without."""

import contextlib
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, Run, assert_relative_error, make_training_step
from benchmarks.suites.enable.models import Neck, prepare_model_and_inputs

ContextFactory = Callable[[], contextlib.AbstractContextManager[object]]
_DISABLED: ContextFactory = contextlib.nullcontext
_ROUND_COUNT = 3  # Reduces the effect of host speed drift on host-bound models.


def _make_torchvision_model(name: str) -> nn.Module:
    from torchvision.models import segmentation

    return getattr(segmentation, name)(weights_backbone=None, num_classes=21)


def _make_segformer(**sizes: Any) -> nn.Module:
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    return SegformerForSemanticSegmentation(SegformerConfig(num_labels=150, **sizes))


def _make_upernet() -> nn.Module:
    from transformers import ConvNextConfig, UperNetConfig, UperNetForSemanticSegmentation

    stages = [f"stage{k}" for k in range(1, 5)]
    backbone = ConvNextConfig(hidden_sizes=[96, 192, 384, 768], out_features=stages)
    config = UperNetConfig(backbone_config=backbone, use_auxiliary_head=False, num_labels=150)
    return UperNetForSemanticSegmentation(config)


def _make_depth_anything() -> nn.Module:
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    return DepthAnythingForDepthEstimation(DepthAnythingConfig())


_B2 = {"hidden_sizes": [64, 128, 320, 512], "depths": [3, 4, 6, 3], "decoder_hidden_size": 768}

# Model factory, GPU batch size, GPU image size and class count (0 for depth estimation).
MODELS: dict[str, tuple[Callable[[], nn.Module], int, int, int]] = {
    "lraspp": (partial(_make_torchvision_model, "lraspp_mobilenet_v3_large"), 32, 512, 21),
    "deeplabv3": (partial(_make_torchvision_model, "deeplabv3_resnet50"), 16, 512, 21),
    "segformer_b0": (_make_segformer, 16, 512, 150),
    "segformer_b2": (partial(_make_segformer, **_B2), 16, 512, 150),
    "upernet": (_make_upernet, 16, 512, 150),
    "depth_anything": (_make_depth_anything, 32, 518, 0),
}


def _compute_loss(
    model: nn.Module, images: Tensor, target: Tensor, use_fused_loss: bool = False
) -> Tensor:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=images.is_cuda):
        output = next(iter(model(images).values()))
        if target.is_floating_point():
            return F.l1_loss(output.float(), target)
        if use_fused_loss:
            return tr.resize_cross_entropy(output, target)
        if output.shape[2:] != target.shape[1:]:
            output = F.interpolate(output, target.shape[1:], mode="bilinear")
        return F.cross_entropy(output, target, reduction="none").mean()


def _run_training_step(loss: Callable[..., Tensor], model: nn.Module, *batch: Tensor) -> Tensor:
    model.zero_grad()
    value = loss(model, *batch)
    value.backward()
    return value.detach()


def _time_after_warmup(bench: Bench, implementation: str, run: Run) -> dict[str, float]:
    """Runs 3 warm-up steps first, for the caching allocator and cuDNN's algorithm selection."""
    for _ in range(3):
        run()
    return bench.measure({implementation: run})


def _measure_interleaved(
    bench: Bench,
    case: str,
    implementations: dict[str, tuple[ContextFactory, Run]],
    round_count: int,
    tolerance: float = 0.03,
) -> dict[str, float]:
    """Times each implementation in separate rounds, because enable() resets the compiler."""
    times: dict[str, list[float]] = {implementation: [] for implementation in implementations}
    results = {}
    for implementation, (override, run) in [*implementations.items()] * round_count:
        with override():
            torch.manual_seed(0)
            results[implementation] = run()
            times[implementation].append(
                _time_after_warmup(bench, implementation, run)[implementation]
            )
    assert_relative_error(*results.values(), case, tolerance)
    return {implementation: statistics.median(samples) for implementation, samples in times.items()}


def _make_model_and_batch(bench: Bench, name: str) -> tuple[nn.Module, Tensor, Tensor]:
    make_model, batch, side, class_count = MODELS[name]
    batch, side = (batch, side) if bench.device == "cuda" else (2, 224)
    with torch.device(bench.device):
        shape = (batch, side, side)
        target = torch.randint(class_count, shape) if class_count else torch.rand(shape)
        return make_model().train(), torch.randn(batch, 3, side, side), target


def _measure_steps(bench: Bench, round_count: int, compiled: bool = False) -> Iterator[Row]:
    baseline = "compiled" if compiled else "eager"
    for name in filter(bench.is_selected, MODELS):
        loss = torch.compile(_compute_loss, dynamic=False) if compiled else _compute_loss
        run = partial(_run_training_step, loss, *_make_model_and_batch(bench, name))
        implementations = {"torch_resize": (tr.enable, run), baseline: (_DISABLED, run)}
        yield Row(name, "both", _measure_interleaved(bench, name, implementations, round_count))


def measure_fused_loss_steps(bench: Bench) -> Iterator[Row]:
    """Uses enable() and resize_cross_entropy, for models that return low-resolution logits."""
    for name in filter(bench.is_selected, ("segformer_b0", "segformer_b2")):
        batch, peaks = _make_model_and_batch(bench, name), {}
        implementations = {
            "torch_resize": (
                tr.enable,
                partial(_run_training_step, partial(_compute_loss, use_fused_loss=True), *batch),
            ),
            "eager": (_DISABLED, partial(_run_training_step, _compute_loss, *batch)),
        }
        times = _measure_interleaved(bench, name, implementations, _ROUND_COUNT)
        for implementation, (override, run) in implementations.items():
            with override():
                peaks |= bench.measure_peak_megabytes({implementation: run})
        yield Row(name, "both", times, peaks)


def _get_decoder_cases() -> dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]]:
    """Returns the factory and the latent shape of each decoder."""
    from diffusers import AutoencoderKL, AutoencoderKLWan

    blocks = {
        "down_block_types": ["DownEncoderBlock2D"] * 4,
        "up_block_types": ["UpDecoderBlock2D"] * 4,
    }
    stable_diffusion = partial(
        AutoencoderKL, block_out_channels=[128, 256, 512, 512], layers_per_block=2, **blocks
    )
    return {
        "autoencoder_kl_512": (stable_diffusion, (4, 4, 64, 64)),
        "autoencoder_kl_1024": (stable_diffusion, (1, 4, 128, 128)),
        "wan_480p_frame": (AutoencoderKLWan, (2, 16, 1, 60, 104)),
    }


def measure_folded_decoders(bench: Bench) -> Iterator[Row]:
    """Compiled decoders of diffusers in bfloat16, with fuse_conv=True and without."""
    for name, (make_model, shape) in _get_decoder_cases().items() if bench.compiled else ():
        if not bench.is_selected(name):
            continue
        on_gpu = bench.device == "cuda"
        dtype = torch.bfloat16 if on_gpu else torch.float32
        latents = bench.make_input(shape if on_gpu else (1, *shape[1:-2], 32, 32), dtype)
        decoder = torch.compile(make_model().decoder.to(bench.device, dtype).eval(), dynamic=False)
        run = torch.no_grad()(partial(decoder, latents))
        implementations = {
            "torch_resize": (partial(tr.enable, fuse_conv=True), run),
            "compiled": (tr.enable, run),
        }
        yield Row(
            name, "forward", _measure_interleaved(bench, name, implementations, 1, tolerance=0.1)
        )


def measure_eager_steps(bench: Bench) -> Iterator[Row]:
    return _measure_steps(bench, _ROUND_COUNT)


def measure_deterministic_steps(bench: Bench) -> Iterator[Row]:
    # Without warn_only, PyTorch raises on the adaptive pooling and bicubic ops of these models.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield from _measure_steps(bench, 1)
    finally:
        torch.use_deterministic_algorithms(False)


def measure_compiled_steps(bench: Bench) -> Iterator[Row]:
    if bench.compiled:
        yield from _measure_steps(bench, 1, compiled=True)


def _run_ten_steps(step: Callable[[], Any]) -> Tensor:
    """Runs 10 steps, so that the L2 flush before the timed region cannot hide host time."""
    for _ in range(10):
        result = step()
    return result[0]


def measure_host_bound_model(bench: Bench) -> Iterator[Row]:
    model, inputs = prepare_model_and_inputs(
        bench, Neck(), [(1, 512 >> k, 10 << k, 10 << k) for k in range(3)], False
    )
    for direction, wrapper in (("forward", torch.no_grad()), ("both", make_training_step)):
        step = partial(wrapper(model), *inputs)
        run = partial(_run_ten_steps, step)
        times = _measure_interleaved(
            bench, "neck", {"torch_resize": (tr.enable, run), "eager": (_DISABLED, run)}, 21
        )
        yield Row(
            "yolo_neck_batch_1",
            direction,
            {implementation: time / 10 for implementation, time in times.items()},
        )
