"""Distances that combine one difference a column. `tiles` measures many of them at once."""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.distance import accumulate, unchanged
from mpiclust.kernels.simd import TILE


@inline
def _lane_totals(metric: Any, a: Array, i: int, b: Array, j: int) -> Any:
    """In float64 and in a fixed order, so that every machine gets the same bits."""
    d = a.shape[1]
    left, right = np.int64(i) * d, np.int64(j) * d
    whole = d & -8
    totals = simd.splat(0.0, 8)
    for f in range(0, whole, 8):
        x = simd.convert(simd.load(a, left + f, 8), np.float64)
        c = simd.convert(simd.load(b, right + f, 8), np.float64)
        totals = accumulate(metric, totals, x - c)
    if d & 7:
        x = simd.convert(simd.load_first(a, left + whole, d & 7, 8), np.float64)
        c = simd.convert(simd.load_first(b, right + whole, d & 7, 8), np.float64)
        totals = accumulate(metric, totals, x - c)
    return totals


class SumOfGaps(NamedTuple):
    to_distance = to_surrogate = staticmethod(unchanged)  # type: ignore[misc]

    @staticmethod
    @inline
    def accumulate(metric: Any, totals: Any, gaps: Any) -> Any:
        return totals + simd.absolute(gaps)

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        return simd.lane_sum(_lane_totals(metric, a, i, b, j))


class LargestGap(NamedTuple):
    to_distance = to_surrogate = staticmethod(unchanged)  # type: ignore[misc]

    @staticmethod
    @inline
    def accumulate(metric: Any, totals: Any, gaps: Any) -> Any:
        return simd.maximum(totals, simd.absolute(gaps))

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        return simd.lane_max(_lane_totals(metric, a, i, b, j))


class ShareOfMismatches(NamedTuple):
    """Its tiles are float32 and count mismatches, which `surrogate` divides by the columns."""

    to_distance = to_surrogate = staticmethod(unchanged)  # type: ignore[misc]

    @staticmethod
    @inline
    def accumulate(metric: Any, totals: Any, gaps: Any) -> Any:
        zero, one = simd.splat(np.float32(0), TILE), simd.splat(np.float32(1), TILE)
        return totals + simd.where_less(zero, simd.absolute(gaps), one, zero)

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        d = a.shape[1]
        left, right = np.int64(i) * d, np.int64(j) * d
        count = np.int32(0)
        for f in range(d):
            count = np.int32(count + (simd.item(a, left + f) != simd.item(b, right + f)))
        return count / d
