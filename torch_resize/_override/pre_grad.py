"""Runs the graph pass of enable(fuse_conv=True) before Inductor's own pre-grad passes.

This wraps pre_grad_passes(), since Inductor's pre_grad_custom_pass option is thread-local, and the
user's program may already have set it.
"""

from typing import Any

from torch.fx import GraphModule

from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._core.tracing import is_export_tracing
from torch_resize._integration.inductor.fuse_conv import fold_upsamples
from torch_resize._override.groups import FUSE_CONV, is_group_enabled


def _run_pre_grad_passes(module: GraphModule, *arguments: Any, **keywords: Any) -> Any:
    if is_group_enabled(FUSE_CONV) and not is_export_tracing():
        fold_upsamples(module)
    return PrivateSymbol.PRE_GRAD_PASSES.original(module, *arguments, **keywords)


def patch_pre_grad_passes() -> None:
    PrivateSymbol.PRE_GRAD_PASSES.patch(_run_pre_grad_passes)
