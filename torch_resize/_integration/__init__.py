"""Integrates the native ops with PyTorch's transforms, compilers and exporters.

Several modules need private PyTorch APIs. Each is imported by load_integration(), so that a change
in those APIs disables only that integration and never affects eager mode.
"""

import functools
import hashlib
import importlib
import sys
import warnings
from pathlib import Path

import torch.compiler.config

from torch_resize._core.ops import tracing_hooks
from torch_resize._native import native_source_digest


@functools.cache
def load_integration(name: str) -> None:
    """Import the submodule `name`, which registers its integration. Warn on failure."""
    try:
        importlib.import_module(f"{__name__}.{name}")
    except (ImportError, AttributeError) as error:
        message = (
            f"torch_resize's {name} integration is incompatible with torch {torch.__version__}: "
            f"{error}"
        )
        warnings.warn(message, stacklevel=2)


def _load_dtensor() -> None:
    # Importing DTensor takes a second, so register its handlers only if it is already imported.
    if "torch.distributed.tensor" in sys.modules:
        load_integration("dtensor")


def _tag_compile_caches(tag: str) -> None:
    """Append `tag` to torch.compile's cache keys, which cover neither lowerings nor op strides."""
    if tag not in torch.compiler.config.cache_key_tag:
        torch.compiler.config.cache_key_tag += tag


def register_integrations(version: str) -> None:
    load_integration("dispatch")
    load_integration("functionalize")
    sources = hashlib.sha256(native_source_digest.encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        sources.update(path.read_bytes())
    tag = f"+torch_resize-{version}-{sources.hexdigest()[:12]}"
    # The program may import DTensor or replace the tag later, so the hooks rerun before tracing.
    for hook in (_load_dtensor, functools.partial(_tag_compile_caches, tag)):
        hook()
        tracing_hooks.append(hook)
