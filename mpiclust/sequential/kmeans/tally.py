"""Exact counts, weights and sums of each cluster, kept up to date as rows change cluster."""

import math
import queue
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows
from mpiclust.kernels.kmeans import levels
from mpiclust.kernels.magnitudes import magnitudes
from mpiclust.kernels.search import sparse

NO_WEIGHTS = np.empty(0)
_SHARED_ABOVE_BYTES = 2**22


class Extents(NamedTuple):
    """The ranges of the magnitudes of points and of weights, zeros aside."""

    largest: float = 0.0
    smallest: float = np.inf
    heaviest: float = 0.0
    lightest: float = np.inf

    @staticmethod
    def of(block: Block) -> Extents:
        values = block.points.data if is_sparse(block.points) else block.points
        weights = (1.0, 1.0) if block.weights is None else magnitudes(block.weights)
        return Extents(*magnitudes(values), *weights)

    @staticmethod
    def joined(of_blocks: list[Extents], comm: Comm) -> Extents:
        """Ranks that agree on the extents use the same grids, and so get exact joint sums."""
        return comm.allreduce(reduce(Extents.merge, of_blocks, Extents()), Extents.merge)

    def merge(self, other: Extents) -> Extents:
        choices = max, min, max, min
        return Extents(*(pick(a, b) for pick, a, b in zip(choices, self, other, strict=True)))


@dataclass
class Tally:
    """Sums come in levels, coarse to fine, whose addition is exact."""

    counts: Array
    """Rows of positive weight."""
    weight_levels: Array
    sum_levels: Array

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.counts + other.counts,
            _add_levels(self.weight_levels, other.weight_levels),
            _add_levels(self.sum_levels, other.sum_levels),
        )

    def __neg__(self) -> Tally:
        return Tally(-self.counts, -self.weight_levels, -self.sum_levels)

    @staticmethod
    def of(sums: levels.Sums) -> Tally:
        return Tally(sums.counts, sums.weights, sums.points)

    def means_and_weights(self, d: int) -> tuple[Array, Array]:
        """Zeros for an empty cluster."""
        sums = np.ascontiguousarray(self.sum_levels)
        return levels.means_of(self.counts, self.weight_levels, sums, d)

    def sums(self, d: int) -> Array:
        return reduce(np.add, self.sum_levels)[:, :d]


class RunningTally:
    """A tally that several threads update."""

    def __init__(self, rows: Rows, k: int, extents: Extents) -> None:
        sample = rows.metric.embed(rows.stored[:0])
        bits = 24 if sample.dtype == np.float32 and rows.weights is None else 53
        bits += 0 if rows.weights is None else 12  # for the rounding errors of products
        terms = extents.largest * extents.heaviest, extents.smallest * extents.lightest
        self._grids = levels.grids_for(*terms, bits, rows.n_total)
        self._weight_grids = NO_WEIGHTS
        if rows.weights is not None:
            self._weight_grids = levels.grids_for(
                extents.heaviest, extents.lightest, 53, rows.n_total
            )
        self._shape = len(self._grids), k, -(-sample.shape[1] // 8) * 8
        # Where tallies are large, searching dwarfs adding, and threads can take turns.
        copies = rows.threads if 8 * math.prod(self._shape) < _SHARED_ABOVE_BYTES else 1
        self._copies = [self.empty() for _ in range(copies)]
        self._free: queue.SimpleQueue[levels.Sums] = queue.SimpleQueue()
        for copy in self._copies:
            self._free.put(copy)

    def empty(self) -> levels.Sums:
        k, grids = self._shape[1], (self._weight_grids, self._grids)
        # Padded, so that two threads' never share a cache line.
        counts, weights = np.zeros(k + 16, np.int64)[:k], np.zeros((len(grids[0]) + 16, k, 1))
        return levels.Sums(counts, weights[:-16], np.zeros(self._shape), *grids)

    def update(
        self,
        points: Matrix,
        weights: Array | None,
        before: Array,
        after: Array,
        changed: Array | None = None,
    ) -> None:
        """Moves the rows whose label changed. If they are listed, only theirs are read."""
        sums = self._free.get()
        try:
            move_rows(sums, points, weights, before, after, changed)
        finally:
            self._free.put(sums)

    def total(self) -> Tally:
        return reduce(Tally.__add__, map(Tally.of, self._copies))


def move_rows(
    sums: levels.Sums,
    points: Matrix,
    weights: Array | None,
    before: Array,
    after: Array,
    changed: Array | None = None,
) -> None:
    changed = levels.changed_rows(before, after) if changed is None else changed
    factors = NO_WEIGHTS if weights is None else weights
    if is_sparse(points):
        levels.move_sparse_rows(sparse.csr_of(points), factors, changed, before, after, sums)
    else:
        levels.move_rows(points, factors, changed, before, after, sums)


def _add_levels(a: Array, b: Array) -> Array:
    """Blocks that were summed on their own grids may differ in the number of levels."""
    if len(a) == len(b):
        return a + b
    longer, shorter = (a.copy(), b) if len(a) > len(b) else (b.copy(), a)
    longer[: len(shorter)] += shorter
    return longer
