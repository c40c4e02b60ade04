"""Listing the positions that pass a test, eight at a time and without branches.

`listed` needs room for eight more than can be found.
"""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline

_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)
"""Row b starts with the positions of the bits that are set in b."""


@inline
def append_set_bits(bits: int, first: int, listed: Array, count: int) -> int:
    """Appends `first` plus the position of each of eight `bits`, and returns the new count."""
    positions = simd.convert(simd.load(_SET_BITS, 8 * bits, 8), np.int32)
    simd.store(listed, count, positions + simd.splat(np.int32(first), 8))
    return count + simd.bit_count(bits)


@inline
def four_at(listed: Array, j: int) -> tuple[int, int, int, int]:
    item = simd.item
    return item(listed, j), item(listed, j + 1), item(listed, j + 2), item(listed, j + 3)


@inline
def list_differences(before: Array, after: Array, listed: Array) -> int:
    """Lists the positions where two int32 arrays differ."""
    count = 0
    for i in range(0, len(after), 8):
        left = len(after) - i
        differences = simd.load_first(before, i, left, 8) ^ simd.load_first(after, i, left, 8)
        bits = simd.less_bits(simd.splat(np.uint32(0), 8), simd.reinterpret(differences, np.uint32))
        count = append_set_bits(bits, i, listed, count)
    return count


@inline
def list_unless_less(left: Array, right: Array, length: int, listed: Array) -> int:
    """Lists the positions below `length` where `left` is not less than `right`."""
    count, whole = 0, length & -8
    for i in range(0, whole, 8):
        less = simd.less_bits(simd.load(left, i, 8), simd.load(right, i, 8))
        count = append_set_bits(less ^ 255, i, listed, count)
    rest = length - whole
    less = simd.less_bits(
        simd.load_first(left, whole, rest, 8), simd.load_first(right, whole, rest, 8)
    )
    return append_set_bits(~less & ((1 << rest) - 1), whole, listed, count)
