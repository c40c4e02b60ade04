"""oneDAL's step 1: label a rank's rows, and tally them by cluster."""

from collections.abc import Callable

import numpy as np

from mpiclust.arrays import Array, is_sparse
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows
from mpiclust.kernels.euclidean import measure_labelled
from mpiclust.kernels.kmeans import leap
from mpiclust.kernels.kmeans.levels import NO_CLUSTER
from mpiclust.kernels.search.frame import sample_of
from mpiclust.kernels.search.grid import round_rows
from mpiclust.kernels.search.workspace import workspace_of
from mpiclust.metrics.base import Metric, nearest_by
from mpiclust.sequential.kmeans.planning import pruning_for
from mpiclust.sequential.kmeans.pruning import Kept, Relabel
from mpiclust.sequential.kmeans.tally import Extents, RunningTally, Tally, move_rows


class LocalStep:
    """Remembers labels and bounds, so that each call costs less than the first."""

    def __init__(self, rows: Rows, centers: Array, comm: Comm, repeated: bool = True) -> None:
        """All centers here are embedded."""
        self.rows = rows
        self.labels = rows.column(np.int32)
        self._pruning = pruning = pruning_for(rows, centers, repeated)
        self._bounds = rows.column(np.float32, width=pruning.width)
        self._rounded = rows.column(np.int32, width=pruning.rounded_width)
        self._is_first = True

        def prepare(block: Block) -> Extents:
            if pruning.grid is not None:
                round_rows(pruning.grid, block.points, self._rounded[block.span])
            return Extents.of(block)

        self._tally = RunningTally(rows, len(centers), Extents.joined(rows.map(prepare), comm))

    def run(self, centers: Array) -> Tally:
        relabel = self._pruning.aim_at(centers)

        def step(block: Block) -> None:
            before, changed = self._apply(relabel, block)
            if self._is_first:
                before[:], changed = NO_CLUSTER, None
            self._tally.update(
                block.points, block.weights, before, self.labels[block.span], changed
            )

        self.rows.map(step)
        self._is_first = False
        return self._tally.total()

    def finish(self, centers: Array) -> Array:
        """The labels for the final centers. Frees the bounds, to make room for distances."""
        relabel = self._pruning.aim_at(centers)

        def step(block: Block) -> None:
            self._apply(relabel, block)

        self.rows.map(step)
        del self._bounds, self._rounded
        return self.labels

    def leap(self, centers: Array, most: int, tol: float) -> tuple[Array, int, bool]:
        """For a few dense rows that are all there are: see `leap.iterate`."""
        whole, work = Block(slice(0, len(self.rows)), self.rows), workspace_of(*centers.shape)
        sample, sums = sample_of(whole.points), self._tally.empty()
        return leap.iterate(
            whole.points, whole.kernel_weights, sample, work, sums, centers, most, tol
        )

    def _apply(self, relabel: Relabel, block: Block) -> tuple[Array, Array | None]:
        span, before = block.span, np.empty(len(block), np.int32)
        kept = Kept(self._rounded[span], self.labels[span], self._bounds[span])
        return before, relabel(block.points, kept, before)

    def tally_of(self, ids: Array, weights: Array, is_whole: Array) -> Tally:
        """What some of this rank's rows add to the tally, given the part of their weight."""
        sums, at = self._tally.empty(), ids - self.rows.offset
        points, labels = self.rows.metric.embed(self.rows.stored[at]), self.labels[at]
        parts = None if self.rows.weights is None else weights
        move_rows(sums, points, parts, np.full_like(labels, NO_CLUSTER), labels)
        counts = np.bincount(labels[is_whole], minlength=len(sums.counts))
        return Tally(counts, sums.weights, sums.points)


def squares_to(centers: Array, labels: Array, metric: Metric) -> Callable[[Block], Array]:
    """Gives a block's squared distances to its nearest centers, whose labels are known."""
    centers = np.require(centers, np.float64, ["C", "W"])
    search = metric.search(centers)

    def measure(block: Block) -> Array:
        if is_sparse(block.points):
            return nearest_by(search, block.points)[1]
        squares = np.empty(len(block))
        measure_labelled(block.points, centers, labels[block.span], squares)
        return squares

    return measure


def surrogates_of(rows: Rows, centers: Array, labels: Array) -> Array:
    """The same as a column."""
    surrogates, measure = rows.column(np.float64), squares_to(centers, labels, rows.metric)
    rows.map(lambda block: np.copyto(surrogates[block.span], measure(block)))
    return surrogates
