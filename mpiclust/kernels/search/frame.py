"""Centers as the fast, inexact tiers of the search see them.

Centers and rows are shifted to an origin among the centers, so that precision does not depend on
where the data lies, and scaled by a power of two, so that squares neither overflow nor vanish in
float32.
"""

import math
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.search.grid import Grid, GridCenters, centers_on, grid_around
from mpiclust.kernels.simd import TILE

SAMPLE_ROWS = 32
WIDEST_BOX = 16
_LARGEST_EXPONENT = 30
_FAR_AWAY = 2.0**70  # its square is infinite in float32


class Frame(NamedTuple):
    centers: Array
    """k x d float64, untouched, for exact distances."""
    origin: Array
    """In the type of the rows, and padded with zeros to a multiple of 8 columns."""
    scale: float
    shifted: Array
    """float32, followed by far-away centers that pad the count to a multiple of TILE."""
    columns: Array
    """The transpose of `shifted`, up to WIDEST_BOX columns."""
    half_norms: Array
    grid: Grid
    on_grid: GridCenters


def sample_of(points: Array) -> Array:
    return points[:: len(points) // SAMPLE_ROWS + 1].copy()


def frame_of(centers: Array, sample: Array, grid: Grid | None = None) -> Frame:
    """`sample` shows the type of the rows and how far out they lie. It affects only speed."""
    centers = np.array(centers, np.float64, order="C")
    return frame_on(grid or grid_around(centers, sample), centers)


@inline
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def middle_of(points: Array) -> Array:
    """A median of medians, so that a few far points do not cost the others their precision."""
    n, d = points.shape
    middle, three = np.empty(d), np.empty(3)
    for f in range(d):
        for j in range(3):
            a, b, c = j * n // 9, (j + 3) * n // 9, (j + 6) * n // 9
            three[j] = _median(points[a, f], points[b, f], points[c, f])
        middle[f] = _median(three[0], three[1], three[2])
    return middle


@kernel
def frame_on(grid: Grid, centers: Array) -> Frame:
    k, d = centers.shape
    dtype, padded, middle = grid.origin.dtype, (k // TILE + 1) * TILE, middle_of(centers)
    origin, half_norms = np.empty(-(-d // 8) * 8, dtype), np.empty(padded, np.float32)
    shifted, columns = np.empty((padded, d), np.float32), np.empty((d, padded), np.float32)
    spread = size = 0.0
    for f in range(len(origin)):
        origin[f] = _median(middle[f], -np.finfo(dtype).max, np.finfo(dtype).max) if f < d else 0
        size = max(size, abs(origin[f]))
    for j in range(k):
        for f in range(d):
            spread = max(spread, abs(centers[j, f] - origin[f]))
    limit = np.finfo(dtype).maxexp - 2
    exponent = _LARGEST_EXPONENT - math.frexp(spread if spread else size)[1]
    scale = math.ldexp(1.0, min(max(exponent, -limit), limit))
    for j in range(padded):
        norm = 0.0
        for f in range(d):
            value = (centers[j, f] - origin[f]) * scale if j < k else _FAR_AWAY
            shifted[j, f] = value
            norm += value * value
        half_norms[j] = norm / 2
    for f in range(d if d <= WIDEST_BOX else 0):
        for j in range(padded):
            columns[f, j] = shifted[j, f]
    on_grid = centers_on(grid, centers)
    return Frame(centers, origin, scale, shifted, columns, half_norms, grid, on_grid)
