"""k-center with outliers (Charikar, Khuller, Mount and Narasimhan 2001), for weighted points.

With the wider balls of Ceccarello, Pietracaprina and Pucci (2019) it is their OutliersCluster:
on a coreset of radius rho, the radius on all rows is at most 3 times the optimum plus 5 rho.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclust import interrupts
from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.metrics.base import Metric
from mpiclust.sequential.kcenter.gonzalez import complete
from mpiclust.sequential.kcenter.guessing import ROUNDING, Certified, search_guesses
from mpiclust.sequential.objective import surrogates_to, trimmed_maximum
from mpiclust.threads import thread_map

_TABLE_SIZE = 2**17
_TINY = 1e-100


class BallSizes(NamedTuple):
    """Radii, as multiples of the guess."""

    inner: float = 1
    outer: float = 3
    padded: bool = True
    """Adds 2 and 4 times the coreset's radius, which any coreset's guarantee needs."""


def charikar(
    coreset: Coreset,
    metric: Metric,
    k: int,
    z: float,
    balls: BallSizes = BallSizes(),  # noqa: B008
    precision: float = 0.02,
    threads: int = 1,
    ceilings: Array | None = None,
) -> Certified:
    """Up to k centers, and a lower bound for the rows that the coreset stands for.

    `ceilings` are the distances to fixed centers.
    """
    fixed = np.full(len(coreset), np.inf) if ceilings is None else ceilings
    rho = coreset.radius if balls.padded else 0.0
    bounds = np.full(len(coreset), coreset.weights.sum())

    def outer(guess: float) -> float:
        return balls.outer * guess + 4 * rho

    def attempt(guess: float) -> Array | None:
        inner = balls.inner * guess + 2 * rho
        needy = replace(coreset, weights=coreset.weights * (fixed > outer(guess) * ROUNDING))
        own = bounds.copy()
        centers, uncovered = greedy_cover(needy, metric, k, inner, outer(guess), threads, own)
        if uncovered > z:
            return None
        if ceilings is None:  # all later guesses are smaller, and so are their balls
            bounds[:] = own
        return centers

    def radius_with_fixed(centers: Array) -> float:
        surrogates = surrogates_to(coreset.points, metric, coreset.points[centers])
        distances = np.minimum(metric.to_distance(surrogates), fixed)
        return trimmed_maximum(distances, coreset.weights, z)

    centers, bound = search_guesses(
        attempt,
        radius_of=radius_with_fixed,
        # A coreset's ratio allows for the precision; that of all rows does not.
        promised=lambda guess: np.inf if coreset.radius else outer(guess),
        sufficient=radius_with_fixed(np.array([coreset.weights.argmax()])) or _TINY,
        close_enough=lambda low, high: high - low <= precision * (low + rho),
    )
    return Certified(complete(coreset, metric, centers, k, z), bound)


def greedy_cover(
    coreset: Coreset,
    metric: Metric,
    k: int,
    inner: float,
    outer: float,
    threads: int = 1,
    bounds: Array | None = None,
) -> tuple[Array, float]:
    """Up to k times, takes the inner ball with most uncovered weight and covers its outer ball.

    Returns the centers and the weight left uncovered. A ball only loses weight, so it is weighed
    again only while it may be the heaviest. `bounds` are at least the weight in each inner ball,
    and are tightened in place.
    """
    points, uncovered = coreset.points, np.flatnonzero(coreset.weights)
    gains = np.full(len(points), coreset.weights.sum()) if bounds is None else bounds
    emptied = metric.to_surrogate(outer - inner) / ROUNDING if metric.obeys_triangle else -1
    scales = _Scales(coreset, metric, threads)
    # Inner balls are estimated, and err on the wide side. The outer ones allow for that.
    blur = ROUNDING + 2 * scales.estimates.tolerance
    inner, outer = metric.to_surrogate([inner, outer]) * [blur, blur**4]
    centers: list[int] = []
    while len(uncovered) and len(centers) < k:
        scales.keep(uncovered)
        centers.append(_heaviest(gains, lambda some: scales.weigh(some, inner)))
        surrogates = metric.pairwise(points[centers[-1:]], points)[0]
        surrogates[centers[-1]] = 0
        uncovered = uncovered[surrogates[uncovered] > outer]
        gains = np.where(surrogates <= emptied, 0, gains)
    return np.array(centers, np.int64), float(coreset.weights[uncovered].sum())


def _heaviest(bounds: Array, weigh: Callable[[Array], Array]) -> int:
    """The first position of the greatest weight. The bounds of those weighed become exact."""
    is_exact, best, count = np.zeros(len(bounds), bool), 0.0, 4
    some = np.array([bounds.argmax()])
    while True:
        bounds[some], is_exact[some] = weigh(some), True
        if is_exact[first := int(bounds.argmax())]:
            return first
        best, count = max(best, bounds[some].max()), 4 * count
        some = np.flatnonzero((bounds >= best) > is_exact)
        if len(some) > count:
            rivals = bounds[some]
            some = some[rivals >= np.partition(rivals, -count)[-count]][: 2 * count]


class _Scales:
    """Weighs balls, by measuring little more than the points that still count."""

    def __init__(self, coreset: Coreset, metric: Metric, threads: int) -> None:
        self._coreset, self._metric, self._threads = coreset, metric, threads
        self._measured, self.estimates = np.arange(len(coreset)), metric.estimates(coreset.points)

    def keep(self, counted: Array) -> None:
        points, weights = self._coreset.points, np.zeros(len(self._coreset))
        if 4 * len(counted) < 3 * len(self._measured) - 64:
            # Estimates are scaled to their largest value, and no center may exceed that.
            self._measured = np.union1d(counted, self._with_largest_value)
            self.estimates = self._metric.estimates(points[self._measured])
        weights[counted] = self._coreset.weights[counted]
        self._weights = weights[self._measured]

    def weigh(self, centers: Array, limit: float) -> Array:
        totals, points = np.empty(len(centers)), self._coreset.points
        step = 8 * (_TABLE_SIZE // (8 * len(self._weights)) + 1)

        def weigh_some(start: int) -> None:
            interrupts.allow()
            some = slice(start, start + step)
            table = self.estimates.to(points[centers[some]])
            _weigh_within(table, limit, self._weights, totals[some])

        thread_map(weigh_some, range(0, len(centers), step), self._threads)
        return totals

    @cached_property
    def _with_largest_value(self) -> int:
        return int(np.abs(self._coreset.points).max(axis=1).argmax())


@kernel
def _weigh_within(table: Array, limit: float, weights: Array, totals: Array) -> None:
    """In a fixed order, so that every machine gets the same sums."""
    whole, none, limits = len(weights) & -16, simd.splat(0.0, 16), simd.splat(limit, 16)
    for row in range(len(totals)):
        sums = none
        for i in range(0, whole, 16):
            values = simd.load(table, row * table.shape[1] + i, 16)
            sums = sums + simd.where_less(limits, values, none, simd.load(weights, i, 16))
        totals[row] = simd.lane_sum(sums)
        for i in range(whole, len(weights)):
            totals[row] += weights[i] if table[row, i] <= limit else 0.0
