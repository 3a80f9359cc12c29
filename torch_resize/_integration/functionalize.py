"""Detects tracing for ONNX or Inductor, and loads the corresponding integration.

Both functionalize their graph, so one FunctionalTensorMode hook covers both, and importing
torch_resize imports neither.
"""

import functools
import sys
from typing import Any

import torch

from torch_resize._core.ops import LABELS_OP, OPS, OpInfo, get_overload
from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._integration import load_integration


def _is_in_onnx_export() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def _intercept_op(
    info: OpInfo, mode: Any, op: Any, types: Any, arguments: Any, keywords: Any
) -> Any:
    if _is_in_onnx_export():
        from torch_resize._integration.onnx.rewrite import rewrite_op

        with mode:
            return rewrite_op(info, arguments)
    if PrivateSymbol.LOWERINGS.is_imported():
        load_integration("inductor.lowering")
    return mode.__torch_dispatch__(op, types, arguments, keywords)


def _intercept_warp(mode: Any, op: Any, types: Any, arguments: Any, keywords: Any) -> Any:
    if not _is_in_onnx_export():
        return mode.__torch_dispatch__(op, types, arguments, keywords)
    from torch_resize._integration.onnx.warp import export_warp

    with mode:
        return export_warp(*arguments)


torch.library.register_torch_dispatch(
    get_overload("warp"), PrivateSymbol.FUNCTIONAL_TENSOR_MODE.original, _intercept_warp
)

for _info in (*OPS, LABELS_OP):
    if _info.role != "into":
        torch.library.register_torch_dispatch(
            _info.overload,
            PrivateSymbol.FUNCTIONAL_TENSOR_MODE.original,
            functools.partial(_intercept_op, _info),
        )
