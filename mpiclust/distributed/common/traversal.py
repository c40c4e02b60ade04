"""Exact farthest-first on the rows of all ranks.

Each rank offers its farthest rows. The root continues the traversal on those alone, for as long
as no row left behind could win, and all ranks then apply those picks at once. Narrow rows in
memory lie in buckets, which spare them the passes.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array, is_sparse
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.data.storage.scratch import SpilledColumn
from mpiclust.distributed.common.farthest import Farthest, farthest_order, farthest_rows, merged
from mpiclust.distributed.common.fetching import fetch
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.kernels.kcenter.buckets import Columns
from mpiclust.sequential.kcenter.buckets import Buckets
from mpiclust.sequential.kcenter.gonzalez import continue_traversal

_WIDEST_IN_BUCKETS, _FEWEST_IN_BUCKETS = 8, 4096
_ALWAYS_IN_BUCKETS, _MANY_GIVEN = 4, 32
"""Wider rows, or those amid many centers, go there only once passes have yielded few picks."""
_POOR_PASSES, _POOR_YIELD = 8, 12
_FEWEST_CONTENDERS, _MOST_CONTENDER_VALUES = 1024, 2**21
_OFFERED_LEAVES = 24
_FEW_CENTERS = 128
"""For these, a pass in the rows' own order is quicker than a visit to each bucket."""
_PICKS_AT_ONCE = 2**14


class _Offer(NamedTuple):
    """Rows, farthest first and then by id."""

    surrogates: Array
    ids: Array
    points: Array
    is_all: bool
    """If not, the rows that were left out rank after the last one here."""


class Traversal:
    """It starts at the first row that has weight, unless it is given centers or a `start`."""

    def __init__(
        self, rows: Rows, comm: Comm, start: int | None = None, centers: Array | None = None
    ) -> None:
        self.ids, self.gaps = np.empty(0, np.int64), np.empty(0)
        """The picks, and each one's surrogate to the centers before it."""
        self._rows, self._comm, self._nearest = rows, comm, Nearest(rows)
        self._yields: deque[int] = deque(maxlen=_POOR_PASSES)
        self._buckets = None
        is_bare = centers is None or len(centers) < _MANY_GIVEN
        if is_bare and rows.n_columns <= _ALWAYS_IN_BUCKETS:
            self._buckets = _buckets_for(self._nearest)
        # A huge input would spend its first passes on doubling this.
        in_proportion = min(rows.n_total // 2048, _MOST_CONTENDER_VALUES // rows.n_columns)
        self._contenders = max(2 * _FEWEST_CONTENDERS, in_proportion)
        if centers is not None and len(centers):
            self._add(centers)
        elif start is None:
            start = int(_first_with_weight(rows, comm))
        if start is not None:
            self._adopt(np.array([start]), np.array([np.inf]))

    def extend(self, count: int, floor: float = 0.0) -> Traversal:
        """Picks until there are `count`, or no row's surrogate is above `floor`."""
        stage = self._comm.stage("farthest-first")
        if stage.saved and len(stage.saved["ids"]) > len(self.ids):
            self._adopt(stage.saved["ids"][len(self.ids) :], stage.saved["gaps"][len(self.ids) :])
        with progress.task("farthest-first", count - len(self.ids)) as advance:
            while len(self.ids) < count:
                ids, gaps = self._next_picks(min(count - len(self.ids), _PICKS_AT_ONCE), floor)
                if not len(ids):
                    break
                self.ids, self.gaps = np.append(self.ids, ids), np.append(self.gaps, gaps)
                stage.offer(ids=self.ids, gaps=self.gaps)
                advance(len(ids))
        return self

    def farthest(self) -> tuple[int, float]:
        """The row that would be picked next, and its surrogate."""
        offer = self._best_offer(1, 1)
        return self._comm.on_root(lambda: (int(offer.ids[0]), float(offer.surrogates[0])))

    def radius(self) -> float:
        """The distance of that row."""
        return self._rows.metric.to_distance(self.farthest()[1])

    def nearest(self) -> Nearest:
        """Every row's center. It ends the traversal."""
        buckets, self._buckets, old = self._buckets, None, self._nearest
        if buckets is None:
            return old
        known = old.labels, old.surrogates
        if buckets.n_centers <= _FEW_CENTERS:
            return Nearest(self._rows, known).add(buckets.centers)
        buckets.settle()
        self._rows.passes += 1
        return Nearest(self._rows, known, buckets.centers)

    def _adopt(self, ids: Array, gaps: Array) -> None:
        self._add(fetch(self._rows, ids, self._comm).points)
        self.ids, self.gaps = np.append(self.ids, ids), np.append(self.gaps, gaps)

    def _add(self, centers: Array) -> None:
        (self._buckets or self._nearest).add(centers)
        if self._buckets is not None or self._rows.n_columns > _WIDEST_IN_BUCKETS:
            return
        self._yields.append(len(centers))
        if len(self._yields) == _POOR_PASSES and sum(self._yields) < _POOR_PASSES * _POOR_YIELD:
            self._buckets = _buckets_for(self._nearest)
            if self._buckets is not None:
                self._buckets.add(self._nearest.centers)

    def _next_picks(self, most: int, floor: float) -> tuple[Array, Array]:
        if self._buckets is not None and self._comm.size == 1:
            picks, gaps = self._buckets.pick(most, floor)
            return picks + self._rows.offset, gaps
        enough = max(64 * most, self._rows.n_total // 256)
        offer = self._best_offer(min(self._contenders, enough), _OFFERED_LEAVES)
        ids, gaps, points = self._comm.on_root(lambda: self._certain_picks(offer, most, floor))
        if len(ids):
            self._add(points)
        # A pass costs about as much as 32 centers in it, and a contender as much as 20 rows.
        if len(ids) < 64 and 2 * self._contenders * self._rows.n_columns <= _MOST_CONTENDER_VALUES:
            self._contenders = min(2 * self._contenders, self._rows.n_total // 64)
        elif len(ids) > 192:
            self._contenders //= 2
        self._contenders = max(self._contenders, _FEWEST_CONTENDERS)
        return ids, gaps

    def _best_offer(self, count: int, n_leaves: int) -> _Offer:
        """Only the root's is complete."""
        rows, surrogates = self._rows, self._nearest.surrogates
        if self._buckets is None:
            far = farthest_rows(rows, surrogates, count - 1, Comm(), by_weight=False)
        else:
            places, values = self._buckets.farthest(n_leaves)
            far = merged([Farthest(values, places + rows.offset, np.ones(len(places)))], count - 1)
        is_all = self._buckets is None and len(far.ids) < count
        own = _Offer(far.surrogates, far.ids, rows.take(far.ids).points, is_all)
        return self._comm.reduce(own, lambda a, b: _merged([a, b], count))

    def _certain_picks(self, offer: _Offer, most: int, floor: float) -> tuple[Array, Array, Array]:
        by_id = np.argsort(offer.ids)
        ids, points, first_loser = offer.ids[by_id], offer.points[by_id], 0
        if not offer.is_all and offer.surrogates[-1] > floor:
            floor, first_loser = offer.surrogates[-1], int(np.searchsorted(ids, offer.ids[-1])) + 1
        state = self._rows.metric.compiled, points, offer.surrogates[by_id]
        picks, gaps = continue_traversal(*state, most, float(floor), first_loser)
        return ids[picks], gaps, points[picks]


def _merged(offers: list[_Offer], count: int) -> _Offer:
    surrogates, ids, points = (np.concatenate([offer[i] for offer in offers]) for i in range(3))
    order = farthest_order(surrogates, ids)
    ranks, end = np.argsort(order), 0
    for offer in offers:
        start, end = end, end + len(offer.ids)
        if not offer.is_all and start < end:
            count = min(count, int(ranks[start:end].max()) + 1)
    kept = order[:count]
    is_all = len(kept) == len(ids) and all(offer.is_all or not len(offer.ids) for offer in offers)
    return _Offer(surrogates[kept], ids[kept], points[kept], is_all)


def _first_with_weight(rows: Rows, comm: Comm) -> int:
    if (weights := rows.weights) is None:
        return 0
    firsts = rows.map(lambda b: np.flatnonzero(weights[b.span])[:1] + b.first_id, is_pass=False)
    return comm.allreduce(int(np.concatenate([[rows.n_total], *firsts]).min()), min)


def _buckets_for(nearest: Nearest) -> Buckets | None:
    """They take over its columns, and start without centers. None if the rows do not suit them."""
    rows = nearest.rows
    weights = np.empty(0) if rows.weights is None else rows.weights
    columns = rows.stored, weights, nearest.labels, nearest.surrogates
    if (
        rows.metric.tile_degree is None
        or rows.n_columns > _WIDEST_IN_BUCKETS
        or not _FEWEST_IN_BUCKETS < len(rows) < 2**32
        or rows.is_on_disk
        or is_sparse(rows.stored)
        or any(isinstance(column, SpilledColumn) for column in columns)
    ):
        return None
    first = rows.metric.embed(rows.stored[:1])
    is_copied = not np.shares_memory(first, rows.stored[:1])
    if len(rows) * (8 + is_copied * first.nbytes) > rows.allowance.left:
        return None
    points = rows.stored
    if is_copied:
        points = rows.column(first.dtype, width=first.shape[1])
        rows.map(lambda block: np.copyto(points[block.span], block.points), is_pass=False)
    rows.map(lambda block: nearest.surrogates[block.span].fill(np.inf), is_pass=False)
    rows.passes += 1
    return Buckets(Columns(points, *columns[1:]), rows.metric, rows.threads)
