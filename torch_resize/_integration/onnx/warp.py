"""Rewrites the warp op to ONNX's GridSample."""

from typing import Any

import torch
from torch import Tensor

from torch_resize._core.ops import get_accumulation_dtype
from torch_resize._warp.calls import WarpArgs
from torch_resize._warp.coordinates import make_index_grid, normalize_grid

_PADDING_MODES = {
    "constant": "zeros",
    "clamp_to_edge": "border",
    "reflect": "reflection",
    "symmetric": "reflection",
}
_OPSET = 20  # The first opset with 3-D sampling and these mode names.


def _make_normalized_grid(input: Tensor, grid: Tensor, args: WarpArgs) -> tuple[Tensor, bool]:
    """Return GridSample's grid and its `align_corners`."""
    if args.coordinates.startswith("normalized"):
        return grid, args.coordinates == "normalized_corners"
    if args.coordinates == "displacement":
        grid = grid + make_index_grid(args.size, grid)
    elif args.coordinates == "affine":
        points = make_index_grid(args.size, grid).flatten(0, -2)
        grid = (points @ grid[..., :-1].mT + grid[:, None, :, -1]).unflatten(1, args.size)
    align_corners = args.padding == "reflect"
    return normalize_grid(grid, input.shape[2:], align_corners), align_corners


def export_warp(input: Tensor, grid: Tensor, fill: Tensor | None, *options: Any) -> Tensor:
    args = WarpArgs(*options)
    dtype = get_accumulation_dtype(input)
    grid, align_corners = _make_normalized_grid(input, grid.to(dtype), args)
    if args.padding in ("periodic", "symmetric" if align_corners else "reflect"):
        raise NotImplementedError(
            f"ONNX's GridSample has no {args.padding} padding with align_corners={align_corners}"
        )

    def sample_tensor(data: Tensor) -> Tensor:
        attributes: dict[str, Any] = {
            "mode": args.mode,
            "padding_mode": _PADDING_MODES[args.padding],
            "align_corners": int(align_corners),
        }
        shape = [*data.shape[:2], *args.size]
        return torch.onnx.ops.symbolic(
            "GridSample", (data, grid), attributes, dtype=dtype, shape=shape, version=_OPSET
        ).to(input.device)

    data = input.to(dtype)
    result = sample_tensor(data)
    if fill is not None:
        fill_weight = 1 - sample_tensor(torch.ones_like(data[:, :1]))
        result = result + fill_weight * fill.to(dtype).reshape(-1, *[1] * len(args.size))
    if input.dtype == torch.uint8:
        result = result.round().clamp(0, 255)
    return result.to(input.dtype)
