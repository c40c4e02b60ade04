"""A nearest-center search for points that are laid out once and searched hundreds of times.

It serves to propose centers, so it need not be exact. Points and centers end in a column of ones,
and in zeros up to a multiple of 4 columns.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.listing import append_set_bits, four_at

LANES = 16


class Layout(NamedTuple):
    """Points in groups, each of which is compared with its own list of centers."""

    tiles: Array
    """Tiles x columns x LANES."""
    members: Array
    """The point in each lane. A group's last tile is filled up with repeats."""
    starts: Array
    """Group g has the tiles from starts[g] to starts[g + 1]."""
    candidates: Array
    """A row for each group, in which at least four zeros follow the list."""
    lengths: Array


@inline
def _squared_length(points: Array, i: int, d: int) -> float:
    total = simd.splat(points.dtype.type(0), 8)
    for f in range(0, d, 8):
        values = simd.load_first(points, i * points.shape[1] + f, d - f, 8)
        total = simd.fma(values, values, total)
    return simd.lane_sum(total)


@inline
def rough_square(a: Array, i: int, b: Array, j: int) -> float:
    """A squared distance in the arrays' own type."""
    width, total = a.shape[1], simd.splat(a.dtype.type(0), 8)
    for f in range(0, width - 4, 8):
        gaps = simd.load(a, i * width + f, 8) - simd.load(b, j * width + f, 8)
        total = total + gaps * gaps
    last = simd.load(a, (i + 1) * width - 4, 4) - simd.load(b, (j + 1) * width - 4, 4)
    return simd.lane_sum(total) + (simd.lane_sum(last * last) if width & 4 else 0)


@kernel
def shift(
    given: Array, order: Array, origin: Array, scale: float, points: Array, lengths: Array
) -> None:
    """Fills `points` from those `given`, and puts their squared lengths in `lengths`."""
    d = given.shape[1]
    for i in range(len(order)):
        for f in range(d):
            points[i, f] = (simd.item(given, order[i] * d + f) - origin[f]) * scale
        for f in range(d, points.shape[1]):
            points[i, f] = f == d
        lengths[i] = _squared_length(points, i, d)


@inline
def _piece(points: Array, members: Array, at: int, first: int) -> Any:
    width = points.shape[1]
    return simd.load_first(points, simd.item(members, at) * width + first, width - first, 8)


@kernel
def lay_out(points: Array, members: Array, tiles: Array) -> None:
    d = tiles.shape[1]
    for at in range(0, len(members), 8):
        for first in range(0, d, 8):
            columns = simd.transpose(
                (
                    _piece(points, members, at, first),
                    _piece(points, members, at + 1, first),
                    _piece(points, members, at + 2, first),
                    _piece(points, members, at + 3, first),
                    _piece(points, members, at + 4, first),
                    _piece(points, members, at + 5, first),
                    _piece(points, members, at + 6, first),
                    _piece(points, members, at + 7, first),
                )
            )
            for f in range(8):
                if first + f < d:
                    simd.store(
                        tiles, (at // LANES * d + first + f) * LANES + at % LANES, columns[f]
                    )


@kernel
def group_by_label(labels: Array, starts: Array, members: Array) -> None:
    ends = starts * LANES
    for i in range(len(labels)):
        members[ends[labels[i]]] = i
        ends[labels[i]] += 1
    for group in range(len(starts) - 1):
        for at in range(ends[group], starts[group + 1] * LANES):
            members[at] = members[at - 1]


@inline
def _four_squares(tiles: Array, tile: int, centers: Array, four: Any) -> tuple[Any, Any, Any, Any]:
    d, width = tiles.shape[1], centers.shape[1]
    p = q = r = s = simd.splat(tiles.dtype.type(0), LANES)
    for f in range(d):
        x = simd.load(tiles, (tile * d + f) * LANES, LANES)
        gap = x - simd.splat(simd.item(centers, four[0] * width + f), LANES)
        p = simd.fma(gap, gap, p)
        gap = x - simd.splat(simd.item(centers, four[1] * width + f), LANES)
        q = simd.fma(gap, gap, q)
        gap = x - simd.splat(simd.item(centers, four[2] * width + f), LANES)
        r = simd.fma(gap, gap, r)
        gap = x - simd.splat(simd.item(centers, four[3] * width + f), LANES)
        s = simd.fma(gap, gap, s)
    return p, q, r, s


@inline
def _four_products(tiles: Array, tile: int, centers: Array, four: Any) -> tuple[Any, Any, Any, Any]:
    """Half the squares, less half the points' own. The centers' column of ones holds theirs."""
    d, width = tiles.shape[1], centers.shape[1]
    p = simd.splat(simd.item(centers, four[0] * width + d), LANES)
    q = simd.splat(simd.item(centers, four[1] * width + d), LANES)
    r = simd.splat(simd.item(centers, four[2] * width + d), LANES)
    s = simd.splat(simd.item(centers, four[3] * width + d), LANES)
    for f in range(d):
        x = simd.splat(tiles.dtype.type(-0.0), LANES)
        x = x - simd.load(tiles, (tile * d + f) * LANES, LANES)
        p = simd.fma(x, simd.splat(simd.item(centers, four[0] * width + f), LANES), p)
        q = simd.fma(x, simd.splat(simd.item(centers, four[1] * width + f), LANES), q)
        r = simd.fma(x, simd.splat(simd.item(centers, four[2] * width + f), LANES), r)
        s = simd.fma(x, simd.splat(simd.item(centers, four[3] * width + f), LANES), s)
    return p, q, r, s


@inline
def _nearer(squares: Any, center: int, best: Any, label: Any) -> tuple[Any, Any]:
    label = simd.where_less(squares, best, simd.splat(center, LANES), label)
    return simd.minimum(squares, best), label


@kernel
def search(layout: Layout, centers: Array, by_product: bool, labels: Array, scores: Array) -> None:
    """Each lane's nearest candidate, and its squared distance or its product."""
    tiles, ids = layout.tiles, layout.candidates
    for j in range(len(centers) if by_product else 0):
        centers[j, tiles.shape[1]] = _squared_length(centers, j, tiles.shape[1]) / 2
    for group in range(len(layout.lengths)):
        first = group * ids.shape[1]
        for tile in range(layout.starts[group], layout.starts[group + 1]):
            best = simd.splat(centers.dtype.type(np.inf), LANES)
            label = simd.splat(np.int32(0), LANES)
            for j in range(first, first + layout.lengths[group], 4):
                four = four_at(ids, j)
                if by_product:
                    p, q, r, s = _four_products(tiles, tile, centers, four)
                else:
                    p, q, r, s = _four_squares(tiles, tile, centers, four)
                best, label = _nearer(p, four[0], best, label)
                best, label = _nearer(q, four[1], best, label)
                best, label = _nearer(r, four[2], best, label)
                best, label = _nearer(s, four[3], best, label)
            simd.store(labels, tile * LANES, label)
            simd.store(scores, tile * LANES, best)


@inline
def _list_below(squares: Array, first: int, limit: Any, listed: Array) -> int:
    count, wide = 0, simd.splat(squares.dtype.type(limit), 8)
    for j in range(0, squares.shape[1], 8):
        bits = simd.less_bits(simd.load(squares, first + j, 8), wide)
        count = append_set_bits(bits, j, listed, count)
    return count


@kernel
def list_neighbors(centers: Array, tiles: Array, candidates: Array, lengths: Array) -> None:
    """Lists for each center itself and its nearest others. `tiles` are of the centers."""
    k, most = len(centers), candidates.shape[1] - 5
    squares = np.empty((4, len(tiles) * LANES), tiles.dtype)
    listed, width = np.empty(len(tiles) * LANES + 8, np.int32), len(tiles) * LANES
    for first in range(0, k, 4):
        four = first, min(first + 1, k - 1), min(first + 2, k - 1), min(first + 3, k - 1)
        for tile in range(len(tiles)):
            for row, values in enumerate(_four_squares(tiles, tile, centers, four)):
                simd.store(squares, row * width + tile * LANES, values)
        for row, center in enumerate(four):
            squares[row, k:] = squares[row, center] = np.inf
            least = simd.load(squares, row * width, LANES)
            for j in range(LANES, width, LANES):
                least = simd.minimum(least, simd.load(squares, row * width + j, LANES))
            # Every lane has a center this near, so it is a good start for a bisection.
            low, high = 0.0, 1.01 * simd.lane_max(least)
            count = _list_below(squares, row * width, high, listed)
            for _ in range(24 if count > most else 0):
                middle = (low + high) / 2
                count = _list_below(squares, row * width, middle, listed)
                if 0.7 * most <= count <= most:
                    break
                low, high = (low, middle) if count > most else (middle, high)
            candidates[center, 0], lengths[center] = center, min(count, most) + 1
            for j in range(min(count, most)):
                candidates[center, j + 1] = listed[j]
