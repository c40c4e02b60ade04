"""Cluster sums without rounding error.

Each term is cut into parts that lie on fixed grids, coarse to fine, with room for every row.
Adding and removing such parts is exact, so the sums do not depend on the order of the rows, and
only rows that change cluster need be touched.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.listing import list_differences
from mpiclust.kernels.sums import two_sum

NO_CLUSTER = -1
_MOST_LEVELS = 12


class Sums(NamedTuple):
    """Each cluster's count, weight and sum, with the grids of their levels."""

    counts: Array
    """Rows of positive weight."""
    weights: Array
    """Levels x k x 1. Without levels, the weights are the counts."""
    points: Array
    """Levels x k x (d padded to eights)."""
    weight_grids: Array
    point_grids: Array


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


@inline
def _move_part(rest: float, error: float, grids: Array, sums: Array, gain: int, loss: int) -> None:
    """The same for one term."""
    flat, stride = sums.flat, sums.shape[1] * sums.shape[2]
    for level in range(len(grids)):
        part = (rest + grids[level]) - grids[level]
        rest, error = (rest - part) + error, 0.0
        flat[level * stride + gain] += part
        if loss >= 0:
            flat[level * stride + loss] -= part


@inline
def _move_weight(weights: Array, i: int, gain: int, loss: int, sums: Sums) -> float:
    weight = simd.item(weights, i) if len(weights) else 1.0
    sums.counts[np.uint32(gain)] += weight > 0
    if loss >= 0:
        sums.counts[np.uint32(loss)] -= weight > 0
    _move_part(weight, 0.0, sums.weight_grids, sums.weights, gain, loss)
    return weight


@kernel
def move_rows(
    points: Array, weights: Array, rows: Array, before: Array, after: Array, sums: Sums
) -> None:
    """Moves the listed rows between clusters.

    Empty `weights` mean 1 for every row. A label `before` may be NO_CLUSTER.
    """
    d, width = points.shape[1], sums.points.shape[2]
    for at in range(len(rows)):
        i, ahead = simd.item(rows, at), simd.item(rows, min(at + 1 + 192 // width, len(rows) - 1))
        gain, loss = simd.item(after, i), simd.item(before, i)
        weight = simd.splat(_move_weight(weights, i, gain, loss, sums), 8)
        simd.prefetch(points, ahead * d + d - 1)
        for f in range(0, d, 8):
            simd.prefetch(points, ahead * d + f)
            values = simd.convert(simd.load_first(points, i * d + f, d - f, 8), np.float64)
            terms = values * weight
            error = simd.fma(values, weight, simd.splat(0.0, 8) - terms)
            _move_parts(
                terms, error, sums.point_grids, sums.points, gain * width + f, loss * width + f
            )


@kernel
def move_sparse_rows(
    csr: Any, weights: Array, rows: Array, before: Array, after: Array, sums: Sums
) -> None:
    width = sums.points.shape[2]
    for i in rows:
        weight = _move_weight(weights, i, after[i], before[i], sums)
        for at in range(csr.starts[i], csr.starts[i + 1]):
            value, f = np.float64(csr.values[at]), csr.columns[at]
            gain, loss = after[i] * width + f, before[i] * width + f
            error = _product_error(value, weight)
            _move_part(value * weight, error, sums.point_grids, sums.points, gain, loss)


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
def means_of(counts: Array, weights: Array, sums: Array, d: int) -> tuple[Array, Array]:
    """The means, rounded once so that the mean of equal rows is that row, and the weights."""
    k = len(counts)
    means, sizes = np.empty((k + -(-8 // max(d, 1)), d)), np.empty(k)  # room for a last eight
    for j in range(k):
        weight, weight_error = _sum_levels(weights, j, 1)
        sizes[j] = simd.lane_sum(weight) if len(weights) else counts[j]
        weight, inverse = simd.splat(sizes[j] or 1.0, 8), simd.splat(1 / (sizes[j] or 1.0), 8)
        weight_error = simd.splat(simd.lane_sum(weight_error), 8)
        for f in range(0, d, 8):
            total, error = _sum_levels(sums, j * sums.shape[2] + f, d - f)
            negated = simd.splat(0.0, 8) - total * inverse
            left = simd.fma(negated, weight_error, simd.always_fma(negated, weight, total) + error)
            simd.store(means, j * d + f, left * inverse - negated)
    return means[:k], sizes
