"""Complete models with fused ops, and with resize_nearest under torch.compile."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row, assert_relative_error, make_training_step
from benchmarks.harness.workloads import FORMATS, scale_shape_for_device
from benchmarks.suites.fused.add_cat_conv import run_unfused_add, run_unfused_cat

MergeOp = Callable[[Tensor, Tensor], Tensor]


def make_conv_block(channels_in: int, channels_out: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, kernel, padding=kernel // 2), nn.SiLU()
    )


class Pyramid(nn.Module):
    """The top-down half of a feature pyramid network."""

    def __init__(self) -> None:
        super().__init__()
        self.merge_op: MergeOp = run_unfused_add
        self.lateral = nn.ModuleList(nn.Conv2d(c, 256, 1) for c in (1024, 512, 256))
        self.smooth = nn.ModuleList(nn.Conv2d(256, 256, 3, padding=1) for _ in range(3))

    def forward(self, *features: Tensor) -> Tensor:
        results, top = [], None
        for x, lateral, smooth in zip(features, self.lateral, self.smooth, strict=True):
            top = lateral(x) if top is None else self.merge_op(top, lateral(x))
            results.append(smooth(top).mean((2, 3)))
        return torch.stack(results)


class Neck(nn.Module):
    """The top-down half of a YOLO neck."""

    def __init__(self) -> None:
        super().__init__()
        self.merge_op: MergeOp = run_unfused_cat
        self.merge = nn.ModuleList(
            nn.Sequential(make_conv_block(3 * c, c, 1), make_conv_block(c, c, 3))
            for c in (256, 128)
        )

    def forward(self, top: Tensor, *features: Tensor) -> Tensor:
        for x, merge in zip(features, self.merge, strict=True):
            top = merge(self.merge_op(top, x))
        return top


def make_vae_decoder() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(4, 512, 3, padding=1)]
    for in_channels, out_channels in ((512, 512), (512, 512), (512, 256), (256, 128)):
        for channels in (in_channels, out_channels):
            layers += [
                nn.GroupNorm(32, channels),
                nn.SiLU(),
                nn.Conv2d(channels, out_channels, 3, padding=1),
            ]
        if out_channels > 128:
            layers += [
                nn.Upsample(scale_factor=2),
                nn.Conv2d(out_channels, out_channels, 3, padding=1),
            ]
    return nn.Sequential(*layers, nn.Conv2d(128, 3, 3, padding=1))


def fuse_upsamples(model: nn.Sequential) -> nn.Module:
    """Replace each Upsample and the convolution after it by an UpsampleConv2d."""
    for index in [k for k, layer in enumerate(model) if isinstance(layer, nn.Upsample)]:
        conv = model[index + 1]
        fused = tr.nn.UpsampleConv2d(conv.in_channels, conv.out_channels, conv.kernel_size)
        fused.weight, fused.bias = conv.weight, conv.bias
        model[index], model[index + 1] = nn.Identity(), fused
    return model


def set_merge_op(model: nn.Module, merge_op: MergeOp) -> nn.Module:
    model.merge_op = merge_op
    return model


def get_pyramid_shapes(device: str) -> list[tuple[int, ...]]:
    if device == "cpu":
        return [(1, 1024, 13, 21), (1, 512, 25, 42), (1, 256, 50, 84)]
    return [(8, 1024, 50, 84), (8, 512, 100, 167), (8, 256, 200, 333)]


def prepare_model_and_inputs(
    bench: Bench, model: nn.Module, shapes: list[tuple[int, ...]], channels_last: bool
) -> tuple[nn.Module, list[Tensor]]:
    dtype = torch.bfloat16 if bench.device == "cuda" else torch.float32
    memory_format = torch.channels_last if channels_last else torch.contiguous_format
    inputs = [bench.make_input(shape, dtype, channels_last).requires_grad_() for shape in shapes]
    return model.to(bench.device, dtype, memory_format=memory_format), inputs


def measure_models(bench: Bench) -> Iterator[Row]:
    on_gpu = bench.device == "cuda"
    neck_shapes = [(32 if on_gpu else 1, 512 >> k, 20 << k, 20 << k) for k in range(3)]
    add = partial(tr.resize_add, convention="torch")
    cases = {
        "fpn": (Pyramid, get_pyramid_shapes(bench.device), lambda m: set_merge_op(m, add)),
        "yolo_neck": (Neck, neck_shapes, lambda m: set_merge_op(m, lambda *xs: tr.resize_cat(xs))),
        "vae_decoder": (
            make_vae_decoder,
            [(1, 4, 128, 128) if on_gpu else (1, 4, 16, 16)],
            fuse_upsamples,
        ),
    }
    for name, (make_model, shapes, fuse_model) in cases.items():
        for suffix, channels_last in FORMATS.items():
            if not bench.is_selected(name + suffix):
                continue
            reference, inputs = prepare_model_and_inputs(bench, make_model(), shapes, channels_last)
            implementations = {
                "torch_resize": fuse_model(copy.deepcopy(reference)),
                "eager": reference,
            }
            with torch.no_grad():
                assert_relative_error(
                    implementations["torch_resize"](*inputs), reference(*inputs), name, 0.05
                )
            for direction, wrapper in (("forward", torch.no_grad()), ("both", make_training_step)):
                runs = {
                    implementation: partial(wrapper(model), *inputs)
                    for implementation, model in implementations.items()
                }
                yield Row(name + suffix, direction, bench.measure(runs))


def measure_compiled_models(bench: Bench) -> Iterator[Row]:
    """Compares compiled models that use resize_nearest with ones that use F.interpolate."""
    if not bench.compiled:
        return

    def add_resized(x: Tensor, other: Tensor) -> Tensor:
        return other + tr.resize_nearest(x, other.shape[2:], convention="torch")

    shape = scale_shape_for_device((16, 256, 100, 167), bench.device)
    for suffix, channels_last in FORMATS.items():
        if bench.is_selected("add_relu" + suffix):
            _, inputs = prepare_model_and_inputs(
                bench, nn.Identity(), [shape, (*shape[:2], 200, 333)], channels_last
            )
            actual_fn, reference = bench.compile(
                lambda *xs: F.relu(add_resized(*xs)), lambda *xs: F.relu(run_unfused_add(*xs))
            )
            inputs = [x.detach() for x in inputs]
            runs = {
                "torch_resize": partial(actual_fn, *inputs),
                "compiled": partial(reference, *inputs),
            }
            assert_relative_error(runs["torch_resize"](), runs["compiled"](), "add_relu", 0.01)
            yield Row("add_relu" + suffix, "forward", bench.measure(runs))
        if bench.is_selected("fpn" + suffix):
            model, inputs = prepare_model_and_inputs(
                bench, Pyramid(), get_pyramid_shapes(bench.device), channels_last
            )
            actual_fn, reference = bench.compile(
                set_merge_op(copy.deepcopy(model), add_resized), model
            )
            runs = {
                "torch_resize": partial(make_training_step(actual_fn), *inputs),
                "compiled": partial(make_training_step(reference), *inputs),
            }
            assert_relative_error(actual_fn(*inputs), reference(*inputs), "fpn", 0.05)
            yield Row("fpn" + suffix, "both", bench.measure(runs))
