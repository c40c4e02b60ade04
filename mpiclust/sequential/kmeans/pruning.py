"""Labelling the same rows again and again as centers move, without repeating most of the work.

Whichever way is chosen, the labels are those of a full search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.kmeans import elkan, hamerly, yinyang
from mpiclust.kernels.search import sparse
from mpiclust.kernels.search.frame import frame_of
from mpiclust.kernels.search.grid import Grid
from mpiclust.kernels.search.workspace import workspace_for
from mpiclust.metrics.euclidean import Euclidean
from mpiclust.sequential.kmeans.grouping import bisected


class Kept(NamedTuple):
    """What is kept of a block's rows between iterations."""

    rounded: Array
    """The points on the grid."""
    labels: Array
    bounds: Array


Relabel = Callable[[Matrix, Kept, Array], Array | None]
"""Takes a block's points, what is kept of them, and room for the labels as they were before.

It may list the rows whose label changed, and then fills only their room.
"""

_NO_PLACES = np.empty(0, np.int32)


class Pruning:
    """One slack a row. Bounds start as zeros, and belong to the blocks that filled them."""

    width = 1
    """Columns of bounds."""

    def __init__(
        self,
        sample: Matrix,
        grid: Grid | None = None,
        places: Array = _NO_PLACES,
        uses_horizons: bool = False,
    ) -> None:
        """With a `grid`, the caller keeps the rows rounded to it."""
        self._sample, self.grid, self._places = sample, grid, places
        self._centers: Array | None = None
        self._scale = 1.0
        self._uses_horizons, self._horizons = uses_horizons, np.empty(0, np.float32)

    @property
    def rounded_width(self) -> int:
        return 0 if self.grid is None else (self._sample.shape[1] + 1) // 2

    def aim_at(self, centers: Array) -> Relabel:
        """The answer must then be applied to every block."""
        frame, before = frame_of(centers, self._sample, self.grid), self._centers
        scale = frame.scale
        rescale, moves = self._advance(frame.centers, scale)
        if self._uses_horizons and before is not None and moves[0] < np.inf:
            self._horizons *= rescale
            losses = hamerly.losses_within_horizons(before, scale, moves, self._horizons)
        else:
            self._horizons = np.full(len(moves), 0 if self._uses_horizons else np.inf, np.float32)
            losses = hamerly.losses_of(moves)
        if self._uses_horizons:
            hamerly.widen_horizons(frame.centers, scale, self._horizons)
        places = _NO_PLACES if before is None else self._places
        plan = hamerly.Plan(rescale, losses, self._horizons, places)

        def relabel(points: Array, kept: Kept, old: Array) -> Array:
            work, slack = workspace_for(frame), kept.bounds.reshape(-1)
            rounded = kept.rounded if kept.rounded.size else work.unrounded
            return hamerly.relabel(frame, plan, work, points, rounded, kept.labels, slack, old)

        return relabel

    def _advance(self, centers: Array, scale: float) -> tuple[float, Array]:
        """The change of scale since the last call, and each center's move in the new scale."""
        before, rescale = self._centers, scale / self._scale
        self._centers, self._scale = centers, scale
        if before is None or not 2.0**-40 < rescale < 2.0**40:
            return 1.0, np.full(len(centers), np.inf, np.float32)
        return rescale, hamerly.moves_of(centers, before, scale)


class NoPruning(Pruning):
    """For so few rows that planning takes longer than a search, let alone compiling it."""

    def aim_at(self, centers: Array) -> Relabel:
        search = Euclidean().search(centers)

        def relabel(points: Array, kept: Kept, old: Array) -> None:
            old[:] = kept.labels
            search(points, kept.labels, np.full(len(points), np.inf))

        return relabel


class SparsePruning(Pruning):
    """One slack for each CSR row."""

    def aim_at(self, centers: Array) -> Relabel:
        frame = sparse.sparse_frame_of(centers)
        rescale, moves = self._advance(frame.centers, frame.scale)
        losses = hamerly.losses_of(moves)

        def relabel(points: Matrix, kept: Kept, old: Array) -> None:
            labels, slack = kept.labels, kept.bounds.reshape(-1)
            old[:] = labels
            stale = hamerly.stale_rows(labels, slack, rescale, losses)
            labels[stale], _, gaps = sparse.search_rows(frame, sparse.csr_of(points), stale, False)
            slack[stale] = np.clip(gaps * frame.scale, 0, 2.0**60)

        return relabel


class GroupPruning(Pruning):
    """A bound for each group of centers."""

    def __init__(self, sample: Matrix, centers: Array, n_groups: int) -> None:
        super().__init__(sample)
        self.width = n_groups + 1
        members, starts = bisected(centers, n_groups)
        group_of = np.empty(len(centers), np.int32)
        group_of[members] = np.repeat(np.arange(n_groups), np.diff(starts))
        self._groups = yinyang.Groups(members, starts, group_of)

    def aim_at(self, centers: Array) -> Relabel:
        frame, groups = frame_of(centers, self._sample), self._groups
        rescale, moves = self._advance(frame.centers, frame.scale)
        of_group = np.maximum.reduceat(moves[groups.members], groups.starts[:-1])
        drift = yinyang.Drift(rescale, moves, of_group)

        def relabel(points: Array, kept: Kept, old: Array) -> None:
            old[:], work = kept.labels, workspace_for(frame)
            yinyang.relabel(frame, groups, drift, points, work, kept.labels, kept.bounds)

        return relabel


class CenterPruning(Pruning):
    """A bound for each center."""

    def __init__(self, sample: Matrix, k: int) -> None:
        super().__init__(sample)
        self.width, self._no_grid = elkan.bound_columns(k), Grid(np.zeros(0, sample.dtype), 0.0)

    def aim_at(self, centers: Array) -> Relabel:
        frame, (k, d) = frame_of(centers, self._sample, self._no_grid), centers.shape
        rescale, moves = self._advance(frame.centers, frame.scale)
        padded = aligned_empty((k, -(-d // 16) * 16), np.float32)
        padded[:, :d], padded[:, d:] = frame.shifted[:k], 0

        def relabel(points: Array, kept: Kept, old: Array) -> None:
            old[:] = kept.labels
            elkan.relabel(frame, padded, rescale, moves, points, kept.labels, kept.bounds)

        return relabel
