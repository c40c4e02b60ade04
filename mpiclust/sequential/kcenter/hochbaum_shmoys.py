"""k-center by thresholds (Hochbaum and Shmoys 1985): at most twice the optimal radius."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.distance import surrogate
from mpiclust.metrics.base import Metric
from mpiclust.sequential.kcenter.guessing import ROUNDING, Certified, search_guesses
from mpiclust.sequential.objective import radius_of

_PRECISION = 1e-3


def hochbaum_shmoys(coreset: Coreset, metric: Metric, k: int) -> Certified:
    def attempt(guess: float) -> Array | None:
        limit = np.array([metric.to_surrogate(2 * guess * ROUNDING)])
        survivors = thin(metric.compiled, coreset.points, limit, k + 1)
        return survivors if len(survivors) <= k else None

    return search_guesses(
        attempt,
        radius_of=lambda centers: radius_of(coreset, metric, centers),
        promised=lambda guess: 2 * guess,
        sufficient=radius_of(coreset, metric, np.array([0])),
        close_enough=lambda low, high: high <= low * (1 + _PRECISION),
    )


@kernel
def thin(metric: Any, points: Array, limits: Array, most: int) -> Array:
    """Keeps, in order, up to `most` points that lie beyond their limit from all kept before.

    `limits` holds one surrogate for each point, or one for all.
    """
    kept = np.empty(min(most, len(points)), np.int64)
    count = 0
    for i in range(len(points)):
        if count == len(kept):
            break
        limit = limits[min(i, len(limits) - 1)]
        unchecked = count  # the latest first, since neighbours in a file tend to be close
        while unchecked and surrogate(metric, points, i, points, kept[unchecked - 1]) > limit:
            unchecked -= 1
        if not unchecked:
            kept[count] = i
            count += 1
    return kept[:count]
