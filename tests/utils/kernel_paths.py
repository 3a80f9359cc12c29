"""Records and disables the kernels that a call runs. The benchmarks use this too."""

from contextlib import contextmanager

from torch_resize._native import extension


@contextmanager
def record_kernels(disabled=(), max_offset=2**31):
    """Yields a set that is filled on exit with the kernels and map kinds that this thread used.

    Kernels in `disabled` are skipped. `max_offset` lowers the limit of the 32-bit CUDA kernels.
    """
    log = set()
    extension.start_test_hooks(disabled, max_offset)
    try:
        yield log
    finally:
        log.update(extension.stop_test_hooks())


def get_gather_kernels(log):
    names = [name for name in log if name.startswith("gather_")]
    return {name.removeprefix("gather_backward_") for name in names}
