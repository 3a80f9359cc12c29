"""resize_add and resize_cat against their unfused equivalents."""

import random

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.export import Dim
from utils import oracle, samples
from utils.gather_cases import CASES
from utils.samples import draw_case, to_device_and_layout

import torch_resize as tr

DTYPES = [*samples.SUMMABLE, torch.bool]


def make_random_tensor(shape, dtype):
    is_floating = dtype.is_floating_point or dtype.is_complex
    return (
        torch.randn(shape, dtype=dtype) if is_floating else samples.make_random_bits(shape, dtype)
    )


def assert_outputs_and_gradients_equal(actual, expected, inputs):
    assert actual.dtype == expected.dtype
    assert torch.equal(
        oracle.view_as_bytes(actual.detach()), oracle.view_as_bytes(expected.detach())
    )
    inputs = [x for x in inputs if x.requires_grad]
    if inputs:
        grad = torch.randn_like(actual)
        gradients = [torch.autograd.grad(y, inputs, grad) for y in (actual, expected)]
        torch.testing.assert_close(*gradients, rtol=0, atol=0)


def make_leaf(rng, shape, dtype, device, order):
    x = samples.copy_to_random_layout(
        rng, make_random_tensor(shape, dtype), device, rng.choice([order, order, None])
    )
    return x.detach().requires_grad_(dtype.is_floating_point or dtype.is_complex)


@pytest.mark.sanitize
def test_add_matches_unfused(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape, resized, maps, options = draw_case(rng)
        dtype, order = rng.choice(DTYPES), samples.draw_axis_order(rng, len(shape))
        x = make_leaf(rng, shape, dtype, device, order)
        other = make_leaf(
            rng, resized, rng.choice([dtype, dtype, rng.choice(DTYPES)]), device, order
        )
        expected = other + tr.resize_nearest(x, [resized[dim] for dim in maps], **options)
        assert_outputs_and_gradients_equal(tr.resize_add(x, other, **options), expected, [x, other])


@pytest.mark.sanitize
def test_cat_matches_unfused(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape, resized, maps, options = draw_case(rng)
        dtype, order = rng.choice(DTYPES), samples.draw_axis_order(rng, len(shape))
        dim, size = rng.randrange(len(shape)), [resized[d] for d in maps]
        third_shape = [
            rng.randint(1, n) if d == dim or d in maps else n for d, n in enumerate(shape)
        ]
        tensors = [
            make_leaf(
                rng, input_shape, rng.choice([dtype, dtype, rng.choice(DTYPES)]), device, order
            )
            for input_shape in (shape, resized, third_shape)
        ]
        expected = torch.cat([tr.resize_nearest(x, size, **options) for x in tensors], dim)
        assert_outputs_and_gradients_equal(
            tr.resize_cat(tensors, size, dim=dim, **options), expected, tensors
        )


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sanitize
def test_each_kernel_path_matches_unfused(device, name):
    case = CASES[name]
    dims = range(len(case.shape) - len(case.size), len(case.shape))
    for dtype in (torch.uint8, torch.bfloat16, torch.float16, torch.float32, torch.float64):
        x = to_device_and_layout(make_random_tensor(case.shape, dtype), case.channels_last, device)
        upsampled = tr.resize_nearest(x, case.size)
        other = torch.empty_like(upsampled).copy_(make_random_tensor(upsampled.shape, dtype))
        for actual, expected in (
            (tr.resize_add(x, other, dims=dims), other + upsampled),
            (tr.resize_cat([other, x], case.size, dim=1), torch.cat([other, upsampled], 1)),
        ):
            assert torch.equal(actual, expected)
            if actual.dim() <= 5:  # torch.cat supports channels_last only up to rank 5.
                assert actual.is_contiguous() == expected.is_contiguous()


def test_default_size_and_broadcasting_match_unfused(device):
    a, b = torch.randn(2, 3, 4, 9, device=device), torch.randn(2, 1, 6, 5, device=device)
    expected = torch.cat([tr.resize_nearest(x, (6, 9), convention="pillow") for x in (a, b)], 1)
    assert torch.equal(tr.resize_cat([a, b], convention="pillow"), expected)
    assert torch.equal(tr.resize_add(a, b), b + tr.resize_nearest(a, (6, 5)))
    assert torch.equal(tr.resize_add(b, a), a + tr.resize_nearest(b, (4, 9)))
    assert tr.resize_add(a[:0], a[:0]).shape == a[:0].shape
    assert tr.resize_cat([a[:, :0], b]).shape == (2, 1, 6, 9)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_cat_applies_opencv_copy_shortcut_per_tensor(device, order):
    rows = [torch.arange(n, device=device)[None] for n in (4, 3)]
    options = {"dims": 1, "scale_factor": 1.1, "convention": "opencv"}
    actual = tr.resize_cat([rows[k] for k in order], 4, dim=0, **options)
    assert actual.tolist() == [[[0, 1, 2, 3], [0, 0, 1, 2]][k] for k in order]


def apply_add_and_cat(a, b):
    return tr.resize_cat([tr.resize_add(a, b, rounding="floor"), a, b])


def make_input_pair(device, small=(3, 2), upsampled=(5, 4), dtype=torch.float64):
    factory = lambda size: torch.randint(9, (2, 3, *size), device=device).to(dtype)  # noqa: E731
    return factory(small).requires_grad_(), factory(upsampled).requires_grad_()


def test_fused_ops_pass_gradcheck(device):
    assert gradcheck(apply_add_and_cat, make_input_pair(device), check_forward_ad=True)
    assert gradgradcheck(apply_add_and_cat, make_input_pair(device), fast_mode=True)


@pytest.mark.parametrize("in_dims", [(0, 0), (None, 2), (4, None)])
def test_vmap_matches_loop(device, in_dims):
    xs = make_input_pair(device)
    stacked = [
        x if d is None else torch.stack([x, 2 * x], d) for x, d in zip(xs, in_dims, strict=True)
    ]
    doubled = [x if d is None else 2 * x for x, d in zip(xs, in_dims, strict=True)]
    assert torch.equal(
        torch.vmap(apply_add_and_cat, in_dims)(*stacked),
        torch.stack([apply_add_and_cat(*xs), apply_add_and_cat(*doubled)]),
    )


def test_fused_ops_pass_opcheck(device):
    a, b = make_input_pair(device)
    map_arguments = (0, [2, 3], [5, 4], [1, 0, 0, 0, 0, 1] * 2, None, None)
    ops = torch.ops.torch_resize
    for op, leading_arguments in ((ops.gather_add, (a, b)), (ops.gather_cat, ([a, b], 1))):
        assert set(
            torch.library.opcheck(op.default, (*leading_arguments, *map_arguments)).values()
        ) == {"SUCCESS"}


def test_compile_and_export_match_eager(device, compiler):
    class Model(torch.nn.Module):
        def forward(self, a, b):
            return apply_add_and_cat(a, b)

    compiled = torch.compile(apply_add_and_cat, fullgraph=True, dynamic=True, backend=compiler)
    shapes = [{2: Dim(f"h{k}"), 3: Dim(f"w{k}")} for k in range(2)]
    exported = torch.export.export(
        Model(), make_input_pair(device, (4, 5), (7, 9)), dynamic_shapes=shapes
    ).module()
    for sizes in [((4, 5), (7, 9)), ((6, 6), (12, 12)), ((9, 4), (5, 11))]:
        inputs = make_input_pair(device, *sizes)
        for function in (compiled, exported):
            actual, expected = function(*inputs), apply_add_and_cat(*inputs)
            assert torch.equal(actual, expected)
            torch.testing.assert_close(
                *(torch.autograd.grad(y.square().sum(), inputs) for y in (actual, expected))
            )
    assert compiler.frame_count == 1


def test_fused_ops_do_not_allocate_intermediate(gpu):
    a, b = make_input_pair(gpu, (64, 64), (128, 128))
    for run in (lambda: tr.resize_add(a, b), lambda: tr.resize_cat([a, b])):
        torch.cuda.reset_peak_memory_stats()
        y = run()
        assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated()
        del y


@pytest.mark.parametrize(
    ("error", "message", "run"),
    [
        (TypeError, "other.*int", lambda x: tr.resize_add(x, 1)),
        (ValueError, r"other.*\(3, 4, 5\)", lambda x: tr.resize_add(x, x[0])),
        (ValueError, r"broadcast.*\(2, 2, 4, 5\)", lambda x: tr.resize_add(x, x[:, :2])),
        (ValueError, "other.*meta", lambda x: tr.resize_add(x, x.to("meta"))),
        (ValueError, "layout", lambda x: tr.resize_add(x[0], x[0])),
        (TypeError, "keyword must be one of .*; got out", lambda x: tr.resize_add(x, x, out=x)),
        (ValueError, "tensors.*an empty list", lambda x: tr.resize_cat([])),
        (TypeError, r"tensors\[1\].*None", lambda x: tr.resize_cat([x, None])),
        (ValueError, r"tensors.*\[1, 3, 4, 5\]", lambda x: tr.resize_cat([x, x[:1]])),
        (IndexError, "dim.*4", lambda x: tr.resize_cat([x], dim=4)),
    ],
)
def test_invalid_arguments_raise(error, message, run):
    with pytest.raises(error, match=message):
        run(torch.ones(2, 3, 4, 5))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_cat_orders_unsqueezed_axis_outside_later_axes(device, mode):
    image = torch.zeros(40, 50, 3, dtype=torch.uint8, device=device).permute(2, 0, 1)
    for view in (image[None, :, 5:30, 5:40], image[None], image[None][:, :, ::2]):
        assert tr.resize_cat([view] * 4, (8, 8), dim=0, mode=mode).stride() == (192, 1, 24, 3)
    frame = image.expand(2, -1, -1, -1).clone()[:, None, :, 5:30]
    assert tr.resize_cat([frame] * 4, (8, 8), dim=1, mode=mode).stride()[1:] == (192, 1, 24, 3)
