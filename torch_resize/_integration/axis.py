"""Analyzes the index map of one axis of a traced op."""

from typing import Any, NamedTuple

from torch import Tensor
from torch.fx.experimental.symbolic_shapes import is_concrete_int, statically_known_true

from torch_resize._core.conventions import CONVENTIONS
from torch_resize._core.ops import OpArgs
from torch_resize._core.specs import (
    SCALE_FROM_LENGTHS,
    FilterSpec,
    IndexMapSpec,
    get_repeat_factor,
    unflatten_specs,
)
from torch_resize._native import extension

# The conventions that floor (i + shift) * step in float32, by enum value, and their shifts.
_FLOAT32_SHIFTS = {
    CONVENTIONS[name].enum_value: shift
    for name, shift in (("tf", 0.0), ("torch", 0.0), ("tf_half_pixel", 0.5), ("torch_exact", 0.5))
}


class TracedAxis(NamedTuple):
    """A mapped axis of a traced op. Its lengths and the fields of its spec may be symbolic."""

    dim: int
    n: int  # Input length.
    m: int  # Output length.
    spec: IndexMapSpec
    scale: Tensor | None  # A scalar, or one value per sample.
    offset: Tensor | None
    filter: FilterSpec | None = None  # For a resample. `spec` is then its coordinate transform.

    def has_tensor_arguments(self) -> bool:
        return self.scale is not None or self.offset is not None

    def is_static(self) -> bool:
        """Whether the index map is fully known at trace time."""
        numbers = (self.n, self.m, *self.spec)
        return not self.has_tensor_arguments() and all(
            is_concrete_int(number) for number in numbers
        )

    def _get_static_arguments(self) -> tuple[IndexMapSpec, int, int]:
        return IndexMapSpec(*map(int, self.spec)), int(self.n), int(self.m)

    def get_source_indices(self) -> list[int]:
        """Return the source index of each output. Requires is_static()."""
        return extension.compute_source_indices(*self._get_static_arguments())  # type: ignore[no-any-return]

    def get_affine_terms(self) -> list[int] | None:
        """Return (a, b, d) if output i reads (a * i + b) // d. Requires is_static()."""
        return extension.fit_affine_terms(*self._get_static_arguments())  # type: ignore[no-any-return]

    def get_float32_shift(self) -> float | None:
        """Return `shift` if the spec is a convention that floors (i + shift) * step in float32."""
        return _FLOAT32_SHIFTS.get(self.spec.mode) if self.spec.is_kind("convention") else None

    def get_repeat_factor(self) -> int | None:
        """Return k if the map provably repeats each source k times at every length, else None."""
        if self.filter is not None:
            return None
        if self.is_static():
            return get_repeat_factor(*self._get_static_arguments())
        factor = self.m // self.n
        if self.has_tensor_arguments() or not all(is_concrete_int(k) for k in (factor, *self.spec)):
            return None
        factor, spec = int(factor), IndexMapSpec(*map(int, self.spec))
        if not statically_known_true(self.m == factor * self.n):
            return None
        if self.get_float32_shift() is not None:
            # float32 arithmetic is exact if `factor` is a power of two and m <= 2^23.
            is_exact = factor & (factor - 1) == 0 and statically_known_true(self.m <= 2**23)
            return factor if is_exact and spec.get_convention_scale() in (0, factor) else None
        # At an integer scale these maps have a period of two sources, so testing n = 4 is enough.
        if spec.is_kind("offset", "centered") and (spec.a, spec.b) in (
            SCALE_FROM_LENGTHS,
            (factor, 1),
        ):
            return get_repeat_factor(spec, 4, 4 * factor)
        return None


def get_traced_axes(args: OpArgs, shape: Any, transposed: bool = False) -> list[TracedAxis]:
    """Return the mapped axes of an op whose first tensor argument has `shape`."""
    axes = []
    for k, (dim, spec) in enumerate(
        zip(args.dims, unflatten_specs(args.rules, len(args.dims)), strict=True)
    ):
        n, m = (args.size[k], shape[dim]) if transposed else (shape[dim], args.size[k])
        entries = (
            None if values is None else values[..., k] for values in (args.scale, args.offset)
        )
        scale, offset = entries
        if isinstance(spec, FilterSpec):
            axes.append(TracedAxis(dim, n, m, spec.coordinates, scale, offset, spec))
        else:
            axes.append(TracedAxis(dim, n, m, spec, scale, offset))
    return axes
