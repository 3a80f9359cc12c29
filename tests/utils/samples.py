"""Random tensors with irregular strides, and random resize arguments."""

import math
from fractions import Fraction

import torch

from utils import oracle

SUMMABLE = [
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
    torch.complex64,
    torch.complex128,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
]
DTYPES = [
    *SUMMABLE,
    torch.bool,
    torch.uint16,
    torch.uint32,
    torch.uint64,
    torch.float8_e4m3fn,
    torch.float8_e5m2,
]
POISON = 0xA5


def make_random_bits(shape, dtype):
    """Returns random bit patterns, including NaNs with payloads."""
    count = math.prod(shape) * dtype.itemsize
    random_bytes = torch.randint(
        2 if dtype == torch.bool else 256, (count + 16,), dtype=torch.uint8
    )
    return random_bytes.view(dtype)[: math.prod(shape)].reshape(shape)


def make_random_integers(shape, dtype):
    """Returns integer values, whose sums are exact in any order."""
    if dtype.is_complex:
        return torch.complex(*torch.randint(-4, 5, (2, *shape)).double()).to(dtype)
    return (
        torch.randint(-4, 5, shape).to(dtype)
        if dtype.is_floating_point
        else make_random_bits(shape, dtype)
    )


def compute_dense_strides(shape, order):
    strides, step = [0] * len(shape), 1
    for dim in reversed(order):
        strides[dim], step = step, step * max(shape[dim], 1)
    return strides


def draw_axis_order(rng, rank):
    order = list(range(rank))
    kind = rng.random()
    if kind < 0.2:
        rng.shuffle(order)
    elif kind < 0.55 and rank > 2:
        order.append(order.pop(1))
    return order


class GuardedBuffer:
    """A strided view at a random offset in a buffer that is filled with POISON bytes."""

    def __init__(self, rng, shape, dtype, device, order=None):
        order = draw_axis_order(rng, len(shape)) if order is None else order
        is_dense = rng.random() < 0.5
        steps = [1 if is_dense else rng.choice([1, 1, 1, 1, 1, 2]) for _ in shape]
        gaps = [0 if is_dense else rng.choice([0, 0, 0, 1, 3, 8]) for _ in shape]
        capacity = [n * step + gap for n, step, gap in zip(shape, steps, gaps, strict=True)]
        if math.prod(capacity) > 8 * math.prod(shape) + 4096:
            steps, capacity = [1] * len(shape), shape
        strides = [
            s * step for s, step in zip(compute_dense_strides(capacity, order), steps, strict=True)
        ]
        offset = 16 * rng.randrange(3) + rng.choice([0, 0, rng.randrange(16)])
        count = offset + math.prod(capacity) + rng.choice([0, 32])
        self.buffer = torch.full(
            (max(count, 1) * dtype.itemsize,), POISON, dtype=torch.uint8, device=device
        )
        self.view = self.buffer.view(dtype).as_strided(shape, strides, offset)

    def is_guard_intact(self):
        size, view, copy = self.view.element_size(), self.view, self.buffer.to("cpu", copy=True)
        strides = [stride * size for stride in view.stride()]
        copy.as_strided((*view.shape, size), (*strides, 1), view.storage_offset() * size).fill_(
            POISON
        )
        return bool((copy == POISON).all())


def copy_to_random_layout(rng, tensor, device, order=None):
    """Returns a copy of `tensor` with random strides and storage offset."""
    return GuardedBuffer(rng, tensor.shape, tensor.dtype, device, order).view.copy_(tensor)


def draw_shape(rng, max_count=60_000):
    rank = rng.choice([1, 2, 3, 3, 4, 4, 4, 4, 5, 5, 6, 8])
    lengths = [1, 2, 3, 4, 5, 8, 16, 19, 32, 36, 40, 67, 128, 167, 300, 1030, 5000]
    shape = [rng.choice(lengths) for _ in range(rank)]
    while math.prod(shape) > max_count:
        dim = rng.randrange(rank)
        shape[dim] = rng.choice([n for n in lengths if n <= shape[dim]])
    return shape


def to_device_and_layout(tensor, channels_last, device):
    tensor = tensor.to(device)
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else tensor


def draw_case(rng):
    shape = draw_shape(rng, max_count=rng.choice([2000, 60_000]))
    rank = len(shape)
    if rank > 2 and rng.random() < 0.5:
        dims = list(range(max(2, rank - 3), rank))
    else:
        dims = rng.sample(range(rank), rng.randint(1, min(rank, 5)))
    resized = list(shape)
    for dim in dims:
        n = shape[dim]
        multiple = n * rng.choice([1, 2, 2, 2, 3, 4, 8, 20, 120])
        resized[dim] = rng.choice(
            [multiple, multiple, 2 * n - 1, n + 1, rng.randint(1, 3 * n), -(-n // 2), 1]
        )
        if math.prod(resized) > 400_000 or resized[dim] > 20_000:
            resized[dim] = rng.randint(1, n)
    options = {"rounding": rng.choice(oracle.ROUNDINGS), **rng.choice(oracle.FLAGS)}
    if "align_corners" not in options and rng.random() < 0.2:
        options["scale_factor"] = Fraction(rng.randint(1, 12), rng.randint(1, 4))
        options["offset"] = Fraction(rng.randint(-40, 40), 4)
    maps = {dim: oracle.compute_sources(shape[dim], resized[dim], **options) for dim in dims}
    options["dims"] = [rng.choice([dim, dim - rank]) for dim in dims]
    return shape, resized, maps, options
