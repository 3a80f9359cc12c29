"""Saves modules, graphs and their results: ``python make_artifacts.py DIRECTORY``.

Run it once for each format version, with that version installed beside the oldest supported torch:
PyTorch reads the exported programs of older releases, but not those of newer ones.
"""

import pickle
import sys
from fractions import Fraction
from pathlib import Path

import torch
from torch import nn

import torch_resize as tr
from torch_resize.compat import mps, onnx, tf

CONVENTIONS = (
    "tf tf_align_corners tf_half_pixel torch torch_exact opencv opencv_exact opencv4_exact pillow "
    "pillow_16bit scipy scipy_grid"
)
COORDINATES = (
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_crop_and_resize tf_half_pixel_for_nn"
)
MODES = "linear cubic lanczos3 lanczos4 lanczos5 box area"
FIXED_POINT_MODES = "pillow pillow12 torch opencv opencv_exact"


def make_decoder():
    return nn.Sequential(nn.Identity(), tr.nn.UpsampleConv2d(4, 2, 3), tr.nn.Upsample((5, 7)))


def set_integer_weights(module):
    """Sets integer weights, whose sums are exact on every machine."""
    for parameter in module.parameters():
        parameter.data = torch.randint_like(parameter, -2, 3)
    return module


def make_modules():
    enums = {"layout": tr.Layout.NCHW, "rounding": tr.Rounding.round_to_odd}
    return [
        tr.nn.ResizeNearest((5, 9)),
        tr.nn.ResizeNearest(scale_factor=Fraction(3, 2), offset=-0.25, **enums),
        tr.nn.ResizeNearest(7, dims=(1, 3), align_corners=True, grad_algorithm="atomic"),
        tr.nn.ResizeNearest(7, scale_factor=torch.tensor([1.5, 0.75]), center_result=False),
        tr.nn.ResizeNearest(11, convention="pillow"),
        tr.nn.Upsample(scale_factor=1.7, mode="nearest-exact"),
        tr.nn.UpsamplingNearest2d(9),
        set_integer_weights(tr.nn.UpsampleConv2d(4, 2, 3, scale_factor=(2, 3))),
        set_integer_weights(make_decoder()),
    ]


def make_weighted_modules():
    """The modules that take one tensor and whose results have rounding errors."""
    return [
        tr.nn.Resize((5, 9)),
        tr.nn.Resize(11, mode="cubic", cubic_coefficient=-0.5, edge="renormalize", dims=(2, 3)),
        tr.nn.Resize(scale_factor=Fraction(1, 2), mode="lanczos3", antialias=True, layout="NCHW"),
        tr.nn.Resize(7, scale_factor=torch.tensor([1.5, 0.75]), offset=2.5, fill=3.0),
        tr.nn.Resize(4, mode="box", convention="pillow"),
        tr.nn.Resize(9, mode="nearest", rounding=tr.Rounding.floor),
        tr.nn.ResizeNearest(9, scale_factor=1, offset=2, fill=7),
        tr.nn.Upsample(scale_factor=1.7, mode="bicubic", align_corners=True),
        tr.nn.UpsamplingBilinear2d(9),
        tr.nn.UpsampleConv2d(4, 2, 3, padding_mode="reflect"),
        tr.convert(nn.Sequential(nn.Upsample(7, mode="area"), nn.UpsamplingBilinear2d(9))),
    ]


def make_loss_modules():
    return [
        tr.nn.ResizeCrossEntropyLoss(),
        tr.nn.ResizeCrossEntropyLoss(
            torch.rand(4), ignore_index=2, reduction="none", label_smoothing=0.1, align_corners=True
        ),
    ]


def make_target(x):
    """Class indices for the logits `x`, at a larger size."""
    return torch.arange(9 * 13).reshape(1, 9, 13) % x.size(1)


def collect_public_values():
    """Returns the other public objects that are pickled by name."""
    spaces = (tr, tr.nn, tr.shape, mps, onnx, tf)
    named = {f"{s.__name__}.{name}": getattr(s, name) for s in spaces for name in s.__all__}
    state = mps.ConvolutionGradientState.from_conv(nn.Conv2d(1, 1, 3, 2), torch.ones(1, 8, 9))
    return {
        "named": {name: value for name, value in named.items() if callable(value)},
        "members": [*tr.Layout, *tr.Rounding, *tr.shape.PadMode, *mps.ResizeMode],
        "state": state,
        "transpose": mps.ConvolutionTranspose(torch.ones(1, 3, 3, 1), stride=2),
    }


class Functions(nn.Module):
    """An FX graph records each of these as one call."""

    def forward(self, x):
        upsampled = tr.resize_nearest(x, (9, 11), rounding=tr.Rounding.ceil)
        return [
            tr.resize_nearest_backward(upsampled, (3, 4)),
            tr.resize_cat([tr.resize_add(x, upsampled), x]),
            tr.interpolate(x, scale_factor=1.7),
            tr.upsample_conv(x, x[:1, :, :3, :3]),
            tr.shape.pad(x, 1, 2, tr.shape.PadMode.symmetric, dims=3),
            tr.shape.depth_to_space(tr.shape.reverse(x), 2),
            mps.resize_nearest(mps.transpose(x, 2, 3), (3, 8)),
            mps.upsampling_nearest(x, 2, 3),
            tf.resize_nearest_neighbor(x, (7, 3)),
            onnx.resize(x, sizes=[7], axes=[2]),
        ]


class WeightedFunctions(nn.Module):
    """Calls of the weighted modes and fused ops that FX records as one node each."""

    def forward(self, x, target, boxes):
        upsampled = tr.resize(x, (9, 11), mode="cubic", layout=tr.Layout.NCHW)
        return [
            tr.resize_backward(upsampled, (3, 4), mode="area"),
            tr.resize_cat([tr.resize_add(x, upsampled, mode="linear"), x], mode="cubic"),
            tr.interpolate(x, scale_factor=0.7, mode="bilinear", antialias=True),
            tr.crop_and_resize(x, boxes, 5),
            tr.resize_cross_entropy(x, target, label_smoothing=0.1),
            tr.resize_argmax(x, (12, 16)),
            tr.resize_greater(x, 0.3, (12, 16)),
            mps.resize(x, (7, 3), mode=mps.ResizeMode.bilinear, layout="NCHW"),
            mps.upsampling_bilinear(x, 2, 3),
            tf.resize_bilinear(x, (7, 3)),
            onnx.resize(x, sizes=[7], axes=[2], mode="cubic"),
        ]


class EveryOpAndRule(nn.Module):
    def forward(self, x, scale):
        row, outs = x[0, 0], [x.new_empty(6, 9) for _ in range(2)]
        region = {"roi": [-0.2, 0.9], "extrapolation_value": 5.0, "sizes": [11], "axes": [1]}
        return [
            *(tr.resize_nearest(row, [12], rounding=r, center_result=False) for r in tr.Rounding),
            tr.resize_nearest(row, [11], scale_factor=1.5, offset=-0.75),
            tr.resize_nearest(row, [11], align_corners=True),
            tr.resize_nearest(row, (7, 11), scale_factor=scale, offset=scale),
            *(tr.resize_nearest(row, [14], convention=name) for name in CONVENTIONS.split()),
            tr.interpolate(x, scale_factor=1.7),
            *(
                onnx.resize(row, coordinate_transformation_mode=name, **region)
                for name in COORDINATES.split()
            ),
            onnx.resize(row, scales=[1.0, 1.7]),
            *(tr.shape.pad(row, [9], [3], mode, 7.0, dims=1) for mode in tr.shape.PadMode),
            *(tr.shape.pad(row, [-1], [3], mode, dims=1) for mode in tr.shape.PadMode),
            tr.shape.reverse(row),
            tr.resize_nearest_backward(x, (4, 3), grad_algorithm="atomic"),
            tr.resize_nearest(row, (6, 9), out=outs[0]),
            tr.resize_nearest_backward(row, (6, 9), out=outs[1]),
            tr.resize_add(x[:, :, :2, :3], x),
            tr.resize_cat([x[:, :, :2, :3], x]),
            tr.source_indices(8, 13),
        ]


class WeightedOpsAndRules(nn.Module):
    """The ops, spec kinds and enum members that EveryOpAndRule does not cover."""

    def forward(self, x, target, boxes):
        plane, image = x[0, 0], (13 * (x + 9)).to(torch.uint8)
        outs = [x.new_empty(6, 9) for _ in range(3)]
        shifted = {"scale_factor": 1.5, "offset": -0.75}
        zoomed = {"scale_factor": 2.5}
        region = {"roi": [-0.2, 0.9], "extrapolation_value": 5.0, "sizes": [11], "axes": [1]}
        inputs = (x, target, x.new_tensor([1, 2, 3, 0.5]), 1, -100, 0.1)
        # Two axes with the spec of a centered linear filter.
        linear = (0, [2, 3], [9, 13], [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0] * 2, None, None)
        ops = torch.ops.torch_resize
        loss, softmax, total_weight = ops.cross_entropy(*inputs, *linear)
        return [
            *(tr.resize(plane, (4, 11), mode=mode, antialias=True) for mode in MODES.split()),
            tr.resize(plane, (4, 11), mode="cubic", edge="renormalize", cubic_coefficient=-0.5),
            tr.resize(plane, [11], align_corners=True),
            *(
                tr.resize(plane, [25], mode=mode, fill=fill, **options)
                for mode in ("nearest", "linear")
                for fill in (None, 5.0)
                for options in (shifted, zoomed)
            ),
            *(
                tr.crop_and_resize(x, boxes, 5, mode=mode, fill=fill)
                for mode in ("nearest", "linear")
                for fill in (None, 5.0)
            ),
            tr.resize(plane, (7, 11), scale_factor=boxes[0, 2:] / 4, offset=boxes[0, :2]),
            *(tr.resize(x, (4, 5), mode="area", convention=c) for c in ("torch", "opencv", "tf")),
            tr.resize(x, (4, 11), mode="area", convention="opencv"),
            tr.resize(x, (4, 5), mode="area", convention="tf_align_corners"),
            *(tr.resize(image, (4, 11), convention=name) for name in FIXED_POINT_MODES.split()),
            *(
                onnx.resize(plane, coordinate_transformation_mode=name, mode="linear", **region)
                for name in COORDINATES.split()
            ),
            ops.gather(plane, None, 0, [1], [3], [9, 0, 7, -3, 0, 0], None, None),  # A slice.
            ops.permute(x, 0, [0, 2, 3, 1], [], [], None, None),
            ops.permute_transpose(x, 0, [0, 2, 3, 1], [], [], None, None),
            tr.resize_backward(x, (4, 3), mode="cubic"),
            tr.resize(plane, (6, 9), out=outs[0]),
            tr.resize_backward(plane, (6, 9), out=outs[1]),
            tr.resize_nearest(plane, (6, 9), fill=5.0, out=outs[2], **shifted),
            tr.resize_add(x[:, :, :2, :3], x, mode="linear"),
            tr.resize_cat([x[:, :, :2, :3], x], mode="linear"),
            tr.resize_cross_entropy(x, target, mode="nearest", reduction="none"),
            tr.resize_cross_entropy(x, target, reduction="sum"),
            loss,
            ops.cross_entropy_backward(
                torch.ones_like(loss), softmax, total_weight, *inputs, *linear
            ),
            tr.resize_argmax(x, (12, 16), dtype=torch.uint8),
            tr.resize_greater(x, 0.3, (12, 16)),
        ]


def export_program(module, inputs):
    program = torch.export.export(module, inputs)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It contains local file paths.
    return program


def write_weighted_files(directory, x):
    """The files that format 2 added. Their results have rounding errors."""
    inputs = (x, make_target(x), torch.tensor([[-1.5, 1, 6, 7]]))
    stored, losses = make_weighted_modules(), make_loss_modules()
    graph = torch.fx.symbolic_trace(WeightedFunctions())
    program = export_program(WeightedOpsAndRules(), inputs)

    directory.mkdir()
    torch.save((stored, losses), directory / "modules.pt")
    torch.save(losses[-1].state_dict(), directory / "state_dict.pt")
    torch.save(graph, directory / "fx_graph.pt")
    torch.export.save(program, directory / "program.pt2")
    with torch.no_grad():
        results = {
            "inputs": inputs,
            "modules": [module(x) for module in stored],
            "losses": [loss(*inputs[:2]) for loss in losses],
            "reprs": [repr(module) for module in (*stored, *losses)],
            "fx_graph": graph(*inputs),
            "program": program.module()(*inputs),
        }
    torch.save(results, directory / "results.pt")


def main(directory):
    torch.manual_seed(0)
    directory.mkdir()
    x, scale = torch.randint(-9, 10, (1, 4, 6, 8)).float(), torch.tensor([1.25, 0.75])
    stored, graph = make_modules(), torch.fx.symbolic_trace(Functions())
    program = export_program(EveryOpAndRule(), (x, scale))

    torch.save(stored, directory / "modules.pt")
    torch.save(stored[-1].state_dict(), directory / "state_dict.pt")
    (directory / "values.pickle").write_bytes(pickle.dumps(collect_public_values(), protocol=4))
    torch.save(graph, directory / "fx_graph.pt")
    torch.export.save(program, directory / "program.pt2")
    with torch.no_grad():
        results = {
            "inputs": (x, scale),
            "modules": [module(x) for module in stored],
            "reprs": [repr(module) for module in stored],
            "fx_graph": graph(x),
            "program": program.module()(x, scale),
        }
    torch.save(results, directory / "results.pt")
    write_weighted_files(directory / "weighted", x)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
