"""Converts the keyword arguments of a resize to op arguments."""

from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torch_resize._core import conventions, filters, specs
from torch_resize._core.args import (
    check_keyword_names,
    check_no_gradient,
    expand_per_axis,
    is_sequence,
    lookup_choice,
    lookup_member,
    parse_bool,
    parse_int,
    parse_ints,
)
from torch_resize._core.axes import MAX_RANK, get_layout_letters, select_resized_dims, wrap_dim
from torch_resize._core.cache import memoize
from torch_resize._core.fill import parse_fill
from torch_resize._core.fractions import list_entries, list_scale_factors, parse_offset, parse_scale
from torch_resize._core.ops import OpArgs

# Any covers NumPy scalars and arrays.
type Reals = float | Fraction | Sequence[float | Fraction] | Tensor | Any


class Options(NamedTuple):
    """The keyword arguments of a resize, before validation."""

    scale_factor: Any = None
    offset: Any = None
    layout: Any = None
    dims: Any = None
    rounding: Any = "round_prefer_ceil"
    center_result: Any = True
    align_corners: Any = False
    convention: Any = None
    grad_algorithm: Any = "segmented"
    fill: Any = None
    mode: Any = "nearest"
    antialias: Any = False
    edge: Any = "clamp"
    cubic_coefficient: Any = ...  # See filters.get_cubic_coefficient().
    nan_policy: Any = "propagate"
    alpha_dim: Any = None

    @property
    def op_name(self) -> str:
        """The name of the mode's linear op, which is also the prefix of its variants."""
        return "gather" if self.mode == "nearest" else "resample"

    @property
    def may_copy_input(self) -> bool:
        """Whether OpenCV's special case may apply: an unchanged shape is a plain copy."""
        follows_opencv = self.convention in ("opencv", "opencv_exact") or self.mode == "inter-area"
        return follows_opencv and self.scale_factor is not None

    @property
    def is_composite(self) -> bool:
        """Whether the resize is several ops, so that its OpArgs alone do not define it.

        Such a resize must go through _resize/calls.py. The options must have been validated.
        """
        is_linear = self.nan_policy == "propagate" and self.alpha_dim is None
        return not is_linear or self.edge in filters.PADDING_EDGES


_NAN_POLICIES = {"propagate": False, "omit": True}

FILTER_ONLY_OPTIONS = ("antialias", "edge", "cubic_coefficient", "nan_policy", "alpha_dim")
NEAREST_OPTIONS = tuple(n for n in Options._fields if n not in ("mode", *FILTER_ONLY_OPTIONS))


class ParsedOptions(NamedTuple):
    """The length-independent part of OpArgs. csrc/python/fast_path.cpp reads it by index."""

    algorithm: int
    dims: Sequence[int]
    rules: Sequence[int]
    # If size is None: the function from input length to output length, for each axis.
    size_functions: Sequence[Callable[[int], int]]
    has_filter_specs: bool


def make_options(keywords: dict[str, Any], allowed_names: Collection[str] | None = None) -> Options:
    check_keyword_names(keywords, allowed_names or Options._fields)
    return Options(**keywords)


def check_linear_options(options: Options, function_name: str) -> None:
    """Raise for the options that make the weights depend on the input's values."""
    if lookup_choice(options.nan_policy, _NAN_POLICIES, "nan_policy"):
        raise ValueError(
            f"nan_policy must be 'propagate' in {function_name}, got {options.nan_policy!r}"
        )
    if options.alpha_dim is not None:
        raise ValueError(f"alpha_dim must be None in {function_name}, got {options.alpha_dim!r}")


def check_size_range(lengths: Sequence[int], size: Any) -> None:
    """Check the parsed `lengths` of the argument `size`. The ops check those that are symbolic."""
    if any(isinstance(m, int) and not 0 < m < 2**31 for m in lengths):
        raise ValueError(f"size must be in [1, 2^31 - 1] on each axis, got {size!r}")


def check_options(options: Options, size: Any, needs_size: bool = True) -> None:
    """Raise if the arguments are invalid for every input rank. Module constructors call this."""
    if size is not None:
        check_size_range(parse_ints(size, "size"), size)
    get_fill_argument(options, torch.complex128)
    count = len(size) if is_sequence(size) else None
    name = None if size is None and needs_size else "size"
    layout, errors = options.layout, []
    for rank in range(MAX_RANK, 0, -1) if layout is None else [len(get_layout_letters(layout))]:
        try:
            dims = parse_options(rank, count, name, *options).dims
            if count is not None:
                expand_per_axis(parse_ints(size, "size"), size, len(dims), "size")
            return
        except (ValueError, IndexError) as error:
            errors.append(error)
    raise errors[0]


def make_op_args(
    options: Options,
    tensor: Tensor,
    size: Any,
    name: str = "size",
    shape: Sequence[int] | None = None,
) -> OpArgs:
    """Return the op arguments that resize `tensor` to `size`.

    `name` is the name of `size` in error messages. `shape` overrides `tensor.shape`.
    """
    scale, offset = options.scale_factor, options.offset
    if size is None:
        parsed = parse_options(tensor.dim(), None, None, *options)
        sizes = _compute_scaled_sizes(shape or tensor.shape, parsed, scale)
    else:
        sizes = parse_ints(size, name)
        count = len(sizes) if len(sizes) != 1 or is_sequence(size) else None
        parsed = parse_options(tensor.dim(), count, name, *options)
        if count != len(parsed.dims):
            sizes = expand_per_axis(sizes, size, len(parsed.dims), name)
    dims, fields = parsed.dims, parsed.rules
    if scale is None and offset is None:
        return OpArgs(parsed.algorithm, dims, sizes, fields)
    if options.may_copy_input:
        lengths = shape or tensor.shape
        if [lengths[dim] for dim in dims] == sizes:
            identity_options = options._replace(scale_factor=None)
            fields = specs.flatten_specs(_make_axis_specs(identity_options, len(dims)))
    scale = copy_to_device_as_float64(scale, "scale_factor", options, len(dims), tensor)
    offset = copy_to_device_as_float64(offset, "offset", options, len(dims), tensor)
    return OpArgs(parsed.algorithm, dims, sizes, fields, scale, offset)


def get_fill_argument(options: Options, dtype: torch.dtype) -> Any:
    """The `fill` argument of an op whose result has this dtype."""
    return None if options.fill is None else parse_fill(options.fill, dtype, "fill")


def get_resized_dims(options: Options, tensor: Tensor) -> Sequence[int]:
    """The axes that a scalar size would resize."""
    return parse_options(tensor.dim(), None, "size", *options).dims


@memoize
def parse_options(rank: int, count: int | None, name: str | None, *fields: Any) -> ParsedOptions:
    """Validate the `fields` of an Options, and convert them to axes and specs.

    `name` is the name of the size argument in error messages, or None without a size. `count` is
    the length of the size, or None if it is not a sequence.
    """
    options = Options(*fields)
    has_size = name is not None
    if count is None and is_sequence(options.scale_factor):
        scales = options.scale_factor
        count, name = scales.size(-1) if isinstance(scales, Tensor) else len(scales), None
    dims = select_resized_dims(rank, options.layout, options.dims, count, name or "scale_factor")
    flat_specs = specs.flatten_specs(_make_axis_specs(options, len(dims)))
    if options.alpha_dim is not None and wrap_dim(options.alpha_dim, rank, "alpha_dim") in dims:
        raise ValueError(
            f"alpha_dim must not be among the resized axes {list(dims)}, got {options.alpha_dim!r}"
        )
    size_functions = [] if has_size else _make_size_functions(options, len(dims))
    algorithm = lookup_choice(options.grad_algorithm, specs.ALGORITHMS, "grad_algorithm")
    return ParsedOptions(algorithm, dims, flat_specs, size_functions, options.op_name == "resample")


def _make_axis_specs(
    options: Options, count: int
) -> Sequence[specs.IndexMapSpec | specs.FilterSpec]:
    kernel = lookup_choice(options.mode, filters.MODES, "mode")
    rounding = lookup_member(options.rounding, specs.ROUNDINGS, "rounding")
    center_result = parse_bool(options.center_result, "center_result")
    align_corners = parse_bool(options.align_corners, "align_corners")
    filter_options = filters.parse_filter_options(
        kernel, options.antialias, options.edge, options.cubic_coefficient
    )
    is_specified = {
        "rounding": rounding != 0,
        "offset": options.offset is not None,
        "fill": options.fill is not None,
        "align_corners": align_corners,
        "center_result": not center_result,
        "grad_algorithm": options.grad_algorithm != "segmented",
        "antialias": filter_options.antialias,
        "edge": filter_options.edge != "clamp",
        "cubic_coefficient": filter_options.cubic_coefficient != filters.get_cubic_coefficient(),
        "nan_policy": lookup_choice(options.nan_policy, _NAN_POLICIES, "nan_policy"),
        "alpha_dim": options.alpha_dim is not None,
    }

    def reject_options(reason: str, *names: str) -> None:
        for name in names:
            if is_specified[name]:
                raise ValueError(
                    f"{reason} cannot be combined with {name}={getattr(options, name)!r}"
                )

    reject_options(
        f"mode={options.mode!r}",
        *(("rounding", "grad_algorithm") if kernel else FILTER_ONLY_OPTIONS),
    )
    if options.convention is None:
        if kernel == "inter-area":
            raise ValueError("convention must be 'torch' for mode='inter-area', got None")
        index_map_specs = _make_index_map_specs(
            options, count, rounding, center_result, align_corners
        )
        return (
            [filter_options.make_spec(spec) for spec in index_map_specs]
            if kernel
            else index_map_specs
        )

    convention_options = ("edge", "cubic_coefficient") if kernel else ("rounding", "align_corners")
    reason = f"convention={options.convention!r} defines the index map and"
    reject_options(reason, "offset", "fill", *convention_options, "center_result")
    factors = (
        None if options.scale_factor is None else _expand_scale_factors(options.scale_factor, count)
    )
    if kernel is None:
        return conventions.make_convention_specs(options.convention, factors, count)
    scales = (
        [specs.SCALE_FROM_LENGTHS] * count
        if factors is None
        else [parse_scale(entry) for entry in factors]
    )
    return [
        filters.make_convention_filter_spec(
            options.convention, options.mode, filter_options.antialias, align_corners, scale
        )
        for scale in scales
    ]


def _make_index_map_specs(
    options: Options, count: int, rounding: int, center_result: bool, align_corners: bool
) -> list[specs.IndexMapSpec]:
    scale, offset = options.scale_factor, options.offset
    if align_corners and offset is not None:
        raise ValueError(f"offset cannot be combined with align_corners=True, got {offset!r}")
    kind = (
        "corners" if align_corners else "centered" if center_result and offset is None else "offset"
    )
    # With align_corners no source is out of bounds.
    if options.fill is not None and not align_corners:
        kind += "_filled"
    scales = [specs.SCALE_FROM_LENGTHS] * count
    if scale is not None and not isinstance(scale, Tensor):
        scales = [
            parse_scale(factor, allow_rounding_error=True)
            for factor in _expand_scale_factors(scale, count)
        ]
    offsets = [(0, 1)] * count
    if offset is not None and not isinstance(offset, Tensor):
        offsets = expand_per_axis(
            [parse_offset(entry) for entry in list_entries(offset, "offset")],
            offset,
            count,
            "offset",
        )
    return [specs.make_exact_spec(kind, rounding, scales[k], offsets[k]) for k in range(count)]


def _expand_scale_factors(scale_factor: Any, count: int) -> list[Any]:
    if isinstance(scale_factor, Tensor):
        raise TypeError("scale_factor must be numbers when a convention is given, got a tensor")
    return list_scale_factors(scale_factor, count)


def _make_size_functions(options: Options, count: int) -> list[Callable[[int], int]]:
    if options.scale_factor is None:
        raise ValueError(
            "either size or scale_factor must be specified, got size=None and scale_factor=None"
        )
    if isinstance(options.scale_factor, Tensor) or isinstance(options.offset, Tensor):
        raise ValueError("size is required when scale_factor or offset is a tensor, got None")
    factors = _expand_scale_factors(options.scale_factor, count)
    name = filters.get_nearest_convention(options.convention)
    return [conventions.make_size_function(name, factor) for factor in factors]


def _compute_scaled_sizes(
    shape: Sequence[int], parsed: ParsedOptions, scale_factor: Any
) -> list[int]:
    sizes, is_eager = [], not is_compiling()
    for k, dim in enumerate(parsed.dims):
        n = shape[dim]
        m = parsed.size_functions[k](n if type(n) is int else parse_int(n, "input"))
        if is_eager and type(m) is int and not 0 < m < 2**31:
            if n == 0:  # The op raises the error for an empty axis.
                return [1] * len(parsed.dims)
            raise ValueError(
                f"scale_factor must give an output length in [1, 2^31 - 1], got {scale_factor!r}, "
                f"which resizes length {n} to {m}"
            )
        sizes.append(m)
    return sizes


def copy_to_device_as_float64(
    values: Any, name: str, options: Options, axes: int, like: Tensor
) -> Tensor | None:
    """Convert a tensor of scales, offsets or boxes to float64 on the device of `like`.

    Returns None if `values` is not a tensor. In grad mode the result is a copy, so that the
    backward pass reads the same values as the forward pass.
    """
    if not isinstance(values, Tensor):
        return None
    if values.is_complex() or values.dtype == torch.bool:
        raise TypeError(f"{name} must hold real numbers, got a tensor of {values.dtype}")
    if options.op_name == "resample":
        check_no_gradient(values, name)
    copy, non_blocking = values.detach(), like.is_cuda and not is_compiling()
    # A copy from pinned memory is asynchronous, while a copy from pageable memory reads the source
    # immediately. A CUDA graph reads on each replay, so it must capture the caller's memory.
    if non_blocking and copy.is_cpu and not torch.cuda.is_current_stream_capturing():
        copy = copy.to(torch.float64, copy=True)  # This copy is in pageable memory.
    copy = copy.to(
        like.device, torch.float64, non_blocking=non_blocking, copy=torch.is_grad_enabled()
    )
    return copy.expand(axes) if copy.dim() == 0 else copy
