"""Validates and converts basic arguments: tensors, integers, flags and string choices."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, cast

import torch
from torch import SymInt, Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

# Any also covers SymInts, NumPy integers and arrays. Tensors must be integer and on the CPU.
type Ints = int | Sequence[int] | Tensor | Any

# Integers of smaller magnitude fit the ops' int64 arguments and leave spare bits for arithmetic.
TERM_LIMIT = 2**60

# A list has at most one entry per axis, and most PyTorch ops support at most this many axes.
_MAX_ENTRIES = 64


def check_tensor(value: Any, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(value).__name__}")
    if value.is_nested:
        raise TypeError(f"{name} must be a dense tensor, got a nested tensor")


def check_tensors(values: Any, name: str) -> None:
    """Require a list of at least one tensor, all with the same number of axes."""
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"{name} must be a list of tensors, got {type(values).__name__}")
    if not values:
        raise ValueError(f"{name} must contain at least one tensor, got an empty list")
    for k, value in enumerate(values):
        check_tensor(value, f"{name}[{k}]")
        if value.dim() != values[0].dim():
            raise ValueError(
                f"{name} must have equal ranks, got {[v.dim() for v in values[: k + 1]]}"
            )


def check_same_dtype_and_device(tensors: Sequence[Tensor], name: str) -> None:
    """Require one dtype and one device."""
    first = tensors[0]
    for tensor in tensors:
        if tensor.dtype != first.dtype:
            raise TypeError(
                f"{name} must have the same dtype, got {first.dtype} and {tensor.dtype}"
            )
        if tensor.device != first.device:
            raise ValueError(
                f"{name} must be on the same device, got {first.device} and {tensor.device}"
            )


def broadcast_except_dims(
    tensors: Sequence[Tensor], excluded_dims: Sequence[int], name: str
) -> list[Tensor]:
    """Broadcast tensors of equal rank against each other on all axes not in `excluded_dims`."""
    shape, needs_expand = [-1] * tensors[0].dim(), False
    for dim in [dim for dim in range(len(shape)) if dim not in excluded_dims]:
        broadcast_length = tensors[0].size(dim)
        for tensor in tensors[1:]:
            length = tensor.size(dim)
            if length != broadcast_length:
                if length != 1 and broadcast_length != 1:
                    shapes = " and ".join(str(tuple(tensor.shape)) for tensor in tensors)
                    raise ValueError(f"{name} must broadcast on axis {dim}, got shapes {shapes}")
                broadcast_length = shape[dim] = (
                    length if broadcast_length == 1 else broadcast_length
                )
                needs_expand = True
    return [tensor.expand(shape) if needs_expand else tensor for tensor in tensors]


def check_keyword_names(names: Iterable[str], allowed_names: Collection[str]) -> None:
    for name in names:
        if name not in allowed_names:
            raise TypeError(f"keyword must be one of {', '.join(allowed_names)}; got {name}")


def check_no_gradient(tensor: Tensor, name: str) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} gets no gradient, so requires_grad must be False, got "
            f"{name}.requires_grad=True"
        )


def check_shape(tensor: Tensor, shape: Sequence[int], name: str) -> None:
    if tuple(tensor.shape) != tuple(shape):
        raise ValueError(f"{name} must have shape {tuple(shape)}, got {tuple(tensor.shape)}")


def is_sequence(value: Any) -> bool:
    if isinstance(value, (tuple, list, range)):
        return True
    return not isinstance(value, (int, float, SymInt)) and getattr(value, "ndim", 0) > 0


def _check_host_integers(value: Tensor, name: str) -> None:
    if value.is_floating_point() or value.is_complex() or value.dtype == torch.bool:
        raise TypeError(f"{name} must contain integers, got a tensor of {value.dtype}")
    if value.device.type != "cpu":
        raise ValueError(f"{name} must be on the CPU if it is a tensor, got device {value.device}")


def copy_to_cpu(values: Any) -> Any:
    """Copy a tensor of axes or lengths to the CPU. This synchronizes with its GPU."""
    return values.cpu() if isinstance(values, Tensor) else values


def parse_int(value: Any, name: str, saturate: bool = False) -> int:
    if type(value) is not int:
        if isinstance(value, SymInt):
            return value  # type: ignore[return-value]
        if isinstance(value, Tensor):
            _check_host_integers(value, name)
        # MPSGraph passes a scalar as a tensor of shape (1,).
        if isinstance(value, Tensor) and value.shape == (1,):
            value = value[0]
        if isinstance(value, bool) or is_sequence(value) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} takes integers, got {value!r}")
        try:
            # Unlike operator.index(), int() makes torch.jit.trace warn that `value` is constant.
            value = int(value) if isinstance(value, Tensor) else operator.index(value)
        except TypeError:
            raise TypeError(f"{name} takes integers, got {value!r}") from None
    # Skip the range check while compiling: it would add a guard on a symbolic `value`.
    if not is_compiling() and not -TERM_LIMIT < value < TERM_LIMIT:
        if saturate:
            return TERM_LIMIT if value > 0 else -TERM_LIMIT
        raise ValueError(f"{name} must have a magnitude below 2^60, got {value}")
    return value  # type: ignore[no-any-return]


def check_entry_count(values: Any, name: str) -> None:
    """Raise if `values` has more than _MAX_ENTRIES entries, before it is copied or printed."""
    if is_sequence(values) and len(values) > _MAX_ENTRIES:
        raise ValueError(f"{name} must have at most {_MAX_ENTRIES} entries, got {len(values)}")


def parse_ints(values: Any, name: str, saturate: bool = False) -> list[int]:
    """Convert `values` to a list of per-axis integers. A scalar gives a list of length 1."""
    check_entry_count(values, name)
    return parse_unbounded_ints(values, name, saturate)


def parse_unbounded_ints(values: Any, name: str, saturate: bool = False) -> list[int]:
    """parse_ints() without the limit on the number of entries."""
    if isinstance(values, (tuple, list)):
        if not is_compiling():  # Fast path: avoids a parse_int() call per entry.
            for value in values:
                if type(value) is not int or not 0 <= value < TERM_LIMIT:
                    break
            else:
                return list(values)
        return [parse_int(value, name, saturate) for value in values]
    if not is_sequence(values):
        return [parse_int(values, name, saturate)]
    if isinstance(values, Tensor):
        _check_host_integers(values, name)
    return parse_unbounded_ints(
        list(values) if isinstance(values, range) else values.tolist(), name, saturate
    )


def parse_shape(values: Any, name: str) -> list[int]:
    lengths = parse_ints(values, name)
    if any(length < 0 for length in lengths):
        raise ValueError(f"{name} must not be negative, got {values!r}")
    return lengths


def sym_max(a: int, b: int) -> int:
    """Return max(a, b) without adding a guard on symbolic lengths."""
    # Dynamo traces max() symbolically. In torch 2.11 it raises for sym_max() of two constants.
    if is_dynamo_compiling() or (type(a) is int and type(b) is int):
        return max(a, b)
    return cast(int, torch.sym_max(a, b))


def call_with_renamed_errors[T](
    names: Mapping[str, str], function: Callable[..., T], /, *arguments: Any, **keywords: Any
) -> T:
    """Call `function`, and rename the argument in its error messages to the public name.

    Each message, from Python or C++, starts with the name of an argument and a space. `names` maps
    that name to the public name. tests/common/test_error_messages.py checks the results.
    """
    if is_compiling():
        return function(*arguments, **keywords)
    try:
        return function(*arguments, **keywords)
    except (TypeError, ValueError, IndexError) as error:
        name, space, description = str(error).partition(" ")
        if name in names:
            error.args = (names[name] + space + description,)
        raise


def expand_per_axis[T](values: list[T], argument: Any, count: int, name: str) -> list[T]:
    """Return `count` values: repeat a scalar `argument`, or check the length of a sequence."""
    if len(values) == count:
        return values
    if is_sequence(argument):
        raise ValueError(
            f"{name} must have one entry for each of the {count} axes, got {argument!r}"
        )
    return values * count


def parse_bool(value: Any, name: str) -> bool:
    if isinstance(value, bool):
        return value
    if type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")


def lookup_choice[T](value: Any, choices: Mapping[str, T], name: str) -> T:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return choices[value]


def lookup_member(value: Any, members: Mapping[str, int], name: str) -> int:
    """Return the value of an IntEnum member, given the member, its value or its key."""
    if not isinstance(value, int) or isinstance(value, bool):
        return lookup_choice(value, members, name)
    if not 0 <= int(value) < len(members):
        raise ValueError(f"{name} must be one of {', '.join(members)}; got {value!r}")
    return int(value)
