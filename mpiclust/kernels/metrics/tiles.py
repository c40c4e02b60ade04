"""Many column-by-column distances at once, with rows in the vector lanes.

Tiles compute in the type of the rows. Differences do not cancel as dot products do, so the
relative error is at most `tolerance`, wherever the data lies.
"""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.distance import accumulate, surrogate
from mpiclust.kernels.simd import TILE

_ALL_LANES = np.int64(-1 if TILE == 64 else 2**TILE - 1)


def tolerance(points: Array) -> float:
    return (points.shape[1] + 4) * float(np.finfo(points.dtype).eps)


def empty_tiles(points: Array, n_tiles: int) -> Array:
    """Aligned to cache lines, and with room for the columns that `lay_out` spills."""
    return aligned_empty(((n_tiles * points.shape[1] + 8) * TILE,), points.dtype)


@inline
def _piece(points: Array, row: int, first: int) -> Any:
    """Eight columns of a row. The last row stands in for those past the end."""
    d = points.shape[1]
    at = min(row, len(points) - 1) * d + first
    if at + 8 <= points.size:
        return simd.load(points, at, 8)
    return simd.load_first(points, at, d - first, 8)


@kernel
def lay_out(points: Array, start: int, tiles: Array, at: int) -> None:
    for row in range(start, start + TILE, 8):
        for first in range(0, points.shape[1], 8):
            columns = simd.transpose(
                (
                    _piece(points, row, first),
                    _piece(points, row + 1, first),
                    _piece(points, row + 2, first),
                    _piece(points, row + 3, first),
                    _piece(points, row + 4, first),
                    _piece(points, row + 5, first),
                    _piece(points, row + 6, first),
                    _piece(points, row + 7, first),
                )
            )
            for f in range(8):
                simd.store(tiles, at + (first + f) * TILE + row - start, columns[f])


@kernel
def lay_out_all(points: Array, tiles: Array) -> None:
    for start in range(0, len(points), TILE):
        lay_out(points, start, tiles, start * points.shape[1])


@inline
def _to_four_centers(
    metric: Any, tiles: Array, at: int, centers: Array, j: int
) -> tuple[Any, Any, Any, Any]:
    """The last center stands in for those past the end."""
    last, d = len(centers) - 1, centers.shape[1]
    a, b, c, e = j * d, min(j + 1, last) * d, min(j + 2, last) * d, min(j + 3, last) * d
    p = q = r = s = simd.splat(tiles.dtype.type(0), TILE)
    for f in range(d):
        x = simd.load(tiles, at + f * TILE, TILE)
        p = accumulate(metric, p, x - simd.splat(simd.item(centers, a + f), TILE))
        q = accumulate(metric, q, x - simd.splat(simd.item(centers, b + f), TILE))
        r = accumulate(metric, r, x - simd.splat(simd.item(centers, c + f), TILE))
        s = accumulate(metric, s, x - simd.splat(simd.item(centers, e + f), TILE))
    return p, q, r, s


@kernel
def fill_estimates(metric: Any, tiles: Array, centers: Array, unit: float, out: Array) -> None:
    """out[j, i] is `unit` times the total from row i to center j. Both sides are padded."""
    width, units = out.shape[1], simd.splat(unit, TILE)
    for start in range(0, width, TILE):
        for j in range(0, len(centers), 4):
            four = _to_four_centers(metric, tiles, start * centers.shape[1], centers, j)
            for step in range(4):
                totals = simd.convert(four[step], np.float64)
                simd.store(out, (j + step) * width + start, totals * units)


@kernel
def improve(
    metric: Any,
    points: Array,
    centers: Array,
    tile: Array,
    slack: float,
    first_label: int,
    labels: Array,
    surrogates: Array,
) -> None:
    """Measures exactly the centers within the share `slack` of a row's least total.

    With no slack the totals must be exact, and only the first of the least is measured.
    """
    totals = np.empty((len(centers) + 3) * TILE, points.dtype)
    for start in range(0, len(points), TILE):
        lay_out(points, start, tile, 0)
        least = simd.splat(tile.dtype.type(np.inf), TILE)
        for j in range(0, len(centers), 4):
            four = _to_four_centers(metric, tile, 0, centers, j)
            for step in range(4):
                simd.store(totals, (j + step) * TILE, four[step])
                least = simd.minimum(least, four[step])

        limit = least * simd.splat(tile.dtype.type(1 + slack), TILE)
        found = first_label, labels, surrogates
        measure_close(metric, points, start, centers, totals, limit, slack == 0, found)


@inline
def measure_close(
    metric: Any,
    points: Array,
    start: int,
    centers: Array,
    totals: Array,
    limit: Any,
    only_first: bool,
    found: tuple[int, Array, Array],
) -> None:
    """Improves the rows of one tile by the centers whose totals are at most the row's `limit`."""
    first_label, labels, surrogates = found
    left = len(points) - start
    unsettled = _ALL_LANES if left >= TILE else (1 << left) - 1
    for j in range(len(centers)):
        close = unsettled & ~simd.less_bits(limit, simd.load(totals, j * TILE, TILE))
        if only_first:
            unsettled ^= close
        while close:
            row = start + simd.lowest_bit(close)
            close &= close - 1
            value = surrogate(metric, points, row, centers, j)
            if value < surrogates[row]:
                labels[row], surrogates[row] = first_label + j, value
