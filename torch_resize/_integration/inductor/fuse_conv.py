"""enable(fuse_conv=True): folds a nearest upsample into the convolution after it.

The pass runs on Dynamo's graph, before autograd, so the gradient is that of the folded form.
"""

import inspect
from typing import Any

import torch.nn.functional as F
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_resize._core.ops import FLOAT_DTYPES, is_on_supported_device
from torch_resize._fused import convolution as fold
from torch_resize._resize.torch_interpolate import NEAREST_MODES, is_repeat

_INTERPOLATE_SIGNATURE = inspect.signature(F.interpolate)
_CONVOLUTION_DEFAULTS = {
    "input": None,
    "weight": None,
    "bias": None,
    "stride": 1,
    "padding": 0,
    "dilation": 1,
    "groups": 1,
}
# Elementwise tensor methods, which commute with a nearest upsample.
_CAST_METHODS = ("to", "type", "type_as", "float", "half", "bfloat16", "double", "contiguous")


def _get_example_value(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, Node) else None


def _expand_to_list(value: Any, axis_count: int) -> list[Any]:
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    return values * axis_count if len(values) == 1 else values


def _get_repeat_factors(upsample: Node) -> list[int] | None:
    """Return the repeat count per axis of an F.interpolate node, or None if it is not a repeat."""
    arguments = _INTERPOLATE_SIGNATURE.bind(*upsample.args, **upsample.kwargs).arguments
    mode, source_value, upsampled_value = (
        arguments.get("mode", "nearest"),
        _get_example_value(arguments["input"]),
        _get_example_value(upsample),
    )
    if mode not in NEAREST_MODES or source_value is None or upsampled_value is None:
        return None
    factors = []
    for n, m, scale in zip(
        source_value.shape[2:],
        upsampled_value.shape[2:],
        _expand_to_list(arguments.get("scale_factor"), source_value.dim() - 2),
        strict=True,
    ):
        factor = next((s for s in range(1, 65) if statically_known_true(m == s * n)), None)
        if factor is None or scale not in (None, factor) or not is_repeat(factor, mode):
            return None
        factors.append(factor)
    return factors


def _find_upsample(node: Any) -> Node | None:
    """Return the F.interpolate node that feeds `node` through casts, if each has only one user."""
    while isinstance(node, Node) and len(node.users) == 1:
        if node.target is F.interpolate:
            return node
        if node.op != "call_method" or node.target not in _CAST_METHODS:
            break
        node = node.args[0]
    return None


def _convolve_before_upsample(
    input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor:
    geometry = fold.make_geometry(weight.shape[2:], *options)
    implementation = (
        fold.compute_unfused_convolution if geometry.is_pointwise() else fold.convolve_transposed
    )
    return implementation(input, weight, bias, geometry)


def _try_fold_upsample(convolution: Node) -> None:
    arguments: dict[str, Any] = {
        **_CONVOLUTION_DEFAULTS,
        **dict(zip(_CONVOLUTION_DEFAULTS, convolution.args, strict=False)),
        **convolution.kwargs,
    }
    upsample = _find_upsample(arguments["input"])
    factors = upsample and _get_repeat_factors(upsample)
    upsampled_value, weight = (
        _get_example_value(arguments["input"]),
        _get_example_value(arguments["weight"]),
    )
    if upsample is None or not factors or upsampled_value is None or weight is None:
        return
    axis_count = len(factors)
    stride, padding, dilation = (
        _expand_to_list(arguments[name], axis_count) for name in ("stride", "padding", "dilation")
    )
    static_values = [*padding, *dilation, arguments["groups"], *weight.shape]
    if (
        stride != [1] * axis_count
        or not all(isinstance(number, (int, str)) for number in static_values)
        or weight.dim() != axis_count + 2
        or upsampled_value.dtype not in FLOAT_DTYPES
        or not is_on_supported_device(upsampled_value)
    ):
        return
    options = (
        factors,
        padding[0] if isinstance(padding[0], str) else padding,
        dilation,
        arguments["groups"],
    )
    geometry = fold.make_geometry(weight.shape[2:], *options)
    source = upsample.args[0] if upsample.args else upsample.kwargs["input"]
    source_value = _get_example_value(source)
    if not geometry.is_pointwise() and not (
        fold.can_fold_upsample(upsampled_value, geometry)
        and fold.is_fold_profitable(source_value, weight, geometry)
    ):
        return
    graph = convolution.graph
    # Clone `source`, since the program may mutate it between the upsample and the convolution.
    # Inductor removes the clone if it is redundant.
    with graph.inserting_before(upsample):
        copy = graph.call_method("clone", (source,))
    with graph.inserting_before(convolution):
        folded = graph.call_function(
            _convolve_before_upsample,
            (arguments["input"], arguments["weight"], arguments["bias"], *options),
        )
    copy.meta["example_value"] = source_value
    folded.meta.update(convolution.meta)
    for old, new in ((convolution, folded), (upsample, copy)):
        old.replace_all_uses_with(new)
        graph.erase_node(old)


def fold_upsamples(module: GraphModule) -> None:
    for node in list(module.graph.nodes):
        if node.op == "call_function" and node.target in fold.CONV_FUNCTIONS:
            _try_fold_upsample(node)
    module.recompile()
