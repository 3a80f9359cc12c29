"""MPSGraph's resizes and their gradients."""

import enum
from typing import Any, Literal, NamedTuple

from torch import Tensor

from torch_resize._core.args import (
    Ints,
    call_with_renamed_errors,
    check_tensor,
    is_sequence,
    lookup_member,
    parse_ints,
)
from torch_resize._core.axes import Layout, select_resized_dims
from torch_resize._core.options import Reals
from torch_resize._core.specs import ROUNDINGS, Rounding
from torch_resize._core.tracing import mark_fx_leaf
from torch_resize._core.typing import RoundingName
from torch_resize._resize import weighted


class ResizeMode(enum.IntEnum):
    """The mode of :func:`resize`, with MPSGraph's values.

    Each member also has an uppercase alias, and its lowercase name is accepted as a string.

    Example:
        >>> x = torch.tensor([[0.0, 4.0]])
        >>> tr.compat.mps.resize(x, (1, 4), mode=tr.compat.mps.ResizeMode.nearest).tolist()
        [[0.0, 0.0, 4.0, 4.0]]
    """

    nearest = NEAREST = 0
    bilinear = BILINEAR = 1


_MODES = {member.name: member.value for member in ResizeMode}


class _OverloadArguments(NamedTuple):
    """The keyword arguments that select among the overloads of an MPSGraph resize method."""

    center_result: Any
    align_corners: Any
    layout: Any
    scale_offset: Any
    scale: Any
    offset: Any


def make_mode_options(mode: Any) -> dict[str, Any]:
    return {"mode": list(_MODES)[lookup_member(mode, _MODES, "mode")]}


def _make_nearest_options(rounding: Any) -> dict[str, Any]:
    return {
        "mode": "nearest",
        "rounding": lookup_member(rounding, ROUNDINGS, "nearest_rounding_mode"),
    }


def _check_entry_count(values: Any, count: int, name: str, description: str) -> None:
    if not is_sequence(values) or len(values) != count:
        raise ValueError(f"{name} must have {count} entries, {description}, got {values!r}")


def _get_argument_renames(scale_offset: Any) -> dict[str, str]:
    if scale_offset is None:
        return {"scale_factor": "scale"}
    return {"scale_factor": "scale_offset", "offset": "scale_offset"}


def _has_entry_per_axis(size: Any, input: Tensor) -> bool:
    return is_sequence(size) and len(size) == input.dim()


def _select_entries(values: Any, dims: list[int]) -> Any:
    if len(dims) == len(values):
        return values
    return values[dims] if isinstance(values, Tensor) else [values[dim] for dim in dims]


def _make_resize_options(input: Tensor, size: Any, overload: _OverloadArguments) -> dict[str, Any]:
    """Return the torch_resize.resize keywords for the selected overload.

    `size` is None for a gradient.
    """
    check_tensor(input, "input")
    center_result, align_corners, layout, scale_offset, scale, offset = overload
    flags = {"center_result": center_result, "align_corners": align_corners}
    arguments = {**flags, "layout": layout, "scale_offset": scale_offset}

    def reject_arguments(overload: str, *names: str) -> None:
        for name in names:
            if arguments[name] is not None:
                raise ValueError(
                    f"{name} cannot be combined with {overload}, got {arguments[name]!r}"
                )

    # An empty axis cannot be resized, so the overloads with one entry per axis skip it.
    nonempty_dims = [dim for dim in range(input.dim()) if input.size(dim) > 0]
    if scale is not None or offset is not None:
        reject_arguments("scale and offset", *arguments)
        _check_entry_count(scale, input.dim(), "scale", "one for each axis of input")
        _check_entry_count(offset, input.dim(), "offset", "one for each axis of input")
        scale, offset = (
            _select_entries(scale, nonempty_dims),
            _select_entries(offset, nonempty_dims),
        )
        return {"dims": nonempty_dims, "scale_factor": scale, "offset": offset}

    if layout is None and scale_offset is None and _has_entry_per_axis(size, input):
        dims = nonempty_dims
    elif layout is None and input.dim() < 2:
        raise ValueError(f"input must have a height and a width, got shape {tuple(input.shape)}")
    else:
        dims = list(select_resized_dims(input.dim(), layout, None, 2, "size"))
    if scale_offset is None:
        specified_flags = {name: flag for name, flag in flags.items() if flag is not None}
        return {"dims": dims, **specified_flags}
    reject_arguments("scale_offset", *flags)
    _check_entry_count(scale_offset, 4, "scale_offset", "(scaleY, scaleX, offsetY, offsetX)")
    scale, offset = scale_offset[:2], scale_offset[2:]
    return {"dims": dims, "scale_factor": scale, "offset": offset}


def _run_forward(
    input: Tensor, size: Any, overload: _OverloadArguments, mode: dict[str, Any]
) -> Tensor:
    options = _make_resize_options(input, size, overload)
    if input.numel() == 0 and overload.layout is None and _has_entry_per_axis(size, input):
        lengths = parse_ints(size, "size")
        if any((n == 0) != (m == 0) for n, m in zip(input.shape, lengths, strict=True)):
            raise ValueError(
                f"size must be 0 on exactly the empty axes of shape {tuple(input.shape)}, "
                f"got {size!r}"
            )
        size = _select_entries(lengths, options["dims"])
    return call_with_renamed_errors(
        _get_argument_renames(overload.scale_offset),
        weighted.resize,
        input,
        size,
        **options,
        **mode,
    )


def _run_backward(
    gradient: Tensor, input: Tensor, overload: _OverloadArguments, mode: dict[str, Any]
) -> Tensor:
    options = _make_resize_options(input, None, overload)
    check_tensor(gradient, "gradient")
    unresized_dims = [dim for dim in range(input.dim()) if dim not in options["dims"]]
    if gradient.dim() != input.dim() or any(
        gradient.size(d) != input.size(d) for d in unresized_dims
    ):
        raise ValueError(
            "gradient must match input on the axes that are not resized, got shapes "
            f"{tuple(gradient.shape)} and {tuple(input.shape)}"
        )
    lengths = [input.size(dim) for dim in options["dims"]]
    names = {
        "grad_output": "gradient",
        "input_size": "input",
        **_get_argument_renames(overload.scale_offset),
    }
    return call_with_renamed_errors(
        names, weighted.resize_backward, gradient, lengths, **options, **mode
    )


@mark_fx_leaf
def resize_nearest(
    input: Tensor,
    size: Ints,
    *,
    nearest_rounding_mode: Rounding | RoundingName = "round_prefer_ceil",
    center_result: bool | None = None,
    align_corners: bool | None = None,
    layout: Layout | str | None = None,
    scale_offset: Reals | None = None,
    scale: Reals | None = None,
    offset: Reals | None = None,
) -> Tensor:
    """Resize by nearest-neighbor sampling, as MPSGraph's ``resizeNearest`` does.

    Follows MPSGraph's documented rules. Source coordinates beyond the edges are clamped. The
    keywords select one of three overloads:

    - ``center_result``, ``align_corners`` and ``layout``. Without ``layout``, ``size`` may also
      have one entry for each axis of ``input``.
    - ``scale_offset`` and ``layout``.
    - ``scale`` and ``offset``.

    Args:
        input: The input tensor.
        size: The output lengths of the resized axes. With ``scale`` and ``offset``, one entry for
            each axis of ``input``.
        nearest_rounding_mode: How a source coordinate is rounded to an index: a
            :class:`~torch_resize.Rounding` or its name.
        center_result: Whether to align the centers of the input and the output. ``None`` means
            ``True``.
        align_corners: Whether to align the first and last elements of the input and the output.
            ``None`` means ``False``.
        layout: The axis names, such as ``"NHWC"``. Default: the last two axes are resized.
        scale_offset: ``[scaleY, scaleX, offsetY, offsetX]``. Excludes ``center_result`` and
            ``align_corners``.
        scale: The scale of each axis of ``input``. Requires ``offset``, and excludes
            ``center_result``, ``align_corners``, ``layout`` and ``scale_offset``.
        offset: The offset of each axis of ``input``. Output index ``i`` has the source coordinate
            ``(i - offset) / scale``.

    Returns:
        The resized tensor, with the dtype of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: Arguments of different overloads are combined, or an argument has an invalid
            value or length.

    Example:
        >>> x = torch.tensor([[0.0, 4.0]])
        >>> tr.compat.mps.resize_nearest(x, (1, 4)).tolist()
        [[0.0, 0.0, 4.0, 4.0]]
    """
    overload = _OverloadArguments(center_result, align_corners, layout, scale_offset, scale, offset)
    return _run_forward(input, size, overload, _make_nearest_options(nearest_rounding_mode))


@mark_fx_leaf
def resize_nearest_with_gradient(
    gradient: Tensor,
    input: Tensor,
    *,
    nearest_rounding_mode: Rounding | RoundingName = "round_prefer_ceil",
    center_result: bool | None = None,
    align_corners: bool | None = None,
    layout: Layout | str | None = None,
    scale_offset: Reals | None = None,
    scale: Reals | None = None,
    offset: Reals | None = None,
) -> Tensor:
    """Compute the gradient of :func:`resize_nearest` without autograd.

    Pass the keyword arguments of the forward call; :func:`resize_nearest` documents them.

    Args:
        gradient: The gradient with respect to the forward output.
        input: The forward input. Only its shape is used.

    Returns:
        The gradient with respect to ``input``, with its shape.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``gradient`` does not match ``input`` on the axes that are not resized, or the
            options are invalid as in the forward function.

    Example:
        >>> gradient, x = torch.tensor([[1.0, 2.0, 3.0, 4.0]]), torch.zeros(1, 2)
        >>> tr.compat.mps.resize_nearest_with_gradient(gradient, x).tolist()
        [[3.0, 7.0]]
    """
    overload = _OverloadArguments(center_result, align_corners, layout, scale_offset, scale, offset)
    return _run_backward(gradient, input, overload, _make_nearest_options(nearest_rounding_mode))


@mark_fx_leaf
def resize_bilinear(
    input: Tensor,
    size: Ints,
    *,
    center_result: bool | None = None,
    align_corners: bool | None = None,
    layout: Layout | str | None = None,
    scale_offset: Reals | None = None,
    scale: Reals | None = None,
    offset: Reals | None = None,
) -> Tensor:
    """Resize by bilinear interpolation, as MPSGraph's ``resizeBilinear`` does.

    Follows MPSGraph's documented rules. Source coordinates beyond the edges are clamped. The
    overloads and their keyword arguments are those of :func:`resize_nearest`.

    Args:
        input: The input tensor.
        size: The output lengths of the resized axes. With ``scale`` and ``offset``, one entry for
            each axis of ``input``.

    Returns:
        The resized tensor, with the dtype of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: Arguments of different overloads are combined, or an argument has an invalid
            value or length.

    Example:
        >>> x = torch.tensor([[0.0, 4.0]])
        >>> tr.compat.mps.resize_bilinear(x, (1, 4)).tolist()
        [[0.0, 1.0, 3.0, 4.0]]
    """
    overload = _OverloadArguments(center_result, align_corners, layout, scale_offset, scale, offset)
    return _run_forward(input, size, overload, make_mode_options("bilinear"))


@mark_fx_leaf
def resize_bilinear_with_gradient(
    gradient: Tensor,
    input: Tensor,
    *,
    center_result: bool | None = None,
    align_corners: bool | None = None,
    layout: Layout | str | None = None,
    scale_offset: Reals | None = None,
    scale: Reals | None = None,
    offset: Reals | None = None,
) -> Tensor:
    """Compute the gradient of :func:`resize_bilinear` without autograd.

    Pass the keyword arguments of the forward call; :func:`resize_nearest` documents them.

    Args:
        gradient: The gradient with respect to the forward output.
        input: The forward input. Only its shape is used.

    Returns:
        The gradient with respect to ``input``, with its shape.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``gradient`` does not match ``input`` on the axes that are not resized, or the
            options are invalid as in the forward function.

    Example:
        >>> gradient, x = torch.tensor([[1.0, 2.0, 3.0, 4.0]]), torch.zeros(1, 2)
        >>> tr.compat.mps.resize_bilinear_with_gradient(gradient, x).tolist()
        [[3.25, 6.75]]
    """
    overload = _OverloadArguments(center_result, align_corners, layout, scale_offset, scale, offset)
    return _run_backward(gradient, input, overload, make_mode_options("bilinear"))


@mark_fx_leaf
def resize(
    input: Tensor,
    size: Ints,
    *,
    mode: ResizeMode | Literal["nearest", "bilinear"],
    center_result: bool | None = None,
    align_corners: bool | None = None,
    layout: Layout | str | None = None,
    scale_offset: Reals | None = None,
    scale: Reals | None = None,
    offset: Reals | None = None,
) -> Tensor:
    """Resize in the given mode, as MPSGraph's ``resize`` does.

    Follows MPSGraph's documented rules. Source coordinates beyond the edges are clamped. The
    overloads and their keyword arguments are those of :func:`resize_nearest`.

    Args:
        input: The input tensor.
        size: The output lengths of the resized axes. With ``scale`` and ``offset``, one entry for
            each axis of ``input``.
        mode: A :class:`ResizeMode` or its name.

    Returns:
        The resized tensor, with the dtype of ``input``.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: Arguments of different overloads are combined, or an argument has an invalid
            value or length.

    Example:
        >>> x = torch.tensor([[0.0, 4.0]])
        >>> tr.compat.mps.resize(x, (1, 3), mode="bilinear", align_corners=True).tolist()
        [[0.0, 2.0, 4.0]]
    """
    overload = _OverloadArguments(center_result, align_corners, layout, scale_offset, scale, offset)
    return _run_forward(input, size, overload, make_mode_options(mode))


@mark_fx_leaf
def resize_with_gradient(
    gradient: Tensor,
    input: Tensor,
    *,
    mode: ResizeMode | Literal["nearest", "bilinear"],
    center_result: bool | None = None,
    align_corners: bool | None = None,
    layout: Layout | str | None = None,
    scale_offset: Reals | None = None,
    scale: Reals | None = None,
    offset: Reals | None = None,
) -> Tensor:
    """Compute the gradient of :func:`resize` without autograd.

    Pass the keyword arguments of the forward call; :func:`resize_nearest` documents them.

    Args:
        gradient: The gradient with respect to the forward output.
        input: The forward input. Only its shape is used.
        mode: A :class:`ResizeMode` or its name.

    Returns:
        The gradient with respect to ``input``, with its shape.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: ``gradient`` does not match ``input`` on the axes that are not resized, or the
            options are invalid as in the forward function.

    Example:
        >>> gradient, x = torch.tensor([[1.0, 2.0, 3.0, 4.0]]), torch.zeros(1, 2)
        >>> tr.compat.mps.resize_with_gradient(gradient, x, mode="nearest").tolist()
        [[3.0, 7.0]]
    """
    overload = _OverloadArguments(center_result, align_corners, layout, scale_offset, scale, offset)
    return _run_backward(gradient, input, overload, make_mode_options(mode))
