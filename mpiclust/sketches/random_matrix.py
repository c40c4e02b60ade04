"""A random matrix for rows of any width, drawn when it is first needed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.sketches import projection

_KEPT_ENTRIES = 2**25
"""Of the matrix for sparse rows. The others are drawn each time that a row needs them."""
_DRAWING = threading.Lock()


@cache
def normal_quantiles() -> Array:
    """Rounded far above the last bit, in which the logarithms of two machines may differ."""
    lower = np.array(list(map(NormalDist().inv_cdf, (np.arange(0.5, 2**15) / 2**16).tolist())))
    return np.rint(np.append(lower, -lower[::-1]) * 2**18) / 2**18


class RandomMatrix:
    """`size` outputs, with entries drawn from `quantiles`, or Cauchy if there are none."""

    def __init__(self, key: int, size: int, quantiles: Array) -> None:
        self.key, self.size, self.quantiles = key, size, quantiles.astype(np.float32)
        self._drawn: dict[tuple[Any, ...], Array] = {}

    def apply(self, rows: Matrix, out: Array) -> None:
        """Computes in the type of `out`."""
        if is_sparse(rows):
            kept = min(rows.shape[1], _KEPT_ENTRIES // self.size)
            return self.apply_sparse(rows.data, rows.indices, rows.indptr[1:], out, kept)
        with self._panels_for(out, rows.shape[1]) as (panels, padded):
            projection.project_dense(np.require(rows, out.dtype, ["C", "W"]), panels, padded)

    def apply_sparse(
        self, values: Array, columns: Array, ends: Array, out: Array, kept_columns: int = 0
    ) -> None:
        parts = (
            np.require(values, out.dtype, ["C", "W"]),
            columns.astype(np.int64),
            ends.astype(np.int64),
        )
        with self._panels_for(out, kept_columns) as (panels, padded):
            projection.project_sparse(*parts, panels, self.key, self.quantiles, padded)

    @contextmanager
    def _panels_for(self, out: Array, n_columns: int) -> Iterator[tuple[Array, Array]]:
        """The matrix, and a stand-in for `out` that is a whole number of panels wide."""
        lanes = projection.PANEL_BITS // 8 // out.itemsize
        n_panels = -(-self.size // lanes)
        with _DRAWING:
            if (form := (n_columns, out.dtype)) not in self._drawn:
                panels = aligned_empty((n_panels, n_columns, lanes), out.dtype)
                projection.draw_panels(self.key, self.quantiles, panels)
                self._drawn[form] = panels
        if n_panels * lanes == self.size:
            yield self._drawn[form], out
        else:
            padded = np.empty((len(out), n_panels * lanes), out.dtype)
            yield self._drawn[form], padded
            out[:] = padded[:, : self.size]
