"""The nearest resize under other libraries' conventions."""

from collections.abc import Iterator
from functools import partial

import torch

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row


def measure_conventions(bench: Bench) -> Iterator[Row]:
    """Compares each convention with the default index map."""
    x = bench.make_input((16 if bench.device == "cuda" else 1, 256, 100, 167), torch.bfloat16)
    y = tr.resize_nearest(x, (200, 333))
    for name in ("torch", "tf_half_pixel", "opencv", "opencv4_exact", "pillow", "scipy"):
        rows, columns = (
            tr.source_indices(n, m, convention=name) for n, m in ((100, 200), (167, 333))
        )
        actual = tr.resize_nearest(x[0], (200, 333), convention=name)
        assert torch.equal(actual, x[0][:, rows][:, :, columns]), name
        for direction, run in (
            ("forward", partial(tr.resize_nearest, x, (200, 333))),
            ("backward", partial(tr.resize_nearest_backward, y, (100, 167))),
        ):
            runs = {"torch_resize": partial(run, convention=name), "default": run}
            yield Row(name, direction, bench.measure(runs))
