"""Trying new centers on a row in the order of their distance from its old one.

Once they are twice as far from it as the row is, none can win.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.distance import accumulate, surrogate

LANES = 16
_BATCH = 512
_TINY = 1e-36


class Neighbors(NamedTuple):
    """For each old center, the nearest new ones, in groups of LANES."""

    safe: Array
    """old x (groups + 1): up to this surrogate, a row needs no center from that group on."""
    members: Array
    """old x groups x LANES"""
    columns: Array
    """old x groups x d x LANES"""


@inline
def _close_members(
    metric: Any, points: Array, row: int, columns: Array, group: int, best: float, slack: float
) -> int:
    """A bit for each member that is not clearly farther than another, or than `best`."""
    d, real = points.shape[1], columns.dtype.type
    totals = simd.splat(real(0), LANES)
    for f in range(d):
        value = simd.splat(real(simd.item(points, row * d + f)), LANES)
        totals = accumulate(
            metric, totals, value - simd.load(columns, (group * d + f) * LANES, LANES)
        )
    limit = min(real(best), simd.lane_min(totals)) * real(1 + slack) + real(_TINY)
    return simd.less_bits(simd.splat(limit, LANES), totals) ^ (2**LANES - 1)


@kernel
def improve(
    metric: Any,
    points: Array,
    centers: Array,
    neighbors: Neighbors,
    slack: float,
    first_label: int,
    labels: Array,
    surrogates: Array,
) -> Array:
    """Returns the rows that it left alone, since they need more centers than are listed.

    It goes group by group through a batch of rows, so that few branches depend on a row.
    """
    safe, members, columns = neighbors
    n_groups = members.shape[1]
    left, n_left = np.empty(len(points), np.int64), 0
    active, olds = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    hits, owns = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.float64)
    for start in range(0, len(points), _BATCH):
        n_active = 0
        for at in range(min(_BATCH, len(points) - start)):
            old, own = simd.item(labels, start + at), simd.item(surrogates, start + at)
            needs_more = own > simd.item(safe, old * (n_groups + 1) + n_groups)
            olds[at], owns[at], active[np.uint64(n_active)], left[np.uint64(n_left)] = (
                old,
                own,
                at,
                start + at,
            )
            n_active += (own > simd.item(safe, old * (n_groups + 1))) ^ needs_more
            n_left += needs_more
        for step in range(n_groups):
            n_hits = n_kept = 0
            for i in range(n_active):
                at = simd.item(active, i)
                old, best = simd.item(olds, at), simd.item(surrogates, start + at)
                close = _close_members(
                    metric, points, start + at, columns, old * n_groups + step, best, slack
                )
                hits[np.uint64(n_hits)], active[np.uint64(n_kept)] = at << LANES | close, at
                n_hits += close != 0
                n_kept += simd.item(owns, at) > simd.item(safe, old * (n_groups + 1) + step + 1)
            n_active = n_kept
            for i in range(n_hits):
                at, close = hits[i] >> LANES, hits[i] & (2**LANES - 1)
                row, first = np.uint64(start + at), (simd.item(olds, at) * n_groups + step) * LANES
                best, label = surrogates[row], np.int64(labels[row])
                while close:
                    member = simd.item(members, first + simd.lowest_bit(close))
                    exact = surrogate(metric, points, start + at, centers, member)
                    wins = (exact < best) | ((exact == best) & (first_label + member < label))
                    best, label = min(best, exact), first_label + member if wins else label
                    close &= close - 1
                labels[row], surrogates[row] = label, best
    return left[:n_left]


@kernel
def places_beyond(labels: Array, surrogates: Array, limits: Array) -> Array:
    """The rows whose surrogate is above the limit of their center."""
    places, count = np.empty(len(labels), np.int64), 0
    for i in range(len(labels)):
        places[np.uint64(count)] = i
        count += surrogates[i] > simd.item(limits, labels[i])
    return places[:count]
