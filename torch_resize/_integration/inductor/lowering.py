"""Lets Inductor fuse a resize into the pointwise ops that consume it, as it does for ATen's.

Without such consumers, the torch_resize kernel runs. The backward pass always uses the torch_resize
kernel, so it is deterministic.
"""

import math
from collections.abc import Callable
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch

from torch_resize._core.fractions import round_to_float32
from torch_resize._core.ops import FLOAT_DTYPES, OpArgs, get_overload
from torch_resize._core.torch_compat import PrivateSymbol
from torch_resize._integration.axis import TracedAxis, get_traced_axes

V, ops = PrivateSymbol.INDUCTOR_STATE.original, PrivateSymbol.INDUCTOR_OPS.original
FloorDiv, Pointwise = PrivateSymbol.FLOOR_DIV.original, PrivateSymbol.POINTWISE.original
lowerings = PrivateSymbol.LOWERINGS.original

IndexFunction = Callable[[Any], Any]  # Maps an output index expression to a source index.

_FUSIBLE_OPS = (torch.ops.aten.cat.default, torch.ops.prims.convert_element_type.default)
_MAX_LENGTH = 2**15  # Keeps an affine map's numerator within the 32 bits of Inductor's indices.


def _make_float32_index_function(shift: float, step: float, n: int) -> IndexFunction:
    def compute_source_index(i: Any) -> Any:
        shifted = ops.add(ops.index_expr(i, torch.float32), ops.constant(shift, torch.float32))
        scaled = ops.mul(shifted, ops.constant(step, torch.float32))
        return ops.indirect_indexing(
            ops.to_dtype(scaled, torch.int32), sympy.Integer(n), check=False
        )

    return compute_source_index


def _make_affine_index_function(a: int, b: int, d: int) -> IndexFunction:
    divisor = math.gcd(a, d)
    return lambda i: FloorDiv(a // divisor * i + b // divisor, d // divisor)


def _make_index_function(axis: TracedAxis) -> IndexFunction | None:
    """Return index arithmetic that equals the native map at every output index, or None."""
    if axis.spec.has_sign_flips() or max(axis.n, axis.m) >= _MAX_LENGTH:
        return None
    n, m, table = axis.n, axis.m, axis.get_source_indices()
    # The last output is the fill. The arithmetic below could reproduce its source index n, and read
    # out of bounds.
    if table[-1] == n:
        return None
    # Inductor generates faster kernels for a float32 product than for an integer division, except
    # at integer scale factors.
    step = round_to_float32(n / m)
    for shift in (0.0, 0.5) if m % n else ():
        if all(
            int(round_to_float32((i + shift) * step)) == source for i, source in enumerate(table)
        ):
            return _make_float32_index_function(shift, step, n)
    terms = axis.get_affine_terms()
    return None if terms is None else _make_affine_index_function(*terms)


def _is_fused_with_users() -> bool:
    targets = [user.target for user in V.graph.current_node.users]
    return all(t in _FUSIBLE_OPS or torch.Tag.pointwise in getattr(t, "tags", ()) for t in targets)


def _lower_to_pointwise(input: Any, args: OpArgs) -> Any:
    """Return the gather as a Pointwise node, or None if it is unsupported or would not be fused."""
    shape = list(input.get_size())
    numbers = [*(shape[dim] for dim in args.dims), *args.size, *args.rules]
    is_static = all(isinstance(k, int) or k.is_Integer for k in numbers)
    is_float = input.get_dtype() in FLOAT_DTYPES
    has_tensor_arguments = args.scale is not None or args.offset is not None
    if not is_static or not is_float or has_tensor_arguments or not _is_fused_with_users():
        return None
    args = args._replace(size=[*map(int, args.size)], rules=[*map(int, args.rules)])
    index_functions = {}
    for axis in get_traced_axes(args, {dim: int(shape[dim]) for dim in args.dims}):
        index_function = _make_index_function(axis)
        if index_function is None:
            return None
        index_functions[axis.dim], shape[axis.dim] = index_function, axis.m

    input.realize_hint()
    load = input.make_loader()

    def load_element(index: list[Any]) -> Any:
        return load(
            [
                index_functions[dim](i) if dim in index_functions else i
                for dim, i in enumerate(index)
            ]
        )

    ranges = [sympy.sympify(length) for length in shape]
    return Pointwise.create(
        device=input.get_device(), dtype=input.get_dtype(), inner_fn=load_element, ranges=ranges
    )


def _register_lowering(op: Any, epilogue: Any) -> None:
    fallback = PrivateSymbol.FALLBACK_HANDLER.original(op, add_to_fallback_set=False)

    def lower_op(input: Any, second: Any, *args: Any) -> Any:
        resized = _lower_to_pointwise(input, OpArgs(*args))
        return fallback(input, second, *args) if resized is None else epilogue(resized, second)

    PrivateSymbol.REGISTER_LOWERING.original(op, type_promotion_kind=None)(lower_op)


_register_lowering(get_overload("gather"), lambda resized, fill: resized)
_register_lowering(
    get_overload("gather_add"),
    lambda resized, other: lowerings[torch.ops.aten.add.Tensor](other, resized),
)
