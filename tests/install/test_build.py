"""Build information, and the errors for a missing or incompatible binary."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from utils.processes import run_python

import torch_resize as tr


def test_cli_prints_build_info_and_check_results():
    stdout = run_python("-m", "torch_resize")
    assert f"built for torch {tr.build_info()['torch']}" in stdout
    assert stdout.count(": ok") >= 5
    assert "backward" in stdout.partition("bilinear, float32")[2]


@pytest.mark.skipif(sys.platform != "linux", reason="OpenMP is used on Linux")
def test_kernel_thread_count_matches_torch():
    thread_count = torch.get_num_threads()
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            assert tr.build_info()["threads"] == threads
    finally:
        torch.set_num_threads(thread_count)


def test_import_raises_on_torch_version_mismatch():
    script = """
import torch
torch.__version__ = "2.99.0"
try:
    import torch_resize
except ImportError as error:
    print(error)
"""
    stdout = run_python("-c", script)
    assert "2.99.0" in stdout
    assert "pip install" in stdout


@pytest.mark.skipif(tr.build_info()["cuda"] is not None, reason="needs a CPU-only build")
@pytest.mark.parametrize(
    ("op", "leading_arguments"), [("gather", [None]), ("resample_greater", [None, 0.5])]
)
def test_cpu_only_build_raises_with_cuda_install_instructions(op, leading_arguments):
    cuda = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
    with pytest.raises(RuntimeError, match=r"built without CUDA.*TORCH_RESIZE_CUDA=1 pip install"):
        getattr(torch.ops.torch_resize, op).default.redispatch(
            cuda, torch.ones(2), *leading_arguments, 0, [], [], [], None, None
        )


def test_import_does_not_load_slow_modules():
    script = """
import sys, torch
before = set(sys.modules)
import torch_resize, torch_resize.compat.mps, torch_resize.compat.tf
print(*set(sys.modules) - before)
"""
    slow_modules = ("torch._inductor", "torch._dynamo", "torch.onnx", "onnx", "sympy", "tensorflow")
    slow_modules += ("torch.distributed.tensor",)
    assert [
        name for name in run_python("-c", script).split() if name.startswith(slow_modules)
    ] == []


@pytest.mark.parametrize("binary", [None, b"not a library"])
def test_import_raises_on_missing_or_corrupt_binary(tmp_path, binary):
    package = tmp_path / "torch_resize"
    shutil.copytree(tr.__path__[0], package, ignore=shutil.ignore_patterns("_C.*", "_build.json"))
    if binary:
        (package / "_build.json").write_text(json.dumps(tr.build_info()))
        (package / "_C.so").write_bytes(binary)
    script = """
import sys, torch
sys.path = [sys.argv[1], *(entry for entry in sys.path if entry and "-packages" not in entry)]
try:
    import torch_resize
except ImportError as error:
    print(error)
"""
    stdout = run_python("-I", "-c", script, tmp_path)
    assert ("does not load" if binary else "has not been built") in stdout
    assert "pip install" in stdout


def test_import_warns_and_eager_call_succeeds_if_private_api_is_missing():
    script = """
import sys, warnings, torch, torch._subclasses.functional_tensor as module
del module.FunctionalTensorMode
with warnings.catch_warnings(record=True) as caught:
    import torch_resize as tr
print(tr.resize_nearest(torch.arange(2), 4).tolist(), caught[0].message)
"""
    assert run_python("-c", script).startswith(
        "[0, 0, 1, 1] torch_resize's functionalize integration"
    )


def test_layers_do_not_import_higher_layers():
    """Each layer imports only from itself and from the layers before it."""
    layers = ["_native", "_core", "_resize", "_fused", "_warp", "_preprocess", "_integration"]
    layers += ["_override", "", "nn", "_convert", "compat"]

    def get_layer_index(module):
        name = module.split(".")[1]
        return layers.index(name if name in layers else "")

    root = Path(tr.__path__[0])
    for path in set(root.rglob("*.py")) - {root / "__init__.py", root / "__main__.py"}:
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for imported in re.findall(r"^ *from (torch_resize\.\S+)", path.read_text(), re.MULTILINE):
            assert get_layer_index(imported) <= get_layer_index(module), (module, imported)
