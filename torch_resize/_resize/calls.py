"""Calls the forward or backward op of a resize in any mode, with or without `out`."""

from typing import Any

import torch
from torch import Tensor

from torch_resize._core.args import call_with_renamed_errors, check_tensor
from torch_resize._core.fill import parse_fill
from torch_resize._core.ops import OpArgs, call_op, make_default_op_args
from torch_resize._core.options import (
    Options,
    check_linear_options,
    get_fill_argument,
    make_op_args,
)
from torch_resize._resize.composite import run_composite, run_composite_backward


def run_forward(options: Options, input: Tensor, size: Any, out: Tensor | None) -> Tensor:
    """Parse `options` and `size`, and run the forward op of `options.mode`."""
    check_tensor(input, "input")
    return call_forward_op(options, make_op_args(options, input, size), input, out)


def call_resize_op(options: Options, args: OpArgs, input: Tensor, fill: Any) -> Tensor:
    """Return the resize of `input`. `fill` is the result of get_fill_argument()."""
    if options.is_composite:
        return run_composite(options, args, input, fill)
    return call_op(options.op_name, args, input, fill)


def copy_to_out(op_name: str, result: Tensor, out: Tensor) -> None:
    """Copy with an op that maps no axis, which validates `out` as for any other resize."""
    call_op(op_name, make_default_op_args([], [], []), result, out)


def call_forward_op(options: Options, args: OpArgs, input: Tensor, out: Tensor | None) -> Tensor:
    fill = get_fill_argument(options, input.dtype)
    if out is None:
        return call_resize_op(options, args, input, fill)
    check_tensor(out, "out")
    if options.is_composite:
        copy_to_out("gather_into", run_composite(options, args, input, fill), out)
    elif options.op_name == "resample":
        call_op("resample_into", args, input, out, fill)
    elif fill is None:
        call_op("gather_into", args, input, out)
    else:
        call_op("gather_fill_into", args, input, out, fill)
    return out


def run_backward(
    options: Options, grad_output: Tensor, input_size: Any, out: Tensor | None
) -> Tensor:
    """Parse `options` and `input_size`, and run the backward op of `options.mode`."""
    check_tensor(grad_output, "grad_output")
    if options.fill is not None:  # Only validate `fill`: the gradient does not depend on it.
        parse_fill(options.fill, torch.complex128, "fill")
    if input_size is None:
        raise TypeError("input_size takes integers, got None")
    args = call_with_renamed_errors(
        {"input": "grad_output"}, make_op_args, options, grad_output, input_size, "input_size"
    )
    check_linear_options(options, "resize_backward")
    if out is None:
        if options.is_composite:
            return run_composite_backward(options, args, grad_output)
        return call_op(f"{options.op_name}_transpose", args, grad_output)
    check_tensor(out, "out")
    if options.is_composite:
        grad_input = run_composite_backward(options, args, grad_output)
        copy_to_out("gather_transpose_into", grad_input, out)
    else:
        call_op(f"{options.op_name}_transpose_into", args, grad_output, out)
    return out
