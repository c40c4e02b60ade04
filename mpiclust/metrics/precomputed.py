"""Distances that the user has computed already.

Each row of the matrix gets its id as a last column (`data.inputs.matrix`). A point then holds its
distance to every center, and a center says which column that is, so no algorithm can tell.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.distance import unchanged
from mpiclust.metrics.base import Fault, Metric


class MatrixEntry(NamedTuple):
    to_distance = to_surrogate = staticmethod(unchanged)  # type: ignore[misc]

    @staticmethod
    @inline
    def surrogate(metric: Any, a: Array, i: int, b: Array, j: int) -> float:
        column = np.int64(simd.item(b, (np.int64(j) + 1) * b.shape[1] - 1))
        return np.float64(simd.item(a, np.int64(i) * a.shape[1] + column))


class Precomputed(Metric):
    name = "precomputed"
    compiled = MatrixEntry()
    obeys_triangle = False
    id_columns = 1

    def find_fault(self, rows: Matrix) -> Fault | None:
        if rows.min(initial=0) >= 0:
            return None
        row, column = divmod(int((rows < 0).argmax()), rows.shape[1])
        return Fault(row, column, f"is {rows[row, column]:g}, but a distance cannot be negative")
