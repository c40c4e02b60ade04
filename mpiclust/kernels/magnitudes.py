"""The range of an array's absolute values, in one sweep."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel


def magnitudes(values: Array) -> tuple[float, float]:
    """The largest, which is NaN if any is; and the smallest but for 0, or else infinity."""
    bits = values.reshape(-1).view(f"u{values.itemsize}")
    largest, smallest = np.array(_range_of(bits), bits.dtype).view(values.dtype).tolist()
    return largest, smallest or np.inf


@kernel
def _range_of(bits: Array) -> tuple[int, int]:
    """Without their signs, floats order as their bits do. Less one, 0 wraps around to the top."""
    one, largest = simd.splat(bits.dtype.type(1), 16), simd.splat(bits.dtype.type(0), 16)
    smallest, whole = largest - one, len(bits) & -16
    unsigned = smallest >> one
    for i in range(0, len(bits), 16):
        size = simd.load(bits, i, 16) if i < whole else simd.load_first(bits, i, len(bits) - i, 16)
        size = size & unsigned
        largest, smallest = simd.maximum(largest, size), simd.minimum(smallest, size - one)
    return simd.lane_max(largest), bits.dtype.type(simd.lane_min(smallest) + bits.dtype.type(1))
