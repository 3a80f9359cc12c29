"""The shape generator of all sweeps, and its default seed."""

import math
import random
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

# Input plus output bytes on CUDA. SPLIT_BYTES divides the summary into two byte ranges.
MIN_BYTES, SPLIT_BYTES, MAX_BYTES = 4e6, 64e6, 400e6
BYTE_DIVISORS = {"cuda": 1, "cpu": 16}
# The maximum relative difference between a shape's byte count and the target byte count.
BYTE_TOLERANCE = 0.1
# For each number of resized axes, the length range on the larger of the input and the output.
LENGTH_RANGES = {1: (2000, 40_000), 2: (64, 1024), 3: (24, 128)}
VOLUME_SCALE_RANGE = (1 / 4, 8)
MAX_ATTEMPTS = 100_000


@dataclass(frozen=True)
class ShapeDistribution:
    """The values from which one shape is drawn. Repeat an entry to make it more likely."""

    scale_factors: Sequence[float] = (1,)
    axis_counts: Sequence[int] = (1, 2, 2, 2, 2, 3)
    channel_counts: Sequence[int] = (1, 3, 19, 36, 64, 128, 256)
    length_ranges: Mapping[int, tuple[int, int]] = field(default_factory=lambda: LENGTH_RANGES)
    other_dtypes: Sequence[torch.dtype] = (torch.float32,)  # For the cases that are not 16-bit.
    max_batch_size: int = 2**31 - 1
    # Maps the input lengths to the output lengths, for an op that has no scale factor.
    compute_size: Callable[[Sequence[int]], Sequence[int]] | None = None


@dataclass(frozen=True)
class RandomShape:
    input_shape: tuple[int, ...]  # Batch, channels and the resized axes.
    size: tuple[int, ...]  # The output lengths of the resized axes.
    dtype: torch.dtype
    channels_last: bool

    @property
    def lengths(self) -> tuple[int, ...]:
        return self.input_shape[2:]

    @property
    def byte_count(self) -> int:
        """The bytes of the input plus the output."""
        plane_count = math.prod(self.input_shape[:2])
        return plane_count * (math.prod(self.lengths) + math.prod(self.size)) * self.dtype.itemsize

    @property
    def name(self) -> str:
        source, target = ("x".join(map(str, lengths)) for lengths in (self.input_shape, self.size))
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{source}_to_{target}_{dtype}" + "_cl" * self.channels_last

    def format_byte_range(self, device: str) -> str:
        """Returns the label of the byte range under which this shape is summarized."""
        low, split = (count / BYTE_DIVISORS[device] / 1e6 for count in (MIN_BYTES, SPLIT_BYTES))
        if self.byte_count < split * 1e6:
            return f"{low:g} to {split:g} MB"
        return f"{split:g} MB and more"


def get_commit_seed(directory: Path = Path(__file__).parent) -> int:
    """Returns the first 32 bits of HEAD's hash, or a random seed outside a git checkout."""
    command = ["git", "rev-parse", "--verify", "HEAD"]
    try:
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return random.SystemRandom().getrandbits(32)
    return int(process.stdout[:8], 16)


def draw_shapes(
    rng: random.Random, distributions: Sequence[ShapeDistribution], device: str
) -> list[RandomShape]:
    """Draws one shape from each distribution, with stratified sampling.

    The byte counts are log-uniform: shape k of n comes from the k-th of n equal intervals of the
    logarithm. In each consecutive pair of shapes, exactly one has an odd input width, one an odd
    output width, one a 16-bit dtype, and one is channels_last. So each byte range has the same mix
    for every seed.
    """
    count = len(distributions)
    if count % 2:
        raise ValueError(f"distributions must have an even length, got {count}")
    low, high = (byte_count / BYTE_DIVISORS[device] for byte_count in (MIN_BYTES, MAX_BYTES))
    odd_input, odd_output, is_16_bit, channels_last = (
        [flag for _ in range(count // 2) for flag in rng.sample([False, True], 2)] for _ in range(4)
    )
    shapes = []
    for k, distribution in enumerate(distributions):
        target = low * (high / low) ** ((k + rng.random()) / count)
        byte_range = (
            max(low, target * (1 - BYTE_TOLERANCE)),
            min(high, target * (1 + BYTE_TOLERANCE)),
        )
        dtypes = (torch.float16, torch.bfloat16) if is_16_bit[k] else distribution.other_dtypes
        odd_widths = (odd_input[k], odd_output[k])
        shapes.append(
            _draw_shape(
                rng, distribution, byte_range, odd_widths, rng.choice(dtypes), channels_last[k]
            )
        )
    return shapes


def _draw_shape(
    rng: random.Random,
    distribution: ShapeDistribution,
    byte_range: tuple[float, float],
    odd_widths: tuple[bool, bool],
    dtype: torch.dtype,
    channels_last: bool,
) -> RandomShape:
    """Redraws the axes and channels until some batch size gives a byte count in `byte_range`."""
    for _ in range(MAX_ATTEMPTS):
        axis_count = rng.choice(distribution.axis_counts)
        channel_count = rng.choice(distribution.channel_counts)
        scale_factor = rng.choice(distribution.scale_factors)
        if channels_last and channel_count == 1:  # One channel is also contiguous.
            continue
        if axis_count == 3 and not VOLUME_SCALE_RANGE[0] <= scale_factor <= VOLUME_SCALE_RANGE[1]:
            continue
        lengths, size = _draw_lengths(
            rng, axis_count, distribution.length_ranges[axis_count], scale_factor, odd_widths
        )
        if distribution.compute_size:
            size = list(distribution.compute_size(lengths))
        sample_bytes = channel_count * (math.prod(lengths) + math.prod(size)) * dtype.itemsize
        min_batch_size = math.ceil(byte_range[0] / sample_bytes)
        max_batch_size = min(math.floor(byte_range[1] / sample_bytes), distribution.max_batch_size)
        if min_batch_size <= max_batch_size:
            input_shape = (rng.randint(min_batch_size, max_batch_size), channel_count, *lengths)
            return RandomShape(input_shape, tuple(size), dtype, channels_last)
    raise ValueError(f"found no shape with a byte count in {byte_range} for {distribution}")


def _draw_lengths(
    rng: random.Random,
    axis_count: int,
    length_range: tuple[int, int],
    scale_factor: float,
    odd_widths: tuple[bool, bool],
) -> tuple[list[int], list[int]]:
    """Returns the input and the output lengths. `odd_widths` has the parity of their last axes."""
    # With step = -1 the input and the output are swapped, so that the smaller one is first.
    step = 1 if scale_factor >= 1 else -1
    ratio, (is_small_odd, is_large_odd) = scale_factor**step, odd_widths[::step]
    low, high = length_range
    small = [max(round(low * (high / low) ** rng.random() / ratio), 1) for _ in range(axis_count)]
    small[-1] += small[-1] % 2 != is_small_odd
    large = [round(length * ratio) for length in small]
    large[-1] += large[-1] % 2 != is_large_odd
    return (small, large) if step == 1 else (large, small)
