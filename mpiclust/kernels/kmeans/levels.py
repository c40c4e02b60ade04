"""Cluster sums without rounding error.

Each term is cut into parts that lie on fixed grids, coarse to fine, with room for every row.
Adding and removing such parts is exact, so the sums do not depend on the order of the rows, and
only rows that change cluster need be touched.
"""

import math
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.listing import list_differences
from mpiclust.kernels.sums import two_sum

NO_CLUSTER = -1
_MOST_LEVELS = 12


def grids_for(largest: float, smallest: float, bits: int, n_terms: int) -> Array:
    """For each level, the number whose addition rounds a value to that level's grid.

    The terms have magnitudes from `smallest` to `largest` (or are 0), and `bits` of precision.
    """
    step = 51 - n_terms.bit_length()
    top = math.frexp(largest)[1]
    needed = top - math.frexp(min(smallest, largest))[1] + bits
    levels = np.arange(1, min(-(-needed // step), _MOST_LEVELS) + 1)
    return np.ldexp(1.5, np.maximum(top + 52 - step * levels, -1022))


@kernel
def magnitudes(values: Array) -> tuple[float, float]:
    """The largest absolute value, and the smallest but for 0."""
    zero = largest = simd.splat(values.dtype.type(0), 16)
    smallest = simd.splat(values.dtype.type(np.inf), 16)
    for i in range(0, len(values), 16):
        size = simd.absolute(simd.load_first(values, i, min(len(values) - i, 16), 16))
        largest = simd.maximum(largest, size)
        smallest = simd.where_less(zero, size, simd.minimum(smallest, size), smallest)
    return float(simd.lane_max(largest)), float(simd.lane_min(smallest))


@kernel
def changed_rows(before: Array, after: Array) -> Array:
    changed = np.empty(len(after) + 8, np.int32)
    return changed[: list_differences(before, after, changed)]


@inline
def _move_parts(rest: Any, error: Any, grids: Array, sums: Array, gain: int, loss: int) -> None:
    """Eight terms and their rounding errors, to offset `gain` and from `loss` in each level."""
    stride = sums.shape[1] * sums.shape[2]
    for level in range(len(grids)):
        grid = simd.splat(grids[level], 8)
        part = (rest + grid) - grid
        rest, error = (rest - part) + error, simd.splat(0.0, 8)
        at = level * stride
        simd.store(sums, at + gain, simd.load(sums, at + gain, 8) + part)
        if loss >= 0:
            simd.store(sums, at + loss, simd.load(sums, at + loss, 8) - part)


@kernel
def move_rows(
    points: Array,
    weights: Array,
    rows: Array,
    before: Array,
    after: Array,
    grids: Array,
    sums: Array,
) -> None:
    """Moves the listed rows between clusters. `sums` is levels x k x (d padded to eights).

    Empty `weights` mean 1 for every row. A label `before` may be NO_CLUSTER.
    """
    d, width = points.shape[1], sums.shape[2]
    for at in range(len(rows)):
        ahead = simd.item(rows, min(at + 12, len(rows) - 1)) * d
        for f in range(0, min(d, 128) + 15, 16):
            simd.prefetch(points, ahead + min(f, d - 1))
        i = simd.item(rows, at)
        weight = simd.splat(simd.item(weights, i) if len(weights) else 1.0, 8)
        gain, loss = simd.item(after, i) * width, simd.item(before, i) * width
        for f in range(0, d, 8):
            values = simd.convert(simd.load_first(points, i * d + f, d - f, 8), np.float64)
            terms = values * weight
            error = simd.fma(values, weight, simd.splat(0.0, 8) - terms)
            _move_parts(terms, error, grids, sums, gain + f, loss + f)


@kernel
def move_sparse_rows(
    csr: Any, weights: Array, rows: Array, before: Array, after: Array, grids: Array, sums: Array
) -> None:
    for i in rows:
        weight = weights[i] if len(weights) else 1.0
        for at in range(csr.starts[i], csr.starts[i + 1]):
            rest, f = csr.values[at] * weight, csr.columns[at]
            error = _product_error(np.float64(csr.values[at]), weight)
            for level in range(len(grids)):
                part = (rest + grids[level]) - grids[level]
                rest, error = (rest - part) + error, 0.0
                sums[level, after[i], f] += part
                if before[i] != NO_CLUSTER:
                    sums[level, before[i], f] -= part


@kernel
def move_counts(weights: Array, rows: Array, before: Array, after: Array, counts: Array) -> None:
    for i in rows:
        present = len(weights) == 0 or weights[i] > 0
        counts[after[i]] += present
        if before[i] != NO_CLUSTER:
            counts[before[i]] -= present


@inline
def _product_error(a: Any, b: float) -> float:
    """a * b less its rounded value."""
    return simd.lane_sum(simd.fma(simd.splat(a, 1), simd.splat(b, 1), simd.splat(-(a * b), 1)))


@inline
def _sum_levels(parts: Array, at: int, count: int) -> tuple[Any, Any]:
    """Up to eight sums, from the offset `at` in each level, and their rounding errors."""
    total = error = simd.splat(0.0, 8)
    for level in range(len(parts)):
        part = simd.load_first(parts, level * parts.shape[1] * parts.shape[2] + at, count, 8)
        total, error = two_sum(total, error, part)
    return total, error


@kernel
def quotients(sums: Array, weights: Array, means: Array) -> None:
    """Sums over weights, both in levels, rounded once: the mean of equal rows is that row.

    `means` is flat, with room for eight more.
    """
    k, d = sums.shape[1], (len(means) - 8) // sums.shape[1]
    for j in range(k):
        weight, weight_error = _sum_levels(weights, j * weights.shape[2], 1)
        weight = simd.splat(simd.lane_sum(weight) or 1.0, 8)
        weight_error = simd.splat(simd.lane_sum(weight_error), 8)
        inverse = simd.splat(1 / simd.lane_max(weight), 8)
        for f in range(0, d, 8):
            total, error = _sum_levels(sums, j * sums.shape[2] + f, d - f)
            negated = simd.splat(0.0, 8) - total * inverse
            left = simd.fma(negated, weight_error, simd.always_fma(negated, weight, total) + error)
            simd.store(means, j * d + f, left * inverse - negated)
