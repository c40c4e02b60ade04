"""Ruling out centers for rows that lie close together, as in sorted data."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.layout import shifted_piece
from mpiclust.kernels.search.scan import UNDERFLOW, wide
from mpiclust.kernels.search.workspace import Workspace
from mpiclust.kernels.simd import TILE

BOX_ROWS = 256


@inline
def list_candidates(
    frame: Frame, points: Array, rows: Array, start: int, stop: int, work: Workspace
) -> tuple[int, float]:
    """Lists the centers that may be nearest somewhere in the box around the rows.

    Returns their number, and the least squared distance from the box to any other center.
    """
    k, d = frame.centers.shape
    padded = len(frame.shifted)
    lows, highs = padded, padded + len(frame.origin)  # where in `gaps` the box is kept
    for first in range(0, d, 8):
        low = high = shifted_piece(frame, points, simd.item(rows, start), first)
        for i in range(start, stop):
            piece = shifted_piece(frame, points, simd.item(rows, i), first)
            low, high = simd.minimum(low, piece), simd.maximum(high, piece)
        simd.store(work.gaps, lows + first, low)
        simd.store(work.gaps, highs + first, high)

    reach = wide(np.inf)
    for j in range(0, k, TILE):
        near = far = wide(0.0)
        for f in range(d):
            c = simd.load(frame.columns, f * padded + j, TILE)
            below = wide(simd.item(work.gaps, lows + f)) - c
            above = c - wide(simd.item(work.gaps, highs + f))
            outside = simd.maximum(simd.maximum(below, above), wide(0.0))
            across = simd.minimum(below, above)
            near, far = simd.fma(outside, outside, near), simd.fma(across, across, far)
        simd.store(work.gaps, j, near)
        reach = simd.minimum(reach, far)

    limit = wide(simd.lane_min(reach) * 1.25 + UNDERFLOW)
    count, excluded = 0, wide(np.inf)
    for j in range(0, k, TILE):
        near = simd.load(work.gaps, j, TILE)
        excluded = simd.minimum(excluded, simd.where_less(near, limit, wide(np.inf), near))
        inside = simd.less_bits(near, limit)
        while inside:
            work.candidates[count] = j + simd.lowest_bit(inside)
            count += 1
            inside &= inside - 1
    return count, simd.lane_min(excluded)
