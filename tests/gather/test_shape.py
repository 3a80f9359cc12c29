"""Slices, block permutations, and autograd, compilation and errors of all shape operations."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import gradcheck, gradgradcheck

from torch_resize import shape
from torch_resize.compat import mps


def draw_slice(rng):
    lengths = [rng.randint(1, 6) for _ in range(rng.randint(1, 4))]
    count = rng.randint(1, len(lengths))
    bounds = [[rng.randint(-8, 8) for _ in range(count)] for _ in range(2)]
    bounds.append([rng.choice([1, 1, 2, -1, -2, -3]) for _ in range(count)])
    masks = {name: rng.randrange(2**count) for name in ("start_mask", "end_mask")}
    masks["squeeze_mask"], index = 0, []
    for d, (start, end, step) in enumerate(zip(*bounds, strict=True)):
        if step > 0 and -lengths[d] <= start < lengths[d] and rng.random() < 0.4:
            masks["squeeze_mask"] |= 1 << d
            index.append(start)
        else:
            no_start, no_end = masks["start_mask"] >> d & 1, masks["end_mask"] >> d & 1
            index.append(slice(None if no_start else start, None if no_end else end, step))
    return torch.randn(lengths), bounds, masks, tuple(index)


def test_slices_match_numpy(device, seeds):
    for seed in seeds:
        x, bounds, masks, index = draw_slice(random.Random(seed))
        actual = shape.strided_slice(x.to(device), *bounds, **masks)
        assert np.array_equal(actual.cpu(), x.numpy()[index]), seed
        update = torch.randn_like(actual)
        for base, result in (
            (x.numpy().copy(), shape.slice_update(x.to(device), update, *bounds, **masks)),
            (np.zeros(x.shape), shape.slice_gradient(update, x.shape, *bounds, **masks)),
        ):
            base[index] = update.cpu().numpy()
            assert np.array_equal(result.cpu(), base), seed


def test_slices_match_tensorflow(seeds):
    tf = pytest.importorskip("tensorflow")
    for seed in seeds:
        x, bounds, masks, _ = draw_slice(random.Random(seed))
        reference = {"begin_mask": masks["start_mask"], "end_mask": masks["end_mask"]}
        expected = tf.strided_slice(
            x.numpy(), *bounds, shrink_axis_mask=masks["squeeze_mask"], **reference
        )
        assert np.array_equal(shape.strided_slice(x, *bounds, **masks), expected), seed


def test_space_to_batch_and_inverse_match_reference(device):
    for seed in range(100):
        rng = random.Random(seed)
        rank, pixel_shuffle_order = rng.randint(2, 5), rng.random() < 0.5
        batch_dim, *dims = rng.sample(range(rank), rng.randint(2, rank))
        blocks, lengths = (
            [rng.randint(1, 3) for _ in dims],
            [rng.randint(1, 3) for _ in range(rank)],
        )
        for dim, block in zip(dims, blocks, strict=True):
            lengths[dim] *= block
        x, phases = torch.randn(lengths, device=device), []
        for phase in np.ndindex(*blocks):
            index = [slice(None)] * rank
            for dim, start, block in zip(dims, phase, blocks, strict=True):
                index[dim] = slice(start, None, block)
            phases.append(x[tuple(index)])
        expected = torch.stack(phases, batch_dim + pixel_shuffle_order).flatten(
            batch_dim, batch_dim + 1
        )
        options = {"batch_dim": batch_dim, "pixel_shuffle_order": pixel_shuffle_order}
        assert torch.equal(shape.space_to_batch(x, dims, blocks, **options), expected)
        assert torch.equal(shape.batch_to_space(expected, dims, blocks, **options), x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_pixel_shuffle_order_matches_pytorch(device, dtype):
    x = torch.randint(99, (2, 18, 3, 6), device=device).to(dtype)
    assert torch.equal(shape.depth_to_space(x, 3, pixel_shuffle_order=True), F.pixel_shuffle(x, 3))
    assert torch.equal(
        shape.space_to_depth(x, 3, pixel_shuffle_order=True), F.pixel_unshuffle(x, 3)
    )


def test_block_permutations_match_tensorflow():
    tf, x = pytest.importorskip("tensorflow"), torch.randn(6, 4, 6, 8)
    nhwc, zero_padding = {"height_dim": 1, "width_dim": 2, "depth_dim": 3}, [[0, 0]] * 2
    for actual, expected in (
        (shape.space_to_depth(x, 2, **nhwc), tf.nn.space_to_depth(x.numpy(), 2)),
        (shape.depth_to_space(x, 2, **nhwc), tf.nn.depth_to_space(x.numpy(), 2)),
        (
            shape.space_to_batch(x, [1, 2], [2, 3]),
            tf.space_to_batch_nd(x.numpy(), [2, 3], zero_padding),
        ),
        (
            shape.batch_to_space(x, [1, 2], [3, 1]),
            tf.batch_to_space(x.numpy(), [3, 1], zero_padding),
        ),
    ):
        assert np.array_equal(actual, expected)


T = torch.tensor
# Pairs of a torch_resize call and its NumPy equivalent, for a 2x1x3x4 tensor.
NUMPY_EQUIVALENTS = [
    (lambda x: mps.broadcast(x, T([5, 2, 6, 3, 4])), lambda a: np.broadcast_to(a, (5, 2, 6, 3, 4))),
    (lambda x: mps.cast(x * 9, torch.int8), lambda a: (a * 9).astype(np.int8)),
    (
        lambda x: mps.reinterpret_cast(x.mT, torch.uint8),
        lambda a: a.swapaxes(2, 3).copy().view(np.uint8),
    ),
    (
        lambda x: mps.reinterpret_cast(x[..., 1:3], torch.int64),
        lambda a: a[..., 1:3].copy().view(np.int64),
    ),
    (
        lambda x: mps.coordinate_along_axis(T([-2]), mps.shape_of(x)),
        lambda a: np.indices(a.shape, np.int32)[2],
    ),
    (lambda x: mps.expand_dims(x, T([-1, 0, 2])), lambda a: np.expand_dims(a, (-1, 0, 2))),
    (lambda x: mps.flatten_2d(x, 0), lambda a: a.reshape(1, 24)),
    (lambda x: mps.flatten_2d(x, T(3)), lambda a: a.reshape(6, 4)),
    (lambda x: mps.flatten_2d(x, 4), lambda a: a.reshape(24, 1)),
    (lambda x: mps.reshape(x.mT, T([-1, 8])), lambda a: a.swapaxes(2, 3).reshape(3, 8)),
    (mps.shape_of, lambda a: np.array(a.shape, np.int32)),
    (lambda x: mps.slice(x, 3, -3, 2), lambda a: a[..., 1:3]),
    (lambda x: mps.slice(x, dimension=T([2]), start=1, length=2), lambda a: a[:, :, 1:]),
    (
        lambda x: mps.slice(x, T([1, 0, 1, 2]), T([1, 1, -1, 2]), squeeze_mask=1),
        lambda a: a[1, :, 1:, 2:],
    ),
    (lambda x: mps.split(x, T([1, 3]), -1)[1], lambda a: a[..., 1:]),
    (lambda x: mps.split(x, 3, T(2))[2], lambda a: a[:, :, 2:]),
    (mps.squeeze, np.squeeze),
    (lambda x: mps.squeeze(x[:1], T([1])), lambda a: a[:1, 0]),
    (lambda x: mps.squeeze(x, []), lambda a: a),
    (lambda x: mps.stack([x, -x], -1), lambda a: np.stack([a, -a], -1)),
    (lambda x: mps.transpose(x, 0, -1), lambda a: a.swapaxes(0, -1)),
    (lambda x: mps.transpose(x, T([2, 0, 3, 1])), lambda a: a.transpose(2, 0, 3, 1)),
    (lambda x: mps.concat([x, x[..., :1]], T([-1])), lambda a: np.concatenate([a, a[..., :1]], -1)),
    (lambda x: mps.concat([x, x], 2, interleave=True), lambda a: a.repeat(2, 2)),
    (
        lambda x: mps.pad(x, T([0, 1, 0, 0]), T([0, 0, 2, 0])),
        lambda a: np.pad(a, [(0, 0), (1, 0), (0, 2), (0, 0)]),
    ),
    (lambda x: mps.strided_slice(x, [0], [2**63 - 1]), lambda a: a),
]


@pytest.mark.parametrize(
    ("actual_fn", "numpy_equivalent"), NUMPY_EQUIVALENTS, ids=range(len(NUMPY_EQUIVALENTS))
)
def test_mps_shape_ops_match_numpy(device, actual_fn, numpy_equivalent):
    x = torch.randn(2, 1, 3, 4)
    actual, expected = actual_fn(x.to(device)).cpu().numpy(), numpy_equivalent(x.numpy())
    assert actual.dtype == expected.dtype
    assert np.array_equal(actual, expected)


def test_mps_exports_every_shape_op():
    assert all(getattr(mps, name) is getattr(shape, name) for name in shape.__all__)


PAD_MODES = list(shape.PadMode)


def apply_all_shape_ops(x):
    """`x` must have an even height and width, and 4 channels."""
    left, right = [0, 0, 7, -1], [0, 0, 1, 2]
    padded = [shape.pad(x, left, right, mode, 1.5) for mode in PAD_MODES]
    reversed_bounds = ([0, 3, -1], [0, 0, 0], [1, -2, -1])
    sliced = shape.strided_slice(x, *reversed_bounds, end_mask=5)
    results = [
        *padded,
        shape.pad_gradient(padded[1], x.shape, left, right, "anti_periodic"),
        shape.tile_gradient(shape.tile(x, [2, 1, 1, 3]), x.shape, [2, 1, 1, 3]),
        shape.slice_update(x, 2 * sliced, *reversed_bounds, end_mask=5),
        shape.slice_gradient(sliced, x.shape, *reversed_bounds, end_mask=5),
        shape.depth_to_space(shape.space_to_depth(x, 2), 2, pixel_shuffle_order=True),
        shape.batch_to_space(shape.space_to_batch(x, [3], [2]), [2], [2]),
        shape.concat([x, shape.reverse(x)], 3, interleave=True),
        mps.stack(mps.split(mps.transpose(x, 1, 3), 2, 3), 0),
        mps.flatten_2d(mps.broadcast(mps.expand_dims(x, 0), [2, *x.shape]), 2),
        mps.reshape(mps.squeeze(mps.slice(x, 1, 2, 1), 1), [-1, 2]),
        x * mps.coordinate_along_axis(2, x.shape, device=x.device),
        mps.reinterpret_cast(mps.cast(x.detach(), torch.int16), torch.uint8),
    ]
    return torch.cat([result.flatten() for result in results])


def test_shape_ops_pass_gradcheck(device):
    x = (torch.rand(1, 4, 2, 4, device=device).double() / 2).requires_grad_()
    assert gradcheck(apply_all_shape_ops, x, check_forward_ad=True)
    assert gradgradcheck(apply_all_shape_ops, x, fast_mode=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_shape_ops_compile_with_fullgraph(device, compiler, dynamic):
    compiled = torch.compile(
        apply_all_shape_ops,
        fullgraph=True,
        dynamic=dynamic,
        backend="aot_eager" if dynamic else compiler,
    )
    for lengths in [(2, 4, 6, 8), (3, 4, 10, 6)][: 1 + dynamic]:
        x = torch.randint(9, lengths, device=device).float().requires_grad_()
        actual, expected = compiled(x), apply_all_shape_ops(x)
        assert torch.equal(actual, expected)
        assert torch.equal(
            *(torch.autograd.grad(y.square().sum(), x)[0] for y in (actual, expected))
        )


@pytest.mark.usefixtures("compiler")
def test_compiled_reinterpret_cast_supports_input_views():
    def reinterpret_row(x):
        return mps.reinterpret_cast(x[1:2], torch.int16)

    x = torch.arange(16.0).view(4, 4)
    compiled = torch.compile(reinterpret_row, fullgraph=True, dynamic=True, backend="aot_eager")
    assert compiled(x).view(torch.float32).tolist() == [[4, 5, 6, 7]]
    for view in (x[1:2, 1], x.T[:1, 1:2], x[:1].T, x[:0, 1]):
        assert mps.reinterpret_cast(view, torch.uint8).numpy().tobytes() == view.numpy().tobytes()


@pytest.mark.usefixtures("compiler")
def test_compiled_pad_reads_value_on_each_call():
    compiled = torch.compile(shape.pad, fullgraph=True, dynamic=True, backend="aot_eager")
    for value in (3, 4, 0.5, 1.5):
        assert compiled(torch.ones(2), 1, 0, value=value).tolist() == [value, 1, 1]


@pytest.mark.parametrize(
    ("error", "message", "run"),
    [
        (ValueError, r"left.*\[1\]", lambda x: shape.pad(x, [1], [1, 1])),
        (ValueError, "left and right.*-9", lambda x: shape.pad(x, [0, -9], [0, 0])),
        (TypeError, r"right.*0\.5", lambda x: shape.pad(x, 1, 0.5)),
        (ValueError, "mode.*wrap", lambda x: shape.pad(x, 1, 1, "wrap")),
        (TypeError, "anti_periodic.*uint8", lambda x: shape.pad(x.byte(), 1, 1, "anti_periodic")),
        (TypeError, "anti_periodic.*bool", lambda x: shape.pad(x.bool(), 1, 1, "anti_periodic")),
        (ValueError, "reflect.*empty", lambda x: shape.pad(x[:0], 1, 1, "reflect")),
        (ValueError, "value.*300", lambda x: shape.pad(x.byte(), 1, 1, value=300)),
        (TypeError, "value.*'a'", lambda x: shape.pad(x, 1, 1, value="a")),
        (ValueError, r"grad.*\(6, 8\).*\(4, 6\)", lambda x: shape.pad_gradient(x, x.shape, 1, 1)),
        (ValueError, "multipliers.*-1", lambda x: shape.tile(x, [1, -1])),
        (ValueError, "multipliers.*2147483648", lambda x: shape.tile(x, [1, 2**31])),
        (ValueError, r"dims.*\[0, -2\]", lambda x: shape.reverse(x, [0, -2])),
        (ValueError, r"strides.*\[0\]", lambda x: shape.strided_slice(x, [0], [1], [0])),
        (ValueError, "starts, ends", lambda x: shape.strided_slice(x, [0], [1, 1])),
        (IndexError, "starts.*4", lambda x: shape.strided_slice(x, [4], [5], squeeze_mask=1)),
        (ValueError, "end_mask.*4", lambda x: shape.strided_slice(x, [0], [1], end_mask=4)),
        (ValueError, r"update.*\(1, 6\)", lambda x: shape.slice_update(x, x[:1], [0], [2])),
        (TypeError, "update.*int64", lambda x: shape.slice_update(x, x.long(), [0], [4])),
        (ValueError, r"block_size.*\(1, 4, 6\)", lambda x: shape.space_to_depth(x[None], 4)),
        (ValueError, "block_sizes.*0", lambda x: shape.space_to_batch(x, [1], [0])),
        (ValueError, "batch_dim.*repeat", lambda x: shape.batch_to_space(x, [0], [2])),
        (IndexError, "depth_dim", lambda x: shape.depth_to_space(x, 2)),
        (TypeError, "dtype.*int64", lambda x: shape.concat([x, x.long()], 0)),
        (
            ValueError,
            r"tensors\[1\].*\(1, 6\)",
            lambda x: shape.concat([x, x[:1]], 0, interleave=True),
        ),
        (ValueError, r"shape \[4, 7\]", lambda x: mps.broadcast(x, [4, 7])),
        (ValueError, "complex128.*bytes", lambda x: mps.reinterpret_cast(x, torch.complex128)),
        (ValueError, r"shape.*\[5, -1\]", lambda x: mps.reshape(x, [5, -1])),
        (IndexError, "start 3 and length 2", lambda x: mps.slice(x, 0, 3, 2)),
        (TypeError, "slice takes.*dimension", lambda x: mps.slice(x, 1, 2, dimension=0)),
        (TypeError, "slice takes.*start", lambda x: mps.slice(x, [1, 1], start=[0, 2])),
        (ValueError, r"size.*\[2, 2\]", lambda x: mps.slice(x, [0, 0], [2, 2], squeeze_mask=1)),
        (ValueError, "splits.*3", lambda x: mps.split(x, 3, 0)),
        (ValueError, r"axes \[0\]", lambda x: mps.squeeze(x, 0)),
        (ValueError, r"permutation.*\[1\]", lambda x: mps.transpose(x, [1])),
    ],
)
def test_invalid_arguments_raise(error, message, run):
    with pytest.raises(error, match=message):
        run(torch.ones(4, 6))
