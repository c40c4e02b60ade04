"""Farthest-first on narrow rows in the leaves of a k-d tree, touching few of them.

Each leaf keeps an upper bound on its rows' surrogates. Only the leaf with the highest bound hears
of new centers: first its box does; if it stays on top, its few hot rows, which were nearly as far;
and its cold rows only once they could be the farthest. Vector lanes merely filter; what a row
stores is always the metric's own `surrogate`.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.distance import accumulate, surrogate

LANES = 16
_HOT_SHARE = 0.7
_SLACK, _TINY = 1 + 1e-14, 1e-300


class Leaves(NamedTuple):
    order: Array
    """Rows, leaf by leaf, the hot ones first."""
    starts: Array
    hot_ends: Array
    cold_bounds: Array
    boxes: Array
    """leaves x 2 x d"""
    bounds: Array
    farthest: Array
    """No earlier row of the leaf reaches its bound."""
    bounded: Array
    """How many centers the box has heard of."""
    applied: Array
    """And how many the hot rows and the cold rows have: leaves x 2."""
    winners: Array
    """A tournament: node i holds the better leaf of nodes 2i and 2i + 1."""


class Centers(NamedTuple):
    points: Array
    """float64, with room to grow."""
    columns: Array
    """Their transpose."""


class Columns(NamedTuple):
    points: Array
    weights: Array
    """Empty if there are none."""
    labels: Array
    surrogates: Array
    """These two follow `Leaves.order`, since scattered reads take half the time."""


@inline
def _wide(value: float) -> Any:
    return simd.splat(np.float64(value), LANES)


@inline
def _to_box(metric: Any, leaves: Leaves, leaf: int, centers: Centers, j: int, far: bool) -> Any:
    """From LANES centers to the box's nearest point, or its farthest."""
    d, totals = len(centers.columns), _wide(0)
    for f in range(d):
        c = simd.load(centers.columns, f * centers.columns.shape[1] + j, LANES)
        below = _wide(simd.item(leaves.boxes, 2 * d * leaf + f)) - c
        above = c - _wide(simd.item(leaves.boxes, 2 * d * leaf + d + f))
        gaps = simd.minimum(below, above) if far else simd.maximum(below, above)
        totals = accumulate(metric, totals, gaps if far else simd.maximum(gaps, _wide(0)))
    return totals


@inline
def _tighten(metric: Any, leaves: Leaves, leaf: int, centers: Centers, count: int) -> None:
    least = _wide(np.inf)
    for j in range(leaves.bounded[leaf], count, LANES):  # unused centers are infinitely far
        least = simd.minimum(least, _to_box(metric, leaves, leaf, centers, j, True))
    bound = simd.lane_min(least) * _SLACK + _TINY
    if bound < leaves.bounds[leaf]:
        leaves.bounds[leaf], leaves.farthest[leaf] = bound, -1
    leaves.bounded[leaf] = count


@inline
def _two_nearest(metric: Any, tile: Array, centers: Centers, near: Array, n_near: int) -> None:
    """After the tile's d columns go the least total, the next one, and the place of the first."""
    d = centers.points.shape[1]
    best = second = label = _wide(np.inf)
    for at in range(n_near):
        totals, first = _wide(0), simd.item(near, at) * d
        for f in range(d):
            gaps = simd.load(tile, f * LANES, LANES) - _wide(simd.item(centers.points, first + f))
            totals = accumulate(metric, totals, gaps)
        label = simd.where_less(totals, best, _wide(at), label)
        best, second = simd.minimum(best, totals), simd.minimum(second, simd.maximum(best, totals))
    simd.store(tile, d * LANES, best)
    simd.store(tile, (d + 1) * LANES, second)
    simd.store(tile, (d + 2) * LANES, label)


@inline
def _swap(values: Array, one: Any, other: Any) -> None:
    values[one], values[other] = values[other], values[one]


@inline
def _refresh(
    metric: Any,
    rows: Columns,
    leaves: Leaves,
    leaf: int,
    centers: Centers,
    count: int,
    near: Array,
    tile: Array,
    cold_too: bool,
) -> None:
    """Applies the new centers to the leaf's rows, and sorts them into hot and cold again."""
    n_near, limit = 0, _wide(leaves.bounds[leaf] * _SLACK + _TINY)
    for j in range(leaves.applied[leaf, int(cold_too)], count, LANES):
        inside = simd.less_bits(_to_box(metric, leaves, leaf, centers, j, False), limit)
        while inside:
            near[n_near] = j + simd.lowest_bit(inside)
            n_near += 1
            inside &= inside - 1
    leaves.applied[leaf, 0] = leaves.applied[leaf, int(cold_too)] = count
    if not n_near and not cold_too and leaves.farthest[leaf] >= 0:
        return

    d, hot_end, hot = rows.points.shape[1], leaves.starts[leaf], _HOT_SHARE * leaves.bounds[leaf]
    end = leaves.starts[leaf + 1] if cold_too else leaves.hot_ends[leaf]
    cold_bound = -1.0 if cold_too else leaves.cold_bounds[leaf]
    bound, farthest, has_weights = -1.0, 0, len(rows.weights) > 0
    for start in range(leaves.starts[leaf], end, LANES):
        size = min(LANES, end - start)
        for at in range(start + LANES, min(start + 2 * LANES, end)):
            ahead = np.int64(simd.item(leaves.order, at))
            simd.prefetch(rows.points, ahead * d)
            simd.prefetch(rows.points, ahead * d + d - 1)
        if n_near > 1:
            for lane in range(size):
                first = np.int64(simd.item(leaves.order, start + lane)) * d
                for f in range(d):
                    tile[np.uint64(f * LANES + lane)] = simd.item(rows.points, first + f)
            _two_nearest(metric, tile, centers, near, n_near)
        for lane in range(size):
            place = np.uint64(start + lane)
            row: Any = np.int64(leaves.order[place])
            value, first, last = rows.surrogates[place], 0, n_near
            if n_near > 1:
                best = simd.item(tile, d * LANES + lane)
                if best > value * _SLACK + _TINY:
                    last = 0
                elif simd.item(tile, (d + 1) * LANES + lane) > best * _SLACK + _TINY:
                    first = int(simd.item(tile, (d + 2) * LANES + lane))
                    last = first + 1
            for at in range(first, last):
                exact = surrogate(metric, rows.points, row, centers.points, simd.item(near, at))
                if exact < value:
                    rows.surrogates[place] = value = exact
                    rows.labels[place] = simd.item(near, at)
            if has_weights and simd.item(rows.weights, row) == 0:
                continue
            if value >= bound and (value > bound or row < farthest):
                bound, farthest = value, row
            if value >= hot:
                _swap(leaves.order, place, np.uint64(hot_end))
                _swap(rows.labels, place, np.uint64(hot_end))
                _swap(rows.surrogates, place, np.uint64(hot_end))
                hot_end += 1
            else:
                cold_bound = max(cold_bound, value)
    if not cold_too and leaves.cold_bounds[leaf] >= bound:
        bound, farthest = leaves.cold_bounds[leaf], -1
    leaves.bounds[leaf], leaves.farthest[leaf] = bound, farthest
    leaves.hot_ends[leaf], leaves.cold_bounds[leaf] = hot_end, cold_bound


@inline
def _replay(leaves: Leaves, leaf: int) -> None:
    node, bound, row = leaf + len(leaves.bounds), leaves.bounds[leaf], leaves.farthest[leaf]
    while node > 1:
        rival = simd.item(leaves.winners, node ^ 1)
        its_bound, its_row = simd.item(leaves.bounds, rival), simd.item(leaves.farthest, rival)
        if (its_bound > bound) | ((its_bound == bound) & (its_row < row)):
            leaf, bound, row = rival, its_bound, its_row
        node >>= 1
        leaves.winners[np.uint64(node)] = leaf


@kernel
def take_farthest(
    metric: Any,
    rows: Columns,
    leaves: Leaves,
    centers: Centers,
    count: int,
    floor: float,
    as_centers: bool,
    taken: Array,
    gaps: Array,
) -> int:
    """Fills `taken` with leaves' farthest rows beyond `floor`, best first, and says how many.

    Each becomes a center. Or, unless `as_centers`, whole leaves are listed instead.
    """
    near = np.empty(count + len(taken), np.int64)
    tile = np.zeros((rows.points.shape[1] + 3) * LANES)
    found = 0
    while found < len(taken) and leaves.bounds[leaves.winners[1]] > floor:
        leaf = leaves.winners[1]
        if leaves.bounded[leaf] < count:
            _tighten(metric, leaves, leaf, centers, count)
        elif leaves.applied[leaf, 0] < count or leaves.farthest[leaf] < 0:
            cold_too = leaves.cold_bounds[leaf] >= leaves.bounds[leaf]
            _refresh(metric, rows, leaves, leaf, centers, count, near, tile, cold_too)
        else:
            row, gaps[found] = leaves.farthest[leaf], leaves.bounds[leaf]
            taken[found] = row if as_centers else leaf
            found += 1
            if as_centers:
                for f in range(rows.points.shape[1]):
                    centers.points[count, f] = centers.columns[f, count] = rows.points[row, f]
                count += 1
            else:
                leaves.bounds[leaf] = -1
        _replay(leaves, leaf)
    if not as_centers:
        for at in range(found):
            leaves.bounds[taken[at]] = gaps[at]
            _replay(leaves, taken[at])
    return found


@kernel
def refresh_range(
    metric: Any, rows: Columns, leaves: Leaves, centers: Centers, count: int, first: int, last: int
) -> None:
    """Brings all rows of these leaves up to date. No pick may follow."""
    near, tile = np.empty(count, np.int64), np.zeros((rows.points.shape[1] + 3) * LANES)
    for leaf in range(first, last):
        if len(rows.weights):  # rows of weight 0 lie outside the bound, and missed centers
            leaves.bounds[leaf], leaves.bounded[leaf], leaves.applied[leaf, 1] = np.inf, 0, 0
        if leaves.applied[leaf, 1] < count and leaves.starts[leaf] < leaves.starts[leaf + 1]:
            _tighten(metric, leaves, leaf, centers, count)
            _refresh(metric, rows, leaves, leaf, centers, count, near, tile, count > 0)


@kernel
def measure_labelled(metric: Any, rows: Columns, centers: Centers, first: int, last: int) -> None:
    """For labels that are back in the order of the rows."""
    for row in range(first, last):
        label = simd.item(rows.labels, row)
        rows.surrogates[np.uint64(row)] = surrogate(metric, rows.points, row, centers.points, label)
