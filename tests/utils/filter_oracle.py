"""Reference for the weighted modes as sparse float64 matrices, independent of the library."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import torch

from utils import oracle

MODES = ["linear", "cubic", "lanczos3", "lanczos4", "lanczos5", "area", "box", "hamming"]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
HALF = Fraction(1, 2)


class Matrix(NamedTuple):
    """An m x n matrix in COO format. `outside` marks the rows that get the fill value."""

    n: int
    m: int
    rows: torch.Tensor
    columns: torch.Tensor
    weights: torch.Tensor
    outside: torch.Tensor

    def to_dense(self):
        zeros = torch.zeros(self.m, self.n, dtype=torch.float64)
        return zeros.index_put((self.rows, self.columns), self.weights)


def _evaluate_filter(mode, t, a):
    if mode == "linear":
        return 1 - t
    if mode == "cubic":
        a = Fraction(a)
        return (a + 2) * t**3 - (a + 3) * t**2 + 1 if t < 1 else a * (t - 1) * (t - 2) ** 2
    if t.denominator == 1:
        return int(t == 0)
    if mode == "hamming":  # With Pillow's float32 coefficients.
        a0, a1 = torch.tensor([0.54, 0.46]).tolist()
        return math.sin(math.pi * t) / (math.pi * t) * (a0 + a1 * math.cos(math.pi * t)) / (a0 + a1)
    angle, radius = math.pi * t, int(mode[-1])
    return radius * math.sin(angle) * math.sin(angle / radius) / angle**2


def _compute_taps(mode, x, step, antialias, a):
    if mode == "area":  # Source j covers [j - 1/2, j + 1/2).
        low, high = x - (step or 1) * HALF, x + (step or 1) * HALF
        source_range = range(math.floor(low + HALF), math.ceil(high + HALF))
        return {j: min(high, j + HALF) - max(low, j - HALF) for j in source_range}
    width = max(step, 1) if antialias else 1
    if mode == "box":
        return dict.fromkeys(
            range(math.floor(x - width * HALF) + 1, math.floor(x + width * HALF) + 1), 1
        )
    support = width * ({"linear": 1, "hamming": 1, "cubic": 2}.get(mode) or int(mode[-1]))
    source_range = range(math.floor(x - support) + 1, math.ceil(x + support))
    return {j: _evaluate_filter(mode, abs(j - x) / width, a) for j in source_range}


def _resolve_edge(j, n, edge):
    if edge == "periodic":
        return j % n
    if edge == "symmetric":
        return min(j % (2 * n), (-1 - j) % (2 * n))
    if edge == "reflect" and n > 1:
        return min(j % (2 * n - 2), -j % (2 * n - 2))
    return min(max(j, 0), n - 1)


def compute_rows(
    n,
    m,
    mode="linear",
    antialias=False,
    edge="clamp",
    fill=None,
    cubic_coefficient=-0.75,
    **transform_options,
):
    """Returns each output's weights by source, exact except for Lanczos. A filled row is empty."""
    xs = oracle.compute_coordinates(n, m, range(m + 1), **transform_options)
    step = 0 if transform_options.get("align_corners") and m == 1 else abs(xs[1] - xs[0])
    outside = [fill is not None and not -HALF <= x < n - HALF for x in xs[:m]]
    rows = []
    for i, x in enumerate(xs[:m]):
        row = defaultdict(int)
        for j, weight in (
            {} if outside[i] else _compute_taps(mode, x, step, antialias, cubic_coefficient)
        ).items():
            if edge != "renormalize" or 0 <= j < n:
                row[_resolve_edge(j, n, edge)] += weight
        if sum(row.values()) == 0 and not outside[i]:
            row = {0 if 2 * x < n - 1 else n - 1: 1}
        weight_sum = sum(row.values()) * Fraction(1)
        rows.append({j: weight / weight_sum for j, weight in row.items() if weight != 0})
    return rows


def make_matrix(n, m, *arguments, **options):
    """Takes the arguments of compute_rows()."""
    exact_rows = compute_rows(n, m, *arguments, **options)
    outside = [not row for row in exact_rows]
    entries = [(i, j, float(w)) for i, row in enumerate(exact_rows) for j, w in row.items()]
    rows, columns, weights = torch.tensor(entries, dtype=torch.float64).reshape(-1, 3).T
    return Matrix(n, m, rows.long(), columns.long(), weights, torch.tensor(outside))


def apply_matrices(tensor, matrices, transposed=False, fill=None):
    """`matrices` maps each axis to its Matrix. Returns float64 or complex128 on the CPU."""
    result = tensor.detach().cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)
    for dim, w in matrices.items():
        source_indices, target_indices, length = (
            (w.rows, w.columns, w.n) if transposed else (w.columns, w.rows, w.m)
        )
        terms = result.movedim(dim, -1)[..., source_indices] * w.weights
        result = (
            terms.new_zeros(*terms.shape[:-1], length)
            .index_add_(-1, target_indices, terms)
            .movedim(-1, dim)
        )
    for dim, w in matrices.items() if fill is not None and not transposed else ():
        result.movedim(dim, -1)[..., w.outside] = fill
    return result


def assert_close(actual, tensor, matrices, transposed=False, fill=None, context=None):
    """Asserts that `actual` is within the error bound in docs/modes.md."""
    expected = apply_matrices(tensor, matrices, transposed, fill)
    assert actual.shape == expected.shape, context
    assert actual.dtype == tensor.dtype, context
    magnitudes = {dim: w._replace(weights=w.weights.abs()) for dim, w in matrices.items()}
    finfo = torch.finfo(actual.dtype)
    summation_error = 2**-40 if finfo.bits == 64 else 2**-18
    max_magnitude = float(tensor.abs().max()) if tensor.numel() else 0
    bound = summation_error * (
        apply_matrices(tensor.abs(), magnitudes, transposed) + max_magnitude / 64
    )
    bound += finfo.eps / 2 * (expected.abs() + finfo.tiny)
    errors = (actual.detach().cpu() - expected).abs()
    assert (errors <= bound).all(), (
        context,
        float(errors.max()),
        (~(errors <= bound)).nonzero()[:4].tolist(),
    )
