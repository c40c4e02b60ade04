"""One inexact tier of the search, on a batch of rows."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.search.box import BOX_ROWS, list_candidates
from mpiclust.kernels.search.by_row import fill_distances
from mpiclust.kernels.search.frame import WIDEST_BOX, Frame
from mpiclust.kernels.search.layout import fill_rounded, fill_rounding, fill_shifted
from mpiclust.kernels.search.scan import scan_floats, scan_grid
from mpiclust.kernels.search.workspace import (
    BOXES,
    DIFFERENCES,
    INTEGERS,
    PRODUCTS,
    Found,
    Workspace,
    is_rested,
    rest,
)
from mpiclust.kernels.simd import TILE

_FEW_CENTERS = 12
"""For these, neither a box nor integers save enough."""


@inline
def fastest_tier(frame: Frame, work: Workspace) -> int:
    if frame.on_grid.error < np.inf and is_rested(work, INTEGERS):
        return INTEGERS
    return PRODUCTS if is_rested(work, PRODUCTS) else DIFFERENCES


@inline
def _suits_rows(n_candidates: int, d: int) -> bool:
    """Summing a vector's lanes, once for each row and center, must not outweigh the columns."""
    return n_candidates <= _FEW_CENTERS and d >= 48 + 32 * ((n_candidates + 3) // 4)


@inline
def _prefetch_tile(points: Array, rows: Array, start: int) -> None:
    """Memory then works during the scan. The CPU follows on by itself within a long row."""
    d = points.shape[1]
    for i in range(start, start + TILE):
        at = simd.item(rows, i) * d
        simd.prefetch(points, at + min(d - 1, 63))
        for f in range(0, min(d, 64) - 4, 16):
            simd.prefetch(points, at + f)


@kernel
def filter_batch(
    frame: Frame,
    points: Array,
    rounded: Array,
    work: Workspace,
    found: Found,
    count: int,
    tier: int,
    listed: int,
) -> None:
    """Fills `found` for its first `count` rows, among the first `listed` of `work.candidates`.

    With `listed` 0, among all centers. `rounded` holds the points on the grid, or is empty.
    """
    k, d = frame.centers.shape
    padded = (count + TILE - 1) // TILE * TILE
    for i in range(count, padded):
        found.rows[i] = found.rows[count - 1]
    n_candidates, excluded = listed, np.inf
    for first in range(0, padded, BOX_ROWS):
        last = min(first + BOX_ROWS, padded)
        if not listed and d <= WIDEST_BOX and k > _FEW_CENTERS and is_rested(work, BOXES):
            n_candidates, excluded = list_candidates(frame, points, found.rows, first, last, work)
            if n_candidates > max(0.8 * k, k - _FEW_CENTERS // 2) and last - first == BOX_ROWS:
                rest(work, BOXES)
        elif not listed and (first == 0 or n_candidates < k):
            n_candidates, excluded = k, np.inf
            for j in range(k):
                work.candidates[j] = j
        simd.store(work.candidates, n_candidates, simd.splat(np.int32(k), 4))
        on_grid = tier == INTEGERS and (n_candidates > _FEW_CENTERS or len(rounded) > 0)
        by_row = not on_grid and _suits_rows(n_candidates, d)
        for start in range(first, last, TILE):
            ahead = min(start + 2 * TILE, padded - TILE)
            if on_grid and len(rounded):
                fill_rounded(frame.grid, rounded, rounded.shape[1], found.rows, start, work)
                _prefetch_tile(rounded, found.rows, ahead)
            else:
                if on_grid:
                    fill_rounding(frame.grid, points, (d + 1) // 2, found.rows, start, work)
                elif by_row:
                    fill_distances(frame, points, n_candidates, found.rows, start, work)
                else:
                    fill_shifted(frame, points, d, found.rows, start, work)
                _prefetch_tile(points, found.rows, ahead)
            if on_grid:
                scan_grid(frame, work, n_candidates, excluded, found, start)
            else:
                by_product = tier != DIFFERENCES and d > 3 and not by_row
                scan_floats(frame, work, n_candidates, excluded, found, start, by_product, by_row)
