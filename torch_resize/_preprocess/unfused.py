"""Computes preprocess() with separate ops, for gradients and for what its kernels lack."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_resize._core import specs
from torch_resize._core.options import Options, make_op_args
from torch_resize._core.torch_compat import evaluate_at_trace_time
from torch_resize._core.tracing import specialize_scalar
from torch_resize._native import extension
from torch_resize._preprocess.options import Fitting, Settings
from torch_resize._resize.calls import call_forward_op, run_forward
from torch_resize._resize.composite import view_as_signed
from torch_resize._resize.crop import crop_and_resize


@evaluate_at_trace_time
def _fit_image(height: int, width: int, rows: int, columns: int, *options: Any) -> Any:
    """Return the (start, length) of the resized rows and columns in the result."""
    return tuple(map(tuple, extension.fit_image((height, width), (rows, columns), *options)))


def _resize_window(
    batch: Tensor, options: Options, lengths: list[int], outputs: list[slice]
) -> Tensor:
    """Return the `outputs` of each axis of a resize to `lengths`."""
    if options.convention is not None:  # A convention has no offset.
        return run_forward(options, batch, lengths, None)[:, :, *outputs]
    args = make_op_args(options, batch, [window.stop - window.start for window in outputs])
    rules = list(args.rules)
    for a, (m, window) in enumerate(zip(lengths, outputs, strict=True)):
        n, start = specialize_scalar(batch.size(2 + a)), a * len(rules) // 2
        spec = specs.make_exact_spec("offset", 0, (m, n), (m - n - 2 * n * window.start, 2 * n))
        rules[start : start + len(spec)] = list(spec)
    return call_forward_op(options, args._replace(rules=rules), batch, None)


def _make_channel_tensor(values: Sequence[Any], dtype: torch.dtype, device: torch.device) -> Tensor:
    # Unlike torch.tensor(), this copies nothing from the host, so a CUDA graph can capture it.
    return torch.stack([torch.full((1, 1), value, dtype=dtype, device=device) for value in values])


def _fit_batch(batch: Tensor, fitting: Fitting) -> Any:
    lengths = [specialize_scalar(length) for length in (*batch.shape[2:], *fitting.size)]
    return _fit_image(*lengths, *fitting[1:])


def _resize_batch(batch: Tensor, settings: Settings, fill: Tensor) -> Tensor:
    size, options = list(settings.fitting.size), settings.resize_options
    if settings.fitting.fit == "stretch":
        return run_forward(options, batch, size, None).to(fill.dtype)
    fitted = _fit_batch(batch, settings.fitting)
    # The outputs of each axis that lie in the result, and their indices there.
    outputs = [
        slice(max(-start, 0), min(m, size[a] - start)) for a, (start, m) in enumerate(fitted)
    ]
    targets = [slice(max(start, 0), start + outputs[a].stop) for a, (start, _) in enumerate(fitted)]
    resized = _resize_window(batch, options, [m for _, m in fitted], outputs).to(fill.dtype)
    if list(resized.shape[2:]) == size:
        return resized
    # new_empty() is batched under vmap, and ONNX export does not broadcast the source of copy_().
    shape = [*batch.shape[:2], *size]
    padded = resized.new_empty(shape).copy_(fill.expand(shape))
    padded[:, :, *targets] = resized
    return padded


def _crop_batch(batch: Tensor, boxes: Tensor, settings: Settings, fill: Tensor) -> Tensor:
    size, options = settings.fitting.size, settings.resize_options
    crops = crop_and_resize(
        batch,
        boxes,
        size,
        mode=options.mode,
        antialias=options.antialias,
        convention=options.convention,
    ).to(fill.dtype)
    is_inside = batch.new_ones((), dtype=torch.bool).expand_as(batch[:, :1])
    is_inside = crop_and_resize(is_inside, boxes, size, mode="nearest", fill=False)
    result = torch.where(is_inside, view_as_signed(crops), view_as_signed(fill))
    return result if result.dtype == fill.dtype else result.view(fill.dtype)


def preprocess_unfused(
    batches: Sequence[Tensor], boxes: Tensor | None, settings: Settings
) -> Tensor:
    """Return the result for `batches`: one tensor [N, C, H, W], or several with N = 1."""
    image_dtype, device, options = batches[0].dtype, batches[0].device, settings.resize_options
    is_normalized, dtype = settings.dtype.is_floating_point, image_dtype
    if is_normalized:
        dtype = torch.float64 if torch.float64 in (settings.dtype, image_dtype) else torch.float32
    is_rounded = options.convention is not None and not image_dtype.is_floating_point
    if options.mode != "nearest" and not is_rounded:
        batches = [batch.to(dtype) for batch in batches]
    fill = _make_channel_tensor(settings.fill, dtype, device)
    if boxes is None:
        parts = [_resize_batch(batch, settings, fill) for batch in batches]
    else:
        pairs = zip(batches, boxes.split(1) if len(batches) > 1 else [boxes], strict=True)
        parts = [_crop_batch(batch, batch_boxes, settings, fill) for batch, batch_boxes in pairs]
    result = torch.cat(parts) if len(parts) > 1 else parts[0]
    if settings.reverse_channels:
        result = torch.cat(result.split(1, 1)[::-1], 1)  # flip() lacks uint16.
    if is_normalized:
        if not image_dtype.is_floating_point and image_dtype != torch.bool:
            # CUDA would multiply by the reciprocal of a Python number.
            max_value = float(torch.iinfo(image_dtype).max)
            result = result / _make_channel_tensor([max_value], dtype, device)
        mean, std = (_make_channel_tensor(v, dtype, device) for v in (settings.mean, settings.std))
        result = (result - mean) / std
    result = result.to(settings.dtype)
    if settings.channels_last:  # vmap does not support memory_format=torch.channels_last.
        return result.movedim(1, 3).contiguous().movedim(3, 1)
    return result.contiguous()


def locate_images_unfused(batches: Sequence[Tensor], has_boxes: bool, fitting: Fitting) -> Tensor:
    """Return the result of the op locate_images, which ONNX lacks."""
    parts = []
    for batch in batches:
        rows, columns = (
            [(0, n) for n in batch.shape[2:]] if has_boxes else _fit_batch(batch, fitting)
        )
        edges = _make_channel_tensor(
            [columns[0], rows[0], sum(columns), sum(rows)], torch.float32, batch.device
        )
        parts.append(edges.view(1, 4).expand(batch.size(0), 4))
    return torch.cat(parts)
