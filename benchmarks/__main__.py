"""Times torch_resize against PyTorch and a copy baseline. Prints tables and writes JSON."""

import argparse
import dataclasses
import json
import platform
import re
import sys
from pathlib import Path

import torch

from benchmarks import report
from benchmarks.harness.random_shapes import get_commit_seed
from benchmarks.harness.timing import Bench
from benchmarks.suites.enable import call_overhead, models, training
from benchmarks.suites.fixed_point import images as uint8_images
from benchmarks.suites.fused import add_cat_conv, loss_argmax_greater, loss_sweep
from benchmarks.suites.gather import (
    conventions,
    edge_case_shapes,
    gather_sweep,
    images,
    nearest,
    nearest_sweep,
    scaling,
    shape_ops,
)
from benchmarks.suites.labels import labels_sweep
from benchmarks.suites.preprocess import pipelines
from benchmarks.suites.resample import integers, opencv, uint8_filters, weighted, weighted_sweep
from benchmarks.suites.warp import warps

SUITES = {
    "nearest": nearest.measure_workloads,
    "weighted": weighted.measure_workloads,
    "weighted_sweep": weighted_sweep.measure_random_shapes,
    "opencv": opencv.measure_default_calls,
    "training": training.measure_eager_steps,
    "training_deterministic": training.measure_deterministic_steps,
    "training_compiled": training.measure_compiled_steps,
    "host_bound": training.measure_host_bound_model,
    "call_overhead": call_overhead.measure_small_calls,
    "call_overhead_enabled": call_overhead.measure_enabled_calls,
    "nearest_images": images.measure_images,
    "uint8_antialias": uint8_images.measure_uint8_images,
    "uint8_filters": uint8_filters.measure_uint8_filters,
    "uint8_mixed_sizes": uint8_images.measure_mixed_sizes,
    "crops": uint8_images.measure_crops,
    "preprocess": pipelines.measure_center_crops,
    "preprocess_list_overhead": pipelines.measure_list_overhead,
    "16_bit_integers": integers.measure_16_bit_integers,
    "conventions": conventions.measure_conventions,
    "nearest_sweep": nearest_sweep.measure_random_shapes,
    "gather_sweep": gather_sweep.measure_random_problems,
    "nearest_scale_offset": edge_case_shapes.measure_scales_and_offsets,
    "edge_case_shapes": edge_case_shapes.measure_edge_case_shapes,
    "batch_scaling": scaling.measure_batch_scaling,
    "length_scaling": scaling.measure_length_scaling,
    "add_cat": add_cat_conv.measure_add_and_cat,
    "loss": loss_argmax_greater.measure_losses,
    "loss_sweep": loss_sweep.measure_resized_losses,
    "loss_sweep_same_size": loss_sweep.measure_same_size_losses,
    "loss_sweep_enabled": loss_sweep.measure_enabled_cross_entropy,
    "training_fused_loss": training.measure_fused_loss_steps,
    "argmax_greater": loss_argmax_greater.measure_argmax_and_greater,
    "labels_sweep": labels_sweep.measure_random_shapes,
    "fuse_conv": training.measure_folded_decoders,
    "upsample_conv": add_cat_conv.measure_convolutions,
    "models": models.measure_models,
    "models_compiled": models.measure_compiled_models,
    "shape_ops": shape_ops.measure_padding,
    "permute": shape_ops.measure_permutations,
    "grid_sample": warps.measure_grids,
    "warp_affine": warps.measure_rotations,
}


def describe_hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    cpuinfo_path = Path("/proc/cpuinfo")
    match = re.search(
        r"model name\s*: (.*)", cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    )
    return f"{match[1] if match else platform.processor()}, {torch.get_num_threads()} threads"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    default_device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=["cpu", "cuda"], default=default_device)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument(
        "--seed",
        type=int,
        default=get_commit_seed(),
        help="the seed of the random shapes; by default it is derived from the commit hash",
    )
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument(
        "--disable-kernel",
        action="append",
        default=[],
        metavar="NAME",
        help="time the fallback of a kernel that the column `kernels` names; may be repeated",
    )
    parser.add_argument("--json", type=Path, default=Path("benchmark.json"))
    options = parser.parse_args()
    for suite in options.suites:
        if suite not in SUITES:
            parser.error(f"suites must be among {', '.join(SUITES)}, got {suite!r}")

    torch.manual_seed(0)
    bench = Bench(
        options.device,
        options.repeats,
        not options.no_compile,
        options.only,
        options.seed,
        options.disable_kernel,
    )
    results = {
        "hardware": describe_hardware(bench.device),
        "torch": torch.__version__,
        "seed": bench.seed,
        "suites": {},
    }
    print(f"{results['hardware']}, torch {torch.__version__}, seed {bench.seed}.")
    print("Ratios above 1 favor torch_resize.")
    all_rows = []
    for suite in options.suites or SUITES:
        rows = []
        for row in SUITES[suite](bench):
            print(f"{suite}: {row.case}, {row.direction}", file=sys.stderr, flush=True)
            row.times = {
                implementation: round(time, 2) for implementation, time in row.times.items()
            }
            row.kernels = bench.last_kernels.copy()
            bench.last_kernels.clear()
            rows.append(row)
        if rows:
            print(f"\n### {suite}\n\n{report.format_table(rows)}", flush=True)
            results["suites"][suite] = [dataclasses.asdict(row) for row in rows]
            options.json.write_text(json.dumps(results) + "\n")
        all_rows += rows
    if summary := report.format_sweep_summary(all_rows):
        print(f"\n### Summary of the sweeps with seed {bench.seed}\n\n{summary}")


if __name__ == "__main__":
    main()
