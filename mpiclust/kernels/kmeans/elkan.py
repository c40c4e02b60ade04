"""Skipping centers by a lower bound for each (Elkan 2003), for rows wide enough to afford that.

A row's bounds are followed by the upper bound on the distance to its own center.
"""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.euclidean import squared_distance
from mpiclust.kernels.listing import append_set_bits, four_at
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.layout import shifted_piece
from mpiclust.kernels.search.nearest import bound_above, bound_below, distance_range
from mpiclust.kernels.search.scan import LARGEST_BOUND, ROUNDING

_CHUNK = 256
_LANES = max(simd.REGISTER_BITS // 32, 8)


def bound_columns(k: int) -> int:
    return -(-k // 8) * 8 + 1


@inline
def _list_open(bounds: Array, i: int, k: int, listed: Array) -> int:
    """Lists the centers that the bounds do not rule out, which include the row's own."""
    first, count = i * bounds.shape[1], 0
    upper = simd.splat(simd.item(bounds, first + bounds.shape[1] - 1), 8)
    for j in range(0, k, 8):
        bits = simd.less_bits(upper, simd.load(bounds, first + j, 8)) ^ 255
        count = append_set_bits(bits & ((1 << min(k - j, 8)) - 1), j, listed, count)
    return count


@inline
def _loosen(bounds: Array, i: int, label: int, rescale: float, moves: Array) -> None:
    down = simd.splat(np.float32(rescale * (1 - 4 * ROUNDING)), 8)
    cap, first = simd.splat(np.float32(LARGEST_BOUND), 8), i * bounds.shape[1]
    for j in range(0, len(moves), 8):
        bound = simd.minimum(cap, simd.load(bounds, first + j, 8) * down)
        simd.store(bounds, first + j, bound - simd.load_first(moves, j, len(moves) - j, 8))
    bounds[i, -1] = bounds[i, -1] * np.float32(rescale * (1 + 4 * ROUNDING)) + moves[label]


@inline
def _shift_row(frame: Frame, points: Array, i: int, next_row: int, row: Array) -> float:
    """Returns its squared length. Memory fetches the next row meanwhile."""
    d = points.shape[1]
    norm = other_norm = simd.splat(np.float32(0), 8)
    for f in range(0, d, 8):
        simd.prefetch(points, next_row * d + f)
        piece = shifted_piece(frame, points, i, f)
        simd.store(row, f, piece)
        norm, other_norm = other_norm, simd.fma(piece, piece, norm)
    return simd.lane_sum(norm + other_norm)


@inline
def _four_squares(row: Array, centers: Array, four: Any) -> tuple[float, float, float, float]:
    d = centers.shape[1]
    p = q = r = s = simd.splat(np.float32(0), _LANES)
    for f in range(0, d, _LANES):
        x = simd.load(row, f, _LANES)
        gap = x - simd.load(centers, four[0] * d + f, _LANES)
        p = simd.fma(gap, gap, p)
        gap = x - simd.load(centers, four[1] * d + f, _LANES)
        q = simd.fma(gap, gap, q)
        gap = x - simd.load(centers, four[2] * d + f, _LANES)
        r = simd.fma(gap, gap, r)
        gap = x - simd.load(centers, four[3] * d + f, _LANES)
        s = simd.fma(gap, gap, s)
    return simd.lane_sum(p), simd.lane_sum(q), simd.lane_sum(r), simd.lane_sum(s)


@inline
def _search_open(
    row: Array, norm: float, centers: Array, i: int, label: int, bounds: Array, listed: Array
) -> int:
    """Measures four open centers at a time. The row's own goes first, since it rules out most."""
    count, own = _list_open(bounds, i, len(centers), listed), 0
    while listed[own] != label:
        own += 1
    listed[0], listed[own] = label, listed[0]
    upper, at = np.float32(np.inf), 0
    while at < count:
        simd.store(listed, count, simd.splat(listed[at], 4))
        four = four_at(listed, at)
        squares = _four_squares(row, centers, four)
        for place in range(4):
            low, high = distance_range(squares[place], norm, len(row))
            bounds[i, np.uint32(four[place])] = low
            label, upper = (four[place], high) if high < upper else (label, upper)
        if at == 0:
            n_listed, count = count, 4
            for other in range(4, n_listed):
                listed[count] = listed[other]
                count += not upper < bounds[i, listed[other]]
        at += 4
    bounds[i, -1] = upper
    return label


@inline
def _settle_exactly(frame: Frame, points: Array, i: int, bounds: Array, listed: Array) -> int:
    """For a row whose nearest centers are too close for float32 to call."""
    best, label = np.inf, 0
    for at in range(_list_open(bounds, i, len(frame.centers), listed)):
        j = listed[at]
        value = squared_distance(points, i, frame.centers, j)
        bounds[i, j] = bound_below(value, frame.scale)
        if value < best:
            best, label = value, j
    bounds[i, -1] = bound_above(best, frame.scale)
    return label


@kernel
def relabel(
    frame: Frame,
    padded: Array,
    rescale: float,
    moves: Array,
    points: Array,
    labels: Array,
    bounds: Array,
) -> None:
    """`padded` is the frame's shifted centers, with zeros up to a multiple of 16 columns.

    Zeros in `bounds` and infinite moves start it off.
    """
    k = len(padded)
    stale, listed = np.empty(_CHUNK, np.int32), np.empty(k + 16, np.int32)
    row = np.empty(padded.shape[1], np.float32)
    simd.store(row, len(row) - 16, simd.splat(np.float32(0), 16))
    for start in range(0, len(points), _CHUNK):
        n_stale = 0
        for i in range(start, min(start + _CHUNK, len(points))):
            _loosen(bounds, i, labels[i], rescale, moves)
            stale[n_stale] = i
            n_stale += _list_open(bounds, i, k, listed) > 1
        for place in range(n_stale):
            i = stale[place] + 0
            norm = _shift_row(frame, points, i, stale[min(place + 1, n_stale - 1)], row)
            label = _search_open(row, norm, padded, i, labels[i], bounds, listed)
            if _list_open(bounds, i, k, listed) > 1:
                label = _settle_exactly(frame, points, i, bounds, listed)
            labels[i] = label
