"""A scale and an offset for each sample, and `fill`, against a loop over the oracle."""

import math
import random
from fractions import Fraction

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from utils import oracle, samples
from utils.kernel_paths import get_gather_kernels, record_kernels

import torch_resize as tr

SCALES = [1, 1, 2, 2, 0.5, 0.3, 1.2, 1.7, 3, 5, 14, 40, -1, -2.5, -0.4, 0.02]


def draw_scales_and_offsets(rng, rows, lengths, size):
    """Draws scales and offsets. Most maps clamp at one end, and some clamp every output."""
    scales = [[rng.choice(SCALES) for _ in lengths] for _ in range(rows)]
    offsets = [
        [
            rng.choice([0.5, rng.uniform(-m, m), m / 2 - s * n / 2, m - 1 if s < 0 else 0, 2 * m])
            for s, n, m in zip(row, lengths, size, strict=True)
        ]
        for row in scales
    ]
    return torch.tensor(scales, dtype=torch.float64), torch.tensor(offsets, dtype=torch.float64)


def compute_padded_sources(n, m, scale, offset, rounding, has_fill):
    """Returns 1-based source indices. 0 and n + 1 denote out-of-range coordinates."""
    xs = ((torch.arange(m, dtype=torch.float64) - offset) / scale).tolist()
    margin = int(has_fill)
    rounded = (oracle.round_exactly(Fraction(x), rounding) for x in xs)
    return [min(max(j, -margin), n - 1 + margin) + 1 for j in rounded]


def compute_expected(x, grad, dims, scale, offset, rounding="round_prefer_ceil", fill=None):
    """Returns the expected output and input gradient of one sample."""
    maps, interior = {}, [slice(None)] * x.dim()
    for dim, s, o in zip(dims, scale.tolist(), offset.tolist(), strict=True):
        maps[dim] = compute_padded_sources(
            x.size(dim), grad.size(dim), s, o, rounding, fill is not None
        )
        interior[dim] = slice(1, -1)
    padded = x.new_full([n + 2 * (d in dims) for d, n in enumerate(x.shape)], fill or 0)
    padded[tuple(interior)] = x
    grad_input = oracle.gather_backward(grad, maps, [padded.size(dim) for dim in dims])
    return oracle.gather(padded, maps), grad_input[tuple(interior)]


def check_both_directions(
    rng, device, shape, dims, size, dtype, per_sample, fill, to_layout, **options
):
    resized = [size[dims.index(d)] if d in dims else n for d, n in enumerate(shape)]
    lengths = [shape[dim] for dim in dims]
    x, grad = (
        samples.make_random_integers(shape, dtype),
        samples.make_random_integers(resized, dtype),
    )
    scale, offset = draw_scales_and_offsets(rng, shape[0] if per_sample else 1, lengths, size)
    rounding = rng.choice(oracle.ROUNDINGS)
    if per_sample:
        sample_dims = [dim - 1 for dim in dims]
        sample_arguments = zip(x, grad, scale, offset, strict=True)
        pairs = [
            compute_expected(a, b, sample_dims, s, o, rounding, fill)
            for a, b, s, o in sample_arguments
        ]
        result, grad_input = (torch.stack(part) for part in zip(*pairs, strict=True))
    else:
        scale, offset = scale[0], offset[0]
        result, grad_input = compute_expected(x, grad, dims, scale, offset, rounding, fill)
    options |= {"scale_factor": scale.to(device), "offset": offset.to(device)}
    options |= {"dims": dims, "rounding": rounding, "fill": fill}
    for function, tensor, output_size, expected in (
        (tr.resize_nearest, x, size, result),
        (tr.resize_nearest_backward, grad, lengths, grad_input),
    ):
        if to_layout:
            assert torch.equal(function(to_layout(tensor), output_size, **options).cpu(), expected)
            continue
        order = samples.draw_axis_order(rng, len(shape))
        guarded = samples.GuardedBuffer(
            rng, expected.shape, dtype, device, rng.choice([order, order, None])
        )
        function(
            samples.copy_to_random_layout(rng, tensor, device, order),
            output_size,
            out=guarded.view,
            **options,
        )
        assert torch.equal(guarded.view.cpu(), expected)
        assert guarded.is_guard_intact()


@pytest.mark.sanitize
def test_random_maps_match_oracle(device, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        shape, resized, maps, _ = samples.draw_case(rng)
        per_sample = 0 not in maps and shape[0] <= 40
        dims, fill = list(maps), rng.choice([None, None, 0, 3])
        size, dtype = [resized[dim] for dim in dims], rng.choice(samples.SUMMABLE)
        options = {"grad_algorithm": rng.choice(["segmented"] * 5 + ["atomic"])}
        try:
            check_both_directions(
                rng, device, shape, dims, size, dtype, per_sample, fill, None, **options
            )
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("shape", "size", "channels_last"),
    [
        ((3, 5, 70, 90), (150, 171), False),
        ((2, 1, 40, 700), (90, 2500), False),
        ((2, 72, 30, 100), (70, 210), True),
        ((2, 19, 30, 100), (70, 210), True),
        ((2, 3, 12, 20, 30), (30, 41, 50), False),
        ((3, 500, 15), (31,), False),
        ((3, 2, 9000), (21_000,), False),
        ((2, 8, 3000), (5000,), True),
        ((1, 1, 20, 20), (700, 1200), False),
    ],
)
def test_segments_spanning_tiles_match_oracle(device, shape, size, channels_last):
    dims = list(range(2, len(shape)))
    for seed, dtype in enumerate([torch.float16, torch.float32, torch.float64, torch.int16] * 2):
        to_layout = lambda x: samples.to_device_and_layout(x, channels_last, device)  # noqa: E731
        with record_kernels() as log:
            fill = 1 if seed % 3 == 2 else None
            check_both_directions(
                random.Random(seed), device, shape, dims, size, dtype, True, fill, to_layout
            )
        assert device != "cuda" or get_gather_kernels(log) - {"gather_tiled", "gather_long"} == {
            "merge_path"
        }


@pytest.mark.parametrize(
    "hooks", [{"max_offset": 3000}, {"disabled": ["gather_tiled", "gather_backward_merge_path"]}]
)
def test_fallback_kernels_match_oracle(gpu, hooks):
    case = (7, 2, 20, 21), [2, 3], (30, 32), torch.float32
    with record_kernels(**hooks) as log:
        check_both_directions(random.Random(0), gpu, *case, True, 2, lambda x: x.to(gpu))
    assert (
        "sliced" in log
        if "max_offset" in hooks
        else get_gather_kernels(log) == {"gather_generic", "generic"}
    )


def test_batch_larger_than_grid_limit_is_supported(device):
    x = torch.arange(70_000 * 2.0, device=device).view(-1, 2)
    offset = (torch.arange(70_000, device=device) % 2 * 5.0)[:, None]
    options = {"scale_factor": 1, "offset": offset, "fill": -1}
    is_in_range = offset == 0
    assert torch.equal(tr.resize_nearest(x, [2], **options), torch.where(is_in_range, x, -1))
    assert torch.equal(tr.resize_nearest_backward(x, [2], **options), x * is_in_range)


@pytest.mark.sanitize
@pytest.mark.parametrize("fill", [None, 0])
def test_extreme_scale_and_offset_produce_in_bounds_indices(device, fill):
    extreme_values = [0.0, -0.0, math.nan, math.inf, -math.inf, 1e-300, -1e300, 2.0**31, 1.0, -3.0]
    scale, offset = torch.cartesian_prod(*[torch.tensor(extreme_values, dtype=torch.float64)] * 2).T
    options = {
        "scale_factor": scale[:, None].expand(-1, 2),
        "offset": offset[:, None].expand(-1, 2),
    }
    options = {name: values.to(device) for name, values in options.items()}
    x = torch.randint(1, 4, (100, 30, 40), device=device).double()
    y = tr.resize_nearest(x, (90, 70), fill=fill, **options)
    assert (fill is None) <= y.min() <= y.max() <= 3
    grad = torch.randint_like(y, 4)
    grad_input = tr.resize_nearest_backward(grad, (30, 40), fill=fill, **options)
    assert torch.equal((x * grad_input).sum((1, 2)), (y * grad).sum((1, 2)))


def test_fill_applies_with_scalar_scale_and_offset(device):
    x = torch.tensor([1, 2, 3], device=device)
    options = {"scale_factor": 2, "offset": 2.5}
    y = tr.resize_nearest(x, 10, fill=-1, **options)
    assert y.tolist() == [-1, -1, 1, 1, 2, 2, 3, 3, -1, -1]
    assert tr.nn.ResizeNearest(10, fill=0, **options)(x).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 0, 0]
    assert tr.resize_nearest_backward(y * 0 + 1, 3, fill=9, **options).tolist() == [2] * 3
    assert tr.resize_nearest(x, 5, scale_factor=1, fill=7).tolist() == [1, 2, 3, 7, 7]
    assert tr.resize_nearest(x, 5, align_corners=True, fill=7).tolist() == [1, 2, 2, 3, 3]
    out = torch.empty(4, dtype=torch.complex64, device=device).conj()
    tr.resize_nearest(x * 1j, 4, scale_factor=1, fill=5j, out=out)
    assert out.tolist() == [1j, 2j, 3j, 5j]


def make_transform_options(device, *batch):
    scale = torch.tensor([1.5, -1.0, 0.75, 2.0], device=device)[torch.randint(4, (*batch, 2))]
    return {
        "scale_factor": scale,
        "offset": torch.randint(-2, 5, (*batch, 2), device=device) + 0.25,
    }


@pytest.mark.parametrize("fill", [None, 0, 2.5])
def test_per_sample_maps_support_fused_ops_and_gradcheck(device, fill):
    x = torch.randint(9, (3, 2, 3, 4), device=device).double().requires_grad_()
    options = {"fill": fill, **make_transform_options(device, 3)}
    y = tr.resize_nearest(x, (5, 6), **options)
    assert torch.equal(tr.resize_add(x, y, **options), 2 * y)
    for dim in (0, 1):
        assert torch.equal(
            tr.resize_cat([x, x], (5, 6), dim=dim, **options), torch.cat([y, y], dim)
        )
    assert gradcheck(lambda x: tr.resize_nearest(x, (5, 6), **options), x, check_forward_ad=True)
    assert gradgradcheck(lambda x: tr.resize_nearest(x, 5, **options), x, fast_mode=True)


@pytest.mark.parametrize("rows", [(), (3,)], ids=["one_map", "per_sample"])
@pytest.mark.parametrize("in_dims", [(0, 0, 0), (None, 0, None), (1, None, None), (0, None, 0)])
def test_vmap_dispatches_one_batched_call(device, rows, in_dims):
    x = torch.randint(9, (2, 3, 2, 4, 5), device=device).float()
    scale, offset = (
        make_transform_options(device, 2, *rows)["scale_factor"],
        make_transform_options(device, 2)["offset"],
    )
    batches = [
        tensor[0] if dim is None else tensor.movedim(0, dim)
        for tensor, dim in zip((x, scale, offset), in_dims, strict=True)
    ]

    def add_source_indices(x, s, o):
        return x.sum() + tr.source_indices(4, 9, scale_factor=s[..., :1], offset=o[:1])

    def select_sample(k):
        return [b if d is None else b.select(d, k) for b, d in zip(batches, in_dims, strict=True)]

    for calls, run in [
        (1, lambda x, s, o: tr.resize_nearest(x, (6, 7), scale_factor=s, offset=o, fill=1)),
        (1, lambda x, s, o: tr.resize_nearest_backward(x, (6, 3), scale_factor=s, offset=o)),
        (1, lambda x, s, o: tr.resize_add(x[..., :2], x, scale_factor=s, offset=o)),
        (2, lambda x, s, o: tr.resize_cat([x, x[..., :2]], dim=0, scale_factor=s, offset=o)),
        (1, lambda x, s, o: tr.resize_cat([x, x[..., :2]], dim=3, scale_factor=s, offset=o)),
        (1, add_source_indices),
    ]:
        expected = [run(*select_sample(k)) for k in range(2)]
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            actual = torch.vmap(run, in_dims)(*batches)
        assert torch.equal(actual, torch.stack(expected))
        assert (
            sum(event.name.startswith("torch_resize::") for event in profile.events()) <= 1 + calls
        )


def test_compile_and_export_match_eager(device, compiler):
    class Model(torch.nn.Module):
        def forward(self, x, scale_factor, offset):
            return (
                tr.resize_nearest(x, (6, 7), scale_factor=scale_factor, offset=offset, fill=1) * 2
            )

    def make_inputs(batch):
        x = torch.randint(9, (batch, 3, 4, 5), device=device).float().requires_grad_()
        return x, *make_transform_options(device, batch).values()

    compiled = torch.compile(Model(), fullgraph=True, dynamic=True, backend=compiler)
    shapes = [{0: torch.export.Dim("batch")}] * 3
    exported = torch.export.export(Model(), make_inputs(8), dynamic_shapes=shapes).module()
    for batch in (8, 9, 11):
        inputs = make_inputs(batch)
        results = [run(*inputs) for run in (Model(), compiled, exported)]
        grads = [torch.autograd.grad(y.square().sum(), inputs[0])[0] for y in results]
        assert all(torch.equal(y, results[0]) for y in results)
        assert all(torch.equal(grad, grads[0]) for grad in grads)
    assert compiler.frame_count == 1


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, r"^scale_factor.*3 samples.*\[4, 2\]", {"scale_factor": torch.ones(4, 2)}),
        (ValueError, r"^offset.*3 samples.*\[1, 2\]", {"offset": torch.ones(1, 2)}),
        (ValueError, r"^offset.*2 resized axes.*\[3, 1\]", {"offset": torch.ones(3, 1)}),
        (ValueError, r"^offset.*\[3, 1, 2\]", {"offset": torch.ones(3, 1, 2)}),
        (ValueError, r"^offset.*axis 0 cannot", {"offset": torch.ones(3, 2), "dims": (0, 3)}),
        (TypeError, "^fill.*'a'", {"fill": "a"}),
        (ValueError, "convention.*fill=0", {"fill": 0, "convention": "torch"}),
    ],
)
def test_invalid_arguments_raise(resize, error, message, options):
    with pytest.raises(error, match=message):
        resize(torch.ones(3, 2, 4, 4), (5, 5), **options)


def test_empty_batch_returns_empty_output(device, resize):
    x = torch.ones(0, 2, 4, 4, device=device)
    assert resize(x, 5, **make_transform_options(device, 0)).shape == (0, 2, 5, 5)
