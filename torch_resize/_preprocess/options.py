"""Validates the options of preprocess(). The ops validate the images."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_resize._core import filters, specs
from torch_resize._core.args import (
    check_keyword_names,
    check_no_gradient,
    expand_per_axis,
    is_sequence,
    lookup_choice,
    parse_bool,
    parse_int,
    parse_ints,
)
from torch_resize._core.cache import memoize
from torch_resize._core.fill import parse_fill
from torch_resize._core.ops import FLOAT_DTYPES
from torch_resize._core.options import Options, check_size_range, parse_options
from torch_resize._core.tracing import specialize_scalar
from torch_resize._resize.crop import check_crop_convention

# The dtypes that the resample kernels filter in float32.
STORED_DTYPES = (torch.uint8, torch.uint16, torch.int16, *FLOAT_DTYPES[:3])


class Keywords(NamedTuple):
    """The entries of PreprocessOptions and their defaults, before validation."""

    fit: Any = "stretch"
    short_side: Any = None
    crop_rounding: Any = "round_to_even"
    fill: Any = 0
    layout: Any = "CHW"
    reverse_channels: Any = False
    mode: Any = "linear"
    antialias: Any = True
    convention: Any = None
    mean: Any = None
    std: Any = None
    dtype: Any = torch.float32
    memory_format: Any = torch.contiguous_format


class Fitting(NamedTuple):
    """The arguments of ImageFitter in csrc/index/fit.h."""

    size: Sequence[int]
    fit: str
    short_side: int
    crop_rounding: str


class Settings(NamedTuple):
    """The validated options. csrc/ops/preprocess/ops.h describes the fields that the ops take."""

    fitting: Fitting
    rules: Sequence[int]  # Empty if the kernels cannot resize in this way.
    fill: Sequence[Any]
    mean: Sequence[float]
    std: Sequence[float]
    reverse_channels: bool
    dtype: torch.dtype
    channels_last: bool
    resize_options: Options


def list_channel_values(values: Any, name: str) -> list[Any]:
    if isinstance(values, Tensor):
        check_no_gradient(values, name)
    if hasattr(values, "flatten"):  # A tensor or an array.
        return list(values.flatten().tolist())
    return list(values) if is_sequence(values) else [values]


def _parse_fill_values(values: Any, image_dtype: torch.dtype, dtype: torch.dtype) -> list[Any]:
    """Return `fill`, which must be in the range of `image_dtype`, as values of `dtype`."""
    entries = list_channel_values(values, "fill")
    converted = [parse_fill(entry, image_dtype, "fill") or 0 for entry in entries]
    keeps_fractions = dtype.is_floating_point and image_dtype != torch.bool
    return [float(specialize_scalar(entry)) for entry in entries] if keeps_fractions else converted


def _parse_statistic(values: Any, name: str, default: float) -> list[float]:
    """Return `mean` or `std` as floats, in a range in which mean / std cannot overflow float32."""
    numbers = [
        specialize_scalar(v)
        for v in list_channel_values(default if values is None else values, name)
    ]
    for number in numbers:
        if isinstance(number, bool) or not isinstance(number, (int, float, Real)):
            raise TypeError(f"{name} must be one number or one for each channel, got {values!r}")
        if not abs(float(number)) <= 1e15:
            raise ValueError(f"{name} must have a magnitude of at most 1e15, got {values!r}")
        if name == "std" and abs(float(number)) < 1e-15:
            raise ValueError(f"std must not be zero, or of magnitude below 1e-15, got {values!r}")
    return [float(number) for number in numbers]


def _parse_fitting(size: Any, keywords: Keywords, has_boxes: bool) -> Fitting:
    lengths = expand_per_axis(parse_ints(size, "size"), size, 2, "size")
    check_size_range(lengths, size)
    fit, short_side, crop_rounding = keywords[:3]
    lookup_choice(fit, dict.fromkeys(("stretch", "crop", "letterbox")), "fit")
    lookup_choice(crop_rounding, dict.fromkeys(("round_to_even", "floor")), "crop_rounding")
    for name, required_fit, is_specified in (
        ("boxes", "stretch", has_boxes),
        ("short_side", "crop", short_side is not None),
        ("crop_rounding", "crop", crop_rounding != "round_to_even"),
    ):
        if is_specified and fit != required_fit:
            raise ValueError(f"{name} requires fit={required_fit!r}, got fit={fit!r}")
    if short_side is not None:
        short_side = specialize_scalar(parse_int(short_side, "short_side"))
        if not 0 < short_side < 2**31:
            raise ValueError(f"short_side must be in [1, 2^31 - 1], got {short_side}")
    return Fitting(lengths, fit, short_side or 0, crop_rounding)


def _make_rules(options: Options, dtype: torch.dtype, has_boxes: bool) -> Sequence[int]:
    """Return the filter spec for the ops, or an empty list if they cannot give the same result."""
    rules = parse_options(1, None, "size", *options).rules
    if options.mode == "nearest":
        if options.convention is not None or has_boxes:
            return []
        # Without antialiasing, the box filter has one tap: the nearest source.
        return parse_options(1, None, "size", *Options(mode="box")).rules
    is_fixed_point = dtype == torch.uint8 and rules[-1] != specs.FIXED_POINT_MODES["floating"]
    if options.convention is not None and not dtype.is_floating_point and not is_fixed_point:
        return []  # The library rounds to integers before the normalization.
    return specs.convert_to_crop_specs(rules, 1) if has_boxes else rules


@memoize
def parse_settings(size: Any, image_dtype: torch.dtype, has_boxes: bool, *fields: Any) -> Settings:
    """Validate the `fields` of a Keywords for images of `image_dtype`."""
    keywords = Keywords(*fields)
    mode, convention, dtype = keywords.mode, keywords.convention, keywords.dtype
    lookup_choice(keywords.layout, dict.fromkeys(("CHW", "HWC")), "layout")
    if keywords.memory_format not in (torch.contiguous_format, torch.channels_last):
        raise ValueError(
            "memory_format must be torch.contiguous_format or torch.channels_last, got "
            f"{keywords.memory_format!r}"
        )
    if image_dtype.is_complex:
        raise TypeError(f"images must be real, got {image_dtype}")
    if dtype not in FLOAT_DTYPES:
        if dtype != image_dtype:
            raise TypeError(
                "dtype must be float16, bfloat16, float32, float64 or that of the images, "
                f"{image_dtype}, got {dtype!r}"
            )
        for name, values in (("mean", keywords.mean), ("std", keywords.std)):
            if values is not None:
                raise ValueError(
                    f"{name} requires a floating-point dtype, got {values!r} with {dtype}"
                )
    if has_boxes:
        check_crop_convention(convention, mode)
    antialias = filters.resolve_antialias(
        convention, mode, parse_bool(keywords.antialias, "antialias")
    )
    convention = filters.get_nearest_convention(convention) if mode == "nearest" else convention
    options = Options(mode=mode, antialias=antialias, convention=convention)
    rules = _make_rules(options, image_dtype, has_boxes)
    return Settings(
        _parse_fitting(size, keywords, has_boxes),
        rules if image_dtype in STORED_DTYPES and dtype in STORED_DTYPES else [],
        _parse_fill_values(keywords.fill, image_dtype, dtype),
        _parse_statistic(keywords.mean, "mean", 0),
        _parse_statistic(keywords.std, "std", 1),
        parse_bool(keywords.reverse_channels, "reverse_channels"),
        dtype,
        keywords.memory_format == torch.channels_last,
        options,
    )


def check_keywords(size: Any, keywords: Mapping[str, Any]) -> None:
    """Raise if the arguments are invalid for all images. The module's constructor calls this."""
    check_keyword_names(keywords, Keywords._fields)
    fields = Keywords(**keywords)
    is_integer = isinstance(fields.dtype, torch.dtype) and not fields.dtype.is_floating_point
    parse_settings(size, fields.dtype if is_integer else torch.float64, False, *fields)
