"""The padding edges, nan_policy and alpha_dim mean the same in every function and transform."""

import pickle
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from utils.kernel_paths import record_kernels

import torch_resize as tr

OPTIONS = [{"edge": "periodic"}, {"nan_policy": "omit"}, {"alpha_dim": 1}]
ALL_OPTIONS = {"edge": "reflect", "nan_policy": "omit", "alpha_dim": 1}
X = torch.ones(2, 3, 4, 5)
SIZE = (7, 9)

each_option = pytest.mark.parametrize("options", OPTIONS, ids=lambda options: next(iter(options)))
assert_close = partial(torch.testing.assert_close, equal_nan=True)


def make_input(options, shape=(2, 3, 4, 5), **tensor_options):
    x = torch.rand(shape, **tensor_options) + 0.1
    if "nan_policy" in options:
        x[:, :, 1, 2] = torch.nan
    return x


@each_option
def test_fused_functions_equal_unfused_resize(device, options):
    x, options = make_input(options, device=device), {"mode": "linear", **options}
    y = tr.resize(x, SIZE, **options)
    assert not torch.allclose(y, tr.resize(x, SIZE))
    target = torch.randint(3, (2, *SIZE), device=device)
    masks = F.one_hot(target).movedim(-1, 1).float()
    boxes = torch.tensor([[0, 0, 5, 4]] * 2)
    assert_close(tr.crop_and_resize(x, boxes, SIZE, **options), y)
    assert_close(tr.resize_add(x, masks, **options), y + masks)
    assert_close(tr.resize_cat([x, x], SIZE, **options), torch.cat([y, y], 1))
    assert_close(tr.resize_argmax(x, SIZE, **options), y.argmax(1))
    assert_close(tr.resize_greater(x, 0.6, SIZE, **options), y > 0.6)
    assert_close(pickle.loads(pickle.dumps(tr.nn.Resize(SIZE, **options)))(x), y)
    assert_close(tr.nn.ResizeCrossEntropyLoss(**options)(x, target), F.cross_entropy(y, target))
    assert_close(tr.resize_dice_loss(x, target, **options), tr.resize_dice_loss(y, target))
    assert_close(
        tr.resize_binary_cross_entropy_with_logits(x, masks, **options),
        F.binary_cross_entropy_with_logits(y, masks),
    )


@each_option
def test_result_has_stride_order_of_input(device, options):
    x = make_input(options, device=device).permute(3, 0, 2, 1).contiguous().permute(1, 3, 2, 0)
    expected = tr.resize(x, SIZE).stride()
    assert tr.resize(x, SIZE, **options).stride() == expected
    assert tr.resize(x, SIZE, fill=1, **options).stride() == expected


@each_option
def test_out_is_validated_and_written(device, options):
    x, out = make_input(options, device=device), torch.zeros(2, 3, 7, 18, device=device)[..., ::2]
    with pytest.raises(TypeError, match=r"^out .*dtype"):
        tr.resize(x, SIZE, out=out.double(), **options)
    with pytest.raises(ValueError, match=r"^out .*shape"):
        tr.resize(x, 3, out=out, **options)
    with pytest.raises(RuntimeError, match="out="):
        tr.resize(x.clone().requires_grad_(), SIZE, out=out, **options)
    assert not out.any()
    assert tr.resize(x, SIZE, out=out, **options) is out
    assert torch.equal(out, tr.resize(x, SIZE, **options))


def test_backward_writes_out(device):
    grad, out = torch.rand(2, 7, device=device), torch.zeros(2, 4, device=device)
    assert tr.resize_backward(grad, [4], edge="reflect", out=out) is out
    assert torch.equal(out, tr.resize_backward(grad, [4], edge="reflect"))


@each_option
def test_only_default_values_take_fast_path(options):
    with record_kernels() as paths:
        tr.resize(X, SIZE, **options)
    assert "fast_path" not in paths
    with record_kernels() as paths:
        tr.resize(X, SIZE, edge="clamp", nan_policy="propagate", alpha_dim=None)
    assert "fast_path" in paths


@each_option
@pytest.mark.parametrize(
    ("error", "message", "input", "other_options"),
    [
        (TypeError, "input .*int64", X.long(), {}),
        (TypeError, "input .*dense", X.to_sparse(), {}),
        (ValueError, "input .*got 0", X[:, :, :0], {}),
        (ValueError, "size .*got 0", X, {"size": 0}),
        (ValueError, r"offset .*\[3\]", X, {"offset": torch.ones(3)}),
        (ValueError, "mode='nearest' cannot be combined", X, {"mode": "nearest"}),
    ],
)
def test_common_errors_are_unchanged(options, error, message, input, other_options):
    with pytest.raises(error, match=f"^{message}"):
        tr.resize(input, **{"size": SIZE, **options, **other_options})


@pytest.mark.parametrize(
    ("error", "message", "function", "options"),
    [
        (ValueError, "nan_policy .*'raise'", tr.resize, {"nan_policy": "raise"}),
        (TypeError, "nan_policy .*None", tr.resize, {"nan_policy": None}),
        (TypeError, "alpha_dim .*True", tr.resize, {"alpha_dim": True}),
        (IndexError, "alpha_dim .*4", tr.resize, {"alpha_dim": 4}),
        (ValueError, "alpha_dim .*resized.*-1", tr.resize, {"alpha_dim": -1}),
        (ValueError, "alpha_dim .*2 channels", tr.resize, {"alpha_dim": 1, "input": X[:, :1]}),
        (TypeError, "input .*complex64", tr.resize, {"alpha_dim": 1, "input": X.cfloat()}),
        (ValueError, "convention.*'reflect'", tr.resize, {"edge": "reflect", "convention": "tf"}),
        (ValueError, "nan_policy .*backward.*'omit'", tr.resize_backward, {"nan_policy": "omit"}),
        (ValueError, "alpha_dim .*backward.*1", tr.resize_backward, {"alpha_dim": 1}),
    ],
)
def test_invalid_options_raise(error, message, function, options):
    keywords = dict(options)
    with pytest.raises(error, match=f"^{message}"):
        function(keywords.pop("input", X), SIZE, **keywords)


def test_derivatives_match_finite_differences(device):
    x = make_input(ALL_OPTIONS, (1, 2, 3, 4), dtype=torch.float64, device=device).requires_grad_()
    resize = partial(tr.resize, size=(4, 3), offset=0.75, fill=2, **ALL_OPTIONS)
    assert torch.autograd.gradcheck(resize, x, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(resize, x, fast_mode=True)


def test_vmap_equals_loop(device):
    x = make_input({}, (3, 2, 3, 4, 5), device=device)
    resize = partial(tr.resize, size=SIZE, offset=2, fill=2, **ALL_OPTIONS)
    assert_close(torch.vmap(resize)(x), torch.stack([resize(sample) for sample in x]))


def test_compiled_graph_supports_all_sizes(device, compiler):
    def resize(x):
        size = (x.size(2) + 3, x.size(3) - 2)
        return tr.resize(x, size, antialias=True, fill=2, **ALL_OPTIONS)

    compiler.backend = "aot_eager"
    compiled = torch.compile(resize, backend=compiler, fullgraph=True, dynamic=True)
    for shape in ((2, 3, 8, 9), (2, 3, 15, 12)):
        x = make_input(ALL_OPTIONS, shape, device=device).requires_grad_()
        actual, expected = compiled(x), resize(x)
        assert_close(actual, expected)
        assert_close(*(torch.autograd.grad(y.sum(), x) for y in (actual, expected)))
    assert compiler.frame_count == 1


@pytest.mark.usefixtures("compiler")
def test_compiled_crop_reads_new_boxes(device):
    x = make_input({}, device=device)
    crop = partial(tr.crop_and_resize, size=SIZE, edge="periodic")
    compiled = torch.compile(crop, backend="aot_eager", fullgraph=True)
    for extent in (5, 50):
        boxes = extent * torch.randn(2, 4, device=device)
        assert_close(compiled(x, boxes), crop(x, boxes))


def test_exported_program_supports_all_sizes():
    model, x = tr.nn.Resize(SIZE, mode="cubic", **ALL_OPTIONS), torch.rand(2, 3, 11, 5)
    shapes = [{2: torch.export.Dim.DYNAMIC}]
    assert_close(torch.export.export(model, (X,), dynamic_shapes=shapes).module()(x), model(x))


def test_exported_pillow_alpha_copies_unchanged_size():
    module = tr.nn.Resize((21, 11), alpha_dim=1, convention="pillow")
    images = [
        torch.randint(256, (2, 4, *lengths), dtype=torch.uint8) for lengths in [(9, 30), (21, 11)]
    ]
    dynamic_dims = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    exported = torch.export.export(module, (images[0],), dynamic_shapes=[dynamic_dims]).module()
    assert torch.equal(exported(images[0]), module(images[0]))
    assert torch.equal(exported(images[1]), images[1])
