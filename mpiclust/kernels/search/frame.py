"""Centers as the fast, inexact tiers of the search see them.

Centers and rows are shifted to an origin among the centers, so that precision does not depend on
where the data lies, and scaled by a power of two, so that squares neither overflow nor vanish in
float32.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.search.grid import Grid, GridCenters, centers_on, grid_around
from mpiclust.kernels.simd import TILE

SAMPLE_ROWS = 32
_LARGEST_EXPONENT = 30
_FAR_AWAY = 2.0**70  # its square is infinite in float32


class Frame(NamedTuple):
    centers: Array
    """k x d float64, untouched, for exact distances."""
    origin: Array
    """In the type of the rows, and padded with zeros to a multiple of 8 columns."""
    scale: Any
    shifted: Array
    """float32, followed by far-away centers that pad the count to a multiple of TILE."""
    columns: Array
    """The transpose of `shifted`."""
    half_norms: Array
    grid: Grid
    on_grid: GridCenters


def sample_of(points: Array) -> Array:
    return points[:: len(points) // SAMPLE_ROWS + 1].copy()


def middle_of(points: Array) -> Array:
    """A rough median, so that a few far points do not cost the others their precision."""
    some = np.sort(points[:: len(points) // 16 + 1], axis=0)
    return some[len(some) // 2]


def frame_of(centers: Array, sample: Array, grid: Grid | None = None) -> Frame:
    """`sample` shows the type of the rows and how far out they lie. It affects only speed."""
    centers = np.require(centers, np.float64, ["C", "W"])
    k, d = centers.shape
    origin = np.zeros(-(-d // 8) * 8, sample.dtype)
    padded = (k // TILE + 1) * TILE
    shifted, columns = np.empty((padded, d), np.float32), np.empty((d, padded), np.float32)
    half_norms = np.empty(padded, np.float32)
    scale = _shift(centers, middle_of(centers), origin, shifted, columns, half_norms)
    grid = grid or grid_around(centers, sample)
    return Frame(
        centers,
        origin,
        sample.dtype.type(scale),
        shifted,
        columns,
        half_norms,
        grid,
        centers_on(grid, centers),
    )


@kernel
def _shift(
    centers: Array, middle: Array, origin: Array, shifted: Array, columns: Array, half_norms: Array
) -> float:
    """Fills the last four, and returns the scale."""
    k, d = centers.shape
    spread = size = 0.0
    for f in range(d):
        origin[f] = min(max(middle[f], -np.finfo(origin.dtype).max), np.finfo(origin.dtype).max)
        size = max(size, abs(origin[f]))
    for j in range(k):
        for f in range(d):
            spread = max(spread, abs(centers[j, f] - origin[f]))
    limit = np.finfo(origin.dtype).maxexp - 2
    exponent = _LARGEST_EXPONENT - math.frexp(spread if spread else size)[1]
    scale = math.ldexp(1.0, min(max(exponent, -limit), limit))
    for j in range(len(shifted)):
        norm = 0.0
        for f in range(d):
            value = (centers[j, f] - origin[f]) * scale if j < k else _FAR_AWAY
            shifted[j, f] = value
            norm += value * value
        half_norms[j] = norm / 2
    for first in range(0, len(shifted), TILE):
        for f in range(d):
            for j in range(first, first + TILE):
                columns[f, j] = shifted[j, f]
    return scale
