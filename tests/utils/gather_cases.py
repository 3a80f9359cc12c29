"""One case for each path through the gather kernels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    size: tuple[int, ...]  # The output lengths of the last axes.
    channels_last: bool
    # The kernels of the float32 gradient, without the prefix "gather_backward_".
    cpu_backward_kernel: str
    cuda_backward_kernel: str


CASES = {
    "aligned_rows": Case((5, 67, 40, 40), (80, 80), False, "repeat", "repeat"),
    "times_four": Case((2, 5, 9, 16), (27, 64), False, "repeat", "repeat"),
    "times_eight": Case((2, 5, 9, 16), (9, 128), False, "rows", "repeat"),
    "times_thirty_two": Case((2, 5, 9, 16), (18, 512), False, "rows", "tiled"),
    "aligned_fractional": Case((3, 9, 40, 64), (60, 96), False, "rows", "tiled"),
    "odd_rows": Case((3, 37, 25, 167), (50, 333), False, "rows", "tiled"),
    "short_rows": Case((9, 130, 7, 7), (13, 13), False, "scatter", "tiled"),
    "several_chunks": Case((1, 2, 9, 3001), (20, 4600), False, "rows", "tiled"),
    "near_one": Case((2, 5, 61, 255), (62, 256), False, "rows", "tiled"),
    "halved": Case((2, 9, 64, 512), (32, 256), False, "rows", "one_to_one"),
    "sparse_sources": Case((2, 3, 90, 2000), (7, 90), False, "rows", "one_to_one"),
    "rgb": Case((2, 3, 45, 640), (90, 1280), True, "rows", "tiled"),
    "odd_rgb": Case((2, 3, 45, 427), (67, 641), True, "rows", "tiled"),
    "odd_total": Case((1, 3, 45, 427), (67, 641), True, "rows", "tiled"),
    "two_channels": Case((2, 2, 20, 33), (31, 50), True, "rows", "tiled"),
    "four_channels": Case((2, 4, 20, 33), (31, 50), True, "rows", "tiled"),
    "eight_channels": Case((2, 8, 20, 33), (31, 50), True, "rows", "tiled"),
    "many_planes": Case((40, 30, 9, 11), (14, 16), False, "scatter", "tiled"),
    "odd_channels": Case((2, 19, 20, 33), (60, 99), True, "repeat", "tiled"),
    "large_inner_block": Case((2, 64, 20, 21), (40, 41), True, "rows", "tiled"),
    "large_odd_inner_block": Case((1, 1001, 6, 7), (12, 15), True, "rows", "tiled"),
    "volume": Case((1, 4, 9, 24, 36), (18, 48, 72), False, "repeat", "repeat"),
    "volume_channels_last": Case((2, 16, 6, 7, 8), (12, 14, 16), True, "repeat", "repeat"),
    "four_axes": Case((2, 5, 6, 7, 8), (9, 11, 13, 16), False, "scatter", "generic"),
    "seven_axes": Case((3, 2, 3, 2, 3, 2, 9), (3, 2, 3, 2, 3, 14), False, "scatter", "generic"),
    "seven_axes_large_inner_block": Case(
        (1, 16, 2, 3, 2, 3, 2, 3),
        (3, 2, 3, 2, 3, 4),
        True,
        "rows",
        "generic",
    ),
    "four_long_axes": Case((1, 2, 1, 1, 1, 1), (12, 13, 14, 15), False, "scatter", "generic"),
    "long_axis": Case((1, 1, 70_001), (140_002,), False, "repeat", "merge_path"),
    "long_axis_many_rows": Case((3, 5, 4096), (16_384,), False, "repeat", "repeat"),
    "large_factor": Case((2, 40, 3, 4), (60, 480), False, "rows", "split"),
    "shared_columns": Case((2, 5, 9, 21), (50, 131), False, "rows", "tiled"),
    "large_odd_factor": Case((2, 3, 2, 3), (243, 391), False, "rows", "split"),
    "long_segments": Case((4, 3, 5), (4805,), False, "scatter", "split"),
    "large_factor_volume": Case((1, 2, 1, 2, 1), (20, 50, 32), False, "scatter", "split"),
    "broadcast": Case((4, 8, 1, 1), (128, 128), False, "rows", "split"),
    "broadcast_channels_last": Case((2, 32, 1, 1), (128, 128), True, "rows", "split"),
    "one_long_segment": Case((1, 2, 1), (200_000,), False, "scatter", "split"),
    "long_unresized_axis": Case((3, 100_003, 1), (1,), False, "gather_rows", "gather_tiled"),
}
