"""The one definition of squared Euclidean distance. Faster kernels only filter for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel


@inline
def squared_distance(a: Array, i: int, b: Array, j: int) -> float:
    """In float64, unfused and in a fixed order, so that every machine gets the same bits.

    Up to 128 columns the order is that of NumPy's `sum`.
    """
    d = a.shape[1]
    left, right = np.int64(i) * d, np.int64(j) * d
    whole = d & -8
    total = 0.0
    if whole:
        sums = simd.splat(0.0, 8)
        for f in range(0, whole, 8):
            x = simd.convert(simd.load(a, left + f, 8), np.float64)
            gaps = x - simd.convert(simd.load(b, right + f, 8), np.float64)
            sums = sums + gaps * gaps
        total = simd.lane_sum(sums)
    for f in range(d & 7):
        x = np.float64(simd.item(a, left + whole + f))
        gap = x - np.float64(simd.item(b, right + whole + f))
        total += gap * gap
    return total


class SquaredChord(NamedTuple):
    """Straight-line distance, or the arc over it when the points are unit vectors."""

    sphere_radius: float = 0.0
    """0 in flat space."""

    @staticmethod
    @inline
    def accumulate(metric: Any, totals: Any, gaps: Any) -> Any:
        return simd.fma(gaps, gaps, totals)

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        return squared_distance(a, i, b, j)

    @staticmethod
    @inline
    def to_distance(metric: Any, value: float) -> float:
        chord = math.sqrt(value)
        if metric.sphere_radius == 0 or chord == np.inf:
            return chord
        return 2 * metric.sphere_radius * math.asin(min(chord / 2, 1.0))

    @staticmethod
    @inline
    def to_surrogate(metric: Any, value: float) -> float:
        if metric.sphere_radius == 0:
            return value * value
        if value >= math.pi * metric.sphere_radius:
            return np.inf
        return (2 * math.sin(value / (2 * metric.sphere_radius))) ** 2


@kernel
def measure_labelled(points: Array, centers: Array, labels: Array, out: Array) -> None:
    """Each row's squared distance to the center that it is labelled with."""
    for i in range(len(points)):
        out[i] = squared_distance(points, i, centers, labels[i])


@kernel
def widen_box(points: Array, low: Array, high: Array) -> None:
    for i in range(len(points)):
        for f in range(points.shape[1]):
            value = np.float64(points[i, f])
            low[f] = value if value < low[f] else low[f]
            high[f] = value if value > high[f] else high[f]


def squared_gaps(points: Array, others: Array) -> Array:
    """From each point to the other of its number, or to the only other."""
    gaps, labels = np.empty(len(points)), np.arange(len(points), dtype=np.int32) % len(others)
    measure_labelled(points, others, labels, gaps)
    return gaps
