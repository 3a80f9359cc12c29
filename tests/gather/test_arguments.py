"""Accepted arguments, output properties and argument errors."""

import itertools
import random
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch
from utils.kernel_paths import record_kernels

import torch_resize as tr


@pytest.mark.parametrize(
    ("shape", "size", "options", "expected"),
    [
        ((4,), 6, {}, (6,)),
        ((4, 5), 6, {}, (6, 6)),
        ((2, 3, 4, 5), 6, {}, (2, 3, 6, 6)),
        ((2, 3, 4, 5, 2), None, {"scale_factor": 2}, (2, 3, 8, 10, 4)),
        ((2, 3, 4, 5), [6], {}, (2, 3, 4, 6)),
        ((3, 4, 5), None, {"scale_factor": (2, 0.5)}, (3, 8, 2)),
        ((3, 4, 5), 7, {"scale_factor": (2, 0.5)}, (3, 7, 7)),
        ((3, 4, 5), 7, {"layout": "ncw"}, (3, 4, 7)),
        ((3, 4, 5), 7, {"layout": "NWC"}, (3, 7, 5)),
        ((3, 4, 5), 7, {"layout": "DHW"}, (7, 7, 7)),
        ((2, 3, 4, 5), (6, 7, 8), {"layout": "CDHW"}, (2, 6, 7, 8)),
        ((2, 3, 4, 5), (6, 7), {"dims": (-1, 0)}, (7, 3, 4, 6)),
        ((2, 3, 4), 6, {"dims": 1}, (2, 6, 4)),
        ((0, 3, 4, 5), 6, {}, (0, 3, 6, 6)),
        ((2,) * 8, 3, {"dims": range(8)}, (3,) * 8),
    ],
)
def test_size_layout_and_dims_select_resized_axes(device, shape, size, options, expected):
    assert tr.resize_nearest(torch.zeros(shape, device=device), size, **options).shape == expected


def test_enum_values_match_mpsgraph():
    layouts = "NCHW NHWC OIHW HWIO CHW HWC HW NCDHW NDHWC OIDHW DHWIO"
    assert [tr.Layout(k).name for k in range(11)] == layouts.split()
    for layout in tr.Layout:
        actual = tr.resize_nearest(torch.zeros([2] * len(layout.name)), 3, layout=layout)
        assert list(actual.shape) == [3 if letter in "DHW" else 2 for letter in layout.name]
    roundings = "round_prefer_ceil round_prefer_floor ceil floor round_to_even round_to_odd"
    for value, name in enumerate(roundings.split()):
        assert tr.Rounding[name] == tr.Rounding[name.upper()] == value
        by_name = tr.source_indices(9, 12, rounding=name, center_result=False)
        assert by_name.equal(
            tr.source_indices(9, 12, rounding=tr.Rounding(value), center_result=False)
        )


@pytest.mark.parametrize(
    "size",
    [
        [6, 7],
        torch.Size([6, 7]),
        (np.int64(6), np.uint8(7)),
        np.array([6, 7]),
        torch.tensor([6, 7], dtype=torch.int32),
        (torch.tensor(6), 7),
    ],
)
def test_size_accepts_sequences_arrays_and_tensors(size):
    assert tr.resize_nearest(torch.zeros(2, 3, 4), size).shape == (2, 6, 7)


def test_output_preserves_memory_order(device, resize):
    for order in itertools.permutations(range(4)):
        x = torch.empty_permuted((2, 3, 4, 5), order, device=device).zero_()
        expected = torch.empty_permuted((2, 3, 6, 7), order).stride()
        assert resize(x, (6, 7)).stride() == expected
        assert resize(x[:, :, :, 1:], (6, 7)).stride() == expected
    for shape in [(2, 3, 1, 1), (1, 3, 1, 4), (1, 3, 4, 1), (2, 1, 4, 4), (2, 3, 1, 1, 1)]:
        channels_last_format = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        for memory_format in (torch.contiguous_format, channels_last_format):
            actual = resize(
                torch.empty(shape, device=device, memory_format=memory_format).zero_(), 5
            )
            assert (
                actual.stride() == torch.empty(actual.shape, memory_format=memory_format).stride()
            )
    column = torch.zeros(2, 7, 8, device=device).mT.unsqueeze(-1)
    assert resize(column, 5).is_contiguous(memory_format=torch.channels_last)
    assert resize(column.unsqueeze(-1), 5).is_contiguous(memory_format=torch.channels_last_3d)


def test_option_cache_does_not_bypass_type_checks():
    x = torch.zeros(4, 4)
    for name, valid, invalid in (
        ("dims", (1,), (1.0,)),
        ("dims", 1, True),
        ("scale_factor", (1, 1), (True, 1)),
        ("center_result", True, 1),
        ("rounding", 1, 1.0),
    ):
        tr.resize_nearest(x, 3, **{name: valid})
        with pytest.raises(TypeError, match=name):
            tr.resize_nearest(x, 3, **{name: invalid})


def test_mutable_options_are_read_on_each_call():
    x, factors, dims = torch.zeros(4, 100), [0.29], torch.tensor([1])
    for scale, length in ((0.29, 29), (Fraction(0.29), 28), (0.29, 29), (2, 200)):
        factors[0] = scale
        assert tr.resize_nearest(x, scale_factor=factors).shape == (4, length)
    assert tr.resize_nearest(x, 3, dims=dims).shape == (4, 3)
    assert tr.resize_nearest(x, 3, dims=dims.zero_()).shape == (3, 100)


def test_results_are_correct_after_option_cache_eviction():
    """Uses more than _CACHE_CAPACITY option sets, with floats whose ids Python reuses."""
    x = torch.arange(8)
    for doubled_scale in (*range(1, 600), *range(1, 600)):
        actual = tr.resize_nearest(
            x, scale_factor=doubled_scale / 2, center_result=False, rounding="floor"
        )
        assert torch.equal(actual, 2 * torch.arange(4 * doubled_scale) // doubled_scale)


def test_output_does_not_alias_input():
    x = torch.ones(3, 3)
    assert tr.resize_nearest(x, 3).data_ptr() != x.data_ptr()


INVALID_ARGUMENTS = [
    (ValueError, "size or scale_factor", {"size": None}),
    (ValueError, r"size.*\b0\b", {"size": (0, 4)}),
    (ValueError, "size.*-3", {"size": -3}),
    (ValueError, "size.*2147483648", {"size": (2**31, 1)}),
    (ValueError, f"size.*{2**70}", {"size": 2**70}),
    (ValueError, "size.*5", {"size": (1,) * 5}),
    (ValueError, "size.*0", {"size": ()}),
    (ValueError, r"size.*\(8, 8, 8\)", {"size": (8, 8, 8), "layout": "NCHW"}),
    (TypeError, "size.*2.5", {"size": 2.5}),
    (TypeError, "size.*True", {"size": (True, 8)}),
    (TypeError, "size.*'8'", {"size": "8"}),
    (TypeError, r"size.*\[8, 8\]", {"size": [[8, 8]]}),
    (TypeError, "size.*float32", {"size": torch.tensor([8.0, 8.0])}),
    (ValueError, "scale_factor.*-2", {"scale_factor": -2}),
    (ValueError, r"scale_factor.*0\.0", {"scale_factor": 0.0}),
    (ValueError, "scale_factor.*nan", {"scale_factor": float("nan")}),
    (ValueError, "scale_factor.*1e-30", {"scale_factor": 1e-30}),
    (ValueError, "scale_factor.*0.01", {"size": None, "scale_factor": 0.01}),
    (ValueError, "scale_factor.*2, 2, 2", {"scale_factor": (2, 2, 2)}),
    (ValueError, r"scale_factor.*\[3\]", {"scale_factor": torch.ones(3)}),
    (ValueError, "size is required", {"size": None, "scale_factor": torch.ones(2)}),
    (TypeError, "scale_factor.*'2'", {"scale_factor": "2"}),
    (TypeError, "scale_factor.*True", {"scale_factor": True}),
    (TypeError, "scale_factor.*complex", {"scale_factor": torch.ones(2) * 1j}),
    (ValueError, "offset.*inf", {"offset": float("inf")}),
    (ValueError, r"offset.*2\^60", {"offset": Fraction(2**80 + 1, 2**80)}),
    (ValueError, "offset.*align_corners.*0.5", {"offset": 0.5, "align_corners": True}),
    (ValueError, "layout.*XYZW", {"layout": "XYZW"}),
    (ValueError, "layout.*NCHH", {"layout": "NCHH"}),
    (ValueError, "layout.*HWC.*4", {"layout": "HWC"}),
    (ValueError, "layout.*11", {"layout": 11}),
    (TypeError, "layout.*1.5", {"layout": 1.5}),
    (ValueError, "layout or dims", {"layout": "NCHW", "dims": (2, 3)}),
    (IndexError, r"dims.*\(2, 4\)", {"dims": (2, 4)}),
    (ValueError, r"dims.*\(3, -1\)", {"dims": (3, -1)}),
    (ValueError, r"dims.*\(\)", {"dims": ()}),
    (ValueError, "rounding.*nearest", {"rounding": "nearest"}),
    (ValueError, "rounding.*6", {"rounding": 6}),
    (TypeError, "rounding.*None", {"rounding": None}),
    (TypeError, "center_result.*'no'", {"center_result": "no"}),
    (TypeError, "align_corners.*None", {"align_corners": None}),
    (ValueError, "grad_algorithm.*fast", {"grad_algorithm": "fast"}),
]


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    INVALID_ARGUMENTS,
    ids=[entry[1] for entry in INVALID_ARGUMENTS],
)
def test_invalid_arguments_do_not_modify_out(device, error, message, arguments):
    out = torch.full((2, 3, 8, 8), 7.0, device=device)
    with pytest.raises(error, match=message):
        tr.resize_nearest(
            torch.ones(2, 3, 4, 4, device=device), **{"size": (8, 8), **arguments}, out=out
        )
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("error", "message", "factory"),
    [
        (TypeError, "input.*list", lambda: [1.0, 2.0]),
        (ValueError, "input.*0", lambda: torch.tensor(1.0)),
        (ValueError, "input.*9", lambda: torch.ones([1] * 9)),
        (ValueError, r"input.*\[3, 0\]", lambda: torch.ones(3, 0)),
        (TypeError, "input.*Sparse", lambda: torch.eye(3).to_sparse()),
        (
            TypeError,
            "input.*nested",
            lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged),
        ),
    ],
)
def test_invalid_input_raises(error, message, factory):
    with pytest.raises(error, match=message):
        tr.resize_nearest(factory(), 4)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float8_e5m2, torch.uint16])
def test_backward_raises_on_unsupported_dtype(device, dtype):
    with pytest.raises(TypeError, match=f"grad_output.*got {str(dtype)[6:]}"):
        tr.resize_nearest_backward(torch.empty(4, dtype=dtype, device=device), 2)


def test_scale_accepts_fraction_of_numpy_integers():
    for integer_type in (np.int32, np.int64):
        assert (
            len(
                tr.resize_nearest(
                    torch.ones(10), scale_factor=Fraction(integer_type(6), integer_type(5))
                )
            )
            == 12
        )


def test_invalid_out_raises(device, resize):
    guarded = torch.ones(8, 16, device=device)
    x = guarded[:4, :4]
    for error, message, out in [
        (TypeError, "out.*ndarray", np.ones((8, 8))),
        (TypeError, "out.*double", guarded.new_ones(8, 8).double()),
        (ValueError, r"out.*\[8, 8\].*\[8, 7\]", guarded.new_ones(8, 7)),
        (ValueError, "out.*meta", torch.empty(8, 8, device="meta")),
        (ValueError, "out must not overlap itself", guarded.new_ones(8).expand(8, 8)),
        (ValueError, "out must not overlap itself", guarded.new_ones(15).unfold(0, 8, 1)),
        (ValueError, "out must not overlap (input|grad_output)", guarded[:, 3:11]),
        (RuntimeError, "out.*differentiation", guarded.new_ones(8, 8).requires_grad_()),
    ]:
        with pytest.raises(error, match=message):
            resize(x, 8, out=out)
    with pytest.raises(RuntimeError, match=r"out.*differentiation"):
        resize(x.clone().requires_grad_(), 8, out=guarded[:, 8:])
    assert (guarded == 1).all()


@pytest.mark.parametrize("name", ["scale_factor", "offset"])
@torch.no_grad()
def test_out_overlapping_scale_or_offset_raises(device, resize, name):
    out = torch.ones(8, dtype=torch.float64, device=device)
    with pytest.raises(ValueError, match=f"out must not overlap {name}"):
        resize(out[:4].clone(), 8, out=out, **{name: out[:1]})
    assert (out == 1).all()


def test_out_raises_only_if_memory_overlaps():
    rng, outcomes = random.Random(0), set()
    buffer, addresses = torch.zeros(200), torch.arange(200)
    for _ in range(1500):
        views = [
            (
                [rng.randint(1, 4) for _ in range(3)],
                [rng.randint(1, 15) for _ in range(3)],
                rng.randrange(40),
            )
            for _ in range(2)
        ]
        read, written = (addresses.as_strided(*view).flatten().tolist() for view in views)
        overlaps = len(set(written)) < len(written) or bool(set(read) & set(written))
        x, out = (buffer.as_strided(*view) for view in views)
        outcomes.add(overlaps)
        if overlaps:
            with pytest.raises(ValueError, match="overlap"):
                tr.resize_nearest(x, out.shape, out=out)
        else:
            buffer.copy_(addresses)
            assert torch.equal(
                tr.resize_nearest(x, out.shape, out=out), tr.resize_nearest(x, out.shape)
            )
    assert outcomes == {True, False}


def test_out_increments_version_counter():
    weight, out = torch.ones(4, requires_grad=True), torch.ones(4)
    loss = (weight * out).sum()
    tr.resize_nearest(torch.zeros(2), 4, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_materializes_lazy_clone(device, resize):
    original = torch.zeros(4, device=device)
    clone = original._lazy_clone()
    resize(torch.ones(4, device=device), 4, out=clone)
    assert (original.tolist(), clone.tolist()) == ([0] * 4, [1] * 4)


def test_overlap_search_limit_is_treated_as_overlap():
    """The views are disjoint (even and odd addresses), but the overlap search reaches its limit."""
    buffer = torch.zeros(2**23, dtype=torch.uint8)
    x = buffer.as_strided([40] * 6, [20_002, 20_014, 20_022, 20_038, 20_042, 20_066], 1)
    out = buffer.as_strided([8] * 6, [2 * 9**k for k in range(6)], 2**21)
    with pytest.raises(ValueError, match="out must not overlap input"):
        tr.resize_nearest(x, out.shape, out=out)


@pytest.mark.parametrize(
    ("uses_fast_path", "run"),
    [
        (True, lambda x: tr.resize_nearest(x, (6, 7))),
        (True, lambda x: tr.resize_nearest(x, scale_factor=1.5, convention="pillow")),
        (True, lambda x: tr.interpolate(x, size=9, mode="nearest-exact")),
        (True, tr.nn.Upsample(scale_factor=2)),
        (True, tr.nn.ResizeNearest(8)),
        (True, lambda x: tr.resize(x.byte(), 8)),
        (True, lambda x: tr.resize(x, 8, out=torch.empty(1, 2, 8, 8))),
        (True, lambda x: tr.resize_nearest(x, 8, out=torch.empty(1, 2, 8, 8))),
        (False, lambda x: tr.resize_nearest(x, scale_factor=[2, 2])),
        (False, lambda x: tr.resize_nearest(x[..., 1:], 8)),
    ],
)
def test_simple_calls_use_fast_path(uses_fast_path, run):
    with record_kernels() as log:
        run(torch.ones(1, 2, 4, 5))
    assert ("fast_path" in log) == uses_fast_path


@pytest.mark.parametrize("function", [tr.resize, tr.resize_nearest])
@pytest.mark.parametrize("arguments", [(8, "cubic"), (None, 2.0)])
def test_positional_keyword_only_argument_raises_for_any_strides(function, arguments):
    x = torch.ones(1, 1, 4, 6)
    for view in (x, x[..., ::2]):
        with pytest.raises(TypeError, match="positional"):
            function(view, *arguments)


@pytest.mark.parametrize(
    ("module", "keywords", "message"),
    [
        (tr.nn.Resize, {"size": 4, "mode": "bogus"}, "mode.*bogus"),
        (tr.nn.Resize, {"size": 4, "mode": "bogus", "layout": "HWC"}, "mode.*bogus"),
        (tr.nn.Resize, {"size": 4, "layout": "XYZ"}, "layout.*XYZ"),
        (tr.nn.Resize, {"size": (4, 4, 4), "layout": "NCHW"}, r"size.*\(4, 4, 4\)"),
        (tr.nn.Resize, {"size": 0}, "size.*got 0"),
        (tr.nn.Resize, {"size": 4, "fill": "red"}, "fill.*red"),
        (tr.nn.Resize, {"size": 4, "convention": "pillow", "edge": "renormalize"}, "edge"),
        (tr.nn.ResizeNearest, {"scale_factor": -1}, "scale_factor.*-1"),
        (tr.nn.ResizeNearest, {"size": 4, "rounding": "up"}, "rounding.*up"),
        (tr.nn.ResizeCrossEntropyLoss, {"mode": "bogus"}, "mode.*bogus"),
        (tr.nn.ResizeCrossEntropyLoss, {"reduction": "max"}, "reduction.*max"),
        (tr.nn.ResizeCrossEntropyLoss, {"label_smoothing": 2}, "label_smoothing.*2"),
        (tr.nn.ResizeCrossEntropyLoss, {"weight": torch.ones(2, 2)}, r"weight.*\(2, 2\)"),
        (tr.nn.ResizeDiceLoss, {"activation": "relu"}, "activation.*relu"),
        (tr.nn.ResizeBCEWithLogitsLoss, {"alpha": 2}, "alpha.*2"),
        (partial(tr.nn.UpsampleConv2d, 1, 1, 3), {"padding": -1}, "padding.*-1"),
    ],
)
def test_module_constructor_validates_arguments(module, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        module(**keywords)


def test_module_accepts_dims_that_are_distinct_only_at_low_rank():
    assert tr.nn.Resize(3, dims=(3, -5))(torch.ones(1, 1, 1, 1, 1)).shape == (3, 1, 1, 3, 1)


@pytest.mark.parametrize(
    "function", [tr.resize_argmax, lambda x, *a, **k: tr.resize_cat([x], *a, **k)]
)
def test_default_dim_on_resized_axis_raises(function):
    x = torch.rand(19, 16, 16)
    with pytest.raises(ValueError, match=r"^dim must be specified.*\[1, 2\]"):
        function(x, (90, 130))
    assert function(x, (90, 130), dim=0).shape[-2:] == (90, 130)
    assert function(x, (90, 130), dim=1).shape[0] == 19
