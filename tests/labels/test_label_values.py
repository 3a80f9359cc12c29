"""The results of resize_labels, against exact fractions and the one-hot tensor."""

import itertools
import math
import random
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from utils import filter_oracle
from utils.coordinate_options import convert_to_tensors, draw_filter_options
from utils.kernel_paths import record_kernels

import torch_resize as tr

EDGES = ["clamp", "clamp", "clamp", "renormalize", "reflect", "symmetric", "periodic"]
INTEGER_DTYPES = [
    getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
]


def compute_exact_labels(labels, size, **options):
    """Returns the flattened result for a tensor whose axes are all resized."""
    values = dict(
        zip(itertools.product(*map(range, labels.shape)), labels.flatten().tolist(), strict=True)
    )
    rows = [
        filter_oracle.compute_rows(n, m, **options) for n, m in zip(labels.shape, size, strict=True)
    ]
    tolerance = 1e-13 if "lanczos" in options.get("mode", "") else 0
    result = []
    for window in itertools.product(*rows):
        totals = Counter()
        for taps in itertools.product(*(row.items() for row in window)):
            sources, weights = zip(*taps, strict=True)
            totals[values[sources]] += math.prod(weights)
        min_total = max(totals.values(), default=0) - tolerance
        tied_labels = [label for label, total in totals.items() if total >= min_total]
        result.append(min(tied_labels, default=options.get("fill")))
    return result


def test_corner_label_gets_rounded_region(device):
    expected = torch.full((8, 8), 2)
    expected[:4, :4] = 9
    expected[3, 3] = 2
    actual = tr.resize_labels(torch.tensor([[9, 2], [2, 2]], device=device), 8)
    assert torch.equal(actual.cpu(), expected)


@pytest.mark.sanitize
def test_random_cases_equal_exact_vote(device, seeds):
    for seed in seeds:
        rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
        rank = rng.choice([1, 2, 2, 2, 3, 4])
        max_length = {1: 40, 2: 9, 3: 4, 4: 3}[rank]
        shape, size = ([rng.randint(1, max_length) for _ in range(rank)] for _ in range(2))
        options = draw_filter_options(rng, EDGES)
        labels = torch.randint(rng.choice([2, 3, 100]), shape, generator=generator)
        expected = compute_exact_labels(labels, size, **options)
        # Add an axis that is not resized, and permute and space the strides.
        batch = labels.to(device, rng.choice(INTEGER_DTYPES)).expand(2, *shape)
        storage = torch.empty_permuted(
            (*batch.shape, rng.randint(1, 2)), [*rng.sample(range(rank + 1), rank + 1), rank + 1],
            dtype=batch.dtype, device=device,
        )  # fmt: skip
        with record_kernels(disabled=["labels_thread"] * (seed % 3 == 0)):
            actual = tr.resize_labels(
                storage[..., 0].copy_(batch), size, **convert_to_tensors(rng, options, device)
            )
        assert actual.dtype == batch.dtype
        assert actual.flatten(1).tolist() == [expected] * 2, (seed, shape, size, options)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGER_DTYPES])
@pytest.mark.parametrize("tap_count", [2, 100])
def test_tie_selects_smallest_label_of_dtype(device, dtype, tap_count):
    low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    rows = [[low, high], [high, low], [high, high], [high, 0]]
    labels = torch.tensor([row * (tap_count // 2) for row in rows], dtype=dtype, device=device)
    with record_kernels() as kernels:
        actual = tr.resize_labels(labels, [1], mode="area")
    assert actual.flatten().tolist() == [low, low, high, 0]
    cuda_kernel = "labels_thread" if tap_count == 2 else "labels_block"
    assert kernels == {cuda_kernel if device == "cuda" else "labels_rows"}
    for edge in ("clamp", "periodic"):
        filled = tr.resize_labels(labels, [1], offset=9, fill=high, edge=edge)
        assert filled.flatten().tolist() == [high] * 4


@pytest.mark.parametrize("label_count", [5, 30_000])
def test_area_mode_is_majority_vote_in_large_windows(device, label_count):
    labels = torch.randint(label_count, (2 * 150, 3 * 210), device=device) * -(2**40)
    blocks = labels.cpu().view(2, 150, 3, 210).transpose(1, 2).flatten(2).flatten(0, 1)
    votes = [block.unique(return_counts=True) for block in blocks]
    expected = [values[counts.argmax()].item() for values, counts in votes]
    assert tr.resize_labels(labels, (2, 3), mode="area").flatten().tolist() == expected


def test_tie_among_distinct_labels_selects_minimum(device):
    labels = torch.randperm(333 * 301, device=device).view(333, 301) + 5
    assert tr.resize_labels(labels, 1, mode="area").item() == 5


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((3, 70, 45), (101, 77), {}),
        ((3, 70, 45), (37, 91), {"mode": "cubic", "convention": "pillow"}),
        ((3, 70, 45), (33, 91), {"mode": "area", "convention": "opencv"}),
        ((2, 9, 11, 12), (20, 13, 17), {"mode": "lanczos3"}),
        ((2, 3, 9001), (20_011,), {"mode": "cubic"}),
        ((2, 30, 40), (41, 19), {"scale_factor": torch.tensor([[1.3, 0.2], [-0.7, -0.4]]),
                                 "offset": torch.tensor([[0.1, 3], [30, 17]]), "antialias": True}),
    ],
)  # fmt: skip
def test_regions_equal_argmax_of_resized_one_hot(device, shape, size, options):
    regions = torch.randint(6, [math.ceil(n / 5) for n in shape], device=device)
    labels = tr.resize_nearest(regions, shape)
    scores = tr.resize(F.one_hot(labels).movedim(-1, 1).double(), size, **options)
    expected = (scores > scores.amax(1, keepdim=True) - 1e-13).byte().argmax(1)
    assert torch.equal(tr.resize_labels(labels, size, **options), expected)


def test_unchanged_empty_and_nearest_results(device):
    labels = torch.randint(9, (2, 3, 4, 5), device=device).to(memory_format=torch.channels_last)
    unchanged = tr.resize_labels(labels, (4, 5), mode="cubic")
    assert torch.equal(unchanged, labels) and unchanged.data_ptr() != labels.data_ptr()
    assert tr.resize_labels(labels, 7).is_contiguous(memory_format=torch.channels_last)
    assert tr.resize_labels(labels[:0], 7).shape == (0, 3, 7, 7)
    assert torch.equal(tr.resize_labels(labels, 7, mode="nearest"), tr.resize_nearest(labels, 7))


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", ["linear", "lanczos3", "area", "box"])
def test_any_tensor_scale_gives_existing_labels(device, mode):
    values = [0, -0.0, 1e-300, -1e-7, 1e300, -1, 0.3, math.inf, -math.inf, math.nan]
    pairs = torch.tensor(list(itertools.product(values, repeat=2)), dtype=torch.float64)
    labels = torch.randint(3, 6, (len(pairs), 4, 5), device=device)
    actual = tr.resize_labels(
        labels, (2, 3), mode=mode, antialias=True, scale_factor=pairs, offset=pairs.flip(1)
    )
    assert set(actual.unique().tolist()) <= {3, 4, 5}
