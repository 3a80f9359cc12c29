"""The benchmarks' shape generator, its seed, and the summary of the sweeps."""

import json
import math
import random
import shutil
import subprocess
from collections import Counter

import pytest
import torch
from utils.processes import run_python

from benchmarks import report
from benchmarks.harness.random_shapes import ShapeDistribution, draw_shapes, get_commit_seed
from benchmarks.harness.timing import Row
from benchmarks.suites.gather import gather_sweep, nearest_sweep
from benchmarks.suites.resample import weighted_sweep

SEEDS = range(20)
# The minimum, the split and the maximum of the byte count.
BYTE_LIMITS = {"cuda": (4e6, 64e6, 400e6), "cpu": (0.25e6, 4e6, 25e6)}
SHIFTED_GRADIENT = "nearest gradient with a shift, zoom or letterbox"
GROUPS = ["linear", "cubic, area and antialiased", SHIFTED_GRADIENT, "plain nearest"]


def draw_shapes_by_group(seed, device):
    """Cases that belong to no summary group are stored under the key None."""
    groups = {group: [] for group in [*GROUPS, None]}
    for group, _, shape in weighted_sweep.draw_cases(seed, device):
        groups[group].append(shape)
    for _, shape in nearest_sweep.draw_cases(seed, device):
        groups[nearest_sweep.GROUP].append(shape)
    for case in gather_sweep.draw_cases(seed, device):
        has_offset = case.kind in gather_sweep.SCALE_OFFSET_KINDS
        groups[SHIFTED_GRADIENT if has_offset else None].append(case.shape)
    return groups


@pytest.mark.parametrize("device_type", BYTE_LIMITS)
def test_odd_width_16_bit_and_channels_last_each_occur_in_half_of_group(device_type):
    for seed in SEEDS:
        for group, shapes in draw_shapes_by_group(seed, device_type).items():
            half = len(shapes) / 2
            assert sum(shape.input_shape[-1] % 2 for shape in shapes) == half
            assert group is None or sum(shape.size[-1] % 2 for shape in shapes) == half
            assert sum(shape.dtype.itemsize == 2 for shape in shapes) == half
            assert sum(shape.channels_last and shape.input_shape[1] > 1 for shape in shapes) == half


@pytest.mark.parametrize("device_type", BYTE_LIMITS)
def test_byte_counts_are_log_uniform_and_cover_both_ranges(device_type):
    low, split, high = BYTE_LIMITS[device_type]
    for seed in SEEDS:
        for shapes in draw_shapes_by_group(seed, device_type).values():
            byte_counts = sorted(shape.byte_count for shape in shapes)
            assert low <= byte_counts[0] and byte_counts[-1] <= high
            for index, byte_count in enumerate(byte_counts):
                quantile = math.log(byte_count / low, high / low)
                assert abs(quantile - (index + 0.5) / len(shapes)) < 0.5 / len(shapes) + 0.025
            labels = Counter(shape.format_byte_range(device_type) for shape in shapes)
            large_count = sum(byte_count >= split for byte_count in byte_counts)
            assert labels[f"{split / 1e6:g} MB and more"] == large_count >= 8
            assert labels[f"{low / 1e6:g} to {split / 1e6:g} MB"] == len(shapes) - large_count >= 8


def test_byte_count_equals_sum_of_input_and_output_bytes():
    for shape in draw_shapes(random.Random(0), [ShapeDistribution([0.5, 3])] * 10, "cuda"):
        x = torch.empty(shape.input_shape, dtype=shape.dtype, device="meta")
        assert shape.byte_count == x.nbytes + x.new_empty(*x.shape[:2], *shape.size).nbytes


@pytest.mark.parametrize("scale_factor", [1 / 16, 0.43, 1, 1.01, 2, 120])
def test_output_lengths_match_scale_factor(scale_factor):
    """Enforcing the width's parity adds at most 1 to the larger length."""
    ratio = max(scale_factor, 1 / scale_factor)
    for shape in draw_shapes(random.Random(0), [ShapeDistribution([scale_factor])] * 100, "cuda"):
        for n, m in zip(shape.lengths, shape.size, strict=True):
            small, large = (n, m) if scale_factor >= 1 else (m, n)
            assert small >= 1 and -0.5 <= large - small * ratio <= 1.5


def test_shapes_depend_only_on_seed():
    first, second = draw_shapes_by_group(1, "cuda"), draw_shapes_by_group(2, "cuda")
    assert first == draw_shapes_by_group(1, "cuda")
    assert all(set(first[group]).isdisjoint(second[group]) for group in first)


def test_unsatisfiable_distributions_raise():
    with pytest.raises(ValueError, match="distributions must have an even length, got 3"):
        draw_shapes(random.Random(0), [ShapeDistribution()] * 3, "cuda")
    with pytest.raises(ValueError, match="found no shape"):
        draw_shapes(random.Random(0), [ShapeDistribution(channel_counts=[1])] * 2, "cuda")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_default_seed_changes_with_each_commit(tmp_path):
    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True)

    run_git("init", "--quiet")
    assert get_commit_seed(tmp_path) != get_commit_seed(tmp_path)  # There is no commit yet.
    for message in ("first", "second"):
        run_git("commit", "--quiet", "--allow-empty", "--message", message)
        assert f"{get_commit_seed(tmp_path):08x}" == run_git("rev-parse", "HEAD")[:8]


def test_summary_has_geometric_mean_and_worst_case_of_each_group():
    rows = [
        Row(case, "forward", {"torch_resize": time, "copy": 1}, group=group, byte_range=byte_range)
        for case, time, group, byte_range in [
            ("a", 1, "linear", "large"),
            ("b", 4, "linear", "large"),
            ("c", 10, "linear", "small"),
            ("d", 16, "cubic", "large"),
            ("e", 100, "", ""),
        ]
    ]
    assert report.format_sweep_summary(rows).splitlines()[4:] == [
        "| linear | large | 2 | 50% | 25% | b, forward |",
        "| linear | small | 1 | 10% | 10% | c, forward |",
        "| cubic | large | 1 | 6% | 6% | d, forward |",
        "| all of these | large | 3 | 25% | 6% | d, forward |",
        "| all of these | small | 1 | 10% | 10% | c, forward |",
    ]
    assert report.format_sweep_summary(rows[-1:]) == ""


def test_command_reports_seed_groups_and_kernels(tmp_path):
    """Runs the first case of each group, which has the lowest byte count."""
    names = "|".join(shapes[0].name for shapes in draw_shapes_by_group(7, "cpu").values())
    path = tmp_path / "results.json"
    suites = ["weighted_sweep", "nearest_sweep", "gather_sweep"]
    options = ["--device=cpu", "--no-compile", "--repeats=1", "--seed=7", f"--only={names}"]
    stdout = run_python("-m", "benchmarks", *suites, *options, f"--json={path}")
    results = json.loads(path.read_text())
    assert results["seed"] == 7 and "seed 7" in stdout
    assert all(row["kernels"] for suite in suites for row in results["suites"][suite])
    for text in (stdout, run_python("-m", "benchmarks.report", path)):
        assert all(f"| {group} | 0.25 to 4 MB |" in text for group in GROUPS)
