"""A lower bound for k-center with outliers, by the Lagrangian dual of maximum coverage.

Give each point a price of at most its weight. Any k balls leave uncovered at least the sum of all
prices less k times that of the dearest ball. If that is more than z, the radius is too small.
"""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.metrics.base import Metric

_LEVELS, _GUESSES, _STEPS, _WORK = 64, 5, 150, 6e7
_MOST_PAIRS = 2**23


class _Balls(NamedTuple):
    """For each point, those with a row that may lie within some radius of one of its own."""

    starts: Array
    ends: Array
    members: Array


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
    guesses, prices = np.linspace(low, high, _LEVELS), np.minimum(coreset.weights, z / 4)
    if (pairs := _pairs_within(coreset.points, radii, metric, guesses)) is None:
        return low
    starts, ends, members = pairs
    proven, level, failed = 0, int(0.6 * _LEVELS), _LEVELS - 1
    for _ in range(_GUESSES):
        weights = np.where(ceilings - radii > guesses[level] * (1 + 1e-9), coreset.weights, 0.0)
        if _is_too_small(_Balls(starts, ends[:, level].copy(), members), weights, prices, k, z):
            proven = level
        else:
            failed = level
        if guesses[failed] <= 1.01 * guesses[proven]:
            break
        level = (proven + failed) // 2
    return float(guesses[proven])


def _pairs_within(
    points: Array, radii: Array, metric: Metric, guesses: Array
) -> tuple[Array, Array, Array] | None:
    """`_Balls`, with a column of ends for each of these evenly spaced radii. None if too large."""
    estimates, spacing = metric.estimates(points), guesses[1] - guesses[0]
    blur = 1 + 2 * estimates.tolerance + 1e-9
    limits = metric.to_surrogate(guesses[-1] + radii + radii.max()) * blur
    sizes, members, count = [], np.empty(_MOST_PAIRS, np.int32), 0
    for at in range(0, len(points), 64):
        table = estimates.to(points[at : at + 64])
        places = np.flatnonzero(table[:, : len(points)] <= limits[at : at + 64, None])
        own, other = np.divmod(places, len(points))
        gaps = metric.to_distance(table[own, other] / blur) - radii[at + own] - radii[other]
        levels = np.ceil(np.maximum(gaps - guesses[0], 0) / spacing - 1e-6)
        near = np.flatnonzero(levels < _LEVELS)
        if count + len(near) > _MOST_PAIRS:
            return None
        keys = (own[near] * _LEVELS + levels[near]).astype(np.uint16)
        members[count : count + len(near)] = other[near[np.argsort(keys, kind="stable")]]
        sizes.append(np.bincount(keys, minlength=len(table) * _LEVELS).astype(np.int32))
        count += len(near)
    ends = np.concatenate(sizes).cumsum(dtype=np.int32).reshape(-1, _LEVELS)
    return np.append(np.int32(0), ends[:-1, -1]), ends, members


def _is_too_small(balls: _Balls, weights: Array, prices: Array, k: int, z: float) -> bool:
    """Improves `prices` in place: they rise where the dearest balls cover less than once."""
    totals, covers = np.empty((2, len(weights)))
    steps = min(_STEPS, int(_WORK / ((balls.ends - balls.starts).sum() + 1)))
    for step in range(steps):
        np.minimum(prices, weights, out=prices)
        _ball_totals(*balls, prices, totals)
        if prices.sum() * (1 - 1e-9) - k * totals.max() > z:
            return True
        if not totals.any():
            break
        sharpness = 4 + 36 * step / steps
        shares = (totals / totals.max()) ** sharpness
        _ball_totals(*balls, shares * (k / shares.sum()), covers)  # balls are symmetric
        prices *= np.exp(np.maximum(1 - covers, -2) * (1.2 / sharpness))
    return False


@kernel
def _ball_totals(starts: Array, ends: Array, members: Array, prices: Array, totals: Array) -> None:
    for ball in range(len(totals)):
        total = 0.0
        for at in range(starts[ball], ends[ball]):
            total += prices[simd.item(members, at)]
        totals[ball] = total
