"""Resolves every private PyTorch symbol that the package uses. No other module names one.

Resolution is lazy, since importing Dynamo, Inductor or DTensor takes seconds.
"""

import enum
import functools
import pkgutil
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch

# Optional ATen ops, which only some torch versions have.
ATEN_HAS_LANCZOS = hasattr(torch.ops.aten, "_upsample_lanczos2d_aa")
ATEN_HAS_INTER_AREA = hasattr(torch.ops.aten, "_upsample_inter_area2d")


class PrivateSymbol(enum.Enum):
    """A private symbol of PyTorch. Its value is "module:attribute.path"."""

    # Dispatcher and transforms
    ARE_FUNCTORCH_TRANSFORMS_ACTIVE = "torch:_C._are_functorch_transforms_active"
    DISPATCH_CACHE = "torch:ops.aten.pad.default._dispatch_cache"  # See clear_dispatch_cache().
    NEG_VIEW = "torch:Tensor._neg_view"
    FUNCTIONAL_TENSOR_MODE = "torch._subclasses.functional_tensor:FunctionalTensorMode"
    DTENSOR_OP_HANDLERS = "torch.distributed.tensor:DTensor._op_dispatcher._custom_op_handlers"
    # Patched by enable()
    CHECKPOINT_FRAME = "torch.utils.checkpoint:_CheckpointFrame"
    REPLICATION_PAD = "torch._decomp.decompositions:_replication_pad"
    UPSAMPLE_BICUBIC = "torch._decomp.decompositions:upsample_bicubic2d_vec"
    UPSAMPLE_LINEAR = "torch._decomp.decompositions:_upsample_linear_vec"
    PRE_GRAD_PASSES = "torch._inductor.compile_fx:pre_grad_passes"
    # Dynamo
    COMPILER_CONFIG_ENTRIES = "torch.compiler.config:_config"
    TRY_GET_COMPILE_CONTEXT = "torch._guards:CompileContext.try_get"
    COMPILE_LOCK = "torch._dynamo:convert_frame.compile_lock"
    ON_COMPILE_START = "torch._dynamo:callback.on_compile_start"
    # Inductor
    INDUCTOR_STATE = "torch._inductor.virtualized:V"
    INDUCTOR_OPS = "torch._inductor.virtualized:ops"
    FALLBACK_HANDLER = "torch._inductor.lowering:fallback_handler"
    LOWERINGS = "torch._inductor.lowering:lowerings"
    REGISTER_LOWERING = "torch._inductor.lowering:register_lowering"
    POINTWISE = "torch._inductor.ir:Pointwise"
    FLOOR_DIV = "torch.utils._sympy.functions:FloorDiv"

    @functools.cached_property
    def original(self) -> Any:
        """PyTorch's object, even after patch(). The first access imports its module."""
        return pkgutil.resolve_name(self.value)

    def is_imported(self) -> bool:
        return self.value.partition(":")[0] in sys.modules

    def patch(self, replacement: Any) -> None:
        """Replace a module-level symbol."""
        _ = self.original  # Cache the original symbol before it is replaced.
        module_name, _, name = self.value.partition(":")
        setattr(sys.modules[module_name], name, replacement)


def check_private_symbols(symbols: Iterable[PrivateSymbol]) -> None:
    """Raise RuntimeError if one of the `symbols` that enable() needs is missing."""
    for symbol in symbols:
        try:
            pkgutil.resolve_name(symbol.value)
        except (ImportError, AttributeError) as error:
            raise RuntimeError(
                f"enable() needs {symbol.value}, which torch {torch.__version__} lacks. Nothing "
                "was changed. Direct calls of torch_resize's functions still work."
            ) from error


def clear_dispatch_cache(overload: Any) -> None:
    overload._dispatch_cache.clear()


def evaluate_at_trace_time[F: Callable[..., Any]](function: F) -> F:
    """torch.compiler.assume_constant_result, without its import of Dynamo.

    Dynamo puts no guard on the values of tensors and NumPy arrays that such a function reads, so
    pass it only strings, dtypes and numbers that went through specialize_scalar().
    """
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def specialize_signed_zero(value: float) -> float:
    """Under Dynamo, return the zero `value` as a constant, with a guard on its sign.

    No public API does this: a symbolic float loses the sign, and so do torch 2.11's guards.
    """
    from torch._dynamo.comptime import comptime

    comptime(_install_sign_guard)
    return value


def _install_sign_guard(context: Any) -> None:
    """Runs inside Dynamo. Makes the caller's `value` a constant, with a guard on value.hex()."""
    from torch._dynamo.guards import GuardBuilder, install_guard
    from torch._dynamo.source import AttrSource, CallFunctionNoArgsSource
    from torch._dynamo.variables import ConstantVariable

    frame = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
    variable = frame.symbolic_locals["value"].realize()
    source = variable.source
    symbol: Any = getattr(variable, "sym_num", None)
    for tracked in frame.output.tracked_fakes:
        if tracked.fake is symbol:
            source = tracked.source
            frame.symbolic_locals["value"] = ConstantVariable.create(tracked.fake.node.hint)
    if source is not None:  # A literal has no source and needs no guard.
        hex_source = CallFunctionNoArgsSource(AttrSource(source, "hex"))
        install_guard(hex_source.make_guard(GuardBuilder.EQUALS_MATCH))
