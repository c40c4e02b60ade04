"""The Euclidean nearest-center search that every algorithm shares.

A row whose two nearest centers are too close to call goes to the next, more careful tier: 16-bit
dot products, float32 dot products, float32 differences, and last `squared_distance` to every
center. So the answer is that of a float64 loop, ties to the lowest index, on any machine and
however the rows are cut into blocks.
"""

import math
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.euclidean import squared_distance
from mpiclust.kernels.listing import list_unless_less
from mpiclust.kernels.search.filter import fastest_tier, filter_batch
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.scan import LARGEST_BOUND, ROUNDING, UNDERFLOW
from mpiclust.kernels.search.workspace import BATCH, DIFFERENCES, Found, Workspace, rest
from mpiclust.kernels.simd import TILE


@inline
def bound_above(squared: float, scale: float) -> float:
    """An exact distance as a bound in a frame, which still holds once rounded to float32."""
    return math.sqrt(squared) * scale * (1 + 4 * ROUNDING) + UNDERFLOW


@inline
def bound_below(squared: float, scale: float) -> float:
    return min(math.sqrt(squared) * scale * (1 - 4 * ROUNDING) - UNDERFLOW, LARGEST_BOUND)


@inline
def distance_range(square: float, norm: float, d: int) -> tuple[Any, Any]:
    """Bounds on a distance, from float32 differences in a frame and the row's squared length."""
    distance = math.sqrt(square)
    error = distance * np.float32((d + 16) * ROUNDING) + np.float32(math.sqrt(UNDERFLOW))
    error += math.sqrt(norm) * np.float32(4 * ROUNDING)
    return (distance - error if error < distance else np.float32(0)), distance + error


@inline
def _search_exactly(frame: Frame, points: Array, found: Found, i: int) -> None:
    best = second = np.inf
    for j in range(len(frame.centers)):
        value = squared_distance(points, found.rows[i], frame.centers, j)
        if value < best:
            found.labels[i], best, second = j, value, best
        elif value < second:
            second = value
    found.low[i] = 0
    found.high[i] = bound_above(best, frame.scale)
    found.others[i] = bound_below(second, frame.scale)


@kernel
def search_batch(frame: Frame, points: Array, rounded: Array, work: Workspace, count: int) -> None:
    """Fills `work.found` for the first `count` of its `rows`: at least 1, and at most BATCH."""
    found, retried = work.found, work.retried
    tier, tried = fastest_tier(frame, work), count
    filter_batch(frame, points, rounded, work, found, count, tier, 0)
    n_doubtful = list_unless_less(found.high, found.others, count, work.doubtful)
    while tier < DIFFERENCES and n_doubtful > TILE // 16:
        if n_doubtful > count // 4 + 2:
            rest(work, tier)
        tier, tried = tier + 1, n_doubtful
        for i in range(tried):
            retried.rows[i] = found.rows[work.doubtful[i]]
        filter_batch(frame, points, rounded, work, retried, tried, tier, 0)
        for i in range(tried):
            at = work.doubtful[i]
            found.labels[at], found.others[at] = retried.labels[i], retried.others[i]
            found.low[at], found.high[at] = retried.low[i], retried.high[i]
        n_doubtful = list_unless_less(found.high, found.others, count, work.doubtful)
    for i in range(n_doubtful):
        _search_exactly(frame, points, found, work.doubtful[i])


@kernel
def improve(
    frame: Frame, points: Array, work: Workspace, first_label: int, labels: Array, surrogates: Array
) -> None:
    """Gives each row its nearest center, where that is nearer than the row's `surrogates`.

    If those are empty, it only labels.
    """
    found = work.found
    unscale = 1 / frame.scale
    for start in range(0, len(points), BATCH):
        count = min(BATCH, len(points) - start)
        batch = points[start : start + count]
        for i in range(count):
            found.rows[i] = i
        search_batch(frame, batch, work.unrounded, work, count)
        for i in range(0 if len(surrogates) else count):
            labels[np.uint64(start + i)] = first_label + found.labels[i]
        for i in range(count if len(surrogates) else 0):
            row, least = np.uint64(start + i), found.low[i] * unscale
            if least * least < surrogates[row]:
                value = squared_distance(batch, i, frame.centers, found.labels[i])
                if value < surrogates[row]:
                    labels[row], surrogates[row] = first_label + found.labels[i], value
