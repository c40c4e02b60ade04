"""Random numbers that are a function of a key and a row id, and so the same on any rank."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import inline, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio: an odd factor that spreads consecutive numbers evenly."""


@inline
def mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: every input bit changes every output bit."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inline
def uniform_at(key: int, row: int) -> float:
    """Uniform on (0, 1). Draw `key` from a seeded generator, once for each use."""
    bits = mix(np.uint64(key) + np.uint64(row) * GOLDEN)
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def uniforms(key: int, first_row: int, count: int) -> Array:
    out = np.empty(count)
    for i in range(count):
        out[i] = uniform_at(key, first_row + i)
    return out
