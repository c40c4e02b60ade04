"""k-center with outliers (Charikar, Khuller, Mount and Narasimhan 2001), for weighted points.

With the wider balls of Ceccarello, Pietracaprina and Pucci (2019) it is their OutliersCluster:
on a coreset of radius rho, the radius on all rows is at most 3 times the optimum plus 5 rho.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mpiclust import interrupts
from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels.compiler import kernel
from mpiclust.metrics.base import Metric
from mpiclust.sequential.kcenter.gonzalez import complete, surrogates_to, trimmed_maximum
from mpiclust.sequential.kcenter.guessing import ROUNDING, Certified, search_guesses
from mpiclust.threads import thread_map

_TABLE_SIZE, _MOST_PARTS = 2**16, 32
_TINY = 1e-100


class Balls(NamedTuple):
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
    balls: Balls = Balls(),  # noqa: B008
    precision: float = 0.02,
    threads: int = 1,
    ceilings: Array | None = None,
) -> Certified:
    """Up to k centers, and a lower bound for the rows that the coreset stands for.

    `ceilings` are the distances to fixed centers.
    """
    fixed = np.full(len(coreset), np.inf) if ceilings is None else ceilings
    rho = coreset.radius if balls.padded else 0.0

    def outer(guess: float) -> float:
        return balls.outer * guess + 4 * rho

    def attempt(guess: float) -> Array | None:
        inner = balls.inner * guess + 2 * rho
        needy = replace(coreset, weights=coreset.weights * (fixed > outer(guess) * ROUNDING))
        centers, uncovered = greedy_cover(needy, metric, k, inner, outer(guess), threads)
        return centers if uncovered <= z else None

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
    coreset: Coreset, metric: Metric, k: int, inner: float, outer: float, threads: int = 1
) -> tuple[Array, float]:
    """Up to k times, takes the inner ball with most uncovered weight and covers its outer ball.

    Returns the centers and the weight left uncovered. Each pair is measured at most twice.
    """
    points, weights = coreset.points, coreset.weights
    # Inner balls are estimated, and err on the wide side. The outer ones allow for that.
    estimates = metric.estimates(points)
    blur = ROUNDING + 2 * estimates.tolerance
    inner, outer = metric.to_surrogate([inner, outer]) * [blur, blur**4]

    def weigh(members: Array) -> Array:
        totals, step = np.zeros(len(points)), 8 * (_TABLE_SIZE // (8 * len(points)) + 1)
        for at in range(0, len(members), step):
            interrupts.allow()
            some = members[at : at + step]
            _add_weight_within(estimates.to(points[some]), inner, weights[some], totals)
        return totals

    def weight_in_balls(members: Array) -> Array:
        parts = np.array_split(members, min(len(members) // 256 + 1, _MOST_PARTS))
        return np.sum(thread_map(weigh, parts, threads), axis=0)

    uncovered = np.flatnonzero(weights)
    gains, fresh_best = weight_in_balls(uncovered), 0.0
    centers: list[int] = []
    while len(uncovered):
        centers.append(int(gains.argmax()))
        fresh_best = max(fresh_best, gains[centers[-1]])
        reached = metric.pairwise(points[centers[-1:]], points[uncovered])[0] <= outer
        reached |= uncovered == centers[-1]
        covered, uncovered = uncovered[reached], uncovered[~reached]
        if len(centers) == k:
            break
        # Subtracting is cheaper while most points remain, until rounding would show.
        if len(covered) < len(uncovered):
            gains -= weight_in_balls(covered)
        if len(covered) >= len(uncovered) or gains.max() < 1e-9 * fresh_best:
            gains, fresh_best = weight_in_balls(uncovered), 0.0
    return np.array(centers, np.int64), float(weights[uncovered].sum())


@kernel
def _add_weight_within(table: Array, limit: float, weights: Array, totals: Array) -> None:
    for member in range(len(weights)):
        weight = weights[member]
        for i in range(len(totals)):
            totals[i] += weight if table[member, i] <= limit else 0.0
