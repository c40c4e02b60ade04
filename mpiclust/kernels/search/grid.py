"""Rows and centers rounded to 16-bit integers, for the fastest tier of the search.

Each int32 holds two adjacent columns. A grid need not change with the centers, so rows that are
searched again and again can be rounded once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.euclidean import squared_distance

RADIUS = 32_000
"""Longer vectors are left to the next tier, so that dot products fit 32 bits."""
_ROUNDER = 1.5 * 2**23
"""Adding it in float32 leaves the nearest integer in the low bits."""
_NEVER_NEAREST = 0x7000_0000
_WIDEST, _MOST_CENTERS = 2**14, 2**18


class Grid(NamedTuple):
    origin: Array
    """In the type of the rows, and padded with zeros to a multiple of 16 columns."""
    factor: float
    """Steps to a unit of the input, exact in the rows' type. 0 if integers are of no use."""


class GridCenters(NamedTuple):
    error: float
    """The most steps that rounding changes a distance by; infinite if the centers do not fit."""
    label_mask: int
    """A score carries its center's label in these low bits."""
    pairs: Array
    """Negated."""
    offsets: Array
    """Half a center's squared length, and its label."""


@kernel
def grid_around(centers: Array, sample: Array) -> Grid:
    """A grid that holds the centers, and nearly all rows if they are like the sample."""
    k, d = centers.shape
    mean, origin = np.zeros((1, d)), np.empty(-(-d // 16) * 16, sample.dtype)
    for j in range(k):
        for f in range(d):
            mean[0, f] += centers[j, f]
    for f in range(len(origin)):
        origin[f] = mean[0, f] / k if f < d else 0
    for f in range(d):
        mean[0, f] = origin[f]
    longest = runner_up = 0.0
    for i in range(len(sample)):
        length = squared_distance(sample, i, mean, 0)
        longest, runner_up = max(longest, length), max(runner_up, min(longest, length))
    reach = 2.25 * runner_up
    for j in range(k):
        reach = max(reach, 1.1 * squared_distance(centers, j, mean, 0))
    is_usable = simd.HAS_PAIR_PRODUCTS and d <= _WIDEST and 2.0**-200 < reach < 2.0**200
    return Grid(
        origin, np.float64(sample.dtype.type(RADIUS / math.sqrt(reach) if is_usable else 0))
    )


@kernel
def centers_on(grid: Grid, centers: Array) -> GridCenters:
    k, d = centers.shape
    usable = k if grid.factor and k + 1 < _MOST_CENTERS else 0
    pairs, offsets = np.empty((usable + 1, (d + 1) // 2), np.int32), np.empty(usable + 1, np.int32)
    mask, worst = 1, 0.0 if usable else np.inf
    while mask < k:
        mask += mask + 1
    for j in range(usable):
        length = error = 0.0
        for f in range(d):
            exact = (centers[j, f] - grid.origin[f]) * grid.factor
            rounded = np.rint(min(max(exact, -32767.0), 32767.0))
            half = int(-rounded) & 0xFFFF
            pairs[j, f >> 1] = pairs[j, f >> 1] | half << 16 if f & 1 else half
            length += rounded**2
            error += (rounded - exact) ** 2
        offsets[j] = (int(length / 2) & ~mask) + j + 1
        worst = np.inf if length > RADIUS**2 else max(worst, error)
    for f in range(pairs.shape[1]):
        pairs[usable, f] = 0
    offsets[usable] = _NEVER_NEAREST + k + 1
    return GridCenters(math.sqrt(worst) + math.sqrt(d) / 2 + 0.05, mask, pairs, offsets)


@inline
def rounded_piece(grid: Grid, points: Array, row: int, first_pair: int) -> Any:
    """Eight pairs of a row's columns. Zeros past the last column, and the limit if too large."""
    d, first = points.shape[1], 2 * first_pair
    values = simd.load_first(points, row * d + first, d - first, 16)
    factor = simd.splat(points.dtype.type(grid.factor), 16)
    steps = (values - simd.load(grid.origin, first, 16)) * factor
    held = simd.minimum(simd.convert(steps, np.float32), simd.splat(np.float32(32767), 16))
    held = simd.maximum(held, simd.splat(np.float32(-32767), 16))
    integers = simd.reinterpret(held + simd.splat(np.float32(_ROUNDER), 16), np.int32)
    return simd.reinterpret(simd.convert(integers, np.int16), np.int32)


@kernel
def round_rows(grid: Grid, points: Array, rounded: Array) -> None:
    """`rounded` has a column for each pair."""
    n, width = rounded.shape
    spare = np.empty(8, np.int32)
    for row in range(n):
        for first in range(0, width, 8):
            piece, at = rounded_piece(grid, points, row, first), row * width + first
            if at + 8 <= rounded.size:  # what spills over is mended by the next row
                simd.store(rounded, at, piece)
            else:
                simd.store(spare, 0, piece)
                for f in range(min(width - first, 8)):
                    rounded[row, first + f] = spare[f]
