"""Wide rows against a few centers, measured where they lie: a tile would not repay its layout."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.listing import four_at
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.workspace import Workspace
from mpiclust.kernels.simd import TILE

_LANES = 16


@inline
def _plus_gap(total: Any, x: Any, frame: Frame, at: int, count: int) -> Any:
    gap = x - simd.load_first(frame.shifted, at, count, _LANES)
    return simd.fma(gap, gap, total)


@inline
def _added(sums: Any, frame: Frame, points: Array, row: int, four: Any, f: int, count: int) -> Any:
    """`sums` of the row's length and of four distances, with `count` more columns."""
    d, scale = points.shape[1], simd.splat(points.dtype.type(frame.scale), _LANES)
    values = simd.load_first(points, row * d + f, count, _LANES)
    x = simd.convert((values - simd.load_first(frame.origin, f, count, _LANES)) * scale, np.float32)
    return (
        simd.fma(x, x, sums[0]),
        _plus_gap(sums[1], x, frame, four[0] * d + f, count),
        _plus_gap(sums[2], x, frame, four[1] * d + f, count),
        _plus_gap(sums[3], x, frame, four[2] * d + f, count),
        _plus_gap(sums[4], x, frame, four[3] * d + f, count),
    )


@inline
def fill_distances(
    frame: Frame, points: Array, count: int, rows: Array, start: int, work: Workspace
) -> None:
    """Like a filler of `layout`, but the tile gets squared distances, a line for each candidate."""
    d, zero = points.shape[1], simd.splat(np.float32(0), _LANES)
    for lane in range(TILE):
        row, following = simd.item(rows, start + lane), rows[start + min(lane + 1, TILE - 1)]
        for j in range(0, count, 4):
            four, sums = four_at(work.candidates, j), (zero, zero, zero, zero, zero)
            for f in range(0, d - _LANES + 1, _LANES):
                simd.prefetch(points, following * d + f)
                sums = _added(sums, frame, points, row, four, f, _LANES)
            if d % _LANES:
                sums = _added(sums, frame, points, row, four, d & -_LANES, d % _LANES)
            work.norms[lane] = simd.lane_sum(sums[0])
            for step in range(4):
                work.tile[(j + step) * TILE + lane] = simd.lane_sum(sums[step + 1])
