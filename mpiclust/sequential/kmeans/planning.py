"""Choosing how Lloyd skips work, by the shape of the data."""

import numpy as np

from mpiclust.arrays import Array, is_sparse
from mpiclust.data.rows import Rows
from mpiclust.kernels.euclidean import squared_gaps
from mpiclust.kernels.kmeans import elkan
from mpiclust.kernels.search.frame import SAMPLE_ROWS
from mpiclust.kernels.search.grid import grid_around
from mpiclust.metrics.euclidean import WORTH_A_FRAME
from mpiclust.sequential.kmeans.grouping import bisected
from mpiclust.sequential.kmeans.pruning import (
    CenterPruning,
    GroupPruning,
    NoPruning,
    Pruning,
    SparsePruning,
)

_WIDE = 384
"""From this many columns, one distance costs far more than the upkeep of its bound."""
_WORTH_PLANNING = 2**22
"""About rows times centers."""


def pruning_for(rows: Rows, centers: Array, repeated: bool) -> Pruning:
    """The way that suits the shape, within half the rows' memory and 8 bytes a row."""
    sample = rows.metric.embed(rows.stored[np.arange(0, len(rows), len(rows) // SAMPLE_ROWS + 1)])
    k, d = centers.shape
    if is_sparse(sample):
        return SparsePruning(sample)
    if len(rows) * k * (d + 8) <= WORTH_A_FRAME:
        return NoPruning(sample)
    row_bytes = rows.n_columns * rows.stored.dtype.itemsize
    affordable = min(8 + row_bytes // 2, rows.memory // max(len(rows), 1) - row_bytes - 16)
    if repeated and d >= _WIDE and 4 * elkan.bound_columns(k) <= affordable:
        return CenterPruning(sample, k)
    if not repeated or len(rows) * (k + 8) * max(d // 16, 1) < _WORTH_PLANNING:
        return Pruning(sample)
    # Horizons compare all pairs of centers in each iteration, and hold them all in many columns.
    horizons = k >= 24 and 4 * k * k <= len(rows) and (d <= 6 or _lies_flat(sample, centers))
    if d <= 4 and k >= 100 * 2**d:
        places = np.argsort(bisected(centers, k // 4)[0]).astype(np.int32)
        return Pruning(sample, None, places, horizons)
    if d <= 4:
        return Pruning(sample, uses_horizons=horizons)
    # A group must be large enough to pay for laying out the rows that need it.
    n_groups = min(affordable // 4 - 1, k // (48 if d <= 200 else 12), int(1.25 * k**0.5))
    if n_groups >= 6 and not horizons:
        return GroupPruning(sample, centers, n_groups)
    grid = grid_around(centers, sample)
    is_rounded = grid.factor and 2 * d + 6 <= affordable
    return Pruning(sample, grid if is_rounded else None, uses_horizons=horizons)


def _lies_flat(sample: Array, centers: Array) -> bool:
    """Whether, as in few columns, most rows are well within a horizon and most centers beyond."""
    votes = 0
    for row in sample[::3].astype(np.float64):
        to_row = squared_gaps(centers, row[None])
        to_own = np.sort(squared_gaps(centers, centers[None, to_row.argmin()].copy()))
        votes += 1 if 4 * to_row.min() < to_own[3] < to_own[len(centers) // 2] / 16 else -1
    return votes > 0
