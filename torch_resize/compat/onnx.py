"""ONNX's Resize-19, as onnxruntime 1.30 computes it."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.args import (
    call_with_renamed_errors,
    check_tensor,
    is_sequence,
    lookup_choice,
    parse_ints,
)
from torch_resize._core.axes import wrap_dims
from torch_resize._core.fill import parse_fill
from torch_resize._core.filters import parse_filter_options
from torch_resize._core.fractions import round_to_float32
from torch_resize._core.ops import call_op, make_constant_result, make_default_op_args
from torch_resize._core.torch_compat import evaluate_at_trace_time
from torch_resize._core.tracing import mark_fx_leaf, specialize_scalar

__all__ = ["resize"]

type CoordinateMode = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
    "tf_half_pixel_for_nn",
]
type NearestMode = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]

_ROUNDINGS = {name: specs.ROUNDINGS[name] for name in list(specs.ROUNDINGS)[:4]}
_KERNELS = {"nearest": None, "linear": "linear", "cubic": "cubic"}
_ASPECT_RATIO_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}


def _is_input_specified(values: Any) -> bool:
    """Whether an optional input is present. ONNX encodes a missing input as an empty tensor."""
    return values is not None and not (is_sequence(values) and len(values) == 0)


def _check_entry_count(values: list[Any], count: int, name: str) -> None:
    if len(values) != count:
        raise ValueError(f"{name} must have {count} entries for these axes, got {values}")


def _parse_floats(values: Any, count: int, name: str) -> list[float]:
    if not is_sequence(values):
        raise TypeError(f"{name} must be a sequence of numbers, got {values!r}")
    numbers = [value.item() if isinstance(value, Tensor) else value for value in values]
    _check_entry_count(numbers, count, name)
    return [_parse_finite_float32(specialize_scalar(number), name) for number in numbers]


@evaluate_at_trace_time
def _parse_finite_float32(number: Any, name: str) -> float:
    if not hasattr(number, "__float__"):
        raise TypeError(f"{name} must contain numbers, got {number!r}")
    if not abs(float(number)) < 3.4e38:
        raise ValueError(f"{name} must contain finite float32 numbers, got {number!r}")
    return round_to_float32(number)


def _multiply_float32(n: int, scale: float) -> float:
    return round_to_float32(
        round_to_float32(specialize_scalar(float(n))) * specialize_scalar(scale)
    )


def _compute_lengths_and_scales(
    input_lengths: list[int], scales: Any, sizes: Any, policy: Any
) -> tuple[list[int], list[float]]:
    """Return the output lengths and scales. A scale of 0 means output length / input length."""
    if _is_input_specified(scales) == _is_input_specified(sizes):
        raise ValueError(
            f"exactly one of scales or sizes must be specified, got {scales=} and {sizes=}"
        )
    if _is_input_specified(scales):
        factors = _parse_floats(scales, len(input_lengths), "scales")
        if min(factors) <= 0 or max(factors) >= 2**31:
            raise ValueError(f"scales must be positive and below 2^31, got {scales!r}")
        # Integer factors keep a length symbolic. float32 agrees with them up to 2^24.
        return [
            n * int(s) if s == int(s) and n * int(s) <= 2**24 else int(_multiply_float32(n, s))
            for n, s in zip(input_lengths, factors, strict=True)
        ], factors
    output_lengths = parse_ints(sizes, "sizes")
    _check_entry_count(output_lengths, len(input_lengths), "sizes")
    if any(m < min(n, 1) for n, m in zip(input_lengths, output_lengths, strict=True)):
        raise ValueError(f"sizes must be positive, got {sizes!r}")
    if policy is None or not any(n > 0 for n in input_lengths):
        return output_lengths, [0.0] * len(input_lengths)
    ratios = [
        _multiply_float32(m, 1) / _multiply_float32(n, 1)
        for n, m in zip(input_lengths, output_lengths, strict=True)
        if n > 0
    ]
    common_scale = round_to_float32(policy(ratios))
    return [math.floor(_multiply_float32(n, common_scale) + 0.5) for n in input_lengths], [
        common_scale
    ] * len(input_lengths)


def _parse_extrapolation_value(value: Any, dtype: torch.dtype) -> Any:
    """Round `value` to float32, the type of the ONNX attribute, then convert it to `dtype`."""
    float32_value = parse_fill(value, torch.float32, "extrapolation_value")
    return (
        None
        if float32_value is None
        else parse_fill(round_to_float32(float32_value), dtype, "extrapolation_value")
    )


def _decode_attribute(attribute: Any) -> Any:
    """Decode a string attribute, which onnx.helper returns as bytes."""
    return attribute.decode() if isinstance(attribute, bytes) else attribute


@mark_fx_leaf
def resize(
    X: Tensor,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    mode: Literal["nearest", "linear", "cubic"] | bytes = "nearest",
    coordinate_transformation_mode: CoordinateMode | bytes = "half_pixel",
    nearest_mode: NearestMode | bytes = "round_prefer_floor",
    axes: Any = None,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] | bytes = "stretch",
    extrapolation_value: float = 0.0,
    antialias: int = 0,
    exclude_outside: int = 0,
    cubic_coeff_a: float = -0.75,
) -> Tensor:
    """Apply ONNX's Resize-19 operator, as onnxruntime 1.30 computes it.

    The result is differentiable with respect to ``X``. ``roi``, ``scales`` and ``sizes`` are read
    on the host, and an empty sequence means that the input is missing. String attributes may also
    be ``bytes``, as ``onnx.helper`` returns them.

    Args:
        X: The input tensor.
        roi: The normalized start of each axis in ``axes``, followed by the ends. Used only by
            ``"tf_crop_and_resize"``.
        scales: The positive scale factor of each axis in ``axes``.
        sizes: The output length of each axis in ``axes``.
        mode: ``"nearest"``, ``"linear"`` or ``"cubic"``.
        coordinate_transformation_mode: How an output index maps to a source coordinate. One of
            ``"half_pixel"``, ``"half_pixel_symmetric"``, ``"pytorch_half_pixel"``,
            ``"align_corners"``, ``"asymmetric"``, ``"tf_crop_and_resize"``,
            ``"tf_half_pixel_for_nn"``.
        nearest_mode: The rounding in nearest mode: ``"round_prefer_floor"``,
            ``"round_prefer_ceil"``, ``"floor"`` or ``"ceil"``.
        axes: The axes that ``roi``, ``scales`` and ``sizes`` refer to. Default: all axes.
        keep_aspect_ratio_policy: ``"stretch"`` uses ``sizes`` as given. ``"not_larger"`` and
            ``"not_smaller"`` apply the minimum or the maximum of the per-axis scales to all
            ``axes``.
        extrapolation_value: The value of outputs whose source is out of bounds under
            ``"tf_crop_and_resize"``.
        antialias: 1 widens the filter when downsampling. Must be 0 in nearest mode.
        exclude_outside: 1 drops out-of-bounds taps and renormalizes the weights. Must be 0 in
            nearest mode.
        cubic_coeff_a: The coefficient ``a`` of the cubic kernel.

    Returns:
        A new tensor with the dtype of ``X``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: Both or neither of ``scales`` and ``sizes`` are specified, an input has an
            invalid length or value, or an attribute is invalid for ``mode``.
        IndexError: An axis is out of range.

    Example:
        >>> tr.compat.onnx.resize(torch.tensor([1, 2, 3]), sizes=[5]).tolist()
        [1, 1, 2, 3, 3]
    """
    check_tensor(X, "X")
    kernel = lookup_choice(_decode_attribute(mode), _KERNELS, "mode")
    for name, value in (("antialias", antialias), ("exclude_outside", exclude_outside)):
        if value != 0 and kernel is None:
            raise ValueError(f"{name} must be 0 in nearest mode, got {value!r}")
        if value not in (0, 1):
            raise ValueError(f"{name} must be 0 or 1, got {value!r}")
    coordinates = lookup_choice(
        _decode_attribute(coordinate_transformation_mode),
        specs.ONNX_COORDINATES,
        "coordinate_transformation_mode",
    )
    rounding = lookup_choice(_decode_attribute(nearest_mode), _ROUNDINGS, "nearest_mode")
    policy = lookup_choice(
        _decode_attribute(keep_aspect_ratio_policy),
        _ASPECT_RATIO_POLICIES,
        "keep_aspect_ratio_policy",
    )
    dims = wrap_dims(axes, X.dim(), "axes") if _is_input_specified(axes) else list(range(X.dim()))
    count = len(dims)
    input_lengths = [X.size(dim) for dim in dims]
    output_lengths, factors = _compute_lengths_and_scales(input_lengths, scales, sizes, policy)

    is_crop = coordinates == specs.ONNX_COORDINATES["tf_crop_and_resize"]
    roi_bounds = (
        _parse_floats(roi, 2 * count, "roi")
        if is_crop and _is_input_specified(roi)
        else [0.0] * count + [1.0] * count
    )
    if output_lengths == input_lengths:  # onnxruntime copies, regardless of scales and roi.
        return X.clone()
    if any(m == 0 for m in output_lengths):
        return make_constant_result(
            X, [output_lengths[dims.index(d)] if d in dims else n for d, n in enumerate(X.shape)]
        )

    resized_indices = [
        k for k in range(count) if output_lengths[k] != input_lengths[k] or factors[k] not in (0, 1)
    ]
    rounding = rounding if kernel is None else 0
    axis_specs: list[Any] = [
        specs.make_onnx_spec(
            rounding, coordinates, factors[k], roi_bounds[k], roi_bounds[count + k]
        )
        for k in resized_indices
    ]
    if kernel is not None:
        edge = "renormalize" if exclude_outside else "clamp"
        coefficient = _parse_finite_float32(specialize_scalar(cubic_coeff_a), "cubic_coeff_a")
        filter_options = parse_filter_options(kernel, bool(antialias), edge, coefficient)
        axis_specs = [filter_options.make_spec(spec) for spec in axis_specs]
    fill = _parse_extrapolation_value(extrapolation_value, X.dtype) if is_crop else None
    args = make_default_op_args(
        [dims[k] for k in resized_indices], [output_lengths[k] for k in resized_indices], axis_specs
    )
    names = {"input": "X", "size": "sizes" if _is_input_specified(sizes) else "scales"}
    return call_with_renamed_errors(
        names, call_op, "gather" if kernel is None else "resample", args, X, fill
    )
