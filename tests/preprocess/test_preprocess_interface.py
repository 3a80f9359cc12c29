"""The errors of preprocess(), its `out`, its module, and its use under autograd and the tracers."""

import pickle
from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from utils.image_cases import MEAN, STD

import torch_resize as tr

IMAGE = torch.zeros(3, 5, 7, dtype=torch.uint8)


def make_images(device, *all_lengths):
    return [
        torch.randint(256, (3, *lengths), dtype=torch.uint8, device=device)
        for lengths in all_lengths
    ]


@pytest.mark.parametrize(
    ("images", "options", "error", "message"),
    [
        ([], {}, ValueError, "images must contain at least one image"),
        (IMAGE, {}, ValueError, r"images must have the axes NCHW, got shape \[3, 5, 7\]"),
        ([IMAGE, IMAGE[0]], {}, ValueError, r"images\[1\] must have the axes CHW"),
        ([IMAGE, IMAGE.numpy()], {}, TypeError, r"images\[1\] must be a tensor, got ndarray"),
        ([IMAGE, IMAGE, IMAGE[:1]], {}, ValueError, r"images\[2\] must have the 3 channels"),
        ([IMAGE, IMAGE.float()], {}, TypeError, r"images\[1\] must have the dtype .* got float32"),
        ([IMAGE, IMAGE.to("meta")], {}, ValueError, r"images\[1\] must be on .* got meta"),
        ([IMAGE, IMAGE[:, :0]], {}, ValueError, r"images\[1\] must have between 1 and"),
        ([IMAGE, IMAGE.to_sparse()], {}, TypeError, r"images\[1\] must be a dense tensor"),
        ([IMAGE, IMAGE.permute(1, 2, 0)], {"mean": MEAN}, ValueError, r"images\[1\] has 5 "),
        ([IMAGE.permute(1, 2, 0)], {"std": STD}, ValueError, r"images\[0\] has 5 .* 'CHW'"),
        ([IMAGE], {"fill": [1, 2]}, ValueError, "fill has 2 entries"),
        ([IMAGE], {"fill": 256}, ValueError, "fill must fit torch.uint8, got 256"),
        ([IMAGE], {"std": (1, 0, 1)}, ValueError, r"std must not be zero.*\(1, 0, 1\)"),
        ([IMAGE], {"mean": torch.nan}, ValueError, "mean must have a magnitude .* got nan"),
        ([IMAGE], {"mean": torch.ones(1, requires_grad=True)}, ValueError, "mean gets no gradient"),
        ([IMAGE.int()], {"dtype": torch.int32}, TypeError, "images must be uint8"),
        ([IMAGE], {"mean": "0"}, TypeError, "mean must be one number"),
        ([IMAGE], {"mean": 0, "dtype": torch.uint8}, ValueError, "mean requires a floating-point"),
        ([IMAGE], {"dtype": torch.int32}, TypeError, "dtype must be .* got torch.int32"),
        ([IMAGE], {"fit": "pad"}, ValueError, "fit must be one of .* got 'pad'"),
        ([IMAGE], {"short_side": 4}, ValueError, "short_side requires fit='crop'"),
        ([IMAGE], {"fit": "crop", "short_side": 0}, ValueError, "short_side must be in .* got 0"),
        ([IMAGE], {"fit": "crop", "short_side": 2**31 - 1}, ValueError, "exceeds 2\\^31 - 1"),
        ([IMAGE], {"fit": "crop", "boxes": torch.ones(1, 4)}, ValueError, "boxes requires fit="),
        ([IMAGE], {"boxes": torch.ones(2, 4)}, ValueError, r"boxes must have shape \[1, 4\]"),
        ([IMAGE], {"boxes": torch.ones(1, 4), "convention": "opencv"}, ValueError, "convention"),
        ([IMAGE], {"layout": "NCHW"}, ValueError, "layout must be one of CHW, HWC"),
        ([IMAGE], {"memory_format": torch.preserve_format}, ValueError, "memory_format must be"),
        ([IMAGE], {"size": (4, 0)}, ValueError, r"size must be in .* got \(4, 0\)"),
        ([IMAGE], {"size": 5}, ValueError, "out must have shape"),
        ([IMAGE], {"dtype": torch.float16}, TypeError, "out must have dtype"),
        ([IMAGE], {"dtype": torch.float64}, TypeError, "out must have the dtype"),
    ],
)  # fmt: skip
def test_invalid_argument_raises_before_writing(images, options, error, message):
    out = torch.full((len(images), 3, 4, 4), 7.0)
    with pytest.raises(error, match=message):
        tr.preprocess(images, **{"size": 4, **options}, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("options", [{}, {"convention": "pillow"}, {"convention": "tf"}])
def test_out_takes_any_strides(device, options):
    images = make_images(device, (20, 31), (9, 4))
    options = {"fit": "letterbox", "fill": 3, "reverse_channels": True, "mean": MEAN, **options}
    buffer = torch.zeros(2, 26, 4, 12, device=device)
    out = buffer[:, ::2, :3, 1:].permute(0, 2, 3, 1)
    assert tr.preprocess(images, (11, 13), out=out, **options) is out and buffer._version > 0
    assert torch.equal(out, tr.preprocess(images, (11, 13), **options))
    assert buffer.count_nonzero() == out.count_nonzero()


def test_out_that_overlaps_an_image_raises():
    batch = torch.rand(2, 3, 4, 4)
    with pytest.raises(ValueError, match="out must not overlap images"):
        tr.preprocess([batch[1], batch[0]], 4, out=batch)


def test_empty_batch_gives_empty_result(device):
    batch, boxes = tr.preprocess(torch.zeros(0, 3, 5, 5, device=device), 4, return_boxes=True)
    assert batch.shape == (0, 3, 4, 4) and boxes.shape == (0, 4)


@pytest.mark.parametrize("fit", ["stretch", "crop", "letterbox"])
def test_float_images_get_gradient(device, fit):
    def run_preprocess(*images):
        return tr.preprocess(
            images,
            (3, 4),
            fit=fit,
            mean=0.3,
            std=(1, 2),
            reverse_channels=True,
            dtype=images[0].dtype,
        )

    images = [
        torch.rand(2, *lengths, dtype=torch.float64, device=device, requires_grad=True)
        for lengths in [(7, 3), (2, 9)]
    ]
    assert torch.autograd.gradcheck(run_preprocess, images, fast_mode=True)
    actual = run_preprocess(*(image.float() for image in images))
    assert actual.requires_grad
    torch.testing.assert_close(actual, run_preprocess(*(x.detach().float() for x in images)))


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_vmap_and_forward_mode_match_direct_calls(device, fit):
    batch = torch.rand(2, 3, 9, 13, device=device)
    run = partial(tr.preprocess, size=6, fit=fit, memory_format=torch.channels_last)
    expected, boxes = run(batch, return_boxes=True)
    actual = torch.vmap(lambda image: run([image], return_boxes=True))(batch)
    torch.testing.assert_close(actual, (expected[:, None], boxes[:, None]))
    torch.testing.assert_close(torch.func.jvp(run, (batch,), (2 * batch,))[1], 2 * expected)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(run(forward_ad.make_dual(batch, 2 * batch))).tangent
    torch.testing.assert_close(tangent, 2 * expected)


def test_onnx_export_with_boxes_matches_eager():
    pytest.importorskip("onnxruntime")
    module = tr.nn.Preprocess(16, fit="letterbox", fill=114, mean=MEAN, return_boxes=True).eval()
    batch = torch.randint(256, (2, 3, 20, 31), dtype=torch.uint8)
    program = torch.onnx.export(module, (batch,), verbose=False)
    torch.testing.assert_close(tuple(program(batch)), module(batch))


@pytest.mark.parametrize("options", [{}, {"convention": "pillow12", "mode": "nearest"}])
def test_fill_keeps_its_fraction(device, options):
    result = tr.preprocess([IMAGE.to(device)], 7, fit="letterbox", fill=127.5, **options)
    assert result[0, 0, :, 0].tolist() == [0.5, 0, 0, 0, 0, 0, 0.5]


def test_unfused_path_ignores_autocast(device):
    images = list(torch.rand(2, 5, 9, 13, device=device).half())
    run = partial(tr.preprocess, images, 4, mode="nearest", fill=1, dtype=torch.float16)
    with torch.autocast(device, torch.bfloat16):
        actual = run()
    assert torch.equal(actual, run())


def test_module_matches_function_after_pickling():
    images, options = make_images("cpu", (20, 31), (9, 4)), {"fit": "crop", "mean": MEAN}
    module = pickle.loads(pickle.dumps(tr.nn.Preprocess(8, return_boxes=True, **options)))
    assert repr(module) == f"Preprocess(size=8, fit='crop', mean={MEAN}, return_boxes=True)"
    torch.testing.assert_close(
        module(images), tr.preprocess(images, 8, return_boxes=True, **options), rtol=0, atol=0
    )
    with pytest.raises(ValueError, match="std must not be zero"):
        tr.nn.Preprocess(8, std=0)
    with pytest.raises(TypeError, match="got stdev"):
        tr.nn.Preprocess(8, stdev=1)


def test_compiled_graph_takes_new_sizes(device, compiler):
    def run_preprocess(images, out):
        tr.preprocess(images, 8, fit="crop", out=out)
        return tr.preprocess(
            images,
            16,
            fit="letterbox",
            fill=114,
            mean=MEAN,
            std=STD,
            convention="opencv",
            return_boxes=True,
        )

    compiled = torch.compile(run_preprocess, backend=compiler, fullgraph=True, dynamic=True)
    frame_counts = set()
    for all_lengths in ([(20, 31), (9, 4)], [(7, 40), (33, 11)]):
        images, outs = (
            make_images(device, *all_lengths),
            [torch.empty(2, 3, 8, 8, device=device) for _ in range(2)],
        )
        actual, expected = compiled(images, outs[0]), run_preprocess(images, outs[1])
        torch.testing.assert_close((actual, outs[0]), (expected, outs[1]), rtol=0, atol=0)
        frame_counts.add(compiler.frame_count)
    assert len(frame_counts) == 1


def test_unfused_path_compiles_with_gradient(device):
    def compute_loss(image):
        return tr.preprocess([image], 6, fit="crop", mean=MEAN, std=STD).square().sum()

    image = torch.rand(3, 9, 14, device=device, requires_grad=True)
    compiled = torch.compile(compute_loss, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(
        *(torch.autograd.grad(f(image), image) for f in (compiled, compute_loss))
    )


def test_exported_program_takes_new_sizes():
    module = tr.nn.Preprocess(8, fit="crop", mean=MEAN, convention="pillow")
    batches = [torch.randint(256, (n, 3, 4 * n, 30 - n), dtype=torch.uint8) for n in (4, 7)]
    dynamic_dims = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    program = torch.export.export(module, (batches[0],), dynamic_shapes=[dynamic_dims])
    assert torch.equal(program.module()(batches[1]), module(batches[1]))
    assert torch.equal(
        torch.fx.symbolic_trace(lambda x: module.forward(x))(batches[1]), module(batches[1])
    )


@pytest.mark.parametrize("options", [{}, {"convention": "pillow"}, {"mode": "nearest"}])
@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_cuda_graph_replays_on_new_data(gpu, fit, options):
    images = torch.randint(256, (4, 3, 40, 61), dtype=torch.uint8, device=gpu)
    boxes = torch.rand(4, 4, device=gpu) * 40 if fit == "stretch" else None
    options = {
        "fit": fit,
        "boxes": boxes,
        "mean": MEAN,
        "std": STD,
        "return_boxes": True,
        **options,
    }
    tr.preprocess(images, 24, **options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        actual = tr.preprocess(images, 24, **options)
    images.random_(256)
    if boxes is not None:
        boxes.uniform_(0, 40)
    graph.replay()
    torch.testing.assert_close(actual, tr.preprocess(images, 24, **options), rtol=0, atol=0)
