"""The interpolation modes, and the filter that each convention uses for them."""

from numbers import Real
from typing import Any, NamedTuple

from torch_resize._core import specs
from torch_resize._core.args import lookup_choice, parse_bool
from torch_resize._core.fractions import Ratio
from torch_resize._core.tracing import specialize_scalar

# The filter kernel of each mode. Nearest has none.
MODES: dict[str, Any] = {
    "nearest": None,
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
    "lanczos": "lanczos3",
    "lanczos3": "lanczos3",
    "lanczos4": "lanczos4",
    "lanczos5": "lanczos5",
    "area": "area",
    "box": "box",
    "hamming": "hamming",
    "inter-area": "inter-area",  # Only with convention="torch", which selects its kernel.
}

# The edges that are modes of shape.pad(). No spec encodes them: see _resize/edges.py.
PADDING_EDGES = ("reflect", "symmetric", "periodic")
# The edge in the spec, for each value of the option.
_SPEC_EDGES = {name: name for name in specs.EDGES} | dict.fromkeys(PADDING_EDGES, "clamp")


def get_cubic_coefficient(coefficient: Any = ...) -> Any:
    """Return `coefficient`, or the default cubic coefficient if it is `...`.

    A float as a global or a default argument would make torch.compile(dynamic=True) trace twice.
    """
    return -0.75 if coefficient is ... else coefficient


_KERNELS_BY_CONVENTION = {
    "torch": ("linear", "cubic", "lanczos3", "area", "inter-area"),
    "pillow": ("linear", "cubic", "lanczos3", "box", "hamming"),
    "pillow12": ("linear", "cubic", "lanczos3", "box", "hamming"),
    "opencv": ("linear", "cubic", "lanczos4", "area"),
    "opencv_exact": ("linear",),
    "tf": ("linear", "cubic", "area"),
    "tf_align_corners": ("linear", "cubic", "area"),
    "tf_half_pixel": ("linear", "cubic", "lanczos3", "lanczos5", "area"),
}


class FilterOptions(NamedTuple):
    """The filter parameters that all axes share."""

    kernel: str
    antialias: bool = False
    edge: str = "clamp"
    cubic_coefficient: Any = ...
    # Whether an axis with equal input and output lengths is copied, regardless of its scale.
    copies_unchanged_axis: bool = False
    fixed_point_mode: str = "floating"  # A key of specs.FIXED_POINT_MODES, for uint8 inputs.

    def make_spec(self, coordinates: specs.IndexMapSpec) -> specs.FilterSpec:
        coefficient = get_cubic_coefficient(self.cubic_coefficient)
        return specs.make_filter_spec(
            coordinates,
            self.kernel,
            self.antialias,
            _SPEC_EDGES[self.edge],
            coefficient,
            self.copies_unchanged_axis,
            self.fixed_point_mode,
        )


def parse_filter_options(kernel: str, antialias: Any, edge: Any, coefficient: Any) -> FilterOptions:
    lookup_choice(edge, _SPEC_EDGES, "edge")
    coefficient = specialize_scalar(get_cubic_coefficient(coefficient))
    if isinstance(coefficient, bool) or not isinstance(coefficient, (float, int, Real)):
        raise TypeError(f"cubic_coefficient must be a real number, got {coefficient!r}")
    coefficient = float(coefficient)
    if not -16 <= coefficient <= 16:
        raise ValueError(f"cubic_coefficient must be in [-16, 16], got {coefficient!r}")
    return FilterOptions(kernel, parse_bool(antialias, "antialias"), edge, coefficient)


def get_nearest_convention(name: Any) -> Any:
    """Return the nearest-mode convention that computes the same output length as `name`."""
    return "pillow" if name == "pillow12" else name


def _supports_antialias(convention: Any, kernel: str) -> bool:
    return convention in (None, "pillow", "pillow12", "tf_half_pixel") or (
        convention == "torch" and kernel not in ("area", "inter-area")
    )


def resolve_antialias(convention: Any, mode: Any, antialias: bool) -> bool:
    """Return `antialias`, or else the only value that `mode` allows under `convention`."""
    kernel = lookup_choice(mode, MODES, "mode")
    if convention == "torch" and kernel == "lanczos3":
        return True
    return antialias and kernel is not None and _supports_antialias(convention, kernel)


def make_convention_filter_spec(
    name: Any, mode: str, antialias: bool, align_corners: bool, scale: Ratio
) -> specs.FilterSpec:
    """Return the filter spec of one axis under convention `name`, in exact arithmetic."""
    kernel, kernels = MODES[mode], lookup_choice(name, _KERNELS_BY_CONVENTION, "convention")
    if kernel not in kernels:
        raise ValueError(
            f"mode must be one of {', '.join(kernels)} under convention={name!r}, got {mode!r}"
        )
    if align_corners and (name != "torch" or kernel not in ("linear", "cubic")):
        raise ValueError(
            f"align_corners must be False for mode={mode!r} under convention={name!r}, got True"
        )
    if antialias and not _supports_antialias(name, kernel):
        raise ValueError(
            f"antialias must be False for mode={mode!r} under convention={name!r}, got True"
        )

    centered_size_spec, centered_scale_spec = (
        specs.make_exact_spec("centered", 0),
        specs.make_exact_spec("centered", 0, scale),
    )
    if name in ("pillow", "pillow12"):
        return FilterOptions(kernel, True, "renormalize", -0.5, fixed_point_mode=name).make_spec(
            centered_size_spec
        )
    if name in ("opencv", "opencv_exact"):
        if kernel == "area":
            return FilterOptions(
                "opencv_area", edge="renormalize", fixed_point_mode=name
            ).make_spec(centered_scale_spec)
        # OpenCV's uint8 results in the other modes depend on its build configuration.
        return FilterOptions(
            kernel, fixed_point_mode=name if kernel == "linear" else "floating"
        ).make_spec(centered_scale_spec)
    if name == "tf_half_pixel":
        return FilterOptions(kernel, antialias, "renormalize", -0.5).make_spec(centered_size_spec)
    if name == "tf":
        return FilterOptions(kernel).make_spec(
            centered_size_spec if kernel == "area" else specs.make_exact_spec("offset", 0)
        )
    if name == "tf_align_corners":
        return FilterOptions(kernel).make_spec(
            specs.make_centered_corners_spec(True)
            if kernel == "area"
            else specs.make_exact_spec("corners", 0)
        )

    if kernel == "inter-area":
        return FilterOptions("opencv_area", edge="renormalize", fixed_point_mode=name).make_spec(
            centered_scale_spec
        )
    if kernel == "area":
        return FilterOptions("adaptive", edge="renormalize").make_spec(centered_size_spec)
    if antialias:
        filter_options = FilterOptions(
            kernel, True, "renormalize", -0.5, copies_unchanged_axis=True, fixed_point_mode=name
        )
        return filter_options.make_spec(
            specs.make_centered_corners_spec(False) if align_corners else centered_scale_spec
        )
    if kernel == "lanczos3":
        raise ValueError(
            f"antialias must be True for mode={mode!r} under convention='torch', got False"
        )
    return FilterOptions(
        kernel, copies_unchanged_axis=kernel == "linear", fixed_point_mode=name
    ).make_spec(specs.make_exact_spec("corners", 0) if align_corners else centered_scale_spec)
