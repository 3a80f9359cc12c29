"""Runs a resize whose options need several ops: see Options.is_composite."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torch_resize._core import specs
from torch_resize._core.axes import wrap_dim
from torch_resize._core.filters import PADDING_EDGES
from torch_resize._core.ops import OpArgs, call_op
from torch_resize._core.options import Options
from torch_resize._resize import alpha, edges
from torch_resize._resize.nan_policy import resample_omitting_nan

# The dtypes whose intermediates are float32, so that the result is rounded once.
_NARROW_DTYPES = (torch.uint8, torch.uint16, torch.int16, torch.float16, torch.bfloat16)
# masked_fill_() and where() lack these unsigned dtypes, so they get a signed view.
_SIGNED_DTYPES = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def check_op_arguments(op_name: str, args: OpArgs, tensor: Tensor, *constants: Any) -> None:
    """Raise the errors of the op that a composite replaces, by calling it on meta tensors."""
    if not is_compiling():
        scale, offset = (None if v is None else v.to("meta") for v in (args.scale, args.offset))
        if tensor.layout == torch.strided and not tensor.is_quantized:  # The op rejects the rest.
            tensor = torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
        call_op(op_name, args._replace(scale=scale, offset=offset), tensor, *constants)


def view_as_signed(tensor: Tensor) -> Tensor:
    return tensor.view(_SIGNED_DTYPES[tensor.dtype]) if tensor.dtype in _SIGNED_DTYPES else tensor


def write_fill(result: Tensor, args: OpArgs, input_size: Sequence[int], fill: Any) -> None:
    """Write `fill`, or 0 for None, to the outputs of the resample `args` that lie outside."""
    shape = [1] * result.dim()
    if any(values is not None and values.dim() == 2 for values in (args.scale, args.offset)):
        shape[0] = result.size(0)
    for k, dim in enumerate(args.dims):
        shape[dim] = input_size[k]
    filter_specs: Any = specs.unflatten_specs(args.rules, len(args.dims))
    nearest = args._replace(rules=specs.flatten_specs([spec.coordinates for spec in filter_specs]))
    # A nearest resize at the same coordinates fills the same outputs.
    is_outside = call_op("gather", nearest, result.new_zeros(shape, dtype=torch.bool), True)
    fill = 0 if fill is None else fill
    if result.dtype in _SIGNED_DTYPES:
        result = view_as_signed(result)
        fill = fill if fill <= torch.iinfo(result.dtype).max else fill - 256**result.itemsize
    result.masked_fill_(is_outside, fill)


def _promote_to_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in _NARROW_DTYPES else tensor


def round_to_dtype(result: Tensor, dtype: torch.dtype) -> Tensor:
    if result.dtype != dtype and not (dtype.is_floating_point or dtype.is_complex):
        result = result.round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return result.to(dtype)


def run_composite(options: Options, args: OpArgs, input: Tensor, fill: Any) -> Tensor:
    """Return the resize of `input`. `fill` is the result of get_fill_argument()."""
    check_op_arguments("resample", args, input, None)
    is_integer = not input.is_floating_point() and not input.is_complex()
    omits_nan = options.nan_policy == "omit" and not is_integer
    input_size = [input.size(dim) for dim in args.dims]
    stages = []
    if options.edge in PADDING_EDGES:
        stages = edges.make_edge_stages(args, input_size, options.edge)

    def resample(values: Tensor) -> Tensor:
        if stages:
            return edges.apply_edge_stages(stages, values, "resample")
        return call_op("resample", args, values, None)

    alpha_dim = None
    if options.alpha_dim is not None:
        alpha_dim = wrap_dim(options.alpha_dim, input.dim(), "alpha_dim")
        alpha.check_alpha_channel(input, alpha_dim)
        if input.dtype == torch.uint8 and options.convention in ("pillow", "pillow12"):
            return alpha.resample_pillow_alpha(args, input, alpha_dim)
    elif is_integer and len(stages) <= 1 and options.fill is None:
        return resample(input)  # A single resample rounds once, in its convention's arithmetic.

    values = _promote_to_float32(input)
    if omits_nan:
        is_nan = values.isnan()
        if alpha_dim is not None:  # The channels of a pixel must keep the same weights.
            is_nan = is_nan | is_nan.any(alpha_dim, keepdim=True)
        values = torch.where(is_nan, 0, values)
    if alpha_dim is not None:
        values = alpha.premultiply_colors(values, alpha_dim)
    result = resample_omitting_nan(resample, values, is_nan) if omits_nan else resample(values)
    if alpha_dim is not None:
        result = alpha.unpremultiply_colors(result, alpha_dim)
    if options.fill is not None:
        write_fill(result, args, input_size, fill)
    return round_to_dtype(result, input.dtype)


def run_composite_backward(options: Options, args: OpArgs, grad_output: Tensor) -> Tensor:
    """Return the gradient of a resize with a padding edge. `args.size` has the input lengths."""
    check_op_arguments("resample_transpose", args, grad_output)
    input_size = args.size
    args = args._replace(size=[grad_output.size(dim) for dim in args.dims])
    grad = _promote_to_float32(grad_output) if grad_output.is_floating_point() else grad_output
    if options.fill is not None:
        grad = grad.clone()
        write_fill(grad, args, input_size, None)
    stages = edges.make_edge_stages(args, input_size, options.edge)
    return edges.apply_edge_stages_backward(stages, grad).to(grad_output.dtype)
