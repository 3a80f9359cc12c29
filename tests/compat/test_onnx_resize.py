"""compat.onnx.resize against onnxruntime and the onnx package's own node tests."""

import random
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from utils.lengths import PAIRS, SCALES

from torch_resize.compat.onnx import resize

ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
CROP = "tf_crop_and_resize"
MODES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
MODES += [CROP, "tf_half_pixel_for_nn"]


def make_onnxruntime_resize(*inputs, **attributes):
    """Returns a function that runs a Resize node. Its keywords are X and the names in `inputs`."""
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    helper, types = (
        onnx.helper,
        {"X": "float32", "roi": "float32", "scales": "float32", "sizes": "int64"},
    )
    names = [name if name in ("X", *inputs) else "" for name in types]
    input_infos = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(types[name])), None
        )
        for name in ("X", *inputs)
    ]
    result = helper.make_tensor_value_info("Y", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(
        [helper.make_node("Resize", names, ["Y"], **attributes)], "g", input_infos, [result]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda **feed: session.run(None, {k: np.asarray(v, types[k]) for k, v in feed.items()})[
        0
    ]


@pytest.mark.parametrize("mode", MODES)
def test_sizes_and_scales_match_onnxruntime(device, mode):
    ramp = torch.arange(8192.0)
    device_ramp = ramp.to(device)
    for rounding in ROUNDINGS:
        attributes = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
        for name, cases in (("sizes", PAIRS), ("scales", SCALES)):
            reference = make_onnxruntime_resize(name, "roi", **attributes)
            for n, value in cases:
                actual = resize(device_ramp[:n], **{name: [value]}, **attributes)
                expected = reference(X=ramp[:n].numpy(), roi=[0, 1], **{name: [value]})
                assert np.array_equal(actual.cpu(), expected), (rounding, n, value)


def test_roi_axes_and_aspect_policy_match_onnxruntime(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape = [rng.choice([1, 2, 3, 8, 40, rng.randint(1, 60)]) for _ in range(rng.randint(1, 4))]
        shape[: max(len(shape) - 2, 0)] = [n % 5 + 1 for n in shape[:-2]]
        attributes = {
            "coordinate_transformation_mode": rng.choice([*MODES, CROP, CROP, CROP, CROP]),
            "nearest_mode": rng.choice(ROUNDINGS),
            "extrapolation_value": -1.0,
        }
        axes = list(range(len(shape)))
        if rng.random() < 0.6:
            axes = attributes["axes"] = rng.sample(axes, rng.randint(1, len(shape)))
        inputs = {"roi": [rng.choice([0, 1, 0.5, rng.uniform(-0.5, 1.5)]) for _ in axes * 2]}
        if rng.random() < 0.4:
            inputs["scales"] = [rng.choice([1, 2, 1.1, rng.uniform(0.3, 3)]) for _ in axes]
        else:
            inputs["sizes"] = [
                rng.choice([shape[a], 1, rng.randint(1, 3 * shape[a])]) for a in axes
            ]
            attributes["keep_aspect_ratio_policy"] = rng.choice(
                ["stretch", "not_larger", "not_smaller"]
            )

        x = torch.arange(float(np.prod(shape))).reshape(shape)
        expected = make_onnxruntime_resize(*inputs, **attributes)(X=x.numpy(), **inputs)
        x = x.to(device).requires_grad_()
        y = resize(x, **inputs, **attributes)
        assert np.array_equal(y.detach().cpu(), expected), seed
        if y.numel() > 0:
            y.backward(torch.ones_like(y))
            preimage_sizes = np.bincount(expected[expected >= 0].astype(int), minlength=x.numel())
            assert np.array_equal(x.grad.cpu().flatten(), preimage_sizes), seed


@pytest.mark.parametrize("coordinates", MODES[:-1])
@pytest.mark.parametrize(
    "kernel",
    [
        {"mode": "linear"},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
        {"mode": "cubic", "antialias": 1, "exclude_outside": 1},
    ],
)
def test_weighted_modes_match_onnxruntime(device, coordinates, kernel):
    rng = random.Random(0)
    attributes = {
        "coordinate_transformation_mode": coordinates,
        "extrapolation_value": -1.0,
        **kernel,
    }
    sessions = {
        name: make_onnxruntime_resize(name, "roi", **attributes) for name in ("sizes", "scales")
    }
    for _ in range(30):
        x = torch.rand(1, 2, rng.randint(4, 30), rng.randint(4, 30))
        roi = [0, 0, rng.uniform(-0.2, 0.3), 0.1, 1, 1, 0.9, rng.uniform(0.7, 1.2)]
        if "antialias" in kernel:  # onnxruntime fails on some `roi` outside [0, 1].
            roi = np.clip(roi, 0, 1).tolist()
        inputs = {"sizes": [1, 2, rng.randint(31, 60), rng.randint(1, 3)]}
        if rng.random() < 0.5:
            inputs = {"scales": [1, 1, rng.uniform(0.3, 3), rng.choice([0.5, 1.5, 2])]}
        expected = sessions[next(iter(inputs))](X=x.numpy(), roi=roi, **inputs)
        actual = resize(x.to(device), roi, **inputs, **attributes)
        np.testing.assert_allclose(actual.cpu(), expected, atol=1e-4, err_msg=f"{x.shape} {inputs}")


def test_resize_passes_onnx_node_tests(device):
    # Before 1.24, two cases aligned corners with a fractional length, unlike onnxruntime.
    onnx = pytest.importorskip("onnx", "1.24")
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [
            case for case in collect_testcases("Resize") if case.name.startswith("test_resize")
        ]
    assert len(cases) >= 39
    for case in cases:
        (node,), ((inputs, (expected,)),) = case.model.graph.node, case.data_sets
        inputs_by_name = dict(zip([name for name in node.input if name], inputs, strict=True))
        tensors = [torch.tensor(inputs_by_name[name]) if name else None for name in node.input]
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        actual = resize(tensors[0].to(device), *tensors[1:], **attributes)
        np.testing.assert_allclose(actual.cpu(), expected, rtol=1e-5, err_msg=case.name)


def test_compiled_resize_matches_eager(device, compiler):
    def resize_and_crop(x):
        x = resize(x, scales=[1, 1.7, 2])
        crop = {"coordinate_transformation_mode": CROP, "extrapolation_value": 7.0}
        return resize(x, [-0.2, 0.9], sizes=[9], axes=[-1], **crop)

    compiled = torch.compile(resize_and_crop, fullgraph=True, dynamic=True, backend=compiler)
    for shape in [(2, 5, 6), (2, 9, 4)]:
        x = torch.randn(shape, device=device)
        assert torch.equal(compiled(x), resize_and_crop(x))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "scales or sizes", {"sizes": None}),
        (ValueError, "scales or sizes", {"scales": [1, 2]}),
        (ValueError, r"scales.*\[1, -2\]", {"sizes": [], "scales": [1, -2]}),
        (ValueError, r"sizes.*\[4\]", {"sizes": [4]}),
        (ValueError, r"sizes.*\[4, 0\]", {"sizes": [4, 0]}),
        (ValueError, "mode.*area", {"mode": "area"}),
        (ValueError, "nearest_mode.*round_to_even", {"nearest_mode": "round_to_even"}),
        (ValueError, "antialias.*1", {"antialias": 1}),
        (ValueError, r"roi.*\[0, 1\]", {"roi": [0, 1], "coordinate_transformation_mode": CROP}),
        (
            ValueError,
            r"^roi.*1024.*1e\+30",
            {"roi": [0, 0, 1, 1e30], "coordinate_transformation_mode": CROP, "mode": "linear"},
        ),
        (ValueError, r"scales.*1e\+30", {"sizes": None, "scales": [1, 1e30]}),
        (
            TypeError,
            "extrapolation_value.*'a'",
            {"extrapolation_value": "a", "coordinate_transformation_mode": CROP},
        ),
        (IndexError, "axes.*2", {"axes": [0, 2]}),
        (TypeError, "color", {"color": 1}),
    ],
)
def test_invalid_arguments_raise(error, message, arguments):
    with pytest.raises(error, match=message):
        resize(torch.ones(2, 3), **{"sizes": [4, 5], **arguments})


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("shape", "sizes", "roi"),
    [
        (
            (1, 512, 3, 32),
            [6, 64],
            [-0.035171161207676604, 0.30175841448025453, 1.3655425757003647, 0.4560297796200321],
        ),
        ((1, 512, 100, 32), [200, 64], [0.4, 0.3, 0.45, 0.45]),
        ((1, 512, 100, 32), [200, 64], [0.45, 1.5, 0.4, -0.5]),
        ((1, 1, 1, 20_000), [1, 40_000], [0, 0.5, 1, 0.501]),
    ],
)
def test_roi_gradient_with_long_interior_segments_matches_index_add(
    device, dtype, shape, sizes, roi
):
    """The first and last sources have empty preimages, so they do not bound interior segments."""
    options = {"coordinate_transformation_mode": CROP, "axes": [2, 3]}
    crop = partial(resize, roi=roi, sizes=sizes, extrapolation_value=-1, **options)
    indices = torch.arange(shape[2] * shape[3], dtype=torch.float64).view(1, 1, *shape[2:])
    sources = crop(indices).flatten().long() + 1
    grad = torch.randint(-2, 3, (*shape[:2], *sizes)).double()
    expected = grad.new_zeros(*shape[:2], indices.numel() + 1).index_add(
        2, sources, grad.flatten(2)
    )

    x = torch.zeros(shape, dtype=dtype, device=device, requires_grad=True)
    crop(x).backward(grad.to(device, dtype, memory_format=torch.channels_last))
    assert torch.equal(x.grad.cpu(), expected[:, :, 1:].view(shape).to(dtype))
