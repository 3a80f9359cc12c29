"""torch.onnx.export, run in onnxruntime."""

import math
from fractions import Fraction

import pytest
import torch
from torch.export import Dim
from utils import oracle

import torch_resize as tr

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, *inputs):
        return self.function(*inputs)


def make_ramp(*shape, dtype=torch.float32):
    return torch.arange(math.prod(shape)).reshape(shape).to(dtype)


def check_export(function, example, other_inputs=(), dynamic=None, exported_first=False, atol=0):
    """Returns the operators in the graph."""
    model, shapes = Model(function), {"inputs": dynamic} if dynamic else None
    if exported_first:
        program = torch.onnx.export(
            torch.export.export(model, example, dynamic_shapes=shapes), verbose=False
        )
    else:
        program = torch.onnx.export(model, example, dynamic_shapes=shapes, verbose=False)
    proto = program.model_proto
    assert {node.domain for node in proto.graph.node} == {""}
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    for inputs in (example, *other_inputs):
        feed = {arg.name: x.numpy() for arg, x in zip(session.get_inputs(), inputs, strict=True)}
        results = [torch.from_numpy(result) for result in session.run(None, feed)]
        torch.testing.assert_close(results, list(function(*inputs)), rtol=0, atol=atol)
    return {node.op_type for node in proto.graph.node}


@pytest.mark.parametrize("dynamic", [False, True])
def test_every_rounding_mode_matches_eager(resize, dynamic):
    flags = [*oracle.FLAGS, {"offset": -0.3}, {"scale_factor": 1.5, "offset": 0.5}]

    def run_resizes(x, target):
        return [
            resize(x, [target.size(0)], rounding=r, **f) for r in oracle.ROUNDINGS for f in flags
        ]

    pairs = [(14, 23), (26, 22), (4, 8), (2, 82), (9, 1), (1, 5), (6969, 5218)] if dynamic else []
    other_inputs = [(make_ramp(2, n), torch.ones(m)) for n, m in pairs]
    shapes = ({1: Dim("n")}, {0: Dim("m")})
    if dynamic:
        check_export(run_resizes, (make_ramp(2, 20), torch.ones(11)), other_inputs, shapes)
    else:
        check_export(lambda x: run_resizes(x, torch.ones(11)), (make_ramp(2, 20),))


@pytest.mark.parametrize("fill", [None, 7])
def test_per_sample_maps_match_eager(resize, fill):
    def run_resizes(x, scale, offset):
        per_sample = resize(x, (6, 9), scale_factor=scale, offset=offset, fill=fill)
        return [per_sample, resize(x, (6, 9), scale_factor=1.5, offset=2, fill=fill)]

    def make_inputs(batch):
        return make_ramp(batch, 2, 4, 5), torch.randn(batch, 2) * 2, torch.randn(batch, 2) * 3

    check_export(run_resizes, make_inputs(3), [make_inputs(5)], ({0: Dim("batch")},) * 3)


def test_index_arithmetic_does_not_overflow_32_bits(resize):
    def run_resizes(x):
        scaled = [resize(x, 14, scale_factor=2**0.5, rounding=r) for r in oracle.ROUNDINGS]
        sparse = resize(x, 5000, scale_factor=2.0**-20)
        return [*scaled, sparse, resize(x, 16_000), resize(x, 32_000, align_corners=True)]

    other_inputs = [(make_ramp(n) % 251,) for n in (10, 30_000, 48_000)]
    check_export(run_resizes, (make_ramp(37),), other_inputs, ({0: Dim("n")},))


def test_tensor_scale_and_offset_match_eager(resize):
    def run_resizes(x, scale, offset):
        results = [
            resize(x, 9, scale_factor=scale, offset=offset, rounding=r) for r in oracle.ROUNDINGS
        ]
        return [*results, resize(x, 9, scale_factor=scale), resize(x, 9, offset=offset)]

    values = [(2.0, 0.0), (-0.7, 3.3), (0.0, 4.0), (math.nan, 0.0)]
    inputs = [
        (make_ramp(6), torch.tensor([scale]), torch.tensor([offset])) for scale, offset in values
    ]
    check_export(run_resizes, inputs[0], inputs[1:])


@pytest.mark.parametrize("exported_first", [False, True])
def test_integer_scale_exports_as_resize_node(exported_first):
    def run_resizes(x):
        return [tr.resize_nearest(x, scale_factor=(2, 41))]

    example = (make_ramp(1, 2, 3, 5),)
    assert check_export(run_resizes, example, exported_first=exported_first) == {"Resize"}
    bounded = ({2: Dim("h", max=4096), 3: Dim("w", max=4096)},)
    assert check_export(
        run_resizes, example, [(make_ramp(1, 2, 7, 900),)], bounded, exported_first
    ) == {"Resize"}


@pytest.mark.parametrize("dtype", [torch.int64, torch.bool, torch.float16, torch.uint8])
def test_gather_export_supports_each_dtype(dtype):
    assert "Gather" in check_export(
        lambda x: [tr.resize_nearest(x, (6, 7))], (make_ramp(3, 5, dtype=dtype),)
    )


def test_conventions_match_eager(resize):
    def run_resizes(x, target):
        resized_by_size = [
            resize(x, [target.size(0)], convention=name) for name in ("torch", "tf_half_pixel")
        ]
        return [*resized_by_size, tr.interpolate(x[None], scale_factor=1.2, mode="nearest-exact")]

    other_inputs = [
        (make_ramp(2, n), torch.ones(m)) for n, m in [(26, 22), (14, 23), (4, 4), (6969, 5218)]
    ]
    check_export(
        run_resizes,
        (make_ramp(2, 20), torch.ones(11)),
        other_inputs,
        ({1: Dim("n")}, {0: Dim("m")}),
    )
    check_export(lambda x: [resize(x, 224, convention="pillow")], (make_ramp(512),))


def test_fused_ops_and_padding_match_eager():
    def run_resizes(a, b):
        padded = [tr.shape.pad(a, [0, 7], [0, 2], mode, 1.5) for mode in tr.shape.PadMode]
        summed = [
            tr.shape.pad_gradient(padded[1], a.shape, [0, 7], [0, 2], m) for m in tr.shape.PadMode
        ]
        fused = [tr.resize_add(a, b, dims=1), tr.resize_cat([a, b], dim=0, dims=1)]
        return [*padded, *summed, *fused, tr.shape.reverse(a)]

    shapes = ({1: Dim("n", min=2)}, {1: Dim("m", min=2)})
    check_export(
        run_resizes,
        (make_ramp(2, 5), make_ramp(2, 9)),
        [(make_ramp(2, 3), make_ramp(2, 14))],
        shapes,
    )


def test_roi_crop_matches_eager():
    attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7}
    check_export(
        lambda x: [tr.compat.onnx.resize(x, [-0.5, 1.2], sizes=[9], **attributes)], (make_ramp(6),)
    )


def test_map_requiring_static_shapes_raises_on_dynamic_export():
    def run_resizes(x):
        return [tr.resize_nearest(x, 9, scale_factor=Fraction(2**52 + 1, 2**52), rounding="floor")]

    check_export(run_resizes, (make_ramp(6),))
    with pytest.raises(torch.onnx.OnnxExporterError, match="fixed lengths"):
        check_export(run_resizes, (make_ramp(6),), dynamic=({0: Dim("n")},))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"align_corners": True},
        {"mode": "cubic", "center_result": False},
        {"mode": "cubic", "convention": "pillow"},
        {"antialias": True},
    ],
)
def test_filter_exports_as_resize_node(options):
    def run_resizes(x, target):
        return [
            tr.resize(x, target.shape, **options),
            tr.resize(x, target.size(0), dims=1, **options),
        ]

    shapes = ({2: Dim("h"), 3: Dim("w")}, {0: Dim("rows"), 1: Dim("columns")})
    inputs = [
        (torch.rand(2, 3, n, n + 2), torch.ones(m, m + 3)) for n, m in ((5, 9), (20, 7), (4, 2))
    ]
    operators = check_export(run_resizes, inputs[0], inputs[1:], shapes, atol=1e-5)
    assert "Resize" in operators
    assert "ReduceSum" not in operators


def test_other_filters_and_gradients_require_static_shapes():
    def run_resizes(x):
        transform_options = {"scale_factor": 1.5, "offset": 2, "fill": 3}
        return [
            tr.resize(x, (4, 9), mode="area"),
            tr.resize(x, (9, 12), mode="lanczos", **transform_options),
            tr.resize_backward(x, (3, 11), antialias=True),
            tr.resize_add(x[..., :3], x, mode="linear"),
        ]

    check_export(run_resizes, (torch.rand(2, 3, 5, 7),), atol=1e-5)
    with pytest.raises(torch.onnx.OnnxExporterError, match="fixed lengths"):
        check_export(run_resizes, (torch.rand(2, 3, 5, 7),), dynamic=({2: Dim("h")},))


def test_nearest_crops_match_eager():
    def run_crops(x, boxes):
        return [tr.crop_and_resize(x, boxes, (11, 4), mode="nearest", fill=f) for f in (None, 7)]

    x, boxes = make_ramp(2, 3, 20, 9), torch.tensor([[0, 0, 9, 20], [11, -2, 1.5, 8]])
    check_export(run_crops, (x, boxes), [(x, boxes.flip(0) - 1)])


def test_uint8_is_rounded_and_saturated():
    x = torch.randint(2, (1, 3, 9, 8), dtype=torch.uint8) * 255
    check_export(lambda x: [tr.resize(x, (18, 16), mode=mode) for mode in ("cubic", "area")], (x,))
    with pytest.raises(torch.onnx.OnnxExporterError, match="bytes of convention='pillow'"):
        check_export(lambda x: [tr.resize(x, 5, convention="pillow")], (x,))


@pytest.mark.parametrize("scale", [0.7, 0.29, 2.3])
def test_dynamic_length_from_fractional_scale_matches_eager(scale):
    """720 * 0.7 is 504 in float32, but less than 504 in float64."""
    modules = [tr.nn.Upsample(None, (1.0, scale), mode) for mode in ("nearest", "bilinear")]

    def run_resizes(x):
        factors = {"scale_factor": (1.0, scale)}
        results = [
            tr.interpolate(x, **factors),
            tr.interpolate(x, **factors, recompute_scale_factor=True),
            tr.resize_nearest(x, **factors, convention="torch_exact"),
            tr.interpolate(x, **factors, mode="bilinear", align_corners=True),
            tr.interpolate(x, **factors, mode="bilinear", recompute_scale_factor=True),
            *(tr.interpolate(x, **factors, mode=mode) for mode in ("bilinear", "bicubic")),
            *(upsample(x) for upsample in modules),
        ]
        return [y + torch.arange(y.size(3)) for y in results]

    other_inputs = [(torch.rand(1, 1, 2, n),) for n in (720, 100, 170, 90, 200, 77)]
    check_export(
        run_resizes, (torch.rand(1, 1, 2, 50),), other_inputs, ({3: Dim.DYNAMIC},), atol=1e-3
    )
