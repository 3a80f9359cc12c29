"""The build configuration that setup.py selects, with fake torch and compilers."""

import os
import runpy
import subprocess
import sys
import venv
from types import SimpleNamespace

import pytest
from utils.processes import ROOT, run_python

import torch_resize as tr


@pytest.fixture
def setup_script(monkeypatch):
    monkeypatch.chdir(ROOT)
    environment = {k: v for k, v in os.environ.items() if "CUDA" not in k and k != "CXX"}
    monkeypatch.setattr(os, "environ", environment)
    return SimpleNamespace(**runpy.run_path("setup.py"))


def write_fake_executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{text}'\n")
    path.chmod(0o755)
    return str(path)


def make_fake_toolchain(directory, nvcc="13.0", cuda="13.0", hip=None, gpus=(), version="2.14.1"):
    os.environ["CUDA_HOME"] = str(directory)
    if nvcc:
        # The fake nvcc prints the same output for --version and --list-gpu-code.
        codes = [75, 80, 86, 89, 90, *([100, 110, 103, 120] if nvcc >= "13" else [60, 70])]
        banner = f"(c) 2005-2025 Cuda compilation tools, release {nvcc}, V0"
        write_fake_executable(
            directory / "bin" / "nvcc", "\n".join([banner, *(f"sm_{code}" for code in codes)])
        )
    return SimpleNamespace(
        __version__=version,
        version=SimpleNamespace(cuda=cuda, hip=hip),
        cuda=SimpleNamespace(
            device_count=lambda: len(gpus), get_device_capability=lambda k: gpus[k]
        ),
    )


@pytest.mark.parametrize(
    ("options", "targets"),
    [
        ({}, "7.5;8.0;9.0;10.0;12.0+PTX"),
        ({"nvcc": "12.6", "cuda": "12.8"}, "7.5;8.0;9.0+PTX"),
        ({"gpus": [(9, 0), (6, 1), (8, 6)]}, "8.6;9.0+PTX"),
        ({"gpus": [(7, 0), (9, 0)]}, "9.0+PTX"),
        ({"gpus": [(7, 0)], "nvcc": "12.6", "cuda": "12.8"}, "7.0+PTX"),
        ({"gpus": [(10, 7)]}, "10.3+PTX"),
        ({"gpus": [(10, 7), (12, 0)]}, "10.3+PTX;12.0+PTX"),
        ({"gpus": [(12, 0)], "nvcc": "12.6", "cuda": "12.8"}, "9.0+PTX"),
    ],
)
def test_cuda_arch_list_matches_gpus_and_nvcc(setup_script, tmp_path, options, targets):
    assert setup_script.get_cpu_only_reason(make_fake_toolchain(tmp_path, **options)) is None
    assert os.environ["TORCH_CUDA_ARCH_LIST"] == targets


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"nvcc": "12.6"}, "nvcc is version 12.6, and torch has CUDA 13.0"),
        ({"nvcc": "12.0", "cuda": "12.6"}, "12.1 or later"),
        ({"nvcc": None}, "nvcc was not found"),
        ({"gpus": [(6, 1)]}, "compute capability is 6.1"),
        ({"gpus": [(7, 0)]}, "is 7.0, and with this nvcc the kernels need at least 7.5"),
        ({"cuda": None, "hip": "7.0"}, "ROCm"),
        ({"cuda": None}, "built without CUDA"),
    ],
)
def test_cpu_only_build_reports_reason(setup_script, tmp_path, options, reason):
    torch = make_fake_toolchain(tmp_path, **options)
    assert reason in setup_script.get_cpu_only_reason(torch)
    os.environ["TORCH_RESIZE_CUDA"] = "1"
    with pytest.raises(SystemExit, match=reason):
        setup_script.get_cpu_only_reason(torch)


@pytest.mark.parametrize("requested", ["7.0", "9.0;10.7+PTX"])
def test_architectures_unsupported_by_nvcc_are_reported(setup_script, tmp_path, requested):
    os.environ["TORCH_CUDA_ARCH_LIST"] = requested
    reason = setup_script.get_cpu_only_reason(make_fake_toolchain(tmp_path))
    assert reason.endswith(f"(7.5, 8.0, 8.6, 8.9, 9.0, 10.0, 10.3, 11.0, 12.0), got {requested!r}")


def test_setup_exits_on_windows(setup_script, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match=r"Windows.*WSL"):
        setup_script.main()


def test_setup_exits_on_old_torch_or_clang(setup_script, tmp_path):
    setup_script.check_toolchain(make_fake_toolchain(tmp_path, version="2.11.0a0+nv26.01"))
    with pytest.raises(SystemExit, match=r"torch 2\.9\.1 is installed"):
        setup_script.check_toolchain(make_fake_toolchain(tmp_path, version="2.9.1"))
    os.environ["CXX"] = write_fake_executable(tmp_path / "cxx", "Debian clang version 14")
    with pytest.raises(SystemExit, match=r"CXX=g\+\+"):
        setup_script.check_toolchain(make_fake_toolchain(tmp_path))


def test_tagged_version_includes_torch_and_cuda_versions(setup_script):
    build_info = {"torch": "2.14.1+cu130", "cuda": "13.0"}
    assert setup_script.get_package_version(build_info) == tr.__version__
    os.environ["TORCH_RESIZE_TAG_VERSION"] = "1"
    assert setup_script.get_package_version(build_info) == f"{tr.__version__}+torch2.14.cu130"


def test_metadata_does_not_pin_torch(tmp_path):
    command = [sys.executable, "setup.py", "-q", "egg_info", "--egg-base", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    requirements = (tmp_path / "torch_resize.egg-info" / "requires.txt").read_text()
    assert requirements.partition("[")[0].split() == ["torch>=2.11.0a0"]


def test_import_raises_on_torch_prerelease_mismatch():
    code = """
import torch
torch.__version__ = ".".join(torch.__version__.split(".")[:2]) + ".0a0+other"
try:
    import torch_resize
except ImportError as error:
    print(error)
"""
    assert "a0+other" in run_python("-c", code)


def test_enable_warns_if_build_lacks_gpu_kernels(monkeypatch):
    monkeypatch.setattr("torch_resize._native.has_cuda", False)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    with pytest.warns(UserWarning, match="without GPU kernels"), tr.enable(ops=()):
        pass


def test_isolated_build_finds_torch_in_activated_environment(tmp_path):
    """Simulates uv, which points both the interpreter and VIRTUAL_ENV at the build environment."""
    build_directory, activated_directory = tmp_path / "build", tmp_path / "activated"
    for directory in (build_directory, activated_directory):
        venv.create(directory)
    torch = next(activated_directory.glob("lib/*/site-packages")) / "torch.py"
    torch.touch()
    code = (
        "import sys, runpy, types; sys.modules['setuptools'] = types.SimpleNamespace(setup=None); "
        "runpy.run_path('setup.py')['find_torch'](); import torch; print(torch.__file__)"
    )
    environment = {
        "VIRTUAL_ENV": str(build_directory),
        "PATH": f"{build_directory}/bin:{activated_directory}/bin",
    }
    stdout = subprocess.check_output(
        [build_directory / "bin/python", "-c", code], cwd=ROOT, env=environment
    )
    assert stdout.decode().strip() == str(torch)
