"""One case for each path through the resample kernels, and random cases."""

import math
from dataclasses import dataclass
from fractions import Fraction

import torch

import torch_resize as tr
from utils import filter_oracle, oracle, samples
from utils.filter_oracle import MODES, assert_close
from utils.kernel_paths import record_kernels
from utils.samples import to_device_and_layout

COMPUTED = "taps:computed"
CUBIC, WIDE, ANTIALIAS = {"mode": "cubic"}, {"mode": "lanczos5"}, {"antialias": True}
# The tuned CUDA kernels, in the order in which they are tried.
TUNED_CUDA_KERNELS = [
    f"resample_{k}" for k in ("sliding_window", "scatter_rows", "channels", "tiled", "strided")
]
AREA = {"mode": "area"}
SHIFTED = {"scale_factor": 2, "offset": 50}
FILLED = SHIFTED | {"fill": 3}


@dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    size: tuple[int, ...]  # The output lengths of the last axes.
    channels_last: bool
    options: dict[str, object]
    # Names from get_path_names, separated by spaces, that float32 must reach on CUDA when the taps
    # come from tables, as they do on large inputs.
    cuda_forward_paths: str
    cuda_backward_paths: str


CASES = {
    "doubled": Case((2, 5, 18, 32), (36, 64), False, {}, "staged", "staged"),
    "by_eight": Case((3, 7, 4, 8), (32, 64), False, {}, "staged", "scatter_rows"),
    "odd_rows": Case((2, 3, 17, 33), (35, 67), False, {}, "staged", "staged"),
    "wide_odd_rows": Case((1, 2, 5, 1301), (9, 2603), False, {}, "staged", "staged"),
    "cubic": Case((2, 3, 10, 20), (40, 80), False, CUBIC, "staged", "scatter_rows"),
    "cubic_five": Case((2, 5, 10, 20), (40, 80), True, CUBIC, "staged", "scatter_rows"),
    "cubic_odd_rows": Case((1, 5, 5, 301), (9, 603), True, CUBIC, "staged", "scatter_rows"),
    "antialias": Case((2, 3, 64, 72), (27, 28), False, CUBIC | ANTIALIAS, "scatter_rows", "staged"),
    "area_halved": Case((2, 3, 64, 70), (32, 35), False, AREA, "staged", "staged"),  # Two taps.
    "skipped": Case((2, 3, 90, 120), (11, 24), False, {}, "sliding_window", "staged"),
    "skipped_far": Case((2, 3, 90, 240), (11, 24), False, {}, "sliding_window", "staged"),
    "sparse_rows": Case(
        (2, 3, 300, 120), (11, 24), False, WIDE, "tiled sparse_rows", "sliding_window"
    ),
    "sparse_columns": Case((2, 3, 9, 2000), (9, 7), False, WIDE, "strided", "sliding_window"),
    "one_axis": Case((3, 7, 500), (2000,), False, {}, "staged", "scatter_rows"),
    "rgb": Case((2, 3, 21, 44), (30, 68), True, {}, "staged", "staged"),
    "odd_channels": Case((2, 19, 9, 33), (20, 99), True, {}, "staged", "staged"),
    "channels": Case((2, 32, 9, 11), (18, 21), True, {}, "channel_vectors", "channel_vectors"),
    "channels_cubic": Case((2, 256, 7, 7), (12, 13), True, CUBIC, "channel_vectors", "channels"),
    "channels_by_twelve": Case(
        (2, 16, 3, 4), (36, 48), True, {}, "channel_vectors", "scatter_rows"
    ),
    "channels_sparse": Case(
        (2, 16, 200, 40), (9, 6), True, WIDE, "channels sparse_rows", "sliding_window"
    ),
    "channels_one_axis": Case((2, 48, 50), (121,), True, {}, "channel_vectors", "channel_vectors"),
    "many_odd_channels": Case((1, 1001, 9, 11), (12, 15), True, WIDE, "strided", "strided"),
    "volume": Case((1, 3, 5, 8, 16), (10, 16, 32), False, {}, "staged", "registers"),
    "volume_antialias": Case(
        (1, 2, 20, 21, 40), (6, 7, 9), False, ANTIALIAS, "registers", "staged"
    ),
    "volume_channels": Case((1, 16, 4, 5, 6), (9, 10, 11), True, {}, "channel_vectors", "channels"),
    "four_axes": Case((2, 3, 4, 5, 6), (5, 3, 11, 8), False, {}, "passes", "passes"),
    "shifted": Case((2, 3, 40, 40), (80, 80), False, SHIFTED, "staged", "scatter_rows"),
    "shifted_channels": Case(
        (1, 16, 40, 40), (80, 80), True, SHIFTED, "channel_vectors", "scatter_rows"
    ),
    "letterbox": Case((2, 3, 20, 30), (99, 121), False, FILLED, "staged", "staged"),
    "filled_channels": Case(
        (1, 16, 9, 9), (70, 70), True, FILLED, "channel_vectors", "sliding_window"
    ),
    "to_two": Case((2, 3, 20_000), (2,), False, ANTIALIAS, "table pieces", "staged"),
    "tall_to_two": Case((1, 1, 20_000, 5), (2, 3), False, ANTIALIAS, "passes", "staged"),
    "broadcast": Case((2, 8, 1, 1), (33, 64), False, {}, "sliding_window", "scatter_rows"),
}


def get_path_names(log):
    return {name.removeprefix("resample_").rpartition(":")[2] for name in log} - {"fast_path"}


def make_case_matrices(name):
    case = CASES[name]
    first_dim = len(case.shape) - len(case.size)
    return {
        first_dim + k: filter_oracle.make_matrix(case.shape[first_dim + k], m, **case.options)
        for k, m in enumerate(case.size)
    }


def check_case(device, name, dtype, matrices, **hooks):
    """Returns the paths of the resize and those of its gradient."""
    case = CASES[name]
    x = to_device_and_layout(torch.randn(case.shape).to(dtype), case.channels_last, device)
    with record_kernels(**hooks) as forward_log:
        y = tr.resize(x, case.size, **case.options)
    assert_close(y, x, matrices, fill=case.options.get("fill"), context=dtype)
    grad = torch.randn_like(y)
    with record_kernels(**hooks) as backward_log:
        grad_input = tr.resize_backward(grad, case.shape[-len(case.size) :], **case.options)
    assert_close(grad_input, grad, matrices, transposed=True, context=dtype)
    return get_path_names(forward_log), get_path_names(backward_log)


def draw_case(rng):
    shape = samples.draw_shape(rng, max_count=rng.choice([1000, 20_000]))
    rank = len(shape)
    if rank > 2 and rng.random() < 0.6:
        dims = list(range(max(2, rank - 3), rank))
    else:
        dims = rng.sample(range(rank), rng.randint(1, min(rank, 4)))
    resized = list(shape)
    for dim in dims:
        n = shape[dim]
        resized[dim] = rng.choice(
            [
                n * rng.choice([1, 2, 2, 3, 4, 8, 30]),
                2 * n - 1,
                n + 1,
                rng.randint(1, 3 * n),
                -(-n // rng.choice([2, 3, 8])),
                1,
            ]
        )
        if math.prod(resized) > 60_000 or resized[dim] > 1200:
            resized[dim] = rng.randint(1, min(n, 1200))
    options = {
        "mode": rng.choice(["linear", "linear", "linear", "cubic", *MODES]),
        "antialias": rng.random() < 0.3,
        "edge": rng.choice(["clamp", "clamp", "renormalize"]),
        **rng.choice([{}, *oracle.FLAGS]),
    }
    if "align_corners" not in options and rng.random() < 0.3:
        options["scale_factor"] = Fraction(rng.randint(1, 12), rng.choice([1, 2, 4, 16]))
        options["offset"] = Fraction(rng.randint(-40, 40), 4)
        options["fill"] = rng.choice([None, 0, 2.5])
    return shape, resized, dims, options
