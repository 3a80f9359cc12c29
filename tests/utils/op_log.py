"""Distinguishes torch_resize kernels from ATen kernels by the op names in a profile."""

import re
from contextlib import contextmanager

import torch

_OVERRIDDEN_ATEN_OPS = re.compile(
    r"aten::(_adaptive_avg_pool.d$|reflection_pad|replication_pad|_?upsample_.*_backward|_unsafe_index)"
)


@contextmanager
def record_ops():
    """Yields a list that is filled on exit with the torch_resize and overridable ATen ops.

    F.interpolate's forward op and pooling's backward op have the same names under enable(), so
    an ATen kernel shows only as a missing torch_resize op.
    """
    log = []
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        yield log
    # profile.events() would take about 30 s to build a model's call tree.
    end_times = {}
    for event in sorted(profile.profiler.kineto_results.events(), key=lambda e: e.start_ns()):
        name = event.name()
        if event.start_ns() < end_times.get(name, 0):
            continue  # A redispatch within the same call.
        end_times[name] = event.end_ns()
        if name.startswith("torch_resize::"):
            log.append(name.removeprefix("torch_resize::"))
        elif _OVERRIDDEN_ATEN_OPS.match(name):
            log.append(name)


def has_torch_resize_grad_fn(result):
    return result.grad_fn.name().startswith("TorchResize")
