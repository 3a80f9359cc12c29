"""A replacement for F.interpolate."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_resize._core.args import (
    call_with_renamed_errors,
    check_entry_count,
    is_sequence,
)
from torch_resize._core.conventions import (
    compute_scaled_length,
    make_convention_specs,
    may_round_differently_in_onnx,
)
from torch_resize._core.fast_path import add_fast_path
from torch_resize._core.fractions import list_scale_factors, parse_scale
from torch_resize._core.ops import (
    FLOAT_DTYPES,
    call_op,
    has_kernels,
    is_on_supported_device,
    supports_custom_ops,
)
from torch_resize._core.options import Options, make_op_args, parse_options
from torch_resize._core.specs import get_repeat_factor
from torch_resize._core.torch_compat import ATEN_HAS_INTER_AREA, ATEN_HAS_LANCZOS
from torch_resize._core.tracing import is_exporting
from torch_resize._core.typing import InterpolateMode

NEAREST_MODES = {"nearest": "torch", "nearest-exact": "torch_exact"}

# Input lengths are unknown at fusion time, so is_repeat() tests the index map at this length.
_PROBED_LENGTH = 2**16

# The input ranks that each weighted mode supports.
_RANKS_BY_WEIGHTED_MODE = {
    "linear": (3,),
    "bilinear": (4,),
    "trilinear": (5,),
    "bicubic": (4,),
    "lanczos": (3, 4, 5),
    "area": (3, 4, 5),
    "inter-area": (4,),
}
_16_BIT_FLOAT_DTYPES = (torch.float16, torch.bfloat16)
_WEIGHTED_DTYPES = (*FLOAT_DTYPES, torch.complex64, torch.complex128)
_PYTORCH_IGNORES_BATCH_STRIDE = torch.__version__ >= "2.16.0a0"

# Saved at import, so that `F.interpolate = torch_resize.interpolate` does not recurse.
_pytorch_interpolate = F.interpolate
_DEFAULT_TORCH_FUNCTION = vars(Tensor)["__torch_function__"].__func__


def _convert_to_standard_memory_format(input: Tensor, mode: str) -> Tensor:
    """Copy `input` unless its stride order is that of contiguous or channels_last.

    The result inherits that order, and callers of F.interpolate rely on it when they call view().
    """
    # While compiling, is_contiguous() would add a guard on the batch size.
    if not torch.compiler.is_compiling() and input.is_contiguous():
        return input
    shape, strides, rank = input.shape, list(input.stride()), input.dim()
    # See get_weighted_format() in csrc/python/aten_ops.cpp.
    is_uint8_image = (
        input.is_cpu and input.dtype == torch.uint8 and mode != "nearest" and shape[0] == 1
    )
    if is_uint8_image and _PYTORCH_IGNORES_BATCH_STRIDE:
        strides[0] = strides[2] * shape[2]
    keeps_channels_last = rank < 5 if mode == "area" else rank > 3
    for order in (list(range(rank)), [0, *range(2, rank), 1])[: 1 + keeps_channels_last]:
        extents = [strides[dim] * shape[dim] for dim in order[1:]]
        if all(0 < extent <= strides[dim] for dim, extent in zip(order, extents, strict=False)):
            return input
    return input.contiguous()


def _is_supported_mode(mode: Any, rank: int, align_corners: Any, antialias: Any) -> bool:
    if mode in NEAREST_MODES:
        return 3 <= rank <= 5 and align_corners is None and not antialias
    if rank not in _RANKS_BY_WEIGHTED_MODE.get(mode, ()):
        return False
    if mode in ("area", "inter-area"):
        return align_corners is None and not antialias
    if mode == "lanczos" and (align_corners or not antialias):
        return False
    return align_corners is None or isinstance(align_corners, bool)


def _make_options(
    rank: int,
    size: Any,
    /,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Options | None:
    """Return None for arguments that PyTorch rejects, so that the fallback raises its error."""
    is_supported = _is_supported_mode(mode, rank, align_corners, antialias)
    if not is_supported or recompute_scale_factor or (size is None) == (scale_factor is None):
        return None
    if isinstance(scale_factor, Tensor):
        scale_factor = scale_factor.tolist()
    if isinstance(size, Tensor) and size.numel() == 1:
        size = None  # PyTorch treats a one-element tensor as a scalar.
    for name, values in (("size", size), ("scale_factor", scale_factor)):
        check_entry_count(values, name)
        if is_sequence(values) and len(values) != rank - 2:
            raise ValueError(
                f"{name} must have an entry for each spatial axis, got {values!r}. The input is "
                f"read as (N, C, ...), so with {rank} axes it has {rank - 2}"
            )
    layout = ("NCW", "NCHW", "NCDHW")[rank - 3]
    if mode in NEAREST_MODES:
        return Options(scale_factor=scale_factor, layout=layout, convention=NEAREST_MODES[mode])
    return Options(
        scale_factor=scale_factor, layout=layout, align_corners=bool(align_corners),
        convention="torch", mode=mode, antialias=bool(antialias),
    )  # fmt: skip


def _make_fast_path_options(rank: int, /, *arguments: Any, **keywords: Any) -> Options | None:
    options = _make_options(rank, *arguments, **keywords)
    # 3-D mode="area" must return a contiguous result for any input memory format.
    return None if options is None or (options.mode == "area" and rank == 5) else options


def make_interpolate_specs(
    mode: str, axis_count: int, antialias: bool, align_corners: bool, scales: list[float]
) -> Sequence[int]:
    """Return the flattened specs for a dispatcher override, or () for unsupported options."""
    rank, size = axis_count + 2, None if scales else [1] * axis_count
    options = _make_options(
        rank, size, scales or None, mode, align_corners or None, None, antialias
    )
    try:
        return parse_options(rank, axis_count, "size", *options).rules if options else ()
    except ValueError:
        return ()


def is_repeat(factor: Any, mode: str) -> bool:
    """Whether PyTorch's float32 map repeats each source `factor` times.

    It does for all integer factors up to 40, and for only some larger ones.
    """
    if factor not in range(1, 2**31 // _PROBED_LENGTH):
        return False
    (spec,) = make_convention_specs(NEAREST_MODES[mode], [int(factor)], 1)
    return get_repeat_factor(spec, _PROBED_LENGTH, _PROBED_LENGTH * int(factor)) is not None


def aten_supports_dtype(input: Tensor) -> bool:
    """Whether PyTorch's nearest modes support `input.dtype`."""
    return input.dtype in (*FLOAT_DTYPES, torch.uint8)


def _may_override_interpolate(input: Tensor) -> bool:
    """Whether `input` may be a tensor subclass that overrides F.interpolate or its ATen op."""
    tensor_type = type(input)
    if tensor_type in (Tensor, torch.nn.Parameter):
        return False
    handler = getattr(tensor_type.__torch_function__, "__func__", None)  # None if it is disabled.
    return not supports_custom_ops(input) or handler not in (None, _DEFAULT_TORCH_FUNCTION)


def _should_fall_back(input: Tensor, options: Options) -> bool:
    if not (is_on_supported_device(input) or input.is_meta):
        return True
    if options.mode == "nearest":
        needs_aten = _may_override_interpolate(input) or torch.jit.is_tracing()
        return input.is_quantized or input.is_nested or (needs_aten and aten_supports_dtype(input))
    is_uint8_image = input.dtype == torch.uint8 and input.dim() == 4 and options.mode != "area"
    if not (input.dtype in _WEIGHTED_DTYPES or is_uint8_image) or input.is_nested:
        return True
    if has_kernels(input) and not is_exporting() and not torch.jit.is_tracing():
        return False
    # Exports and tensor subclasses use torch_resize ops only for cases that PyTorch lacks.
    lacks_lanczos = options.mode == "lanczos" and (input.is_cuda or not ATEN_HAS_LANCZOS)
    lacks_antialias = input.dim() != 4 or (input.is_cpu and input.dtype in _16_BIT_FLOAT_DTYPES)
    lacks_uint8 = is_uint8_image and input.is_cuda
    # PyTorch's inter-area op has no gradient, and supports only some dtypes on the CPU.
    if options.mode == "inter-area":
        has_dtype = input.dtype in (torch.uint8, torch.float32, torch.float64)
        return ATEN_HAS_INTER_AREA and input.is_cpu and has_dtype and not input.requires_grad
    return not (lacks_lanczos or lacks_uint8 or (options.antialias and lacks_antialias))


def _apply_autocast(input: Tensor, mode: str) -> Tensor:
    """Cast `input` to the dtype that F.interpolate returns under autocast."""
    is_3d_pooling = mode == "area" and input.dim() == 5
    casts_to_float32 = (
        is_3d_pooling if input.is_cpu else mode not in ("area", "inter-area", "lanczos")
    )
    if (
        casts_to_float32
        and input.dtype in _16_BIT_FLOAT_DTYPES
        and torch.is_autocast_enabled(input.device.type)
    ):
        return input.float()
    return input


def _compute_output_size(input: Tensor, scale_factor: Any) -> list[int]:
    """Return the output lengths. As in PyTorch, a NumPy or tensor factor keeps its precision."""
    sizes, factors = [], list_scale_factors(scale_factor, input.dim() - 2)
    for n, factor in zip(input.shape[2:], factors, strict=True):
        p, q = parse_scale(factor.item() if isinstance(factor, Tensor) else factor)
        sizes.append(n * p if q == 1 else compute_scaled_length(n, factor))
    return sizes


def may_export_inexact_lengths(input: Tensor, scale_factor: Any) -> bool:
    """Whether F.interpolate is being exported to ONNX with float32 lengths that can be off by 1."""
    if scale_factor is None or not is_exporting():
        return False
    factors = list_scale_factors(scale_factor, input.dim() - 2)
    return any(map(may_round_differently_in_onnx, input.shape[2:], factors))


def _export_with_eager_lengths(input: Tensor, options: Options, recompute_scale: bool) -> Tensor:
    """Export a weighted mode of F.interpolate, computing the output lengths in integers."""
    scale_factor, mode, align_corners = options.scale_factor, options.mode, options.align_corners
    factors = list_scale_factors(scale_factor, input.dim() - 2)
    size = _compute_output_size(input, scale_factor)
    if recompute_scale or align_corners or options.antialias or mode == "area":
        return _pytorch_interpolate(
            input, size, None, mode, align_corners or None, None, options.antialias
        )
    # The coordinates depend on scale_factor, so it cannot be replaced by `size`. Replicate padding
    # makes the result at least `size` long, and index_select() trims it.
    widths = [width for factor in factors[::-1] for width in (0, math.ceil(2 / factor))]
    result = _pytorch_interpolate(F.pad(input, widths, "replicate"), None, factors, mode)
    for dim, length in enumerate(size, 2):
        result = result.index_select(dim, torch.arange(length, device=input.device))
    return result


def _call_resize_op(
    options: Options, input: Tensor, size: Any, scale_factor: Any, recompute_scale: bool
) -> Tensor:
    if isinstance(size, Tensor) and size.numel() == 1:
        size = size.reshape(())  # PyTorch treats a one-element tensor as a scalar.
    if recompute_scale:  # scale_factor sets only the size; the map uses the size.
        size = _compute_output_size(input, scale_factor)
        options = options._replace(scale_factor=None)
    error_names = {"size": "scale_factor"} if recompute_scale else {}
    args = make_op_args(options, input, size)
    return call_with_renamed_errors(
        error_names,
        call_op,
        options.op_name,
        args,
        _convert_to_standard_memory_format(input, options.mode),
        None,
    )


# Most eager calls skip this function body: see add_fast_path().
@add_fast_path(_make_fast_path_options, is_interpolate=True)
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: InterpolateMode | str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """A drop-in replacement for ``F.interpolate``, with a deterministic gradient.

    On every device, the nearest modes select the same pixels as PyTorch's 2-D CUDA kernel. The
    other modes support ``antialias`` at every rank, and give uint8 images the same bytes as
    PyTorch's CPU kernels; for other integer tensors they fall back to PyTorch. All modes fall back
    for devices other than the CPU and CUDA.

    Args:
        input: A tensor of shape ``[N, C, ...]`` with one to three spatial axes.
        size: The output lengths: an integer for all spatial axes, or one for each.
        scale_factor: The scale, instead of ``size``: a number for all spatial axes, or one for
            each.
        mode: ``"nearest"``, ``"nearest-exact"``, ``"linear"``, ``"bilinear"``, ``"trilinear"``,
            ``"bicubic"``, ``"lanczos"``, ``"area"`` or ``"inter-area"``.
        align_corners: Whether to align the first and last elements of input and output. Only in the
            linear and cubic modes.
        recompute_scale_factor: Whether ``scale_factor`` sets only the output size, from which the
            scale is then recomputed.
        antialias: Whether to widen the filter on a downsampled axis. ``"lanczos"`` requires it.

    Returns:
        The resized tensor, in contiguous or channels-last format.

    Raises:
        ValueError: If ``size`` or ``scale_factor`` has the wrong length. If it is out of range,
            this may replace PyTorch's ``RuntimeError``. Other invalid arguments generally raise
            PyTorch's errors.

    Example:
        >>> tr.interpolate(torch.arange(3).reshape(1, 1, 3), scale_factor=2).tolist()
        [[[0, 0, 1, 1, 2, 2]]]
    """
    original_arguments = scale_factor, mode, align_corners, recompute_scale_factor, antialias
    recompute_scale = bool(recompute_scale_factor) and size is None
    options = _make_options(
        input.dim(), size, scale_factor, mode, align_corners,
        None if recompute_scale else recompute_scale_factor, antialias,
    )  # fmt: skip
    if options is None:
        return _pytorch_interpolate(input, size, *original_arguments)
    if _should_fall_back(input, options):
        if options.mode != "nearest" and may_export_inexact_lengths(input, options.scale_factor):
            return _export_with_eager_lengths(input, options, recompute_scale)
        return _pytorch_interpolate(input, size, *original_arguments)
    if options.mode == "nearest":
        return _call_resize_op(options, input, size, scale_factor, recompute_scale)
    try:
        return _call_resize_op(
            options, _apply_autocast(input, mode), size, scale_factor, recompute_scale
        )
    except (TypeError, ValueError):  # PyTorch raises its own error, or returns an empty result.
        pass
    return _pytorch_interpolate(input, size, *original_arguments)
