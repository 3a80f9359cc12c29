"""The resize under MPSGraph's and TensorFlow's signatures."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from utils import oracle

import torch_resize as tr
from torch_resize.compat import mps, tf


def check_both_directions(x, size, maps, **overload_arguments):
    y = mps.resize_nearest(x, size, **overload_arguments)
    assert torch.equal(y, oracle.gather(x, maps))
    grad = torch.randint_like(y, -4, 5)
    expected = oracle.gather_backward(grad, maps, [x.size(dim) for dim in maps])
    assert torch.equal(
        mps.resize_nearest_with_gradient(grad, x, **overload_arguments).cpu(), expected
    )


@pytest.mark.parametrize("flags", oracle.FLAGS)
def test_mps_flags_overload_matches_oracle(device, flags):
    maps = {
        1: oracle.compute_sources(5, 8, "floor", **flags),
        2: oracle.compute_sources(7, 3, "floor", **flags),
    }
    x = torch.randn(2, 5, 7, 3, device=device)
    mode = tr.Rounding.floor
    check_both_directions(
        x, (8, 3), maps, nearest_rounding_mode=mode, layout=tr.Layout.NHWC, **flags
    )


@pytest.mark.parametrize("container_type", [list, np.array, torch.tensor])
def test_mps_scale_offset_overload_matches_oracle(device, container_type):
    maps = {
        1: oracle.compute_sources(5, 8, scale_factor=2, offset=Fraction(1, 2)),
        2: oracle.compute_sources(7, 3, scale_factor=Fraction(1, 2), offset=-1),
    }
    x = torch.randn(2, 5, 7, device=device)
    check_both_directions(
        x, (8, 3), maps, scale_offset=container_type([2, 0.5, 0.5, -1]), layout="CHW"
    )


@pytest.mark.parametrize("container_type", [list, torch.tensor])
def test_mps_per_axis_overload_matches_oracle(device, container_type):
    maps = {
        0: oracle.compute_sources(2, 4, offset=0),
        2: oracle.compute_sources(7, 9, scale_factor=1.5, offset=1),
    }
    x = torch.randn(2, 5, 7, device=device)
    check_both_directions(
        x, (4, 5, 9), maps, scale=container_type([2, 1, 1.5]), offset=container_type([0, 0, 1.0])
    )


@pytest.mark.parametrize(
    ("message", "overload_arguments"),
    [
        ("align_corners.*scale_offset", {"scale_offset": [1, 1, 0, 0], "align_corners": True}),
        ("layout.*scale and offset", {"scale": [1] * 3, "offset": [0] * 3, "layout": "CHW"}),
        ("offset.*None", {"scale": [1] * 3}),
        ("scale must have 3", {"scale": [1, 1], "offset": [0] * 3}),
        ("scale_offset must have 4", {"scale_offset": [1, 1]}),
        ("nearest_rounding_mode.*up", {"nearest_rounding_mode": "up"}),
    ],
)
def test_mps_invalid_argument_combinations_raise(message, overload_arguments):
    with pytest.raises(ValueError, match=message):
        mps.resize_nearest(torch.ones(2, 3, 4), (5, 6), **overload_arguments)


def test_mps_gradient_raises_on_shape_mismatch():
    with pytest.raises(ValueError, match=r"gradient.*\(3, 5, 6\)"):
        mps.resize_nearest_with_gradient(torch.ones(3, 5, 6), torch.ones(2, 3, 4), layout="CHW")


@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 3, 4, 5)])
def test_mps_upsampling_equals_repeat_interleave(device, shape):
    x = torch.randn(shape, device=device)
    y = mps.upsampling_nearest(x, 3, 2.0)
    assert torch.equal(y, x.repeat_interleave(3, -1).repeat_interleave(2, -2))
    assert torch.equal(
        mps.upsampling_nearest_gradient(torch.ones_like(y), x, 3, 2), torch.full_like(x, 6)
    )
    for factor in (1.5, 0, -2):
        with pytest.raises(ValueError, match=f"scale_factor_y.*{factor}"):
            mps.upsampling_nearest(x, 2, factor)
    with pytest.raises(ValueError, match="source_gradient"):
        mps.upsampling_nearest_gradient(y, x, 2, 3)


@pytest.mark.parametrize(
    ("flags", "n", "m", "output", "source"),
    [
        ({}, 26, 22, 11, 12),
        ({}, 39, 33, 11, 12),
        ({"align_corners": True}, 14, 23, 11, 6),
        ({"align_corners": True}, 32, 15, 7, 15),
        ({"half_pixel_centers": True}, 14, 23, 11, 6),
        ({"half_pixel_centers": True}, 26, 11, 5, 12),
    ],
)
def test_tf_reproduces_float32_rounding_errors(device, flags, n, m, output, source):
    """In each case, exact arithmetic would give the index `source + 1`."""
    ramp = torch.arange(n, device=device).reshape(1, n, 1, 1)
    indices = tf.resize_nearest_neighbor(ramp, (m, 1), **flags).flatten().tolist()
    assert indices[output] == source
    grad = torch.arange(m, device=device).reshape(1, m, 1, 1)
    actual = tf.resize_nearest_neighbor_grad(grad, (n, 1), **flags)
    assert torch.equal(actual.cpu(), oracle.gather_backward(grad, {1: indices}, [n]))


@pytest.mark.parametrize("function", [tf.resize_nearest_neighbor, tf.resize_nearest_neighbor_grad])
def test_tf_invalid_arguments_raise(function):
    with pytest.raises(ValueError, match="align_corners and half_pixel_centers"):
        function(torch.ones(1, 2, 2, 1), (4, 4), True, True)
    with pytest.raises(ValueError, match=r"NHWC.*\(2, 2, 1\)"):
        function(torch.ones(2, 2, 1), (4, 4))
    with pytest.raises(ValueError, match=r"size.*4"):
        function(torch.ones(1, 2, 2, 1), 4)


@pytest.mark.parametrize("batch", [2, 0])
@pytest.mark.parametrize("container_type", [list, torch.tensor])
def test_mps_resize_accepts_full_rank_size(batch, container_type):
    x = torch.randn(batch, 1, 2, 3)
    expected = oracle.gather(x, {1: [0, 0], 2: [0, 0, 1, 1], 3: oracle.compute_sources(3, 4)})
    assert torch.equal(mps.resize_nearest(x, container_type([batch, 2, 4, 4])), expected)
    overload_arguments = {
        "scale": container_type([1.0, 2, 2, 1.25]),
        "offset": container_type([0, 0.5, 0.5, 0.25]),
    }
    assert torch.equal(
        mps.resize_nearest(x, container_type([batch, 2, 4, 4]), **overload_arguments), expected
    )
    actual = mps.resize_nearest_with_gradient(torch.ones_like(expected), x, **overload_arguments)
    assert torch.equal(actual, torch.tensor([4.0, 8, 4]).expand_as(x))
    with pytest.raises(ValueError, match=r"^size.*0"):
        mps.resize_nearest(x, [2 - batch, 2, 4, 4], **overload_arguments)


def test_mps_slice_overloads_are_equivalent():
    x = torch.arange(24).view(4, 6)
    for actual in (
        mps.slice(x, [0, 5], [4, 0], [2, -2]),
        mps.slice(x, torch.tensor([0, 5]), torch.tensor([4, 0]), torch.tensor([2, -2])),
        mps.slice(x, [1, 5], [4, 0], strides=[2, -2], start_mask=1),
        mps.slice(x, starts=[0, 5], ends=[4, 0], strides=[2, -2]),
    ):
        assert actual.tolist() == [[5, 3, 1], [17, 15, 13]]
    window = {"start": [1, -4], "size": [1, 3], "squeeze_mask": 1}
    actual = mps.slice_gradient(mps.slice(x, **window), x.shape, **window)
    assert torch.equal(actual, torch.where((x >= 8) & (x <= 10), x, 0))
    with pytest.raises(TypeError, match=r"start and size.*strides=\[1, 1\]"):
        mps.slice_gradient(x[1, :3], x.shape, strides=[1, 1], **window)


@pytest.mark.parametrize("source", [torch.ones(3), torch.ones(2, 3), torch.tensor([7, 8, 9])])
def test_mps_gradients_accept_source_tensor(source):
    ones = torch.ones(source.shape)
    assert torch.equal(mps.pad_gradient(mps.pad(ones, 1, 2), source, 1, 2), ones)
    assert torch.equal(mps.tile_gradient(mps.tile(ones, 2), source, 2), ones * 2 ** source.dim())


def test_mps_stack_and_concat_broadcast_inputs():
    a, b = torch.randn(2, 3), torch.randn(1, 3)
    assert torch.equal(mps.stack([a, b], 0), torch.stack([a, b.expand(2, 3)]))
    assert torch.equal(mps.concat([b, a], 1), torch.cat([b.expand(2, 3), a], 1))
    assert torch.equal(mps.concat([a, b], 1, interleave=True)[:, 1::2], b.expand(2, 3))
    with pytest.raises(ValueError, match=r"tensors must broadcast.*\(2, 3\) and \(2, 2\)"):
        mps.stack([a, a[:, :2]], 0)
