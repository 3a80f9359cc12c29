"""Builds the extension against the torch that is already installed. See docs/install.md."""

import hashlib
import importlib.util
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from setuptools import setup

MIN_TORCH_VERSION = (2, 11)
# "a0" also matches a vendor's pre-release. There is no upper bound, so that pip never replaces the
# installed torch. A wheel built for another torch version fails the version check at import.
TORCH_REQUIREMENT = "torch>={}.{}.0a0".format(*MIN_TORCH_VERSION)
MIN_COMPUTE_CAPABILITY = (7, 0)
DEFAULT_TARGETS = {(7, 5), (8, 0), (9, 0), (10, 0), (12, 0)}  # If no GPU is visible.
MIN_TOOLKIT_VERSION = (12, 1)  # The first version that supports 32 KB of kernel parameters.
# Compiler flags by source file suffix. These objects are linked last and in this order: the linker
# keeps the first definition of an inline function, which must use the lowest instruction set.
INSTRUCTION_SET_FLAGS = {
    "avx2": ["-mavx2", "-mfma", "-mf16c"],
    "avx512": ["-mavx512bw", "-mavx512vl", "-mavx512dq", "-mfma", "-mf16c"],
}


def find_torch() -> bool:
    """Add the installed torch to sys.path in an isolated build. Return whether it was found."""
    # uv builds in a temporary virtual environment. The user's activated one is still on PATH.
    path_directories = [Path(directory) for directory in os.get_exec_path()]
    venv_directories = [
        directory for directory in path_directories if (directory.parent / "pyvenv.cfg").exists()
    ]
    interpreters = [sys.executable, *(str(directory / "python") for directory in venv_directories)]
    # pip implements build isolation with these two environment variables.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    query_code = "import json, sys, importlib.util as u; u.find_spec('torch').name; "
    query_code += "print(json.dumps([sys.version_info[:2], sys.path[1:]]))"
    for python in interpreters:
        if importlib.util.find_spec("torch") or not Path(python).exists():
            break
        process = subprocess.run(
            [python, "-c", query_code], env=environment, capture_output=True, text=True
        )
        if process.returncode == 0:
            python_version, paths = json.loads(process.stdout.splitlines()[-1])
            if tuple(python_version) == sys.version_info[:2]:
                sys.path.extend(paths)
    return importlib.util.find_spec("torch") is not None


def find_cuda_toolkit() -> str | None:
    """Return the CUDA Toolkit's root. Queries nvcc, which on PATH may be a symlink or wrapper."""
    cuda_home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    if cuda_home:
        return cuda_home if Path(cuda_home, "bin", "nvcc").exists() else None
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        return None
    dry_run = subprocess.run(
        [nvcc, "--dryrun", "-E", "-x", "cu", "-"], capture_output=True, text=True
    )
    bin_directory = re.search(r"^#\$ _HERE_=(.+)$", dry_run.stderr, re.MULTILINE)
    return str(Path(bin_directory[1]).parent if bin_directory else Path(nvcc).parent.parent)


def parse_major_minor(version: str) -> tuple[int, ...]:
    """Return the first two integers in `version`."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def get_version_output(program: str) -> str:
    return subprocess.run(
        [*shlex.split(program), "--version"], capture_output=True, text=True
    ).stdout


def list_targets(nvcc: str) -> set[tuple[int, int]]:
    """Return the compute capabilities that both this nvcc and the kernels support."""
    gpu_codes = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True).stdout
    targets = {divmod(int(number), 10) for number in re.findall(r"sm_(\d+)", gpu_codes)}
    return {target for target in targets if target >= MIN_COMPUTE_CAPABILITY}


def format_targets(targets: set[tuple[int, int]]) -> str:
    return ", ".join(f"{major}.{minor}" for major, minor in sorted(targets))


def configure_targets(torch: Any, supported: set[tuple[int, int]]) -> str | None:
    """Set TORCH_CUDA_ARCH_LIST, or return an error message if no `supported` target matches."""
    if requested_targets := os.environ.get("TORCH_CUDA_ARCH_LIST"):
        if any(
            parse_major_minor(target) not in supported
            for target in re.findall(r"\d+\.\d", requested_targets)
        ):
            return (
                "TORCH_CUDA_ARCH_LIST must name compute capabilities that nvcc and the kernels "
                f"support ({format_targets(supported)}), got {requested_targets!r}"
            )
        return None
    visible_gpus = {torch.cuda.get_device_capability(k) for k in range(torch.cuda.device_count())}
    supported_gpus = {gpu for gpu in visible_gpus if gpu >= min(supported)}
    if visible_gpus and not supported_gpus:
        return (
            f"the GPU's compute capability is {format_targets(visible_gpus)}, and with this nvcc "
            f"the kernels need at least {format_targets({min(supported)})}"
        )
    # A GPU that nvcc does not list runs the code of the nearest lower target: its SASS within
    # the same major version, and otherwise its PTX.
    nearest_targets = {
        max(target for target in supported if target <= gpu) for gpu in supported_gpus
    }
    targets = nearest_targets or DEFAULT_TARGETS & supported
    ptx_targets = {max(targets)} | (nearest_targets - supported_gpus)
    os.environ["TORCH_CUDA_ARCH_LIST"] = ";".join(
        format_targets({target}) + "+PTX" * (target in ptx_targets) for target in sorted(targets)
    )
    return None


def configure_cuda(torch: Any) -> str | None:
    """Set CUDA_HOME and TORCH_CUDA_ARCH_LIST, or return the reason why CUDA is unavailable."""
    if torch.version.hip:
        return "ROCm is not supported"
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA"
    toolkit = find_cuda_toolkit()
    if toolkit is None:
        return "nvcc was not found: put it on PATH or set CUDA_HOME"
    nvcc_version = parse_major_minor(
        get_version_output(shlex.quote(f"{toolkit}/bin/nvcc")).partition("release")[2]
    )
    if (
        nvcc_version < MIN_TOOLKIT_VERSION
        or nvcc_version[0] != parse_major_minor(torch.version.cuda)[0]
    ):
        return (
            f"nvcc is version {'.'.join(map(str, nvcc_version))}, and torch has CUDA "
            f"{torch.version.cuda}: set CUDA_HOME to a toolkit of torch's major version, 12.1 or "
            "later"
        )
    os.environ["CUDA_HOME"] = toolkit
    return configure_targets(torch, list_targets(f"{toolkit}/bin/nvcc"))


def get_cpu_only_reason(torch: Any) -> str | None:
    """Return the reason for a CPU-only build, or configure CUDA and return None."""
    cuda_setting = os.environ.get("TORCH_RESIZE_CUDA", "")
    if cuda_setting not in ("", "0", "1"):
        raise SystemExit(f"TORCH_RESIZE_CUDA must be 0, 1 or unset, got {cuda_setting!r}")
    reason = "TORCH_RESIZE_CUDA was 0" if cuda_setting == "0" else configure_cuda(torch)
    if reason and cuda_setting == "1":
        raise SystemExit(f"TORCH_RESIZE_CUDA=1, but {reason}")
    return reason


def check_toolchain(torch: Any) -> None:
    if parse_major_minor(torch.__version__) < MIN_TORCH_VERSION:
        raise SystemExit(
            f"torch_resize needs {TORCH_REQUIREMENT}, but torch {torch.__version__} is installed. "
            "Upgrade torch first."
        )
    compiler = os.environ.get("CXX", "c++")
    if (
        sys.platform == "linux"
        and shutil.which(shlex.split(compiler)[0])
        and "clang" in get_version_output(compiler)
    ):
        raise SystemExit(
            f"{compiler} is clang, whose OpenMP runtime is not the one that torch loads on Linux. "
            "Build with CC=gcc CXX=g++."
        )


def get_package_version(build_info: dict[str, Any] | None = None) -> str:
    """Return the version. TORCH_RESIZE_TAG_VERSION=1 adds an ABI tag: 1.0+torch2.16.cu132."""
    source = Path("torch_resize/__init__.py").read_text()
    base_version = re.findall(r'__version__ = "(.+)"', source)[0]
    if not build_info or os.environ.get("TORCH_RESIZE_TAG_VERSION") != "1":
        return base_version
    device_tag = "cu" + build_info["cuda"].replace(".", "") if build_info["cuda"] else "cpu"
    return "{}+torch{}.{}.{}".format(
        base_version, *parse_major_minor(build_info["torch"]), device_tag
    )


def make_extension_options() -> dict[str, Any]:
    import torch

    check_toolchain(torch)
    reason = get_cpu_only_reason(torch)
    has_cuda = reason is None
    build_info = {"torch": torch.__version__, "cuda": torch.version.cuda if has_cuda else None}
    from torch.utils import cpp_extension  # Reads CUDA_HOME at import time.

    class ResizeBuildExtension(cpp_extension.BuildExtension):
        def finalize_options(self) -> None:
            super().finalize_options()
            # Always run ninja: unlike setuptools, it detects changed flags and torch headers.
            self.force = True

        def build_extension(self, extension: Any) -> None:
            for suffix, flags in (
                INSTRUCTION_SET_FLAGS.items() if platform.machine() == "x86_64" else ()
            ):
                # An extension has one set of flags, so compile these sources separately.
                isa_sources = [
                    source for source in extension.sources if source.endswith(f"_{suffix}.cpp")
                ]
                extension.sources = [
                    source for source in extension.sources if source not in isa_sources
                ]
                extension.extra_objects += self.compiler.compile(
                    isa_sources,
                    str(Path(self.build_temp, suffix)),
                    include_dirs=extension.include_dirs,
                    extra_postargs=[*extension.extra_compile_args["cxx"], *flags],
                )
            super().build_extension(extension)

        def run(self) -> None:
            super().run()
            source_bytes = b"".join(path.read_bytes() for path in sorted(Path("csrc").rglob("*.*")))
            metadata = build_info | {
                "sources": hashlib.sha256(source_bytes).hexdigest(),
                "no_cuda": reason,
            }
            directory = Path(self.get_ext_fullpath("torch_resize._C")).parent
            (directory / "_build.json").write_text(json.dumps(metadata))

    sources = sorted(str(path) for path in Path("csrc").rglob("*.c*") if path.suffix != ".cuh")
    if not has_cuda:
        sources = [source for source in sources if "cuda" not in source]
    # Fused multiply-add would change the maps that reproduce other libraries' rounding.
    # -fno-trapping-math allows vectorizing floor() and comparisons, with identical results.
    host_flags = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fvisibility=hidden"]
    if sys.platform == "linux":
        host_flags.append("-fopenmp")  # Uses the OpenMP runtime that torch has loaded.
    elif sys.platform == "darwin":
        # Apple's clang rejects a plain -fopenmp. torch ships omp.h and loads its own libomp.dylib,
        # whose install name is not its path, so the symbols are left to Python's dynamic lookup.
        host_flags += ["-Xpreprocessor", "-fopenmp"]
    extension = (cpp_extension.CUDAExtension if has_cuda else cpp_extension.CppExtension)(
        "torch_resize._C",
        sources,
        include_dirs=[str(Path("csrc").resolve())],
        define_macros=[("TORCH_RESIZE_CUDA", None)] if has_cuda else [],
        extra_compile_args={"cxx": host_flags, "nvcc": ["-O3", "--fmad=false", "--threads=2"]},
    )
    return {
        "ext_modules": [extension],
        "cmdclass": {"build_ext": ResizeBuildExtension},
        "version": get_package_version(build_info),
    }


def main() -> None:
    if sys.platform == "win32":
        raise SystemExit(
            "torch_resize does not build on Windows, since its exact index arithmetic needs "
            "128-bit integers, which MSVC lacks. Install it under WSL 2."
        )
    if find_torch():
        setup(install_requires=[TORCH_REQUIREMENT], **make_extension_options())
    elif {"egg_info", "sdist"} & set(sys.argv):
        # The front end installs what setup_requires names, then runs this file again.
        setup(
            version=get_package_version(),
            setup_requires=[TORCH_REQUIREMENT],
            install_requires=[TORCH_REQUIREMENT],
        )
    else:
        raise SystemExit("torch was not found. Install it first, or omit --no-build-isolation.")


if __name__ == "__main__":
    main()
