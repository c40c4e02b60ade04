"""Farthest-first traversal (Gonzalez 1985): any k picks have at most twice the optimal radius."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.distance import surrogate
from mpiclust.metrics.base import Metric
from mpiclust.sequential.objective import surrogates_to, trimmed_maximum


def farthest_first(
    points: Array, metric: Metric, count: int, surrogates: Array | None = None
) -> tuple[Array, Array]:
    """Up to `count` positions, and each one's surrogate to the centers before it.

    `surrogates` are those to centers that exist already. Without them, point 0 comes first.
    """
    left = np.full(len(points), np.inf) if surrogates is None else surrogates.copy()
    return continue_traversal(metric.compiled, points, left, count, 0.0, 0)


def complete(coreset: Coreset, metric: Metric, centers: Array, k: int, z: float = 0) -> Array:
    """Fills the positions `centers` up to k, farthest first, with the outliers last."""
    for budget in (z, 0):
        if len(centers) < k:
            surrogates = surrogates_to(coreset.points, metric, coreset.points[centers])
            surrogates[surrogates > trimmed_maximum(surrogates, coreset.weights, budget)] = 0
            more, _ = farthest_first(coreset.points, metric, k - len(centers), surrogates)
            centers = np.concatenate([centers, more])
    return centers


@kernel
def continue_traversal(
    metric: Any, points: Array, surrogates: Array, most: int, floor: float, first_loser: int
) -> tuple[Array, Array]:
    """Like `farthest_first`, but it overwrites `surrogates`.

    Points below `floor` drop out, as do those at `floor` from position `first_loser` on.
    """
    picks = np.empty(min(most, len(points)), np.int64)
    gaps = np.empty(len(picks))
    running = np.empty(len(points), np.int64)
    for i in range(len(points)):
        running[i] = i
    n_running, count, last = len(points), 0, -1
    while count < len(picks):
        kept, pick, gap = 0, -1, 0.0
        for at in range(n_running):
            i = running[at]
            value = surrogates[i]
            if last >= 0:
                value = 0.0 if i == last else min(value, surrogate(metric, points, i, points, last))
            if value > floor or (value == floor and i < first_loser):
                running[kept], surrogates[i] = i, value
                kept += 1
                if value > gap:
                    pick, gap = i, value
        if pick < 0:
            break
        picks[count], gaps[count] = pick, gap
        n_running, count, last = kept, count + 1, pick
    return picks[:count], gaps[:count]
