"""nan_policy="omit": a resample of the other values, divided by the sum of their weights."""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def resample_omitting_nan(
    resample: Callable[[Tensor], Tensor], values: Tensor, is_nan: Tensor
) -> Tensor:
    """Return resample(values) without the taps in `is_nan`, at which `values` must be 0.

    An output without any other tap is NaN, and passes no gradient back.
    """
    weight_sums = resample((~is_nan).to(values.real.dtype))
    is_empty = weight_sums == 0
    return torch.where(is_empty, math.nan, resample(values) / torch.where(is_empty, 1, weight_sums))
