"""Skipping groups of centers by a lower bound for each (Ding et al. 2015).

Rows are taken a chunk at a time. A chunk's bounds lie group by group, so that they are tested in
vector lanes, and are followed by the upper bounds on the distances to the rows' own centers.
A group's bound holds for all its centers but the row's own.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.euclidean import squared_distance
from mpiclust.kernels.listing import list_unless_less
from mpiclust.kernels.search.filter import fastest_tier, filter_batch
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.layout import shifted_piece
from mpiclust.kernels.search.nearest import bound_above, bound_below, distance_range
from mpiclust.kernels.search.scan import LARGEST_BOUND, ROUNDING
from mpiclust.kernels.search.workspace import BATCH, PRODUCTS, Workspace, rest

_CHUNK = 2048


class Groups(NamedTuple):
    members: Array
    starts: Array
    """Group g is members[starts[g] : starts[g + 1]]."""
    group_of: Array


class Drift(NamedTuple):
    """How far centers have moved since the bounds were set, rounded up."""

    rescale: float
    """From the last frame to this one."""
    of_center: Array
    of_group: Array


@inline
def _loosen(drift: Drift, labels: Array, lower: Array, upper: Array) -> None:
    up = np.float32(drift.rescale * (1 + 4 * ROUNDING))
    down = np.float32(drift.rescale * (1 - 4 * ROUNDING))
    cap = np.float32(LARGEST_BOUND)
    for i in range(len(upper)):
        upper[i] = upper[i] * up + simd.item(drift.of_center, labels[i])
    for g in range(len(lower)):
        move = drift.of_group[g]
        for i in range(len(upper)):
            bound = lower[g, i] * down
            lower[g, i] = (cap if bound > cap else bound) - move


@inline
def _find_least(lower: Array, least: Array) -> None:
    for i in range(len(least)):
        least[i] = lower[0, i]
    for g in range(1, len(lower)):
        for i in range(len(least)):
            bound, so_far = lower[g, i], least[i]
            least[i] = so_far if so_far < bound else bound


@inline
def _distance_range(frame: Frame, points: Array, row: int, center: int) -> tuple[Any, Any]:
    """Bounds on one distance, by float32 differences."""
    d = points.shape[1]
    squares = norm = simd.splat(np.float32(0), 8)
    for first in range(0, d, 8):
        x = shifted_piece(frame, points, row, first)
        gap = x - simd.load_first(frame.shifted, center * d + first, d - first, 8)
        squares, norm = simd.fma(gap, gap, squares), simd.fma(x, x, norm)
    return distance_range(simd.lane_sum(squares), simd.lane_sum(norm), d)


@inline
def _settle_exactly(
    frame: Frame, groups: Groups, points: Array, i: int, labels: Array, lower: Array, upper: Array
) -> None:
    """For a row whose nearest centers are too close for float32 to call."""
    label = labels[i]
    best, reach = squared_distance(points, i, frame.centers, label), upper[i]
    for g in range(len(lower)):
        if reach < lower[g, i]:
            continue
        lower[g, i] = LARGEST_BOUND
        for at in range(groups.starts[g], groups.starts[g + 1]):
            loser = groups.members[at]
            if loser == label:
                continue
            value = squared_distance(points, i, frame.centers, loser)
            if value < best or (value == best and loser < label):
                label, loser, best, value = loser, label, value, best
            home = groups.group_of[loser]
            lower[home, i] = min(lower[home, i], bound_below(value, frame.scale))
    labels[i], upper[i] = label, bound_above(best, frame.scale)


@kernel
def relabel(
    frame: Frame,
    groups: Groups,
    drift: Drift,
    points: Array,
    work: Workspace,
    labels: Array,
    bounds: Array,
) -> None:
    """`bounds` has a column for each group and one more. Zeros and infinite drift start it off."""
    n_groups, d, found = len(groups.starts) - 1, points.shape[1], work.found
    spare, own_low = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    listed = np.empty(_CHUNK + 8, np.int32)
    for start in range(0, len(points), _CHUNK):
        chunk, label = points[start : start + _CHUNK], labels[start : start + _CHUNK]
        both = bounds[start : start + _CHUNK].reshape(n_groups + 1, len(chunk))
        lower, upper, least = both[:n_groups], both[n_groups], spare[: len(chunk)]
        _loosen(drift, label, lower, upper)
        _find_least(lower, least)
        n_stale = list_unless_less(upper, least, len(chunk), listed)
        if n_stale == 0:
            continue
        for at in range(n_stale):
            ahead = simd.item(listed, min(at + 8, n_stale - 1)) * d
            for f in range(0, min(d, 64) + 15, 16):
                simd.prefetch(chunk, ahead + f)
            i = np.uint32(listed[at])
            own_low[i], upper[i] = _distance_range(frame, chunk, listed[at], label[i])

        tier = max(fastest_tier(frame, work), PRODUCTS if d > 200 else 0)
        for g in range(n_groups):
            bound, size = lower[g], groups.starts[g + 1] - groups.starts[g]
            n_open = list_unless_less(upper, bound, len(chunk), listed)
            for at in range(size if n_open else 0):
                work.candidates[at] = groups.members[groups.starts[g] + at]
            for first in range(0, n_open, BATCH):
                count = min(BATCH, n_open - first)
                for at in range(count):
                    found.rows[at] = simd.item(listed, first + at)
                filter_batch(frame, chunk, work.unrounded, work, found, count, tier, size)
                for at in range(count):
                    i, low, others = np.uint32(found.rows[at]), found.low[at], found.others[at]
                    is_own = found.labels[at] == label[i]
                    bound[i] = others if is_own else low
                    if (found.high[at] < upper[i]) & (not is_own):
                        home = groups.group_of[label[i]]
                        lower[home, i] = min(lower[home, i], own_low[i])
                        bound[i] = others
                        label[i], own_low[i], upper[i] = found.labels[at], low, found.high[at]

        _find_least(lower, least)
        n_doubtful = list_unless_less(upper, least, len(chunk), listed)
        for at in range(n_doubtful):
            _settle_exactly(frame, groups, chunk, listed[at], label, lower, upper)
        if n_doubtful > len(chunk) // 8:
            rest(work, tier)
