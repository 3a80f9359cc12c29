"""The portable CPU loops, which ATEN_CPU_CAPABILITY=default selects."""

from utils.processes import run_python


def test_portable_loops_pass_kernel_tests():
    portable = {"ATEN_CPU_CAPABILITY": "default", "TORCH_RESIZE_HUGE_PAGES": "0"}
    script = "import sys, pytest, torch_resize as tr; assert not tr.build_info()['avx2']; "
    script += "sys.exit(pytest.main(sys.argv[1:]))"
    files = [
        "tests/gather/test_properties.py",
        "tests/gather/test_kernels.py",
        "tests/gather_backward/test_gradient.py",
        "tests/resample/test_resample_kernels.py",
        "tests/fixed_point/test_library_bytes.py",
    ]
    assert " passed" in run_python(
        "-c", script, *files, "-n0", "-k", "not cuda", "--cases=100", **portable
    )


def test_portable_loops_match_simd_loops_bitwise():
    script = """
import hashlib, itertools, numpy, torch, torch_resize as tr
rng = numpy.random.default_rng(0)  # torch's normal numbers differ between its own loops.
for channels, down, across in itertools.product((1, 19), (1, 2, 3, 4, 5), (1, 2, 2.5, 3, 4, 8)):
    grad = torch.from_numpy(rng.standard_normal((3 * down, int(22 * across), channels)))
    for dtype in (torch.float16, torch.bfloat16, torch.float32):
        sums = tr.resize_nearest_backward(grad.to(dtype), (3, 22), dims=(0, 1))
        print(channels, down, across, hashlib.sha1(sums.view(torch.uint8).numpy()).hexdigest())
"""
    assert run_python("-c", script) == run_python("-c", script, ATEN_CPU_CAPABILITY="default")
