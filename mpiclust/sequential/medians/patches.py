"""Points in compact patches, so that the triangle inequality rules out most pairs unmeasured."""

import math
from collections.abc import Iterator

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.medians.links import keep_three_least, within_reach
from mpiclust.metrics.base import Metric
from mpiclust.threads import thread_map

_SIZE_STEP = 256
"""A multiple of any tile of rows."""
_CENTERS_A_BLOCK = 512
_SLACK = 1.01
"""For the rounding of estimates."""
_Runs = tuple[Array, Array, Array, Array]
"""Some centers, the length of the run of each, and the points and values in those runs."""


class Patches:
    """Its methods give what the kernels of their names would give on all pairs."""

    def __init__(self, points: Array, metric: Metric, threads: int) -> None:
        self._metric, self._threads = metric, threads
        size = _SIZE_STEP * max(round(math.sqrt(len(points)) / _SIZE_STEP), 1)
        self._members = [*self._split(points, np.arange(len(points)), size)]
        self._spans = [slice(at, at + size) for at in range(0, len(points), size)]
        self._estimates = metric.estimates(points[np.concatenate(self._members)])
        patches = [points[members] for members in self._members]
        self._pivots = np.array(
            [own[metric.pairwise(own, own[::32]).sum(1).argmin()] for own in patches]
        )
        self._gaps = [*map(self._distances, patches, self._pivots, strict=True)]

    def overlap(self) -> float:
        """About the share of pairs that cannot be ruled out; nearly all, in many dimensions."""
        apart = self._metric.to_distance(self._metric.pairwise(self._pivots, self._pivots))
        return float((apart <= [2 * gaps.max() for gaps in self._gaps]).mean())

    def keep_three_least(self, centers: Array, least: Array, labels: Array) -> None:
        """Takes three centers or more."""

        def search(patch: int) -> None:
            members, to_pivot = self._members[patch], self._distances(centers, self._pivots[patch])
            limit = np.partition(to_pivot, 2)[2] + 2 * self._gaps[patch].max()
            own = np.ascontiguousarray(least[:, members])
            for near, values in self._measured(patch, centers, to_pivot, limit):
                found = np.full(len(members), -1)
                keep_three_least(values, 0, own, found)
                labels[members[found >= 0]] = near[found[found >= 0]]
            least[:, members] = own

        thread_map(search, range(len(self._members)), self._threads)

    def within_reach(self, centers: Array, reach: Array) -> tuple[Array, Array, Array]:
        def link(patch: int) -> list[_Runs]:
            members, to_pivot = self._members[patch], self._distances(centers, self._pivots[patch])
            own, parts = reach[members], []
            limit = (self._gaps[patch] + self._metric.to_distance(own)).max()
            for near, values in self._measured(patch, centers, to_pivot, limit):
                counts, at, kept = within_reach(values, own)
                parts.append((near, counts, members.astype(np.uint32).take(at), kept))
            return parts

        by_patch = thread_map(link, range(len(self._members)), self._threads)
        return _by_center([part for parts in by_patch for part in parts], len(centers))

    def _measured(
        self, patch: int, centers: Array, to_pivot: Array, limit: float
    ) -> Iterator[tuple[Array, Array]]:
        """Blocks of the centers within `limit` of the pivot, and their estimates for the patch."""
        near = np.flatnonzero(to_pivot <= limit * _SLACK)
        for at in range(0, len(near), _CENTERS_A_BLOCK):
            block = near[at : at + _CENTERS_A_BLOCK]
            yield block, self._estimates.to(centers.take(block, 0), self._spans[patch])

    def _split(self, points: Array, members: Array, size: int) -> Iterator[Array]:
        """Halves between two far points. Every patch but the last has `size` members."""
        if len(members) <= size:
            yield members
            return
        own = points.take(members, 0)
        from_one = self._distances(own, own[self._distances(own, own[0]).argmax()])
        from_other = self._distances(own, own[from_one.argmax()])
        order = np.argsort(from_one**2 - from_other**2, kind="stable")
        for half in np.split(members[order], [size * -(-len(members) // (2 * size))]):
            yield from self._split(points, half, size)

    def _distances(self, points: Array, other: Array) -> Array:
        return self._metric.to_distance(self._metric.pairwise(other[None], points)[0])


def _by_center(parts: list[_Runs], n_centers: int) -> tuple[Array, Array, Array]:
    totals = np.zeros(n_centers, np.int64)
    for near, counts, _, _ in parts:
        totals[near] += counts
    ends = np.cumsum(totals) - totals
    points, values = np.empty(totals.sum(), np.uint32), np.empty(totals.sum())
    for near, counts, own_points, own_values in parts:
        ends[near] += counts
        places = np.repeat(ends[near] - np.cumsum(counts), counts) + np.arange(len(own_points))
        points[places], values[places] = own_points, own_values
    return totals, points, values
