"""RELEASED: the specs that encode the ops' index maps and filters, and their enums.

See csrc/index/spec.h and csrc/filter/spec.h.
"""

import enum
import math
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torch_resize._core.fractions import Ratio
from torch_resize._core.torch_compat import evaluate_at_trace_time
from torch_resize._core.tracing import specialize_scalar
from torch_resize._native import extension


def _make_enum_table(names: Sequence[str]) -> dict[str, int]:
    return {name: value for value, name in enumerate(names)}


# Enum values by name, as csrc/index/enums.h defines them.
KINDS = _make_enum_table(extension.spec_kinds)
ROUNDINGS = _make_enum_table(extension.roundings)
PAD_MODES = _make_enum_table(extension.pad_modes)
ONNX_COORDINATES = _make_enum_table(extension.onnx_coordinates)
ALGORITHMS = _make_enum_table(extension.algorithms)
KERNELS = _make_enum_table(extension.kernels)
KERNEL_RADII = [math.ceil(radius) for radius in extension.kernel_radii]  # Rounded up.
EDGES = _make_enum_table(extension.edges)
FIXED_POINT_MODES = _make_enum_table(extension.fixed_point_modes)

FILLING_PAD_MODES = (PAD_MODES["constant"], PAD_MODES["zero"])
SCALE_FROM_LENGTHS: Ratio = (0, 0)  # Sentinel scale: output length / input length.


class Rounding(enum.IntEnum):
    """How a source coordinate is rounded to an index in nearest mode, with MPSGraph's values.

    ``floor`` and ``ceil`` always round in one direction. The other members round to the nearest
    integer and differ only at ties. Each member also has an uppercase alias, and its lowercase name
    is accepted as a string.

    Example:
        >>> x = torch.tensor([1, 2, 3, 4])
        >>> tr.resize_nearest(x, [2], rounding=tr.Rounding.round_prefer_floor).tolist()
        [1, 3]
    """

    round_prefer_ceil = ROUND_PREFER_CEIL = ROUNDINGS["round_prefer_ceil"]
    round_prefer_floor = ROUND_PREFER_FLOOR = ROUNDINGS["round_prefer_floor"]
    ceil = CEIL = ROUNDINGS["ceil"]
    floor = FLOOR = ROUNDINGS["floor"]
    round_to_even = ROUND_TO_EVEN = ROUNDINGS["round_to_even"]
    round_to_odd = ROUND_TO_ODD = ROUNDINGS["round_to_odd"]


class PadMode(enum.IntEnum):
    """The padding modes of :func:`~torch_resize.shape.pad`, with MPSGraph's values.

    Each member also has an uppercase alias, and its lowercase name is accepted as a string. For
    ``[1, 2, 3]`` padded by 2 on each side with the value ``v``:

    - ``constant``: ``v v 1 2 3 v v``
    - ``reflect``: ``3 2 1 2 3 2 1``
    - ``symmetric``: ``2 1 1 2 3 3 2``
    - ``clamp_to_edge``: ``1 1 1 2 3 3 3``
    - ``zero``: ``0 0 1 2 3 0 0``
    - ``periodic``: ``2 3 1 2 3 1 2``
    - ``anti_periodic``: ``-2 -3 1 2 3 -1 -2``

    Example:
        >>> tr.shape.pad(torch.tensor([1, 2, 3]), 2, 2, tr.shape.PadMode.reflect).tolist()
        [3, 2, 1, 2, 3, 2, 1]
    """

    constant = CONSTANT = PAD_MODES["constant"]
    reflect = REFLECT = PAD_MODES["reflect"]
    symmetric = SYMMETRIC = PAD_MODES["symmetric"]
    clamp_to_edge = CLAMP_TO_EDGE = PAD_MODES["clamp_to_edge"]
    zero = ZERO = PAD_MODES["zero"]
    periodic = PERIODIC = PAD_MODES["periodic"]
    anti_periodic = ANTI_PERIODIC = PAD_MODES["anti_periodic"]


class IndexMapSpec(NamedTuple):
    """The length-independent index map of one axis. The make_*_spec functions construct it."""

    kind: int
    mode: int = 0
    a: int = 0
    b: int = 0
    c: int = 0
    d: int = 0

    def is_kind(self, *names: str) -> bool:
        return any(self.kind == KINDS[name] for name in names)

    def has_fill(self) -> bool:
        """Whether a source index can be out of bounds (-1 or n), which selects the fill."""
        if self.is_kind("onnx"):
            return self.a == ONNX_COORDINATES["tf_crop_and_resize"]
        if self.is_kind("pad"):
            return self.mode in FILLING_PAD_MODES
        return self.is_kind("offset_filled", "centered_filled", "crop_filled", "slice")

    def has_sign_flips(self) -> bool:
        return self.is_kind("pad") and self.mode == PAD_MODES["anti_periodic"]

    def get_convention_scale(self) -> float:
        """Return the scale factor of a convention spec, or 0 if it has none."""
        return _convert_bits_to_float(self.a)


# The bits of a negative float64 would not fit in a SymInt, so the coefficient is in fixed point.
_COEFFICIENT_UNIT = 2**56


class FilterSpec(NamedTuple):
    """The length-independent filter of one axis."""

    coordinates: IndexMapSpec
    kernel: int
    antialias: int
    edge: int
    cubic_coefficient: int  # The coefficient multiplied by _COEFFICIENT_UNIT.
    copies_unchanged_axis: int
    fixed_point_mode: int  # A value of FIXED_POINT_MODES.

    def get_coefficient(self) -> float:
        return self.cubic_coefficient / _COEFFICIENT_UNIT


def flatten_specs(specs: Iterable[IndexMapSpec | FilterSpec]) -> list[int]:
    """Flatten `specs` to the `rules` argument of an op."""
    fields: list[int] = []
    for spec in specs:
        fields += [*spec.coordinates, *spec[1:]] if isinstance(spec, FilterSpec) else list(spec)
    return fields


def unflatten_specs(fields: Sequence[int], axes: int) -> list[IndexMapSpec | FilterSpec]:
    """Invert flatten_specs(). The field count per axis determines the spec type."""
    field_count, map_field_count = len(fields) // max(axes, 1), len(IndexMapSpec._fields)
    fields_by_axis = [fields[k * field_count : (k + 1) * field_count] for k in range(axes)]
    return [
        IndexMapSpec(*axis_fields)
        if field_count == map_field_count
        else FilterSpec(
            IndexMapSpec(*axis_fields[:map_field_count]), *axis_fields[map_field_count:]
        )
        for axis_fields in fields_by_axis
    ]


def get_repeat_factor(spec: IndexMapSpec, n: int, m: int) -> int | None:
    """Return k if the map from length n to m only repeats each source k times, else None."""
    factor: int = extension.get_repeat_factor(spec, n, m)
    return factor or None


def make_exact_spec(
    kind: str, rounding: int, scale: Ratio = SCALE_FROM_LENGTHS, offset: Ratio = (0, 1)
) -> IndexMapSpec:
    """`kind` is offset, centered, corners, offset_filled or centered_filled."""
    return IndexMapSpec(KINDS[kind], rounding, scale[0], scale[1], offset[0], offset[1])


@evaluate_at_trace_time
def _convert_float_to_bits(value: float, formats: str) -> int:
    bits: int = struct.unpack(formats[1], struct.pack(formats[0], value))[0]
    return bits


def _convert_bits_to_float(bits: int) -> float:
    value: float = struct.unpack("d", struct.pack("q", bits))[0]
    return value


def make_centered_corners_spec(single_output_spans_axis: bool) -> IndexMapSpec:
    """Make a spec with the scale of align_corners and the offset of center_result.

    `single_output_spans_axis` selects the step for an output length of 1: the input length, or 0.
    """
    return IndexMapSpec(KINDS["centered_corners"], 0, int(single_output_spans_axis))


def make_filter_spec(
    coordinates: IndexMapSpec,
    kernel: str,
    antialias: bool,
    edge: str,
    coefficient: float,
    copies_unchanged_axis: bool,
    fixed_point_mode: str,
) -> FilterSpec:
    fixed_point_coefficient = int(specialize_scalar(coefficient) * _COEFFICIENT_UNIT)
    return FilterSpec(
        coordinates, KERNELS[kernel], int(antialias), EDGES[edge], fixed_point_coefficient,
        int(copies_unchanged_axis), FIXED_POINT_MODES[fixed_point_mode],
    )  # fmt: skip


def convert_to_crop_specs(fields: Sequence[int], axes: int) -> list[int]:
    """Convert the flattened specs of a centered resize to those of a crop."""
    kinds = {KINDS["centered"]: KINDS["crop"], KINDS["centered_filled"]: KINDS["crop_filled"]}
    field_count = len(fields) // axes
    return [kinds[field] if k % field_count == 0 else field for k, field in enumerate(fields)]


def make_convention_spec(enum_value: int, scale: float | None = None) -> IndexMapSpec:
    return IndexMapSpec(
        KINDS["convention"], enum_value, 0 if scale is None else _convert_float_to_bits(scale, "dq")
    )


def make_onnx_spec(
    rounding: int, coordinates: int, scale: float, start: float, end: float
) -> IndexMapSpec:
    b, c, d = [
        _convert_float_to_bits(specialize_scalar(value), "fI") for value in (scale, start, end)
    ]
    return IndexMapSpec(KINDS["onnx"], rounding, coordinates, b, c, d)


def make_pad_spec(mode: int, left_width: int) -> IndexMapSpec:
    return IndexMapSpec(KINDS["pad"], mode, left_width)


def make_reverse_spec() -> IndexMapSpec:
    return IndexMapSpec(KINDS["reverse"])


def make_slice_spec(first: int, step: int) -> IndexMapSpec:
    return IndexMapSpec(KINDS["slice"], 0, first, step)


def make_repeat_spec() -> IndexMapSpec:
    """Make a spec that repeats each source, for any integer ratio of output to input length."""
    return make_exact_spec("centered", ROUNDINGS["round_prefer_ceil"])
