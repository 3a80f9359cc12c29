"""The table of native ops, their common arguments, and call_op()."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.overrides import has_torch_function

from torch_resize._core.specs import ALGORITHMS, FilterSpec, IndexMapSpec, flatten_specs
from torch_resize._core.torch_compat import PrivateSymbol, evaluate_at_trace_time
from torch_resize._native import extension, has_cuda


class OpInfo(NamedTuple):
    """An entry of the table in csrc/ops/linear/ops.h, which explains the roles."""

    name: str
    role: str  # linear, into, add, cat, table, permutation or labels.
    base: str  # The linear op that it is built on.
    transposed: bool  # Whether that op is a backward op, from output indices to source indices.
    has_filter_specs: bool  # Whether its `rules` argument contains FilterSpecs, not IndexMapSpecs.

    @property
    def overload(self) -> Any:
        return get_overload(self.name)


OPS = [OpInfo(*entry) for entry in extension.ops]
# The op of csrc/ops/labels/ops.h. It has the arguments of a resample, but is not linear.
LABELS_OP = OpInfo("resample_labels", "labels", "resample_labels", False, True)


class OpArgs(NamedTuple):
    """The trailing arguments of every op. The arguments before them are called `leading`."""

    algorithm: int
    dims: Sequence[int]
    size: Sequence[int]
    rules: Sequence[int]  # The result of flatten_specs().
    scale: Tensor | None = None
    offset: Tensor | None = None


def make_default_op_args(
    dims: Sequence[int], size: Sequence[int], specs: Sequence[IndexMapSpec | FilterSpec]
) -> OpArgs:
    """OpArgs with the default algorithm, and without a tensor scale or offset."""
    return OpArgs(ALGORITHMS["segmented"], dims, size, flatten_specs(specs))


def split_arguments(arguments: Sequence[Any]) -> tuple[Sequence[Any], OpArgs]:
    count = len(OpArgs._fields)
    return arguments[:-count], OpArgs(*arguments[-count:])


def get_overload(name: str) -> Any:
    return getattr(torch.ops.torch_resize, name).default


# Called before an op is traced or receives a tensor subclass, to load integrations lazily.
tracing_hooks: list[Callable[[], None]] = []


@evaluate_at_trace_time
def run_tracing_hooks() -> None:
    for hook in tracing_hooks:
        hook()


def call_op(name: str, args: OpArgs, *leading: Any) -> Tensor:
    """Call op `name` through the faster direct binding, or torch.ops if traced or subclassed."""
    if is_compiling() or type(leading[0]) is not Tensor or has_torch_function(leading):
        run_tracing_hooks()
        op = get_overload(name)
    else:
        op = getattr(extension, name)
    result: Tensor = op(*leading, *args)
    return result


FLOAT_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def is_on_supported_device(tensor: Tensor) -> bool:
    return tensor.is_cpu or (tensor.is_cuda and has_cuda)


def supports_custom_ops(tensor: Tensor) -> bool:
    """False for a subclass with a __torch_dispatch__ that may handle only PyTorch's ops."""
    tensor_type = type(tensor)
    if tensor_type.__name__ in ("Tensor", "Parameter", "FakeTensor", "FunctionalTensor", "DTensor"):
        return True
    return tensor_type.__torch_dispatch__ is Tensor.__torch_dispatch__


def has_kernels(tensor: Tensor) -> bool:
    """Whether this is a plain, dense tensor on a device for which the kernels were built."""
    is_dense = tensor.layout == torch.strided and not tensor.is_quantized
    return (
        is_on_supported_device(tensor) and is_dense and type(tensor) in (Tensor, torch.nn.Parameter)
    )


@evaluate_at_trace_time
def is_functorch_active() -> bool:
    return bool(PrivateSymbol.ARE_FUNCTORCH_TRANSFORMS_ACTIVE.original())


@evaluate_at_trace_time
def _is_functorch_or_onnx_active() -> bool:
    return is_functorch_active() or torch.onnx.is_in_onnx_export()


def supports_fused_ops(tensor: Tensor) -> bool:
    """Whether the ops of csrc/ops/fused/ops.h apply: they lack torch.func, DTensor and ONNX
    support.
    """
    is_supported_type = tensor.layout == torch.strided and type(tensor).__name__ != "DTensor"
    return (
        is_supported_type and is_on_supported_device(tensor) and not _is_functorch_or_onnx_active()
    )


def get_accumulation_dtype(tensor: Tensor) -> torch.dtype:
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def make_constant_result(tensor: Tensor, shape: Sequence[int], fill: Any = None) -> Tensor:
    """Return a tensor of `shape` filled with `fill`, for a resize with an empty mapped axis.

    The ops raise for such an axis. The result is connected to `tensor` in the autograd graph, and
    gives it a gradient of zeros.
    """
    count = 1
    for length in shape:
        count = count * length
    empty_view = tensor.flatten()[:0]
    return torch.constant_pad_nd(empty_view, (0, count), 0 if fill is None else fill).view(shape)
