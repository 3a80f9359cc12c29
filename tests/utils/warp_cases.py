"""Random warps, and a float64 reference that pads each tap with ordinary tensor ops."""

import itertools
import random

import torch

FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
MODES = ["nearest", "bilinear", "bicubic"]
PADDING_MODES = ["zeros", "border", "reflection", "circular"]


def _pad_index(index, n, padding_mode, align_corners):
    if padding_mode == "circular":
        return index % n
    if padding_mode == "reflection":
        period = max(2 * n - 2, 1) if align_corners else 2 * n
        index = index % period
        return torch.where(index < n, index, period - index - int(not align_corners))
    return index.clamp(0, n - 1)


def _compute_cubic_weight(distance, a=-0.75):
    inner = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    return torch.where(distance <= 1, inner, a * (distance - 1) * (distance - 2) ** 2)


def _list_axis_taps(x, mode):
    if mode == "nearest":
        return [(x.round().long(), 1 + 0 * x)]
    base = x.detach().floor()
    if mode == "bilinear":
        return [(base.long(), 1 - (x - base)), (base.long() + 1, x - base)]
    return [(base.long() + k, _compute_cubic_weight((x - base - k).abs())) for k in range(-1, 3)]


def sample_reference(x, pixels, mode, padding_mode, align_corners=False, fill=0):
    """Samples `x` at the pixel coordinates `pixels`."""
    lengths = x.shape[2:][::-1]
    pixels = pixels.expand(len(x), *pixels.shape[1:])
    samples = torch.arange(len(x)).view(-1, *[1] * len(lengths))
    result = 0
    for taps in itertools.product(*(_list_axis_taps(p, mode) for p in pixels.unbind(-1))):
        indices, weight, is_inside = [], 1, True
        for (index, axis_weight), n in zip(taps, lengths, strict=True):
            indices.insert(0, _pad_index(index, n, padding_mode, align_corners))
            weight, is_inside = weight * axis_weight, is_inside & (index >= 0) & (index < n)
        values = x.movedim(1, -1)[samples, *indices]
        if padding_mode == "zeros":
            values = torch.where(is_inside[..., None], values, torch.tensor(fill, dtype=x.dtype))
        result = result + weight[..., None] * values
    return result.movedim(-1, 1)


def list_output_indices(size):
    """Returns the (x, y[, z]) index of each output in float64, with shape [*size, len(size)]."""
    return torch.cartesian_prod(*map(torch.arange, size)).flip(-1).view(*size, -1).double()


def apply_matrix(matrix, size):
    points = torch.nn.functional.pad(list_output_indices(size), (0, 1), value=1)
    return torch.einsum("nij,...j->n...i", matrix, points)


def randomize_layout(tensor, rng):
    """Returns the same values in a contiguous, channels_last, sliced or transposed layout."""
    return rng.choice(
        [
            lambda: tensor,
            lambda: tensor.contiguous(memory_format=FORMATS[tensor.dim()]),
            lambda: tensor.movedim(1, -1).contiguous().movedim(-1, 1),
            lambda: torch.stack([tensor, tensor], -1)[..., 1],
            lambda: tensor.mT.contiguous().mT,
        ]
    )()


def make_random_case(seed):
    """Returns (rng, float64 input, output size)."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    axis_count = rng.choice([2, 2, 3])
    max_length = rng.choice([3, 20 if axis_count == 2 else 7])
    input_size, size = ([rng.randint(1, max_length) for _ in range(axis_count)] for _ in range(2))
    channel_count = rng.choice([1, 2, 3, 4, 5, 8, 19, 32])
    return rng, torch.randn(rng.randint(1, 3), channel_count, *input_size).double(), size


def compute_with_gradients(function, *tensors, grad=None):
    """Returns the result of `function` and the gradients of `tensors`."""
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*leaves)
    if grad is None:
        grad = torch.arange(result.numel()).sin().view(result.shape).to(result)
    return result.detach(), *torch.autograd.grad(result, leaves, grad)
