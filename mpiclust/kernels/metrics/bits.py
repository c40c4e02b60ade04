"""Distances between rows of bits."""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.distance import unchanged


@kernel
def pack(octets: Array, words: Array) -> bool:
    """Fills int32 words with a bit for each column, and says whether all were 0 or 1."""
    d = octets.shape[1]
    largest = zeros = simd.splat(np.uint8(0), 32)
    for i in range(len(octets)):
        for word in range(d >> 5):
            values = simd.load(octets, i * d + 32 * word, 32)
            words[i, word], largest = simd.less_bits(zeros, values), largest | values
        if d & 31:
            at = i * d + (d & -32)  # few CPUs load bytes under a mask, so read on where we may
            is_safe = at + 32 <= octets.size
            values = (
                simd.load(octets, at, 32) if is_safe else simd.load_first(octets, at, d & 31, 32)
            )
            words[i, d >> 5] = simd.less_bits(zeros, values) & (1 << (d & 31)) - 1
            largest = largest | values
    return simd.lane_max(largest) <= 1


@inline
def _ones(word: Any) -> Any:
    return np.int64(simd.bit_count(word))


class DifferingBits(NamedTuple):
    """For rows of unsigned integers."""

    n_bits: int

    to_distance = to_surrogate = staticmethod(unchanged)  # type: ignore[misc]

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        d = a.shape[1]
        left, right = np.int64(i) * d, np.int64(j) * d
        count = 0
        for f in range(d):
            count += _ones(simd.item(a, left + f) ^ simd.item(b, right + f))
        return count / metric.n_bits


class UnsharedBits(NamedTuple):
    """Jaccard distance, for rows of unsigned integers. Two empty sets are at distance 0."""

    to_distance = to_surrogate = staticmethod(unchanged)  # type: ignore[misc]

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        d = a.shape[1]
        left, right = np.int64(i) * d, np.int64(j) * d
        unshared = either = 0
        for f in range(d):
            x, c = simd.item(a, left + f), simd.item(b, right + f)
            unshared += _ones(x ^ c)
            either += _ones(x | c)
        return unshared / max(either, 1)
