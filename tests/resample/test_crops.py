"""crop_and_resize against exact fractions."""

import math
import random
from fractions import Fraction

import pytest
import torch
from utils import filter_oracle, oracle
from utils.kernel_paths import record_kernels

import torch_resize as tr

MODE_OPTIONS = [
    {"mode": "nearest"},
    {"mode": "nearest", "fill": 3},
    {"mode": "linear"},
    {"mode": "cubic", "antialias": True, "fill": 3},
    {"mode": "area"},
    {"mode": "box", "antialias": True, "edge": "renormalize"},
    {"mode": "lanczos", "convention": "pillow"},
]


def compute_scale_and_offset(start, end, m):
    scale = m / (Fraction(end) - Fraction(start))
    return {
        "scale_factor": scale,
        "offset": (Fraction(1, 2) - Fraction(start)) * scale - Fraction(1, 2),
    }


def draw_case(rng, device):
    """Draws box edges in multiples of 1/4, so ties are frequent. `edges` is in axis order."""
    axes = rng.choice([1, 2, 2, 2, 3])
    lengths, size = ([rng.randint(1, 60 // axes**2 + 5) for _ in range(axes)] for _ in "nm")
    edges = [
        [[e / rng.choice([1, 1, 4]) for e in rng.sample(range(-3, 2 * n + 3), 2)] for n in lengths]
        for _ in range(3)
    ]
    edges = [[(a, b + (a == b)) for a, b in sample] for sample in edges]
    boxes = torch.tensor(edges, device=device).flip(1).transpose(1, 2).flatten(1)
    x = torch.randn(3, *lengths, rng.choice([1, 3, 8]), device=device).movedim(-1, 1)
    return x.contiguous() if rng.random() < 0.5 else x, boxes, size, edges


@pytest.mark.sanitize
def test_weighted_modes_and_gradients_match_oracle(device, seeds):
    for seed in seeds[: len(seeds) // 2]:
        rng = random.Random(seed)
        x, boxes, size, edges = draw_case(rng, device)
        options = {"mode": rng.choice(filter_oracle.MODES), "antialias": rng.random() < 0.5}
        options["fill"] = rng.choice([None, 2.5])
        x = x.to(rng.choice(filter_oracle.FLOATS)).requires_grad_()
        actual = tr.crop_and_resize(x, boxes, size, **options)
        grad = torch.randn_like(actual)
        (grad_input,) = torch.autograd.grad(actual, x, grad)
        for s, sample_edges in enumerate(edges):
            matrices = {
                1 + k: filter_oracle.make_matrix(
                    x.size(2 + k), m, **options, **compute_scale_and_offset(*sample_edges[k], m)
                )
                for k, m in enumerate(size)
            }
            filter_oracle.assert_close(
                actual[s], x[s].detach(), matrices, fill=options["fill"], context=seed
            )
            filter_oracle.assert_close(
                grad_input[s], grad[s], matrices, transposed=True, context=seed
            )


@pytest.mark.sanitize
def test_nearest_mode_rounds_ties_exactly(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        x, boxes, size, edges = draw_case(rng, device)
        x = x.double().requires_grad_()
        rounding, fill = rng.choice(oracle.ROUNDINGS), rng.choice([None, 7])
        actual = tr.crop_and_resize(x, boxes, size, mode="nearest", rounding=rounding, fill=fill)
        samples = []
        for sample, sample_edges in zip(x, edges, strict=True):
            for k, m in enumerate(size):
                n = sample.size(1 + k)
                xs = oracle.compute_coordinates(
                    n, m, **compute_scale_and_offset(*sample_edges[k], m)
                )
                sources = torch.tensor(
                    [oracle.round_exactly(coordinate, rounding) for coordinate in xs], device=device
                )
                sample = sample.movedim(1 + k, -1)[..., sources.clamp(0, n - 1)]
                sample = (
                    sample.masked_fill((sources < 0) | (sources >= n), fill) if fill else sample
                )
                sample = sample.movedim(-1, 1 + k)
            samples.append(sample)
        expected, grad = torch.stack(samples), torch.randn_like(actual)
        assert torch.equal(actual, expected), seed
        torch.testing.assert_close(*(torch.autograd.grad(y, x, grad) for y in (actual, expected)))


def test_image_and_mask_crops_are_aligned(device):
    """`images` holds each pixel's coordinates, and `masks` its linear index."""
    grid = torch.stack(torch.meshgrid(torch.arange(37), torch.arange(53), indexing="ij")).to(device)
    images, masks = (
        grid.double().expand(50, -1, -1, -1),
        (grid[0] * 53 + grid[1]).expand(50, -1, -1),
    )
    boxes = torch.randint(-10, 60, (50, 4), device=device)
    positions = tr.crop_and_resize(images, boxes, (22, 40), fill=-1)
    labels = tr.crop_and_resize(masks, boxes, (22, 40), mode="nearest", fill=-1)
    assert torch.equal(labels < 0, positions[:, 0] < 0) and 0.1 < (labels < 0).float().mean() < 0.9
    distances = torch.stack([labels // 53, labels % 53], 1) - positions
    assert distances.abs().amax(1)[labels >= 0].max() <= 0.5 + 1e-9


@pytest.mark.parametrize("options", MODE_OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", [torch.float64, torch.uint8])
def test_full_and_mirrored_boxes_match_resize(device, options, dtype):
    x = torch.randint(256, (2, 3, 45, 70), device=device).to(dtype)
    boxes = torch.tensor([[0, 0, 70, 45], [70, 45, 0, 0]])
    for size in ((45, 70), (15, 10), (135, 210)):  # Odd factors have no ties.
        full = tr.resize(x, size, **options)
        actual = tr.crop_and_resize(x, boxes, size, **options)
        tolerance = 1e-9 if dtype.is_floating_point else 0 if "convention" in options else 1
        torch.testing.assert_close(
            actual, torch.stack([full[0], full[1].flip(1, 2)]), rtol=0, atol=tolerance
        )


@pytest.mark.sanitize
@pytest.mark.parametrize("options", MODE_OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_extreme_boxes_produce_in_bounds_indices(device, options, dtype):
    """Each output equals its sample's value or `fill`, and the gradient's sum is preserved."""
    values = [
        0,
        1e-300,
        5,
        5 + 1e-9,
        12,
        -7,
        1e9,
        -1e30,
        1.7e308,
        -1.7e308,
        math.inf,
        -math.inf,
        math.nan,
    ]
    pairs = torch.cartesian_prod(*[torch.tensor(values, dtype=torch.float64)] * 2)
    boxes = torch.stack([pairs, pairs.roll(5, 0)], 2).flatten(1).to(device)
    sample_values = torch.arange(len(boxes), device=device).view(-1, 1, 1, 1) + 4
    x = (
        sample_values.expand(-1, 2, 9, 12)
        .to(dtype)
        .contiguous()
        .requires_grad_(dtype.is_floating_point)
    )
    actual = tr.crop_and_resize(x, boxes, (5, 20), **options)
    filled = actual == options.get("fill", 0)
    assert (filled | ((actual - sample_values).abs() < 1e-2)).all()
    assert "fill" in options or not filled.any()
    if x.requires_grad:
        (grad_input,) = torch.autograd.grad(actual.sum(), x)
        torch.testing.assert_close(
            grad_input.sum((1, 2, 3)), (~filled).sum((1, 2, 3)).float(), rtol=1e-4, atol=0
        )


def test_empty_box_samples_one_point(device):
    x = torch.arange(12.0, device=device).view(1, 3, 4)
    assert tr.crop_and_resize(x, torch.tensor([[2, 1.5, 2, 1.5]]), 2).tolist() == [[[5.5] * 2] * 2]


@pytest.mark.parametrize("options", MODE_OPTIONS, ids=str)
def test_empty_batch_returns_empty_output(device, options):
    x = torch.zeros(0, 3, 5, 6, device=device, requires_grad=True)
    actual = tr.crop_and_resize(x, torch.zeros(0, 4), 4, **options)
    assert actual.shape == (0, 3, 4, 4)
    assert torch.autograd.grad(actual.sum(), x)[0].shape == x.shape
    assert tr.crop_and_resize(x.byte(), torch.zeros(0, 4), 4, **options).shape == actual.shape


def test_crop_supports_layouts_and_out(device):
    x, boxes = torch.randn(2, 3, 8, 9, device=device), torch.tensor([[1, 2, 7, 5], [8, 0, 3, 6]])
    expected = tr.crop_and_resize(x, boxes, (4, 5))
    for order, size_options, size in (
        ((0, 2, 3, 1), {"layout": "NHWC"}, (4, 5)),
        ((0, 3, 1, 2), {"layout": "NWCH"}, (5, 4)),
        ((0, 3, 2, 1), {"dims": (2, 1)}, (4, 5)),
    ):
        out = torch.empty_like(expected).permute(order)
        assert tr.crop_and_resize(x.permute(order), boxes, size, out=out, **size_options) is out
        torch.testing.assert_close(out, expected.permute(order))


@pytest.mark.parametrize(
    ("overrides", "error", "message"),
    [
        ({"boxes": [[0, 0, 1, 1]] * 2}, TypeError, "boxes must be a tensor, got list"),
        ({"boxes": torch.zeros(4)}, ValueError, r"boxes must have shape .* got \(4,\)"),
        ({"boxes": torch.zeros(2, 5)}, ValueError, r"boxes must have shape .* got \(2, 5\)"),
        (
            {"boxes": torch.zeros(3, 4)},
            ValueError,
            r"got \(3, 4\) for an input of shape \(2, 3, 5, 6\)",
        ),
        ({"input": torch.zeros(2, 6)}, ValueError, r"boxes must have shape .* \(2, 6\)"),
        ({"boxes": torch.zeros(2, 6), "layout": "NCHW"}, ValueError, "boxes has edges for 3 axes"),
        ({"dims": (0, 1)}, ValueError, r"resized axes are \[0, 1\]"),
        ({"boxes": torch.zeros(2, 4).bool()}, TypeError, "boxes must hold real numbers"),
        ({"boxes": torch.zeros(2, 4).requires_grad_()}, ValueError, "boxes gets no gradient"),
        ({"size": (1, 2, 3)}, ValueError, r"size must have one entry .* 2 axes, got \(1, 2, 3\)"),
        ({"size": None, "layout": "NCHW"}, TypeError, "size takes integers, got None"),
        ({"size": 0}, ValueError, "size must have between 1 and"),
        ({"convention": "opencv"}, ValueError, "convention must be .* got 'opencv'"),
        ({"convention": "pillow", "mode": "nearest"}, ValueError, "with mode='nearest'"),
    ],
)
def test_invalid_arguments_raise(overrides, error, message):
    arguments = {"input": torch.zeros(2, 3, 5, 6), "boxes": torch.zeros(2, 4), "size": 4}
    with pytest.raises(error, match=message):
        tr.crop_and_resize(**arguments | overrides)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_compile_export_and_vmap_match_eager(device, mode, compiler):
    class Crop(torch.nn.Module):
        def forward(self, x, boxes):
            return tr.crop_and_resize(x, boxes, (4, 7), mode=mode, fill=1)

    crop = Crop()
    x, boxes = torch.randn(6, 3, 9, 10, device=device), 12 * torch.rand(6, 4, device=device) - 1
    expected = crop(x, boxes)
    compiled = torch.compile(crop, fullgraph=True, dynamic=True, backend=compiler)
    assert torch.equal(compiled(x, boxes), expected)
    assert torch.equal(compiled(x[:5].clone(), boxes[:5].clone()), expected[:5])
    assert compiler.frame_count == 1
    assert torch.equal(torch.export.export(crop, (x, boxes)).module()(x, boxes), expected)
    assert torch.equal(torch.fx.symbolic_trace(crop)(x, boxes), expected)
    mapped = torch.vmap(crop)(x.unflatten(0, (2, 3)), boxes.unflatten(0, (2, 3)))
    torch.testing.assert_close(mapped.flatten(0, 1), expected)


@pytest.mark.parametrize("options", MODE_OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_cuda_graph_replay_reads_new_boxes(gpu, options, dtype):
    x, boxes = (
        torch.randint(256, (4, 3, 60, 70), device=gpu).to(dtype),
        torch.zeros(4, 4, device=gpu),
    )
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = tr.crop_and_resize(x, boxes, 32, **options)
    for _ in range(3):
        boxes.uniform_(-5, 75)
        graph.replay()
        assert torch.equal(captured, tr.crop_and_resize(x, boxes, 32, **options))


def test_pillow_uint8_boxes_outside_image_read_border(device):
    x = torch.tensor([100, 0, 100, 7], dtype=torch.uint8, device=device).expand(3, -1)
    boxes = torch.tensor([[-8, 0], [12, 4], [math.nan, 2]])
    actual = tr.crop_and_resize(x, boxes, 2, mode="cubic", convention="pillow")
    assert actual.tolist() == [[100, 100], [7, 7], [100, 100]]


def test_expanded_image_is_not_copied(device):
    x = torch.randint(256, (1, 3, 40, 50), dtype=torch.uint8, device=device).expand(5, -1, -1, -1)
    boxes = 40 * torch.rand(5, 4)
    with record_kernels() as log:
        actual = tr.crop_and_resize(x, boxes, 9, convention="pillow")
    assert "fixed_point" in log and "fixed_point_copied" not in log
    assert torch.equal(actual, tr.crop_and_resize(x.contiguous(), boxes, 9, convention="pillow"))


@pytest.mark.sanitize
def test_raw_op_accepts_shared_ends_with_per_sample_starts(device):
    x = torch.randint(256, (8, 8, 2), dtype=torch.uint8, device=device).permute(2, 0, 1)
    starts = torch.tensor([[0.0, 1], [2, 3]], dtype=torch.float64, device=device)
    ends, rules = starts.new_full((2,), 8), [11, 0, 0, 0, 0, 1, 0, 1, 1, -(2**55), 0, 1] * 2
    actual = torch.ops.torch_resize.resample(x, None, 0, [1, 2], [4, 5], rules, ends, starts)
    boxes = torch.tensor([[1, 0, 8, 8], [3, 2, 8, 8]])
    assert torch.equal(actual, tr.crop_and_resize(x, boxes, (4, 5), convention="pillow"))
