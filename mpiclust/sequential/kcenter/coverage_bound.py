"""A lower bound for k-center with outliers, by the Lagrangian dual of maximum coverage.

Give each point a price of at most its weight. Any k balls leave uncovered at least the sum of all
prices less k times that of the dearest ball. If that is more than z, the radius is too small.
"""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.metrics.base import Metric

_GUESSES, _STEPS, _WORK = 5, 150, 6e7
_MOST_PAIRS = 2**23


def coverage_bound(
    coreset: Coreset,
    radii: Array,
    metric: Metric,
    k: int,
    z: float,
    between: tuple[float, float],
    ceilings: Array,
) -> float:
    """A bound `between` two radii, for the rows that the coreset stands for.

    No row is farther from its point than that point's entry in `radii`. `ceilings` are the
    distances to fixed centers.
    """
    low, high = between[0], between[1] - np.median(radii)
    if high <= 1.01 * low or k >= len(coreset):
        return low
    guess, prices = 0.4 * low + 0.6 * high, np.minimum(coreset.weights, z / 4)
    if (pairs := _pairs_within(coreset.points, radii, metric, high)) is None:
        return low
    starts, members, gaps = pairs
    for _ in range(_GUESSES):
        inside = np.flatnonzero(gaps <= guess)
        weights = np.where(ceilings - radii > guess * (1 + 1e-9), coreset.weights, 0.0)
        if _is_too_small(inside.searchsorted(starts), members[inside], weights, prices, k, z):
            low = guess
        else:
            high = guess
        if high <= 1.01 * low:
            break
        guess = (low + high) / 2
    return low


def _pairs_within(
    points: Array, radii: Array, metric: Metric, reach: float
) -> tuple[Array, Array, Array] | None:
    """Where each point's neighbours start, those, and a gap that no two of their rows come within.

    None if there are too many.
    """
    estimates, sizes, members, gaps = metric.estimates(points), [], [], []
    blur = 1 + 2 * estimates.tolerance + 1e-9
    limits = metric.to_surrogate(reach + radii + radii.max()) * blur
    for at in range(0, len(points), 64):
        table = estimates.to(points[at : at + 64])
        places = np.flatnonzero(table[:, : len(points)] <= limits[at : at + 64, None])
        own, other = np.divmod(places, len(points))
        gap = metric.to_distance(table[own, other] / blur) - radii[at + own] - radii[other]
        sizes.append(np.bincount(own[gap <= reach], minlength=len(table)))
        members.append(other[gap <= reach].astype(np.int32))
        gaps.append(gap[gap <= reach])
        if sum(map(len, gaps)) > _MOST_PAIRS:
            return None
    return np.cumsum(np.concatenate([[0], *sizes])), np.concatenate(members), np.concatenate(gaps)


def _is_too_small(
    starts: Array, members: Array, weights: Array, prices: Array, k: int, z: float
) -> bool:
    """Improves `prices` in place: they rise where the dearest balls cover less than once."""
    totals, covers = np.empty((2, len(weights)))
    steps = min(_STEPS, int(_WORK / (len(members) + 1)))
    for step in range(steps):
        np.minimum(prices, weights, out=prices)
        _ball_totals(starts, members, prices, totals)
        if prices.sum() * (1 - 1e-9) - k * totals.max() > z:
            return True
        if not totals.any():
            break
        sharpness = 4 + 36 * step / steps
        shares = (totals / totals.max()) ** sharpness
        _ball_totals(starts, members, shares * (k / shares.sum()), covers)  # balls are symmetric
        prices *= np.exp(np.maximum(1 - covers, -2) * (1.2 / sharpness))
    return False


@kernel
def _ball_totals(starts: Array, members: Array, prices: Array, totals: Array) -> None:
    for ball in range(len(totals)):
        total = 0.0
        for at in range(starts[ball], starts[ball + 1]):
            total += prices[simd.item(members, at)]
        totals[ball] = total
