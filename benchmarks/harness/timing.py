"""Times several implementations of one problem in the same process."""

import re
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from tests.utils.kernel_paths import record_kernels

Run = Callable[[], object]
Function = Callable[..., Any]


@dataclass
class Row:
    """The time of each implementation in microseconds. One of the keys is "torch_resize"."""

    case: str
    direction: str
    times: dict[str, float]
    notes: dict[str, float] = field(default_factory=dict)
    kernels: list[str] = field(default_factory=list)  # The kernels that torch_resize ran.
    # A sweep's rows are summarized by these two labels. They are empty in other rows.
    group: str = ""
    byte_range: str = ""


@dataclass
class Bench:
    device: str
    repeats: int
    compiled: bool  # Whether to also time torch.compile.
    case_pattern: str  # A regular expression for the names of the cases.
    seed: int = 0
    disabled_kernels: Sequence[str] = ()
    # The kernels that torch_resize ran in the last call of measure(). It is modified in place,
    # because copies from dataclasses.replace share it.
    last_kernels: list[str] = field(default_factory=list)

    def measure(self, runs: dict[str, Run]) -> dict[str, float]:
        """Returns median times. Runs are interleaved, so clock drift affects all equally."""
        # Dispatching a backward pass to autograd's worker thread can take longer than its kernel.
        with torch.autograd.set_multithreading_enabled(False):
            for name, run in runs.items():  # Warm-up.
                with record_kernels(self.disabled_kernels) as kernels:
                    run()
                if name == "torch_resize":
                    self.last_kernels[:] = sorted(kernels)
            with record_kernels(self.disabled_kernels) if self.disabled_kernels else nullcontext():
                samples = (
                    self._time_on_gpu(runs) if self.device == "cuda" else self._time_on_cpu(runs)
                )
        return {name: statistics.median(times) for name, times in samples.items()}

    def _time_on_gpu(self, runs: dict[str, Run]) -> dict[str, list[float]]:
        # Reading `flush` evicts the L2 cache without leaving dirty lines. It also keeps the GPU
        # busy while the host queues the next run.
        flush = torch.zeros(128 << 20, device="cuda")
        events: dict[str, list[list[torch.cuda.Event]]] = {name: [] for name in runs}
        for _ in range(self.repeats):
            for name, run in runs.items():
                pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
                flush.sum()
                pair[0].record()
                run()
                pair[1].record()
                events[name].append(pair)
        torch.cuda.synchronize()
        return {name: [a.elapsed_time(b) * 1e3 for a, b in pairs] for name, pairs in events.items()}

    def _time_on_cpu(self, runs: dict[str, Run]) -> dict[str, list[float]]:
        times: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(self.repeats):
            for name, run in runs.items():
                start = time.perf_counter()
                run()
                times[name].append((time.perf_counter() - start) * 1e6)
        return times

    def make_copy_baseline(self, byte_count: int) -> Run:
        """Returns a copy between preallocated buffers that reads plus writes `byte_count` bytes."""
        source = torch.rand(byte_count // 8, device=self.device)
        target = source.clone()
        return lambda: target.copy_(source)

    def make_input(
        self, shape: tuple[int, ...], dtype: torch.dtype, channels_last: bool = False
    ) -> torch.Tensor:
        order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
        tensor = torch.empty_permuted(shape, order, dtype=dtype, device=self.device)
        return tensor.normal_() if dtype.is_floating_point else tensor.random_(100)

    def is_selected(self, case: str) -> bool:
        return re.search(self.case_pattern, case) is not None

    def compile(self, *functions: Function) -> list[Function]:
        """Compiles for static shapes. Invalidates all previously compiled functions."""
        torch.compiler.reset()
        return [torch.compile(function, fullgraph=True, dynamic=False) for function in functions]

    def measure_peak_megabytes(self, runs: dict[str, Run]) -> dict[str, float]:
        """Returns the peak allocation of each run, including its output. CUDA only."""
        peaks = {}
        for name, run in runs.items() if self.device == "cuda" else ():
            torch.cuda.reset_peak_memory_stats()
            allocated_before = torch.cuda.memory_allocated()
            run()
            peaks[f"{name}, MB"] = round(
                (torch.cuda.max_memory_allocated() - allocated_before) / 1e6
            )
        return peaks

    def compare(
        self,
        case: str,
        direction: str,
        actual_fn: Function,
        reference: Function,
        inputs: list[torch.Tensor],
        byte_count: int = 0,
    ) -> Row:
        """Compares time and memory of `actual_fn` with `reference`, eager and compiled."""
        implementations = {"torch_resize": actual_fn, "eager": reference}
        if self.compiled:
            (implementations["compiled"],) = self.compile(reference)
        wrapper = make_training_step if direction == "both" else torch.no_grad()
        runs: dict[str, Run] = {
            implementation: partial(wrapper(f), *inputs)
            for implementation, f in implementations.items()
        }
        copy_baseline = {"copy": self.make_copy_baseline(byte_count)} if byte_count else {}
        return Row(
            case, direction, self.measure(runs | copy_baseline), self.measure_peak_megabytes(runs)
        )


def assert_relative_error(
    actual: torch.Tensor, expected: torch.Tensor, case: str, tolerance: float
) -> None:
    """Bounds the relative L2 error, since long 16-bit sums have large elementwise errors."""
    error = (actual.float() - expected.float()).norm() / expected.float().norm()
    assert error < tolerance, f"{case}: relative error {error}"


def make_training_step(function: Function) -> Function:
    """Returns a forward and backward pass. The output is reused as grad_output."""

    def run_step(*inputs: torch.Tensor) -> object:
        result = function(*inputs)
        weights = function.parameters() if isinstance(function, torch.nn.Module) else ()
        return torch.autograd.grad(result, [*inputs, *weights], result.detach())

    return run_step
