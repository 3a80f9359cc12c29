"""Resizes integer labels by a weighted vote."""

from typing import Unpack

from torch import Tensor

from torch_resize._core.args import Ints, call_with_renamed_errors, check_tensor
from torch_resize._core.ops import call_op
from torch_resize._core.options import (
    check_linear_options,
    get_fill_argument,
    make_op_args,
    make_options,
)
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import LinearOptions, Mode
from torch_resize._resize import edges
from torch_resize._resize.composite import check_op_arguments, write_fill


@mark_fx_leaf
def resize_labels(
    labels: Tensor,
    size: Ints | None = None,
    *,
    mode: Mode = "linear",
    **options: Unpack[LinearOptions],
) -> Tensor:
    """Resize a label map with an interpolation filter, without blending its labels.

    Each output gets the label with the largest total weight among its taps, and the smallest such
    label at a tie. That is the argmax of the resized one-hot tensor, which is never allocated.

    Args:
        labels: A dense integer or bool tensor with any strides. Labels may have any value.
        size: The output lengths. See :func:`resize_nearest`.
        mode: See :func:`resize`. ``"area"`` is the majority vote.
        **options: The other keyword arguments of :func:`resize`, except ``nan_policy``,
            ``alpha_dim`` and ``out``. ``fill`` is a label. A ``convention`` selects the weights
            that the library uses for floating-point data.

    Returns:
        A new dense tensor with the dtype and the stride order of ``labels``.

    Raises:
        TypeError: If an argument has the wrong type, or ``labels`` is floating-point or complex.
        ValueError: If an argument is out of range, or two options conflict.
        IndexError: If ``dims`` is out of range.

    Example:
        >>> tr.resize_labels(torch.tensor([7, 3, 3, 9, 5, 9]), 2, mode="area").tolist()
        [3, 9]
    """
    check_tensor(labels, "labels")
    if labels.is_floating_point() or labels.is_complex():
        raise TypeError(f"labels must hold integers or bools, got {labels.dtype}")
    parsed, error_names = make_options({**options, "mode": mode}), {"input": "labels"}
    check_linear_options(parsed, "resize_labels")
    args = call_with_renamed_errors(error_names, make_op_args, parsed, labels, size)
    fill = get_fill_argument(parsed, labels.dtype)
    if not parsed.is_composite:
        op_name = "gather" if mode == "nearest" else "resample_labels"
        return call_with_renamed_errors(error_names, call_op, op_name, args, labels, fill)
    check_op_arguments("resample_labels", args, labels, None)
    input_size = [labels.size(dim) for dim in args.dims]
    stages = edges.make_edge_stages(args, input_size, parsed.edge, is_separable=False)
    result = edges.apply_edge_stages(stages, labels, "resample_labels")
    if parsed.fill is not None:
        write_fill(result, args, input_size, fill)
    return result
