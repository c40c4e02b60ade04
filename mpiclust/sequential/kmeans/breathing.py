"""k-means on a coreset, after Fritzke's breathing k-means (2020).

Grow from one center to k by splitting clusters. Then breathe: split some more, let Lloyd settle,
merge as many of the cheapest pairs, and keep the outcome if it costs less.
"""

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array
from mpiclust.kernels.kmeans import breaths as kernels
from mpiclust.kernels.kmeans.seeding import accept_proposals, proposal_count
from mpiclust.sequential.kmeans.distinct import Distinct
from mpiclust.sequential.kmeans.instance import Clustering, Instance

_GROWTH = 0.6
"""The share of the clusters that each round of growing splits."""
_MOST_BREATHS, _MOST_STALLS = 40, 3
_LARGE_GAIN, _ROUNDING = 0.01, 1e-6
"""Shares of the cost."""
_BRIEFLY, _FULLY = 4, 30
"""Iterations of Lloyd."""
_FEW_BREATHS = 6
"""A job that affords more of them also affords twice the iterations, and more failures."""


def solve_kmeans(
    coreset: Distinct,
    k: int,
    rng: np.random.Generator,
    z: float = 0,
    breaths: int = 24,
    least_gain: float = 0,
) -> Array:
    """Up to k float64 centers, fewer only at cost 0. The farthest weight `z` is left out.

    Breaths that gain much do not count among the `breaths`. Breathing stops early once three
    together gain less than the share `least_gain`.
    """
    if len(coreset.order) <= k:
        return coreset.points[coreset.order].astype(np.float64)
    iterations = _BRIEFLY * (1 + (breaths > _FEW_BREATHS))
    for dtype in (np.float32, np.float64):
        instance = Instance(coreset, z, dtype)
        best = _grown(instance, k, iterations, rng)
        if len(best.clusters.means) < k:
            continue
        best = _breathed(instance, best, breaths if k > 1 else 0, iterations, least_gain, rng)
        best = instance.polished(best) or _settled(instance, best, _FULLY)
        if instance.resolves(best):
            break
    # k-means++ all but never wins, but it is the one with a guarantee.
    picks, cost = _plus_plus(instance, k, rng)
    means = best.clusters.means if best.cost else best.clusters.means[best.clusters.counts > 0]
    return instance.restore(instance.points[picks] if cost < best.cost else means)


def _plus_plus(instance: Instance, k: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Points, and their cost."""
    picks, squares = np.empty(0, np.int64), np.ones(len(instance.points))
    while len(picks) < k and (running := (instance.weights * squares).cumsum())[-1]:
        draws, shares = rng.random((2, proposal_count(len(picks), k, instance.d)))
        ids = running.searchsorted((1 - draws) * running[-1])
        batch = ids[accept_proposals(instance.points[ids], shares * squares[ids], k - len(picks))]
        squares = np.minimum(instance.squares_to(batch), squares if len(picks) else np.inf)
        picks = np.concatenate([picks, batch])
    return picks, float((instance.without_outliers(squares) * squares).sum())


def _grown(instance: Instance, k: int, iterations: int, rng: np.random.Generator) -> Clustering:
    """Fewer than k clusters only if none has a cost."""
    best = instance.whole()
    for _ in range(3 if instance.z else 0):
        best = _settled(instance, best, 1)
    stalls = 0
    with progress.task("splitting clusters", k - 1) as advance:
        while (size := len(best.clusters.means)) < k and stalls < _MOST_STALLS:
            count = min(int(size * _GROWTH) + 1, k - size)
            best = _split(
                instance, best, count, iterations // 2 if size + count < k else 2 * iterations, rng
            )
            advance(added := len(best.clusters.means) - size)
            stalls += not added
    return best


def _breathed(
    instance: Instance,
    best: Clustering,
    breaths: int,
    iterations: int,
    least_gain: float,
    rng: np.random.Generator,
) -> Clustering:
    k = len(best.clusters.means)
    depth, costs = max(k / 8, 3.0), [best.cost]
    while breaths and len(costs) <= _MOST_BREATHS:
        wider = _split(instance, best, round(depth), iterations, rng)
        trial = _merged(instance, wider, k, iterations)
        if trial.cost > best.cost * (1 - 0.01 / k):
            depth *= 0.85 if breaths > _FEW_BREATHS else 0.7
        breaths -= trial.cost > best.cost * (1 - _LARGE_GAIN)
        best = trial if trial.cost < best.cost * (1 - _ROUNDING) else best
        costs.append(best.cost)
        is_stalled = len(costs) > 3 and best.cost > costs[-4] * (1 - least_gain)
        if depth <= 0.5 or best.cost == 0 or is_stalled:
            break
    return best


def _settled(instance: Instance, start: Clustering, iterations: int) -> Clustering:
    labels, k = start.clusters.labels, len(start.clusters.means)
    return instance.settle(start, labels, k, iterations)


def _split(
    instance: Instance, start: Clustering, count: int, iterations: int, rng: np.random.Generator
) -> Clustering:
    """Splits up to `count` clusters: those that are costly, or gain much by a random cut."""
    labels, k = start.clusters.labels, len(start.clusters.means)
    beyond, twins = np.empty_like(labels), np.zeros(k, np.int32)
    points, draws = instance.points, rng.random(k)
    gains = kernels.try_splits(points, start.weights, start.costs, start.clusters, draws, beyond)
    # Any cut seems to gain a point's cost or two, which would favour splitting tiny clusters.
    errors, sizes = np.bincount(labels, start.costs, k), np.maximum(start.clusters.counts, 1)
    hopes = (np.maximum(gains - 2 * errors / sizes, 0) + errors / (2 * instance.d)) * (gains > 0)
    chosen = (-hopes).argsort(kind="stable")[: min(count, np.count_nonzero(hopes))]
    twins[chosen] = np.arange(k, k + len(chosen))
    labels = np.maximum(labels, twins.take(labels) * beyond)
    return instance.settle(start, labels, k + len(chosen), iterations)


def _merged(instance: Instance, wider: Clustering, k: int, iterations: int) -> Clustering:
    """Back to k clusters, by merging the pairs that cost least."""
    labels, sums, counts, means, d = wider.clusters
    sizes, numbers = np.maximum(sums[:, d], 0) * (counts > 0), np.arange(len(means))
    kernels.merge(wider.layout, means, sizes, len(means) - k, numbers)
    return instance.settle(wider, numbers.astype(np.int32).take(labels), k, iterations)
