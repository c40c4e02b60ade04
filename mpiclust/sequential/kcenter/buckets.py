"""Each row's nearest center, kept lazily in k-d buckets: see `kernels.kcenter.buckets`."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.kcenter import buckets, kd_tree
from mpiclust.metrics.base import Metric
from mpiclust.threads import even_spans, thread_map

_MOST_BUILDERS = 8
"""Each thread that sorts rows needs boxes of its own."""


class Buckets:
    def __init__(self, rows: buckets.Columns, metric: Metric, threads: int) -> None:
        self._rows, self._metric, self._threads = rows, metric.compiled, threads
        self._leaves = _sorted_into_leaves(rows.points, rows.labels, threads)
        d = rows.points.shape[1]
        self._centers = buckets.Centers(np.empty((0, d)), np.empty((d, 0)))
        self.n_centers = 0

    @property
    def centers(self) -> Array:
        return self._centers.points[: self.n_centers]

    def add(self, centers: Array) -> None:
        self._make_room(len(centers))
        new = slice(self.n_centers, self.n_centers + len(centers))
        self._centers.points[new], self._centers.columns[:, new] = centers, centers.T
        self.n_centers = new.stop

    def pick(self, most: int, floor: float) -> tuple[Array, Array]:
        """Adds the farthest row while it is beyond `floor`. Returns the rows and surrogates."""
        picks, gaps = self._take(most, floor, as_centers=True)
        self.n_centers += len(picks)
        return picks, gaps

    def farthest(self, n_leaves: int) -> tuple[Array, Array]:
        """Some of the farthest rows, and their surrogates. Every other row ranks after them all."""
        leaves, surrogates = self._leaves, self._rows.surrogates
        taken, gaps = self._take(n_leaves, -0.5, as_centers=False)
        first = leaves.farthest[taken[:1]]
        if len(taken) < n_leaves:  # all that there are
            return first, gaps[:1]
        # Stale cold rows are only bounded, so the offer stops short of them.
        floor = max(gaps[-1], leaves.cold_bounds[taken].max())
        hot = np.concatenate([np.arange(leaves.starts[at], leaves.hot_ends[at]) for at in taken])
        hot = hot[(surrogates[hot] > floor) & (leaves.order[hot] != first)]
        return np.append(first, leaves.order[hot]), np.append(gaps[0], surrogates[hot])

    def settle(self) -> None:
        """Brings labels and surrogates up to date, in the order of the rows. No pick may follow."""
        metric, rows, leaves, centers = self._metric, self._rows, self._leaves, self._centers
        refresh = partial(buckets.refresh_range, metric, rows, leaves, centers, self.n_centers)
        self._in_stretches(refresh, len(leaves.bounds))
        labels = rows.labels.copy()

        def put_back(first: int, last: int) -> None:
            rows.labels[leaves.order[first:last]] = labels[first:last]

        self._in_stretches(put_back, len(labels))
        self._in_stretches(partial(buckets.measure_labelled, metric, rows, centers), len(labels))

    def _in_stretches(self, work: Callable[[int, int], None], total: int) -> None:
        spans = even_spans(total, max(8 * self._threads, total >> 18))
        thread_map(lambda span: work(span.start, span.stop), spans, self._threads)

    def _take(self, most: int, floor: float, as_centers: bool) -> tuple[Array, Array]:
        self._make_room(most * as_centers)
        taken, gaps = np.empty(most, np.int64), np.empty(most)
        state = self._metric, self._rows, self._leaves, self._centers, self.n_centers
        found = buckets.take_farthest(*state, floor, as_centers, taken, gaps)
        return taken[:found], gaps[:found]

    def _make_room(self, more: int) -> None:
        old, needed = self._centers.points, self.n_centers + more + buckets.LANES
        if needed > len(old):
            points = np.full((2 * needed, old.shape[1]), np.inf)
            points[: len(old)] = old
            self._centers = buckets.Centers(points, points.T.copy())


def _sorted_into_leaves(points: Array, scratch: Array, threads: int) -> buckets.Leaves:
    n, d = points.shape
    # Each pick costs a test for every leaf, and a visit to the rows of a few.
    n_leaves = 2 ** round(math.log2(16 * n) / 2)
    axes, cuts = np.zeros(n_leaves, np.int32), np.zeros(n_leaves)
    sample = np.random.default_rng(0).integers(n, size=4 * n_leaves)
    kd_tree.grow_tree(points.take(sample, axis=0).astype(np.float64), axes, cuts)

    parts = min(threads, _MOST_BUILDERS)
    spans = even_spans(n, parts)
    sizes, boxes = np.zeros((parts, n_leaves), np.int64), np.empty((parts, n_leaves, 2, d))
    boxes[:, :, 0], boxes[:, :, 1] = np.inf, -np.inf

    def route(part: int) -> None:
        span = spans[part]
        kd_tree.route(points[span], axes, cuts, scratch[span], sizes[part], boxes[part].ravel())

    def place(part: int) -> None:
        kd_tree.place(scratch[spans[part]], spans[part].start, places[part], order)

    thread_map(route, range(parts), threads)
    starts = np.concatenate([[0], np.cumsum(sizes.sum(axis=0))])
    places, order = starts[:-1] + np.cumsum(sizes, axis=0) - sizes, np.empty(n, np.uint32)
    thread_map(place, range(parts), threads)

    whole = np.stack([boxes[:, :, 0].min(axis=0), boxes[:, :, 1].max(axis=0)], axis=1)
    bounds, farthest = np.where(np.diff(starts), np.inf, -1), np.full(n_leaves, -1)
    bounded, applied = np.zeros(n_leaves, np.int64), np.zeros((n_leaves, 2), np.int64)
    levels = [np.arange(n_leaves)]
    while len(levels[0]) > 1:
        left, right = levels[0].reshape(-1, 2).T
        levels.insert(0, np.where(bounds[left] >= bounds[right], left, right))
    rows = order, starts, starts[:-1].copy(), bounds.copy()
    winners = np.concatenate([[0], *levels])
    return buckets.Leaves(*rows, whole, bounds, farthest, bounded, applied, winners)
