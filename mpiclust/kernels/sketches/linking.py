"""Linking the similar sketches of each bucket."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.components import join, point_to_roots

WINDOW = 32
"""The earlier members of its bucket that a sketch is compared with."""
_AHEAD = 8


@inline
def _differing_bytes(sketches: Array, i: int, j: int) -> int:
    width, count = sketches.shape[1], 0
    for at in range(0, width, 32):
        x, y = simd.load(sketches, i * width + at, 32), simd.load(sketches, j * width + at, 32)
        count += simd.bit_count(simd.less_bits(simd.splat(np.uint8(0), 32), x ^ y))
    return count


@inline
def _prefetch(sketches: Array, rows: Array, member: int) -> None:
    row = rows[min(member + _AHEAD, len(rows) - 1)]
    for at in range(0, sketches.shape[1] + 63, 64):
        simd.prefetch(sketches, row * sketches.shape[1] + at)


@kernel
def link_similar(
    keys: Array, rows: Array, sketches: Array, next_positions: Array, most_differing: int
) -> Array:
    """For each member of the sorted buckets `keys`, the first that a path of links leads to.

    Member i has `sketches[rows[i]]`: a byte a position, padded to a multiple of 32. A crowded
    bucket is put in the order of its `next_positions`, which brings the similar into one window.
    """
    parents, order = np.arange(len(keys)), np.arange(len(keys))
    start = 0
    while start < len(keys):
        stop = start + 1
        while stop < len(keys) and keys[stop] == keys[start]:
            stop += 1
        if stop - start > WINDOW + 1:
            for member in range(start, stop):
                _prefetch(sketches, rows, member)
                rank = 0
                for position in next_positions:
                    rank = rank << 3 | sketches[rows[member], position] & 7
                order[member] |= rank << 39
            order[start:stop].sort()
            for at in range(start, stop):
                order[at] &= (1 << 39) - 1
        for at in range(start, stop):
            _prefetch(sketches, rows, at)
            i = simd.item(order, at)
            for before in range(max(at - WINDOW, start), at):
                j = simd.item(order, before)
                if simd.item(parents, i) != simd.item(parents, j) and (
                    _differing_bytes(sketches, simd.item(rows, i), simd.item(rows, j))
                    <= most_differing
                ):
                    join(parents, i, j)
        start = stop
    point_to_roots(parents)
    return parents
