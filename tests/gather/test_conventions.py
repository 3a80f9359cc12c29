"""Each convention against its library. Inputs are aranges, so outputs equal source indices."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from utils.lengths import PAIRS, SCALES

import torch_resize as tr
from torch_resize._core.conventions import truncate_product_in_integers
from torch_resize.compat import tf as compat_tf


def make_ramp(n, dtype=np.float32):
    return np.arange(n).astype(dtype)[None]


def check_convention(convention, device, resize_by_size, resize_by_scale=None):
    """`resize_by_size(n, m)` and `resize_by_scale(n, scale)` resize one row with the library."""
    cases = [(n, {"size": [m]}, resize_by_size(n, m)) for n, m in PAIRS]
    cases += [
        (n, {"scale_factor": [s]}, resize_by_scale(n, s)) for n, s in SCALES if resize_by_scale
    ]
    for n, size_options, reference in cases:
        expected = np.asarray(reference).ravel().astype(np.int64)
        x = torch.arange(n, dtype=torch.float32, device=device).requires_grad_()
        y = tr.resize_nearest(x, convention=convention, **size_options)
        assert np.array_equal(y.detach().cpu(), expected), (n, size_options)
        y.backward(torch.ones_like(y))
        assert np.array_equal(x.grad.cpu(), np.bincount(expected, minlength=n)), (n, size_options)


@pytest.mark.parametrize(
    ("convention", "mode"), [("torch", "nearest"), ("torch_exact", "nearest-exact")]
)
def test_indices_match_pytorch(device, convention, mode):
    def run_resize(n, **size_options):
        # On the CPU, channels_last with 4 channels selects the kernel that matches CUDA's indices.
        x = torch.arange(float(n), device=device).reshape(1, 1, n, 1).repeat(1, 2, 1, 4)
        return F.interpolate(x.permute(0, 3, 1, 2), mode=mode, **size_options)[0, 0, 0].cpu()

    def resize_by_scale(n, scale):
        m = int(n * scale)
        # Only the CPU kernel special-cases m == 2n, and only the CUDA kernel always copies if m ==
        # n.
        if device == "cpu" and scale != m / n and m == (2 * n if mode == "nearest" else n):
            step = np.float32(1 / scale)
            return np.arange(n) if m == n else np.floor(np.arange(m, dtype=np.float32) * step)
        return run_resize(n, scale_factor=(1.0, float(scale)))

    check_convention(convention, device, lambda n, m: run_resize(n, size=(2, m)), resize_by_scale)


@pytest.mark.parametrize("convention", ["tf", "tf_align_corners", "tf_half_pixel"])
def test_indices_match_tensorflow(device, convention):
    ops = pytest.importorskip("tensorflow").raw_ops
    flags = {"align_corners": "corners" in convention, "half_pixel_centers": "half" in convention}

    def run_resize(n, m):
        grads = np.random.default_rng(n).integers(9, size=(1, 1, m, 1)).astype(np.float32)
        expected = ops.ResizeNearestNeighborGrad(grads=grads, size=(1, n), **flags).numpy()
        actual = compat_tf.resize_nearest_neighbor_grad(
            torch.from_numpy(grads).to(device), (1, n), **flags
        )
        assert np.array_equal(actual.cpu(), expected), (n, m)
        return ops.ResizeNearestNeighbor(images=make_ramp(n)[None, ..., None], size=(1, m), **flags)

    check_convention(convention, device, run_resize)


@pytest.mark.parametrize("exact", [False, True])
def test_indices_match_opencv(device, exact):
    cv2 = pytest.importorskip("cv2")
    method = {"interpolation": cv2.INTER_NEAREST_EXACT if exact else cv2.INTER_NEAREST}
    is_opencv4 = cv2.__version__.startswith("4.")
    check_convention(
        "opencv" if not exact else "opencv4_exact" if is_opencv4 else "opencv_exact",
        device,
        lambda n, m: cv2.resize(make_ramp(n), (m, 1), **method),
        lambda n, scale: cv2.resize(make_ramp(n), None, fx=scale, fy=1, **method),
    )


def test_opencv_copies_only_if_shape_is_unchanged():
    cv2 = pytest.importorskip("cv2")
    image = np.arange(40, dtype=np.float32).reshape(4, 10)
    for fy in (1, 2):
        expected = cv2.resize(image, None, fx=1.04, fy=fy, interpolation=cv2.INTER_NEAREST)
        actual = tr.resize_nearest(
            torch.from_numpy(image), scale_factor=(fy, 1.04), convention="opencv"
        )
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    ("convention", "dtype"), [("pillow", np.int32), ("pillow_16bit", np.uint16)]
)
def test_indices_match_pillow(device, convention, dtype):
    image = pytest.importorskip("PIL.Image")
    nearest = image.Resampling.NEAREST
    check_convention(
        convention,
        device,
        lambda n, m: image.fromarray(make_ramp(n, dtype)).resize((m, 1), nearest),
    )


@pytest.mark.parametrize("convention", ["scipy", "scipy_grid"])
def test_indices_match_scipy(device, convention):
    ndimage = pytest.importorskip("scipy.ndimage")

    def zoom(n, factor):
        return ndimage.zoom(
            make_ramp(n)[0], factor, order=0, mode="nearest", grid_mode="grid" in convention
        )

    check_convention(convention, device, lambda n, m: zoom(n, m / n), zoom)
    factor = np.float32(1.7)
    actual = tr.resize_nearest(torch.arange(5), scale_factor=factor, convention=convention)
    assert actual.tolist() == zoom(5, factor).tolist()


def test_running_sum_matches_cumsum_on_long_axes(device):
    for n, m in [(70_001, 99_999), (1_000_003, 300_000), (3, 500_001), (400_000, 300_000)]:
        terms = np.full(m, n / m)
        terms[0] /= 2
        actual = tr.resize_nearest(torch.arange(n, device=device), m, convention="pillow")
        assert np.array_equal(actual.cpu(), np.cumsum(terms).astype(np.int64))


@pytest.mark.parametrize(
    ("convention", "n", "m", "output", "source"),
    [
        ("torch", 26, 22, 11, 12),
        ("torch_exact", 14, 23, 11, 6),
        ("opencv", 14, 18, 9, 6),
        ("opencv4_exact", 4, 3, 1, 1),
        ("opencv4_exact", 2, 5, 2, 0),
        ("opencv_exact", 4, 6, 4, 2),
        ("pillow", 2, 7, 3, 0),
        ("pillow_16bit", 26, 23, 11, 12),
        ("scipy", 16, 23, 11, 7),
        ("scipy_grid", 30, 11, 5, 14),
    ],
)
def test_conventions_reproduce_known_rounding_errors(device, convention, n, m, output, source):
    """Runs without the libraries. Exact arithmetic would give the index `source + 1`."""
    assert tr.source_indices(n, m, convention=convention, device=device)[output] == source


def test_compiled_conventions_match_eager(device, resize, compiler):
    names = [
        "torch",
        "torch_exact",
        "tf_align_corners",
        "opencv",
        "opencv4_exact",
        "pillow",
        "scipy",
    ]

    def run_resize(x, m):
        scaled = [tr.resize_nearest(x, scale_factor=[1.25], convention=name) for name in names]
        return torch.cat([*scaled, *(resize(x, [m], convention=name) for name in names)], 1)

    compiled = torch.compile(run_resize, fullgraph=True, dynamic=True, backend=compiler)
    for n, m in [(26, 22), (14, 23), (10, 7), (6969, 5218)]:
        x = torch.arange(2.0 * n, device=device).reshape(2, n)
        assert torch.equal(compiled(x, m), run_resize(x, m))
    assert compiler.frame_count == 1


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "convention.*jax", {"convention": "jax"}),
        (TypeError, "convention.*3", {"convention": 3}),
        (ValueError, "convention.*rounding='floor'", {"rounding": "floor"}),
        (ValueError, "convention.*center_result=False", {"center_result": False}),
        (ValueError, "convention.*align_corners=True", {"align_corners": True}),
        (ValueError, "convention.*offset=0", {"offset": 0}),
        (ValueError, "scale_factor.*nan", {"scale_factor": math.nan}),
        (TypeError, "scale_factor.*tensor", {"scale_factor": torch.ones(1)}),
    ],
)
def test_invalid_arguments_raise(error, message, options):
    with pytest.raises(error, match=message):
        tr.resize_nearest(torch.ones(4), 6, **{"convention": "pillow", **options})


@pytest.mark.parametrize("scale", [*(k / 100 for k in range(1, 300, 7)), 0.7, 1 / 3, 2**0.5, 2.3])
def test_integer_length_formula_equals_float64_product(scale):
    lengths = np.concatenate([np.arange(1, 100_000), np.arange(100_000, 2**24, 300)])
    actual = truncate_product_in_integers(lengths, scale)
    assert np.array_equal(actual, (lengths * scale).astype(np.int64))
