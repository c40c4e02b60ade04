"""Labelling the same rows again and again as centers move, without repeating most of the work.

Whichever way is chosen, the labels are those of a full search.
"""

from collections.abc import Callable

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.data.rows import Rows
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.euclidean import squared_gaps
from mpiclust.kernels.kmeans import elkan, hamerly, yinyang
from mpiclust.kernels.search import sparse
from mpiclust.kernels.search.frame import SAMPLE_ROWS, frame_of
from mpiclust.kernels.search.grid import Grid, grid_around
from mpiclust.kernels.search.workspace import workspace_for
from mpiclust.sequential.kmeans.grouping import bisected

Relabel = Callable[[Matrix, Array, Array, Array, Array], Array | None]
"""Takes a block's points, the same `rounded` to the grid, its labels and bounds to update, and
room for the labels as they were before. It may list the changed rows, and fill only their room."""

_NO_PLACES = np.empty(0, np.int32)
_WIDE = 384
"""From this many columns, one distance costs far more than the upkeep of its bound."""
_WORTH_PLANNING = 2**22
"""About rows times centers."""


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
        plan = hamerly.Plan(
            rescale, losses, self._horizons, self._places[: 0 if before is None else None]
        )

        def relabel(
            points: Array, rounded: Array, labels: Array, bounds: Array, old: Array
        ) -> Array:
            work, slack = workspace_for(frame), bounds.reshape(-1)
            rounded = rounded if rounded.size else work.unrounded
            return hamerly.relabel(frame, plan, work, points, rounded, labels, slack, old)

        return relabel

    def _advance(self, centers: Array, scale: float) -> tuple[float, Array]:
        """The change of scale since the last call, and each center's move in the new scale."""
        before, rescale = self._centers, scale / self._scale
        self._centers, self._scale = centers, scale
        if before is None or not 2.0**-40 < rescale < 2.0**40:
            return 1.0, np.full(len(centers), np.inf, np.float32)
        return rescale, hamerly.moves_of(centers, before, scale)


class _SparsePruning(Pruning):
    def aim_at(self, centers: Array) -> Relabel:
        frame = sparse.sparse_frame_of(centers)
        rescale, moves = self._advance(frame.centers, frame.scale)
        losses = hamerly.losses_of(moves)

        def relabel(
            points: Matrix, rounded: Array, labels: Array, bounds: Array, old: Array
        ) -> None:
            old[:], slack = labels, bounds.reshape(-1)
            stale = hamerly.stale_rows(labels, slack, rescale, losses)
            labels[stale], _, gaps = sparse.search_rows(frame, sparse.csr_of(points), stale, False)
            slack[stale] = np.clip(gaps * frame.scale, 0, 2.0**60)

        return relabel


class _GroupPruning(Pruning):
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

        def relabel(
            points: Array, rounded: Array, labels: Array, bounds: Array, old: Array
        ) -> None:
            old[:] = labels
            yinyang.relabel(frame, groups, drift, points, workspace_for(frame), labels, bounds)

        return relabel


class _CenterPruning(Pruning):
    def __init__(self, sample: Matrix, k: int) -> None:
        super().__init__(sample)
        self.width, self._no_grid = elkan.bound_columns(k), Grid(np.zeros(0, sample.dtype), 0.0)

    def aim_at(self, centers: Array) -> Relabel:
        frame, (k, d) = frame_of(centers, self._sample, self._no_grid), centers.shape
        rescale, moves = self._advance(frame.centers, frame.scale)
        padded = aligned_empty((k, -(-d // 16) * 16), np.float32)
        padded[:, :d], padded[:, d:] = frame.shifted[:k], 0

        def relabel(
            points: Array, rounded: Array, labels: Array, bounds: Array, old: Array
        ) -> None:
            old[:] = labels
            elkan.relabel(frame, padded, rescale, moves, points, labels, bounds)

        return relabel


def pruning_for(rows: Rows, centers: Array, repeated: bool) -> Pruning:
    """The way that suits the shape, within half the rows' memory and 8 bytes a row."""
    sample = rows.metric.embed(rows.stored[np.arange(0, len(rows), len(rows) // SAMPLE_ROWS + 1)])
    k, d = centers.shape
    if is_sparse(sample):
        return _SparsePruning(sample)
    row_bytes = rows.n_columns * rows.stored.dtype.itemsize
    affordable = min(8 + row_bytes // 2, rows.memory // max(len(rows), 1) - row_bytes - 16)
    if repeated and d >= _WIDE and 4 * elkan.bound_columns(k) <= affordable:
        return _CenterPruning(sample, k)
    if not repeated or len(rows) * (k + 8) * max(d // 16, 1) < _WORTH_PLANNING:
        return Pruning(sample)
    # Horizons compare all pairs of centers in each iteration, and hold them all in many columns.
    horizons = k >= 24 and 4 * k * k <= len(rows) and (d <= 6 or _lie_flat(centers))
    if d <= 4 and k >= 100 * 2**d:
        places = np.argsort(bisected(centers, k // 4)[0]).astype(np.int32)
        return Pruning(sample, None, places, horizons)
    if d <= 4:
        return Pruning(sample, uses_horizons=horizons)
    # A group must be large enough to pay for laying out the rows that need it.
    n_groups = min(affordable // 4 - 1, k // (48 if d <= 200 else 12), int(1.25 * k**0.5))
    if n_groups >= 6 and not horizons:
        return _GroupPruning(sample, centers, n_groups)
    grid = grid_around(centers, sample)
    is_rounded = grid.factor and 2 * d + 6 <= affordable
    return Pruning(sample, grid if is_rounded else None, uses_horizons=horizons)


def _lie_flat(centers: Array) -> bool:
    """Whether most centers are far beyond a center's horizon, as they are in few columns."""
    some = centers[:: len(centers) // 16 + 1]
    squares = np.sort([squared_gaps(centers, center[None]) for center in some])
    return bool(np.median(squares[:, len(centers) // 2] > 16 * squares[:, 3]) == 1)
