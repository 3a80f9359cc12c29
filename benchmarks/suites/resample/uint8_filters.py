"""Default calls on batches of interleaved uint8 RGB images, against a copy."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch

import torch_resize as tr
from benchmarks.harness.timing import Bench, Row
from benchmarks.harness.workloads import scale_shape_for_device

# The batch size, the input size and the output size.
SHAPES = [
    (32, (1080, 1920), (224, 224)),
    (32, (1080, 1920), (540, 960)),
    (32, (1080, 1920), (720, 1280)),
    (256, (375, 500), (224, 224)),
    (16, (540, 960), (1080, 1920)),
]
FILTERS = [("linear", False), ("cubic", False), ("area", False), ("linear", True), ("cubic", True)]


def measure_uint8_filters(bench: Bench) -> Iterator[Row]:
    """The copy baseline counts the whole input, including rows that a filter skips."""
    for (batch_size, lengths, size), (mode, antialias) in itertools.product(SHAPES, FILTERS):
        name = f"{mode}{'_aa' * antialias}_{lengths[0]}_to_{size[0]}"
        if not bench.is_selected(name) or (mode == "area" and size > lengths):
            continue
        shape = scale_shape_for_device((batch_size, 3, *lengths), bench.device)
        x = bench.make_input(shape, torch.uint8, channels_last=True)
        resize = partial(tr.resize, size=size, mode=mode, antialias=antialias)
        y = resize(x)
        expected = resize(x[-1:].double()).clamp(0, 255)
        torch.testing.assert_close(y[-1:].double(), expected, rtol=0, atol=0.501, msg=name)
        runs = {
            "torch_resize": partial(resize, x, out=y),
            "copy": bench.make_copy_baseline(x.nbytes + y.nbytes),
        }
        yield Row(name, "forward", bench.measure(runs))
