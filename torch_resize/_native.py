"""Loads the compiled extension, or raises ImportError with instructions to rebuild it."""

import importlib
import json
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

_REBUILD_HINT = (
    "Rebuild it from its source with this torch installed: "
    "pip install --force-reinstall --no-deps --no-cache-dir . "
    "(with uv: uv pip install --no-build-isolation --reinstall-package torch_resize --no-cache .)"
)


def _find_build_directory() -> Path:
    # In a checkout the source directory shadows the installed package, which holds the binary.
    for directory in (Path(__file__).parent, *(Path(entry, "torch_resize") for entry in sys.path)):
        if (directory / "_build.json").is_file():
            return directory
    raise ImportError(
        "torch_resize has not been built. In its source directory, run: pip install ."
    )


def _check_torch_version(metadata: dict[str, Any]) -> None:
    def get_version_prefix(version: str | None, part_count: int) -> list[str]:
        return str(version).split(".")[:part_count]

    cuda_matches = not metadata["cuda"] or get_version_prefix(
        metadata["cuda"], 1
    ) == get_version_prefix(torch.version.cuda, 1)
    # torch's C++ ABI is stable within a minor release, but changes between its pre-releases.
    installed_version, built_version = str(torch.__version__), metadata["torch"]
    are_final_releases = all(
        re.fullmatch(r"[\d.]+(\+.*)?", version) for version in (installed_version, built_version)
    )
    if not cuda_matches or (
        get_version_prefix(built_version, 2) != get_version_prefix(installed_version, 2)
        if are_final_releases
        else built_version != installed_version
    ):
        raise ImportError(
            f"torch_resize was built for torch {metadata['torch']} (CUDA {metadata['cuda']}), but "
            f"torch {torch.__version__} (CUDA {torch.version.cuda}) is installed. {_REBUILD_HINT}"
        )


def _load_extension(directory: Path) -> ModuleType:
    search_path = sys.modules["torch_resize"].__path__
    if str(directory) not in search_path:
        search_path.append(str(directory))
    try:
        return importlib.import_module("torch_resize._C")
    except ImportError as error:
        raise ImportError(
            f"torch_resize's extension does not load: {error}. {_REBUILD_HINT}"
        ) from error


_build_directory = _find_build_directory()
_build_metadata = json.loads((_build_directory / "_build.json").read_text())
native_source_digest: str = _build_metadata.pop("sources", "")  # A digest of csrc/.
has_cuda = _build_metadata["cuda"] is not None
_no_cuda_reason = _build_metadata.pop("no_cuda", None)
_check_torch_version(_build_metadata)
extension = _load_extension(_build_directory)


def get_missing_gpu_message() -> str | None:
    """Return a warning message if torch supports a GPU but this build has no GPU kernels."""
    if has_cuda or not (torch.version.cuda or torch.version.hip):
        return None
    return (
        f"torch_resize was built without GPU kernels, since {_no_cuda_reason}. Its replacements "
        "for PyTorch's functions fall back to PyTorch for GPU tensors, and its other functions "
        "raise an error for them."
    )


def build_info() -> dict[str, Any]:
    """Return the build configuration and the CPU kernels' run-time settings.

    Returns:
        A dict. ``"torch"`` and ``"cuda"`` are the versions that the extension was built against;
        ``"cuda"`` is None in a CPU-only build. ``"avx2"`` is whether the AVX2 kernels are in use,
        and ``"threads"`` is the CPU kernels' thread count.

    Example:
        >>> tr.build_info()["threads"] >= 1
        True
    """
    return {**_build_metadata, "avx2": extension.uses_avx2(), "threads": extension.count_threads()}
