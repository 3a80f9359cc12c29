"""The options of `resize`, its module, its fused forms and MPSGraph's signatures."""

import itertools
import pickle

import pytest
import torch
from utils import filter_oracle
from utils.filter_oracle import assert_close

import torch_resize as tr
from torch_resize.compat import mps


@pytest.mark.parametrize("resize", [tr.resize, tr.resize_backward])
@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "mode.*'spline'", {"mode": "spline"}),
        (ValueError, "edge.*'wrap'", {"edge": "wrap"}),
        (TypeError, "antialias.*'yes'", {"antialias": "yes"}),
        (ValueError, "cubic_coefficient.*nan", {"cubic_coefficient": torch.nan}),
        (TypeError, "cubic_coefficient.*None", {"cubic_coefficient": None}),
        (ValueError, "rounding='floor'", {"rounding": "floor"}),
        (ValueError, "grad_algorithm='atomic'", {"grad_algorithm": "atomic"}),
        (ValueError, "antialias=True", {"mode": "nearest", "antialias": True}),
        (ValueError, "convention.*'scipy'", {"convention": "scipy"}),
        (ValueError, "pillow.*edge='renormalize'", {"convention": "pillow", "edge": "renormalize"}),
        (ValueError, "pillow.*'area'", {"convention": "pillow", "mode": "area"}),
        (ValueError, "antialias.*opencv", {"convention": "opencv", "antialias": True}),
        (ValueError, "align_corners.*'tf'", {"convention": "tf", "align_corners": True}),
        (ValueError, "offset.*align_corners", {"offset": 1, "align_corners": True}),
        (ValueError, "offset.*gradient", {"offset": torch.ones(2, requires_grad=True)}),
        (TypeError, "fill.*'a'", {"fill": "a"}),
        (ValueError, r"out.*shape", {"out": torch.ones(4, 4)}),
        (TypeError, "color", {"color": 1}),
    ],
)
def test_invalid_arguments_raise(resize, error, message, options):
    with pytest.raises(error, match=message):
        resize(torch.ones(2, 3), (4, 5), **options)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.int64])
def test_integer_dtype_error_suggests_nearest(device, dtype):
    x = torch.ones(2, 3, dtype=dtype, device=device)
    for run in (
        lambda: tr.resize(x, 4),
        lambda: tr.resize_backward(x, 4),
        lambda: tr.resize_add(x, x.float(), mode="linear"),
        lambda: tr.resize_cat([x.float(), x], mode="linear", dims=0),
    ):
        with pytest.raises(TypeError, match="nearest"):
            run()


def test_resize_nearest_raises_on_filter_options():
    for name in ("mode", "antialias", "edge"):
        with pytest.raises(TypeError, match=name):
            tr.resize_nearest(torch.ones(3), 4, **{name: "linear"})
    x = torch.arange(7)
    assert torch.equal(tr.resize(x, 4, mode="nearest", rounding="ceil"), x[[1, 3, 4, 6]])


@pytest.mark.parametrize(
    ("field", "value"),
    [(0, 5), (0, 99), (1, 3), (6, 99), (6, -1), (7, 2), (8, 9), (10, 2), (11, 6)],
)
def test_raw_op_validates_each_spec_field(field, value):
    spec = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    spec[field] = value
    for device in ("cpu", "meta"):
        with pytest.raises(ValueError, match="rules: "):
            torch.ops.torch_resize.resample(
                torch.ones(4, device=device), None, 0, [0], [7], spec, None, None
            )


def test_autocast_preserves_dtype(device):
    with torch.autocast(device, torch.bfloat16):
        for dtype in filter_oracle.FLOATS:
            assert tr.resize(torch.ones(3, dtype=dtype, device=device), 5).dtype == dtype


def test_nearest_and_cubic_fill_same_outputs(device):
    x = torch.ones(9, 14, device=device)
    for scale, offset in itertools.product((0.5, 1, 2, 2.5), (-3, -0.5, 0.25, 1, 4)):
        transform_options = {"scale_factor": scale, "offset": offset, "fill": -1}
        image = tr.resize(x, (12, 30), mode="cubic", **transform_options)
        assert torch.equal(image < 0, tr.resize_nearest(x, (12, 30), **transform_options) < 0)


def test_resize_module_matches_function(compiler):
    options = {"scale_factor": 0.5, "mode": "cubic", "antialias": True, "layout": "HWC"}
    module, x = tr.nn.Resize(**options), torch.randn(8, 12, 3)
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend=compiler)
    for variant in (
        module,
        pickle.loads(pickle.dumps(module)),
        torch.fx.symbolic_trace(module),
        compiled,
    ):
        assert torch.equal(variant(x), tr.resize(x, **options))
    assert repr(tr.nn.Resize(8, mode="area")) == "Resize(size=8, mode='area')"
    with pytest.raises(TypeError, match="color"):
        tr.nn.Resize(8, color=1)


@pytest.mark.parametrize("other_dtype", [torch.bfloat16, torch.float32])
def test_fused_ops_match_unfused_promotion_and_gradients(device, other_dtype):
    x = torch.randn(2, 3, 5, 6, device=device).bfloat16().requires_grad_()
    other = torch.randn(2, 3, 9, 8, device=device).to(other_dtype).requires_grad_()
    options = {"mode": "cubic", "align_corners": True}
    for actual, expected in (
        (tr.resize_add(x, other, **options), other + tr.resize(x, (9, 8), **options)),
        (
            tr.resize_cat([x, other], **options),
            torch.cat([tr.resize(x, (9, 8), **options), other], 1),
        ),
    ):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
        grad = torch.randn_like(actual)
        torch.testing.assert_close(
            *(torch.autograd.grad(y, (x, other), grad) for y in (actual, expected))
        )


@pytest.mark.parametrize(
    ("overload_arguments", "axis_transforms"),
    [
        ({"center_result": True, "layout": "NHWC"}, [{}] * 2),
        ({"center_result": False, "layout": "NHWC"}, [{"center_result": False}] * 2),
        ({"align_corners": True, "layout": "NHWC"}, [{"align_corners": True}] * 2),
        (
            {"scale_offset": torch.tensor([2, 1.5, -1, 0.5]), "layout": "NHWC"},
            [{"scale_factor": 2, "offset": -1}, {"scale_factor": 1.5, "offset": 0.5}],
        ),
        (
            {"scale": [1, 2, 1.5, 1], "offset": [0, -1, 0.5, 0]},
            [{"scale_factor": 2, "offset": -1}, {"scale_factor": 1.5, "offset": 0.5}],
        ),
    ],
)
def test_mps_bilinear_overloads_match_oracle(device, overload_arguments, axis_transforms):
    x, grad = torch.randn(2, 4, 5, 3, device=device), torch.randn(2, 7, 9, 3, device=device)
    size = grad.shape[1:3] if "layout" in overload_arguments else grad.shape
    matrices = {
        dim: filter_oracle.make_matrix(x.size(dim), grad.size(dim), **axis_transforms[dim - 1])
        for dim in (1, 2)
    }
    for y in (
        mps.resize_bilinear(x, size, **overload_arguments),
        mps.resize(x, size, mode=1, **overload_arguments),
    ):
        assert_close(y, x, matrices)
    for grad_input in (
        mps.resize_bilinear_with_gradient(grad, x, **overload_arguments),
        mps.resize_with_gradient(grad, x, mode=mps.ResizeMode.bilinear, **overload_arguments),
    ):
        assert_close(grad_input, grad, matrices, transposed=True)
    nearest = mps.resize(x, size, mode=mps.ResizeMode.nearest, **overload_arguments)
    assert torch.equal(nearest, mps.resize_nearest(x, size, **overload_arguments))
    with pytest.raises(ValueError, match=r"mode.*2"):
        mps.resize(x, size, mode=2, **overload_arguments)


@pytest.mark.parametrize("align_corners", [False, True])
def test_mps_upsampling_bilinear_matches_pytorch(device, align_corners):
    x = torch.randn(1, 2, 4, 5, device=device, requires_grad=True)
    expected = torch.nn.functional.interpolate(
        x, (12, 10), mode="bilinear", align_corners=align_corners
    )
    torch.testing.assert_close(mps.upsampling_bilinear(x, 2, 3, align_corners), expected)
    grad = torch.randn_like(expected)
    grad_input = mps.upsampling_bilinear_gradient(grad, x, 2, 3, align_corners)
    torch.testing.assert_close(grad_input, torch.autograd.grad(expected, x, grad)[0])


@pytest.mark.parametrize("mode", ["area", "box", "linear"])
@pytest.mark.parametrize("scale", [-1e51, 1e51, 1e17])
def test_outputs_on_fill_boundary_propagate_gradient(device, mode, scale):
    """At these scales, all centered outputs lie at -1/2 to within a rounding error."""
    x = torch.ones(5, device=device, requires_grad=True)
    scales = torch.tensor([scale], dtype=torch.float64, device=device)
    for scale_factor in (scales, abs(scale) if abs(scale) < 2**60 else scales):
        y = tr.resize(x, 40, scale_factor=scale_factor, mode=mode, fill=0)
        assert torch.autograd.grad(y.sum(), x)[0].tolist() == [y.sum(), 0, 0, 0, 0]


def test_lanczos_is_exact_at_subnormal_distance(device):
    x = torch.arange(1.0, 9.0, dtype=torch.float64, device=device)
    assert torch.equal(tr.resize(x, 8, offset=x.new_tensor([5e-324]), mode="lanczos3"), x)


@pytest.mark.parametrize(("fill", "value", "gradient"), [(None, 5, 3), (7, 7, 0)])
def test_extreme_offset_dominates_extreme_scale(device, fill, value, gradient):
    x = torch.arange(1.0, 6.0, dtype=torch.float64, device=device, requires_grad=True)
    y = tr.resize(
        x, 3, scale_factor=x.new_tensor([1e155]), offset=x.new_tensor([-1e185]), fill=fill
    )
    assert y.tolist() == [value] * 3
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [0, 0, 0, 0, gradient]


def test_opencv_area_raises_on_fill():
    spec = [7, 0, 0, 0, 0, 1, 8, 0, 0, 0, 0, 0]
    with pytest.raises(ValueError, match="opencv_area does not support"):
        torch.ops.torch_resize.resample(torch.ones(3), None, 0, [0], [5], spec, None, None)
