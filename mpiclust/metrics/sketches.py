"""The distances that MinHash and SimHash sketches estimate. Both are metrics on the sketches."""

import math
from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix, dense
from mpiclust.kernels.sketches.packed import DifferingPositions, low_bits, marks
from mpiclust.metrics.base import Fault, Metric

MINHASH_BITS = (1, 2, 4, 8, 16, 32)


class PackedMetric(Metric):
    """For unsigned integers that hold one or more positions of `bits` bits. Points are bytes."""

    def __init__(self, bits: int, scale: float) -> None:
        self.bits, self.scale = bits, scale
        self.dtype = np.dtype(f"u{max(bits // 8, 1)}")
        self.compiled = DifferingPositions(low_bits(bits), bits, scale)

    def find_fault(self, rows: Matrix) -> Fault | None:
        if rows.dtype == self.dtype:
            return None
        rows, largest = dense(rows), np.iinfo(self.dtype).max
        bad = np.argwhere((rows < 0) | (rows > largest) | (rows % 1 != 0))
        if not len(bad):
            return None
        row, column = map(int, bad[0])
        reason = f"is {rows[row, column]:g}, but a {self.name} sketch holds 0, 1, ... {largest}"
        return Fault(row, column, reason)

    def embed(self, rows: Matrix) -> Array:
        return np.ascontiguousarray(dense(rows), self.dtype).view(np.uint8)

    def restore(self, points: Array) -> Array:
        return np.ascontiguousarray(points).view(self.dtype)

    def between(self, a: Array, b: Array, size: int) -> Any:
        """The distances of broadcast rows of `size` positions."""
        difference = a.astype(self.dtype, copy=False) ^ b.astype(self.dtype, copy=False)
        marked = marks.py_func(difference, self.compiled.low.astype(self.dtype))  # type: ignore[attr-defined]
        return np.bitwise_count(marked).sum(axis=-1) / size * self.scale


class SimHashAngle(PackedMetric):
    name = "simhash"
    unit = "rad"

    def __init__(self) -> None:
        super().__init__(1, math.pi)


class MinHashDistance(PackedMetric):
    """Jaccard distance, corrected for the positions that agree by chance."""

    def __init__(self, bits: int) -> None:
        super().__init__(bits, 1.0 if bits == 32 else 1 / (1 - 2.0**-bits))
        self.name = "minhash" if bits == 32 else f"minhash-{bits}"
