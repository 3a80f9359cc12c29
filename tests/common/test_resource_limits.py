"""Extreme arguments and repeated calls, each in a subprocess with a memory limit or check."""

import sys

import pytest
from utils.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

EXTREME_ARGUMENTS_SCRIPT = """
import itertools, resource, torch, torch.nn.functional as F, torch_resize as tr

torch.set_num_threads(1)
x, max_length, long_list = torch.ones(1, 2, 4, 4), 2**31 - 1, [2] * 10**6
image, box, huge_size = x.byte(), torch.tensor([[0, 0, 4, 4]]), (2**24, 2**24)
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
tr.enable()

invalid_calls = [
    lambda: tr.resize(x, huge_size, mode="lanczos5"),
    lambda: tr.resize(x, (max_length, max_length)),
    lambda: tr.resize(x, max_length + 1),
    lambda: tr.resize(x, scale_factor=1e300),
    lambda: tr.resize(x, 4, scale_factor=1e-300, antialias=True),
    lambda: tr.resize(x, long_list),
    lambda: tr.resize(x, range(2**40)),
    lambda: tr.resize(x, 4, dims=long_list),
    lambda: tr.resize(x, 4, offset=long_list),
    lambda: tr.interpolate(x, scale_factor=long_list),
    lambda: tr.resize(x, scale_factor=long_list),
    lambda: tr.resize(x, 4, mode="cubic", cubic_coefficient=1e300),
    lambda: tr.resize(image, huge_size, convention="pillow"),
    lambda: tr.resize_backward(x, huge_size),
    lambda: tr.resize_weights(max_length, max_length),
    lambda: tr.source_indices(4, max_length),
    lambda: tr.crop_and_resize(x, box, huge_size),
    lambda: tr.resize_cat([x, x], huge_size, mode="linear"),
    lambda: tr.resize_argmax(x, huge_size),
    lambda: tr.resize_greater(x, 0, huge_size),
    lambda: tr.resize_cross_entropy(x, torch.zeros((), dtype=torch.int64).expand(1, *huge_size)),
    lambda: tr.upsample_conv(x, x, scale_factor=2**24),
    lambda: tr.shape.pad(x, [2**24] * 4, [0] * 4, "reflect"),
    lambda: tr.shape.tile(x, long_list),
    lambda: F.interpolate(x, huge_size, mode="bicubic"),
    lambda: F.adaptive_avg_pool2d(x, huge_size),
]
for index, call in enumerate(invalid_calls):
    try:
        call()
    except (ValueError, IndexError, RuntimeError) as error:
        assert len(str(error)) < 1000, (index, str(error)[:1000])
    else:
        raise AssertionError(f"call {index} was accepted")

# Time and memory are bounded by the axis length, even if the filter support is far larger.
modes = ["linear", "lanczos5", "area", "box"]
for mode, edge in itertools.product(modes, ["clamp", "renormalize"]):
    options = {"mode": mode, "edge": edge, "antialias": True}
    for scale in (2.0**-30, torch.full((2,), 1e-300, dtype=torch.float64)):
        torch.testing.assert_close(tr.resize(x, 4, scale_factor=scale, **options), x)
    torch.testing.assert_close(tr.crop_and_resize(x, box * 1e30, 4, **options), x)
assert torch.equal(tr.crop_and_resize(image, box * 1e30, 4, convention="pillow"), image)
print("finished")
"""

DISTINCT_SIZES_SCRIPT = """
import ctypes, resource, sys, torch, torch.nn.functional as F, torch_resize as tr

torch.set_num_threads(1)
tr.enable()
x = torch.ones(1, 2, 9, 9, device=sys.argv[1])
calls = [
    lambda size, k: tr.resize_nearest(x, size, convention="torch" if k % 3 else None),
    lambda size, k: tr.resize_nearest(x, size, scale_factor=1 + k / 7),
    lambda size, k: tr.resize(x, size, mode="cubic", antialias=True),
    lambda size, k: tr.resize(x.byte(), size, convention="pillow"),
    lambda size, k: tr.resize_argmax(x, size),
    lambda size, k: F.interpolate(x, size, mode="bilinear"),
    lambda size, k: F.interpolate(x, scale_factor=1 + k / 10**5),
    lambda size, k: F.adaptive_avg_pool2d(x, size),
]

def measure_memory_after_calls(indices):
    for k in indices:
        calls[k % len(calls)]((k % 317 + 1, k // 317 + 1), k)
    ctypes.CDLL(None).malloc_trim(0)  # Returns freed memory to the OS, so that it is not counted.
    pages = int(open("/proc/self/statm").read().split()[1])
    return pages * resource.getpagesize() + (torch.cuda.memory_reserved() if x.is_cuda else 0)

before = measure_memory_after_calls(range(100_000, 110_000))
print(measure_memory_after_calls(range(100_000)) - before)
"""


def test_extreme_arguments_use_bounded_time_and_memory():
    assert run_python("-c", EXTREME_ARGUMENTS_SCRIPT) == "finished\n"


def test_distinct_sizes_do_not_leak_memory(device):
    assert int(run_python("-c", DISTINCT_SIZES_SCRIPT, device)) < 8 << 20
